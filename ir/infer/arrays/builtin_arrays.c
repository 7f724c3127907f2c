/* The builtins that make, copy and rearrange arrays. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static bool is_given(const struct value *value)
{
    return value && !value_is_static(value, OBJECT_NONE);
}

bool builtin_element_type(struct inference *inference, const struct call *call, int index, struct declared_type *type)
{
    const struct value *given = call->values[index];
    *type = (struct declared_type){0};
    if (given->kind == VALUE_STATIC && !type_from_object(given->object, type) && given->object->kind == OBJECT_STRING)
        *type = record_of_time(inference->arena, given->object->text);
    if (type->class && !type->record)
        infer_fail(inference, call->position,
                   "annotate each field with a type such as float32, float32x3 or float32[3, 3]",
                   "an array cannot hold %s, since a field of it has no fixed type", type->class->name);
    else if (value_is_whole(given) && index == 1)
        infer_fail(inference, call->position, "for several axes, give one tuple, as in (3, 4)",
                   "'%s' takes an element type such as float32, not %s", call->name, value_describe(inference, given));
    else if (!type->element || type->rank)
        builtin_refuse(inference, call, index, "an element type such as float32");
    return type->element && !type->rank && (!type->class || type->record);
}

/* False after an error, or a lesson. */
static bool read_shape(struct inference *inference, const struct call *call, struct shape *shape)
{
    struct value *given = call->values[0];
    shape->rank = given->kind == VALUE_TUPLE ? given->count : 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        struct value *extent = given->kind == VALUE_TUPLE ? given->items[axis] : given;
        if (axis == KRN_MAX_RANK || !value_is_whole(extent)) {
            builtin_refuse(inference, call, 0, "a shape of up to 8 integers");
            return false;
        }
        if (value_is_constant(extent) && extent->expr->range.low < 0) {
            infer_fail(inference, call->position, NULL, "'%s' is given a negative extent", call->name);
            return false;
        }
        shape->extents[axis] = value_hold(inference, number_cast(inference, extent, KRN_INT64, false), "extent");
        shape->extents[axis] = extent_with_limit(inference, shape->extents[axis], value_bound(extent), call->position);
    }
    return true;
}

enum { FILL_NONE = -1, FILL_GIVEN = 2 }; /* else the detail is the number */

static struct value *call_filled(struct inference *inference, const struct call *call)
{
    int detail = call->builtin->detail;
    struct value *fill = detail == FILL_GIVEN  ? call->values[1]
                         : detail == FILL_NONE ? NULL
                                               : value_integer(inference, detail);
    struct declared_type type = {.element = number_to_float(inference, value_integer(inference, 0))->type};
    struct shape shape;
    if (strstr(call->builtin_name, "_like")) {
        struct value *model = array_from(inference, call->values[0], call->position);
        if (!value_has_axes(model))
            return model == value_error ? model : builtin_refuse(inference, call, 0, "an array");
        shape = array_shape(model);
        type = array_type(model);
    } else if (!read_shape(inference, call, &shape)) {
        return value_error;
    } else if (detail == FILL_GIVEN) {
        struct value *sample = fill->kind == VALUE_TUPLE ? array_from(inference, fill, call->position) : fill;
        type = value_has_axes(sample) ? array_type(sample) : element_type_of(inference, sample);
        if (!type.element)
            return sample == value_error ? sample : builtin_refuse(inference, call, 1, "a number to fill with");
    }
    if ((is_given(call->values[call->count - 1]) && !builtin_element_type(inference, call, call->count - 1, &type)) ||
        !shape_require(inference, &shape, call->position))
        return value_error;
    struct value *array = array_new(inference, NULL, type, &shape);
    if (fill)
        view_store(inference, array, fill, &(struct node){.position = call->position});
    array->view.memories[0]->starts_unset = !fill && !inference->activation->is_prelude;
    array->view.memories[0]->is_filled =
        (fill || inference->activation->is_prelude) && shape_constant_size(&shape) >= 0;
    return array;
}

static struct value *copy_struct(struct inference *inference, const struct call *call)
{
    struct value *given = call->values[0];
    if (given->kind == VALUE_TUPLE && text_equal(call->path, "copy.copy"))
        return given->is_list || given->class ? object_make(inference, given) : given;
    if (given->kind == VALUE_TUPLE || (given->kind == VALUE_ARRAY && !given->view.type.rank && given->view.type.record))
        return struct_copy(inference, given, call->position);
    return value_has_axes(given) ? array_copy(inference, given, NULL, call->position) : given;
}

/* np.array, and np.asarray, which copies only what is not an array of that type. */
static struct value *call_array(struct inference *inference, const struct call *call)
{
    struct value *given = call->values[0];
    struct declared_type type;
    bool has_type = call->count > 1 && is_given(call->values[1]);
    if (has_type && !builtin_element_type(inference, call, 1, &type))
        return value_error;
    if (value_is_number(given) || given->kind == VALUE_TIME)
        return has_type ? call_type(inference, type,
                                    &(struct call){
                                        .position = call->position, .name = call->name, .count = 1, .values = &given})
                        : given;
    if (!value_has_items(given) && given->kind != VALUE_RANGE)
        return builtin_refuse(inference, call, 0, "an array, a vector, or a list or a tuple of fixed length");
    if (call->builtin->detail && value_has_axes(given) &&
        (!has_type || (type.element == array_type(given).element && !type.record && !type.width)))
        return given;
    return array_copy(inference, given, has_type ? &type : NULL, call->position);
}

static struct value *call_astype(struct inference *inference, const struct call *call)
{
    struct value *given = call->values[0];
    struct declared_type type;
    if (!builtin_element_type(inference, call, 1, &type))
        return value_error;
    if (value_has_axes(given) || given->kind == VALUE_VECTOR)
        return array_convert_each(inference, given, type, call);
    return call_type(inference, type,
                     &(struct call){.position = call->position, .name = call->name, .count = 1, .values = &given});
}

static struct value *transposed(struct inference *inference, struct value *view, void *unused)
{
    (void)unused;
    return view_transpose(inference, view);
}

struct value *array_transpose(struct inference *inference, struct value *array)
{
    return array_map_views(inference, array, transposed, NULL);
}

/* A copy with one axis, in C order. */
static struct value *flattened(struct inference *inference, struct value *array, struct position position)
{
    struct shape shape = array_shape(array), line = {.rank = 1};
    if (!shape_require(inference, &shape, position))
        return value_error;
    struct expr *strides[KRN_MAX_RANK], *size = expr_int64(inference->arena, 1);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = size;
        size =
            infer_hold(inference, expr_address(inference->arena, OP_MULTIPLY, size, shape.extents[axis]->expr), "size");
    }
    line.extents[0] = value_with_bound(inference, value_scalar(inference, size, false), shape_capacity(&shape));
    struct value *copy = array_new(inference, NULL, array_type(array), &line);
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = expr_address(inference->arena, OP_MULTIPLY, strides[axis], view_stride(copy, 0));
    view_store(inference, view_with_layout(inference, copy, shape.rank, shape.extents, strides), array,
               &(struct node){.position = position});
    return copy;
}

static struct value *call_reshape(struct inference *inference, const struct call *call)
{
    if (!call->count)
        return infer_fail(inference, call->position, NULL, "'%s' is missing its array", call->name);
    struct value *array = array_from(inference, call->values[0], call->position);
    if (!value_has_axes(array))
        return array == value_error ? array : builtin_refuse(inference, call, 0, "an array");
    if (text_equal(call->builtin_name, "transpose"))
        return array_transpose(inference, array);
    if (text_equal(call->builtin_name, "flatten"))
        return flattened(inference, array, call->position);
    array = lazy_force(inference, array);
    array =
        array != value_error && view_has_gaps(inference, array) ? flattened(inference, array, call->position) : array;
    struct value *all = value_integer(inference, -1), *shape = value_new(inference, VALUE_TUPLE, 1, &all);
    if (call->count > 1)
        shape = call->values[1]->kind == VALUE_TUPLE
                    ? call->values[1]
                    : value_new(inference, VALUE_TUPLE, call->count - 1, call->values + 1);
    return array == value_error ? array : view_reshape(inference, array, shape, call->position);
}

static struct value *call_concatenate(struct inference *inference, const struct call *call)
{
    const struct value *parts = call->values[0];
    if (parts->kind != VALUE_TUPLE || !parts->count)
        return builtin_refuse(inference, call, 0, "a tuple or a list of arrays");
    const struct value *axis = call->values[1];
    wide_int number = !axis ? 0 : value_is_constant(axis) ? axis->expr->range.low : INT32_MAX;
    if (number < -1 || number > 1)
        return builtin_refuse(inference, call, 1, "the constant 0, 1 or -1 as its axis");
    return array_from(inference,
                      call_on_arrays(inference, number ? "matrix_side_by_side" : "matrix_concatenate", parts->count,
                                     parts->items, call->position),
                      call->position);
}

const struct builtin array_builtins[] = {
    {"numpy.", "empty", "shape dtype?", call_filled, FILL_NONE, NULL},
    {"numpy.", "zeros", "shape dtype?", call_filled, 0, NULL},
    {"numpy.", "ones", "shape dtype?", call_filled, 1, NULL},
    {"numpy.", "full", "shape fill_value dtype?", call_filled, FILL_GIVEN, NULL},
    {"numpy.", "empty_like", "prototype dtype?", call_filled, FILL_NONE, NULL},
    {"numpy.", "zeros_like", "a dtype?", call_filled, 0, NULL},
    {"numpy.", "ones_like", "a dtype?", call_filled, 1, NULL},
    {"numpy.", "full_like", "a fill_value dtype?", call_filled, FILL_GIVEN, NULL},
    {"numpy.", "array", "object dtype?", call_array, false, NULL},
    {"numpy.", "copy stack", "a", call_array, false, NULL},
    {"numpy.", "asarray", "a dtype?", call_array, true, NULL},
    {"method. copy.", "copy deepcopy", "self", copy_struct, 0, NULL},
    {"numpy. method.", "astype", "self dtype", call_astype, 0, NULL},
    {"numpy. method.", "reshape ravel", "*", call_reshape, 0, NULL},
    {"numpy. method.", "transpose", "self", call_reshape, 0, NULL},
    {"method.", "flatten", "self", call_reshape, 0, NULL},
    {"numpy.", "concatenate", "arrays axis?", call_concatenate, 0, NULL},
    {0},
};
