/* The counter-based random generator, which is written in ir/prelude/philox.krn. */
#include "ir/infer/inference.h"

static struct value *call_random(struct inference *inference, const struct call *call)
{
    struct value *values[] = {call->values[0], call->values[1],
                              call->values[2] ? call->values[2] : value_integer(inference, 0), NULL};
    for (int i = 0; i < 3; i++)
        if (!value_is_whole(values[i]))
            return builtin_refuse(inference, call, i, "integers for the seed, the index and the draw");
    struct declared_type type = {.element = KRN_FLOAT32};
    const struct value *dtype = call->count > 3 ? call->values[3] : NULL;
    if (dtype && (dtype->kind != VALUE_STATIC || !type_from_object(dtype->object, &type) || type.rank || type.width ||
                  !type_is_float(type.element)))
        return builtin_refuse(inference, call, 3, "the type float16, float32 or float64");
    values[3] = value_static(inference, object_type(inference->arena, type));
    return call_prelude(inference, call->builtin->text, call->count, values, call->position);
}

const struct builtin random_builtins[] = {
    {"krn.", "random_bits", "seed index draw?", call_random, 0, "philox_bits"},
    {"krn.", "random_uniform", "seed index draw? dtype?", call_random, 0, "philox_uniform"},
    {"krn.", "random_normal", "seed index draw? dtype?", call_random, 0, "philox_normal"},
    {0},
};
