#include <math.h>

#include "frontend/object.h"
#include "ir/ir.h"

/* Parts are shared, so a small expression could be a vast tree to walk. Inference keeps its own far below this. */
enum { LARGEST_TREE = 1 << 16 };

/* The operations that Python has an operator for. Constants are folded by the front end's arithmetic. */
static const struct {
    enum op op;
    enum python_operator python;
} counterparts[] = {
    {OP_ADD, OPERATOR_ADD},
    {OP_SUBTRACT, OPERATOR_SUBTRACT},
    {OP_MULTIPLY, OPERATOR_MULTIPLY},
    {OP_DIVIDE, OPERATOR_DIVIDE},
    {OP_FLOOR_DIVIDE, OPERATOR_FLOOR_DIVIDE},
    {OP_MODULO, OPERATOR_MODULO},
    {OP_SHIFT_LEFT, OPERATOR_SHIFT_LEFT},
    {OP_SHIFT_RIGHT, OPERATOR_SHIFT_RIGHT},
    {OP_BIT_AND, OPERATOR_BIT_AND},
    {OP_BIT_OR, OPERATOR_BIT_OR},
    {OP_BIT_XOR, OPERATOR_BIT_XOR},
    {OP_EQUAL, OPERATOR_EQUAL},
    {OP_NOT_EQUAL, OPERATOR_NOT_EQUAL},
    {OP_LESS, OPERATOR_LESS},
    {OP_LESS_EQUAL, OPERATOR_LESS_EQUAL},
    {OP_GREATER, OPERATOR_GREATER},
    {OP_GREATER_EQUAL, OPERATOR_GREATER_EQUAL},
};

enum op op_of_operator(enum python_operator python)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(counterparts) && counterparts[row].python != python)
        row++;
    return counterparts[row].op;
}

static enum python_operator operator_of(enum op op)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(counterparts) && counterparts[row].op != op)
        row++;
    return counterparts[row].python;
}

/* `identity` tells apart nodes of one kind. It is never an address, so that output does not vary between runs. */
static struct expr *make(struct arena *arena, enum expr_kind kind, krn_type type, uint64_t identity, int count,
                         struct expr *const *operands)
{
    struct expr *expr = arena_allocate(arena, sizeof *expr + sizeof(struct expr *) * (size_t)count);
    expr->kind = kind;
    expr->type = type;
    expr->count = (short)count;
    expr->size = 1;
    expr->loads = kind == EXPR_LOAD;
    expr->range = interval_of_type(type);
    expr->hash = (unsigned)((identity * 64 + (uint64_t)kind * 16 + type) * 0x9E3779B97F4A7C15U >> 32);
    for (int i = 0; i < count; i++) {
        expr->operands[i] = operands[i];
        expr->loads |= operands[i]->loads;
        expr->hash = expr->hash * 0x01000193U + operands[i]->hash;
        expr->size += operands[i]->size;
        if (operands[i]->depth >= expr->depth)
            expr->depth = (short)(operands[i]->depth + 1);
        if (operands[i]->width > expr->width)
            expr->width = operands[i]->width;
    }
    if (expr->size > LARGEST_TREE || expr->depth > LIMIT_EXPANDED_NESTING)
        longjmp(*arena->escape, ARENA_OVER_LIMIT);
    return expr;
}

static struct expr *operation(struct arena *arena, enum op op, krn_type type, int count, struct expr *const *operands)
{
    struct expr *expr = make(arena, EXPR_OPERATION, type, op, count, operands);
    expr->op = op;
    return expr;
}

struct expr *expr_integer(struct arena *arena, krn_type type, wide_int value)
{
    value = type_wrap(type, value);
    struct expr *expr = make(arena, EXPR_CONSTANT, type, (uint64_t)value, 0, NULL);
    expr->range = (struct interval){value, value};
    return expr;
}

struct expr *expr_real(struct arena *arena, krn_type type, double value)
{
    struct expr *expr = make(arena, EXPR_CONSTANT, type, 0, 0, NULL);
    expr->real = type_round(type, value);
    return expr;
}

struct expr *expr_zero(struct arena *arena, krn_type type)
{
    return type_is_float(type) ? expr_real(arena, type, 0) : expr_integer(arena, type, 0);
}

struct expr *expr_variable(struct arena *arena, struct variable *variable)
{
    struct expr *expr = make(arena, EXPR_VARIABLE, variable->type, (uint64_t)variable->id, 0, NULL);
    expr->variable = variable;
    expr->width = (short)variable->width;
    return expr;
}

struct expr *expr_thread(struct arena *arena, enum thread_query query, int axis)
{
    struct expr *expr = make(arena, EXPR_THREAD, KRN_INT64, (uint64_t)query * 3 + (uint64_t)axis, 0, NULL);
    expr->thread.query = query;
    expr->thread.axis = axis;
    return expr;
}

struct expr *expr_load(struct arena *arena, struct memory *memory, krn_type type, int width, struct expr *offset)
{
    struct expr *expr = make(arena, EXPR_LOAD, type, (uint64_t)memory->id, 1, &offset);
    expr->memory = memory;
    expr->width = (short)width;
    return expr;
}

struct expr *expr_masked_load(struct arena *arena, struct memory *memory, krn_type type, struct expr *offset,
                              struct expr *mask)
{
    struct expr *expr = make(arena, EXPR_LOAD, type, (uint64_t)memory->id, 2, (struct expr *[]){offset, mask});
    expr->memory = memory;
    return expr;
}

static struct number number_of(const struct expr *constant)
{
    if (type_is_whole(constant->type))
        return (struct number){.type = constant->type, .integer = constant->range.low};
    return (struct number){.type = constant->type, .real = constant->real};
}

static struct expr *constant_of(struct arena *arena, struct number number)
{
    return type_is_whole(number.type) ? expr_integer(arena, number.type, number.integer)
                                      : expr_real(arena, number.type, number.real);
}

/* Whether the cast keeps every value. Neither float of 16 bits holds the other. */
static bool widens(krn_type from, krn_type to)
{
    if (type_is_float(from))
        return type_is_float(to) && type_size(to) > type_size(from);
    return type_is_whole(to) && interval_fits(interval_of_type(from), to);
}

struct expr *expr_cast(struct arena *arena, krn_type type, struct expr *operand)
{
    if (operand->type == type)
        return operand;
    if (operand->kind == EXPR_CONSTANT)
        return constant_of(arena, number_convert(number_of(operand), type));
    if (expr_is_op(operand, OP_CAST)) {
        struct expr *inner = operand->operands[0];
        bool truncates_more = type_is_integer(inner->type) && type_is_integer(operand->type) && type_is_integer(type) &&
                              type_size(type) <= type_size(operand->type);
        if (widens(inner->type, operand->type) || truncates_more)
            return expr_cast(arena, type, inner);
    }
    if (type == KRN_BOOL)
        return expr_binary(arena, OP_NOT_EQUAL, operand, expr_zero(arena, operand->type));
    struct expr *cast = operation(arena, OP_CAST, type, 1, &operand);
    if (type_is_whole(operand->type) && type_is_whole(type) && interval_fits(operand->range, type))
        cast->range = operand->range;
    return cast;
}

struct expr *expr_bitcast(struct arena *arena, krn_type type, struct expr *operand)
{
    if (type_is_whole(type) && type_is_whole(operand->type))
        return expr_cast(arena, type, operand);
    /* Each float of 16 bits is held as its value, so only an integer can carry bits from one to the other. */
    if (type_is_half(type) && type_is_half(operand->type) && type != operand->type)
        operand = expr_bitcast(arena, KRN_UINT16, operand);
    return operand->type == type ? operand : operation(arena, OP_BITCAST, type, 1, &operand);
}

static struct expr *negate_condition(struct arena *arena, struct expr *operand)
{
    if (expr_is_op(operand, OP_NOT))
        return operand->operands[0];
    /* With a NaN, neither a < b nor a >= b holds. */
    if (operand->kind == EXPR_OPERATION && op_is_comparison(operand->op) &&
        (!op_is_ordering(operand->op) || type_is_whole(operand->operands[0]->type)))
        return expr_binary(arena, op_table[operand->op].opposite, operand->operands[0], operand->operands[1]);
    return NULL;
}

struct expr *expr_unary(struct arena *arena, enum op op, struct expr *operand)
{
    if (operand->kind == EXPR_CONSTANT && type_is_float(operand->type))
        return expr_real(arena, operand->type, op == OP_ABS ? fabs(operand->real) : -operand->real);
    if (operand->kind == EXPR_CONSTANT) {
        wide_int value = operand->range.low;
        bool keeps = op == OP_ANY || (op == OP_ABS && value > 0);
        return expr_integer(arena, operand->type,
                            keeps             ? value
                            : op == OP_NOT    ? !value
                            : op == OP_INVERT ? ~value
                                              : -value);
    }
    struct expr *result = op == OP_NOT ? negate_condition(arena, operand) : NULL;
    if (!result)
        result = operation(arena, op, operand->type, 1, &operand);
    if (op == OP_ANY)
        result->width = 0;
    return result;
}

static wide_int fold_integers(enum op op, krn_type type, wide_int left, wide_int right)
{
    if (op == OP_MULTIPLY || op == OP_SHIFT_LEFT)
        return op == OP_MULTIPLY ? (uint64_t)left * (uint64_t)right : (uint64_t)left << (right & 63);
    if (op == OP_DIVIDE || op == OP_REMAINDER)
        return !right ? 0 : op == OP_DIVIDE ? left / right : left % right;
    if (op == OP_MIN || op == OP_MAX)
        return (left < right) == (op == OP_MIN) ? left : right;
    if (op == OP_WRAP)
        return left < 0 ? left + right : left;
    struct number result = {0}, one = {.type = type, .integer = left}, other = {.type = type, .integer = right};
    return number_binary(operator_of(op), one, other, &result) ? result.integer : 0;
}

static struct expr *fold(struct arena *arena, enum op op, const struct expr *left, const struct expr *right)
{
    struct number result;
    if (op_is_comparison(op)) {
        number_binary(operator_of(op), number_of(left), number_of(right), &result);
        return expr_boolean(arena, result.integer);
    }
    if (type_is_whole(left->type))
        return expr_integer(arena, left->type, fold_integers(op, left->type, left->range.low, right->range.low));
    if (op == OP_MIN || op == OP_MAX)
        return expr_real(arena, left->type,
                         op == OP_MIN ? fmin(left->real, right->real) : fmax(left->real, right->real));
    number_binary(operator_of(op), number_of(left), number_of(right), &result);
    return constant_of(arena, result);
}

/* The operand, or the constant, that an integer operation reduces to. */
static struct expr *identity(enum op op, struct expr *left, struct expr *right)
{
    bool adds = op == OP_ADD || op == OP_BIT_OR || op == OP_BIT_XOR || op == OP_OR;
    bool multiplies = op == OP_MULTIPLY || op == OP_AND;
    if ((adds || op == OP_SUBTRACT || op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) && expr_is_value(right, 0))
        return left;
    if ((multiplies || op == OP_DIVIDE || op == OP_FLOOR_DIVIDE) && expr_is_value(right, 1))
        return left;
    if ((adds && expr_is_value(left, 0)) || (multiplies && expr_is_value(left, 1)))
        return right;
    if ((multiplies && expr_is_value(left, 0)) || (op == OP_OR && expr_is_value(left, 1)))
        return left;
    if ((multiplies && expr_is_value(right, 0)) || (op == OP_OR && expr_is_value(right, 1)))
        return right;
    if (op == OP_BIT_AND && type_is_integer(left->type) && expr_is_value(right, type_wrap(left->type, -1)))
        return left;
    return op == OP_WRAP && left->range.low >= 0 ? left : NULL;
}

struct expr *expr_binary(struct arena *arena, enum op op, struct expr *left, struct expr *right)
{
    bool both_constant = right->kind == EXPR_CONSTANT && left->kind == EXPR_CONSTANT;
    bool adds_negative = (op == OP_ADD || op == OP_SUBTRACT) && expr_is_integer(right) && right->range.low < 0 &&
                         right->range.low > type_lowest(right->type);
    struct expr *result = type_is_whole(left->type) ? identity(op, left, right) : NULL;
    if (result)
        return result;
    if (op_is_comparison(op) && type_is_whole(left->type) && !left->width && expr_equal(left, right))
        return expr_boolean(arena, op == OP_EQUAL || op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL);
    if (both_constant)
        return fold(arena, op, left, right);
    if (adds_negative)
        return expr_binary(arena, op == OP_ADD ? OP_SUBTRACT : OP_ADD, left, expr_unary(arena, OP_NEGATE, right));
    return operation(arena, op, op_is_comparison(op) ? KRN_BOOL : left->type, 2, (struct expr *[]){left, right});
}

struct expr *expr_address(struct arena *arena, enum op op, struct expr *left, struct expr *right)
{
    struct expr *result = expr_binary(arena, op, left, right);
    if (result != left && result != right && result->kind == EXPR_OPERATION)
        result->exact = result->address = true;
    return result;
}

struct expr *expr_subscript(struct arena *arena, struct expr *index, struct expr *stride)
{
    struct expr *result = expr_address(arena, OP_MULTIPLY, index, stride);
    if (result != index && result != stride && result->kind == EXPR_OPERATION)
        result->subscript = true;
    return result;
}

static const struct expr *unwidened(const struct expr *expr)
{
    return expr_is_op(expr, OP_CAST) && widens(expr->operands[0]->type, expr->type) ? expr->operands[0] : expr;
}

/* Whether two integers, perhaps of different types, are one number. */
static bool same_integer(const struct expr *left, const struct expr *right)
{
    return expr_is_integer(left) ? expr_is_value(right, left->range.low)
                                 : expr_equal(unwidened(left), unwidened(right));
}

/* Of integers, `a < b ? a : b` is a minimum, whose range is known. NULL if the select is no minimum or maximum. */
static struct expr *as_extreme(struct arena *arena, const struct expr *test, struct expr *one, struct expr *other)
{
    if (test->kind != EXPR_OPERATION || !op_is_ordering(test->op) || !type_is_integer(one->type) || test->width ||
        one->width || other->width || !type_is_integer(test->operands[0]->type))
        return NULL;
    struct expr *left = test->operands[0], *right = test->operands[1];
    bool takes_left = same_integer(left, one) && same_integer(right, other);
    if (!takes_left && !(same_integer(left, other) && same_integer(right, one)))
        return NULL;
    enum op op = op_is_less(test->op) == takes_left ? OP_MIN : OP_MAX;
    /* It is made of the test's operands, since the ranges of the two values hold only where each is chosen. */
    if (type_size(one->type) >= 4)
        return expr_binary(arena, op, expr_cast(arena, one->type, left), expr_cast(arena, one->type, right));
    return type_size(left->type) < 4 ? NULL : expr_cast(arena, one->type, expr_binary(arena, op, left, right));
}

struct expr *expr_select(struct arena *arena, struct expr *condition, struct expr *one, struct expr *other)
{
    if (condition->kind == EXPR_CONSTANT)
        return condition->range.low ? one : other;
    if (expr_is_op(one, OP_SELECT) && expr_equal(one->operands[0], condition) && one->width == one->operands[1]->width)
        one = one->operands[1];
    if (expr_is_op(other, OP_SELECT) && expr_equal(other->operands[0], condition) &&
        other->width == other->operands[2]->width)
        other = other->operands[2];
    struct expr *extreme = as_extreme(arena, condition, one, other);
    if (extreme)
        return extreme;
    if (expr_equal(one, other))
        return one;
    if (one->type == KRN_BOOL && expr_is_value(other, 0))
        return expr_binary(arena, OP_AND, condition, one);
    if (one->type == KRN_BOOL && expr_is_value(one, 1))
        return expr_binary(arena, OP_OR, condition, other);
    return operation(arena, OP_SELECT, one->type, 3, (struct expr *[]){condition, one, other});
}

struct expr *expr_fused(struct arena *arena, struct expr *left, struct expr *right, struct expr *addend)
{
    if (left->kind == EXPR_CONSTANT && right->kind == EXPR_CONSTANT && addend->kind == EXPR_CONSTANT)
        return expr_real(arena, left->type,
                         left->type == KRN_FLOAT32 ? fmaf((float)left->real, (float)right->real, (float)addend->real)
                                                   : fma(left->real, right->real, addend->real));
    return operation(arena, OP_FUSED, left->type, 3, (struct expr *[]){left, right, addend});
}

struct expr *expr_math(struct arena *arena, const struct math_function *math, krn_type type, struct expr **operands)
{
    struct expr *expr = make(arena, EXPR_MATH, type, strlen(math->names), math->arity, operands);
    expr->math = math;
    return expr;
}

struct expr *expr_call(struct arena *arena, struct function *function, struct expr **operands)
{
    struct expr *expr = make(arena, EXPR_CALL, function->result, 0, function->parameters.count, operands);
    expr->function = function;
    return expr;
}

struct expr *expr_pack(struct arena *arena, int width, int count, struct expr **operands)
{
    struct expr *expr = operation(arena, OP_PACK, operands[0]->type, count, operands);
    expr->width = (short)width;
    return expr;
}

struct expr *expr_lane(struct arena *arena, struct expr *vector, int lane)
{
    if (!vector->width || expr_is_op(vector, OP_PACK))
        return vector->width ? vector->operands[vector->count > 1 ? lane : 0] : vector;
    struct expr *expr = operation(arena, OP_LANE, vector->type, 2, (struct expr *[]){vector, expr_int64(arena, lane)});
    expr->width = 0;
    return expr;
}

static struct expr *rebuild_operation(struct arena *arena, const struct expr *model, struct expr **operands)
{
    if (model->op == OP_CAST || model->op == OP_BITCAST)
        return (model->op == OP_CAST ? expr_cast : expr_bitcast)(arena, model->type, operands[0]);
    if (model->op == OP_PACK)
        return expr_pack(arena, model->width, model->count, operands);
    if (model->op == OP_LANE)
        return expr_lane(arena, operands[0], (int)operands[1]->range.low);
    if (model->op == OP_SELECT || model->op == OP_FUSED)
        return (model->op == OP_SELECT ? expr_select : expr_fused)(arena, operands[0], operands[1], operands[2]);
    struct expr *result = model->count == 1 ? expr_unary(arena, model->op, operands[0])
                                            : expr_binary(arena, model->op, operands[0], operands[1]);
    if (result != operands[0] && result != operands[model->count - 1] && result->kind == EXPR_OPERATION &&
        model->op != OP_NOT) {
        result->exact = model->exact;
        result->address = model->address;
        result->subscript = model->subscript;
    }
    return result;
}

struct expr *expr_rebuild(struct arena *arena, struct expr *model, struct expr **operands)
{
    switch (model->kind) {
    case EXPR_OPERATION:
        return rebuild_operation(arena, model, operands);
    case EXPR_MATH:
        return expr_math(arena, model->math, model->type, operands);
    case EXPR_LOAD:
        return model->count > 1 ? expr_masked_load(arena, model->memory, model->type, operands[0], operands[1])
                                : expr_load(arena, model->memory, model->type, model->width, operands[0]);
    case EXPR_CALL:
        return expr_call(arena, model->function, operands);
    case EXPR_CONSTANT:
    case EXPR_VARIABLE:
    case EXPR_THREAD:
        break;
    }
    return model;
}

struct expr *expr_copy(struct arena *arena, const struct expr *expr)
{
    return arena_copy(arena, expr, sizeof *expr + sizeof(struct expr *) * (size_t)expr->count);
}

static bool same_node(const struct expr *left, const struct expr *right)
{
    switch (left->kind) {
    case EXPR_CONSTANT:
        if (type_is_whole(left->type))
            return left->range.low == right->range.low;
        return left->real == right->real && signbit(left->real) == signbit(right->real);
    case EXPR_VARIABLE:
        return left->variable == right->variable;
    case EXPR_THREAD:
        return left->thread.query == right->thread.query && left->thread.axis == right->thread.axis;
    case EXPR_OPERATION:
        return left->op == right->op;
    case EXPR_MATH:
        return left->math == right->math;
    case EXPR_LOAD:
        return left->memory == right->memory;
    case EXPR_CALL:
        return left->function == right->function;
    }
    return false;
}

bool expr_equal(const struct expr *left, const struct expr *right)
{
    if (left == right)
        return true;
    bool equal = left->hash == right->hash && left->kind == right->kind && left->type == right->type &&
                 left->width == right->width && left->count == right->count && same_node(left, right);
    for (int i = 0; equal && i < left->count; i++)
        equal = expr_equal(left->operands[i], right->operands[i]);
    return equal;
}
