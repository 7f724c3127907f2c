/* The typing rules of arithmetic, for each dialect. */
#include <math.h>

#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { LARGEST_EXPANDED_POWER = 16 };

static struct value *template_of(struct inference *inference, krn_type type, bool weak)
{
    struct value *leaf = value_new(inference, VALUE_SCALAR, 0, NULL);
    leaf->type = type_part(type);
    leaf->weak = weak;
    return type_is_complex(type) ? value_complex(inference, leaf, leaf) : leaf;
}

/* At least one is a float or a complex number. */
static struct value *promote_floats(struct inference *inference, const struct value *left, const struct value *right)
{
    bool left_yields = left->weak || (!inference->numba_floats && type_is_whole(left->type));
    bool right_yields = right->weak || (!inference->numba_floats && type_is_whole(right->type));
    krn_type type = type_promote(left->type, right->type);
    if (left_yields != right_yields) {
        krn_type firm = left_yields ? right->type : left->type;
        type = type_is_complex(type) ? type_promote(firm, KRN_COMPLEX64) : firm;
    }
    return template_of(inference, type, left_yields && right_yields);
}

struct value *number_promote(struct inference *inference, const struct value *left, const struct value *right)
{
    /* Numba's operators, unlike NumPy's, know no safe cast from uint16 to float32. */
    if (inference->numba_floats && (left->type == KRN_UINT16 || right->type == KRN_UINT16) &&
        type_is_whole(left->type) != type_is_whole(right->type))
        return promote_floats(inference, left->type == KRN_UINT16 ? right : left,
                              template_of(inference, KRN_INT32, false));
    if (!type_is_whole(left->type) || !type_is_whole(right->type))
        return promote_floats(inference, left, right);
    bool is_unsigned = inference->dialect == DIALECT_NUMBA
                           ? type_is_unsigned(left->type) && type_is_unsigned(right->type)
                           : left->type == KRN_UINT64 || right->type == KRN_UINT64;
    return template_of(inference, is_unsigned ? KRN_UINT64 : KRN_INT64, false);
}

struct value *number_unify(struct inference *inference, const struct value *left, const struct value *right)
{
    if (!type_is_whole(left->type) || !type_is_whole(right->type))
        return promote_floats(inference, left, right);
    krn_type type = type_promote(left->type, right->type);
    if (type == KRN_FLOAT64) {
        /* uint64 with a signed type. NumPy's float64 would spoil a hash that starts at a literal. */
        const struct value *is_signed = left->type == KRN_UINT64 ? right : left;
        bool never_negative = is_signed->expr && is_signed->expr->range.low >= 0;
        type = never_negative || inference->dialect != DIALECT_NUMBA ? KRN_UINT64 : type;
    }
    return template_of(inference, type, false);
}

/* Under Numba a negative float becomes 0 in an unsigned type, so a dark pixel stays dark. CUDA's own conversion does
 * that, and works at 16 bits or more. */
static struct expr *cast_to_unsigned(struct inference *inference, krn_type type, struct expr *expr)
{
    struct arena *arena = inference->arena;
    if (inference->kernel->request->target->language == LANGUAGE_CUDA && expr->kind != EXPR_CONSTANT)
        return expr_cast(arena, type, expr_cast(arena, type == KRN_UINT8 ? KRN_UINT16 : type, expr));
    if (type == KRN_UINT64)
        return expr_cast(arena, type, expr_binary(arena, OP_MAX, expr, expr_zero(arena, expr->type)));
    expr = expr_cast(arena, type == KRN_UINT32 ? KRN_INT64 : KRN_INT32, expr);
    return expr_cast(arena, type, expr_binary(arena, OP_MAX, expr, expr_zero(arena, expr->type)));
}

static struct expr *cast_real(struct inference *inference, krn_type type, struct expr *expr)
{
    struct arena *arena = inference->arena;
    if (type_is_float(expr->type) && type_is_unsigned(type) && inference->dialect == DIALECT_NUMBA)
        return cast_to_unsigned(inference, type, expr_cast(arena, type_working(expr->type), expr));
    /* A float goes through a wider integer, so that it wraps into a narrow one as integers do. */
    if (type_is_float(expr->type) && type_is_integer(type) && (type_size(type) < 4 || type == KRN_UINT32))
        expr = expr_cast(arena, type == KRN_UINT32 ? KRN_INT64 : KRN_INT32, expr);
    return expr_cast(arena, type, expr);
}

struct value *number_cast(struct inference *inference, struct value *value, krn_type type, bool weak)
{
    if (value->type == type && value->weak == weak)
        return value;
    if (type_is_complex(type)) {
        bool has_parts = value->kind == VALUE_COMPLEX;
        return value_complex(
            inference, number_cast(inference, has_parts ? value->items[0] : value, type_part(type), weak),
            number_cast(inference, has_parts ? value->items[1] : value_integer(inference, 0), type_part(type), weak));
    }
    struct expr *expr = value->kind == VALUE_COMPLEX ? infer_truth(inference, value, inference->position) : value->expr;
    return value_scalar(inference, cast_real(inference, type, expr), weak);
}

struct value *number_to_float(struct inference *inference, struct value *value)
{
    return value_is_whole(value) ? value_literal(inference, value->expr) : value;
}

struct value *number_as_bound(struct inference *inference, struct value *value)
{
    bool truncates = inference->dialect == DIALECT_NUMBA && value->kind == VALUE_SCALAR && type_is_float(value->type);
    return truncates ? number_cast(inference, value, KRN_INT64, false) : value;
}

struct expr *infer_truth(struct inference *inference, struct value *value, struct position position)
{
    struct arena *arena = inference->arena;
    if (value->kind == VALUE_SCALAR)
        return expr_cast(arena, KRN_BOOL, value->expr);
    if (value->kind == VALUE_COMPLEX)
        return expr_binary(arena, OP_OR, infer_truth(inference, value->items[0], position),
                           infer_truth(inference, value->items[1], position));
    if (value->kind == VALUE_OPTIONAL) {
        struct expr *inner = infer_truth(inference, value->items[1], position);
        return inner ? expr_binary(arena, OP_AND, value->items[0]->expr, inner) : NULL;
    }
    struct value *own = call_special(inference, "__bool__", 1, &value, position);
    own = own ? own : call_special(inference, "__len__", 1, &value, position);
    if (own || value->kind == VALUE_TIME)
        return infer_truth(inference, own ? own : value->items[0], position);
    if (value->kind == VALUE_TUPLE)
        return expr_boolean(arena, value->count);
    if (value->kind == VALUE_STATIC && object_truth(value->object) >= 0)
        return expr_boolean(arena, object_truth(value->object));
    if (value != value_error)
        infer_fail(inference, position,
                   value_has_axes(value) || value->kind == VALUE_VECTOR ? "test its .any(), its .all() or one element"
                                                                        : NULL,
                   "'%s' is %s, which is neither true nor false", position_quote(arena, position),
                   value_describe(inference, value));
    return NULL;
}

/* float16 is computed in float32 and rounded after each step. */
static struct value *real_operation(struct inference *inference, enum op op, const struct value *left,
                                    const struct value *right)
{
    struct arena *arena = inference->arena;
    krn_type type = type_working(left->type);
    struct expr *result =
        expr_binary(arena, op, expr_cast(arena, type, left->expr), expr_cast(arena, type, right->expr));
    return value_scalar(inference, expr_cast(arena, left->type, result), left->weak);
}

/* Square and multiply, in Numba's order. */
static struct value *expand_power(struct inference *inference, struct value *base, int exponent,
                                  struct position position)
{
    struct value *result = NULL;
    if (!exponent)
        return number_cast(inference, value_integer(inference, 1), base->type, base->weak);
    for (; exponent; exponent >>= 1) {
        base = exponent > 1 ? value_hold(inference, base, "base") : base;
        if (exponent & 1)
            result = result ? infer_binary(inference, OPERATOR_MULTIPLY, result, base, position) : base;
        if (exponent > 1)
            base = infer_binary(inference, OPERATOR_MULTIPLY, base, base, position);
    }
    return result;
}

static struct value *power(struct inference *inference, struct value *base, struct value *exponent,
                           struct position position)
{
    bool whole_exponent = value_is_whole(exponent);
    const struct value *type =
        number_promote(inference, base, whole_exponent && !value_is_whole(base) ? base : exponent);
    bool is_known = exponent->kind == VALUE_SCALAR && exponent->expr->kind == EXPR_CONSTANT;
    double known = !is_known ? NAN : whole_exponent ? (double)exponent->expr->range.low : exponent->expr->real;
    /* Python makes 2 ** -1 a float, where Numba gives 0. */
    base = value_is_whole(base) && whole_exponent && known < 0 ? number_to_float(inference, base)
                                                               : number_cast(inference, base, type->type, type->weak);
    if (whole_exponent ? fabs(known) <= LARGEST_EXPANDED_POWER : known == 2 || known == 1) {
        struct value *result = expand_power(inference, base, (int)fabs(known), position);
        return known >= 0 ? result
                          : infer_binary(inference, OPERATOR_DIVIDE, expand_power(inference, base, 0, position), result,
                                         position);
    }
    if (whole_exponent && base->kind == VALUE_SCALAR && value_is_whole(base))
        return call_prelude(
            inference, expr_is_value(base->expr, 2) && type_size(base->type) == 8 ? "power_of_two" : "integer_power", 2,
            (struct value *[]){base, exponent}, position);
    struct value *both[] = {base, number_cast(inference, exponent, base->type, base->weak)};
    return base->kind == VALUE_COMPLEX ? call_prelude(inference, "complex_power", 2, both, position)
                                       : math_apply(inference, "pow", both);
}

/* Python shifts by any count, and C by less than the width. */
static struct value *shift(struct inference *inference, enum op op, struct value *left, struct value *right)
{
    struct arena *arena = inference->arena;
    krn_type type = number_promote(inference, left, left)->type;
    struct expr *value = expr_cast(arena, type, left->expr), *last = expr_integer(arena, KRN_UINT64, 63);
    struct expr *count = expr_cast(arena, KRN_UINT64, infer_hold(inference, right->expr, "count"));
    if (op == OP_SHIFT_RIGHT && type == KRN_INT64)
        return value_scalar(
            inference, expr_binary(arena, op, value, expr_cast(arena, type, expr_binary(arena, OP_MIN, count, last))),
            false);
    struct expr *shifted = expr_binary(arena, op, value, expr_cast(arena, type, count));
    return value_scalar(
        inference, expr_select(arena, expr_binary(arena, OP_LESS_EQUAL, count, last), shifted, expr_zero(arena, type)),
        false);
}

static struct value *integer_division(struct inference *inference, enum python_operator op, struct value *left,
                                      struct value *right, struct position position)
{
    struct arena *arena = inference->arena;
    struct expr *zero = expr_zero(arena, left->type), *divisor = right->expr;
    if (inference->kernel->settings->checked || op == OPERATOR_DIVIDE)
        divisor = infer_hold(inference, divisor, "divisor");
    if (inference->kernel->settings->checked)
        infer_fault(inference, expr_binary(arena, OP_EQUAL, divisor, zero), position, "ZeroDivisionError",
                    arena_format(arena, "integer division by zero in '%s'", position_quote(arena, position)), 0, NULL);
    if (op != OPERATOR_DIVIDE || left->type == KRN_UINT64)
        return value_scalar(
            inference, expr_binary(arena, op == OPERATOR_MODULO ? OP_MODULO : OP_FLOOR_DIVIDE, left->expr, divisor),
            false);
    /* Clyther's / truncates. C leaves a divisor of 0, and one of -1 under the lowest value, undefined. */
    struct expr *dividend = divisor->kind == EXPR_CONSTANT ? left->expr : infer_hold(inference, left->expr, "dividend");
    struct expr *is_plain = expr_binary(arena, OP_OR, expr_binary(arena, OP_GREATER, divisor, zero),
                                        expr_binary(arena, OP_LESS, divisor, expr_int64(arena, -1)));
    return value_scalar(inference,
                        expr_select(arena, is_plain, expr_binary(arena, OP_DIVIDE, dividend, divisor),
                                    expr_binary(arena, OP_MULTIPLY, dividend, divisor)),
                        false);
}

/* These take several steps, but float16 is rounded only once. */
static struct value *float_division(struct inference *inference, enum python_operator op, struct value *left,
                                    struct value *right, struct position position)
{
    krn_type working = type_working(left->type);
    struct value *operands[] = {number_cast(inference, left, working, left->weak),
                                number_cast(inference, right, working, left->weak)};
    struct value *result =
        call_prelude(inference, op == OPERATOR_MODULO ? "float_modulo" : "float_floor_divide", 2, operands, position);
    return number_cast(inference, result, left->type, left->weak);
}

static struct value *complex_arithmetic(struct inference *inference, enum python_operator op, struct value *left,
                                        struct value *right, struct position position)
{
    const struct value *type = number_promote(inference, left, right);
    bool scales = op == OPERATOR_MULTIPLY || op == OPERATOR_DIVIDE, by_real = scales && right->kind == VALUE_SCALAR;
    if (op == OPERATOR_MULTIPLY && left->kind == VALUE_SCALAR)
        return complex_arithmetic(inference, op, right, left, position);
    left = number_cast(inference, left, type->type, type->weak);
    right = number_cast(inference, right, by_real ? type_part(type->type) : type->type, type->weak);
    if (op == OPERATOR_DIVIDE && !by_real)
        return call_prelude(inference, "complex_divide", 2, (struct value *[]){left, right}, position);
    if (scales)
        right = value_hold(inference, right, "factor");
    if (op == OPERATOR_MULTIPLY && !by_real) {
        struct value **a = value_hold(inference, left, "factor")->items, **b = right->items;
        return value_complex(inference,
                             real_operation(inference, OP_SUBTRACT, real_operation(inference, OP_MULTIPLY, a[0], b[0]),
                                            real_operation(inference, OP_MULTIPLY, a[1], b[1])),
                             real_operation(inference, OP_ADD, real_operation(inference, OP_MULTIPLY, a[0], b[1]),
                                            real_operation(inference, OP_MULTIPLY, a[1], b[0])));
    }
    enum op each = op_of_operator(op);
    return value_complex(inference, real_operation(inference, each, left->items[0], by_real ? right : right->items[0]),
                         real_operation(inference, each, left->items[1], by_real ? right : right->items[1]));
}

/* NULL where the operator does not apply. */
static struct value *arithmetic(struct inference *inference, enum python_operator op, struct value *left,
                                struct value *right, struct position position)
{
    bool whole = value_is_whole(left) && value_is_whole(right);
    if (op == OPERATOR_POWER)
        return power(inference, left, right, position);
    if (left->kind == VALUE_COMPLEX || right->kind == VALUE_COMPLEX)
        return operator_is_in(op, GROUP_BASIC) ? complex_arithmetic(inference, op, left, right, position) : NULL;
    if (op == OPERATOR_MATRIX_MULTIPLY || (operator_is_in(op, GROUP_SHIFT | GROUP_BITWISE) && !whole))
        return NULL;
    if (operator_is_in(op, GROUP_SHIFT))
        return shift(inference, op_of_operator(op), left, right);
    if (operator_is_in(op, GROUP_BITWISE) && left->type == KRN_BOOL && right->type == KRN_BOOL)
        return real_operation(inference, op_of_operator(op), left, right);
    if (whole && op == OPERATOR_DIVIDE && inference->dialect != DIALECT_CLYTHER)
        return real_operation(inference, OP_DIVIDE, number_to_float(inference, left),
                              number_to_float(inference, right));
    const struct value *type = number_promote(inference, left, right);
    left = number_cast(inference, left, type->type, type->weak);
    right = number_cast(inference, right, type->type, type->weak);
    if (whole && (op == OPERATOR_DIVIDE || operator_is_in(op, GROUP_FLOORING)))
        return integer_division(inference, op, left, right, position);
    if (operator_is_in(op, GROUP_FLOORING))
        return float_division(inference, op, left, right, position);
    return real_operation(inference, op_of_operator(op), left, right);
}

/* Clyther's vectors are OpenCL's, which keep their type. Elsewhere integers widen, as they do outside a vector. */
static bool vector_widens(const struct inference *inference, const struct value *value)
{
    return inference->dialect != DIALECT_CLYTHER && type_is_integer(value->type);
}

/* Vectors work component by component. One of floats keeps its type, whatever number it meets. */
static struct value *vector_arithmetic(struct inference *inference, enum python_operator op, struct value *left,
                                       struct value *right, struct position position)
{
    bool both = left->kind == right->kind;
    if (both ? left->count != right->count : left->kind != VALUE_SCALAR && right->kind != VALUE_SCALAR)
        return NULL;
    left = both ? left : value_hold(inference, left, "operand");
    right = both ? right : value_hold(inference, right, "operand");
    struct value *result = value_with_items(inference, left->kind == VALUE_VECTOR ? left : right);
    krn_type own = both ? type_promote(left->type, right->type) : result->type;
    bool widens =
        both ? vector_widens(inference, left) || vector_widens(inference, right) : vector_widens(inference, result);
    for (int i = 0; i < result->count; i++) {
        struct value *item = arithmetic(inference, op, left->count ? left->items[i] : left,
                                        right->count ? right->items[i] : right, position);
        if (!item || item == value_error)
            return item;
        bool keeps = !widens && (type_is_float(own) || !type_is_float(item->type));
        result->type = keeps ? own : item->weak ? KRN_FLOAT32 : item->type;
        result->items[i] = number_cast(inference, item, result->type, false);
    }
    return result;
}

static const char *operator_hint(enum python_operator op, const struct value *left, const struct value *right)
{
    if (value_is_static(left, OBJECT_STRING) || value_is_static(right, OBJECT_STRING))
        return FORMAT_HINT;
    if (left->kind == VALUE_TIME || right->kind == VALUE_TIME)
        return "a date takes + and - with a span, and - with a date; months and years do not mix with shorter spans";
    if (op == OPERATOR_MULTIPLY && left->kind == VALUE_TUPLE && !left->class && value_is_whole(right))
        return "its length must be a constant of up to 256; use a local array and a count";
    if (left->kind == VALUE_TUPLE || right->kind == VALUE_TUPLE)
        return (left->kind == VALUE_TUPLE ? left : right)->class ? "give its class a method for that operator"
                                                                 : "for arithmetic on each item, make it an array with "
                                                                   "np.array(...)";
    if (left->kind == VALUE_ARRAY && left->view.type.record)
        return "apply it to a field, or give the record's class a method for that operator";
    if (op == OPERATOR_MATRIX_MULTIPLY)
        return "to scale by a number, write *";
    if (op == OPERATOR_BIT_AND || op == OPERATOR_BIT_OR)
        return "& and | bind tighter than a comparison; write 'and' or 'or', or add brackets";
    return op == OPERATOR_BIT_XOR ? "for a power, write **" : NULL;
}

struct value *operator_on_others(struct inference *inference, enum python_operator op, int count,
                                 struct value *const *operands, struct position position)
{
    struct value *left = operands[0], *right = operands[count - 1];
    struct value *result = call_class_operator(inference, op, count, operands, false, position);
    result = result ? result : array_operator(inference, op, count, operands, position);
    if (result || (left->kind != VALUE_TIME && right->kind != VALUE_TIME))
        return result;
    return count == 2              ? time_operator(inference, op, left, right)
           : op == OPERATOR_NEGATE ? time_signed(inference, left, OP_NEGATE)
           : op == OPERATOR_PLUS   ? left
                                   : NULL;
}

struct value *infer_binary(struct inference *inference, enum python_operator op, struct value *left,
                           struct value *right, struct position position)
{
    struct value *result = NULL;
    if (left == value_error || right == value_error)
        return value_error;
    bool has_list = left->is_list || right->is_list;
    if (operator_is_relation(op))
        return infer_compare(inference, op, left, right, position);
    if (op == OPERATOR_MODULO && value_is_static(left, OBJECT_STRING))
        return format_percent(inference, left, right, position);
    if (value_is_number(left) && value_is_number(right)) {
        result = arithmetic(inference, op, left, right, position);
    } else if ((result = operator_on_others(inference, op, 2, (struct value *[]){left, right}, position))) {
        return result;
    } else if (left->kind == VALUE_VECTOR || right->kind == VALUE_VECTOR) {
        result = vector_arithmetic(inference, op, left, right, position);
    } else if (left->kind == VALUE_TUPLE && right->kind == VALUE_TUPLE && op == OPERATOR_ADD) {
        result = value_new(inference, VALUE_TUPLE, left->count + right->count, NULL);
        for (int i = 0; i < result->count; i++)
            result->items[i] = i < left->count ? left->items[i] : right->items[i - left->count];
    } else if (op == OPERATOR_MULTIPLY && (left->kind == VALUE_TUPLE || right->kind == VALUE_TUPLE)) {
        result =
            left->kind == VALUE_TUPLE ? tuple_repeat(inference, left, right) : tuple_repeat(inference, right, left);
    }
    if (result)
        return result->kind == VALUE_TUPLE && has_list ? list_make(inference, result->count, result->items) : result;
    return infer_fail(inference, position, operator_hint(op, left, right), "'%s' does not apply to %s and %s",
                      operator_spelling(op), value_describe(inference, left), value_describe(inference, right));
}

struct value *infer_unary(struct inference *inference, enum python_operator op, struct value *operand,
                          struct position position)
{
    struct arena *arena = inference->arena;
    if (op == OPERATOR_NOT || (op == OPERATOR_INVERT && operand->kind == VALUE_SCALAR && operand->type == KRN_BOOL)) {
        struct expr *truth = infer_truth(inference, operand, position);
        return truth ? value_scalar(inference, expr_unary(arena, OP_NOT, truth), false) : value_error;
    }
    struct value *other = value_is_number(operand) ? NULL : operator_on_others(inference, op, 1, &operand, position);
    if (other)
        return other;
    if (operand->kind == VALUE_VECTOR || (operand->kind == VALUE_COMPLEX && op != OPERATOR_INVERT)) {
        struct value *result = value_with_items(inference, operand);
        for (int i = 0; i < result->count; i++) {
            struct value *item = infer_unary(inference, op, operand->items[i], position);
            if (item == value_error)
                return item;
            result->type = vector_widens(inference, item) ? item->type : operand->type;
            result->items[i] = number_cast(inference, item, type_part(result->type), operand->weak);
        }
        return result;
    }
    if (operand->kind != VALUE_SCALAR || (op == OPERATOR_INVERT && !value_is_whole(operand)))
        return operand == value_error
                   ? operand
                   : infer_fail(inference, position, operator_hint(op, operand, operand), "'%s' does not apply to %s",
                                operator_spelling(op), value_describe(inference, operand));
    if (op == OPERATOR_NEGATE && operand->type == KRN_UINT64 && expr_is_value(operand->expr, (wide_int)1 << 63))
        return value_integer(inference, INT64_MIN);
    krn_type wide = value_is_whole(operand) ? number_promote(inference, operand, operand)->type : operand->type;
    struct expr *result = expr_cast(arena, wide, operand->expr);
    if (op != OPERATOR_PLUS)
        result = expr_unary(arena, op == OPERATOR_NEGATE ? OP_NEGATE : OP_INVERT, result);
    /* Numba wraps at the operand's width here, though not in binary operators. */
    if (inference->dialect == DIALECT_NUMBA && operand->type != KRN_BOOL)
        result = expr_cast(arena, wide, expr_cast(arena, operand->type, result));
    return value_scalar(inference, result, operand->weak);
}
