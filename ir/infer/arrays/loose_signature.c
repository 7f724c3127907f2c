/* Numba never checks an array against a kernel's only signature, and reads each element's first bytes as the declared
 * type. Programs rely on that where it gives the right numbers, as for int64 indices that are declared as int32[:], or
 * for uint32 counters that are declared as int32[:]. So such an array of integers is accepted, and read the same way.
 * A store would leave a wider element's other bytes as they were, and is refused. */
#include "ir/infer/arrays/arrays.h"

static bool holds_declared(const struct value *value, struct declared_type type)
{
    if (value->kind != VALUE_ARRAY)
        return false;
    struct declared_type own = value->view.type;
    return own.rank && own.rank == type.rank && !own.width && !type.width && own.element != type.element &&
           type_is_integer(own.element) && type_is_integer(type.element) &&
           type_size(own.element) >= type_size(type.element);
}

struct value **loose_signature_apply(struct inference *inference, const struct object *signatures, struct value **given,
                                     int count)
{
    const struct object *signature = signatures->tuple.count == 1 ? signatures->tuple.items[0] : NULL;
    if (inference->dialect != DIALECT_NUMBA || !signature || signature->tuple.count != count + 1)
        return given;
    struct value **values = NEW_ARRAY(inference->arena, struct value *, count);
    for (int i = 0; i < count; i++) {
        const struct object *declared = signature->tuple.items[i + 1];
        bool is_loose = declared->kind == OBJECT_TYPE && holds_declared(given[i], declared->type);
        values[i] = is_loose ? view_of_first_bytes(inference, given[i], declared->type.element) : given[i];
    }
    return values;
}

void loose_signature_check(struct inference *inference, const struct node *parameters, struct value *const *given,
                           struct value *const *values)
{
    for (int i = 0; i < parameters->children.count; i++) {
        if (given[i]->kind != VALUE_ARRAY || values[i]->kind != VALUE_ARRAY ||
            type_size(values[i]->view.type.element) == type_size(given[i]->view.type.element))
            continue;
        usage_count(inference->kernel);
        const struct memory *memory = given[i]->view.memories[0];
        const struct node *parameter = node_child(parameters, i);
        if (memory->stores || memory->atomics)
            call_refuse_type(inference, parameter->position, parameter, given[i], values[i]->view.type);
    }
}
