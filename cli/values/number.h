/* One number: as Python spells it, and as an element of an array. */
#ifndef KRN_CLI_VALUES_NUMBER_H
#define KRN_CLI_VALUES_NUMBER_H

#include <stdbool.h>

#include "krn.h"

/* In the order of NumPy's promotion. */
enum number_kind { NUMBER_BOOL, NUMBER_INTEGER, NUMBER_REAL, NUMBER_COMPLEX };

struct number {
    enum number_kind kind;
    double real, imaginary; /* for every kind */
    uint64_t magnitude;     /* the exact absolute value of a boolean or an integer */
    bool too_large;         /* a literal beyond 64 bits, or beyond float64 */
};

static inline bool kind_is_whole(enum number_kind kind)
{
    return kind == NUMBER_BOOL || kind == NUMBER_INTEGER;
}

enum number_kind type_kind(krn_type type);
bool type_is_signed(krn_type type);

/* The type of one component: float32 for complex64, and the type itself if it is not complex. */
krn_type type_component(krn_type type);

/* The type with this NumPy name, or 0. */
krn_type type_named(const char *name, size_t length);

struct number number_bool(bool value);
struct number number_unsigned(uint64_t value);
struct number number_real(double value);

/* Reads a number, a boolean, inf, nan or a sum such as 1-2j, and moves the cursor past it. */
bool number_scan(const char **cursor, struct number *number);

/* Whether the type's range holds the number, once any fraction that the type lacks is cut off. */
bool number_fits(struct number number, krn_type type);

/* Elements need not be aligned. A store wraps an integer, and needs any other number to fit an integer type. */
struct number number_load(const void *element, krn_type type);
void number_store(void *element, krn_type type, struct number number);

/* The nearest value of a float type. */
double round_to_type(double value, krn_type type);

#endif
