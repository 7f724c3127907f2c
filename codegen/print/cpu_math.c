/* The commonest float32 functions, for a CPU. A driver's take up to thirty times as long, and have a scalar and a
 * vector form that round differently. These work in float64, so they are within 0.6 ulp, and have no branch and no
 * table, so one text serves a scalar and a vector, with the same bits.
 *
 * In that text $F, $D, $I and $U are float, double, int and ulong of the call's width, and $f, $d and $i open a
 * conversion to the first three. $E and $L name the two parts that functions share. Adding 0x1.8p52 to a double rounds
 * it to a whole number, which then lies in the low bits. */
#include "codegen/print/printer.h"

/* e to the x, for x within 150 of 0, or NaN. */
static const char exponential[] =
    "    $D shifted = x * 1.4426950408889634 + 0x1.8p52, r = x - (shifted - 0x1.8p52) * 0.6931471805599453;\n"
    "    $D z = r * r, series = 1 / 24.0 + r * (1 / 120.0) + z * (1 / 720.0 + r * (1 / 5040.0) + z * (1 / 40320.0));\n"
    "    series = 1 + r + z * (0.5 + r * (1 / 6.0) + z * series);\n"
    "    return series * as_$D((as_$U(shifted) + 1023) << 52);\n";

/* Of a positive normal number. Its fraction is brought within a factor of sqrt(2) of 1, where atanh converges fast. */
static const char logarithm[] =
    "    $I exponent = (as_$I(x) - 0x3f3504f3) >> 23;\n"
    "    $D fraction = $das_$F(as_$I(x) - exponent * 0x800000)), s = (fraction - 1) / (fraction + 1), z = s * s;\n"
    "    $D series = 2 / 5.0 + z * (2 / 7.0 + z * (2 / 9.0 + z * (2 / 11.0 + z * (2 / 13.0))));\n"
    "    return $dexponent) * 0.6931471805599453 + s * (2 + z * (2 / 3.0 + z * series));\n";

/* The sine of x less `turns` times pi. The first part of pi has 30 bits, so that its product is exact. */
#define SINE \
    "    $D r = $dx) - turns * 0x1.921fb54p1 - turns * 0x1.10b4611a62633p-29, z = r * r;\n" \
    "    $D series = 1 / 362880.0 - z * (1 / 39916800.0 - z * (1 / 6227020800.0 - z * (1 / 1307674368000.0)));\n" \
    "    series = 1 - z * (1 / 6.0 - z * (1 / 120.0 - z * (1 / 5040.0 - z * series)));\n" \
    "    return $fas_$D(as_$U(r * series) ^ as_$U(shifted) << 63));\n"

static const struct own_function {
    const char *name;
    bool is_total; /* else it serves only the function's domain */
    const char *body;
} functions[] = {
    {"exp", true, "    return $f$E($dx > 150 ? 150 : x < -150 ? -150 : x)));\n"},
    {"log", true,
     "    $F size = as_$F(as_$I(x) & 0x7fffffff), shift = size < FLT_MIN ? ($F)24 : ($F)0;\n"
     "    $F result = $f$L(size < FLT_MIN ? size * 0x1p24f : size) - $dshift) * 0.6931471805599453);\n"
     "    return x > 0 && x < INFINITY ? result : x == 0 ? -INFINITY : x < 0 ? NAN : x;\n"},
    {"tanh", true,
     "    $F size = as_$F(as_$I(x) & 0x7fffffff), square = x * x;\n"
     "    $F large = $f1 - 2 / ($E(2 * $dsize > 20 ? 20 : size)) + 1));\n"
     "    $F small = size - size * square * (1 / 3.0f - square * (2 / 15.0f));\n"
     "    return as_$F(as_$I(size < 0x1p-5f ? small : large) | (as_$I(x) & INT_MIN));\n"},
    {"sin", false, "    $D shifted = $dx) * 0.3183098861837907 + 0x1.8p52, turns = shifted - 0x1.8p52;\n" SINE},
    {"cos", false,
     "    $D shifted = $dx) * 0.3183098861837907 + 0.5 + 0x1.8p52, turns = shifted - 0x1.8p52 - 0.5;\n" SINE},
    {"pow", false,
     "    $D power = $dy) * $L(as_$F(as_$I(x) & 0x7fffffff));\n"
     "    $F result = $f$E(power > 150 ? 150 : power < -150 ? -150 : power));\n"
     "    $F modest = y > -0x1p24f && y < 0x1p24f ? y : 0;\n"
     "    $I whole = $imodest);\n"
     "    return x > 0 ? result : $fwhole) != modest ? NAN : (whole & 1) != 0 ? -result : result;\n"},
};

static const struct own_function *find_function(const struct printer *printer, const struct expr *call)
{
    const struct target *target = printer->kernel->request->target;
    if (printer->is_cuda || !target->is_cpu || !target->has_float64 || call->type != KRN_FLOAT32)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_equal(functions[i].name, call->math->opencl))
            return &functions[i];
    return NULL;
}

static const char *define(struct printer *printer, const char *stem, const char *head, const char *body, int width);

static void expand(struct printer *printer, const char *text, int width)
{
    static const char letters[] = "FDIUfdi";
    static const krn_type types[] = {KRN_FLOAT32, KRN_FLOAT64, KRN_INT32, KRN_UINT64};
    for (; *text; text++) {
        if (*text != '$') {
            text_append(printer->out, text, 1);
            continue;
        }
        const char *letter = strchr(letters, *++text);
        size_t place = letter ? (size_t)(letter - letters) : 0;
        krn_type type = types[place % COUNT_OF(types)];
        if (!letter)
            text_add(printer->out, *text == 'E' ? define(printer, "exponential", "$D %s($D x)", exponential, width)
                                                : define(printer, "logarithm", "$D %s($F x)", logarithm, width));
        else if (place < COUNT_OF(types))
            text_add(printer->out, type_spelling(printer, type, width));
        else if (width)
            print_conversion_start(printer, type, width);
        else
            print_between(printer, "(", type_spelling(printer, type, 0), ")(");
    }
}

/* `head` has %s where the name goes. */
static const char *define(struct printer *printer, const char *stem, const char *head, const char *body, int width)
{
    struct arena *arena = printer->arena;
    const char *name = width ? arena_format(arena, "krn_%s_x%d", stem, width) : arena_format(arena, "krn_%s", stem);
    if (!helper_is_new(printer, name))
        return name;
    struct text function = {.arena = arena}, *out = printer->out;
    const char *gap = strstr(head, "%s");
    printer->out = &function;
    expand(printer,
           arena_format(arena, "static %.*s%s%s\n{\n#pragma OPENCL FP_CONTRACT ON\n%s}\n\n", (int)(gap - head), head,
                        name, gap + 2, body),
           width);
    printer->out = out;
    text_add(&printer->helpers, text_string(&function));
    return name;
}

bool cpu_math_has(const struct printer *printer, const struct expr *call)
{
    return find_function(printer, call);
}

const char *cpu_math_helper(struct printer *printer, const struct expr *call, bool *is_total)
{
    const struct own_function *function = find_function(printer, call);
    *is_total = function && function->is_total;
    if (!function)
        return call->math->opencl;
    return define(printer, arena_format(printer->arena, "own_%s", function->name),
                  call->count > 1 ? "$F %s($F x, $F y)" : "$F %s($F x)", function->body, call->width);
}
