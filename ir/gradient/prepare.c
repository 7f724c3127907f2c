/* Puts a kernel in the form that differentiates best. Nothing here asks about the launch, since every part of an
 * adjoint must arrive at the same plan: what it may assume is in the derivative's name. */
#include "ir/analysis/polynomial.h"
#include "ir/gradient/outline.h"
#include "ir/passes/passes.h"
#include "ir/schedule/scheduler.h"

#define LARGEST_EXTENT ((int64_t)1 << 60)

static bool is_written(const struct memory *memory)
{
    return memory->stores || memory->atomics;
}

static void find_mutable(struct deriver *deriver)
{
    struct memory *const *memories = deriver->kernel->memories.items;
    for (int i = 0; i < deriver->memory_count; i++) {
        bool *is_mutable = &deriver->memories[i].is_mutable;
        *is_mutable = is_written(memories[i]);
        for (int j = 0; !memories[i]->exclusive && j < deriver->memory_count; j++)
            *is_mutable |=
                !memories[j]->exclusive && memories[j]->space == memories[i]->space && is_written(memories[j]);
    }
}

static void take_flags(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    bool writes_overlap = !deriver->derivation->is_reverse;
    for (int i = 0; i < deriver->argument_count; i++)
        writes_overlap |= (deriver->flags[i] & DERIVE_OVERLAPS) && kernel->uses[i].written;
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        struct derived_memory *known = derived(deriver, memory);
        if (memory->space == SPACE_GLOBAL)
            memory->exclusive = !known || !writes_overlap || !(known->flags & DERIVE_OVERLAPS);
        if (known && (known->flags & DERIVE_IDLE) && !memory->loads &&
            (memory->exclusive || !deriver->derivation->is_reverse))
            known->shadow = NULL;
    }
    for (int axis = 0; axis < 3; axis++)
        kernel->size_limit[axis] = LARGEST_EXTENT;
    for (int i = 0; i < kernel->entry->parameters.count; i++) {
        struct variable *parameter = kernel->entry->parameters.items[i];
        if (parameter->source == SOURCE_EXTENT)
            parameter->range = (struct interval){0, LARGEST_EXTENT};
        for (int j = 0; j < deriver->argument_count; j++)
            if ((deriver->flags[j] & DERIVE_POSITIVE) && kernel->uses[j].fact == parameter->fact &&
                type_holds(parameter->type, INT32_MAX))
                parameter->range = (struct interval){1, INT32_MAX};
    }
}

/* A derivative has more dynamic shared memory than the source was given, but a gather's grid is its own.
 * And `blockIdx * blockDim + threadIdx` is the thread's index, which a subscript can be solved for. */
static struct expr *respell(struct expr *expr, void *state)
{
    const struct deriver *deriver = state;
    struct arena *arena = deriver->arena;
    struct polynomial sum, difference;
    if (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER &&
        expr->variable->source == SOURCE_GRID && !deriver->is_of_adjoint)
        return deriver->grid[expr->variable->fact];
    if (expr->kind == EXPR_THREAD && expr->thread.query == THREAD_BLOCK_SIZE && deriver->kernel->block[0])
        return deriver->grid[FACT_BLOCK + expr->thread.axis];
    if (expr->type != KRN_INT64 || expr->address || !expr_is_op(expr, OP_ADD) || !polynomial_of(expr, false, &sum))
        return expr;
    for (int axis = 0; axis < 3; axis++) {
        struct expr *local = expr_thread(arena, THREAD_LOCAL, axis), *global = expr_thread(arena, THREAD_GLOBAL, axis);
        struct expr *side = respell(expr_thread(arena, THREAD_BLOCK_SIZE, axis), state);
        struct expr *spelt = query_in_block(arena, global, side, local);
        struct polynomial replaced = sum;
        polynomial_of(expr_binary(arena, OP_SUBTRACT, global, spelt), false, &difference);
        if (polynomial_add(&replaced, &difference, 1) && replaced.count < sum.count)
            return polynomial_expr(arena, &replaced);
    }
    return expr;
}

/* A tape gives no derivative of a launch that has failed, so no thread takes a branch that leads to a fault. */
static void drop_check(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_IF && stmt->body.first && stmt_is_effect(stmt->body.first, EFFECT_FAULT))
        stmt_replace(stmt, stmt->otherwise);
    else if (stmt_is_effect(stmt, EFFECT_FAULT))
        stmt_replace(stmt, (struct block){0});
}

static struct expr *mark_rounded(struct expr *expr, void *arena)
{
    return expr_is_op(expr, OP_MULTIPLY) && type_is_float(expr->type) ? expr_marked(arena, MARKER_ROUNDED, &expr)
                                                                      : expr;
}

/* Whatever stays out of memory need not be recorded. */
static void spare_memory(struct deriver *deriver)
{
    static const enum step_kind steps[] = {STEP_REGISTERS, STEP_RECOMPUTE, STEP_PROMOTE};
    struct scheduler scheduler = scheduler_start(deriver->kernel, false);
    simplify(deriver->kernel);
    find_counted_loops(deriver->kernel);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        scheduler_refresh_ranges(&scheduler);
        step_classes[steps[i]]->apply(&scheduler, &(struct step){.kind = steps[i]});
    }
    simplify(deriver->kernel);
}

/* ---- Threads that wait for each other ---- */

/* A lane that has returned counts as arrived, but in an adjoint it would have gone on to undo its earlier operations.
 */
static void check_lanes(struct deriver *deriver)
{
    struct code_outline outline = outline_of(deriver);
    const struct line *lines = outline.lines.items;
    int first = outline.lines.count, last = NO_LINE;
    for (int i = 0; i < outline.lines.count; i++) {
        int outermost = i;
        while (lines[outermost].loop != NO_LINE)
            outermost = lines[outermost].loop;
        first = test_waits_for_lanes(lines[i].stmt, NULL) && outermost < first ? outermost : first;
        last = test_waits_for_lanes(lines[i].stmt, NULL) ? lines[outermost].end : last;
    }
    for (int i = first; i < last; i++)
        if (lines[i].stmt->kind == STMT_RETURN)
            derive_refuse(deriver, lines[i].stmt->position, "let the lane stay, with a value that changes nothing",
                          "a lane returns between two warp operations");
}

/* Run backwards, barriers pair up only if every thread has met all of them. */
static void level_barriers(struct kernel *kernel)
{
    kernel->plan.rules.needs_whole_blocks = block_find(&kernel->entry->body, test_is_barrier, NULL);
    if (!barriers_diverge(kernel, false))
        return;
    kernel->entry->body = barriers_lift(kernel, kernel->entry->body);
    clean_up(kernel);
}

bool derive_prepare(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    struct block *body = &kernel->entry->body;
    bool is_reverse = deriver->derivation->is_reverse;
    take_flags(deriver);
    block_rewrite(kernel->arena, body, respell, deriver);
    block_change(body, drop_check, NULL);
    clean_up(kernel);
    if (is_reverse) {
        stores_become_adds(deriver);
        spare_memory(deriver);
        if (remove_tiles(deriver))
            block_rewrite(kernel->arena, body, respell, deriver);
        check_lanes(deriver);
        level_barriers(kernel);
    }
    remove_jumps(kernel);
    if (is_reverse)
        rewrite_selections(deriver, body);
    if (!deriver->is_of_adjoint)
        block_rewrite(kernel->arena, body, mark_rounded, kernel->arena);
    usage_count(kernel);
    find_mutable(deriver);
    if (is_reverse)
        stores_study(deriver);
    return !report_status(kernel->report);
}
