/* Lazy arrays: broadcasting, their elements, and when they must be computed. */
#include "ir/infer/arrays/arrays.h"

enum { MOST_OPERATIONS = 32 /* of a named array that stays lazy, if it could be computed */ };

static struct value *apply(struct inference *inference, const struct lazy *operation, int count,
                           struct value **operands)
{
    enum dialect dialect = inference->dialect;
    bool numba_floats = inference->numba_floats;
    inference->dialect = operation->dialect;
    inference->numba_floats = operation->numba_floats;
    struct position position = operation->position;
    struct value *result =
        operation->function
            ? call_value(
                  inference, operation->function,
                  &(struct call){.position = position, .name = operation->name, .count = count, .values = operands})
        : count == 1 ? infer_unary(inference, operation->op, operands[0], position)
                     : infer_binary(inference, operation->op, operands[0], operands[1], position);
    if (operation->element.element && value_is_whole(result))
        result = number_cast(inference, result, operation->element.element, false);
    inference->dialect = dialect;
    inference->numba_floats = numba_floats;
    return value_shorten(inference, result);
}

struct value *array_map_views(struct inference *inference, struct value *array, view_changer *change, void *state)
{
    if (array->kind != VALUE_LAZY)
        return change(inference, array, state);
    struct value *copy = value_with_items(inference, array);
    bool has_axes = false;
    infer_descend(inference);
    for (int i = 0; i < copy->count && copy != value_error; i++) {
        if (!value_has_axes(array->items[i]))
            continue;
        copy->items[i] = view_load(inference, array_map_views(inference, array->items[i], change, state));
        has_axes = value_has_axes(copy->items[i]);
        copy = copy->items[i] == value_error ? value_error : copy;
    }
    inference->depth--;
    if (has_axes || copy == value_error)
        return copy;
    if (array->lazy->watch && !inference->is_storing)
        copies_note_read(inference, array->lazy->watch);
    return apply(inference, array->lazy, copy->count, copy->items);
}

void lazy_note_read(struct inference *inference, const struct value *value)
{
    if (value->kind != VALUE_LAZY)
        return;
    if (value->lazy->watch)
        copies_note_read(inference, value->lazy->watch);
    for (int i = 0; i < value->count; i++)
        lazy_note_read(inference, value->items[i]);
}

struct steps {
    int count;
    struct expr *const *indices;
};

static struct value *step_along(struct inference *inference, struct value *view, void *state)
{
    const struct steps *steps = state;
    for (int i = 0; i < steps->count; i++)
        view = view_row(inference, view, steps->indices[i]);
    return view;
}

struct value *array_at(struct inference *inference, struct value *array, int count, struct expr *const *indices)
{
    return array_map_views(inference, array, step_along, &(struct steps){count, indices});
}

static struct value *broadcast_view(struct inference *inference, struct value *view, void *state)
{
    const struct shape *shape = state;
    struct arena *arena = inference->arena;
    struct expr *strides[KRN_MAX_RANK], *zero = expr_int64(arena, 0);
    for (int axis = 0, own = view->view.type.rank - shape->rank; axis < shape->rank; axis++, own++) {
        struct expr *extent = own < 0 ? expr_int64(arena, 1) : view_extent(view, own);
        bool is_same = own >= 0 && expr_is_value(extents_differ(inference, extent, shape->extents[axis]->expr), 0);
        strides[axis] = own < 0   ? zero
                        : is_same ? view_stride(view, own)
                                  : expr_select(arena, extent_is_one(inference, extent), zero, view_stride(view, own));
    }
    return view_with_layout(inference, view, shape->rank, shape->extents, strides);
}

struct value *array_broadcast(struct inference *inference, struct value *array, const struct shape *shape)
{
    struct shape copy = *shape;
    return array_map_views(inference, array, broadcast_view, &copy);
}

static struct value *reshape_view(struct inference *inference, struct value *view, void *state)
{
    const struct shape *shape = state;
    view = value_with_items(inference, view);
    for (int axis = 0; axis < shape->rank; axis++)
        view->items[VIEW_SHAPE + axis] = shape->extents[axis];
    return view;
}

struct value *array_with_shape(struct inference *inference, struct value *array, const struct shape *shape)
{
    struct shape copy = *shape;
    return array_map_views(inference, array, reshape_view, &copy);
}

/* The extent that two broadcast to, or NULL if they never can. */
static struct value *common_extent(struct inference *inference, struct value *one, struct value *other,
                                   struct position position)
{
    struct arena *arena = inference->arena;
    struct expr *differ = extents_differ(inference, one->expr, other->expr);
    if (expr_is_value(differ, 0))
        return value_bound(other) < 0 || value_is_constant(one) ? one : other;
    struct expr *yields[] = {extent_is_one(inference, one->expr), extent_is_one(inference, other->expr)};
    struct expr *clash =
        expr_binary(arena, OP_AND, differ, expr_unary(arena, OP_NOT, expr_binary(arena, OP_OR, yields[0], yields[1])));
    if (expr_is_value(clash, 1))
        return NULL;
    infer_fault(inference, clash, position, "ValueError",
                "ValueError: axes of \1 and \1 elements cannot be broadcast together", 2,
                (struct expr *[]){one->expr, other->expr});
    if (value_is_constant(other) || expr_is_value(yields[1], 0))
        return expr_is_value(yields[1], 1) || (value_is_constant(one) && !expr_is_value(yields[0], 1)) ? one : other;
    if (yields[0]->kind == EXPR_CONSTANT)
        return yields[0]->range.low ? other : one;
    return value_hold(inference, value_select(inference, yields[0], other, one), "extent");
}

/* False after an error. */
static bool widen_shape(struct inference *inference, struct shape *shape, struct shape own, struct position position)
{
    struct shape both = shape->rank >= own.rank ? *shape : own;
    for (int back = 1; back <= shape->rank && back <= own.rank; back++) {
        both.extents[both.rank - back] =
            common_extent(inference, shape->extents[shape->rank - back], own.extents[own.rank - back], position);
        if (!both.extents[both.rank - back]) {
            infer_fail(inference, position, NULL, "the shapes %s and %s cannot be broadcast together",
                       shape_describe(inference, shape), shape_describe(inference, &own));
            return false;
        }
    }
    *shape = both;
    return true;
}

/* In Numba, as in NumPy, an operator on arrays of integers keeps their type. */
static krn_type kept_integer(const struct lazy *operation, const struct value *lazy, krn_type result)
{
    krn_type type = KRN_BOOL;
    for (int i = 0; i < lazy->count; i++) {
        const struct value *operand = lazy->items[i];
        type = type_promote(type, value_has_axes(operand) ? array_type(operand).element
                                  : operand->type         ? operand->type
                                                          : KRN_FLOAT64);
    }
    bool keeps =
        operation->dialect == DIALECT_NUMBA && !operation->function && type_is_integer(result) && type_is_whole(type);
    return keeps ? type : result;
}

/* Computes one element, for its type and its errors, and throws the code away. */
static struct value *find_element_type(struct inference *inference, struct value *lazy, struct lazy *operation)
{
    struct expr *corner[KRN_MAX_RANK];
    int rank = array_shape(lazy).rank;
    for (int axis = 0; axis < rank; axis++)
        corner[axis] = expr_int64(inference->arena, 0);
    struct block *outer = inference->block;
    inference->block = &(struct block){0};
    struct value *element = array_at(inference, lazy, rank, corner);
    inference->block = outer;
    if (element == value_error)
        return element;
    operation->element = element_type_of(inference, element);
    if (!operation->element.element)
        return infer_fail(inference, operation->position, "apply it to one element at a time",
                          "this gives %s for each element, which an array cannot hold",
                          value_describe(inference, element));
    if (value_is_whole(element))
        operation->element.element = kept_integer(operation, lazy, element->type);
    return lazy;
}

static struct lazy *in_this_dialect(struct inference *inference, struct lazy operation)
{
    operation.dialect = inference->dialect;
    operation.numba_floats = inference->numba_floats;
    return arena_copy(inference->arena, &operation, sizeof operation);
}

struct value *lazy_new(struct inference *inference, struct lazy operation, int count, struct value *const *operands)
{
    struct value *lazy = value_new(inference, VALUE_LAZY, count, operands);
    struct shape shape = {0};
    bool holds_vectors = false;
    for (int i = 0; i < count; i++)
        holds_vectors |= value_has_axes(operands[i]) && array_type(operands[i]).width;
    for (int i = 0; i < count; i++) {
        /* Beside an array of vectors, a vector is one element. */
        struct value *operand = holds_vectors && operands[i]->kind == VALUE_VECTOR
                                    ? operands[i]
                                    : array_from(inference, operands[i], operation.position);
        if (operand == value_error)
            return operand;
        lazy->items[i] = value_has_axes(operand) ? value_spill(inference, operand, "at", test_loads, NULL)
                                                 : value_hold(inference, operand, "operand");
        if (!value_has_axes(operand))
            continue;
        struct shape own = array_shape(lazy->items[i]);
        shape_fix(inference, &own, UNROLLED_SIZE, EXTENT_WISHED);
        if (!widen_shape(inference, &shape, own, operation.position))
            return value_error;
    }
    for (int i = 0; i < count; i++)
        if (value_has_axes(lazy->items[i]))
            lazy->items[i] = array_broadcast(inference, lazy->items[i], &shape);
    struct lazy *kept = in_this_dialect(inference, operation);
    lazy->lazy = kept;
    return find_element_type(inference, lazy, kept);
}

krn_type firm_type(const struct value *value)
{
    bool holds_floats = value_has_axes(value) && !value->weak && type_is_float(array_type(value).element);
    return value->kind == VALUE_VECTOR ? value->type : holds_floats ? array_type(value).element : KRN_BOOL;
}

/* As with operators, a vector of floats keeps its type whatever number it meets. */
struct value *vector_map(struct inference *inference, struct lazy operation, int count, struct value *const *operands)
{
    struct value **spread = NEW_ARRAY(inference->arena, struct value *, count);
    int width = 0;
    krn_type own = KRN_BOOL;
    for (int i = 0; i < count; i++) {
        width = !width && operands[i]->kind == VALUE_VECTOR ? operands[i]->count : width;
        own = type_promote(own, firm_type(operands[i]));
    }
    for (int i = 0; i < count; i++) {
        bool is_sequence = value_has_items(operands[i]);
        spread[i] = is_sequence ? sequence_unpack(inference, operands[i], width, operation.position)
                                : value_hold(inference, operands[i], "operand");
        if (!spread[i] || (is_sequence && spread[i]->count != width))
            return infer_fail(inference, operation.position, NULL, "a vector of %d components cannot be paired with %s",
                              width, value_describe(inference, operands[i]));
    }
    struct value *vector = value_new(inference, VALUE_VECTOR, width, NULL);
    for (int part = 0; part < width; part++) {
        struct value **components = NEW_ARRAY(inference->arena, struct value *, count);
        for (int i = 0; i < count; i++)
            components[i] = spread[i]->kind == VALUE_TUPLE ? spread[i]->items[part] : spread[i];
        struct value *item = vector->items[part] =
            apply(inference, in_this_dialect(inference, operation), count, components);
        if (item->kind != VALUE_SCALAR)
            return item == value_error ? item
                                       : infer_fail(inference, operation.position, NULL, "a vector cannot hold %s",
                                                    value_describe(inference, item));
        bool converts = operation.function && value_is_static(operation.function, OBJECT_TYPE);
        krn_type type = !type_is_float(item->type) || converts ? item->type
                        : type_is_float(own)                   ? own
                        : item->weak                           ? KRN_FLOAT32
                                                               : item->type;
        vector->type = part ? type_promote(vector->type, type) : type;
    }
    for (int part = 0; part < width; part++)
        vector->items[part] = number_cast(inference, vector->items[part], vector->type, false);
    return vector;
}

/* Counts its operations against a budget, and gives what is left. After p = p + p they are twice as many. */
static int spend_operations(const struct value *value, int budget)
{
    budget -= value->kind == VALUE_LAZY;
    for (int i = 0; value->kind == VALUE_LAZY && i < value->count && budget > 0; i++)
        budget = spend_operations(value->items[i], budget);
    return budget;
}

struct value *lazy_settle(struct inference *inference, struct value *value, struct position position)
{
    if (value->kind != VALUE_LAZY || value->lazy->watch)
        return value;
    struct shape shape = array_shape(value);
    const char *lesson = lesson_about(inference, "computed", position);
    int64_t capacity = shape_capacity(&shape);
    bool is_costly = spend_operations(value, MOST_OPERATIONS) <= 0;
    if (is_costly && shape_fix(inference, &shape, LONGEST_FIXED, EXTENT_NEEDED))
        return value_error;
    if (capacity < 0 && lesson_is_learnt(inference, lesson) &&
        !shape_fix(inference, &shape, LONGEST_FIXED, EXTENT_NEEDED)) {
        infer_fail_at_call(inference, position, "store it in an array that is passed in, or write a loop",
                           arena_format(inference->arena,
                                        "'%s' is too long to keep, and must be kept: it, or an array that it reads, "
                                        "changes before its last use, or it goes round a loop or out of a branch",
                                        position_quote(inference->arena, infer_users_position(inference, position))));
        return value_error;
    }
    if ((capacity >= 0 && capacity <= (is_costly ? LONGEST_FIXED : EAGER_SIZE)) || lesson_is_learnt(inference, lesson))
        return array_copy(inference, value, NULL, position);
    struct lazy *watched = arena_copy(inference->arena, value->lazy, sizeof *watched);
    watched->watch = ir_memory(inference->kernel, "lazy", SPACE_PRIVATE, KRN_UINT8, 0);
    watched->lesson = lesson;
    copies_note(inference, watched->watch, value, lesson);
    value = value_with_items(inference, value_snapshot(inference, value, "operand"));
    value->lazy = watched;
    return value;
}

struct value *lazy_force(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_LAZY)
        return value;
    /* Other names may hold it, and must see the same array. */
    if (value->lazy->watch && lesson_learn(inference, value->lazy->lesson))
        return value_error;
    return array_copy(inference, value, NULL, value->lazy->position);
}
