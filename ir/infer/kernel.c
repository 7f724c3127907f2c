/* Inference of a whole kernel. */
#include "ir/checks/checks.h"
#include "ir/infer/arrays/arrays.h"

static bool infer_once(struct inference *inference, const struct found_kernel *found, const struct node *node)
{
    struct kernel *kernel = inference->kernel;
    const struct marks *marks = &found->function->marks;
    const char *dot = strrchr(found->name, '.');
    kernel->entry = NEW(kernel->arena, struct function);
    *kernel->entry = (struct function){.name = dot ? dot + 1 : found->name, .position = node->position};
    inference->block = &kernel->entry->body;
    inference->position = node->position;
    serials_begin(inference);
    if (inference->frontend->watcher)
        inference->frontend->watcher->starts(inference->frontend->watcher);

    struct call call = {.position = node->position, .name = found->name, .count = kernel->argument_count};
    call.values = NEW_ARRAY(kernel->arena, struct value *, call.count);
    call.names = NEW_ARRAY(kernel->arena, const char *, call.count);
    for (int i = 0; i < call.count; i++) {
        call.names[i] = kernel->given[i].name;
        call.values[i] = argument_value(inference, i, kernel->uses[i].parameter);
    }
    struct activation activation = {
        .name = found->name, .node = node, .site = frontend_body_site(inference->frontend, found->function)};
    activation_enter(inference, &activation);
    const struct node *parameters = node_child(node, 0);
    struct value **given = call_match(inference, &call), **values = given;
    if (marks->signatures && !inference->errors)
        values = loose_signature_apply(inference, marks->signatures, given, parameters->children.count);
    if (marks->signatures && !inference->errors)
        call_apply_signature(inference, marks->signatures, values, node->position);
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
    PUSH(kernel->arena, kernel->functions, kernel->entry);
    if (!inference->errors && !inference->restart)
        loose_signature_check(inference, parameters, given, values);
    inference->activation = NULL;
    if (!inference->errors && !inference->restart)
        copies_check(inference);
    if (!inference->errors && !inference->restart)
        lessons_confirm_disjoint(inference);
    return !inference->errors;
}

/* Where only an argument's type is known, a short extent of it takes each of these until one fits. The last is for the
 * sake of its errors. */
static const int guesses[] = {3, 2, 4, 3};

static void note_guess(const struct inference *inference, struct position position)
{
    report_add(inference->kernel->report, KRN_OK, position, "state it in the type, as in float32[:, 3]",
               arena_format(inference->arena, "%s sizes a small array, and is taken to be %d", inference->guessed,
                            inference->lessons->guess));
}

/* A thread may skip a call of block.sum or its kin. */
static bool is_collective(const struct stmt *stmt, void *state)
{
    const struct inference *inference = state;
    for (int i = 0; i < inference->collectives.count; i++)
        if (inference->collectives.items[i].marker == stmt)
            return true;
    return false;
}

bool infer_kernel(struct kernel *kernel, struct frontend *frontend, const struct found_kernel *found)
{
    const struct node *node = function_syntax(frontend, found->function);
    if (!node || !function_header(frontend, found->function) || !arguments_prepare(kernel, frontend, found))
        return false;
    const struct marks *marks = &found->function->marks;
    kernel->fast_math = marks->fast_math;
    kernel->has_lines = marks->lineinfo || kernel->settings->lineinfo;
    if (kernel->has_lines)
        kernel->folder = frontend->loader.ask(frontend->loader.state, PATH_REAL, ".");
    kernel->max_registers = marks->max_registers;
    struct kernel before = *kernel;
    int reported = kernel->report->items.count;
    struct lessons lessons = {0};
    for (size_t tried = 0;;) {
        lessons.guess = guesses[tried];
        struct inference inference = {
            .arena = kernel->arena,
            .kernel = kernel,
            .frontend = frontend,
            .lessons = &lessons,
            .copies = 1,
            .dialect = marks->dialect,
            .numba_floats = marks->dialect == DIALECT_NUMBA && !kernel->settings->float32,
            /* Neither a derivative nor a CPU's vector lanes can pass through a scalar function. */
            .inlines_all =
                kernel->derivation || (kernel->request->target->is_cpu && kernel->request->purpose == PURPOSE_LAUNCH &&
                                       kernel->settings->remap != REMAP_NEVER),
        };
        bool valid = infer_once(&inference, found, node);
        bool guesses_again = !valid && !inference.restart && inference.guessed && ++tried < COUNT_OF(guesses);
        if (!inference.restart && !guesses_again) {
            if (inference.guessed)
                note_guess(&inference, node->position);
            if (valid && kernel->request->target->finds_races && !kernel->request->driver && !kernel->derivation)
                check_barriers(kernel, is_collective, &inference);
            return valid && !report_status(kernel->report) && collectives_place(&inference);
        }
        lessons_take_effect(&inference);
        *kernel = before;
        kernel->report->items.count = reported;
    }
}
