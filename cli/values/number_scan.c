/* Reads numbers as Python spells them. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "cli/values/number.h"

static bool scan_word(const char **cursor, const char *word)
{
    if (strncmp(*cursor, word, strlen(word)) != 0)
        return false;
    *cursor += strlen(word);
    return true;
}

static int digit_value(char character)
{
    if (isdigit((unsigned char)character))
        return character - '0';
    return isxdigit((unsigned char)character) ? tolower((unsigned char)character) - 'a' + 10 : 16;
}

/* Skips digits, with single underscores between them. */
static const char *skip_digits(const char *at, int base)
{
    while (digit_value(*at) < base)
        at += at[1] == '_' && digit_value(at[2]) < base ? 2 : 1;
    return at;
}

static struct number integer_from_digits(const char *at, const char *end, int base)
{
    struct number number = number_unsigned(0);
    for (; at < end; at++) {
        if (*at == '_')
            continue;
        number.real = number.real * base + digit_value(*at);
        number.too_large |= __builtin_mul_overflow(number.magnitude, base, &number.magnitude);
        number.too_large |= __builtin_add_overflow(number.magnitude, digit_value(*at), &number.magnitude);
    }
    return number.too_large ? number : number_unsigned(number.magnitude);
}

static double real_from_digits(const char *at, const char *end)
{
    char *digits = allocate((size_t)(end - at) + 1, 1);
    for (char *next = digits; at < end; at++) {
        if (*at != '_')
            *next++ = *at;
    }
    double value = strtod(digits, NULL);
    free(digits);
    return value;
}

static int base_of_prefix(const char *at)
{
    if (at[0] != '0')
        return 10;
    switch (tolower((unsigned char)at[1])) {
    case 'x':
        return 16;
    case 'o':
        return 8;
    case 'b':
        return 2;
    default:
        return 10;
    }
}

static bool scan_decimal(const char **cursor, struct number *number)
{
    const char *start = *cursor;
    const char *whole_end = skip_digits(start, 10);
    const char *end = *whole_end == '.' ? skip_digits(whole_end + 1, 10) : whole_end;
    if (whole_end == start && end <= start + 1)
        return false;
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + (end[1] == '+' || end[1] == '-' ? 2 : 1);
        if (!isdigit((unsigned char)*exponent))
            return false;
        end = skip_digits(exponent, 10);
    }
    *cursor = end;
    double real = real_from_digits(start, end);
    if (end == whole_end && tolower((unsigned char)*end) != 'j') {
        *number = integer_from_digits(start, end, 10);
        number->real = real;
        /* Python refuses 010, which C would read as 8. */
        return *start != '0' || real == 0;
    }
    *number = number_real(real);
    number->too_large = isinf(real);
    return true;
}

static bool scan_unsigned(const char **cursor, struct number *number)
{
    int base = base_of_prefix(*cursor);
    if (base != 10) {
        const char *digits = *cursor + ((*cursor)[2] == '_' ? 3 : 2);
        *cursor = skip_digits(digits, base);
        *number = integer_from_digits(digits, *cursor, base);
        return *cursor > digits;
    }
    if (scan_word(cursor, "inf"))
        *number = number_real(INFINITY);
    else if (scan_word(cursor, "nan"))
        *number = number_real(NAN);
    else if (!scan_decimal(cursor, number))
        return false;
    if (tolower((unsigned char)**cursor) == 'j') {
        ++*cursor;
        *number = (struct number){.kind = NUMBER_COMPLEX, .imaginary = number->real, .too_large = number->too_large};
    }
    return true;
}

static bool scan_signed(const char **cursor, struct number *number)
{
    bool negative = **cursor == '-';
    if (negative || **cursor == '+')
        *cursor += 1 + strspn(*cursor + 1, " ");
    if (!scan_unsigned(cursor, number))
        return false;
    /* As in complex("-1j"), the real part stays +0, so that every repr() reads back exactly. */
    if (negative && number->kind == NUMBER_COMPLEX)
        number->imaginary = -number->imaginary;
    else if (negative)
        number->real = -number->real;
    return true;
}

bool number_scan(const char **cursor, struct number *number)
{
    const char *at = *cursor;
    if (scan_word(&at, "True") || scan_word(&at, "False"))
        *number = number_bool(**cursor == 'T');
    else if (!scan_signed(&at, number))
        return false;

    const char *rest = at + strspn(at, " ");
    struct number second;
    if (number->kind != NUMBER_COMPLEX && (*rest == '+' || *rest == '-') && scan_signed(&rest, &second) &&
        second.kind == NUMBER_COMPLEX) {
        second.real = number->real;
        second.too_large |= number->too_large && isinf(number->real);
        *number = second;
        at = rest;
    }
    *cursor = at;
    return true;
}
