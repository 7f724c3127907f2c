/* Choosing devices, their properties, streams and events. */
#include "tests/runtime/harness.h"

#include "runtime/cuda/driver.h"

enum { COUNT = 256, ROUNDS = 200000 };

/* `slow` lasts long enough that work which did not wait for it would overtake it. */
static const char source[] = "@kernel\n"
                             "def slow(out, rounds):\n"
                             "    i = grid(1)\n"
                             "    state = uint32(i)\n"
                             "    for _ in range(rounds):\n"
                             "        state = uint32(state * 1664525 + 1013904223) ^ (state >> 7)\n"
                             "    out[i] = state\n"
                             "@kernel\n"
                             "def follow(out, a):\n"
                             "    i = grid(1)\n"
                             "    out[i] = a[i] + 1\n"
                             "@kernel\n"
                             "def picky(a, limit):\n"
                             "    assert a[grid(1)] < limit, 'too large'\n"
                             "@kernel\n"
                             "def tiled(a):\n"
                             "    tile = shared(100, int32)\n"
                             "    tile[local_id(0)] = a[grid(1)]\n"
                             "    barrier()\n"
                             "    a[grid(1)] = tile[0]\n";

static void assert_followed(krn_array *array)
{
    uint32_t values[COUNT], state = COUNT - 1;
    krn_array_read(array, values, sizeof values, &error);
    assert_no_error();
    for (int round = 0; round < ROUNDS; round++)
        state = (state * 1664525 + 1013904223) ^ (state >> 7);
    assert_int_equal(values[COUNT - 1], state + 1);
}

/* Runs `slow` on one queue and `follow` on the other, with an event between them if asked. */
static void relay(krn_stream *first, krn_stream *second, bool uses_event)
{
    krn_module *module = load(source);
    krn_array *middle = krn_array_new(device, KRN_UINT32, 1, INTS(COUNT), &error);
    krn_array *last = krn_array_new(first, KRN_UINT32, 1, INTS(COUNT), &error);
    krn_launch *follow = krn_prepare(second, module, "follow", krn_automatic(),
                                     ARGS(krn_array_arg(last), krn_array_arg(middle)), &error);
    krn_start(follow, &error);
    krn_wait(device, &error);
    krn_submit(first, module, "slow", krn_automatic(), ARGS(krn_array_arg(middle), krn_i32(ROUNDS)), &error);
    krn_event *event = uses_event ? krn_event_record(first, &error) : NULL;
    if (uses_event)
        krn_stream_wait_for(second, event, &error);
    krn_start(follow, &error);
    krn_event_free(event);
    assert_followed(last);
    krn_launch_free(follow);
    FREE_ARRAYS(middle, last);
    krn_module_free(module);
}

TEST(an_event_orders_two_streams)
{
    krn_stream *one = krn_stream_new(device, &error), *other = krn_stream_new(one, &error);
    relay(one, other, true);
    krn_close(one);
    krn_close(other);
}

TEST(the_devices_own_queue_is_ordered_with_every_stream)
{
    krn_stream *stream = krn_stream_new(device, &error);
    relay(stream, device, false);
    relay(device, stream, false);
    krn_close(stream);
}

/* PyTorch's streams are of this kind, which CUDA does not order with the default one. */
static cuda_stream new_non_blocking_stream(void)
{
    if (!device_is_cuda())
        SKIP("only CUDA has non-blocking streams");
    const struct cuda_driver *driver = cuda_driver_get(NULL);
    cuda_context context = krn_device_context(device);
    cuda_stream stream = NULL;
    assert_int_equal(driver->cuCtxPushCurrent_v2(context), CUDA_OK);
    assert_int_equal(driver->cuStreamCreate(&stream, 1), CUDA_OK);
    assert_int_equal(driver->cuCtxPopCurrent_v2(&context), CUDA_OK);
    return stream;
}

TEST(the_devices_own_queue_is_ordered_with_a_non_blocking_stream)
{
    cuda_stream theirs = new_non_blocking_stream();
    krn_stream *stream = krn_stream_adopt(device, theirs, &error);
    relay(stream, device, false);
    relay(device, stream, false);
    krn_close(stream);
    cuda_driver_get(NULL)->cuStreamDestroy_v2(theirs);
}

TEST(a_non_blocking_stream_serves_as_a_device)
{
    cuda_stream theirs = new_non_blocking_stream();
    krn_device *usual = device;
    device = krn_adopt("cuda", theirs, NULL, &error);
    krn_stream *stream = krn_stream_new(device, &error);
    relay(stream, device, false);
    relay(device, stream, false);
    krn_close(stream);
    krn_close(device);
    device = usual;
    cuda_driver_get(NULL)->cuStreamDestroy_v2(theirs);
}

TEST(a_new_array_is_zeroed_before_a_non_blocking_stream_fills_it)
{
    cuda_stream theirs = new_non_blocking_stream();
    krn_stream *stream = krn_stream_adopt(device, theirs, &error);
    krn_module *module = load(source);
    krn_array *busy = krn_array_new(device, KRN_UINT32, 1, INTS(COUNT), &error);
    krn_submit(device, module, "slow", krn_automatic(), ARGS(krn_array_arg(busy), krn_i32(50 * ROUNDS)), &error);
    krn_array *filled = krn_array_new(stream, KRN_INT32, 1, INTS(2), &error);
    krn_assign(stream, filled, krn_host(KRN_INT32, (int32_t[]){5, 6}, 2), &error);
    assert_elements(filled, 5, 6);
    FREE_ARRAYS(busy, filled);
    krn_module_free(module);
    krn_close(stream);
    cuda_driver_get(NULL)->cuStreamDestroy_v2(theirs);
}

TEST(a_non_blocking_stream_is_followed_after_it_is_closed_and_destroyed)
{
    cuda_stream theirs = new_non_blocking_stream();
    krn_module *module = load(source);
    krn_array *middle = krn_array_new(device, KRN_UINT32, 1, INTS(COUNT), &error),
              *last = krn_array_new(device, KRN_UINT32, 1, INTS(COUNT), &error);
    krn_arg onward[] = {krn_array_arg(last), krn_array_arg(middle)};
    krn_run(device, module, "follow", krn_automatic(), onward, 2, &error);
    krn_stream *stream = krn_stream_adopt(device, theirs, &error);
    krn_submit(stream, module, "slow", krn_automatic(), ARGS(krn_array_arg(middle), krn_i32(ROUNDS)), &error);
    krn_close(stream);
    cuda_driver_get(NULL)->cuStreamDestroy_v2(theirs);
    krn_submit(device, module, "follow", krn_automatic(), onward, 2, &error);
    assert_followed(last);
    FREE_ARRAYS(middle, last);
    krn_module_free(module);
}

TEST(events_are_reached_in_order_and_timed)
{
    krn_module *module = load(source);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *out = krn_array_new(device, KRN_UINT32, 1, INTS(COUNT), &error);
    krn_event *start = krn_event_record(stream, &error);
    krn_submit(stream, module, "slow", krn_automatic(), ARGS(krn_array_arg(out), krn_i32(ROUNDS)), &error);
    krn_event *end = krn_event_record(stream, &error);
    krn_close(stream);
    krn_event_wait(end, &error);
    assert_true(krn_event_is_reached(start, &error) && krn_event_is_reached(end, &error));
    assert_true(krn_event_seconds(start, end, &error) > 0);
    assert_true(krn_event_seconds(end, end, &error) == 0);
    assert_no_error();
    krn_event_free(start);
    krn_event_free(end);
    krn_array_free(out);
    krn_module_free(module);
}

TEST(pinned_memory_goes_through_a_stream)
{
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *in = krn_array_new_in(device, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(4), &error);
    krn_array *out = krn_array_new_in(stream, KRN_MEMORY_PINNED, KRN_INT32, NULL, 1, INTS(4), &error),
              *middle = counting(device, 4);
    assert_elements(in, 0, 0, 0, 0);
    krn_array_write(in, (int32_t[]){5, 6, 7, 8}, 16, &error);
    krn_assign(stream, middle, krn_array_arg(in), &error);
    krn_elementwise(stream, NULL, "lambda x: -x", ARGS(krn_array_arg(middle)), &middle, &error);
    krn_assign(stream, out, krn_array_arg(middle), &error);
    assert_elements(out, -5, -6, -7, -8);
    krn_elementwise(stream, NULL, "abs", ARGS(krn_array_arg(out)), &out, &error);
    assert_elements(out, 5, 6, 7, 8);
    krn_close(stream);
    FREE_ARRAYS(in, out, middle);
}

TEST(a_fault_is_reported_by_its_own_stream_or_by_the_device)
{
    krn_module *module = load(source);
    krn_stream *failing = krn_stream_new(device, &error), *sound = krn_stream_new(device, &error);
    krn_array *a = counting(device, 8);
    for (int waiter = 0; waiter < 3; waiter++) {
        krn_submit(failing, module, "picky", krn_threads(8), ARGS(krn_array_arg(a), krn_i32(7)), &error);
        krn_submit(sound, module, "picky", krn_threads(8), ARGS(krn_array_arg(a), krn_i32(8)), &error);
        krn_wait(sound, &error);
        assert_no_error();
        if (waiter == 2)
            krn_close(failing);
        krn_wait(waiter ? device : failing, &error);
        assert_error(KRN_ERROR_KERNEL, "too large");
        assert_int_equal(krn_wait(device, &error), KRN_OK);
    }
    krn_close(sound);
    krn_array_free(a);
    krn_module_free(module);
}

TEST(the_programs_own_queue_is_adopted)
{
    krn_stream *own = krn_stream_new(device, &error), *again = krn_stream_adopt(device, krn_device_queue(own), &error);
    relay(own, again, false);
    krn_device *adopted = krn_adopt(device_is_cuda() ? "cuda" : "opencl", krn_device_queue(own), NULL, &error);
    assert_no_error();
    assert_string_equal(krn_device_id(adopted), krn_device_id(device));
    assert_ptr_equal(krn_device_context(adopted), krn_device_context(device));
    assert_ptr_equal(krn_device_queue(adopted), krn_device_queue(own));

    krn_array *base = counting(device, 3);
    krn_array *wrapped =
        krn_array_wrap(adopted, krn_array_memory(base, NULL), 0, KRN_INT32, NULL, 1, INTS(3), NULL, &error);
    krn_elementwise(adopted, NULL, "lambda x: x + 10", ARGS(krn_array_arg(wrapped)), &wrapped, &error);
    krn_wait(own, &error);
    assert_elements(base, 10, 11, 12);
    FREE_ARRAYS(wrapped, base);
    krn_close(adopted);
    krn_close(again);
    krn_close(own);
}

TEST(what_belongs_to_another_device_is_refused)
{
    krn_device *other = krn_open(krn_device_id(device), NULL, &error);
    krn_event *event = krn_event_record(other, &error), *own = krn_event_record(device, &error);
    krn_stream_wait_for(device, event, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the event is that of another krn_device");
    krn_event_seconds(own, event, &error);
    assert_error(KRN_ERROR_ARGUMENT, "two devices");
    if (!device_is_cuda()) {
        assert_null(krn_stream_adopt(device, krn_device_queue(other), &error));
        assert_error(KRN_ERROR_ARGUMENT, "another context");
    }
    assert_null(krn_stream_new(NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "device");
    krn_event_wait(NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "event");
    assert_null(krn_adopt("metal", NULL, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "'metal'");
    assert_null(krn_adopt("opencl", NULL, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the queue is NULL");
    krn_close(other);
    krn_event_free(event);
    krn_event_free(own);
}

TEST(a_device_is_chosen_by_kind_or_by_the_environment)
{
    int64_t is_gpu = krn_device_property(device, KRN_DEVICE_IS_GPU);
    krn_device *by_kind = krn_open(is_gpu ? "gpu:0" : "cpu", NULL, &error);
    assert_int_equal(krn_device_property(by_kind, KRN_DEVICE_IS_GPU), is_gpu);
    assert_null(krn_open("cpu:99", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "no device cpu:99");
    setenv("KRN_DEVICE", krn_device_id(device), 1);
    krn_device *named = krn_open("auto", NULL, &error);
    assert_string_equal(krn_device_id(named), krn_device_id(device));
    setenv("KRN_DEVICE", "fastest", 1);
    assert_null(krn_open(NULL, NULL, &error));
    unsetenv("KRN_DEVICE");
    assert_error(KRN_ERROR_ARGUMENT, "'fastest', which KRN_DEVICE gives,");
    krn_close(by_kind);
    krn_close(named);
}

TEST(limits_of_the_device_and_of_a_kernel)
{
    int64_t most = krn_device_property(device, KRN_DEVICE_BLOCK_THREADS);
    assert_in_range(krn_device_property(device, KRN_DEVICE_BLOCK_Z), 1, most);
    assert_in_range(krn_device_property(device, KRN_DEVICE_GRID_Y), 65535, INT32_MAX);
    assert_in_range(krn_device_property(device, KRN_DEVICE_ARRAY_BYTES), 1 << 20,
                    krn_device_property(device, KRN_DEVICE_MEMORY_BYTES));
    assert_int_equal(krn_device_property(device, KRN_DEVICE_ARCHITECTURE) > 0, device_is_cuda());

    krn_module *module = load_with(source, "remap", "never");
    krn_array *a = counting(device, 64);
    krn_launch *launch = krn_prepare(device, module, "tiled", krn_blocks(1, 64), ARGS(krn_array_arg(a)), &error);
    int64_t limit = krn_launch_property(launch, KRN_KERNEL_BLOCK_THREADS, &error);
    assert_in_range(limit, 64, most);
    assert_in_range(krn_launch_property(launch, KRN_KERNEL_BEST_BLOCK_THREADS, &error), 32, limit);
    assert_int_equal(krn_launch_property(launch, KRN_KERNEL_SHARED_BYTES, &error), 400);
    assert_int_equal(krn_launch_property(launch, KRN_KERNEL_PRIVATE_BYTES, &error), 0);
    assert_int_equal(krn_launch_property(launch, KRN_KERNEL_REGISTERS, &error) > 0, device_is_cuda());
    assert_no_error();
    assert_int_equal(krn_launch_property(launch, KRN_KERNEL_CONSTANT_BYTES, &error), 0);
    assert_int_equal(krn_launch_property(launch, KRN_KERNEL_SYNCHRONIZES_GRID, &error), 0);
    assert_int_equal(krn_launch_property(launch, (krn_kernel_property)99, &error), -1);
    assert_error(KRN_ERROR_ARGUMENT, "99 is not a property");
    krn_launch_free(launch);
    krn_array_free(a);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_orders_two_streams),
        cmocka_unit_test(the_devices_own_queue_is_ordered_with_every_stream),
        cmocka_unit_test(the_devices_own_queue_is_ordered_with_a_non_blocking_stream),
        cmocka_unit_test(a_non_blocking_stream_serves_as_a_device),
        cmocka_unit_test(a_new_array_is_zeroed_before_a_non_blocking_stream_fills_it),
        cmocka_unit_test(a_non_blocking_stream_is_followed_after_it_is_closed_and_destroyed),
        cmocka_unit_test(events_are_reached_in_order_and_timed),
        cmocka_unit_test(pinned_memory_goes_through_a_stream),
        cmocka_unit_test(a_fault_is_reported_by_its_own_stream_or_by_the_device),
        cmocka_unit_test(the_programs_own_queue_is_adopted),
        cmocka_unit_test(what_belongs_to_another_device_is_refused),
        cmocka_unit_test(a_device_is_chosen_by_kind_or_by_the_environment),
        cmocka_unit_test(limits_of_the_device_and_of_a_kernel),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
