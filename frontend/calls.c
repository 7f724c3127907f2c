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

/* A type is called with a value to convert it, or with types to make a signature. */
static const struct object *call_type(struct frontend *frontend, const struct object *type,
                                      const struct arguments *arguments, struct position position)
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
    if (type->type.width && !type->type.rank)
        return object_deferred(frontend->arena, type, arguments, position);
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

/* Later names come first, so that they replace those that were bound. */
static const struct object *call_partial(struct frontend *frontend, const struct partial_call *partial,
                                         const struct arguments *given, struct position position)
{
    const struct arguments *parts[] = {&partial->arguments, given, given, &partial->arguments};
    int room = partial->arguments.count + given->count;
    struct arguments all = {0, NEW_ARRAY(frontend->arena, const struct object *, room),
                            NEW_ARRAY(frontend->arena, const char *, room)};
    for (int part = 0; part < 4; part++)
        for (int i = 0; i < parts[part]->count; i++) {
            const char *name = parts[part]->names[i];
            if ((name != NULL) != (part > 1) || (name && arguments_get(&all, -1, name)))
                continue;
            all.names[all.count] = name;
            all.values[all.count++] = parts[part]->values[i];
        }
    const struct object *result = ++frontend->depth <= LIMIT_NESTING
                                      ? frontend_call(frontend, partial->callee, &all, position)
                                      : frontend_too_deep(frontend, position);
    frontend->depth--;
    return result;
}

/* A factory is called for each instance, so that is left to inference. */
static const struct object *field_default(struct frontend *frontend, const struct arguments *arguments,
                                          struct position position)
{
    const struct object *factory = arguments_get(arguments, -1, "default_factory");
    struct arguments none = {0, arguments->values, arguments->names};
    return factory ? object_deferred(frontend->arena, factory, &none, position)
                   : arguments_get(arguments, -1, "default");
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
        result = call_type(frontend, callee, arguments, position);
    else if (callee->kind == OBJECT_CLASS)
        result = class_construct(frontend, callee, arguments, position);
    else if (object_is_path(callee, "dataclasses.field"))
        result = field_default(frontend, arguments, position);
    else if (callee->kind == OBJECT_PARTIAL)
        result = call_partial(frontend, &callee->partial, arguments, position);
    else if (callee->kind == OBJECT_PATH &&
             text_in_words(callee->text, "numpy.datetime64 numpy.timedelta64 krn._instance"))
        result = object_deferred(frontend->arena, callee, arguments, position);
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

const struct object *frontend_define_plain(struct frontend *frontend, struct site site, const struct scope *scope)
{
    struct token_range header = scope->header;
    if (scope->kind != SCOPE_FUNCTION)
        return class_define(frontend, site, scope);
    struct object *object = object_new(frontend->arena, OBJECT_FUNCTION);
    object->function = (struct function_object){.name = scope->name,
                                                .position = token_position(header.tokens, header.first + 1),
                                                .closure = site,
                                                .scope = scope,
                                                .syntax = NEW(frontend->arena, struct function_syntax)};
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
