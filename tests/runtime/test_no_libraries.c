/* A machine with no driver, no NVRTC and no libclang. The first test must stay first. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

static const char fill[] = "@kernel\ndef fill(a: float32[:]):\n    a[grid(1)] = 1\n";

TEST(emitting_source_seeks_no_library)
{
    const char *targets[] = {"cuda", "opencl", "ir"};
    krn_module *module = load(fill);
    krn_array *array = krn_array_new(NULL, KRN_FLOAT32, 1, INTS(100), &error);
    krn_grid grid = krn_automatic();
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        char *text = krn_emit(NULL, module, NULL, targets[i], &grid, ARGS(krn_array_arg(array)), &error);
        assert_no_error();
        assert_contains(text, "fill");
        krn_text_free(text);
    }
    assert_int_equal(spy.libraries_sought, 0);
    krn_array_free(array);
    krn_module_free(module);
}

TEST(opening_a_device_says_what_is_missing)
{
    assert_null(krn_open("cuda", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "libcuda.so.1, is not installed");
    assert_null(krn_open("opencl", NULL, &error));
    assert_error(KRN_ERROR_DEVICE, "libOpenCL.so.1, is not installed");
    assert_null(krn_open("auto", NULL, &error));
    assert_contains(krn_error_message(error), "libcuda.so.1");
    assert_contains(krn_error_message(error), "libOpenCL.so.1");
    assert_error(KRN_ERROR_DEVICE, "PoCL");
}

TEST(ptx_needs_nvrtc)
{
    krn_module *module = load(fill);
    assert_null(krn_emit(NULL, module, NULL, "ptx", NULL, NULL, 0, &error));
    assert_error(KRN_ERROR_DEVICE, "NVRTC");
    krn_module_free(module);
}

TEST(a_check_passes_and_names_the_missing_validators)
{
    krn_error *notes = NULL;
    krn_module *module = load(fill);
    krn_check(module, NULL, NULL, 0, &notes, &error);
    assert_no_error();
    assert_int_equal(krn_error_count(notes), 2);
    assert_contains(krn_error_part(notes, 0, KRN_PART_MESSAGE), "libclang");
    assert_contains(krn_error_part(notes, 1, KRN_PART_MESSAGE), "NVRTC");
    krn_error_free(notes);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(emitting_source_seeks_no_library),
        cmocka_unit_test(opening_a_device_says_what_is_missing),
        cmocka_unit_test(ptx_needs_nvrtc),
        cmocka_unit_test(a_check_passes_and_names_the_missing_validators),
    };
    spy.hides_libraries = true;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
