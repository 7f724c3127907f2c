/* Where an array's elements lie, relative to its first. */
#ifndef KRN_RUNTIME_ARRAYS_LAYOUT_H
#define KRN_RUNTIME_ARRAYS_LAYOUT_H

#include <stdbool.h>

#include "krn.h"

/* No size or distance in a layout reaches this many bytes, so sums of two cannot overflow. */
#define LAYOUT_LIMIT ((int64_t)1 << 62)

struct layout {
    int64_t element_size;
    int rank;
    int64_t shape[KRN_MAX_RANK], strides[KRN_MAX_RANK]; /* strides count elements; both are 0 past the rank */
};

/* The bytes from the lowest element to the end of the highest. Both are 0 where there are no elements. */
struct span {
    int64_t start; /* from the first element, so never positive */
    int64_t bytes;
};

/* Checks a layout from the user. NULL strides are those of C order. */
krn_status layout_make(struct layout *layout, int64_t element_size, int rank, const int64_t *shape,
                       const int64_t *strides, krn_error **error);

/* The same shape in C order. */
struct layout layout_packed(const struct layout *layout);

/* Of all the elements. */
int64_t layout_bytes(const struct layout *layout);

struct span layout_span(const struct layout *layout);

/* Whether the elements are in C order with no gaps. */
bool layout_is_packed(const struct layout *layout);

/* Whether two elements may share a byte. It is sure only of a no. */
bool layout_may_repeat(const struct layout *layout);

bool layouts_have_one_shape(const struct layout *one, const struct layout *other);

/* Whether they have one shape, and the same strides along each axis of several elements. */
bool layouts_lie_alike(const struct layout *one, const struct layout *other);

/* Makes a negative axis count from the end, or reports one that the layout lacks. */
bool layout_resolve_axis(const struct layout *layout, int *axis, krn_error **error);

/* Gives the layout the other's shape, by NumPy's rules, or reports that `what` cannot take it. */
bool layout_broadcast(struct layout *layout, const struct layout *other, const char *what, krn_error **error);

/* Rewrites layouts of one shape so that they pair the same elements, with as few axes as can be and at least one. The
 * first layout's strides then fall from axis to axis. */
void layouts_simplify(struct layout *const *layouts, int count);

enum { LAYOUT_TEXT_SIZE = 24 * KRN_MAX_RANK };

/* A shape as Python writes it. */
const char *layout_text(int rank, const int64_t *shape, char text[LAYOUT_TEXT_SIZE]);

/* Copies every element between layouts of one shape. The pointers are to first elements. */
void layout_copy(char *to, const struct layout *to_layout, const char *from, const struct layout *from_layout);

#endif
