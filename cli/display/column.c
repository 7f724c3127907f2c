#include "cli/display/column.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NumPy shows at most 8 digits after the point. */
enum { PRECISION = 8, WORD_BYTES = 64 };

static void widen(int *width, size_t length)
{
    if ((int)length > *width)
        *width = (int)length;
}

static bool is_scientific(const struct real_column *column, krn_type type)
{
    double limit = type == KRN_FLOAT64 ? 1e8 : type == KRN_FLOAT32 ? 1e6 : 1e3;
    return column->greatest > 0 && (column->greatest >= limit || column->least < round_to_type(1e-4, type) ||
                                    round_to_type(column->greatest / column->least, type) > 1000);
}

/* A finite number's text, in pieces. */
struct digits {
    char whole[WORD_BYTES], fraction[WORD_BYTES];
    int exponent;
};

static struct digits split_digits(double value, bool scientific, bool plus, int precision)
{
    char text[WORD_BYTES];
    snprintf(text, sizeof text, scientific ? "%+#.*e" : "%+#.*f", precision, value);
    const char *start = text + (text[0] == '+' && !plus);
    size_t whole_length = strcspn(start, ".");
    const char *fraction = start + whole_length + 1;
    size_t fraction_length = strcspn(fraction, "e");

    struct digits digits = {.exponent = scientific ? (int)strtol(fraction + fraction_length + 1, NULL, 10) : 0};
    memcpy(digits.whole, start, whole_length);
    memcpy(digits.fraction, fraction, fraction_length);
    return digits;
}

/* The fewest digits that tell the value from its neighbours in the type, or all that PRECISION allows. */
static struct digits shortest_digits(double value, krn_type type, bool scientific, bool plus)
{
    int precision = 0;
    for (; precision < PRECISION; precision++) {
        char text[WORD_BYTES];
        snprintf(text, sizeof text, scientific ? "%.*e" : "%.*f", precision, value);
        if (round_to_type(strtod(text, NULL), type) == value)
            break;
    }
    struct digits digits = split_digits(value, scientific, plus, precision);
    for (size_t length = strlen(digits.fraction); length && digits.fraction[length - 1] == '0'; length--)
        digits.fraction[length - 1] = '\0';
    return digits;
}

static const char *special_word(double value, bool plus)
{
    if (isnan(value))
        return plus ? "+nan" : "nan";
    if (value < 0)
        return "-inf";
    return plus ? "+inf" : "inf";
}

static void measure_real(struct real_column *column, double value, krn_type type, bool plus)
{
    if (!isfinite(value)) {
        widen(&column->special_width, strlen(special_word(value, plus)));
        return;
    }
    bool scientific = is_scientific(column, type);
    struct digits digits = shortest_digits(value, type, scientific, plus);
    widen(&column->whole_width, strlen(digits.whole));
    widen(&column->fraction_width, strlen(digits.fraction));
    if (scientific)
        widen(&column->exponent_width, abs(digits.exponent) < 100 ? 2 : 3);
}

/* The imaginary part always has a sign, and its "j" comes before any padding. */
static void print_real(const struct real_column *column, double value, krn_type type, bool imaginary, FILE *file)
{
    bool scientific = is_scientific(column, type);
    const char *suffix = imaginary ? "j" : "";
    int after_whole = 1 + column->fraction_width + (scientific ? 2 + column->exponent_width : 0);
    int whole_width = column->whole_width;
    if (whole_width + after_whole < column->special_width)
        whole_width = column->special_width - after_whole;

    if (!isfinite(value)) {
        fprintf(file, "%*s%s", whole_width + after_whole, special_word(value, imaginary), suffix);
    } else if (scientific) {
        struct digits digits = split_digits(value, true, imaginary, column->fraction_width);
        fprintf(file, "%*s.%se%+0*d%s", whole_width, digits.whole, digits.fraction, column->exponent_width + 1,
                digits.exponent, suffix);
    } else {
        struct digits digits = shortest_digits(value, type, false, imaginary);
        fprintf(file, "%*s.%s%s%*s", whole_width, digits.whole, digits.fraction, suffix,
                column->fraction_width - (int)strlen(digits.fraction), "");
    }
}

static const char *whole_word(struct number number, char word[WORD_BYTES])
{
    if (number.kind == NUMBER_BOOL)
        return number.magnitude ? " True" : "False";
    snprintf(word, WORD_BYTES, "%s%" PRIu64, number.real < 0 ? "-" : "", number.magnitude);
    return word;
}

static void survey_real(struct real_column *column, double value)
{
    if (!isfinite(value) || value == 0)
        return;
    column->least = column->greatest > 0 ? fmin(column->least, fabs(value)) : fabs(value);
    column->greatest = fmax(column->greatest, fabs(value));
}

void column_survey(struct column *column, struct number number)
{
    survey_real(&column->parts[0], number.real);
    survey_real(&column->parts[1], number.imaginary);
}

void column_measure(struct column *column, struct number number)
{
    char word[WORD_BYTES];
    if (kind_is_whole(number.kind))
        widen(&column->integer_width, strlen(whole_word(number, word)));
    else
        measure_real(&column->parts[0], number.real, type_component(column->type), false);
    if (number.kind == NUMBER_COMPLEX)
        measure_real(&column->parts[1], number.imaginary, type_component(column->type), true);
}

void column_print(const struct column *column, struct number number, FILE *file)
{
    char word[WORD_BYTES];
    if (kind_is_whole(number.kind))
        fprintf(file, "%*s", column->integer_width, whole_word(number, word));
    else
        print_real(&column->parts[0], number.real, type_component(column->type), false, file);
    if (number.kind == NUMBER_COMPLEX)
        print_real(&column->parts[1], number.imaginary, type_component(column->type), true, file);
}
