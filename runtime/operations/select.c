/* Selects elements, or their indices, by a mask. */
#include <string.h>

#include "runtime/devices/recording.h"
#include "runtime/failure.h"
#include "runtime/operations/task.h"
#include "runtime/tape/watch.h"

extern const char prelude_select[];

enum {
    TILE = 15 * BLOCK, /* as in select.krn */
    CPU_THREADS_PER_UNIT = 4,
    CPU_SHORTEST_PART = 1 << 15
};

struct selection_plan {
    krn_array mask;
    krn_array ends; /* for each part, how many are selected up to its end */
    krn_array total;
    krn_grid grid;
};

static struct selection_plan count_selected(struct task *task, const krn_array *mask, bool is_overwritten)
{
    struct selection_plan plan = {
        .mask = view_flat(task_source(task, mask, axes_all(&mask->layout), is_overwritten ? VIEW_APART : VIEW_ANY))};
    int64_t size = plan.mask.layout.shape[0];
    int64_t parts = larger(task->is_cpu ? smaller(size / CPU_SHORTEST_PART, task->units * CPU_THREADS_PER_UNIT)
                                        : divide_up(size, TILE),
                           1);
    plan.grid = krn_blocks(parts, task->is_cpu ? 1 : BLOCK);
    plan.total = plan.ends = task_vector(task, KRN_INT64, parts);
    plan.total.offset += (parts - 1) * (int64_t)sizeof(int64_t);
    plan.total.layout = (struct layout){.element_size = sizeof(int64_t)};
    if (size)
        task_launch(task, task->is_cpu ? "select_count_parts" : "select_count_tiles", plan.grid,
                    TASK_ARGS(krn_array_arg(&plan.ends), krn_array_arg(&plan.mask)));
    else
        task_assign(task, plan.ends, krn_i64(0));
    if (parts > 1)
        task_sum_up(task, plan.ends, 0, false);
    return plan;
}

static void read_total(struct task *task, struct selection_plan *plan, int64_t *total)
{
    if (task->failure || recording_refuses(task->device, "a selection whose size is not known",
                                           "give it an output that is large enough", &task->failure))
        return;
    krn_array host = task_hold(task, krn_array_wrap(NULL, total, 0, KRN_INT64, NULL, 0, NULL, NULL, &task->failure));
    task_assign(task, host, krn_array_arg(&plan->total));
}

static void compact(struct task *task, struct selection_plan *plan, krn_array out, krn_array *a)
{
    task_launch(
        task, task->is_cpu ? "select_parts" : "select_tiles", plan->grid,
        TASK_ARGS(krn_array_arg(&out), optional_arg(a), krn_array_arg(&plan->mask), krn_array_arg(&plan->ends)));
}

/* The array is NULL where indices are wanted. */
static void move_selected(struct task *task, struct selection_plan *plan, const krn_array *array, struct axes axes,
                          const krn_array *result, bool is_given)
{
    krn_array target = task_target(task, result, (struct axes){0, 1}, is_given ? VIEW_FILLED : VIEW_ANY);
    if (!array) {
        compact(task, plan, view_flat(target), NULL);
        return;
    }
    bool needs_copy = array->memory->type != result->memory->type || arrays_overlap(array, result);
    krn_array source = needs_copy ? task_copy(task, array, result) : *array;
    source = task_source(task, &source, axes, VIEW_ANY);
    /* A tape follows elements that are moved by their indices. */
    if (source.layout.shape[2] == 1 && !tape_recording(task->device)) {
        source = view_flat(source);
        compact(task, plan, view_flat(target), &source);
        return;
    }
    krn_array indices = task_vector(task, KRN_INT64, smaller(target.layout.shape[1], source.layout.shape[1]));
    compact(task, plan, indices, NULL);
    task_launch(
        task, "select_rows", krn_threads(indices.layout.shape[0] * source.layout.shape[2]),
        TASK_ARGS(krn_array_arg(&target), krn_array_arg(&source), krn_array_arg(&indices), krn_array_arg(&plan->ends)));
}

static void select_by(struct task *task, const krn_array *array, const krn_array *mask, krn_array **out,
                      krn_array *count)
{
    struct axes axes = axes_all(&mask->layout);
    int64_t size = axes_size(&mask->layout, axes);
    if (count && task_admits_indices(task, &count, "count", size) &&
        layout_bytes(&count->layout) != count->layout.element_size)
        task_refuse(task, "the count must be an array of one element");
    if (task->failure)
        return;
    struct selection_plan plan = count_selected(task, mask, *out && arrays_overlap(mask, *out));
    struct layout line = {.element_size = 1, .rank = 1, .shape = {*out ? (*out)->layout.shape[0] : 0}};
    if (!*out)
        read_total(task, &plan, line.shape);
    struct layout shape = array ? axes_replace(&array->layout, axes, &line) : line;
    krn_array result = task_result(task, out, "output", array, array ? array->memory->type : KRN_INT64, &shape);
    if (!task->failure && size && layout_bytes(&shape))
        move_selected(task, &plan, array, axes, &result, *out);
    if (count)
        task_assign(task, *count, krn_array_arg(&plan.total));
}

static bool fits_mask(struct task *task, const struct layout *array, const krn_array *mask)
{
    const struct layout *own = &mask->layout;
    char given[LAYOUT_TEXT_SIZE], wanted[LAYOUT_TEXT_SIZE];
    if (mask->memory->type != KRN_BOOL)
        return task_refuse(task, "the mask holds %s, where booleans are needed", krn_type_name(mask->memory->type));
    if (own->rank > array->rank || memcmp(own->shape, array->shape, sizeof *own->shape * (size_t)own->rank) != 0)
        return task_refuse(task, "the mask has the shape %s, which is not the start of the array's, %s",
                           layout_text(own->rank, own->shape, given), layout_text(array->rank, array->shape, wanted));
    return own->rank || array->rank < KRN_MAX_RANK ||
           task_refuse(task, "the result would have more than %d axes", KRN_MAX_RANK);
}

krn_status krn_select(krn_device *device, const krn_array *array, const krn_array *mask, krn_array **out,
                      krn_array *count, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_select, error))
        return failure_refusal(error);
    if (task_admits(&task, array, "array", false) && task_admits_numbers(&task, mask, "mask") &&
        task_admits_output(&task, out, "output") && fits_mask(&task, &array->layout, mask) &&
        (!*out || task_can_store(&task, *out, "output", array->memory->type, array->memory->record)))
        select_by(&task, array, mask, out, count);
    return task_end(&task, error);
}

krn_status krn_nonzero(krn_device *device, const krn_array *array, krn_array **out, krn_array *count, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_select, error))
        return failure_refusal(error);
    if (task_admits_numbers(&task, array, "array") &&
        task_admits_indices(&task, out, "output", axes_size(&array->layout, axes_all(&array->layout)) - 1))
        select_by(&task, NULL, array, out, count);
    return task_end(&task, error);
}
