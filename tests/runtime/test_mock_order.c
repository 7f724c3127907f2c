/* The order of work that krn.h promises, on every kind of CUDA stream. The mock driver runs work as late as it may. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>
#include <pthread.h>

#include "runtime/arrays/array.h"
#include "runtime/arrays/dlpack.h"

/* The first is what krn_open or krn_stream_new makes. The others are adopted. */
enum kind { OWN, LEGACY, PER_THREAD, BLOCKING, NON_BLOCKING, KINDS };

static const char *const kind_names[] = {"krn's own", "legacy", "per-thread", "blocking", "non-blocking"};

/* The mock runs `append` for each of these. */
static const char source[] = "@kernel\ndef plain(a: int32[::1]):\n    a[0] = a[0] * 10 + 1\n"
                             "@kernel\ndef picky(a: int32[::1]):\n    assert a[0] >= 0\n    a[0] = a[0] * 10 + 1\n";

static struct mock_cuda *cuda;
static const struct cuda_driver *driver;
static enum kind root_kind, stream_kind;
static cuda_stream made[8];
static int made_count;
static krn_stream *stream;
static krn_module *module;
static krn_array *value, *other;

static void append(void *array)
{
    *(int32_t *)array = *(int32_t *)array * 10 + 1;
}

static void *handle_of(enum kind kind)
{
    static const union {
        uintptr_t number;
        void *handle;
    } per_thread = {CUDA_STREAM_PER_THREAD};
    if (kind == LEGACY || kind == PER_THREAD)
        return kind == LEGACY ? NULL : per_thread.handle;
    assert_int_equal(driver->cuStreamCreate(&made[made_count], kind == NON_BLOCKING), CUDA_OK);
    return made[made_count++];
}

static krn_stream *new_stream(enum kind kind)
{
    return kind == OWN ? krn_stream_new(device, &error) : krn_stream_adopt(device, handle_of(kind), &error);
}

static krn_array *new_number(krn_memory memory, int32_t number)
{
    krn_array *array = krn_array_new_in(device, memory, KRN_INT32, NULL, 1, INTS(1), &error);
    krn_array_write(array, &number, sizeof number, &error);
    return array;
}

/* What the memory holds at this moment, with no wait. */
static int32_t peek(const krn_array *array)
{
    return *(const int32_t *)krn_array_memory(array, NULL);
}

static void submit(krn_stream *on, const char *kernel, krn_array *array)
{
    krn_submit(on, module, kernel, krn_threads(1), ARGS(krn_array_arg(array)), &error);
    assert_no_error();
}

static int set_up(void **state)
{
    (void)state;
    cuda_context context = NULL;
    *cuda = (struct mock_cuda){.defers = true, .kernel = append};
    *spy.mock = (struct mock){0};
    made_count = 0;
    driver->cuDevicePrimaryCtxRetain(&context, 0);
    driver->cuCtxSetCurrent(context);
    device = root_kind == OWN ? krn_open("cuda", NULL, &error) : krn_adopt("cuda", handle_of(root_kind), NULL, &error);
    stream = new_stream(stream_kind);
    module = load(source);
    value = new_number(KRN_MEMORY_DEVICE, 2);
    other = new_number(KRN_MEMORY_DEVICE, 3);
    return error ? -1 : 0;
}

static int tear_down(void **state)
{
    (void)state;
    krn_close(stream);
    krn_module_free(module);
    FREE_ARRAYS(value, other);
    krn_close(device);
    while (made_count)
        driver->cuStreamDestroy_v2(made[--made_count]);
    driver->cuDevicePrimaryCtxRelease_v2(0);
    krn_error_free(error);
    error = NULL;
    return spy.mock->handles || cuda->misuses ? -1 : 0;
}

TEST(a_new_array_is_zeroed_before_its_first_use)
{
    krn_array *written = krn_array_new(stream, KRN_INT32, 1, INTS(1), &error);
    krn_assign(stream, written, krn_host(KRN_INT32, &(int32_t){5}, 1), &error);
    krn_array *launched_on = krn_array_new(stream, KRN_INT32, 1, INTS(1), &error);
    submit(stream, "plain", launched_on);
    krn_wait(stream, &error);
    assert_elements(written, 5);
    assert_elements(launched_on, 1);
    FREE_ARRAYS(written, launched_on);
}

TEST(a_fault_buffer_is_zeroed_before_its_kernel)
{
    submit(stream, "picky", value);
    krn_wait(stream, &error);
    assert_elements(value, 21);
}

TEST(the_two_queues_take_turns_with_no_wait_of_the_host)
{
    int waits = cuda->waits;
    submit(device, "plain", value);
    krn_assign(stream, other, krn_array_arg(value), &error);
    submit(device, "plain", other);
    krn_assign(stream, value, krn_array_arg(other), &error);
    assert_int_equal(cuda->waits, waits);
    krn_wait(stream, &error);
    assert_int_equal(peek(value), 211);
}

TEST(a_write_comes_after_a_streams_work)
{
    submit(stream, "plain", value);
    krn_array_write(value, &(int32_t){7}, sizeof(int32_t), &error);
    assert_elements(value, 7);
}

TEST(events_cover_the_other_queue)
{
    krn_stream *queues[] = {stream, device};
    for (int i = 0; i < 2; i++) {
        submit(queues[i], "plain", value);
        krn_event *event = krn_event_record(queues[1 - i], &error);
        krn_event_wait(event, &error);
        assert_int_equal(peek(value), i ? 211 : 21);
        krn_event_free(event);
    }
    assert_no_error();
}

TEST(timing_and_host_arguments_come_after_the_other_queue)
{
    double seconds = 0;
    int32_t host = 0;
    krn_array *pinned = new_number(KRN_MEMORY_PINNED, 0),
              *plain = krn_array_wrap(NULL, &host, 0, KRN_INT32, NULL, 1, INTS(1), NULL, &error);
    krn_launch *launch = krn_prepare(stream, module, "plain", krn_threads(1), ARGS(krn_array_arg(value)), &error);
    krn_assign(device, value, krn_array_arg(other), &error);
    krn_time(launch, 1, &seconds, &error);
    assert_int_equal(peek(value), 31);
    krn_assign(device, pinned, krn_array_arg(value), &error);
    krn_assign(stream, plain, krn_array_arg(pinned), &error);
    assert_int_equal(host, 31);
    krn_assign(device, pinned, krn_array_arg(other), &error);
    submit(stream, "plain", pinned);
    assert_int_equal(peek(pinned), 31);
    krn_launch_free(launch);
    FREE_ARRAYS(pinned, plain);
}

/* The tear-down fails if the driver saw either go too soon. */
TEST(a_module_and_pinned_memory_outlast_a_closed_streams_work)
{
    krn_array *pinned = new_number(KRN_MEMORY_PINNED, 9);
    submit(stream, "plain", value);
    krn_close(stream);
    krn_module_free(module);
    module = NULL;
    assert_int_equal(peek(value), 21);
    stream = new_stream(stream_kind);
    krn_assign(stream, value, krn_array_arg(pinned), &error);
    krn_close(stream);
    stream = NULL;
    krn_array_free(pinned);
    assert_int_equal(peek(value), 9);
}

TEST(a_stream_that_is_adopted_for_each_launch_never_waits)
{
    /* Tuning holds two events of its own now and then, which would pass for a leak. */
    krn_module_free(module);
    module = load_with(source, "tune", "0");
    void *handle = handle_of(NON_BLOCKING);
    int waits = cuda->waits, handles = 0;
    for (int i = 0; i < 3; i++) {
        krn_stream *passing = krn_stream_adopt(device, handle, &error);
        submit(passing, "plain", value);
        krn_close(passing);
        handles = i ? handles : spy.mock->handles;
    }
    assert_int_equal(cuda->waits, waits);
    assert_int_equal(spy.mock->handles, handles);
    driver->cuStreamDestroy_v2(made[--made_count]);
    krn_stream *next = new_stream(NON_BLOCKING);
    submit(next, "plain", other);
    krn_close(next);
    krn_assign(device, other, krn_array_arg(value), &error);
    assert_elements(other, 2111);
}

TEST(a_stream_that_its_owner_has_destroyed_is_still_followed)
{
    krn_stream *orphan = new_stream(NON_BLOCKING);
    submit(orphan, "plain", value);
    driver->cuStreamDestroy_v2(made[--made_count]);
    krn_assign(device, other, krn_array_arg(value), &error);
    assert_elements(other, 21);
    krn_close(orphan);
}

TEST(what_a_stream_held_when_it_was_adopted_comes_first)
{
    cuda_stream handle = handle_of(NON_BLOCKING);
    driver->cuMemsetD32Async((uintptr_t)krn_array_memory(value, NULL), 0, 1, handle);
    krn_close(krn_stream_adopt(device, handle, &error));
    krn_assign(device, other, krn_array_arg(value), &error);
    assert_elements(other, 0);
}

TEST(a_consumer_of_dlpack_may_share_the_devices_queue)
{
    submit(stream, "plain", value);
    struct DLManagedTensorVersioned *tensor = krn_array_to_dlpack(value, &error);
    assert_no_error();
    int32_t seen = 0;
    driver->cuMemcpyDtoHAsync_v2(&seen, (uintptr_t)tensor->data, sizeof seen, krn_device_queue(device));
    driver->cuStreamSynchronize(krn_device_queue(device));
    assert_int_equal(seen, 21);
    tensor->deleter(tensor);
}

TEST(streams_do_not_wait_for_each_other)
{
    krn_stream *idle = new_stream(NON_BLOCKING);
    submit(device, "plain", other);
    submit(stream, "plain", value);
    submit(idle, "plain", other);
    krn_wait(idle, &error);
    assert_int_equal(peek(other), 311);
    /* CUDA itself orders the others with the device's queue. */
    if (stream_kind == NON_BLOCKING || (stream_kind != LEGACY && root_kind != LEGACY && root_kind != PER_THREAD))
        assert_int_equal(peek(value), 2);
    krn_close(idle);
}

static void *submit_on_new_thread(void *queue)
{
    krn_submit(queue, module, "plain", krn_threads(1), ARGS(krn_array_arg(value)), &error);
    return NULL;
}

TEST(a_queue_is_the_same_on_every_thread)
{
    krn_stream *queues[] = {stream, device};
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, submit_on_new_thread, queues[i]), 0);
        pthread_join(thread, NULL);
        krn_wait(queues[i], &error);
        assert_no_error();
        assert_int_equal(peek(value), i ? 211 : 21);
    }
}

TEST(a_graphs_capture_gets_only_the_kernel)
{
    cuda_stream handle = cuda->captured = handle_of(NON_BLOCKING);
    krn_stream *captured = krn_stream_adopt(device, handle, &error);
    submit(captured, "plain", value);
    krn_close(captured);
    assert_int_equal(cuda->misuses, 0);
}

TEST(a_start_on_a_stream_allocates_nothing)
{
    krn_launch *launch = krn_prepare(stream, module, "plain", krn_threads(1), ARGS(krn_array_arg(value)), &error);
    spy_reset_counts();
    krn_start(launch, &error);
    assert_int_equal(spy.allocations, 0);
    assert_elements(value, 21);
    krn_launch_free(launch);
}

/* The freed array's kernel has not run when its memory passes on, and must not touch the next array. */
TEST(pooled_memory_passes_between_any_two_queues_in_order)
{
    krn_stream *queues[] = {device, stream, new_stream(NON_BLOCKING)};
    for (int pair = 0; pair < 2 * 3 * 3; pair++) {
        krn_stream *first = queues[pair % 3], *second = queues[pair / 3 % 3];
        bool is_zeroed = pair / 9;
        krn_array *freed = krn_array_new(first, KRN_INT32, 1, INTS(1), &error);
        submit(first, "plain", freed);
        int waits = cuda->waits, buffers = cuda->buffers_made;
        krn_array_free(freed);
        krn_array *next =
            is_zeroed ? krn_array_new(second, KRN_INT32, 1, INTS(1), &error) : krn_array_copy(second, value, &error);
        assert_true(cuda->waits == waits && cuda->buffers_made == buffers);
        krn_wait(second, &error);
        assert_elements(next, is_zeroed ? 0 : 2);
        krn_array_free(next);
    }
    krn_close(queues[2]);
}

TEST(a_graph_runs_in_order_with_the_other_queue_and_outlasts_its_arrays)
{
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_array *copy = krn_array_copy(device, value, &error);
    submit(device, "plain", copy);
    krn_assign(device, other, krn_array_arg(copy), &error);
    krn_graph_end(graph, &error);
    /* Tuning times the second start of a launch on its own. */
    for (int i = 0; i < 3; i++) {
        submit(device, "plain", value);
        krn_graph_start(graph, stream, &error);
    }
    krn_graph_free(graph);
    krn_array_free(copy);
    krn_array *next = krn_array_new(device, KRN_INT32, 1, INTS(1), &error);
    submit(device, "plain", other);
    assert_elements(next, 0);
    assert_elements(other, 211111);
    assert_true(cuda->graphs_started > 0);
    krn_array_free(next);
}

TEST(a_graphs_starts_on_two_streams_do_not_overlap)
{
    krn_stream *second = new_stream(NON_BLOCKING);
    krn_array *outputs[] = {new_number(KRN_MEMORY_DEVICE, 0), new_number(KRN_MEMORY_DEVICE, 0)};
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_array *hidden = krn_array_copy(device, value, &error);
    krn_assign(device, outputs[0], krn_array_arg(hidden), &error);
    krn_array_free(hidden);
    krn_graph_end(graph, &error);
    krn_graph_start(graph, stream, &error);
    krn_graph_replace(graph, (krn_array *[]){value, outputs[0]}, (krn_array *[]){other, outputs[1]}, 2, &error);
    krn_graph_start(graph, second, &error);
    krn_wait(second, &error);
    assert_no_error();
    assert_true(peek(outputs[0]) == 2 && peek(outputs[1]) == 3);
    krn_graph_free(graph);
    krn_close(second);
    FREE_ARRAYS(outputs[0], outputs[1]);
}

/* As the memory is that a graph takes at the end of its recording. */
TEST(unzeroed_memory_for_the_devices_queue_is_ready_for_any_stream)
{
    krn_stream *second = new_stream(NON_BLOCKING);
    krn_array *freed = new_number(KRN_MEMORY_DEVICE, 5);
    submit(stream, "plain", freed);
    krn_array_free(freed);
    krn_array *next = array_new_like(device, value, KRN_INT32, 1, INTS(1), &error);
    krn_assign(second, next, krn_array_arg(value), &error);
    krn_wait(second, &error);
    assert_elements(next, 2);
    krn_array_free(next);
    krn_close(second);
}

#define WITH_QUEUES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_QUEUES(a_new_array_is_zeroed_before_its_first_use),
        WITH_QUEUES(a_fault_buffer_is_zeroed_before_its_kernel),
        WITH_QUEUES(the_two_queues_take_turns_with_no_wait_of_the_host),
        WITH_QUEUES(a_write_comes_after_a_streams_work),
        WITH_QUEUES(events_cover_the_other_queue),
        WITH_QUEUES(timing_and_host_arguments_come_after_the_other_queue),
        WITH_QUEUES(a_module_and_pinned_memory_outlast_a_closed_streams_work),
        WITH_QUEUES(a_stream_that_is_adopted_for_each_launch_never_waits),
        WITH_QUEUES(a_stream_that_its_owner_has_destroyed_is_still_followed),
        WITH_QUEUES(what_a_stream_held_when_it_was_adopted_comes_first),
        WITH_QUEUES(a_consumer_of_dlpack_may_share_the_devices_queue),
        WITH_QUEUES(streams_do_not_wait_for_each_other),
        WITH_QUEUES(a_queue_is_the_same_on_every_thread),
        WITH_QUEUES(a_graphs_capture_gets_only_the_kernel),
        WITH_QUEUES(a_start_on_a_stream_allocates_nothing),
        WITH_QUEUES(pooled_memory_passes_between_any_two_queues_in_order),
        WITH_QUEUES(a_graph_runs_in_order_with_the_other_queue_and_outlasts_its_arrays),
        WITH_QUEUES(a_graphs_starts_on_two_streams_do_not_overlap),
        WITH_QUEUES(unzeroed_memory_for_the_devices_queue_is_ready_for_any_stream),
    };
    cuda = dlsym(spy_use_mocks(SPY_ALL_DRIVERS), "mock_cuda");
    driver = cuda_driver_get(NULL);
    int failures = 0;
    for (root_kind = OWN; root_kind < KINDS; root_kind++) {
        for (stream_kind = OWN; stream_kind < KINDS; stream_kind++) {
            print_message("the device's queue is %s, and the stream %s\n", kind_names[root_kind],
                          kind_names[stream_kind]);
            failures += cmocka_run_group_tests(tests, NULL, NULL);
        }
    }
    return failures > 0;
}
