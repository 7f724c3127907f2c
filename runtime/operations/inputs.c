#include "runtime/operations/inputs.h"

#include <string.h>

#include "runtime/launches/argument.h"

krn_status inputs_take(struct operation *operation, int index, const krn_arg *arg, krn_error **error)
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
    if (!problem && argument_is_by_value(&argument))
        problem = "is a struct or a vector, where an array operation takes a number or an array";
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
    if (arg->kind == KRN_ARG_HOST && !(input->held = operation_wrap_host(arg, error)))
        return KRN_ERROR_MEMORY;
    input->view = *(input->held ? input->held : arg->as.array);
    operation->args[LEADING + index] = krn_array_arg(&input->view);
    return operation_admits(operation->device, &input->view, input->what, false, error) ? KRN_OK : KRN_ERROR_ARGUMENT;
}

struct layout inputs_common_shape(const struct operation *operation)
{
    struct layout common = {0};
    /* It starts from one input's shape, so that an error names a shape that the caller knows. */
    for (const struct input *input = operation->inputs; input < operation->inputs + operation->count; input++) {
        if (input->view.layout.rank > common.rank) {
            common.rank = input->view.layout.rank;
            memcpy(common.shape, input->view.layout.shape, sizeof *common.shape * (size_t)common.rank);
        }
    }
    for (int axis = 0; axis < common.rank; axis++) {
        for (int i = 0; i < operation->count && common.shape[axis] == 1; i++) {
            const struct layout *own = &operation->inputs[i].view.layout;
            common.shape[axis] = axis < common.rank - own->rank ? 1 : own->shape[axis - (common.rank - own->rank)];
        }
    }
    return common;
}

bool inputs_broadcast(struct operation *operation, const struct layout *shape, krn_error **error)
{
    for (struct input *input = operation->inputs; input < operation->inputs + operation->count; input++)
        if (input->view.memory && !layout_broadcast(&input->view.layout, shape,
                                                    arena_format(&operation->arena, "the %s", input->what), error))
            return false;
    return true;
}

void inputs_write_head(struct text *text, const struct operation *operation, const char *kernel)
{
    text_format(text, "def %s(function, out", kernel);
    for (int i = 0; i < operation->count; i++)
        text_format(text, ", a%d", i);
    text_add(text, "):\n");
}

void inputs_write_element(struct text *text, struct layout *layout)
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

void inputs_write_call(struct text *text, struct operation *operation)
{
    text_add(text, "function(");
    for (int i = 0; i < operation->count; i++) {
        struct input *input = &operation->inputs[i];
        text_format(text, "%s%s%s", i ? ", " : "", input->name ? input->name : "", input->name ? "=" : "");
        text_format(text, input->is_output ? "out" : "a%d", i);
        if (input->view.memory)
            inputs_write_element(text, &input->view.layout);
    }
    text_add(text, ")");
}

struct launch_order inputs_order(struct operation *operation, const struct text *text, const char *kernel,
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

krn_type inputs_result_type(struct operation *operation, krn_error **error)
{
    struct text text = {.arena = &operation->arena};
    struct layout *kept = NEW_ARRAY(&operation->arena, struct layout, operation->count);
    for (int i = 0; i < operation->count; i++) {
        kept[i] = operation->inputs[i].view.layout;
        operation->inputs[i].view.layout.rank = 0;
    }
    inputs_write_head(&text, operation, "elementwise");
    text_add(&text, "    _result(");
    inputs_write_call(&text, operation);
    text_add(&text, ")\n");
    operation->args[1] = krn_expression("None");
    struct launch_order order = inputs_order(operation, &text, "elementwise", krn_threads(1));
    krn_type type = operation_result_type(&order, error);
    for (int i = 0; i < operation->count; i++)
        operation->inputs[i].view.layout = kept[i];
    return type;
}
