/* NumPy stores an expression as if it had read all its elements first. A thread cannot allocate, so for a long array it
 * works out how the two overlap, and takes the first of these that is safe:
 *
 * - a loop upward through memory, or downward, where the value is the place shifted one way;
 * - a loop whose stores trail its loads by WINDOW elements, for a short array or short shifts both ways;
 * - a loop from both ends at once, where the value is the place reversed.
 *
 * Any other overlap is a fault. */
#include "ir/infer/arrays/arrays.h"

enum { WINDOW = 128, LARGEST_COPIED = 1024 /* elements */, LONGEST_SIDE = 32 /* of a matrix of that size */ };

static bool is_same_view(const struct value *one, const struct value *other)
{
    bool same = one->count == other->count && one->view.type.element == other->view.type.element &&
                one->view.type.width == other->view.type.width;
    for (int i = 0; same && i < one->count; i++)
        same = (i >= VIEW_SHAPE && i < VIEW_SHAPE + one->view.type.rank) ||
               expr_equal(one->items[i]->expr, other->items[i]->expr);
    return same;
}

/* With no inference, any two arguments may. */
static bool memories_may_meet(struct inference *inference, const struct memory *one, const struct memory *other)
{
    if ((one == other && !one->is_being_made) ||
        (one->space == SPACE_DYNAMIC_SHARED && other->space == SPACE_DYNAMIC_SHARED))
        return true;
    return one->argument >= 0 && other->argument >= 0 && !(inference && infer_assumes_disjoint(inference));
}

static bool is_hazard(struct inference *inference, const struct value *place, const struct value *view)
{
    bool meets = false;
    for (int i = 0; i < place->view.memory_count && !is_same_view(place, view); i++)
        for (int j = 0; j < view->view.memory_count; j++)
            meets |= memories_may_meet(inference, place->view.memories[i], view->view.memories[j]);
    return meets;
}

static bool has_hazard(struct inference *inference, const struct value *place, const struct value *value)
{
    bool has = value->kind == VALUE_ARRAY && value->view.type.rank && is_hazard(inference, place, value);
    for (int i = 0; value->kind == VALUE_LAZY && i < value->count; i++)
        has |= has_hazard(inference, place, value->items[i]);
    return has;
}

bool arrays_may_overlap(struct inference *inference, const struct value *place, const struct value *value)
{
    return has_hazard(inference, place, value);
}

bool views_may_share(const struct value *place, const struct value *value)
{
    return has_hazard(NULL, place, value);
}

/* ---- How they overlap, worked out as the kernel runs ---- */

/* Where a view lies, in bytes. */
struct span {
    struct expr *buffer, *start, *low, *high, *strides[KRN_MAX_RANK];
};

struct overlap {
    struct inference *inference;
    struct value *place;
    struct span span;
    /* Each is a condition. A `tangle` is an overlap that no direction serves. */
    struct expr *needs_upward, *needs_downward, *has_tangle, *is_far, *is_unmirrored;
    bool may_mirror;
    int hazards; /* the views that may overlap the place */
};

/* On CUDA an argument is an address, and on OpenCL a buffer, whose offset the view has already. */
static struct expr *address_of(struct inference *inference, const struct memory *memory, int part)
{
    bool is_cuda = inference->kernel->request->target->language == LANGUAGE_CUDA;
    if (memory->argument < 0 || infer_assumes_disjoint(inference))
        return expr_int64(inference->arena,
                          part == ARRAY_BUFFER && memory->space != SPACE_DYNAMIC_SHARED ? -1 - memory->id : 0);
    if (is_cuda != (part == ARRAY_OFFSET))
        return expr_int64(inference->arena, 0);
    return expr_variable(inference->arena, argument_address(inference, memory->argument, part));
}

static struct span span_of(struct inference *inference, const struct value *view)
{
    struct arena *arena = inference->arena;
    struct expr *unit = NULL, *base = NULL, *zero = expr_int64(arena, 0);
    struct span span = {0};
    for (int i = view->view.memory_count - 1; i >= 0; i--) {
        const struct memory *memory = view->view.memories[i];
        struct expr *is_this = view_is_in(arena, view, i);
        unit = expr_select(arena, is_this, expr_int64(arena, type_size(memory->type)), unit);
        base = expr_select(arena, is_this, address_of(inference, memory, ARRAY_OFFSET), base);
        span.buffer = expr_select(arena, is_this, address_of(inference, memory, ARRAY_BUFFER), span.buffer);
    }
    span.start = infer_hold(
        inference,
        expr_binary(arena, OP_ADD, base, expr_binary(arena, OP_MULTIPLY, view->items[VIEW_OFFSET]->expr, unit)),
        "start");
    span.low = span.start;
    span.high = expr_binary(arena, OP_ADD, span.start, expr_int64(arena, element_bytes(view->view.type)));
    for (int axis = 0; axis < view->view.type.rank; axis++) {
        span.strides[axis] = expr_binary(arena, OP_MULTIPLY, view_stride(view, axis), unit);
        struct expr *last = expr_binary(arena, OP_SUBTRACT, view_extent(view, axis), expr_int64(arena, 1));
        struct expr *reach = infer_hold(inference, expr_binary(arena, OP_MULTIPLY, last, span.strides[axis]), "reach");
        span.low = expr_binary(arena, OP_ADD, span.low, expr_binary(arena, OP_MIN, reach, zero));
        span.high = expr_binary(arena, OP_ADD, span.high, expr_binary(arena, OP_MAX, reach, zero));
    }
    span.low = infer_hold(inference, span.low, "low");
    span.high = infer_hold(inference, span.high, "high");
    return span;
}

static struct expr *both(struct arena *arena, struct expr *one, struct expr *other)
{
    return expr_binary(arena, OP_AND, one, other);
}

static struct expr *equal(struct arena *arena, struct expr *one, struct expr *other)
{
    return expr_equal(one, other) ? expr_boolean(arena, true) : expr_binary(arena, OP_EQUAL, one, other);
}

static struct expr *magnitude(struct arena *arena, struct expr *number)
{
    return expr_unary(arena, OP_ABS, number);
}

static void note(struct overlap *overlap, struct expr **condition, struct expr *also)
{
    *condition =
        infer_hold(overlap->inference, expr_binary(overlap->inference->arena, OP_OR, *condition, also), "overlaps");
}

/* Views with the same strides, such as two columns, may interleave and share no element. */
static struct expr *interleaves(const struct overlap *overlap, const struct value *view, struct expr *gap)
{
    struct arena *arena = overlap->inference->arena;
    int rank = view->view.type.rank;
    struct expr *least = magnitude(arena, overlap->span.strides[0]), *zero = expr_int64(arena, 0);
    for (int axis = 1; axis < rank; axis++)
        least = expr_binary(arena, OP_MIN, least, magnitude(arena, overlap->span.strides[axis]));
    least = infer_hold(overlap->inference, least, "pitch");
    struct expr *phase = infer_hold(overlap->inference, expr_binary(arena, OP_MODULO, gap, least), "phase");
    struct expr *apart = both(
        arena, expr_binary(arena, OP_GREATER_EQUAL, phase, expr_int64(arena, element_bytes(overlap->place->view.type))),
        expr_binary(arena, OP_GREATER_EQUAL, expr_binary(arena, OP_SUBTRACT, least, phase),
                    expr_int64(arena, element_bytes(view->view.type))));
    for (int axis = 0; rank > 1 && axis < rank; axis++)
        apart =
            both(arena, apart, equal(arena, expr_binary(arena, OP_MODULO, overlap->span.strides[axis], least), zero));
    return apart;
}

static void note_row(struct overlap *overlap, const struct span *span, struct expr *meets, struct expr *gap)
{
    struct arena *arena = overlap->inference->arena;
    struct expr *stride = overlap->span.strides[0],
                *last = expr_binary(arena, OP_SUBTRACT, view_extent(overlap->place, 0), expr_int64(arena, 1));
    struct expr *reach = expr_binary(arena, OP_MULTIPLY, magnitude(arena, stride), expr_int64(arena, WINDOW));
    struct expr *mirrors = both(arena, equal(arena, span->strides[0], expr_unary(arena, OP_NEGATE, stride)),
                                equal(arena, gap, expr_binary(arena, OP_MULTIPLY, last, stride)));
    note(overlap, &overlap->is_far,
         both(arena, meets, expr_binary(arena, OP_GREATER_EQUAL, magnitude(arena, gap), reach)));
    note(overlap, &overlap->is_unmirrored, both(arena, meets, expr_unary(arena, OP_NOT, mirrors)));
    overlap->may_mirror |= !expr_equal(span->strides[0], stride);
}

static struct value *note_view(struct inference *inference, struct value *view, void *state)
{
    struct overlap *overlap = state;
    struct arena *arena = inference->arena;
    if (!is_hazard(inference, overlap->place, view))
        return view;
    struct span span = span_of(inference, view), *own = &overlap->span;
    struct expr *zero = expr_int64(arena, 0),
                *gap = infer_hold(inference, expr_binary(arena, OP_SUBTRACT, span.start, own->start), "gap");
    struct expr *is_parallel = expr_boolean(arena, true);
    for (int axis = 0; axis < view->view.type.rank; axis++)
        is_parallel = both(arena, is_parallel, equal(arena, span.strides[axis], own->strides[axis]));
    is_parallel = infer_hold(inference, is_parallel, "parallel");
    struct expr *is_harmless =
        both(arena, is_parallel, expr_binary(arena, OP_OR, equal(arena, gap, zero), interleaves(overlap, view, gap)));
    struct expr *meets = both(
        arena,
        both(arena, expr_binary(arena, OP_LESS, span.low, own->high), expr_binary(arena, OP_LESS, own->low, span.high)),
        equal(arena, span.buffer, own->buffer));
    meets = infer_hold(inference, both(arena, meets, expr_unary(arena, OP_NOT, is_harmless)), "meets");
    note(overlap, &overlap->needs_upward, both(arena, meets, expr_binary(arena, OP_GREATER, gap, zero)));
    note(overlap, &overlap->needs_downward, both(arena, meets, expr_binary(arena, OP_LESS, gap, zero)));
    note(overlap, &overlap->has_tangle, both(arena, meets, expr_unary(arena, OP_NOT, is_parallel)));
    if (view->view.type.rank == 1)
        note_row(overlap, &span, meets, gap);
    overlap->hazards++;
    return view;
}

/* ---- The loops ---- */

/* Another order of the same elements. The place and the value's views are all walked alike. */
struct turn {
    int axis;
    struct expr *condition;
};

static struct value *reverse_if(struct inference *inference, struct value *view, void *state)
{
    const struct turn *turn = state;
    struct arena *arena = inference->arena;
    struct expr *stride = view_stride(view, turn->axis), *offset = view->items[VIEW_OFFSET]->expr;
    struct expr *last = expr_address(arena, OP_SUBTRACT, view_extent(view, turn->axis), expr_int64(arena, 1));
    view = value_with_items(inference, view);
    view->items[VIEW_OFFSET] =
        value_scalar(inference,
                     expr_binary(arena, OP_ADD, offset,
                                 expr_binary(arena, OP_MULTIPLY,
                                             expr_select(arena, turn->condition, last, expr_int64(arena, 0)), stride)),
                     false);
    view->items[VIEW_SHAPE + view->view.type.rank + turn->axis] = value_scalar(
        inference, expr_select(arena, turn->condition, expr_unary(arena, OP_NEGATE, stride), stride), false);
    return value_hold(inference, view, "at");
}

/* Exchanges the axis with the next. */
static struct value *swap_if(struct inference *inference, struct value *view, void *state)
{
    const struct turn *turn = state;
    struct value *swapped = value_with_items(inference, view);
    for (int first = VIEW_SHAPE + turn->axis; first < view->count; first += view->view.type.rank)
        for (int i = 0; i < 2; i++)
            swapped->items[first + i] =
                value_select(inference, turn->condition, view->items[first + !i], view->items[first + i]);
    return value_hold(inference, swapped, "at");
}

static void turn_both(struct inference *inference, struct value **pair, view_changer *change, int axis,
                      struct expr *condition)
{
    struct turn turn = {axis, infer_hold(inference, condition, "turns")};
    for (int i = 0; i < 2; i++)
        pair[i] = array_map_views(inference, pair[i], change, &turn);
}

/* Visits the place in the order of its addresses, so the longest stride goes outermost. */
static void store_in_order(struct overlap *overlap, struct value *value, const struct node *target)
{
    struct inference *inference = overlap->inference;
    struct arena *arena = inference->arena;
    struct value *pair[] = {overlap->place, value};
    int rank = pair[0]->view.type.rank;
    for (int sorted = 1; sorted < rank; sorted++)
        for (int axis = 0; axis + sorted < rank; axis++)
            turn_both(inference, pair, swap_if, axis,
                      expr_binary(arena, OP_LESS, magnitude(arena, view_stride(pair[0], axis)),
                                  magnitude(arena, view_stride(pair[0], axis + 1))));
    for (int axis = 0; axis < rank; axis++)
        turn_both(inference, pair, reverse_if, axis,
                  expr_binary(arena, OP_NOT_EQUAL, overlap->needs_downward,
                              expr_binary(arena, OP_LESS, view_stride(pair[0], axis), expr_int64(arena, 0))));
    array_store_each(inference, pair[0], pair[1], target);
}

static void store_tangled(struct overlap *overlap, struct value *value, const struct node *target)
{
    struct inference *inference = overlap->inference;
    struct arena *arena = inference->arena;
    struct value *values[] = {overlap->place, value, value_integer(inference, WINDOW)};
    struct expr *fits = expr_binary(arena, OP_LESS_EQUAL, view_size(inference, overlap->place), values[2]->expr);
    struct expr *is_near = expr_unary(arena, OP_NOT, expr_binary(arena, OP_OR, overlap->has_tangle, overlap->is_far));
    struct stmt *branch =
        block_if(arena, inference->block, inference->position, expr_binary(arena, OP_OR, fits, is_near));
    inference->block = &branch->body;
    call_prelude(inference, "array_store_trailing", 3, values, target->position);
    inference->block = &branch->otherwise;
    infer_fault(
        inference, overlap->may_mirror ? overlap->is_unmirrored : expr_boolean(arena, true), target->position,
        "ValueError",
        arena_format(
            arena,
            "ValueError: these views of one array overlap in a way that would need a copy of more than %d elements",
            WINDOW),
        0, NULL);
    if (overlap->may_mirror)
        call_prelude(inference, "array_store_mirrored", 2, values, target->position);
}

/* A short view that is broadcast, as the row of m -= m[0] is, is read first. No order of the stores would serve it. */
static struct value *copy_if_repeated(struct inference *inference, struct value *view, void *place)
{
    struct shape shape = array_shape(view), own = shape;
    bool is_repeated = false;
    for (int axis = 0; axis < shape.rank; axis++)
        if (expr_is_value(view_stride(view, axis), 0)) {
            /* An empty array has no element to read. */
            own.extents[axis] =
                value_with_bound(inference,
                                 value_scalar(inference,
                                              expr_binary(inference->arena, OP_MIN, shape.extents[axis]->expr,
                                                          expr_int64(inference->arena, 1)),
                                              false),
                                 1);
            is_repeated = true;
        }
    if (!is_repeated || !is_hazard(inference, place, view))
        return view;
    for (int axis = 0; axis < shape.rank; axis++)
        if (value_bound(own.extents[axis]) < 0)
            extent_fix(inference, own.extents[axis], LONGEST_FIXED, EXTENT_WISHED);
    if (shape_capacity(&own) < 0 || shape_capacity(&own) > LARGEST_COPIED)
        return view;
    struct value *copy = array_copy(inference, array_with_shape(inference, view, &own), NULL, inference->position);
    struct expr *strides[KRN_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = view_stride(own.extents[axis] == shape.extents[axis] ? copy : view, axis);
    return view_with_layout(inference, copy, shape.rank, shape.extents, strides);
}

void array_store_overlapping(struct inference *inference, struct value *place, struct value *value,
                             const struct node *target)
{
    struct arena *arena = inference->arena;
    struct shape shape = array_shape(place);
    if (shape_capacity(&shape) >= 0 && shape_capacity(&shape) <= LARGEST_COPIED) {
        array_store_each(inference, place, array_copy(inference, value, NULL, target->position), target);
        return;
    }
    value = array_map_views(inference, value, copy_if_repeated, place);
    if (!arrays_may_overlap(inference, place, value)) {
        array_store_each(inference, place, value, target);
        return;
    }
    struct expr *no = expr_boolean(arena, false), *is_plane = expr_boolean(arena, shape.rank > 1);
    struct overlap overlap = {inference, place, span_of(inference, place), no, no, no, is_plane, is_plane, false, 0};
    array_map_views(inference, value, note_view, &overlap);
    struct expr *is_mixed = overlap.hazards > 1 ? both(arena, overlap.needs_upward, overlap.needs_downward) : no;
    struct expr *is_tangled = expr_binary(arena, OP_OR, overlap.has_tangle, is_mixed);
    struct block *outer = inference->block;
    if (!expr_is_value(is_tangled, 0)) {
        /* A short extent makes a plain copy of this. */
        shape_fix(inference, &shape, shape.rank == 2 ? LONGEST_SIDE : UNROLLED_SIZE, EXTENT_WISHED);
        struct stmt *branch = block_if(arena, outer, inference->position, is_tangled);
        inference->block = &branch->body;
        store_tangled(&overlap, value, target);
        inference->block = &branch->otherwise;
    }
    store_in_order(&overlap, value, target);
    inference->block = outer;
}
