/* Which device `auto` stands for where the installed NVRTC, version 13, cannot serve the GPU or its driver. The driver
 * is asked for its version only once, so --old-driver is a run of its own. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/runtime/spy.h"

#include <dlfcn.h>

static struct mock_cuda *cuda;

static const char add[] = "@kernel\ndef add(a: int32[::1]):\n    a[grid(1)] += 1\n";

static void assert_chosen(const char *name, const char *id)
{
    device = krn_open(name, NULL, &error);
    assert_no_error();
    assert_string_equal(krn_device_id(device), id);
    krn_close(device);
}

/* This comes first, since an NVRTC that has started stays so. */
TEST(opencl_is_chosen_and_nvrtc_is_not_started)
{
    assert_chosen("auto", "opencl:0");
    assert_chosen("gpu", "opencl:0");
    assert_int_equal(spy.mock->compiler_starts, 0);
}

TEST(cuda_by_name_says_why_it_cannot_compile)
{
    device = krn_open("cuda", NULL, &error);
    krn_module *module = load(add);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, &(int32_t){1}, 1)), &error);
    assert_contains(krn_error_message(error), "NVRTC 12");
    assert_error(KRN_ERROR_UNSUPPORTED, cuda->version
                                            ? "NVRTC 13.0 makes code that this driver, of CUDA 12.4, cannot load"
                                            : "whose compute capability is 7.0");
    assert_int_equal(spy.mock->compilations, 0);
    krn_module_free(module);
    krn_close(device);
}

TEST(an_nvrtc_that_has_started_changes_nothing)
{
    assert_chosen("auto", "opencl:0");
    cuda->major = 0;
    assert_chosen("auto", cuda->version ? "opencl:0" : "cuda:0");
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opencl_is_chosen_and_nvrtc_is_not_started),
        cmocka_unit_test(cuda_by_name_says_why_it_cannot_compile),
        cmocka_unit_test(an_nvrtc_that_has_started_changes_nothing),
    };
    harness_make_cache();
    unsetenv("KRN_DEVICE");
    spy.hides_libraries = true;
    cuda = dlsym(spy_use_mocks(SPY_ALL_DRIVERS), "mock_cuda");
    arguments += count > 0;
    *cuda = harness_takes_flag(&arguments, "--old-driver") ? (struct mock_cuda){.version = 12040}
                                                           : (struct mock_cuda){.major = 7};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    harness_remove_cache();
    return failures;
}
