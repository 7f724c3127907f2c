/* Which variant a launch gets, and how often krn compiles. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

enum { LENGTH = 4096 };

static const char twice[] = "@kernel\n"
                            "def twice(to, source):\n"
                            "    i = grid(1)\n"
                            "    to[i] = 2 * source[i]\n";

/* A kernel that reads the block's size has it compiled in, so each size is a miss. */
static const char twice_by_block[] = "@kernel\n"
                                     "def twice(to, source):\n"
                                     "    i = grid(1)\n"
                                     "    barrier()\n"
                                     "    to[i] = 2 * source[i] + local_id(0) // local_size(0)\n";

/* Runs `twice` from a view of 0, 1, 2... into a view of another such array, and checks every element of that. */
static void check_twice(krn_module *module, krn_grid grid, int64_t count, int64_t offset, int64_t stride)
{
    static int32_t expected[LENGTH], actual[LENGTH];
    krn_array *input = counting(device, LENGTH), *output = counting(device, LENGTH);
    krn_array *source = view_1d(input, offset, count, stride), *to = view_1d(output, offset % 4, count, 1);
    krn_run(device, module, NULL, grid, ARGS(krn_array_arg(to), krn_array_arg(source)), &error);
    krn_array_read(output, actual, sizeof actual, &error);
    assert_no_error();
    for (int32_t i = 0; i < LENGTH; i++)
        expected[i] = i;
    for (int64_t i = 0; i < count; i++)
        expected[offset % 4 + i] = (int32_t)(2 * (offset + i * stride));
    assert_memory_equal(actual, expected, sizeof actual);
    krn_array *all[] = {input, output, source, to};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        krn_array_free(all[i]);
}

TEST(a_launch_that_fits_compiles_nothing)
{
    krn_module *module = load(twice);
    spy_reset_counts();
    for (int i = 0; i < 3; i++)
        check_twice(module, krn_automatic(), 1024, 0, 1);
    assert_int_equal(spy.compilations, 1);
    krn_module_free(module);
}

TEST(a_changed_stride_alignment_or_size_is_honoured)
{
    krn_module *module = load_with(twice, "remap", "always");
    check_twice(module, krn_automatic(), 1024, 0, 1);
    check_twice(module, krn_automatic(), 1024, 0, 3);
    check_twice(module, krn_automatic(), 1024, 1, 1);
    check_twice(module, krn_automatic(), 1021, 0, 1);
    check_twice(module, krn_automatic(), 1024, 2000, -1);
    check_twice(module, krn_automatic(), 3, 8, 0);
    spy_reset_counts();
    check_twice(module, krn_automatic(), 1024, 0, 1);
    check_twice(module, krn_automatic(), 1024, 0, 3);
    assert_int_equal(spy.compilations, 0);
    krn_module_free(module);
}

TEST(overlap_is_honoured_after_a_launch_without_it)
{
    krn_module *module = load("@kernel\n"
                              "def k(a, b):\n"
                              "    before = b[0]\n"
                              "    a[1] = 50\n"
                              "    a[0] = before + b[0]\n");
    krn_array *a = counting(device, 2), *other = counting(device, 2);
    krn_array *apart = view_1d(other, 1, 1, 1), *inside = view_1d(a, 1, 1, 1);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(a), krn_array_arg(apart)), &error);
    assert_elements(a, 2, 50);
    krn_array_write(a, (int32_t[]){0, 1}, 8, &error);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(a), krn_array_arg(inside)), &error);
    assert_elements(a, 51, 50);
    krn_array *all[] = {a, other, apart, inside};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        krn_array_free(all[i]);
    krn_module_free(module);
}

TEST(a_large_integer_is_honoured_after_a_small_one)
{
    krn_module *module = load("@kernel\ndef k(out, n):\n    out[0] = (n + 1) // 2\n");
    int64_t out = 0;
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT64, &out, 1), krn_i64(5)), &error);
    assert_int_equal(out, 3);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT64, &out, 1), krn_i64(19999999999)), &error);
    assert_no_error();
    assert_int_equal(out, 10000000000);
    krn_module_free(module);
}

TEST(each_list_of_types_has_its_own_variants)
{
    krn_module *module = load("@kernel\ndef k(out, f):\n    out[0] = f(out[0])\n");
    int32_t whole = 3;
    float real = 0.25f;
    char text[32] = "lambda x: x + x";
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, &whole, 1), krn_expression(text)), &error);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host_f32(&real, 1), krn_expression(text)), &error);
    *strchr(text, '+') = '*';
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, &whole, 1), krn_expression(text)), &error);
    assert_no_error();
    assert_int_equal(whole, 36);
    assert_true(real == 0.5f);
    krn_module_free(module);
}

TEST(many_misses_reach_the_general_variant)
{
    krn_module *module = load(twice_by_block);
    spy_reset_counts();
    for (int block = 1; block <= 12; block++)
        check_twice(module, krn_blocks(2, block), 2 * block, 64 + block, block % 2 ? block / 2 : -block / 6);
    assert_int_equal(spy.compilations, 9);
    assert_int_equal(spy.general_compilations, 1);
    check_twice(module, krn_blocks(10, 100), 1000, 3, 4);
    assert_int_equal(spy.compilations, 9);
    krn_module_free(module);
}

TEST(a_forced_schedule_never_borrows_the_general_variant)
{
    krn_module *module = load_with(twice_by_block, "schedule", "twice: combine");
    spy_reset_counts();
    for (int block = 1; block <= 12; block++)
        check_twice(module, krn_blocks(2, block), 2 * block, 64, 1);
    assert_int_equal(spy.compilations, 12);
    assert_int_equal(spy.general_compilations, 0);
    krn_module_free(module);
}

/* Only the last guess requires a packed source. The others prefer one that is not, and are right for any. */
TEST(a_stand_in_is_one_whose_requirements_hold)
{
    krn_module *module = load(twice_by_block);
    for (int block = 1; block <= 8; block++)
        check_twice(module, krn_blocks(2, block), 2 * block, 64, block < 8 ? 3 : 1);
    spy_reset_counts();
    check_twice(module, krn_blocks(2, 4), 8, 64, 1);
    assert_int_equal(spy.compilations, 0);
    check_twice(module, krn_blocks(2, 8), 16, 64, 3);
    assert_int_equal(spy.general_compilations, 1);
    krn_module_free(module);
}

TEST(without_optimizing_there_is_one_variant)
{
    krn_module *module = load_with(twice, "optimize", "0");
    spy_reset_counts();
    check_twice(module, krn_automatic(), 1024, 0, 1);
    check_twice(module, krn_blocks(3, 5), 15, 99, -2);
    assert_int_equal(spy.compilations, 1);
    assert_int_equal(spy.general_compilations, 1);
    krn_module_free(module);
}

TEST(a_module_outlives_its_devices)
{
    krn_module *module = load(twice);
    krn_device *usual = device;
    for (int i = 0; i < 2; i++) {
        device = krn_open(krn_device_id(usual), NULL, &error);
        check_twice(module, krn_automatic(), 1024, 0, 1);
        krn_close(device);
    }
    device = usual;
    check_twice(module, krn_automatic(), 1024, 0, 1);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_that_fits_compiles_nothing),
        cmocka_unit_test(a_changed_stride_alignment_or_size_is_honoured),
        cmocka_unit_test(overlap_is_honoured_after_a_launch_without_it),
        cmocka_unit_test(a_large_integer_is_honoured_after_a_small_one),
        cmocka_unit_test(each_list_of_types_has_its_own_variants),
        cmocka_unit_test(many_misses_reach_the_general_variant),
        cmocka_unit_test(a_forced_schedule_never_borrows_the_general_variant),
        cmocka_unit_test(a_stand_in_is_one_whose_requirements_hold),
        cmocka_unit_test(without_optimizing_there_is_one_variant),
        cmocka_unit_test(a_module_outlives_its_devices),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
