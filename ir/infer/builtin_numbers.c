/* Builtins on numbers that are more than a row of the math table. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

struct value *builtin_operator(struct inference *inference, const struct call *call)
{
    enum python_operator op = (enum python_operator)call->builtin->detail;
    if (call->count == 1)
        return infer_unary(inference, op, call->values[0], call->position);
    return infer_binary(inference, op, call->values[0], call->values[1], call->position);
}

static struct value *call_abs(struct inference *inference, const struct call *call)
{
    struct value *value = call->values[0];
    if (value->kind == VALUE_COMPLEX)
        return math_apply(inference, "hypot", value->items);
    struct value *own = value->kind == VALUE_TIME ? time_signed(inference, value, OP_ABS)
                                                  : call_special(inference, "__abs__", 1, &value, call->position);
    if (own)
        return own;
    if (value->kind != VALUE_SCALAR)
        return builtin_refuse(inference, call, 0, "a number");
    if (!type_is_signed(value->type) && !type_is_float(value->type))
        return value;
    krn_type wide = type_is_float(value->type) ? value->type : KRN_INT64;
    struct expr *result = expr_unary(inference->arena, OP_ABS, expr_cast(inference->arena, wide, value->expr));
    return value_scalar(inference,
                        expr_cast(inference->arena, inference->dialect == DIALECT_NUMBA ? value->type : wide, result),
                        value->weak);
}

static struct value *extreme_of_two(struct inference *inference, enum op op, struct value *left, struct value *right)
{
    const struct value *type = number_unify(inference, left, right);
    if (value_is_whole(left) && value_is_whole(right) && (left->type == KRN_UINT64) != (right->type == KRN_UINT64)) {
        /* With a signed operand, the least fits int64 and the greatest uint64. */
        left = value_hold(inference, left, "operand");
        right = value_hold(inference, right, "operand");
        struct expr *first =
            infer_compare(inference, op == OP_MIN ? OPERATOR_LESS : OPERATOR_GREATER, left, right, inference->position)
                ->expr;
        krn_type whole =
            op == OP_MIN && (type_is_signed(left->type) || type_is_signed(right->type)) ? KRN_INT64 : KRN_UINT64;
        return value_select(inference, first, number_cast(inference, left, whole, false),
                            number_cast(inference, right, whole, false));
    }
    krn_type wide = type_is_whole(type->type) && type->type != KRN_UINT64 ? KRN_INT64 : type->type;
    struct expr *result = expr_binary(inference->arena, op, number_cast(inference, left, wide, false)->expr,
                                      number_cast(inference, right, wide, false)->expr);
    return value_scalar(inference, expr_cast(inference->arena, type->type, result), type->weak);
}

static struct value *call_extreme(struct inference *inference, const struct call *call)
{
    enum op op = call->builtin->detail;
    struct call items = *call;
    if (call->count == 1 && value_has_axes(call->values[0]))
        return call_prelude(inference, op == OP_MAX ? "array_nanmax" : "array_nanmin", 1, call->values, call->position);
    if (call->count == 1 && call->values[0]->kind != VALUE_TUPLE && call->values[0]->kind != VALUE_VECTOR)
        return builtin_refuse(inference, call, 0, "a sequence or several numbers");
    if (call->count == 1) {
        items.count = call->values[0]->count;
        items.values = call->values[0]->items;
    }
    struct value *result = NULL;
    for (int i = 0; i < items.count; i++) {
        bool is_ordered = items.values[i]->kind == VALUE_TIME || items.values[i]->kind == VALUE_TUPLE;
        if (is_ordered && result)
            result = call_value(
                inference, prelude_function(inference, op == OP_MAX ? "sequence_greater" : "sequence_lesser"),
                &(struct call){
                    .position = call->position, .count = 2, .values = (struct value *[]){result, items.values[i]}});
        else if (!is_ordered && (items.values[i]->kind != VALUE_SCALAR || (result && result->kind != VALUE_SCALAR)))
            return result == value_error ? result : builtin_refuse(inference, &items, i, "real numbers");
        else
            result = result ? extreme_of_two(inference, op, value_shorten(inference, result), items.values[i])
                            : items.values[i];
    }
    return result ? result : infer_fail(inference, call->position, NULL, "'%s' is given no numbers", call->name);
}

static struct value *call_round(struct inference *inference, const struct call *call)
{
    struct value *value = call->values[0], *digits = call->values[1];
    if (value->kind != VALUE_SCALAR)
        return builtin_refuse(inference, call, 0, "a real number");
    if (digits && !value_is_static(digits, OBJECT_NONE)) {
        if (!value_is_whole(digits))
            return builtin_refuse(inference, call, 1, "an integer count of digits");
        struct value *rounded = call_prelude(inference, value_is_whole(value) ? "round_integer" : "round_float", 2,
                                             call->values, call->position);
        return number_cast(inference, rounded, value_is_whole(value) ? KRN_INT64 : value->type, value->weak);
    }
    if (value_is_whole(value))
        return call->builtin->detail || value->type == KRN_UINT64 ? value
                                                                  : number_cast(inference, value, KRN_INT64, false);
    value = math_apply(inference, "rint", &value);
    return call->builtin->detail ? value : number_cast(inference, value, KRN_INT64, false);
}

static struct value *call_ldexp(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    if (call->values[0]->kind != VALUE_SCALAR || !value_is_whole(call->values[1]))
        return builtin_refuse(inference, call, call->values[0]->kind == VALUE_SCALAR, "a real number and an integer");
    struct value *value = number_to_float(inference, call->values[0]);
    krn_type working = type_working(value->type);
    struct expr *exponent = expr_cast(arena, KRN_INT64, call->values[1]->expr);
    exponent = expr_binary(arena, OP_MIN, expr_binary(arena, OP_MAX, exponent, expr_int64(arena, -9999)),
                           expr_int64(arena, 9999));
    struct expr *operands[] = {expr_cast(arena, working, value->expr), expr_cast(arena, KRN_INT32, exponent)};
    return value_scalar(inference,
                        expr_cast(arena, value->type, expr_math(arena, builtin_math("ldexp"), working, operands)),
                        value->weak);
}

/* These work at their operand's own width. */
static struct value *call_bit_count(struct inference *inference, const struct call *call)
{
    struct arena *arena = inference->arena;
    struct value *value = call->values[0];
    if (value->kind != VALUE_SCALAR || !type_is_integer(value->type))
        return builtin_refuse(inference, call, 0, "an integer");
    /* Numba's threadIdx and its kin are int32, which shows nowhere else. */
    const struct expr *source = value->expr;
    if (source->kind == EXPR_VARIABLE && source->variable->definition)
        source = source->variable->definition;
    if (inference->dialect == DIALECT_NUMBA && source->kind == EXPR_THREAD && source->thread.query != THREAD_GLOBAL &&
        source->thread.query != THREAD_GRID_SIZE && value->type == KRN_INT64)
        value = number_cast(inference, value, KRN_INT32, false);
    if (text_equal(call->builtin_name, "bit_count") && type_is_signed(value->type))
        value = call_abs(inference, call);
    int bits = 8 * type_size(value->type);
    struct expr *operand = expr_cast(arena, bits == 64 ? KRN_UINT64 : KRN_UINT32,
                                     expr_cast(arena, type_integer(bits / 8, false), value->expr));
    if (call->builtin->detail) {
        struct value *values[] = {value_scalar(inference, operand, false), value_integer(inference, bits)};
        return number_cast(inference, call_prelude(inference, call->builtin->text, 2, values, call->position),
                           value->type, false);
    }
    struct expr *count =
        expr_cast(arena, KRN_INT64, expr_math(arena, builtin_math(call->builtin->text), KRN_INT32, &operand));
    if (text_equal(call->builtin->text, "clz") && bits < 32)
        count = expr_binary(arena, OP_SUBTRACT, count, expr_int64(arena, 32 - bits));
    return value_scalar(inference, expr_cast(arena, value->type, count), false);
}

static struct value *call_view(struct inference *inference, const struct call *call)
{
    struct declared_type type = {.element = (krn_type)call->builtin->detail};
    struct value *value = call->values[0];
    if (!type.element && (call->values[1]->kind != VALUE_STATIC || !type_from_object(call->values[1]->object, &type)))
        return builtin_refuse(inference, call, 1, "a type");
    if (value->kind == VALUE_SCALAR &&
        call->builtin->detail) /* libdevice converts to the other type of that size first */
        value = number_cast(inference, value,
                            type_is_float(type.element) ? type_integer(type_size(type.element), true)
                            : type.element == KRN_INT32 ? KRN_FLOAT32
                                                        : KRN_FLOAT64,
                            false);
    if (value->kind != VALUE_SCALAR || type_size(value->type) != type_size(type.element) || type.element == KRN_BOOL ||
        !type_is_real(type.element))
        return builtin_refuse(inference, call, 0, "a real number of the same size as the type");
    return value_scalar(inference, expr_bitcast(inference->arena, type.element, value->expr), false);
}

static struct value *call_select(struct inference *inference, const struct call *call)
{
    struct expr *condition = infer_truth(inference, call->values[0], call->position);
    struct value *chosen =
        condition ? value_select(inference, condition, call->values[1], call->values[2]) : value_error;
    if (chosen != value_error && !value_is_number(chosen) && chosen->kind != VALUE_TIME)
        return builtin_refuse(inference, call, value_is_number(call->values[1]) ? 2 : 1, "numbers");
    return chosen;
}

#define LIBDEVICE "numba.cuda.libdevice."
#define FP16 "numba.cuda.fp16."
#define BINARY(names, op) \
    { \
        "operator. numpy. " FP16, names, "a b", builtin_operator, op, NULL \
    }
#define UNARY(names, op) \
    { \
        "operator. numpy. " FP16, names, "x", builtin_operator, op, NULL \
    }

const struct builtin number_builtins[] = {
    {"builtins. numpy. operator. clyther. " LIBDEVICE " " FP16, "abs absolute llabs habs", "x", call_abs, 0, NULL},
    {"builtins. clyther. " LIBDEVICE " " FP16, "min llmin hmin", "*", call_extreme, OP_MIN, NULL},
    {"builtins. clyther. " LIBDEVICE " " FP16, "max llmax hmax", "*", call_extreme, OP_MAX, NULL},
    {"builtins.", "round", "number ndigits?", call_round, 0, NULL},
    {"numpy. method.", "round around", "a decimals?", call_round, 1, NULL},
    {"builtins. operator.", "pow ipow", "base exp", builtin_operator, OPERATOR_POWER, NULL},
    {"math. numpy. clyther. " LIBDEVICE, "ldexp ldexpf", "x i", call_ldexp, 0, NULL},
    {"numba.cuda. krn. clyther. method. " LIBDEVICE, "popc popcll popcount bit_count", "x", call_bit_count, 0, "popc"},
    {"numba.cuda. krn. clyther. " LIBDEVICE, "clz clzll", "x", call_bit_count, 0, "clz"},
    {"numba.cuda. krn. " LIBDEVICE, "ffs ffsll", "x", call_bit_count, 1, "first_set_bit"},
    {"numba.cuda. krn. " LIBDEVICE, "brev brevll", "x", call_bit_count, 1, "reverse_bits"},
    {"method.", "view", "self dtype", call_view, 0, NULL},
    {LIBDEVICE, "float_as_int", "x", call_view, KRN_INT32, NULL},
    {LIBDEVICE, "int_as_float", "x", call_view, KRN_FLOAT32, NULL},
    {LIBDEVICE, "double_as_longlong", "x", call_view, KRN_INT64, NULL},
    {LIBDEVICE, "longlong_as_double", "x", call_view, KRN_FLOAT64, NULL},
    {"numba.cuda. numpy.", "selp where", "condition x y", call_select, 0, NULL},

    BINARY("add iadd hadd", OPERATOR_ADD),
    BINARY("sub isub subtract hsub", OPERATOR_SUBTRACT),
    BINARY("mul imul multiply hmul", OPERATOR_MULTIPLY),
    BINARY("truediv itruediv divide true_divide hdiv", OPERATOR_DIVIDE),
    BINARY("floordiv ifloordiv floor_divide", OPERATOR_FLOOR_DIVIDE),
    BINARY("mod imod remainder", OPERATOR_MODULO),
    BINARY("power", OPERATOR_POWER),
    BINARY("lshift ilshift left_shift", OPERATOR_SHIFT_LEFT),
    BINARY("rshift irshift right_shift", OPERATOR_SHIFT_RIGHT),
    BINARY("and_ iand bitwise_and", OPERATOR_BIT_AND),
    BINARY("or_ ior bitwise_or", OPERATOR_BIT_OR),
    BINARY("xor ixor bitwise_xor", OPERATOR_BIT_XOR),
    BINARY("eq equal heq", OPERATOR_EQUAL),
    BINARY("ne not_equal hne", OPERATOR_NOT_EQUAL),
    BINARY("lt less hlt", OPERATOR_LESS),
    BINARY("le less_equal hle", OPERATOR_LESS_EQUAL),
    BINARY("gt greater hgt", OPERATOR_GREATER),
    BINARY("ge greater_equal hge", OPERATOR_GREATER_EQUAL),
    UNARY("neg negative hneg", OPERATOR_NEGATE),
    UNARY("pos positive", OPERATOR_PLUS),
    UNARY("invert bitwise_not", OPERATOR_INVERT),
    UNARY("not_ logical_not", OPERATOR_NOT),

    {"builtins. numpy.", "divmod", "a b", builtin_from_prelude, TAKES_ANY, "quotient_and_remainder"},
    {"builtins.", "sum", "iterable start?", builtin_from_prelude, TAKES_ANY, "sequence_sum"},
    {"math.", "prod", "iterable start?", builtin_from_prelude, TAKES_ANY, "sequence_product"},
    {"builtins.", "any all", "iterable", builtin_from_prelude, TAKES_ANY, "sequence_%s"},
    {"method.", "fill", "self value", builtin_from_prelude, TAKES_ANY, "array_fill"},
    {"math. numpy. clyther.", "degrees rad2deg", "x", builtin_from_prelude, TAKES_FLOATS, "degrees"},
    {"math. numpy. clyther.", "radians deg2rad", "x", builtin_from_prelude, TAKES_FLOATS, "radians"},
    {"math. numpy.", "modf frexp", "x", builtin_from_prelude, TAKES_FLOATS, "%s"},
    {"math. numpy.", "gcd lcm", "a b", builtin_from_prelude, TAKES_ANY, "%s"},
    {"math.", "factorial isqrt", "n", builtin_from_prelude, TAKES_ANY, "%s"},
    {"numpy. clyther.", "sign square", "x", builtin_from_prelude, TAKES_ANY, "%s"},
    {"numpy.", "minimum maximum isclose float_power logaddexp logical_and logical_or logical_xor", "a b",
     builtin_from_prelude, TAKES_ANY, "%s"},
    {"numpy. clyther. krn. method.", "clip clamp", "x low high", builtin_from_prelude, TAKES_ANY, "clamp"},
    {"clyther. krn.", "mix smoothstep", "a b x", builtin_from_prelude, TAKES_ANY, "%s"},
    {"clyther. " FP16, "native_recip half_recip hrcp", "x", builtin_from_prelude, TAKES_FLOATS, "reciprocal"},
    {"clyther. " LIBDEVICE, "native_divide half_divide fast_fdividef", "a b", builtin_from_prelude, TAKES_ANY,
     "divide_float32"},
    {LIBDEVICE,
     "saturatef sincos sincosf fast_sincosf frexp frexpf modf modff isnanf isnand isinff isinfd finitef isfinited "
     "signbitf signbitd normcdf normcdff rcbrt rcbrtf nearbyintf llrint llrintf llround llroundf float2int_rn "
     "float2int_rz float2int_rd float2int_ru double2int_rn double2int_rz double2int_rd double2int_ru fsqrt_rn "
     "dsqrt_rn frcp_rn drcp_rn frsqrt_rn",
     "x", builtin_from_prelude, TAKES_ANY, "libdevice_%s"},
    {LIBDEVICE, "powi powif scalbn scalbnf fdiv_rn ddiv_rn mulhi umulhi umul64hi mul64hi mul24 hadd rhadd", "x y",
     builtin_from_prelude, TAKES_ANY, "libdevice_%s"},
    {LIBDEVICE, "fma_rn fmaf_rn sad", "x y z", builtin_from_prelude, TAKES_ANY, "libdevice_%s"},
    {"numba.cuda.", "match_all_sync", "mask value", builtin_from_prelude, TAKES_ANY, "%s"},
    {"method.", "index", "self value", builtin_from_prelude, TAKES_ANY, "sequence_index"},
    {"numpy. method.", "conjugate conj", "x", builtin_from_prelude, TAKES_ANY, "conjugate"},
    {"numpy.", "real imag", "x", builtin_from_prelude, TAKES_ANY, "part_%s"},
    {"cmath. numpy.", "phase angle", "z", builtin_from_prelude, TAKES_COMPLEX, "complex_phase"},
    {"cmath.", "sqrt exp log10 polar sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf isfinite",
     "z", builtin_from_prelude, TAKES_COMPLEX, "complex_%s"},
    {"cmath.", "log", "z base?", builtin_from_prelude, TAKES_COMPLEX, "complex_log"},
    {"cmath.", "rect", "r phi", builtin_from_prelude, TAKES_FLOATS, "complex_rect"},
    {"numba.cuda.random. krn.",
     "xoroshiro128p_next xoroshiro128p_jump xoroshiro128p_uniform_float32 xoroshiro128p_uniform_float64 "
     "xoroshiro128p_normal_float32 xoroshiro128p_normal_float64",
     "states index", builtin_from_prelude, TAKES_ANY, "%s"},
    {"numba.cuda.random.", "init_xoroshiro128p_state", "states index seed", builtin_from_prelude, TAKES_ANY, "%s"},
    {"numba.cuda.random.", "uint64_to_unit_float32 uint64_to_unit_float64", "x", builtin_from_prelude, TAKES_ANY, "%s"},
    {0},
};
