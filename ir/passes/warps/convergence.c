/* Finds whether threads are sure to make their warp operations together, which the faster forms need. */
#include "ir/analysis/varying.h"
#include "ir/analysis/visibility.h"
#include "ir/passes/warps/warps.h"

enum { DEEPEST_DEFINITION = 8, LARGEST_COPIED = 400 };

static bool may_spin(const struct stmt *stmt, void *kernel)
{
    return visibility_may_spin(kernel, stmt);
}

static bool joins_apart(const struct stmt *stmt, void *varying)
{
    if (test_joins_lanes(stmt, NULL))
        return stmt->count && varying_expr(varying, stmt->operands[0]);
    return stmt->diverges && stmt_find(stmt, test_joins_lanes, NULL);
}

/* A thread that spins may be waiting for one that an operation holds up, so such a kernel never counts as together. */
static bool stays_together(struct kernel *kernel, const struct block *body, struct varying varying)
{
    if (block_find(&kernel->entry->body, may_spin, kernel))
        return false;
    varying_find(kernel, body, &varying);
    bool returned = false;
    for (const struct stmt *stmt = body->first; stmt; stmt = stmt->next) {
        if (stmt_find(stmt, returned ? test_joins_lanes : joins_apart, &varying))
            return false;
        returned |= !varying.ignores_returns && stmt_find(stmt, test_is_split_return, NULL);
    }
    return true;
}

bool warps_block_stays_together(const struct warps *warps)
{
    return stays_together(warps->kernel, &warps->kernel->entry->body, (struct varying){0});
}

/* ---- Where some threads leave ---- */

static bool waits(const struct stmt *stmt, void *unused)
{
    return stmt_is_barrier(stmt) || test_joins_lanes(stmt, unused);
}

/* Threads that skip the last branch in which any wait might as well return.
 *
 *     if t < 32:                      if not t < 32:
 *         x = warp_sum(x)     =>          finish(); return
 *     finish()                        x = warp_sum(x)
 *                                     finish()
 */
static bool open_last_branch(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    struct block *body = &kernel->entry->body;
    struct stmt *last = NULL;
    for (struct stmt *stmt = body->first; stmt; stmt = stmt->next)
        last = stmt_find(stmt, waits, NULL) ? stmt : last;
    if (!last || last->kind != STMT_IF)
        return false;
    struct block rest = {last->next, last->next ? body->last : NULL};
    bool body_waits = block_find(&last->body, waits, NULL);
    if ((body_waits && block_find(&last->otherwise, waits, NULL)) || block_size(&rest) > LARGEST_COPIED)
        return false;
    struct block staying = body_waits ? last->body : last->otherwise;
    if (body_waits) {
        last->operands[0] = expr_unary(arena, OP_NOT, last->operands[0]);
        last->body = last->otherwise;
    }
    last->otherwise = (struct block){0};
    block_splice(&last->body, block_clone(kernel, rest, true));
    block_add(arena, &last->body, STMT_RETURN, last->position, 0, NULL);
    last->next = NULL;
    body->last = last;
    block_splice(body, staying);
    block_splice(body, rest);
    usage_count(kernel);
    return true;
}

static bool is_loop_that_waits(const struct stmt *stmt, void *unused)
{
    return stmt_is_loop(stmt) && stmt_find(stmt, waits, unused);
}

/* Threads that have left would have to vote on each trip of such a loop, which costs more than taking turns. */
static bool is_open_loop(const struct stmt *stmt, void *unused)
{
    bool is_fixed = stmt->kind == STMT_RANGE;
    for (int i = 0; is_fixed && i < stmt->count; i++)
        is_fixed = stmt->operands[i]->kind == EXPR_CONSTANT;
    return is_loop_that_waits(stmt, unused) && (!is_fixed || block_find(&stmt->body, test_is_jump, NULL) ||
                                                block_find(&stmt->body, is_loop_that_waits, NULL));
}

bool warps_block_only_thins(const struct warps *warps)
{
    struct kernel *kernel = warps->kernel;
    if (block_find(&kernel->entry->body, is_open_loop, NULL))
        return false;
    while (open_last_branch(kernel)) {
    }
    return stays_together(kernel, &kernel->entry->body, (struct varying){.ignores_returns = true});
}

/* ---- Within a warp ---- */

static bool is_index_along_x(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && query_varies_in_block(expr->thread.query) && expr->thread.axis == 0;
}

static bool is_whole_warps(const struct expr *expr, int depth)
{
    if (expr->kind == EXPR_VARIABLE)
        return expr->variable->settled && depth < DEEPEST_DEFINITION &&
               is_whole_warps(expr->variable->definition, depth + 1);
    if (expr_is_op(expr, OP_MULTIPLY))
        return is_whole_warps(expr->operands[0], depth) || is_whole_warps(expr->operands[1], depth);
    if (expr_is_op(expr, OP_ADD))
        return is_whole_warps(expr->operands[0], depth) && is_whole_warps(expr->operands[1], depth);
    if (expr->kind == EXPR_THREAD)
        return expr->thread.query == THREAD_BLOCK_SIZE && expr->thread.axis == 0;
    return expr_is_integer(expr) && expr->range.low % WARP == 0;
}

/* For an index along x plus multiples of 32, the same sum with the block's index in its place. Else NULL. */
static struct expr *beside_index(struct arena *arena, struct expr *expr, int depth)
{
    if (is_index_along_x(expr, NULL))
        return expr_thread(arena, THREAD_GROUP, 0);
    if (expr->kind == EXPR_VARIABLE && expr->variable->settled && depth < DEEPEST_DEFINITION)
        return beside_index(arena, expr->variable->definition, depth + 1);
    for (int side = 0; side < 2 && expr_is_op(expr, OP_ADD); side++) {
        struct expr *other = expr->operands[!side];
        struct expr *rest = is_whole_warps(other, depth) ? beside_index(arena, expr->operands[side], depth) : NULL;
        if (rest)
            return expr_binary(arena, OP_ADD, rest, other);
    }
    return NULL;
}

/* Whether its result changes only where its left operand passes a multiple of 32. */
static bool ignores_low_bits(const struct expr *expr)
{
    if (expr_is_op(expr, OP_SHIFT_RIGHT))
        return expr_is_integer(expr->operands[1]) && expr->operands[1]->range.low >= 5;
    if (expr_is_op(expr, OP_LESS) || expr_is_op(expr, OP_GREATER_EQUAL))
        return is_whole_warps(expr->operands[1], 0);
    /* C's division floors only what is not negative. */
    bool floors =
        expr_is_op(expr, OP_FLOOR_DIVIDE) || (expr_is_op(expr, OP_DIVIDE) && expr->operands[0]->range.low >= 0);
    return floors && expr->operands[1]->range.low > 0 && is_whole_warps(expr->operands[1], 0);
}

/* `t // 32`, `t >> 5` and `t < 32` are the same in all lanes, so the index gives way to a value that is too. */
static struct expr *hide_lane(struct expr *expr, void *arena)
{
    struct expr *rest = ignores_low_bits(expr) ? beside_index(arena, expr->operands[0], 0) : NULL;
    return rest ? expr_binary(arena, expr->op, rest, expr->operands[1]) : expr;
}

/* A vote gives all lanes one result, and so does a shuffle from one lane. What that rests on is assigned to it. */
static void note_common_result(struct stmt *stmt, void *arena)
{
    if (!test_joins_lanes(stmt, NULL) || !stmt->variable || stmt->warp == WARP_MATCH_ANY ||
        (warp_is_shuffle(stmt->warp) && stmt->warp != WARP_SHUFFLE))
        return;
    struct block both = {0};
    struct expr *basis = stmt->warp == WARP_SHUFFLE ? stmt->operands[2] : expr_boolean(arena, true);
    block_effect(arena, &both, stmt->position, EFFECT_WARP, stmt->count, stmt->operands)->warp = stmt->warp;
    block_assign(arena, &both, stmt->position, stmt->variable, expr_cast(arena, stmt->variable->type, basis));
    stmt_replace(stmt, both);
}

bool warps_lanes_stay_together(const struct warps *warps)
{
    struct kernel *copy = kernel_copy(warps->kernel, warps->arena);
    struct block *body = &copy->entry->body;
    block_rewrite(warps->arena, body, hide_lane, warps->arena);
    block_change(body, note_common_result, warps->arena);
    return stays_together(copy, body, (struct varying){.is_source = is_index_along_x});
}
