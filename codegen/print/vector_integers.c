/* A CPU divides integers one lane at a time, and without AVX-512 converts those of 64 bits likewise. Most values are
 * small, so these functions test for that, and take a way that has vector instructions and the same results. What is
 * rare stays out of line, where it is compiled once.
 *
 * In their text $T is the result's type, $O the operand's, $A tests for any true lane of the operand's size, and $i, $d
 * and $t open a conversion to int, double and $T. */
#include "codegen/print/printer.h"

/* A double holds the quotient of two ints closely enough to round toward zero as they would. */
#define QUOTIENT "$t$i$d$ia)) / $d$ib))))"
#define NOT_SMALL "$A(a < -0x40000000 || a > 0x40000000 || b < 1 || b >= 0x40000000)"

static const struct way {
    const char *name, *is_rare, *usual;
} ways[] = {
    {"quotient", NOT_SMALL, "return " QUOTIENT ";"},
    {"remainder", NOT_SMALL, "return a - " QUOTIENT " * b;"},
    {"floor_quotient", NOT_SMALL,
     "$T quotient = " QUOTIENT ";\n    return quotient * b > a ? quotient - 1 : quotient;"},
    /* An index that wraps round an axis is seldom far beyond it. */
    {"wrapped", NOT_SMALL,
     "$T rest = a < 0 ? a + b : a >= b ? a - b : a;\n    if ($A(rest < 0 || rest >= b))\n"
     "        rest = a - " QUOTIENT " * b;\n    return rest < 0 ? rest + b : rest;"},
    {"truncated", "$A(!(a > -0x1p30f && a < 0x1p30f))", "return $t$ia));"},
    /* Up to 2^53, the two halves of the integer are put in the fractions of doubles, whose sum is exact. */
    {"real", "$A(a >> 53 != 0 && (a > 0 || a >> 53 != ($O)-1))",
     "ulong16 biased = as_ulong16(a) + 0x20000000000000;\n"
     "    double16 high = as_double16(biased >> 32 | 0x4530000000000000) - (0x1p84 + 0x1p53 + 0x1p52);\n"
     "    return $thigh + as_double16((biased & 0xffffffff) | 0x4330000000000000));"},
};

enum { WAY_QUOTIENT, WAY_REMAINDER, WAY_FLOOR_QUOTIENT, WAY_WRAPPED, WAY_TRUNCATED, WAY_REAL };

static bool is_constant(const struct expr *vector)
{
    while (expr_is_op(vector, OP_CAST) || (expr_is_op(vector, OP_PACK) && vector->count == 1))
        vector = vector->operands[0];
    return vector->kind == EXPR_CONSTANT;
}

static const struct way *find_way(const struct target *target, const struct expr *expr)
{
    krn_type from = expr->operands[0]->type;
    if (expr->op == OP_CAST && !target->has_wide_vectors && type_is_float(from) && expr->type == KRN_INT64)
        return &ways[WAY_TRUNCATED];
    if (expr->op == OP_CAST && !target->has_wide_vectors && type_is_float(expr->type))
        return from == KRN_INT64 || from == KRN_UINT64 ? &ways[WAY_REAL] : NULL;
    /* A compiler turns a division of ints by a constant into a product. */
    if (expr->count != 2 || (from != KRN_INT64 && (from != KRN_INT32 || is_constant(expr->operands[1]))))
        return NULL;
    return expr->op == OP_DIVIDE         ? &ways[WAY_QUOTIENT]
           : expr->op == OP_REMAINDER    ? &ways[WAY_REMAINDER]
           : expr->op == OP_FLOOR_DIVIDE ? &ways[WAY_FLOOR_QUOTIENT]
           : expr->op == OP_MODULO       ? &ways[WAY_WRAPPED]
                                         : NULL;
}

static void expand(struct printer *printer, const struct expr *expr, const char *text)
{
    krn_type operand = expr->operands[0]->type;
    for (; *text; text++) {
        if (*text != '$')
            text_append(printer->out, text, 1);
        else if (*++text == 'T' || *text == 'O')
            text_add(printer->out, type_spelling(printer, *text == 'T' ? expr->type : operand, expr->width));
        else if (*text == 'A')
            text_add(printer->out, any_lane_helper(printer, type_integer(type_size(operand), true), expr->width));
        else
            print_conversion_start(printer,
                                   *text == 'i'   ? KRN_INT32
                                   : *text == 'd' ? KRN_FLOAT64
                                                  : expr->type,
                                   expr->width);
    }
}

static const char *plain_form(struct printer *printer, const struct expr *expr)
{
    if (expr->op == OP_CAST)
        return "$ta)";
    if (expr->op == OP_DIVIDE || expr->op == OP_REMAINDER)
        return expr->op == OP_DIVIDE ? "a / b" : "a % b";
    return arena_format(printer->arena, "%s(a, b)",
                        helper(printer, expr->op == OP_MODULO ? "modulo" : "floor_divide", expr->type, expr->width));
}

const char *vector_integer_helper(struct printer *printer, const struct expr *expr)
{
    const struct target *target = printer->kernel->request->target;
    const struct way *way = target->is_cpu && target->has_float64 && expr->width == 16 ? find_way(target, expr) : NULL;
    if (!way)
        return NULL;
    const char *name = arena_format(printer->arena, "krn_%s_%s_of_%s", way->name, krn_type_name(expr->type),
                                    krn_type_name(expr->operands[0]->type));
    if (!helper_is_new(printer, name))
        return name;
    /* A division takes long enough to hide a call. */
    bool divides = expr->count > 1;
    const char *parameters = divides ? "$O a, $O b" : "$O a";
    struct text functions = {.arena = printer->arena}, *out = printer->out;
    printer->out = &functions;
    printer->uses_float64 = true;
    expand(printer, expr,
           arena_format(
               printer->arena,
               "static __attribute__((noinline)) $T %s_rarely(%s)\n{\n%s    return %s;\n}\n\n"
               "static %s$T %s(%s)\n{\n%s    if (__builtin_expect(%s, 0))\n        return %s_rarely(%s);\n    %s\n}\n",
               name, parameters, pocl_stay_out_of_line(printer), plain_form(printer, expr),
               divides ? "__attribute__((noinline)) " : "", name, parameters,
               divides ? pocl_stay_out_of_line(printer) : "", way->is_rare, name, divides ? "a, b" : "a", way->usual));
    printer->out = out;
    add_function(printer, &functions);
    return name;
}
