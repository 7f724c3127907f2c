/* Counts reads and writes, and finds the variables that stand for one value. */
#include "ir/ir.h"

struct counter {
    bool *visible; /* by variable: its assignment is above, in an open block */
    bool *read_unseen;
};

static void count_expr(struct counter *counter, const struct expr *expr)
{
    if (expr->kind == EXPR_VARIABLE) {
        expr->variable->reads++;
        counter->read_unseen[expr->variable->id] |= !counter->visible[expr->variable->id];
    } else if (expr->kind == EXPR_LOAD) {
        expr->memory->loads++;
    } else if (expr->kind == EXPR_CALL) {
        expr->function->calls++;
    }
    for (int i = 0; i < expr->count; i++)
        if (expr->operands[i]->kind != EXPR_CONSTANT)
            count_expr(counter, expr->operands[i]);
}

static void count_block(struct counter *counter, const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            count_expr(counter, stmt->operands[i]);
        if (stmt->variable) {
            stmt->variable->assignments++;
            stmt->variable->definition = stmt->kind == STMT_ASSIGN ? stmt->operands[0] : NULL;
            counter->visible[stmt->variable->id] = true;
        }
        if (stmt->memory)
            *(stmt_is_atomic(stmt) ? &stmt->memory->atomics : &stmt->memory->stores) += 1;
        else if (stmt->kind == STMT_EFFECT && stmt->effect == EFFECT_PREFETCH && stmt->operands[0]->kind == EXPR_LOAD)
            stmt->operands[0]->memory->prefetches++;
        count_block(counter, &stmt->body);
        count_block(counter, &stmt->otherwise);
    }
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt->variable)
            counter->visible[stmt->variable->id] = false;
}

void usage_count(struct kernel *kernel)
{
    struct counter counter = {NEW_ARRAY(kernel->arena, bool, kernel->variables.count),
                              NEW_ARRAY(kernel->arena, bool, kernel->variables.count)};
    for (int i = 0; i < kernel->variables.count; i++)
        kernel->variables.items[i]->assignments = kernel->variables.items[i]->reads = 0;
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        memory->loads = memory->stores = memory->atomics = memory->prefetches = 0;
    }
    for (int i = 0; i < kernel->functions.count; i++)
        kernel->functions.items[i]->calls = kernel->functions.items[i] == kernel->entry;
    for (int i = kernel->functions.count - 1; i >= 0; i--)
        if (kernel->functions.items[i]->calls)
            count_block(&counter, &kernel->functions.items[i]->body);
    for (int i = 0; i < kernel->variables.count; i++)
        if (kernel->variables.items[i]->assignments != 1 || counter.read_unseen[i])
            kernel->variables.items[i]->definition = NULL;
    for (int i = 0; i < kernel->variables.count; i++) {
        struct variable *variable = kernel->variables.items[i];
        variable->settled = variable->definition && expr_is_steady(variable->definition);
    }
    /* These only ever turn on, so that a variant's view of an argument does not depend on what was optimised away. */
    for (int i = 0; i < kernel->argument_count; i++) {
        const struct memory *memory = kernel->arguments[i].memory;
        kernel->uses[i].read |= memory && (memory->loads > memory->prefetches || memory->atomics);
        kernel->uses[i].written |= memory && (memory->stores || memory->atomics);
    }
}

static void refresh_definition(struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind == STMT_ASSIGN && stmt->variable->definition) {
        stmt->variable->definition = stmt->operands[0];
        stmt->variable->settled = expr_is_steady(stmt->operands[0]);
    }
}

void block_refresh_definitions(struct block *block)
{
    block_change(block, refresh_definition, NULL);
}
