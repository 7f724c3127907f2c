/* What gather.c and gather_sums.c share while they write one gather. */
#ifndef KRN_IR_GRADIENT_GATHER_WRITER_H
#define KRN_IR_GRADIENT_GATHER_WRITER_H

#include "ir/gradient/gathers.h"

/* The sum for one of the places that a thread adds to. */
struct total {
    const struct inversion *inversion;
    krn_type type;
    struct expr *sum;
};

struct level {
    struct expr *counter, *stop;
    struct position position;
    LIST(struct stmt *) stmts; /* a guard is an `if` whose body is yet to be the rest */
};

struct writer {
    const struct gatherer *gatherer;
    struct gather *gather;
    struct kernel *kernel;
    struct arena *arena;
    struct expr *chunk, *chunks;
    LIST(struct total) totals;

    /* Of the group at hand. */
    const struct site_group *group;
    struct inversion *inversion;
    struct expr **names; /* by variable of the adjoint */
    LIST(struct level) levels;
    LIST(int) depths; /* by variable: the level that assigns it */
    int guarded;      /* the innermost level with a guard so far */
    int shared;       /* the levels up to this one go over a chunk's share */
    struct position position;
};

static inline struct expr *at_least_one(struct arena *arena, struct expr *value)
{
    return expr_binary(arena, OP_MAX, value, expr_int64(arena, 1));
}

/* Appends what adds a group's sites to the totals. */
void gather_write_group(struct writer *writer, const struct site_group *group, struct block *block);

/* The most chunks among which the sums are worth sharing. */
struct expr *gather_most_shares(const struct writer *writer);

#endif
