/* A failed check ends its thread. Others that wait for it, as for a lock that it holds, would then wait for ever, and
 * the failure would never be reported. So they give up too.
 *
 *     while atomic.cas(lock, 0, 0, 1):     =>     while atomic.cas(lock, 0, 0, 1):
 *         pass                                        if has_failed():
 *                                                         return
 */
#include "ir/checks/checks.h"

static bool hears_from_others(const struct stmt *stmt, void *unused)
{
    return stmt_is_atomic(stmt) || test_is_barrier(stmt, unused) || stmt_is_effect(stmt, EFFECT_WARP) ||
           stmt_is_effect(stmt, EFFECT_FENCE);
}

static bool is_effect(const struct stmt *stmt, void *effect)
{
    return stmt_is_effect(stmt, *(enum effect *)effect);
}

/* A grid barrier needs every block to come, and on OpenCL a failure ends the launch there anyway. */
static void give_up_in(struct stmt *loop, void *state)
{
    struct kernel *kernel = state;
    struct arena *arena = kernel->arena;
    if (loop->kind != STMT_WHILE || !block_find(&loop->body, hears_from_others, NULL) ||
        block_find(&loop->body, is_effect, &(enum effect){EFFECT_GRID_BARRIER}))
        return;
    struct variable *has_failed = ir_variable(kernel, "gives_up", KRN_BOOL, VARIABLE_NAMED);
    struct block body = {0};
    block_effect(arena, &body, loop->position, EFFECT_HAS_FAILED, 0, NULL)->variable = has_failed;
    block_add(arena, &block_if(arena, &body, loop->position, expr_variable(arena, has_failed))->body, STMT_RETURN,
              loop->position, 0, NULL);
    block_splice(&body, loop->body);
    loop->body = body;
}

void end_waits_on_failure(struct kernel *kernel)
{
    struct block *body = &kernel->entry->body;
    /* Threads that work alone are remapped only if none can wait for another. */
    if (!kernel->settings->checked || (kernel->plan.remapped && !kernel->plan.rules.needs_whole_blocks) ||
        !block_find(body, is_effect, &(enum effect){EFFECT_FAULT}))
        return;
    block_change(body, give_up_in, kernel);
    usage_count(kernel);
}
