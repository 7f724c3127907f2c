#include "ir/analysis/access.h"

static struct access describe(const struct stmt *stmt, struct memory *memory, struct expr *offset, bool writes)
{
    struct access access = {.stmt = stmt, .memory = memory, .offset = offset, .writes = writes};
    access.is_known = polynomial_of(offset, false, &access.place);
    return access;
}

struct access access_of_load(const struct stmt *stmt, const struct expr *load)
{
    return describe(stmt, load->memory, load->operands[0], false);
}

struct access access_of_write(const struct stmt *stmt)
{
    return describe(stmt, stmt->memory, stmt->operands[0], true);
}

static struct expr *unwrapped(struct expr *expr, void *arena)
{
    if (expr->kind == EXPR_VARIABLE && expr->variable->settled && expr->variable->definition->address)
        return expr_rewrite(arena, expr->variable->definition, unwrapped, arena);
    return expr_is_op(expr, OP_WRAP) ? expr->operands[0] : expr;
}

bool access_usual_place(struct arena *arena, struct expr *offset, struct polynomial *place)
{
    return polynomial_of(expr_rewrite(arena, offset, unwrapped, arena), false, place);
}

struct collector {
    struct arena *arena;
    const struct stmt *stmt;
    struct accesses found;
};

static bool collect_load(const struct expr *expr, void *state)
{
    struct collector *collector = state;
    if (expr->kind == EXPR_LOAD)
        PUSH(collector->arena, collector->found.list, access_of_load(collector->stmt, expr));
    return false;
}

static bool collect_stmt(const struct stmt *stmt, void *state)
{
    struct collector *collector = state;
    collector->stmt = stmt;
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            expr_find(stmt->operands[i], collect_load, collector);
    if (stmt->memory)
        PUSH(collector->arena, collector->found.list, access_of_write(stmt));
    return false;
}

struct accesses accesses_in(struct arena *arena, const struct block *block)
{
    struct collector collector = {.arena = arena};
    block_find(block, collect_stmt, &collector);
    return collector.found;
}

static bool add_subscripts(struct expr *part, struct subscripts *subscripts)
{
    if (part->kind == EXPR_VARIABLE && part->variable->settled && part->variable->definition->address)
        return add_subscripts(part->variable->definition, subscripts);
    if (part->address && expr_is_op(part, OP_ADD))
        return add_subscripts(part->operands[0], subscripts) && add_subscripts(part->operands[1], subscripts);
    if (subscripts->count == COUNT_OF(subscripts->indices))
        return false;
    subscripts->indices[subscripts->count] = part->subscript ? part->operands[0] : part;
    subscripts->strides[subscripts->count++] = part->subscript ? part->operands[1] : NULL;
    return true;
}

bool access_subscripts(const struct access *access, struct subscripts *subscripts)
{
    subscripts->count = 0;
    return add_subscripts(access->offset, subscripts);
}
