/* Reads and writes along an axis, at the places that an array of indices names. */
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "runtime/operations/task.h"
#include "runtime/tape/watch.h"

extern const char prelude_gather[];

enum {
    SLOTS_PER_INDEX = 4, /* in a hashed table of claims */
    HASHED_FROM = 16,    /* places for each index */
    FETCHED_UP_TO = 4,   /* likewise */
    CPU_SHORTEST_PART = 256
};

/* Checks the indices, and finds the shape of what they pick from the array. */
static bool find_picked(struct task *task, const krn_array *array, const krn_array *indices, int axis,
                        struct axes *axes, struct layout *picked)
{
    if (!task_admits_numbers(task, indices, "array of indices") || !task_find_axes(task, &array->layout, axis, axes))
        return false;
    if (!type_is_integer(indices->memory->type))
        return task_refuse(task, "the indices are %s, where integers are needed", krn_type_name(indices->memory->type));
    if (array->layout.rank - (axes->end - axes->first) + indices->layout.rank > KRN_MAX_RANK)
        return task_refuse(task, "the indices would pick an array of more than %d axes", KRN_MAX_RANK);
    struct layout shape = axes_replace(&array->layout, *axes, &indices->layout);
    return layout_make(picked, shape.element_size, shape.rank, shape.shape, NULL, &task->failure) == KRN_OK;
}

static krn_array flat_indices(struct task *task, const krn_array *indices, const krn_array *written)
{
    unsigned needs = arrays_overlap(indices, written) ? VIEW_APART : VIEW_ANY;
    return view_flat(task_source(task, indices, axes_all(&indices->layout), needs));
}

static krn_grid thread_for_each(const struct layout *layout)
{
    return krn_threads(axes_size(layout, axes_all(layout)));
}

static void gather(struct task *task, const krn_array *array, const krn_array *indices, int axis, krn_array **out)
{
    struct axes axes;
    struct layout shape = {0};
    if (!task_admits(task, array, "array", false) || !task_admits_output(task, out, "output") ||
        !find_picked(task, array, indices, axis, &axes, &shape))
        return;
    krn_array result = task_result(task, out, "output", array, array->memory->type, &shape);
    if (!task_can_store(task, &result, "output", array->memory->type, array->memory->record) || !layout_bytes(&shape))
        return;
    bool is_direct = result.memory->type == array->memory->type && !arrays_overlap(&result, array);
    krn_array picked = is_direct ? result : task_stand_in(task, &result, array);
    if (task->failure)
        return;
    krn_array places = flat_indices(task, indices, &picked), source = task_source(task, array, axes, VIEW_ANY);
    krn_array target = task_target(task, &picked, (struct axes){axes.first, axes.first + indices->layout.rank}, 0);
    task_launch(task, "gather", thread_for_each(&shape),
                TASK_ARGS(krn_array_arg(&target), krn_array_arg(&source), krn_array_arg(&places)));
}

krn_status krn_gather(krn_device *device, const krn_array *array, const krn_array *indices, int axis, krn_array **out,
                      krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_gather, error))
        return failure_refusal(error);
    gather(&task, array, indices, axis, out);
    return task_end(&task, error);
}

static void scatter_last(struct task *task, krn_array *target, krn_array *source, krn_array *places)
{
    const int64_t *shape = target->layout.shape;
    int64_t count = places->layout.shape[0];
    if (task->is_cpu) {
        int64_t parts = larger(smaller(task->units / shape[0], shape[2] / CPU_SHORTEST_PART), 1);
        task_launch(task, "scatter_in_order", krn_blocks(shape[0] * parts, 1),
                    TASK_ARGS(krn_array_arg(target), krn_array_arg(source), krn_array_arg(places), krn_i64(parts)));
        return;
    }
    bool is_hashed = shape[1] / HASHED_FROM > count;
    krn_array claims =
        task_vector(task, count < UINT32_MAX ? KRN_UINT32 : KRN_INT64, is_hashed ? count * SLOTS_PER_INDEX : shape[1]);
    task_assign(task, claims, krn_i64(0));
    task_launch(task, "scatter_claim", krn_threads(count),
                TASK_ARGS(krn_array_arg(&claims), krn_array_arg(places), krn_i64(shape[1]), constant_arg(is_hashed)));
    if (shape[1] <= FETCHED_UP_TO * count)
        task_launch(task, "scatter_places", thread_for_each(&target->layout),
                    TASK_ARGS(krn_array_arg(target), krn_array_arg(source), krn_array_arg(&claims)));
    else
        task_launch(task, "scatter_winners", thread_for_each(&source->layout),
                    TASK_ARGS(krn_array_arg(target), krn_array_arg(source), krn_array_arg(places),
                              krn_array_arg(&claims), constant_arg(is_hashed)));
}

/* An array source, with the target's type and the picked shape. Its memory is NULL for a number. */
static krn_array take_source(struct task *task, const krn_array *target, krn_arg source, const struct layout *shape)
{
    struct argument argument;
    const char *problem = argument_describe(&source, &argument);
    if (problem || argument.kind != ARGUMENT_ARRAY) {
        if (problem ? task_refuse(task, "the source %s", problem) : task_admits_number(task, &source, "source"))
            task_can_store(task, target, "target", argument.type, NULL);
        return (krn_array){0};
    }
    krn_array view =
        source.kind == KRN_ARG_ARRAY ? *source.as.array : task_hold(task, operation_wrap_host(&source, &task->failure));
    if (!task_admits(task, &view, "source", false) ||
        !task_can_store(task, target, "target", view.memory->type, view.memory->record))
        return view;
    if (view.memory->type != target->memory->type || view.memory->host || arrays_overlap(&view, target))
        view = task_copy(task, &view, target);
    if (!task->failure)
        layout_broadcast(&view.layout, shape, "the source", &task->failure);
    return view;
}

static void scatter(struct task *task, const krn_array *array, const krn_array *indices, int axis, krn_arg source)
{
    struct axes axes;
    struct layout shape = {0};
    if (!task_admits(task, array, "target", true) || !find_picked(task, array, indices, axis, &axes, &shape))
        return;
    krn_array values = take_source(task, array, source, &shape);
    if (task->failure || !layout_bytes(&shape))
        return;
    krn_array places = flat_indices(task, indices, array), target = task_target(task, array, axes, VIEW_FILLED);
    if (values.memory)
        values = task_source(task, &values, (struct axes){axes.first, axes.first + indices->layout.rank}, VIEW_ANY);
    /* Equal indices may race to store one value, but only one of them may take the place's gradient. */
    if (values.memory && (values.layout.strides[1] || tape_recording(task->device)) && values.layout.shape[1] > 1)
        scatter_last(task, &target, &values, &places);
    else
        task_launch(task, "scatter", thread_for_each(&shape),
                    TASK_ARGS(krn_array_arg(&target), values.memory ? krn_array_arg(&values) : krn_named(NULL, source),
                              krn_array_arg(&places)));
}

krn_status krn_scatter(krn_device *device, krn_array *target, const krn_array *indices, int axis, krn_arg source,
                       krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_gather, error))
        return failure_refusal(error);
    scatter(&task, target, indices, axis, source);
    return task_end(&task, error);
}
