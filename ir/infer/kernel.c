/* Inference of a whole kernel. */
#include "ir/infer/inference.h"

static bool infer_once(struct inference *inference, const struct found_kernel *found, const struct node *node)
{
    struct kernel *kernel = inference->kernel;
    const struct marks *marks = &found->function->marks;
    const char *dot = strrchr(found->name, '.');
    kernel->entry = NEW(kernel->arena, struct function);
    *kernel->entry = (struct function){.name = dot ? dot + 1 : found->name, .position = node->position};
    inference->block = &kernel->entry->body;
    inference->position = node->position;

    struct call call = {.position = node->position, .name = found->name, .count = kernel->argument_count};
    call.values = NEW_ARRAY(kernel->arena, struct value *, call.count);
    call.names = NEW_ARRAY(kernel->arena, const char *, call.count);
    for (int i = 0; i < call.count; i++) {
        call.names[i] = kernel->given[i].name;
        call.values[i] = argument_value(inference, i, kernel->uses[i].parameter);
    }
    struct activation activation = {.name = found->name, .node = node, .site = found->function->closure};
    activation_enter(inference, &activation);
    struct value **values = call_match(inference, &call);
    if (marks->signatures && !inference->errors)
        call_apply_signature(inference, marks->signatures, values, node->position);
    const struct node *parameters = node_child(node, 0);
    for (int i = 0; i < parameters->children.count; i++) {
        const struct node *parameter = node_child(parameters, i);
        values[i] = call_apply_annotation(inference, parameter, values[i], node->position);
        if (parameter->text)
            infer_set(inference, activation_slot(&activation, parameter->text), values[i]);
    }
    if (!inference->errors)
        infer_statement(inference, node_child(node, 2));
    if (!inference->errors && !inference->restart)
        infer_size_rules(inference, marks, values);
    inference->activation = NULL;
    PUSH(kernel->arena, kernel->functions, kernel->entry);
    return !inference->errors;
}

bool infer_kernel(struct kernel *kernel, struct frontend *frontend, const struct found_kernel *found)
{
    const struct node *node = function_syntax(frontend, found->function);
    if (!node || !function_header(frontend, found->function) || !arguments_prepare(kernel, frontend, found))
        return false;
    const struct marks *marks = &found->function->marks;
    kernel->fast_math = marks->fast_math;
    kernel->max_registers = marks->max_registers;
    struct kernel before = *kernel;
    int reported = kernel->report->items.count;
    for (;;) {
        struct inference inference = {
            .arena = kernel->arena,
            .kernel = kernel,
            .frontend = frontend,
            .dialect = marks->dialect,
            .numba_floats = marks->dialect == DIALECT_NUMBA && !kernel->settings->float32,
            /* Vector lanes on a CPU cannot pass through a scalar function. */
            .inlines_all = kernel->request->target->is_cpu && kernel->request->purpose == PURPOSE_LAUNCH &&
                           kernel->settings->remap != REMAP_NEVER,
        };
        bool valid = infer_once(&inference, found, node);
        if (!inference.restart)
            return valid && !report_status(kernel->report) && collectives_place(&inference);
        *kernel = before;
        kernel->report->items.count = reported;
    }
}
