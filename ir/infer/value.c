#include "ir/infer/arrays/arrays.h"
#include "ir/infer/compounds.h"
#include "ir/infer/objects/objects.h"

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
        if (!activation->is_comprehension)
            report_note(inference->kernel->report, activation->call_position, "in %s(%s), called here",
                        activation->name, describe_call(inference, activation));
}

struct position infer_users_position(const struct inference *inference, struct position position)
{
    for (const struct activation *at = inference->activation; at && at->is_prelude && !is_in_driver(inference, at);
         at = at->caller)
        position = at->call_position;
    return position;
}

void infer_fail_at_call(struct inference *inference, struct position position, const char *hint, const char *message)
{
    struct activation *own = inference->activation;
    position = infer_users_position(inference, position);
    while (inference->activation && inference->activation->is_prelude &&
           !is_in_driver(inference, inference->activation))
        inference->activation = inference->activation->caller;
    infer_report(inference, KRN_ERROR_SOURCE, position, hint, message);
    inference->activation = own;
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
    value->items = arena_copy(inference->arena, model->items, sizeof(struct value *) * (size_t)value_part_count(model));
    return value;
}

struct value *value_present(struct inference *inference, struct value *value)
{
    value = value->kind == VALUE_OPTIONAL ? value->items[1] : value;
    struct value *result = value;
    for (int i = 0; value->kind == VALUE_TUPLE && !value->class && i < value->count; i++) {
        struct value *item = value_present(inference, value->items[i]);
        if (item != value->items[i] && result == value)
            result = value_with_items(inference, value);
        if (item != value->items[i])
            result->items[i] = item;
    }
    return result;
}

struct value *value_with_bound(struct inference *inference, struct value *value, int64_t bound)
{
    if (bound <= 0 || value_is_constant(value) || value->bound == bound)
        return value;
    value = arena_copy(inference->arena, value, sizeof *value);
    value->bound = bound;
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

static struct value *from_tuple(struct inference *inference, const struct object *object, const struct node *node)
{
    const struct class_object *class = object->tuple.class;
    struct value *tuple = value_new(inference, VALUE_TUPLE, object->tuple.count, NULL);
    tuple->class = class;
    tuple->is_list = object->tuple.is_list;
    infer_descend(inference);
    bool failed = false;
    for (int i = 0; i < tuple->count && !failed; i++) {
        struct value *item = value_from_object(inference, object->tuple.items[i], node);
        struct value *suited = class ? field_conform(inference, class, i, item) : NULL;
        tuple->items[i] = suited ? suited : item;
        failed = tuple->items[i] == value_error;
    }
    inference->depth--;
    return failed ? value_error : class ? object_make(inference, tuple) : tuple;
}

struct value *value_from_object(struct inference *inference, const struct object *object, const struct node *node)
{
    if (object->kind == OBJECT_NUMBER)
        return from_number(inference, object->number, node);
    if (object->kind == OBJECT_ARRAY)
        return from_array(inference, &object->array, node);
    if (object->kind == OBJECT_TUPLE)
        return from_tuple(inference, object, node);
    if (object->kind == OBJECT_PARTIAL || object->kind == OBJECT_DEFERRED)
        return value_from_partial(inference, object, node);
    if (object_is_unbound(object)) {
        const struct activation *activation = inference->activation;
        struct report_item item = explain_unbound(inference->frontend, &object->unbound, node, activation->site,
                                                  activation->names, activation->local_count);
        infer_report(inference, item.status, item.position, item.hint, item.message);
        return value_error;
    }
    struct value *value = object->kind == OBJECT_PATH ? builtin_value(inference, object->text) : NULL;
    return value ? value : value_static(inference, object);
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

static struct value *spill(struct inference *inference, struct value *value, const char *name, expr_test *test,
                           void *state)
{
    frontend_spend(inference->frontend, value->kind == VALUE_SCALAR ? 1 + value->expr->size / STEPS_FOR_A_NODE : 1);
    if (value->kind == VALUE_SCALAR)
        return test(value->expr, state)
                   ? value_with_bound(
                         inference,
                         value_scalar(inference, copy_to_temporary(inference, value->expr, name), value->weak),
                         value->bound)
                   : value;
    struct value *copy = value;
    for (int i = 0; i < value_part_count(value) && value->kind != VALUE_CONFLICT; i++) {
        const char *part = value->kind == VALUE_COMPLEX ? (i ? "imag" : "real")
                           : value->kind == VALUE_ARRAY ? "offset"
                                                        : name;
        struct value *item = spill(inference, value->items[i], part, test, state);
        if (item != value->items[i]) {
            copy = copy == value ? value_with_items(inference, value) : copy;
            copy->items[i] = item;
        }
    }
    return copy;
}

struct value *value_spill(struct inference *inference, struct value *value, const char *name, expr_test *test,
                          void *state)
{
    int first = inference->kernel->variables.count;
    struct value *spilled = spill(inference, value, name, test, state);
    if (inference->kernel->variables.count > first + 1)
        compound_note_temporaries(inference, spilled, first, name);
    return spilled;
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
