/* An array in the command's own memory, between a file or an operand and a device. */
#ifndef KRN_CLI_VALUES_NDARRAY_H
#define KRN_CLI_VALUES_NDARRAY_H

#include "cli/values/number.h"

struct shape {
    int rank;
    int64_t extents[KRN_MAX_RANK];
};

/* A date, a duration or a string is a record of one field, as krn.h describes. */
struct field {
    char *name;
    size_t offset;
    krn_type type;
    struct shape shape;
    size_t element_size;
    struct field *fields; /* of a KRN_RECORD, in the order of their offsets */
    size_t field_count;
    bool is_big_endian; /* in the file that it was read from */
};

struct ndarray {
    krn_type type;
    size_t element_size;
    struct field *fields; /* of a KRN_RECORD, in the order of their offsets */
    size_t field_count;
    struct shape shape;
    bool fortran_order;
    bool from_16_bit_image;
    unsigned char *data; /* NULL stands for zeros */
};

/* The bytes in an array of this shape. False if no address could span them, or could not but for an extent of 0. */
bool shape_bytes(const struct shape *shape, size_t element_size, size_t *bytes);

/* The number of elements, for a shape that shape_bytes accepts. */
size_t shape_count(const struct shape *shape);

/* Strides in elements. */
void shape_strides(const struct shape *shape, bool fortran_order, int64_t strides[KRN_MAX_RANK]);

/* As Python prints a tuple; to be freed. */
char *shape_text(const struct shape *shape);

/* Sets the type to one that is no record. */
void ndarray_set_type(struct ndarray *array, krn_type type);

/* Sets it to another array's, with a copy of any fields. */
void ndarray_set_type_like(struct ndarray *array, const struct ndarray *model);

/* An element, as a field with no name. It borrows the array's fields. */
struct field ndarray_element(const struct ndarray *array);

size_t ndarray_bytes(const struct ndarray *array);

/* The functions below report their own failure, at `place`. */
bool ndarray_check_size(const struct ndarray *array, const char *place);

/* Replaces the data by zeros. */
bool ndarray_allocate(struct ndarray *array, const char *place);

/* Converts as NumPy's astype does, but refuses a value that is out of range. A float type gets the values divided by
 * `divisor`. */
bool ndarray_convert(struct ndarray *array, krn_type type, double divisor, const char *place);

void ndarray_free(struct ndarray *array);

#endif
