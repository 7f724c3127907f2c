/* Puts numbers in place of an expression's leaves, and lets constant folding do the rest. */
#include "ir/analysis/probe.h"

struct probe probe_start(struct kernel *kernel, int x, int y, int z)
{
    const int sixteenths[] = {x, y, z};
    struct probe probe = {.kernel = kernel};
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = kernel_threads(kernel, axis), position = (size * sixteenths[axis] + 15) / 16;
        position = position < size ? position : 0;
        probe.position[axis] = position - (kernel->plan.rules.needs_whole_blocks ? position % kernel->block[axis] : 0);
    }
    return probe;
}

static int64_t thread_value(const struct probe *probe, enum thread_query query, int axis)
{
    int64_t size = probe->kernel->facts[FACT_SIZE + axis], block = probe->kernel->facts[FACT_BLOCK + axis];
    int64_t position = probe->position[axis];
    const int64_t values[THREAD_QUERY_COUNT] = {[THREAD_GLOBAL] = position,
                                                [THREAD_LOCAL] = position % block,
                                                [THREAD_GROUP] = position / block,
                                                [THREAD_BLOCK_SIZE] = block,
                                                [THREAD_GROUP_COUNT] = (size + block - 1) / block,
                                                [THREAD_GRID_SIZE] = size};
    return values[query];
}

static struct expr *variable_value(const struct probe *probe, const struct variable *variable)
{
    struct arena *arena = probe->kernel->arena;
    if (variable->id < probe->variable_count && probe->values[variable->id])
        return probe->values[variable->id];
    if (variable->settled && variable->definition->size == 1 && variable->definition->kind == EXPR_VARIABLE)
        return variable_value(probe, variable->definition->variable);
    int64_t fact = variable->role == VARIABLE_PARAMETER ? probe->kernel->facts[variable->fact] : 0;
    double real;
    memcpy(&real, &fact, sizeof real);
    if (type_is_float(variable->type))
        return expr_real(arena, variable->type, real);
    return expr_integer(arena, variable->type, variable->divisor ? fact / variable->divisor : fact);
}

struct expr *probe_value(struct probe *probe, struct expr *expr)
{
    struct arena *arena = probe->kernel->arena;
    if (expr->kind == EXPR_THREAD)
        return expr_int64(arena, thread_value(probe, expr->thread.query, expr->thread.axis));
    if (!expr->count)
        return expr->kind == EXPR_VARIABLE   ? variable_value(probe, expr->variable)
               : expr->kind == EXPR_CONSTANT ? expr
                                             : expr_zero(arena, expr->type);
    struct expr *operands[3] = {probe_value(probe, expr->operands[0])};
    for (int i = 1; i < expr->count && i < 3; i++)
        operands[i] = probe_value(probe, expr->operands[i]);
    /* Data is taken to be unrelated to its neighbours. */
    if (expr->kind == EXPR_LOAD)
        return expr_cast(arena, expr->type, expr_int64(arena, (uint8_t)(operands[0]->range.low * 101 + 7)));
    if (expr->kind != EXPR_OPERATION || expr->op == OP_BITCAST)
        return expr_cast(arena, expr->type, operands[0]);
    return expr_rebuild(arena, expr, operands);
}

void probe_step(struct probe *probe, const struct stmt *stmt)
{
    if (!probe->values) {
        probe->variable_count = probe->kernel->variables.count;
        probe->values = NEW_ARRAY(probe->kernel->arena, struct expr *, probe->variable_count);
    }
    if (stmt->variable && stmt->kind != STMT_EFFECT && stmt->variable->id < probe->variable_count)
        probe->values[stmt->variable->id] = probe_value(probe, stmt->operands[0]);
}
