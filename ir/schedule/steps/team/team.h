/* The parts of `team`. A trip of the loop is cut in three:
 *
 *   the head   needs nothing from an earlier trip, so the members run it, many trips at once;
 *   the chain  is what passes from trip to trip, which the logical thread's owner runs in order;
 *   the tail   stores what the chain has made, and the members run that too.
 *
 * Values pass from one part to the next in cells of shared memory. */
#ifndef KRN_IR_SCHEDULE_STEPS_TEAM_TEAM_H
#define KRN_IR_SCHEDULE_STEPS_TEAM_TEAM_H

#include "ir/schedule/scheduler.h"

/* ---- reductions.c ---- */

/* Variables that each member can update by itself, to be merged at the end. Either `variable` combines with values by
 * `op`, or it is a selection: `if value op variable`, it takes that value, and its companions take theirs. */
struct reduction {
    struct variable *variable;
    enum op op;
    struct stmt *selection;
    LIST(struct variable *) companions;
};

struct reductions {
    LIST(struct reduction) list;
};

/* `is_carried` is by variable. It is cleared for those of a reduction. */
struct reductions reductions_find(struct kernel *kernel, struct stmt *loop, bool *is_carried);

/* ---- slices.c ---- */

struct cell {
    struct variable *source, *reader; /* in the part that makes the value, and in those that use it */
    struct expr *value;
    bool is_result; /* of the chain, and not of the head */
    int home;       /* the cell whose memory it has: its own, or for a result one that only the chain reads */
};

/* Of a copy of the loop. No part holds its loads or stores of cells yet. */
struct slices {
    struct variable *counter;
    struct variable *is_running; /* of a loop with a `break`, which the chain clears instead. Else NULL */
    struct block head, chain, tail;
    LIST(struct cell) cells;
    struct reductions reductions;
};

void team_slice(struct kernel *kernel, const struct stmt *original, struct slices *slices);

/* ---- section.c ---- */

/* The arrays of cells so far. Barriers part one loop from the next, so each can use them all again. */
struct cell_pool {
    LIST(struct pooled {
        struct memory *memory;
        const struct section *user;
    })
    list;
};

/* One loop, and the code that the whole block runs in its place. */
struct section {
    struct cell_pool *pool;
    struct scheduler *scheduler;
    struct arena *arena;
    struct position position;
    struct slices slices;
    int members, trips, adjacent; /* a member has `trips` of a tile, in runs of `adjacent` */
    int64_t slots, width;         /* logical threads in the block, and trips in a tile */

    /* The member's logical thread in the block, its own place in the team, and that thread's index. */
    struct expr *slot, *member, *served;

    struct variable *count; /* the owner's trips, or 0 while it is not at the loop */
    struct expr *start, *step;
    struct variable *number; /* stands for a trip's number in the head */

    struct block publishing, reading;
    LIST(struct loan {
        const struct variable *owned;
        struct expr *value;
    })
    loans;
};

/* The type in which shared memory holds it. */
static inline krn_type section_storage(const struct variable *variable)
{
    return variable->type == KRN_INT64 && interval_fits(variable->range, KRN_INT32) ? KRN_INT32 : variable->type;
}

/* The marker's code. Variables from the id `first_own` on are none of the source's. */
struct block section_build(struct section *section, int first_own);

/* ---- reductions.c ---- */

/* Gives the members copies of the variables. `before` starts them, `after` stores them, and `merging` is the owner's.
 */
void reduction_share(struct section *section, const struct reduction *reduction, struct block *before,
                     struct block *after, struct block *merging);

#endif
