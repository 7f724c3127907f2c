/* Sends an operator or a builtin on numbers to each element of its arrays, or to each component of its vectors. */
#include "ir/infer/arrays/arrays.h"

/* An array of one axis beside a vector is a vector too. */
static struct value *map_over(struct inference *inference, struct lazy operation, int count,
                              struct value *const *operands)
{
    bool has_vector = false, has_array = false, is_flat = true;
    for (int i = 0; i < count; i++) {
        has_vector |= operands[i]->kind == VALUE_VECTOR;
        if (value_has_axes(operands[i])) {
            struct declared_type type = array_type(operands[i]);
            has_array = true;
            is_flat &= type.rank == 1 && !type.width && type_is_real(type.element);
        }
    }
    return has_vector && is_flat ? vector_map(inference, operation, count, operands)
           : has_array           ? lazy_new(inference, operation, count, operands)
                                 : NULL;
}

static bool is_operand(const struct value *value)
{
    return value_is_number(value) || value_has_items(value) || value->kind == VALUE_TIME;
}

struct value *array_operator(struct inference *inference, enum python_operator op, int count,
                             struct value *const *operands, struct position position)
{
    bool are_vectors = true, has_sequence = false;
    for (int i = 0; i < count; i++) {
        if (!is_operand(operands[i]))
            return NULL;
        are_vectors &= value_is_number(operands[i]) || operands[i]->kind == VALUE_VECTOR;
        has_sequence |= value_has_axes(operands[i]) || operands[i]->kind == VALUE_VECTOR;
    }
    if (!has_sequence || op == OPERATOR_NOT || operator_is_in(op, GROUP_IDENTITY | GROUP_MEMBERSHIP))
        return NULL;
    if (op == OPERATOR_MATRIX_MULTIPLY)
        return value_is_number(operands[0]) || value_is_number(operands[1])
                   ? NULL
                   : array_product(inference, operands[0], operands[1], position);
    /* Vectors have arithmetic of their own, and two are equal only as wholes. */
    bool is_own =
        operator_is_in(op, GROUP_EQUALITY) ? operands[0]->kind == operands[1]->kind : !operator_is_in(op, GROUP_ORDER);
    return are_vectors && is_own ? NULL
                                 : map_over(inference, (struct lazy){.op = op, .position = position}, count, operands);
}

/* Beside the math functions, and those that stand for an operator. */
#define ELEMENTWISE \
    "abs absolute round around ldexp where selp clip clamp mix smoothstep sign square degrees radians rad2deg " \
    "deg2rad gcd " \
    "lcm minimum maximum isclose float_power logaddexp logical_and logical_or logical_xor logical_not conjugate conj " \
    "angle real imag popc popcount clz isnat"

bool builtin_is_elementwise(const char *path)
{
    const char *name = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    return text_in_words(name, ELEMENTWISE) || builtin_ufunc_arity(path) || math_exists(path) ||
           text_after(path, "cmath.");
}

static bool has_kind(const struct call *call, enum value_kind kind)
{
    for (int i = 0; i < call->count; i++)
        if (call->values[i]->kind == kind)
            return true;
    return false;
}

/* np.add(a, b, out) */
static struct value *call_with_output(struct inference *inference, const char *path, const struct call *call)
{
    struct call inputs = *call;
    struct value *out = lazy_force(inference, call->values[--inputs.count]);
    struct value *result = out == value_error ? out : builtin_call(inference, path, &inputs);
    if (result != value_error)
        view_store(inference, out, result, call->node ? call->node : &(struct node){.position = call->position});
    return result == value_error ? result : out;
}

struct value *elementwise_call(struct inference *inference, const char *path, struct call *call)
{
    bool has_axes = false;
    for (int i = 0; i < call->count; i++)
        has_axes |= value_has_axes(call->values[i]);
    if (!has_axes && !has_kind(call, VALUE_VECTOR) && !(has_kind(call, VALUE_TUPLE) && text_after(path, "numpy.")))
        return NULL;
    bool is_extreme = call->count > 1 && text_in_words(path, "builtins.min builtins.max clyther.min clyther.max");
    if (!is_extreme && !builtin_is_elementwise(path))
        return NULL;
    const char *last_name = call->names ? call->names[call->count - 1] : NULL;
    int arity = builtin_ufunc_arity(path);
    if (value_has_axes(call->values[call->count - 1]) &&
        (last_name ? text_equal(last_name, "out") : arity && arity < 3 && call->count == arity + 1))
        return call_with_output(inference, path, call);
    /* The math functions and the operators have their own rules for vectors. */
    if (!has_axes && has_kind(call, VALUE_VECTOR) &&
        ((math_exists(path) && call->values[0]->kind == VALUE_VECTOR) || builtin_is_operator(path)))
        return NULL;
    struct call ordered = *call;
    if (last_name && !builtin_order_arguments(inference, path, &ordered))
        return value_error;
    for (int i = 0; !has_axes && !has_kind(call, VALUE_VECTOR) && i < ordered.count; i++)
        if ((ordered.values[i] = array_from(inference, ordered.values[i], call->position)) == value_error)
            return value_error;
    struct lazy operation = {.function = value_static(inference, object_text(inference->arena, OBJECT_PATH, path)),
                             .name = call->name,
                             .position = call->position};
    return map_over(inference, operation, ordered.count, ordered.values);
}

struct value *array_convert_each(struct inference *inference, struct value *sequence, struct declared_type type,
                                 const struct call *call)
{
    struct lazy operation = {.function = value_static(inference, object_type(inference->arena, type)),
                             .name = call->name,
                             .position = call->position};
    return map_over(inference, operation, 1, &sequence);
}

static struct value *as_vector(struct inference *inference, struct value *result, krn_type own,
                               struct position position)
{
    struct declared_type type = value_has_axes(result) ? array_type(result) : (struct declared_type){0};
    if (type.rank != 1 || type.width || !type_is_real(type.element) ||
        !is_vector_width((size_t)shape_constant_size((struct shape[]){array_shape(result)})))
        return result;
    struct value *vector = value_with_items(inference, sequence_unpack(inference, result, -1, position));
    vector->kind = VALUE_VECTOR;
    vector->type = type_is_float(own) && type_is_float(type.element) ? own : type.element;
    for (int i = 0; i < vector->count; i++)
        vector->items[i] = number_cast(inference, vector->items[i], vector->type, false);
    return vector;
}

struct value *call_on_arrays(struct inference *inference, const char *name, int count, struct value *const *values,
                             struct position position)
{
    struct value **arrays = NEW_ARRAY(inference->arena, struct value *, count);
    krn_type firm = KRN_BOOL;
    bool has_vector = false;
    for (int i = 0; i < count; i++) {
        arrays[i] = values[i] ? array_from(inference, values[i], position) : value_none(inference);
        if (arrays[i] == value_error)
            return value_error;
        if (value_has_axes(arrays[i]))
            shape_fix(inference, (struct shape[]){array_shape(arrays[i])}, UNROLLED_SIZE, EXTENT_WISHED);
        has_vector |= values[i] && values[i]->kind == VALUE_VECTOR;
        firm = values[i] ? type_promote(firm, firm_type(values[i])) : firm;
    }
    struct value *result = call_prelude(inference, name, count, arrays, position);
    return has_vector ? as_vector(inference, result, firm, position) : result;
}

struct value *array_pick(struct inference *inference, struct value *array, struct value *index, const struct node *node)
{
    const char *name = infer_quote(inference, node_child(node, 0));
    index = array_from(inference, index, node->position);
    if (index == value_error)
        return index;
    struct declared_type type = array_type(index);
    if (type.element == KRN_BOOL)
        return infer_fail(inference, node->position, "use np.where(mask, a, b), which keeps the shape",
                          "a mask picks a number of elements of '%s' that is known only when the kernel runs", name);
    if (!type_is_integer(type.element) || type.rank != 1 || type.width)
        return infer_fail(inference, node->position, "index with one element at a time",
                          "an index of '%s' is %s, not an integer or a row of them", name,
                          value_describe(inference, index));
    return call_on_arrays(inference, "matrix_take", 2, (struct value *[]){array, index}, node->position);
}
