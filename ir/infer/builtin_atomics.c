/* Atomics, and Numba's loads and stores with a cache hint, which name their element in the same way. */
#include "ir/infer/arrays/arrays.h"

enum { LONGEST_ROW = 16 };

/* Diagnostics name the array by the call's first argument. */
static struct node *array_node(struct inference *inference, const struct call *call)
{
    if (call->node && call->node->children.count > 1)
        return node_child(call->node, 1);
    return arena_copy(inference->arena, &(struct node){.position = call->position}, sizeof(struct node));
}

static struct value *find_place(struct inference *inference, const struct call *call, struct value *index)
{
    struct value *array = call->values[0];
    if (array->kind != VALUE_ARRAY)
        return infer_fail(inference, call->position, "pass the array and the index apart, as in add(array, i, 1)",
                          "'%s' takes an array first, not %s", call->name, value_describe(inference, array));
    struct node *first = array_node(inference, call);
    struct node subscript = {.kind = NODE_SUBSCRIPT, .position = call->position, .children = {&first, 1, 1}};
    index = index->kind == VALUE_TUPLE ? value_with_items(inference, index) : number_as_bound(inference, index);
    for (int i = 0; index->kind == VALUE_TUPLE && i < index->count; i++)
        index->items[i] = number_as_bound(inference, index->items[i]);
    struct value *place = view_index(inference, array, index, &subscript);
    return place == value_error ? place : value_hold(inference, place, "at");
}

static struct value *refuse_row(struct inference *inference, const struct call *call)
{
    return infer_fail(inference, call->position, NULL, "'%s' needs an index for each of the array's %d axes",
                      call->name, call->values[0]->view.type.rank);
}

static bool other_threads_see(const struct value *place)
{
    for (int i = 0; i < place->view.memory_count; i++)
        if (place->view.memories[i]->space == SPACE_PRIVATE || place->view.memories[i]->data)
            return false;
    return true;
}

/* NULL if the atomic applies to elements of this type, and else what to do about it. */
static const char *why_not(enum effect effect, const struct value *place)
{
    struct declared_type type = place->view.type;
    bool is_bitwise = effect == EFFECT_ATOMIC_AND || effect == EFFECT_ATOMIC_OR || effect == EFFECT_ATOMIC_XOR;
    bool replaces = effect == EFFECT_ATOMIC_EXCHANGE || effect == EFFECT_ATOMIC_COMPARE;
    if (type.record)
        return "name one field, as in add(array.x, i, 1)";
    if (type.element == KRN_BOOL)
        return "use an array of uint8";
    if (place->view.unaligned)
        return "the field is not aligned; make the record's type with align=True";
    if (replaces && (type.width || type_is_complex(type.element)))
        return "each part would be replaced by itself, and threads could mix them; name one, as in array.x or "
               "array.real";
    if (type_is_complex(type.element))
        return effect == EFFECT_ATOMIC_ADD ? NULL : "complex numbers have only add and sub";
    if (effect == EFFECT_ATOMIC_INCREMENT || effect == EFFECT_ATOMIC_DECREMENT)
        return type_is_unsigned(type.element) ? NULL : "it counts in unsigned integers; for others, use add or sub";
    return is_bitwise && !type_is_integer(type.element) ? "it works on integers" : NULL;
}

/* `values` are one, or two for a compare-and-swap. They may be of another type of the element's size. */
static struct expr *add_atomic(struct inference *inference, enum effect effect, const struct value *place, int count,
                               struct expr *const *values)
{
    struct arena *arena = inference->arena;
    struct expr *operands[] = {place->items[VIEW_OFFSET]->expr, values[0], values[count - 1]};
    struct variable *old = ir_variable(inference->kernel, "old", values[0]->type, VARIABLE_TEMPORARY);
    struct block *rest;
    for (int i = 0; i < place->view.memory_count; i++) {
        struct stmt *atomic = block_effect(arena, view_branch(inference, place, i, &rest), inference->position, effect,
                                           1 + count, operands);
        atomic->memory = place->view.memories[i];
        atomic->variable = old;
    }
    return expr_variable(arena, old);
}

static struct value *update_real(struct inference *inference, const struct call *call, const struct value *place,
                                 struct value *value)
{
    enum effect effect = (enum effect)call->builtin->detail;
    krn_type type = place->view.type.element;
    struct expr *operand = number_cast(inference, value, type, false)->expr;
    if (text_equal(call->builtin_name, "sub"))
        operand = expr_unary(inference->arena, OP_NEGATE, operand);
    if (type_is_integer(type) && (effect == EFFECT_ATOMIC_NAN_MIN || effect == EFFECT_ATOMIC_NAN_MAX))
        effect = effect == EFFECT_ATOMIC_NAN_MIN ? EFFECT_ATOMIC_MIN : EFFECT_ATOMIC_MAX;
    return value_scalar(inference, add_atomic(inference, effect, place, 1, &operand), false);
}

/* How many components a vector, a complex number or a row has, or -1 if that is not known when compiling. */
static int part_count(struct inference *inference, const struct value *place)
{
    if (place->view.type.rank)
        return array_short_length(inference, place, LONGEST_ROW);
    return place->view.type.width ? place->view.type.width : 2;
}

static struct value *part_of(struct inference *inference, struct value *place, int index)
{
    krn_type part = type_part(place->view.type.element);
    return place->view.type.rank
               ? view_row(inference, place, expr_int64(inference->arena, index))
               : view_part(inference, place, (struct declared_type){.element = part}, (int64_t)index * type_size(part));
}

/* A tuple of one operand for each part of the place, or value_error. */
static struct value *operands_of_parts(struct inference *inference, const struct call *call, const struct value *place,
                                       struct value *value)
{
    struct declared_type type = place->view.type;
    if (!type.rank && type_is_complex(type.element))
        return value_is_number(value)
                   ? value_new(inference, VALUE_TUPLE, 2, number_cast(inference, value, type.element, false)->items)
                   : builtin_refuse(inference, call, 2, "a number");
    if (value_is_number(value))
        return type.rank ? refuse_row(inference, call)
                         : tuple_repeat(inference, value_new(inference, VALUE_TUPLE, 1, &value),
                                        value_integer(inference, type.width));
    if (value->kind == VALUE_STATIC)
        return builtin_refuse(inference, call, 2, "a vector, a tuple or a short array");
    int count = part_count(inference, place);
    int given = value_has_axes(value) ? array_short_length(inference, value, LONGEST_ROW) : -1;
    struct value *items = value_has_axes(value) && given < 0 && count < 0
                              ? NULL
                              : sequence_unpack(inference, value, given < 0 ? count : given, call->position);
    if (!items || items == value_error)
        return items ? items
                     : infer_fail(inference, call->position, "loop over the row, with an atomic for each element",
                                  "'%s' takes up to %d numbers at once, and their count must be known when compiling",
                                  call->name, LONGEST_ROW);
    if (count >= 0 && count != items->count)
        return infer_fail(inference, call->position, NULL, "'%s' is given %d values for %d elements", call->name,
                          items->count, count);
    if (count < 0) {
        struct expr *both[] = {expr_int64(inference->arena, items->count), view_extent(place, 0)};
        infer_fault(inference, expr_binary(inference->arena, OP_NOT_EQUAL, both[0], both[1]), call->position,
                    "ValueError", "ValueError: an atomic is given \1 values for \1 elements", 2, both);
    }
    return items;
}

/* Each component is an atomic of its own. The old values of a row come as a tuple, or as a vector if one was given. */
static struct value *update(struct inference *inference, const struct call *call, struct value *place,
                            struct value *value)
{
    struct declared_type type = place->view.type;
    if (!type.rank && !type.width && !type_is_complex(type.element))
        return value->kind == VALUE_SCALAR
                   ? update_real(inference, call, place, value)
                   : infer_fail(inference, call->position, NULL,
                                "'%s' takes a real number for an element of %s, not %s", call->name,
                                krn_type_name(type.element), value_describe(inference, value));
    struct value *items = operands_of_parts(inference, call, place, value);
    if (items == value_error)
        return items;
    /* A first atomic must not change what a second one is given. */
    items = value_hold(inference, items, "operand");
    struct value *olds = value_new(inference, VALUE_TUPLE, items->count, NULL);
    for (int i = 0; i < items->count; i++) {
        olds->items[i] = update(inference, call, part_of(inference, place, i), view_load(inference, items->items[i]));
        if (olds->items[i] == value_error)
            return value_error;
    }
    if (!type.rank && !type.width)
        return value_complex(inference, olds->items[0], olds->items[1]);
    if (!type.rank || (value->kind == VALUE_VECTOR && olds->items[0]->kind == VALUE_SCALAR)) {
        olds->kind = VALUE_VECTOR;
        olds->type = type.element;
    }
    return olds;
}

/* Floats are compared by their bits, so a NaN can be replaced, and 0.0 is not -0.0. */
static struct value *compare_and_swap(struct inference *inference, const struct call *call, const struct value *place)
{
    struct arena *arena = inference->arena;
    krn_type type = place->view.type.element;
    krn_type bits = type_is_float(type) ? type_integer(type_size(type), false) : type;
    struct expr *values[2];
    for (int i = 0; i < 2; i++) {
        struct value *given = call->values[call->count - 2 + i];
        if (given->kind != VALUE_SCALAR)
            return builtin_refuse(inference, call, call->count - 2 + i, "a real number");
        values[i] = expr_bitcast(arena, bits, number_cast(inference, given, type, false)->expr);
    }
    struct expr *old = add_atomic(inference, EFFECT_ATOMIC_COMPARE, place, 2, values);
    return value_scalar(inference, expr_bitcast(arena, type, old), false);
}

static struct value *read_again(struct inference *inference, const struct value *place)
{
    krn_type type = place->view.type.element;
    krn_type bits = type_size(type) < 4 ? type_integer(type_size(type), false) : type;
    struct expr *zero = expr_zero(inference->arena, bits);
    struct expr *read = add_atomic(inference, EFFECT_ATOMIC_READ, place, 1, &zero);
    return value_scalar(inference, expr_bitcast(inference->arena, type, read), false);
}

static struct value *call_atomic(struct inference *inference, const struct call *call)
{
    enum effect effect = (enum effect)call->builtin->detail;
    bool has_index = !text_equal(call->builtin_name, "compare_and_swap");
    struct value *place = find_place(inference, call, has_index ? call->values[1] : value_integer(inference, 0));
    if (place == value_error)
        return place;
    struct declared_type element = place->view.type;
    if (element.rank && (effect == EFFECT_ATOMIC_EXCHANGE || effect == EFFECT_ATOMIC_COMPARE))
        return refuse_row(inference, call);
    element.rank = 0;
    const char *hint = why_not(effect, place);
    if (hint)
        return infer_fail(inference, call->position, hint, "'%s' does not apply to an array of %s", call->name,
                          type_describe(inference->arena, element));
    if (!other_threads_see(place))
        return infer_fail(inference, call->position, NULL,
                          "'%s' needs a global or a shared array, not a local or a constant one", call->name);
    return effect == EFFECT_ATOMIC_READ      ? read_again(inference, place)
           : effect == EFFECT_ATOMIC_COMPARE ? compare_and_swap(inference, call, place)
                                             : update(inference, call, place, call->values[2]);
}

static struct value *hinted_place(struct inference *inference, const struct call *call)
{
    struct value *place = find_place(inference, call, call->values[1]);
    if (place == value_error)
        return place;
    struct declared_type type = place->view.type;
    if (type.rank)
        return refuse_row(inference, call);
    if (type.width || place->view.unaligned || !type_is_real(type.element))
        return infer_fail(inference, call->position, "index the array as usual",
                          "'%s' takes an array of aligned real numbers, not of %s", call->name,
                          type_describe(inference->arena, type));
    return place;
}

/* A hint is dropped, unless it asks to pass by the cache, so that a thread can see another's store. */
static struct value *call_hinted_load(struct inference *inference, const struct call *call)
{
    struct value *place = hinted_place(inference, call);
    if (place == value_error)
        return place;
    bool reads_again = call->builtin->detail == EFFECT_ATOMIC_READ && other_threads_see(place);
    return reads_again ? read_again(inference, place) : view_load(inference, place);
}

static struct value *call_hinted_store(struct inference *inference, const struct call *call)
{
    struct value *place = hinted_place(inference, call);
    if (place == value_error)
        return place;
    view_store(inference, place, call->values[2], array_node(inference, call));
    return value_none(inference);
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

    {CUDA, "ldca ldcs ldlu", "array i", call_hinted_load, 0, NULL},
    {CUDA, "ldcg ldcv", "array i", call_hinted_load, EFFECT_ATOMIC_READ, NULL},
    {CUDA, "stcg stcs stwb stwt", "array i value", call_hinted_store, 0, NULL},
    {0},
};
