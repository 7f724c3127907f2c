/* Calling a type or a class. */
#include "ir/infer/inference.h"

static struct value *construct_vector(struct inference *inference, struct declared_type type, const struct call *call)
{
    LIST(struct value *) parts = {0};
    for (int i = 0; i < call->count; i++) {
        struct value *given = call->values[i];
        bool spreads = given->kind == VALUE_VECTOR || given->kind == VALUE_TUPLE;
        for (int part = 0; part < (spreads ? given->count : 1); part++) {
            struct value *item = spreads ? given->items[part] : given;
            if (item->kind != VALUE_SCALAR)
                return builtin_refuse(inference, call, i, "a number or a vector");
            PUSH(inference->arena, parts, number_cast(inference, item, type.element, false));
        }
    }
    if (parts.count > 1 && parts.count != type.width)
        return infer_fail(inference, call->position, NULL, "'%s' has %d components, but is given %d", call->name,
                          type.width, parts.count);
    struct value *vector = value_new(inference, VALUE_VECTOR, type.width, NULL);
    if (!parts.count)
        PUSH(inference->arena, parts, number_cast(inference, value_integer(inference, 0), type.element, false));
    if (parts.count == 1)
        parts.items[0] = value_hold(inference, parts.items[0], "component");
    vector->type = type.element;
    for (int i = 0; i < type.width; i++)
        vector->items[i] = parts.items[i % parts.count];
    return vector;
}

struct value *call_type(struct inference *inference, struct declared_type type, struct call *call)
{
    if (type.rank || type.record || !type.element)
        return infer_fail(inference, call->position, NULL, "%s cannot be called in a kernel",
                          type_describe(inference->arena, type));
    if (type.width)
        return construct_vector(inference, type, call);
    struct value *given = call->count == 1 ? call->values[0] : value_integer(inference, 0);
    if (value_is_static(given, OBJECT_STRING))
        given = builtin_call(inference, "builtins.float", call);
    else if (call->count > 1)
        given = type_is_complex(type.element)
                    ? builtin_call(inference, "builtins.complex", call)
                    : infer_fail(inference, call->position, NULL, "'%s' takes 1 argument, but is given %d", call->name,
                                 call->count);
    struct value *converted = value_conform(inference, given, type);
    return converted ? converted
                     : builtin_refuse(inference, call, 0, type_is_complex(type.element) ? "a number" : "a real number");
}

struct value *call_class(struct inference *inference, const struct object *object, const struct call *call)
{
    const struct class_object *class = &object->class;
    if (class->is_enumeration && call->count == 1)
        return call->values[0];
    if (!class->fields.count || class->has_own_rules)
        return infer_fail(inference, call->position,
                          "give it annotated fields of its own, and no __init__, __post_init__ or operators",
                          "'%s' cannot be made in a kernel", class->name);
    struct value *instance = value_new(inference, VALUE_TUPLE, class->fields.count, NULL);
    int used = 0;
    instance->class = class;
    for (int field = 0; field < class->fields.count; field++) {
        const char *name = class->fields.items[field];
        struct value *value = NULL;
        struct declared_type type;
        for (int i = 0; i < call->count; i++)
            value = (call->names && call->names[i] ? text_equal(call->names[i], name) : i == field) ? call->values[i]
                                                                                                    : value;
        used += value != NULL;
        const struct object *fallback =
            value || !class->frame ? NULL : frontend_lookup_here(inference->frontend, frame_end(class->frame), name);
        if (!value && (!fallback || !call->node))
            return infer_fail(inference, call->position, NULL, "'%s' is missing the field '%s'", class->name, name);
        value = value ? value : value_from_object(inference, fallback, call->node);
        const struct object *declared = class->field_types.items[field];
        struct value *suited = declared && declared->kind == OBJECT_TYPE && type_from_object(declared, &type)
                                   ? value_conform(inference, value, type)
                                   : value;
        instance->items[field] = suited ? suited : value;
    }
    return used == call->count ? instance
                               : infer_fail(inference, call->position, NULL,
                                            "'%s' is given a value for no field of its own", class->name);
}
