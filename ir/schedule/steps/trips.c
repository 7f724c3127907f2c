/* Compiles in each short extent or small argument that bounds a loop, such as a filter's length, so that `flatten` can
 * unroll the loop. So too each boolean argument that picks a branch, since such a bound often follows from one.
 * First it makes a window that slides with the thread count from 0, so that all threads run its loop alike.
 *
 *     for k in range(i, i + w.size):    =>    for step in range(9):
 *                                                 k = i + step
 *
 * Always legal: the value becomes a requirement of the variant. */
#include "ir/schedule/scheduler.h"

/* A row that an outer loop walks again and again may be longer, since `promote` can then hold it. So may a window,
 * which lanes can share. */
enum { SHORT_LOOP = 16, SHORT_WINDOW = 32, SHORT_INNER_LOOP = 64 };

struct fixer {
    struct kernel *kernel;
    struct expr **values; /* by variable */
    int first_window;     /* the counters of windows have ids from this on */
    int longest;
    bool takes_arguments, any;
};

static void fix(struct fixer *fixer, const struct variable *parameter)
{
    struct kernel *kernel = fixer->kernel;
    if (kernel_has_made_up(kernel, parameter->fact))
        return;
    fixer->values[parameter->id] = expr_integer(kernel->arena, parameter->type, kernel_fix(kernel, parameter->fact));
    fixer->any = true;
}

static bool fix_extent(const struct expr *expr, void *state)
{
    struct fixer *fixer = state;
    struct kernel *kernel = fixer->kernel;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (variable && variable->settled && variable->definition->size == 1)
        return fix_extent(variable->definition, state);
    if (variable && variable->role == VARIABLE_PARAMETER && type_is_integer(variable->type) &&
        variable->range.low >= 0 &&
        (variable->source == SOURCE_EXTENT || (variable->source == SOURCE_VALUE && fixer->takes_arguments)) &&
        kernel_prefer(kernel, QUESTION_AT_MOST, variable->fact, fixer->longest))
        fix(fixer, variable);
    return false;
}

static bool fix_flag(const struct expr *expr, void *fixer)
{
    if (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER && expr->type == KRN_BOOL)
        fix(fixer, expr->variable);
    return false;
}

static bool is_counter(const struct expr *expr, void *counter)
{
    return expr->kind == EXPR_VARIABLE && expr->variable == counter;
}

/* An argument may be new at every launch, as a step's number is. One that counts a row's fields is not likely to be. */
static bool walks_short_row(struct kernel *kernel, const struct stmt *loop)
{
    struct accesses accesses = accesses_in(kernel->arena, &loop->body);
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        const struct argument_use *use = access->memory->argument < 0 ? NULL : &kernel->uses[access->memory->argument];
        if (use && use->rank && expr_find(access->offset, is_counter, loop->variable) &&
            kernel->facts[use->fact + ARRAY_SHAPE + use->rank - 1] <= SHORT_LOOP)
            return true;
    }
    return false;
}

static void fix_bounds(struct fixer *fixer, const struct block *block, bool is_nested)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_RANGE && expr_is_integer(stmt->operands[0]) && expr_is_integer(stmt->operands[2])) {
            bool is_innermost = !block_find(&stmt->body, test_is_loop, NULL);
            bool is_window = stmt->variable->id >= fixer->first_window;
            fixer->longest = !is_innermost ? SHORT_LOOP
                             : is_window   ? SHORT_WINDOW
                             : is_nested   ? SHORT_INNER_LOOP
                                           : SHORT_LOOP;
            fixer->takes_arguments = is_innermost && (is_window || walks_short_row(fixer->kernel, stmt));
            expr_find(stmt->operands[1], fix_extent, fixer);
        }
        if (stmt->kind == STMT_IF)
            expr_find(stmt->operands[0], fix_flag, fixer);
        fix_bounds(fixer, &stmt->body, is_nested || stmt_is_loop(stmt));
        fix_bounds(fixer, &stmt->otherwise, is_nested);
    }
}

static void count_from_zero(struct stmt *loop, void *state)
{
    struct fixer *fixer = state;
    struct arena *arena = fixer->kernel->arena;
    struct polynomial length;
    if (loop->kind != STMT_RANGE || !expr_is_value(loop->operands[2], 1) || !expr_is_steady(loop->operands[0]) ||
        value_from_parameters(arena, loop->operands[0]) ||
        !polynomial_difference(loop->operands[1], loop->operands[0], &length))
        return;
    struct expr *trips = value_from_parameters(arena, polynomial_expr(arena, &length));
    if (!trips)
        return;
    struct variable *counter = loop->variable;
    loop->variable = ir_variable(fixer->kernel, "step", KRN_INT64, VARIABLE_COUNTER);
    counter->role = VARIABLE_NAMED;
    struct block body = {0};
    block_assign(arena, &body, loop->position, counter,
                 expr_binary(arena, OP_ADD, loop->operands[0], expr_variable(arena, loop->variable)));
    block_splice(&body, loop->body);
    loop->body = body;
    loop->operands[0] = expr_int64(arena, 0);
    loop->operands[1] = trips;
    fixer->any = true;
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
    struct fixer fixer = {.kernel = kernel, .first_window = kernel->variables.count};
    block_change(&kernel->entry->body, count_from_zero, &fixer);
    if (fixer.any)
        usage_count(kernel);
    fixer.values = NEW_ARRAY(kernel->arena, struct expr *, kernel->variables.count);
    fix_bounds(&fixer, &kernel->entry->body, false);
    if (!fixer.any)
        return false;
    block_rewrite(kernel->arena, &kernel->entry->body, read_fixed, &fixer);
    usage_count(kernel);
    simplify(kernel);
    return true;
}

const struct step_class trips_step = {.name = "trips", .example = "trips", .suits_any_kernel = true, .apply = apply};
