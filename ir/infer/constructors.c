/* Calling a type. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static struct value *construct_vector(struct inference *inference, struct declared_type type, const struct call *call)
{
    LIST(struct value *) parts = {0};
    for (int i = 0; i < call->count; i++) {
        struct value *given = call->values[i];
        if (value_has_axes(given) &&
            !(given = sequence_unpack(inference, given, call->count == 1 ? type.width : -1, call->position)))
            return builtin_refuse(inference, call, i, "a number, a vector or a short array");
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
    bool is_single = call->count == 1 && !type.rank && type.element;
    const char *time = record_time_name(type.record);
    if (is_single && !type.width && (value_has_axes(call->values[0]) || call->values[0]->kind == VALUE_VECTOR))
        return array_convert_each(inference, call->values[0], type, call);
    if (is_single && !type.width && !type.record && call->values[0]->kind == VALUE_TUPLE)
        return array_copy(inference, call->values[0], &type, call->position);
    if (is_single && time) {
        struct value *converted = time_convert(inference, call->values[0], time);
        return converted ? converted
                         : builtin_refuse(inference, call, 0, "an integer, or a time that converts to its unit");
    }
    if (type.rank || type.record || !type.element)
        return infer_fail(inference, call->position, NULL, "%s cannot be called in a kernel",
                          type_describe(inference->arena, type));
    if (type.width)
        return construct_vector(inference, type, call);
    struct value *given = call->count == 1 ? call->values[0] : value_integer(inference, 0);
    if (given->kind == VALUE_TIME)
        given = given->items[0];
    else if (value_is_static(given, OBJECT_STRING))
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
