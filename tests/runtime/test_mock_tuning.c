/* Tuning on the mock CUDA driver, whose clock says what each test wants of it. Unless a test is about the worker's
 * thread, that runs between two launches, so each run takes the same course. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/devices/device.h"

/* A kernel earns its candidates after about 125 launches of the usual length, and then needs a dozen of each. */
enum { LENGTH = 1 << 17, ENOUGH = 400, RIVAL = 1 /* the user's own mapping */ };

static const char add[] = "@kernel\ndef add(values):\n    values[grid(1)] += 1\n";

static struct mock_cuda *cuda;
static krn_module *module;
static krn_array *values;
static krn_launch *launch;
static struct holdings before;

/* How the mock knows each candidate of that kernel. The first is the guess. */
static struct candidate {
    char schedule[128];
    uint64_t code, launch;
} candidates[16];
static size_t candidate_count, runner_up; /* the last, whose code no other shares */

static krn_launch *prepare_on(krn_device *queue, krn_array *array)
{
    krn_launch *prepared = krn_prepare(queue, module, NULL, krn_automatic(), ARGS(krn_array_arg(array)), &error);
    assert_no_error();
    return prepared;
}

static void open_with(const char *option, const char *value)
{
    device = krn_open("cuda", NULL, &error);
    module = load_with(add, option, value);
    values = krn_array_new(device, KRN_INT32, 1, INTS(LENGTH), &error);
    launch = prepare_on(device, values);
}

static void close_all(void)
{
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
    krn_close(device);
    launch = NULL;
    values = NULL;
    module = NULL;
    device = NULL;
}

static void reopen_with(const char *option, const char *value)
{
    close_all();
    open_with(option, value);
}

static void start(krn_launch *prepared, int count)
{
    for (int i = 0; i < count; i++) {
        int launches = spy.mock->launches;
        krn_start(prepared, &error);
        assert_no_error();
        spy_run_thread();
        assert_int_equal(spy.mock->launches, launches + 1);
    }
}

static void submit(krn_array *array, int count)
{
    for (int i = 0; i < count; i++) {
        krn_submit(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(array)), &error);
        assert_no_error();
        spy_run_thread();
    }
}

static int learn_candidates(void **state)
{
    (void)state;
    open_with("tune", "0");
    krn_tuning *tuning = krn_tune(launch, NULL, NULL, &error);
    candidate_count = krn_tuning_count(tuning);
    assert_in_range(candidate_count, 4, COUNT_OF(candidates));
    for (size_t i = 0; i < candidate_count; i++) {
        snprintf(candidates[i].schedule, sizeof candidates[i].schedule, "%s", krn_tuning_schedule(tuning, i));
        reopen_with("schedule", candidates[i].schedule);
        start(launch, 1);
        candidates[i].code = spy.mock->last_code;
        candidates[i].launch = spy.mock->last_launch;
    }
    runner_up = candidate_count - 1;
    krn_tuning_free(tuning);
    close_all();
    return 0;
}

static int set_up(void **state)
{
    (void)state;
    *cuda = (struct mock_cuda){0};
    *spy.mock = (struct mock){0};
    spy.defers_threads = true;
    before = spy_holdings();
    open_with(NULL, NULL);
    spy_reset_counts();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cuda->captured = NULL;
    close_all();
    harness_remove_cache();
    unsetenv("KRN_TUNE");
    krn_error_free(error);
    error = NULL;
    struct holdings after = spy_holdings();
    return after.bytes != before.bytes || after.handles != before.handles || cuda->misuses ? -1 : 0;
}

static void assert_settled_on(size_t candidate)
{
    assert_string_equal(krn_launch_schedule(launch), candidates[candidate].schedule);
    spy_reset_counts();
    for (size_t i = 0; i < candidate_count; i++) {
        start(launch, 1);
        assert_int_equal(spy.mock->last_launch, candidates[candidate].launch);
    }
    assert_int_equal(spy.allocations, 0);
    submit(values, 1);
    assert_int_equal(spy.mock->last_launch, candidates[candidate].launch);
}

/* ---- Clocks ---- */

static int turns;

static int64_t rival_is_faster(uint64_t which)
{
    return which == candidates[RIVAL].launch ? 1500 : which == candidates[runner_up].launch ? 1700 : MOCK_MICROSECONDS;
}

static int64_t rival_is_barely_faster(uint64_t which)
{
    return MOCK_MICROSECONDS - 10 * (which == candidates[RIVAL].launch);
}

/* By the mean and by the median it is ahead. */
static int64_t runner_up_is_erratic(uint64_t which)
{
    return which != candidates[runner_up].launch ? MOCK_MICROSECONDS : turns++ % 5 < 3 ? 1700 : 2100;
}

static int64_t runner_up_is_hopeless(uint64_t which)
{
    turns += which == candidates[runner_up].launch;
    return which == candidates[runner_up].launch ? 10 * MOCK_MICROSECONDS : MOCK_MICROSECONDS;
}

static int64_t all_are_brief(uint64_t which)
{
    (void)which;
    return 10;
}

/* ---- In the background ---- */

TEST(nothing_compiles_before_the_kernel_has_earned_it)
{
    spy.mock->microseconds = all_are_brief;
    start(launch, 5000);
    assert_int_equal(spy.compilations, 0);
    assert_in_range(spy.allocations, 1, 20); /* so few launches were timed */
    start(launch, 100000);
    assert_true(spy.compilations > 1);
}

TEST(the_fastest_candidate_wins)
{
    spy.mock->microseconds = rival_is_faster;
    start(launch, ENOUGH);
    assert_settled_on(RIVAL);
}

TEST(a_graph_is_tuned_and_then_runs_the_winner_in_one_call)
{
    spy.mock->microseconds = rival_is_faster;
    krn_graph *graph = krn_graph_begin(device, &error);
    submit(values, 3);
    krn_graph_end(graph, &error);
    for (int i = 0; i < ENOUGH; i++) {
        int launches = spy.mock->launches;
        krn_graph_start(graph, device, &error);
        spy_run_thread();
        assert_int_equal(spy.mock->launches, launches + 3);
    }
    assert_no_error();
    assert_int_equal(spy.mock->last_launch, candidates[RIVAL].launch);
    assert_in_range(cuda->graphs_started, ENOUGH * 3 / 4, ENOUGH - 1);
    assert_in_range(cuda->graphs_made, 2, 3);
    krn_graph_free(graph);
}

TEST(launches_that_are_not_prepared_are_tuned_too)
{
    spy.mock->microseconds = rival_is_faster;
    submit(values, ENOUGH);
    assert_int_equal(spy.mock->launches, ENOUGH);
    start(launch, 1);
    assert_settled_on(RIVAL);
}

TEST(a_candidate_within_the_margin_does_not_win)
{
    spy.mock->microseconds = rival_is_barely_faster;
    start(launch, ENOUGH);
    assert_settled_on(0);
}

TEST(a_candidate_that_often_loses_does_not_win)
{
    turns = 0;
    spy.mock->microseconds = runner_up_is_erratic;
    start(launch, ENOUGH);
    assert_true(turns > 5);
    assert_settled_on(0);
}

TEST(a_hopeless_candidate_takes_one_launch)
{
    turns = 0;
    spy.mock->microseconds = runner_up_is_hopeless;
    start(launch, ENOUGH);
    assert_int_equal(turns, 1);
}

TEST(no_launch_waits_for_its_time)
{
    spy.mock->microseconds = rival_is_faster;
    cuda->defers = true;
    for (int i = 0; i < ENOUGH / 10; i++) {
        int waits = cuda->waits;
        start(launch, 15);
        assert_int_equal(cuda->waits, waits);
        krn_wait(device, &error);
    }
    assert_settled_on(RIVAL);
}

/* The user's own mapping is right for both launches, but only the second can gain from its alignment. */
TEST(a_winner_takes_no_launch_that_its_guess_did_not)
{
    krn_array *base = krn_array_new(device, KRN_INT32, 1, INTS(LENGTH + 1), &error), *odd = view_1d(base, 1, LENGTH, 1);
    spy.mock->microseconds = rival_is_faster;
    start(launch, ENOUGH);
    assert_settled_on(RIVAL);
    spy_reset_counts();
    krn_launch_free(prepare_on(device, odd));
    assert_int_equal(spy.compilations, 1);
    FREE_ARRAYS(base, odd);
}

TEST(the_winner_reaches_the_next_process)
{
    harness_make_cache();
    reopen_with(NULL, NULL);
    spy.mock->microseconds = rival_is_faster;
    start(launch, ENOUGH);
    spy_reset_counts();
    spy.mock->compilations = 0;
    reopen_with(NULL, NULL);
    assert_int_equal(spy.compilations + spy.mock->compilations, 0);
    assert_settled_on(RIVAL);
    reopen_with("tune", "0");
    assert_settled_on(0);
}

static enum mock_stage refused_stage;
static int refusals;

static bool refuses_rival(enum mock_stage stage, uint64_t code)
{
    bool refuses = stage == refused_stage && code == candidates[RIVAL].code;
    refusals += refuses;
    return refuses;
}

TEST(a_candidate_that_fails_is_dropped_with_no_error)
{
    spy.mock->microseconds = rival_is_faster;
    spy.mock->refuses = refuses_rival;
    for (refused_stage = MOCK_COMPILE; refused_stage <= MOCK_LAUNCH; refused_stage++) {
        refusals = 0;
        reopen_with(NULL, NULL);
        start(launch, ENOUGH);
        assert_in_range(refusals, 1, candidate_count);
        assert_settled_on(runner_up);
    }
}

/* The calls of a hundred launches, half of them prepared. */
static int count_calls(void)
{
    int calls = spy.mock->calls;
    spy_reset_counts();
    start(launch, 50);
    submit(values, 50);
    assert_int_equal(spy.allocations, 0);
    return spy.mock->calls - calls;
}

TEST(a_settled_launch_costs_what_an_untuned_one_does)
{
    int calls = spy.mock->calls;
    start(launch, ENOUGH);
    int while_tuning = spy.mock->calls - calls, settled = count_calls();
    reopen_with("tune", "0");
    assert_int_equal(count_calls(), settled);
    assert_true(while_tuning > settled * ENOUGH / 100);
}

TEST(switched_off_it_records_no_event)
{
    setenv("KRN_TUNE", "0", 1);
    reopen_with(NULL, NULL);
    spy_reset_counts();
    cuda->defers = true;
    start(launch, ENOUGH);
    assert_int_equal(cuda->work_count, ENOUGH);
    assert_int_equal(spy.compilations, 0);
}

TEST(a_bad_mode_is_refused_and_the_option_comes_first)
{
    setenv("KRN_TUNE", "yes", 1);
    assert_null(krn_load_text("add.krn", add, strlen(add), NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "KRN_TUNE is auto, 0 or now, not 'yes'");
    krn_module_free(load_with(add, "tune", "0"));
}

/* ---- Captures ---- */

/* A capture comes between any two launches, so it meets each phase of tuning. */
static void tune_among_captures(bool is_on_same_stream)
{
    const struct cuda_driver *driver = cuda_driver_get(NULL);
    cuda_stream handles[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(driver->cuStreamCreate(&handles[i], 1), CUDA_OK);
    krn_stream *stream = krn_stream_adopt(device, handles[0], &error);
    krn_launch *on_stream = prepare_on(stream, values);
    spy.mock->microseconds = rival_is_faster;
    for (int i = 0; i < ENOUGH; i++) {
        cuda->captured = handles[!is_on_same_stream];
        start(on_stream, 1);
        cuda->captured = NULL;
        start(on_stream, 1);
    }
    assert_int_equal(cuda->misuses, 0);
    assert_string_equal(krn_launch_schedule(on_stream), candidates[RIVAL].schedule);
    cuda->captured = handles[0];
    assert_null(krn_tune(on_stream, NULL, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "while its stream is being captured");
    cuda->captured = NULL;
    krn_launch_free(on_stream);
    krn_close(stream);
    for (int i = 0; i < 2; i++)
        driver->cuStreamDestroy_v2(handles[i]);
}

TEST(no_event_or_query_touches_a_capturing_stream)
{
    tune_among_captures(true);
}

TEST(a_capture_on_another_stream_is_not_spoiled)
{
    tune_among_captures(false);
}

/* ---- The worker's thread ---- */

static void hold_worker_in_compiler(void)
{
    spy.defers_threads = false;
    spy.mock->holds_compiler = true;
    for (int i = 0; i < ENOUGH && !device->worker.is_busy; i++)
        start(launch, 1);
    while (device->worker.is_busy && !spy.mock->held_compilations)
        sched_yield();
    assert_int_equal(spy.mock->held_compilations, 1);
}

TEST(launches_go_on_while_the_compiler_is_held)
{
    spy.mock->microseconds = rival_is_faster;
    hold_worker_in_compiler();
    start(launch, ENOUGH);
    assert_int_equal(spy.mock->last_launch, candidates[0].launch);
    krn_array *backwards = view_1d(values, 99, 100, -1);
    submit(backwards, 1); /* which compiles a variant of the same family */
    krn_array_free(backwards);
    assert_int_equal(spy.mock->held_compilations, 1);
    spy.mock->holds_compiler = false;
    harness_await_worker(device);
    start(launch, ENOUGH);
    harness_await_worker(device);
    assert_settled_on(RIVAL);
}

TEST(freeing_the_module_cancels_its_compilation)
{
    hold_worker_in_compiler();
    int compilations = spy.mock->compilations;
    krn_module_free(load(add));
    assert_int_equal(spy.mock->held_compilations, 1);
    krn_launch_free(launch);
    krn_module_free(module);
    launch = NULL;
    module = NULL;
    assert_int_equal(spy.mock->held_compilations, 0);
    assert_int_equal(spy.mock->compilations, compilations);
    assert_int_equal(cuda->live_modules, 0);
}

TEST(closing_the_device_cancels_its_compilation)
{
    hold_worker_in_compiler();
    krn_module *survivor = module;
    module = NULL;
    close_all();
    assert_int_equal(spy.mock->held_compilations, 0);
    assert_int_equal(spy.mock->handles, 0);
    krn_module_free(survivor);
}

static void assert_child_succeeds(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(exit_cancels_a_compilation)
{
    pid_t child = fork();
    if (!child) {
        execl("/proc/self/exe", "test_mock_tuning", "--exit-while-compiling", NULL);
        _exit(1);
    }
    assert_child_succeeds(child);
}

static bool is_child_of_fork;

/* Runs after krn's own handler. What the parent's worker holds would pass for a leak in the child. */
static void end_child_of_fork(void)
{
    if (is_child_of_fork)
        _exit(0);
}

TEST(a_child_of_fork_waits_for_no_worker)
{
    hold_worker_in_compiler();
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        for (int i = 0; i < ENOUGH; i++)
            if (krn_start(launch, NULL) != KRN_OK)
                _exit(1);
        close_all();
        is_child_of_fork = true;
        exit(1);
    }
    assert_child_succeeds(child);
    assert_int_equal(spy.mock->held_compilations, 1);
}

/* ---- At once ---- */

static void note_progress(void *state, int done, int total)
{
    int *last = state;
    assert_in_range(done, *last, total);
    *last = done;
}

TEST(the_table_gives_each_time_and_each_failure)
{
    int progress = 0;
    spy.mock->microseconds = rival_is_faster;
    spy.mock->refuses = refuses_rival;
    refused_stage = MOCK_LOAD;
    krn_tuning *tuning = krn_tune(launch, note_progress, &progress, &error);
    assert_no_error();
    assert_true(progress > (int)candidate_count);
    assert_int_equal(krn_tuning_winner(tuning), runner_up);
    assert_float_equal((float)krn_tuning_seconds(tuning, 0), 2e-3f, 1e-6f);
    assert_float_equal((float)krn_tuning_seconds(tuning, runner_up), 1.7e-3f, 1e-6f);
    assert_contains(krn_tuning_failure(tuning, RIVAL), "load the compiled kernel");
    assert_null(krn_tuning_failure(tuning, 0));
    krn_tuning_free(tuning);
    start(launch, 1);
    assert_settled_on(runner_up);
}

TEST(tuning_at_once_overrules_the_background_in_any_phase)
{
    spy.mock->microseconds = rival_is_faster;
    for (int launches = 2; launches < 250; launches += 31) {
        reopen_with(NULL, NULL);
        start(launch, launches);
        krn_tuning_free(krn_tune(launch, NULL, NULL, &error));
        assert_settled_on(RIVAL);
    }
}

TEST(a_forced_schedule_is_not_tuned)
{
    reopen_with("schedule", candidates[runner_up].schedule);
    spy.mock->microseconds = rival_is_faster;
    start(launch, ENOUGH);
    krn_tuning *tuning = krn_tune(launch, NULL, NULL, &error);
    assert_int_equal(krn_tuning_count(tuning), 1);
    assert_contains(krn_tuning_failure(tuning, 0), "forced");
    krn_tuning_free(tuning);
    assert_settled_on(runner_up);
}

TEST(with_no_room_for_copies_the_guess_stays)
{
    reopen_with("tune", "now");
    spy.mock->microseconds = rival_is_faster;
    cuda->is_full = true;
    assert_null(krn_tune(launch, NULL, NULL, &error));
    assert_error(KRN_ERROR_MEMORY, "no room");
    start(launch, 1);
    cuda->is_full = false;
    assert_settled_on(0);
}

static int gives_up(void *state, int will_print)
{
    (void)state;
    (void)will_print;
    return true;
}

/* Compiling takes most of the time, and no wait for so brief a kernel would ever ask. */
TEST(tuning_can_be_given_up_between_compilations)
{
    reopen_with("tune", "now");
    spy.mock->microseconds = rival_is_faster;
    spy.mock->compilations = 0;
    krn_set_interrupt(device, gives_up, NULL, &error);
    krn_start(launch, &error);
    assert_error(KRN_ERROR_INTERRUPTED, "given up");
    assert_int_equal(spy.mock->launches + spy.mock->compilations, 0);
    krn_set_interrupt(device, NULL, NULL, &error);
    krn_start(launch, &error);
    assert_settled_on(RIVAL);
}

#define WITH_LAUNCH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        WITH_LAUNCH(nothing_compiles_before_the_kernel_has_earned_it),
        WITH_LAUNCH(the_fastest_candidate_wins),
        WITH_LAUNCH(a_graph_is_tuned_and_then_runs_the_winner_in_one_call),
        WITH_LAUNCH(launches_that_are_not_prepared_are_tuned_too),
        WITH_LAUNCH(a_candidate_within_the_margin_does_not_win),
        WITH_LAUNCH(a_candidate_that_often_loses_does_not_win),
        WITH_LAUNCH(a_hopeless_candidate_takes_one_launch),
        WITH_LAUNCH(no_launch_waits_for_its_time),
        WITH_LAUNCH(a_winner_takes_no_launch_that_its_guess_did_not),
        WITH_LAUNCH(the_winner_reaches_the_next_process),
        WITH_LAUNCH(a_candidate_that_fails_is_dropped_with_no_error),
        WITH_LAUNCH(a_settled_launch_costs_what_an_untuned_one_does),
        WITH_LAUNCH(switched_off_it_records_no_event),
        WITH_LAUNCH(a_bad_mode_is_refused_and_the_option_comes_first),
        WITH_LAUNCH(no_event_or_query_touches_a_capturing_stream),
        WITH_LAUNCH(a_capture_on_another_stream_is_not_spoiled),
        WITH_LAUNCH(launches_go_on_while_the_compiler_is_held),
        WITH_LAUNCH(freeing_the_module_cancels_its_compilation),
        WITH_LAUNCH(closing_the_device_cancels_its_compilation),
        WITH_LAUNCH(exit_cancels_a_compilation),
        WITH_LAUNCH(a_child_of_fork_waits_for_no_worker),
        WITH_LAUNCH(the_table_gives_each_time_and_each_failure),
        WITH_LAUNCH(tuning_at_once_overrules_the_background_in_any_phase),
        WITH_LAUNCH(a_forced_schedule_is_not_tuned),
        WITH_LAUNCH(with_no_room_for_copies_the_guess_stays),
        WITH_LAUNCH(tuning_can_be_given_up_between_compilations),
    };
    unsetenv("KRN_TUNE");
    setenv("KRN_CACHE", "0", 1);
    atexit(end_child_of_fork);
    cuda = dlsym(spy_use_mocks(SPY_ALL_DRIVERS), "mock_cuda");
    arguments += count > 0;
    if (!harness_takes_flag(&arguments, "--exit-while-compiling"))
        return cmocka_run_group_tests(tests, learn_candidates, NULL);
    open_with(NULL, NULL);
    hold_worker_in_compiler();
    return 0;
}
