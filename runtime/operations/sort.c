/* Brings a sort's arrays into the one form that its kernels take: packed rows of real numbers. Complex keys, and values
 * that are not real numbers, follow the indices that such a sort gives. So do all floats on a tape, since no derivative
 * passes through the bits that the kernels move. */
#include "runtime/operations/sort.h"

#include <inttypes.h>

#include "runtime/failure.h"
#include "runtime/tape/watch.h"

extern const char prelude_order[];

static void sort_reals(struct sort sort, struct side in, struct side out)
{
    sort.in = in;
    sort.out = out;
    if (!sort.task->failure)
        (sort.task->is_cpu ? sort_on_cpu : sort_on_gpu)(&sort);
}

/* out[row, k] = values[row, indices[row, k]], where there is an output. */
static void follow(const struct sort *sort, krn_array out, krn_array values, krn_array indices)
{
    if (!out.memory || sort->task->failure)
        return;
    if (arrays_overlap(&out, &values))
        values = task_copy(sort->task, &values, &values);
    task_launch(sort->task, "sort_follow", krn_threads(sort->rows * sort->length),
                TASK_ARGS(side_arg(&out), side_arg(&values), side_arg(&indices), krn_i64(sort->length)));
}

/* Stable sorts by the minor key and then by the major one give the order of both. */
static void sort_complex(const struct sort *sort, krn_array indices)
{
    krn_array keys = sort->in.keys;
    krn_type type = keys.memory->type == KRN_COMPLEX64 ? KRN_UINT32 : KRN_UINT64;
    krn_array major = sort_spare(sort, type), minor = sort_spare(sort, type);
    task_launch(sort->task, "sort_complex_keys", krn_threads(sort->rows * sort->length),
                TASK_ARGS(side_arg(&major), side_arg(&minor), side_arg(&keys)));
    sort_reals(*sort, (struct side){.keys = minor}, (struct side){.values = indices});
    follow(sort, minor, major, indices);
    sort_reals(*sort, (struct side){minor, indices}, (struct side){minor, indices});
}

static bool holds_floats(const krn_array *array)
{
    return array->memory && type_is_float(type_part(array->memory->type));
}

static void sort_rows(const struct sort *sort)
{
    const struct side *in = &sort->in, *out = &sort->out;
    bool is_complex = type_is_complex(in->keys.memory->type);
    bool is_taped = tape_recording(sort->task->device) && (holds_floats(&out->keys) || holds_floats(&out->values));
    if (!is_taped && !is_complex && (!in->values.memory || type_is_real(in->values.memory->type))) {
        sort_reals(*sort, *in, *out);
        return;
    }
    krn_array indices = out->values.memory && !in->values.memory ? out->values : sort_spare(sort, KRN_UINT32);
    if (is_complex)
        sort_complex(sort, indices);
    else
        sort_reals(*sort, (struct side){.keys = in->keys},
                   (struct side){is_taped ? (krn_array){0} : out->keys, indices});
    if (is_complex || is_taped)
        follow(sort, out->keys, in->keys, indices);
    if (in->values.memory)
        follow(sort, out->values, in->values, indices);
}

/* ---- The arrays ---- */

/* The keys or the values of a call. Either array may be NULL. */
struct column {
    const krn_array *in;
    krn_array **out;
    const char *what;
    krn_array result;
};

static krn_array with_axes_last(krn_array array, struct axes axes)
{
    struct layout kept = axes_replace(&array.layout, axes, NULL), moved = axes_pick(&array.layout, axes);
    array.layout = axes_replace(&kept, (struct axes){kept.rank, kept.rank}, &moved);
    return array;
}

static krn_array rows_in(struct task *task, const struct column *column, struct axes axes)
{
    if (!column->in)
        return (krn_array){0};
    krn_array moved = with_axes_last(*column->in, axes);
    return view_flat(task_source(task, &moved, axes_all(&moved.layout), VIEW_PACKED));
}

/* `own` and `other` are the rows that the sort reads, of this column and of the other. */
static krn_array rows_out(struct task *task, const struct column *column, struct axes axes, const krn_array *own,
                          const krn_array *other)
{
    if (!column->result.memory || task->failure)
        return (krn_array){0};
    krn_array moved = with_axes_last(column->result, (struct axes){axes.first, axes.first + 1});
    krn_array flat = view_flat(moved);
    bool is_apart = (other->memory && arrays_overlap(&moved, other)) ||
                    (own->memory && arrays_overlap(&moved, own) && !views_are_same(&flat, own));
    if (own->memory && own->memory->type != moved.memory->type)
        return view_flat(task_stand_in(task, &moved, own));
    return view_flat(task_target(task, &moved, axes_all(&moved.layout), is_apart ? VIEW_APART : VIEW_PACKED));
}

static bool open_result(struct task *task, struct column *column, const struct layout *shape, int64_t length)
{
    const krn_array *in = column->in;
    if (in ? !task_admits_output(task, column->out, column->what)
           : !task_admits_indices(task, column->out, column->what, length - 1))
        return false;
    column->result = task_result(task, column->out, column->what, in, in ? in->memory->type : KRN_INT64, shape);
    return in ? task_can_store(task, &column->result, column->what, in->memory->type, in->memory->record)
              : !task->failure;
}

static bool have_one_shape(struct task *task, const struct layout *keys, const struct layout *values)
{
    char given[LAYOUT_TEXT_SIZE], wanted[LAYOUT_TEXT_SIZE];
    return layouts_have_one_shape(keys, values) ||
           task_refuse(task, "the values have the shape %s, but the keys have %s",
                       layout_text(values->rank, values->shape, given), layout_text(keys->rank, keys->shape, wanted));
}

/* A column that has no name is not wanted. */
static void sort_columns(struct task *task, struct column keys, struct column values, int axis)
{
    struct axes axes;
    if (!task_find_axes(task, &keys.in->layout, axis, &axes))
        return;
    struct layout line = {.rank = 1, .shape = {axes_size(&keys.in->layout, axes)}};
    struct layout shape = axes_replace(&keys.in->layout, axes, &line);
    struct sort sort = {.task = task, .length = line.shape[0]};
    if (sort.length > INT32_MAX) {
        error_set(&task->failure, KRN_ERROR_UNSUPPORTED, "a sort takes up to %d elements along its axis, not %" PRId64,
                  INT32_MAX, sort.length);
        return;
    }
    if ((keys.what && !open_result(task, &keys, &shape, sort.length)) ||
        (values.what && !open_result(task, &values, &shape, sort.length)) || !layout_bytes(&shape))
        return;
    sort.rows = axes_size(&shape, axes_all(&shape)) / sort.length;
    sort.in = (struct side){rows_in(task, &keys, axes), rows_in(task, &values, axes)};
    sort.out.keys = rows_out(task, &keys, axes, &sort.in.keys, &sort.in.values);
    sort.out.values = rows_out(task, &values, axes, &sort.in.values, &sort.in.keys);
    /* Outputs with gaps are stood in for, and may be apart though their spans overlap, as two columns are. */
    if (sort.out.keys.memory && sort.out.values.memory &&
        (views_are_same(&keys.result, &values.result) || arrays_overlap(&sort.out.keys, &sort.out.values)))
        task_refuse(task, "the sorted keys and the sorted values overlap");
    if (!task->failure && sort.in.keys.memory)
        sort_rows(&sort);
}

krn_status krn_sort(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_order, error))
        return failure_refusal(error);
    if (task_admits_numbers(&task, array, "array"))
        sort_columns(&task, (struct column){.in = array, .out = out, .what = "output"}, (struct column){0}, axis);
    return task_end(&task, error);
}

krn_status krn_argsort(krn_device *device, const krn_array *array, int axis, krn_array **out, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_order, error))
        return failure_refusal(error);
    if (task_admits_numbers(&task, array, "array"))
        sort_columns(&task, (struct column){.in = array}, (struct column){.out = out, .what = "output"}, axis);
    return task_end(&task, error);
}

krn_status krn_sort_by_key(krn_device *device, const krn_array *keys, const krn_array *values, int axis,
                           krn_array **sorted_keys, krn_array **sorted_values, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, NULL, prelude_order, error))
        return failure_refusal(error);
    if (task_admits_numbers(&task, keys, "array of keys") && task_admits(&task, values, "array of values", false) &&
        have_one_shape(&task, &keys->layout, &values->layout) &&
        (!sorted_keys || sorted_keys != sorted_values || task_refuse(&task, "the two outputs have one place")))
        sort_columns(&task, (struct column){.in = keys, .out = sorted_keys, .what = "output of keys"},
                     (struct column){.in = values, .out = sorted_values, .what = "output of values"}, axis);
    return task_end(&task, error);
}
