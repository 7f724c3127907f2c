/* Functions whose body a running Python program picks by the types of the arguments, as under Numba's @overload.
 *
 * The Python package writes such a function as a table from descriptions of arguments to bodies:
 *
 *     scale = partial(_overloaded, 0, "CA", ("((None,('number','float32',None)),)", scale_body))
 *
 * A call that the table lacks is an error whose message is a question. The package answers it by loading a text with
 * one more row, so the text alone says what is compiled, and the cache needs no other key. A description is a Python
 * literal, which python/krn/_descriptions.py reads.
 *
 * The two other arguments are the function's number in questions, and a letter for the layout of each of the kernel's
 * last arguments, since inference holds for any strides. */
#include "ir/infer/arrays/arrays.h"

enum { PART_NUMBER, PART_LAYOUTS, PART_TABLE, PART_COUNT };

struct describer {
    struct inference *inference;
    const char *layouts;
    bool has_literals;
    struct text text;
};

/* ---- Layouts ---- */

/* Passing a view to a helper may have put its parts in temporaries. */
static const struct expr *as_computed(const struct expr *expr)
{
    while (expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_TEMPORARY && expr->variable->definition)
        expr = expr->variable->definition;
    return expr;
}

static bool is_dense(const struct value *array)
{
    int64_t expected = element_bytes(array->view.type), unit = type_size(array->view.memories[0]->type);
    for (int axis = array->view.type.rank - 1; axis >= 0; axis--) {
        const struct expr *stride = view_stride(array, axis), *extent = view_extent(array, axis);
        if (!expr_is_integer(stride) || stride->range.low * unit != expected || (axis && !expr_is_integer(extent)))
            return false;
        expected *= axis ? (int64_t)extent->range.low : 1;
    }
    return true;
}

/* Whether the view's axes are the argument's from `first` on. Only the axis `outermost` may be shorter. */
static bool has_axes_of(struct inference *inference, const struct value *array, int index, int first, int outermost)
{
    struct arena *arena = inference->arena;
    const struct kernel_argument *argument = &inference->kernel->arguments[index];
    struct expr *units = expr_int64(arena, inference->kernel->uses[index].units);
    for (int axis = 0; axis < array->view.type.rank; axis++) {
        struct expr *stride = expr_variable(arena, argument->strides[first + axis]);
        const struct expr *given = extent_as_given(inference, view_extent(array, axis));
        if (!expr_equal(as_computed(view_stride(array, axis)), expr_address(arena, OP_MULTIPLY, stride, units)) ||
            (axis != outermost && !expr_equal(given ? given : view_extent(array, axis),
                                              expr_variable(arena, argument->shape[first + axis]))))
            return false;
    }
    return true;
}

/* 'A', for any layout, is true of every array. */
static char layout_of(const struct describer *describer, const struct value *array)
{
    struct inference *inference = describer->inference;
    const struct kernel *kernel = inference->kernel;
    if (array->kind == VALUE_LAZY || is_dense(array))
        return 'C';
    int index = array->view.memories[0]->argument, rank = array->view.type.rank;
    int place = index - (kernel->argument_count - (int)strlen(describer->layouts));
    if (array->view.memories[0]->space != SPACE_GLOBAL || index < 0 || place < 0 || array->view.memory_count > 1 ||
        kernel->arguments[index].vector_width || rank > kernel->given[index].rank ||
        element_bytes(array->view.type) != (int64_t)kernel->uses[index].element_size)
        return 'A';
    if (describer->layouts[place] == 'C' && has_axes_of(inference, array, index, kernel->given[index].rank - rank, 0))
        return 'C';
    if (describer->layouts[place] == 'F' && has_axes_of(inference, array, index, 0, rank - 1))
        return 'F';
    return 'A';
}

/* ---- Descriptions ---- */

/* In hexadecimal, which needs no escapes. */
static void add_string(struct text *text, const char *string)
{
    text_add(text, "'");
    for (; *string; string++)
        text_format(text, "%02x", (unsigned char)*string);
    text_add(text, "'");
}

static void add_element(struct text *text, krn_type type, int width, const struct record *record)
{
    if (!record) {
        text_format(text, width ? "'%sx%d'" : "'%s%.0d'", type ? krn_type_name(type) : "void", width);
        return;
    }
    text_format(text, "(%zu,", record->size);
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        text_add(text, "(");
        add_string(text, field->name);
        text_format(text, ",%zu,", field->offset);
        add_element(text, field->type, 0, field->record);
        for (int axis = 0; axis < field->rank; axis++)
            text_format(text, ",%lld", (long long)field->shape[axis]);
        text_add(text, "),");
    }
    text_add(text, ")");
}

static void add_number(struct describer *describer, const struct value *number)
{
    struct text *text = &describer->text;
    text_add(text, "'number',");
    add_element(text, number->type, number->kind == VALUE_VECTOR ? number->count : 0, NULL);
    /* Numba has literals of Python's own integers and booleans alone. */
    if (describer->has_literals && value_is_constant(number) && (number->type == KRN_INT64 || number->type == KRN_BOOL))
        text_format(text, ",%lld", (long long)number->expr->range.low);
}

static void add_static(struct describer *describer, const struct object *object)
{
    struct text *text = &describer->text;
    text_add(text, object->kind == OBJECT_NONE     ? "'none',"
                   : object->kind == OBJECT_STRING ? "'string',"
                   : object->kind == OBJECT_TYPE   ? "'type',"
                                                   : "'other',");
    if (object->kind == OBJECT_STRING && describer->has_literals)
        add_string(text, object->text);
    if (object->kind == OBJECT_TYPE)
        add_element(text, object->type.element, object->type.width, object->type.record);
}

static void add_value(struct describer *describer, const struct value *value);

static void add_tuple(struct describer *describer, const struct value *tuple)
{
    struct text *text = &describer->text;
    text_add(text, tuple->class ? "'struct'," : "'tuple',");
    if (tuple->class) {
        add_string(text, tuple->class->name);
        text_add(text, ",");
    }
    for (int i = 0; i < tuple->count; i++) {
        text_add(text, tuple->class ? "(" : "");
        if (tuple->class) {
            add_string(text, tuple->class->fields.items[i]);
            text_add(text, ",");
        }
        add_value(describer, tuple->items[i]);
        text_add(text, tuple->class ? ")," : ",");
    }
}

static void add_value(struct describer *describer, const struct value *value)
{
    struct text *text = &describer->text;
    infer_descend(describer->inference);
    text_add(text, "(");
    if (value_is_number(value) || value->kind == VALUE_VECTOR) {
        add_number(describer, value);
    } else if (value->kind == VALUE_ARRAY || value->kind == VALUE_LAZY) {
        struct declared_type type = array_type(value);
        text_add(text, "'array',");
        add_element(text, type.element, type.width, type.record);
        text_format(text, ",%d,'%c'", type.rank, layout_of(describer, value));
    } else if (value->kind == VALUE_TIME) {
        text_format(text, "'time','%s'", value->text);
    } else if (value->kind == VALUE_TUPLE) {
        add_tuple(describer, value);
    } else if (value->kind == VALUE_OPTIONAL) {
        text_add(text, "'optional',");
        add_value(describer, value->items[1]);
    } else if (value->kind == VALUE_STATIC) {
        add_static(describer, value->object);
    } else {
        text_add(text, "'other',");
    }
    text_add(text, ")");
    describer->inference->depth--;
}

static const char *describe_arguments(struct inference *inference, const struct call *call, const char *layouts,
                                      bool has_literals)
{
    struct describer describer = {inference, layouts, has_literals, {.arena = inference->arena}};
    text_add(&describer.text, "(");
    for (int i = 0; i < call->count; i++) {
        const char *name = call->names ? call->names[i] : NULL;
        text_format(&describer.text, name ? "('%s'," : "(%s,", name ? name : "None");
        add_value(&describer, call->values[i]);
        text_add(&describer.text, "),");
    }
    text_add(&describer.text, ")");
    return text_string(&describer.text);
}

/* ---- Calls ---- */

static struct value *find_body(const struct value *table, const char *description)
{
    for (int i = 0; i + 1 < table->count; i += 2)
        if (value_is_static(table->items[i], OBJECT_STRING) && text_equal(table->items[i]->object->text, description))
            return table->items[i + 1];
    return NULL;
}

static struct value *call_overloaded(struct inference *inference, const struct call *call)
{
    struct value *const *parts = call->values;
    if (call->count < PART_COUNT || !value_is_constant(parts[PART_NUMBER]) ||
        !value_is_static(parts[PART_LAYOUTS], OBJECT_STRING) || parts[PART_TABLE]->kind != VALUE_TUPLE)
        return infer_fail(inference, call->position, NULL, "'%s' is only for krn's Python package", call->name);
    struct call own = *call;
    own.builtin = NULL;
    own.count -= PART_COUNT;
    own.values += PART_COUNT;
    own.names = call->names ? call->names + PART_COUNT : NULL;
    const char *exact = describe_arguments(inference, &own, parts[PART_LAYOUTS]->object->text, true);
    const char *general = describe_arguments(inference, &own, parts[PART_LAYOUTS]->object->text, false);
    struct value *body = find_body(parts[PART_TABLE], exact);
    if (body || (body = find_body(parts[PART_TABLE], general)))
        return call_with_values(inference, body, &own);
    infer_fail_at_call(inference, call->position, NULL,
                       arena_format(inference->arena, OVERLOADED " %lld %s %s",
                                    (long long)value_bound(parts[PART_NUMBER]), exact, general));
    return value_error;
}

struct value *overload_find(struct inference *inference, const char *kind, const char *name, struct position position)
{
    char *global = arena_format(inference->arena, "_overloaded_%s_%s", kind, name);
    for (char *dot = global; (dot = strchr(dot, '.'));)
        *dot = '_';
    struct node node = {.kind = NODE_NAME, .position = position, .text = global};
    const struct object *found = frontend_evaluate(inference->frontend, inference->activation->site, &node);
    return found->kind == OBJECT_PARTIAL ? value_from_object(inference, found, &node) : NULL;
}

struct value *overload_attribute(struct inference *inference, struct value *owner, const struct node *node)
{
    struct value *parts[] = {owner, overload_find(inference, "method", node->text, node->position)};
    if (parts[1])
        return parts[1] == value_error ? value_error : value_new(inference, VALUE_METHOD, 2, parts);
    struct value *getter = overload_find(inference, "attribute", node->text, node->position);
    struct call call = {.position = node->position, .name = node->text, .count = 1, .values = &owner};
    return getter ? call_with_values(inference, getter, &call) : NULL;
}

/* For a view that a function returns to the host: the number of the kernel's argument that holds it, counted back from
 * -1, and how many bytes after that one's first element it starts. The number is 0 for any other memory. */
static struct value *call_place(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    const struct value *array = call->values[0];
    struct expr *number = expr_int64(arena, 0), *bytes = number;
    for (int i = array->kind == VALUE_ARRAY ? array->view.memory_count - 1 : -1; i >= 0; i--) {
        const struct memory *memory = array->view.memories[i];
        bool is_argument = memory->space == SPACE_GLOBAL && memory->argument >= 0;
        struct variable *start = is_argument ? inference->kernel->arguments[memory->argument].offset : NULL;
        struct expr *offset = array->items[VIEW_OFFSET]->expr, *is_meant = view_is_in(arena, array, i);
        offset = start ? expr_binary(arena, OP_SUBTRACT, offset, expr_variable(arena, start)) : offset;
        offset = expr_binary(arena, OP_MULTIPLY, offset, expr_int64(arena, type_size(memory->type)));
        int from_end = is_argument ? memory->argument - inference->kernel->argument_count : 0;
        number = expr_select(arena, is_meant, expr_int64(arena, from_end), number);
        bytes = expr_select(arena, is_meant, offset, bytes);
    }
    struct value *parts[] = {value_scalar(inference, number, false), value_scalar(inference, bytes, false)};
    return value_new(inference, VALUE_TUPLE, 2, parts);
}

const struct builtin overload_builtins[] = {
    {"krn.", "_overloaded", "*", call_overloaded, 0, NULL},
    {"krn.", "_place", "array", call_place, 0, NULL},
    {0},
};
