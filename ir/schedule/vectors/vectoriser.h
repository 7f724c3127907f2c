/* What the files that turn a logical thread's code into vector code share. steps/vectors.c has the picture. */
#ifndef KRN_IR_SCHEDULE_VECTORS_VECTORISER_H
#define KRN_IR_SCHEDULE_VECTORS_VECTORISER_H

#include "ir/schedule/scheduler.h"

enum { CACHE_LINE = 64 /* bytes */ };

/* Those of a thread's first lane, in a small grid that is rounded up to whole blocks. */
#define FIRST_INDICES ((struct interval){0, SMALL_LIMIT + SMALL_LIMIT / 64})

/* ---- prepare.c ---- */

/* NULL, or a statement of the kernel, or of a function that it calls, that has no vector form. */
const struct stmt *vectors_obstacle(struct kernel *kernel, const struct lanes *lanes, int axis);

/* Rewrites the kernel's body until it has no call, and no loop whose counter differs between lanes. */
void vectors_prepare(struct kernel *kernel, const struct lanes *lanes, int axis);

/* Appends the assignment of a new scalar variable, whose values that matter lie within `limit`. */
struct expr *vector_name(struct kernel *kernel, struct block *block, struct position position, const char *name,
                         struct expr *value, struct interval limit);

/* ---- quotients.c ---- */

/* Gives the kernel's body a second copy, for the vectors whose lanes share the quotient of a flat index. */
void vectors_share_quotient(struct kernel *kernel, const struct lanes *lanes, int axis);

/* ---- statements.c ---- */

/* A statement that only some lanes take part in. */
struct level {
    const struct stmt *stmt;
    struct variable *active;
    struct variable *looping; /* of a loop, where `active` lasts for one trip */
    bool has_any;             /* some lane is known to be active */
    struct level *outer;
};

/* The loops around a statement. */
struct surrounding {
    const struct stmt *loop;
    struct tiles *tiles; /* or NULL */
    const struct surrounding *outer;
};

/* Accesses whose places differ by a constant. */
struct stream {
    const struct memory *memory;
    struct polynomial place;
};

struct vectoriser {
    struct kernel *kernel;
    struct arena *arena;
    const struct lanes *lanes;
    int axis;
    struct varying varying;
    struct variable **vectors; /* by variable */
    struct memory **arrays;    /* by local array: one that has each element once for each lane */
    int64_t room;              /* bytes of private memory that are left */

    const struct block *source; /* the one being widened */
    const struct stmt
        *prefetched;             /* the latest loop that has a prefetch, since a processor keeps track of only a few */
    LIST(struct stream) streams; /* that have a prefetch */
    struct block opening;        /* runs before all else */
    struct block *block;         /* where statements go */
    struct position position;
    struct level *level; /* NULL where all lanes count */
    const struct surrounding *loops;
};

/* Appends the vector form of a block to `target`. */
void widen_block(struct vectoriser *vectoriser, struct block *target, const struct block *block, struct level *level);

/* ---- expressions.c ---- */

/* A scalar where the value is the same for all lanes. `mask` is NULL where all of them count. */
struct expr *widen(struct vectoriser *vectoriser, struct expr *expr, struct expr *mask);

struct expr *vector_splat(struct vectoriser *vectoriser, struct expr *value);

/* 0, 1, 2 and so on. */
struct expr *vector_lane_numbers(struct vectoriser *vectoriser);

/* The lanes of a mask in which a condition holds. */
struct expr *vector_within(struct vectoriser *vectoriser, struct expr *mask, struct expr *condition);

/* Whether any lane counts: a constant where that is known. */
struct expr *vector_any(struct vectoriser *vectoriser, struct expr *mask);

struct variable *vector_of(struct vectoriser *vectoriser, const struct variable *scalar);

/* These compute a value here, once. The second adds no variable for a leaf. */
struct variable *vector_hold_in(struct vectoriser *vectoriser, const char *name, struct expr *value);
struct expr *vector_hold(struct vectoriser *vectoriser, const char *name, struct expr *value);

/* A variable that starts with this value, and keeps what it is given from one trip of any loop to the next. */
struct variable *vector_lasting(struct vectoriser *vectoriser, const char *name, struct expr *value);

/* A test for expr_find. */
bool vector_differs(const struct expr *expr, void *vectoriser);

/* ---- accesses.c ---- */

struct expr *widen_load(struct vectoriser *vectoriser, const struct expr *load, struct expr *mask);
void widen_store(struct vectoriser *vectoriser, const struct stmt *store, struct expr *mask);

bool vector_is_never_written(const struct vectoriser *vectoriser, const struct memory *memory);

/* A private array with room for `length` vectors, or NULL if the block's stack would not hold it. */
struct memory *vector_array(struct vectoriser *vectoriser, const char *name, krn_type type, int64_t length);

void vector_prefetch(struct vectoriser *vectoriser, struct memory *memory, struct expr *offset);

/* ---- atomics.c ---- */

/* If the statement is an atomic that lanes share, or a branch around only that, widens it and those after it that can
 * share it too, and returns the last of them. Otherwise NULL. */
const struct stmt *widen_shared_atomics(struct vectoriser *vectoriser, const struct stmt *stmt, struct expr *mask);

/* Takes the atomics on counters out of their branches. It leaves the usage counts stale. */
struct block vectors_free_atomics(struct kernel *kernel, struct block block);

/* Any other atomic. */
void widen_atomic(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *mask);

/* ---- rows.c ---- */

/* NULL unless the lanes walk rows of their own in this loop, and those can go through tiles. */
struct tiles *rows_plan(struct vectoriser *vectoriser, const struct stmt *loop);

/* Appends the loop over tiles. Returns the loop over one tile's trips, whose body is still to be made. */
struct stmt *rows_add_loops(struct vectoriser *vectoriser, struct tiles *tiles, struct expr *start, struct expr *stop);

/* The tile that stands for an element, and in `*place` where its vector lies there. NULL if there is none. */
struct memory *rows_find(struct vectoriser *vectoriser, const struct memory *memory, struct expr *offset,
                         struct expr **place);

#endif
