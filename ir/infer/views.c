/* Array views: indexing and slicing only do arithmetic on an offset, a shape and strides. All count the elements of the
 * flat memory. */
#include "ir/analysis/polynomial.h"
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/compounds.h"
#include "ir/infer/objects/objects.h"

/* A view under construction. */
struct axes {
    int rank;
    struct expr *offset, *shape[2 * KRN_MAX_RANK], *strides[2 * KRN_MAX_RANK];
    int64_t bounds[2 * KRN_MAX_RANK];
};

static void add_axis(struct axes *axes, struct expr *extent, struct expr *stride)
{
    axes->shape[axes->rank] = extent;
    axes->strides[axes->rank++] = stride;
}

static void keep_axis(struct axes *axes, const struct value *array, int axis)
{
    axes->bounds[axes->rank] = array->items[VIEW_SHAPE + axis]->bound;
    add_axis(axes, view_extent(array, axis), view_stride(array, axis));
}

static struct axes axes_from(const struct value *array, int first)
{
    struct axes axes = {.offset = array->items[VIEW_OFFSET]->expr};
    for (int axis = first; axis < array->view.type.rank; axis++)
        keep_axis(&axes, array, axis);
    return axes;
}

static struct value *with_axes(struct inference *inference, const struct value *array, const struct axes *axes)
{
    struct value *view = value_new(inference, VALUE_ARRAY, VIEW_SHAPE + 2 * axes->rank, NULL);
    view->view = array->view;
    view->view.type.rank = axes->rank;
    view->weak = array->weak;
    view->items[VIEW_WHICH] = array->items[VIEW_WHICH];
    view->items[VIEW_OFFSET] = value_scalar(inference, axes->offset, false);
    for (int axis = 0; axis < axes->rank; axis++) {
        view->items[VIEW_SHAPE + axis] = value_scalar(inference, axes->shape[axis], false);
        view->items[VIEW_SHAPE + axis]->bound = axes->bounds[axis] > 0 ? axes->bounds[axis] : 0;
        view->items[VIEW_SHAPE + axes->rank + axis] = value_scalar(inference, axes->strides[axis], false);
    }
    return view;
}

struct value *view_with_layout(struct inference *inference, const struct value *array, int rank,
                               struct value *const *extents, struct expr *const *strides)
{
    struct axes axes = axes_from(array, KRN_MAX_RANK);
    for (int axis = 0; axis < rank; axis++) {
        axes.bounds[axis] = extents[axis]->bound;
        add_axis(&axes, extents[axis]->expr, strides[axis]);
    }
    return with_axes(inference, array, &axes);
}

struct value *view_of_components(struct inference *inference, const struct value *vector)
{
    struct declared_type type = vector->view.type;
    struct axes axes = axes_from(vector, 0);
    add_axis(&axes, expr_int64(inference->arena, type.width),
             expr_int64(inference->arena, type_size(type.element) / type_size(vector->view.memories[0]->type)));
    struct value *components = with_axes(inference, vector, &axes);
    components->view.type.width = 0;
    return components;
}

static void advance(struct arena *arena, struct axes *axes, struct expr *index, struct expr *stride)
{
    axes->offset = expr_address(arena, OP_ADD, axes->offset, expr_subscript(arena, index, stride));
}

struct value *view_new(struct inference *inference, struct memory *memory, struct declared_type type)
{
    struct value *view = value_new(inference, VALUE_ARRAY, VIEW_SHAPE + 2 * type.rank, NULL);
    type.order = 'A';
    type.shape = NULL;
    view->view = (struct view){
        .type = type, .memory_count = 1, .memories = arena_copy(inference->arena, &memory, sizeof(struct memory *))};
    view->items[VIEW_WHICH] = value_integer(inference, memory->id);
    view->items[VIEW_OFFSET] = value_integer(inference, 0);
    return view;
}

struct value *view_dense(struct inference *inference, const char *name, enum space space, struct declared_type type,
                         const int64_t *shape)
{
    const char *key = lesson_about(inference, name, inference->position);
    krn_type unit = type.record               ? KRN_UINT8
                    : space == SPACE_CONSTANT ? type_part(type.element)
                                              : memory_unit(inference, key, type_part(type.element));
    int64_t length = element_bytes(type) / type_size(unit);
    struct memory *memory = ir_memory(inference->kernel, name, space, unit, 0);
    memory->key = key;
    memory->compound = space == SPACE_CONSTANT ? NULL : compound_of_element(inference, type);
    memory->alignment = type.record || unit != type_part(type.element) ? 8 : 0;
    int64_t *strides = NEW_ARRAY(inference->arena, int64_t, type.rank);
    memory->rank = type.rank;
    memory->strides = strides;
    struct value *view = view_new(inference, memory, type);
    for (int axis = type.rank - 1; axis >= 0; axis--) {
        strides[axis] = length;
        view->items[VIEW_SHAPE + axis] = value_integer(inference, shape[axis]);
        view->items[VIEW_SHAPE + type.rank + axis] = value_integer(inference, length);
        length *= shape[axis];
    }
    memory->length = memory->declared_length = length;
    return view;
}

struct value *view_row(struct inference *inference, struct value *array, struct expr *index)
{
    struct axes axes = axes_from(array, 1);
    advance(inference->arena, &axes, index, view_stride(array, 0));
    return with_axes(inference, array, &axes);
}

struct value *view_part(struct inference *inference, const struct value *array, struct declared_type type,
                        int64_t bytes)
{
    struct value *part = value_with_items(inference, array);
    struct expr *units = expr_int64(inference->arena, bytes / type_size(array->view.memories[0]->type));
    part->view.type = type;
    part->items[VIEW_OFFSET] =
        value_scalar(inference, expr_address(inference->arena, OP_ADD, array->items[VIEW_OFFSET]->expr, units), false);
    return part;
}

const struct record_field *record_find_field(const struct record *record, const char *name)
{
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++)
        if (text_equal(field->name, name))
            return field;
    return NULL;
}

/* A record's class gives inner records their classes. One that is declared also says which fields are vectors. */
static struct declared_type type_of_field(struct inference *inference, const struct view *view,
                                          const struct record_field *field)
{
    const struct class_object *class = view->type.class;
    struct declared_type declared =
        class ? field_type(class, class_field(class, field->name)) : (struct declared_type){0};
    bool is_vector = declared.width && field->rank && field->shape[field->rank - 1] == declared.width;
    const struct record *inner = field->record;
    if (inner && !declared.class && !record_time_name(inner)) {
        const struct class_object *outer = element_class(inference, view->type);
        const struct class_object *named = field_type(outer, class_field(outer, field->name)).class;
        inner = record_with_class(inference->arena, inner, record_named_class(inference, inner, named));
    }
    return (struct declared_type){.element = field->type,
                                  .record = inner,
                                  .width = is_vector ? declared.width : 0,
                                  .rank = view->type.rank,
                                  .class = field->record ? declared.class : NULL};
}

struct value *view_field(struct inference *inference, struct value *array, const char *name)
{
    const struct record *record = array->view.type.record;
    const struct record_field *field = record_find_field(record, name);
    if (!field || field->rank + array->view.type.rank > KRN_MAX_RANK)
        return NULL;
    struct declared_type type = type_of_field(inference, &array->view, field);
    struct value *part = view_part(inference, array, type, (int64_t)field->offset);
    part->view.odd_bits |= (unsigned char)(field->offset | record->size | 0x80);
    part->view.unaligned = !field->record && part->view.odd_bits % krn_type_size(type_part(field->type)) != 0;
    struct axes axes = axes_from(part, 0);
    for (int axis = 0; axis < field->rank - (type.width > 0); axis++) {
        int64_t stride = (int64_t)field_element_size(field);
        for (int inner = axis + 1; inner < field->rank; inner++)
            stride *= field->shape[inner];
        add_axis(&axes, expr_int64(inference->arena, field->shape[axis]), expr_int64(inference->arena, stride));
    }
    return with_axes(inference, part, &axes);
}

struct value *view_transpose(struct inference *inference, struct value *array)
{
    struct axes axes = axes_from(array, KRN_MAX_RANK);
    for (int axis = array->view.type.rank - 1; axis >= 0; axis--)
        keep_axis(&axes, array, axis);
    return with_axes(inference, array, &axes);
}

struct expr *view_size(struct inference *inference, const struct value *array)
{
    struct expr *size = expr_int64(inference->arena, 1);
    for (int axis = 0; axis < array->view.type.rank; axis++)
        size = expr_address(inference->arena, OP_MULTIPLY, size, view_extent(array, axis));
    return size;
}

/* An extent of -1 is left for reshape to work out. */
static struct expr *unless_open(struct arena *arena, struct expr *extent, struct expr *otherwise)
{
    return expr_select(arena, expr_binary(arena, OP_EQUAL, extent, expr_int64(arena, -1)), otherwise, extent);
}

struct value *view_reshape(struct inference *inference, struct value *array, struct value *shape,
                           struct position position)
{
    struct arena *arena = inference->arena;
    int rank = array->view.type.rank;
    struct expr *size = infer_hold(inference, view_size(inference, array), "size"), *given = expr_int64(arena, 1);
    struct expr *stride = view_stride(array, rank - 1), **extents = NEW_ARRAY(arena, struct expr *, shape->count);
    for (int axis = 0; axis < shape->count; axis++) {
        if (axis == KRN_MAX_RANK || !value_is_whole(shape->items[axis]))
            return infer_fail(inference, position, NULL, "a shape is up to %d integers, not %s", KRN_MAX_RANK,
                              value_describe(inference, shape));
        extents[axis] = infer_hold(inference, expr_cast(arena, KRN_INT64, shape->items[axis]->expr), "extent");
        given = expr_binary(arena, OP_MULTIPLY, given, unless_open(arena, extents[axis], expr_int64(arena, 1)));
    }
    for (int i = 0; i < array->view.memory_count; i++)
        array->view.memories[i]->is_reshaped |= rank > 1;
    struct expr *wrong = expr_boolean(arena, false), *total = expr_int64(arena, 1);
    for (int axis = 0; axis + 1 < rank; axis++) {
        struct expr *dense =
            expr_binary(arena, OP_MULTIPLY, view_stride(array, axis + 1), view_extent(array, axis + 1));
        wrong = expr_binary(arena, OP_OR, wrong, expr_binary(arena, OP_NOT_EQUAL, view_stride(array, axis), dense));
    }
    struct axes axes = axes_from(array, KRN_MAX_RANK);
    axes.rank = shape->count;
    for (int axis = shape->count - 1; axis >= 0; axis--) {
        axes.shape[axis] = infer_hold(
            inference, unless_open(arena, extents[axis], expr_binary(arena, OP_FLOOR_DIVIDE, size, given)), "extent");
        axes.strides[axis] = expr_address(arena, OP_MULTIPLY, stride, total);
        axes.bounds[axis] = shape_capacity((struct shape[]){array_shape(array)});
        total = expr_binary(arena, OP_MULTIPLY, total, axes.shape[axis]);
    }
    if (!expr_equal(total, size))
        wrong = expr_binary(arena, OP_OR, wrong, expr_binary(arena, OP_NOT_EQUAL, total, size));
    if (expr_is_integer(size) && expr_is_integer(total) && !expr_equal(total, size))
        return infer_fail(inference, position, NULL, "an array of %lld elements cannot take a shape of %lld",
                          (long long)size->range.low, (long long)total->range.low);
    infer_fault(inference, wrong, position, "ValueError",
                "ValueError: the array is not in C order, or the new shape has another size", 0, NULL);
    return with_axes(inference, array, &axes);
}

struct expr *range_length(struct inference *inference, struct expr *start, struct expr *stop, struct expr *step)
{
    struct arena *arena = inference->arena;
    struct expr *zero = expr_int64(arena, 0), *span = expr_binary(arena, OP_SUBTRACT, stop, start);
    if (!expr_is_value(step, 1)) {
        struct expr *sign =
            expr_select(arena, expr_binary(arena, OP_LESS, step, zero), expr_int64(arena, -1), expr_int64(arena, 1));
        span = expr_binary(arena, OP_FLOOR_DIVIDE,
                           expr_binary(arena, OP_ADD, span, expr_binary(arena, OP_SUBTRACT, step, sign)), step);
    }
    return expr_binary(arena, OP_MAX, span, zero);
}

static struct expr *checked_integer(struct inference *inference, const struct value *index, const struct node *node)
{
    index = index->kind == VALUE_OPTIONAL ? index->items[1] : index;
    if (value_is_whole(index))
        return expr_cast(inference->arena, KRN_INT64, index->expr);
    const char *hint = index->kind == VALUE_SCALAR ? "divide with //, or convert with int()"
                       : value_has_axes(index) || index->is_list
                           ? "an array or a list can be only the one index; use a loop"
                           : NULL;
    infer_fail(inference, node->position, hint, "an index of '%s' is %s, not an integer",
               infer_quote(inference, node->kind == NODE_SUBSCRIPT ? node_child(node, 0) : node),
               value_describe(inference, index));
    return NULL;
}

/* The most elements that a slice can have by its own text, as a[i : i + 3], a[:3] and a[-3:] do. Else -1. */
static int64_t slice_bound(struct inference *inference, struct expr *const parts[3])
{
    bool is_backward = parts[2]->range.low < 0;
    if (!expr_is_integer(parts[2]) || (!parts[0] && !parts[1]))
        return -1;
    struct expr *end = expr_int64(inference->arena, -is_backward), *start = parts[0] ? parts[0] : end,
                *stop = parts[1] ? parts[1] : end;
    struct polynomial span;
    if (!polynomial_of(
            expr_binary(inference->arena, OP_SUBTRACT, is_backward ? start : stop, is_backward ? stop : start), false,
            &span))
        return -1;
    return !span.count && span.constant > 0
               ? (span.constant - 1) / saturate(is_backward ? -parts[2]->range.low : parts[2]->range.low) + 1
               : -1;
}

static bool add_slice(struct inference *inference, struct axes *axes, const struct value *whole_extent,
                      struct expr *stride, const struct value *slice, const struct node *node)
{
    struct arena *arena = inference->arena;
    struct expr *extent = whole_extent->expr;
    struct expr *parts[3] = {NULL, NULL, expr_int64(arena, 1)}, *zero = expr_int64(arena, 0);
    struct expr *is_given[3] = {0}; /* where only the running kernel knows */
    for (int i = 0; i < 3; i++) {
        struct value *part = slice->items[i];
        is_given[i] = part->kind == VALUE_OPTIONAL ? part->items[0]->expr : NULL;
        if (!value_is_static(part, OBJECT_NONE) &&
            !(parts[i] = checked_integer(inference, number_as_bound(inference, value_present(inference, part)), node)))
            return false;
    }
    if (is_given[2])
        parts[2] = expr_select(arena, is_given[2], parts[2], expr_int64(arena, 1));
    if (expr_is_value(parts[2], 0)) {
        infer_fail(inference, node->position, NULL, "the step of a slice cannot be 0");
        return false;
    }
    int64_t own = is_given[0] || is_given[1] ? -1 : slice_bound(inference, parts), outer = value_bound(whole_extent);
    axes->bounds[axes->rank] = own < 0 || (outer >= 0 && outer < own) ? outer : own;
    struct expr *step = infer_hold(inference, parts[2], "step"), *backward = expr_binary(arena, OP_LESS, step, zero);
    struct expr *lowest = expr_select(arena, backward, expr_int64(arena, -1), zero);
    struct expr *highest = expr_address(arena, OP_ADD, extent, lowest);
    bool whole = !parts[0] && !parts[1] && expr_is_integer(step) && (step->range.low == 1 || step->range.low == -1);
    for (int i = 0; i < 2; i++) {
        struct expr *end = expr_select(arena, backward, i ? lowest : highest, i ? highest : lowest);
        if (parts[i])
            parts[i] =
                expr_binary(arena, OP_MIN,
                            expr_binary(arena, OP_MAX, expr_binary(arena, OP_WRAP, parts[i], extent), lowest), highest);
        parts[i] = !parts[i] ? end : is_given[i] ? expr_select(arena, is_given[i], parts[i], end) : parts[i];
    }
    parts[0] = infer_hold(inference, parts[0], "start");
    advance(arena, axes, parts[0], stride);
    add_axis(axes, whole ? extent : range_length(inference, parts[0], parts[1], step),
             expr_address(arena, OP_MULTIPLY, stride, step));
    return true;
}

struct bounds_check {
    struct expr *outside;
    int count;
    struct expr *values[2 * KRN_MAX_RANK];
    struct text indices;
};

static struct expr *checked_index(struct inference *inference, struct bounds_check *check, const struct value *given,
                                  struct expr *index, struct expr *extent)
{
    struct arena *arena = inference->arena;
    index = infer_hold(inference, index, "index");
    struct expr *lowest = given->type == KRN_UINT64 ? expr_int64(arena, 0) : expr_unary(arena, OP_NEGATE, extent);
    struct expr *outside = expr_binary(arena, OP_OR, expr_binary(arena, OP_LESS, index, lowest),
                                       expr_binary(arena, OP_GREATER_EQUAL, index, extent));
    check->outside = expr_binary(arena, OP_OR, check->outside, outside);
    check->values[check->count++] = index;
    return index;
}

static void emit_check(struct inference *inference, struct bounds_check *check, const struct value *array,
                       const struct node *node)
{
    struct text shape = {.arena = inference->arena};
    int rank = array->view.type.rank;
    for (int axis = 0; axis < rank; axis++) {
        text_add(&shape, axis ? ", \1" : rank == 1 ? "\1," : "\1");
        check->values[check->count++] = view_extent(array, axis);
    }
    const char *name = infer_quote(inference, node->kind == NODE_SUBSCRIPT ? node_child(node, 0) : node);
    const char *message = arena_format(inference->arena, "index [%s] is out of bounds for '%s', whose shape is (%s)",
                                       text_string(&check->indices),
                                       inference->activation->is_prelude ? "an argument" : name, text_string(&shape));
    infer_fault(inference, check->outside, node->position, "IndexError", message, check->count, check->values);
}

static struct value *index_element(struct inference *inference, struct value *array, struct value *index,
                                   const struct node *node)
{
    struct declared_type type = array->view.type;
    if (type.record && value_is_static(index, OBJECT_STRING)) {
        struct value *field = view_field(inference, array, index->object->text);
        return field ? field
                     : infer_fail(inference, node->position, attribute_hint(inference, array, index->object->text),
                                  "'%s' has no field '%s'", infer_quote(inference, node_child(node, 0)),
                                  index->object->text);
    }
    if (!type.record)
        return view_index(inference, view_of_components(inference, array), index, node);
    if (!value_is_constant(index))
        return infer_fail(inference, node->position, NULL,
                          "a record is indexed by a field's name or by its constant number, not by %s",
                          value_is_whole(index) ? "a variable" : value_describe(inference, index));
    wide_int count = type.record->field_count, number = index->expr->range.low;
    if (number < -count || number >= count)
        return infer_fail(inference, node->position, NULL, "'%s' has %d %s, so number %lld is out of range",
                          infer_quote(inference, node_child(node, 0)), (int)count, count == 1 ? "field" : "fields",
                          (long long)number);
    return view_field(inference, array, type.record->fields[number < 0 ? number + count : number].name);
}

struct value *view_index(struct inference *inference, struct value *array, struct value *index, const struct node *node)
{
    struct arena *arena = inference->arena;
    int rank = array->view.type.rank, count = index->kind == VALUE_TUPLE ? index->count : 1, spare = rank, axis = 0;
    struct value **items = index->kind == VALUE_TUPLE ? index->items : &index;
    if (!rank && selects_all(index))
        return array;
    if (!rank || (array->view.type.record && value_is_static(index, OBJECT_STRING)))
        return index_element(inference, array, index, node);
    for (int i = 0; i < count; i++)
        spare -= !value_is_static(items[i], OBJECT_NONE) && !value_is_static(items[i], OBJECT_ELLIPSIS);
    if (spare == -1 && array->view.type.width)
        return view_index(inference, view_of_components(inference, array), index, node);
    if (spare < 0 || count + spare > KRN_MAX_RANK)
        return infer_fail(inference, node->position, NULL, "'%s' has %d %s, but is given %d indices",
                          infer_quote(inference, node->kind == NODE_SUBSCRIPT ? node_child(node, 0) : node), rank,
                          rank == 1 ? "axis" : "axes", count);
    struct axes axes = axes_from(array, KRN_MAX_RANK);
    struct bounds_check check = {.outside = expr_boolean(arena, false), .indices = {.arena = arena}};
    const struct subscript *subscripts = array->view.subscripts;
    for (int i = 0; i <= count; i++) {
        if (i == count || value_is_static(items[i], OBJECT_ELLIPSIS)) {
            for (; spare; spare--, axis++)
                keep_axis(&axes, array, axis);
            continue;
        }
        text_format(&check.indices, "%s%s", i ? ", " : "", value_is_whole(items[i]) ? "\1" : ":");
        if (value_is_static(items[i], OBJECT_NONE)) {
            add_axis(&axes, expr_int64(arena, 1), expr_int64(arena, 0));
            continue;
        }
        struct expr *extent = view_extent(array, axis), *stride = view_stride(array, axis++);
        struct expr *at = items[i]->kind == VALUE_SLICE ? NULL : checked_integer(inference, items[i], node);
        if (!at && (items[i]->kind != VALUE_SLICE ||
                    !add_slice(inference, &axes, array->items[VIEW_SHAPE + axis - 1], stride, items[i], node)))
            return value_error;
        if (!at)
            continue;
        subscripts = arena_copy(arena, &(struct subscript){at, extent, subscripts}, sizeof *subscripts);
        at = inference->kernel->settings->checked ? checked_index(inference, &check, items[i], at, extent) : at;
        advance(arena, &axes, type_is_signed(items[i]->type) ? expr_address(arena, OP_WRAP, at, extent) : at, stride);
    }
    if (check.count)
        emit_check(inference, &check, array, node);
    struct value *view = with_axes(inference, array, &axes);
    view->view.subscripts = subscripts;
    return view;
}
