/* What krn_reduce shares with krn_map_reduce, krn_argmin and krn_argmax. */
#ifndef KRN_RUNTIME_OPERATIONS_REDUCE_H
#define KRN_RUNTIME_OPERATIONS_REDUCE_H

#include "runtime/operations/task.h"

enum { MOST_TERMS = 48 };

extern const char prelude_reduce[];

/* What is folded, as reduce.krn describes it. */
struct terms {
    int64_t shape[3];
    const char *text;
    const krn_arg *args;
    size_t count;
};

/* Whether a block, and not a thread, should take each part of a line of a[outer, :, inner]. */
bool reduce_suits_blocks(const struct task *task, const int64_t *shape);

/* Into how many parts to cut each line, so that the device is full. Below 2, one launch does it all. */
int64_t reduce_count_parts(const struct task *task, const int64_t *shape);

/* The result for terms of that shape and type, which is filled at once if there are none. False if that is all. */
bool reduce_open(struct task *task, const char *function, const struct layout *shape, krn_type type, struct axes axes,
                 const krn_arg *initial, krn_array **out, krn_array *result);

/* `out` is out[outer, 0, inner]. */
void reduce_terms(struct task *task, const char *function, const krn_arg *initial, krn_array out, struct terms terms);

#endif
