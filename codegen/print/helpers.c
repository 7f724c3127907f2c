/* The functions that emitted code may need. In their text, $N is the function's name, $T its type, $U the unsigned type
 * of that size, and $S the address space. */
#include "codegen/print/printer.h"

/* To the nearest, and a tie to the even one. A NaN's carry could reach the sign, and its upper half may be an infinity.
 */
#define ROUND_TO_BFLOAT \
    "    bits = (bits << 1 > 0xFF000000U ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16 & 1)) & 0xFFFF0000U;\n"

/* The integer helpers have no branches, so that they serve vectors too. */
static const struct {
    const char *name, *both, *cuda, *opencl;
} helpers[] = {
    {.name = "wrap",
     .both = "$T $N($T index, $T extent)\n{\n"
             "    return index < 0 ? index + extent : index;\n}\n"},
    {.name = "magnitude",
     .cuda = "$T $N($T a)\n{\n    return a < 0 ? -($U)a : a;\n}\n",
     .opencl = "$T $N($T a)\n{\n    return as_$T(abs(a));\n}\n"},
    {.name = "floor_divide",
     .both = "$T $N($T a, $T b)\n{\n"
             "    $T safe = b == 0 || b == -1 ? $1 : b, quotient = a / safe;\n"
             "    quotient = quotient * safe != a && (a ^ b) < 0 ? quotient - 1 : quotient;\n"
             "    return b == 0 ? b : b == -1 ? $A(0 - $B(a)) : quotient;\n}\n"},
    {.name = "modulo",
     .both = "$T $N($T a, $T b)\n{\n"
             "    $T rest = a % (b == 0 || b == -1 ? $1 : b);\n"
             "    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;\n}\n"},
    {.name = "unsigned_floor_divide",
     .both = "$T $N($T a, $T b)\n{\n    return b == 0 ? b : a / (b == 0 ? $1 : b);\n}\n"},
    {.name = "unsigned_modulo", .both = "$T $N($T a, $T b)\n{\n    return a % (b == 0 ? $1 : b);\n}\n"},
    /* For a CPU. Its driver's fma is a call to a library, and is very slow where the processor has no such instruction.
     */
    {.name = "fma", .opencl = "$T $N($T a, $T b, $T c)\n{\n#pragma OPENCL FP_CONTRACT ON\n    return a * b + c;\n}\n"},
    /* For a CPU, whose fmin and fmax choose between 0.0 and -0.0 as the code around them suits the compiler. */
    {.name = "min", .opencl = "$T $N($T a, $T b)\n{\n    return (b < a) | (a != a) ? b : a;\n}\n"},
    {.name = "max", .opencl = "$T $N($T a, $T b)\n{\n    return (b > a) | (a != a) ? b : a;\n}\n"},
    {.name = "from_half",
     .cuda = "float $N(unsigned short bits)\n{\n    float value;\n"
             "    asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(value) : \"h\"(bits));\n    return value;\n}\n",
     .opencl = "float $N(ushort bits)\n{\n    return vload_half(0, (const half *)&bits);\n}\n"},
    /* Without the mov, NVRTC 12.9 and 13.0 store the number's value where its low byte is asked for. */
    {.name = "to_half",
     .cuda = "unsigned short $N($T value)\n{\n    unsigned short bits;\n"
             "    asm(\"{ .reg .f16 h; cvt.rn.f16.f$W h, %1; mov.b16 %0, h; }\" : \"=h\"(bits) : \"$R\"(value));\n"
             "    return bits;\n}\n",
     .opencl = "ushort $N($T value)\n{\n    ushort bits;\n    vstore_half_rte(value, 0, (half *)&bits);\n    return "
               "bits;\n}\n"},
    /* A bfloat16 is the upper half of the float that holds it. */
    {.name = "from_bfloat",
     .cuda = "float $N(unsigned short bits)\n{\n    return __uint_as_float((unsigned)bits << 16);\n}\n",
     .opencl = "float $N(ushort bits)\n{\n    return as_float((uint)bits << 16);\n}\n"},
    {.name = "bfloat_bits",
     .cuda = "unsigned short $N(float value)\n{\n    return __float_as_uint(value) >> 16;\n}\n",
     .opencl = "ushort $N(float value)\n{\n    return as_uint(value) >> 16;\n}\n"},
    {.name = "to_bfloat",
     .cuda = "unsigned short $N($T value)\n{\n    return __float_as_uint($E(value)) >> 16;\n}\n",
     .opencl = "ushort $N($T value)\n{\n    return as_uint($E(value)) >> 16;\n}\n"},
    /* The instruction converts two floats, and a zero in the lower half leaves the float that holds the other. */
    {.name = "round_bfloat",
     .cuda = "float $N(float value)\n{\n    unsigned bits = __float_as_uint(value);\n"
             "#if __CUDA_ARCH__ >= 800\n"
             "    asm(\"cvt.rn.bf16x2.f32 %0, %1, %2;\" : \"=r\"(bits) : \"f\"(value), \"f\"(0.0f));\n"
             "#else\n" ROUND_TO_BFLOAT "#endif\n"
             "    return __uint_as_float(bits);\n}\n",
     .opencl = "float $N(float value)\n{\n    uint bits = as_uint(value);\n" ROUND_TO_BFLOAT
               "    return as_float(bits);\n}\n"},
    /* These two go through a float, whose last bit is set if any was dropped, so that they round only once. */
    {.name = "round_bfloat_real",
     .cuda = "float $N($T value)\n{\n    float nearest = (float)value;\n"
             "    unsigned bits = __float_as_uint(nearest) - (fabs((double)nearest) > fabs(value));\n"
             "    return $E(__uint_as_float(bits | (nearest != value)));\n}\n",
     .opencl = "float $N($T value)\n{\n    float nearest = (float)value;\n"
               "    uint bits = as_uint(nearest) - (fabs((double)nearest) > fabs(value));\n"
               "    return $E(as_float(bits | (nearest != value)));\n}\n"},
    {.name = "round_bfloat_whole",
     .both = "float $N($T value)\n{\n    $U size = value > 0 ? ($U)value : 0 - ($U)value;\n"
             "    $U dropped = ~($U)0 >> 24 >> $Z(size | 1);\n"
             "    float odd = (float)((size | ((size & dropped) + dropped)) & ~dropped);\n"
             "    return $E(value > 0 ? odd : 0 - odd);\n}\n"},
    {.name = "has_failed",
     .cuda = "bool $N(long long *fault)\n{\n    return *(volatile int *)fault != 0;\n}\n",
     .opencl = "bool $N(__global long *fault)\n{\n    return atomic_or((__global int *)fault, 0) != 0;\n}\n"},
    {.name = "barrier_count",
     .opencl = "int $N(__local int *votes, bool vote)\n{\n"
               "    barrier(CLK_LOCAL_MEM_FENCE);\n"
               "    if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0)\n        *votes = 0;\n"
               "    barrier(CLK_LOCAL_MEM_FENCE);\n"
               "    if (vote)\n        atomic_inc(votes);\n"
               "    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
               "    return *votes;\n}\n"},
    /* On NVIDIA's and AMD's GPUs, mem_fence orders memory only within a block. */
    {.name = "device_fence",
     .opencl = "void $N(void)\n{\n#ifdef __NV_CL_C_VERSION\n    asm volatile(\"membar.gl;\" ::: \"memory\");\n"
               "#elif defined(__AMDGCN__)\n    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"agent\");\n#else\n"
               "    mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n#endif\n}\n"},
    {.name = "lane_id",
     .cuda = "int $N()\n{\n    int lane;\n    asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(lane));\n    return lane;\n}\n"},
    {.name = "lanes_below",
     .cuda = "unsigned $N()\n{\n    unsigned mask;\n    asm(\"mov.u32 %0, %%lanemask_lt;\" : \"=r\"(mask));\n    "
             "return mask;\n}\n"},
    /* The last block to arrive resets the count and starts the next round. */
    {.name = "grid_barrier",
     .cuda = "void $N()\n{\n"
             "    static __device__ unsigned arrived, rounds;\n"
             "    __syncthreads();\n"
             "    if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {\n"
             "        unsigned last = gridDim.x * gridDim.y * gridDim.z - 1, round = atomicAdd(&rounds, 0);\n"
             "        __threadfence();\n"
             "        if (atomicInc(&arrived, last) == last)\n            atomicAdd(&rounds, 1);\n"
             "        while (atomicAdd(&rounds, 0) == round) {\n        }\n"
             "        __threadfence();\n"
             "    }\n"
             "    __syncthreads();\n}\n"},
};

struct instance {
    const char *name;
    krn_type type;
    int width;
    enum space space;
    const char *update; /* $E: an atomic's new value, or a function that the helper calls */
    bool is_atomic;
};

/* Beyond those at the top: $A takes bits to a value and $B back, $W is the width in bits, $R is PTX's register class,
 * $P starts the name of an OpenCL atomic, $Z counts leading zeros, and $1 is a 1 in each lane. */
static const char *expansion(struct printer *printer, const struct instance *instance, char letter)
{
    bool is_wide = type_size(instance->type) == 8;
    krn_type bits = is_wide ? KRN_UINT64 : KRN_UINT32;
    switch (letter) {
    case 'T':
    case 'U':
        return type_spelling(printer, letter == 'T' ? instance->type : bits, instance->width);
    case 'A':
        return reinterpretation(printer, bits, instance->type, instance->width);
    case 'B':
        return reinterpretation(printer, instance->type, bits, instance->width);
    case '1':
        return instance->width
                   ? arena_format(printer->arena, "(%s)1", type_spelling(printer, instance->type, instance->width))
                   : "1";
    case 'S':
        return printer->dialect->spaces[instance->space];
    case 'E':
        return instance->update;
    case 'W':
        return is_wide ? "64" : "32";
    case 'R':
        return is_wide ? "d" : "f";
    case 'P':
        return is_wide ? "atom" : "atomic";
    case 'Z':
        return !printer->is_cuda ? "clz" : is_wide ? "__clzll" : "__clz";
    default:
        return instance->name;
    }
}

bool helper_is_new(struct printer *printer, const char *name)
{
    if (map_get(&printer->helper_names, name))
        return false;
    map_put(printer->arena, &printer->helper_names, name, "");
    return true;
}

static const char *define(struct printer *printer, struct instance instance, const char *text)
{
    struct arena *arena = printer->arena;
    const char *space = printer->is_cuda || !instance.is_atomic ? ""
                        : instance.space == SPACE_GLOBAL        ? "_global"
                                                                : "_local";
    bool is_usual = !instance.type || (!instance.is_atomic && !instance.width &&
                                       (instance.type == KRN_INT32 || instance.type == KRN_FLOAT32));
    instance.name = arena_format(arena, "krn_%s%s%s%s%s", instance.name, space, is_usual ? "" : "_",
                                 is_usual ? "" : krn_type_name(instance.type),
                                 instance.width ? arena_format(arena, "x%d", instance.width) : "");
    if (!helper_is_new(printer, instance.name))
        return instance.name;
    text_add(&printer->helpers, printer->dialect->function);
    /* Where a function that is not inlined always gets the address of one shared array, LLVM builds that into it.
     * PoCL 3 then gives all blocks the same array. */
    if (!printer->is_cuda && (strstr(text, "__local") || (strstr(text, "$S") && instance.space != SPACE_GLOBAL)))
        text_add(&printer->helpers, "__attribute__((always_inline)) ");
    for (const char *at = text; *at; at++) {
        if (*at == '$')
            text_add(&printer->helpers, expansion(printer, &instance, *++at));
        else
            text_append(&printer->helpers, at, 1);
    }
    text_add(&printer->helpers, "\n");
    return instance.name;
}

static const char *define_listed(struct printer *printer, struct instance instance)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(helpers) && !text_equal(helpers[i].name, instance.name))
        i++;
    const char *text = helpers[i].both ? helpers[i].both : printer->is_cuda ? helpers[i].cuda : helpers[i].opencl;
    return define(printer, instance, text);
}

const char *helper(struct printer *printer, const char *name, krn_type type, int width)
{
    if (type_is_unsigned(type) && text_in_words(name, "floor_divide modulo"))
        name = arena_format(printer->arena, "unsigned_%s", name);
    return define_listed(printer, (struct instance){.name = name, .type = type, .width = width});
}

const char *helper_from_half(struct printer *printer, krn_type half)
{
    return helper(printer, half == KRN_FLOAT16 ? "from_half" : "from_bfloat", TYPE_NONE, 0);
}

static bool float_holds(krn_type type)
{
    return type == KRN_FLOAT32 || type_size(type) < 4;
}

const char *helper_round_bfloat(struct printer *printer, krn_type from)
{
    const char *of_float = helper(printer, "round_bfloat", TYPE_NONE, 0);
    const char *name = from == KRN_FLOAT64 ? "round_bfloat_real" : "round_bfloat_whole";
    return float_holds(from)
               ? of_float
               : define_listed(printer, (struct instance){.name = name, .type = from, .update = of_float});
}

const char *helper_to_half(struct printer *printer, krn_type half, krn_type from)
{
    /* An integer that a float cannot hold is beyond float16 too. */
    if (half == KRN_FLOAT16)
        return helper(printer, "to_half", from == KRN_FLOAT64 ? KRN_FLOAT64 : KRN_FLOAT32, 0);
    if (from == half)
        return helper(printer, "bfloat_bits", TYPE_NONE, 0);
    return define_listed(printer, (struct instance){.name = "to_bfloat",
                                                    .type = float_holds(from) ? KRN_FLOAT32 : from,
                                                    .update = helper_round_bfloat(printer, from)});
}

/* `update` gives the new value from `old` and `value`. A NaN in the cell stays under min and max, as in Numba. */
static const struct {
    const char *name, *cuda, *opencl, *update;
} atomics[] = {
    [EFFECT_ATOMIC_ADD] = {"atomic_add", "atomicAdd", "add", "old + value"},
    [EFFECT_ATOMIC_AND] = {"atomic_and", "atomicAnd", "and", "old & value"},
    [EFFECT_ATOMIC_OR] = {"atomic_or", "atomicOr", "or", "old | value"},
    [EFFECT_ATOMIC_XOR] = {"atomic_xor", "atomicXor", "xor", "old ^ value"},
    [EFFECT_ATOMIC_MIN] = {"atomic_min", "atomicMin", "min", "value < old ? value : old"},
    [EFFECT_ATOMIC_MAX] = {"atomic_max", "atomicMax", "max", "value > old ? value : old"},
    [EFFECT_ATOMIC_NAN_MIN] = {"atomic_nanmin", NULL, NULL, "value < old || old != old ? value : old"},
    [EFFECT_ATOMIC_NAN_MAX] = {"atomic_nanmax", NULL, NULL, "value > old || old != old ? value : old"},
    [EFFECT_ATOMIC_INCREMENT] = {"atomic_inc", "atomicInc", NULL, "old >= value ? 0 : old + 1"},
    [EFFECT_ATOMIC_DECREMENT] = {"atomic_dec", "atomicDec", NULL, "old == 0 || old > value ? value : old - 1"},
    [EFFECT_ATOMIC_EXCHANGE] = {"atomic_exchange", "atomicExch", "xchg", "value"},
    [EFFECT_ATOMIC_READ] = {"atomic_read", NULL, NULL, "old"},
    [EFFECT_ATOMIC_COMPARE] = {"atomic_compare", "atomicCAS", "cmpxchg", "old == compared ? value : old"},
};

/* The first read is atomic too, since a plain one is a race. */
static const char opencl_loop[] =
    "$T $N($S$T *cell, $T value)\n{\n"
    "    for ($U seen = $P_add(($S$U *)cell, 0);;) {\n"
    "        $T old = $A(seen);\n"
    "        $U expected = seen, wanted = $B(($T)($E));\n"
    "        if (wanted == seen || (seen = $P_cmpxchg(($S$U *)cell, expected, wanted)) == expected)\n"
    "            return old;\n"
    "    }\n}\n";

static const char cuda_loop[] =
    "$T $N($T *cell, $T value)\n{\n"
    "    for ($U seen = *(volatile $U *)cell;;) {\n"
    "        $T old = $A(seen);\n"
    "        $U expected = seen, wanted = $B($E);\n"
    "        if (wanted == seen || (seen = atomicCAS(($U *)cell, expected, wanted)) == expected)\n"
    "            return old;\n"
    "    }\n}\n";

/* The test is in the text, since the output of `krn build` and `krn emit` may be compiled for any GPU. */
static const char cuda_add_float64[] =
    "$T $N($T *cell, $T value)\n{\n"
    "#if __CUDA_ARCH__ >= 600\n"
    "    return atomicAdd(cell, value);\n"
    "#else\n"
    "    for ($U seen = *(volatile $U *)cell;;) {\n"
    "        $U expected = seen;\n"
    "        if ((seen = atomicCAS(($U *)cell, expected, $B($A(seen) + value))) == expected)\n"
    "            return $A(seen);\n"
    "    }\n"
    "#endif\n}\n";

/* OpenCL 1.2 has no atomic add of floats, but NVIDIA's hardware does. */
static const char opencl_add[] =
    "$T $N($S$T *cell, $T value)\n{\n"
    "#ifdef __NV_CL_C_VERSION\n"
    "    $T old;\n"
    "    asm volatile(\"atom.global.add.f$W %0, [%1], %2;\" : \"=$R\"(old) : \"l\"(cell), \"$R\"(value) : "
    "\"memory\");\n"
    "    return old;\n"
    "#else\n"
    "    for ($U seen = $P_add(($S$U *)cell, 0);;) {\n"
    "        $U expected = seen;\n"
    "        if ((seen = $P_cmpxchg(($S$U *)cell, expected, $B($A(seen) + value))) == expected)\n"
    "            return $A(seen);\n"
    "    }\n"
    "#endif\n}\n";

/* An element of 8 or 16 bits is changed by swapping the aligned word around it, whose other bytes stay as they are.
 * That word may reach outside a global array, but never into another page. */
static const char *narrow_atomic(struct printer *printer, enum effect effect, struct instance instance)
{
    struct arena *arena = printer->arena;
    krn_type type = instance.type;
    const char *bits = type_spelling(printer, type_integer(type_size(type), false), 0);
    const char *byte = type_spelling(printer, KRN_UINT8, 0);
    const char *read = type_is_half(type) ? helper_from_half(printer, type) : "($T)";
    const char *write =
        type_is_half(type) ? helper_to_half(printer, type, KRN_FLOAT32) : arena_format(arena, "(%s)", bits);
    struct text text = {.arena = arena};
    text_format(&text, "$T $N($S%s *cell, %s$T value)\n{\n", storage_spelling(printer, type, 0),
                effect == EFFECT_ATOMIC_COMPARE ? "$T compared, " : "");
    text_format(&text, "    $U skew = (%s)cell & 3, shift = 8 * skew, others = ~(%sU << shift);\n",
                printer->is_cuda ? "unsigned long long" : "size_t", type_size(type) == 1 ? "0xFF" : "0xFFFF");
    text_format(&text, "    $S$U *word = ($S$U *)(($S%s *)cell - skew);\n", byte);
    text_format(&text, "    for ($U seen = %s;;) {\n",
                printer->is_cuda ? "*(volatile $U *)word" : "atomic_add(word, 0)");
    text_format(&text, "        $T old = %s(seen >> shift);\n", read);
    text_format(&text, "        $U expected = seen, wanted = (seen & others) | ($U)%s($E) << shift;\n", write);
    text_format(&text, "        if (wanted == seen || (seen = %s(word, expected, wanted)) == expected)\n",
                printer->is_cuda ? "atomicCAS" : "atomic_cmpxchg");
    text_add(&text, "            return old;\n    }\n}\n");
    return define(printer, instance, text_string(&text));
}

static const char *cuda_atomic(struct printer *printer, enum effect effect, struct instance instance)
{
    krn_type type = instance.type;
    bool orders = effect == EFFECT_ATOMIC_MIN || effect == EFFECT_ATOMIC_MAX;
    bool counts = effect == EFFECT_ATOMIC_INCREMENT || effect == EFFECT_ATOMIC_DECREMENT;
    if (effect == EFFECT_ATOMIC_READ)
        return define(printer, instance, "$T $N($T *cell, $T)\n{\n    return *(volatile $T *)cell;\n}\n");
    if (!atomics[effect].cuda || (orders && type_is_float(type)) || (counts && type == KRN_UINT64))
        return define(printer, instance, cuda_loop);
    if (effect == EFFECT_ATOMIC_ADD && type == KRN_FLOAT64)
        return define(printer, instance, cuda_add_float64);
    if ((type != KRN_INT64 || orders) && type != KRN_FLOAT64)
        return atomics[effect].cuda;
    instance.update = atomics[effect].cuda;
    return define(
        printer, instance,
        effect == EFFECT_ATOMIC_COMPARE
            ? "$T $N($T *cell, $T expected, $T value)\n{\n    return $E(($U *)cell, ($U)expected, ($U)value);\n}\n"
        : type == KRN_INT64 ? "$T $N($T *cell, $T value)\n{\n    return $E(($U *)cell, ($U)value);\n}\n"
                            : "$T $N($T *cell, $T value)\n{\n    return $A($E(($U *)cell, ($U)$B(value)));\n}\n");
}

const char *helper_atomic(struct printer *printer, enum effect effect, krn_type type, enum space space)
{
    struct instance instance = {atomics[effect].name, type, 0, space, atomics[effect].update, true};
    if (type_size(type) < 4)
        return narrow_atomic(printer, effect, instance);
    if (printer->is_cuda)
        return cuda_atomic(printer, effect, instance);
    bool is_wide = type_size(type) == 8;
    printer->uses_int64_atomics |= is_wide;
    /* The 64-bit bitwise and ordering atomics are another extension, which some devices lack. */
    bool is_basic = effect == EFFECT_ATOMIC_ADD || effect == EFFECT_ATOMIC_EXCHANGE || effect == EFFECT_ATOMIC_COMPARE;
    if (type_is_integer(type) && atomics[effect].opencl && (is_basic || !is_wide))
        return arena_format(printer->arena, "%s_%s", is_wide ? "atom" : "atomic", atomics[effect].opencl);
    return define(printer, instance,
                  effect == EFFECT_ATOMIC_ADD && space == SPACE_GLOBAL && type_is_float(type) ? opencl_add
                                                                                              : opencl_loop);
}
