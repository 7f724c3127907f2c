/* Atomics. */
#include "ir/infer/inference.h"

static bool atomic_applies(enum effect effect, krn_type type)
{
    if (type_size(type) < 4 || !type_is_real(type))
        return false;
    if (effect == EFFECT_ATOMIC_INCREMENT || effect == EFFECT_ATOMIC_DECREMENT)
        return type_is_unsigned(type);
    return type_is_integer(type) || (effect != EFFECT_ATOMIC_AND && effect != EFFECT_ATOMIC_OR &&
                                     effect != EFFECT_ATOMIC_XOR && effect != EFFECT_ATOMIC_COMPARE);
}

static struct value *atomic_place(struct inference *inference, const struct call *call, struct value *index)
{
    struct value *array = call->values[0];
    if (array->kind != VALUE_ARRAY)
        return infer_fail(inference, call->position, "pass the array and the index apart, as in add(array, i, 1)",
                          "'%s' takes an array first, not %s", call->name, value_describe(inference, array));
    /* Diagnostics name the array by the call's first argument. */
    struct node *first = call->node && call->node->children.count > 1 ? node_child(call->node, 1)
                                                                      : &(struct node){.position = call->position};
    struct node subscript = {.kind = NODE_SUBSCRIPT, .position = call->position, .children = {&first, 1, 1}};
    index = index->kind == VALUE_TUPLE ? value_with_items(inference, index) : number_as_bound(inference, index);
    for (int i = 0; index->kind == VALUE_TUPLE && i < index->count; i++)
        index->items[i] = number_as_bound(inference, index->items[i]);
    struct value *place = view_index(inference, array, index, &subscript);
    if (place == value_error)
        return place;
    struct declared_type type = place->view.type;
    if (type.rank)
        return infer_fail(inference, call->position, NULL, "'%s' needs an index for each of the array's %d axes",
                          call->name, array->view.type.rank);
    if (type.width || place->view.unaligned || !atomic_applies((enum effect)call->builtin->detail, type.element))
        return infer_fail(inference, call->position, "atomics work on aligned 32-bit and 64-bit elements",
                          "'%s' does not apply to an array of %s", call->name, type_describe(inference->arena, type));
    for (int i = 0; i < place->view.memory_count; i++)
        if (place->view.memories[i]->space == SPACE_PRIVATE || place->view.memories[i]->data)
            return infer_fail(inference, call->position, NULL,
                              "'%s' needs a global or a shared array, not a local or a constant one", call->name);
    return value_hold(inference, place, "at");
}

static struct value *call_atomic(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    enum effect effect = (enum effect)call->builtin->detail;
    bool has_index = !text_equal(call->builtin_name, "compare_and_swap");
    struct value *place = atomic_place(inference, call, has_index ? call->values[1] : value_integer(inference, 0));
    if (place == value_error)
        return place;
    krn_type type = place->view.type.element;
    struct expr *operands[3] = {place->items[VIEW_OFFSET]->expr};
    int count = 1;
    for (int i = 1 + has_index; i < call->count; i++) {
        if (call->values[i]->kind != VALUE_SCALAR)
            return builtin_refuse(inference, call, i, "a real number");
        operands[count++] = number_cast(inference, call->values[i], type, false)->expr;
    }
    if (effect == EFFECT_ATOMIC_READ)
        operands[count++] = expr_zero(arena, type);
    if (text_equal(call->builtin_name, "sub"))
        operands[1] = expr_unary(arena, OP_NEGATE, operands[1]);
    if (type_is_integer(type) && (effect == EFFECT_ATOMIC_NAN_MIN || effect == EFFECT_ATOMIC_NAN_MAX))
        effect = effect == EFFECT_ATOMIC_NAN_MIN ? EFFECT_ATOMIC_MIN : EFFECT_ATOMIC_MAX;
    struct variable *old = ir_variable(inference->kernel, "old", type, VARIABLE_TEMPORARY);
    struct block *rest;
    for (int i = 0; i < place->view.memory_count; i++) {
        struct stmt *atomic =
            block_effect(arena, view_branch(inference, place, i, &rest), inference->position, effect, count, operands);
        atomic->memory = place->view.memories[i];
        atomic->variable = old;
    }
    return value_scalar(inference, expr_variable(arena, old), false);
}

static struct value *call_private_read(struct inference *inference, const struct call *call)
{
    const struct activation *activation = inference->activation;
    if (!activation->node || !activation->node->position.source->is_prelude)
        return infer_fail(inference, call->position, NULL, "'%s' is for krn's own kernels", call->name);
    return call_atomic(inference, call);
}

#define CUDA "numba.cuda."
#define ATOMIC(names, effect) \
    { \
        CUDA "atomic. krn.atomic.", names, "array idx val", call_atomic, effect, NULL \
    }

const struct builtin atomic_builtins[] = {
    ATOMIC("add sub", EFFECT_ATOMIC_ADD),
    ATOMIC("and_", EFFECT_ATOMIC_AND),
    ATOMIC("or_", EFFECT_ATOMIC_OR),
    ATOMIC("xor", EFFECT_ATOMIC_XOR),
    ATOMIC("min", EFFECT_ATOMIC_MIN),
    ATOMIC("max", EFFECT_ATOMIC_MAX),
    ATOMIC("nanmin", EFFECT_ATOMIC_NAN_MIN),
    ATOMIC("nanmax", EFFECT_ATOMIC_NAN_MAX),
    ATOMIC("inc", EFFECT_ATOMIC_INCREMENT),
    ATOMIC("dec", EFFECT_ATOMIC_DECREMENT),
    ATOMIC("exch", EFFECT_ATOMIC_EXCHANGE),
    {CUDA "atomic. krn.atomic.", "cas", "array idx old val", call_atomic, EFFECT_ATOMIC_COMPARE, NULL},
    {CUDA "atomic.", "compare_and_swap", "array old val", call_atomic, EFFECT_ATOMIC_COMPARE, NULL},
    {"krn.atomic.", "_read", "array idx", call_private_read, EFFECT_ATOMIC_READ, NULL},
    {0},
};
