/* Folds copies and temporaries into their uses, and drops what nothing reads. */
#include "ir/passes/passes.h"

/* A larger expression is easier to read, and no slower, with its parts named. */
enum { LARGEST_FOLDED = 60 };

/* A round drops one link of a chain of dead branches. What is left of a longer one does no harm. */
enum { MOST_ROUNDS = 8 };

static bool is_copy(const struct variable *variable)
{
    const struct expr *value = variable->definition;
    if (!variable->settled || value->width)
        return false;
    if (value->kind == EXPR_CONSTANT)
        return variable->role == VARIABLE_TEMPORARY || type_is_whole(value->type);
    return variable->role == VARIABLE_TEMPORARY && value->kind == EXPR_VARIABLE;
}

static struct expr *read_through(struct expr *expr, void *unused)
{
    (void)unused;
    while (expr->kind == EXPR_VARIABLE && is_copy(expr->variable))
        expr = expr->variable->definition;
    return expr;
}

/* Moves the value of the statement before into this one, if that is its only use. */
static bool fold_into(struct arena *arena, struct stmt *stmt, const struct stmt *before)
{
    struct variable *temporary = before->variable;
    if (!temporary || temporary->role != VARIABLE_TEMPORARY || temporary->reads != 1 || temporary->assignments != 1)
        return false;
    if (before->kind != STMT_ASSIGN || !temporary->definition || before->operands[0]->size > LARGEST_FOLDED)
        return false;
    if (stmt_is_loop(stmt) && !expr_is_steady(before->operands[0]))
        return false;
    for (int i = 0; i < stmt->count; i++)
        if (expr_reads(stmt->operands[i], temporary)) {
            stmt->operands[i] = expr_substitute(arena, stmt->operands[i], temporary, before->operands[0]);
            return true;
        }
    return false;
}

/* `old = atomic(...)` and then `x = old` is `x = atomic(...)`. */
static bool takes_result(const struct stmt *stmt, struct stmt *before)
{
    const struct variable *result = before->variable;
    if (before->kind != STMT_EFFECT || !result || result->reads != 1 || result->assignments != 1 ||
        stmt->kind != STMT_ASSIGN || stmt->operands[0]->kind != EXPR_VARIABLE ||
        stmt->operands[0]->variable != result || result->role != VARIABLE_TEMPORARY || stmt->variable->definition)
        return false;
    before->variable = stmt->variable;
    return true;
}

struct folder {
    struct arena *arena;
    LIST(struct stmt *) kept; /* of every open block */
};

static void fold_block(struct folder *folder, struct block *block)
{
    int base = folder->kept.count;
    for (struct stmt *stmt; (stmt = block_take(block));) {
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(folder->arena, stmt->operands[i], read_through, NULL);
        while (folder->kept.count > base && fold_into(folder->arena, stmt, folder->kept.items[folder->kept.count - 1]))
            folder->kept.count--;
        if (stmt->kind == STMT_ASSIGN && stmt->variable->definition) {
            struct variable *variable = stmt->variable;
            variable->definition = stmt->operands[0];
            variable->settled = expr_is_steady(variable->definition);
            if (is_copy(variable)) {
                if (variable->definition->kind == EXPR_VARIABLE)
                    variable->definition->variable->reads += variable->reads;
                continue;
            }
        }
        fold_block(folder, &stmt->body);
        fold_block(folder, &stmt->otherwise);
        if (folder->kept.count == base || !takes_result(stmt, folder->kept.items[folder->kept.count - 1]))
            PUSH(folder->arena, folder->kept, stmt);
    }
    for (int i = base; i < folder->kept.count; i++)
        block_append(block, folder->kept.items[i]);
    folder->kept.count = base;
}

/* Values that only feed each other, as an unread sum does, are dead too. So the live ones are found from the effects.
 */
struct liveness {
    struct arena *arena;
    bool *live; /* by variable */
    struct writer {
        const struct stmt *stmt;
        struct writer *next;
    } * *writers;
    LIST(const struct stmt *) pending;
};

static bool is_removable(const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN;
}

static bool gather(const struct stmt *stmt, void *state)
{
    struct liveness *liveness = state;
    if (is_removable(stmt)) {
        struct writer **first = &liveness->writers[stmt->variable->id];
        *first = arena_copy(liveness->arena, &(struct writer){stmt, *first}, sizeof **first);
    } else {
        PUSH(liveness->arena, liveness->pending, stmt);
    }
    return false;
}

static bool mark_read(const struct expr *expr, void *state)
{
    struct liveness *liveness = state;
    if (expr->kind != EXPR_VARIABLE || liveness->live[expr->variable->id])
        return false;
    liveness->live[expr->variable->id] = true;
    for (const struct writer *writer = liveness->writers[expr->variable->id]; writer; writer = writer->next)
        PUSH(liveness->arena, liveness->pending, writer->stmt);
    return false;
}

static bool sweep(const struct liveness *liveness, struct block *block)
{
    bool emptied = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        bool unread = stmt->variable && !liveness->live[stmt->variable->id];
        if (unread && is_removable(stmt)) {
            emptied |= !rest.first && !block->first;
            continue;
        }
        if (unread && stmt->kind == STMT_EFFECT)
            stmt->variable = NULL;
        emptied |= sweep(liveness, &stmt->body);
        emptied |= sweep(liveness, &stmt->otherwise);
        block_append(block, stmt);
    }
    return emptied;
}

/* Whether that has emptied a block, so that its condition may be dead now. */
static bool drop_dead(struct kernel *kernel)
{
    struct liveness liveness = {.arena = kernel->arena,
                                .live = NEW_ARRAY(kernel->arena, bool, kernel->variables.count),
                                .writers = NEW_ARRAY(kernel->arena, struct writer *, kernel->variables.count)};
    FOR_EACH_FUNCTION (kernel, each)
        block_find(&(*each)->body, gather, &liveness);
    while (liveness.pending.count) {
        const struct stmt *stmt = liveness.pending.items[--liveness.pending.count];
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], mark_read, &liveness);
    }
    bool emptied = false;
    FOR_EACH_FUNCTION (kernel, each)
        emptied |= sweep(&liveness, &(*each)->body);
    return emptied;
}

void clean_up(struct kernel *kernel)
{
    tidy_functions(kernel);
    for (int round = 0; round < MOST_ROUNDS && drop_dead(kernel); round++)
        tidy_functions(kernel);
    usage_count(kernel);
    struct folder folder = {.arena = kernel->arena};
    FOR_EACH_FUNCTION (kernel, each)
        fold_block(&folder, &(*each)->body);
    tidy_functions(kernel);
    usage_count(kernel);
}
