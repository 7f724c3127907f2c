/* `i = start; while i < stop: ...; i += step` is a range, if nothing else changes i, the stop or the step.
 * Many grid-stride loops are written so, and the later passes know only ranges. */
#include "ir/analysis/loop.h"
#include "ir/analysis/values.h"
#include "ir/passes/passes.h"

struct tally {
    const struct variable *variable;
    int reads;
};

static bool count_read(const struct expr *expr, void *state)
{
    struct tally *tally = state;
    tally->reads += expr->kind == EXPR_VARIABLE && expr->variable == tally->variable;
    return false;
}

struct count {
    struct variable *index;
    struct stmt *advance;
    struct expr *stop, *step;
    bool is_read_outside;
};

static bool is_changed(const struct expr *expr, void *view)
{
    return expr->kind == EXPR_LOAD ? loop_writes(view, expr->memory) || !expr->memory->exclusive ||
                                         expr->memory->stores || expr->memory->atomics
                                   : expr->kind == EXPR_VARIABLE && loop_assigns(view, expr->variable);
}

/* The index is on that side of the loop's test. A `while` would overflow where a range ends, so that must not happen.
 */
static bool find_count(struct kernel *kernel, const struct stmt *loop, int side, struct count *count)
{
    struct arena *arena = kernel->arena;
    const struct expr *test = loop->operands[0];
    if (test->kind != EXPR_OPERATION || !op_is_ordering(test->op) || test->operands[side]->kind != EXPR_VARIABLE)
        return false;
    *count = (struct count){test->operands[side]->variable, loop->body.first, test->operands[!side], NULL, false};
    while (count->advance && count->advance->variable != count->index)
        count->advance = count->advance->next;
    if (!count->advance || count->advance->kind != STMT_ASSIGN || count->index->type != KRN_INT64 ||
        count->index->assignments != 2)
        return false;
    const struct expr *next = count->advance->operands[0];
    bool rises = op_is_less(test->op) != side, is_strict = test->op == OP_LESS || test->op == OP_GREATER;
    if (!expr_is_op(next, rises ? OP_ADD : OP_SUBTRACT) || !expr_equal(next->operands[0], test->operands[side]))
        return false;
    count->step = next->operands[1];
    struct loop_view view = loop_view_of(kernel, loop);
    struct tally tally = {count->index, 1};
    block_find_expr(&loop->body, count_read, &tally);
    count->is_read_outside = tally.reads != count->index->reads;
    if (count->step->range.low < 1 || !interval_fits(count->step->range, KRN_INT32) ||
        !((is_strict && expr_is_value(count->step, 1)) || interval_fits(count->stop->range, KRN_INT32)) ||
        count->step->loads || value_may_trap(count->step) || expr_find(count->stop, is_changed, &view) ||
        expr_find(count->step, is_changed, &view))
        return false;
    for (const struct stmt *stmt = loop->body.first; stmt != count->advance; stmt = stmt->next) {
        struct stmt room;
        struct block alone = block_of_one(stmt, &room);
        if (block_has_loop_jump(&alone, STMT_CONTINUE))
            return false;
    }
    if (!is_strict)
        count->stop = expr_binary(arena, rises ? OP_ADD : OP_SUBTRACT, count->stop, expr_int64(arena, 1));
    /* The step is known to be positive only where the source adds it. */
    count->step = expr_binary(arena, OP_MAX, count->step, expr_int64(arena, 1));
    count->step = rises ? count->step : expr_unary(arena, OP_NEGATE, count->step);
    return true;
}

static void make_range(struct kernel *kernel, struct block *before, struct stmt *loop, struct count count)
{
    struct arena *arena = kernel->arena;
    if (count.stop->loads) {
        struct variable *stop = ir_variable(kernel, "stop", KRN_INT64, VARIABLE_NAMED);
        block_assign(arena, before, loop->position, stop, count.stop);
        count.stop = expr_variable(arena, stop);
    }
    struct expr *bounds[] = {expr_variable(arena, count.index), count.stop, count.step};
    loop->kind = STMT_RANGE;
    loop->variable = ir_variable(kernel, count.index->name, KRN_INT64, VARIABLE_COUNTER);
    loop->operands = arena_copy(arena, bounds, sizeof bounds);
    loop->count = 3;
    struct expr *counter = expr_variable(arena, loop->variable);
    block_substitute(arena, &(struct block){count.advance->next, loop->body.last}, count.index,
                     expr_binary(arena, OP_ADD, counter, count.step));
    block_substitute(arena, &loop->body, count.index, counter);
    if (!count.is_read_outside) {
        stmt_replace(count.advance, (struct block){0});
        count.index->role = VARIABLE_TEMPORARY;
        count.index->name = "start";
        return;
    }
    struct variable *start = ir_variable(kernel, "start", KRN_INT64, VARIABLE_NAMED);
    block_assign(arena, before, loop->position, start, bounds[0]);
    loop->operands[0] = expr_variable(arena, start);
    count.advance->operands[0] = expr_binary(arena, OP_ADD, bounds[0], count.step);
}

/* `first_set_in` has, for each variable, the block of its first assignment. Outer loops go first, since an inner one
 * may copy reads of their indices, and the counts would be stale.*/
static bool find_in_block(struct kernel *kernel, struct block *block, const struct block **first_set_in)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest)); block_append(block, stmt)) {
        if (stmt->kind == STMT_ASSIGN && stmt->variable->assignments && !first_set_in[stmt->variable->id])
            first_set_in[stmt->variable->id] = block;
        struct count count;
        for (int side = 0; side < 2 && stmt->kind == STMT_WHILE; side++) {
            /* Set anywhere else, the index might go on from where an earlier run of the loop left it. */
            if (find_count(kernel, stmt, side, &count) && first_set_in[count.index->id] == block) {
                make_range(kernel, block, stmt, count);
                any = true;
            }
        }
        any |= find_in_block(kernel, &stmt->body, first_set_in);
        any |= find_in_block(kernel, &stmt->otherwise, first_set_in);
    }
    return any;
}

void find_counted_loops(struct kernel *kernel)
{
    if (!find_in_block(kernel, &kernel->entry->body,
                       NEW_ARRAY(kernel->arena, const struct block *, kernel->variables.count)))
        return;
    usage_count(kernel);
    clean_up(kernel);
    simplify(kernel);
}
