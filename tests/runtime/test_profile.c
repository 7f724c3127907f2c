/* Profiles, on the mock drivers, whose clock gives each launch a known time. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <math.h>

static const char source[] = "@kernel\ndef triad(a, b, unused, c):\n    a[grid(1)] += b[grid(1)] * c[grid(1)]\n";

static const char *device_name;
static krn_module *module;
static krn_array *values;

static void open_with(const char *mode)
{
    krn_options *options = krn_options_new(&error);
    if (mode)
        krn_options_set(options, "profile", mode, &error);
    device = krn_open(device_name, options, &error);
    krn_options_free(options);
    module = load_with(source, "tune", "0");
    values = counting(device, 1000);
}

static int tear_down(void **state)
{
    (void)state;
    unsetenv("KRN_PROFILE");
    krn_array_free(values);
    krn_module_free(module);
    krn_close(device);
    return spy.mock->handles ? -1 : 0;
}

static krn_launch *prepare(krn_stream *stream)
{
    krn_array *repeated = view_1d(values, 0, 1000, 0);
    krn_arg each = krn_array_arg(values);
    krn_launch *launch =
        krn_prepare(stream, module, NULL, krn_automatic(), ARGS(each, each, each, krn_array_arg(repeated)), &error);
    krn_array_free(repeated);
    return launch;
}

static const krn_profile_row *find(const krn_profile *profile, krn_activity activity, const char *name)
{
    const krn_profile_row *row;
    for (size_t i = 0; (row = krn_profile_at(profile, i)); i++)
        if (row->activity == activity && strcmp(row->name, name) == 0)
            return row;
    fail_msg("the profile has no row for %s", name);
    abort();
}

TEST(every_way_to_launch_counts_with_its_time_bytes_and_schedule)
{
    open_with("1");
    krn_stream *stream = krn_stream_new(device, &error);
    krn_launch *launch = prepare(stream);
    double seconds = 0;
    for (int i = 0; i < 200; i++)
        krn_start(launch, &error);
    krn_time(launch, 10, &seconds, &error);
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_start(launch, &error);
    krn_graph_end(graph, &error);
    for (int i = 0; i < 5; i++)
        krn_graph_start(graph, device, &error);
    krn_profile *profile = krn_profile_take(stream, &error), *later = krn_profile_take(device, &error);
    assert_no_error();
    const krn_profile_row *row = find(profile, KRN_ACTIVITY_KERNEL, "triad");
    assert_int_equal(row->count, 215);
    assert_true(fabs(row->seconds - 215 * MOCK_MICROSECONDS * 1e-6) < 1e-6);
    /* One array is read and written, one is read, and one is a single element. */
    assert_true(row->bytes == 215 * (3 * 4000 + 4));
    assert_string_equal(row->schedule, krn_launch_schedule(launch));
    assert_int_equal(find(profile, KRN_ACTIVITY_COMPILE, "triad")->count, 1);
    assert_true(find(profile, KRN_ACTIVITY_COPY, "copy to the device")->bytes == 4000);
    assert_null(krn_profile_at(later, 0));
    char *table = krn_profile_text(profile, "table", &error);
    assert_contains(table, "430.00 ms in kernels");
    assert_contains(table, "215  430.00 ms    2.00 ms");
    krn_text_free(table);
    assert_null(krn_profile_text(profile, "trace", &error));
    assert_error(KRN_ERROR_ARGUMENT, "only sums");
    krn_profile_free(profile);
    krn_profile_free(later);
    krn_graph_free(graph);
    krn_launch_free(launch);
    krn_close(stream);
}

TEST(tuning_at_once_is_not_counted_among_the_launches)
{
    open_with("1");
    krn_launch *launch = prepare(device);
    krn_tuning_free(krn_tune(launch, NULL, NULL, &error));
    krn_start(launch, &error);
    krn_profile *profile = krn_profile_take(device, &error);
    assert_int_equal(find(profile, KRN_ACTIVITY_KERNEL, "triad")->count, 1);
    krn_profile_free(profile);
    krn_launch_free(launch);
}

TEST(the_environment_asks_for_a_trace_in_which_text_stays_text)
{
    setenv("KRN_PROFILE", "trace.json", 1);
    open_with(NULL);
    krn_elementwise(device, NULL, "lambda a: (a # \"\\\xc3\xa9\"\n)", ARGS(krn_array_arg(values)), &values, &error);
    krn_profile *profile = krn_profile_take(device, &error);
    char *trace = krn_profile_text(profile, "trace", &error), *table = krn_profile_text(profile, "table", &error);
    assert_no_error();
    assert_contains(trace, "\"name\":\"elementwise(lambda a: (a # \\u0022\\u005c\xc3\xa9\\u0022\\u000a))\"");
    assert_contains(trace, "\"dur\":2000.000");
    assert_contains(table, "\xc3\xa9\" ))");
    assert_null(krn_profile_text(profile, "csv", &error));
    assert_error(KRN_ERROR_ARGUMENT, "table or trace, not 'csv'");
    krn_text_free(trace);
    krn_text_free(table);
    krn_profile_free(profile);
}

TEST(a_device_is_profiled_only_on_request)
{
    setenv("KRN_PROFILE", "1", 1);
    open_with("0");
    assert_null(krn_profile_take(device, &error));
    assert_error(KRN_ERROR_ARGUMENT, "is not being profiled");
}

#define WITH_MODULE(test) cmocka_unit_test_teardown(test, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODULE(every_way_to_launch_counts_with_its_time_bytes_and_schedule),
        WITH_MODULE(tuning_at_once_is_not_counted_among_the_launches),
        WITH_MODULE(the_environment_asks_for_a_trace_in_which_text_stays_text),
        WITH_MODULE(a_device_is_profiled_only_on_request),
    };
    spy_use_mocks(SPY_ALL_DRIVERS);
    device_name = "cuda";
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device_name = "opencl";
    return failures + cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
