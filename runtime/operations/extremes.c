/* Finds where the least or the greatest element lies. It cuts a long axis into parts as a reduction does. */
#include "runtime/failure.h"
#include "runtime/operations/reduce.h"

extern const char prelude_extremes[];

enum { CPU_SHORTEST_CHUNKED = 1 << 12, CPU_SHORTEST_PART = 1 << 15, CPU_THREADS_PER_UNIT = 4 };

static bool suits_chunks(const struct task *task, const int64_t *shape)
{
    return task->is_cpu && shape[2] == 1 && shape[1] >= CPU_SHORTEST_CHUNKED;
}

static void find_in_parts(struct task *task, bool greatest, krn_array *out, krn_array *bests, krn_array *a,
                          krn_array *indices)
{
    int64_t count = axes_size(&out->layout, axes_all(&out->layout));
    bool uses_chunks = suits_chunks(task, a->layout.shape), uses_blocks = reduce_suits_blocks(task, a->layout.shape);
    task_launch(task,
                uses_chunks   ? "extreme_chunks"
                : uses_blocks ? "extreme_rows"
                              : "extreme_flat",
                uses_chunks || uses_blocks ? krn_blocks(count, uses_blocks ? BLOCK : 1) : krn_threads(count),
                TASK_ARGS(krn_array_arg(out), optional_arg(bests), krn_array_arg(a), optional_arg(indices),
                          constant_arg(greatest)));
}

static void find(struct task *task, bool greatest, krn_array *out, krn_array *a, krn_array *indices)
{
    int64_t shape[] = {a->layout.shape[0], reduce_count_parts(task, a->layout.shape), a->layout.shape[2]};
    if (suits_chunks(task, a->layout.shape))
        shape[1] = smaller(task->units * CPU_THREADS_PER_UNIT / shape[0], a->layout.shape[1] / CPU_SHORTEST_PART);
    if (shape[1] < 2 || (indices && task->is_cpu)) {
        find_in_parts(task, greatest, out, NULL, a, indices);
        return;
    }
    krn_array bests = task_temporary(task, NULL, a->memory->type, 3, shape);
    krn_array places = task_temporary(task, NULL, KRN_INT64, 3, shape);
    find_in_parts(task, greatest, &places, &bests, a, indices);
    if (!task->failure)
        find(task, greatest, out, &bests, &places);
}

static krn_status find_extreme(krn_device *device, bool greatest, const krn_array *array, int axis, krn_array **out,
                               krn_error **error)
{
    struct task task;
    struct axes axes;
    if (!task_begin(&task, device, NULL, prelude_extremes, error))
        return failure_refusal(error);
    if (!task_admits_numbers(&task, array, "array") || !task_find_axes(&task, &array->layout, axis, &axes) ||
        !task_admits_indices(&task, out, "output", axes_size(&array->layout, axes) - 1) ||
        !(axes_size(&array->layout, axes) ||
          task_refuse(&task, "the array has no elements, so none is the %s", greatest ? "greatest" : "least")))
        return task_end(&task, error);
    struct layout kept = axes_replace(&array->layout, axes, NULL);
    krn_array result = task_result(&task, out, "output", NULL, KRN_INT64, &kept);
    if (!task.failure && layout_bytes(&kept)) {
        krn_array source = task_source(&task, array, axes, VIEW_ANY);
        krn_array target = task_target(&task, &result, (struct axes){axes.first, axes.first},
                                       arrays_overlap(&result, array) ? VIEW_APART : VIEW_ANY);
        find(&task, greatest, &target, &source, NULL);
    }
    return task_end(&task, error);
}

krn_status krn_argmin(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error)
{
    return find_extreme(device, false, array, axis, out, error);
}

krn_status krn_argmax(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error)
{
    return find_extreme(device, true, array, axis, out, error);
}
