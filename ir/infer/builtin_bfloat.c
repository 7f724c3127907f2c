/* numba.cuda.bf16, which is written in ir/prelude/bfloat.krn. Its math functions are those of builtin_math.c. */
#include "ir/infer/inference.h"

static struct value *type_value(struct inference *inference, krn_type type)
{
    return value_static(inference, object_type(inference->arena, (struct declared_type){.element = type}));
}

static struct value *bfloat_type(struct inference *inference, const struct call *call)
{
    (void)call;
    return type_value(inference, KRN_BFLOAT16);
}

/* False after an error. */
static bool convert_arguments(struct inference *inference, const struct call *call, krn_type type)
{
    for (int i = 0; i < call->count; i++) {
        if (call->values[i]->kind != VALUE_SCALAR) {
            builtin_refuse(inference, call, i, "a real number");
            return false;
        }
        call->values[i] = number_cast(inference, call->values[i], type, false);
    }
    return true;
}

/* Each operation is rounded by itself, so a name that ends in _rn means what it does without. */
static struct value *call_function(struct inference *inference, const struct call *call)
{
    if (!convert_arguments(inference, call, KRN_BFLOAT16))
        return value_error;
    const char *name = call->builtin_name;
    int length = (int)(strstr(name, "_rn") ? strcspn(name, "_") : strlen(name));
    return call_prelude(inference, arena_format(inference->arena, "bfloat_%.*s", length, name), call->count,
                        call->values, call->position);
}

/* The row's detail is the type on the other side, and the name says the direction and the rounding. */
static struct value *call_conversion(struct inference *inference, const struct call *call)
{
    const char *name = call->builtin_name, *suffix = strstr(name, "_r");
    krn_type other = (krn_type)call->builtin->detail;
    bool from_bfloat = text_after(name, "bfloat16_");
    krn_type to = from_bfloat ? other : KRN_BFLOAT16;
    if (!convert_arguments(inference, call, from_bfloat ? KRN_BFLOAT16 : other))
        return value_error;
    if (strstr(name, "_as_"))
        return value_scalar(inference, expr_bitcast(inference->arena, to, call->values[0]->expr), false);
    if (!suffix || (!from_bfloat && text_equal(suffix, "_rn")))
        return number_cast(inference, call->values[0], to, false);
    struct value *values[] = {call->values[0], type_value(inference, other),
                              value_static(inference, object_text(inference->arena, OBJECT_STRING, suffix + 1))};
    const char *function = from_bfloat            ? "bfloat_to_integer"
                           : type_is_float(other) ? "bfloat_from_float"
                                                  : "bfloat_from_integer";
    return call_prelude(inference, function, 3, values, call->position);
}

#define BF16 "numba.cuda.bf16."
#define ROUNDINGS(name) name "_rn " name "_rz " name "_rd " name "_ru"
#define BOTH_WAYS(type) ROUNDINGS(type "_to_bfloat16") " " ROUNDINGS("bfloat16_to_" type)

const struct builtin bfloat_builtins[] = {
    {BF16, "bfloat16", NULL, bfloat_type, 0, NULL},
    {BF16, "habs hneg hrcp hisinf htanh_approx", "a", call_function, 0, NULL},
    {BF16, "hadd hsub hmul hdiv hadd_rn hsub_rn hmul_rn hadd_sat hsub_sat hmul_sat", "a b", call_function, 0, NULL},
    {BF16, "heq hne hge hgt hle hlt hequ hneu hgeu hgtu hleu hltu", "a b", call_function, 0, NULL},
    {BF16, "hmax hmin hmax_nan hmin_nan", "a b", call_function, 0, NULL},
    {BF16, "hfma_sat hfma_relu", "a b c", call_function, 0, NULL},

    {BF16, "bfloat16_to_float32 float32_to_bfloat16 " ROUNDINGS("float32_to_bfloat16"), "a", call_conversion,
     KRN_FLOAT32, NULL},
    {BF16, "float64_to_bfloat16", "a", call_conversion, KRN_FLOAT64, NULL},
    {BF16, "bfloat16_to_int8_rz", "a", call_conversion, KRN_INT8, NULL},
    {BF16, "bfloat16_to_uint8_rz", "a", call_conversion, KRN_UINT8, NULL},
    {BF16, "bfloat16_as_int16 int16_as_bfloat16 " BOTH_WAYS("int16"), "a", call_conversion, KRN_INT16, NULL},
    {BF16, "bfloat16_as_uint16 uint16_as_bfloat16 " BOTH_WAYS("uint16"), "a", call_conversion, KRN_UINT16, NULL},
    {BF16, BOTH_WAYS("int32"), "a", call_conversion, KRN_INT32, NULL},
    {BF16, BOTH_WAYS("uint32"), "a", call_conversion, KRN_UINT32, NULL},
    {BF16, BOTH_WAYS("int64"), "a", call_conversion, KRN_INT64, NULL},
    {BF16, BOTH_WAYS("uint64"), "a", call_conversion, KRN_UINT64, NULL},
    {0},
};
