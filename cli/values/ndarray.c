#include "cli/values/ndarray.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/memory.h"
#include "cli/report.h"
#include "cli/values/record_kind.h"

bool shape_bytes(const struct shape *shape, size_t element_size, size_t *bytes)
{
    ptrdiff_t span = (ptrdiff_t)element_size;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->extents[axis] && __builtin_mul_overflow(span, shape->extents[axis], &span))
            return false;
    }
    *bytes = shape_count(shape) * element_size;
    return true;
}

size_t shape_count(const struct shape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->extents[axis];
    return count;
}

void shape_strides(const struct shape *shape, bool fortran_order, int64_t strides[KRN_MAX_RANK])
{
    int64_t stride = 1;
    for (int step = 0; step < shape->rank; step++) {
        int axis = fortran_order ? step : shape->rank - 1 - step;
        strides[axis] = stride;
        stride *= shape->extents[axis] ? shape->extents[axis] : 1;
    }
}

char *shape_text(const struct shape *shape)
{
    char text[KRN_MAX_RANK * sizeof ", 9223372036854775807"] = "";
    size_t length = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%s%" PRId64, axis ? ", " : "", shape->extents[axis]);
    return format_text("(%s%s)", text, shape->rank == 1 ? "," : "");
}

void ndarray_set_type(struct ndarray *array, krn_type type)
{
    array->type = type;
    array->element_size = krn_type_size(type);
}

static struct field *copy_fields(const struct field *fields, size_t count)
{
    struct field *copy = allocate(count, sizeof *copy);
    for (size_t index = 0; index < count; index++) {
        copy[index] = fields[index];
        copy[index].name = format_text("%s", fields[index].name);
        copy[index].fields = copy_fields(fields[index].fields, fields[index].field_count);
    }
    return copy;
}

static void free_fields(struct field *fields, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        free(fields[index].name);
        free_fields(fields[index].fields, fields[index].field_count);
    }
    free(fields);
}

void ndarray_set_type_like(struct ndarray *array, const struct ndarray *model)
{
    array->type = model->type;
    array->element_size = model->element_size;
    array->field_count = model->field_count;
    array->fields = copy_fields(model->fields, model->field_count);
}

struct field ndarray_element(const struct ndarray *array)
{
    return (struct field){.type = array->type,
                          .element_size = array->element_size,
                          .fields = array->fields,
                          .field_count = array->field_count};
}

size_t ndarray_bytes(const struct ndarray *array)
{
    return shape_count(&array->shape) * array->element_size;
}

bool ndarray_check_size(const struct ndarray *array, const char *place)
{
    size_t bytes = 0;
    if (shape_bytes(&array->shape, array->element_size, &bytes))
        return true;
    char *shape = shape_text(&array->shape);
    report(place, "an array of shape %s is too large for any memory", shape);
    free(shape);
    return false;
}

bool ndarray_allocate(struct ndarray *array, const char *place)
{
    if (!ndarray_check_size(array, place))
        return false;
    size_t bytes = ndarray_bytes(array);
    free(array->data);
    array->data = calloc(bytes ? bytes : 1, 1);
    return array->data || FAIL(place, "there is not enough memory for an array of %zu bytes", bytes);
}

static bool convert_elements(const struct ndarray *from, struct ndarray *to, double divisor, const char *place)
{
    size_t count = shape_count(&from->shape);
    for (size_t index = 0; index < count; index++) {
        struct number number = number_load(from->data + index * from->element_size, from->type);
        if (!kind_is_whole(type_kind(to->type)))
            number.real /= divisor;
        if (to->type != KRN_BOOL && !number_fits(number, to->type))
            return FAIL(place, "element %zu is %.15g, which is out of range for %s", index, number.real,
                        krn_type_name(to->type));
        number_store(to->data + index * to->element_size, to->type, number);
    }
    return true;
}

bool ndarray_convert(struct ndarray *array, krn_type type, double divisor, const char *place)
{
    if (array->type == type)
        return true;
    struct field element = ndarray_element(array);
    if (array->type == KRN_RECORD)
        return FAIL(place, "%s cannot be converted to %s", record_noun(&element), krn_type_name(type));
    if (type_kind(array->type) == NUMBER_COMPLEX && type_kind(type) != NUMBER_COMPLEX)
        return FAIL(place, "converting to %s would drop the imaginary parts", krn_type_name(type));

    struct ndarray converted = *array;
    converted.data = NULL;
    ndarray_set_type(&converted, type);
    bool done = ndarray_allocate(&converted, place) && convert_elements(array, &converted, divisor, place);
    free(array->data);
    *array = converted;
    return done;
}

void ndarray_free(struct ndarray *array)
{
    free_fields(array->fields, array->field_count);
    free(array->data);
    *array = (struct ndarray){0};
}
