"""KRN_ARGS, and what a program that checks for errors once reads from the NULL of a failed call."""

import pytest

from compilers import LIBKRN, STRICT, call, need, output_on, refusal
from harness import unsanitized

PICKY = [*STRICT, "-Wconversion", "-Wcast-qual", "-Wshadow", "-Wundef"]
COMPILERS = ["gcc", "clang"]

TYPES = r"""
    #include <complex.h>
    #include <math.h>
    #include <stdbool.h>
    #include <stdio.h>
    #include <krn.h>

    static void show(const krn_arg *args, size_t count)
    {
        for (const krn_arg *arg = args; arg < args + count; arg++) {
            const char *type = krn_type_name((krn_type)arg->type);
            if (arg->kind != KRN_ARG_SCALAR)
                printf("kind %d %s,", arg->kind, arg->name ? arg->name : "unnamed");
            else if (arg->type <= KRN_UINT64)
                printf("%s %lld,", type, (long long)arg->as.integer);
            else
                printf("%s %g %g,", type, arg->as.parts[0], arg->as.parts[1]);
        }
        puts("");
    }

    int main(void)
    {
        const volatile short qualified = -3;
        krn_array *array = NULL;
        const krn_array *constant = NULL;
        int counter = 0;
        show(KRN_ARGS((bool)2, (int8_t)-128, qualified, -4, INT64_MIN, -6LL));
        show(KRN_ARGS((uint8_t)255, (uint16_t)65535, UINT32_MAX, UINT64_MAX, 7ULL, sizeof(int)));
        show(KRN_ARGS(-0.0f, (double)NAN, INFINITY, 1.5f + 2.0f * I, (double complex)I));
        show(KRN_ARGS(array, constant, krn_named("x", KRN_ARG(array)), krn_host_f32((float[]){1, 2}, 2)));
        show(KRN_ARGS(counter++));
        show(KRN_ARGS(counter));
        show(KRN_ARGS(COUNT_TO_32));
    }
""".replace("COUNT_TO_32", ", ".join(map(str, range(32))))


@unsanitized
@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_value_keeps_its_type_and_is_evaluated_once(krn, compiler):
    need(compiler)
    call(compiler, "-std=c11", *PICKY, krn.write("main.c", TYPES), *LIBKRN, "-o", "program", cwd=krn.folder)
    assert call(krn.folder / "program").stdout.splitlines() == [
        f"bool 1,int8 -128,int16 -3,int32 -4,int64 {-(2**63)},int64 -6,",
        "uint8 255,uint16 65535,uint32 4294967295,uint64 -1,uint64 7,uint64 4,",
        "float32 -0 0,float64 nan 0,float32 inf 0,complex64 1.5 2,complex128 0 1,",
        "kind 3 unnamed,kind 3 unnamed,kind 3 x,kind 4 unnamed,",
        "int32 0,",
        "int32 1,",
        "".join(f"int32 {number}," for number in range(32)),
    ]


@pytest.mark.parametrize("values", ["(float *)0", '"text"', ", ".join(["1"] * 33)], ids=["pointer", "text", "33"])
def test_what_is_no_argument_does_not_compile(values):
    source = f"#include <krn.h>\nvoid take(const krn_arg *, size_t);\nvoid give(void) {{ take(KRN_ARGS({values})); }}\n"
    assert "error" in refusal("cc", "-std=c11", *STRICT, "-fsyntax-only", "-x", "c", "-", input=source)


@pytest.mark.parametrize("standard", ["c99", "c11"])
def test_header_leaves_a_programs_own_names_alone(standard):
    source = "#include <krn.h>\ntypedef int bool;\nenum { false, true, I, complex };\n"
    call("cc", f"-std={standard}", *PICKY, "-fsyntax-only", "-x", "c", "-", input=source)


LAUNCHES = r"""
    #include <stdio.h>
    #include <krn.h>

    int main(void)
    {
        float numbers[] = {1, 2, 3};
        krn_error *error = NULL;
        krn_device *device = krn_open("auto", NULL, &error);
        krn_module *module = krn_load_file("saxpy.krn", NULL, &error);
        krn_array *x = krn_array_new(device, KRN_FLOAT32, 1, (int64_t[]){3}, &error), *y = NULL;
        krn_array_write(x, numbers, sizeof numbers, &error);
        krn_elementwise(device, NULL, "lambda a, b: a * b", KRN_ARGS(x, 1000.0f), &y, &error);
        krn_run(device, module, "saxpy", krn_automatic(), KRN_ARGS(100.0f, x, y), &error);
        krn_submit(device, module, "saxpy", krn_automatic(), KRN_ARGS(10.0f, x, y), &error);
        krn_launch *launch = krn_prepare(device, module, "saxpy", krn_automatic(), KRN_ARGS(0.0f, x, y), &error);
        krn_launch_set(launch, 0, KRN_ARG(1), &error);
        krn_start(launch, &error);
        krn_array_read(y, numbers, sizeof numbers, &error);
        printf("%g %g %g%s", numbers[0], numbers[1], numbers[2], krn_error_message(error));
    }
"""


@unsanitized
def test_each_call_that_takes_a_list_takes_the_macro(krn, device):
    krn.write("saxpy.krn", "@kernel\ndef saxpy(a, x, y):\n    y[grid(1)] += a * x[grid(1)]\n")
    call("cc", "-std=c11", *STRICT, krn.write("main.c", LAUNCHES), *LIBKRN, "-o", "program", cwd=krn.folder)
    assert output_on(device, krn.folder / "program") == ["1111 2222 3333"]


# Each is 0 if it is safe. The objects are NULL, since the first call has failed.
READINGS = """
    krn_array_shape(array)[0]
    krn_array_shape(array)[KRN_MAX_RANK - 1]
    krn_array_strides(array)[KRN_MAX_RANK - 1]
    krn_array_rank(array)
    strcmp(krn_type_name(krn_array_type(array)), "uint8")
    0 / krn_type_size(krn_array_type(array))
    krn_array_memory(array, NULL) != NULL
    strlen(krn_device_id(device)) + strlen(krn_device_name(device))
    krn_device_context(device) || krn_device_queue(device)
    krn_device_property(device, KRN_DEVICE_IS_GPU) + 1
    krn_kernel_count(module) + krn_kernel_line(module, 0)
    strlen(krn_kernel_name(module, 0))
    krn_kernel_name(module, 1) || krn_vectorized_name(module, 0)
    strlen(krn_launch_schedule(launch)) + krn_launch_writes(launch, 0)
    krn_tuning_count(tuning) + krn_tuning_seconds(tuning, 0)
    strlen(krn_tuning_schedule(tuning, krn_tuning_winner(tuning)))
    krn_tuning_failure(tuning, 0) != NULL
    strlen(krn_profile_at(profile, 0)->name) + strlen(krn_profile_at(profile, 0)->schedule)
    krn_profile_at(profile, 0)->count || krn_profile_at(profile, 1)
    strlen(krn_error_message(NULL)) + strlen(krn_error_part(NULL, 0, KRN_PART_HINT))
    krn_error_count(NULL) + krn_error_line(NULL, 0) + krn_error_column(NULL, 0)
""".strip().splitlines()
AFTER_AN_ERROR = r"""
    #include <stdio.h>
    #include <string.h>
    #include <krn.h>

    int main(void)
    {
        krn_error *error = NULL;
        krn_module *module = krn_load_file("missing.krn", NULL, &error);
        krn_device *device = krn_open("auto", NULL, &error);
        krn_array *array = krn_array_new(device, KRN_FLOAT32, 1, (int64_t[]){3}, &error);
        krn_launch *launch = krn_prepare(device, module, NULL, krn_automatic(), KRN_ARGS(array), &error);
        krn_tuning *tuning = krn_tune(launch, NULL, NULL, &error);
        krn_profile *profile = krn_profile_take(device, &error);
        READINGS
        return krn_error_status(error) != KRN_ERROR_FILE;
    }
""".replace("READINGS", "".join(f'printf("%d\\n", (int)({reading}));' for reading in READINGS))


@unsanitized
def test_accessors_are_safe_after_an_error(krn):
    call("cc", "-std=c11", *STRICT, krn.write("main.c", AFTER_AN_ERROR), *LIBKRN, "-o", "program", cwd=krn.folder)
    assert call(krn.folder / "program").stdout.split() == ["0"] * len(READINGS)
