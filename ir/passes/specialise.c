/* Each fact that is compiled in can cost a variant, so only what the kernel reads is asked about. */
#include "ir/analysis/values.h"
#include "ir/passes/passes.h"

enum { SHORT_EXTENT = 4 /* as of a point or a pixel */ };

/* No device has this much memory, and it keeps sums of a few extents from overflowing. */
#define LARGEST_EXTENT ((int64_t)1 << 60)

struct specialiser {
    struct kernel *kernel;
    struct expr **values; /* by variable */
};

static void fix(struct specialiser *specialiser, const struct variable *parameter, int64_t value)
{
    specialiser->values[parameter->id] = expr_integer(specialiser->kernel->arena, parameter->type, value);
}

static bool fix_if_short(struct specialiser *specialiser, const struct variable *extent)
{
    struct kernel *kernel = specialiser->kernel;
    if (!kernel_require(kernel, QUESTION_AT_MOST, extent->fact, SHORT_EXTENT))
        return false;
    fix(specialiser, extent, kernel_fix(kernel, extent->fact));
    return true;
}

/* Follows C order from the last axis for as long as the strides are constants. */
static void specialise_layout(struct specialiser *specialiser, const struct kernel_argument *argument, int rank)
{
    struct kernel *kernel = specialiser->kernel;
    int64_t dense = argument->vector_width ? argument->vector_width : 1;
    int axis = rank - 1;
    for (; axis >= 0 && kernel_require(kernel, QUESTION_EQUALS, argument->strides[axis]->fact, dense); axis--) {
        const struct variable *extent = argument->shape[axis];
        fix(specialiser, argument->strides[axis], dense);
        if (!axis)
            return;
        if (!fix_if_short(specialiser, extent)) {
            if (dense == 1 && kernel_require(kernel, QUESTION_SAME, argument->strides[axis - 1]->fact, extent->fact))
                specialiser->values[argument->strides[axis - 1]->id] =
                    expr_variable(kernel->arena, argument->shape[axis]);
            return;
        }
        kernel_explain(kernel, (struct position){0}, "short extent", true, "axis %d of '%s' has %lld elements", axis,
                       argument->memory->name, (long long)kernel->facts[extent->fact]);
        dense *= kernel->facts[extent->fact];
    }
    if (axis == rank - 1 && rank > 1 && kernel_require(kernel, QUESTION_EQUALS, argument->strides[0]->fact, 1))
        fix(specialiser, argument->strides[0], 1);
}

static bool reads_block(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && expr->thread.query != THREAD_GLOBAL && expr->thread.query != THREAD_GRID_SIZE;
}

static struct expr *apply(struct expr *expr, void *state)
{
    const struct specialiser *specialiser = state;
    const struct kernel *kernel = specialiser->kernel;
    if (expr->kind == EXPR_THREAD && expr->thread.query == THREAD_BLOCK_SIZE && kernel->block[0])
        return expr_int64(kernel->arena, kernel->block[expr->thread.axis]);
    struct expr *value = expr->kind == EXPR_VARIABLE ? specialiser->values[expr->variable->id] : NULL;
    return value ? apply(value, state) : expr;
}

static void bound_parameter(struct kernel *kernel, struct variable *parameter, bool tuned)
{
    int64_t limit = kernel->small ? SMALL_LIMIT - 1 : LARGEST_EXTENT;
    if (parameter->source != SOURCE_VALUE) {
        parameter->range = (struct interval){parameter->source == SOURCE_STRIDE ? -limit : 0, limit};
        return;
    }
    if (!tuned || !parameter->reads || !type_is_integer(parameter->type) || type_size(parameter->type) < 4)
        return;
    /* The fact of a uint64 is its bits, which may read as negative. */
    bool negative = kernel->request->purpose == PURPOSE_EXPORT ||
                    !kernel_require_not(kernel, QUESTION_AT_MOST, parameter->fact, -1);
    if (negative && parameter->type == KRN_UINT64)
        return;
    if (!negative)
        parameter->range.low = 0;
    if (kernel_require(kernel, QUESTION_SMALL_VALUE, parameter->fact, 0))
        parameter->range = (struct interval){parameter->range.low ? 1 - SMALL_LIMIT : 0, SMALL_LIMIT - 1};
}

/* The parameter n of a bound that is `n - margin`, or NULL. */
static struct variable *parameter_in_bound(struct expr *bound, int64_t *margin)
{
    bound = value_behind(bound);
    bool has_margin = expr_is_op(bound, OP_SUBTRACT) && expr_is_value(bound->operands[1], 1);
    *margin = has_margin;
    bound = has_margin ? value_behind(bound->operands[0]) : bound;
    return bound->kind == EXPR_VARIABLE && bound->variable->role == VARIABLE_PARAMETER ? bound->variable : NULL;
}

static bool is_raised_to_zero(struct expr *value)
{
    value = value_behind(value);
    return expr_is_op(value, OP_MAX) && (value->operands[0]->range.low >= 0 || value->operands[1]->range.low >= 0);
}

static bool requires_at_least(struct kernel *kernel, const struct variable *parameter, int64_t least)
{
    if (parameter->divisor || !type_is_signed(parameter->type) ||
        (parameter->source != SOURCE_VALUE && parameter->source != SOURCE_EXTENT))
        return false;
    /* A bare type stands for a usual number, and so does any number that exported code is given. */
    bool is_made_up = kernel->request->purpose == PURPOSE_EXPORT ? parameter->source == SOURCE_VALUE
                                                                 : kernel_has_made_up(kernel, parameter->fact);
    if (is_made_up && kernel->facts[parameter->fact] < least)
        kernel->facts[parameter->fact] = least;
    return kernel_require_not(kernel, QUESTION_AT_MOST, parameter->fact, least - 1);
}

/* The subscript `clamp(i, 0, n - 1)` is negative only if n is below 1, so the variant requires that it is not. Nothing
 * else relies on that. Where n is the array's own extent, the ranges drop the wrap with no such promise. */
static struct expr *unwrap_clamp(struct expr *expr, void *kernel)
{
    const struct expr *least = expr_is_op(expr, OP_WRAP) ? value_behind(expr->operands[0]) : NULL;
    for (int i = 0; least && expr_is_op(least, OP_MIN) && i < 2; i++) {
        int64_t margin;
        const struct variable *parameter = parameter_in_bound(least->operands[i], &margin);
        if (parameter && parameter->range.low < margin && is_raised_to_zero(least->operands[!i]) &&
            !expr_reads(value_behind(expr->operands[1]), parameter) && requires_at_least(kernel, parameter, margin))
            return expr->operands[0];
    }
    return expr;
}

static bool orders_memory(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_barrier(stmt) || stmt_is_effect(stmt, EFFECT_FENCE) || stmt_is_effect(stmt, EFFECT_WARP) ||
           (stmt_is_atomic(stmt) && stmt->variable);
}

/* `restrict` also promises that no other thread changes the memory, so it is wrong where threads pass data. */
static void separate_memories(struct kernel *kernel)
{
    if (!kernel_require(kernel, QUESTION_DISJOINT, 0, 0))
        return;
    bool passes_data = block_find(&kernel->entry->body, orders_memory, NULL);
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_GLOBAL) {
            memory->exclusive = true;
            memory->restricted = !passes_data || !(memory->stores || memory->atomics);
        }
    }
    if (!kernel->request->target->is_cpu)
        restrict_unless_chosen(kernel);
}

static bool has_stride_in_use(const struct kernel_argument *argument)
{
    for (int axis = 0; axis < KRN_MAX_RANK; axis++)
        if (argument->strides[axis] && argument->strides[axis]->reads)
            return true;
    return false;
}

static void specialise_arguments(struct specialiser *specialiser)
{
    struct kernel *kernel = specialiser->kernel;
    for (int i = 0; i < kernel->argument_count; i++) {
        const struct kernel_argument *argument = &kernel->arguments[i];
        /* A derivative finds an element's shadow by the array's own offset and strides. */
        bool lends_layout = kernel->derivation && kernel->uses[i].is_array &&
                            ((argument->offset && argument->offset->reads) || has_stride_in_use(argument));
        if (!kernel->uses[i].read && !kernel->uses[i].written && !lends_layout)
            continue;
        if (argument->offset && kernel_require(kernel, QUESTION_EQUALS, argument->offset->fact, 0))
            fix(specialiser, argument->offset, 0);
        specialise_layout(specialiser, argument, kernel->uses[i].rank - (argument->vector_width > 0));
    }
}

void specialise(struct kernel *kernel)
{
    bool tuned = kernel->request->purpose != PURPOSE_GENERAL && !kernel->settings->unoptimized;
    kernel->small = tuned && !kernel->has_finer_units && kernel_require(kernel, QUESTION_SMALL, 0, 0);
    for (int axis = 0; axis < 3; axis++)
        kernel->size_limit[axis] = kernel->small ? SMALL_LIMIT : LARGEST_EXTENT;
    for (int i = 0; i < kernel->entry->parameters.count; i++)
        bound_parameter(kernel, kernel->entry->parameters.items[i], tuned);
    if (!tuned)
        return;
    struct specialiser specialiser = {kernel, NEW_ARRAY(kernel->arena, struct expr *, kernel->variables.count)};
    block_rewrite(kernel->arena, &kernel->entry->body, unwrap_clamp, kernel);
    specialise_arguments(&specialiser);
    separate_memories(kernel);
    if (kernel->request->purpose == PURPOSE_LAUNCH &&
        (kernel->plan.rules.needs_whole_blocks || block_find_expr(&kernel->entry->body, reads_block, NULL)))
        for (int axis = 0; axis < 3; axis++)
            kernel->block[axis] = kernel_fix(kernel, FACT_BLOCK + axis);
    block_rewrite(kernel->arena, &kernel->entry->body, apply, &specialiser);
    usage_count(kernel);
}

static const struct variable *rounded_parameter(const struct expr *expr)
{
    if (!expr_is_op(expr, OP_CAST) || expr->type != KRN_FLOAT32 || expr->operands[0]->kind != EXPR_VARIABLE)
        return NULL;
    const struct variable *variable = expr->operands[0]->variable;
    return variable->role == VARIABLE_PARAMETER && expr->operands[0]->type == KRN_FLOAT64 ? variable : NULL;
}

static bool count_rounding(const struct expr *expr, void *counts)
{
    const struct variable *parameter = rounded_parameter(expr);
    if (parameter)
        ((int *)counts)[parameter->id]++;
    return false;
}

static struct expr *read_demoted(struct expr *expr, void *arena)
{
    return expr->kind == EXPR_VARIABLE && expr->type != expr->variable->type ? expr_variable(arena, expr->variable)
                                                                             : expr;
}

void demote_parameters(struct kernel *kernel)
{
    int *roundings = NEW_ARRAY(kernel->arena, int, kernel->variables.count);
    block_find_expr(&kernel->entry->body, count_rounding, roundings);
    for (int i = 0; i < kernel->entry->parameters.count; i++) {
        struct variable *parameter = kernel->entry->parameters.items[i];
        if ((parameter->is_untyped || !kernel->request->target->has_float64) && parameter->reads &&
            roundings[parameter->id] == parameter->reads)
            parameter->type = KRN_FLOAT32;
    }
    block_rewrite(kernel->arena, &kernel->entry->body, read_demoted, kernel->arena);
    usage_count(kernel);
}
