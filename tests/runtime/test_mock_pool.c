/* What the pool, large copies and graphs ask of the driver, on the mock of CUDA's. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>

#include "runtime/devices/device.h"

static const char source[] = "@kernel\ndef add(a, amount):\n    a[grid(1)] += amount\n"
                             "@kernel\ndef picky(a):\n    assert a[0] > 0, 'not positive'\n";

static struct mock_cuda *cuda;
static krn_module *module;

static int set_up(void **state)
{
    (void)state;
    *cuda = (struct mock_cuda){0};
    device = krn_open("cuda", NULL, &error);
    module = load_with(source, "tune", "0");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cuda->captured = NULL;
    unsetenv("KRN_POOL");
    krn_module_free(module);
    krn_close(device);
    return spy.mock->handles || cuda->misuses ? -1 : 0;
}

static krn_array *new_bytes(krn_device *queue, int64_t count)
{
    krn_array *array = krn_array_new(queue, KRN_UINT8, 1, &count, &error);
    assert_no_error();
    return array;
}

static int64_t pooled(void)
{
    return krn_device_property(device, KRN_DEVICE_POOLED_BYTES);
}

TEST(an_array_of_about_the_same_size_gets_the_same_memory_zeroed)
{
    for (int64_t count = 1000; count > 800; count--) {
        krn_array *array = krn_array_new(device, KRN_INT32, 1, &count, &error), *last = view_1d(array, count - 1, 1, 1);
        assert_elements(last, 0);
        krn_array_write(array, memset((int32_t[1000]){0}, 1, 4000), 4 * (size_t)count, &error);
        FREE_ARRAYS(array, last);
    }
    assert_int_equal(cuda->buffers_made, 1);
    FREE_ARRAYS(new_bytes(device, 6001), new_bytes(device, 2000));
    assert_int_equal(cuda->buffers_made, 3);
    assert_int_equal(pooled(), 4000 + 6004 + 2000);
    assert_int_equal(krn_device_property(device, KRN_DEVICE_FREE_BYTES), ((int64_t)5 << 30) + pooled());
    krn_trim(device, &error);
    assert_true(pooled() == 0 && cuda->live_buffers == 0);
}

TEST(sizes_that_keep_growing_take_few_blocks)
{
    for (int64_t count = 1000; count <= 100000; count += 50)
        krn_array_free(new_bytes(device, count));
    assert_in_range(cuda->buffers_made, 1, 22);
    assert_in_range(pooled(), 100000, 7 * 100000);
}

TEST(making_and_freeing_arrays_and_passing_host_memory_neither_allocates_nor_waits)
{
    int32_t host[100] = {0};
    for (int i = 0; i < 3; i++)
        krn_run(device, module, "add", krn_automatic(), ARGS(krn_host(KRN_INT32, host, 100), krn_i32(1)), &error);
    int waits = cuda->waits;
    for (int i = 0; i < 3; i++)
        krn_array_free(new_bytes(device, sizeof host));
    assert_true(cuda->buffers_made == 1 && cuda->waits == waits);
}

TEST(the_pool_is_emptied_before_memory_runs_out)
{
    cuda->most_buffers = 2;
    FREE_ARRAYS(new_bytes(device, 16), new_bytes(device, 160));
    krn_array *first = new_bytes(device, 1600), *second = new_bytes(device, 16);
    assert_null(krn_array_new(device, KRN_UINT8, 1, INTS(16), &error));
    assert_error(KRN_ERROR_MEMORY, "no room for 16 bytes");
    FREE_ARRAYS(first, second);
}

static bool refuses_while_pooled(enum mock_stage stage, uint64_t code)
{
    (void)code;
    return stage == MOCK_LAUNCH && cuda->live_buffers > 1;
}

TEST(the_pool_is_emptied_for_a_launch_that_needs_memory)
{
    krn_array *values = counting(device, 4);
    krn_array_free(new_bytes(device, 1000));
    spy.mock->refuses = refuses_while_pooled;
    int launches = spy.mock->launches;
    krn_submit(device, module, "add", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(1)), &error);
    spy.mock->refuses = NULL;
    assert_no_error();
    assert_true(pooled() == 0 && spy.mock->launches == launches + 1);
    krn_array_free(values);
}

TEST(a_full_pool_gives_way_to_the_sizes_that_are_now_in_use)
{
    device->pool.most_bytes = 1000;
    FREE_ARRAYS(new_bytes(device, 600), new_bytes(device, 600));
    assert_true(pooled() == 600 && cuda->live_buffers == 1);
    krn_array_free(new_bytes(device, 800));
    assert_true(pooled() == 800 && cuda->live_buffers == 1);
}

TEST(memory_whose_address_the_program_has_had_goes_back_to_the_driver)
{
    krn_array *array = new_bytes(device, 16);
    assert_non_null(krn_array_memory(array, NULL));
    krn_array_free(array);
    assert_true(pooled() == 0 && cuda->live_buffers == 0);
}

TEST(the_pool_can_be_switched_off)
{
    setenv("KRN_POOL", "0", 1);
    krn_device *own = krn_open("cuda", NULL, &error);
    krn_array_free(new_bytes(own, 16));
    assert_int_equal(cuda->live_buffers, 0);
    krn_close(own);
    setenv("KRN_POOL", "off", 1);
    assert_null(krn_open("cuda", NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "KRN_POOL is 0 or 1, not 'off'");
}

TEST(memory_that_the_programs_own_graph_uses_is_never_handed_on)
{
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *values = counting(device, 4);
    krn_array_free(new_bytes(device, 16));
    cuda->captured = krn_device_queue(stream);
    assert_int_equal(krn_device_property(stream, KRN_DEVICE_IS_RECORDING), 1);
    for (int i = 0; i < 2; i++)
        krn_array_free(krn_array_copy(stream, values, &error));
    assert_no_error();
    krn_wait(stream, &error);
    assert_error(KRN_ERROR_ARGUMENT, "a wait for the device cannot be recorded");
    krn_assign(stream, values, krn_host(KRN_INT32, (int32_t[4]){0}, 4), &error);
    assert_error(KRN_ERROR_ARGUMENT, "a copy from host memory that is not pinned cannot be recorded");
    cuda->captured = NULL;
    krn_trim(device, &error);
    assert_int_equal(cuda->live_buffers, 3);
    krn_array_free(values);
    krn_close(stream);
}

TEST(a_failure_in_the_programs_own_graph_is_reported_by_a_later_wait)
{
    krn_stream *stream = krn_stream_new(device, &error);
    krn_array *values = counting(device, 1);
    krn_submit(device, module, "picky", krn_threads(1), ARGS(krn_array_arg(values)), &error);
    int waits = cuda->waits;
    cuda->captured = krn_device_queue(stream);
    krn_submit(stream, module, "picky", krn_threads(1), ARGS(krn_array_arg(values)), &error);
    assert_int_equal(cuda->waits, waits);
    cuda->captured = NULL;
    krn_wait(device, &error);
    assert_no_error();
    uint64_t *words = device->queue.captured->fault_buffer.object;
    for (int replay = 0; replay < 2; replay++) {
        words[FAULT_SITE] = 1;
        krn_wait(device, &error);
        assert_error(KRN_ERROR_KERNEL, "not positive");
        krn_wait(device, &error);
        assert_no_error();
    }
    krn_array_free(values);
    krn_close(stream);
}

TEST(large_copies_go_through_pinned_buffers_in_parts)
{
    enum { BYTES = (33 << 20) + 3 };
    krn_array *whole = new_bytes(device, BYTES + 5), *array = view_1d(whole, 5, BYTES, 1);
    unsigned char *sent = malloc(BYTES), *received = malloc(BYTES);
    int copies = 0;
    /* The first rounds earn the buffers. */
    for (uint32_t round = 1; round <= 3; round++) {
        for (uint32_t i = 0; i < BYTES; i++)
            sent[i] = (unsigned char)((i * 2654435761U * round) >> 24);
        copies = cuda->copies;
        krn_array_write(array, sent, BYTES, &error);
        krn_array_read(array, received, BYTES, &error);
        assert_no_error();
        assert_true(memcmp(sent, received, BYTES) == 0);
        assert_true(round > 1 || cuda->copies - copies == 2);
    }
    assert_int_equal(cuda->copies - copies, 2 * 17);
    free(sent);
    free(received);
    FREE_ARRAYS(whole, array);
}

TEST(a_graph_is_one_call_and_a_change_touches_only_its_own_nodes)
{
    krn_array *values = counting(device, 4), *other = counting(device, 4), *copy = counting(device, 4);
    krn_graph *graph = krn_graph_begin(device, &error);
    for (int i = 0; i < 10; i++)
        krn_submit(device, module, "add", krn_automatic(), ARGS(krn_array_arg(values), krn_i32(1)), &error);
    krn_assign(device, copy, krn_array_arg(values), &error);
    krn_graph_end(graph, &error);
    int launches = spy.mock->launches;
    spy_reset_counts();
    krn_graph_start(graph, device, &error);
    assert_int_equal(spy.allocations, 0);
    krn_graph_set(graph, "add[3].amount", krn_i32(2), &error);
    krn_graph_replace(graph, &copy, &other, 1, &error);
    krn_graph_start(graph, device, &error);
    assert_no_error();
    assert_true(cuda->graphs_made == 1 && cuda->graphs_started == 2 && cuda->nodes_changed == 2);
    assert_int_equal(spy.mock->launches - launches, 20);
    /* CUDA cannot capture the launch of a graph. */
    krn_stream *stream = krn_stream_new(device, &error);
    cuda->captured = krn_device_queue(stream);
    krn_graph_start(graph, stream, &error);
    assert_no_error();
    assert_true(cuda->graphs_started == 2 && spy.mock->launches - launches == 30);
    cuda->captured = NULL;
    krn_close(stream);
    krn_graph_free(graph);
    FREE_ARRAYS(values, other, copy);
}

#define WITH_MODULE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODULE(an_array_of_about_the_same_size_gets_the_same_memory_zeroed),
        WITH_MODULE(sizes_that_keep_growing_take_few_blocks),
        WITH_MODULE(making_and_freeing_arrays_and_passing_host_memory_neither_allocates_nor_waits),
        WITH_MODULE(the_pool_is_emptied_before_memory_runs_out),
        WITH_MODULE(the_pool_is_emptied_for_a_launch_that_needs_memory),
        WITH_MODULE(a_full_pool_gives_way_to_the_sizes_that_are_now_in_use),
        WITH_MODULE(memory_whose_address_the_program_has_had_goes_back_to_the_driver),
        WITH_MODULE(the_pool_can_be_switched_off),
        WITH_MODULE(memory_that_the_programs_own_graph_uses_is_never_handed_on),
        WITH_MODULE(a_failure_in_the_programs_own_graph_is_reported_by_a_later_wait),
        WITH_MODULE(large_copies_go_through_pinned_buffers_in_parts),
        WITH_MODULE(a_graph_is_one_call_and_a_change_touches_only_its_own_nodes),
    };
    cuda = dlsym(spy_use_mocks(SPY_ALL_DRIVERS), "mock_cuda");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
