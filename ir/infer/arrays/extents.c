/* Shapes, and the extents of arguments that are compiled in so that a new array can have a size. */
#include "ir/infer/arrays/arrays.h"

/* In nodes, since definitions may share their parts. */
enum { MOST_VISITED = 256, LIMIT_DEPTH = 8 };

static const struct value *first_view(const struct value *array)
{
    for (int i = 0; array->kind == VALUE_LAZY; i++)
        if (value_has_axes(array->items[i]))
            return first_view(array->items[i]);
    return array;
}

struct shape array_shape(const struct value *array)
{
    const struct value *view = first_view(array);
    struct shape shape = {.rank = view->view.type.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.extents[axis] = view->items[VIEW_SHAPE + axis];
    return shape;
}

struct declared_type array_type(const struct value *array)
{
    struct declared_type type = array->kind == VALUE_LAZY ? array->lazy->element : array->view.type;
    type.rank = first_view(array)->view.type.rank;
    type.order = 'A';
    return type;
}

int64_t shape_capacity(const struct shape *shape)
{
    int64_t capacity = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (value_bound(shape->extents[axis]) < 0)
            return -1;
        capacity = saturate((wide_int)capacity * value_bound(shape->extents[axis]));
    }
    return capacity;
}

int64_t shape_constant_size(const struct shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (!value_is_constant(shape->extents[axis]))
            return -1;
    return shape_capacity(shape);
}

const char *shape_describe(struct inference *inference, const struct shape *shape)
{
    struct text text = {.arena = inference->arena};
    for (int axis = 0; axis < shape->rank; axis++) {
        text_add(&text, axis ? ", " : "");
        if (value_is_constant(shape->extents[axis]))
            text_add_integer(&text, (int64_t)shape->extents[axis]->expr->range.low);
        else
            text_add(&text, "n");
    }
    return arena_format(text.arena, "(%s%s)", text_string(&text), shape->rank == 1 ? "," : "");
}

/* The most that an expression such as min(n, 8) or n % 4 + 1 can be, or INT64_MAX. */
static wide_int limit_of(const struct expr *expr, int depth)
{
    if (expr_is_integer(expr))
        return expr->range.low;
    if (depth && expr->kind == EXPR_VARIABLE && expr->variable->definition)
        return limit_of(expr->variable->definition, depth - 1);
    if (!depth || expr->kind != EXPR_OPERATION || !type_is_whole(expr->operands[0]->type))
        return INT64_MAX;
    wide_int one = limit_of(expr->operands[0], depth - 1), other = limit_of(expr->operands[expr->count - 1], depth - 1);
    switch (expr->op) {
    case OP_CAST:
    case OP_MIN:
    case OP_BIT_AND:
        return one < other ? one : other;
    case OP_MAX:
        return one > other ? one : other;
    case OP_MODULO:
        return other < INT64_MAX ? other - 1 : other;
    case OP_ADD:
        return one < INT64_MAX && other < INT64_MAX ? saturate(one + other) : INT64_MAX;
    default:
        return INT64_MAX;
    }
}

struct value *extent_with_limit(struct inference *inference, struct value *extent, int64_t bound,
                                struct position position)
{
    struct arena *arena = inference->arena;
    wide_int limit = bound < 0 ? limit_of(extent->expr, LIMIT_DEPTH) : bound;
    if (bound >= 0 || limit <= 0 || limit > LONGEST_FIXED)
        return value_with_bound(inference, extent, bound);
    /* A loop may yet give one of its variables another value. */
    struct expr *is_outside = expr_binary(arena, OP_OR, expr_binary(arena, OP_LESS, extent->expr, expr_int64(arena, 0)),
                                          expr_binary(arena, OP_GREATER, extent->expr, expr_int64(arena, limit)));
    infer_fault(inference, is_outside, position, "ValueError",
                arena_format(arena, "ValueError: an extent is \1, where there is room for 0 to %d", (int)limit), 1,
                &extent->expr);
    return value_with_bound(inference, extent, (int64_t)limit);
}

static const char *lesson_for(struct inference *inference, int fact)
{
    return arena_format(inference->arena, "extent %d", fact);
}

static bool is_made_up(const struct kernel *kernel, int fact)
{
    int argument = kernel->argument_count - 1;
    while (argument > 0 && kernel->uses[argument].fact > fact)
        argument--;
    return kernel->given[argument].is_sample;
}

/* Whether the variant is for one launch, or one set of arguments, and may rely on the fact. */
static bool may_ask(const struct kernel *kernel, int fact)
{
    return kernel->request->purpose != PURPOSE_GENERAL && !is_made_up(kernel, fact);
}

struct search {
    struct inference *inference;
    int64_t longest;
    enum urgency urgency;
    int visited;
    bool has_learnt;
};

static bool is_fixable(const struct search *search, int fact)
{
    const struct kernel *kernel = search->inference->kernel;
    if (search->urgency == EXTENT_WISHED && !may_ask(kernel, fact))
        return false;
    /* A guess will do for output that is only read or checked, but not for `krn build`. */
    return is_made_up(kernel, fact)
               ? kernel->request->samples == SAMPLES_MODEST && kernel->request->purpose != PURPOSE_GENERAL
               : kernel->facts[fact] <= search->longest;
}

static bool fix_parameters(const struct expr *expr, void *state)
{
    struct search *search = state;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    const struct expr *value = !variable ? NULL : variable->latest ? variable->latest : variable->definition;
    if (++search->visited > MOST_VISITED)
        return true;
    if (value)
        return expr_find(value, fix_parameters, search);
    if (variable && variable->source == SOURCE_EXTENT && is_fixable(search, variable->fact))
        search->has_learnt |= lesson_learn(search->inference, lesson_for(search->inference, variable->fact));
    return false;
}

bool extent_fix(struct inference *inference, const struct value *number, int64_t longest, enum urgency urgency)
{
    struct search search = {inference, longest, urgency, 0, false};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): callers give the extent of an axis that exists. */
    if (number->expr)
        expr_find(number->expr, fix_parameters, &search);
    return search.has_learnt;
}

bool shape_fix(struct inference *inference, const struct shape *shape, int64_t longest, enum urgency urgency)
{
    bool has_learnt = false;
    for (int axis = 0; axis < shape->rank; axis++)
        if (urgency == EXTENT_WISHED || value_bound(shape->extents[axis]) < 0)
            has_learnt |= extent_fix(inference, shape->extents[axis], longest, urgency);
    return has_learnt;
}

/* Gives an array that was made up another extent, and keeps it as dense as it was. */
static void guess_extent(struct inference *inference, int argument, int axis)
{
    const struct argument_use *use = &inference->kernel->uses[argument];
    int64_t *shape = inference->kernel->facts + use->fact + ARRAY_SHAPE, *strides = shape + use->rank;
    for (int outer = 0; outer < use->rank; outer++)
        if (strides[outer] > strides[axis] && strides[outer] % shape[axis] == 0)
            strides[outer] = strides[outer] / shape[axis] * inference->lessons->guess;
    shape[axis] = inference->lessons->guess;
    inference->guessed = arena_format(inference->arena, "axis %d of '%s'", axis, use->parameter);
}

struct value *extent_of_argument(struct inference *inference, int argument, int axis, struct variable *parameter)
{
    const struct kernel_argument *own = &inference->kernel->arguments[argument];
    bool is_stated = own->stated_shape && own->stated_shape[axis] > 0;
    if (!is_stated && !lesson_is_learnt(inference, lesson_for(inference, parameter->fact)))
        return value_scalar(inference, expr_variable(inference->arena, parameter), false);
    if (!is_stated && inference->kernel->given[argument].is_sample)
        guess_extent(inference, argument, axis);
    struct value *extent = value_integer(inference, kernel_fix(inference->kernel, parameter->fact));
    PUSH(inference->arena, inference->fixed_extents, (struct fixed_extent){extent->expr, parameter});
    return extent;
}

struct expr *extent_as_given(struct inference *inference, const struct expr *extent)
{
    for (int i = 0; i < inference->fixed_extents.count; i++)
        if (inference->fixed_extents.items[i].constant == extent)
            return expr_variable(inference->arena, inference->fixed_extents.items[i].parameter);
    return NULL;
}

int array_short_length(struct inference *inference, const struct value *array, int most)
{
    const struct value *extent = array_shape(array).extents[0];
    extent_fix(inference, extent, most, EXTENT_NEEDED);
    return value_is_constant(extent) && value_bound(extent) <= most ? (int)value_bound(extent) : -1;
}

/* The fact that the extent is, if the variant may rely on it; else -1. */
static int fact_of(const struct inference *inference, const struct expr *extent)
{
    bool is_given = extent->kind == EXPR_VARIABLE && extent->variable->source == SOURCE_EXTENT;
    return is_given && may_ask(inference->kernel, extent->variable->fact) ? extent->variable->fact : -1;
}

/* The value of a product of extents and strides in the launch at hand. With `fixes`, the variant then requires it. */
static bool value_at_launch(struct inference *inference, const struct expr *expr, bool fixes, wide_int *value)
{
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    wide_int factor = 0;
    if (expr_is_integer(expr))
        *value = expr->range.low;
    else if (variable && (variable->source == SOURCE_EXTENT || variable->source == SOURCE_STRIDE) &&
             may_ask(inference->kernel, variable->fact))
        *value = fixes ? kernel_fix(inference->kernel, variable->fact) : inference->kernel->facts[variable->fact];
    else if (expr_is_op(expr, OP_MULTIPLY) && value_at_launch(inference, expr->operands[0], fixes, value) &&
             value_at_launch(inference, expr->operands[1], fixes, &factor))
        *value = saturate(*value * factor);
    else
        return false;
    return true;
}

bool view_has_gaps(struct inference *inference, const struct value *view)
{
    struct shape shape = array_shape(view);
    for (int axis = 1; axis < shape.rank; axis++) {
        struct expr *outer = view_stride(view, axis - 1),
                    *dense =
                        expr_binary(inference->arena, OP_MULTIPLY, view_stride(view, axis), shape.extents[axis]->expr);
        wide_int one = 0, other = 0;
        /* Such a bound is that of a slice, which an edge may cut short. */
        if (!value_is_constant(shape.extents[axis]) && shape_capacity(&shape) >= 0)
            return true;
        if (!value_at_launch(inference, outer, false, &one) || !value_at_launch(inference, dense, false, &other) ||
            one == other)
            continue;
        shape_fix(inference, &shape, EAGER_SIZE, EXTENT_WISHED);
        return shape_capacity(&shape) >= 0 && value_at_launch(inference, outer, true, &one) &&
               value_at_launch(inference, dense, true, &other);
    }
    return false;
}

struct expr *extents_differ(struct inference *inference, struct expr *one, struct expr *other)
{
    int facts[] = {fact_of(inference, one), fact_of(inference, other)};
    bool are_same = expr_equal(one, other);
    for (int i = 0; i < 2 && !are_same; i++) {
        const struct expr *second = i ? one : other;
        if (facts[i] >= 0 && expr_is_integer(second))
            are_same = kernel_require(inference->kernel, QUESTION_EQUALS, facts[i], (int64_t)second->range.low);
        else if (facts[i] >= 0 && facts[i] < facts[!i])
            are_same = kernel_require(inference->kernel, QUESTION_SAME, facts[i], facts[!i]);
    }
    return are_same ? expr_boolean(inference->arena, false) : expr_binary(inference->arena, OP_NOT_EQUAL, one, other);
}

struct expr *extent_is_one(struct inference *inference, struct expr *extent)
{
    int fact = fact_of(inference, extent);
    if (fact >= 0 && kernel_require_not(inference->kernel, QUESTION_EQUALS, fact, 1))
        return expr_boolean(inference->arena, false);
    return expr_binary(inference->arena, OP_EQUAL, extent, expr_int64(inference->arena, 1));
}
