/* Functions and classes outside kernels: defining them, and calling them for their result. */
#include "frontend/frontend.h"

const struct node *function_header(struct frontend *frontend, const struct function_object *function)
{
    if (!function->syntax->header)
        function->syntax->header = syntax_parse(frontend->report, function->scope->header, GOAL_FUNCTION_HEADER, true);
    return function->syntax->header;
}

const struct node *function_syntax(struct frontend *frontend, const struct function_object *function)
{
    struct function_syntax *syntax = function->syntax;
    if (!syntax->whole)
        syntax->whole = syntax_parse(frontend->report, function->scope->definition->statement, GOAL_FUNCTION, false);
    return syntax->whole;
}

const struct object *frontend_arguments(struct frontend *frontend, struct site site, const struct node *call,
                                        struct arguments *arguments)
{
    struct arena *arena = frontend->arena;
    LIST(const struct object *) values = {0};
    LIST(const char *) names = {0};
    /* One place is kept free in front, for the owner of a method. */
    PUSH(arena, values, NULL);
    PUSH(arena, names, NULL);
    for (int i = 1; i < call->children.count; i++) {
        const struct node *node = node_child(call, i);
        bool wrapped = node->kind == NODE_STAR || node->kind == NODE_KEYWORD;
        const struct object *value = frontend_evaluate(frontend, site, wrapped ? node_child(node, 0) : node);
        if (!wrapped || node->text) {
            PUSH(arena, values, value);
            PUSH(arena, names, wrapped ? node->text : NULL);
            continue;
        }
        int step = node->kind == NODE_STAR ? 1 : 2;
        if (value->kind != (step == 1 ? OBJECT_TUPLE : OBJECT_DICTIONARY))
            return object_unbound(arena, node->position, "krn cannot unpack these arguments");
        for (int item = 0; item < value->tuple.count; item += step) {
            const struct object *key = value->tuple.items[item];
            PUSH(arena, values, value->tuple.items[item + step - 1]);
            PUSH(arena, names, step == 1 ? NULL : key->kind == OBJECT_STRING ? key->text : "");
        }
    }
    *arguments = (struct arguments){values.count - 1, values.items + 1, names.items + 1};
    return NULL;
}

/* What *rest or **options gathers. */
static const struct object *gather(struct frontend *frontend, const struct function_object *function,
                                   const struct arguments *arguments, int first, bool by_name)
{
    struct object *rest = object_tuple(frontend->arena, 2 * arguments->count);
    rest->kind = by_name ? OBJECT_DICTIONARY : OBJECT_TUPLE;
    rest->tuple.count = 0;
    for (int i = by_name ? 0 : first; i < arguments->count; i++) {
        const char *name = arguments->names[i];
        if (by_name != (name != NULL) || (name && function->scope && map_get(&function->scope->parameters, name)))
            continue;
        if (name)
            rest->tuple.items[rest->tuple.count++] = object_text(frontend->arena, OBJECT_STRING, name);
        rest->tuple.items[rest->tuple.count++] = arguments->values[i];
    }
    return rest;
}

struct frame *frontend_enter(struct frontend *frontend, const struct function_object *function,
                             const struct arguments *arguments)
{
    struct frame *frame = frame_new(frontend, function->scope, function->closure);
    const struct node *header = function_header(frontend, function);
    bool by_position = true;
    frontend_spend(frontend,
                   header && arguments ? (int64_t)node_child(header, 0)->children.count * arguments->count / 4 : 0);
    for (int i = 0; header && i < node_child(header, 0)->children.count; i++) {
        const struct node *parameter = node_child(node_child(header, 0), i);
        const struct object *value = NULL;
        if (arguments && parameter->op)
            value = gather(frontend, function, arguments, i, parameter->op == OPERATOR_POWER);
        else if (arguments)
            value = arguments_get(arguments, by_position ? i : -1, parameter->text);
        if (arguments && !value && node_child(parameter, 1))
            value = frontend_evaluate(frontend, function->closure, node_child(parameter, 1));
        by_position &= !parameter->op;
        if (!value || value->kind == OBJECT_UNBOUND) {
            /* The parameter is the name to bind, whatever it was passed. */
            struct object *unbound =
                object_unbound(frontend->arena, parameter->position,
                               "it is a parameter of '%s', and the file does not fix its value", function->name);
            unbound->unbound.name = parameter->text;
            value = unbound;
        }
        if (parameter->text)
            const_map_put(frontend->arena, &frame->arguments, parameter->text, value);
    }
    return frame;
}

static const struct object *construct(struct frontend *frontend, const struct class_object *class,
                                      const struct arguments *arguments)
{
    if (class->is_enumeration)
        return arguments_get(arguments, 0, NULL);
    if (!class->fields.count || class->has_own_rules)
        return NULL;
    struct object *instance = object_tuple(frontend->arena, class->fields.count);
    instance->tuple.class = class;
    for (int i = 0; i < class->fields.count; i++) {
        const struct object *value = arguments_get(arguments, i, class->fields.items[i]);
        const struct object *type = class->field_types.items[i];
        if (!value && class->frame)
            value = frontend_lookup_here(frontend, frame_end(class->frame), class->fields.items[i]);
        if (!value)
            value = object_integer(frontend->arena, 0); /* as ctypes does */
        if (value->kind == OBJECT_NUMBER && type && type->kind == OBJECT_TYPE && type->type.element &&
            type->type.element != KRN_RECORD)
            value = object_number(frontend->arena, number_convert(value->number, type->type.element));
        instance->tuple.items[i] = value;
    }
    return instance;
}

/* A type is called with a value to convert it, or with types to make a signature. */
static const struct object *call_type(struct frontend *frontend, const struct object *type,
                                      const struct arguments *arguments)
{
    const struct object *first = arguments->count ? arguments->values[0] : NULL;
    if (!first || first->kind == OBJECT_TYPE || !type->type.element) {
        struct object *signature = object_tuple(frontend->arena, arguments->count + 1);
        signature->kind = OBJECT_SIGNATURE;
        signature->tuple.items[0] = type;
        for (int i = 0; i < arguments->count; i++)
            signature->tuple.items[i + 1] = arguments->values[i];
        return signature;
    }
    if (first->kind == OBJECT_STRING)
        first = library_call(frontend, "builtins.float", arguments);
    if (!first || first->kind == OBJECT_UNBOUND || type->type.width || type->type.rank || type->type.record)
        return first && first->kind == OBJECT_UNBOUND ? first : NULL;
    if (first->kind == OBJECT_NUMBER)
        return object_number(frontend->arena, number_convert(first->number, type->type.element));
    struct arguments converted = {2, (const struct object *[]){first, type}, (const char *[]){NULL, NULL}};
    return array_call(frontend, "array", &converted);
}

static const struct object *call_function(struct frontend *frontend, const struct function_object *function,
                                          const struct arguments *arguments)
{
    struct frame *frame = frontend_enter(frontend, function, arguments);
    if (function->scope)
        return function->syntax->header ? frontend_result(frontend, frame) : NULL;
    return frontend_evaluate(frontend, frame_end(frame), node_child(node_child(function->syntax->whole, 2), 0));
}

const struct object *frontend_call(struct frontend *frontend, const struct object *callee,
                                   const struct arguments *arguments, struct position position)
{
    const struct object *result = decorator_call(frontend, callee, arguments);
    if (result || callee->kind == OBJECT_UNBOUND)
        return result ? result : callee;
    if (callee->kind == OBJECT_FUNCTION)
        result = call_function(frontend, &callee->function, arguments);
    else if (callee->kind == OBJECT_TYPE)
        result = call_type(frontend, callee, arguments);
    else if (callee->kind == OBJECT_CLASS)
        result = construct(frontend, &callee->class, arguments);
    else if (callee->kind == OBJECT_PATH &&
             text_in_words(callee->text, "numba.UniTuple numba.Tuple numba.Optional numba.optional"))
        result = object_type(frontend->arena, (struct declared_type){0}); /* in a signature, it takes any value */
    for (int i = 0; !result && i < arguments->count; i++)
        if (arguments->values[i]->kind == OBJECT_UNBOUND && callee->kind == OBJECT_PATH &&
            frontend_knows_library(callee->text) && !text_after(callee->text, "numpy.random."))
            return arguments->values[i];
    if (!result && callee->kind == OBJECT_PATH)
        result = library_call(frontend, callee->text, arguments);
    if (!result && callee->kind == OBJECT_PATH)
        result = host_array_call(frontend->arena, callee->text, arguments, position);
    return result ? result : frontend_unknown(frontend, position);
}

/* A struct's fields are those of ctypes' _fields_, else the annotated names. */
static void find_fields(struct frontend *frontend, struct class_object *class)
{
    const struct scope *scope = class->frame->scope;
    const struct object *fields = frontend_lookup_here(frontend, frame_end(class->frame), "_fields_");
    for (int i = 0; fields && fields->kind == OBJECT_TUPLE && i < fields->tuple.count; i++) {
        const struct object *pair = fields->tuple.items[i];
        if (pair->kind == OBJECT_TUPLE && pair->tuple.count == 2 && pair->tuple.items[0]->kind == OBJECT_STRING) {
            PUSH(frontend->arena, class->fields, pair->tuple.items[0]->text);
            PUSH(frontend->arena, class->field_types, pair->tuple.items[1]);
        }
    }
    for (int i = 0; !fields && i < scope->annotated.count; i++) {
        const struct object *type = frontend_evaluate_range(frontend, class->frame->outer, scope->annotations.items[i]);
        PUSH(frontend->arena, class->fields, scope->annotated.items[i]);
        PUSH(frontend->arena, class->field_types, type);
    }
}

static bool has_own_rules(struct frontend *frontend, struct site site, const struct scope *scope)
{
    static const char *const methods[] = {
        "__init__", "__post_init__", "__new__",  "__getattribute__", "__setattr__", "__getitem__", "__len__",
        "__iter__", "__contains__",  "__bool__", "__eq__",           "__ne__",      "__lt__",      "__le__",
        "__gt__",   "__ge__",        "__add__",  "__iadd__",         "__mul__",     "__rmul__",    "__imul__"};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (map_get(&scope->latest, methods[i]))
            return true;
    struct token_range bases = {scope->header.tokens, scope->header.first + 3, scope->header.end};
    bases.end = token_kind(bases.tokens, bases.first - 1) == '(' ? outline_find(bases, ')') : bases.first;
    while (bases.first < bases.end) {
        struct token_range range = {bases.tokens, bases.first, outline_find(bases, ',')};
        const struct object *base = frontend_evaluate_range(frontend, site, range);
        if (base->kind == OBJECT_CLASS && (base->class.fields.count || base->class.has_own_rules))
            return true;
        bases.first = range.end + 1;
    }
    return false;
}

const struct object *frontend_define_plain(struct frontend *frontend, struct site site, const struct scope *scope)
{
    struct token_range header = scope->header;
    if (scope->kind == SCOPE_FUNCTION) {
        struct object *object = object_new(frontend->arena, OBJECT_FUNCTION);
        object->function = (struct function_object){.name = scope->name,
                                                    .position = token_position(header.tokens, header.first + 1),
                                                    .closure = site,
                                                    .scope = scope,
                                                    .syntax = NEW(frontend->arena, struct function_syntax)};
        return object;
    }
    struct object *object = object_new(frontend->arena, OBJECT_CLASS);
    object->class = (struct class_object){.name = scope->name, .frame = frame_new(frontend, scope, site)};
    for (int i = header.first + 2; i < header.end; i++)
        object->class.is_enumeration |= text_in_words(token_text(frontend->arena, header.tokens, i), "Enum IntEnum");
    find_fields(frontend, &object->class);
    object->class.has_own_rules = has_own_rules(frontend, site, scope);
    return object;
}

const struct object *frontend_define(struct frontend *frontend, struct site site, const struct scope *scope)
{
    const struct object *value = frontend_define_plain(frontend, site, scope);
    if (scope->kind == SCOPE_FUNCTION && !scope->decorators.count && scope->parent->has_overloads) {
        const struct object *overload = wrapper_overload(frontend, value);
        return overload ? overload : value;
    }
    for (int i = scope->decorators.count - 1; i >= 0 && scope->kind == SCOPE_FUNCTION; i--) {
        struct token_range range = scope->decorators.items[i];
        const struct object *decorator = frontend_evaluate_range(frontend, site, range);
        const struct object *result =
            frontend_call(frontend, decorator, ONE_ARGUMENT(value), token_position(range.tokens, range.first));
        if (value->kind == OBJECT_FUNCTION && !value->function.marks.dialect &&
            (result->kind != OBJECT_FUNCTION || !result->function.marks.dialect)) {
            const struct object *marked = wrapper_apply(frontend, decorator, value);
            result = marked ? marked : result;
        }
        /* What wraps a finished kernel, to time it or log it, is the host's business. */
        bool was_kernel = value->kind == OBJECT_FUNCTION && value->function.marks.is_kernel;
        if (!was_kernel || (result->kind == OBJECT_FUNCTION && result->function.marks.is_kernel))
            value = result;
    }
    return value;
}
