/* What a CPU's vectors need, and OpenCL lacks or does badly: math whose lanes are independent, accesses that only some
 * lanes make, and the plainest operations in a form that compiles quickly. */
#include "codegen/print/printer.h"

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

/* OpenCL cannot index a vector by a variable, so a loop over lanes goes through an array, `NAME_lanes`. */
static void add_lanes(struct printer *printer, struct text *out, const char *name, krn_type type, int width)
{
    text_format(out, "    %s %s_lanes[%d];\n    *(%s *)%s_lanes = %s;\n", type_spelling(printer, type, 0), name, width,
                unaligned_vector(printer, type, width), name, name);
}

/* A function is written apart, since what it uses must be defined before it. */
static void add_function(struct printer *printer, const struct text *function)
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

/* ---- Masked accesses ---- */

/* Clang makes one masked instruction of the loop, where the processor has that. Written out, a branch for each lane
 * would take it some thirty times as long to compile. */
static const char *masked_access_helper(struct printer *printer, const struct memory *memory, krn_type type,
                                        const struct expr *offset, bool stores, int width)
{
    static const char *const verbs[2][2] = {{"load", "store"}, {"gather", "scatter"}};
    struct text *out = &(struct text){.arena = printer->arena};
    const char *element = element_spelling(printer, memory, type, 0), *vector = storage_spelling(printer, type, width);
    const char *offsets = offset->width ? type_spelling(printer, offset->type, width) : NULL;
    const char *name =
        arena_format(printer->arena, "krn_masked_%s%s%s_%s%s%s", verbs[offsets != NULL][stores],
                     memory->space == SPACE_CONSTANT ? "_constant" : "", memory->aliased ? "_aliased" : "", vector,
                     offsets ? "_at_" : "", offsets ? offsets : "");
    if (!helper_is_new(printer, name))
        return name;
    text_format(out, "static %s %s(%s%s%s *array, ", stores ? "void" : vector, name,
                printer->dialect->spaces[memory->space], stores ? "" : "const ", element);
    if (offsets)
        text_format(out, "%s offset, ", offsets);
    if (stores)
        text_format(out, "%s value, ", vector);
    text_format(out, "int%d mask)\n{\n", width);
    add_lanes(printer, out, "mask", KRN_INT32, width);
    if (offsets)
        add_lanes(printer, out, "offset", offset->type, width);
    if (stores)
        add_lanes(printer, out, "value", type, width);
    else
        text_format(out, "    %s value_lanes[%d];\n", type_spelling(printer, type, 0), width);
    text_format(out, "    #pragma clang loop vectorize_width(%d) unroll(disable)\n", width);
    text_format(out, "    for (int lane = 0; lane < %d; lane++)\n", width);
    const char *index = offsets ? "offset_lanes[lane]" : "lane";
    if (stores)
        text_format(out, "        if (mask_lanes[lane])\n            array[%s] = value_lanes[lane];\n}\n", index);
    else
        text_format(out,
                    "        value_lanes[lane] = mask_lanes[lane] ? array[%s] : 0;\n"
                    "    return *(%s *)value_lanes;\n}\n",
                    index, unaligned_vector(printer, type, width));
    add_function(printer, out);
    return name;
}

void print_masked_access(struct printer *printer, const struct memory *memory, krn_type type, int count,
                         struct expr *const *operands)
{
    const struct expr *offset = operands[0], *mask = operands[count - 1];
    print_between(printer, "", masked_access_helper(printer, memory, type, offset, count > 2, mask->width), "(");
    if (offset->width) {
        print_between(printer, "", printer->memory_names[memory->id], ", ");
        print_arguments(printer, count, operands);
    } else {
        print_pointer(printer, memory, type, offset);
        text_add(printer->out, ", ");
        print_arguments(printer, count - 1, operands + 1);
    }
    text_add(printer->out, ")");
}
