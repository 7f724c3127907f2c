/* A loop's bounds that come from an array, or from floats, could be anything, so it would count in 64 bits. But
 * where every trip uses the counter as a subscript, and the arrays are small, the bounds are small too if there is a
 * trip.
 *
 *     for at in range(starts[i], starts[i + 1]):    =>    the same, with int32 bounds that are 0 where it is empty
 *         total += values[at]
 */
#include "ir/analysis/loop.h"
#include "ir/analysis/values.h"
#include "ir/passes/passes.h"

/* A subscript lies within its extent either side of 0. This leaves room for a step, and for a constant beside it. */
enum { LONGEST_AXIS = 1 << 28, MARGIN = 1 << 20 };

static bool is_subscript(struct arena *arena, const struct access *access, struct variable *counter)
{
    struct subscripts subscripts;
    if (access->memory->argument < 0 || !access_subscripts(access, &subscripts))
        return false;
    for (int i = 0; i < subscripts.count; i++) {
        struct expr *index = subscripts.indices[i];
        struct polynomial value;
        if (polynomial_of(expr_is_op(index, OP_WRAP) ? index->operands[0] : index, false, &value) &&
            polynomial_take(&value, expr_variable(arena, counter)) == 1 && !value.count && value.constant > -MARGIN &&
            value.constant < MARGIN)
            return true;
    }
    return false;
}

/* A view may join an array's axes, so only the extent of an array that has one bounds a subscript. */
static int64_t longest_subscript(struct kernel *kernel, const struct memory *memory)
{
    const struct argument_use *use = &kernel->uses[memory->argument];
    return use->rank == 1 &&
                   kernel_require(kernel, QUESTION_AT_MOST, use->fact + ARRAY_SHAPE, LONGEST_AXIS / use->units)
               ? LONGEST_AXIS
               : SMALL_LIMIT;
}

static bool is_small(const struct expr *bound)
{
    return bound->range.low >= 0 ? bound->range.high <= INT32_MAX
                                 : bound->range.low >= -SMALL_LIMIT && bound->range.high <= SMALL_LIMIT;
}

/* How far from 0 the counter can lie, or 0 if that is not known, or need not be. */
static int64_t reach_of(struct kernel *kernel, const struct stmt *loop)
{
    struct arena *arena = kernel->arena;
    if (!loop_has_direction(loop) || loop->operands[2]->range.low < -MARGIN || loop->operands[2]->range.high > MARGIN ||
        (is_small(loop->operands[0]) && is_small(loop->operands[1])) ||
        (value_from_position(arena, loop->operands[0]) && value_from_position(arena, loop->operands[1])) ||
        stmt_escapes(loop) || block_has_loop_jump(&loop->body, STMT_BREAK))
        return 0;
    struct loop_accesses accesses = loop_accesses_of(arena, loop);
    for (int i = 0; i < accesses.list.count; i++)
        if (accesses.list.items[i].is_sure && is_subscript(arena, &accesses.list.items[i].access, loop->variable))
            return longest_subscript(kernel, accesses.list.items[i].access.memory) + (int64_t)2 * MARGIN;
    return 0;
}

static bool narrow_block(struct kernel *kernel, struct block *block)
{
    struct arena *arena = kernel->arena;
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest)); block_append(block, stmt)) {
        any |= narrow_block(kernel, &stmt->body);
        any |= narrow_block(kernel, &stmt->otherwise);
        int64_t reach = reach_of(kernel, stmt);
        if (!reach)
            continue;
        struct expr *runs = loop_runs(arena, stmt);
        for (int i = 0; i < 2; i++) {
            struct variable *bound = ir_variable(kernel, i ? "stop" : "start", KRN_INT64, VARIABLE_NAMED);
            bound->limit = (struct interval){-reach, reach};
            struct expr *given = stmt->operands[i];
            block_assign(arena, block, stmt->position, bound,
                         expr_is_value(given, 0) ? given : expr_select(arena, runs, given, expr_int64(arena, 0)));
            stmt->operands[i] = expr_variable(arena, bound);
        }
        any = true;
    }
    return any;
}

void narrow_subscript_loops(struct kernel *kernel)
{
    if (!kernel->small || !narrow_block(kernel, &kernel->entry->body))
        return;
    usage_count(kernel);
    simplify(kernel);
}
