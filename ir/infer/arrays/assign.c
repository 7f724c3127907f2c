/* Stores to a row, a slice or a whole array. */
#include "ir/infer/arrays/arrays.h"

static struct value *element_of(struct inference *inference, struct value *value, int rank, struct expr *const *indices)
{
    return value_has_axes(value) ? view_load(inference, array_at(inference, value, rank, indices)) : value;
}

/* The indices of the element that is `number` along in C order, in a shape of constants. */
static void find_indices(struct inference *inference, const struct shape *shape, int64_t number, struct expr **indices)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        indices[axis] = expr_int64(inference->arena, number % value_bound(shape->extents[axis]));
        number /= value_bound(shape->extents[axis]);
    }
}

/* With `reads_first`, no element is stored until all have been computed. */
static void store_unrolled(struct inference *inference, struct value *place, struct value *value, bool reads_first,
                           const struct node *target)
{
    struct shape shape = array_shape(place);
    int64_t size = shape_constant_size(&shape);
    struct expr *indices[KRN_MAX_RANK];
    struct value *elements[UNROLLED_SIZE];
    for (int64_t i = 0; reads_first && i < size; i++) {
        find_indices(inference, &shape, i, indices);
        elements[i] = value_snapshot(
            inference, record_read(inference, element_of(inference, value, shape.rank, indices)), "stored");
    }
    for (int64_t i = 0; i < size; i++) {
        find_indices(inference, &shape, i, indices);
        struct value *element = reads_first ? elements[i] : element_of(inference, value, shape.rank, indices);
        view_store(inference, array_at(inference, place, shape.rank, indices), element, target);
    }
}

static bool is_short(const struct shape *shape)
{
    return shape_constant_size(shape) >= 0 && shape_constant_size(shape) <= UNROLLED_SIZE;
}

/* A slice such as a[i : i + 3] is shorter only at the array's edge, so its elements each get a test, not a loop. */
static void store_along(struct inference *inference, struct value *place, struct value *value,
                        const struct node *target)
{
    struct arena *arena = inference->arena;
    struct shape shape = array_shape(place);
    struct block *outer = inference->block;
    bool is_unrolled = shape_capacity(&shape) >= 0 && shape_capacity(&shape) <= UNROLLED_SIZE;
    for (int64_t i = 0; i < (is_unrolled ? value_bound(shape.extents[0]) : 1); i++) {
        struct expr *index = expr_int64(arena, i), *extent = shape.extents[0]->expr;
        if (!is_unrolled) {
            index = expr_variable(arena, ir_variable(inference->kernel, "element", KRN_INT64, VARIABLE_COUNTER));
            inference->block = &block_range(arena, outer, inference->position, index->variable, expr_int64(arena, 0),
                                            extent, expr_int64(arena, 1))
                                    ->body;
        } else if (!expr_is_integer(extent)) {
            inference->block =
                &block_if(arena, outer, inference->position, expr_binary(arena, OP_LESS, index, extent))->body;
        }
        struct value *row = view_row(inference, place, index), *part = element_of(inference, value, 1, &index);
        (shape.rank > 1 ? array_store_each : view_store)(inference, row, part, target);
    }
    inference->block = outer;
}

void array_store_each(struct inference *inference, struct value *place, struct value *value, const struct node *target)
{
    struct shape shape = array_shape(place);
    if (is_short(&shape))
        store_unrolled(inference, place, value, false, target);
    else
        store_along(inference, place, value, target);
}

static void check_length(struct inference *inference, struct expr *length, struct expr *extent, bool may_repeat,
                         const struct node *target)
{
    struct arena *arena = inference->arena;
    struct expr *differ = extents_differ(inference, length, extent);
    if (may_repeat && !expr_is_value(differ, 0))
        differ = expr_binary(arena, OP_AND, differ, expr_unary(arena, OP_NOT, extent_is_one(inference, length)));
    infer_fault(inference, differ, target->position, "ValueError",
                "ValueError: \1 values cannot be stored in \1 elements", 2, (struct expr *[]){length, extent});
}

/* How many axes its first items have. A tuple may be one element, where those are records or vectors. */
static int depth_of(const struct value *value)
{
    if (value_has_axes(value))
        return array_shape(value).rank;
    bool nests = value->kind == VALUE_VECTOR || value->kind == VALUE_TUPLE;
    return nests ? 1 + (value->count ? depth_of(value->items[0]) : 0) : 0;
}

/* Whether the value has an item for each step along the place's first axis. */
static bool is_paired(const struct value *place, const struct value *value)
{
    struct declared_type type = place->view.type;
    if (value->kind == VALUE_VECTOR)
        return type.rank == 1 && !type.width;
    if (value->kind != VALUE_TUPLE || (type.record && value->class))
        return false;
    return type.record || type.width || depth_of(value) >= type.rank;
}

static void store_items(struct inference *inference, struct value *place, struct value *items,
                        const struct node *target)
{
    check_length(inference, expr_int64(inference->arena, items->count), view_extent(place, 0), false, target);
    /* NumPy makes an array of the items first. */
    for (int i = 0; i < items->count; i++)
        if (value_has_axes(items->items[i]) && arrays_may_overlap(inference, place, items->items[i])) {
            view_store(inference, place, array_copy(inference, items, NULL, target->position), target);
            return;
        }
    bool fits = !expr_is_integer(view_extent(place, 0)) || expr_is_value(view_extent(place, 0), items->count);
    for (int i = 0; fits && i < items->count; i++)
        view_store(inference, view_row(inference, place, expr_int64(inference->arena, i)), items->items[i], target);
}

/* Both have the same extents after the checks, so the shape takes whichever says more. */
static struct shape check_shapes(struct inference *inference, struct value *place, const struct shape *given,
                                 const struct node *target)
{
    struct shape shape = array_shape(place);
    for (int own = 0, axis = shape.rank - given->rank; own < given->rank; own++, axis++) {
        struct value *extent = given->extents[own];
        check_length(inference, extent->expr, shape.extents[axis]->expr, true, target);
        if (value_is_constant(extent) && !expr_is_value(extent->expr, 1) && !value_is_constant(shape.extents[axis]))
            shape.extents[axis] = extent;
    }
    return shape;
}

static void store_array(struct inference *inference, struct value *place, struct value *value,
                        const struct node *target)
{
    struct shape given = array_shape(value), own = array_shape(place);
    for (; given.rank > own.rank && expr_is_value(given.extents[0]->expr, 1); given = array_shape(value))
        value = array_at(inference, value, 1, (struct expr *[]){expr_int64(inference->arena, 0)});
    if (given.rank > own.rank) {
        view_refuse_store(inference, place, value, target);
        return;
    }
    if (value->kind == VALUE_LAZY)
        shape_fix(inference, &own, UNROLLED_SIZE, EXTENT_WISHED);
    struct shape shape = check_shapes(inference, place, &given, target);
    place = array_with_shape(inference, place, &shape);
    value = array_broadcast(inference, value, &shape);
    if (is_short(&shape))
        store_unrolled(inference, place, value, views_may_share(place, value), target);
    else if (arrays_may_overlap(inference, place, value))
        array_store_overlapping(inference, place, value, target);
    else
        array_store_each(inference, value_hold(inference, place, "at"), value_hold(inference, value, "at"), target);
}

void array_assign(struct inference *inference, struct value *place, struct value *value, const struct node *target)
{
    bool was_storing = inference->is_storing;
    if (!was_storing)
        lazy_note_read(inference, value);
    inference->is_storing = true;
    if (is_paired(place, value)) {
        store_items(inference, place, value, target);
    } else {
        bool is_element = place->view.type.record || place->view.type.width;
        value = is_element ? value : array_from(inference, value, target->position);
        if (value_has_axes(value))
            store_array(inference, place, value, target);
        else if (value != value_error)
            array_store_each(inference, value_hold(inference, place, "at"), record_read(inference, value), target);
    }
    inference->is_storing = was_storing;
}
