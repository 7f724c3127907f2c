/* Plainer forms of single operations, each with the same value in every bit. */
#include "ir/passes/polish/polish.h"
#include "ir/request.h"

static bool is_sum(const struct expr *expr)
{
    return expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_SUBTRACT);
}

static bool adds_constant(const struct expr *expr)
{
    return is_sum(expr) && type_is_signed(expr->type) && expr_is_integer(expr->operands[1]);
}

static wide_int addend_of(const struct expr *sum)
{
    return sum->op == OP_ADD ? sum->operands[1]->range.low : -sum->operands[1]->range.low;
}

/* `i + 1 - 2` is `i - 1`, which overflows only if one of the two steps did. */
static struct expr *join_constants(struct arena *arena, struct expr *sum)
{
    const struct expr *inner = sum->operands[0];
    wide_int addend = addend_of(sum) + addend_of(inner);
    if (!interval_fits((struct interval){addend, addend}, sum->type))
        return sum;
    struct expr *joined = expr_binary(arena, OP_ADD, inner->operands[0], expr_integer(arena, sum->type, addend));
    if (addend && joined->kind == EXPR_OPERATION)
        joined->exact = sum->exact && inner->exact;
    return joined;
}

static bool widens_int(const struct expr *expr)
{
    return expr_is_op(expr, OP_CAST) && expr->type == KRN_INT64 && expr->operands[0]->type == KRN_INT32;
}

static struct expr *plain_comparison(struct arena *arena, struct expr *test)
{
    if (test->kind != EXPR_OPERATION)
        return test;
    struct expr *left = test->operands[0], *right = test->operands[1];
    /* `3 != n` */
    if (!op_is_ordering(test->op) && left->kind == EXPR_CONSTANT)
        return expr_binary(arena, test->op, right, left);
    /* `i + 1 <= n` */
    if (test->op == OP_LESS_EQUAL && adds_constant(left) && left->exact && !left->address && addend_of(left) == 1)
        return plain_comparison(arena, expr_binary(arena, OP_LESS, left->operands[0], right));
    if (widens_int(left) && widens_int(right))
        return expr_binary(arena, test->op, left->operands[0], right->operands[0]);
    return test;
}

static bool is_product(const struct expr *expr)
{
    return expr_is_op(expr, OP_MULTIPLY) || (expr_is_op(expr, OP_NEGATE) && is_product(expr->operands[0]));
}

bool polish_may_fuse(const struct kernel *kernel, const struct expr *expr)
{
    return !kernel->is_fused && kernel->request->purpose != PURPOSE_EXPORT && type_is_float(expr->type) &&
           is_product(expr);
}

static bool is_real(const struct expr *expr, double value)
{
    return expr->kind == EXPR_CONSTANT && type_is_float(expr->type) && expr->real == value;
}

static struct expr *plain_float(struct arena *arena, struct expr *expr)
{
    struct expr *left = expr->operands[0], *right = expr->operands[1];
    /* `x + -0.5` */
    if (is_sum(expr) && right->kind == EXPR_CONSTANT && right->real < 0)
        return expr_binary(arena, expr->op == OP_ADD ? OP_SUBTRACT : OP_ADD, left, expr_unary(arena, OP_NEGATE, right));
    /* `1.0 * x` */
    struct expr *factor = is_real(left, 1) ? right : is_real(right, 1) ? left : NULL;
    return expr->op == OP_MULTIPLY && factor && !is_product(factor) && !expr->width ? factor : expr;
}

static bool is_bitwise(const struct expr *expr)
{
    return expr->kind == EXPR_OPERATION && op_has(expr->op, TRAIT_BITWISE);
}

static bool combines_casts(const struct expr *expr)
{
    if (is_bitwise(expr))
        return combines_casts(expr->operands[0]) && combines_casts(expr->operands[1]);
    return expr_is_integer(expr) || (expr_is_op(expr, OP_CAST) && type_is_whole(expr->operands[0]->type));
}

/* Narrowing computes in int, so `a ^ b` of two unsigned words has become `(unsigned)((int)a ^ (int)b)`. */
static struct expr *as_unsigned(struct arena *arena, struct expr *expr)
{
    if (!is_bitwise(expr))
        return expr_cast(arena, KRN_UINT32, expr);
    return expr_binary(arena, expr->op, as_unsigned(arena, expr->operands[0]), as_unsigned(arena, expr->operands[1]));
}

/* For most types, a helper such as `widened` gives its argument, or no more than its magnitude. */
static struct expr *skip_call(const struct kernel *kernel, struct expr *call)
{
    const struct stmt *only = call->function->body.first;
    if (call->count != 1 || only->kind != STMT_RETURN || !call->function->position.source->is_prelude)
        return call;
    const struct expr *result = only->operands[0];
    bool takes_magnitude = expr_is_op(result, OP_ABS);
    result = takes_magnitude ? result->operands[0] : result;
    if (result->kind != EXPR_VARIABLE || result->variable != call->function->parameters.items[0])
        return call;
    if (takes_magnitude)
        return expr_unary(kernel->arena, OP_ABS, call->operands[0]);
    return polish_may_fuse(kernel, call->operands[0]) ? call : call->operands[0];
}

struct expr *polish_expression(struct expr *expr, void *state)
{
    const struct kernel *kernel = state;
    if (expr->kind != EXPR_OPERATION)
        return expr->kind == EXPR_CALL ? skip_call(kernel, expr) : expr;
    struct expr *first = expr->operands[0];
    if (op_is_comparison(expr->op))
        return plain_comparison(kernel->arena, expr);
    if (type_is_float(expr->type))
        return expr->count == 2 ? plain_float(kernel->arena, expr) : expr;
    if (adds_constant(expr) && adds_constant(first))
        return join_constants(kernel->arena, expr);
    bool is_unsigned_word = expr->op == OP_CAST && expr->type == KRN_UINT32 && first->type == KRN_INT32;
    return is_unsigned_word && is_bitwise(first) && combines_casts(first) ? as_unsigned(kernel->arena, first) : expr;
}
