#include "cli/gradient/floats.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

double float_epsilon(krn_type type)
{
    return type == KRN_FLOAT64   ? DBL_EPSILON
           : type == KRN_FLOAT32 ? FLT_EPSILON
           : type == KRN_FLOAT16 ? 0x1p-10
                                 : 0x1p-7;
}

krn_type float_coarser(krn_type one, krn_type other)
{
    return one && float_epsilon(one) > float_epsilon(other) ? one : other;
}

/* The name with the subscripts of the element at this place in memory. */
static char *subscripted(const char *name, const struct shape *shape, bool fortran_order, size_t place)
{
    int64_t strides[KRN_MAX_RANK] = {0};
    shape_strides(shape, fortran_order, strides);
    struct draft draft;
    FILE *text = draft_open(&draft);
    fputs(name, text);
    for (int axis = 0; axis < shape->rank; axis++)
        fprintf(text, "%s%zu", axis ? ", " : "[", place / (size_t)strides[axis] % (size_t)shape->extents[axis]);
    fputs(shape->rank ? "]" : "", text);
    return draft_close(&draft);
}

static void add_leaf(struct floats *floats, size_t offset, krn_type type, const char *path, const char *part)
{
    floats->leaves = reallocate(floats->leaves, floats->leaf_count + 1, sizeof *floats->leaves);
    floats->leaves[floats->leaf_count++] = (struct leaf){offset, type, format_text("%s%s", path, part)};
    floats->coarsest = float_coarser(floats->coarsest, type);
}

static void add_leaves(struct floats *floats, const struct field *element, size_t offset, const char *path)
{
    for (const struct field *field = element->fields; field < element->fields + element->field_count; field++) {
        char *name = format_text("%s.%s", path, field->name);
        for (size_t index = 0; index < shape_count(&field->shape); index++) {
            char *item = subscripted(name, &field->shape, false, index);
            add_leaves(floats, field, offset + field->offset + index * field->element_size, item);
            free(item);
        }
        free(name);
    }
    if (element->type == KRN_RECORD || kind_is_whole(type_kind(element->type)))
        return;
    krn_type part = type_component(element->type);
    add_leaf(floats, offset, part, path, part == element->type ? "" : ".real");
    if (part != element->type)
        add_leaf(floats, offset + krn_type_size(part), part, path, ".imag");
}

struct floats floats_of(const struct ndarray *array)
{
    struct floats floats = {.array = array};
    struct field element = ndarray_element(array);
    add_leaves(&floats, &element, 0, "");
    floats.count = floats.leaf_count * shape_count(&array->shape);
    return floats;
}

/* Steps through the floats with no division. */
struct cursor {
    const struct floats *floats;
    const struct leaf *leaf;
    size_t element_offset;
};

static struct cursor cursor_at(const struct floats *floats, size_t index)
{
    if (!floats->leaf_count)
        return (struct cursor){floats, floats->leaves, 0};
    return (struct cursor){floats, &floats->leaves[index % floats->leaf_count],
                           index / floats->leaf_count * floats->array->element_size};
}

static void advance(struct cursor *cursor)
{
    if (++cursor->leaf < cursor->floats->leaves + cursor->floats->leaf_count)
        return;
    cursor->leaf = cursor->floats->leaves;
    cursor->element_offset += cursor->floats->array->element_size;
}

void floats_load(const struct floats *floats, const unsigned char *data, size_t first, size_t end, double *numbers)
{
    struct cursor cursor = cursor_at(floats, first);
    for (size_t index = first; index < end; index++, advance(&cursor)) {
        const unsigned char *at = data + cursor.element_offset + cursor.leaf->offset;
        float single = 0;
        if (cursor.leaf->type == KRN_FLOAT32)
            memcpy(&single, at, sizeof single);
        numbers[index] = cursor.leaf->type == KRN_FLOAT32 ? single : number_load(at, cursor.leaf->type).real;
    }
}

void floats_store(const struct floats *floats, unsigned char *data, size_t first, size_t end, const double *numbers)
{
    struct cursor cursor = cursor_at(floats, first);
    for (size_t index = first; index < end; index++, advance(&cursor))
        number_store(data + cursor.element_offset + cursor.leaf->offset, cursor.leaf->type,
                     number_real(numbers[index]));
}

char *floats_name(const struct floats *floats, const char *name, size_t index)
{
    const struct ndarray *array = floats->array;
    char *element = subscripted(name, &array->shape, array->fortran_order, index / floats->leaf_count);
    char *whole = format_text("%s%s", element, floats->leaves[index % floats->leaf_count].path);
    free(element);
    return whole;
}

void floats_free(struct floats *floats)
{
    for (size_t index = 0; index < floats->leaf_count; index++)
        free(floats->leaves[index].path);
    free(floats->leaves);
}
