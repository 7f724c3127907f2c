/* Linear algebra, reductions, sorting and sampling. They are written in ir/prelude/, with the few tools at the end. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { LONGEST_NETWORK = 32 };

struct value *array_product(struct inference *inference, struct value *left, struct value *right,
                            struct position position)
{
    return call_on_arrays(inference, "matrix_product", 2, (struct value *[]){left, right}, position);
}

struct value *builtin_on_sequences(struct inference *inference, const struct call *call)
{
    for (int i = 0; i < call->count; i++)
        if (call->builtin->detail >> i & 1 && !value_has_items(call->values[i]))
            return builtin_refuse(inference, call, i, "an array, a vector or a tuple");
    return call_on_arrays(inference, prelude_name(inference, call), call->count, call->values, call->position);
}

static struct value *call_sort_in_place(struct inference *inference, const struct call *call)
{
    call->values[0] = lazy_force(inference, call->values[0]);
    if (call->values[0]->kind != VALUE_ARRAY)
        return call->values[0] == value_error ? value_error : builtin_refuse(inference, call, 0, "an array");
    if (call->values[0]->view.memories[0]->data)
        return infer_fail(inference, call->position, "np.sort gives a sorted copy",
                          "this is a constant array, so a kernel cannot sort it in place");
    return builtin_on_sequences(inference, call);
}

/* Calls a reduction of the prelude, on all the elements or along an axis, which may be NULL. */
static struct value *array_reduce(struct inference *inference, const char *name, struct value *array,
                                  struct value *axis, struct position position)
{
    /* A number is an array with no axes. */
    if (value_is_number(array))
        array = value_new(inference, VALUE_TUPLE, 1, &array);
    array = array_from(inference, array, position);
    if (axis && array != value_error && !value_has_axes(array))
        return infer_fail(inference, position, NULL, "%s has no axes", value_describe(inference, array));
    if (array == value_error || !axis || value_is_static(axis, OBJECT_NONE))
        return array == value_error ? array : call_prelude(inference, name, 1, &array, position);
    shape_fix(inference, (struct shape[]){array_shape(array)}, UNROLLED_SIZE, EXTENT_WISHED);
    return call_prelude(inference, "matrix_along", 3,
                        (struct value *[]){prelude_function(inference, name), array, axis}, position);
}

static struct value *call_reduction(struct inference *inference, const struct call *call)
{
    return array_reduce(inference, prelude_name(inference, call), call->values[0], call->values[1], call->position);
}

/* These take vectors whole, and rows as they are. */
static struct value *call_geometry(struct inference *inference, const struct call *call)
{
    for (int i = 0; i < call->count; i++)
        if (value_has_axes(call->values[i]))
            shape_fix(inference, (struct shape[]){array_shape(call->values[i])}, UNROLLED_SIZE, EXTENT_WISHED);
    return builtin_from_prelude(inference, call);
}

static struct value *call_sample(struct inference *inference, const struct call *call)
{
    struct value *position = call->values[1];
    if (!value_has_axes(call->values[0]))
        return builtin_refuse(inference, call, 0, "an array");
    position = position->kind == VALUE_SCALAR ? value_new(inference, VALUE_TUPLE, 1, &position)
                                              : sequence_unpack(inference, position, -1, call->position);
    if (!position)
        return builtin_refuse(inference, call, 1, "a tuple, a vector or a short array of coordinates");
    struct value *none = value_none(inference);
    struct value *values[] = {call->values[0], position, call->values[2] ? call->values[2] : none,
                              call->values[3] ? call->values[3] : none};
    return call_prelude(inference, "sampling_linear", 4, values, call->position);
}

/* ---- For the preludes alone ---- */

/* An error where the condition is known to fail, and a fault where it fails as the kernel runs. */
static struct value *refuse_unless(struct inference *inference, struct expr *holds, const char *text, int count,
                                   struct expr *const *values)
{
    struct arena *arena = inference->arena;
    struct position position = infer_users_position(inference, inference->activation->node->position);
    if (expr_is_value(holds, 0)) {
        infer_fail_at_call(inference, position, NULL,
                           arena_format(arena, "'%s' %s", position_quote(arena, position), text));
        inference->activation->has_failed = true;
        return value_error;
    }
    infer_fault(inference, expr_unary(arena, OP_NOT, holds), position, "ValueError",
                arena_format(arena, "ValueError: '%s' %s", position_quote(arena, position), text), count, values);
    return value_none(inference);
}

static struct value *call_require(struct inference *inference, const struct call *call)
{
    struct expr *holds = infer_truth(inference, call->values[0], call->position);
    return holds ? refuse_unless(inference, holds, call->values[1]->object->text, 0, NULL) : value_error;
}

static struct value *call_same_extent(struct inference *inference, const struct call *call)
{
    struct value *one = call->values[0], *other = call->values[1];
    struct expr *differ = extents_differ(inference, one->expr, other->expr);
    const char *text = differ->kind != EXPR_CONSTANT
                           ? "pairs an axis of \1 elements with one of \1"
                           : arena_format(inference->arena, "pairs an axis of %lld elements with one of %lld",
                                          (long long)value_bound(one), (long long)value_bound(other));
    if (refuse_unless(inference, expr_unary(inference->arena, OP_NOT, differ), text, 2,
                      (struct expr *[]){one->expr, other->expr}) == value_error)
        return value_error;
    return value_is_constant(other) || value_bound(one) < 0 ? other : one;
}

/* The array with a shape of constants. A slice must then be as long as it can be. */
static struct value *call_exact(struct inference *inference, const struct call *call)
{
    struct shape shape = array_shape(call->values[0]);
    if (!shape_require(inference, &shape, call->position))
        return value_error;
    for (int axis = 0; axis < shape.rank; axis++) {
        struct value *full = value_integer(inference, value_bound(shape.extents[axis]));
        refuse_unless(inference, expr_binary(inference->arena, OP_EQUAL, shape.extents[axis]->expr, full->expr),
                      "is given a slice that its array's edge has cut short", 0, NULL);
        shape.extents[axis] = full;
    }
    return array_with_shape(inference, call->values[0], &shape);
}

static struct value *move_axes(struct inference *inference, struct value *view, void *state)
{
    const bool *is_last = state;
    struct shape shape = array_shape(view), moved = {0};
    struct expr *strides[KRN_MAX_RANK];
    for (int part = 0; part < 2; part++)
        for (int axis = 0; axis < shape.rank; axis++)
            if (is_last[axis] == part) {
                strides[moved.rank] = view_stride(view, axis);
                moved.extents[moved.rank++] = shape.extents[axis];
            }
    return view_with_layout(inference, view, moved.rank, moved.extents, strides);
}

/* The array with an axis, or a tuple of them, moved to the end; and how many others it has. */
static struct value *call_axes_last(struct inference *inference, const struct call *call)
{
    const struct value *axes = call->values[1];
    int rank = array_shape(call->values[0]).rank, count = axes->kind == VALUE_TUPLE ? axes->count : 1;
    bool is_last[KRN_MAX_RANK] = {false};
    for (int i = 0; i < count; i++) {
        const struct value *axis = axes->kind == VALUE_TUPLE ? axes->items[i] : axes;
        wide_int number = value_is_constant(axis) ? axis->expr->range.low : rank;
        number += number < 0 ? rank : 0;
        if (number < 0 || number >= rank || is_last[number])
            return refuse_unless(inference, expr_boolean(inference->arena, false),
                                 value_is_constant(axis) ? "is given an axis that its array does not have, or one twice"
                                                         : "takes only constant integers as axes",
                                 0, NULL);
        is_last[number] = true;
    }
    struct value *pair[] = {array_map_views(inference, call->values[0], move_axes, is_last),
                            value_integer(inference, rank - count)};
    return value_new(inference, VALUE_TUPLE, 2, pair);
}

/* The pairs of Batcher's odd-even merge sort, or None where the length is too great, or is no constant. */
static struct value *call_network(struct inference *inference, const struct call *call)
{
    if (!value_is_constant(call->values[0]) || call->values[0]->expr->range.low > LONGEST_NETWORK)
        return value_none(inference);
    int count = (int)call->values[0]->expr->range.low;
    LIST(struct value *) pairs = {0};
    for (int run = 1; run < count; run *= 2)
        for (int gap = run; gap; gap /= 2)
            for (int low = gap % run; low + gap < count; low++)
                if ((low - gap % run) / gap % 2 == 0 && low / (2 * run) == (low + gap) / (2 * run)) {
                    struct value *pair[] = {value_integer(inference, low), value_integer(inference, low + gap)};
                    PUSH(inference->arena, pairs, value_new(inference, VALUE_TUPLE, 2, pair));
                }
    return value_new(inference, VALUE_TUPLE, pairs.count, pairs.items);
}

static struct value *call_tool(struct inference *inference, const struct call *call)
{
    if (!inference->activation->is_prelude)
        return infer_fail(inference, call->position, NULL, "'%s' is for krn's own kernels", call->name);
    const char *name = call->builtin_name;
    return (text_equal(name, "_require")       ? call_require
            : text_equal(name, "_same_extent") ? call_same_extent
            : text_equal(name, "_axes_last")   ? call_axes_last
            : text_equal(name, "_exact")       ? call_exact
                                               : call_network)(inference, call);
}

const struct builtin matrix_builtins[] = {
    {"numpy. method.", "sum prod mean var std argmin argmax any all", "a axis?", call_reduction, 0, "array_%s"},
    {"numpy.", "count_nonzero nansum nanprod nanmean nanmin nanmax", "a axis?", call_reduction, 0, "array_%s"},
    {"numpy. method.", "min amin", "a axis?", call_reduction, 0, "array_min"},
    {"numpy. method.", "max amax", "a axis?", call_reduction, 0, "array_max"},
    {"numpy.", "median", "a axis?", call_reduction, 0, "sorting_median"},

    {"clyther. krn.", "dot cross distance", "a b", call_geometry, TAKES_ANY, "sequence_%s"},
    {"clyther. krn.", "length normalize", "v", call_geometry, TAKES_ANY, "sequence_%s"},
    {"numpy. operator.", "matmul", "a b", builtin_on_sequences, 3, "matrix_product"},
    {"numpy. method.", "dot", "a b", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.", "inner vdot outer cross allclose array_equal", "a b", builtin_on_sequences, 3, "matrix_%s"},
    {"numpy. method.", "trace diagonal", "a", builtin_on_sequences, 1, "matrix_%s"},
    {"numpy.", "diag diff", "a", builtin_on_sequences, 1, "matrix_%s"},
    {"numpy. method.", "cumsum cumprod", "a axis?", builtin_on_sequences, 1, "matrix_%s"},
    {"numpy.", "roll", "a shift", builtin_on_sequences, 1, "matrix_%s"},
    {"numpy.", "eye", "N M? k? dtype?", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.", "identity", "n dtype?", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.", "arange", "start stop? step? dtype?", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.", "linspace", "start stop num?", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.linalg.", "norm", "x ord? axis?", builtin_on_sequences, 0, "matrix_%s"},
    {"numpy.linalg.", "det inv", "a", builtin_on_sequences, 1, "matrix_%s"},
    {"numpy.linalg.", "solve", "a b", builtin_on_sequences, 3, "matrix_%s"},

    {"method.", "sort", "self axis?", call_sort_in_place, 1, "sorting_sort"},
    {"numpy.", "sort", "a axis?", builtin_on_sequences, 1, "sorting_sorted"},
    {"numpy. method.", "argsort", "a axis?", builtin_on_sequences, 1, "sorting_%s"},
    {"numpy. method.", "searchsorted", "a v side?", builtin_on_sequences, 1, "sorting_%s"},
    {"numpy.", "interp", "x xp fp left? right?", builtin_on_sequences, 6, "sorting_%s"},
    {"krn.", "sample_linear", "array position edge? fill?", call_sample, 0, NULL},

    {"krn.", "_require _same_extent _axes_last", "one other", call_tool, 0, NULL},
    {"krn.", "_exact _network", "array", call_tool, 0, NULL},
    {0},
};
