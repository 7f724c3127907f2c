/* Applies a function to each element. The kernel's text is written for the arrays' layouts, with as few axes as they
 * allow, so that remapping can make the most of it. */
#include <stdalign.h>
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/operations/inputs.h"

/* ---- The inputs ---- */

/* An input that the output overlaps in any other way than element for element is copied first. */
static bool separate_input(struct operation *operation, struct input *input, krn_error **error)
{
    input->is_output = input->view.memory && views_are_same(&input->view, &operation->out);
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

static krn_status launch(struct operation *operation, krn_error **error)
{
    struct layout *layouts[1 + MOST_INPUTS] = {&operation->out.layout};
    int count = 1;
    for (int i = 0; i < operation->count; i++)
        if (operation->inputs[i].view.memory)
            layouts[count++] = &operation->inputs[i].view.layout;
    layouts_simplify(layouts, count);
    struct text text = {.arena = &operation->arena};
    inputs_write_head(&text, operation, "elementwise");
    krn_grid grid = write_indices(&text, layouts[0]);
    /* A 16-bit float is loaded as a float32, which would change the payload of a NaN. */
    const struct memory *source = operation->function ? NULL : operation->inputs[0].view.memory;
    if (source && type_is_half(source->type) && operation->out.memory->type == source->type)
        text_add(&text, "    out, a0 = _bits(out), _bits(a0)\n");
    text_add(&text, "    out");
    inputs_write_element(&text, layouts[0]);
    text_add(&text, " = ");
    inputs_write_call(&text, operation);
    text_add(&text, "\n");
    operation->args[1] = krn_array_arg(&operation->out);
    struct launch_order order = inputs_order(operation, &text, "elementwise", grid);
    return launch_once(&order, false, error);
}

/* A tape follows no value to or from the host, however the copy is made. */
static void transfer_by_kernel(struct operation *operation, krn_error **error)
{
    krn_device *device = operation->device;
    bool is_recorded = tape_recording(device) && !recording_graph(device);
    if (is_recorded && tape_before_write(device, &operation->out, error) != KRN_OK)
        return;
    krn_tape *tape = is_recorded ? tape_pause(device) : NULL;
    krn_status status = launch(operation, error);
    tape_resume(tape);
    tape_after_work(device, status, error);
}

/* ---- The whole operation ---- */

static bool take_output(struct operation *operation, krn_array *out, krn_error **error)
{
    if (out) {
        operation->out = *out;
        return operation_admits(operation->device, out, operation->function ? "output" : "target", true, error) &&
               inputs_broadcast(operation, &out->layout, error);
    }
    struct layout shape = inputs_common_shape(operation);
    krn_type type = inputs_broadcast(operation, &shape, error) ? inputs_result_type(operation, error) : TYPE_NONE;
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
        if (inputs_take(operation, i, &args[i], error) != KRN_OK)
            return;
    if (!take_output(operation, out, error) || !layout_bytes(&operation->out.layout))
        return;
    for (int i = 0; i < operation->count; i++)
        if (!separate_input(operation, &operation->inputs[i], error))
            return;
    bool is_done = !operation->function && operation->inputs[0].is_output;
    if (!operation->function && !is_done && operation->inputs[0].view.memory)
        operation_transfer(operation->device, &operation->out, &operation->inputs[0].view, &is_done, error);
    const struct memory *source = operation->function ? NULL : operation->inputs[0].view.memory;
    if (!is_done && source && (source->host || operation->out.memory->host))
        transfer_by_kernel(operation, error);
    else if (!is_done)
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
