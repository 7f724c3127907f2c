/* CUDA C and OpenCL C through the same API. */
#include "tests/runtime/harness.h"

static const char cuda[] = "// __global__ void commented(int *a) {}\n"
                           "#include <cuda_fp16.h>\n"
                           "__global__ void __launch_bounds__(256) scale(int *a, int factor, double shift)\n"
                           "{\n"
                           "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                           "    a[i] = a[i] * factor + (int)__half2float(__float2half(shift));\n"
                           "}\n"
                           "extern \"C\" __global__ void reverse(int *a)\n"
                           "{\n"
                           "    extern __shared__ int tile[];\n"
                           "    tile[threadIdx.x] = a[threadIdx.x];\n"
                           "    __syncthreads();\n"
                           "    a[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];\n"
                           "}\n";

static const char opencl[] =
    "/* __kernel void commented(int a) {} */\n"
    "#define SHIFT(x) (int)(x)\n"
    "__kernel __attribute__((vec_type_hint(int))) void scale(__global int *a, int factor, double shift)\n"
    "{\n"
    "    a[get_global_id(0)] = a[get_global_id(0)] * factor + SHIFT(shift);\n"
    "}\n"
    "kernel void reverse(global int *a, local int *tile)\n"
    "{\n"
    "    tile[get_local_id(0)] = a[get_local_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    a[get_local_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];\n"
    "}\n";

static krn_module *load_as(bool is_cuda, const char *text)
{
    text = text ? text : is_cuda ? cuda : opencl;
    return krn_load_text(is_cuda ? "own.cu" : "own.cl", text, strlen(text), NULL, &error);
}

TEST(kernels_are_listed_and_launched)
{
    krn_module *module = load_as(device_is_cuda(), NULL);
    assert_int_equal(krn_kernel_count(module), 2);
    assert_string_equal(krn_kernel_name(module, 0), "scale");
    assert_string_equal(krn_kernel_name(module, 1), "reverse");
    assert_int_equal(krn_kernel_line(module, 0), 3);

    /* Exactly 259 threads run, though that is no whole number of usual blocks. */
    krn_array *a = counting(device, 262), *end = view_1d(a, 257, 4, 1), *start = view_1d(a, 0, 3, 1);
    krn_run(device, module, "scale", krn_threads(259), ARGS(krn_array_arg(a), krn_i32(2), krn_f64(1)), &error);
    assert_elements(end, 515, 517, 259, 260);
    krn_grid grid = krn_blocks(1, 3);
    grid.shared_bytes = 12;
    krn_run(device, module, "reverse", grid, ARGS(krn_array_arg(a)), &error);
    assert_elements(start, 5, 3, 1);

    int32_t host[] = {1, 2};
    krn_run(device, module, "scale", krn_threads(2), ARGS(krn_host(KRN_INT32, host, 2), krn_i32(3), krn_f64(0)),
            &error);
    assert_true(host[0] == 3 && host[1] == 6);
    krn_run(device, module, "scale", krn_threads(1), ARGS(krn_array_arg(end), krn_i32(0), krn_f64(9)), &error);
    if (device_is_cuda())
        assert_elements(end, 9, 517, 259, 260);
    else
        assert_error(KRN_ERROR_ARGUMENT, "argument 1 of a hand-written kernel does not start its buffer");
    FREE_ARRAYS(a, end, start);
    krn_module_free(module);
}

TEST(only_real_kernels_are_listed)
{
    krn_module *module = load_as(false, "#define UNUSED \\\r\n    kernel void hidden() {}\r\n"
                                        "constant char quote = '\"';\r\n"
                                        "kernel void shown() {}\r\n");
    assert_int_equal(krn_kernel_count(module), 1);
    assert_string_equal(krn_kernel_name(module, 0), "shown");
    assert_int_equal(krn_kernel_line(module, 0), 4);
    krn_module_free(module);
}

TEST(wrong_arguments_never_reach_the_device)
{
    krn_module *module = load_as(device_is_cuda(), NULL);
    krn_array *a = counting(device, 2);
    krn_run(device, module, "scale", krn_threads(2), ARGS(krn_array_arg(a), krn_i32(2)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "'scale' takes 3 arguments, but is given 2");
    krn_run(device, module, "scale", krn_threads(2), ARGS(krn_array_arg(a), krn_f64(2.5), krn_f64(0)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'factor' of 'scale' is the float64 2.5, which does not fit in int");
    krn_run(device, module, "scale", krn_threads(2), ARGS(krn_i32(5), krn_i32(2), krn_f64(0)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'a' of 'scale' is a number of type int32, but the kernel takes int *");
    krn_run(device, module, "scale", krn_automatic(), ARGS(krn_array_arg(a), krn_i32(2), krn_f64(0)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "no size rule");
    krn_run(device, module, NULL, krn_threads(2), NULL, 0, &error);
    assert_error(KRN_ERROR_ARGUMENT, "has 2 kernels, so name one");
    krn_run(device, module, "missing", krn_threads(2), NULL, 0, &error);
    assert_error(KRN_ERROR_SOURCE, "'missing'");
    krn_elementwise(device, module, "abs", ARGS(krn_array_arg(a)), &a, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the module is hand-written");
    assert_elements(a, 0, 1);
    krn_array_free(a);
    krn_module_free(module);
}

TEST(the_vendors_errors_are_the_users)
{
    krn_module *wrong = load_as(!device_is_cuda(), NULL);
    krn_run(device, wrong, "reverse", krn_threads(1), NULL, 0, &error);
    assert_error(KRN_ERROR_UNSUPPORTED, "open the device as");
    krn_module *broken =
        load_as(device_is_cuda(), device_is_cuda() ? "__global__ void k() { oops; }" : "kernel void k() { oops; }");
    krn_run(device, broken, NULL, krn_threads(1), NULL, 0, &error);
    assert_error(KRN_ERROR_SOURCE, "oops");
    krn_module_free(wrong);
    krn_module_free(broken);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_listed_and_launched),
        cmocka_unit_test(only_real_kernels_are_listed),
        cmocka_unit_test(wrong_arguments_never_reach_the_device),
        cmocka_unit_test(the_vendors_errors_are_the_users),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
