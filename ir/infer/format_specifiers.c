/* Python's format specifiers, as conversions of C's printf. A device's printf takes only a constant format, so where
 * Python's text depends on the value in a way that C's does not, the kernel chooses among several formats. */
#include <ctype.h>
#include <math.h>

#include "ir/infer/format.h"

/* A device prints each number into a buffer of its own, and PoCL's holds 1,200 bytes. */
enum { LARGEST_WIDTH = 200 };

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The bytes of up to `count` characters. */
static size_t span_of(const char *text, int count)
{
    size_t bytes = 0;
    for (; text[bytes] && count; count--)
        for (bytes++; continues_character(text[bytes]);)
            bytes++;
    return bytes;
}

static int read_count(const char **at)
{
    int count = 0;
    for (; isdigit((unsigned char)**at); ++*at)
        count = count > LARGEST_WIDTH ? count : 10 * count + **at - '0';
    return count;
}

static char read_one_of(const char **at, const char *letters)
{
    return (char)(**at && strchr(letters, **at) ? *(*at)++ : 0);
}

const char *specifier_parse(struct arena *arena, const char *text, struct specifier *specifier)
{
    size_t first = span_of(text, 1);
    bool has_fill = text[first] && strchr("<>^=", text[first]);
    const char *at = has_fill ? text + first : text;
    *specifier = (struct specifier){.fill = has_fill ? arena_string(arena, text, first) : " ", .precision = -1};
    specifier->align = read_one_of(&at, "<>^=");
    specifier->sign = read_one_of(&at, "+- ");
    if (*at == 'z')
        return "leave out the z, since a device cannot drop the sign of a zero";
    specifier->alternate = read_one_of(&at, "#");
    if (*at == '0' && !has_fill) {
        specifier->fill = "0";
        specifier->align = (char)(specifier->align ? specifier->align : '=');
    }
    specifier->width = read_count(&at);
    if (read_one_of(&at, ",_"))
        return "leave out the separator, since a device cannot group digits";
    if (at[0] == '.' && isdigit((unsigned char)at[1])) {
        at++;
        specifier->precision = read_count(&at);
    }
    specifier->type = read_one_of(&at, "bcdeEfFgGnosxX%");
    if (*at)
        return "write [[fill]align][sign][#][0][width][.precision][type], as in >10.3f or 04x";
    if (specifier->width > LARGEST_WIDTH || specifier->precision > LARGEST_WIDTH)
        return "use a width and a precision of up to 200";
    return NULL;
}

static bool has_type(const struct specifier *specifier, const char *types)
{
    return specifier->type && strchr(types, specifier->type);
}

static bool shows_integer(const struct specifier *specifier, krn_type type)
{
    return type_is_whole(type) && !has_type(specifier, "eEfFgG%");
}

/* The flag with which printf pads as the specifier does, or NULL if there is none. */
static const char *padding_flag(const struct specifier *specifier)
{
    if (!specifier->width)
        return "";
    if (specifier->align == '=')
        return text_equal(specifier->fill, "0") ? "0" : NULL;
    return !text_equal(specifier->fill, " ") || specifier->align == '^' ? NULL : specifier->align == '<' ? "-" : "";
}

const char *specifier_check(const struct specifier *specifier, krn_type type, bool is_percent)
{
    if (has_type(specifier, "b"))
        return "write x or o, since a device cannot print in binary";
    if (has_type(specifier, "cns"))
        return type_is_whole(type) ? "write d" : "write f, e or g";
    if (shows_integer(specifier, type))
        return specifier->precision < 0 || is_percent ? NULL : "an integer has no precision; leave it out, or write f";
    if (has_type(specifier, is_percent ? "oxX" : "doxX"))
        return "write .0f, or convert the number with int()";
    if (!specifier->type && specifier->precision >= 0)
        return "end it with f for that many decimals, or with g for that many digits";
    if (!padding_flag(specifier))
        return "pad a float with spaces, as in >8.2f and <8.2f, or with zeros, as in 08.2f";
    return specifier->type == '%' && specifier->align == '<' && specifier->width ? "align a percentage with >" : NULL;
}

static const char *repeated(struct arena *arena, const char *fill, int count)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_add(&text, fill);
    return text_string(&text);
}

/* How much of the padding goes on the left. */
static int leading(char align, int padding)
{
    return align == '^' ? padding / 2 : align == '>' ? padding : 0;
}

const char *specifier_pad(struct arena *arena, const struct specifier *specifier, const char *string)
{
    string = specifier->precision < 0 ? string : arena_string(arena, string, span_of(string, specifier->precision));
    int padding = specifier->width;
    for (const char *at = string; *at && padding; at++)
        padding -= !continues_character(*at);
    int before = leading(specifier->align, padding);
    return arena_format(arena, "%s%s%s", repeated(arena, specifier->fill, before), string,
                        repeated(arena, specifier->fill, padding - before));
}

/* In the text of a print, a byte 1 stands for a number, and a byte 2 starts a conversion unless it is doubled. */
static const char *literal(struct arena *arena, const char *string)
{
    struct text text = {.arena = arena};
    for (; *string; string++)
        text_append(&text, *string == 1 ? " " : *string == 2 ? "\2\2" : string, *string == 2 ? 2 : 1);
    return text_string(&text);
}

static const char *conversion(struct arena *arena, const char *flags, int width, int precision, char type)
{
    return arena_format(arena, "\2%s%s%s%c", flags, width > 0 ? arena_format(arena, "%d", width) : "",
                        precision < 0 ? "" : arena_format(arena, ".%d", precision), type);
}

static const char *sign_of(const struct specifier *specifier)
{
    return specifier->sign == '+' ? "+" : specifier->sign == ' ' ? " " : "";
}

static void add_spelling(struct arena *arena, struct spellings *spellings, struct expr *condition, const char *text,
                         struct expr *operand)
{
    int count = spellings->list.count;
    if (!expr_is_value(condition, 0) && !(count && expr_is_value(spellings->list.items[count - 1].condition, 1)))
        PUSH(arena, spellings->list, (struct spelling){condition, operand, text});
}

/* printf knows no sign or prefix for these digits, so it gets the magnitude, which is at most `largest`. Where it
 * cannot pad them either, there is a spelling for each count of digits. */
static void spell_digits(struct arena *arena, struct spellings *spellings, const struct specifier *specifier,
                         struct expr *condition, const char *sign, struct expr *magnitude, wide_int largest)
{
    char type = (char)(has_type(specifier, "oxX") ? specifier->type : 'u');
    char align = (char)(specifier->align ? specifier->align : '>');
    const char *prefix = specifier->alternate && type != 'u' ? arena_format(arena, "%s0%c", sign, type) : sign;
    int room = specifier->width - (int)strlen(prefix), least = specifier->precision > 1 ? specifier->precision : -1;
    bool pads_inside = align == '=' || (align == '>' && !*prefix);
    const char *digits = NULL;
    if (text_equal(specifier->fill, "0") && pads_inside)
        digits = conversion(arena, "0", room > least ? room : least, -1, type);
    else if (text_equal(specifier->fill, " ") && (pads_inside || align == '<'))
        digits = conversion(arena, align == '<' ? "-" : "", room, least, type);
    if (digits) {
        add_spelling(arena, spellings, condition, arena_format(arena, "%s%s", prefix, digits), magnitude);
        return;
    }
    const char *fill = literal(arena, specifier->fill);
    wide_int limit = 1;
    for (int count = 1, is_last = false; !is_last; count++) {
        limit *= type == 'u' ? 10 : type == 'o' ? 8 : 16;
        is_last = count >= room || limit > largest;
        if (count < least && !is_last)
            continue;
        int padding = room - (count > least ? count : least);
        int before = leading(align, padding), inside = align == '=' ? padding : 0;
        const char *text =
            arena_format(arena, "%s%s%s%s%s", repeated(arena, fill, before), prefix, repeated(arena, fill, inside),
                         conversion(arena, "", 0, least, type), repeated(arena, fill, padding - before - inside));
        struct expr *fits = is_last ? expr_boolean(arena, true)
                                    : expr_binary(arena, OP_LESS, magnitude, expr_integer(arena, KRN_UINT64, limit));
        add_spelling(arena, spellings, expr_binary(arena, OP_AND, condition, fits), text, magnitude);
    }
}

static void spell_integer(struct arena *arena, struct spellings *spellings, const struct specifier *specifier,
                          struct expr *number)
{
    struct expr *always = expr_boolean(arena, true), *bits = expr_cast(arena, KRN_UINT64, number);
    const char *flag = padding_flag(specifier);
    if (flag && !has_type(specifier, "oxX") && specifier->precision < 0 && number->type != KRN_UINT64) {
        const char *flags = arena_format(arena, "%s%s", flag, sign_of(specifier));
        add_spelling(arena, spellings, always, conversion(arena, flags, specifier->width, -1, 'd'),
                     expr_cast(arena, KRN_INT64, number));
        return;
    }
    if (number->range.low < 0)
        spell_digits(arena, spellings, specifier, expr_binary(arena, OP_LESS, number, expr_zero(arena, number->type)),
                     "-", expr_unary(arena, OP_NEGATE, bits), -number->range.low);
    spell_digits(arena, spellings, specifier, always, sign_of(specifier), bits, number->range.high);
}

static void spell_float(struct inference *inference, struct spellings *spellings, struct specifier specifier,
                        struct expr *number)
{
    struct arena *arena = inference->arena;
    /* Python takes a percentage, and shows an integer as a float, in float64. */
    krn_type type = inference->kernel->request->target->has_float64 ? KRN_FLOAT64 : KRN_FLOAT32;
    number = expr_cast(arena, type, number);
    const char *suffix = specifier.type == '%' ? "%" : "", *flag = padding_flag(&specifier);
    if (specifier.type == '%') {
        number = expr_binary(arena, OP_MULTIPLY, number, expr_real(arena, type, 100));
        specifier.width--;
    } else if (has_type(&specifier, "doxX")) {
        /* Adding zero drops the sign of -0.0. */
        struct value *whole =
            math_apply(inference, "trunc", (struct value *[]){value_scalar(inference, number, false)});
        number = expr_binary(arena, OP_ADD, whole->expr, expr_zero(arena, type));
        specifier.precision = 0;
        specifier.alternate = false;
    }
    /* C shows the sign of a NaN, and Python does not. */
    number = infer_hold(inference, number, "shown");
    number = expr_select(arena, expr_binary(arena, OP_NOT_EQUAL, number, number), expr_real(arena, type, NAN), number);
    const char *flags =
        arena_format(arena, "%s%s%s", flag ? flag : "", sign_of(&specifier), specifier.alternate ? "#" : "");
    /* CUDA's printf lacks F, which differs from f only in INF and NAN. */
    if (specifier.type == 'F') {
        struct expr *is_finite =
            expr_binary(arena, OP_LESS, expr_unary(arena, OP_ABS, number), expr_real(arena, type, INFINITY));
        add_spelling(arena, spellings, expr_unary(arena, OP_NOT, is_finite),
                     conversion(arena, flags, specifier.width, -1, 'E'), number);
    }
    const char *text = conversion(arena, flags, specifier.width, specifier.precision,
                                  (char)(has_type(&specifier, "eEgG") ? specifier.type : 'f'));
    add_spelling(arena, spellings, expr_boolean(arena, true), arena_format(arena, "%s%s", text, suffix), number);
}

struct spellings piece_spellings(struct inference *inference, const struct piece *piece)
{
    struct arena *arena = inference->arena;
    struct spellings spellings = {0};
    struct expr *always = expr_boolean(arena, true);
    if (!piece->number || !piece->specifier) {
        add_spelling(arena, &spellings, always, piece->number ? "\1" : literal(arena, piece->text),
                     piece->number ? piece->number->expr : NULL);
        return spellings;
    }
    struct specifier specifier;
    specifier_parse(arena, piece->specifier, &specifier);
    struct expr *number = infer_hold(inference, piece->number->expr, "shown");
    if (specifier.type == 's' && number->type == KRN_BOOL) {
        add_spelling(arena, &spellings, number, literal(arena, specifier_pad(arena, &specifier, "True")), NULL);
        add_spelling(arena, &spellings, always, literal(arena, specifier_pad(arena, &specifier, "False")), NULL);
    } else if (shows_integer(&specifier, number->type)) {
        spell_integer(arena, &spellings, &specifier, number);
    } else {
        spell_float(inference, &spellings, specifier, number);
    }
    return spellings;
}
