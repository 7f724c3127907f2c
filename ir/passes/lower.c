/* Closes the gaps between Python and C, so that the printer knows only spelling. */
#include "ir/analysis/interval.h"
#include "ir/passes/passes.h"

/* How far the counter is from the stop, against the step: both may need all 64 bits. */
static struct expr *has_room(struct arena *arena, struct expr *from, struct expr *to, struct expr *step, bool rises)
{
    struct expr *size = expr_cast(arena, KRN_UINT64, step);
    struct expr *distance = expr_binary(arena, OP_SUBTRACT, expr_cast(arena, KRN_UINT64, rises ? to : from),
                                        expr_cast(arena, KRN_UINT64, rises ? from : to));
    return expr_binary(arena, OP_GREATER, distance, rises ? size : expr_unary(arena, OP_NEGATE, size));
}

static struct expr *by_direction(struct arena *arena, struct expr *step, struct expr *rising, struct expr *falling)
{
    struct expr *zero = expr_zero(arena, step->type);
    if (step->range.low > 0 || step->range.high < 0)
        return step->range.low > 0 ? rising : falling;
    falling = expr_binary(arena, OP_AND,
                          step->range.low < 0 ? expr_binary(arena, OP_LESS, step, zero) : expr_boolean(arena, false),
                          falling);
    return expr_select(arena, expr_binary(arena, OP_GREATER, step, zero), rising, falling);
}

/* A step of 0 makes no trips. */
static void lower_loop(struct stmt *loop, void *arena)
{
    if (loop->kind != STMT_RANGE)
        return;
    struct expr *start = loop->operands[0], *stop = loop->operands[1], *step = loop->operands[2];
    struct expr *counter = expr_variable(arena, loop->variable);
    struct expr *next = expr_binary(arena, OP_ADD, counter, step);
    struct interval reach = {step->range.low < 0 ? stop->range.low + 1 + step->range.low : start->range.low,
                             step->range.high > 0 ? stop->range.high - 1 + step->range.high : start->range.high};
    reach = interval_join(reach, start->range);
    if (interval_fits(reach, counter->type)) {
        counter->range = next->range = loop->variable->range = reach;
        next->exact = true;
    } else {
        loop->variable->range = counter->range;
        struct expr *room = by_direction(arena, step, has_room(arena, counter, stop, step, true),
                                         has_room(arena, counter, stop, step, false));
        next = expr_select(arena, room, next, stop);
    }
    loop->kind = STMT_FOR;
    loop->operands[1] = by_direction(arena, step, expr_binary(arena, OP_LESS, counter, stop),
                                     expr_binary(arena, OP_GREATER, counter, stop));
    loop->operands[2] = next;
}

void lower_loops(struct kernel *kernel)
{
    FOR_EACH_FUNCTION (kernel, each)
        block_change(&(*each)->body, lower_loop, kernel->arena);
    usage_count(kernel);
}

static struct expr *computed_as(struct arena *arena, struct expr *expr, krn_type type)
{
    struct expr *operands[] = {expr_cast(arena, type, expr->operands[0]),
                               expr_cast(arena, type, expr->operands[expr->count - 1])};
    return expr_cast(arena, expr->type, expr_rebuild(arena, expr, operands));
}

static struct expr *lower_operation(struct expr *expr, void *arena)
{
    if (expr->kind == EXPR_LOAD && expr->type == KRN_BOOL) {
        struct expr bytes = *expr;
        bytes.type = KRN_UINT8;
        return expr_cast(arena, KRN_BOOL, expr_rebuild(arena, &bytes, expr->operands));
    }
    if (expr->kind != EXPR_OPERATION || !type_is_whole(expr->type))
        return expr;
    enum op op = expr->op;
    if (op_is_comparison(op))
        return expr->operands[0]->type == KRN_BOOL && expr->width ? computed_as(arena, expr, KRN_INT32) : expr;
    bool is_logical = expr->type == KRN_BOOL && op_has(op, TRAIT_BITWISE);
    if (op_has(op, TRAIT_ARITHMETIC) && type_size(expr->type) < 4 && !is_logical)
        return computed_as(arena, expr, KRN_INT32);
    /* Signed overflow is undefined in C, and wraps here. */
    bool overflows = op == OP_SHIFT_LEFT || (op_has(op, TRAIT_OVERFLOWS) && !expr->exact);
    if (overflows && type_is_signed(expr->type))
        return computed_as(arena, expr, type_integer(type_size(expr->type), false));
    return expr;
}

void lower_operations(struct kernel *kernel)
{
    FOR_EACH_FUNCTION (kernel, each)
        block_rewrite(kernel->arena, &(*each)->body, lower_operation, kernel->arena);
    usage_count(kernel);
}
