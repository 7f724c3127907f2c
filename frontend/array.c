/* NumPy arrays that a file spells out, which kernels read as constant tables. */
#include <math.h>

#include "frontend/frontend.h"

enum { LARGEST_ARRAY = 1 << 20, LONGEST_MAPPED = 1 << 16 };

static size_t element_size(const struct constant_array *array)
{
    return array->record ? array->record->size : krn_type_size(array->type);
}

static struct number element(const struct constant_array *array, int64_t index)
{
    return number_read(array->type, (const char *)array->data + (size_t)index * element_size(array));
}

static void set_element(const struct constant_array *array, int64_t index, struct number value)
{
    number_write(value, array->type, (char *)array->room + (size_t)index * element_size(array));
}

/* Gives zeroed elements to an array that has its type and shape. */
static struct object *allocate(struct arena *arena, struct constant_array array)
{
    int64_t span = array.size = 1; /* an empty array has strides too */
    for (int axis = 0; axis < array.rank; axis++) {
        if (array.shape[axis] < 0 || array.shape[axis] > LARGEST_ARRAY ||
            (span *= array.shape[axis] ? array.shape[axis] : 1) > LARGEST_ARRAY)
            return NULL;
        array.size *= array.shape[axis];
    }
    if (array.type == KRN_RECORD || !array.rank)
        return NULL;
    array.data = array.room = arena_allocate(arena, (size_t)array.size * element_size(&array));
    struct object *object = object_new(arena, OBJECT_ARRAY);
    object->array = array;
    return object;
}

static int length_of(const struct object *object)
{
    return object->kind == OBJECT_TUPLE ? object->tuple.count : (int)object->array.shape[0];
}

static const struct object *item_of(struct arena *arena, const struct object *object, int index)
{
    return object->kind == OBJECT_TUPLE ? object->tuple.items[index] : array_item(arena, &object->array, index);
}

static bool is_sequence(const struct object *object)
{
    return object->kind == OBJECT_TUPLE ||
           (object->kind == OBJECT_ARRAY && object->array.rank && !object->array.record);
}

/* Checks nested sequences against the shape. With no room yet it finds their common type; with room it copies them. */
static bool walk(struct arena *arena, const struct object *source, struct constant_array *array, int axis, int64_t *at)
{
    if (axis == array->rank) {
        if (source->kind != OBJECT_NUMBER || ++*at > LARGEST_ARRAY)
            return false;
        bool huge = source->number.untyped && source->number.integer > INT64_MAX;
        if (array->room)
            set_element(array, *at - 1, source->number);
        else
            array->type = type_promote(array->type, huge ? KRN_UINT64 : source->number.type);
        return true;
    }
    bool valid = is_sequence(source) && length_of(source) == array->shape[axis];
    for (int i = 0; valid && i < array->shape[axis]; i++)
        valid = walk(arena, item_of(arena, source, i), array, axis + 1, at);
    return valid;
}

const struct object *array_convert(struct arena *arena, const struct object *source, krn_type type)
{
    struct constant_array array = {.type = KRN_BOOL};
    for (const struct object *inner = source; is_sequence(inner) && array.rank < KRN_MAX_RANK;
         inner = item_of(arena, inner, 0))
        if (!(array.shape[array.rank++] = length_of(inner)))
            break;
    int64_t count = 0, copied = 0;
    if (!walk(arena, source, &array, 0, &count))
        return NULL;
    array.type = type ? type : count ? array.type : KRN_FLOAT64;
    struct object *result = allocate(arena, array);
    if (result)
        walk(arena, source, &result->array, 0, &copied);
    return result;
}

bool array_read_shape(const struct object **items, int count, int64_t longest, struct constant_array *array)
{
    if (count == 1 && items[0]->kind == OBJECT_TUPLE) {
        count = items[0]->tuple.count;
        items = items[0]->tuple.items;
    }
    for (array->rank = 0; array->rank < count; array->rank++) {
        const struct object *extent = items[array->rank];
        if (array->rank == KRN_MAX_RANK || !object_is_integer(extent) || extent->number.integer > longest ||
            extent->number.integer < -1)
            return false;
        array->shape[array->rank] = (int64_t)extent->number.integer;
    }
    return true;
}

static const struct object *filled(struct arena *arena, const struct object *shape, const struct object *value,
                                   krn_type type)
{
    struct constant_array array = {.type = type};
    if (!value || value->kind != OBJECT_NUMBER || !array_read_shape(&shape, 1, LARGEST_ARRAY, &array))
        return NULL;
    const struct object *result = allocate(arena, array);
    for (int64_t i = 0; result && i < result->array.size; i++)
        set_element(&result->array, i, value->number);
    return result;
}

/* arange, and linspace where `count` is given. Each element is start + i * step, as NumPy computes it. */
static const struct object *progression(struct arena *arena, const struct arguments *arguments, bool spaced,
                                        krn_type type)
{
    double given[] = {0, 0, spaced ? 50 : 1};
    int positional = 0;
    bool whole = !spaced;
    for (; positional < arguments->count && !arguments->names[positional]; positional++) {
        const struct object *value = arguments->values[positional];
        if (positional > 2 || value->kind != OBJECT_NUMBER)
            return NULL;
        given[positional] = number_convert(value->number, KRN_FLOAT64).real;
        whole &= object_is_integer(value) && fabs(given[positional]) < 0x1p53;
    }
    double start = positional == 1 ? 0 : given[0], stop = positional == 1 ? given[0] : given[1];
    double count = spaced ? given[2] : fmax(ceil((stop - start) / given[2]), 0);
    double step = spaced ? (stop - start) / fmax(count - 1, 1) : (start + given[2]) - start;
    /* A narrower float would make NumPy's arange round its step first. */
    if (arguments->count > positional + (type != TYPE_NONE) || !(count >= 0 && count <= LARGEST_ARRAY) ||
        (!spaced && !whole && type && type != KRN_FLOAT64))
        return NULL;
    struct constant_array array = {.type = type    ? type
                                           : whole ? KRN_INT64
                                                   : KRN_FLOAT64,
                                   .rank = 1,
                                   .shape = {(int64_t)count}};
    const struct object *result = allocate(arena, array);
    for (int i = 0; result && i < count; i++)
        set_element(&result->array, i, number_real(spaced && i && i + 1 == count ? stop : start + i * step));
    return result;
}

static const struct object *reshape(struct arena *arena, const struct arguments *arguments, bool flatten)
{
    struct object *result = arena_copy(arena, arguments->values[0], sizeof *result);
    struct constant_array *array = &result->array;
    const struct object *all = object_integer(arena, -1);
    if (arguments->names[arguments->count - 1] ||
        !(flatten ? array_read_shape(&all, 1, LARGEST_ARRAY, array)
                  : array_read_shape(arguments->values + 1, arguments->count - 1, LARGEST_ARRAY, array)))
        return NULL;
    wide_int known = 1;
    for (int axis = 0; axis < array->rank && known <= array->size; axis++)
        known *= array->shape[axis] < 0 ? 1 : array->shape[axis];
    for (int axis = 0; axis < array->rank && known; axis++)
        if (array->shape[axis] < 0)
            known *= array->shape[axis] = (int64_t)(array->size / known);
    return known == array->size && array->rank ? result : NULL;
}

static const struct object *reduce(struct arena *arena, const char *name, const struct constant_array *array)
{
    bool picks = text_in_words(name, "min max"), averages = text_equal(name, "mean");
    enum python_operator op = picks            ? (name[1] == 'i' ? OPERATOR_LESS : OPERATOR_GREATER)
                              : name[0] == 'p' ? OPERATOR_MULTIPLY
                                               : OPERATOR_ADD;
    krn_type type = picks || type_is_float(array->type) ? array->type
                    : averages                          ? KRN_FLOAT64
                    : type_is_unsigned(array->type)     ? KRN_UINT64
                                                        : KRN_INT64;
    /* NumPy sums floats in pairs, which is about as exact as summing in float64. */
    krn_type working = type_is_float(type) ? KRN_FLOAT64 : type;
    if (!array->size || !type_is_real(array->type))
        return NULL;
    struct number result = number_convert(element(array, 0), working), outcome;
    for (int64_t i = 1; i < array->size; i++) {
        struct number item = number_convert(element(array, i), working);
        if (!number_binary(op, item, result, &outcome))
            return NULL;
        result = !picks ? outcome : outcome.integer || isnan(item.real) ? item : result;
    }
    result.real /= averages ? (double)array->size : 1;
    return object_number(arena, number_convert(result, type));
}

/* Such as np.exp(table). */
static const struct object *map_function(struct frontend *frontend, const char *name,
                                         const struct constant_array *array)
{
    const char *path = arena_format(frontend->arena, "numpy.%s", name);
    const struct object *result = NULL;
    struct constant_array form = *array;
    for (int64_t i = 0; i < array->size && i < LONGEST_MAPPED; i++) {
        const struct object *item = object_number(frontend->arena, element(array, i));
        item = library_call(frontend, path, ONE_ARGUMENT(item));
        if (!item || item->kind != OBJECT_NUMBER || array->size > LONGEST_MAPPED)
            return NULL;
        form.type = item->number.type;
        if (!result && !(result = allocate(frontend->arena, form)))
            return NULL;
        set_element(&result->array, i, item->number);
    }
    return result;
}

static const struct object *outer_product(struct arena *arena, const struct object *left, const struct object *right)
{
    left = array_convert(arena, left, TYPE_NONE);
    right = array_convert(arena, right, TYPE_NONE);
    if (!left || !right || left->array.rank != 1 || right->array.rank != 1 ||
        left->array.size * right->array.size > LONGEST_MAPPED)
        return NULL;
    const struct object *rows = array_rows(arena, left);
    for (int i = 0; i < rows->tuple.count; i++)
        if (!(rows->tuple.items[i] = array_binary(arena, OPERATOR_MULTIPLY, rows->tuple.items[i], right)))
            return NULL;
    return array_convert(arena, rows, TYPE_NONE);
}

/* np.array([(1, 2.5), (3, 4.5)], dtype=record) */
static const struct object *records(struct arena *arena, const struct object *rows, const struct record *record)
{
    if (rows->kind != OBJECT_TUPLE || (size_t)rows->tuple.count > LARGEST_ARRAY / record->size)
        return NULL;
    char *data = arena_allocate(arena, (size_t)rows->tuple.count * record->size);
    for (int i = 0; i < rows->tuple.count; i++) {
        const struct object *row = rows->tuple.items[i];
        if (row->kind != OBJECT_TUPLE || row->tuple.is_list || row->tuple.count != record->field_count)
            return NULL;
        for (int index = 0; index < record->field_count; index++) {
            const struct record_field *field = &record->fields[index];
            struct constant_array part = {
                .type = field->type, .rank = field->rank, .room = data + (size_t)i * record->size + field->offset};
            memcpy(part.shape, field->shape, sizeof part.shape);
            if (!walk(arena, row->tuple.items[index], &part, 0, &(int64_t){0}))
                return NULL;
        }
    }
    struct object *result = object_new(arena, OBJECT_ARRAY);
    result->array = (struct constant_array){.type = KRN_RECORD,
                                            .record = record,
                                            .rank = 1,
                                            .shape = {rows->tuple.count},
                                            .size = rows->tuple.count,
                                            .data = data};
    return result;
}

const struct object *array_call(struct frontend *frontend, const char *name, const struct arguments *arguments)
{
    struct arena *arena = frontend->arena;
    bool progresses = text_in_words(name, "arange linspace");
    const struct object *first = arguments_get(arguments, 0, "shape");
    const struct object *dtype = arguments_get(arguments, progresses ? -1 : text_equal(name, "full") ? 2 : 1, "dtype");
    struct declared_type type = {0};
    if (frontend->skips_arrays || !first || arguments_get(arguments, -1, "ndmin"))
        return NULL;
    if (first->kind == OBJECT_ARRAY && text_in_words(name, "reshape flatten ravel"))
        return reshape(arena, arguments, name[1] != 'e');
    if (text_equal(name, "outer"))
        return arguments->count == 2 ? outer_product(arena, first, arguments->values[1]) : NULL;
    if (dtype && dtype->kind == OBJECT_TUPLE && !(dtype = library_call(frontend, "numpy.dtype", ONE_ARGUMENT(dtype))))
        return NULL;
    if (dtype && (dtype->kind == OBJECT_CLASS || !type_from_object(dtype, &type)))
        return NULL;
    if (type.record)
        return text_in_words(name, "array asarray") ? records(arena, first, type.record) : NULL;
    if (text_in_words(name, "sum prod min max mean")) {
        first = arguments->count == 1 ? array_convert(arena, first, TYPE_NONE) : NULL;
        return first ? reduce(arena, name, &first->array) : NULL;
    }
    if (text_in_words(name, "array asarray ascontiguousarray asfortranarray astype copy"))
        return array_convert(arena, first, type.element);
    if (text_in_words(name, "eye identity") && arguments->count == 1 + (dtype != NULL)) {
        struct constant_array square = {.type = dtype ? type.element : KRN_FLOAT64};
        if (!array_read_shape((const struct object *[]){first, first}, 2, LARGEST_ARRAY, &square))
            return NULL;
        const struct object *result = allocate(arena, square);
        for (int64_t i = 0; result && i < square.shape[0]; i++)
            set_element(&result->array, i * (square.shape[0] + 1), number_real(1));
        return result;
    }
    if (text_in_words(name, "zeros ones"))
        return filled(arena, first, object_integer(arena, name[0] == 'o'), dtype ? type.element : KRN_FLOAT64);
    const struct object *value = arguments_get(arguments, 1, "fill_value");
    if (text_equal(name, "full") && value && value->kind == OBJECT_NUMBER)
        return filled(arena, first, value, dtype ? type.element : value->number.type);
    if (!progresses && arguments->count == 1 && first->kind == OBJECT_ARRAY && !first->array.record)
        return map_function(frontend, name, &first->array);
    return progresses ? progression(arena, arguments, name[0] == 'l', type.element) : NULL;
}

const struct object *array_attribute(struct arena *arena, const struct constant_array *array, const char *name)
{
    if (text_in_words(name, "size ndim"))
        return object_integer(arena, name[0] == 's' ? array->size : array->rank);
    if (text_equal(name, "dtype"))
        return object_type(arena, (struct declared_type){.element = array->type, .record = array->record});
    if (text_equal(name, "T") && array->rank == 2 && !array->record) {
        int64_t rows = array->shape[0], columns = array->shape[1];
        const struct object *result =
            allocate(arena, (struct constant_array){.type = array->type, .rank = 2, .shape = {columns, rows}});
        for (int64_t i = 0; result && i < array->size; i++)
            set_element(&result->array, i % columns * rows + i / columns, element(array, i));
        return result;
    }
    struct object *shape = text_equal(name, "shape") ? object_tuple(arena, array->rank) : NULL;
    for (int axis = 0; shape && axis < array->rank; axis++)
        shape->tuple.items[axis] = object_integer(arena, array->shape[axis]);
    return shape;
}

const struct object *array_rows(struct arena *arena, const struct object *array)
{
    struct object *rows = object_tuple(arena, length_of(array));
    for (int i = 0; i < rows->tuple.count; i++)
        rows->tuple.items[i] = item_of(arena, array, i);
    return rows;
}

const struct object *array_item(struct arena *arena, const struct constant_array *array, int64_t index)
{
    if (array->rank == 1)
        return array->record ? NULL : object_number(arena, element(array, index));
    struct object *row = object_new(arena, OBJECT_ARRAY);
    row->array = *array;
    row->array.rank--;
    row->array.size /= array->shape[0];
    row->array.room = NULL;
    row->array.data = (const char *)array->data + (size_t)(index * row->array.size) * element_size(array);
    memcpy(row->array.shape, array->shape + 1, sizeof(int64_t) * (KRN_MAX_RANK - 1));
    return row;
}

const struct object *array_binary(struct arena *arena, enum python_operator op, const struct object *left,
                                  const struct object *right)
{
    struct constant_array shape = left->kind == OBJECT_ARRAY ? left->array : right->array;
    const struct object *sides[] = {left, right}, *result = NULL;
    for (int side = 0; side < 2; side++)
        if (sides[side]->kind != OBJECT_NUMBER &&
            (sides[side]->kind != OBJECT_ARRAY || sides[side]->array.record || sides[side]->array.rank != shape.rank ||
             memcmp(sides[side]->array.shape, shape.shape, sizeof(int64_t) * (size_t)shape.rank) != 0))
            return NULL;
    for (int64_t i = 0; i < shape.size; i++) {
        struct number value;
        if (!number_binary(op, left->kind == OBJECT_ARRAY ? element(&left->array, i) : left->number,
                           right->kind == OBJECT_ARRAY ? element(&right->array, i) : right->number, &value))
            return NULL;
        shape.type = value.type;
        if (!result && !(result = allocate(arena, shape)))
            return NULL;
        set_element(&result->array, i, value);
    }
    return result;
}
