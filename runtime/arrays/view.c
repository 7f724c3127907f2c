/* Other layouts over an array's memory. */
#include <inttypes.h>
#include <string.h>

#include "runtime/arrays/array.h"
#include "runtime/failure.h"

krn_array *krn_array_view(const krn_array *array, int64_t offset, int rank, const int64_t *shape,
                          const int64_t *strides, krn_error **error)
{
    struct layout layout;
    if (!failure_admits(array, "array", error) ||
        layout_make(&layout, array->layout.element_size, rank, shape, strides, error) != KRN_OK)
        return NULL;
    struct memory *memory = array->memory;
    struct span span = layout_span(&layout);
    /* An empty view touches no memory, wherever it starts. */
    wide_int first = span.bytes ? array->offset + (wide_int)offset * layout.element_size : memory->start;
    wide_int lowest = first + span.start;
    if (lowest < memory->start || lowest + span.bytes > memory->end) {
        error_set(error, KRN_ERROR_ARGUMENT, "the view reaches %s of its memory, which has %" PRId64 " elements",
                  lowest < memory->start ? "before the start" : "past the end",
                  (memory->end - memory->start) / layout.element_size);
        return NULL;
    }
    return array_keep((krn_array){memory_retain(memory), (int64_t)first, layout, array->read_only}, error);
}

static krn_array *view_as(const krn_array *array, int64_t offset, const struct layout *layout, krn_error **error)
{
    return krn_array_view(array, offset, layout->rank, layout->shape, layout->strides, error);
}

krn_array *krn_array_read_only(const krn_array *array, krn_error **error)
{
    krn_array *view = failure_admits(array, "array", error) ? view_as(array, 0, &array->layout, error) : NULL;
    if (view)
        view->read_only = true;
    return view;
}

/* Going down, an index of -1 is the place before the first element. */
static bool resolve_bound(int64_t *bound, int64_t extent, int64_t usual, const char *what, krn_error **error)
{
    if (*bound != KRN_NONE && (*bound < -extent || *bound > extent)) {
        error_set(error, KRN_ERROR_ARGUMENT,
                  "the slice's %s, %" PRId64 ", is out of range for an axis of %" PRId64 " elements", what, *bound,
                  extent);
        return false;
    }
    *bound = *bound == KRN_NONE ? usual : *bound < 0 ? *bound + extent : *bound;
    return true;
}

krn_array *krn_array_slice(const krn_array *array, int axis, int64_t start, int64_t stop, int64_t step,
                           krn_error **error)
{
    if (!failure_admits(array, "array", error) || !layout_resolve_axis(&array->layout, &axis, error))
        return NULL;
    if (!step) {
        error_set(error, KRN_ERROR_ARGUMENT, "the slice's step is 0");
        return NULL;
    }
    struct layout layout = array->layout;
    int64_t extent = layout.shape[axis], stride = layout.strides[axis];
    if (!resolve_bound(&start, extent, step > 0 ? 0 : extent - 1, "start", error) ||
        !resolve_bound(&stop, extent, step > 0 ? extent : -1, "stop", error))
        return NULL;
    start -= step < 0 && start == extent;
    wide_int distance = step > 0 ? stop - start : start - stop, size = step > 0 ? step : -(wide_int)step;
    layout.shape[axis] = distance > 0 ? (int64_t)((distance + size - 1) / size) : 0;
    layout.strides[axis] = layout.shape[axis] > 1 ? stride * step : stride;
    return view_as(array, layout.shape[axis] ? start * stride : 0, &layout, error);
}

krn_array *krn_array_transpose(const krn_array *array, const int *axes, krn_error **error)
{
    if (!failure_admits(array, "array", error))
        return NULL;
    struct layout layout = array->layout;
    bool is_taken[KRN_MAX_RANK] = {false};
    for (int i = 0; i < layout.rank; i++) {
        int axis = axes ? axes[i] : layout.rank - 1 - i;
        if (!layout_resolve_axis(&layout, &axis, error))
            return NULL;
        if (is_taken[axis]) {
            error_set(error, KRN_ERROR_ARGUMENT, "the axes name axis %d twice", axis);
            return NULL;
        }
        is_taken[axis] = true;
        layout.shape[i] = array->layout.shape[axis];
        layout.strides[i] = array->layout.strides[axis];
    }
    return view_as(array, 0, &layout, error);
}

/* From the last axis on, each new one must divide a run of old ones that are evenly spaced. */
static bool find_strides(const struct layout *from, struct layout *to)
{
    int64_t run = 1, stride = 1;
    for (int axis = to->rank - 1, next = from->rank - 1; axis >= 0; axis--) {
        for (; run % to->shape[axis]; next--) {
            if (run > 1 && from->shape[next] > 1 && from->strides[next] != stride * run)
                return false;
            stride = run == 1 ? from->strides[next] : stride;
            run *= from->shape[next];
        }
        to->strides[axis] = stride;
        run /= to->shape[axis];
        stride *= run > 1 ? to->shape[axis] : 1;
    }
    return true;
}

krn_array *krn_array_reshape(const krn_array *array, int rank, const int64_t *shape, krn_error **error)
{
    if (!failure_admits(array, "array", error))
        return NULL;
    int64_t size = array->layout.element_size, bytes = layout_bytes(&array->layout), extents[KRN_MAX_RANK] = {0};
    int open = -1;
    for (int axis = 0; shape && axis < rank && axis < KRN_MAX_RANK; axis++) {
        open = open < 0 && shape[axis] == -1 ? axis : open;
        extents[axis] = axis == open ? 1 : shape[axis];
    }
    struct layout layout;
    if (layout_make(&layout, size, rank, shape ? extents : NULL, NULL, error) != KRN_OK)
        return NULL;
    if (open >= 0 && layout_bytes(&layout))
        layout.shape[open] = bytes / layout_bytes(&layout);
    layout = layout_packed(&layout);
    char old[LAYOUT_TEXT_SIZE], new[LAYOUT_TEXT_SIZE];
    if (layout_bytes(&layout) != bytes)
        error_set(error, KRN_ERROR_ARGUMENT, "an array of shape %s cannot take the shape %s",
                  layout_text(array->layout.rank, array->layout.shape, old), layout_text(rank, shape, new));
    else if (!layout_is_packed(&array->layout) && !find_strides(&array->layout, &layout))
        error_at(error, KRN_ERROR_ARGUMENT, NULL, "copy it to a new array first, with krn_assign",
                 "the view's strides do not allow the shape %s", layout_text(rank, shape, new));
    else
        return view_as(array, 0, &layout, error);
    return NULL;
}

krn_array *krn_array_broadcast(const krn_array *array, int rank, const int64_t *shape, krn_error **error)
{
    struct layout wanted;
    if (!failure_admits(array, "array", error) || layout_make(&wanted, 1, rank, shape, NULL, error) != KRN_OK)
        return NULL;
    struct layout layout = array->layout;
    return layout_broadcast(&layout, &wanted, "the array", error) ? view_as(array, 0, &layout, error) : NULL;
}
