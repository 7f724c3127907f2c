/* Drops the variables that only feed each other, which counting their reads does not find.
 *
 *     for ...:                      for ...:
 *         objects += 1      =>          a[i] = x
 *         a[i] = x
 *
 * The identities of lists and structs are of this kind, unless the kernel must tell two objects apart. */
#include "ir/passes/passes.h"

struct observer {
    struct arena *arena;
    struct values {
        bool is_observed;
        LIST(const struct expr *) list;
    } * assigned; /* by variable */
    LIST(const struct expr *) pending;
};

static bool note_statement(const struct stmt *stmt, void *state)
{
    struct observer *observer = state;
    for (int i = 0; i < stmt->count; i++)
        if (stmt->kind == STMT_ASSIGN)
            PUSH(observer->arena, observer->assigned[stmt->variable->id].list, stmt->operands[i]);
        else
            PUSH(observer->arena, observer->pending, stmt->operands[i]);
    return false;
}

static bool observe(const struct expr *expr, void *state)
{
    struct observer *observer = state;
    struct values *values = expr->kind == EXPR_VARIABLE ? &observer->assigned[expr->variable->id] : NULL;
    for (int i = 0; values && !values->is_observed && i < values->list.count; i++)
        PUSH(observer->arena, observer->pending, values->list.items[i]);
    if (values)
        values->is_observed = true;
    return false;
}

static void drop_if_unobserved(struct stmt *stmt, void *state)
{
    const struct observer *observer = state;
    if (stmt->kind == STMT_ASSIGN && !observer->assigned[stmt->variable->id].is_observed)
        stmt_replace(stmt, (struct block){0});
}

void drop_unobserved(struct kernel *kernel)
{
    if (!kernel->counts_objects)
        return;
    struct observer observer = {.arena = kernel->arena,
                                .assigned = NEW_ARRAY(kernel->arena, struct values, kernel->variables.count)};
    for (int i = 0; i < kernel->functions.count; i++)
        block_find(&kernel->functions.items[i]->body, note_statement, &observer);
    while (observer.pending.count)
        expr_find(observer.pending.items[--observer.pending.count], observe, &observer);
    for (int i = 0; i < kernel->functions.count; i++)
        block_change(&kernel->functions.items[i]->body, drop_if_unobserved, &observer);
    clean_up(kernel);
}
