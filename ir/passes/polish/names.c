/* Inference names a temporary when it makes it, and often knows only that it is an offset or a bound. Its first use
 * says more:
 *
 *     offset = i * 2                           points_at = i * 2
 *     before = points[offset]          =>      points_value = points[points_at]
 *     for k in range(bound, bound_1)           for k in range(k_start, k_stop)
 */
#include "ir/passes/polish/polish.h"

/* In these an inlined helper keeps the objects that it was passed, and gives back those that it has changed. */
static bool holds_changed_object(const struct variable *variable)
{
    return text_after(variable->name, "own part.") || text_after(variable->name, "changed.");
}

static void name_for(struct arena *arena, struct variable *variable, const char *owner, const char *part)
{
    if (variable->role == VARIABLE_TEMPORARY &&
        (text_in_words(variable->name, "offset bound before item operand next") || holds_changed_object(variable)))
        variable->name = arena_format(arena, "%s.%s", owner, part);
}

/* A view's offset and strides are all called `offset`. */
static void name_offset(struct arena *arena, const struct expr *offset, const struct memory *memory, const char *part)
{
    if (offset->kind == EXPR_VARIABLE && text_equal(offset->variable->name, "offset")) {
        name_for(arena, offset->variable, memory->name, part);
    } else if (expr_is_op(offset, OP_MULTIPLY)) {
        name_offset(arena, offset->operands[1], memory, "step");
    } else if (expr_is_op(offset, OP_ADD) || expr_is_op(offset, OP_CAST)) {
        for (int i = 0; i < offset->count; i++)
            name_offset(arena, offset->operands[i], memory, part);
    }
}

static void name_in_loads(struct arena *arena, const struct expr *expr)
{
    if (expr->kind == EXPR_LOAD)
        name_offset(arena, expr->operands[0], expr->memory, "at");
    for (int i = 0; i < expr->count; i++)
        if (expr->operands[i]->loads)
            name_in_loads(arena, expr->operands[i]);
}

static void name_bound(struct arena *arena, const struct expr *bound, const struct variable *counter, const char *part)
{
    bound = expr_is_op(bound, OP_CAST) ? bound->operands[0] : bound;
    if (bound->kind == EXPR_VARIABLE)
        name_for(arena, bound->variable, counter->name, part);
}

static void name_by_use(struct stmt *stmt, void *arena)
{
    if (stmt->memory && stmt->count)
        name_offset(arena, stmt->operands[0], stmt->memory, "at");
    for (int i = 0; i < stmt->count; i++)
        name_in_loads(arena, stmt->operands[i]);
    if (stmt->kind == STMT_FOR) {
        name_bound(arena, stmt->operands[0], stmt->variable, "start");
        if (expr_is_op(stmt->operands[1], OP_LESS) || expr_is_op(stmt->operands[1], OP_GREATER))
            name_bound(arena, stmt->operands[1]->operands[1], stmt->variable, "stop");
        if (text_equal(stmt->variable->name, "_"))
            stmt->variable->name = "trip";
    }
    if (stmt->kind != STMT_ASSIGN)
        return;
    const struct expr *value = stmt->operands[0];
    if (value->kind == EXPR_LOAD)
        name_for(arena, stmt->variable, value->memory->name, "value");
    if (value->kind == EXPR_VARIABLE && stmt->variable->role == VARIABLE_NAMED)
        name_for(arena, value->variable, "next", stmt->variable->name);
    if (value->kind == EXPR_VARIABLE && value->variable->role == VARIABLE_NAMED &&
        !holds_changed_object(stmt->variable))
        name_for(arena, stmt->variable, "old", value->variable->name);
}

void polish_name_temporaries(struct kernel *kernel)
{
    FOR_EACH_FUNCTION (kernel, each)
        block_change(&(*each)->body, name_by_use, kernel->arena);
}
