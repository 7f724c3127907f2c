/* Finds the values of a loop that a block can compute once for several of its logical threads. */
#include "ir/schedule/steps/tile/tile.h"

struct finder {
    struct kernel *kernel;
    struct tiling *tiling;
    struct loop_view view;
};

/* The counter of a loop around this one is the same for all threads, and that of one inside it is not yet known. */
static enum leaf_fate fate_in_tile(const struct expr *expr, const void *state)
{
    const struct finder *finder = state;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (!variable || variable->role == VARIABLE_PARAMETER || variable == finder->view.loop->variable)
        return LEAF_STAYS;
    if (variable->role == VARIABLE_COUNTER)
        return loop_assigns(&finder->view, variable) ? LEAF_FAILS : LEAF_STAYS;
    return LEAF_OPENS;
}

static bool note_axis(const struct expr *expr, void *axes)
{
    if (expr->kind == EXPR_THREAD)
        *(unsigned *)axes |= 1U << expr->thread.axis;
    return false;
}

static bool is_load(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD;
}

static bool needs_work_each_trip(const struct expr *expr, void *counter)
{
    return (expr->kind == EXPR_LOAD || expr->kind == EXPR_MATH || expr->kind == EXPR_CALL) && expr_reads(expr, counter);
}

/* The variable that stands for the value, or NULL if it is not to be shared. */
static struct variable *share(const struct finder *finder, struct expr *expr)
{
    struct kernel *kernel = finder->kernel;
    struct tiling *tiling = finder->tiling;
    bool is_candidate = expr->count && !expr->address && expr->type != KRN_BOOL;
    struct expr *value = is_candidate ? value_expand(kernel->arena, expr, fate_in_tile, finder) : NULL;
    unsigned axes = 0;
    if (!value || !expr_find(value, needs_work_each_trip, tiling->loop->variable))
        return NULL;
    expr_find(value, note_axis, &axes);
    if (!tiling->is_wanted[axes] || value_may_trap(value) || value_has_unsafe_load(kernel, value))
        return NULL;
    for (int i = 0; i < tiling->values.count; i++)
        if (expr_equal(tiling->values.items[i].value, value))
            return tiling->values.items[i].reader;
    const struct expr *load = expr_find(value, is_load, NULL);
    struct variable *reader =
        ir_variable(kernel, load ? arena_format(kernel->arena, "%s.common", load->memory->name) : "common", value->type,
                    VARIABLE_NAMED);
    PUSH(kernel->arena, tiling->values, (struct tiled_value){value, reader, axes});
    return reader;
}

static struct expr *find_in_expr(const struct finder *finder, struct expr *expr)
{
    struct arena *arena = finder->kernel->arena;
    struct variable *reader = share(finder, expr);
    if (reader)
        return expr_variable(arena, reader);
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = find_in_expr(finder, expr->operands[i]);
    return expr_rebuild(arena, expr, operands);
}

static void find_in_stmt(struct stmt *stmt, void *finder)
{
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = find_in_expr(finder, stmt->operands[i]);
}

static bool note_read(const struct expr *expr, void *is_read)
{
    if (expr->kind == EXPR_VARIABLE)
        ((bool *)is_read)[expr->variable->id] = true;
    return false;
}

/* A value may be shared, and then a larger one that was its only use. Goes from the last statement to the first. */
static void drop_unread(struct arena *arena, struct block *block, bool *is_read)
{
    LIST(struct stmt *) stmts = {0};
    for (struct stmt *stmt; (stmt = block_take(block));)
        PUSH(arena, stmts, stmt);
    for (int i = stmts.count - 1; i >= 0; i--) {
        struct stmt *stmt = stmts.items[i];
        if (stmt->kind == STMT_ASSIGN && stmt->variable->definition && !is_read[stmt->variable->id])
            continue;
        drop_unread(arena, &stmt->body, is_read);
        drop_unread(arena, &stmt->otherwise, is_read);
        for (int j = 0; j < stmt->count; j++)
            expr_find(stmt->operands[j], note_read, is_read);
        struct block kept = {stmt, stmt};
        block_splice(&kept, *block);
        *block = kept;
    }
}

void tiling_find(struct kernel *kernel, const struct stmt *loop, struct tiling *tiling)
{
    struct stmt room;
    tiling->loop = block_clone(kernel, block_of_one(loop, &room), true).first;
    struct finder finder = {kernel, tiling, loop_view_of(kernel, tiling->loop)};
    block_change(&tiling->loop->body, find_in_stmt, &finder);
    bool *is_read = NEW_ARRAY(kernel->arena, bool, kernel->variables.count);
    drop_unread(kernel->arena, &tiling->loop->body, is_read);
    int kept = 0;
    for (int i = 0; i < tiling->values.count; i++)
        if (is_read[tiling->values.items[i].reader->id])
            tiling->values.items[kept++] = tiling->values.items[i];
    tiling->values.count = kept;
}
