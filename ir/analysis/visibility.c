#include "ir/analysis/visibility.h"

#include "ir/analysis/dependence.h"

static bool names_its_schedule(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) || stmt_is_effect(stmt, EFFECT_FENCE) ||
           stmt_is_effect(stmt, EFFECT_GRID_BARRIER);
}

static bool prints(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_PRINT);
}

static bool reads_atomically(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_atomic(stmt) && stmt->variable;
}

static bool is_written_elsewhere(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_PRIVATE &&
           (expr->memory->stores || expr->memory->atomics);
}

static bool may_wait(const struct stmt *stmt, void *unused)
{
    (void)unused;
    if (stmt->kind != STMT_WHILE)
        return stmt->kind == STMT_RANGE && block_find(&stmt->body, reads_atomically, NULL) &&
               (block_has_loop_jump(&stmt->body, STMT_BREAK) || stmt_escapes(stmt));
    return block_find(&stmt->body, reads_atomically, NULL) ||
           (!stmt_has_barrier(stmt) && (expr_find(stmt->operands[0], is_written_elsewhere, NULL) ||
                                        block_find_expr(&stmt->body, is_written_elsewhere, NULL)));
}

const struct stmt *visibility_find(struct kernel *kernel, const char **reason)
{
    static const struct {
        stmt_test *test;
        const char *reason;
    } ways[] = {{names_its_schedule, "it uses a warp operation, a fence or grid sync"},
                {may_wait, "this loop may wait on another thread"},
                {prints, "it prints, and the order would change"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const struct stmt *found = block_find(&kernel->entry->body, ways[i].test, NULL);
        *reason = ways[i].reason;
        if (found)
            return found;
    }
    *reason = "a value may pass between threads with no barrier";
    return dependence_between_threads(kernel);
}
