/* Finds the floats that are never -0.0, which is the one number that adding 0.0 changes.
 *
 * A sum is -0.0 only if both its terms are, so a total that starts at 0.0 and is only added to never is. A fused sum is
 * another matter: a tiny negative product plus 0.0 rounds to -0.0. */
#include "ir/passes/polish/polish.h"

struct search {
    const struct kernel *kernel;
    bool *is_plain; /* by variable, as far as is known */
    bool has_changed;
};

/* Where krn has not fused the products itself, the vendor's compiler may, and through variables too. */
static bool may_be_fused(const struct kernel *kernel, const struct expr *term)
{
    if (kernel->is_fused)
        return false;
    while (term->kind == EXPR_VARIABLE && term->variable->definition)
        term = term->variable->definition;
    return term->kind != EXPR_CONSTANT && term->kind != EXPR_LOAD;
}

static bool is_never_negative_zero(const struct search *search, const struct expr *expr)
{
    if (expr->kind == EXPR_CONSTANT)
        return expr->real != 0 || !__builtin_signbit(expr->real);
    if (expr->kind != EXPR_OPERATION)
        return expr->kind == EXPR_VARIABLE && search->is_plain[expr->variable->id];
    const struct expr *first = expr->operands[0], *last = expr->operands[expr->count - 1];
    if (expr->op == OP_CAST)
        return type_is_whole(first->type);
    if (expr->op == OP_PACK)
        return expr->count == 1 && is_never_negative_zero(search, first);
    if (expr->op == OP_SELECT)
        return is_never_negative_zero(search, expr->operands[1]) && is_never_negative_zero(search, last);
    if (expr->op != OP_ADD && expr->op != OP_SUBTRACT)
        return false;
    return (!may_be_fused(search->kernel, last) && is_never_negative_zero(search, first)) ||
           (expr->op == OP_ADD && !may_be_fused(search->kernel, first) && is_never_negative_zero(search, last));
}

static bool review(const struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (stmt->variable && search->is_plain[stmt->variable->id] &&
        (stmt->kind != STMT_ASSIGN || !is_never_negative_zero(search, stmt->operands[0]))) {
        search->is_plain[stmt->variable->id] = false;
        search->has_changed = true;
    }
    return false;
}

/* Each round follows one link of a chain of variables that runs backwards. */
enum { MOST_ROUNDS = 8 };

bool *polish_find_plain_zeros(struct kernel *kernel)
{
    int count = kernel->variables.count;
    struct search search = {kernel, NEW_ARRAY(kernel->arena, bool, count), true};
    for (int i = 0; i < count; i++)
        search.is_plain[i] = type_is_float(kernel->variables.items[i]->type) && kernel->variables.items[i]->assignments;
    for (int round = 0; search.has_changed; round++) {
        if (round == MOST_ROUNDS)
            return NEW_ARRAY(kernel->arena, bool, count);
        search.has_changed = false;
        FOR_EACH_FUNCTION (kernel, each)
            block_find(&(*each)->body, review, &search);
    }
    return search.is_plain;
}
