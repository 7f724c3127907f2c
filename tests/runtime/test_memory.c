/* Mapping, kinds of memory, foreign memory and DLPack. */
#include "tests/runtime/harness.h"

#include "runtime/arrays/dlpack.h"

static const char source[] = "@kernel\n"
                             "def add(values, amount):\n"
                             "    values[grid(1)] += amount\n";

static void add(krn_array *array, int amount)
{
    krn_module *module = load(source);
    krn_submit(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(array), krn_i32(amount)), &error);
    krn_module_free(module);
}

static void map_a_view(krn_array *base)
{
    krn_array_write(base, (int32_t[]){0, 1, 2, 3, 4, 5}, 24, &error);
    krn_array *view = view_1d(base, 4, 2, -3);
    add(view, 10);
    int32_t *first = krn_array_map(view, KRN_READ_WRITE, &error);
    assert_no_error();
    assert_true(first[0] == 14 && first[-3] == 11);
    first[-3] = -1;
    krn_array_unmap(view, &error);
    add(view, 100);
    assert_elements(base, 0, 99, 2, 3, 114, 5);
    FREE_ARRAYS(view, base);
}

TEST(a_view_is_mapped_with_its_strides)
{
    map_a_view(counting(device, 6));
    map_a_view(counting(NULL, 6));
    map_a_view(krn_array_new_in(device, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(6), &error));
}

TEST(unified_memory_is_mapped_in_place)
{
    if (krn_device_property(device, KRN_DEVICE_IS_GPU) && !getenv("KRN_TEST_UNIFIED"))
        SKIP("unified memory is tried on a GPU only where KRN_TEST_UNIFIED is set");
    krn_array *array = krn_array_new_in(device, KRN_MEMORY_UNIFIED, KRN_INT32, NULL, 1, INTS(6), &error);
    if (!krn_device_property(device, KRN_DEVICE_HAS_UNIFIED_MEMORY)) {
        assert_error(KRN_ERROR_UNSUPPORTED, "has no unified memory");
        return;
    }
    assert_elements(array, 0, 0, 0, 0, 0, 0);
    void *first = krn_array_map(array, KRN_READ, &error);
    krn_array_unmap(array, &error);
    assert_ptr_equal(krn_array_map(array, KRN_READ, &error), first);
    krn_array_unmap(array, &error);
    map_a_view(array);
}

TEST(nothing_else_may_use_a_mapped_array)
{
    krn_module *module = load(source);
    krn_array *array = counting(device, 3), *empty = counting(device, 0);
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(array), krn_i32(1)), &error);
    assert_non_null(krn_array_map(array, KRN_READ, &error));
    krn_start(launch, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'values' of 'add' is mapped");
    krn_assign(device, array, krn_i32(1), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the target is mapped");
    assert_null(krn_array_map(array, KRN_READ, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the array is mapped");
    krn_array_unmap(array, &error);
    krn_array_unmap(array, &error);
    assert_error(KRN_ERROR_ARGUMENT, "not mapped");
    assert_elements(array, 0, 1, 2);
    assert_non_null(krn_array_map(empty, KRN_READ_WRITE, &error));
    assert_non_null(krn_array_map(array, KRN_READ_WRITE, &error));
    krn_launch_free(launch);
    FREE_ARRAYS(array, empty);
    krn_module_free(module);
}

TEST(read_only_and_broadcast_views_are_never_written)
{
    krn_array *base = counting(device, 1), *locked = krn_array_read_only(base, &error);
    krn_array *views[] = {krn_array_slice(locked, 0, 0, 1, 1, &error), krn_array_broadcast(base, 1, INTS(3), &error)};
    const char *reasons[] = {"is read-only", "is a broadcast view"};
    for (int i = 0; i < 2; i++) {
        add(views[i], 1);
        assert_contains(krn_error_message(error), "argument 'values'");
        assert_error(KRN_ERROR_ARGUMENT, reasons[i]);
        krn_assign(device, views[i], krn_i32(1), &error);
        assert_error(KRN_ERROR_ARGUMENT, reasons[i]);
        krn_array_write(views[i], (int32_t[]){1, 1, 1}, i ? 12 : 4, &error);
        assert_error(KRN_ERROR_ARGUMENT, reasons[i]);
        assert_null(krn_array_map(views[i], KRN_READ_WRITE, &error));
        assert_error(KRN_ERROR_ARGUMENT, reasons[i]);
    }
    assert_elements(views[1], 0, 0, 0);
    FREE_ARRAYS(views[0], views[1], locked, base);
}

TEST(foreign_memory_is_used_in_place)
{
    int32_t host[] = {1, 2, 3, 4};
    int64_t offset = -1;
    krn_array *base = counting(device, 6), *tail = view_1d(base, 2, 4, 1);
    void *memory = krn_array_memory(tail, &offset);
    assert_int_equal(offset, 8);
    krn_array *wrapped = krn_array_wrap(device, memory, offset + 8, KRN_INT32, NULL, 1, INTS(2), INTS(-2), &error);
    krn_array *on_host = krn_array_wrap(NULL, host, 4, KRN_INT32, NULL, 1, INTS(2), INTS(2), &error);
    add(wrapped, 10);
    add(on_host, 10);
    assert_elements(base, 0, 1, 12, 3, 14, 5);
    assert_memory_equal(host, ((int32_t[]){1, 12, 3, 14}), sizeof host);

    assert_null(krn_array_view(on_host, -1, 1, INTS(1), NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "before the start");
    assert_null(krn_array_wrap(device, memory, 2, KRN_INT32, NULL, 1, INTS(2), NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "not at a multiple of 4 bytes");
    assert_null(krn_array_wrap(device, NULL, 0, KRN_INT32, NULL, 1, INTS(2), NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "memory");
    assert_null(krn_array_wrap(device, device_is_cuda() ? host : memory, 0, KRN_INT32, NULL, 1, INTS(7), NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, device_is_cuda() ? "not a CUDA device's" : "reaches outside the memory");
    FREE_ARRAYS(wrapped, on_host, tail, base);
}

TEST(a_tensor_keeps_its_memory_alive_both_ways)
{
    krn_array *base = counting(device, 6), *view = view_1d(base, 1, 3, 2);
    struct DLManagedTensorVersioned *tensor = krn_array_to_dlpack(view, &error);
    FREE_ARRAYS(view, base);
    assert_no_error();
    assert_true(tensor->major == 1 && !tensor->flags && tensor->device_type == (device_is_cuda() ? 2 : 4));
    assert_true(tensor->code == 0 && tensor->bits == 32 && tensor->shape[0] == 3 && tensor->strides[0] == 2);
    assert_null(krn_array_from_dlpack(NULL, tensor, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the tensor is on DLPack's device type");
    krn_array *back = krn_array_from_dlpack(device, tensor, &error);
    add(back, 10);
    assert_elements(back, 11, 13, 15);
    krn_array_free(back);
}

static void count_deletion(struct DLManagedTensorVersioned *tensor)
{
    ++*(int *)tensor->manager;
}

TEST(a_tensor_is_deleted_once_and_only_if_it_was_taken)
{
    int deletions = 0;
    int32_t values[] = {7, 8, 9};
    struct DLManagedTensorVersioned tensor = {.major = 2,
                                              .manager = &deletions,
                                              .deleter = count_deletion,
                                              .flags = 1,
                                              .data = values,
                                              .device_type = 1,
                                              .rank = 1,
                                              .code = 3,
                                              .bits = 16,
                                              .lanes = 1,
                                              .shape = (int64_t[]){2},
                                              .byte_offset = 4};
    assert_null(krn_array_from_dlpack(device, &tensor, &error));
    assert_error(KRN_ERROR_ARGUMENT, "DLPack 2");
    tensor.major = 1;
    assert_null(krn_array_from_dlpack(device, &tensor, &error));
    assert_error(KRN_ERROR_ARGUMENT, "code 3, 16 bits");
    tensor.code = 0;
    tensor.bits = 32;
    krn_array *array = krn_array_from_dlpack(device, &tensor, &error), *view = view_1d(array, 0, 2, 1);
    krn_array_free(array);
    assert_elements(view, 8, 9);
    add(view, 1);
    assert_error(KRN_ERROR_ARGUMENT, "read-only");
    assert_int_equal(deletions, 0);
    krn_array_free(view);
    assert_int_equal(deletions, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_is_mapped_with_its_strides),
        cmocka_unit_test(unified_memory_is_mapped_in_place),
        cmocka_unit_test(nothing_else_may_use_a_mapped_array),
        cmocka_unit_test(read_only_and_broadcast_views_are_never_written),
        cmocka_unit_test(foreign_memory_is_used_in_place),
        cmocka_unit_test(a_tensor_keeps_its_memory_alive_both_ways),
        cmocka_unit_test(a_tensor_is_deleted_once_and_only_if_it_was_taken),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
