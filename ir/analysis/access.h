/* Loads, stores and atomics, described so that two of them can be compared. */
#ifndef KRN_IR_ANALYSIS_ACCESS_H
#define KRN_IR_ANALYSIS_ACCESS_H

#include "ir/analysis/polynomial.h"

struct access {
    const struct stmt *stmt;
    struct memory *memory;
    struct expr *offset;
    bool writes;
    bool is_known;           /* the offset has a polynomial */
    struct polynomial place; /* and this is it */
};

struct access access_of_load(const struct stmt *stmt, const struct expr *load);

/* Of a store or an atomic. */
struct access access_of_write(const struct stmt *stmt);

/* The offset's polynomial if no subscript is negative, as is usual. Only choices may rest on it. */
bool access_usual_place(struct arena *arena, struct expr *offset, struct polynomial *place);

struct accesses {
    LIST(struct access) list;
};

/* In the order of the text, with a statement's loads before its own write. */
struct accesses accesses_in(struct arena *arena, const struct block *block);

/* The offset of `a[i, j + 1]` is the sum of each subscript, `i` and `j + 1`, times the stride of its axis. Inference
 * marks those products, and every rewrite keeps the marks, so the subscripts never go stale. */
struct subscripts {
    int count;
    struct expr *indices[2 * KRN_MAX_RANK];
    struct expr *strides[2 * KRN_MAX_RANK]; /* NULL for 1, and for a constant part, such as a field's place */
};

/* Looks through row views and slices. False if there are too many. */
bool access_subscripts(const struct access *access, struct subscripts *subscripts);

#endif
