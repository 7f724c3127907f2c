#include "tests/runtime/harness.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/devices/device.h"

krn_device *device;
krn_error *error;

int forget_error(void **state)
{
    (void)state;
    krn_error_free(error);
    error = NULL;
    return 0;
}

static int run_on_device(const struct CMUnitTest *tests, size_t count)
{
    int failures = 0;
    struct CMUnitTest *copies = calloc(count, sizeof *copies);
    if (!copies)
        return 1;
    for (size_t i = 0; i < count; i++) {
        copies[i] = tests[i];
        if (!copies[i].teardown_func)
            copies[i].teardown_func = forget_error;
    }
    print_message("on %s, %s\n", krn_device_id(device), krn_device_name(device));
    failures = _cmocka_run_group_tests(krn_device_id(device), copies, count, NULL, NULL);
    free(copies);
    return failures;
}

int harness_run_on(char **names, const struct CMUnitTest *tests, size_t count)
{
    int failures = *names ? 0 : harness_run_on_devices(tests, count);
    for (; *names; names++) {
        device = krn_open(*names, NULL, &error);
        print_error("%s", krn_error_message(error));
        failures += device ? run_on_device(tests, count) : 1;
        forget_error(NULL);
        krn_close(device);
    }
    return failures > 0;
}

bool harness_takes_flag(char ***arguments, const char *flag)
{
    bool is_there = **arguments && strcmp(**arguments, flag) == 0;
    *arguments += is_there;
    return is_there;
}

int harness_run_on_devices(const struct CMUnitTest *tests, size_t count)
{
    const char *kinds[] = {"cuda", "opencl"};
    int failures = 0, devices = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        for (int index = 0;; index++) {
            char id[32];
            snprintf(id, sizeof id, "%s:%d", kinds[kind], index);
            device = krn_open(id, NULL, &error);
            if (!device && index == 0)
                print_message("skipped on %s: %s\n", kinds[kind], krn_error_part(error, 0, KRN_PART_MESSAGE));
            forget_error(NULL);
            if (!device)
                break;
            failures += run_on_device(tests, count);
            devices++;
            krn_close(device);
        }
    }
    if (devices == 0)
        print_error("there is no device to test on\n");
    return failures > 0 || devices == 0;
}

static char cache_path[4096];

void harness_make_cache(void)
{
    snprintf(cache_path, sizeof cache_path, "%s/krn-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_non_null(mkdtemp(cache_path));
    setenv("KRN_CACHE_DIR", cache_path, 1);
    unsetenv("KRN_CACHE");
}

void harness_empty_cache(void)
{
    DIR *listing = opendir(cache_path);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

void harness_remove_cache(void)
{
    harness_empty_cache();
    rmdir(cache_path);
    setenv("KRN_CACHE", "0", 1);
}

static const struct backend *true_backend;

static krn_status measure_slowly(void *context, void *start, void *end, double *seconds, krn_error **failure)
{
    krn_status status = true_backend->measure(context, start, end, seconds, failure);
    *seconds += 60;
    return status;
}

void harness_slow_clock(krn_device *root)
{
    static struct backend slow;
    true_backend = root->backend;
    slow = *true_backend;
    slow.measure = measure_slowly;
    root->backend = &slow;
}

void harness_await_worker(const krn_device *root)
{
    while (root->worker.is_busy)
        sched_yield();
}

void harness_check(krn_status status, const char *text, const char *file, int line)
{
    bool matches = krn_error_status(error) == status && strstr(krn_error_message(error), text);
    if (!matches)
        print_error("expected status %d with \"%s\", but got status %d:\n%s", status, text, krn_error_status(error),
                    krn_error_message(error));
    forget_error(NULL);
    _assert_true(matches, "the expected outcome", file, line);
}

void harness_check_text(const char *text, const char *part, const char *file, int line)
{
    bool found = text && strstr(text, part);
    if (!found)
        print_error("expected \"%s\" in:\n%s\n", part, text ? text : "NULL");
    _assert_true(found, "the expected text", file, line);
}

void harness_check_elements(const krn_array *array, const int32_t *expected, size_t bytes, const char *file, int line)
{
    int32_t actual[256] = {0};
    _assert_true(bytes <= sizeof actual, "a short array", file, line);
    krn_array_read(array, actual, bytes, &error);
    harness_check(KRN_OK, "", file, line);
    _assert_memory_equal(actual, expected, bytes, file, line);
}

size_t harness_parse_built(const char *source, unsigned char *bytes, size_t room)
{
    char *at = source ? strstr(source, "built[] = {") + strlen("built[] = {") : "}";
    size_t size = 0;
    while (*(at += strspn(at, ", \n")) != '}' && size < room)
        bytes[size++] = (unsigned char)strtol(at, &at, 10);
    return size;
}

krn_module *load_with(const char *text, const char *option, const char *value)
{
    krn_options *options = krn_options_new(&error);
    if (option)
        krn_options_set(options, option, value, &error);
    krn_module *module = krn_load_text("test.krn", text, strlen(text), options, &error);
    krn_options_free(options);
    assert_no_error();
    return module;
}

krn_module *load(const char *text)
{
    return load_with(text, NULL, NULL);
}

krn_array *counting(krn_device *home, int64_t count)
{
    int32_t *values = test_calloc((size_t)count + 1, sizeof *values);
    for (int32_t i = 0; i < count; i++)
        values[i] = i;
    krn_array *array = krn_array_new(home, KRN_INT32, 1, &count, &error);
    krn_array_write(array, values, sizeof *values * (size_t)count, &error);
    test_free(values);
    assert_no_error();
    return array;
}

krn_array *view_1d(const krn_array *array, int64_t offset, int64_t count, int64_t stride)
{
    krn_array *view = krn_array_view(array, offset, 1, &count, &stride, &error);
    assert_no_error();
    return view;
}

void harness_free_arrays(krn_array **arrays, size_t count)
{
    for (size_t i = 0; i < count; i++)
        krn_array_free(arrays[i]);
}
