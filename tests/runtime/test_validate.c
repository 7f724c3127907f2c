/* libclang as a judge of emitted source. NVRTC is the reference for what CUDA C may use. */
#include "tests/runtime/harness.h"

#include <signal.h>

#include "codegen/validate/validate.h"
#include "runtime/cuda/nvrtc.h"

static const char good_cuda[] =
    "__constant__ float table[2] = {1, 2};\n"
    "struct __align__(8) pair { int a, b; };\n"
    "static __device__ __forceinline__ float half_to_float(unsigned short bits) {\n"
    "    float value; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(value) : \"h\"(bits)); return value;\n"
    "}\n"
    "static __device__ __noinline__ double hard(double x) { return tgamma(x) + erfinv(x) + pow(x, 2) + j0(x); }\n"
    "extern \"C\" __global__ void __launch_bounds__(256, 2)\n"
    "k(float *__restrict__ f, double *d, int *i, unsigned *u, long long *l, unsigned long long *w) {\n"
    "    extern __shared__ __align__(16) unsigned char dynamic[];\n"
    "    __shared__ float tile[32];\n"
    "    size_t t = blockIdx.x * blockDim.x + threadIdx.y + gridDim.z + warpSize;\n"
    "    tile[t] = sqrtf(f[0]) + fmaf(f[1], f[2], table[1]) + rsqrtf(f[3]) + __expf(f[4]) + half_to_float(1);\n"
    "    __syncthreads(); __syncwarp(); __threadfence(); __threadfence_block(); __nanosleep(10);\n"
    "    i[0] = __syncthreads_count(1) + __syncthreads_and(1) + __syncthreads_or(1) + isnan(f[0]) + isinf(d[0]);\n"
    "    i[1] = __popc(u[0]) + __popcll(w[0]) + __clz(i[0]) + __clzll(l[0]) + __ffs(i[0]) + __ffsll(l[0]);\n"
    "    i[2] = min(i[0], 3) + abs(i[1]) + __mulhi(i[0], i[1]) + __float_as_int(f[0]) + __float2int_rn(f[0]);\n"
    "    w[1] = __brevll(w[0]) + __umul64hi(w[0], w[2]) + __brev(u[0]) + max(w[0], 1ull) + llabs(l[0]);\n"
    "    d[1] = hard(__longlong_as_double(__double_as_longlong(d[0]))) + ldexp(d[0], 2) + frexp(d[0], i);\n"
    "    sincosf(f[0], f + 1, f + 2); f[3] = __fmul_rn(f[0], __ldg(f + 9)) + __int_as_float(0x7f800000);\n"
    "    atomicAdd(f, 1.0f); atomicAdd(d, 1.0); atomicAdd(w, 1ull); atomicMin(l, 1ll); atomicInc(u, 9u);\n"
    "    atomicCAS(i, 0, 1); atomicCAS(w, 0ull, 1ull); atomicExch(f, 0.0f); atomicXor(u, 1u); atomicSub(i, 1);\n"
    "    d[2] = __shfl_sync(~0u, d[0], 0) + __shfl_down_sync(~0u, f[0], 1) + __shfl_xor_sync(~0u, l[0], 1, 16);\n"
    "    u[1] = __ballot_sync(~0u, 1) + __any_sync(~0u, 1) + __match_any_sync(~0u, i[0]) + __activemask();\n"
    "    float4 four = *(const float4 *)f; *(float2 *)f = make_float2(four.x, four.w);\n"
    "    *(uchar4 *)dynamic = make_uchar4(1, 2, 3, 4); *(longlong2 *)l = make_longlong2(1, 2);\n"
    "    static_assert(alignof(float4) == 16 && alignof(uchar4) == 4 && alignof(double2) == 16, \"\");\n"
    "    static_assert(sizeof(sqrt(1.0f)) == 4 && sizeof(min(1ll, 2ll)) == 8, \"\");\n"
    "    printf(\"%lld %f\\n\", l[0], tile[0]);\n"
    "}\n";

static const char *const bad_cuda[] = {
    "__global__ void k(long long *a) { atomicAdd(a, 1ll); }",
    "__global__ void k(int64_t *a) { }",
    "__global__ void k(float *a) { *a = INFINITY; }",
    "float helper() { return 1; } __global__ void k(float *a) { *a = helper(); }",
};

static enum validation judge(enum language language, const char *source)
{
    char log[2048] = "";
    enum validation outcome = validate_source(language, source, log, sizeof log);
    if (outcome == VALIDATION_UNAVAILABLE)
        SKIP("libclang is not installed");
    if (outcome == VALIDATION_FAILED)
        assert_contains(log, "error");
    return outcome;
}

static bool nvrtc_accepts(const char *source)
{
    struct artifact artifact = {.target = {.architecture = 80}, .kernel = "k", .entry = "k", .source = source};
    struct image image = {0};
    bool accepted = nvrtc_compile_for_device(&artifact, NVRTC_ANY_DRIVER, &image, NULL);
    free(image.data);
    return accepted;
}

static void on_signal(int number)
{
    (void)number;
}

/* It comes first, since libclang is set up once. */
TEST(the_hosts_signal_handlers_stay)
{
    struct sigaction own = {.sa_handler = on_signal}, before, after;
    sigaction(SIGFPE, &own, &before);
    judge(LANGUAGE_OPENCL, "");
    sigaction(SIGFPE, &before, &after);
    assert_true(after.sa_handler == on_signal);
}

TEST(libclang_judges_cuda)
{
    assert_int_equal(judge(LANGUAGE_CUDA, good_cuda), VALIDATION_PASSED);
    for (size_t i = 0; i < COUNT_OF(bad_cuda); i++)
        assert_int_equal(judge(LANGUAGE_CUDA, bad_cuda[i]), VALIDATION_FAILED);
}

TEST(nvrtc_judges_the_same)
{
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    assert_true(nvrtc_accepts(good_cuda));
    for (size_t i = 0; i < COUNT_OF(bad_cuda); i++)
        assert_false(nvrtc_accepts(bad_cuda[i]));
}

TEST(libclang_judges_opencl)
{
    assert_int_equal(judge(LANGUAGE_OPENCL,
                           "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                           "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
                           "__kernel void k(__global double *d, __global long *l, __global half *h) {\n"
                           "    __local int count;\n"
                           "    atomic_inc(&count); atom_add(l, 1L); barrier(CLK_LOCAL_MEM_FENCE);\n"
                           "    d[get_global_id(0)] = sqrt(d[1]) + vload_half(0, h);\n"
                           "    printf(\"%ld\\n\", l[0]);\n"
                           "}\n"),
                     VALIDATION_PASSED);
    const char *const bad[] = {"__kernel void k(bool flag) { }", "void helper(void) { __local int count; }",
                               "__kernel void k(__global float *a) { *a = sqrtf(*a); }"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(judge(LANGUAGE_OPENCL, bad[i]), VALIDATION_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hosts_signal_handlers_stay),
        cmocka_unit_test(libclang_judges_cuda),
        cmocka_unit_test(nvrtc_judges_the_same),
        cmocka_unit_test(libclang_judges_opencl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
