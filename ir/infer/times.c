/* NumPy's datetime64 and timedelta64. Each is a count of some unit in an int64, whose lowest value is NaT, "not a
 * time". */
#include <stdlib.h>

#include "ir/infer/inference.h"

/* Months have no fixed length, so the units before weeks convert to the others only as dates. */
enum { UNIT_GENERIC = -1, UNIT_YEAR, UNIT_MONTH, UNIT_WEEK, UNIT_DAY, UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND };

static const struct {
    const char *name;
    int in_next; /* how many of the next unit it holds */
} units[] = {{"Y", 12},    {"M", 0},     {"W", 7},     {"D", 24},    {"h", 60},    {"m", 60}, {"s", 1000},
             {"ms", 1000}, {"us", 1000}, {"ns", 1000}, {"ps", 1000}, {"fs", 1000}, {"as", 0}};

struct scale {
    bool is_date;
    int unit;
    int64_t multiple;
};

/* "25ms", up to a bracket or the end. False if it names no unit. */
static bool parse_unit(const char *text, struct scale *scale)
{
    size_t digits = strspn(text, "0123456789");
    scale->multiple = digits && digits < 10 ? strtoll(text, NULL, 10) : !digits;
    text += digits;
    for (scale->unit = 0; scale->unit < (int)COUNT_OF(units); scale->unit++) {
        const char *rest = text_after(text, units[scale->unit].name);
        if (rest && (!*rest || text_equal(rest, "]")))
            return scale->multiple > 0;
    }
    return false;
}

/* A whole number is a span of whatever unit it meets. */
static struct scale scale_of(const struct value *value)
{
    struct scale scale = {value->kind == VALUE_TIME && value->text[0] == 'd', UNIT_GENERIC, 1};
    const char *bracket = value->kind == VALUE_TIME ? strchr(value->text, '[') : NULL;
    return bracket && parse_unit(bracket + 1, &scale) ? scale : (struct scale){scale.is_date, UNIT_GENERIC, 1};
}

struct value *time_new(struct inference *inference, const char *name, struct value *count)
{
    struct value *time = value_new(inference, VALUE_TIME, 1, &count);
    time->text = name;
    return time;
}

static struct value *with_scale(struct inference *inference, struct scale scale, struct value *count)
{
    struct text name = {.arena = inference->arena};
    text_add(&name, scale.is_date ? "datetime64" : "timedelta64");
    if (scale.unit != UNIT_GENERIC)
        text_format(&name, "[%.0lld%s]", scale.multiple > 1 ? (long long)scale.multiple : 0, units[scale.unit].name);
    return count == value_error ? count : time_new(inference, text_string(&name), count);
}

static bool is_calendar(struct scale scale)
{
    return scale.unit == UNIT_YEAR || scale.unit == UNIT_MONTH;
}

/* Its length in a finer unit of the same kind, or more than an int64 holds. */
static wide_int length_in(struct scale scale, int unit)
{
    wide_int length = scale.multiple;
    for (int each = scale.unit; each < unit && length <= INT64_MAX; each++)
        length *= units[each].in_next;
    return length;
}

static wide_int common_divisor(wide_int one, wide_int other)
{
    return other ? common_divisor(other, one % other) : one;
}

static struct value *count_of(struct inference *inference, struct value *value)
{
    return value->kind == VALUE_TIME ? value->items[0] : number_cast(inference, value, KRN_INT64, false);
}

static struct value *compute(struct inference *inference, const char *name, struct value *one, struct value *other)
{
    return call_prelude(inference, name, 1 + (other != NULL), (struct value *[]){one, other}, inference->position);
}

/* Rounds down. NULL where the two have no fixed ratio, or one too large. */
static struct value *rescale(struct inference *inference, struct value *count, struct scale from, struct scale to)
{
    if (from.unit == UNIT_GENERIC || to.unit == UNIT_GENERIC)
        return from.unit == UNIT_GENERIC ? count : NULL;
    if (is_calendar(from) != is_calendar(to)) {
        struct scale months = {true, UNIT_MONTH, 1}, days = {true, UNIT_DAY, 1};
        count = from.is_date ? rescale(inference, count, from, is_calendar(from) ? months : days) : NULL;
        count = count
                    ? compute(inference, is_calendar(from) ? "time_days_of_months" : "time_months_of_days", count, NULL)
                    : NULL;
        return count ? rescale(inference, count, is_calendar(from) ? days : months, to) : NULL;
    }
    int finest = from.unit > to.unit ? from.unit : to.unit;
    wide_int times = length_in(from, finest), over = length_in(to, finest), shared = common_divisor(times, over);
    if (times > INT64_MAX || over > INT64_MAX || !shared)
        return NULL;
    struct value *values[] = {count, value_integer(inference, times / shared), value_integer(inference, over / shared)};
    return times == over ? count : call_prelude(inference, "time_rescaled", 3, values, inference->position);
}

/* The coarsest unit that counts both exactly. False if there is none. */
static bool common_scale(struct scale one, struct scale other, struct scale *common)
{
    const struct scale *fine = one.unit > other.unit ? &one : &other, *coarse = fine == &one ? &other : &one;
    *common = *fine;
    if (coarse->unit == UNIT_GENERIC)
        return true;
    if (is_calendar(*coarse) != is_calendar(*fine)) {
        common->multiple = 1;
        return coarse->is_date;
    }
    common->multiple = (int64_t)common_divisor(fine->multiple, length_in(*coarse, fine->unit));
    return length_in(*coarse, fine->unit) <= INT64_MAX;
}

struct value *time_convert(struct inference *inference, struct value *value, const char *name)
{
    struct scale to = scale_of(time_new(inference, name, NULL));
    if (value->kind == VALUE_TIME ? scale_of(value).is_date != to.is_date : !value_is_whole(value))
        return NULL;
    struct value *count = rescale(inference, count_of(inference, value), scale_of(value), to);
    return count ? time_new(inference, name, count) : NULL;
}

struct value *time_unify(struct inference *inference, struct value *left, struct value *right)
{
    struct scale common;
    if (scale_of(left).is_date != scale_of(right).is_date || !common_scale(scale_of(left), scale_of(right), &common))
        return NULL;
    return with_scale(inference, common, value_open(inference, left->items[0]));
}

static struct value *apply_to_number(struct inference *inference, enum python_operator op, struct value *span,
                                     struct value *number)
{
    bool divides = op == OPERATOR_DIVIDE || op == OPERATOR_FLOOR_DIVIDE;
    if (scale_of(span).is_date || number->kind != VALUE_SCALAR || (!divides && op != OPERATOR_MULTIPLY))
        return NULL;
    number = number_cast(inference, number, value_is_whole(number) ? KRN_INT64 : KRN_FLOAT64, false);
    return with_scale(inference, scale_of(span),
                      compute(inference, divides ? "time_divided" : "time_multiplied", span->items[0], number));
}

static struct value *relate(struct inference *inference, enum python_operator op, struct value *one,
                            struct value *other)
{
    one = value_hold(inference, one, "time");
    other = value_hold(inference, other, "time");
    struct expr *are_times = compute(inference, "time_are_both", one, other)->expr;
    struct expr *holds =
        expr_binary(inference->arena, op == OPERATOR_NOT_EQUAL ? OP_EQUAL : op_of_operator(op), one->expr, other->expr);
    holds = expr_binary(inference->arena, OP_AND, are_times, holds);
    return value_scalar(inference, op == OPERATOR_NOT_EQUAL ? expr_unary(inference->arena, OP_NOT, holds) : holds,
                        false);
}

struct value *time_operator(struct inference *inference, enum python_operator op, struct value *left,
                            struct value *right)
{
    if (op == OPERATOR_MULTIPLY && right->kind == VALUE_TIME)
        return apply_to_number(inference, op, right, left);
    struct value *scaled =
        left->kind == VALUE_TIME && value_is_number(right) ? apply_to_number(inference, op, left, right) : NULL;
    struct scale one = scale_of(left), other = scale_of(right), common;
    bool are_counts =
        (left->kind == VALUE_TIME || value_is_whole(left)) && (right->kind == VALUE_TIME || value_is_whole(right));
    if (scaled || !are_counts || !common_scale(one, other, &common))
        return scaled;
    bool are_spans = !one.is_date && !other.is_date && left->kind == right->kind;
    struct value *counts[] = {rescale(inference, count_of(inference, left), one, common),
                              rescale(inference, count_of(inference, right), other, common)};
    common.is_date = one.is_date != other.is_date;
    if (!counts[0] || !counts[1])
        return NULL;
    if (operator_is_in(op, GROUP_EQUALITY | GROUP_ORDER))
        return one.is_date == other.is_date ? relate(inference, op, counts[0], counts[1]) : NULL;
    if ((op == OPERATOR_ADD && !(one.is_date && other.is_date)) ||
        (op == OPERATOR_SUBTRACT && (one.is_date || !other.is_date)) || (op == OPERATOR_MODULO && are_spans))
        return with_scale(inference, common,
                          compute(inference,
                                  op == OPERATOR_ADD      ? "time_sum"
                                  : op == OPERATOR_MODULO ? "time_remainder"
                                                          : "time_difference",
                                  counts[0], counts[1]));
    bool divides = are_spans && (op == OPERATOR_DIVIDE || op == OPERATOR_FLOOR_DIVIDE);
    return divides ? compute(inference, op == OPERATOR_DIVIDE ? "time_ratio" : "time_whole_ratio", counts[0], counts[1])
                   : NULL;
}

struct value *time_signed(struct inference *inference, struct value *span, enum op op)
{
    /* The lowest int64 is its own negative, so NaT stays NaT. */
    return scale_of(span).is_date
               ? NULL
               : time_new(inference, span->text,
                          value_scalar(inference, expr_unary(inference->arena, op, span->items[0]->expr), false));
}

/* "2001-03-01T12:30:15.250", or its start. NULL for any other text. */
static struct value *parse_date(struct inference *inference, const char *text)
{
    static const struct {
        const char *before;
        int unit, least, most;
    } parts[] = {{"-", UNIT_MONTH, 1, 12},
                 {"-", UNIT_DAY, 1, 31},
                 {"T ", UNIT_HOUR, 0, 23},
                 {":", UNIT_MINUTE, 0, 59},
                 {":", UNIT_SECOND, 0, 59}};
    if (strspn(text, "0123456789") != 4)
        return NULL;
    struct value *date = with_scale(inference, (struct scale){true, UNIT_YEAR, 1},
                                    value_integer(inference, strtoll(text, NULL, 10) - 1970));
    size_t part = 0;
    for (text += 4; *text && part < COUNT_OF(parts); text += 3, part++) {
        int number = strchr(parts[part].before, *text) && strspn(text + 1, "0123456789") == 2
                         ? 10 * (text[1] - '0') + text[2] - '0'
                         : -1;
        if (number < parts[part].least || number > parts[part].most)
            return NULL;
        date = time_operator(inference, OPERATOR_ADD, date,
                             with_scale(inference, (struct scale){false, parts[part].unit, 1},
                                        value_integer(inference, number - parts[part].least)));
    }
    int digits = *text == '.' ? (int)strspn(text + 1, "0123456789") : 0;
    if (!digits || digits > 9 || text[1 + digits])
        return *text ? NULL : date;
    int64_t fraction = strtoll(text + 1, NULL, 10);
    for (; digits % 3; digits++)
        fraction *= 10;
    return time_operator(
        inference, OPERATOR_ADD, date,
        with_scale(inference, (struct scale){false, UNIT_SECOND + digits / 3, 1}, value_integer(inference, fraction)));
}

static struct value *call_time(struct inference *inference, const struct call *call)
{
    struct scale scale = {call->builtin->detail, UNIT_GENERIC, 1};
    struct value *given = call->values[0] ? call->values[0] : value_integer(inference, 0), *unit = call->values[1];
    if (unit && (!value_is_static(unit, OBJECT_STRING) || !parse_unit(unit->object->text, &scale)))
        return infer_fail(inference, call->position, "the units are Y, M, W, D, h, m, s, ms, us, ns, ps, fs and as",
                          "'%s' is given no unit of time that NumPy has", call->name);
    if (value_is_static(given, OBJECT_STRING)) {
        const char *text = given->object->text;
        given = text_in_words(text, "NaT nat NAT") ? value_integer(inference, INT64_MIN)
                : scale.is_date                    ? parse_date(inference, text)
                                                   : NULL;
        if (!given)
            return infer_fail(inference, call->position,
                              scale.is_date ? "write it as \"2001-03-01\" or \"2001-03-01T12:30:15\""
                                            : "give a number and a unit, as in (3, \"D\")",
                              "'%s' cannot read \"%s\"", call->name, text);
    }
    if (!unit && given->kind == VALUE_TIME && scale_of(given).is_date == scale.is_date)
        return given;
    struct value *time = time_convert(inference, given, with_scale(inference, scale, given)->text);
    return time ? time : builtin_refuse(inference, call, 0, "an integer, or a time that converts to its unit");
}

static struct value *call_isnat(struct inference *inference, const struct call *call)
{
    if (call->values[0]->kind != VALUE_TIME)
        return builtin_refuse(inference, call, 0, "a datetime64 or a timedelta64");
    return value_scalar(inference,
                        expr_binary(inference->arena, OP_EQUAL, call->values[0]->items[0]->expr,
                                    expr_int64(inference->arena, INT64_MIN)),
                        false);
}

const struct builtin time_builtins[] = {
    {"numpy.", "datetime64", "value? unit?", call_time, true, NULL},
    {"numpy.", "timedelta64", "value? unit?", call_time, false, NULL},
    {"numpy.", "isnat", "x", call_isnat, 0, NULL},
    {0},
};
