/* Functions that both targets have. Inference reads a row's rule, and the printer its spelling. */
#include "ir/infer/inference.h"

#define SAME(names, arity, c_name, domain) \
    { \
        names, arity, RULE_FLOAT, c_name "f", c_name, c_name, domain \
    }

static const struct math_function functions[] = {
    SAME("sqrt", 1, "sqrt", DOMAIN_ALL),
    SAME("rsqrt", 1, "rsqrt", DOMAIN_ALL),
    SAME("cbrt", 1, "cbrt", DOMAIN_NORMAL),
    SAME("exp", 1, "exp", DOMAIN_FINITE),
    SAME("exp2", 1, "exp2", DOMAIN_FINITE),
    SAME("exp10", 1, "exp10", DOMAIN_FINITE),
    SAME("expm1", 1, "expm1", DOMAIN_FINITE),
    SAME("log", 1, "log", DOMAIN_NORMAL),
    SAME("log2", 1, "log2", DOMAIN_NORMAL),
    SAME("log10", 1, "log10", DOMAIN_NORMAL),
    SAME("log1p", 1, "log1p", DOMAIN_FINITE),
    SAME("sin", 1, "sin", DOMAIN_ANGLE),
    SAME("cos", 1, "cos", DOMAIN_ANGLE),
    SAME("tan", 1, "tan", DOMAIN_ANGLE),
    SAME("sinpi", 1, "sinpi", DOMAIN_ANGLE),
    SAME("cospi", 1, "cospi", DOMAIN_ANGLE),
    SAME("asin arcsin", 1, "asin", DOMAIN_FINITE),
    SAME("acos arccos", 1, "acos", DOMAIN_FINITE),
    SAME("atan arctan", 1, "atan", DOMAIN_FINITE),
    SAME("sinh", 1, "sinh", DOMAIN_FINITE),
    SAME("cosh", 1, "cosh", DOMAIN_FINITE),
    SAME("tanh", 1, "tanh", DOMAIN_FINITE),
    SAME("asinh arcsinh", 1, "asinh", DOMAIN_FINITE),
    SAME("acosh arccosh", 1, "acosh", DOMAIN_FINITE),
    SAME("atanh arctanh", 1, "atanh", DOMAIN_FINITE),
    SAME("erf", 1, "erf", DOMAIN_FINITE),
    SAME("erfc", 1, "erfc", DOMAIN_FINITE),
    SAME("gamma tgamma", 1, "tgamma", DOMAIN_NORMAL),
    SAME("lgamma", 1, "lgamma", DOMAIN_NORMAL),
    SAME("fabs", 1, "fabs", DOMAIN_ALL),
    SAME("floor", 1, "floor", DOMAIN_ALL),
    SAME("ceil", 1, "ceil", DOMAIN_ALL),
    SAME("trunc", 1, "trunc", DOMAIN_ALL),
    SAME("rint nearbyint", 1, "rint", DOMAIN_ALL),
    SAME("round", 1, "round", DOMAIN_ALL),
    SAME("logb", 1, "logb", DOMAIN_NORMAL),
    SAME("pow powr", 2, "pow", DOMAIN_NORMAL),
    SAME("atan2 arctan2", 2, "atan2", DOMAIN_FINITE),
    SAME("hypot", 2, "hypot", DOMAIN_FINITE),
    SAME("fmod", 2, "fmod", DOMAIN_MODULUS),
    SAME("remainder", 2, "remainder", DOMAIN_NORMAL),
    SAME("copysign", 2, "copysign", DOMAIN_ALL),
    SAME("nextafter", 2, "nextafter", DOMAIN_NORMAL),
    SAME("fdim", 2, "fdim", DOMAIN_ALL),
    SAME("fmin", 2, "fmin", DOMAIN_ALL),
    SAME("fmax", 2, "fmax", DOMAIN_ALL),
    SAME("fma mad", 3, "fma", DOMAIN_ALL),
    {"isnan", 1, RULE_FLOAT_TEST, "isnan", "isnan", "isnan", DOMAIN_ALL},
    {"isinf", 1, RULE_FLOAT_TEST, "isinf", "isinf", "isinf", DOMAIN_ALL},
    {"isfinite", 1, RULE_FLOAT_TEST, "isfinite", "isfinite", "isfinite", DOMAIN_ALL},
    {"signbit", 1, RULE_FLOAT_TEST, "signbit", "signbit", "signbit", DOMAIN_ALL},
    /* Other handlers type these. The second spelling is for 64 bits. */
    {"ldexp", 2, RULE_SPECIAL, "ldexpf", "ldexp", "ldexp", DOMAIN_NORMAL},
    {"popc", 1, RULE_SPECIAL, "__popc", "__popcll", "popcount", DOMAIN_ALL},
    {"clz", 1, RULE_SPECIAL, "__clz", "__clzll", "clz", DOMAIN_ALL},
};

const struct math_function *builtin_math(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_in_words(name, functions[i].names))
            return &functions[i];
    return NULL;
}

/* `*type` becomes the precision that the name itself fixes, if it does. */
static const struct math_function *find_function(const char *path, krn_type *type)
{
    static const struct {
        const char *prefix;
        krn_type type;
    } libraries[] = {
        {"math.", TYPE_NONE},
        {"numpy.", TYPE_NONE},
        {"clyther.native_", KRN_FLOAT32},
        {"clyther.half_", KRN_FLOAT32},
        {"clyther.", TYPE_NONE},
        {"numba.cuda.libdevice.fast_", KRN_FLOAT64},
        {"numba.cuda.libdevice.", KRN_FLOAT64},
        {"numba.cuda.fp16.h", KRN_FLOAT16},
        {"numba.cuda.bf16.h", KRN_BFLOAT16},
    };
    const char *name = text_in_words(path, "numba.cuda.fma numba.cuda.cbrt") ? strrchr(path, '.') + 1 : NULL;
    *type = TYPE_NONE;
    for (size_t i = 0; i < COUNT_OF(libraries) && !name; i++)
        if ((name = text_after(path, libraries[i].prefix)))
            *type = libraries[i].type;
    const struct math_function *function = name ? builtin_math(name) : NULL;
    for (size_t i = 0; !function && *type == KRN_FLOAT64 && i < COUNT_OF(functions); i++)
        if (text_equal(name, functions[i].cuda32)) {
            function = &functions[i];
            *type = KRN_FLOAT32;
        }
    return function && function->rule != RULE_SPECIAL ? function : NULL;
}

const struct math_function *math_of_path(const char *path)
{
    krn_type type;
    return find_function(path, &type);
}

bool math_exists(const char *path)
{
    return math_of_path(path);
}

const struct math_function *math_at(size_t index)
{
    return index < COUNT_OF(functions) ? &functions[index] : NULL;
}

void math_suggest(struct arena *arena, struct suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        suggestion_offer(suggestion, arena_string(arena, functions[i].names, strcspn(functions[i].names, " ")));
}

/* So that sqrt(2) * x needs no float64 on the device, and int(sqrt(N)) can size an array. NULL if it cannot. */
static struct expr *fold(struct inference *inference, const struct math_function *function, struct expr **operands)
{
    const struct object *numbers[3];
    for (int i = 0; i < function->arity; i++) {
        if (operands[i]->kind != EXPR_CONSTANT || operands[i]->type != KRN_FLOAT64)
            return NULL;
        numbers[i] = object_number(inference->arena, number_real(operands[i]->real));
    }
    const char *path =
        arena_format(inference->arena, "numpy.%.*s", (int)strcspn(function->names, " "), function->names);
    const struct object *result =
        library_call(inference->frontend, path, &(struct arguments){function->arity, numbers, (const char *[3]){NULL}});
    return result && result->kind == OBJECT_NUMBER ? expr_real(inference->arena, KRN_FLOAT64, result->number.real)
                                                   : NULL;
}

/* The prelude's function, where the float32 result would round to the wrong value. Else NULL. */
static const char *own_half_form(const struct math_function *function, krn_type type)
{
    if (type_is_half(type) && text_equal(function->names, "nextafter"))
        return type == KRN_FLOAT16 ? "next_float16" : "bfloat_next";
    return type == KRN_BFLOAT16 && text_in_words("fma", function->names) ? "bfloat_hfma" : NULL;
}

static struct value *apply(struct inference *inference, const struct math_function *function, struct value **values,
                           krn_type type)
{
    const struct value *common = values[0];
    for (int i = 1; i < function->arity; i++)
        common = number_promote(inference, common, values[i]);
    if (type_is_whole(common->type))
        common = number_to_float(inference, value_integer(inference, 0));
    bool weak = !type && common->weak;
    type = type ? type : common->type;
    const char *own = own_half_form(function, type);
    if (own) {
        struct value *halves[3];
        for (int i = 0; i < function->arity; i++)
            halves[i] = number_cast(inference, values[i], type, false);
        return call_prelude(inference, own, function->arity, halves, inference->position);
    }
    krn_type working = type_working(type);
    struct expr **operands = NEW_ARRAY(inference->arena, struct expr *, function->arity);
    for (int i = 0; i < function->arity; i++)
        operands[i] = expr_cast(inference->arena, working, number_cast(inference, values[i], type, false)->expr);
    if (function->rule == RULE_FLOAT_TEST)
        return value_scalar(inference, expr_math(inference->arena, function, KRN_BOOL, operands), false);
    struct expr *result = fold(inference, function, operands);
    result = result ? result : expr_math(inference->arena, function, working, operands);
    return value_scalar(inference, expr_cast(inference->arena, type, result), weak);
}

struct value *math_apply(struct inference *inference, const char *name, struct value **values)
{
    return apply(inference, builtin_math(name), values, TYPE_NONE);
}

static struct value *apply_to_vectors(struct inference *inference, const char *path, const struct call *call)
{
    struct value *result = value_with_items(inference, call->values[0]);
    for (int part = 0; part < result->count; part++) {
        struct value **components = NEW_ARRAY(inference->arena, struct value *, call->count);
        struct call one = *call;
        for (int i = 0; i < call->count; i++)
            components[i] = call->values[i]->kind == VALUE_VECTOR && call->values[i]->count == result->count
                                ? call->values[i]->items[part]
                                : call->values[i];
        one.values = components;
        if ((result->items[part] = math_call(inference, path, &one)) == value_error)
            return value_error;
        result->type = result->items[part]->type;
    }
    return result;
}

struct value *math_call(struct inference *inference, const char *path, struct call *call)
{
    krn_type type;
    const struct math_function *function = find_function(path, &type);
    if (!function)
        return NULL;
    if (text_equal(path, "math.log") && call->count == 2 && call->values[0]->kind == VALUE_SCALAR &&
        call->values[1]->kind == VALUE_SCALAR)
        return infer_binary(inference, OPERATOR_DIVIDE, math_apply(inference, "log", call->values),
                            math_apply(inference, "log", call->values + 1), call->position);
    if (call->count != function->arity || (call->names && call->names[call->count - 1]))
        return infer_fail(inference, call->position, NULL, "'%s' takes %d %s by position, but is given %d", call->name,
                          function->arity, function->arity == 1 ? "argument" : "arguments", call->count);
    if (call->values[0]->kind == VALUE_VECTOR)
        return apply_to_vectors(inference, path, call);
    const char *in_cmath = arena_format(inference->arena, "cmath.%s", function->opencl);
    if (call->values[0]->kind == VALUE_COMPLEX && text_after(path, "numpy.") && builtin_exists(in_cmath))
        return builtin_call(inference, in_cmath, call);
    for (int i = 0; i < call->count; i++)
        if (call->values[i]->kind != VALUE_SCALAR)
            return builtin_refuse(inference, call, i, "a real number");
    return apply(inference, function, call->values, type);
}
