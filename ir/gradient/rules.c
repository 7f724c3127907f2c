/* The derivative of each operation. Adding a math function means adding a row here. */
#include <math.h>
#include <stdlib.h>

#include "ir/gradient/gradient.h"
#include "ir/infer.h"

#define LN_2 "0.6931471805599453"
#define LN_10 "2.302585092994046"
#define PI "3.141592653589793"
#define TWO_OVER_ROOT_PI "1.1283791670955126"

/* The slope by each operand, in postfix. The operands are x, z and w, and the result is y. A function that moves in
 * steps has none. `?` takes a condition and two values, and `times` is 0 where its first operand is. */
static const struct rule {
    const char *name, *slopes[3];
} rules[] = {
    {"+", {"1", "1"}},
    {"-", {"1", "-1"}},
    {"*", {"z", "x"}},
    {"/", {"1 z /", "y 1 z / * negate"}},
    {"fma", {"z", "x", "1"}},
    {"negate", {"-1"}},
    {"cast stopped rounded kept nextafter", {"1"}},
    {"declared", {"1", "w"}},
    {"select", {NULL, "x 1 0 ?", "x 0 1 ?"}},
    {"min max fmin fmax", {"y x == 1 0 ?", "y x == 0 1 ?"}},
    {"abs fabs", {"0 x < 1 x 0 < -1 0 ? ?"}},
    {"sqrt", {"0.5 y /"}},
    {"rsqrt", {"-0.5 y * x /"}},
    {"cbrt", {"1 3 y * y * /"}},
    {"exp", {"y"}},
    {"exp2", {"y " LN_2 " *"}},
    {"exp10", {"y " LN_10 " *"}},
    {"expm1", {"x exp"}},
    {"log", {"1 x /"}},
    {"log2", {"1 x " LN_2 " * /"}},
    {"log10", {"1 x " LN_10 " * /"}},
    {"log1p", {"1 1 x + /"}},
    {"sin", {"x cos"}},
    {"cos", {"x sin negate"}},
    {"tan", {"1 y y * +"}},
    {"sinpi", {"x cospi " PI " *"}},
    {"cospi", {"x sinpi -" PI " *"}},
    {"asin", {"1 1 x - 1 x + * sqrt /"}},
    {"acos", {"-1 1 x - 1 x + * sqrt /"}},
    {"atan", {"1 1 x x * + /"}},
    {"sinh", {"x cosh"}},
    {"cosh", {"x sinh"}},
    {"tanh", {"1 y - 1 y + *"}},
    {"asinh", {"1 1 x hypot /"}},
    {"acosh", {"1 x 1 - sqrt x 1 + sqrt * /"}},
    {"atanh", {"1 1 x - 1 x + * /"}},
    {"erf", {"x x * negate exp " TWO_OVER_ROOT_PI " *"}},
    {"erfc", {"x x * negate exp -" TWO_OVER_ROOT_PI " *"}},
    {"gamma", {"y x digamma *"}},
    {"lgamma", {"x digamma"}},
    {"pow", {"z x z 1 - pow times", "y x log times"}},
    {"atan2", {"z x z hypot / x z hypot /", "x negate x z hypot / x z hypot /"}},
    {"hypot", {"x 1 y / times", "z 1 y / times"}},
    {"fmod remainder", {"1", "y x - z / rint"}},
    {"copysign", {"1 x copysign 1 z copysign *"}},
    {"fdim", {"z x < 1 0 ?", "z x < -1 0 ?"}},
    {"ldexp", {"1 z ldexp"}},
    {"times", {"z", "x"}},
};

/* For a constant exponent below 0, the result itself spares a second power. */
static const char negative_power[] = "z y * x /";

static const char *name_of(const struct expr *node)
{
    return node->kind == EXPR_MATH        ? node->math->names
           : node->kind != EXPR_OPERATION ? ""
           : node->op == OP_NEGATE        ? "negate"
                                          : op_name(node->op);
}

enum { LONGEST_NAME = 16 };

/* The room is zeroed. */
static const char *first_name_of(const struct expr *node, char room[LONGEST_NAME])
{
    return memcpy(room, name_of(node), strcspn(name_of(node), " ") % LONGEST_NAME);
}

static const char *slope_of(const struct expr *node, int operand)
{
    const char *name = first_name_of(node, (char[LONGEST_NAME]){0});
    if (!type_is_float(node->type) || operand > 2 || !type_is_float(node->operands[operand]->type) ||
        expr_is_marked(node, MARKER_STOPPED))
        return NULL;
    if (text_equal(name, "pow") && !operand && node->operands[1]->kind == EXPR_CONSTANT && node->operands[1]->real < 0)
        return negative_power;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (text_in_words(name, rules[i].name))
            return rules[i].slopes[operand];
    return NULL;
}

bool rule_passes(const struct expr *node, int operand)
{
    return slope_of(node, operand);
}

bool rule_jumps(const struct expr *node)
{
    bool wraps = text_in_words(first_name_of(node, (char[LONGEST_NAME]){0}), "fmod remainder copysign atan2");
    for (int i = 0; i < node->count; i++)
        if (type_is_float(node->operands[i]->type) && (wraps || !rule_passes(node, i)))
            return true;
    return false;
}

/* ---- Reading a slope ---- */

static bool is_finite(const struct expr *expr)
{
    if (expr_is_op(expr, OP_SELECT))
        return is_finite(expr->operands[1]) && is_finite(expr->operands[2]);
    return expr->kind == EXPR_CONSTANT && isfinite(expr->real);
}

static struct expr *times(struct pen pen, struct expr *first, struct expr *second)
{
    if (first->kind == EXPR_CONSTANT && first->real == 0)
        return first;
    if (first->kind == EXPR_CONSTANT || is_finite(second) || pen.kernel->fast_math)
        return expr_binary(pen.arena, OP_MULTIPLY, first, second);
    /* A temporary would be folded into one arm of the choice, where its loads and its math would become a branch. */
    second = pen_hold(pen, "slope", second);
    if (second->kind == EXPR_VARIABLE && second->variable->role == VARIABLE_TEMPORARY)
        second->variable->role = VARIABLE_NAMED;
    return expr_marked(pen.arena, MARKER_TIMES, (struct expr *[]){pen_hold(pen, "change", first), second});
}

static struct expr *evaluate(struct pen pen, const char *text, struct expr *const *letters, krn_type type);

/* The recurrence moves the operand up to where the asymptotic series has all of a float64's digits. One below a half
 * is first reflected. */
static struct expr *digamma(struct pen pen, struct expr *operand)
{
    krn_type type = operand->type;
    struct expr *x = pen_hold(pen, "above", evaluate(pen, "x 0.5 < 1 x - x ?", &operand, type));
    struct expr *sum = evaluate(pen, "x 0.5 < -" PI " x cospi * x sinpi / 0 ?", &operand, type);
    for (int step = 0; step < 12; step++) {
        sum = pen_hold(pen, "digamma", evaluate(pen, "z 1 x / -", (struct expr *[]){x, sum}, type));
        x = pen_hold(pen, "above", evaluate(pen, "x 1 +", &x, type));
    }
    struct expr *inverse_square = pen_hold(pen, "inverse_square", evaluate(pen, "1 x x * /", &x, type));
    return evaluate(pen,
                    "z x log + 0.5 x / - "
                    "-691 32760 / w * 1 132 / + w * 1 240 / - w * 1 252 / + w * 1 120 / - w * 1 12 / + w * -",
                    (struct expr *[]){x, sum, inverse_square}, type);
}

/* strtod would follow the host program's locale. Every number in the table is exact in the digits' integer. */
static double read_number(const char *word)
{
    char *point;
    bool is_negative = *word == '-';
    long double digits = (long double)strtoull(word + is_negative, &point, 10), scale = 1;
    for (const char *at = point + (*point == '.'); *at; at++) {
        digits = digits * 10 + (*at - '0');
        scale *= 10;
    }
    return (double)((is_negative ? -digits : digits) / scale);
}

/* Replaces the operands on top of the stack, and gives the new top. */
static struct expr **apply_word(struct pen pen, const char *word, struct expr **top, krn_type type)
{
    static const enum op binary[] = {OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_LESS, OP_EQUAL};
    for (size_t i = 0; i < COUNT_OF(binary); i++)
        if (text_equal(word, op_name(binary[i]))) {
            top[-1] = expr_binary(pen.arena, binary[i], top[-1], *top);
            return top - 1;
        }
    if (text_equal(word, "?")) {
        top -= 2;
        *top = expr_select(pen.arena, top[0], top[1], top[2]);
    } else if (text_equal(word, "times")) {
        top--;
        *top = times(pen, top[0], top[1]);
    } else if (text_equal(word, "negate")) {
        *top = expr_unary(pen.arena, OP_NEGATE, *top);
    } else if (text_equal(word, "digamma")) {
        *top = digamma(pen, *top);
    } else {
        top -= builtin_math(word)->arity - 1;
        *top = expr_math(pen.arena, builtin_math(word), type, top);
    }
    return top;
}

static struct expr *evaluate(struct pen pen, const char *text, struct expr *const *letters, krn_type type)
{
    static const char names[] = "xzwy";
    struct expr *stack[8] = {0}, **top = stack;
    for (const char *at = text; *at; at += *at == ' ') {
        const char *word = arena_string(pen.arena, at, strcspn(at, " "));
        at += strlen(word);
        if (!word[1] && strchr(names, *word)) {
            struct expr *letter = letters[strchr(names, *word) - names];
            *++top = type_is_float(letter->type) ? expr_cast(pen.arena, type, letter) : letter;
        } else if (strspn(word + (*word == '-'), "0123456789")) {
            *++top = expr_real(pen.arena, type, read_number(word));
        } else {
            top = apply_word(pen, word, top, type);
        }
    }
    return *top;
}

struct expr *rule_apply(struct pen pen, struct expr *node, struct expr *result, int operand, struct expr *change,
                        bool is_plain)
{
    const char *text = slope_of(node, operand);
    if (!text || text_equal(text, "1"))
        return text ? change : NULL;
    if (text_equal(text, "-1"))
        return expr_unary(pen.arena, OP_NEGATE, change);
    struct expr *letters[4] = {[3] = result}, *zero = expr_zero(pen.arena, change->type);
    memcpy(letters, node->operands, sizeof(struct expr *) * (size_t)node->count);
    struct expr *slope = evaluate(pen, text, letters, change->type);
    /* A choice passes nothing of the side that was not chosen, even if that is not finite. */
    if (expr_is_op(slope, OP_SELECT) && slope->operands[1]->kind == EXPR_CONSTANT &&
        slope->operands[2]->kind == EXPR_CONSTANT && slope->operands[1]->real + slope->operands[2]->real == 1) {
        bool is_first = slope->operands[1]->real == 1;
        return expr_select(pen.arena, slope->operands[0], is_first ? change : zero, is_first ? zero : change);
    }
    if (expr_is_marked(node, MARKER_TIMES) && operand)
        return times(pen, slope, change);
    return is_plain ? expr_binary(pen.arena, OP_MULTIPLY, change, slope) : times(pen, change, slope);
}
