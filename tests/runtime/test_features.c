/* What is said of a kernel that needs more than a device has. No device here lacks these, so targets are made up. */
#include "tests/runtime/harness.h"

#include "codegen/compiler.h"

/* Compiles for OpenCL without float64 and without 64-bit atomics. */
static void compile_for_small_device(const char *text, bool float32)
{
    struct target target = *compiler_typical_target(LANGUAGE_OPENCL);
    target.name = "Tiny GPU";
    target.has_float64 = target.has_int64_atomics = false;
    struct settings settings = {.float32 = float32};
    struct program *program = program_new("small.py", text, strlen(text), &settings, &error);
    assert_no_error();
    struct artifact *artifact =
        compiler_compile(program, &(struct request){.target = &target, .purpose = PURPOSE_EXPORT}, NULL, &error);
    if (artifact) {
        assert_null(strstr(artifact->source, "double"));
        artifact_free(artifact);
    }
    program_free(program);
}

static const char scales[] = "import math\n"
                             "from numba import cuda\n"
                             "@cuda.jit('void(f4[:], i4)')\n"
                             "def k(a, n):\n"
                             "    i = cuda.grid(1)\n"
                             "    a[i] = a[i] * 0.1 + math.sqrt(2) * a[1] + a[0] / n\n";

TEST(missing_float64_names_the_line_the_device_and_the_cure)
{
    compile_for_small_device(scales, false);
    assert_contains(krn_error_message(error), "small.py:6:5: error: this needs float64, which Tiny GPU lacks");
    assert_error(KRN_ERROR_UNSUPPORTED, "--float32");
}

TEST(the_cure_for_missing_float64_works)
{
    compile_for_small_device(scales, true);
    assert_no_error();
}

TEST(missing_wide_atomics_name_the_line_and_the_device)
{
    compile_for_small_device("from numba import cuda\n"
                             "@cuda.jit('void(i8[:])')\n"
                             "def k(a):\n"
                             "    cuda.atomic.add(a, 0, 1)\n",
                             false);
    assert_error(KRN_ERROR_UNSUPPORTED, "small.py:4:5: error: this needs 64-bit atomics, which Tiny GPU lacks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_float64_names_the_line_the_device_and_the_cure),
        cmocka_unit_test(the_cure_for_missing_float64_works),
        cmocka_unit_test(missing_wide_atomics_name_the_line_and_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
