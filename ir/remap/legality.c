/* Any schedule is correct for a kernel without races, unless it can observe which threads run together. */
#include "ir/remap/remap.h"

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

/* The stores to shared memory since the last barrier. */
struct stores {
    struct arena *arena;
    LIST(const struct stmt *) list;
    int since;
    const struct stmt *culprit;
};

static bool same_place(struct expr *left, struct expr *right)
{
    struct polynomial one, other;
    return expr_equal(left, right) || (polynomial_of(left, false, &one) && polynomial_of(right, false, &other) &&
                                       one.constant == other.constant && polynomial_same_terms(&one, &other));
}

static bool reads_from_another(const struct expr *load, void *state)
{
    const struct stores *stores = state;
    for (int i = stores->since; load->kind == EXPR_LOAD && i < stores->list.count; i++) {
        const struct stmt *store = stores->list.items[i];
        bool overlaps = store->memory == load->memory ||
                        (store->memory->space == SPACE_DYNAMIC_SHARED && load->memory->space == SPACE_DYNAMIC_SHARED);
        if (overlaps && !same_place(store->operands[0], load->operands[0]))
            return true;
    }
    return false;
}

/* A loop is read twice, for what one trip leaves to the next. Inner loops have been by then, so once is enough. */
static void follow_shared(struct stores *stores, const struct block *block, bool again)
{
    for (const struct stmt *stmt = block->first; stmt && !stores->culprit; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            if (expr_find(stmt->operands[i], reads_from_another, stores))
                stores->culprit = stmt;
        if (stmt_is_barrier(stmt))
            stores->since = stores->list.count;
        else if (stmt->kind == STMT_STORE && memory_is_shared(stmt->memory))
            PUSH(stores->arena, stores->list, stmt);
        follow_shared(stores, &stmt->body, again);
        if (stmt_is_loop(stmt) && !again)
            follow_shared(stores, &stmt->body, true);
        follow_shared(stores, &stmt->otherwise, again);
    }
}

bool mapping_is_visible(struct kernel *kernel)
{
    const struct block *body = &kernel->entry->body;
    const char *reason = "it uses a warp operation, a fence or grid sync";
    const struct stmt *found = block_find(body, names_its_schedule, NULL);
    if (!found) {
        reason = "this loop may wait on another thread";
        found = block_find(body, may_wait, NULL);
    }
    if (!found) {
        reason = "it prints, and the order would change";
        found = block_find(body, prints, NULL);
    }
    if (!found && kernel->plan.rules.needs_whole_blocks) {
        struct stores stores = {.arena = kernel->arena};
        follow_shared(&stores, body, false);
        reason = "shared memory may pass between threads with no barrier";
        found = stores.culprit;
    }
    if (found)
        kernel_explain(kernel, found->position, "remapping", false, "%s", reason);
    return found;
}
