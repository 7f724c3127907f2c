#include "cli/values/number.h"

#include <math.h>
#include <string.h>

#include "support/half.h"

/* An element's low bytes are taken to come first. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the command needs a little-endian host");

enum number_kind type_kind(krn_type type)
{
    if (type == KRN_BOOL)
        return NUMBER_BOOL;
    if (type <= KRN_UINT64)
        return NUMBER_INTEGER;
    return type == KRN_COMPLEX64 || type == KRN_COMPLEX128 ? NUMBER_COMPLEX : NUMBER_REAL;
}

bool type_is_signed(krn_type type)
{
    return type >= KRN_INT8 && type <= KRN_INT64;
}

krn_type type_component(krn_type type)
{
    if (type == KRN_COMPLEX64)
        return KRN_FLOAT32;
    return type == KRN_COMPLEX128 ? KRN_FLOAT64 : type;
}

krn_type type_named(const char *name, size_t length)
{
    if (length == strlen("bool_") && strncmp(name, "bool_", length) == 0)
        return KRN_BOOL;
    for (krn_type type = KRN_BOOL; krn_type_name(type); type++) {
        if (type != KRN_RECORD && strlen(krn_type_name(type)) == length &&
            strncmp(krn_type_name(type), name, length) == 0)
            return type;
    }
    return 0;
}

struct number number_unsigned(uint64_t value)
{
    return (struct number){.kind = NUMBER_INTEGER, .real = (double)value, .magnitude = value};
}

struct number number_real(double value)
{
    return (struct number){.kind = NUMBER_REAL, .real = value};
}

struct number number_bool(bool value)
{
    return (struct number){.kind = NUMBER_BOOL, .real = value, .magnitude = value};
}

/* ---- Elements ---- */

double round_to_type(double value, krn_type type)
{
    if (type == KRN_FLOAT16)
        return half_to_double(half_from_double(value));
    if (type == KRN_BFLOAT16)
        return bfloat_to_double(bfloat_from_double(value));
    return type == KRN_FLOAT32 ? (float)value : value;
}

union real_bits {
    uint16_t half;
    float single;
    double full;
};

static double load_real(const void *element, krn_type type)
{
    union real_bits bits = {.full = 0};
    memcpy(&bits, element, krn_type_size(type));
    if (type == KRN_FLOAT16)
        return half_to_double(bits.half);
    if (type == KRN_BFLOAT16)
        return bfloat_to_double(bits.half);
    return type == KRN_FLOAT32 ? bits.single : bits.full;
}

static void store_real(void *element, krn_type type, double value)
{
    union real_bits bits = {.full = value};
    if (type == KRN_FLOAT16)
        bits.half = half_from_double(value);
    else if (type == KRN_BFLOAT16)
        bits.half = bfloat_from_double(value);
    else if (type == KRN_FLOAT32)
        bits.single = (float)value;
    memcpy(element, &bits, krn_type_size(type));
}

static uint64_t all_bits(krn_type type)
{
    size_t size = krn_type_size(type);
    return size == sizeof(uint64_t) ? UINT64_MAX : (UINT64_C(1) << 8 * size) - 1;
}

/* The absolute value without its fraction, if 64 bits hold that. */
static bool whole_part(struct number number, uint64_t *magnitude)
{
    if (kind_is_whole(number.kind)) {
        *magnitude = number.magnitude;
        return !number.too_large;
    }
    bool fits = fabs(number.real) < 0x1p64;
    *magnitude = fits ? (uint64_t)fabs(number.real) : 0;
    return fits;
}

static bool overflows(double value, krn_type type)
{
    return isfinite(value) && isinf(round_to_type(value, type));
}

bool number_fits(struct number number, krn_type type)
{
    if (!kind_is_whole(type_kind(type))) {
        if (number.too_large && (isinf(number.real) || isinf(number.imaginary)))
            return false;
        return !overflows(number.real, type_component(type)) && !overflows(number.imaginary, type_component(type));
    }
    uint64_t magnitude = 0;
    if (!whole_part(number, &magnitude))
        return false;
    if (type_is_signed(type))
        return magnitude <= all_bits(type) / 2 + (number.real < 0);
    return magnitude == 0 || (number.real > 0 && magnitude <= (type == KRN_BOOL ? 1 : all_bits(type)));
}

struct number number_load(const void *element, krn_type type)
{
    if (!kind_is_whole(type_kind(type))) {
        krn_type component = type_component(type);
        struct number number = {.kind = type_kind(type), .real = load_real(element, component)};
        if (number.kind == NUMBER_COMPLEX)
            number.imaginary = load_real((const char *)element + krn_type_size(component), component);
        return number;
    }
    uint64_t bits = 0;
    memcpy(&bits, element, krn_type_size(type));
    if (type == KRN_BOOL)
        return number_bool(bits != 0);
    if (!type_is_signed(type) || bits <= all_bits(type) / 2)
        return number_unsigned(bits);
    struct number number = number_unsigned((0 - bits) & all_bits(type));
    number.real = -number.real;
    return number;
}

void number_store(void *element, krn_type type, struct number number)
{
    if (!kind_is_whole(type_kind(type))) {
        krn_type component = type_component(type);
        store_real(element, component, number.real);
        if (component != type)
            store_real((char *)element + krn_type_size(component), component, number.imaginary);
        return;
    }
    uint64_t bits = 0;
    whole_part(number, &bits);
    if (type == KRN_BOOL)
        bits = number.real != 0;
    else if (number.real < 0)
        bits = 0 - bits;
    memcpy(element, &bits, krn_type_size(type));
}
