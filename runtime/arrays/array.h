/* An array is a layout over some memory. */
#ifndef KRN_RUNTIME_ARRAYS_ARRAY_H
#define KRN_RUNTIME_ARRAYS_ARRAY_H

#include "runtime/arrays/layout.h"
#include "runtime/arrays/memory.h"

struct krn_array {
    struct memory *memory;
    int64_t offset; /* of the first element, in bytes */
    struct layout layout;
    bool read_only;
};

/* A copy on the heap. It takes one reference to the memory, even if it fails. */
krn_array *array_keep(krn_array array, krn_error **error);

/* Checks a type from the user, and gives the size of an element. 0 after an error. */
int64_t array_element_size(krn_type type, const krn_record *record, krn_error **error);

/* In C order, with elements like the model's unless `type` is another. They are not zeroed. */
krn_array *array_new_like(krn_device *device, const krn_array *model, krn_type type, int rank, const int64_t *shape,
                          krn_error **error);

/* Why nothing may write to it, to follow "is", or NULL. */
const char *array_protection(const krn_array *array);

/* Whether the array is there to be used now, and if `writes` to be written. `what` names it in the error. */
bool array_admits(const krn_array *array, const char *what, bool writes, krn_error **error);

/* Whether their spans share a byte. */
bool arrays_overlap(const krn_array *one, const krn_array *other);

/* Whether the two name the same elements in the same order, as the same type. */
bool views_are_same(const krn_array *one, const krn_array *other);

/* Whether all of the first's span lies within the second's. `*distance` is then the bytes from the second's first
 * element to the first's. */
bool array_is_within(const krn_array *part, const krn_array *whole, int64_t *distance);

/* A copy between arrays whose elements lie alike, with no gaps. With a NULL source it zeroes the target's memory. */
struct copying array_copying(const krn_array *to, const krn_array *from);

#endif
