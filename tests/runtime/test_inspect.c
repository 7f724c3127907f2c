/* krn_emit and krn_check. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include "runtime/cuda/nvrtc.h"

static const char scale[] = "@kernel\n"
                            "def scale(out, values, factor):\n"
                            "    i = grid(1)\n"
                            "    out[i] = factor * values[i]\n";

#define TYPES ARGS(krn_typed("float32[::1]"), krn_typed("float32[:]"), krn_typed("float32"))

static void check_emitted(const char *target, const char *expected)
{
    krn_module *module = load(scale);
    char *text = krn_emit(NULL, module, NULL, target, NULL, TYPES, &error);
    assert_no_error();
    assert_contains(text, expected);
    krn_text_free(text);
    krn_module_free(module);
}

TEST(each_target_has_its_own_text)
{
    check_emitted("cuda", "__global__");
    check_emitted("opencl", "__kernel");
    check_emitted("ir", "factor");
}

TEST(ptx_comes_from_nvrtc)
{
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    check_emitted("ptx", ".entry scale");
}

TEST(bad_requests_are_refused)
{
    krn_module *module = load(scale);
    assert_null(krn_emit(NULL, module, NULL, "metal", NULL, TYPES, &error));
    assert_error(KRN_ERROR_ARGUMENT, "not 'metal'");
    assert_null(krn_emit(NULL, NULL, NULL, "cuda", NULL, TYPES, &error));
    assert_error(KRN_ERROR_ARGUMENT, "the module is NULL");
    krn_grid negative = krn_threads(-1);
    assert_null(krn_emit(NULL, module, NULL, "cuda", &negative, TYPES, &error));
    assert_error(KRN_ERROR_ARGUMENT, "negative");
    krn_module_free(module);
}

static void check_emit_matches_launch(krn_arg out, krn_arg values)
{
    krn_module *module = load(scale);
    krn_grid grid = krn_automatic();
    krn_arg args[] = {out, values, krn_i32(3)};
    const char *target = strstr(krn_device_id(device), "cuda") ? "cuda" : "opencl";
    char *text = krn_emit(device, module, NULL, target, &grid, args, 3, &error);
    krn_launch *launch = krn_prepare(device, module, NULL, grid, args, 3, &error);
    assert_no_error();
    assert_string_equal(text, spy.last_artifact->source);
    krn_text_free(text);
    krn_launch_free(launch);
    krn_module_free(module);
}

TEST(with_a_grid_the_text_is_what_a_launch_compiles)
{
    int32_t host[65] = {0};
    krn_array *base = counting(device, 65), *first = view_1d(base, 0, 64, 1), *last = view_1d(base, 1, 64, 1);
    check_emit_matches_launch(krn_host(KRN_INT32, host + 1, 64), krn_array_arg(last));
    check_emit_matches_launch(krn_array_arg(first), krn_array_arg(last));
    check_emit_matches_launch(krn_host(KRN_INT32, host, 64), krn_host(KRN_INT32, host + 1, 64));
    krn_array_free(base);
    krn_array_free(first);
    krn_array_free(last);
}

TEST(a_check_compiles_for_both_targets_if_it_has_types)
{
    krn_module *module = load(scale);
    spy_reset_counts();
    krn_check(module, NULL, NULL, 0, NULL, &error);
    assert_int_equal(spy.compilations, 0);
    krn_check(module, NULL, TYPES, NULL, &error);
    assert_no_error();
    assert_int_equal(spy.compilations, 2);
    krn_module_free(module);
}

TEST(a_check_uses_the_types_in_the_file)
{
    krn_error *notes = NULL;
    krn_module *module = load("@kernel\ndef k(a: float32[:]):\n    a[0] = a[0] & 1\n");
    krn_check(module, NULL, NULL, 0, &notes, &error);
    assert_error(KRN_ERROR_SOURCE, "test.krn:3:");
    assert_null(notes);
    krn_module_free(module);
}

/* Its shared array leaves no room for OpenCL to emulate the shuffle. */
TEST(a_kernel_for_cuda_alone_passes_with_a_note)
{
    krn_error *notes = NULL;
    krn_module *module = load("from numba import cuda\n"
                              "@cuda.jit\n"
                              "def k(a):\n"
                              "    a[cuda.grid(1)] = cuda.shfl_down_sync(0xffffffff, a[cuda.grid(1)], 1)\n"
                              "    tile = cuda.shared.array(12288, a.dtype)\n"
                              "    tile[a[0]] = 1\n"
                              "    a[1] = tile[a[2]]\n");
    krn_check(module, NULL, ARGS(krn_typed("int32[:]")), &notes, &error);
    assert_no_error();
    assert_int_equal(krn_error_status(notes), KRN_OK);
    assert_contains(krn_error_message(notes), "test.krn:4:");
    assert_contains(krn_error_message(notes), "not for OpenCL");
    krn_error_free(notes);
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_target_has_its_own_text),
        cmocka_unit_test(ptx_comes_from_nvrtc),
        cmocka_unit_test(bad_requests_are_refused),
        cmocka_unit_test(with_a_grid_the_text_is_what_a_launch_compiles),
        cmocka_unit_test(a_check_compiles_for_both_targets_if_it_has_types),
        cmocka_unit_test(a_check_uses_the_types_in_the_file),
        cmocka_unit_test(a_kernel_for_cuda_alone_passes_with_a_note),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
