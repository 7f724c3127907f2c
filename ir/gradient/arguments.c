/* The arguments that a derivative has after the source's, in the order that ir/derivation.h gives. Where the request
 * lacks them, as for a plan or for output that is only read, they are made up. */
#include "ir/gradient/gradient.h"

enum { SAMPLE_LENGTH = 1 << 20 };

#define GROW(arena, items, count, more) \
    ((items) = memcpy(arena_allocate(arena, sizeof *(items) * (size_t)((count) + (more))), items, \
                      sizeof *(items) * (size_t)(count)))

/* NULL if the request ends before that argument. */
static const int64_t *requested_facts(const struct deriver *deriver, int index, const struct argument *wanted)
{
    const struct request *request = deriver->kernel->derived_request;
    if (index >= request->argument_count || deriver->kernel->derivation->count < 0)
        return NULL;
    const struct argument *given = &request->arguments[index];
    if (given->kind != wanted->kind || given->type != wanted->type || given->rank != wanted->rank)
        report_fatal(deriver->kernel->report, deriver->kernel->entry->position, NULL,
                     "argument %d does not suit this derivative of '%s'", index + 1, deriver->kernel->entry->name);
    const int64_t *facts = request->facts + FACT_ARGUMENTS;
    for (int i = 0; i < index; i++)
        facts += argument_fact_count(&request->arguments[i]);
    return facts;
}

/* Gives its index. `sample` has the facts to make up. */
static int add_argument(struct deriver *deriver, struct argument argument, struct argument_use use,
                        const int64_t *sample)
{
    struct kernel *kernel = deriver->kernel;
    int index = kernel->argument_count, count = argument_fact_count(&argument);
    const int64_t *facts = requested_facts(deriver, index, &argument);
    GROW(deriver->arena, kernel->given, index, 1);
    GROW(deriver->arena, kernel->uses, index, 1);
    GROW(deriver->arena, kernel->arguments, index, 1);
    GROW(deriver->arena, kernel->facts, kernel->fact_count, count);
    int64_t *own = memcpy(kernel->facts + kernel->fact_count, facts ? facts : sample, sizeof *own * (size_t)count);
    if (!facts && argument.kind == ARGUMENT_ARRAY) {
        bool is_cuda = kernel->request->target->language == LANGUAGE_CUDA;
        own[is_cuda ? ARRAY_OFFSET : ARRAY_BUFFER] = (int64_t)(index + 1) << 50;
    }
    argument.name = use.parameter;
    use.fact = kernel->fact_count;
    use.read = use.written = false;
    kernel->given[index] = argument;
    kernel->uses[index] = use;
    kernel->fact_count += count;
    return kernel->argument_count++;
}

static struct variable *add_parameter(const struct deriver *deriver, int index, const char *suffix, int source,
                                      int fact)
{
    struct kernel *kernel = deriver->kernel;
    const struct argument_use *use = &kernel->uses[index];
    struct variable *parameter = ir_variable(kernel, arena_format(deriver->arena, "%s%s", use->parameter, suffix),
                                             KRN_INT64, VARIABLE_PARAMETER);
    parameter->source = source;
    parameter->fact = use->fact + fact;
    PUSH(deriver->arena, kernel->entry->parameters, parameter);
    return parameter;
}

static struct memory *add_memory(const struct deriver *deriver, int index, krn_type unit, int vector_width)
{
    struct kernel *kernel = deriver->kernel;
    struct kernel_argument *argument = &kernel->arguments[index];
    int rank = kernel->uses[index].rank;
    argument->memory = ir_memory(kernel, kernel->uses[index].parameter, SPACE_GLOBAL, unit, 0);
    argument->memory->argument = index;
    argument->vector_width = vector_width;
    if (kernel->request->target->language == LANGUAGE_OPENCL) {
        argument->offset = add_parameter(deriver, index, ".offset", SOURCE_OFFSET, ARRAY_OFFSET);
        argument->offset->divisor = type_size(unit);
    }
    for (int axis = 0; axis < rank - (vector_width > 0); axis++) {
        argument->shape[axis] = add_parameter(deriver, index, arena_format(deriver->arena, ".shape%d", axis),
                                              SOURCE_EXTENT, ARRAY_SHAPE + axis);
        argument->strides[axis] = add_parameter(deriver, index, arena_format(deriver->arena, ".stride%d", axis),
                                                SOURCE_STRIDE, ARRAY_SHAPE + rank + axis);
    }
    return argument->memory;
}

static struct memory *add_line(struct deriver *deriver, const char *name, krn_type type, int64_t length,
                               const char *description)
{
    struct argument argument = {.kind = ARGUMENT_ARRAY, .type = type, .rank = 1};
    struct argument_use use = {
        .parameter = name, .is_array = true, .rank = 1, .element_size = type_size(type), .units = 1};
    int index = add_argument(deriver, argument, use, (int64_t[]){0, 0, length, 1});
    deriver->kernel->arguments[index].description = description;
    return add_memory(deriver, index, type, 0);
}

struct memory *arguments_add_scratch(struct deriver *deriver, const char *name, krn_type type)
{
    PUSH(deriver->arena, deriver->scratch_types, type);
    struct memory *scratch = add_line(deriver, name, type, SAMPLE_LENGTH, "passed between the adjoint's parts");
    scratch->exclusive = true;
    return scratch;
}

static void add_shadow(struct deriver *deriver, int source)
{
    struct kernel *kernel = deriver->kernel;
    struct arena *arena = deriver->arena;
    struct argument given = kernel->given[source];
    struct argument_use use = kernel->uses[source];
    const char *role = deriver->derivation->is_reverse ? "adjoint" : "tangent";
    const char *description = arena_format(arena, "the %s of %s", role, use.parameter);
    use.parameter = arena_format(arena, "%s.%s", deriver->derivation->is_reverse ? "d" : "t", use.parameter);
    if (!kernel->arguments[source].memory) {
        krn_type type = kernel->request->target->has_float64 ? KRN_FLOAT64 : KRN_FLOAT32;
        deriver->number_shadows[source] =
            add_line(deriver, use.parameter, type, argument_fact_count(&given), description);
        return;
    }
    struct derived_memory *memory = derived(deriver, kernel->arguments[source].memory);
    krn_type unit = kernel->arguments[source].memory->type;
    if (memory->flags & DERIVE_WIDE) {
        given.type = unit = KRN_FLOAT32;
        use.element_size = type_size(unit);
    }
    int index = add_argument(deriver, given, use, kernel->facts + use.fact);
    const struct kernel_argument *original = &kernel->arguments[source];
    kernel->arguments[index].description = description;
    memory->shadow = add_memory(deriver, index, unit, original->vector_width);
    memory->shift = !original->offset
                        ? expr_int64(arena, 0)
                        : expr_address(arena, OP_SUBTRACT, expr_variable(arena, kernel->arguments[index].offset),
                                       expr_variable(arena, original->offset));
}

static void add_grid(struct deriver *deriver)
{
    static const char *const names[] = {"size_x", "size_y", "size_z", "block_x", "block_y", "block_z", "shared_bytes"};
    const struct kernel *kernel = deriver->kernel;
    int64_t *samples = arena_copy(deriver->arena, kernel->facts, sizeof *samples * (size_t)kernel->fact_count);
    size_rules_apply(&kernel->plan.rules, kernel->request->target, samples);
    for (int fact = 0; fact < FACT_ARGUMENTS; fact++) {
        const char *name = arena_format(deriver->arena, "source.%s", names[fact]);
        int64_t sample = samples[fact] < 0 ? 1 : samples[fact];
        int index = add_argument(deriver, (struct argument){.kind = ARGUMENT_SCALAR, .type = KRN_INT64},
                                 (struct argument_use){.parameter = name, .element_size = sizeof sample, .units = 1},
                                 (int64_t[]){sample, 0});
        struct variable *parameter = add_parameter(deriver, index, "", SOURCE_VALUE, 0);
        deriver->kernel->arguments[index].description = "int64";
        parameter->range.low = fact != FACT_SHARED;
        deriver->grid[fact] = expr_variable(deriver->arena, parameter);
    }
    for (int axis = 0; kernel->block[0] && axis < 3; axis++)
        deriver->grid[FACT_BLOCK + axis] = expr_int64(deriver->arena, kernel->block[axis]);
}

static bool reads_axis(const struct expr *expr, void *axis)
{
    return expr->kind == EXPR_THREAD && expr->thread.axis == *(int *)axis;
}

/* A float that is not aligned is moved as integers. `places` is the OR of the offsets that lead to the record. */
static const char *find_misaligned(const struct record *record, size_t places)
{
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        size_t own = places | record->size | field->offset;
        krn_type part = field->record ? TYPE_NONE : type_part(field->type);
        const char *name = field->record                                          ? find_misaligned(field->record, own)
                           : type_is_float(part) && own % (size_t)type_size(part) ? field->name
                                                                                  : NULL;
        if (name)
            return name;
    }
    return NULL;
}

static void check_record(const struct deriver *deriver, int index)
{
    const struct argument *given = &deriver->kernel->given[index];
    const char *field = given->kind == ARGUMENT_ARRAY && given->record ? find_misaligned(given->record, 0) : NULL;
    if (field)
        derive_refuse(deriver, (struct position){0}, "give the dtype align=True",
                      arena_format(deriver->arena, "the float '%s' is not aligned in the records of '%s'", field,
                                   deriver->kernel->uses[index].parameter));
}

bool arguments_add_shadows(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    const struct derivation *derivation = deriver->derivation;
    int count = deriver->argument_count = kernel->argument_count;
    if (derivation->count >= 0 && derivation->count != count) {
        derive_refuse(deriver, (struct position){0}, NULL, "the derivative's name is for other arguments");
        return false;
    }
    deriver->axes = derivation->axes % AXES_READ;
    for (int axis = 0; derivation->axes == AXES_READ && axis < 3; axis++)
        deriver->axes |= (unsigned)(block_find_expr(&kernel->entry->body, reads_axis, &axis) != NULL) << axis;
    deriver->memory_count = kernel->memories.count;
    deriver->memories = NEW_ARRAY(deriver->arena, struct derived_memory, kernel->memories.count);
    deriver->number_shadows = NEW_ARRAY(deriver->arena, struct memory *, count);
    deriver->flags = NEW_ARRAY(deriver->arena, unsigned, count);
    for (int i = 0; i < count; i++) {
        bool has_floats = argument_has_floats(&kernel->given[i]);
        deriver->flags[i] = derivation->count < 0 ? DERIVE_ACTIVE : derivation->flags[i];
        deriver->flags[i] &= has_floats ? ~0U : ~(unsigned)DERIVE_ACTIVE;
        if (kernel->arguments[i].memory)
            derived(deriver, kernel->arguments[i].memory)->flags = deriver->flags[i];
        if (deriver->flags[i] & DERIVE_ACTIVE) {
            check_record(deriver, i);
            add_shadow(deriver, i);
        }
    }
    add_grid(deriver);
    return !report_status(kernel->report);
}

struct expr *arguments_element(const struct deriver *deriver, const struct memory *memory, struct expr *index)
{
    struct variable *start = deriver->kernel->arguments[memory->argument].offset;
    return start ? expr_address(deriver->arena, OP_ADD, expr_variable(deriver->arena, start), index) : index;
}

int arguments_fact_of(const struct deriver *deriver, int argument, const struct variable *parameter)
{
    int place = parameter->fact - deriver->kernel->uses[argument].fact;
    return place >= 0 && place < argument_fact_count(&deriver->kernel->given[argument]) ? place : -1;
}

struct expr *arguments_place_of_number(const struct deriver *deriver, const struct variable *parameter,
                                       struct memory **shadow)
{
    for (int i = 0; i < deriver->argument_count && type_is_float(parameter->type); i++) {
        int place = arguments_fact_of(deriver, i, parameter);
        if (deriver->number_shadows[i] && place >= 0) {
            *shadow = deriver->number_shadows[i];
            return arguments_element(deriver, *shadow, expr_int64(deriver->arena, place));
        }
    }
    return NULL;
}

struct expr *arguments_thread_number(const struct deriver *deriver, struct expr *const *indices)
{
    struct arena *arena = deriver->arena;
    struct expr *number = expr_int64(arena, 0);
    for (int i = 0; i < 3; i++) {
        int axis = deriver->thread_order[i];
        if (deriver->axes >> axis & 1)
            number = expr_address(arena, OP_ADD, expr_subscript(arena, number, deriver->grid[FACT_SIZE + axis]),
                                  indices ? indices[axis] : expr_thread(arena, THREAD_GLOBAL, axis));
    }
    return number;
}
