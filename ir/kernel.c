/* What a kernel gathers as it is compiled: variables, memories, assumptions and explanations. */
#include "ir/ir.h"

struct variable *ir_variable(struct kernel *kernel, const char *name, krn_type type, enum variable_role role)
{
    struct variable *variable = NEW(kernel->arena, struct variable);
    *variable = (struct variable){.name = name,
                                  .type = type,
                                  .role = role,
                                  .id = kernel->variables.count,
                                  .range = interval_of_type(type),
                                  .limit = interval_of_type(type)};
    PUSH(kernel->arena, kernel->variables, variable);
    return variable;
}

struct variable *ir_variable_like(struct kernel *kernel, const struct variable *model, const char *name)
{
    struct variable *variable = ir_variable(kernel, name, model->type, model->role);
    variable->width = model->width;
    variable->limit = model->limit;
    variable->whole = name == model->name ? model->whole : NULL;
    variable->place = model->place;
    variable->is_argument = model->is_argument;
    variable->adds_in_any_order = model->adds_in_any_order;
    return variable;
}

struct memory *ir_memory(struct kernel *kernel, const char *name, enum space space, krn_type type, int64_t length)
{
    struct memory *memory = NEW(kernel->arena, struct memory);
    *memory = (struct memory){.name = name, .space = space, .type = type, .length = length, .argument = -1};
    memory->id = kernel->memories.count;
    memory->exclusive = space != SPACE_GLOBAL && space != SPACE_DYNAMIC_SHARED;
    PUSH(kernel->arena, kernel->memories, memory);
    return memory;
}

struct variable *ir_grid_parameter(struct kernel *kernel, int fact)
{
    static const char *const names[] = {"threads_x", "threads_y", "threads_z",   "block_x",
                                        "block_y",   "block_z",   "shared_bytes"};
    for (int i = 0; i < kernel->entry->parameters.count; i++)
        if (kernel->entry->parameters.items[i]->fact == fact)
            return kernel->entry->parameters.items[i];
    struct variable *parameter = ir_variable(kernel, names[fact], KRN_INT64, VARIABLE_PARAMETER);
    parameter->source = SOURCE_GRID;
    parameter->fact = fact;
    PUSH(kernel->arena, kernel->entry->parameters, parameter);
    return parameter;
}

/* Valid until the next question. */
static struct assumption *ask(struct kernel *kernel, enum question question, int fact, int64_t number)
{
    struct assumption assumption = {.question = question, .fact = fact, .number = number};
    for (int i = 0; i < kernel->assumptions.count; i++)
        if (question_is_same(&kernel->assumptions.items[i], &assumption))
            return &kernel->assumptions.items[i];
    assumption.answer = question_answer(&assumption, kernel->facts, kernel->uses, kernel->argument_count);
    if (kernel->request->samples == SAMPLES_UNALIGNED && (question == QUESTION_MULTIPLE || question == QUESTION_WHOLE))
        assumption.answer = false;
    PUSH(kernel->arena, kernel->assumptions, assumption);
    return &kernel->assumptions.items[kernel->assumptions.count - 1];
}

static bool require_answer(struct assumption *assumption, bool wanted)
{
    assumption->is_required |= assumption->answer == wanted;
    return assumption->answer == wanted;
}

bool kernel_require(struct kernel *kernel, enum question question, int fact, int64_t number)
{
    return require_answer(ask(kernel, question, fact, number), true);
}

bool kernel_require_not(struct kernel *kernel, enum question question, int fact, int64_t number)
{
    return require_answer(ask(kernel, question, fact, number), false);
}

bool kernel_prefer(struct kernel *kernel, enum question question, int fact, int64_t number)
{
    return ask(kernel, question, fact, number)->answer;
}

int64_t kernel_threads(const struct kernel *kernel, int axis)
{
    const int64_t *sides = kernel->sides;
    int last = sides[1] ? 2 : 1;
    if (!sides[0])
        return kernel->facts[FACT_SIZE + axis];
    if (axis != last)
        return axis < last ? sides[axis] : kernel->facts[FACT_SIZE + axis];
    return (kernel->facts[FACT_SIZE] - 1) / (sides[0] * (sides[1] ? sides[1] : 1)) + 1;
}

bool kernel_has_made_up(const struct kernel *kernel, int fact)
{
    for (int i = 0; kernel->request->samples && i < kernel->argument_count; i++)
        if (fact >= kernel->uses[i].fact && fact < kernel->uses[i].fact + argument_fact_count(&kernel->given[i]))
            return kernel->given[i].is_sample;
    return false;
}

int64_t kernel_fix(struct kernel *kernel, int fact)
{
    kernel_require(kernel, QUESTION_EQUALS, fact, kernel->facts[fact]);
    return kernel->facts[fact];
}

void kernel_explain(struct kernel *kernel, struct position position, const char *rewrite, bool made, const char *format,
                    ...)
{
    if (!kernel->settings->explain || kernel->is_trial)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_format_list(kernel->arena, format, arguments);
    va_end(arguments);
    int line = position_origin(position.source ? position : kernel->entry->position).line;
    const char *text =
        arena_format(kernel->arena, "line %d: %s: %s: %s", line, rewrite, made ? "made" : "not made", reason);
    for (int i = 0; i < kernel->explanations.count; i++)
        if (text_equal(kernel->explanations.items[i], text))
            return;
    PUSH(kernel->arena, kernel->explanations, text);
}
