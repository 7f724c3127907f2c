/* Scans along an axis. The array is seen as a[outer, :, inner]. The order of the steps depends only on the shape and
 * the device, so results repeat. */
#include <math.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/operations/task.h"
#include "support/type.h"

extern const char prelude_scan[];

enum {
    SHORTEST_TILED = 512, /* line; or an eighth of it, where there are too few lines for a thread to take each */
    LONG_TILES_FROM = 4,  /* of them in a line, which keeps the waste of the last one small */
    GPU_THREADS_PER_UNIT = 1024,
    GPU_SHORTEST_PART = 32,
    CPU_THREADS_PER_UNIT = 4,
    CPU_SHORTEST_PART = 1 << 15,
    GROUP_TILES = 32 /* as in scan.krn */
};

struct scan {
    struct task *task;
    krn_arg function, initial;
    krn_array *out, *a;
};

static void scan_views(struct scan scan);

static krn_array new_totals(const struct scan *scan, int64_t parts)
{
    const int64_t *shape = scan->out->layout.shape;
    return task_temporary(scan->task, NULL, scan->out->memory->type, 3, (int64_t[]){shape[0], parts, shape[2]});
}

static void scan_totals(const struct scan *scan, krn_array *totals)
{
    if (!scan->task->failure)
        scan_views((struct scan){scan->task, scan->function, krn_expression("None"), totals, totals});
}

static void scan_by_threads(const struct scan *scan)
{
    struct task *task = scan->task;
    const int64_t *shape = scan->out->layout.shape;
    int64_t lines = shape[0] * shape[2];
    int64_t parts = smaller(task->units * (task->is_cpu ? CPU_THREADS_PER_UNIT : GPU_THREADS_PER_UNIT) / lines,
                            shape[1] / (task->is_cpu ? CPU_SHORTEST_PART : GPU_SHORTEST_PART));
    krn_arg out = krn_array_arg(scan->out), a = optional_arg(views_are_same(scan->out, scan->a) ? NULL : scan->a);
    if (parts < 2 || (task->is_cpu && task->units == 1)) {
        task_launch(task, "scan_lines", krn_threads(lines), TASK_ARGS(scan->function, scan->initial, out, a));
        return;
    }
    krn_array totals = new_totals(scan, parts);
    krn_grid grid = task->is_cpu ? krn_blocks(lines * parts, 1) : krn_threads(lines * parts);
    krn_arg is_alone = constant_arg(task->is_cpu);
    task_launch(task, "scan_part_totals", grid,
                TASK_ARGS(scan->function, krn_array_arg(&totals), krn_array_arg(scan->a), is_alone));
    scan_totals(scan, &totals);
    task_launch(task, "scan_parts", grid,
                TASK_ARGS(scan->function, scan->initial, out, a, krn_array_arg(&totals), is_alone));
}

/* A thread that fails posts nothing, and the blocks after it would wait for ever. Nor can a tape follow the posts. */
static bool can_take_one_pass(const struct scan *scan)
{
    return scan->task->is_cuda && !tape_recording(scan->task->device) &&
           task_ask(scan->task, "scan_may_fail", TASK_ARGS(scan->function, krn_integer(scan->out->memory->type, 0))) !=
               KRN_BOOL;
}

static void scan_in_one_pass(const struct scan *scan, int64_t tiles, int64_t items)
{
    int64_t lines = scan->out->layout.shape[0], words = divide_up(scan->out->layout.element_size, 4);
    krn_array board = task_vector(scan->task, KRN_INT64, 1 + lines * (tiles + tiles / GROUP_TILES) * words);
    task_assign(scan->task, board, krn_i64(0));
    task_launch(scan->task, "scan_in_one_pass", krn_blocks(lines * tiles, BLOCK),
                TASK_ARGS(scan->function, scan->initial, krn_array_arg(scan->out), krn_array_arg(scan->a),
                          krn_array_arg(&board), krn_i64(tiles), constant_arg(items)));
}

static void scan_by_tiles(const struct scan *scan)
{
    struct task *task = scan->task;
    const int64_t *shape = scan->out->layout.shape;
    /* A long tile takes 32 KB of shared memory, or half of that under OpenCL, which promises less. */
    int64_t items = (task->is_cuda ? 128 : 64) / larger(scan->out->layout.element_size, 4) - 1;
    if (shape[1] < LONG_TILES_FROM * items * BLOCK || shape[0] * shape[1] < task->units * items * BLOCK)
        items = smaller(items, 7);
    /* A derivative needs twice the shared memory, and a product with the Hessian four times. */
    if (tape_recording(task->device) && type_is_float(type_part(scan->out->memory->type)))
        items = scan->out->layout.element_size > 4 ? 1 : 3;
    int64_t tiles = divide_up(shape[1], items * BLOCK);
    if (tiles > 1 && can_take_one_pass(scan)) {
        scan_in_one_pass(scan, tiles, items);
        return;
    }
    krn_grid grid = krn_blocks(shape[0] * tiles, BLOCK);
    krn_array totals;
    if (tiles > 1) {
        totals = new_totals(scan, tiles);
        task_launch(task, "scan_tile_totals", grid,
                    TASK_ARGS(scan->function, krn_array_arg(&totals), krn_array_arg(scan->a), constant_arg(items)));
        scan_totals(scan, &totals);
    }
    task_launch(task, "scan_tiles", grid,
                TASK_ARGS(scan->function, scan->initial, krn_array_arg(scan->out), krn_array_arg(scan->a),
                          optional_arg(tiles > 1 ? &totals : NULL), constant_arg(items)));
}

static void scan_views(struct scan scan)
{
    const int64_t *shape = scan.out->layout.shape;
    int64_t shortest = shape[0] < scan.task->units * BLOCK / 8 ? SHORTEST_TILED / 8 : SHORTEST_TILED;
    if (!scan.task->is_cpu && shape[2] == 1 && shape[1] >= shortest)
        scan_by_tiles(&scan);
    else
        scan_by_threads(&scan);
}

/* The initial value is the first element of the output, so an integer type must hold it exactly. */
static bool admits_initial(struct task *task, const krn_arg *initial, const krn_array *result)
{
    krn_type given = (krn_type)initial->type, type = result->memory->type;
    if (!task_can_store(task, result, "output", given, NULL))
        return false;
    bool has_fraction = type_is_float(given) && initial->as.parts[0] != trunc(initial->as.parts[0]);
    if (number_is_beyond(initial, type) || (has_fraction && type_is_integer(type)))
        return task_refuse(task, "the scan is made in %s, which cannot hold the initial value: give an output that can",
                           krn_type_name(type));
    return true;
}

static void scan_array(struct task *task, const char *function, const krn_array *array, int axis,
                       const krn_arg *initial, krn_array **out)
{
    struct axes axes;
    if (!task_has(task, function, "function") || !task_admits_output(task, out, "output") ||
        !task_admits_numbers(task, array, "array") || !task_find_axes(task, &array->layout, axis, &axes) ||
        (initial && !task_admits_number(task, initial, "initial value")))
        return;
    struct layout line = {.rank = 1, .shape = {axes_size(&array->layout, axes)}};
    struct layout shape = axes_replace(&array->layout, axes, &line);
    krn_type type = *out ? TYPE_NONE : task_folded_type(task, function, array->memory->type);
    krn_array result = task_result(task, out, "output", NULL, type, &shape);
    if (!task_can_store(task, &result, "output", array->memory->type, NULL) ||
        (initial && !admits_initial(task, initial, &result)) || !layout_bytes(&shape))
        return;
    krn_array source = task_source(task, array, axes, VIEW_ANY);
    krn_array target = task_target(task, &result, (struct axes){axes.first, axes.first + 1}, VIEW_ANY);
    if (!task->failure && arrays_overlap(&source, &target) && !views_are_same(&source, &target))
        source = task_copy(task, &source, &source);
    krn_arg start = initial ? krn_named(NULL, *initial) : krn_expression("None");
    if (!task->failure)
        scan_views((struct scan){task, krn_expression(function), start, &target, &source});
}

static krn_status scan(krn_device *device, krn_module *module, const char *function, const krn_array *array, int axis,
                       const krn_arg *initial, krn_array **out, krn_error **error)
{
    struct task task;
    if (!task_begin(&task, device, module, prelude_scan, error))
        return failure_refusal(error);
    scan_array(&task, function, array, axis, initial, out);
    return task_end(&task, error);
}

krn_status krn_scan(krn_device *device, krn_module *module, const char *function, const krn_array *array, int axis,
                    krn_array **out, krn_error **error)
{
    return scan(device, module, function, array, axis, NULL, out, error);
}

krn_status krn_scan_exclusive(krn_device *device, krn_module *module, const char *function, const krn_array *array,
                              int axis, krn_arg initial, krn_array **out, krn_error **error)
{
    return scan(device, module, function, array, axis, &initial, out, error);
}
