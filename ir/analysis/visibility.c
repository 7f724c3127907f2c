#include "ir/analysis/visibility.h"

#include "ir/analysis/dependence.h"
#include "ir/analysis/varying.h"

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

struct sharing {
    struct kernel *kernel;
    enum { UNASKED, PRIVATE, SHARED } * answers; /* by memory */
};

static bool is_written(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_PRIVATE &&
           (expr->memory->stores || expr->memory->atomics);
}

static bool is_written_elsewhere(const struct expr *expr, void *state)
{
    const struct sharing *sharing = state;
    if (!is_written(expr, NULL))
        return false;
    const struct memory *memory = expr->memory;
    if (!sharing->answers[memory->id])
        sharing->answers[memory->id] = dependence_is_private_to_threads(sharing->kernel, memory) ? PRIVATE : SHARED;
    return sharing->answers[memory->id] == SHARED;
}

/* Whether the number of its trips can follow from an atomic's result, or from memory that is written. Those are
 * followed through the loop as a difference between threads would be. */
static bool ends_by_shared_data(struct sharing *sharing, const struct stmt *loop)
{
    struct stmt room;
    struct block alone = block_of_one(loop, &room);
    varying_find(sharing->kernel, &alone, &(struct varying){.is_source = is_written});
    return alone.first->diverges;
}

static bool may_wait(const struct stmt *stmt, void *sharing)
{
    if (stmt->kind != STMT_WHILE)
        return stmt->kind == STMT_RANGE && block_find(&stmt->body, reads_atomically, NULL) &&
               (block_has_loop_jump(&stmt->body, STMT_BREAK) || stmt_escapes(stmt));
    bool reads_shared_data = block_find(&stmt->body, reads_atomically, NULL) ||
                             (!stmt_has_barrier(stmt) && (expr_find(stmt->operands[0], is_written_elsewhere, sharing) ||
                                                          block_find_expr(&stmt->body, is_written_elsewhere, sharing)));
    return reads_shared_data && ends_by_shared_data(sharing, stmt);
}

/* With none of these in a loop, a vendor's compiler may load once, so no working program spins on a plain load. */
static bool refreshes_loads(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_atomic(stmt) || stmt_is_effect(stmt, EFFECT_WARP) || stmt_is_effect(stmt, EFFECT_FENCE);
}

bool visibility_may_spin(struct kernel *kernel, const struct stmt *loop)
{
    if (loop->kind != STMT_WHILE || stmt_has_barrier(loop) || !block_find(&loop->body, refreshes_loads, NULL))
        return false;
    bool reads_shared_data = block_find(&loop->body, reads_atomically, NULL) ||
                             expr_find(loop->operands[0], is_written, NULL) ||
                             block_find_expr(&loop->body, is_written, NULL);
    return reads_shared_data && ends_by_shared_data(&(struct sharing){.kernel = kernel}, loop);
}

const struct stmt *visibility_find(struct kernel *kernel, const char **reason)
{
    static const struct {
        stmt_test *test;
        const char *reason;
    } ways[] = {{names_its_schedule, "it uses a warp operation, a fence or grid sync"},
                {may_wait, "this loop may wait on another thread"},
                {prints, "it prints, and the order would change"}};
    struct sharing sharing = {kernel,
                              arena_allocate(kernel->arena, sizeof *sharing.answers * (size_t)kernel->memories.count)};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const struct stmt *found = block_find(&kernel->entry->body, ways[i].test, &sharing);
        *reason = ways[i].reason;
        if (found)
            return found;
    }
    *reason = "a value may pass between threads with no barrier";
    return dependence_between_threads(kernel);
}
