/* Tests once, before a loop, that the subscripts which follow its counter are never negative. They then need no test in
 * each trip, lie at known distances, and plainly differ from trip to trip.
 *
 *     for at in range(start, stop):         if start >= 0:
 *         y[at] = 2 * x[at]          =>         the loop, where no subscript counts from the end
 *                                           else:
 *                                               the loop as it was, which no later step names
 *
 * Always legal. */
#include "ir/schedule/scheduler.h"

struct unwrapper {
    struct loop_view view;
    struct expr *condition;
};

static bool is_tested(const struct expr *expr, void *test)
{
    return expr_equal(expr, test);
}

/* An index that moves one way is least at one end of the loop. */
static struct expr *unwrap(struct expr *expr, void *state)
{
    struct unwrapper *unwrapper = state;
    struct arena *arena = unwrapper->view.kernel->arena;
    const struct stmt *loop = unwrapper->view.loop;
    struct expr *counter = expr_variable(arena, loop->variable);
    struct polynomial rest;
    if (!expr_is_op(expr, OP_WRAP) || !expr->address || !polynomial_of(expr->operands[0], true, &rest))
        return expr;
    struct expr *index = loop_express(&unwrapper->view, polynomial_expr(arena, &rest));
    int64_t times = polynomial_take(&rest, counter);
    if (!times || !index || index->loads || value_may_trap(index) ||
        !loop_invariant(&unwrapper->view, polynomial_expr(arena, &rest)))
        return expr;
    bool rises = loop->operands[2]->range.low > 0;
    struct expr *end = (times > 0) == rises
                           ? loop->operands[0]
                           : expr_binary(arena, rises ? OP_SUBTRACT : OP_ADD, loop->operands[1], expr_int64(arena, 1));
    struct expr *test = expr_binary(arena, OP_GREATER_EQUAL, expr_substitute(arena, index, loop->variable, end),
                                    expr_zero(arena, index->type));
    if (!expr_find(unwrapper->condition, is_tested, test))
        unwrapper->condition = expr_binary(arena, OP_AND, unwrapper->condition, test);
    return expr->operands[0];
}

static bool unwrap_block(struct kernel *kernel, struct block *block)
{
    bool any = false;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (!loop_has_direction(stmt) || block_find(&stmt->body, test_is_loop, NULL) || stmt_has_barrier(stmt)) {
            any |= unwrap_block(kernel, &stmt->body);
            any |= unwrap_block(kernel, &stmt->otherwise);
            continue;
        }
        struct block alone = {stmt, stmt}, plain = block_clone(kernel, alone, true), both = {0};
        struct unwrapper unwrapper = {loop_view_of(kernel, plain.first), expr_boolean(kernel->arena, true)};
        block_rewrite(kernel->arena, &plain.first->body, unwrap, &unwrapper);
        if (expr_is_value(unwrapper.condition, 1))
            continue;
        struct stmt *branch = block_if(kernel->arena, &both, stmt->position, unwrapper.condition);
        branch->is_split = true;
        branch->body = plain;
        branch->otherwise = block_clone(kernel, alone, true);
        branch->otherwise.first->rolled = branch->otherwise.first->is_split = true;
        schedule_remark(kernel->arena, branch, "The loop, where no subscript is negative.");
        schedule_remark(kernel->arena, branch->otherwise.first, "The loop, where a subscript may count from the end.");
        stmt_replace(stmt, both);
        any = true;
    }
    return any;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    /* The regions of `split` name the counters of loops that this would replace. */
    if (scheduler->cooperative || !unwrap_block(scheduler->kernel, &scheduler->kernel->entry->body))
        return false;
    clean_up(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class unwrap_step = {.name = "unwrap", .example = "unwrap", .needs_ranges = true, .apply = apply};
