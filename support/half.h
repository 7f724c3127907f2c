/* float16 and bfloat16 on the host, where C11 has no such types. It is all in a header, since the command cannot link
 * the library's internal functions. */
#ifndef KRN_SUPPORT_HALF_H
#define KRN_SUPPORT_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { HALF_FRACTION_BITS = 10, HALF_LEAST_EXPONENT = -14, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7E00 };

/* Rounds once, to the nearest value, and a tie to the even one. */
static inline uint16_t half_from_double(double value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    double size = fabs(value);
    if (isnan(value))
        return (uint16_t)(sign | HALF_NAN);
    if (size >= 65520)
        return (uint16_t)(sign | HALF_INFINITY);
    int exponent = size < 0x1p-14 ? HALF_LEAST_EXPONENT : ilogb(size);
    /* The leading one of a normal number adds one to the exponent field, and so does a carry from rounding. */
    int significand = (int)nearbyint(ldexp(size, HALF_FRACTION_BITS - exponent));
    return (uint16_t)(sign | (((exponent - HALF_LEAST_EXPONENT) << HALF_FRACTION_BITS) + significand));
}

static inline double half_to_double(uint16_t bits)
{
    int field = (bits & HALF_INFINITY) >> HALF_FRACTION_BITS;
    int fraction = bits & ((1 << HALF_FRACTION_BITS) - 1);
    double size = ldexp(fraction, HALF_LEAST_EXPONENT - HALF_FRACTION_BITS);
    if ((bits & HALF_INFINITY) == HALF_INFINITY)
        size = fraction ? NAN : INFINITY;
    else if (field)
        size = ldexp(fraction + (1 << HALF_FRACTION_BITS), field - 1 + HALF_LEAST_EXPONENT - HALF_FRACTION_BITS);
    return bits & 0x8000 ? -size : size;
}

enum { BFLOAT_FRACTION_BITS = 7, BFLOAT_LEAST_EXPONENT = -126 };

/* Rounds once too. Going through a float32 would round twice. */
static inline uint16_t bfloat_from_double(double value)
{
    if (isfinite(value)) {
        int exponent = fabs(value) < 0x1p-126 ? BFLOAT_LEAST_EXPONENT : ilogb(value);
        value = ldexp(nearbyint(ldexp(value, BFLOAT_FRACTION_BITS - exponent)), exponent - BFLOAT_FRACTION_BITS);
    }
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return (uint16_t)(bits >> 16);
}

static inline double bfloat_to_double(uint16_t bits)
{
    float single;
    memcpy(&single, &(uint32_t){(uint32_t)bits << 16}, sizeof single);
    return single;
}

#endif
