#include "codegen/validate.h"

#include <stdio.h>
#include <string.h>

#include "support/arena.h"
#include "support/system.h"

/* ---- What NVRTC declares without any header ---- */

static const char cuda_language[] =
    "#define __global__ __attribute__((global))\n"
    "#define __device__ __attribute__((device))\n"
    "#define __host__ __attribute__((host))\n"
    "#define __shared__ __attribute__((shared))\n"
    "#define __constant__ __attribute__((constant))\n"
    "#define __forceinline__ inline __attribute__((always_inline))\n"
    "#define __noinline__ __attribute__((noinline))\n"
    "#define __align__(bytes) __attribute__((aligned(bytes)))\n"
    "#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))\n"
    "#define __grid_constant__\n"
    "typedef __SIZE_TYPE__ size_t;\n"
    "typedef __PTRDIFF_TYPE__ ptrdiff_t;\n"
    "#define KRN_U unsigned\n"
    "#define KRN_LL long long\n"
    "#define KRN_ULL unsigned long long\n"
    "#define KRN_VECTORS(name, T) \\\n"
    "  struct name##1 { T x; }; __device__ name##1 make_##name##1(T); \\\n"
    "  struct __align__(2 * sizeof(T)) name##2 { T x, y; }; __device__ name##2 make_##name##2(T, T); \\\n"
    "  struct name##3 { T x, y, z; }; __device__ name##3 make_##name##3(T, T, T); \\\n"
    "  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \\\n"
    "  __device__ name##4 make_##name##4(T, T, T, T);\n"
    "KRN_VECTORS(char, signed char) KRN_VECTORS(uchar, unsigned char) KRN_VECTORS(short, short)\n"
    "KRN_VECTORS(ushort, unsigned short) KRN_VECTORS(int, int) KRN_VECTORS(uint, unsigned) KRN_VECTORS(long, long)\n"
    "KRN_VECTORS(ulong, unsigned long) KRN_VECTORS(longlong, KRN_LL) KRN_VECTORS(ulonglong, KRN_ULL)\n"
    "KRN_VECTORS(float, float) KRN_VECTORS(double, double)\n"
    "struct dim3 { unsigned x, y, z; };\n"
    "extern const __device__ uint3 threadIdx, blockIdx;\n"
    "extern const __device__ dim3 blockDim, gridDim;\n"
    "extern const __device__ int warpSize;\n"
    "extern \"C\" __device__ int printf(const char *, ...);\n"
    "extern \"C\" __device__ void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);\n"
    "template <class T> __device__ T __ldg(const T *);\n"
    "template <class T> __device__ T __ldca(const T *);\n"
    "template <class T> __device__ T __ldcg(const T *);\n"
    "template <class T> __device__ T __ldcs(const T *);\n"
    "template <class T> __device__ T __ldlu(const T *);\n"
    "template <class T> __device__ T __ldcv(const T *);\n"
    "template <class T> __device__ void __stwb(T *, T);\n"
    "template <class T> __device__ void __stcg(T *, T);\n"
    "template <class T> __device__ void __stcs(T *, T);\n"
    "template <class T> __device__ void __stwt(T *, T);\n";

static const char cuda_math[] =
    "#define KRN_MATH(R, name, ...) \\\n"
    "  namespace krn_single { typedef float T; __device__ R name##f(__VA_ARGS__), name(__VA_ARGS__); } \\\n"
    "  namespace krn_double { typedef double T; __device__ R name(__VA_ARGS__); } \\\n"
    "  using krn_single::name##f; using krn_single::name; using krn_double::name;\n"
    "#define KRN_1(name) KRN_MATH(T, name, T)\n"
    "#define KRN_2(name) KRN_MATH(T, name, T, T)\n"
    "KRN_1(acos) KRN_1(acosh) KRN_1(asin) KRN_1(asinh) KRN_1(atan) KRN_1(atanh) KRN_1(cbrt) KRN_1(ceil) KRN_1(cos)\n"
    "KRN_1(cosh) KRN_1(cospi) KRN_1(cyl_bessel_i0) KRN_1(cyl_bessel_i1) KRN_1(erf) KRN_1(erfc) KRN_1(erfcinv)\n"
    "KRN_1(erfcx) KRN_1(erfinv) KRN_1(exp) KRN_1(exp10) KRN_1(exp2) KRN_1(expm1) KRN_1(fabs) KRN_1(floor) KRN_1(j0)\n"
    "KRN_1(j1) KRN_1(lgamma) KRN_1(log) KRN_1(log10) KRN_1(log1p) KRN_1(log2) KRN_1(logb) KRN_1(nearbyint)\n"
    "KRN_1(normcdf) KRN_1(normcdfinv) KRN_1(rcbrt) KRN_1(rint) KRN_1(round) KRN_1(rsqrt) KRN_1(sin) KRN_1(sinh)\n"
    "KRN_1(sinpi) KRN_1(sqrt) KRN_1(tan) KRN_1(tanh) KRN_1(tgamma) KRN_1(trunc) KRN_1(y0) KRN_1(y1)\n"
    "KRN_2(atan2) KRN_2(copysign) KRN_2(fdim) KRN_2(fmax) KRN_2(fmin) KRN_2(fmod) KRN_2(hypot) KRN_2(nextafter)\n"
    "KRN_2(pow) KRN_2(remainder) KRN_2(rhypot)\n"
    "KRN_MATH(T, fma, T, T, T) KRN_MATH(T, norm3d, T, T, T) KRN_MATH(T, rnorm3d, T, T, T)\n"
    "KRN_MATH(T, norm4d, T, T, T, T) KRN_MATH(T, rnorm4d, T, T, T, T) KRN_MATH(T, norm, int, const T *)\n"
    "KRN_MATH(T, rnorm, int, const T *) KRN_MATH(T, frexp, T, int *) KRN_MATH(T, ldexp, T, int)\n"
    "KRN_MATH(T, scalbn, T, int) KRN_MATH(T, scalbln, T, long) KRN_MATH(T, modf, T, T *)\n"
    "KRN_MATH(T, remquo, T, T, int *) KRN_MATH(T, jn, int, T) KRN_MATH(T, yn, int, T) KRN_MATH(int, ilogb, T)\n"
    "KRN_MATH(long, lrint, T) KRN_MATH(long, lround, T) KRN_MATH(KRN_LL, llrint, T) KRN_MATH(KRN_LL, llround, T)\n"
    "KRN_MATH(void, sincos, T, T *, T *) KRN_MATH(void, sincospi, T, T *, T *)\n"
    "#define KRN_TESTS(T) __device__ bool isnan(T), isinf(T), isfinite(T), signbit(T); __device__ T pow(T, int);\n"
    "KRN_TESTS(float) KRN_TESTS(double)\n"
    "__device__ double nan(const char *);\n"
    "__device__ float nanf(const char *), fdividef(float, float), __fdividef(float, float), __powf(float, float),\n"
    "  __expf(float), __exp10f(float), __logf(float), __log2f(float), __log10f(float), __sinf(float), __cosf(float),\n"
    "  __tanf(float), __tanhf(float), __saturatef(float), __frsqrt_rn(float);\n"
    "__device__ void __sincosf(float, float *, float *);\n"
    "#define KRN_ROUNDED(R, name, ...) \\\n"
    "  __device__ R name##_rn(__VA_ARGS__), name##_rz(__VA_ARGS__), name##_ru(__VA_ARGS__), name##_rd(__VA_ARGS__);\n"
    "#define KRN_ARITHMETIC(T, p) KRN_ROUNDED(T, p##add, T, T) KRN_ROUNDED(T, p##sub, T, T) \\\n"
    "  KRN_ROUNDED(T, p##mul, T, T) KRN_ROUNDED(T, p##div, T, T) KRN_ROUNDED(T, p##rcp, T) KRN_ROUNDED(T, p##sqrt, T)\n"
    "KRN_ARITHMETIC(float, __f) KRN_ARITHMETIC(double, __d) KRN_ROUNDED(float, __double2float, double)\n"
    "KRN_ROUNDED(float, __fmaf, float, float, float) KRN_ROUNDED(double, __fma, double, double, double)\n"
    "#define KRN_CONVERT(T, name) KRN_ROUNDED(T, __float2##name, float) KRN_ROUNDED(T, __double2##name, double) \\\n"
    "  KRN_ROUNDED(float, __##name##2float, T) KRN_ROUNDED(double, __##name##2double, T)\n"
    "KRN_CONVERT(int, int) KRN_CONVERT(KRN_U, uint) KRN_CONVERT(KRN_LL, ll) KRN_CONVERT(KRN_ULL, ull)\n";

static const char cuda_intrinsics[] =
    "#define KRN_ORDER(T) __device__ T min(T, T), max(T, T);\n"
    "#define KRN_SIGNED(T) KRN_ORDER(T) __device__ T abs(T);\n"
    "#define KRN_MIXED(S, U) KRN_SIGNED(S) KRN_ORDER(U) __device__ U min(S, U), min(U, S), max(S, U), max(U, S);\n"
    "KRN_MIXED(int, KRN_U) KRN_MIXED(long, unsigned long) KRN_MIXED(KRN_LL, KRN_ULL)\n"
    "KRN_SIGNED(float) KRN_SIGNED(double)\n"
    "__device__ double min(float, double), min(double, float), max(float, double), max(double, float);\n"
    "__device__ long labs(long);\n"
    "__device__ int __popc(KRN_U), __popcll(KRN_ULL), __clz(int), __clzll(KRN_LL), __ffs(int), __ffsll(KRN_LL),\n"
    "  __mulhi(int, int), __mul24(int, int), __float_as_int(float), __double2hiint(double), __double2loint(double),\n"
    "  __syncthreads_count(int), __syncthreads_and(int), __syncthreads_or(int), __all_sync(KRN_U, int),\n"
    "  __any_sync(KRN_U, int), __uni_sync(KRN_U, int);\n"
    "__device__ KRN_U umin(KRN_U, KRN_U), umax(KRN_U, KRN_U), __brev(KRN_U), __umulhi(KRN_U, KRN_U),\n"
    "  __umul24(KRN_U, KRN_U), __byte_perm(KRN_U, KRN_U, KRN_U), __funnelshift_l(KRN_U, KRN_U, KRN_U),\n"
    "  __funnelshift_r(KRN_U, KRN_U, KRN_U), __float_as_uint(float), __ballot_sync(KRN_U, int), __activemask();\n"
    "__device__ KRN_LL llabs(KRN_LL), llmin(KRN_LL, KRN_LL), llmax(KRN_LL, KRN_LL), __mul64hi(KRN_LL, KRN_LL),\n"
    "  __double_as_longlong(double), clock64();\n"
    "__device__ KRN_ULL ullmin(KRN_ULL, KRN_ULL), ullmax(KRN_ULL, KRN_ULL), __brevll(KRN_ULL),\n"
    "  __umul64hi(KRN_ULL, KRN_ULL);\n"
    "__device__ float __int_as_float(int), __uint_as_float(KRN_U);\n"
    "__device__ double __longlong_as_double(KRN_LL), __hiloint2double(int, int);\n"
    "__device__ void __threadfence(), __threadfence_block(), __threadfence_system(), __syncwarp(KRN_U = ~0u),\n"
    "  __nanosleep(KRN_U), __trap();\n"
    "#define KRN_ATOMIC(T, name) \\\n"
    "  __device__ T atomic##name(T *, T), atomic##name##_block(T *, T), atomic##name##_system(T *, T);\n"
    "#define KRN_ATOMICS(T) KRN_ATOMIC(T, Min) KRN_ATOMIC(T, Max) KRN_ATOMIC(T, And) KRN_ATOMIC(T, Or) \\\n"
    "  KRN_ATOMIC(T, Xor)\n"
    "#define KRN_WORD_ATOMICS(T) KRN_ATOMICS(T) KRN_ATOMIC(T, Add) KRN_ATOMIC(T, Exch) \\\n"
    "  __device__ T atomicCAS(T *, T, T), atomicCAS_block(T *, T, T), atomicCAS_system(T *, T, T);\n"
    "KRN_WORD_ATOMICS(int) KRN_WORD_ATOMICS(KRN_U) KRN_WORD_ATOMICS(KRN_ULL) KRN_ATOMICS(KRN_LL)\n"
    "KRN_ATOMIC(int, Sub) KRN_ATOMIC(KRN_U, Sub) KRN_ATOMIC(KRN_U, Inc) KRN_ATOMIC(KRN_U, Dec)\n"
    "KRN_ATOMIC(float, Add) KRN_ATOMIC(float, Exch) KRN_ATOMIC(double, Add)\n"
    "__device__ unsigned short atomicCAS(unsigned short *, unsigned short, unsigned short);\n"
    "#define KRN_WARP(T) \\\n"
    "  __device__ T __shfl_sync(KRN_U, T, int, int = 32), __shfl_up_sync(KRN_U, T, KRN_U, int = 32), \\\n"
    "    __shfl_down_sync(KRN_U, T, KRN_U, int = 32), __shfl_xor_sync(KRN_U, T, int, int = 32); \\\n"
    "  __device__ KRN_U __match_any_sync(KRN_U, T), __match_all_sync(KRN_U, T, int *);\n"
    "KRN_WARP(int) KRN_WARP(KRN_U) KRN_WARP(long) KRN_WARP(unsigned long) KRN_WARP(KRN_LL) KRN_WARP(KRN_ULL)\n"
    "KRN_WARP(float) KRN_WARP(double)\n"
    "#define KRN_REDUCE(T, name) __device__ T __reduce_##name##_sync(KRN_U, T);\n"
    "KRN_REDUCE(int, add) KRN_REDUCE(int, min) KRN_REDUCE(int, max) KRN_REDUCE(KRN_U, add) KRN_REDUCE(KRN_U, min)\n"
    "KRN_REDUCE(KRN_U, max) KRN_REDUCE(KRN_U, and) KRN_REDUCE(KRN_U, or) KRN_REDUCE(KRN_U, xor)\n";

/* sm_75 is known to every version. The path that does not exist keeps an installed toolkit from being looked at. */
static const char *const cuda_options[] = {
    "-xcuda",     "-std=c++17", "--cuda-device-only",      "--cuda-gpu-arch=sm_75", "--cuda-path=/krn/no-toolkit",
    "-nocudainc", "-nocudalib", "-include/krn/language.h", "-include/krn/math.h",   "-include/krn/intrinsics.h",
};

/* With no target named, libclang finds its own OpenCL header. */
static const char *const opencl_options[] = {
    "-xcl",
    "-cl-std=CL1.2",
    "-Xclang",
    ("-cl-ext=-all,+cl_khr_fp64,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,"
     "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,"
     "+cl_khr_local_int32_extended_atomics,+cl_khr_byte_addressable_store"),
    "-Werror=implicit-function-declaration",
};

/* ---- libclang, whose C interface is the same in every version ---- */

struct clang_string {
    const void *data;
    unsigned flags;
};

struct clang_file {
    const char *name, *contents;
    unsigned long length;
};

enum { CLANG_SEVERITY_ERROR = 3, CLANG_SHOW_LINE_AND_COLUMN = 3, OLDEST_VERSION = 14, NEWEST_VERSION = 20 };

#define CLANG_FUNCTIONS(X) \
    X(void *, clang_createIndex, (int, int)) \
    X(void, clang_toggleCrashRecovery, (unsigned)) \
    X(int, clang_parseTranslationUnit2, \
      (void *, const char *, const char *const *, int, struct clang_file *, unsigned, unsigned, void **)) \
    X(void, clang_disposeTranslationUnit, (void *)) \
    X(unsigned, clang_getNumDiagnostics, (void *)) \
    X(void *, clang_getDiagnostic, (void *, unsigned)) \
    X(int, clang_getDiagnosticSeverity, (void *)) \
    X(struct clang_string, clang_formatDiagnostic, (void *, unsigned)) \
    X(void, clang_disposeDiagnostic, (void *)) \
    X(const char *, clang_getCString, (struct clang_string)) \
    X(void, clang_disposeString, (struct clang_string))

struct clang {
#define CLANG_MEMBER(result, name, parameters) result(*name) parameters;
    CLANG_FUNCTIONS(CLANG_MEMBER)
    void *index;      /* NULL if there is no libclang */
    struct lock lock; /* an index serves one thread at a time */
};

#define CLANG_ENTRY(result, name, parameters) {#name, offsetof(struct clang, name)},
static const struct entry_point entry_points[] = {CLANG_FUNCTIONS(CLANG_ENTRY)};

static struct startup startup = STARTUP_INITIAL;
static struct clang clang;

/* Debian's two spellings, then those of other systems. */
static void *open_version(int version)
{
    char names[4][48];
    snprintf(names[0], sizeof names[0], "libclang-%d.so.1", version);
    snprintf(names[1], sizeof names[1], "libclang-%d.so.%d", version, version);
    snprintf(names[2], sizeof names[2], "libclang.so.%d", version);
    snprintf(names[3], sizeof names[3], "libclang.so.%d.1", version);
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = system_library_open(names[i]);
    return library;
}

static bool load(void *unused)
{
    (void)unused;
    void *library = NULL;
    for (int version = NEWEST_VERSION; !library && version >= OLDEST_VERSION; version--)
        library = open_version(version);
    /* LLVM's own builds have kept this name since their interface last changed. */
    if (!library)
        library = system_library_open("libclang.so.13");
    if (!library || system_library_bind(library, entry_points, COUNT_OF(entry_points), &clang))
        return false;
    lock_create(&clang.lock);
    clang.index = clang.clang_createIndex(0, 0);
    /* A new index takes over the process's signal handlers, the host's and PoCL's too. This gives them back. */
    clang.clang_toggleCrashRecovery(0);
    return true;
}

static bool log_errors(void *unit, char *log, size_t log_size)
{
    bool found = false;
    for (unsigned i = 0; i < clang.clang_getNumDiagnostics(unit); i++) {
        void *diagnostic = clang.clang_getDiagnostic(unit, i);
        if (clang.clang_getDiagnosticSeverity(diagnostic) >= CLANG_SEVERITY_ERROR) {
            struct clang_string text = clang.clang_formatDiagnostic(diagnostic, CLANG_SHOW_LINE_AND_COLUMN);
            size_t used = strlen(log);
            snprintf(log + used, log_size - used, "%s%s", found ? "\n" : "", clang.clang_getCString(text));
            clang.clang_disposeString(text);
            found = true;
        }
        clang.clang_disposeDiagnostic(diagnostic);
    }
    return found;
}

static bool accepts(enum language language, const char *source, char *log, size_t log_size)
{
    bool is_cuda = language == LANGUAGE_CUDA;
    struct clang_file files[] = {
        {is_cuda ? "kernel.cu" : "kernel.cl", source, strlen(source)},
        {"/krn/language.h", cuda_language, sizeof cuda_language - 1},
        {"/krn/math.h", cuda_math, sizeof cuda_math - 1},
        {"/krn/intrinsics.h", cuda_intrinsics, sizeof cuda_intrinsics - 1},
    };
    void *unit = NULL;
    *log = '\0';
    if (clang.clang_parseTranslationUnit2(clang.index, files[0].name, is_cuda ? cuda_options : opencl_options,
                                          is_cuda ? (int)COUNT_OF(cuda_options) : (int)COUNT_OF(opencl_options), files,
                                          COUNT_OF(files), 0, &unit) != 0)
        return false;
    bool has_errors = log_errors(unit, log, log_size);
    clang.clang_disposeTranslationUnit(unit);
    return !has_errors;
}

enum validation validate_source(enum language language, const char *source, char *log, size_t log_size)
{
    if (!startup_run(&startup, load, NULL) || !clang.index)
        return VALIDATION_UNAVAILABLE;
    enum validation outcome = VALIDATION_PASSED;
    char unused[1];
    lock_acquire(&clang.lock);
    /* A libclang that refuses an empty file, as it does without its headers, is no judge. */
    if (!accepts(language, source, log, log_size))
        outcome = accepts(language, "", unused, sizeof unused) ? VALIDATION_FAILED : VALIDATION_UNAVAILABLE;
    lock_release(&clang.lock);
    return outcome;
}
