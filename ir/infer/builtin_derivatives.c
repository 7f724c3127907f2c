/* What a kernel says of its own derivatives. Where it is not differentiated, these give their first argument. */
#include "ir/gradient/markers.h"
#include "ir/infer/arrays/arrays.h"

/* A slope may call a function that has a slope of its own, and a Hessian needs no more than the second. */
enum { DEEPEST_SLOPE = 2 };

static struct value *marked(struct inference *inference, const struct value *number, enum marker_kind kind,
                            struct expr **operands)
{
    return value_scalar(inference, expr_marked(inference->arena, kind, operands), number->weak);
}

static bool can_stop(const struct value *value)
{
    for (int i = 0; value->kind == VALUE_TUPLE && !value->class && !value->is_list && i < value->count; i++)
        if (!can_stop(value->items[i]))
            return false;
    return value_is_number(value) || value->kind == VALUE_VECTOR ||
           (value->kind == VALUE_TUPLE && !value->class && !value->is_list);
}

static struct value *stopped(struct inference *inference, struct value *value)
{
    if (value->kind == VALUE_SCALAR)
        return type_is_float(value->type) && !value_is_constant(value)
                   ? marked(inference, value, MARKER_STOPPED, &value->expr)
                   : value;
    struct value *copy = value_with_items(inference, value);
    for (int i = 0; i < copy->count; i++)
        copy->items[i] = stopped(inference, value->items[i]);
    return copy;
}

static struct value *call_stop(struct inference *inference, const struct call *call)
{
    if (!can_stop(call->values[0]))
        return builtin_refuse(inference, call, 0, "a number, a vector or a tuple of those");
    return inference->kernel->derivation ? stopped(inference, call->values[0]) : call->values[0];
}

static struct value *part_of(struct value *number, int part)
{
    return number->kind == VALUE_COMPLEX ? number->items[part] : part ? NULL : number;
}

/* Each part of the value changes with each part of x, as the parts of the complex product slope * x do. */
static struct value *declare(struct inference *inference, struct value *value, int part, struct value *x,
                             struct value *slope)
{
    struct arena *arena = inference->arena;
    for (int by = 0; by < 2; by++) {
        const struct value *moved = part_of(x, by), *factor = part_of(slope, part != by);
        if (!moved || !factor || !type_is_float(moved->type))
            continue;
        struct expr *rate = expr_cast(arena, value->type, factor->expr);
        rate = by > part ? expr_unary(arena, OP_NEGATE, rate) : rate;
        value = marked(inference, value, MARKER_DECLARED, (struct expr *[]){value->expr, moved->expr, rate});
    }
    return value;
}

static struct value *call_declare(struct inference *inference, const struct call *call)
{
    if (call->count < 3 || call->count % 2 == 0 || (call->names && call->names[call->count - 1]))
        return infer_fail(inference, call->position, "write with_derivative(value, x, slope by x, y, slope by y, ...)",
                          "'%s' takes a value, and then pairs of a number and a slope, by position", call->name);
    struct value *value = call->values[0];
    if (!value_is_number(value) || value_is_whole(value))
        return builtin_refuse(inference, call, 0, "a float or a complex number for the value");
    for (int i = 1; i < call->count; i++)
        if (!value_is_number(call->values[i]) ||
            (call->values[i]->kind == VALUE_COMPLEX && value->kind != VALUE_COMPLEX))
            return builtin_refuse(inference, call, i,
                                  value->kind == VALUE_COMPLEX ? "numbers" : "real numbers beside a real value");
    if (!inference->kernel->derivation)
        return value;
    value = stopped(inference, value);
    struct value **parts = value->kind == VALUE_COMPLEX ? value->items : &value;
    for (int i = 1; i < call->count; i += 2) {
        struct value *x = value_hold(inference, call->values[i], "x"),
                     *slope = value_hold(inference, call->values[i + 1], "slope");
        for (int part = 0; part <= (value->kind == VALUE_COMPLEX); part++)
            parts[part] = declare(inference, parts[part], part, x, slope);
    }
    return value;
}

struct value *prelude_with_slope(struct inference *inference, const char *name, int count, struct value **values,
                                 struct value *result)
{
    static const char names[] =
        "logaddexp complex_power complex_rect complex_exp complex_log complex_log10 complex_log2 "
        "complex_sqrt complex_sinh complex_cosh complex_tanh complex_sin complex_cos complex_tan "
        "complex_asinh complex_acosh complex_atanh complex_asin complex_acos complex_atan";
    if (!text_in_words(name, names) || inference->slope_depth == DEEPEST_SLOPE || !value_is_number(result))
        return result;
    struct value *all[3] = {result};
    memcpy(all + 1, values, sizeof(struct value *) * (size_t)count);
    inference->slope_depth++;
    result = call_prelude(inference, arena_format(inference->arena, "slope_of_%s", name), count + 1, all,
                          inference->position);
    inference->slope_depth--;
    return result;
}

const struct builtin derivative_builtins[] = {
    {"krn.", "stop_gradient", "value", call_stop, 0, NULL},
    {"krn.", "with_derivative", "*", call_declare, 0, NULL},
    {0},
};
