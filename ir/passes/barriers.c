/* OpenCL needs every thread of a block to reach every barrier, and gives wrong results silently where one does not.
 * So a thread that would skip a barrier stays, with a flag that keeps it from doing anything else. */
#include "ir/analysis/values.h"
#include "ir/analysis/varying.h"
#include "ir/passes/passes.h"

/* A statement with a barrier in it, which a thread is either taking part in or sitting out. */
struct level {
    const struct stmt *stmt; /* NULL for the kernel */
    struct variable *active;
    struct variable *looping; /* of a loop, where `active` lasts for one trip */
    const struct level *outer;
};

struct lifter {
    struct kernel *kernel;
    struct arena *arena;
    int label; /* of the scope around the statements at hand */
};

static bool is_split_barrier(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_barrier(stmt) && stmt->diverges;
}

bool barriers_diverge(struct kernel *kernel, bool ignore_returns)
{
    const struct block *body = &kernel->entry->body;
    if (!kernel->plan.rules.needs_whole_blocks && !kernel->emulates_warps)
        return false;
    struct varying varying = {.ignores_returns = ignore_returns};
    varying_find(kernel, body, &varying);
    bool returned = false;
    for (const struct stmt *stmt = body->first; stmt; stmt = stmt->next) {
        if (returned ? stmt_has_barrier(stmt) : stmt_find(stmt, is_split_barrier, NULL) != NULL)
            return true;
        returned |= !ignore_returns && stmt_find(stmt, test_is_split_return, NULL);
    }
    return false;
}

static struct expr *read(struct lifter *lifter, struct variable *variable)
{
    return expr_variable(lifter->arena, variable);
}

static struct variable *new_flag(struct lifter *lifter, struct block *block, const char *name, struct expr *value)
{
    struct variable *flag = ir_variable(lifter->kernel, name, KRN_BOOL, VARIABLE_NAMED);
    block_assign(lifter->arena, block, (struct position){0}, flag, value);
    return flag;
}

static void clear_flags(struct lifter *lifter, struct block *block, const struct stmt *jump, const struct level *level)
{
    struct expr *no = expr_boolean(lifter->arena, false);
    for (; level; level = level->outer) {
        bool is_target = level->stmt && (jump->kind == STMT_LEAVE ? level->stmt->label == jump->label
                                                                  : jump->kind != STMT_RETURN && level->looping);
        block_assign(lifter->arena, block, jump->position, level->active, no);
        if (level->looping && !(is_target && jump->kind == STMT_CONTINUE))
            block_assign(lifter->arena, block, jump->position, level->looping, no);
        if (is_target)
            return;
    }
}

static bool leaves_level(const struct stmt *jump, const struct level *level, bool in_own_loop)
{
    if (jump->kind == STMT_BREAK || jump->kind == STMT_CONTINUE)
        return !in_own_loop;
    for (; jump->kind == STMT_LEAVE && level; level = level->outer)
        if (level->stmt && level->stmt->label == jump->label)
            return true;
    return jump->kind == STMT_RETURN;
}

/* In code without barriers, a jump past one becomes cleared flags and a jump to the end of that code. */
static void replace_jumps(struct lifter *lifter, struct block *block, const struct level *level, bool in_own_loop)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (leaves_level(stmt, level, in_own_loop)) {
            clear_flags(lifter, block, stmt, level);
            *stmt = (struct stmt){.kind = STMT_LEAVE, .position = stmt->position, .label = lifter->label};
        }
        replace_jumps(lifter, &stmt->body, level, in_own_loop || stmt_is_loop(stmt));
        replace_jumps(lifter, &stmt->otherwise, level, in_own_loop);
        block_append(block, stmt);
    }
}

static struct block lift_block(struct lifter *lifter, struct block block, const struct level *level);

/* On CUDA a barrier in one branch meets the barrier in the other, so the branches advance together. */
static void interleave(struct block *lifted, struct block one, struct block other)
{
    while (one.first || other.first) {
        while (one.first && !stmt_is_effect(one.first, EFFECT_BARRIER))
            block_append(lifted, block_take(&one));
        while (other.first && !stmt_is_effect(other.first, EFFECT_BARRIER))
            block_append(lifted, block_take(&other));
        struct stmt *barrier = block_take(&one), *twin = block_take(&other);
        if (barrier)
            block_append(lifted, barrier);
        if (twin && (!barrier || twin->is_marker))
            block_append(lifted, twin);
    }
}

static void lift_if(struct lifter *lifter, struct block *lifted, struct stmt *stmt, const struct level *outer)
{
    struct arena *arena = lifter->arena;
    struct expr *active = read(lifter, outer->active);
    struct level taken = {
        stmt, new_flag(lifter, lifted, "taken", expr_binary(arena, OP_AND, active, stmt->operands[0])), NULL, outer};
    /* A check blames the statement that reads an element. */
    if (lifter->kernel->settings->checked)
        lifted->last->position = stmt->position;
    struct expr *rest = expr_binary(arena, OP_AND, active, expr_unary(arena, OP_NOT, read(lifter, taken.active)));
    struct level skipped = {stmt, new_flag(lifter, lifted, "skipped", rest), NULL, outer};
    struct block one = lift_block(lifter, stmt->body, &taken);
    interleave(lifted, one, lift_block(lifter, stmt->otherwise, &skipped));
}

/* The value in terms that a thread has even while it sits out, or NULL. */
static struct expr *common_value(struct lifter *lifter, struct expr *expr, int depth)
{
    if (expr->kind == EXPR_VARIABLE && expr->variable->role != VARIABLE_PARAMETER)
        return expr->variable->settled && depth < 6 ? common_value(lifter, expr->variable->definition, depth + 1)
                                                    : NULL;
    if (expr->kind == EXPR_LOAD || expr->count > 3 ||
        (expr->kind == EXPR_THREAD && query_varies_in_block(expr->thread.query)))
        return NULL;
    struct expr *operands[3];
    for (int i = 0; i < expr->count; i++)
        if (!(operands[i] = common_value(lifter, expr->operands[i], depth)))
            return NULL;
    return expr_rebuild(lifter->arena, expr, operands);
}

static bool may_end_loop(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_jump(stmt) && stmt->kind != STMT_CONTINUE;
}

static bool may_be_huge(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_VARIABLE && type_is_integer(expr->type) &&
           !interval_fits(expr->variable->range, KRN_INT32);
}

/* The block runs such a loop even if none of its threads has come to it, so its trips must be few enough for that. */
static bool make_bounds_common(struct lifter *lifter, struct stmt *loop)
{
    struct expr *bounds[3];
    if (loop->kind != STMT_RANGE || block_find(&loop->body, may_end_loop, NULL))
        return false;
    for (int i = 0; i < 3; i++)
        if (!(bounds[i] = common_value(lifter, loop->operands[i], 0)) || value_may_trap(bounds[i]) ||
            (lifter->kernel->small && expr_find(bounds[i], may_be_huge, NULL)))
            return false;
    memcpy(loop->operands, bounds, sizeof bounds);
    return true;
}

/* Makes the counter a plain variable, which each trip takes from another. Returns the loop's condition. */
static struct expr *count_by_hand(struct lifter *lifter, struct block *before, struct stmt *loop, struct expr *active)
{
    struct arena *arena = lifter->arena;
    struct variable *next = ir_variable(lifter->kernel, "next", KRN_INT64, VARIABLE_NAMED);
    struct expr *stop = loop->operands[1], *step = loop->operands[2], *zero = expr_int64(arena, 0);
    loop->variable->role = VARIABLE_NAMED;
    block_assign(arena, &block_if(arena, before, loop->position, active)->body, loop->position, next,
                 loop->operands[0]);
    struct block body = {0};
    block_assign(arena, &body, loop->position, loop->variable, read(lifter, next));
    block_assign(arena, &body, loop->position, next, expr_binary(arena, OP_ADD, read(lifter, next), step));
    block_splice(&body, loop->body);
    loop->body = body;
    struct expr *falls = expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS, step, zero),
                                     expr_binary(arena, OP_GREATER, read(lifter, next), stop));
    return expr_select(arena, expr_binary(arena, OP_GREATER, step, zero),
                       expr_binary(arena, OP_LESS, read(lifter, next), stop), falls);
}

/* A thread that sits a trip out may compute it too. Under a flag it would stay in a register from trip to trip. */
static bool is_harmless_index(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN && stmt->variable->settled && type_is_whole(stmt->variable->type) &&
           !stmt->operands[0]->loads && !value_may_trap(stmt->operands[0]) &&
           !expr_find(stmt->operands[0], test_is_call, NULL);
}

/* Where the threads may disagree on the number of trips, they go round until the last has finished. */
static void lift_loop(struct lifter *lifter, struct block *lifted, struct stmt *loop, const struct level *outer)
{
    struct arena *arena = lifter->arena;
    struct expr *active = read(lifter, outer->active);
    struct level level = {loop, NULL, new_flag(lifter, lifted, "looping", active), outer};
    struct expr *looping = read(lifter, level.looping);
    struct block body = {0};
    if (!make_bounds_common(lifter, loop)) {
        struct expr *condition =
            loop->kind == STMT_RANGE ? count_by_hand(lifter, lifted, loop, active) : loop->operands[0];
        block_assign(arena, &body, loop->position, level.looping, expr_binary(arena, OP_AND, looping, condition));
        struct stmt *vote = block_effect(arena, &body, loop->position, EFFECT_BARRIER_COUNT, 1, &looping);
        vote->variable = ir_variable(lifter->kernel, "still_looping", KRN_INT32, VARIABLE_NAMED);
        struct expr *done = expr_binary(arena, OP_EQUAL, read(lifter, vote->variable), expr_zero(arena, KRN_INT32));
        block_add(arena, &block_if(arena, &body, loop->position, done)->body, STMT_BREAK, loop->position, 0, NULL);
        loop->kind = STMT_WHILE;
        loop->variable = NULL;
        loop->count = 1;
        loop->operands[0] = expr_boolean(arena, true);
    }
    while (loop->kind == STMT_RANGE && is_harmless_index(loop->body.first))
        block_append(&body, block_take(&loop->body));
    level.active = new_flag(lifter, &body, "in_trip", looping);
    block_splice(&body, lift_block(lifter, loop->body, &level));
    loop->body = body;
    block_append(lifted, loop);
}

static struct block lift_block(struct lifter *lifter, struct block block, const struct level *level)
{
    struct arena *arena = lifter->arena;
    struct expr *active = read(lifter, level->active);
    struct block lifted = {0};
    while (block.first) {
        if (!stmt_has_barrier(block.first)) {
            struct stmt *guard = block_if(arena, &lifted, (struct position){0}, active);
            struct stmt *scope = block_add(arena, &guard->body, STMT_SCOPE, (struct position){0}, 0, NULL);
            scope->label = lifter->label = ++lifter->kernel->labels;
            while (block.first && !stmt_has_barrier(block.first))
                block_append(&scope->body, block_take(&block));
            replace_jumps(lifter, &scope->body, level, false);
            continue;
        }
        struct stmt *stmt = block_take(&block);
        if (stmt->kind == STMT_IF) {
            lift_if(lifter, &lifted, stmt, level);
        } else if (stmt_is_loop(stmt)) {
            lift_loop(lifter, &lifted, stmt, level);
        } else if (stmt->kind == STMT_SCOPE) {
            struct level inner = {stmt, new_flag(lifter, &lifted, "inside", active), NULL, level};
            block_splice(&lifted, lift_block(lifter, stmt->body, &inner));
        } else {
            if (stmt->count)
                stmt->operands[0] = expr_binary(arena, OP_AND, active, stmt->operands[0]);
            block_append(&lifted, stmt);
        }
    }
    return lifted;
}

struct block barriers_lift(struct kernel *kernel, struct block block)
{
    struct lifter lifter = {kernel, kernel->arena, 0};
    struct block lifted = {0};
    struct level level = {.active = new_flag(&lifter, &lifted, "active", expr_boolean(kernel->arena, true))};
    block_splice(&lifted, lift_block(&lifter, block, &level));
    return lifted;
}

void lift_barriers(struct kernel *kernel)
{
    /* CUDA's barriers do not wait for threads that have returned. */
    if (!barriers_diverge(kernel, kernel->request->target->language == LANGUAGE_CUDA))
        return;
    kernel->entry->body = barriers_lift(kernel, kernel->entry->body);
    clean_up(kernel);
}

bool barriers_are_tangled(const struct kernel *kernel)
{
    bool may_have_left = false;
    for (const struct stmt *stmt = kernel->entry->body.first; stmt; stmt = stmt->next) {
        if (stmt_has_barrier(stmt) && (may_have_left || stmt->kind == STMT_IF || stmt->kind == STMT_SCOPE))
            return true;
        may_have_left |= stmt_escapes(stmt);
        if (!stmt_is_loop(stmt) || !stmt_has_barrier(stmt))
            continue;
        if (may_have_left || block_has_loop_jump(&stmt->body, STMT_BREAK) ||
            block_has_loop_jump(&stmt->body, STMT_CONTINUE))
            return true;
        for (const struct stmt *inner = stmt->body.first; inner; inner = inner->next)
            if (stmt_has_barrier(inner) && !stmt_is_barrier(inner))
                return true;
    }
    return false;
}
