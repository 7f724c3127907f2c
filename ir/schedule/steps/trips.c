/* Compiles in each short extent that bounds a loop, such as a filter's length, so that `flatten` can unroll the loop.
 *
 *     for k in range(w.size):    =>    for k in range(9):
 *
 * Always legal: the extent becomes a requirement of the variant. */
#include "ir/schedule/scheduler.h"

enum { SHORT_LOOP = 16 };

struct fixer {
    struct kernel *kernel;
    struct expr **values; /* by variable */
    bool any;
};

static bool fix_extent(const struct expr *expr, void *state)
{
    struct fixer *fixer = state;
    struct kernel *kernel = fixer->kernel;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (variable && variable->settled && variable->definition->size == 1)
        return fix_extent(variable->definition, state);
    if (variable && variable->role == VARIABLE_PARAMETER && variable->source == SOURCE_EXTENT &&
        kernel_prefer(kernel, QUESTION_AT_MOST, variable->fact, SHORT_LOOP)) {
        fixer->values[variable->id] = expr_integer(kernel->arena, variable->type, kernel_fix(kernel, variable->fact));
        fixer->any = true;
    }
    return false;
}

static bool fix_bound(const struct stmt *stmt, void *fixer)
{
    if (stmt->kind == STMT_RANGE && expr_is_integer(stmt->operands[0]) && expr_is_integer(stmt->operands[2]))
        expr_find(stmt->operands[1], fix_extent, fixer);
    return false;
}

static struct expr *read_fixed(struct expr *expr, void *state)
{
    const struct fixer *fixer = state;
    return expr->kind == EXPR_VARIABLE && fixer->values[expr->variable->id] ? fixer->values[expr->variable->id] : expr;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct kernel *kernel = scheduler->kernel;
    struct fixer fixer = {kernel, NEW_ARRAY(kernel->arena, struct expr *, kernel->variables.count), false};
    block_find(&kernel->entry->body, fix_bound, &fixer);
    if (!fixer.any)
        return false;
    block_rewrite(kernel->arena, &kernel->entry->body, read_fixed, &fixer);
    usage_count(kernel);
    simplify(kernel);
    return true;
}

const struct step_class trips_step = {.name = "trips", .example = "trips", .suits_any_kernel = true, .apply = apply};
