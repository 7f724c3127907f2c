#include "ir/analysis/varying.h"

/* A round passes a difference back over one assignment, so a long chain of them would take quadratic time. */
enum { MOST_ROUNDS = 64 };

struct enclosure {
    struct stmt *stmt;
    const struct enclosure *outer;
};

struct search {
    struct varying *varying;
    bool changed;
    bool gives_up; /* and takes every assignment to differ */
};

bool varying_variable(const struct varying *varying, const struct variable *variable)
{
    return variable->id < varying->variable_count && varying->variables[variable->id];
}

/* In a kernel without races, all who load one shared or global address together get one value. */
static bool varies(const struct expr *expr, void *state)
{
    const struct varying *varying = *(const struct varying **)state;
    if (expr->kind == EXPR_VARIABLE && varying_variable(varying, expr->variable))
        return true;
    if (expr->kind == EXPR_LOAD && expr->memory->space == SPACE_PRIVATE)
        return true;
    if (varying->is_source)
        return varying->is_source(expr, varying->state);
    return expr->kind == EXPR_THREAD && query_varies_in_block(expr->thread.query);
}

bool varying_expr(const struct varying *varying, const struct expr *expr)
{
    return expr_find(expr, varies, &varying);
}

static void mark(struct search *search, bool *flag)
{
    search->changed |= !*flag;
    *flag = true;
}

/* A jump that only some take splits the threads in all that it leaves. */
static void mark_jump(struct search *search, const struct stmt *jump, const struct enclosure *outer)
{
    if (jump->kind == STMT_RETURN && search->varying->ignores_returns)
        return;
    search->varying->returns_diverge |= jump->kind == STMT_RETURN;
    for (; outer; outer = outer->outer) {
        mark(search, &outer->stmt->diverges);
        if (jump->kind == STMT_LEAVE ? outer->stmt->label == jump->label
                                     : jump->kind != STMT_RETURN && stmt_is_loop(outer->stmt))
            return;
    }
}

static void mark_block(struct search *search, const struct block *block, const struct enclosure *outer)
{
    bool apart = outer && outer->stmt->diverges;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        bool differs = apart || (search->gives_up && stmt->kind == STMT_ASSIGN);
        for (int i = 0; !differs && i < stmt->count; i++)
            differs = varying_expr(search->varying, stmt->operands[i]);
        if (stmt->kind == STMT_EFFECT)
            differs = apart || !stmt_is_barrier(stmt);
        stmt->diverges |= differs;
        if (stmt->diverges && stmt->variable)
            mark(search, &search->varying->variables[stmt->variable->id]);
        if (apart && stmt_is_jump(stmt))
            mark_jump(search, stmt, outer);
        struct enclosure here = {stmt, outer};
        mark_block(search, &stmt->body, &here);
        mark_block(search, &stmt->otherwise, &here);
    }
}

static void clear(struct stmt *stmt, void *unused)
{
    (void)unused;
    stmt->diverges = false;
}

void varying_find(struct kernel *kernel, const struct block *block, struct varying *varying)
{
    varying->variable_count = kernel->variables.count;
    varying->variables = NEW_ARRAY(kernel->arena, bool, varying->variable_count);
    varying->returns_diverge = false;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        stmt_change(stmt, clear, NULL);
    struct search search = {.varying = varying, .changed = true};
    for (int round = 0; search.changed; round++) {
        search.changed = false;
        search.gives_up = round >= MOST_ROUNDS;
        mark_block(&search, block, NULL);
    }
}
