/* Replaces jumps with flags, since only structured code can be run backwards.
 *
 *     for k in range(n):                for k in range(n):
 *         if a[k] < 0:                      if a[k] < 0:
 *             break              =>             has_left = True
 *         s += a[k]                         else:
 *                                               s += a[k]
 *                                           if has_left: break
 *
 * The one jump that is left ends a range's body. Prints go, since the kernel itself has made them. */
#include "ir/gradient/gradient.h"

/* Beyond this the rest of a block goes under a flag, or a long run of early returns would nest without limit. */
enum { DEEPEST_NESTED = 40 };

/* Where a kind of jump leads. Its flag is made when a jump needs it. */
struct target_of_jumps {
    enum stmt_kind kind;
    int label;
    struct expr *flag;
    int jumps;
    struct target_of_jumps *outer;
};

struct remover {
    struct kernel *kernel;
    struct arena *arena;
    int depth;
};

static struct block remove_in(struct remover *remover, struct block block, struct target_of_jumps *targets);

static int *count_jumps(const struct remover *remover, const struct target_of_jumps *targets)
{
    LIST(int) counts = {0};
    for (; targets; targets = targets->outer)
        PUSH(remover->arena, counts, targets->jumps);
    return counts.items;
}

/* Whether a thread has taken one of the jumps that were met since the counts were taken. */
static struct expr *has_jumped(const struct remover *remover, const struct target_of_jumps *targets, const int *counts)
{
    struct expr *any = expr_boolean(remover->arena, false);
    for (; targets; targets = targets->outer)
        if (targets->jumps != *counts++)
            any = expr_binary(remover->arena, OP_OR, any, targets->flag);
    return any;
}

static void raise_flag(struct pen pen, const struct stmt *jump, struct target_of_jumps *target)
{
    while (target->outer && (target->kind != jump->kind || (jump->kind == STMT_LEAVE && target->label != jump->label)))
        target = target->outer;
    if (!target->flag)
        target->flag =
            expr_variable(pen.arena, ir_variable(pen.kernel, jump->kind == STMT_CONTINUE ? "is_skipped" : "has_left",
                                                 KRN_BOOL, VARIABLE_NAMED));
    target->jumps++;
    pen_assign(pen, target->flag, expr_boolean(pen.arena, true));
}

static void lower_flag(struct pen pen, const struct target_of_jumps *target)
{
    if (target->flag)
        pen_assign(pen, target->flag, expr_boolean(pen.arena, false));
}

static void remove_in_loop(struct remover *remover, struct pen pen, struct stmt *loop, struct target_of_jumps *targets)
{
    struct arena *arena = remover->arena;
    struct target_of_jumps end = {.kind = STMT_BREAK, .outer = targets}, trip = {.kind = STMT_CONTINUE, .outer = &end};
    const int *counts = count_jumps(remover, &end);
    struct block body = remove_in(remover, loop->body, &trip);
    struct expr *leaves = has_jumped(remover, &end, counts);
    struct pen inside = pen_in(pen, &loop->body);
    loop->body = (struct block){0};
    lower_flag(pen, &end);
    lower_flag(inside, &trip);
    block_splice(&loop->body, body);
    if (loop->kind == STMT_WHILE) {
        struct expr *goes_on = pen_name(pen, "goes_on", VARIABLE_NAMED, loop->operands[0]);
        pen_assign(inside, goes_on, expr_binary(arena, OP_AND, expr_unary(arena, OP_NOT, leaves), loop->operands[0]));
        loop->operands[0] = goes_on;
    } else if (!expr_is_value(leaves, 0)) {
        pen_guard(&inside, leaves);
        block_add(arena, inside.block, STMT_BREAK, loop->position, 0, NULL);
    }
    block_append(pen.block, loop);
}

static bool escapes(const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt_escapes(stmt))
            return true;
    return false;
}

static void nest_rest(struct stmt *branch, struct block *rest)
{
    for (int side = 0; side < 2; side++) {
        struct block *leaving = side ? &branch->otherwise : &branch->body;
        struct block *staying = side ? &branch->body : &branch->otherwise;
        if (block_jumps(leaving) && !escapes(staying)) {
            block_splice(staying, *rest);
            *rest = (struct block){0};
        }
    }
}

static bool is_dropped(const struct stmt *stmt)
{
    return stmt_is_effect(stmt, EFFECT_PRINT) || stmt_is_effect(stmt, EFFECT_PREFETCH);
}

static struct block remove_in(struct remover *remover, struct block block, struct target_of_jumps *targets)
{
    struct block done = {0};
    struct pen pen = {remover->kernel, remover->arena, &done, {0}};
    const int *at_start = count_jumps(remover, targets);
    remover->depth++;
    for (struct stmt *stmt; (stmt = block_take(&block));) {
        bool may_jump = stmt_escapes(stmt);
        pen.position = stmt->position;
        if (stmt_is_jump(stmt)) {
            raise_flag(pen, stmt, targets);
            break;
        }
        if (stmt_is_loop(stmt)) {
            remove_in_loop(remover, pen, stmt, targets);
        } else if (stmt->kind == STMT_SCOPE) {
            struct target_of_jumps end = {.kind = STMT_LEAVE, .label = stmt->label, .outer = targets};
            struct block body = remove_in(remover, stmt->body, &end);
            lower_flag(pen, &end);
            block_splice(pen.block, body);
        } else if (!is_dropped(stmt)) {
            if (may_jump && remover->depth < DEEPEST_NESTED)
                nest_rest(stmt, &block);
            if (stmt->kind == STMT_IF) {
                stmt->body = remove_in(remover, stmt->body, targets);
                stmt->otherwise = remove_in(remover, stmt->otherwise, targets);
            }
            block_append(pen.block, stmt);
        }
        if (may_jump && block.first) {
            pen.block = &done;
            pen_guard(&pen, expr_unary(remover->arena, OP_NOT, has_jumped(remover, targets, at_start)));
        }
    }
    remover->depth--;
    return done;
}

void remove_jumps(struct kernel *kernel)
{
    struct remover remover = {kernel, kernel->arena, 0};
    struct target_of_jumps end = {.kind = STMT_RETURN};
    struct block body = remove_in(&remover, kernel->entry->body, &end);
    kernel->entry->body = (struct block){0};
    lower_flag((struct pen){kernel, kernel->arena, &kernel->entry->body, {0}}, &end);
    block_splice(&kernel->entry->body, body);
    usage_count(kernel);
}
