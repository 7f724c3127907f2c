#include "runtime/operations/task.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"

extern const char prelude_shared[];

bool task_begin(struct task *task, krn_device *device, krn_module *module, const char *text, krn_error **error)
{
    if (!failure_admits(device, "device", error))
        return false;
    const struct target *target = &device->description.target;
    *task = (struct task){.device = device,
                          .text = text,
                          .is_cpu = target->is_cpu,
                          .is_cuda = target->language == LANGUAGE_CUDA,
                          .units = larger(target->compute_units, 1),
                          .nothing = {.host = (char *)task, .type = KRN_UINT8}};
    task->module = operation_module(device, module, &task->failure);
    return true;
}

krn_status task_end(struct task *task, krn_error **error)
{
    for (int i = 0; i < task->delivery_count; i++)
        task_assign(task, task->deliveries[i].to, krn_array_arg(&task->deliveries[i].from));
    for (int i = 0; i < task->held_count; i++)
        krn_array_free(task->held[i]);
    for (int i = 0; i < task->result_count; i++) {
        if (task->failure)
            krn_array_free(task->results[i].made);
        else
            *task->results[i].place = task->results[i].made;
    }
    return failure_hand_over(task->failure, error);
}

/* ---- Checks ---- */

bool task_refuse(struct task *task, const char *format, ...)
{
    char message[2 * LAYOUT_TEXT_SIZE + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!task->failure)
        error_set(&task->failure, KRN_ERROR_ARGUMENT, "%s", message);
    return false;
}

bool task_has(struct task *task, const void *object, const char *what)
{
    return failure_admits(object, what, &task->failure);
}

bool task_admits(struct task *task, const krn_array *array, const char *what, bool writes)
{
    return operation_admits(task->device, array, what, writes, &task->failure);
}

bool task_admits_numbers(struct task *task, const krn_array *array, const char *what)
{
    return task_admits(task, array, what, false) &&
           (!array->memory->record || task_refuse(task, "the %s holds records, where numbers are needed", what));
}

bool task_admits_output(struct task *task, krn_array *const *out, const char *what)
{
    if (!out)
        return task_refuse(task, "the place for the %s is NULL", what);
    return *out ? task_admits(task, *out, what, true) : !task->failure;
}

static const char *type_text(krn_type type)
{
    return type == KRN_RECORD ? "records" : krn_type_name(type);
}

bool task_admits_indices(struct task *task, krn_array *const *out, const char *what, int64_t highest)
{
    if (!task_admits_output(task, out, what))
        return false;
    krn_type type = *out ? (*out)->memory->type : KRN_INT64;
    if (!type_is_integer(type))
        return task_refuse(task, "the %s holds %s, where integers are needed", what, type_text(type));
    return highest <= type_highest(type) ||
           task_refuse(task, "the %s holds %s, but must have room for %" PRId64, what, type_text(type), highest);
}

bool task_admits_number(struct task *task, const krn_arg *number, const char *what)
{
    struct argument argument;
    if (argument_describe(number, &argument) || argument.kind != ARGUMENT_SCALAR)
        return task_refuse(task, "the %s is not a number", what);
    return argument_is_in_range(number) ? !task->failure : task_refuse(task, "the %s does not fit in its type", what);
}

bool number_is_beyond(const krn_arg *number, krn_type type)
{
    if (!type_is_integer(type))
        return false;
    if (type_is_whole((krn_type)number->type))
        return !type_holds(type, type_wrap((krn_type)number->type, number->as.integer));
    double real = trunc(number->as.parts[0]);
    return !(real >= (double)type_lowest(type) && real < (double)(type_highest(type) + 1));
}

bool task_can_store(struct task *task, const krn_array *to, const char *what, krn_type type,
                    const struct record *record)
{
    const struct memory *memory = to->memory;
    if (task->failure)
        return false;
    if (record_equal(memory->record, record) && (type_is_complex(memory->type) || !type_is_complex(type)))
        return true;
    return task_refuse(task, "the %s holds %s, and cannot take %s", what, type_text(memory->type),
                       record && memory->record ? "those of another layout" : type_text(type));
}

bool task_find_axes(struct task *task, const struct layout *layout, int axis, struct axes *axes)
{
    *axes = axes_all(layout);
    if (!task->failure && axis != KRN_ALL_AXES && layout_resolve_axis(layout, &axis, &task->failure))
        *axes = (struct axes){axis, axis + 1};
    return !task->failure;
}

/* ---- Shapes ---- */

int64_t axes_size(const struct layout *layout, struct axes axes)
{
    int64_t size = 1;
    for (int axis = axes.first; axis < axes.end; axis++)
        size *= layout->shape[axis];
    return size;
}

static void add_axes(struct layout *to, const struct layout *from, struct axes axes)
{
    for (int axis = axes.first; axis < axes.end; axis++) {
        to->shape[to->rank] = from->shape[axis];
        to->strides[to->rank++] = from->strides[axis];
    }
}

struct layout axes_replace(const struct layout *layout, struct axes axes, const struct layout *middle)
{
    struct layout replaced = {.element_size = layout->element_size};
    add_axes(&replaced, layout, (struct axes){0, axes.first});
    if (middle)
        add_axes(&replaced, middle, axes_all(middle));
    add_axes(&replaced, layout, (struct axes){axes.end, layout->rank});
    return replaced;
}

struct layout axes_pick(const struct layout *layout, struct axes axes)
{
    struct layout picked = {.element_size = layout->element_size};
    add_axes(&picked, layout, axes);
    return picked;
}

/* Makes three axes of the layout's, and says whether their strides allow it. An axis of one element gets the stride of
 * C order, so that it needs no variant of its own. */
static bool group_axes(struct layout *layout, struct axes axes)
{
    const int bounds[] = {0, axes.first, axes.end, layout->rank};
    struct layout grouped = {layout->element_size, 3, {1, 1, 1}, {0}};
    bool is_possible = true;
    for (int group = 2; group >= 0; group--) {
        int64_t *extent = &grouped.shape[group], *stride = &grouped.strides[group];
        for (int axis = bounds[group + 1] - 1; axis >= bounds[group]; axis--) {
            *stride = *extent == 1 ? layout->strides[axis] : *stride;
            is_possible &= layout->shape[axis] == 1 || layout->strides[axis] == (wide_int)*stride * *extent;
            *extent *= layout->shape[axis];
        }
        if (*extent == 1)
            *stride = group == 2 ? 1 : grouped.shape[group + 1] * llabs(grouped.strides[group + 1]);
    }
    *layout = grouped;
    return is_possible || !layout_bytes(layout);
}

krn_array view_flat(krn_array array)
{
    int64_t size = axes_size(&array.layout, axes_all(&array.layout)), stride = 1;
    for (int axis = 0; axis < array.layout.rank; axis++)
        stride = array.layout.shape[axis] > 1 ? array.layout.strides[axis] : stride;
    array.layout = (struct layout){array.layout.element_size, 1, {size}, {stride}};
    return array;
}

/* ---- Arrays ---- */

static krn_array placeholder(struct task *task, int rank, const int64_t *shape)
{
    krn_array array = {.memory = &task->nothing, .layout = {.element_size = 1, .rank = rank}};
    for (int axis = 0; axis < rank; axis++)
        array.layout.shape[axis] = shape[axis];
    return array;
}

krn_array task_hold(struct task *task, krn_array *array)
{
    if (array && task->held_count < MOST_HELD)
        return *(task->held[task->held_count++] = array);
    if (array && !task->failure)
        error_set(&task->failure, KRN_ERROR_INTERNAL, "an array operation has too many temporaries");
    krn_array_free(array);
    return placeholder(task, 0, NULL);
}

krn_array task_temporary(struct task *task, const krn_array *model, krn_type type, int rank, const int64_t *shape)
{
    krn_array array =
        task_hold(task, task->failure ? NULL : array_new_like(task->device, model, type, rank, shape, &task->failure));
    return task->failure ? placeholder(task, rank, shape) : array;
}

krn_array task_copy(struct task *task, const krn_array *array, const krn_array *model)
{
    krn_array from = *array;
    krn_array copy = task_temporary(task, model, model->memory->type, from.layout.rank, from.layout.shape);
    task_assign(task, copy, krn_array_arg(&from));
    return copy;
}

krn_array task_result(struct task *task, krn_array **out, const char *what, const krn_array *model, krn_type type,
                      const struct layout *shape)
{
    const struct layout *own = *out ? &(*out)->layout : NULL;
    char given[LAYOUT_TEXT_SIZE], wanted[LAYOUT_TEXT_SIZE];
    if (own && !layouts_have_one_shape(own, shape))
        task_refuse(task, "the %s has the shape %s, but the result has %s", what,
                    layout_text(own->rank, own->shape, given), layout_text(shape->rank, shape->shape, wanted));
    krn_array *result = *out;
    if (!result && !task->failure) {
        result = array_new_like(task->device, model, type, shape->rank, shape->shape, &task->failure);
        task->results[task->result_count].place = out;
        task->results[task->result_count++].made = result;
    }
    return task->failure || !result ? placeholder(task, shape->rank, shape->shape) : *result;
}

krn_array task_stand_in(struct task *task, const krn_array *target, const krn_array *model)
{
    krn_array stand_in = task_temporary(task, model, model->memory->type, target->layout.rank, target->layout.shape);
    task->deliveries[task->delivery_count].to = *target;
    task->deliveries[task->delivery_count++].from = stand_in;
    return stand_in;
}

static bool can_serve(krn_array *view, struct axes axes, unsigned needs)
{
    return group_axes(&view->layout, axes) && !view->memory->host && !(needs & VIEW_APART) &&
           (!(needs & VIEW_PACKED) || layout_is_packed(&view->layout));
}

krn_array task_source(struct task *task, const krn_array *array, struct axes axes, unsigned needs)
{
    krn_array view = *array;
    if (!can_serve(&view, axes, needs)) {
        view = task_copy(task, array, array);
        group_axes(&view.layout, axes);
    }
    return view;
}

krn_array task_target(struct task *task, const krn_array *array, struct axes axes, unsigned needs)
{
    krn_array view = *array;
    if (can_serve(&view, axes, needs))
        return view;
    krn_array own = *array;
    view = task_stand_in(task, array, array);
    if (needs & VIEW_FILLED)
        task_assign(task, view, krn_array_arg(&own));
    group_axes(&view.layout, axes);
    return view;
}

/* ---- Work ---- */

void task_assign(struct task *task, krn_array target, krn_arg source)
{
    if (!task->failure)
        krn_assign(task->device, &target, source, &task->failure);
}

void task_sum_up(struct task *task, krn_array counts, int axis, bool is_exclusive)
{
    static const char add[] = "lambda a, b: a + b";
    krn_array *out = &counts;
    if (is_exclusive)
        krn_scan_exclusive(task->device, NULL, add, &counts, axis, krn_i64(0), &out, &task->failure);
    else
        krn_scan(task->device, NULL, add, &counts, axis, &out, &task->failure);
}

/* The caller frees it. NULL after an error. */
static char *whole_text(struct task *task)
{
    const char *more = task->more_text ? task->more_text : "";
    char *text = task->failure ? NULL : malloc(strlen(prelude_shared) + strlen(task->text) + strlen(more) + 1);
    if (text)
        stpcpy(stpcpy(stpcpy(text, prelude_shared), task->text), more);
    else if (!task->failure)
        error_out_of_memory(&task->failure);
    return text;
}

void task_launch(struct task *task, const char *kernel, krn_grid grid, const krn_arg *args, size_t count)
{
    char *text = whole_text(task);
    if (text)
        launch_once(&(struct launch_order){task->device, task->module, text, kernel, grid, args, count}, false,
                    &task->failure);
    free(text);
}

krn_type task_ask(struct task *task, const char *kernel, const krn_arg *args, size_t count)
{
    char *text = whole_text(task);
    struct launch_order order = {task->device, task->module, text, kernel, krn_threads(1), args, count};
    krn_type type = text ? operation_result_type(&order, &task->failure) : TYPE_NONE;
    free(text);
    return type;
}

krn_type task_folded_type(struct task *task, const char *function, krn_type type)
{
    return task_ask(task, "result_of", TASK_ARGS(krn_expression(function), krn_integer(type, 0)));
}

krn_arg constant_arg(int64_t number)
{
    static const char texts[][3] = {"0",  "1",  "2",  "3",  "4",  "5",  "6",  "7",  "8",  "9",  "10",
                                    "11", "12", "13", "14", "15", "16", "17", "18", "19", "20", "21",
                                    "22", "23", "24", "25", "26", "27", "28", "29", "30", "31", "32"};
    return krn_expression(texts[number]);
}
