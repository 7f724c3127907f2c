/* Arithmetic on constants, by Python's rules and NumPy's. */
#include <complex.h>
#include <ctype.h>
#include <float.h>
#include <math.h>

#include "frontend/object.h"
#include "support/system.h"
#include "support/text.h"

bool number_parse(const char *text, struct number *number)
{
    char digits[1024];
    size_t length = 0;
    for (; *text && length + 1 < sizeof digits; text++)
        if (*text != '_')
            digits[length++] = (char)tolower((unsigned char)*text);
    digits[length] = '\0';
    int base = text_after(digits, "0x") ? 16 : text_after(digits, "0o") ? 8 : text_after(digits, "0b") ? 2 : 10;
    if (*text)
        return false;
    if (base == 10 && strpbrk(digits, ".ej")) {
        *number = number_real(system_parse_real(digits, NULL));
        if (strchr(digits, 'j'))
            *number = (struct number){.type = KRN_COMPLEX128, .untyped = true, .imaginary = number->real};
        return true;
    }
    *number = (struct number){.type = KRN_INT64, .untyped = true};
    for (size_t i = base == 10 ? 0 : 2; i < length; i++) {
        int digit = digits[i] >= 'a' ? digits[i] - 'a' + 10 : digits[i] - '0';
        if (__builtin_mul_overflow(number->integer, base, &number->integer) ||
            __builtin_add_overflow(number->integer, digit, &number->integer))
            return false;
    }
    return true;
}

struct number number_real(double value)
{
    return (struct number){.type = KRN_FLOAT64, .untyped = true, .real = value};
}

/* A double that rounds to any narrower float as the integer does: a last bit of 1 stands for all that were dropped. */
static double round_to_odd(wide_int integer)
{
    int dropped = 0;
    for (; integer >= (wide_int)1 << DBL_MANT_DIG || integer < -((wide_int)1 << DBL_MANT_DIG); dropped++)
        integer = integer >> 1 | (integer & 1);
    return ldexp((double)integer, dropped);
}

struct number number_convert(struct number number, krn_type type)
{
    bool whole = type_is_whole(number.type);
    struct number result = {.type = type};
    if (type == KRN_BOOL)
        result.integer = whole ? number.integer != 0 : number.real != 0 || number.imaginary != 0;
    else if (type_is_integer(type))
        result.integer = type_wrap(type, whole                         ? number.integer
                                         : fabs(number.real) < 0x1p126 ? (wide_int)number.real
                                                                       : 0);
    else if (whole && type_part(type) == KRN_FLOAT64)
        result.real = (double)number.integer;
    else if (whole)
        result.real = type_round(type_part(type), round_to_odd(number.integer));
    else
        result.real = type_round(type_part(type), number.real);
    if (type_is_complex(type))
        result.imaginary = type_round(type_part(type), number.imaginary);
    return result;
}

struct number number_read(krn_type type, const void *data)
{
    struct number number = {.type = type};
    if (type_is_whole(type))
        number.integer = type_read_whole(type, data);
    else
        number.real = type_read_float(type_part(type), data);
    if (type_is_complex(type))
        number.imaginary = type_read_float(type_part(type), (const char *)data + type_size(type) / 2);
    return number;
}

void number_write(struct number number, krn_type type, void *data)
{
    number = number_convert(number, type);
    if (type_is_whole(type))
        type_write_whole(type, data, number.integer);
    else
        type_write_float(type_part(type), data, number.real);
    if (type_is_complex(type))
        type_write_float(type_part(type), (char *)data + type_size(type) / 2, number.imaginary);
}

static bool integer_power(wide_int base, wide_int exponent, wide_int *result)
{
    for (*result = 1; exponent > 0; exponent >>= 1) {
        if ((exponent & 1) && __builtin_mul_overflow(*result, base, result))
            return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return false;
    }
    return true;
}

static bool integer_binary(enum python_operator op, wide_int left, wide_int right, wide_int *result)
{
    if (op == OPERATOR_ADD)
        return !__builtin_add_overflow(left, right, result);
    if (op == OPERATOR_SUBTRACT)
        return !__builtin_sub_overflow(left, right, result);
    if (op == OPERATOR_MULTIPLY)
        return !__builtin_mul_overflow(left, right, result);
    if (op == OPERATOR_POWER)
        return integer_power(left, right, result);
    if (op == OPERATOR_SHIFT_LEFT)
        return right >= 0 && (right < 127 || !left) &&
               !__builtin_mul_overflow(left, (wide_int)1 << (left ? right : 0), result);
    if (op == OPERATOR_SHIFT_RIGHT) {
        *result = left >> (right < 0 || right > 127 ? 127 : right);
        return right >= 0;
    }
    if (op == OPERATOR_FLOOR_DIVIDE || op == OPERATOR_MODULO) {
        if (right == 0 || (right == -1 && __builtin_sub_overflow(0, left, result)))
            return false;
        bool adjust = left % right != 0 && (left < 0) != (right < 0);
        *result = op == OPERATOR_MODULO ? left % right + (adjust ? right : 0) : left / right - adjust;
        return true;
    }
    *result = op == OPERATOR_BIT_AND ? left & right : op == OPERATOR_BIT_OR ? left | right : left ^ right;
    return op != OPERATOR_MATRIX_MULTIPLY;
}

static bool real_binary(enum python_operator op, double left, double right, double *result)
{
    if (op == OPERATOR_FLOOR_DIVIDE || op == OPERATOR_MODULO) {
        double remainder = fmod(left, right);
        bool adjust = remainder != 0 && (remainder < 0) != (right < 0);
        *result = op == OPERATOR_MODULO ? copysign(remainder + (adjust ? right : 0), right)
                                        : round((left - remainder) / right) - adjust;
        return right != 0;
    }
    *result = op == OPERATOR_ADD        ? left + right
              : op == OPERATOR_SUBTRACT ? left - right
              : op == OPERATOR_MULTIPLY ? left * right
              : op == OPERATOR_DIVIDE   ? left / right
                                        : pow(left, right);
    return op == OPERATOR_POWER ? left >= 0 || right == floor(right) : operator_is_in(op, GROUP_BASIC);
}

static double complex as_complex(struct number number)
{
    double complex value;
    memcpy(&value, (double[]){number.real, number.imaginary}, sizeof value);
    return value;
}

static bool complex_binary(enum python_operator op, struct number left, struct number right, struct number *result)
{
    double complex one = as_complex(left), other = as_complex(right);
    double complex value = op == OPERATOR_ADD        ? one + other
                           : op == OPERATOR_SUBTRACT ? one - other
                           : op == OPERATOR_MULTIPLY ? one * other
                           : op == OPERATOR_DIVIDE   ? one / other
                                                     : cpow(one, other);
    result->real = creal(value);
    result->imaginary = cimag(value);
    return operator_is_in(op, GROUP_BASIC | GROUP_POWER);
}

static int kind_rank(krn_type type)
{
    return type_is_integer(type) + 2 * type_is_float(type) + 3 * type_is_complex(type);
}

/* As in NumPy 2, a Python number takes the type of a typed one, unless it is of a higher kind. */
static krn_type common_type(struct number left, struct number right)
{
    if (left.untyped == right.untyped)
        return type_promote(left.type, right.type);
    krn_type typed = left.untyped ? right.type : left.type, plain = left.untyped ? left.type : right.type;
    if (kind_rank(plain) <= kind_rank(typed))
        return typed;
    return type_is_float(typed) ? type_promote(typed, KRN_COMPLEX64) : plain;
}

static bool compare(enum python_operator op, struct number left, struct number right, struct number *result)
{
    krn_type type = common_type(left, right);
    bool less = left.integer<right.integer, greater = left.integer> right.integer, equal = !less && !greater;
    if (!type_is_whole(left.type) || !type_is_whole(right.type)) {
        left = number_convert(left, type);
        right = number_convert(right, type);
        less = left.real < right.real;
        greater = left.real > right.real;
        equal = left.real == right.real && left.imaginary == right.imaginary;
    }
    const bool outcomes[] = {
        [OPERATOR_EQUAL] = equal,     [OPERATOR_NOT_EQUAL] = !equal,
        [OPERATOR_LESS] = less,       [OPERATOR_LESS_EQUAL] = less || equal,
        [OPERATOR_GREATER] = greater, [OPERATOR_GREATER_EQUAL] = greater || equal,
    };
    *result = (struct number){.type = KRN_BOOL, .untyped = true, .integer = outcomes[op]};
    return operator_is_in(op, GROUP_EQUALITY) || !type_is_complex(type);
}

bool number_binary(enum python_operator op, struct number left, struct number right, struct number *result)
{
    if (operator_is_relation(op))
        return operator_is_in(op, GROUP_EQUALITY | GROUP_ORDER) && compare(op, left, right, result);
    krn_type type = common_type(left, right);
    bool untyped = left.untyped && right.untyped;
    if (type_is_whole(type) && (op == OPERATOR_DIVIDE || (op == OPERATOR_POWER && right.integer < 0)))
        type = KRN_FLOAT64;
    if (type == KRN_BOOL && untyped && !operator_is_in(op, GROUP_BITWISE))
        type = KRN_INT64;
    struct number exact = {.type = type, .untyped = untyped};
    bool valid = type_is_whole(type) ? integer_binary(op, left.integer, right.integer, &exact.integer)
                 : type_is_float(type)
                     ? real_binary(op, number_convert(left, type).real, number_convert(right, type).real, &exact.real)
                     : complex_binary(op, number_convert(left, type), number_convert(right, type), &exact);
    *result = untyped ? exact : number_convert(exact, type);
    return valid;
}

bool number_unary(enum python_operator op, struct number operand, struct number *result)
{
    struct number exact = operand;
    if (operand.type == KRN_BOOL && operand.untyped)
        exact.type = KRN_INT64;
    if (op == OPERATOR_INVERT) {
        exact.integer = exact.type == KRN_BOOL ? !operand.integer : ~operand.integer;
    } else if (op == OPERATOR_NEGATE) {
        if (__builtin_sub_overflow(0, operand.integer, &exact.integer))
            return false;
        exact.real = -operand.real;
        exact.imaginary = type_is_complex(operand.type) ? -operand.imaginary : 0;
    }
    *result = operand.untyped ? exact : number_convert(exact, exact.type);
    return op != OPERATOR_INVERT || type_is_whole(operand.type);
}
