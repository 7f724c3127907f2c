#include "ir/passes/polish/polish.h"

/* Whether each path through the block ends by assigning the variable. */
static bool ends_by_assigning(const struct block *block, const struct variable *variable)
{
    const struct stmt *last = block->last;
    if (last && last->kind == STMT_IF)
        return ends_by_assigning(&last->body, variable) && ends_by_assigning(&last->otherwise, variable);
    return last && last->kind == STMT_ASSIGN && last->variable == variable;
}

static void return_at_ends(struct block *block)
{
    struct stmt *last = block->last;
    if (last->kind == STMT_ASSIGN) {
        last->kind = STMT_RETURN;
        last->variable = NULL;
        return;
    }
    return_at_ends(&last->body);
    return_at_ends(&last->otherwise);
    struct block rest = last->otherwise;
    last->otherwise = (struct block){0};
    block_splice(block, rest);
}

/* Inference gives a helper one return, and its source had several:
 *
 *     if c: result = a                 if c: return a
 *     else: result = b         =>      return b
 *     return result
 */
static void restore_returns(struct function *function)
{
    struct stmt *last = function->body.last, *before = function->body.first;
    if (!last || last == before || last->kind != STMT_RETURN || !last->count ||
        last->operands[0]->kind != EXPR_VARIABLE)
        return;
    while (before->next != last)
        before = before->next;
    struct block rest = {function->body.first, before};
    if (before->kind != STMT_IF || !ends_by_assigning(&rest, last->operands[0]->variable))
        return;
    before->next = NULL;
    return_at_ends(&rest);
    function->body = rest;
}

/* Folding comes first, since it puts a struct's numbers back in their order. A schedule has put its loads and stores
 * in the order that it wants. */
static void drop_temporaries(struct kernel *kernel)
{
    if (text_equal(kernel->schedule, "none"))
        polish_fold_temporaries(kernel);
    polish_join_structs(kernel);
}

void polish(struct kernel *kernel)
{
    FOR_EACH_FUNCTION (kernel, each)
        restore_returns(*each);
    drop_temporaries(kernel);
    usage_count(kernel);
    polish_forward_values(kernel);
    polish_drop_dead_stores(kernel);
    usage_count(kernel);
    drop_temporaries(kernel);
    polish_merge_copies(kernel);
    polish_name_temporaries(kernel);
}
