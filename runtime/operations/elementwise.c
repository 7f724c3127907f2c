/* Applies a function to each element. The kernel's text is written for the arrays' layouts, with as few axes as they
 * allow, so that remapping can make the most of it. */
#include <stdalign.h>
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "runtime/operations/operation.h"
#include "support/text.h"

enum {
    MOST_INPUTS = 32,
    LEADING = 2 /* the kernel's arguments before the inputs: the function and the output */
};

struct input {
    const char *name, *what;
    krn_array view;  /* with no memory for a number */
    krn_array *held; /* a copy, or the array of a krn_host argument */
    bool is_output;
};

struct operation {
    struct arena arena;
    krn_device *device;
    krn_module *module;
    const char *function;
    int count;
    struct input inputs[MOST_INPUTS];
    krn_arg args[LEADING + MOST_INPUTS];
    krn_array out, *made;
};

/* ---- The inputs ---- */

static krn_status take_input(struct operation *operation, int index, const krn_arg *arg, krn_error **error)
{
    struct input *input = &operation->inputs[index];
    struct argument argument;
    input->name = arg->name;
    input->what = !operation->function ? "source"
                  : arg->name          ? arena_format(&operation->arena, "argument '%s'", arg->name)
                                       : arena_format(&operation->arena, "argument %d", index + 1);
    const char *problem = argument_describe(arg, &argument);
    if (!problem && (argument.kind == ARGUMENT_TYPE || !argument_is_in_range(arg)))
        problem = argument.kind == ARGUMENT_TYPE ? "is only a type" : "does not fit in its type";
    /* The name becomes part of a kernel's text. */
    if (!problem && arg->name && !text_is_python_name(arg->name))
        problem = "has a name that is not one of Python's";
    if (!problem && index && !arg->name && input[-1].name)
        problem = "has no name, but follows one that has";
    if (problem)
        return error_set(error, KRN_ERROR_ARGUMENT, "the %s %s", input->what, problem);
    operation->args[LEADING + index] = krn_named(NULL, *arg);
    if (argument.kind != ARGUMENT_ARRAY)
        return KRN_OK;
    if (arg->kind == KRN_ARG_HOST &&
        !(input->held = krn_array_wrap(NULL, arg->as.host.data, 0, argument.type, NULL, 1,
                                       &(int64_t){(int64_t)arg->as.host.count}, NULL, error)))
        return KRN_ERROR_MEMORY;
    input->view = *(input->held ? input->held : arg->as.array);
    operation->args[LEADING + index] = krn_array_arg(&input->view);
    return operation_admits(operation->device, &input->view, input->what, false, error) ? KRN_OK : KRN_ERROR_ARGUMENT;
}

/* The shape that the inputs broadcast to, if they do. */
static struct layout common_shape(const struct operation *operation)
{
    struct layout common = {0};
    for (int i = 0; i < operation->count; i++)
        common.rank =
            operation->inputs[i].view.layout.rank > common.rank ? operation->inputs[i].view.layout.rank : common.rank;
    for (int axis = 0; axis < common.rank; axis++) {
        common.shape[axis] = 1;
        for (int i = 0; i < operation->count && common.shape[axis] == 1; i++) {
            const struct layout *own = &operation->inputs[i].view.layout;
            common.shape[axis] = axis < common.rank - own->rank ? 1 : own->shape[axis - (common.rank - own->rank)];
        }
    }
    return common;
}

static bool broadcast_inputs(struct operation *operation, const struct layout *shape, krn_error **error)
{
    for (struct input *input = operation->inputs; input < operation->inputs + operation->count; input++)
        if (input->view.memory && !layout_broadcast(&input->view.layout, shape,
                                                    arena_format(&operation->arena, "the %s", input->what), error))
            return false;
    return true;
}

static bool is_same_view(const krn_array *one, const krn_array *other)
{
    bool same = one->memory == other->memory && one->offset == other->offset;
    for (int axis = 0; axis < one->layout.rank; axis++)
        same &= one->layout.shape[axis] == 1 || one->layout.strides[axis] == other->layout.strides[axis];
    return same;
}

/* An input that the output overlaps in any other way than element for element is copied first. */
static bool separate_input(struct operation *operation, struct input *input, krn_error **error)
{
    input->is_output = input->view.memory && is_same_view(&input->view, &operation->out);
    if (!input->view.memory || input->is_output || !arrays_overlap(&input->view, &operation->out))
        return true;
    for (int axis = 0; axis < input->view.layout.rank; axis++)
        input->view.layout.shape[axis] = input->view.layout.strides[axis] ? input->view.layout.shape[axis] : 1;
    krn_array *copy = operation_copy(operation->device, &input->view, error);
    if (!copy)
        return false;
    krn_array_free(input->held);
    input->view = *(input->held = copy);
    return layout_broadcast(&input->view.layout, &operation->out.layout, input->what, error);
}

/* ---- The kernel ---- */

static void write_head(struct text *text, const struct operation *operation, const char *kernel)
{
    text_format(text, "def %s(function, out", kernel);
    for (int i = 0; i < operation->count; i++)
        text_format(text, ", a%d", i);
    text_add(text, "):\n");
}

/* Drops the axes along which the view repeats, and subscripts the rest. */
static void write_element(struct text *text, struct layout *layout)
{
    int kept = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (!layout->strides[axis])
            continue;
        text_format(text, "%si%d", kept ? ", " : "[", axis);
        layout->shape[kept] = layout->shape[axis];
        layout->strides[kept++] = layout->strides[axis];
    }
    text_add(text, kept ? "]" : "[0]");
    *layout = kept ? *layout : (struct layout){layout->element_size, 1, {1}, {1}};
    layout->rank = kept ? kept : 1;
}

static void write_call(struct text *text, struct operation *operation)
{
    text_add(text, "function(");
    for (int i = 0; i < operation->count; i++) {
        struct input *input = &operation->inputs[i];
        text_format(text, "%s%s%s", i ? ", " : "", input->name ? input->name : "", input->name ? "=" : "");
        text_format(text, input->is_output ? "out" : "a%d", i);
        if (input->view.memory)
            write_element(text, &input->view.layout);
    }
    text_add(text, ")");
}

static krn_grid write_indices(struct text *text, const struct layout *out)
{
    int last = out->rank - 1;
    bool is_direct = out->rank <= 3 && out->shape[last] >= SHORTEST_ROW;
    for (int axis = 0; axis < last; axis++)
        is_direct &= out->shape[axis] <= LONGEST_GRID_AXIS;
    if (is_direct) {
        for (int axis = last; axis >= 0; axis--)
            text_format(text, "%si%d", axis == last ? "    " : ", ", axis);
        text_format(text, " = grid(%d)\n", out->rank);
        return krn_threads_3d(out->shape[last], last > 0 ? out->shape[last - 1] : 1, last > 1 ? out->shape[0] : 1);
    }
    text_format(text, "    rest%d = grid(1)\n", last);
    for (int axis = last; axis > 0; axis--)
        text_format(text, "    rest%d, i%d = rest%d // out.shape[%d], rest%d %% out.shape[%d]\n", axis - 1, axis, axis,
                    axis, axis, axis);
    text_add(text, "    i0 = rest0\n");
    return krn_threads(layout_bytes(out) / out->element_size);
}

static struct launch_order order_of(struct operation *operation, const struct text *text, const char *kernel,
                                    krn_grid grid)
{
    return (struct launch_order){operation->device,
                                 operation->module,
                                 text_string(text),
                                 kernel,
                                 grid,
                                 operation->args,
                                 LEADING + (size_t)operation->count};
}

static krn_type result_type(struct operation *operation, krn_error **error)
{
    struct text text = {.arena = &operation->arena};
    struct layout *kept = NEW_ARRAY(&operation->arena, struct layout, operation->count);
    for (int i = 0; i < operation->count; i++) {
        kept[i] = operation->inputs[i].view.layout;
        operation->inputs[i].view.layout.rank = 0;
    }
    write_head(&text, operation, "elementwise");
    text_add(&text, "    _result(");
    write_call(&text, operation);
    text_add(&text, ")\n");
    operation->args[1] = krn_expression("None");
    struct launch_order order = order_of(operation, &text, "elementwise", krn_threads(1));
    krn_type type = operation_result_type(&order, error);
    for (int i = 0; i < operation->count; i++)
        operation->inputs[i].view.layout = kept[i];
    return type;
}

static krn_status launch(struct operation *operation, krn_error **error)
{
    struct layout *layouts[1 + MOST_INPUTS] = {&operation->out.layout};
    int count = 1;
    for (int i = 0; i < operation->count; i++)
        if (operation->inputs[i].view.memory)
            layouts[count++] = &operation->inputs[i].view.layout;
    layouts_simplify(layouts, count);
    struct text text = {.arena = &operation->arena};
    write_head(&text, operation, "elementwise");
    krn_grid grid = write_indices(&text, layouts[0]);
    text_add(&text, "    out");
    write_element(&text, layouts[0]);
    text_add(&text, " = ");
    write_call(&text, operation);
    text_add(&text, "\n");
    operation->args[1] = krn_array_arg(&operation->out);
    struct launch_order order = order_of(operation, &text, "elementwise", grid);
    return launch_once(&order, false, error);
}

/* ---- The whole operation ---- */

static bool take_output(struct operation *operation, krn_array *out, krn_error **error)
{
    if (out) {
        operation->out = *out;
        return operation_admits(operation->device, out, operation->function ? "output" : "target", true, error) &&
               broadcast_inputs(operation, &out->layout, error);
    }
    struct layout shape = common_shape(operation);
    krn_type type = broadcast_inputs(operation, &shape, error) ? result_type(operation, error) : TYPE_NONE;
    operation->made = type ? array_new_like(operation->device, NULL, type, shape.rank, shape.shape, error) : NULL;
    if (operation->made)
        operation->out = *operation->made;
    return operation->made;
}

/* Each failure leaves an error. */
static void operate(struct operation *operation, const krn_arg *args, krn_array *out, krn_error **error)
{
    operation->args[0] = krn_expression(operation->function ? operation->function : "lambda value: value");
    for (int i = 0; i < operation->count; i++)
        if (take_input(operation, i, &args[i], error) != KRN_OK)
            return;
    if (!take_output(operation, out, error) || !layout_bytes(&operation->out.layout))
        return;
    for (int i = 0; i < operation->count; i++)
        if (!separate_input(operation, &operation->inputs[i], error))
            return;
    bool is_done = !operation->function && operation->inputs[0].is_output;
    if (!operation->function && !is_done && operation->inputs[0].view.memory)
        operation_transfer(operation->device, &operation->out, &operation->inputs[0].view, &is_done, error);
    if (!is_done)
        launch(operation, error);
}

static void attempt(struct operation *operation, const krn_arg *args, krn_array *out, krn_error **error)
{
    if (setjmp(*operation->arena.escape))
        error_out_of_memory(error);
    else
        operate(operation, args, out, error);
}

/* With no function, it copies. */
static krn_status apply(krn_device *device, krn_module *module, const char *function, const krn_arg *args, int count,
                        krn_array **out, krn_error **error)
{
    jmp_buf escape;
    alignas(max_align_t) char stack[2048];
    krn_error *failure = NULL;
    struct operation operation = {.arena = {.next = stack, .end = stack + sizeof stack, .escape = &escape},
                                  .device = device,
                                  .module = operation_module(device, module, &failure),
                                  .function = function,
                                  .count = count};
    if (!failure)
        attempt(&operation, args, *out, &failure);
    for (int i = 0; i < count; i++)
        krn_array_free(operation.inputs[i].held);
    if (failure)
        krn_array_free(operation.made);
    else if (operation.made)
        *out = operation.made;
    arena_free(&operation.arena);
    return failure_hand_over(failure, error);
}

krn_status krn_elementwise(krn_device *device, krn_module *module, const char *function, const krn_arg *args,
                           size_t count, krn_array **out, krn_error **error)
{
    if (!failure_admits(device, "device", error) || !failure_admits(function, "function", error) ||
        !failure_admits(out, "place for the output", error) ||
        (count && !failure_admits(args, "list of arguments", error)))
        return failure_refusal(error);
    if (count > MOST_INPUTS)
        return error_set(error, KRN_ERROR_ARGUMENT, "an elementwise function takes at most %d arguments, not %zu",
                         MOST_INPUTS, count);
    return apply(device, module, function, args, (int)count, out, error);
}

krn_status krn_assign(krn_device *device, krn_array *target, krn_arg source, krn_error **error)
{
    if (!failure_admits(device, "device", error) || !failure_admits(target, "target", error))
        return failure_refusal(error);
    source.name = NULL;
    return apply(device, NULL, NULL, &source, 1, &target, error);
}
