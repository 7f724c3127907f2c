/* What the real NVRTC makes of hand-written CUDA C: its kernels' parameters, and its sized integers. It needs no GPU.
 */
#include "tests/runtime/harness.h"

#include "codegen/compiler.h"
#include "runtime/cuda/debug_info.h"
#include "runtime/cuda/nvrtc.h"
#include "support/text.h"

/* Each parameter as "name:spelling", then "*" for a pointer, "=" and its element type, and "!" if it is const. */
static void assert_signature(const char *source, const char *kernel, const char *expected)
{
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    /* NVRTC has another optimiser for its newest GPUs. */
    for (int architecture = 80; architecture <= 120; architecture += 40) {
        struct artifact artifact = {.target = *compiler_typical_target(LANGUAGE_CUDA),
                                    .kernel = kernel,
                                    .entry = kernel,
                                    .source = source,
                                    .place = {.file = "own.cu"},
                                    .handwritten = true};
        artifact.target.architecture = architecture;
        struct image image = {0};
        nvrtc_compile_for_reading(&artifact, NVRTC_ANY_DRIVER, &image, &error);
        assert_no_error();
        struct arena arena = {0};
        struct signature signature = {0};
        struct text text = {.arena = &arena};
        debug_info_read(&arena, image.data, image.entry, &signature);
        assert_true(signature.is_known);
        for (const struct declaration *each = signature.parameters; each < signature.parameters + signature.count;
             each++)
            text_format(&text, "%s%s:%s%s=%s%s", text.length ? " " : "", each->name ? each->name : "", each->spelling,
                        each->kind == PARAMETER_ARRAY ? "*" : "", each->type ? krn_type_name(each->type) : "?",
                        each->is_const ? "!" : "");
        assert_string_equal(text_string(&text), expected);
        arena_free(&arena);
        free(image.data);
    }
}

TEST(types_are_followed_through_typedefs_and_macros)
{
    assert_signature("#define IN(T, name) const T *__restrict__ name\n"
                     "typedef float real; typedef const double *reading; enum mode { ONE }; struct cell { int a; };\n"
                     "__global__ void k(IN(real, x), reading r, volatile float4 *v, float (*rows)[3], void *any,\n"
                     "                  int *const fixed, const int64_t n, bool, mode m, cell c, cell *cells) {}",
                     "k",
                     "x:real*=float32! r:double*=float64! v:float4*=float32 rows:float*=float32 any:void*=? "
                     "fixed:int*=int32 n:int64_t=int64 :bool=bool m:mode=int32 c:cell=? cells:cell*=?");
}

TEST(a_kernel_is_found_however_it_is_declared)
{
    static const char source[] = "#include <cuda_fp16.h>\n"
                                 "__device__ int helper(int other) { return other; }\n"
                                 "__global__ void early(int *, short);\n"
                                 "__global__ void early(int *a, short b) { { int inner = helper(b); *a = inner; } }\n"
                                 "namespace space { __global__ void k(half *h, __half2 *pairs) {} }\n"
                                 "template <class T> __global__ void generic(T *a, T b) { *a = b; }\n"
                                 "#define DEFINE(name) extern \"C\" __global__ void name(unsigned char *bytes) {}\n"
                                 "DEFINE(made)\n"
                                 "__global__ void none() {}\n";
    assert_signature(source, "early", "a:int*=int32 b:short=int16");
    assert_signature(source, "space::k", "h:half*=float16 pairs:__half2*=float16");
    assert_signature(source, "generic<double>", "a:double*=float64 b:double=float64");
    assert_signature(source, "made", "bytes:unsigned char*=uint8");
    assert_signature(source, "none", "");
}

TEST(ptx_that_says_nothing_leaves_the_signature_unknown)
{
    static const char *const texts[] = {
        "", ".section\t.debug_info\n{\n.b32 7\n}",
        ".section\t.debug_abbrev\n{\n.b8 1,46,1,3,99,0,0,0\n}\n.section\t.debug_info\n{\n.b64 0\n.b8 0,0,0,1,107\n}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct arena arena = {0};
        struct signature signature = {.is_known = true};
        debug_info_read(&arena, texts[i], "k", &signature);
        assert_false(signature.is_known);
        arena_free(&arena);
    }
}

static void emit(const char *head, const char *body)
{
    if (!nvrtc_is_installed())
        SKIP("NVRTC is not installed");
    struct arena arena = {0};
    const char *text = arena_format(&arena, "%s\n__global__ void k(int32_t *a, uint64_t n)\n{\n%s\n}\n", head, body);
    krn_module *module = krn_load_text("own.cu", text, strlen(text), NULL, &error);
    krn_text_free(krn_emit(NULL, module, "k", "ptx", NULL, NULL, 0, &error));
    krn_module_free(module);
    arena_free(&arena);
}

TEST(sized_integers_are_declared)
{
    static const char *const cases[][2] = {
        {"", "*a = (int8_t)n + (uintptr_t)a;"},
        {"#include <stdint.h>", "static_assert(INT8_MIN == -128 && UINT64_C(1) << 63 > INT64_MAX, \"\");"},
        {"#include <cstdint>", "*a = (std::uint16_t)n + INT32_MAX;"},
        {"#include <cstdint>\ntypedef unsigned long long uint64_t;", "atomicAdd((uint64_t *)a, n);"},
        {"typedef int int32_t; using int64_t = long long; typedef char int8_t;", ""},
        {"#define uint64_t unsigned long long", "atomicAdd((uint64_t *)a, n);"},
        {"namespace own { typedef unsigned long long uint64_t; } using namespace own;", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        emit(cases[i][0], cases[i][1]);
        assert_no_error();
    }
}

TEST(an_error_keeps_its_line)
{
    emit("#include <stdint.h>\ntypedef unsigned long long uint64_t;", "oops;");
    assert_null(strstr(krn_error_message(error), "redeclaration"));
    assert_error(KRN_ERROR_SOURCE, "own.cu(5): error: identifier \"oops\" is undefined");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_followed_through_typedefs_and_macros),
        cmocka_unit_test(a_kernel_is_found_however_it_is_declared),
        cmocka_unit_test(ptx_that_says_nothing_leaves_the_signature_unknown),
        cmocka_unit_test(sized_integers_are_declared),
        cmocka_unit_test(an_error_keeps_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
