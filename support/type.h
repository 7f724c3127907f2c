/* Facts about element types, which the compiler and the runtime share. */
#ifndef KRN_SUPPORT_TYPE_H
#define KRN_SUPPORT_TYPE_H

#include <stdbool.h>

#include "krn.h"
#include "support/arena.h"

/* Holds any int64 or uint64, and the product of two int64. */
__extension__ typedef __int128 wide_int;

#define TYPE_NONE ((krn_type)0)

enum { TYPE_COUNT = KRN_BFLOAT16 + 1 };

struct record_field {
    const char *name;
    size_t offset;
    krn_type type;
    int rank;
    int64_t shape[KRN_MAX_RANK];
    const struct record *record; /* where the type is KRN_RECORD */
};

struct record {
    size_t size;
    int field_count;
    struct record_field *fields;
    /* What gives it methods, where that is known. Neither is part of the layout. */
    const char *class_name;           /* as the caller has named it */
    const struct class_object *class; /* within one compilation, so a copy has none */
};

/* The first two keep a copy of a nested record small. The last is for a struct that is passed by value. */
enum { RECORD_MOST_DEPTH = 16, RECORD_MOST_FIELDS = 1 << 16, STRUCT_MOST_NUMBERS = 256 };

static inline bool is_vector_width(size_t width)
{
    return (width >= 1 && width <= 4) || width == 8 || width == 16;
}

/* Of one element of the field, in bytes. */
size_t field_element_size(const struct record_field *field);

int64_t field_element_count(const struct record_field *field);

/* How many real numbers it holds. A complex one counts as two. */
int64_t record_number_count(const struct record *record);

/* Whether any field, however deep, is a float or a complex number. */
bool record_has_floats(const struct record *record);

/* NULL for NULL. */
const struct record *record_copy(struct arena *arena, const struct record *record);

bool record_equal(const struct record *left, const struct record *right);

/* For records that are equal: whether they and those within them are of the same classes too. */
bool record_same_classes(const struct record *left, const struct record *right);

static inline bool type_is_signed(krn_type type)
{
    return type >= KRN_INT8 && type <= KRN_INT64;
}

static inline bool type_is_unsigned(krn_type type)
{
    return type >= KRN_UINT8 && type <= KRN_UINT64;
}

static inline bool type_is_integer(krn_type type)
{
    return type >= KRN_INT8 && type <= KRN_UINT64;
}

/* An integer or a boolean. */
static inline bool type_is_whole(krn_type type)
{
    return type >= KRN_BOOL && type <= KRN_UINT64;
}

static inline bool type_is_float(krn_type type)
{
    return (type >= KRN_FLOAT16 && type <= KRN_FLOAT64) || type == KRN_BFLOAT16;
}

/* A float of 16 bits, which is held and computed as a float32, and rounded after each operation. */
static inline bool type_is_half(krn_type type)
{
    return type == KRN_FLOAT16 || type == KRN_BFLOAT16;
}

/* The type in which a real one is computed. */
static inline krn_type type_working(krn_type type)
{
    return type_is_half(type) ? KRN_FLOAT32 : type;
}

/* Any number but a complex one. */
static inline bool type_is_real(krn_type type)
{
    return type_is_whole(type) || type_is_float(type);
}

static inline bool type_is_complex(krn_type type)
{
    return type == KRN_COMPLEX64 || type == KRN_COMPLEX128;
}

extern const unsigned char type_sizes[TYPE_COUNT];

/* The type must be a valid one, or TYPE_NONE. */
static inline int type_size(krn_type type)
{
    return type_sizes[type];
}

/* The type of a complex number's parts; any other type is its own. */
static inline krn_type type_part(krn_type type)
{
    return type == KRN_COMPLEX64 ? KRN_FLOAT32 : type == KRN_COMPLEX128 ? KRN_FLOAT64 : type;
}

krn_type type_integer(int size, bool is_signed);

/* NumPy's promote_types, for numbers. */
krn_type type_promote(krn_type left, krn_type right);

/* For whole types. */
static inline wide_int type_highest(krn_type type)
{
    return type_is_integer(type) ? UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type)) : 1;
}

static inline wide_int type_lowest(krn_type type)
{
    return type_is_signed(type) ? -type_highest(type) - 1 : 0;
}

static inline bool type_holds(krn_type type, wide_int value)
{
    return value >= type_lowest(type) && value <= type_highest(type);
}

static inline wide_int type_wrap(krn_type type, wide_int value)
{
    if (type == KRN_BOOL)
        return value != 0;
    wide_int modulus = (wide_int)1 << (8 * type_size(type));
    value &= modulus - 1;
    return value > type_highest(type) ? value - modulus : value;
}

/* Rounds once, to the nearest value of a float type. */
double type_round(krn_type type, double value);

/* One number in memory, which need not be aligned. */
wide_int type_read_whole(krn_type type, const void *data);
double type_read_float(krn_type type, const void *data);
void type_write_whole(krn_type type, void *data, wide_int value);
void type_write_float(krn_type type, void *data, double value);

#endif
