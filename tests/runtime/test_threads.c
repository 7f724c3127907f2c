/* Many threads at one device. cmocka cannot fail from another thread, so workers count what went wrong.
 *
 * usage: test_threads [--mock] [DEVICE...]
 *
 * The mock drivers take no locks, which in a real one could hide a race from ThreadSanitizer. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <pthread.h>
#include <stdio.h>

enum { THREADS = 8, ROUNDS = 25 };

static const char add[] = "@kernel\n"
                          "def add(values, amount):\n"
                          "    assert amount > 0, 'nothing to add'\n"
                          "    values[grid(1)] += amount\n";

struct worker {
    pthread_t thread;
    int number, mistakes;
    krn_module *module;
    krn_array *shared;
};

static pthread_barrier_t all_ready;

/* What an element that began as 0 holds, given that the mock drivers run no kernel. */
static int32_t computed(int32_t value)
{
    return spy.mock ? 0 : value;
}

static void tally(struct worker *worker, bool is_right, krn_error *failure)
{
    fputs(krn_error_message(failure), stderr);
    worker->mistakes += failure || !is_right;
    krn_error_free(failure);
}

static void run_workers(void *(*work)(void *), krn_module *module, krn_array *shared)
{
    struct worker workers[THREADS];
    int mistakes = 0;
    pthread_barrier_init(&all_ready, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i, .module = module, .shared = shared};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        mistakes += workers[i].mistakes;
    }
    pthread_barrier_destroy(&all_ready);
    assert_int_equal(mistakes, 0);
}

static void *start_many(void *context)
{
    struct worker *worker = context;
    int32_t amount = 100 + worker->number, result[2] = {0};
    krn_error *failure = NULL;
    krn_array *values = krn_array_new(device, KRN_INT32, 1, INTS(2), &failure);
    pthread_barrier_wait(&all_ready);
    krn_launch *launch = krn_prepare(device, worker->module, NULL, krn_automatic(),
                                     ARGS(krn_array_arg(values), krn_i32(amount)), &failure);
    for (int i = 0; i < ROUNDS; i++)
        krn_start(launch, &failure);
    krn_array_read(values, result, sizeof result, &failure);
    tally(worker, result[0] == computed(ROUNDS * amount) && result[1] == result[0], failure);
    krn_launch_free(launch);
    krn_array_free(values);
    return NULL;
}

TEST(threads_share_one_compilation_but_not_arguments)
{
    krn_module *module = load_with(add, "tune", "0"); /* so many launches may earn candidates */
    spy_reset_counts();
    run_workers(start_many, module, NULL);
    assert_int_equal(spy.compilations, 1);
    krn_module_free(module);
}

static void *fail_if_odd(void *context)
{
    struct worker *worker = context;
    bool fails = worker->number % 2 && !spy.mock;
    int32_t value = 0;
    for (int i = 0; i < ROUNDS; i++)
        worker->mistakes += krn_run(device, worker->module, NULL, krn_automatic(),
                                    ARGS(krn_host(KRN_INT32, &value, 1), krn_i32(fails ? 0 : 2)),
                                    NULL) != (fails ? KRN_ERROR_KERNEL : KRN_OK);
    worker->mistakes += value != (fails ? 0 : computed(2 * ROUNDS));
    return NULL;
}

TEST(a_run_reports_its_own_fault)
{
    krn_module *module = load(add);
    run_workers(fail_if_odd, module, NULL);
    krn_module_free(module);
}

/* On OpenCL such a launch lets other threads in between its rounds. */
TEST(so_does_one_with_a_grid_barrier_in_a_loop)
{
    if (spy.mock)
        SKIP("the mock drivers would never end the loop");
    krn_module *module = load("@kernel\n"
                              "def add(values, amount):\n"
                              "    for turn in range(amount + 4):\n"
                              "        assert amount > 0 or turn < 2, 'nothing to add'\n"
                              "        grid_barrier()\n"
                              "    values[grid(1)] += amount\n");
    run_workers(fail_if_odd, module, NULL);
    krn_array *values = counting(device, 2);
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_blocks(2, 1), ARGS(krn_array_arg(values), krn_i32(30)), &error);
    double seconds = 0;
    krn_time(launch, 3, &seconds, &error);
    krn_start(launch, &error);
    assert_elements(values, 120, 121);
    assert_true(seconds > 0);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
}

static void *write_own_elements(void *context)
{
    struct worker *worker = context;
    krn_array *own = krn_array_view(worker->shared, worker->number, 1, INTS(2), INTS(THREADS), NULL);
    for (int32_t i = 1; i <= ROUNDS; i++)
        worker->mistakes += krn_array_write(own, (int32_t[]){i, -i}, 8, NULL) != KRN_OK;
    krn_array_free(own);
    return NULL;
}

TEST(writes_to_interleaved_views_are_all_kept)
{
    int32_t result[2 * THREADS];
    krn_array *shared = counting(device, 2 * THREADS);
    run_workers(write_own_elements, NULL, shared);
    krn_array_read(shared, result, sizeof result, &error);
    assert_no_error();
    for (int i = 0; i < 2 * THREADS; i++)
        assert_int_equal(result[i], i < THREADS ? ROUNDS : -ROUNDS);
    krn_array_free(shared);
}

static void *load_run_and_free(void *context)
{
    struct worker *worker = context;
    int32_t value = 0;
    for (int i = 0; i < 2; i++) {
        krn_module *module = krn_load_text("own.krn", add, strlen(add), NULL, NULL);
        krn_run(device, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, &value, 1), krn_i32(3)), NULL);
        krn_module_free(module);
    }
    worker->mistakes = value != computed(6);
    return NULL;
}

TEST(modules_come_and_go_on_many_threads)
{
    run_workers(load_run_and_free, NULL, NULL);
}

static const krn_type whole_types[] = {KRN_INT8, KRN_INT16, KRN_INT32, KRN_INT64};

/* Each worker starts at another type, so that some compile side by side while others wait for them. */
static void *run_every_type(void *context)
{
    struct worker *worker = context;
    pthread_barrier_wait(&all_ready);
    for (int i = 0; i < ROUNDS; i++) {
        int64_t value = 0;
        krn_error *failure = NULL;
        krn_type type = whole_types[(size_t)(worker->number + i) % COUNT_OF(whole_types)];
        krn_run(device, worker->module, NULL, krn_automatic(), ARGS(krn_host(type, &value, 1), krn_i32(5)), &failure);
        tally(worker, value == computed(5), failure);
    }
    return NULL;
}

TEST(each_variant_compiles_once)
{
    krn_module *module = load_with(add, "tune", "0");
    int by_vendor = spy.mock ? spy.mock->compilations : 0;
    spy_reset_counts();
    run_workers(run_every_type, module, NULL);
    assert_int_equal(spy.compilations, COUNT_OF(whole_types));
    if (spy.mock)
        assert_int_equal(spy.mock->compilations - by_vendor, COUNT_OF(whole_types));
    krn_module_free(module);
}

static void *use_own_stream(void *context)
{
    struct worker *worker = context;
    pthread_barrier_wait(&all_ready);
    for (int32_t i = 1; i <= ROUNDS / 5; i++) {
        int32_t last = 0, total = 0;
        krn_error *failure = NULL;
        krn_stream *own = krn_stream_new(device, &failure);
        krn_stream *stream = i % 3 ? own : krn_stream_adopt(device, krn_device_queue(own), &failure);
        krn_array *values = krn_array_new(stream, KRN_INT32, 1, INTS(4096), &failure), *sum = NULL;
        krn_array *end = krn_array_slice(values, 0, -1, KRN_NONE, 1, &failure);
        krn_submit(stream, worker->module, NULL, krn_automatic(), ARGS(krn_array_arg(values), krn_i32(100 + i)),
                   &failure);
        krn_event *added = krn_event_record(stream, &failure);
        krn_stream_wait_for(device, added, &failure);
        krn_elementwise(device, NULL, "lambda a, b: a + b", ARGS(krn_array_arg(values), krn_array_arg(worker->shared)),
                        &values, &failure);
        krn_reduce(i % 2 ? device : stream, NULL, "max", values, KRN_ALL_AXES, NULL, &sum, &failure);
        krn_close(stream);
        krn_close(stream == own ? NULL : own);
        krn_array_read(end, &last, sizeof last, &failure);
        krn_array_read(sum, &total, sizeof total, &failure);
        tally(worker, last == computed(100 + i + 4095) && (spy.mock || total == last), failure);
        krn_event_free(added);
        FREE_ARRAYS(values, end, sum);
    }
    return NULL;
}

TEST(streams_events_and_operations_mix)
{
    krn_module *module = load(add);
    krn_array *shared = counting(device, 4096);
    run_workers(use_own_stream, module, shared);
    krn_array_free(shared);
    krn_module_free(module);
}

/* Each thread's graph is its own, while all draw on one pool. */
static void *record_and_replay(void *context)
{
    struct worker *worker = context;
    krn_stream *stream = krn_stream_new(device, NULL);
    pthread_barrier_wait(&all_ready);
    for (int32_t i = 1; i <= ROUNDS / 2; i++) {
        int32_t result[64] = {0};
        krn_error *failure = NULL;
        krn_array *values = krn_array_copy(stream, worker->shared, &failure),
                  *other = krn_array_copy(stream, values, &failure);
        krn_graph *graph = krn_graph_begin(stream, &failure);
        krn_array *passing = krn_array_copy(device, values, &failure);
        krn_submit(stream, worker->module, NULL, krn_automatic(), ARGS(krn_array_arg(passing), krn_i32(1)), &failure);
        krn_assign(stream, other, krn_array_arg(passing), &failure);
        krn_array_free(passing);
        krn_graph_end(graph, &failure);
        krn_graph_start(graph, i % 2 ? stream : device, &failure);
        krn_graph_set(graph, "amount", krn_i32(i + worker->number), &failure);
        krn_graph_replace(graph, (krn_array *[]){values, other}, (krn_array *[]){other, values}, 2, &failure);
        krn_graph_start(graph, stream, &failure);
        krn_graph_free(graph);
        krn_array_free(other);
        if (i % 5 == 0)
            krn_trim(stream, &failure);
        krn_array_read(values, result, sizeof result, &failure);
        tally(worker, result[63] == 63 + computed(1 + i + worker->number), failure);
        krn_array_free(values);
    }
    krn_close(stream);
    return NULL;
}

static void record_on_many_threads(void)
{
    krn_module *module = load(add);
    krn_array *shared = counting(device, 64);
    run_workers(record_and_replay, module, shared);
    krn_array_free(shared);
    krn_module_free(module);
}

TEST(graphs_are_recorded_and_the_pool_is_shared_on_many_threads)
{
    record_on_many_threads();
}

TEST(a_profile_counts_the_launches_of_every_thread)
{
    krn_device *usual = device;
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "profile", "trace", &error);
    device = krn_open(krn_device_id(usual), options, &error);
    krn_options_free(options);
    record_on_many_threads();
    krn_profile *profile = krn_profile_take(device, &error);
    krn_close(device);
    device = usual;
    int64_t launches = 0;
    const krn_profile_row *row;
    for (size_t i = 0; (row = krn_profile_at(profile, i)); i++)
        launches += row->activity == KRN_ACTIVITY_KERNEL ? row->count : 0;
    assert_int_equal(launches, THREADS * (ROUNDS / 2) * 2);
    krn_profile_free(profile);
}

static void *copy_much(void *context)
{
    enum { BYTES = 9 << 20 };
    struct worker *worker = context;
    krn_error *failure = NULL;
    krn_array *array = krn_array_new(device, KRN_UINT8, 1, INTS(BYTES), &failure);
    char *sent = memset(malloc(BYTES), 1 + worker->number, BYTES), *received = malloc(BYTES);
    pthread_barrier_wait(&all_ready);
    for (int i = 0; i < 3; i++) {
        krn_array_write(array, sent, BYTES, &failure);
        krn_array_read(array, received, BYTES, &failure);
    }
    tally(worker, memcmp(sent, received, BYTES) == 0, failure);
    free(sent);
    free(received);
    krn_array_free(array);
    return NULL;
}

TEST(large_copies_share_the_pinned_buffers)
{
    run_workers(copy_much, NULL, NULL);
}

static int goes_on(void *state, int will_print)
{
    (void)state;
    (void)will_print;
    return false;
}

/* Such waits drop the queue's lock. */
TEST(the_same_holds_where_waits_can_be_interrupted)
{
    krn_set_interrupt(device, goes_on, NULL, &error);
    a_run_reports_its_own_fault(NULL);
    modules_come_and_go_on_many_threads(NULL);
    streams_events_and_operations_mix(NULL);
    krn_set_interrupt(device, NULL, NULL, &error);
}

/* Even threads share the module, and odd ones free their own while it is being tuned. */
static void *launch_while_tuning(void *context)
{
    enum { LENGTH = 64 };
    struct worker *worker = context;
    int launches = spy.mock ? 150 : 40;
    int32_t result[LENGTH] = {0};
    krn_error *failure = NULL;
    bool has_own = spy.mock && worker->number % 2;
    krn_stream *stream = krn_stream_new(device, &failure);
    krn_array *values = krn_array_new(stream, KRN_INT32, 1, INTS(LENGTH), &failure);
    pthread_barrier_wait(&all_ready);
    for (int round = 0; round < 3; round++) {
        krn_module *module = has_own ? krn_load_text("own.krn", add, strlen(add), NULL, &failure) : worker->module;
        krn_launch *launch =
            krn_prepare(stream, module, NULL, krn_automatic(), ARGS(krn_array_arg(values), krn_i32(1)), &failure);
        for (int i = 0; i < launches; i++) {
            krn_start(launch, &failure);
            krn_run(stream, module, NULL, krn_automatic(), ARGS(krn_array_arg(values), krn_i32(1)), &failure);
        }
        /* Otherwise the launches might all be over before any candidate could race. */
        if (round == 0 && !has_own)
            harness_await_worker(device);
        if (round == 2 && worker->number % 4 == 0)
            krn_tuning_free(krn_tune(launch, NULL, NULL, &failure));
        krn_launch_free(launch);
        krn_module_free(has_own ? module : NULL);
    }
    krn_array_read(values, result, sizeof result, &failure);
    tally(worker, result[0] == computed(6 * launches) && result[LENGTH - 1] == result[0], failure);
    krn_array_free(values);
    krn_close(stream);
    return NULL;
}

/* The block's size is compiled in, so each has a variant, and they soon outnumber the slots. */
static void *launch_while_sweeping(void *context)
{
    struct worker *worker = context;
    krn_error *failure = NULL;
    krn_stream *stream = krn_stream_new(device, &failure);
    pthread_barrier_wait(&all_ready);
    for (int i = 0; i < 10 * ROUNDS; i++)
        krn_submit(stream, worker->module, NULL, krn_blocks(1, 1 + worker->number / 2 + i / 6 * THREADS),
                   ARGS(krn_array_arg(worker->shared)), &failure);
    krn_wait(stream, &failure);
    tally(worker, true, failure);
    krn_close(stream);
    return NULL;
}

/* Returns how often krn's compiler ran. */
static int run_on_slow_clock(void *(*work)(void *), const char *source)
{
    krn_device *usual = device;
    device = krn_open(krn_device_id(usual), NULL, &error);
    harness_slow_clock(device);
    krn_module *module = load_with(source, "tune", "auto");
    krn_array *shared = counting(device, 1024);
    spy_reset_counts();
    run_workers(work, module, shared);
    krn_array_free(shared);
    krn_close(device);
    krn_module_free(module);
    device = usual;
    return spy.compilations;
}

TEST(streams_launch_while_their_kernel_is_tuned)
{
    assert_true(run_on_slow_clock(launch_while_tuning, add) > 2);
}

TEST(streams_launch_while_variants_are_swept)
{
    assert_true(run_on_slow_clock(launch_while_sweeping,
                                  "@kernel\ndef k(values):\n    assert values[0] >= 0\n"
                                  "    barrier()\n    values[grid(1)] += local_size(0)\n") > 100);
}

static void *inspect(void *context)
{
    struct worker *worker = context;
    krn_error *failure = NULL;
    pthread_barrier_wait(&all_ready);
    char *text = krn_emit(device, worker->module, "reverse", worker->number % 2 ? "cuda" : "opencl", NULL,
                          ARGS(krn_typed("int32[:]")), &failure);
    krn_check(worker->module, "reverse", ARGS(krn_typed("int32[:]")), NULL, &failure);
    tally(worker, text && strstr(text, "reverse"), failure);
    krn_text_free(text);
    return NULL;
}

TEST(one_module_is_emitted_and_checked_on_many_threads)
{
    krn_module *module = krn_load_file("tests/runtime/kernels/whole.krn", NULL, &error);
    assert_no_error();
    run_workers(inspect, module, NULL);
    krn_module_free(module);
}

/* Each frees its neighbour's module while that neighbour closes the device that holds the module's variants. */
static void *open_run_and_close(void *context)
{
    static krn_module *modules[THREADS];
    struct worker *worker = context;
    int32_t value = 0;
    krn_error *failure = NULL;
    krn_module *module = modules[worker->number] = krn_load_text("own.krn", add, strlen(add), NULL, &failure);
    pthread_barrier_wait(&all_ready);
    krn_device *own = krn_open(spy.mock && worker->number % 2 ? "opencl" : "auto", NULL, &failure);
    krn_run(own, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, &value, 1), krn_i32(3)), &failure);
    tally(worker, value == computed(3), failure);
    pthread_barrier_wait(&all_ready);
    if (worker->number % 2)
        krn_close(own);
    krn_module_free(modules[worker->number ^ 1]);
    if (worker->number % 2 == 0)
        krn_close(own);
    return NULL;
}

TEST(drivers_start_and_devices_close_on_many_threads)
{
    run_workers(open_run_and_close, NULL, NULL);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest first[] = {cmocka_unit_test(drivers_start_and_devices_close_on_many_threads)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_one_compilation_but_not_arguments),
        cmocka_unit_test(a_run_reports_its_own_fault),
        cmocka_unit_test(so_does_one_with_a_grid_barrier_in_a_loop),
        cmocka_unit_test(writes_to_interleaved_views_are_all_kept),
        cmocka_unit_test(modules_come_and_go_on_many_threads),
        cmocka_unit_test(each_variant_compiles_once),
        cmocka_unit_test(streams_events_and_operations_mix),
        cmocka_unit_test(graphs_are_recorded_and_the_pool_is_shared_on_many_threads),
        cmocka_unit_test(a_profile_counts_the_launches_of_every_thread),
        cmocka_unit_test(large_copies_share_the_pinned_buffers),
        cmocka_unit_test(the_same_holds_where_waits_can_be_interrupted),
        cmocka_unit_test(one_module_is_emitted_and_checked_on_many_threads),
        cmocka_unit_test(streams_launch_while_their_kernel_is_tuned),
        /* Last, since only the mocks compile so many variants in good time. */
        cmocka_unit_test(streams_launch_while_variants_are_swept),
    };
    arguments += count > 0;
    if (harness_takes_flag(&arguments, "--mock"))
        spy_use_mocks(SPY_ALL_DRIVERS);
    harness_make_cache();
    int failures = cmocka_run_group_tests(first, NULL, NULL);
    harness_remove_cache();
    return harness_run_on(arguments, tests, COUNT_OF(tests) - !spy.mock) || failures;
}
