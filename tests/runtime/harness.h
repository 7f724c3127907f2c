/* What the runtime's tests share. A helper fails the test where it does not succeed. */
#ifndef KRN_TESTS_RUNTIME_HARNESS_H
#define KRN_TESTS_RUNTIME_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "krn.h"
#include "support/arena.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A list of arguments and its length, as two arguments of a call. */
#define ARGS(...) (krn_arg[]){__VA_ARGS__}, COUNT_OF(((krn_arg[]){__VA_ARGS__}))
#define INTS(...) ((const int64_t[]){__VA_ARGS__})

/* The device under test, and the error that a test passes to each call. */
extern krn_device *device;
extern krn_error *error;

/* Follows each test, so that one that fails part way does not fail the next. A test's own teardown must call it. */
int forget_error(void **state);

/* Runs the tests once on each device that is present, and returns the exit status. */
int harness_run_on_devices(const struct CMUnitTest *tests, size_t count);

/* The same on the named devices, which must be present, or with no names on all. */
int harness_run_on(char **names, const struct CMUnitTest *tests, size_t count);

/* Takes the flag off the front of a program's arguments, if it is there. */
bool harness_takes_flag(char ***arguments, const char *flag);

/* Switches the cache on in a new folder, which KRN_CACHE_DIR then names, empties that, and switches it off again. */
void harness_make_cache(void);
void harness_empty_cache(void);
void harness_remove_cache(void);

/* Adds a minute to each time that tuning reads from the device, so that any kernel earns its candidates at once. */
void harness_slow_clock(krn_device *root);

/* Returns once the thread that compiles candidates has nothing to do. */
void harness_await_worker(const krn_device *root);

#define FREE_ARRAYS(...) harness_free_arrays((krn_array *[]){__VA_ARGS__}, COUNT_OF(((krn_array *[]){__VA_ARGS__})))
void harness_free_arrays(krn_array **arrays, size_t count);

static inline bool device_is_cuda(void)
{
    return strncmp(krn_device_id(device), "cuda", 4) == 0;
}

#define SKIP(reason) \
    do { \
        print_message("skipped: %s\n", reason); \
        skip(); \
    } while (0)

/* These look at `error`, and clear it. */
#define assert_no_error() harness_check(KRN_OK, "", __FILE__, __LINE__)
#define assert_error(status, text) harness_check(status, text, __FILE__, __LINE__)
void harness_check(krn_status status, const char *text, const char *file, int line);

#define assert_contains(text, part) harness_check_text(text, part, __FILE__, __LINE__)
void harness_check_text(const char *text, const char *part, const char *file, int line);

/* Compares all the elements of an int32 array, in C order. */
#define assert_elements(array, ...) \
    harness_check_elements(array, (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}), __FILE__, \
                           __LINE__)
void harness_check_elements(const krn_array *array, const int32_t *expected, size_t bytes, const char *file, int line);

/* The bytes of the one array in the C file of `krn build`, whose text may be NULL. */
size_t harness_parse_built(const char *source, unsigned char *bytes, size_t room);

krn_module *load(const char *text);
krn_module *load_with(const char *text, const char *option, const char *value);

/* 0, 1, 2 and so on, as int32. With a NULL `home` it is in host memory. */
krn_array *counting(krn_device *home, int64_t count);

krn_array *view_1d(const krn_array *array, int64_t offset, int64_t count, int64_t stride);

#endif
