#include "ir/ir.h"

void block_append(struct block *block, struct stmt *stmt)
{
    stmt->next = NULL;
    block_splice(block, (struct block){stmt, stmt});
}

void block_splice(struct block *block, struct block other)
{
    if (!other.first)
        return;
    if (block->first)
        block->last->next = other.first;
    else
        block->first = other.first;
    block->last = other.last;
}

void stmt_replace(struct stmt *stmt, struct block block)
{
    for (struct stmt *inner = block.first; inner; inner = inner->next)
        inner->repetition = inner->repetition ? inner->repetition : stmt->repetition;
    if (block.first && !block.first->remark)
        block.first->remark = stmt->remark;
    *stmt = (struct stmt){.kind = STMT_SCOPE,
                          .position = stmt->position,
                          .next = stmt->next,
                          .remark = block.first ? NULL : stmt->remark,
                          .body = block};
}

struct stmt *block_take(struct block *block)
{
    struct stmt *stmt = block->first;
    if (stmt) {
        *block = stmt == block->last ? (struct block){0} : (struct block){stmt->next, block->last};
        stmt->next = NULL;
    }
    return stmt;
}

struct stmt *block_add(struct arena *arena, struct block *block, enum stmt_kind kind, struct position position,
                       int count, struct expr *const *operands)
{
    struct stmt *stmt = NEW(arena, struct stmt);
    stmt->kind = kind;
    stmt->position = position;
    stmt->count = count;
    stmt->operands = arena_copy(arena, operands, sizeof(struct expr *) * (size_t)count);
    block_append(block, stmt);
    return stmt;
}

struct stmt *block_assign(struct arena *arena, struct block *block, struct position position, struct variable *variable,
                          struct expr *value)
{
    struct stmt *stmt = block_add(arena, block, STMT_ASSIGN, position, 1, &value);
    stmt->variable = variable;
    return stmt;
}

struct stmt *block_if(struct arena *arena, struct block *block, struct position position, struct expr *condition)
{
    return block_add(arena, block, STMT_IF, position, 1, &condition);
}

struct stmt *block_range(struct arena *arena, struct block *block, struct position position, struct variable *counter,
                         struct expr *start, struct expr *stop, struct expr *step)
{
    struct stmt *stmt = block_add(arena, block, STMT_RANGE, position, 3, (struct expr *[]){start, stop, step});
    stmt->variable = counter;
    return stmt;
}

struct stmt *block_store(struct arena *arena, struct block *block, struct position position, struct memory *memory,
                         struct expr *offset, struct expr *value)
{
    struct stmt *stmt = block_add(arena, block, STMT_STORE, position, 2, (struct expr *[]){offset, value});
    stmt->memory = memory;
    return stmt;
}

struct stmt *block_effect(struct arena *arena, struct block *block, struct position position, enum effect effect,
                          int count, struct expr *const *operands)
{
    struct stmt *stmt = block_add(arena, block, STMT_EFFECT, position, count, operands);
    stmt->effect = effect;
    return stmt;
}

bool block_jumps(const struct block *block)
{
    const struct stmt *last = block->last;
    if (!last)
        return false;
    if (last->kind == STMT_IF)
        return block_jumps(&last->body) && block_jumps(&last->otherwise);
    return stmt_is_jump(last);
}

static void relabel(struct stmt *stmt, void *labels)
{
    if (stmt->kind == STMT_LEAVE && stmt->label == ((int *)labels)[0])
        stmt->label = ((int *)labels)[1];
}

struct cloner {
    struct kernel *kernel;
    LIST(struct variable *) replaced;
};

static struct expr *read_replacement(struct expr *expr, void *arena)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->replacement
               ? expr_variable(arena, expr->variable->replacement)
               : expr;
}

static struct block clone_block(struct cloner *cloner, struct block block, bool closed)
{
    struct kernel *kernel = cloner->kernel;
    struct arena *arena = kernel->arena;
    struct block clone = {0};
    for (const struct stmt *stmt = block.first; stmt; stmt = stmt == block.last ? NULL : stmt->next) {
        struct stmt *copy = arena_copy(arena, stmt, sizeof *stmt);
        copy->operands = NEW_ARRAY(arena, struct expr *, stmt->count);
        for (int i = 0; i < stmt->count; i++)
            copy->operands[i] = expr_rewrite(arena, stmt->operands[i], read_replacement, arena);
        if (stmt->kind == STMT_RANGE || (closed && stmt->variable && stmt->variable->definition)) {
            copy->variable = ir_variable_like(kernel, stmt->variable, stmt->variable->name);
            copy->variable->range = stmt->variable->range;
            copy->variable->definition = stmt->kind == STMT_RANGE ? NULL : copy->operands[0];
            copy->variable->settled = stmt->variable->settled;
            stmt->variable->replacement = copy->variable;
            PUSH(arena, cloner->replaced, stmt->variable);
        }
        copy->body = clone_block(cloner, stmt->body, true);
        copy->otherwise = clone_block(cloner, stmt->otherwise, true);
        if (stmt->kind == STMT_SCOPE && stmt->label) {
            copy->label = ++kernel->labels;
            block_change(&copy->body, relabel, (int[]){stmt->label, copy->label});
        }
        block_append(&clone, copy);
    }
    return clone;
}

struct block block_clone(struct kernel *kernel, struct block block, bool closed)
{
    struct cloner cloner = {.kernel = kernel};
    struct block clone = clone_block(&cloner, block, closed);
    for (int i = 0; i < cloner.replaced.count; i++)
        cloner.replaced.items[i]->replacement = NULL;
    return clone;
}
