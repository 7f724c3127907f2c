/* The values that a kernel's body sees for its arguments. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/compounds.h"
#include "ir/infer/objects/objects.h"

static struct variable *add_parameter(struct inference *inference, const char *name, krn_type type, int source,
                                      int fact)
{
    struct variable *parameter = ir_variable(inference->kernel, name, type, VARIABLE_PARAMETER);
    parameter->source = source;
    parameter->fact = fact;
    PUSH(inference->arena, inference->kernel->entry->parameters, parameter);
    return parameter;
}

struct variable *argument_address(struct inference *inference, int index, int part)
{
    const struct argument_use *use = &inference->kernel->uses[index];
    const struct function *entry = inference->kernel->entry;
    for (int i = 0; i < entry->parameters.count; i++)
        if (entry->parameters.items[i]->source == SOURCE_VALUE && entry->parameters.items[i]->fact == use->fact + part)
            return entry->parameters.items[i];
    return add_parameter(inference, arena_format(inference->arena, "%s.address", use->parameter), KRN_INT64,
                         SOURCE_VALUE, use->fact + part);
}

/* Goes through the facts of an argument that is passed by value. */
struct reader {
    struct inference *inference;
    int fact;
    bool untyped;
};

static struct value *read_number(struct reader *reader, krn_type given, const char *name)
{
    struct inference *inference = reader->inference;
    struct arena *arena = inference->arena;
    bool untyped = reader->untyped && type_part(given) == KRN_FLOAT64, is_complex = type_is_complex(given);
    krn_type type = untyped && inference->dialect == DIALECT_CLYTHER ? KRN_FLOAT32 : type_part(given);
    bool weak = untyped && type == KRN_FLOAT64 && !inference->numba_floats;
    /* OpenCL has no parameters of these two types. */
    krn_type passed = type == KRN_BOOL ? KRN_UINT8 : type_working(type);
    struct value *parts[2];
    for (int part = 0; part <= is_complex; part++) {
        const char *part_name = is_complex ? arena_format(arena, "%s.%s", name, part ? "imag" : "real") : name;
        struct variable *parameter = add_parameter(inference, part_name, passed, SOURCE_VALUE, reader->fact++);
        parameter->is_untyped = untyped;
        parts[part] = value_scalar(inference, expr_cast(arena, type, expr_variable(arena, parameter)), weak);
    }
    return is_complex ? value_complex(inference, parts[0], parts[1]) : parts[0];
}

/* What the parameter or the outer struct says of a struct's class. */
struct expected {
    const struct class_object *class; /* may be NULL */
    bool is_guess;                    /* the outer struct's own class was found by its fields alone */
};

static struct value *read_struct(struct reader *reader, const struct record *record, struct expected expected,
                                 const char *name);

/* The field's axes from this one on, as nested tuples. */
static struct value *read_field(struct reader *reader, const struct record_field *field, int axis,
                                struct expected expected, const char *name)
{
    if (axis == field->rank)
        return field->record ? read_struct(reader, field->record, expected, name)
                             : read_number(reader, field->type, name);
    struct value *tuple = value_new(reader->inference, VALUE_TUPLE, (int)field->shape[axis], NULL);
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] =
            read_field(reader, field, axis + 1, expected, arena_format(reader->inference->arena, "%s.%d", name, i));
    return tuple;
}

/* A record whose fields are named by their numbers is a tuple. */
static struct value *read_struct(struct reader *reader, const struct record *record, struct expected expected,
                                 const char *name)
{
    struct inference *inference = reader->inference;
    if (record_time_name(record))
        return time_new(inference, record_time_name(record), read_number(reader, KRN_INT64, name));
    struct value *tuple = value_new(inference, VALUE_TUPLE, record->field_count, NULL);
    const struct class_object *class = tuple->class =
        text_equal(record->fields[0].name, "0") ? NULL : struct_class(inference, record, expected.class);
    tuple->is_from_record = class;
    tuple->is_unnamed = class && !record_named_class(inference, record, expected.is_guess ? NULL : expected.class);
    for (int i = 0; i < tuple->count; i++) {
        const struct record_field *field = &record->fields[i];
        struct expected inner = {class ? field_type(class, i).class : NULL, tuple->is_unnamed};
        struct value *item =
            read_field(reader, field, 0, inner, arena_format(inference->arena, "%s.%s", name, field->name));
        struct value *suited = class && field->rank ? field_conform(inference, class, i, item) : NULL;
        tuple->items[i] = suited ? suited : field->rank ? array_from(inference, item, inference->position) : item;
    }
    return class ? object_make(inference, tuple) : tuple;
}

static struct value *value_by_value(struct inference *inference, int index, const char *name)
{
    const struct argument *given = &inference->kernel->given[index];
    struct reader reader = {inference, inference->kernel->uses[index].fact, given->untyped};
    struct expected expected = {.class = inference->kernel->arguments[index].class};
    if (given->kind != ARGUMENT_VECTOR)
        return given->record ? read_struct(&reader, given->record, expected, name)
                             : read_number(&reader, given->type, name);
    struct value *vector = read_field(
        &reader, &(struct record_field){.type = given->type, .rank = 1, .shape = {given->width}}, 0, expected, name);
    vector->kind = VALUE_VECTOR;
    vector->type = given->type;
    return vector;
}

static struct value *array_value(struct inference *inference, int index, const char *name)
{
    struct arena *arena = inference->arena;
    struct kernel *kernel = inference->kernel;
    const struct argument *given = &kernel->given[index];
    struct argument_use *use = &kernel->uses[index];
    struct kernel_argument *argument = &kernel->arguments[index];
    int rank = given->rank - (argument->vector_width > 0), shape = use->fact + ARRAY_SHAPE,
        strides = shape + given->rank;
    const char *key = arena_format(arena, "argument %d", index);
    krn_type own = given->record ? KRN_UINT8 : type_part(given->type), unit = memory_unit(inference, key, own);
    use->units = use->element_size / type_size(unit);
    kernel->has_finer_units |= unit != own;
    argument->memory = ir_memory(kernel, name, SPACE_GLOBAL, unit, 0);
    argument->memory->argument = index;
    argument->memory->key = key;
    const struct record *record = given->record;
    if (record)
        record = record_with_class(arena, record, record_named_class(inference, record, argument->class));
    struct value *view =
        view_new(inference, argument->memory,
                 (struct declared_type){
                     .element = given->type, .record = record, .width = argument->vector_width, .rank = rank});
    argument->memory->compound = compound_of_element(inference, view->view.type);
    if (argument->vector_width) {
        kernel_fix(kernel, shape + rank);
        if (argument->first_component.source)
            report_add(kernel->report, KRN_OK, argument->first_component,
                       "annotate it as such; or, to keep its rows, write [0] for .x",
                       arena_format(arena,
                                    "this makes '%s' an array of vectors, so an element that is read is a copy, and "
                                    "its shape counts vectors",
                                    name));
        if (!kernel_require(kernel, QUESTION_EQUALS, strides + rank, 1))
            infer_report(
                inference, KRN_ERROR_ARGUMENT, inference->position, "make it contiguous, or write [0] for .x",
                arena_format(arena, "'%s' is used as an array of vectors, so its last axis must be contiguous", name));
    }
    if (kernel->request->target->language == LANGUAGE_OPENCL) {
        argument->offset = add_parameter(inference, arena_format(arena, "%s.offset", name), KRN_INT64, SOURCE_OFFSET,
                                         use->fact + ARRAY_OFFSET);
        argument->offset->divisor = type_size(argument->memory->type);
        view->items[VIEW_OFFSET] = value_scalar(inference, expr_variable(arena, argument->offset), false);
    }
    for (int axis = 0; axis < rank; axis++) {
        const char *label = rank == 1   ? arena_format(arena, "%s.size", name)
                            : rank == 2 ? arena_format(arena, "%s.%s", name, axis ? "columns" : "rows")
                                        : arena_format(arena, "%s.shape%d", name, axis);
        argument->shape[axis] = add_parameter(inference, label, KRN_INT64, SOURCE_EXTENT, shape + axis);
        view->items[VIEW_SHAPE + axis] = extent_of_argument(inference, index, axis, argument->shape[axis]);
    }
    for (int axis = 0; axis < rank; axis++) {
        const char *label =
            rank == 1 ? arena_format(arena, "%s.stride", name) : arena_format(arena, "%s.stride%d", name, axis);
        argument->strides[axis] = add_parameter(inference, label, KRN_INT64, SOURCE_STRIDE, strides + axis);
        struct expr *stride = expr_address(arena, OP_MULTIPLY, expr_variable(arena, argument->strides[axis]),
                                           expr_int64(arena, use->units));
        view->items[VIEW_SHAPE + rank + axis] = value_scalar(inference, stride, false);
    }
    return view;
}

/* Inferred as if it stood in the kernel's file, with krn's own names at hand. */
static struct value *expression_value(struct inference *inference, const char *text, const char *name)
{
    const struct node *node =
        syntax_parse_text(inference->kernel->report, arena_format(inference->arena, "<%s>", name), text, false);
    if (!node) {
        inference->errors++;
        return value_error;
    }
    inference->target_name = name;
    return value_hold(inference, infer_expression(inference, node), name);
}

struct value *argument_value(struct inference *inference, int index, const char *name)
{
    const struct argument *given = &inference->kernel->given[index];
    /* The arguments come before the kernel's own activation, and a struct's fields may call on the preludes. */
    struct activation *activation = NEW(inference->arena, struct activation);
    activation->site = frontend_caller_site(inference->frontend);
    activation_enter(inference, activation);
    struct value *value = given->kind == ARGUMENT_ARRAY        ? array_value(inference, index, name)
                          : given->kind == ARGUMENT_EXPRESSION ? expression_value(inference, given->text, name)
                                                               : value_by_value(inference, index, name);
    inference->activation = NULL;
    inference->kernel->arguments[index].description =
        given->kind == ARGUMENT_EXPRESSION ? "compiled in" : value_describe(inference, value);
    return value;
}
