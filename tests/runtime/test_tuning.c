/* Tuning changes no result, on a device that really runs the candidates. Which of them wins is left to the clock. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

enum { LENGTH = 4096, BINS = 16 };

static const char source[] = "@kernel\n"
                             "def add(to, source):\n"
                             "    i = grid(1)\n"
                             "    assert source[i] >= 0, 'negative'\n"
                             "    to[i] += source[i]\n"
                             "@kernel\n"
                             "def count(bins, values):\n"
                             "    atomic.add(bins, values[grid(1)] & 15, 1)\n";

static int32_t actual[2 * LENGTH], expected[2 * LENGTH];

static void expect_counting(void)
{
    for (int32_t i = 0; i < 2 * LENGTH; i++)
        expected[i] = i;
}

static void assert_as_expected(const krn_array *array, int count)
{
    krn_array_read(array, actual, sizeof *actual * (size_t)count, &error);
    assert_no_error();
    assert_memory_equal(actual, expected, sizeof *actual * (size_t)count);
}

static krn_launch *prepare(krn_module *module, const char *kernel, krn_arg first, krn_arg second)
{
    krn_launch *launch = krn_prepare(device, module, kernel, krn_threads(LENGTH), ARGS(first, second), &error);
    assert_no_error();
    return launch;
}

static void assert_all_are_timed(krn_launch *launch)
{
    krn_tuning *tuning = krn_tune(launch, NULL, NULL, &error);
    assert_no_error();
    assert_true(krn_tuning_count(tuning) > 1);
    for (size_t i = 0; i < krn_tuning_count(tuning); i++)
        if (krn_tuning_failure(tuning, i))
            fail_msg("%s: %s", krn_tuning_schedule(tuning, i), krn_tuning_failure(tuning, i));
    krn_tuning_free(tuning);
}

/* Views of one array, as offsets and strides. */
static void check_views(krn_module *module, int to_offset, int to_stride, int source_offset, int source_stride)
{
    krn_array *base = counting(device, 2 * LENGTH), *to = view_1d(base, to_offset, LENGTH, to_stride),
              *from = view_1d(base, source_offset, LENGTH, source_stride);
    krn_launch *launch = prepare(module, "add", krn_array_arg(to), krn_array_arg(from));
    assert_all_are_timed(launch);
    expect_counting();
    assert_as_expected(base, 2 * LENGTH);
    krn_start(launch, &error);
    for (int i = 0; i < LENGTH; i++)
        expected[to_offset + i * to_stride] += source_offset + i * source_stride;
    assert_as_expected(base, 2 * LENGTH);
    krn_launch_free(launch);
    FREE_ARRAYS(base, to, from);
}

TEST(a_view_at_an_offset_or_backwards_is_tuned_on_a_copy)
{
    krn_module *module = load(source);
    check_views(module, LENGTH, 1, 0, 1);
    check_views(module, 2 * LENGTH - 1, -1, 0, 1);
    krn_module_free(module);
}

/* Threads may then depend on each other, so no other schedule need be legal. */
TEST(views_that_overlap_are_left_as_they_were)
{
    krn_module *module = load(source);
    krn_array *base = counting(device, 2 * LENGTH), *odd = view_1d(base, 1, LENGTH, 2),
              *even = view_1d(base, 2 * LENGTH - 2, LENGTH, -2);
    krn_launch *launch = prepare(module, "add", krn_array_arg(odd), krn_array_arg(even));
    krn_tuning_free(krn_tune(launch, NULL, NULL, &error));
    expect_counting();
    assert_as_expected(base, 2 * LENGTH);
    krn_start(launch, &error);
    for (int i = 0; i < LENGTH; i++)
        expected[1 + 2 * i] += 2 * (LENGTH - 1 - i);
    assert_as_expected(base, 2 * LENGTH);
    krn_launch_free(launch);
    FREE_ARRAYS(base, odd, even);
    krn_module_free(module);
}

TEST(atomics_on_host_arrays_count_once)
{
    int32_t bins[BINS] = {0};
    krn_module *module = load_with(source, "tune", "now");
    expect_counting();
    spy_reset_counts();
    krn_run(device, module, "count", krn_threads(LENGTH),
            ARGS(krn_host(KRN_INT32, bins, BINS), krn_host(KRN_INT32, expected, LENGTH)), &error);
    assert_no_error();
    assert_true(spy.compilations > 2);
    for (int i = 0; i < BINS; i++)
        assert_int_equal(bins[i], LENGTH / BINS);
    krn_module_free(module);
}

static void assert_one_fault(void)
{
    assert_int_equal(krn_error_count(error), 1);
    assert_contains(krn_error_message(error), "test.krn:4:");
    assert_error(KRN_ERROR_KERNEL, "negative");
    krn_wait(device, &error);
    assert_no_error();
}

static krn_array *with_one_negative(void)
{
    krn_array *array = counting(device, LENGTH), *one = view_1d(array, 7, 1, 1);
    krn_array_write(one, &(int32_t){-1}, sizeof(int32_t), &error);
    krn_array_free(one);
    return array;
}

TEST(only_the_real_launch_reports_a_fault)
{
    krn_module *module = load(source);
    krn_array *to = counting(device, LENGTH), *bad = with_one_negative();
    krn_launch *launch = prepare(module, "add", krn_array_arg(to), krn_array_arg(bad));
    assert_all_are_timed(launch);
    krn_wait(device, &error);
    assert_no_error();
    krn_start(launch, &error);
    assert_all_are_timed(launch);
    krn_wait(device, &error);
    assert_one_fault();
    krn_launch_free(launch);
    FREE_ARRAYS(to, bad);
    krn_module_free(module);
}

static int gives_up(void *state, int will_print)
{
    (void)will_print;
    return ++*(int *)state > 1;
}

TEST(tuning_that_is_given_up_launches_nothing)
{
    int questions = 0;
    krn_module *module = load_with(source, "tune", "now");
    krn_array *to = counting(device, LENGTH), *from = counting(device, LENGTH);
    krn_set_interrupt(device, gives_up, &questions, &error);
    krn_submit(device, module, "add", krn_threads(LENGTH), ARGS(krn_array_arg(to), krn_array_arg(from)), &error);
    krn_set_interrupt(device, NULL, NULL, NULL);
    assert_error(KRN_ERROR_INTERRUPTED, "given up");
    krn_wait(device, &error);
    expect_counting();
    assert_as_expected(to, LENGTH);
    FREE_ARRAYS(to, from);
    krn_module_free(module);
}

enum { LAUNCHES = 60 };

/* Waiting for an event gives the tuner its times, and leaves the faults of all candidates for one krn_wait. */
static void add_while_tuning(krn_array *to, krn_array *from)
{
    krn_module *module = load_with(source, "tune", "auto");
    spy_reset_counts();
    for (int i = 0; i < LAUNCHES; i++) {
        krn_submit(device, module, "add", krn_threads(LENGTH), ARGS(krn_array_arg(to), krn_array_arg(from)), &error);
        krn_event *done = krn_event_record(device, &error);
        krn_event_wait(done, &error);
        assert_no_error();
        krn_event_free(done);
        spy_run_thread();
    }
    assert_true(spy.compilations > 2);
    krn_wait(device, &error);
    krn_module_free(module);
}

TEST(in_the_background_each_launch_runs_once_and_a_fault_is_reported_once)
{
    krn_device *usual = device;
    device = krn_open(krn_device_id(usual), NULL, &error);
    harness_slow_clock(device);
    spy.defers_threads = true;
    krn_array *to = counting(device, LENGTH), *good = counting(device, LENGTH), *bad = with_one_negative();
    add_while_tuning(to, good);
    for (int32_t i = 0; i < LENGTH; i++)
        expected[i] = (1 + LAUNCHES) * i;
    assert_as_expected(to, LENGTH);
    add_while_tuning(to, bad);
    assert_one_fault();
    FREE_ARRAYS(to, good, bad);
    krn_close(device);
    spy.defers_threads = false;
    device = usual;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_at_an_offset_or_backwards_is_tuned_on_a_copy),
        cmocka_unit_test(views_that_overlap_are_left_as_they_were),
        cmocka_unit_test(atomics_on_host_arrays_count_once),
        cmocka_unit_test(only_the_real_launch_reports_a_fault),
        cmocka_unit_test(tuning_that_is_given_up_launches_nothing),
        cmocka_unit_test(in_the_background_each_launch_runs_once_and_a_fault_is_reported_once),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
