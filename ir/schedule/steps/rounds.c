/* Has all threads go round a grid-stride loop together, so that a block can work together inside it.
 *
 *     for i in range(grid(1), n, gridsize(1)):    =>    for round in range(0, n, gridsize(1)):
 *         ...                                               i = round + grid(1)
 *                                                           if i < n: ...
 *
 * Always legal, since a start that is not negative leaves the loop no more trips than there are rounds. */
#include "ir/schedule/scheduler.h"

struct search {
    struct kernel *kernel;
    bool any;
};

static bool strides_by_grid(struct arena *arena, const struct stmt *loop)
{
    if (loop->kind != STMT_RANGE || !value_from_parameters(arena, loop->operands[1]) ||
        !interval_fits(loop->operands[1]->range, KRN_INT32))
        return false;
    const struct expr *start = value_from_position(arena, loop->operands[0]);
    return start && start->kind == EXPR_THREAD && start->thread.query == THREAD_GLOBAL &&
           loop->operands[2]->range.low > 0 && !expr_is_integer(loop->operands[2]) &&
           value_from_parameters(arena, loop->operands[2]);
}

static void go_in_rounds(struct stmt *loop, void *state)
{
    struct search *search = state;
    struct arena *arena = search->kernel->arena;
    if (!strides_by_grid(arena, loop))
        return;
    struct variable *counter = loop->variable;
    struct block body = {0};
    loop->variable = ir_variable(search->kernel, "round", KRN_INT64, VARIABLE_COUNTER);
    counter->role = VARIABLE_NAMED;
    block_assign(arena, &body, loop->position, counter,
                 expr_binary(arena, OP_ADD, expr_variable(arena, loop->variable), loop->operands[0]));
    block_if(arena, &body, loop->position,
             expr_binary(arena, OP_LESS, expr_variable(arena, counter), loop->operands[1]))
        ->body = loop->body;
    loop->body = body;
    loop->operands[0] = expr_int64(arena, 0);
    loop->operands[2] = value_from_parameters(arena, loop->operands[2]);
    search->any = true;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct search search = {scheduler->kernel, false};
    block_change(&scheduler->kernel->entry->body, go_in_rounds, &search);
    if (search.any)
        usage_count(scheduler->kernel);
    scheduler->has_fresh_ranges &= !search.any;
    return search.any;
}

const struct step_class rounds_step = {
    .name = "rounds", .example = "rounds", .moves_threads = true, .needs_ranges = true, .apply = apply};
