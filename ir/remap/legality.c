/* Any schedule is correct for a kernel without races, unless it can observe which threads run together. */
#include <stdlib.h>

#include "ir/remap/remap.h"

enum { MOST_FOLLOWED = 256 /* stores, so that the search takes linear time */ };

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

/* The stores that no barrier has followed on every path. */
struct stores {
    struct kernel *kernel;
    LIST(const struct stmt *) list;
    int since;
    const struct stmt *culprit;
    struct expr *global, *local[3]; /* the thread's indices */
};

/* Whether the load is of the very element that this thread, and no other, has stored. */
static bool reads_own(const struct stores *stores, struct polynomial *stored, const struct polynomial *loaded)
{
    bool is_own =
        stored->constant == loaded->constant && polynomial_same_terms(stored, loaded) && polynomial_is_steady(stored);
    for (int axis = 0; is_own && axis < 3; axis++)
        is_own = stores->kernel->block[axis] == 1 || polynomial_take(stored, stores->local[axis]);
    return is_own;
}

static bool is_extent(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD || (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER);
}

/* A thread may well read back a part of a global array that is all its own. So only an element that plainly belongs to
 * another thread of the warp counts. */
static bool reads_neighbour(const struct stores *stores, struct polynomial *stored, struct polynomial *loaded)
{
    return polynomial_add(loaded, stored, -1) && (loaded->count || loaded->constant) &&
           llabs(loaded->constant) <= WARP && !polynomial_find(loaded, is_extent, NULL) &&
           (polynomial_take(stored, stores->global) == 1 || polynomial_take(stored, stores->local[0]) == 1);
}

static bool reads_from_another(const struct expr *load, void *state)
{
    const struct stores *stores = state;
    int count = load->kind == EXPR_LOAD ? stores->list.count : 0;
    for (int i = count - 1; i >= stores->since; i--) {
        const struct stmt *store = stores->list.items[i];
        bool is_shared = memory_is_shared(load->memory);
        if (count - i > MOST_FOLLOWED)
            return is_shared;
        if (store->memory != load->memory &&
            (store->memory->space != SPACE_DYNAMIC_SHARED || load->memory->space != SPACE_DYNAMIC_SHARED))
            continue;
        struct polynomial stored, loaded;
        bool is_known =
            polynomial_of(store->operands[0], false, &stored) && polynomial_of(load->operands[0], false, &loaded);
        if (is_shared ? !is_known || !reads_own(stores, &stored, &loaded)
                      : is_known && reads_neighbour(stores, &stored, &loaded))
            return true;
    }
    return false;
}

/* A loop is read twice, for what one trip leaves to the next. Inner loops have been by then, so once is enough. */
static void follow_stores(struct stores *stores, const struct block *block, bool again)
{
    for (const struct stmt *stmt = block->first; stmt && !stores->culprit; stmt = stmt->next) {
        for (int i = 0; i < stmt->count; i++)
            if (expr_find(stmt->operands[i], reads_from_another, stores))
                stores->culprit = stmt;
        if (stmt_is_barrier(stmt))
            stores->since = stores->list.count;
        else if (stmt->kind == STMT_STORE && stmt->memory->space != SPACE_PRIVATE && stmt->memory->loads)
            PUSH(stores->kernel->arena, stores->list, stmt);
        int before = stores->since, count = stores->list.count;
        follow_stores(stores, &stmt->body, again);
        if (stmt_is_loop(stmt) && !again)
            follow_stores(stores, &stmt->body, true);
        /* The body may not have run, and then its barriers have not ended what came before. */
        if (before < count &&
            !(stmt->kind == STMT_RANGE && expr_is_value(stmt->operands[0], 0) && stmt->operands[1]->range.low > 0))
            stores->since = before;
        int after_body = stores->since, stored = stores->list.count;
        follow_stores(stores, &stmt->otherwise, again);
        if (after_body < stored)
            stores->since = after_body;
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
    if (!found) {
        struct stores stores = {.kernel = kernel, .global = expr_thread(kernel->arena, THREAD_GLOBAL, 0)};
        for (int axis = 0; axis < 3; axis++)
            stores.local[axis] = expr_thread(kernel->arena, THREAD_LOCAL, axis);
        follow_stores(&stores, body, false);
        reason = "a value may pass between threads with no barrier";
        found = stores.culprit;
    }
    if (found)
        kernel_explain(kernel, found->position, "remapping", false, "%s", reason);
    return found;
}
