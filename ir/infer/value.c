#include "ir/infer/inference.h"

enum { LONGEST_CHAIN = 8, LARGEST_EXPR = 600, DEEPEST_EXPR = 48 };

/* Every thread shares it, so it stays in read-only memory, though it travels as any other value does. */
static const struct value error_value = {.kind = VALUE_ERROR};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcast-qual"
struct value *const value_error = (struct value *)&error_value;
#pragma GCC diagnostic pop

static const char *describe_call(struct inference *inference, const struct activation *activation)
{
    struct text text = {.arena = inference->arena};
    for (int i = 0; i < activation->call->count; i++)
        text_format(&text, "%s%s", i ? ", " : "", value_describe(inference, activation->call->values[i]));
    return text_string(&text);
}

/* An array operation's helper is no builtin: the user called neither it nor its kernel. */
static bool is_in_driver(const struct inference *inference, const struct activation *activation)
{
    return inference->kernel->request->driver && activation->node &&
           activation->node->position.source == inference->kernel->entry->position.source;
}

void infer_report(struct inference *inference, krn_status status, struct position position, const char *hint,
                  const char *message)
{
    const struct activation *activation = inference->activation;
    /* The user never sees a prelude's text, so the fault is in what the builtin was given. */
    for (; activation && activation->is_prelude && !is_in_driver(inference, activation);
         activation = activation->caller) {
        position = activation->call_position;
        message = arena_format(inference->arena, "'%s' does not apply to %s",
                               position_quote(inference->arena, position), describe_call(inference, activation));
        hint = strstr(activation->name, "xoroshiro") ? remedy_random_states : NULL;
    }
    /* Nor does the user see an array operation's own text. */
    if (inference->kernel->request->driver && position.source && position.source->is_prelude)
        position = (struct position){0};
    inference->errors++;
    if (!report_add(inference->kernel->report, status, position, hint, message))
        return;
    for (int shown = 0;
         activation && activation->caller && !is_in_driver(inference, activation->caller) && shown < LONGEST_CHAIN;
         activation = activation->caller, shown++)
        report_note(inference->kernel->report, activation->call_position, "in %s(%s), called here", activation->name,
                    describe_call(inference, activation));
}

struct value *infer_fail(struct inference *inference, struct position position, const char *hint, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    infer_report(inference, KRN_ERROR_SOURCE, position, hint, arena_format_list(inference->arena, format, arguments));
    va_end(arguments);
    return value_error;
}

void infer_descend(struct inference *inference)
{
    frontend_spend(inference->frontend, STEPS_FOR_A_NODE);
    if (++inference->depth > LIMIT_EXPANDED_NESTING)
        report_fatal(inference->kernel->report, inference->position, "split it into several statements",
                     "with its helpers inlined, this is nested more than %d deep", LIMIT_EXPANDED_NESTING);
}

const char *infer_quote(const struct inference *inference, const struct node *node)
{
    return node ? position_quote(inference->arena, node->position) : "it";
}

struct value *value_new(struct inference *inference, enum value_kind kind, int count, struct value *const *items)
{
    struct value *value = NEW(inference->arena, struct value);
    value->kind = kind;
    value->count = count;
    value->items = NEW_ARRAY(inference->arena, struct value *, count);
    for (int i = 0; items && i < count; i++)
        value->items[i] = items[i];
    return value;
}

struct value *value_with_items(struct inference *inference, const struct value *model)
{
    struct value *value = arena_copy(inference->arena, model, sizeof *model);
    value->items = arena_copy(inference->arena, model->items, sizeof(struct value *) * (size_t)model->count);
    return value;
}

struct value *value_scalar(struct inference *inference, struct expr *expr, bool weak)
{
    struct value *value = NEW(inference->arena, struct value);
    *value = (struct value){.kind = VALUE_SCALAR, .type = expr->type, .weak = weak, .expr = expr};
    return value;
}

struct value *value_integer(struct inference *inference, wide_int number)
{
    return value_scalar(inference, expr_int64(inference->arena, number), false);
}

struct value *value_complex(struct inference *inference, struct value *real, struct value *imaginary)
{
    struct value *value = value_new(inference, VALUE_COMPLEX, 2, (struct value *[]){real, imaginary});
    value->type = real->type == KRN_FLOAT64 ? KRN_COMPLEX128 : KRN_COMPLEX64;
    value->weak = real->weak;
    return value;
}

struct value *value_static(struct inference *inference, const struct object *object)
{
    struct value *value = value_new(inference, VALUE_STATIC, 0, NULL);
    value->object = object;
    return value;
}

struct value *value_none(struct inference *inference)
{
    return value_static(inference, object_new(inference->arena, OBJECT_NONE));
}

struct value *value_literal(struct inference *inference, struct expr *expr)
{
    bool single = inference->dialect == DIALECT_CLYTHER;
    return value_scalar(inference, expr_cast(inference->arena, single ? KRN_FLOAT32 : KRN_FLOAT64, expr),
                        !single && !inference->numba_floats);
}

static struct value *from_real(struct inference *inference, struct number number, double part)
{
    struct expr *expr = expr_real(inference->arena, type_part(number.type), part);
    return number.untyped ? value_literal(inference, expr) : value_scalar(inference, expr, false);
}

static struct value *from_number(struct inference *inference, struct number number, const struct node *node)
{
    if (type_is_complex(number.type))
        return value_complex(inference, from_real(inference, number, number.real),
                             from_real(inference, number, number.imaginary));
    if (type_is_float(number.type))
        return from_real(inference, number, number.real);
    if (number.integer < INT64_MIN || number.integer > UINT64_MAX)
        return infer_fail(inference, node->position, "write it as a float", "'%s' does not fit in 64 bits",
                          infer_quote(inference, node));
    krn_type type = number.integer > INT64_MAX ? KRN_UINT64 : number.type;
    return value_scalar(inference, expr_integer(inference->arena, type, number.integer), false);
}

static struct value *from_array(struct inference *inference, const struct constant_array *array,
                                const struct node *node)
{
    struct declared_type type = {.element = array->type, .record = array->record, .rank = array->rank};
    const char *name = node->kind == NODE_NAME || node->kind == NODE_ATTRIBUTE ? node->text : "table";
    struct value *view = view_dense(inference, name, SPACE_CONSTANT, type, array->shape);
    const char *key = arena_format(inference->arena, "%p %lld", array->data, (long long)array->size);
    struct memory *known = map_get(&inference->tables, key);
    if (known) {
        view->view.memories[0] = known;
        view->items[VIEW_WHICH] = value_integer(inference, known->id);
    } else {
        view->view.memories[0]->data = array->data;
        map_put(inference->arena, &inference->tables, key, view->view.memories[0]);
    }
    return view_load(inference, view);
}

struct value *value_from_object(struct inference *inference, const struct object *object, const struct node *node)
{
    if (object->kind == OBJECT_NUMBER)
        return from_number(inference, object->number, node);
    if (object->kind == OBJECT_ARRAY)
        return from_array(inference, &object->array, node);
    if (object_is_unbound(object)) {
        const struct activation *activation = inference->activation;
        struct report_item item = explain_unbound(inference->frontend, &object->unbound, node, activation->site,
                                                  activation->names, activation->local_count);
        infer_report(inference, item.status, item.position, item.hint, item.message);
        return value_error;
    }
    struct value *value = object->kind == OBJECT_PATH ? builtin_value(inference, object->text) : NULL;
    if (object->kind != OBJECT_TUPLE)
        return value ? value : value_static(inference, object);
    value = value_new(inference, VALUE_TUPLE, object->tuple.count, NULL);
    value->class = object->tuple.class;
    infer_descend(inference);
    bool failed = false;
    for (int i = 0; i < value->count && !failed; i++) {
        value->items[i] = value_from_object(inference, object->tuple.items[i], node);
        failed = value->items[i] == value_error;
    }
    inference->depth--;
    return failed ? value_error : value;
}

static const char *describe_static(struct inference *inference, const struct object *object)
{
    if (object->kind == OBJECT_TYPE)
        return arena_format(inference->arena, "the type %s", type_describe(inference->arena, object->type));
    if (object->kind == OBJECT_PATH)
        return arena_format(inference->arena, "'%s'", object->text);
    if (object->kind == OBJECT_FUNCTION)
        return arena_format(inference->arena, "the function '%s'", object->function.name);
    return object->kind == OBJECT_NONE         ? "None"
           : object->kind == OBJECT_STRING     ? "a string"
           : object->kind == OBJECT_MODULE     ? "a module"
           : object->kind == OBJECT_CLASS      ? "a class"
           : object->kind == OBJECT_DICTIONARY ? "a dictionary"
                                               : "a Python object";
}

/* A field of records counts its strides in bytes, so it cannot stand in one variable with a plain array. */
static const char *describe_array(struct arena *arena, const struct view *view)
{
    bool is_field = !view->type.record && view->memories[0]->type != type_part(view->type.element);
    return arena_format(arena, "%s%s%s", type_describe(arena, view->type),
                        view->type.rank || view->type.record ? "" : "[()]",
                        !is_field         ? ""
                        : view->unaligned ? " in packed records"
                                          : " in records");
}

const char *value_describe(struct inference *inference, const struct value *value)
{
    struct text text = {.arena = inference->arena};
    switch (value->kind) {
    case VALUE_SCALAR:
    case VALUE_COMPLEX:
        return !value->weak ? krn_type_name(value->type) : value->kind == VALUE_SCALAR ? "float" : "complex";
    case VALUE_VECTOR:
        return type_describe(text.arena, (struct declared_type){.element = value->type, .width = value->count});
    case VALUE_ARRAY:
        return describe_array(inference->arena, &value->view);
    case VALUE_TUPLE:
        if (value->class)
            return value->class->name;
        for (int i = 0; i < value->count && i <= LONGEST_CHAIN; i++)
            text_format(&text, "%s%s", i ? ", " : "",
                        i < LONGEST_CHAIN ? value_describe(inference, value->items[i]) : "...");
        return arena_format(text.arena, "(%s%s)", text_string(&text), value->count == 1 ? "," : "");
    case VALUE_OPTIONAL:
        return arena_format(text.arena, "%s or None", value_describe(inference, value->items[1]));
    case VALUE_STATIC:
        return describe_static(inference, value->object);
    case VALUE_CLOSURE:
    case VALUE_METHOD:
        return "a function";
    case VALUE_SLICE:
        return "a slice";
    case VALUE_RANGE:
        return "a range";
    case VALUE_ZIP:
    case VALUE_ENUMERATE:
    case VALUE_INDICES:
        return "an iterator";
    case VALUE_FORMAT:
        return "a string";
    case VALUE_ERROR:
    case VALUE_CONFLICT:
        break;
    }
    return "a value of no one type";
}

static struct expr *copy_to_temporary(struct inference *inference, struct expr *expr, const char *name)
{
    struct variable *temporary = ir_variable(inference->kernel, name, expr->type, VARIABLE_TEMPORARY);
    block_assign(inference->arena, inference->block, inference->position, temporary, expr);
    temporary->definition = expr; /* for size rules, which are read before any pass has run */
    return expr_variable(inference->arena, temporary);
}

static bool is_costly(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->count && !(expr_is_op(expr, OP_CAST) && !expr->operands[0]->count);
}

struct expr *infer_hold(struct inference *inference, struct expr *expr, const char *name)
{
    return is_costly(expr, NULL) ? copy_to_temporary(inference, expr, name) : expr;
}

struct value *value_spill(struct inference *inference, struct value *value, const char *name, expr_test *test,
                          void *state)
{
    frontend_spend(inference->frontend, value->kind == VALUE_SCALAR ? 1 + value->expr->size / STEPS_FOR_A_NODE : 1);
    if (value->kind == VALUE_SCALAR)
        return test(value->expr, state)
                   ? value_scalar(inference, copy_to_temporary(inference, value->expr, name), value->weak)
                   : value;
    struct value *copy = value;
    for (int i = 0; i < value->count && value->kind != VALUE_CONFLICT; i++) {
        const char *part = value->kind == VALUE_COMPLEX ? (i ? "imag" : "real")
                           : value->kind == VALUE_ARRAY ? "offset"
                                                        : name;
        struct value *item = value_spill(inference, value->items[i], part, test, state);
        if (item != value->items[i]) {
            copy = copy == value ? value_with_items(inference, value) : copy;
            copy->items[i] = item;
        }
    }
    return copy;
}

struct value *value_hold(struct inference *inference, struct value *value, const char *name)
{
    return value_spill(inference, value, name, is_costly, NULL);
}

static bool is_not_constant(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind != EXPR_CONSTANT;
}

struct value *value_snapshot(struct inference *inference, struct value *value, const char *name)
{
    return value_spill(inference, value, name, is_not_constant, NULL);
}

static bool is_overgrown(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->size > LARGEST_EXPR || expr->depth > DEEPEST_EXPR;
}

struct expr *infer_shorten(struct inference *inference, struct expr *expr)
{
    return is_overgrown(expr, NULL) ? copy_to_temporary(inference, expr, "part") : expr;
}

struct value *value_shorten(struct inference *inference, struct value *value)
{
    return value_spill(inference, value, "part", is_overgrown, NULL);
}
