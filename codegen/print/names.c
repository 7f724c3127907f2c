/* The user's names, changed only where C would refuse or misread them. */
#include <stdlib.h>

#include "codegen/print/printer.h"

/* Keywords, macros, and whatever the printer itself may write inside a function. */
static const char reserved[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const consteval "
    "constexpr constinit const_cast continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator "
    "or or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename typeof "
    "union unsigned using virtual void volatile while xor xor_eq kernel global local constant generic read_only "
    "write_only read_write pipe uniform vec_step half quad uchar ushort uint ulong complex imaginary linux unix i386 "
    "assert errno stdin stdout stderr offsetof defined threadIdx blockIdx blockDim gridDim warpSize printf min max abs "
    "llabs any select barrier mem_fence NULL NAN INFINITY MAXFLOAT EOF fault votes dynamic_shared kernel_exec "
    "sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin acos atan sinh cosh tanh "
    "asinh acosh atanh erf erfc tgamma lgamma fabs floor ceil trunc rint round logb pow atan2 hypot fmod remainder "
    "copysign nextafter fdim fmin fmax fma isnan isinf isfinite signbit ldexp popcount clz "
    "INTTYPE MAX_KERNEL_ARGS MAX_KERNEL_NAME_LENGTH MAX_WORK_DIM uintptr_t";

/* A local variable may hide these, but a function or a table may not share their names. */
static const char built_in[] =
    "main all abs_diff add_sat sub_sat hadd rhadd clamp mad mad24 mul24 mad_hi mad_sat mul_hi rotate upsample ctz "
    "degrees radians mix step smoothstep sign cross dot distance length normalize fast_distance fast_length "
    "fast_normalize bitselect shuffle shuffle2 prefetch acospi asinpi atanpi atan2pi tanpi fract frexp ilogb lgamma_r "
    "maxmag minmag modf nan pown powr remquo rootn sincos sincospi isequal isnotequal isgreater isgreaterequal isless "
    "islessequal islessgreater isnormal isordered isunordered norm rnorm norm3d norm4d rnorm3d rnorm4d normcdf "
    "normcdfinv erfinv erfcinv erfcx rcbrt rhypot j0 j1 jn y0 y1 yn scalbn scalbln lrint llrint lround llround "
    "nearbyint fdivide saturate labs umin umax llmin llmax ullmin ullmax clock clock64 malloc free memcpy memset std "
    "dim3 ballot syncthreads trap brkpt mulhi vprintf wait_group_events read_mem_fence write_mem_fence";

static const char *const reserved_prefixes[] = {
    "M_",         "FLT_",     "DBL_",  "HALF_",  "CL_",    "CLK_",       "INT_",        "UINT_",
    "LONG_",      "ULONG_",   "SHRT_", "USHRT_", "CHAR_",  "SCHAR_",     "UCHAR_",      "FP_",
    "HUGE_",      "CUDA",     "CU_",   "POCL_",  "LLVM_",  "CLANG_",     "cl_",         "cuda",
    "as_",        "convert_", "vload", "vstore", "get_",   "atomic",     "atom_",       "make_",
    "native_",    "half_",    "co_",   "krn_",   "async_", "read_image", "write_image", "work_group_",
    "sub_group_", "memory_",  "KRN_",  "IMG_",   "SPIR_",  "ATOMIC_"};

static bool is_vector_type(const char *name, size_t length)
{
    char stem[16] = {0};
    size_t letters = strcspn(name, "0123456789");
    memcpy(stem, name, letters < sizeof stem ? letters : 0);
    return letters < length && strtol(name + letters, NULL, 10) <= 16 &&
           text_in_words(stem, "char uchar short ushort int uint long ulong longlong ulonglong float double half bool");
}

static bool is_reserved(const char *name, bool at_file_scope)
{
    size_t length = strlen(name);
    if (length == 1)
        return false;
    if (text_in_words(name, reserved) || (at_file_scope && text_in_words(name, built_in)) ||
        is_vector_type(name, length) ||
        (length > 3 && text_equal(name + length - 2, "_t") &&
         (at_file_scope || text_in_words(name, "size_t wchar_t event_t sampler_t ptrdiff_t") ||
          text_after(name, "image") || text_after(name, "char"))))
        return true;
    char stem[16] = {0}; /* CUDA spells a float's function with an f after it */
    memcpy(stem, name, name[length - 1] == 'f' && length > 3 && length <= sizeof stem ? length - 1 : 0);
    return *stem && (text_in_words(stem, reserved) || (at_file_scope && text_in_words(stem, built_in)));
}

static bool has_reserved_prefix(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reserved_prefixes); i++)
        if (name[0] == reserved_prefixes[i][0] && text_after(name, reserved_prefixes[i]))
            return true;
    return false;
}

static bool is_letter(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

/* ASCII, with no underscore first or doubled, since those belong to the vendor. */
static const char *spell(struct arena *arena, const char *wanted)
{
    struct text text = {.arena = arena};
    for (const char *at = wanted; *at && text.length < 64; at++) {
        if (is_letter(*at) || (*at >= '0' && *at <= '9' && text.length))
            text_append(&text, at, 1);
        else if (*at & 0x80)
            text_format(&text, (*at & 0x40) || !text.length ? "u%02x" : "%02x", *at & 0xFF);
        else if (text.length && text.data[text.length - 1] != '_')
            text_add(&text, "_");
    }
    const char *name = text.length ? text_string(&text) : "unnamed";
    return has_reserved_prefix(name) ? arena_format(arena, "my_%s", name) : name;
}

/* In the map, a name that is in scope has the suffix to try next. */
static const char *claim(struct printer *printer, const char *name, bool at_file_scope, bool must_change)
{
    struct arena *arena = printer->arena;
    if ((at_file_scope || !map_get(&printer->taken, name)) && (must_change || is_reserved(name, at_file_scope)))
        name = arena_format(arena, "%s_", name);
    int *suffix = map_get(&printer->taken, name);
    for (const char *stem = name; suffix && map_get(&printer->taken, name);) {
        struct text numbered = {.arena = arena};
        text_add(&numbered, stem);
        text_add(&numbered, stem[strlen(stem) - 1] == '_' ? "" : "_");
        text_add_integer(&numbered, ++*suffix);
        name = text_string(&numbered);
    }
    map_put(arena, &printer->taken, name, NEW(arena, int));
    PUSH(arena, printer->in_scope, name);
    return name;
}

const char *names_claim(struct printer *printer, const char *wanted, bool at_file_scope)
{
    const char *name = spell(printer->arena, wanted);
    if (!at_file_scope)
        return claim(printer, name, false, c_library_has_constant(name));
    /* Standalone CUDA has a namespace, which only macros reach into. */
    bool is_beside_c_library = printer->is_cuda && !printer->kernel->request->has_launcher;
    return claim(printer, name, true, is_beside_c_library ? c_library_declares(name) : c_library_has_macro(name));
}

const char *names_claim_public(struct printer *printer, const char *wanted, bool at_file_scope)
{
    return claim(printer, spell(printer->arena, wanted), at_file_scope, false);
}

/* Programs find a kernel by its name. NVRTC and OpenCL have no C library, so there a kernel named `time` stays so. */
void names_claim_entry(struct printer *printer)
{
    const struct request *request = printer->kernel->request;
    const char *wanted = printer->kernel->entry->name;
    if (request->has_launcher && request->purpose == PURPOSE_GENERAL)
        wanted = arena_format(printer->arena, "%s_general", wanted);
    struct entry_names *entry = &printer->entry;
    entry->usual = (request->has_launcher ? names_claim : names_claim_public)(printer, wanted, true);
    entry->is_changed = !text_equal(entry->usual, wanted);
    if (printer->is_cuda && !request->has_launcher && c_library_refuses_function(entry->usual))
        entry->for_nvcc = names_claim(printer, entry->usual, true);
}

const char *names_begin_entry(struct printer *printer)
{
    const struct entry_names *entry = &printer->entry;
    if (!entry->for_nvcc)
        return entry->usual;
    text_format(printer->out, "#ifdef __CUDACC_RTC__\n#define %s(...) %s(__VA_ARGS__)\n#endif\n", entry->for_nvcc,
                entry->usual);
    return entry->for_nvcc;
}

void names_release(struct printer *printer, int count)
{
    while (printer->in_scope.count > count)
        map_put(printer->arena, &printer->taken, printer->in_scope.items[--printer->in_scope.count], NULL);
}

/* A question mark could start a trigraph. */
void print_escaped(struct text *text, const char *string, size_t length)
{
    for (const char *at = string; at < string + length; at++) {
        if (*at == '\n')
            text_add(text, "\\n");
        else if (*at == '"' || *at == '\\' || *at == '?')
            text_format(text, "\\%c", *at);
        else if (*at >= ' ' && *at <= '~')
            text_append(text, at, 1);
        else
            text_format(text, "\\%03o", *at & 0xFF);
    }
}
