/* Devices, arrays, views and records, with no kernel. */
#include "tests/runtime/harness.h"

TEST(a_device_opens_again_by_its_id)
{
    krn_device *again = krn_open(krn_device_id(device), NULL, &error);
    assert_no_error();
    assert_string_equal(krn_device_id(again), krn_device_id(device));
    assert_string_equal(krn_device_name(again), krn_device_name(device));
    krn_close(again);
    assert_string_equal(krn_version(), KRN_VERSION);
}

TEST(properties_meet_what_opencl_promises)
{
    assert_in_range(krn_device_property(device, KRN_DEVICE_IS_GPU), 0, 1);
    assert_in_range(krn_device_property(device, KRN_DEVICE_HAS_FLOAT64), 0, 1);
    assert_true(krn_device_property(device, KRN_DEVICE_COMPUTE_UNITS) >= 1);
    assert_true(krn_device_property(device, KRN_DEVICE_MEMORY_BYTES) >= 128 << 20);
    assert_true(krn_device_property(device, KRN_DEVICE_SHARED_BYTES) >= 32 << 10);
    assert_true(krn_device_property(device, KRN_DEVICE_BLOCK_THREADS) >= 1);
    assert_true(krn_device_property(device, (krn_property)999) == -1);
}

TEST(auto_is_a_gpu_if_there_is_one)
{
    krn_device *best = krn_open(NULL, NULL, &error);
    assert_no_error();
    assert_true(krn_device_property(best, KRN_DEVICE_IS_GPU) >= krn_device_property(device, KRN_DEVICE_IS_GPU));
    krn_close(best);
}

TEST(bad_device_names_are_refused)
{
    const char *names[] = {
        "", "tpu", "gpu:", "cuda:", "cuda0", "opencl:-1", "opencl:1x", "opencl:99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_null(krn_open(names[i], NULL, &error));
        assert_error(KRN_ERROR_ARGUMENT, "is not the name of a device");
    }
    assert_null(krn_open("cuda:999", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "CUDA");
    assert_null(krn_open("opencl:999", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "OpenCL");
}

TEST(a_pending_error_stops_later_calls)
{
    krn_array *array = counting(device, 2);
    assert_null(krn_open("nothing", NULL, &error));
    assert_null(krn_array_new(device, KRN_INT32, 1, INTS(4), &error));
    assert_int_equal(krn_array_write(array, (int32_t[]){7, 7}, 8, &error), KRN_ERROR_ARGUMENT);
    assert_int_equal(krn_wait(device, &error), KRN_ERROR_ARGUMENT);
    assert_int_equal(krn_error_count(error), 1);
    assert_error(KRN_ERROR_ARGUMENT, "'nothing'");
    assert_elements(array, 0, 1);
    krn_array_free(array);
}

TEST(null_handles_are_errors_and_may_be_freed)
{
    assert_int_equal(krn_wait(NULL, NULL), KRN_ERROR_ARGUMENT);
    krn_array_read(NULL, NULL, 0, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the array is NULL");
    assert_null(krn_array_view(NULL, 0, 0, NULL, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the array is NULL");
    krn_array_free(NULL);
    krn_record_free(NULL);
    krn_options_free(NULL);
    krn_module_free(NULL);
    krn_launch_free(NULL);
    krn_text_free(NULL);
    krn_close(NULL);
}

TEST(a_new_array_is_zeroed_and_in_c_order)
{
    krn_array *array = krn_array_new(device, KRN_INT32, 3, INTS(2, 1, 3), &error);
    assert_elements(array, 0, 0, 0, 0, 0, 0);
    assert_int_equal(krn_array_type(array), KRN_INT32);
    assert_int_equal(krn_array_rank(array), 3);
    assert_memory_equal(krn_array_shape(array), INTS(2, 1, 3), 24);
    assert_memory_equal(krn_array_strides(array), INTS(3, 3, 1), 24);
    krn_array_free(array);
}

TEST(arrays_may_be_empty_or_have_no_axes)
{
    krn_array *empty = krn_array_new(device, KRN_FLOAT64, 2, INTS(0, 3), &error);
    krn_array_write(empty, NULL, 0, &error);
    krn_array_read(empty, NULL, 0, &error);
    krn_array *single = krn_array_new(device, KRN_INT32, 0, NULL, &error);
    krn_array_write(single, &(int32_t){41}, 4, &error);
    assert_elements(single, 41);
    krn_array_free(empty);
    krn_array_free(single);
}

TEST(bad_shapes_are_refused)
{
    assert_null(krn_array_new(device, KRN_INT32, 1, INTS(-1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "negative");
    assert_null(krn_array_new(device, KRN_INT32, KRN_MAX_RANK + 1, INTS(1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "axes");
    assert_null(krn_array_new(device, KRN_INT32, 1, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the shape is NULL");
    assert_null(krn_array_new(device, KRN_INT32, 3, INTS(0, INT64_MAX, INT64_MAX), &error));
    assert_error(KRN_ERROR_ARGUMENT, "too large");
    assert_null(krn_array_new(device, KRN_RECORD, 1, INTS(1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "krn_array_new_records");
    assert_null(krn_array_new(device, KRN_INT8, 1, INTS((int64_t)1 << 50), &error));
    assert_error(KRN_ERROR_MEMORY, "the device");
}

TEST(a_copy_must_be_of_the_whole_array)
{
    krn_array *array = counting(device, 3);
    int32_t data[4] = {0};
    krn_array_write(array, data, sizeof data, &error);
    assert_error(KRN_ERROR_ARGUMENT, "take 12 bytes, but the data has 16");
    krn_array_read(array, NULL, 12, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the data is NULL");
    assert_elements(array, 0, 1, 2);
    krn_array_free(array);
}

static void check_views(krn_device *home)
{
    krn_array *base = counting(home, 12);
    krn_array *transposed = krn_array_view(base, 0, 2, INTS(4, 3), INTS(1, 4), &error);
    krn_array *window = krn_array_view(base, 5, 2, INTS(2, 2), INTS(4, 1), &error);
    krn_array *repeated = krn_array_view(base, 1, 2, INTS(2, 3), INTS(0, 1), &error);
    krn_array *reshaped = krn_array_view(window, -3, 2, INTS(2, 2), NULL, &error);
    krn_array *backwards = view_1d(base, 11, 4, -3);
    assert_elements(transposed, 0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11);
    assert_elements(window, 5, 6, 9, 10);
    assert_elements(repeated, 1, 2, 3, 1, 2, 3);
    assert_elements(reshaped, 2, 3, 4, 5);
    assert_elements(backwards, 11, 8, 5, 2);
    krn_array_write(backwards, (int32_t[]){-1, -2, -3, -4}, 16, &error);
    assert_elements(base, 0, 1, -4, 3, 4, -3, 6, 7, -2, 9, 10, -1);
    krn_array *all[] = {base, transposed, window, repeated, reshaped, backwards};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        krn_array_free(all[i]);
}

TEST(views_read_and_write_their_own_elements)
{
    check_views(device);
    check_views(NULL);
}

TEST(a_view_must_lie_within_its_memory)
{
    krn_array *base = counting(device, 12);
    assert_null(krn_array_view(base, 9, 1, INTS(4), INTS(1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "past the end");
    assert_null(krn_array_view(base, 2, 1, INTS(4), INTS(-1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "before the start");
    assert_null(krn_array_view(base, INT64_MIN, 1, INTS(1), INTS(1), &error));
    assert_error(KRN_ERROR_ARGUMENT, "before the start");
    assert_null(krn_array_view(base, 0, 1, INTS(5), INTS((int64_t)1 << 62), &error));
    assert_error(KRN_ERROR_ARGUMENT, "too large");
    assert_null(krn_array_view(base, 0, 1, INTS(2), INTS(INT64_MIN), &error));
    assert_error(KRN_ERROR_ARGUMENT, "too large");
    krn_array_free(view_1d(base, 12, 0, 1));
    krn_array_free(base);
}

TEST(a_view_keeps_its_memory_and_its_device)
{
    krn_device *own = krn_open(krn_device_id(device), NULL, &error);
    krn_array *base = counting(own, 6), *view = view_1d(base, 1, 3, 2);
    krn_close(own);
    krn_array_free(base);
    assert_elements(view, 1, 3, 5);
    krn_array_free(view);
}

TEST(bad_records_are_refused)
{
    assert_null(krn_record_new(0, &error));
    assert_error(KRN_ERROR_ARGUMENT, "bytes");
    krn_record *record = krn_record_new(9, &error);
    assert_null(krn_array_new_records(device, record, 0, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "no fields");
    krn_record_add(record, "x", 1, KRN_FLOAT64, 0, NULL, &error);
    assert_no_error();
    krn_record_add(record, "x", 0, KRN_INT8, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "already has a field 'x'");
    krn_record_add(record, "y", 2, KRN_INT32, 1, INTS(2), &error);
    assert_error(KRN_ERROR_ARGUMENT, "does not fit");
    krn_record_add(record, "y", SIZE_MAX, KRN_INT32, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "does not fit");
    krn_record_add(record, "y", 0, KRN_RECORD, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the type of a number");
    krn_record_free(record);
}

static void check_states(uint64_t seed, uint64_t start, const uint64_t *expected)
{
    uint64_t actual[6];
    krn_array *states = krn_array_new_random_states(device, 3, seed, start, &error);
    krn_array_read(states, actual, sizeof actual, &error);
    assert_no_error();
    assert_int_equal(krn_array_type(states), KRN_RECORD);
    assert_memory_equal(actual, expected, sizeof actual);
    krn_array_free(states);
}

/* The values are from numba.cuda.random.init_xoroshiro128p_states_cpu. */
TEST(random_states_are_numbas)
{
    check_states(1, 0,
                 (uint64_t[]){0x910a2dec89025cc1, 0x910a2dec89025cc1, 0x73c19a5348fc9098, 0x6c96c932f21d71ee,
                              0x0b3d0cd6ddfa7a4c, 0xd3c2c33e9b8e707a});
    check_states(UINT64_MAX - 4, 3,
                 (uint64_t[]){0x055ee5e06d008ff4, 0xc04b7eabc02cf728, 0x1d055ec2f938d311, 0xae4058dde91f5ea4,
                              0x97fcdc9f87d4de6e, 0x742ead22bc532fd3});
    assert_null(krn_array_new_random_states(device, -1, 0, 0, &error));
    assert_error(KRN_ERROR_ARGUMENT, "negative");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_opens_again_by_its_id),
        cmocka_unit_test(properties_meet_what_opencl_promises),
        cmocka_unit_test(auto_is_a_gpu_if_there_is_one),
        cmocka_unit_test(bad_device_names_are_refused),
        cmocka_unit_test(a_pending_error_stops_later_calls),
        cmocka_unit_test(null_handles_are_errors_and_may_be_freed),
        cmocka_unit_test(a_new_array_is_zeroed_and_in_c_order),
        cmocka_unit_test(arrays_may_be_empty_or_have_no_axes),
        cmocka_unit_test(bad_shapes_are_refused),
        cmocka_unit_test(a_copy_must_be_of_the_whole_array),
        cmocka_unit_test(views_read_and_write_their_own_elements),
        cmocka_unit_test(a_view_must_lie_within_its_memory),
        cmocka_unit_test(a_view_keeps_its_memory_and_its_device),
        cmocka_unit_test(bad_records_are_refused),
        cmocka_unit_test(random_states_are_numbas),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
