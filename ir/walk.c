#include "ir/ir.h"

struct expr *expr_rewrite(struct arena *arena, struct expr *expr, expr_rewriter *rewrite, void *state)
{
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        struct expr *operand = expr->operands[i];
        operands[i] = operand->count ? expr_rewrite(arena, operand, rewrite, state) : rewrite(operand, state);
        changed |= operands[i] != operand;
    }
    if (!changed)
        return rewrite(expr, state);
    struct expr *rebuilt = expr_rebuild(arena, expr, operands);
    /* What folded to one of its operands has been rewritten already. */
    return rebuilt->kind != expr->kind || rebuilt->count != expr->count ||
                   (expr->count && (rebuilt == operands[0] || rebuilt == operands[expr->count - 1] ||
                                    rebuilt == operands[expr->count / 2]))
               ? rebuilt
               : rewrite(rebuilt, state);
}

void stmt_rewrite(struct arena *arena, struct stmt *stmt, expr_rewriter *rewrite, void *state)
{
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = expr_rewrite(arena, stmt->operands[i], rewrite, state);
    block_rewrite(arena, &stmt->body, rewrite, state);
    block_rewrite(arena, &stmt->otherwise, rewrite, state);
}

void block_rewrite(struct arena *arena, const struct block *block, expr_rewriter *rewrite, void *state)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        stmt_rewrite(arena, stmt, rewrite, state);
}

void stmt_change(struct stmt *stmt, stmt_changer *change, void *state)
{
    change(stmt, state);
    block_change(&stmt->body, change, state);
    block_change(&stmt->otherwise, change, state);
}

void block_change(struct block *block, stmt_changer *change, void *state)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        stmt_change(stmt, change, state);
}

struct substitution {
    const struct variable *variable;
    struct expr *value;
};

static struct expr *substitute(struct expr *expr, void *state)
{
    const struct substitution *substitution = state;
    return expr->kind == EXPR_VARIABLE && expr->variable == substitution->variable ? substitution->value : expr;
}

struct expr *expr_substitute(struct arena *arena, struct expr *expr, const struct variable *variable,
                             struct expr *value)
{
    return expr_rewrite(arena, expr, substitute, &(struct substitution){variable, value});
}

void block_substitute(struct arena *arena, const struct block *block, const struct variable *variable,
                      struct expr *value)
{
    block_rewrite(arena, block, substitute, &(struct substitution){variable, value});
}

const struct expr *expr_find(const struct expr *expr, expr_test *test, void *state)
{
    const struct expr *found = test(expr, state) ? expr : NULL;
    for (int i = 0; !found && i < expr->count; i++) {
        const struct expr *operand = expr->operands[i];
        found = operand->count ? expr_find(operand, test, state) : test(operand, state) ? operand : NULL;
    }
    return found;
}

const struct stmt *stmt_find(const struct stmt *stmt, stmt_test *test, void *state)
{
    const struct stmt *found = test(stmt, state) ? stmt : block_find(&stmt->body, test, state);
    return found ? found : block_find(&stmt->otherwise, test, state);
}

const struct stmt *block_find(const struct block *block, stmt_test *test, void *state)
{
    const struct stmt *found = NULL;
    for (const struct stmt *stmt = block->first; stmt && !found; stmt = stmt->next)
        found = stmt_find(stmt, test, state);
    return found;
}

struct expr_search {
    expr_test *test;
    void *state;
};

static bool has_expr(const struct stmt *stmt, void *state)
{
    const struct expr_search *search = state;
    for (int i = 0; i < stmt->count; i++)
        if (expr_find(stmt->operands[i], search->test, search->state))
            return true;
    return false;
}

const struct stmt *block_find_expr(const struct block *block, expr_test *test, void *state)
{
    return block_find(block, has_expr, &(struct expr_search){test, state});
}

static bool is_variable(const struct expr *expr, void *variable)
{
    return expr->kind == EXPR_VARIABLE && expr->variable == *(const struct variable **)variable;
}

bool expr_reads(const struct expr *expr, const struct variable *variable)
{
    return expr_find(expr, is_variable, &variable);
}

bool block_reads(const struct block *block, const struct variable *variable)
{
    return block_find_expr(block, is_variable, &variable);
}

static bool can_change(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_VARIABLE && variable_is_assignable(expr->variable) && !expr->variable->definition;
}

bool expr_is_steady(const struct expr *expr)
{
    return !expr->loads && !expr_find(expr, can_change, NULL);
}

bool stmt_is_effect(const struct stmt *stmt, enum effect effect)
{
    return stmt->kind == STMT_EFFECT && stmt->effect == effect;
}

bool test_loads(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->loads;
}

bool test_loads_private(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space == SPACE_PRIVATE;
}

bool test_is_barrier(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_barrier(stmt);
}

bool test_waits_for_lanes(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) && warp_table[stmt->warp].takes_mask;
}

bool test_writes(const struct stmt *stmt, void *memory)
{
    return stmt->memory == memory;
}

bool test_is_jump(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_jump(stmt);
}

bool test_is_call(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_CALL;
}

bool test_is_loop(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_loop(stmt);
}

bool test_is_split_return(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_RETURN && stmt->diverges;
}

bool test_is_stmt(const struct stmt *stmt, void *wanted)
{
    return stmt == wanted;
}

bool stmt_has_barrier(const struct stmt *stmt)
{
    return stmt_find(stmt, test_is_barrier, NULL);
}

static bool add_size(const struct stmt *stmt, void *total)
{
    *(int *)total += 1;
    for (int i = 0; i < stmt->count; i++)
        *(int *)total += stmt->operands[i]->size;
    return *(int *)total > 1 << 28;
}

int block_size(const struct block *block)
{
    int total = 0;
    block_find(block, add_size, &total);
    return total;
}

struct enclosure {
    const struct stmt *stmt;
    const struct enclosure *outer;
};

static bool escapes(const struct stmt *stmt, const struct enclosure *outer)
{
    if (stmt->kind == STMT_BREAK || stmt->kind == STMT_CONTINUE || stmt->kind == STMT_LEAVE) {
        for (; outer; outer = outer->outer)
            if (stmt->kind == STMT_LEAVE ? outer->stmt->label == stmt->label : stmt_is_loop(outer->stmt))
                return false;
        return true;
    }
    struct enclosure here = {stmt, outer};
    for (int side = 0; side < 2; side++)
        for (const struct stmt *inner = (side ? stmt->otherwise : stmt->body).first; inner; inner = inner->next)
            if (escapes(inner, &here))
                return true;
    return stmt->kind == STMT_RETURN;
}

bool stmt_escapes(const struct stmt *stmt)
{
    return escapes(stmt, NULL);
}

static bool is_wanted(const struct stmt *stmt, void *wanted)
{
    return stmt == *(const struct stmt **)wanted;
}

static bool is_loop_around(const struct stmt *stmt, void *wanted)
{
    return stmt_is_loop(stmt) && block_find(&stmt->body, is_wanted, wanted);
}

const struct stmt *stmt_enclosing_loop(const struct block *block, const struct stmt *stmt)
{
    return block_find(block, is_loop_around, &stmt);
}

bool block_has_loop_jump(const struct block *block, enum stmt_kind kind)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt->kind == kind || (!stmt_is_loop(stmt) && (block_has_loop_jump(&stmt->body, kind) ||
                                                           block_has_loop_jump(&stmt->otherwise, kind))))
            return true;
    return false;
}
