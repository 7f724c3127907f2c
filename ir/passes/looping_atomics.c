/* NVIDIA's assembler makes a loop of an atomic that the GPU has no instruction for. If nothing lies between the head of
 * another loop and that atomic, CUDA 13.0 joins the two, and a warp then comes to the next barrier in pieces. Any other
 * statement may be moved away, so the lanes that are there wait for each other first, which takes two instructions. */
#include "ir/passes/passes.h"

static bool is_looping_atomic(const struct stmt *stmt, void *unused)
{
    (void)unused;
    if (!stmt_is_atomic(stmt) || stmt->count < 2)
        return false;
    krn_type type = stmt->operands[1]->type;
    return type_is_half(type) || (memory_is_shared(stmt->memory) && !(type_is_integer(type) && type_size(type) == 4));
}

static bool joins_threads(const struct stmt *stmt, void *unused)
{
    return stmt_is_barrier(stmt) || test_waits_for_lanes(stmt, unused);
}

static void add_wait(struct kernel *kernel, struct block *block, struct position position)
{
    struct stmt *query = block_effect(kernel->arena, block, position, EFFECT_WARP, 0, NULL);
    query->warp = WARP_ACTIVE_LANES;
    query->remark = "Keeps the assembler from joining an atomic's own loop with this one.";
    query->variable = ir_variable(kernel, "lanes_here", KRN_UINT32, VARIABLE_NAMED);
    struct expr *lanes = expr_variable(kernel->arena, query->variable);
    block_effect(kernel->arena, block, position, EFFECT_WARP, 1, &lanes)->warp = WARP_BARRIER;
}

/* A loop in which no threads meet may be joined with its atomics, so one wait before it is enough. */
static void separate_in(struct kernel *kernel, struct block *block, bool in_loop)
{
    struct block rest = *block;
    *block = (struct block){0};
    bool is_apart = false;
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        bool is_whole = stmt_is_loop(stmt) ? !stmt_find(stmt, joins_threads, NULL) : stmt->kind == STMT_EFFECT;
        if (!is_whole) {
            separate_in(kernel, &stmt->body, in_loop || stmt_is_loop(stmt));
            separate_in(kernel, &stmt->otherwise, in_loop);
        } else if (in_loop && !is_apart && stmt_find(stmt, is_looping_atomic, NULL)) {
            add_wait(kernel, block, stmt->position);
        }
        is_apart = stmt_is_barrier(stmt) || is_looping_atomic(stmt, NULL) || (is_apart && stmt->kind == STMT_ASSIGN);
        block_append(block, stmt);
    }
}

void separate_looping_atomics(struct kernel *kernel)
{
    const struct target *target = kernel->request->target;
    if ((target->language != LANGUAGE_CUDA && target->warps != WARPS_PTX) ||
        !block_find(&kernel->entry->body, is_looping_atomic, NULL))
        return;
    separate_in(kernel, &kernel->entry->body, false);
    usage_count(kernel);
}
