/* Compiles in each short extent that bounds a loop, such as a filter's length, so that `flatten` can unroll the loop.
 *
 *     for k in range(w.size):    =>    for k in range(9):
 *
 * Always legal: the extent becomes a requirement of the variant. */
#include "ir/schedule/scheduler.h"

/* A row that an outer loop walks again and again may be longer, since `promote` can then hold it. */
enum { SHORT_LOOP = 16, SHORT_INNER_LOOP = 32 };

struct fixer {
    struct kernel *kernel;
    struct expr **values; /* by variable */
    int longest;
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
        kernel_prefer(kernel, QUESTION_AT_MOST, variable->fact, fixer->longest)) {
        fixer->values[variable->id] = expr_integer(kernel->arena, variable->type, kernel_fix(kernel, variable->fact));
        fixer->any = true;
    }
    return false;
}

static void fix_bounds(struct fixer *fixer, const struct block *block, bool is_nested)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_RANGE && expr_is_integer(stmt->operands[0]) && expr_is_integer(stmt->operands[2])) {
            fixer->longest = is_nested && !block_find(&stmt->body, test_is_loop, NULL) ? SHORT_INNER_LOOP : SHORT_LOOP;
            expr_find(stmt->operands[1], fix_extent, fixer);
        }
        fix_bounds(fixer, &stmt->body, is_nested || stmt_is_loop(stmt));
        fix_bounds(fixer, &stmt->otherwise, is_nested);
    }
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
    struct fixer fixer = {kernel, NEW_ARRAY(kernel->arena, struct expr *, kernel->variables.count), 0, false};
    fix_bounds(&fixer, &kernel->entry->body, false);
    if (!fixer.any)
        return false;
    block_rewrite(kernel->arena, &kernel->entry->body, read_fixed, &fixer);
    usage_count(kernel);
    simplify(kernel);
    return true;
}

const struct step_class trips_step = {.name = "trips", .example = "trips", .suits_any_kernel = true, .apply = apply};
