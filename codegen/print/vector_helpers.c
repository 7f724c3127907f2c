/* What a CPU's vectors need, and OpenCL lacks or does badly: math whose lanes are independent, and the plainest
 * operations in a form that compiles quickly. */
#include "codegen/print/printer.h"

enum { MOST_LANES = 16, MOST_SOURCES = 4 };

/* ---- Plain operations ----
 *
 * PoCL writes vload16, convert_int16, any and their kin out lane by lane, and its optimiser then spends most of a
 * compilation putting the vectors together again. Every driver for a CPU is built on Clang, whose own forms are used.
 */

const char *unaligned_vector(struct printer *printer, krn_type type, int width)
{
    const char *plain = storage_spelling(printer, type, width);
    const char *name = arena_format(printer->arena, "krn_unaligned_%s", plain);
    if (helper_is_new(printer, name))
        text_format(&printer->helpers, "typedef %s __attribute__((aligned(%d), may_alias)) %s;\n\n", plain,
                    type_size(type), name);
    return name;
}

void print_conversion_start(struct printer *printer, krn_type type, int width)
{
    const char *spelling = type_spelling(printer, type, width);
    if (!printer->kernel->request->target->is_cpu) {
        text_format(printer->out, "convert_%s(", spelling);
        return;
    }
    const char *name = arena_format(printer->arena, "krn_to_%s", spelling);
    if (helper_is_new(printer, name))
        text_format(&printer->helpers, "#define %s(lanes) __builtin_convertvector(lanes, %s)\n\n", name, spelling);
    print_between(printer, "", name, "(");
}

const char *any_lane_helper(struct printer *printer, krn_type type, int width)
{
    struct text *out = &printer->helpers;
    const char *name = arena_format(printer->arena, "krn_any%s", type_size(type) == 8 ? "_int64" : "");
    if (!helper_is_new(printer, name))
        return name;
    text_format(out, "static bool %s(%s of%d)\n{\n", name, type_spelling(printer, type, width), width);
    for (; width > 2; width /= 2)
        text_format(out, "    %s of%d = of%d.lo | of%d.hi;\n", type_spelling(printer, type, width / 2), width / 2,
                    width, width);
    text_add(out, "    return (of2.lo | of2.hi) != 0;\n}\n\n");
    return name;
}

/* The vectors whose lanes a pack takes, or 0 if it takes anything else. Each step of a shuffle joins two of one width.
 */
static int find_sources(const struct expr *pack, const struct expr *sources[MOST_SOURCES], int *source_of_lane)
{
    int count = 0;
    for (int lane = 0; lane < pack->count; lane++) {
        const struct expr *vector =
            expr_is_op(pack->operands[lane], OP_LANE) ? pack->operands[lane]->operands[0] : NULL;
        if (!vector || vector->kind != EXPR_VARIABLE || (count && vector->width != sources[0]->width))
            return 0;
        int source = 0;
        while (source < count && sources[source]->variable != vector->variable)
            source++;
        if (source == MOST_SOURCES)
            return 0;
        sources[source] = vector;
        source_of_lane[lane] = source;
        count += source == count;
    }
    return count > 2 && sources[0]->width != pack->width ? 0 : count;
}

bool print_shuffle(struct printer *printer, const struct expr *pack)
{
    const struct expr *sources[MOST_SOURCES];
    int source_of_lane[MOST_LANES];
    bool may_be = printer->kernel->request->target->is_cpu && pack->count == pack->width && pack->width <= MOST_LANES;
    int count = may_be ? find_sources(pack, sources, source_of_lane) : 0, steps = count > 1 ? count - 1 : count;
    for (int step = 0; step < steps; step++)
        text_add(printer->out, "__builtin_shufflevector(");
    for (int step = 1; step <= steps; step++) {
        if (step == 1)
            print_expr(printer, sources[0], PRECEDENCE_ANY);
        text_add(printer->out, ", ");
        print_expr(printer, sources[step % count], PRECEDENCE_ANY);
        for (int lane = 0; lane < pack->width; lane++) {
            int source = source_of_lane[lane], own = (int)pack->operands[lane]->operands[1]->range.low;
            text_format(printer->out, ", %d",
                        source > step    ? -1
                        : source == step ? sources[0]->width + own
                        : step == 1      ? own
                                         : lane);
        }
        text_add(printer->out, ")");
    }
    return count;
}

/* OpenCL's own `prefetch` does nothing on PoCL. Clang's takes a pointer to no particular space. */
void print_prefetch(struct printer *printer, const struct expr *load)
{
    text_add(printer->out, "__builtin_prefetch((const void *)(size_t)");
    print_pointer(printer, load->memory, load->type, load->operands[0]);
    text_add(printer->out, ")");
}

/* PoCL's library is built for any x86-64, and takes a dozen instructions over each of these. */
const char *rounding_helper(struct printer *printer, const struct expr *call)
{
    const char *plain = call->math->opencl;
    if (!printer->kernel->request->target->is_cpu || printer->is_cuda ||
        !(text_equal(plain, "floor") || text_equal(plain, "ceil") || text_equal(plain, "trunc")))
        return NULL;
    const char *name = arena_format(printer->arena, "krn_%s", plain);
    if (helper_is_new(printer, name))
        text_format(&printer->helpers,
                    "#if defined(__SSE4_1__) && __has_builtin(__builtin_elementwise_%s)\n"
                    "#define %s __builtin_elementwise_%s\n#else\n#define %s %s\n#endif\n\n",
                    plain, name, plain, name, plain);
    return name;
}

void add_lanes(struct printer *printer, struct text *out, const char *name, krn_type type, int width)
{
    text_format(out, "    %s %s_lanes[%d];\n    *(%s *)%s_lanes = %s;\n", type_spelling(printer, type, 0), name, width,
                unaligned_vector(printer, type, width), name, name);
}

void add_function(struct printer *printer, const struct text *function)
{
    text_format(&printer->helpers, "%s\n", text_string(function));
}

/* ---- Math ---- */

static const char *operand_name(int index)
{
    return index ? "y" : "x";
}

/* The signed integer of a float's size, in which OpenCL gives the outcome of comparing vectors. */
static krn_type truth_type(const struct expr *call)
{
    return type_integer(type_size(call->type), true);
}

/* `format` once for each operand, with each % standing for its name, and each @ for its type. */
static const char *for_each_operand(struct printer *printer, const struct expr *call, const char *format,
                                    const char *separator)
{
    struct text text = {.arena = printer->arena};
    for (int i = 0; i < call->count; i++) {
        text_add(&text, i ? separator : "");
        for (const char *at = format; *at; at++) {
            if (*at == '%' || *at == '@')
                text_add(&text,
                         *at == '%' ? operand_name(i) : type_spelling(printer, call->operands[i]->type, call->width));
            else
                text_append(&text, at, 1);
        }
    }
    return text_string(&text);
}

/* The test that an operand is in the function's domain. It fails for NaN. */
static const char *domain_test(struct printer *printer, const struct expr *call, int index)
{
    const char *name = operand_name(index);
    bool is_single = call->type == KRN_FLOAT32;
    enum domain domain = call->math->domain;
    const char *least = is_single ? "FLT_MIN" : "DBL_MIN", *most = is_single ? "FLT_MAX" : "DBL_MAX";
    if (domain == DOMAIN_MODULUS && index == 0)
        return is_single ? "fabs(x) < fabs(y) * 0x1p21f" : "fabs(x) < fabs(y) * 0x1p50";
    if (domain == DOMAIN_ANGLE)
        most = is_single ? "0x1p22f" : "0x1p40";
    if (domain == DOMAIN_FINITE || domain == DOMAIN_ANGLE)
        return arena_format(printer->arena, "(fabs(%s) >= %s || %s == 0) && fabs(%s) <= %s", name, least, name, name,
                            most);
    return arena_format(printer->arena, "fabs(%s) >= %s && fabs(%s) <= %s", name, least, name, most);
}

/* The slow path, which stays out of line so that it is compiled once. Zeros and NaNs come in runs, so a lane with the
 * bits of the special one before it takes that one's result. */
static void define_mending(struct printer *printer, const struct expr *call, const char *name)
{
    struct text *out = &(struct text){.arena = printer->arena};
    const char *vector = type_spelling(printer, call->type, call->width);
    text_format(out, "static __attribute__((noinline)) %s %s_special(%s result, %s ordinary, %s)\n{\n", vector, name,
                vector, type_spelling(printer, truth_type(call), call->width),
                for_each_operand(printer, call, "@ %", ", "));
    add_lanes(printer, out, "result", call->type, call->width);
    add_lanes(printer, out, "ordinary", truth_type(call), call->width);
    for (int i = 0; i < call->count; i++)
        add_lanes(printer, out, operand_name(i), call->operands[i]->type, call->width);
    text_format(out,
                "    #pragma unroll 1\n    for (int lane = 0, last = -1; lane < %d; lane++) {\n"
                "        if (ordinary_lanes[lane])\n            continue;\n        bool repeats = last >= 0",
                call->width);
    for (int i = 0; i < call->count; i++) {
        const char *bits = type_spelling(printer, type_integer(type_size(call->operands[i]->type), true), 0);
        text_format(out, "%s&& as_%s(%s_lanes[lane]) == as_%s(%s_lanes[last])", i ? "\n                " : " ", bits,
                    operand_name(i), bits, operand_name(i));
    }
    text_format(out,
                ";\n        result_lanes[lane] = repeats ? result_lanes[last] : %s(%s);\n        last = lane;\n    }\n"
                "    return *(%s *)result_lanes;\n}\n",
                call->math->opencl, for_each_operand(printer, call, "%_lanes[lane]", ", "),
                unaligned_vector(printer, call->type, call->width));
    add_function(printer, out);
}

/* Within the domain the rounded quotient is within 1 of the true one, so the fused product leaves a remainder that a
 * float holds exactly. That is also several times as fast as the drivers' long division. */
static void add_exact_fmod(struct text *out, const char *vector)
{
    text_format(out,
                "    %s rest = fma(-rint(fabs(x / y)), fabs(y), fabs(x));\n"
                "    %s result = fabs(x) < fabs(y) ? x : copysign(rest < 0 ? rest + fabs(y) : rest, x);\n",
                vector, vector);
}

/* The test that all the operands are in the function's domain. */
static const char *all_ordinary(struct printer *printer, const struct expr *call)
{
    bool has_two_floats = call->count > 1 && call->operands[1]->type == call->type;
    return has_two_floats ? arena_format(printer->arena, "%s\n            && %s", domain_test(printer, call, 0),
                                         domain_test(printer, call, 1))
                          : domain_test(printer, call, 0);
}

static void add_mended_call(struct printer *printer, struct text *out, const struct expr *call, const char *name,
                            const char *plain)
{
    const char *vector = type_spelling(printer, call->type, call->width);
    define_mending(printer, call, name);
    text_format(out, "    %s ordinary = %s;\n", type_spelling(printer, truth_type(call), call->width),
                all_ordinary(printer, call));
    if (call->math->domain == DOMAIN_MODULUS)
        add_exact_fmod(out, vector);
    else
        text_format(out, "    %s result = %s(ordinary ? x : 1%s);\n", vector, plain,
                    call->count == 1                        ? ""
                    : call->operands[1]->type == call->type ? ", ordinary ? y : 1"
                                                            : ", y");
    text_format(out, "    return %s(!ordinary) ? %s_special(result, ordinary, %s) : result;\n",
                any_lane_helper(printer, truth_type(call), call->width), name,
                for_each_operand(printer, call, "%", ", "));
}

const char *math_helper(struct printer *printer, const struct expr *call)
{
    struct text *out = &(struct text){.arena = printer->arena};
    const char *name = arena_format(printer->arena, "krn_%s_%s", call->math->opencl, krn_type_name(call->type));
    name = call->width ? arena_format(printer->arena, "%sx%d", name, call->width) : name;
    if (!helper_is_new(printer, name))
        return name;
    bool is_total = false;
    const char *plain = cpu_math_helper(printer, call, &is_total),
               *operands = for_each_operand(printer, call, "%", ", ");
    text_format(out, "static %s%s %s(%s)\n{\n%s", call->width ? "__attribute__((noinline)) " : "",
                type_spelling(printer, call->type, call->width), name, for_each_operand(printer, call, "@ %", ", "),
                call->width ? pocl_stay_out_of_line(printer) : "");
    if (is_total)
        text_format(out, "    return %s(%s);\n", plain, operands);
    else if (call->width)
        add_mended_call(printer, out, call, name, plain);
    else
        text_format(out, "    return %s ? %s(%s) : %s(%s);\n", all_ordinary(printer, call), plain, operands,
                    call->math->opencl, operands);
    text_add(out, "}\n");
    add_function(printer, out);
    return name;
}
