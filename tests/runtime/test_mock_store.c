/* Warm starts, on the mock drivers. A new device and a new module share only the disk cache with the earlier ones, so
 * they stand for another process. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/system.h"

static const char kernel[] = "from parts import step\n"
                             "SCALE = 2\n"
                             "@kernel\n"
                             "def k(values):\n"
                             "    barrier()\n"
                             "    values[grid(1)] = step(values[grid(1)]) * SCALE * 0.1 + local_size(0)\n";

/* What one process does. Zeroed, it is the usual one. */
struct run {
    const char *device, *option, *value;
    int scale, block;
    bool is_wide;
};

static char folder[SYSTEM_PATH_SIZE];

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int set_up(void **state)
{
    (void)state;
    harness_make_cache();
    snprintf(folder, sizeof folder, "%s-source", getenv("KRN_CACHE_DIR"));
    if (mkdir(folder, 0700) || chdir(folder) || mkdir("library", 0700))
        return -1;
    write_file("main.krn", kernel);
    write_file("library/parts.krn", "def step(x):\n    return x + 1\n");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    const char *const paths[] = {"main.krn", "parts.krn", "library/parts.krn", "library", folder};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        remove(paths[i]);
    harness_remove_cache();
    krn_error_free(error);
    error = NULL;
    return 0;
}

static void forget_compilations(void)
{
    spy_reset_counts();
    spy.mock->compilations = 0;
}

static void launch_in_blocks(krn_module *module, int block, bool is_wide)
{
    static int64_t values[1024];
    krn_run(device, module, NULL, krn_blocks(1, block),
            ARGS(krn_host(is_wide ? KRN_INT64 : KRN_INT32, values, COUNT_OF(values))), &error);
    assert_no_error();
}

static krn_module *begin(struct run run)
{
    forget_compilations();
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "include", "library", &error);
    if (run.option)
        krn_options_set(options, run.option, run.value, &error);
    if (run.scale)
        krn_options_bind(options, "SCALE", krn_i32(run.scale), &error);
    device = krn_open(run.device ? run.device : "cuda:0", options, &error);
    krn_module *module = krn_load_file("main.krn", options, &error);
    krn_options_free(options);
    return module;
}

/* Returns a hash of the launch. */
static uint64_t perform(struct run run)
{
    krn_module *module = begin(run);
    launch_in_blocks(module, run.block ? run.block : 64, run.is_wide);
    krn_module_free(module);
    krn_close(device);
    return spy.mock->last_launch;
}

/* It must compile, give what it would with no cache, and be warm the next time. */
static uint64_t assert_cold(struct run run)
{
    uint64_t launch = perform(run);
    assert_int_equal(spy.compilations, 1);
    assert_int_equal(perform(run), launch);
    assert_int_equal(spy.compilations, 0);
    assert_int_equal(spy.mock->compilations, 0);
    setenv("KRN_CACHE", "0", 1);
    assert_int_equal(perform(run), launch);
    unsetenv("KRN_CACHE");
    return launch;
}

TEST(a_warm_start_runs_no_compiler_and_each_device_has_its_own)
{
    const char *const names[] = {"cuda:0", "cuda:1", "opencl:0", "opencl:1"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_cold((struct run){.device = names[i]});
}

static void operate(void)
{
    krn_array *made = NULL, *total = NULL;
    forget_compilations();
    device = krn_open("cuda", NULL, &error);
    krn_array *values = counting(device, 1 << 14);
    krn_elementwise(device, NULL, "lambda x: x * 1j", ARGS(krn_array_arg(values)), &made, &error);
    krn_reduce(device, NULL, "max", values, KRN_ALL_AXES, NULL, &total, &error);
    assert_no_error();
    assert_true(type_is_complex(krn_array_type(made)));
    FREE_ARRAYS(values, made, total);
    krn_close(device);
}

TEST(array_operations_start_warm_too)
{
    operate();
    assert_true(spy.compilations > 1);
    operate();
    assert_int_equal(spy.compilations + spy.mock->compilations, 0);
}

TEST(every_stored_variant_is_used_at_its_first_launch)
{
    enum { SHAPES = 12 };
    uint64_t launches[SHAPES];
    for (int i = 0; i < SHAPES; i++)
        launches[i] = perform((struct run){.block = 1 + i});
    krn_module *module = begin((struct run){0});
    for (int i = 0; i < SHAPES; i++) {
        launch_in_blocks(module, 1 + i, false);
        assert_int_equal(spy.mock->last_launch, launches[i]);
    }
    assert_int_equal(spy.compilations + spy.mock->compilations, 0);
    krn_module_free(module);
    krn_close(device);
}

TEST(a_changed_file_is_compiled_again)
{
    char changed[sizeof kernel];
    uint64_t first = assert_cold((struct run){0});
    *strchr(memcpy(changed, kernel, sizeof kernel), '2') = '3';
    write_file("main.krn", changed);
    assert_int_not_equal(assert_cold((struct run){0}), first);
}

TEST(an_edited_import_is_compiled_again)
{
    uint64_t first = assert_cold((struct run){0});
    write_file("library/parts.krn", "def step(x):\n    return x + 2\n");
    assert_int_not_equal(assert_cold((struct run){0}), first);
}

TEST(a_shadowed_import_is_compiled_again)
{
    uint64_t first = assert_cold((struct run){0});
    write_file("parts.krn", "def step(x):\n    return x + 2\n");
    assert_int_not_equal(assert_cold((struct run){0}), first);
    remove("parts.krn");
    assert_int_equal(perform((struct run){0}), first);
}

TEST(a_changed_value_option_type_or_launch_is_compiled_again)
{
    const struct run runs[] = {{0},
                               {.scale = 3},
                               {.scale = 4},
                               {.is_wide = true},
                               {.block = 32},
                               {.option = "checked", .value = "1"},
                               {.option = "float32", .value = "1"},
                               {.option = "optimize", .value = "0"},
                               {.option = "remap", .value = "never"},
                               {.option = "schedule", .value = "none"},
                               {.option = "include", .value = "elsewhere"}};
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_cold(runs[i]);
}

/* Returns how many there are. `damage` may be NULL. */
static size_t visit_entries(void (*damage)(const char *path, off_t size))
{
    char pattern[SYSTEM_PATH_SIZE];
    snprintf(pattern, sizeof pattern, "%s/*", getenv("KRN_CACHE_DIR"));
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; damage && i < count; i++) {
        struct stat status;
        assert_int_equal(stat(found.gl_pathv[i], &status), 0);
        damage(found.gl_pathv[i], status.st_size);
    }
    globfree(&found);
    return count;
}

static void cut_short(const char *path, off_t size)
{
    assert_int_equal(truncate(path, size - 1), 0);
}

static void change_a_bit(const char *path, off_t size)
{
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    fseek(file, size / 2, SEEK_SET);
    int byte = fgetc(file);
    fseek(file, size / 2, SEEK_SET);
    fputc(byte ^ 1, file);
    fclose(file);
}

TEST(damaged_entries_are_misses)
{
    assert_cold((struct run){0});
    visit_entries(cut_short);
    assert_cold((struct run){0});
    visit_entries(change_a_bit);
    assert_cold((struct run){0});
}

static void assert_runs_without_cache(void)
{
    perform((struct run){.option = "cache", .value = "0"});
    assert_int_equal(spy.compilations + spy.mock->compilations, 2);
    setenv("KRN_CACHE", "0", 1);
    perform((struct run){0});
    assert_int_equal(spy.compilations + spy.mock->compilations, 2);
    unsetenv("KRN_CACHE");
}

TEST(switched_off_it_is_neither_written_nor_read)
{
    assert_runs_without_cache();
    assert_int_equal(visit_entries(NULL), 0);
    assert_cold((struct run){0});
    assert_runs_without_cache();
}

#define WITH_FILES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FILES(a_warm_start_runs_no_compiler_and_each_device_has_its_own),
        WITH_FILES(array_operations_start_warm_too),
        WITH_FILES(every_stored_variant_is_used_at_its_first_launch),
        WITH_FILES(a_changed_file_is_compiled_again),
        WITH_FILES(an_edited_import_is_compiled_again),
        WITH_FILES(a_shadowed_import_is_compiled_again),
        WITH_FILES(a_changed_value_option_type_or_launch_is_compiled_again),
        WITH_FILES(damaged_entries_are_misses),
        WITH_FILES(switched_off_it_is_neither_written_nor_read),
    };
    spy_use_mocks(SPY_ALL_DRIVERS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
