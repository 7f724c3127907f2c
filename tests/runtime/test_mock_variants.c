/* Which launches get variants of their own, and what that costs, over more shapes than a real compiler has time for. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>

#include "runtime/variants/family.h"

enum { LENGTH = 4096, MOST_BLOCK = 1024, EARLY = 20 /* shapes, which use the free guesses up */ };

/* The block's size is compiled in, so each has a variant. */
static const char turn[] = "@kernel\n"
                           "def turn(values):\n"
                           "    assert values[0] >= 0\n"
                           "    barrier()\n"
                           "    values[grid(1)] += local_id(0) // local_size(0)\n";

static struct mock_cuda *cuda;
static krn_module *module;
static krn_array *values;
static krn_stream *stream; /* adopted, so that it can be captured */
static cuda_stream handle;

static int set_up(void **state)
{
    (void)state;
    *cuda = (struct mock_cuda){0};
    *spy.mock = (struct mock){0};
    device = krn_open("cuda", NULL, &error);
    module = load(turn);
    values = krn_array_new(device, KRN_INT32, 1, INTS(LENGTH), &error);
    cuda_driver_get(NULL)->cuStreamCreate(&handle, 1);
    stream = krn_stream_adopt(device, handle, &error);
    spy_reset_counts();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cuda->captured = NULL;
    krn_array_free(values);
    krn_module_free(module);
    krn_close(stream);
    cuda_driver_get(NULL)->cuStreamDestroy_v2(handle);
    krn_close(device);
    krn_error_free(error);
    error = NULL;
    return spy.mock->handles || cuda->misuses ? -1 : 0;
}

/* Returns the code that ran. */
static uint64_t submit_from(krn_module *from, int blocks, int block)
{
    krn_submit(stream, from, NULL, krn_blocks(blocks, block), ARGS(krn_array_arg(values)), &error);
    assert_no_error();
    return spy.mock->last_code;
}

static uint64_t submit(int block)
{
    return submit_from(module, 1, block);
}

static uint64_t repeat(int block)
{
    for (int i = 0; i < 4; i++)
        submit(block);
    return spy.mock->last_code;
}

/* What the launch gets where nothing came before it. */
static uint64_t own_code(int blocks, int block)
{
    krn_module *fresh = load(turn);
    uint64_t code = submit_from(fresh, blocks, block);
    krn_module_free(fresh);
    return code;
}

static krn_launch *prepare_on_stand_in(int block)
{
    for (int early = 1; early <= EARLY; early++)
        submit(early);
    spy_reset_counts();
    krn_launch *launch = krn_prepare(stream, module, NULL, krn_blocks(1, block), ARGS(krn_array_arg(values)), &error);
    assert_no_error();
    assert_int_equal(spy.compilations, 0);
    return launch;
}

TEST(a_launch_that_repeats_gets_its_own_variant_whatever_came_before)
{
    for (int block = 1; block < 500; block++)
        submit(block);
    for (int block = 500; block < 500 + 2 * MOST_SLOTS; block++)
        repeat(block);
    uint64_t own = own_code(1, 999);
    assert_int_not_equal(submit(999), own);
    assert_int_equal(repeat(999), own);
}

TEST(so_does_one_that_repeats_among_many_that_do_not)
{
    uint64_t own = own_code(1, MOST_BLOCK);
    for (int round = 0, other = 0; round < 20; round++) {
        for (int i = 0; i < 100; i++, other++)
            submit_from(module, 1 + other / 1000, 1 + other % 1000);
        submit(MOST_BLOCK);
    }
    assert_int_equal(spy.mock->last_code, own);
}

TEST(so_does_a_prepared_launch_that_began_on_a_stand_in)
{
    krn_launch *launch = prepare_on_stand_in(100);
    for (int i = 0; i < 5; i++)
        krn_start(launch, &error);
    uint64_t code = spy.mock->last_code;
    assert_int_equal(code, own_code(1, 100));
    krn_launch_free(launch);
}

TEST(a_stand_in_is_never_what_is_timed)
{
    double seconds = 0;
    krn_launch *launch = prepare_on_stand_in(100);
    krn_time(launch, 10, &seconds, &error);
    uint64_t code = spy.mock->last_code;
    assert_int_equal(code, own_code(1, 100));
    krn_launch_free(launch);
}

TEST(a_stand_in_is_never_what_is_tuned)
{
    krn_launch *launch = prepare_on_stand_in(100);
    krn_tuning_free(krn_tune(launch, NULL, NULL, &error));
    krn_start(launch, &error);
    uint64_t code = spy.mock->last_code;
    assert_int_equal(submit(100), code);
    assert_int_equal(code, own_code(1, 100));
    krn_launch_free(launch);
}

TEST(shapes_that_never_repeat_keep_compilations_and_memory_bounded)
{
    struct holdings early = {0};
    for (int blocks = 1; blocks <= 4; blocks++) {
        for (int block = 1; block <= MOST_BLOCK; block++)
            submit_from(module, blocks, block);
        early = blocks == 1 ? spy_holdings() : early;
    }
    assert_in_range(spy.compilations, 9, 16);
    assert_in_range(cuda->live_modules, 9, 16);
    assert_true(spy_holdings().bytes < 2 * early.bytes);
}

/* Each has a variant for a while, and the device is still running it when it is swept. */
TEST(shapes_that_pass_keep_modules_and_memory_bounded)
{
    struct holdings full = {0};
    cuda->defers = true;
    for (int block = 1; block <= 4 * MOST_SLOTS; block++) {
        for (int i = 0; i < 3; i++)
            submit(block);
        assert_true(cuda->live_modules < 2 * MOST_SLOTS);
        full = block == MOST_SLOTS ? spy_holdings() : full;
    }
    assert_true(cuda->modules_loaded >= 4 * MOST_SLOTS);
    assert_true(spy_holdings().bytes < 2 * full.bytes);
}

TEST(more_repeating_shapes_than_slots_do_not_thrash)
{
    krn_module_free(module);
    module = load_with(turn, "tune", "0");
    for (int round = 0; round < 60; round++)
        for (int block = 1; block <= 2 * MOST_SLOTS; block++)
            submit(block);
    assert_in_range(spy.compilations, MOST_SLOTS, MOST_SLOTS + 16);
}

TEST(a_binary_in_a_captured_graph_is_never_swept)
{
    submit(1);
    submit(2);
    cuda->captured = handle;
    submit(2);
    cuda->captured = NULL;
    for (int block = 3; block <= 2 * MOST_SLOTS; block++)
        repeat(block);
    assert_true(cuda->live_modules < cuda->modules_loaded);
    assert_int_equal(cuda->graphs_broken, 0);
}

/* A program prepares its launches beforehand so that the capture holds nothing else. */
TEST(a_prepared_launch_loads_nothing_during_a_capture)
{
    krn_launch *launch = prepare_on_stand_in(100);
    krn_start(launch, &error);
    int loaded = cuda->modules_loaded;
    cuda->captured = handle;
    for (int i = 0; i < 5; i++)
        krn_start(launch, &error);
    assert_no_error();
    assert_int_equal(cuda->modules_loaded, loaded);
    krn_launch_free(launch);
}

/* Zeroing it during the capture would only add to the graph. */
TEST(a_fault_buffer_is_zeroed_before_a_capture)
{
    krn_launch *launch = krn_prepare(stream, module, NULL, krn_blocks(1, 1), ARGS(krn_array_arg(values)), &error);
    cuda->captured = handle;
    krn_start(launch, &error);
    cuda->captured = NULL;
    krn_wait(device, &error);
    assert_no_error();
    krn_launch_free(launch);
}

static uint64_t copy_between(krn_module *built, krn_array *to, krn_array *source)
{
    krn_submit(device, built, NULL, krn_automatic(), ARGS(krn_array_arg(to), krn_array_arg(source)), &error);
    assert_no_error();
    return spy.mock->last_code;
}

TEST(a_built_modules_general_variant_does_not_hide_its_others)
{
    static unsigned char bytes[1 << 16];
    krn_module *source = load("@kernel\ndef copy(to: int32[:], source: int32[:]):\n"
                              "    to[grid(1)] = source[grid(1)]\n");
    char *text = krn_emit(NULL, source, NULL, "c", NULL, NULL, 0, &error);
    size_t size = harness_parse_built(text, bytes, sizeof bytes);
    krn_array *base = krn_array_new(device, KRN_INT32, 1, INTS(1 << 21), &error);
    krn_array *low = view_1d(base, 0, 1 << 20, 1), *high = view_1d(base, 1 << 20, 1 << 20, 1),
              *even = view_1d(base, 0, 1 << 20, 2), *middle = view_1d(base, 1 << 19, 1 << 20, 1);
    krn_module *alone = krn_load_built(bytes, size, &error), *after = krn_load_built(bytes, size, &error);
    uint64_t own = copy_between(alone, high, low), general = copy_between(after, high, even);
    assert_int_not_equal(general, own);
    assert_int_equal(copy_between(after, high, middle), general);
    assert_int_equal(copy_between(after, high, low), own);
    FREE_ARRAYS(base, low, high, even, middle);
    krn_text_free(text);
    krn_module_free(source);
    krn_module_free(alone);
    krn_module_free(after);
}

#define WITH_MODULE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODULE(a_launch_that_repeats_gets_its_own_variant_whatever_came_before),
        WITH_MODULE(so_does_one_that_repeats_among_many_that_do_not),
        WITH_MODULE(so_does_a_prepared_launch_that_began_on_a_stand_in),
        WITH_MODULE(a_stand_in_is_never_what_is_timed),
        WITH_MODULE(a_stand_in_is_never_what_is_tuned),
        WITH_MODULE(shapes_that_never_repeat_keep_compilations_and_memory_bounded),
        WITH_MODULE(shapes_that_pass_keep_modules_and_memory_bounded),
        WITH_MODULE(more_repeating_shapes_than_slots_do_not_thrash),
        WITH_MODULE(a_binary_in_a_captured_graph_is_never_swept),
        WITH_MODULE(a_prepared_launch_loads_nothing_during_a_capture),
        WITH_MODULE(a_fault_buffer_is_zeroed_before_a_capture),
        WITH_MODULE(a_built_modules_general_variant_does_not_hide_its_others),
    };
    unsetenv("KRN_TUNE");
    setenv("KRN_CACHE", "0", 1);
    spy.defers_threads = true;
    cuda = dlsym(spy_use_mocks(SPY_ALL_DRIVERS), "mock_cuda");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
