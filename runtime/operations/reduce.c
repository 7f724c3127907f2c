/* Folds an axis. The array is seen as a[outer, :, inner]. Where that leaves too few threads, a first launch folds parts
 * of the axis, and a second folds those. The order depends only on the shape and the device, so results repeat. */
#include "runtime/operations/reduce.h"

#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

enum {
    SMALL_BLOCK = 64, /* where there are rows enough to fill the device, so that each thread has more to load */
    BLOCKS_PER_UNIT = 4,
    CPU_THREADS_PER_UNIT = 512,
    SHORTEST_PART = 32 /* elements for each thread, below which a second launch costs more than it gains */
};

bool reduce_suits_blocks(const struct task *task, const int64_t *shape)
{
    return !task->is_cpu && task->device->description.target.block_threads >= BLOCK && shape[2] == 1 &&
           shape[1] >= BLOCK;
}

int64_t reduce_count_parts(const struct task *task, const int64_t *shape)
{
    int64_t threads = task->units * (task->is_cpu ? CPU_THREADS_PER_UNIT : BLOCKS_PER_UNIT * BLOCK);
    int64_t parts = smaller(threads / (shape[0] * shape[2]), shape[1] / SHORTEST_PART);
    return reduce_suits_blocks(task, shape) ? parts / BLOCK : parts;
}

/* The output's second axis counts the parts. */
static void fold(struct task *task, const char *function, const krn_arg *initial, krn_array *out,
                 const struct terms *terms)
{
    const int64_t *shape = out->layout.shape;
    krn_arg args[4 + MOST_TERMS] = {krn_expression(function),
                                    initial ? krn_named(NULL, *initial) : krn_expression("None"), krn_array_arg(out)};
    size_t count = 3;
    const char *kernel = "fold_flat";
    krn_grid grid = krn_threads(shape[0] * shape[1] * shape[2]);
    if (reduce_suits_blocks(task, terms->shape)) {
        bool is_small = shape[0] * SMALL_BLOCK >= task->units * BLOCKS_PER_UNIT * BLOCK;
        args[count++] = constant_arg(is_small ? 6 : 8); /* the levels of a block's tree */
        kernel = "fold_rows";
        grid = krn_blocks_3d(shape[1], smaller(shape[0], LONGEST_GRID_AXIS), 1, is_small ? SMALL_BLOCK : BLOCK, 1, 1);
    } else if (shape[2] >= SHORTEST_ROW && shape[0] * shape[1] <= LONGEST_GRID_AXIS) {
        kernel = "fold_wide";
        grid = krn_threads_3d(shape[2], shape[0] * shape[1], 1);
    }
    memcpy(args + count, terms->args, sizeof *args * terms->count);
    task->more_text = terms->text;
    task_launch(task, kernel, grid, args, count + terms->count);
}

static struct terms terms_of_array(const krn_arg *array)
{
    static const char text[] = "def length_of(terms):\n"
                               "    return terms[0].shape[1]\n"
                               "def line_of(terms, outer, inner):\n"
                               "    return lambda k, line=terms[0][outer, :, inner]: line[k]\n";
    const int64_t *shape = array->as.array->layout.shape;
    return (struct terms){{shape[0], shape[1], shape[2]}, text, array, 1};
}

/* So few parts are left of a long axis that one more launch does, except on a GPU where the other axes are short too.
 */
void reduce_terms(struct task *task, const char *function, const krn_arg *initial, krn_array out, struct terms terms)
{
    krn_array partials[2];
    krn_arg args[] = {krn_array_arg(&partials[0]), krn_array_arg(&partials[1])};
    for (int pass = 0; pass < (task->is_cpu ? 1 : 2); pass++) {
        int64_t shape[] = {terms.shape[0], reduce_count_parts(task, terms.shape), terms.shape[2]};
        if (shape[1] < 2)
            break;
        partials[pass] = task_temporary(task, NULL, out.memory->type, 3, shape);
        fold(task, function, NULL, &partials[pass], &terms);
        terms = terms_of_array(&args[pass]);
    }
    bool is_beyond = initial && number_is_beyond(initial, out.memory->type);
    fold(task, function, is_beyond ? NULL : initial, &out, &terms);
    if (is_beyond)
        task_launch(task, "join_initial", krn_threads(terms.shape[0] * terms.shape[2]),
                    TASK_ARGS(krn_expression(function), krn_named(NULL, *initial), krn_array_arg(&out)));
}

bool reduce_open(struct task *task, const char *function, const struct layout *shape, krn_type type, struct axes axes,
                 const krn_arg *initial, krn_array **out, krn_array *result)
{
    struct layout kept = axes_replace(shape, axes, NULL);
    bool has_terms = axes_size(shape, axes_all(shape));
    if ((initial && !task_admits_number(task, initial, "initial value")) ||
        (*out && !task_admits_numbers(task, *out, "output")))
        return false;
    if (!initial && !has_terms && axes_size(&kept, axes_all(&kept)))
        return task_refuse(task, "the array has no elements to reduce, so it needs an initial value");
    *result = task_result(task, out, "output", NULL, *out ? TYPE_NONE : task_folded_type(task, function, type), &kept);
    if (initial && !task_can_store(task, result, "output", (krn_type)initial->type, NULL))
        return false;
    if (!has_terms && initial && layout_bytes(&result->layout) && number_is_beyond(initial, result->memory->type))
        return task_refuse(task,
                           "the array has no elements to reduce, and the result's %s cannot hold the initial value",
                           krn_type_name(result->memory->type));
    if (!has_terms && initial)
        task_assign(task, *result, *initial);
    return has_terms && !task->failure;
}

static struct layout around(const struct layout *rest, bool is_inner, int64_t extent, int64_t stride)
{
    struct layout layout = {rest->element_size, 3, {1, extent, 1}, {0, stride, 1}};
    for (int axis = 0; axis < rest->rank; axis++) {
        int place = axis || is_inner ? 2 : 0;
        layout.shape[place] = rest->shape[axis];
        layout.strides[place] = rest->strides[axis];
    }
    return layout;
}

/* Gives both three axes, if their strides allow it. */
static bool make_canonical(krn_array *out, krn_array *a, struct axes axes)
{
    struct layout whole = a->layout, rest = {.element_size = whole.element_size}, kept = out->layout;
    bool is_whole = axes.end - axes.first != 1;
    if (is_whole)
        layouts_simplify((struct layout *[]){&whole}, 1);
    else
        rest = axes_replace(&whole, axes, NULL);
    layouts_simplify((struct layout *[]){&rest, &kept}, 2);
    if (rest.rank > 2 || (is_whole && whole.rank > 1))
        return false;
    int axis = axes.first;
    int64_t stride = whole.strides[axis];
    bool is_inner = rest.rank == 1 &&
                    (rest.shape[0] == 1 || (wide_int)rest.strides[0] * rest.strides[0] < (wide_int)stride * stride);
    a->layout = around(&rest, is_inner, whole.shape[axis], stride);
    out->layout = around(&kept, is_inner, 1, 1);
    return true;
}

static void reduce(struct task *task, const char *function, const krn_array *array, struct axes axes,
                   const krn_arg *initial, const krn_array *result)
{
    krn_array target = *result, source = *array;
    if (arrays_overlap(result, array) || !make_canonical(&target, &source, axes)) {
        source = task_source(task, array, axes, VIEW_PACKED);
        target = task_target(task, result, (struct axes){axes.first, axes.first},
                             arrays_overlap(result, array) ? VIEW_APART : VIEW_ANY);
    }
    krn_arg term = krn_array_arg(&source);
    reduce_terms(task, function, initial, target, terms_of_array(&term));
}

krn_status krn_reduce(krn_device *device, krn_module *module, const char *function, const krn_array *array, int axis,
                      const krn_arg *initial, krn_array **out, krn_error **error)
{
    struct task task;
    struct axes axes;
    krn_array result;
    if (!task_begin(&task, device, module, prelude_reduce, error))
        return failure_refusal(error);
    if (task_has(&task, function, "function") && task_admits_output(&task, out, "output") &&
        task_admits_numbers(&task, array, "array") && task_find_axes(&task, &array->layout, axis, &axes) &&
        reduce_open(&task, function, &array->layout, array->memory->type, axes, initial, out, &result))
        reduce(&task, function, array, axes, initial, &result);
    return task_end(&task, error);
}
