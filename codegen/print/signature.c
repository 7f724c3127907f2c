/* The parameters of the emitted kernel. */
#include "codegen/print/printer.h"

void signature_add(struct printer *printer, struct signature *signature, struct parameter parameter,
                   const char *declaration, const char *remark)
{
    PUSH(printer->arena, signature->parameters, parameter);
    PUSH(printer->arena, signature->declarations, declaration);
    PUSH(printer->arena, signature->remarks, remark);
}

const char *signature_declare_value(struct printer *printer, const struct variable *variable)
{
    printer->variable_names[variable->id] = names_claim(printer, variable->name, false);
    return arena_format(printer->arena, "%s %s", type_spelling(printer, variable->type, 0),
                        printer->variable_names[variable->id]);
}

static void add_pointer(struct printer *printer, struct signature *signature, const struct memory *memory)
{
    const struct kernel *kernel = printer->kernel;
    const char *name = printer->memory_names[memory->id] = names_claim(printer, memory->name, false);
    const char *declaration =
        arena_format(printer->arena, "%s%s%s *%s%s", printer->dialect->spaces[SPACE_GLOBAL],
                     memory->stores || memory->atomics ? "" : "const ", memory_spelling(printer, memory, NULL),
                     memory->restricted ? printer->dialect->restrict_word : "", name);
    struct parameter parameter = {.kind = PARAMETER_DATA,
                                  .data = memory->data,
                                  .data_size = (size_t)memory->length * krn_type_size(memory->type)};
    if (!memory->data)
        parameter = (struct parameter){.kind = PARAMETER_ARRAY,
                                       .fact = kernel->uses[memory->argument].fact +
                                               (printer->is_cuda ? ARRAY_OFFSET : ARRAY_BUFFER)};
    signature_add(printer, signature, parameter, declaration,
                  arena_format(printer->arena, "%s: %s", name,
                               memory->data ? "a constant table" : kernel->arguments[memory->argument].description));
}

static void add_state(struct printer *printer, struct signature *signature)
{
    const struct memory *state = printer->kernel->state;
    const char *name = printer->memory_names[state->id] = names_claim(printer, state->name, false);
    for (int i = 0; i < printer->kernel->memories.count; i++)
        if (printer->kernel->memories.items[i]->is_in_state)
            printer->memory_names[i] = name;
    signature_add(printer, signature, (struct parameter){.kind = PARAMETER_STATE},
                  arena_format(printer->arena, "__global uchar *%s", name),
                  arena_format(printer->arena, "%s: what the threads keep across a grid barrier", name));
}

static const char *value_remark(struct printer *printer, const struct variable *value, const struct argument_use *use)
{
    const char *name = printer->variable_names[value->id], *owner = use ? use->parameter : "";
    int axis = use ? value->fact - use->fact - ARRAY_SHAPE : value->fact - FACT_SIZE;
    if (value->source == SOURCE_EXTENT)
        return arena_format(printer->arena, "%s: %s.shape[%d]", name, owner, axis);
    if (value->source == SOURCE_STRIDE && use)
        return arena_format(printer->arena, "%s: the stride of axis %d of %s, in elements", name, axis - use->rank,
                            owner);
    if (value->source == SOURCE_OFFSET)
        return arena_format(printer->arena, "%s: where %s starts in its buffer, in elements", name, owner);
    if (value->source == SOURCE_GRID)
        return arena_format(printer->arena, "%s: %s", name,
                            value->fact == FACT_SHARED  ? "of dynamic shared memory"
                            : value->fact >= FACT_BLOCK ? "a side of the source's block"
                                                        : "the launch's size");
    return NULL;
}

/* `use` is NULL for those of the grid. */
static void add_values(struct printer *printer, struct signature *signature, const struct argument_use *use,
                       int first_fact, int end_fact)
{
    const struct function *entry = printer->kernel->entry;
    for (int i = 0; i < entry->parameters.count; i++) {
        const struct variable *value = entry->parameters.items[i];
        if (!value->reads || value->fact < first_fact || value->fact >= end_fact)
            continue;
        const char *declaration = signature_declare_value(printer, value);
        signature_add(printer, signature,
                      (struct parameter){
                          .kind = PARAMETER_VALUE, .type = value->type, .fact = value->fact, .divisor = value->divisor},
                      declaration, value_remark(printer, value, use));
    }
}

struct signature signature_of_kernel(struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    struct signature signature = {0};
    for (int i = 0; i < kernel->argument_count; i++) {
        const struct argument_use *use = &kernel->uses[i];
        if (kernel->arguments[i].memory && memory_is_used(kernel->arguments[i].memory))
            add_pointer(printer, &signature, kernel->arguments[i].memory);
        add_values(printer, &signature, use, use->fact, use->fact + argument_fact_count(&kernel->given[i]));
    }
    add_values(printer, &signature, NULL, 0, FACT_ARGUMENTS);
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (memory->space == SPACE_GLOBAL && memory->data)
            add_pointer(printer, &signature, memory);
    }
    if (kernel->state)
        add_state(printer, &signature);
    return signature;
}
