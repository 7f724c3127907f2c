#include "runtime/layout.h"

#include <inttypes.h>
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
