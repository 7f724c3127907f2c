/* Loading files, options, and names bound from outside. */
#include "tests/runtime/harness.h"

static krn_module *load_bound(const char *text, krn_options *options)
{
    krn_module *module = krn_load_text("test.krn", text, strlen(text), options, &error);
    krn_options_free(options);
    assert_no_error();
    return module;
}

TEST(kernels_are_listed_in_order)
{
    krn_module *module = load("@kernel\ndef first(a): a[0] = 1\n"
                              "def helper(): pass\n"
                              "@kernel\ndef second(a): a[0] = 2\n");
    assert_int_equal(krn_kernel_count(module), 2);
    assert_string_equal(krn_kernel_name(module, 0), "first");
    assert_string_equal(krn_kernel_name(module, 1), "second");
    assert_int_equal(krn_kernel_line(module, 1), 5);
    assert_null(krn_kernel_name(module, 2));
    assert_int_equal(krn_kernel_line(module, 2), 0);

    int32_t value = 0;
    krn_run(device, module, "second", krn_threads(1), ARGS(krn_host(KRN_INT32, &value, 1)), &error);
    assert_no_error();
    assert_int_equal(value, 2);
    krn_run(device, module, "secnod", krn_threads(1), ARGS(krn_host(KRN_INT32, &value, 1)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "second");
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, &value, 1)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "first");
    krn_module_free(module);
}

TEST(a_notebook_is_refused_by_name)
{
    assert_null(krn_load_file("lesson.ipynb", NULL, &error));
    assert_error(KRN_ERROR_FILE, "lesson.ipynb is a notebook");
}

TEST(a_missing_file_is_an_error)
{
    assert_null(krn_load_file("no/such/file.krn", NULL, &error));
    assert_error(KRN_ERROR_FILE, "no/such/file.krn");
    assert_null(krn_load_file("no/such/file.krn", NULL, NULL));
    assert_null(krn_load_file(NULL, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the path is NULL");
    assert_null(krn_load_text("name.krn", NULL, 0, NULL, &error));
    assert_error(KRN_ERROR_ARGUMENT, "text is NULL");
}

TEST(bad_options_are_refused)
{
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "optimise", "0", &error);
    assert_error(KRN_ERROR_ARGUMENT, "no option 'optimise'");
    krn_options_set(options, "checked", "yes", &error);
    assert_error(KRN_ERROR_ARGUMENT, "0 or 1, not 'yes'");
    krn_options_set(options, "remap", "sometimes", &error);
    assert_error(KRN_ERROR_ARGUMENT, "auto, always or never");
    krn_options_set(options, "remap", NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "NULL");
    krn_options_bind(options, "N", krn_integer(KRN_UINT8, 256), &error);
    assert_error(KRN_ERROR_ARGUMENT, "'N' is 256, which does not fit in uint8");
    krn_options_bind(options, "N", krn_typed("int32"), &error);
    assert_error(KRN_ERROR_ARGUMENT, "only a type");
    krn_options_bind(options, "N", krn_array_arg(NULL), &error);
    assert_error(KRN_ERROR_ARGUMENT, "NULL array");
    krn_options_free(options);
}

TEST(bound_values_are_copied_when_they_are_bound)
{
    int32_t weights[] = {100, 200, 300}, result[3] = {0};
    krn_array *base = counting(device, 6), *table = view_1d(base, 5, 3, -2);
    krn_options *options = krn_options_new(&error);
    krn_options_bind(options, "N", krn_i32(1), &error);
    krn_options_bind(options, "N", krn_i32(-7), &error);
    krn_options_bind(options, "SCALE", krn_f32(2.5f), &error);
    krn_options_bind(options, "WEIGHTS", krn_host(KRN_INT32, weights, 3), &error);
    krn_options_bind(options, "TABLE", krn_array_arg(table), &error);
    krn_options_bind(options, "f", krn_expression("lambda x: 1000 * x"), &error);
    weights[0] = 0;
    krn_array_free(table);
    krn_array_free(base);
    krn_module *module = load_bound("@kernel\n"
                                    "def k(out):\n"
                                    "    i = grid(1)\n"
                                    "    out[i] = N + int(4 * SCALE) + WEIGHTS[i] + TABLE[i] + f(i)\n",
                                    options);
    krn_run(device, module, NULL, krn_threads(3), ARGS(krn_host(KRN_INT32, result, 3)), &error);
    assert_no_error();
    assert_memory_equal(result, ((int32_t[]){108, 1206, 2304}), sizeof result);
    krn_module_free(module);
}

TEST(an_unbound_name_has_its_own_status)
{
    int32_t value = 0;
    krn_module *module = load("import sys\nN = int(sys.argv[1])\n@kernel\ndef k(out): out[0] = N\n");
    assert_int_equal(krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, &value, 1)), NULL),
                     KRN_ERROR_UNBOUND);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_listed_in_order),
        cmocka_unit_test(a_notebook_is_refused_by_name),
        cmocka_unit_test(a_missing_file_is_an_error),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(bound_values_are_copied_when_they_are_bound),
        cmocka_unit_test(an_unbound_name_has_its_own_status),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
