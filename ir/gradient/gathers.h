/* Turns the adds to a shadow inside out, so that one thread sums all that an element receives, with no atomic.
 *
 *     for each thread i:                       for each element e:
 *         d_a[i - 1] += d_b[i]        =>           d_a[e] += (d_b[e + 1] if thread e + 1 got there) +
 *         d_a[i + 1] += d_b[i]                               (d_b[e - 1] if thread e - 1 did)
 *
 * So the adjoint of a stencil is a stencil, and that of a product is a product. Legal where the subscripts can be
 * inverted, and what is added can be computed by itself: its *slice* needs nothing that one trip passes to the next. A
 * value that a thread takes a loop to find is *spilled*: the threads' own part leaves it in a scratch array. */
#ifndef KRN_IR_GRADIENT_GATHERS_H
#define KRN_IR_GRADIENT_GATHERS_H

#include "ir/gradient/inversion.h"

/* An atomic add to the shadow. */
struct site {
    int line;
    struct inversion inversion;
};

/* The sites of one block that have the same inverse, and so share their slice. */
struct site_group {
    LIST(struct site *) sites;
    enum slice_part { SLICE_OMITS, SLICE_COMPUTES, SLICE_SPILLS } * parts; /* by line */
};

struct gather {
    const struct memory *memory; /* of the argument */
    struct expr **element;
    LIST(struct site) sites;
    LIST(struct site_group) groups;
    bool has_threads[KRN_MAX_RANK]; /* along that axis of the array. On any other, each site's subscript is fixed */
    bool is_chunked;                /* several threads share each sum, since the elements are few */
    bool assigns;                   /* it stores every element of a fresh shadow */
};

struct gatherer {
    struct deriver *deriver;
    const struct code_outline *outline;
    bool *is_steady_memory; /* by memory: no part changes it before the gathers have run */
    bool *is_ordered;       /* by line: a loop that must run backwards */
    bool *is_costly;        /* by variable: outside all loops, it comes from a loop or from memory that changes */
    struct memory **spills; /* by line */
};

/* ---- slices.c ---- */

void gatherer_find_costly(struct gatherer *gatherer);

/* Groups and slices the sites. False if they are better left as they are. */
bool gather_plan(const struct gatherer *gatherer, struct gather *gather);

/* The index that a chunked gather shares out first, or NULL. */
const struct index *group_first_shared(const struct site_group *group);

/* ---- gather.c ---- */

/* Makes the gather the kernel's body, and its size the kernel's rule. */
void gather_write(const struct gatherer *gatherer, struct gather *gather);

#endif
