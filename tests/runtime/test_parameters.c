/* Arguments meet a hand-written kernel's parameters by name, and only where their types agree. */
#include "tests/runtime/harness.h"

/* One text for both languages, with a byte order mark and the line ends of Windows. */
static const char source[] =
    "\xEF\xBB\xBF"
    "#ifdef __OPENCL_VERSION__\r\n"
    "#define __global__ __kernel\r\n"
    "#define MEMORY __global\r\n"
    "#define __restrict__ restrict\r\n"
    "#else\r\n"
    "#define MEMORY\r\n"
    "#endif\r\n"
    "#define RESULT(name) \\\r\n"
    "    MEMORY int *__restrict__ name\r\n"
    "typedef float real;\r\n"
    "typedef float4 quad;\r\n"
    "typedef unsigned char byte;\r\n"
    "typedef struct { int count; float weight; } cell;\r\n"
    "__global__ void affine(RESULT(out), /* int out, */ MEMORY const int *in, int n, real a) { *out = *in * n + a; "
    "}\r\n"
    "__global__ void typed(MEMORY real *x, MEMORY quad *q, MEMORY float2 *z, byte b) { *x = q->w + z->y + b; }\r\n"
    "__global__ void loose(MEMORY int *in, MEMORY const int *out, int2 v) { *(MEMORY int *)out = *in + v.x * v.y; }\r\n"
    "__global__ void opaque(MEMORY void *anything, MEMORY cell *c, cell by_value) { c->count = by_value.count; }\r\n";

static krn_module *module;
static krn_array *out, *in;

static void run(const char *kernel, const krn_arg *args, size_t count)
{
    krn_run(device, module, kernel, krn_threads(1), args, count, &error);
}

static void start(void)
{
    module = krn_load_text(device_is_cuda() ? "own.cu" : "own.cl", source, strlen(source), NULL, &error);
    out = counting(device, 1);
    in = krn_array_new(device, KRN_INT32, 1, INTS(1), &error);
    krn_array_write(in, &(int32_t){10}, sizeof(int32_t), &error);
    assert_no_error();
}

static void end(void)
{
    FREE_ARRAYS(out, in);
    krn_module_free(module);
}

#define OUT krn_array_arg(out)
#define IN krn_array_arg(in)

TEST(arguments_are_bound_by_name)
{
    start();
    run("affine",
        ARGS(krn_named("a", krn_f32(3)), krn_named("in", IN), krn_named("n", krn_i32(2)), krn_named("out", OUT)));
    assert_elements(out, 23);
    run("affine", ARGS(OUT, IN, krn_named("a", krn_f32(1)), krn_named("n", krn_i32(4))));
    assert_elements(out, 41);
    assert_elements(in, 10);

    run("affine", ARGS(OUT, IN, krn_i32(1), krn_named("b", krn_f32(1))));
    assert_contains(krn_error_message(error), "its parameters are out, in, n, a");
    assert_error(KRN_ERROR_ARGUMENT, "'affine' has no parameter 'b'");
    run("affine", ARGS(OUT, IN, krn_i32(1), krn_named("n", krn_i32(1))));
    assert_error(KRN_ERROR_ARGUMENT, "argument 'n' of 'affine' is given twice");
    run("affine", ARGS(OUT, IN, krn_named("a", krn_f32(1))));
    assert_error(KRN_ERROR_ARGUMENT, "takes 4 arguments, but is given 3: 'n' is missing");
    run("affine", ARGS(OUT, IN, krn_i32(1), krn_f32(1), krn_f32(1)));
    assert_error(KRN_ERROR_ARGUMENT, "takes 4 arguments, but is given 5");
    end();
}

TEST(numbers_are_converted_where_they_fit)
{
    start();
    run("affine", ARGS(OUT, IN, krn_i64(-2), krn_untyped(KRN_FLOAT64, 5, 0)));
    assert_elements(out, -15);
    run("affine", ARGS(OUT, IN, krn_f64(3), krn_i64(7)));
    assert_elements(out, 37);

    /* These have the types of the launches above, so no compilation checks them. */
    run("affine", ARGS(OUT, IN, krn_i64((int64_t)1 << 31), krn_untyped(KRN_FLOAT64, 5, 0)));
    assert_error(KRN_ERROR_ARGUMENT, "argument 'n' of 'affine' is the int64 2147483648, which does not fit in int");
    run("affine", ARGS(OUT, IN, krn_i64(1), krn_untyped(KRN_FLOAT64, 1e300, 0)));
    assert_error(KRN_ERROR_ARGUMENT, "is the float64 1e+300, which does not fit in real (float32)");
    run("affine", ARGS(OUT, IN, krn_f64(0.5), krn_i64(7)));
    assert_error(KRN_ERROR_ARGUMENT, "is the float64 0.5, which does not fit in int");
    run("affine", ARGS(OUT, IN, krn_integer(KRN_UINT64, -1), krn_i64(7)));
    assert_error(KRN_ERROR_ARGUMENT, "is the uint64 18446744073709551615");
    end();
}

TEST(arrays_must_suit_their_pointers)
{
    start();
    run("affine", ARGS(OUT, krn_host(KRN_FLOAT32, &(float){1}, 1), krn_i32(1), krn_f32(1)));
    assert_error(KRN_ERROR_ARGUMENT,
                 "argument 'in' of 'affine' is an array of float32, but the kernel takes const int *");
    run("affine", ARGS(OUT, krn_i64(0), krn_i32(1), krn_f32(1)));
    assert_error(KRN_ERROR_ARGUMENT, "'in' of 'affine' is a number of type int64, but the kernel takes const int *");
    run("affine", ARGS(OUT, IN, IN, krn_f32(1)));
    assert_error(KRN_ERROR_ARGUMENT, "'n' of 'affine' is an array of int32, but the kernel takes int");

    int32_t stored = 0;
    krn_array *fixed = krn_array_read_only(in, &error);
    krn_launch *launch = krn_prepare(device, module, "affine", krn_threads(1),
                                     ARGS(OUT, krn_array_arg(fixed), krn_i32(1), krn_f32(1)), &error);
    assert_no_error();
    assert_true(krn_launch_writes(launch, 0) && !krn_launch_writes(launch, 1));
    run("loose", ARGS(krn_array_arg(fixed), krn_host(KRN_INT32, &stored, 1), krn_integer(KRN_UINT64, 0x300000002)));
    assert_no_error();
    assert_int_equal(stored, 10 + 2 * 3);
    krn_launch_free(launch);
    krn_array_free(fixed);
    end();
}

TEST(typedefs_and_vectors_are_seen_through)
{
    start();
    float x = 0, quad[] = {1, 2, 3, 4}, complex[] = {10, 20};
    krn_arg z = krn_host(KRN_COMPLEX64, complex, 1);
    run("typed", ARGS(krn_host_f32(&x, 1), krn_host_f32(quad, 4), z, krn_i64(200)));
    assert_no_error();
    assert_true(x == 224);
    run("typed", ARGS(krn_host_f32(&x, 1), krn_host_f32(quad, 4), z, krn_i64(-1)));
    assert_error(KRN_ERROR_ARGUMENT, "does not fit in byte (uint8)");
    run("typed", ARGS(OUT, krn_host_f32(quad, 4), z, krn_i64(1)));
    assert_error(KRN_ERROR_ARGUMENT, "is an array of int32, but the kernel takes real * (float32)");
    run("typed", ARGS(krn_host_f32(&x, 1), OUT, z, krn_i64(1)));
    assert_error(KRN_ERROR_ARGUMENT, "is an array of int32, but the kernel takes quad * (float32)");
    end();
}

TEST(what_cannot_be_known_to_be_wrong_is_accepted)
{
    start();
    int32_t cell[] = {0, 0};
    run("opaque", ARGS(IN, krn_host(KRN_INT32, cell, 2), krn_integer(KRN_UINT64, 6)));
    assert_no_error();
    assert_int_equal(cell[0], 6);
    run("opaque", ARGS(IN, krn_host(KRN_INT32, cell, 2), krn_i64(6)));
    assert_error(KRN_ERROR_ARGUMENT, "'by_value' of 'opaque' is a number of type int64, but the kernel takes cell");
    run("opaque", ARGS(IN, krn_host(KRN_INT32, cell, 2), krn_untyped(KRN_FLOAT64, 6, 0)));
    assert_error(KRN_ERROR_ARGUMENT, "'by_value' of 'opaque' is a number of type float64, but the kernel takes cell");
    end();
}

TEST(a_local_parameter_takes_the_shared_memory)
{
    static const char text[] = "kernel void k(local int *tile, global int *a) { *tile = 4; *a = *tile; }";
    if (device_is_cuda())
        SKIP("only OpenCL has local parameters");
    module = krn_load_text("own.cl", text, strlen(text), NULL, &error);
    out = counting(device, 1);
    in = NULL;
    run(NULL, ARGS(OUT));
    assert_error(KRN_ERROR_ARGUMENT, "has the local parameter 'tile', but the launch has no shared memory");
    krn_grid grid = krn_threads(1);
    grid.shared_bytes = 4;
    krn_run(device, module, NULL, grid, ARGS(OUT), &error);
    assert_elements(out, 4);
    end();
}

TEST(a_file_may_have_a_kernel_with_no_parameters)
{
    const char *text = device_is_cuda() ? "__global__ void idle() {}\n__global__ void k(int *a) { *a = 4; }"
                                        : "kernel void idle(void) {}\nkernel void k(global int *a) { *a = 4; }";
    module = krn_load_text(device_is_cuda() ? "own.cu" : "own.cl", text, strlen(text), NULL, &error);
    out = counting(device, 1);
    in = NULL;
    run("idle", NULL, 0);
    run("k", ARGS(OUT));
    assert_elements(out, 4);
    end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_bound_by_name),
        cmocka_unit_test(numbers_are_converted_where_they_fit),
        cmocka_unit_test(arrays_must_suit_their_pointers),
        cmocka_unit_test(typedefs_and_vectors_are_seen_through),
        cmocka_unit_test(what_cannot_be_known_to_be_wrong_is_accepted),
        cmocka_unit_test(a_local_parameter_takes_the_shared_memory),
        cmocka_unit_test(a_file_may_have_a_kernel_with_no_parameters),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
