/* A million launches, a million arrays, and ten thousand loads and graphs leave memory and handles flat.
 *
 * usage: test_endurance [--mock] [--full] [DEVICE...]
 *
 * Without --full it does a hundredth of each. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LAUNCHES = 1000000,
    LOADS = 10000,
    BATCH = 100,
    /* A driver's pools come and go by this much. It is 8 bytes for each launch, and 800 for each load. */
    RESIDENT_SLACK = 8 << 20
};

static const char add[] = "@kernel\n"
                          "def add(values, amount):\n"
                          "    assert amount > 0, 'nothing to add'\n"
                          "    values[grid(1)] += amount\n";

static int share = 100; /* of the work, as a divisor */

static int64_t resident_bytes(void)
{
    char text[128] = "", *second = text;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    strtoll(text, &second, 10);
    return strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* A tenth as many rounds come first, to fill the driver's pools. Returns how many ran in all. */
static int check_flat(void (*round)(void *state), void *state, int rounds, const char *what)
{
    int warm_up = rounds / 10;
    for (int i = 0; i < warm_up; i++)
        round(state);
    struct holdings before = spy_holdings();
    int64_t resident = resident_bytes();
    for (int i = 0; i < rounds; i++)
        round(state);
    struct holdings after = spy_holdings();
    resident = resident_bytes() - resident;
    print_message("%s: krn's memory %+" PRId64 " bytes, resident %+" PRId64 " KiB, files %+d\n", what,
                  after.bytes - before.bytes, resident / 1024, after.descriptors - before.descriptors);
    assert_int_equal(after.bytes, before.bytes);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_int_equal(after.handles, before.handles);
    /* A sanitizer holds freed memory back. */
    assert_true(getenv("KRN_SANITIZED") || resident < RESIDENT_SLACK);
    return warm_up + rounds;
}

struct launching {
    krn_module *module;
    krn_array *values;
    krn_stream *stream;
    krn_launch *launch;
};

/* BATCH launches, by each of the ways to make one. */
static void launch_batch(void *state)
{
    const struct launching *launching = state;
    krn_arg args[] = {krn_array_arg(launching->values), krn_i32(1)};
    double seconds = 0;
    for (int i = 0; i < BATCH / 2; i++)
        krn_start(launching->launch, &error);
    krn_event *event = krn_event_record(device, &error);
    krn_stream_wait_for(launching->stream, event, &error);
    krn_event_free(event);
    for (int i = 0; i < BATCH / 2 - 3; i++)
        krn_submit(launching->stream, launching->module, NULL, krn_automatic(), args, 2, &error);
    krn_time(launching->launch, 2, &seconds, &error);
    krn_run(device, launching->module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, &(int32_t){0}, 1), krn_i32(1)),
            &error);
    assert_no_error();
}

TEST(launches_leave_nothing_behind)
{
    /* On a CPU, tuning would start a compiler after the warm-up. The mocks' clock has it settle before. */
    struct launching launching = {load_with(add, "tune", spy.mock ? "auto" : "0"), counting(device, 1),
                                  krn_stream_new(device, &error), NULL};
    launching.launch = krn_prepare(device, launching.module, NULL, krn_automatic(),
                                   ARGS(krn_array_arg(launching.values), krn_i32(1)), &error);
    int launches = spy.mock ? spy.mock->launches : 0;
    int batches = check_flat(launch_batch, &launching, LAUNCHES / BATCH / share, "launches");
    if (spy.mock)
        assert_int_equal(spy.mock->launches - launches, batches * BATCH);
    else
        assert_elements(launching.values, batches * (BATCH - 1));
    krn_launch_free(launching.launch);
    krn_close(launching.stream);
    krn_array_free(launching.values);
    krn_module_free(launching.module);
}

/* BATCH arrays of ten sizes, which pass between two queues. */
static void make_and_free_arrays(void *state)
{
    const struct launching *launching = state;
    for (int64_t i = 0; i < BATCH / 2; i++) {
        krn_stream *queue = i % 3 ? launching->stream : device;
        krn_array *made = krn_array_new(queue, KRN_INT32, 1, INTS(1 << i % 10), &error);
        FREE_ARRAYS(krn_array_copy(queue, made, &error), made);
    }
    krn_wait(device, &error);
    assert_no_error();
}

TEST(the_pool_stays_as_large_as_it_needs_to_be)
{
    struct launching launching = {.stream = krn_stream_new(device, &error)};
    krn_trim(device, &error);
    check_flat(make_and_free_arrays, &launching, LAUNCHES / BATCH / share, "arrays");
    assert_int_equal(krn_device_property(device, KRN_DEVICE_POOLED_BYTES), 2 * 1023 * sizeof(int32_t));
    krn_close(launching.stream);
}

/* Adds 1, 2 and so on to 10. */
static void record_and_replay(void *state)
{
    const struct launching *launching = state;
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_array *passing = krn_array_copy(device, launching->values, &error);
    krn_submit(device, launching->module, NULL, krn_automatic(), ARGS(krn_array_arg(passing), krn_i32(1)), &error);
    krn_assign(device, launching->values, krn_array_arg(passing), &error);
    krn_array_free(passing);
    krn_graph_end(graph, &error);
    for (int amount = 1; amount <= 10; amount++) {
        krn_graph_set(graph, "amount", krn_i32(amount), &error);
        krn_graph_start(graph, launching->stream, &error);
    }
    krn_graph_free(graph);
    krn_wait(device, &error);
    assert_no_error();
}

TEST(graphs_leave_nothing_behind)
{
    struct launching launching = {load_with(add, "tune", "0"), counting(device, 1), krn_stream_new(device, &error),
                                  NULL};
    int graphs = check_flat(record_and_replay, &launching, LOADS / share, "graphs");
    assert_elements(launching.values, spy.mock ? 0 : 55 * graphs);
    krn_close(launching.stream);
    krn_array_free(launching.values);
    krn_module_free(launching.module);
}

static void load_and_run(void *total)
{
    krn_module *module = load(add);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, total, 1), krn_i32(1)), &error);
    assert_no_error();
    krn_module_free(module);
}

/* Each one is compiled by krn, and its binary comes from the cache. */
TEST(loads_leave_nothing_behind)
{
    int32_t total = 0;
    harness_make_cache();
    int loads = check_flat(load_and_run, &total, LOADS / share, "loads");
    harness_remove_cache();
    assert_int_equal(total, spy.mock ? 0 : loads);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_leave_nothing_behind),
        cmocka_unit_test(the_pool_stays_as_large_as_it_needs_to_be),
        cmocka_unit_test(graphs_leave_nothing_behind),
        cmocka_unit_test(loads_leave_nothing_behind),
    };
    arguments += count > 0;
    if (harness_takes_flag(&arguments, "--mock"))
        spy_use_mocks(SPY_ALL_DRIVERS);
    if (harness_takes_flag(&arguments, "--full"))
        share = 1;
    return harness_run_on(arguments, tests, COUNT_OF(tests));
}
