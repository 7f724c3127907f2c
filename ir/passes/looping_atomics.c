/* NVIDIA's assembler makes a loop of an atomic that the GPU has no instruction for, which the lanes of a warp leave one
 * by one. Where that loop opens another or ends a branch, CUDA 13.0 may not bring them together again, and the warp
 * comes to the next barrier in pieces. So the lanes are noted before such atomics, and wait for each other after. */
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

static bool may_wait(const struct stmt *stmt, void *unused)
{
    return joins_threads(stmt, unused) || (stmt->kind == STMT_EFFECT && stmt->variable) || stmt->kind == STMT_WHILE;
}

/* A loop that every lane leaves at its end, and in which none waits for another, needs only one wait after it. */
static bool is_one_stretch(const struct stmt *stmt)
{
    if (stmt_is_loop(stmt))
        return stmt_find(stmt, is_looping_atomic, NULL) && !stmt_find(stmt, may_wait, NULL) && !stmt_escapes(stmt);
    return is_looping_atomic(stmt, NULL);
}

static struct expr *ask_warp(struct kernel *kernel, struct block *block, struct position position,
                             enum warp_operation question, const char *name)
{
    struct stmt *query = block_effect(kernel->arena, block, position, EFFECT_WARP, 0, NULL);
    query->warp = question;
    query->variable = ir_variable(kernel, name, warp_table[question].result, VARIABLE_NAMED);
    return expr_variable(kernel->arena, query->variable);
}

/* The assembler drops a wait where it takes the warp to be whole, unless the mask seems to differ between lanes. So
 * each adds its own bit, which is set already. OpenCL has no lane to ask for by now, and the loops of its floats are
 * krn's own. */
static struct expr *note_lanes(struct kernel *kernel, struct block *block, struct position position)
{
    struct arena *arena = kernel->arena;
    struct expr *lanes = ask_warp(kernel, block, position, WARP_ACTIVE_LANES, "lanes_here");
    block->last->remark = "These lanes meet again after their atomics, which the assembler does not always see to.";
    if (kernel->request->target->language != LANGUAGE_CUDA)
        return lanes;
    struct expr *lane = expr_cast(arena, KRN_UINT32, ask_warp(kernel, block, position, WARP_LANE, "lane"));
    return expr_binary(arena, OP_BIT_OR, lanes,
                       expr_binary(arena, OP_SHIFT_LEFT, expr_integer(arena, KRN_UINT32, 1), lane));
}

static void rejoin_in(struct kernel *kernel, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    struct expr *lanes = NULL;
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (is_one_stretch(stmt)) {
            lanes = lanes ? lanes : note_lanes(kernel, block, stmt->position);
        } else {
            rejoin_in(kernel, &stmt->body);
            rejoin_in(kernel, &stmt->otherwise);
        }
        block_append(block, stmt);
        const struct stmt *next = rest.first;
        while (lanes && next && next->kind == STMT_ASSIGN)
            next = next->next;
        if (lanes && !(next && is_one_stretch(next))) {
            block_effect(kernel->arena, block, stmt->position, EFFECT_WARP, 1, &lanes)->warp = WARP_BARRIER;
            lanes = NULL;
        }
    }
}

void rejoin_after_atomics(struct kernel *kernel)
{
    const struct target *target = kernel->request->target;
    struct block *body = &kernel->entry->body;
    if ((target->language != LANGUAGE_CUDA && target->warps != WARPS_PTX) ||
        !block_find(body, is_looping_atomic, NULL) || !block_find(body, joins_threads, NULL))
        return;
    rejoin_in(kernel, body);
    usage_count(kernel);
}
