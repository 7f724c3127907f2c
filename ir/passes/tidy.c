/* Control flow as a person would write it. */
#include "ir/passes/passes.h"

enum { EXIT_CONTINUE = -1, EXIT_RETURN = -2 };

/* Beyond this a jump stays a jump, or a long run of early returns would nest without limit. */
enum { DEEPEST_NESTED = 40 };

/* Jumps that all lead to one place: a scope's label, or one of the two above. */
struct exits {
    int label;
    const struct exits *next;
};

struct tidier {
    struct arena *arena;
    int *leaves; /* by label */
    int depth;
};

static bool leads_there(const struct stmt *stmt, const struct exits *exits)
{
    int label = stmt->kind == STMT_LEAVE                    ? stmt->label
                : stmt->kind == STMT_CONTINUE               ? EXIT_CONTINUE
                : stmt->kind == STMT_RETURN && !stmt->count ? EXIT_RETURN
                                                            : 0;
    for (const struct exits *exit = exits; label && exit; exit = exit->next)
        if (exit->label == label)
            return true;
    return false;
}

/* The state points to a pointer to the exits. */
static bool leaves_there(const struct stmt *stmt, void *state)
{
    return stmt->kind == STMT_LEAVE && leads_there(stmt, *(const struct exits **)state);
}

static struct expr *opposite(struct arena *arena, struct expr *condition)
{
    if (!expr_is_op(condition, OP_AND) && !expr_is_op(condition, OP_OR))
        return expr_unary(arena, OP_NOT, condition);
    struct expr *left = opposite(arena, condition->operands[0]), *right = opposite(arena, condition->operands[1]);
    if (expr_is_op(left, OP_NOT) || expr_is_op(right, OP_NOT))
        return expr_unary(arena, OP_NOT, condition);
    return expr_binary(arena, condition->op == OP_AND ? OP_OR : OP_AND, left, right);
}

static bool never_runs(const struct stmt *stmt)
{
    if (stmt->kind == STMT_ASSIGN)
        return stmt->operands[0]->kind == EXPR_VARIABLE && stmt->operands[0]->variable == stmt->variable;
    if (stmt->kind != STMT_RANGE)
        return stmt->kind == STMT_WHILE && expr_is_value(stmt->operands[0], 0);
    struct interval start = stmt->operands[0]->range, stop = stmt->operands[1]->range, step = stmt->operands[2]->range;
    return (step.high <= 0 || start.low >= stop.high) && (step.low >= 0 || start.high <= stop.low);
}

static void flatten(struct block *flat, struct block block)
{
    for (struct stmt *stmt; !block_jumps(flat) && (stmt = block_take(&block));) {
        if (stmt->kind == STMT_SCOPE && !stmt->label) {
            /* A dropped statement leaves an empty scope, whose remark is for the part that it began. */
            struct stmt *heir = stmt->body.first ? stmt->body.first : block.first;
            if (heir && !heir->remark)
                heir->remark = stmt->remark;
            flatten(flat, stmt->body);
        } else if (stmt->kind == STMT_IF && stmt->operands[0]->kind == EXPR_CONSTANT) {
            flatten(flat, stmt->operands[0]->range.low ? stmt->body : stmt->otherwise);
        } else if (!never_runs(stmt)) {
            block_append(flat, stmt);
        }
    }
}

static struct block flattened(struct block block)
{
    struct block flat = {0};
    flatten(&flat, block);
    return flat;
}

/* `if c: ...; leave` followed by more becomes `if c: ... else: more`, where the jump is needless. */
static void nest_rest(struct stmt *branch, struct block *rest, const struct exits *end)
{
    branch->body = flattened(branch->body);
    branch->otherwise = flattened(branch->otherwise);
    for (int side = 0; side < 2; side++) {
        struct block *leaving = side ? &branch->otherwise : &branch->body;
        if (block_jumps(leaving) && block_find(leaving, leaves_there, &end)) {
            block_splice(side ? &branch->body : &branch->otherwise, *rest);
            *rest = (struct block){0};
        }
    }
}

static void restore_condition(struct arena *arena, struct stmt *loop)
{
    const struct stmt *first = loop->body.first;
    if (!expr_is_value(loop->operands[0], 1) || !first || first->kind != STMT_IF || first->otherwise.first ||
        first->body.first->kind != STMT_BREAK)
        return;
    loop->operands[0] = opposite(arena, first->operands[0]);
    block_take(&loop->body);
}

static struct block tidy_block(struct tidier *tidier, struct block block, const struct exits *end,
                               const struct exits *loop_end);

static void tidy_if(struct tidier *tidier, struct block *done, struct stmt *stmt, const struct exits *end,
                    const struct exits *loop_end)
{
    stmt->body = tidy_block(tidier, stmt->body, end, loop_end);
    stmt->otherwise = tidy_block(tidier, stmt->otherwise, end, loop_end);
    if (!stmt->body.first && stmt->otherwise.first) {
        stmt->operands[0] = opposite(tidier->arena, stmt->operands[0]);
        stmt->body = stmt->otherwise;
        stmt->otherwise = (struct block){0};
    }
    if (stmt->body.first)
        block_append(done, stmt);
}

/* Only labels stay equivalent to the end of a loop from inside it. */
static const struct exits *labels_of(struct arena *arena, const struct exits *exits)
{
    if (!exits || exits->label < 0)
        return NULL;
    return arena_copy(arena, &(struct exits){exits->label, labels_of(arena, exits->next)}, sizeof *exits);
}

/* `end` are the jumps that lead to the block's end, and `loop_end` those that do the same as a break. */
static struct block tidy_block(struct tidier *tidier, struct block block, const struct exits *end,
                               const struct exits *loop_end)
{
    struct block done = {0}, rest = flattened(block);
    tidier->depth++;
    for (struct stmt *stmt; !block_jumps(&done) && (stmt = block_take(&rest));) {
        if (stmt->kind == STMT_IF && end && rest.first && tidier->depth < DEEPEST_NESTED)
            nest_rest(stmt, &rest, end);
        if (rest.first && leads_there(rest.first, end))
            rest = (struct block){0};
        const struct exits *next = rest.first ? NULL : end;
        if (leads_there(stmt, end))
            break;
        if (stmt->kind == STMT_IF) {
            tidy_if(tidier, &done, stmt, next, loop_end);
        } else if (stmt->kind == STMT_SCOPE) {
            tidier->leaves[stmt->label] = 0;
            stmt->body = tidy_block(tidier, stmt->body, &(struct exits){stmt->label, next}, loop_end);
            block_splice(&done, tidier->leaves[stmt->label] ? (struct block){stmt, stmt} : stmt->body);
        } else if (stmt_is_loop(stmt)) {
            stmt->body =
                tidy_block(tidier, stmt->body, &(struct exits){EXIT_CONTINUE, NULL}, labels_of(tidier->arena, next));
            if (stmt->kind == STMT_WHILE)
                restore_condition(tidier->arena, stmt);
            if (stmt->body.first || stmt->kind == STMT_WHILE)
                block_append(&done, stmt);
        } else {
            if (leaves_there(stmt, &loop_end))
                *stmt = (struct stmt){.kind = STMT_BREAK, .position = stmt->position};
            tidier->leaves[stmt->label]++;
            block_append(&done, stmt);
        }
    }
    tidier->depth--;
    return done;
}

void tidy_functions(struct kernel *kernel)
{
    struct tidier tidier = {.arena = kernel->arena, .leaves = NEW_ARRAY(kernel->arena, int, kernel->labels + 1)};
    FOR_EACH_FUNCTION (kernel, each)
        (*each)->body = tidy_block(&tidier, (*each)->body, &(struct exits){EXIT_RETURN, NULL}, NULL);
}
