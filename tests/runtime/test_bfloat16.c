/* bfloat16 in arrays, arguments, operations and hand-written kernels. */
#include "tests/runtime/harness.h"

#include <math.h>

#include "runtime/arrays/dlpack.h"

/* For a number that the type holds. */
static uint16_t bits_of(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (uint16_t)(bits >> 16);
}

#define FLOATS(...) (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__}))

static krn_array *array_of(const float *numbers, size_t count)
{
    uint16_t bits[8];
    for (size_t i = 0; i < count; i++)
        bits[i] = bits_of(numbers[i]);
    krn_array *array = krn_array_new(device, KRN_BFLOAT16, 1, INTS((int64_t)count), &error);
    krn_array_write(array, bits, sizeof *bits * count, &error);
    return array;
}

/* Frees the array. */
static void expect(krn_array *array, const float *numbers, size_t count)
{
    uint16_t bits[8];
    krn_array_read(array, bits, sizeof *bits * count, &error);
    assert_no_error();
    assert_int_equal(krn_array_type(array), KRN_BFLOAT16);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(bits[i], bits_of(numbers[i]));
    krn_array_free(array);
}

TEST(a_kernel_takes_arrays_and_numbers)
{
    krn_module *module = load("@kernel\ndef scale(a, by):\n    a[grid(1)] *= by\n");
    krn_array *array = array_of(FLOATS(1, -3, 0x1p100F));
    /* The factor rounds to 256. */
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(array), krn_floating(KRN_BFLOAT16, 256.9, 0)),
            &error);
    expect(array, FLOATS(256, -768, 0x1p108F));
    krn_module_free(module);
}

TEST(dlpack_has_its_own_code)
{
    krn_array *array = array_of(FLOATS(1.5F));
    struct DLManagedTensorVersioned *tensor = krn_array_to_dlpack(array, &error);
    assert_no_error();
    assert_true(tensor->code == 4 && tensor->bits == 16);
    expect(krn_array_from_dlpack(device, tensor, &error), FLOATS(1.5F));
    krn_array_free(array);
}

/* The two largest numbers have the bits of a float16's NaN. */
TEST(sorts_know_its_infinity)
{
    krn_array *array = array_of(FLOATS(NAN, INFINITY, 0x1p127F, -0x1p126F, 0x1p125F, 1)), *out = NULL;
    krn_sort(device, array, 0, &out, &error);
    expect(out, FLOATS(-0x1p126F, 1, 0x1p125F, 0x1p127F, INFINITY, NAN));
    krn_array_free(array);
}

TEST(folds_and_copies_keep_its_values)
{
    krn_array *array = array_of(FLOATS(1, -0.5F, 0x1p20F, -0x1p20F)), *out[5] = {0}, *indices = counting(device, 2);
    krn_reduce(device, NULL, "max", array, 0, NULL, &out[0], &error);
    expect(out[0], FLOATS(0x1p20F));
    krn_scan(device, NULL, "min", array, 0, &out[1], &error);
    expect(out[1], FLOATS(1, -0.5F, -0.5F, -0x1p20F));
    krn_gather(device, array, indices, 0, &out[2], &error);
    expect(out[2], FLOATS(1, -0.5F));
    krn_elementwise(device, NULL, "abs", ARGS(krn_array_arg(array)), &out[3], &error);
    expect(out[3], FLOATS(1, 0.5F, 0x1p20F, 0x1p20F));
    out[4] = krn_array_new(device, KRN_INT32, 0, NULL, &error);
    krn_argmin(device, array, 0, &out[4], &error);
    assert_elements(out[4], 3);

    /* float16 has the same size, and other bits. */
    krn_array *halves = krn_array_new(device, KRN_FLOAT16, 1, INTS(4), &error);
    krn_assign(device, halves, krn_array_arg(array), &error);
    krn_assign(device, array, krn_array_arg(halves), &error);
    expect(array, FLOATS(1, -0.5F, INFINITY, -INFINITY));
    FREE_ARRAYS(out[4], indices, halves);
}

TEST(a_strided_copy_keeps_the_payload_of_a_nan)
{
    uint16_t bits[] = {0x7F81, 0, 0xFFC3, 0};
    krn_array *array = krn_array_new(device, KRN_BFLOAT16, 1, INTS(4), &error), *view = view_1d(array, 2, 2, -2);
    krn_array_write(array, bits, sizeof bits, &error);
    krn_array *copy = krn_array_copy(device, view, &error);
    krn_array_read(copy, bits, 2 * sizeof *bits, &error);
    assert_no_error();
    assert_true(bits[0] == 0xFFC3 && bits[1] == 0x7F81);
    FREE_ARRAYS(array, view, copy);
}

/* NVRTC has cuda_bf16.h only with a toolkit, so the test declares a struct of that name. */
TEST(a_handwritten_kernel_takes_it)
{
    bool is_cuda = device_is_cuda();
    const char *text =
        is_cuda ? "struct __nv_bfloat16 { unsigned short bits; };\n"
                  "extern \"C\" __global__ void k(__nv_bfloat16 *a, __nv_bfloat16 x) { a[1] = a[0]; a[0] = x; }"
                : "kernel void k(global ushort *a, float x) { a[1] = a[0]; a[0] = as_uint(x) >> 16; }";
    krn_module *module = krn_load_text(is_cuda ? "k.cu" : "k.cl", text, strlen(text), NULL, &error);
    krn_array *array = array_of(FLOATS(0, 0));
    krn_run(device, module, "k", krn_threads(1), ARGS(krn_array_arg(array), krn_untyped(KRN_FLOAT64, -2.5, 0)), &error);
    krn_arg three = is_cuda ? krn_integer(KRN_UINT16, bits_of(3)) : krn_floating(KRN_BFLOAT16, 3, 0);
    krn_run(device, module, "k", krn_threads(1), ARGS(krn_array_arg(array), three), &error);
    expect(array, FLOATS(3, -2.5F));
    krn_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_takes_arrays_and_numbers),
        cmocka_unit_test(dlpack_has_its_own_code),
        cmocka_unit_test(sorts_know_its_infinity),
        cmocka_unit_test(folds_and_copies_keep_its_values),
        cmocka_unit_test(a_strided_copy_keeps_the_payload_of_a_nan),
        cmocka_unit_test(a_handwritten_kernel_takes_it),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
