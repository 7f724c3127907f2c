#include "runtime/arrays/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/error.h"
#include "support/type.h"

static krn_status check_shape(int64_t element_size, int rank, const int64_t *shape, krn_error **error)
{
    if (rank < 0 || rank > KRN_MAX_RANK)
        return error_set(error, KRN_ERROR_ARGUMENT, "an array has from 0 to %d axes, not %d", KRN_MAX_RANK, rank);
    if (rank > 0 && !shape)
        return error_set(error, KRN_ERROR_ARGUMENT, "the shape is NULL");
    /* An empty array has strides too, so an extent of 0 excuses no other. */
    wide_int bytes = element_size;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return error_set(error, KRN_ERROR_ARGUMENT, "the extent of axis %d is negative: %" PRId64, axis,
                             shape[axis]);
        bytes *= shape[axis] ? shape[axis] : 1;
        if (bytes >= LAYOUT_LIMIT)
            return error_set(error, KRN_ERROR_ARGUMENT, "the shape is too large for any array");
    }
    return KRN_OK;
}

static krn_status check_strides(const struct layout *layout, krn_error **error)
{
    wide_int reach = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        wide_int step = (wide_int)layout->strides[axis] * layout->element_size;
        if (step < 0)
            step = -step;
        if (step < LAYOUT_LIMIT && layout->shape[axis] > 0)
            reach += step * (layout->shape[axis] - 1);
        if (step >= LAYOUT_LIMIT || reach + layout->element_size >= LAYOUT_LIMIT)
            return error_set(error, KRN_ERROR_ARGUMENT, "the stride of axis %d is too large for any array: %" PRId64,
                             axis, layout->strides[axis]);
    }
    return KRN_OK;
}

krn_status layout_make(struct layout *layout, int64_t element_size, int rank, const int64_t *shape,
                       const int64_t *strides, krn_error **error)
{
    *layout = (struct layout){.element_size = element_size};
    krn_status status = check_shape(element_size, rank, shape, error);
    if (status != KRN_OK || rank == 0)
        return status;
    layout->rank = rank;
    memcpy(layout->shape, shape, sizeof *shape * (size_t)rank);
    if (!strides) {
        *layout = layout_packed(layout);
        return KRN_OK;
    }
    memcpy(layout->strides, strides, sizeof *strides * (size_t)rank);
    return check_strides(layout, error);
}

struct layout layout_packed(const struct layout *layout)
{
    struct layout packed = *layout;
    int64_t stride = 1;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        packed.strides[axis] = stride;
        stride *= layout->shape[axis] ? layout->shape[axis] : 1;
    }
    return packed;
}

int64_t layout_bytes(const struct layout *layout)
{
    int64_t bytes = layout->element_size;
    for (int axis = 0; axis < layout->rank; axis++)
        bytes *= layout->shape[axis];
    return bytes;
}

struct span layout_span(const struct layout *layout)
{
    struct span span = {0, layout->element_size};
    for (int axis = 0; axis < layout->rank; axis++) {
        if (layout->shape[axis] == 0)
            return (struct span){0, 0};
        int64_t reach = layout->strides[axis] * layout->element_size * (layout->shape[axis] - 1);
        span.start += reach < 0 ? reach : 0;
        span.bytes += reach < 0 ? -reach : reach;
    }
    return span;
}

bool layout_is_packed(const struct layout *layout)
{
    struct layout packed = layout_packed(layout);
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > 1 && layout->strides[axis] != packed.strides[axis])
            return layout_bytes(layout) == 0;
    return true;
}

/* None do if each axis steps over all that the axes with shorter strides reach. */
bool layout_may_repeat(const struct layout *layout)
{
    for (int axis = 0; axis < layout->rank && layout_bytes(layout); axis++) {
        int64_t reach = 0, stride = llabs(layout->strides[axis]);
        for (int other = 0; other < layout->rank; other++)
            if (other != axis && llabs(layout->strides[other]) <= stride)
                reach += (layout->shape[other] - 1) * llabs(layout->strides[other]);
        if (layout->shape[axis] > 1 && stride <= reach)
            return true;
    }
    return false;
}

bool layouts_have_one_shape(const struct layout *one, const struct layout *other)
{
    return one->rank == other->rank && memcmp(one->shape, other->shape, sizeof *one->shape * (size_t)one->rank) == 0;
}

bool layouts_lie_alike(const struct layout *one, const struct layout *other)
{
    bool alike = layouts_have_one_shape(one, other);
    for (int axis = 0; alike && axis < one->rank; axis++)
        alike = one->shape[axis] < 2 || one->strides[axis] == other->strides[axis];
    return alike;
}

bool layout_resolve_axis(const struct layout *layout, int *axis, krn_error **error)
{
    if (*axis < -layout->rank || *axis >= layout->rank) {
        error_set(error, KRN_ERROR_ARGUMENT, "axis %d is out of range for an array of %d %s", *axis, layout->rank,
                  layout->rank == 1 ? "axis" : "axes");
        return false;
    }
    *axis += *axis < 0 ? layout->rank : 0;
    return true;
}

const char *layout_text(int rank, const int64_t *shape, char text[LAYOUT_TEXT_SIZE])
{
    int length = snprintf(text, LAYOUT_TEXT_SIZE, "(");
    for (int axis = 0; axis < rank; axis++)
        length +=
            snprintf(text + length, (size_t)(LAYOUT_TEXT_SIZE - length), "%s%" PRId64, axis ? ", " : "", shape[axis]);
    snprintf(text + length, (size_t)(LAYOUT_TEXT_SIZE - length), rank == 1 ? ",)" : ")");
    return text;
}

bool layout_broadcast(struct layout *layout, const struct layout *other, const char *what, krn_error **error)
{
    struct layout wide = {.element_size = layout->element_size, .rank = other->rank};
    memcpy(wide.shape, other->shape, sizeof wide.shape);
    for (int own = 0, axis = other->rank - layout->rank; own < layout->rank; own++, axis++) {
        if (axis < 0 || (layout->shape[own] != 1 && layout->shape[own] != other->shape[axis])) {
            char from[LAYOUT_TEXT_SIZE], to[LAYOUT_TEXT_SIZE];
            error_set(error, KRN_ERROR_ARGUMENT, "%s has the shape %s, which does not broadcast to %s", what,
                      layout_text(layout->rank, layout->shape, from), layout_text(other->rank, other->shape, to));
            return false;
        }
        wide.strides[axis] = layout->shape[own] == 1 ? 0 : layout->strides[own];
    }
    *layout = wide;
    return true;
}

void layouts_simplify(struct layout *const *layouts, int count)
{
    const struct layout first = *layouts[0];
    int order[KRN_MAX_RANK], kept = 0;
    for (int axis = 0; axis < first.rank; axis++) {
        if (first.shape[axis] == 1)
            continue;
        int at = kept++;
        for (; at && llabs(first.strides[order[at - 1]]) < llabs(first.strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    bool joins[KRN_MAX_RANK] = {false}; /* the axis before it */
    for (int at = 1; at < kept; at++) {
        joins[at] = true;
        for (int i = 0; i < count; i++)
            joins[at] &=
                layouts[i]->strides[order[at - 1]] == (wide_int)layouts[i]->strides[order[at]] * first.shape[order[at]];
    }
    for (int i = 0; i < count; i++) {
        struct layout simple = {.element_size = layouts[i]->element_size, .rank = !kept, .shape = {1}, .strides = {1}};
        for (int at = 0; at < kept; at++) {
            int axis = joins[at] ? simple.rank - 1 : simple.rank++;
            simple.shape[axis] = first.shape[order[at]] * (joins[at] ? simple.shape[axis] : 1);
            simple.strides[axis] = layouts[i]->strides[order[at]];
        }
        *layouts[i] = simple;
    }
}

void layout_copy(char *to, const struct layout *to_layout, const char *from, const struct layout *from_layout)
{
    if (layout_bytes(to_layout) == 0)
        return;
    /* The last axes are copied at once, as far as both sides are contiguous. */
    const int64_t *shape = to_layout->shape, *to_strides = to_layout->strides, *from_strides = from_layout->strides;
    int64_t size = to_layout->element_size, run = 1;
    int outer = to_layout->rank;
    while (outer > 0 && to_strides[outer - 1] == run && from_strides[outer - 1] == run)
        run *= shape[--outer];

    int64_t index[KRN_MAX_RANK] = {0};
    for (int axis = 0; axis >= 0;) {
        memcpy(to, from, (size_t)(run * size));
        for (axis = outer - 1; axis >= 0; axis--) {
            int64_t step = index[axis] + 1 < shape[axis] ? 1 : -index[axis];
            index[axis] += step;
            to += step * to_strides[axis] * size;
            from += step * from_strides[axis] * size;
            if (index[axis] > 0)
                break;
        }
    }
}
