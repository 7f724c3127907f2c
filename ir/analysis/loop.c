#include "ir/analysis/loop.h"

#include "ir/analysis/dependence.h"
#include "ir/analysis/values.h"

static bool note_changes(const struct stmt *stmt, void *state)
{
    const struct loop_view *view = state;
    if (stmt->variable)
        view->is_assigned[stmt->variable->id] = true;
    bool orders_threads = stmt_orders_threads(stmt);
    for (int i = 0; (stmt->memory || orders_threads) && i < view->memory_count; i++) {
        const struct memory *memory = view->kernel->memories.items[i];
        view->is_written[i] |= (stmt->memory && memories_overlap(stmt->memory, memory)) ||
                               (orders_threads && !memory_is_read_only(memory));
    }
    return false;
}

struct loop_view loop_view_of(struct kernel *kernel, const struct stmt *loop)
{
    struct loop_view view = {kernel,
                             loop,
                             NEW_ARRAY(kernel->arena, bool, kernel->variables.count),
                             NEW_ARRAY(kernel->arena, bool, kernel->memories.count),
                             kernel->variables.count,
                             kernel->memories.count};
    stmt_find(loop, note_changes, &view);
    return view;
}

bool loop_assigns(const struct loop_view *view, const struct variable *variable)
{
    return variable->id < view->variable_count && view->is_assigned[variable->id];
}

bool loop_writes(const struct loop_view *view, const struct memory *memory)
{
    return memory->id >= view->memory_count || view->is_written[memory->id];
}

static enum leaf_fate fate_in_loop(const struct expr *expr, const void *state)
{
    const struct loop_view *view = state;
    if (expr->kind == EXPR_LOAD)
        return loop_writes(view, expr->memory) ? LEAF_FAILS : LEAF_STAYS;
    return expr->variable != view->loop->variable && loop_assigns(view, expr->variable) ? LEAF_OPENS : LEAF_STAYS;
}

struct expr *loop_express(const struct loop_view *view, struct expr *expr)
{
    return value_expand(view->kernel->arena, expr, fate_in_loop, view);
}

struct expr *loop_invariant(const struct loop_view *view, struct expr *expr)
{
    expr = expr->loads ? NULL : loop_express(view, expr);
    bool is_invariant = expr && !expr->loads && !(view->loop->variable && expr_reads(expr, view->loop->variable));
    return is_invariant && !value_may_trap(expr) ? expr : NULL;
}

struct expr *loop_runs(struct arena *arena, const struct stmt *loop)
{
    if (loop->kind == STMT_WHILE)
        return loop->operands[0];
    if (!loop_has_direction(loop))
        return NULL;
    return expr_binary(arena, loop->operands[2]->range.low > 0 ? OP_LESS : OP_GREATER, loop->operands[0],
                       loop->operands[1]);
}

struct expr *loop_trips(struct arena *arena, const struct stmt *loop)
{
    bool rises = loop->operands[2]->range.low > 0;
    struct expr *step = rises ? loop->operands[2] : expr_unary(arena, OP_NEGATE, loop->operands[2]);
    struct expr *trips = expr_binary(arena, OP_SUBTRACT, loop->operands[rises], loop->operands[!rises]);
    struct expr *one = expr_int64(arena, 1);
    if (expr_is_value(step, 1) && expr_is_value(loop->operands[!rises], 0))
        return expr_binary(arena, OP_MAX, trips, expr_int64(arena, 0));
    if (!expr_is_value(step, 1))
        trips = expr_binary(
            arena, OP_ADD, expr_binary(arena, OP_FLOOR_DIVIDE, expr_binary(arena, OP_SUBTRACT, trips, one), step), one);
    return expr_select(arena, loop_runs(arena, loop), trips, expr_int64(arena, 0));
}

/* ---- Accesses ---- */

struct collector {
    struct arena *arena;
    struct loop_accesses found;
};

static void collect_loads(struct collector *collector, const struct stmt *stmt, const struct expr *expr, bool is_sure)
{
    for (int i = 0; expr->loads && i < expr->count; i++)
        collect_loads(collector, stmt, expr->operands[i], is_sure && !(i && expr_short_circuits(expr)));
    if (expr->kind == EXPR_LOAD)
        PUSH(collector->arena, collector->found.list,
             (struct loop_access){access_of_load(stmt, expr), expr->type, is_sure});
}

static void collect_block(struct collector *collector, const struct block *block, bool is_sure)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            collect_loads(collector, stmt, stmt->operands[i], is_sure);
        if (stmt->memory)
            PUSH(collector->arena, collector->found.list,
                 (struct loop_access){access_of_write(stmt), stmt->operands[1]->type, is_sure});
        collect_block(collector, &stmt->body, false);
        collect_block(collector, &stmt->otherwise, false);
        is_sure = is_sure && !stmt_escapes(stmt);
    }
}

struct loop_accesses loop_accesses_of(struct arena *arena, const struct stmt *loop)
{
    struct collector collector = {.arena = arena};
    if (loop->kind == STMT_WHILE)
        collect_loads(&collector, loop, loop->operands[0], true);
    collect_block(&collector, &loop->body, true);
    return collector.found;
}
