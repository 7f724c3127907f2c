/* Kernels that fail or print, and code that a vendor's compiler refuses. */
#include "tests/runtime/harness.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/devices/device.h"

static const char guarded[] = "@kernel\n"
                              "def guarded(values, limit):\n"
                              "    i = grid(1)\n"
                              "    assert i < limit, 'past the limit'\n"
                              "    values[i] += 10\n";

static krn_launch *prepare_failure(krn_module *module, krn_array *values)
{
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_threads(2), ARGS(krn_array_arg(values), krn_i32(0)), &error);
    assert_no_error();
    return launch;
}

TEST(a_failed_run_leaves_host_arrays_and_the_device_as_they_were)
{
    krn_module *module = load(guarded);
    int32_t values[] = {0, 1};
    krn_run(device, module, NULL, krn_threads(2), ARGS(krn_host(KRN_INT32, values, 2), krn_i32(1)), &error);
    assert_int_equal(krn_error_line(error, 0), 4);
    assert_error(KRN_ERROR_KERNEL, "past the limit");
    krn_run(device, module, NULL, krn_threads(2), ARGS(krn_host(KRN_INT32, values, 2), krn_i32(2)), &error);
    assert_no_error();
    assert_memory_equal(values, ((int32_t[]){10, 11}), sizeof values);
    krn_module_free(module);
}

TEST(the_next_wait_read_or_timing_reports_a_fault_once)
{
    krn_module *module = load(guarded);
    krn_array *values = counting(device, 2);
    krn_launch *launch = prepare_failure(module, values);
    assert_int_equal(krn_start(launch, &error), KRN_OK);
    assert_int_equal(krn_start(launch, &error), KRN_OK);
    krn_wait(device, &error);
    assert_error(KRN_ERROR_KERNEL, "past the limit");
    assert_int_equal(krn_wait(device, NULL), KRN_OK);

    int32_t data[2];
    krn_start(launch, &error);
    assert_int_equal(krn_array_read(values, data, sizeof data, NULL), KRN_ERROR_KERNEL);
    assert_int_equal(krn_array_read(values, data, sizeof data, NULL), KRN_OK);

    double seconds = 0;
    krn_time(launch, 2, &seconds, &error);
    assert_error(KRN_ERROR_KERNEL, "past the limit");
    assert_int_equal(krn_wait(device, NULL), KRN_OK);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
}

TEST(a_fault_outlives_its_module)
{
    krn_module *module = load(guarded);
    krn_array *values = counting(device, 2);
    krn_launch *launch = prepare_failure(module, values);
    krn_start(launch, &error);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
    krn_wait(device, &error);
    assert_error(KRN_ERROR_KERNEL, "past the limit");
}

TEST(checked_code_reports_a_bad_index)
{
    krn_module *module = load_with("@kernel\ndef k(values, at):\n    values[at] = 9\n", "checked", "1");
    krn_array *values = counting(device, 3);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(values), krn_i32(123456789)), &error);
    assert_error(KRN_ERROR_KERNEL, "123456789");
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(values), krn_i32(-1)), &error);
    assert_elements(values, 0, 1, 9);
    krn_array_free(values);
    krn_module_free(module);
}

TEST(printing_is_flushed_by_the_wait_and_follows_the_hosts)
{
    krn_module *module = load("@kernel\ndef k(n):\n    print('kernel', n)\n");
    krn_launch *launch = krn_prepare(device, module, NULL, krn_threads(1), ARGS(krn_i32(42)), &error);
    assert_no_error();
    FILE *capture = tmpfile();
    assert_non_null(capture);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    fputs("host, ", stdout);
    krn_start(launch, &error);
    krn_wait(device, &error);
    dup2(saved, STDOUT_FILENO);
    close(saved);

    char text[64] = "";
    assert_true(pread(fileno(capture), text, sizeof text - 1, 0) >= 0);
    fclose(capture);
    assert_no_error();
    assert_string_equal(text, "host, kernel 42\n");
    krn_launch_free(launch);
    krn_module_free(module);
}

TEST(a_vendors_log_is_attached_only_on_request)
{
    struct artifact artifact = {.target = device->description.target,
                                .kernel = "mine",
                                .place = {.file = "test.krn", .line = 3, .column = 1},
                                .entry = "mine",
                                .source = "no_such_type mine;"};
    void *binary = NULL;
    unsetenv("KRN_DEBUG");
    device->backend->build(device->context, &artifact, &binary, &error);
    assert_null(strstr(krn_error_message(error), "no_such_type"));
    assert_contains(krn_error_message(error), "please report it");
    assert_error(KRN_ERROR_INTERNAL, "test.krn:3:1: error: ");
    setenv("KRN_DEBUG", "1", 1);
    device->backend->build(device->context, &artifact, &binary, &error);
    unsetenv("KRN_DEBUG");
    assert_error(KRN_ERROR_INTERNAL, "no_such_type");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_run_leaves_host_arrays_and_the_device_as_they_were),
        cmocka_unit_test(the_next_wait_read_or_timing_reports_a_fault_once),
        cmocka_unit_test(a_fault_outlives_its_module),
        cmocka_unit_test(checked_code_reports_a_bad_index),
        cmocka_unit_test(printing_is_flushed_by_the_wait_and_follows_the_hosts),
        cmocka_unit_test(a_vendors_log_is_attached_only_on_request),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
