/* What the forms of warp operations on OpenCL share. warps.c chooses among them.
 *
 * A warp is 32 threads of a block, which count along x first, and a lane is one of them. An operation that takes a mask
 * waits for the lanes that the mask names, except those that have returned or that a short last warp lacks. */
#ifndef KRN_IR_PASSES_WARPS_WARPS_H
#define KRN_IR_PASSES_WARPS_WARPS_H

#include "ir/analysis/dependence.h"
#include "ir/passes/passes.h"

struct warps {
    struct kernel *kernel;
    struct arena *arena;
    struct block start; /* goes ahead of the kernel's body, and assigns the indices */

    /* Indices, which are int64. */
    struct expr *thread, *threads; /* in the block */
    struct expr *warp, *lane;
    struct expr *first, *length; /* the warp's first thread, and how many it has */

    /* For the emulations. */
    int64_t most_threads;
    struct memory *values; /* by thread: the bits that it offers to its warp */
};

/* ---- parts.c ---- */

/* Whether it is an operation whose result or whose end depends on other lanes. */
bool test_joins_lanes(const struct stmt *stmt, void *unused);

static inline bool warp_is_shuffle(enum warp_operation operation)
{
    return warp_table[operation].takes_value && !warp_table[operation].result;
}

static inline bool warp_is_vote(enum warp_operation operation)
{
    return warp_table[operation].takes_mask && !warp_table[operation].takes_value && warp_table[operation].result;
}

/* An operation whose right operand is a constant of the left one's type. */
struct expr *warps_apply(const struct warps *warps, enum op op, struct expr *left, wide_int right);

/* A set of lanes is a uint32 with a bit for each. */
struct expr *warps_has_lane(const struct warps *warps, struct expr *set, struct expr *lane);

/* Assigns a new variable, and returns the expression that reads it. */
struct expr *warps_name(const struct warps *warps, struct block *block, const char *name, struct expr *value);

/* `variable` is an expression that reads one. */
void warps_assign(const struct warps *warps, struct block *block, struct expr *variable, struct expr *value);
void warps_update(const struct warps *warps, struct block *block, struct expr *variable, enum op op,
                  struct expr *value);

/* These return the body of the statement that they add. */
struct block *warps_if(const struct warps *warps, struct block *block, struct expr *condition);
struct block *warps_loop(const struct warps *warps, struct block *block, const char *name, struct expr *stop,
                         struct expr **counter);

struct memory *warps_array(const struct warps *warps, const char *name, krn_type type, int threads_for_each);
struct expr *warps_load(const struct warps *warps, struct memory *memory, struct expr *index);
void warps_store(const struct warps *warps, struct block *block, struct memory *memory, struct expr *index,
                 struct expr *value);
void warps_barrier(const struct warps *warps, struct block *block);

/* Ends the launch with an error at that place. */
void warps_fault(const struct warps *warps, struct block *block, struct position position, const char *exception,
                 const char *message);

/* The set of the warp's lanes whose element of an array by thread compares so with the value. */
struct expr *warps_gather(const struct warps *warps, struct block *block, const char *name, struct memory *memory,
                          enum op op, struct expr *value);

/* The bits of an operation's value or vote, in an unsigned type that holds them. */
struct expr *warps_offer(const struct warps *warps, const struct stmt *operation, krn_type type);

/* The lane whose value a shuffle takes. */
struct expr *warps_source(const struct warps *warps, const struct stmt *shuffle);

/* Assigns an operation's result. `found` is another lane's bits for a shuffle, and else the set of lanes that voted
 * true or that match. `members` is the set of those that took part, which a shuffle does not need. */
void warps_conclude(const struct warps *warps, struct block *block, const struct stmt *operation, struct expr *found,
                    struct expr *members);

/* ---- convergence.c ---- */

/* Whether the threads of a block all make the same operations in the same order, with the same masks. */
bool warps_block_stays_together(const struct warps *warps);

/* Whether that holds but for threads that return. It may turn a branch into such a return. */
bool warps_block_only_thins(const struct warps *warps);

/* The first of those for the lanes of each warp, in a block whose x side is known to be whole warps. */
bool warps_lanes_stay_together(const struct warps *warps);

/* ---- lockstep.c, turns.c ---- */

void warps_emulate_in_lockstep(struct warps *warps, bool some_leave);
void warps_emulate_by_turns(struct warps *warps);

#endif
