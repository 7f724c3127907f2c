/* A kernel in which each variable is assigned once, and each operation on floats has a variable of its own. Its
 * variables never reach the output: a sweep gives each a new name whenever it writes it out. */
#ifndef KRN_IR_GRADIENT_SINGLE_H
#define KRN_IR_GRADIENT_SINGLE_H

#include "ir/gradient/gradient.h"

/* A variable of the source that a branch or a loop assigns. */
struct merge {
    struct variable *result; /* after the item */
    struct variable *head;   /* at the start of a trip */
    struct expr *sides[2];   /* at the ends of a branch's sides; or before a loop, and at the end of a trip */
};

struct items {
    LIST(struct item *) list;
};

struct item {
    struct stmt stmt; /* with no body. A range's counter counts its trips from 0, and its one operand is their limit */
    struct items body, otherwise;
    LIST(struct merge) merges;
    int first_variable; /* those with a lower id are from outside it */
    bool accumulates;   /* a store that adds to its element */
    bool is_opaque;     /* it is, or holds, a value that cannot be computed again: an effect, or a mutable load */

    /* Of a loop. */
    struct expr *trips; /* that it has made */
    struct expr *stops; /* NULL, or whether a range ends after this trip */
    int condition;      /* of a `while`: the merge that it tests */
    struct frame_of_trip *frame;
};

struct single {
    struct deriver *deriver;
    struct items items;
    int variable_count;
    bool *is_active; /* by variable */
};

/* ---- single.c ---- */

/* From the kernel's body, which has no jumps. */
struct single single_from_kernel(struct deriver *deriver);

/* ---- activity.c ---- */

/* Finds the active variables, and gives each active local or shared array a shadow. False after an error. */
bool activity_find(struct single *single);

/* As rule_passes, in the mode at hand. */
bool activity_passes(const struct single *single, const struct expr *node, int operand);

static inline bool single_is_active(const struct single *single, const struct expr *leaf)
{
    return leaf->kind == EXPR_VARIABLE && single->is_active[leaf->variable->id];
}

bool item_is_shuffle(const struct item *item);

/* Appends what zeroes the shadows of the local and shared arrays. */
void activity_zero_shadows(const struct deriver *deriver, struct pen pen);

/* ---- sweep.c: writes items out in their own order ---- */

/* What each trip of an opaque loop leaves for its adjoint. */
struct frame_of_trip {
    LIST(struct saved_value {
        const struct variable *variable;
        struct expr *value;  /* in the sweep that records */
        struct memory *slot; /* a private array with an element for each trip, or with none if it needs the stack */
    })
    values;
};

/* Which trip this is, among all that the loops around can make. */
struct trip_place {
    struct expr *index; /* NULL where their number is not small and constant */
    int64_t count;
};

struct sweep {
    const struct single *single;
    struct expr **names; /* by variable */
    enum { SWEEP_RECORDS, SWEEP_REPLAYS, SWEEP_TANGENTS } kind;
    struct expr **kept;     /* by variable, for opaque ones: where a replay finds the value */
    struct expr **tangents; /* by variable; NULL stands for 0 */
    struct frame_of_trip *frame;
    struct trip_place place;
};

struct sweep sweep_start(const struct single *single);

struct expr *sweep_name(const struct sweep *sweep, struct expr *expr);

/* The operation with its operands named, and not folded. */
struct expr *sweep_node(const struct sweep *sweep, const struct expr *node);

/* The offset in a memory's shadow. */
struct expr *sweep_shadow_offset(const struct sweep *sweep, const struct memory *memory, struct expr *offset);

/* A replay makes no effect and no store. */
void sweep_items(struct sweep *sweep, struct pen pen, const struct items *items);

/* One trip of a loop, which takes each merge's value from `carriers` and leaves the next there. */
void sweep_trip(struct sweep *sweep, struct pen pen, const struct item *loop, struct expr *trip,
                struct expr *const *carriers);

struct trip_place trip_place_within(struct arena *arena, struct trip_place outer, const struct item *loop,
                                    struct expr *trip);

/* ---- forward.c ---- */

struct expr *tangent_of(const struct sweep *sweep, struct expr *leaf);

/* Follows an assignment, a store or an effect that has just been written. */
void tangent_follow(struct sweep *sweep, struct pen pen, const struct item *item);

/* ---- history.c: gives the adjoint of a trip the values that the trip started with ---- */

/* Opens the loop that runs the trips backwards, and names what each needs. Returns the assignment of the trip's number.
 */
struct stmt *history_open(struct sweep *sweep, struct pen *pen, const struct item *loop);

/* ---- reverse.c ---- */

/* A loop of the adjoint, which may run upwards if nothing in it turns out to depend on the order. */
struct reversal {
    struct stmt *loop, *trip;
    LIST(struct variable *) carried; /* the adjoints that one trip changes for the next */
};

struct adjoint_code {
    struct stmt *recording, *backward; /* two scopes, which make up the kernel's body */
    LIST(struct reversal) reversals;
    LIST(const struct stmt *) barriers; /* of the second */
};

struct adjoint_code reverse_kernel(const struct single *single);

/* ---- stacks.c ---- */

struct stacks {
    struct deriver *deriver;
    struct memory *starts;    /* NULL if the adjoint needs no stack */
    struct memory *arrays[2]; /* of floats, and of integers */
    struct expr *tops[2];
};

/* Adds the scratch arrays, if any slot that is still used needs the stack. */
struct stacks stacks_plan(struct deriver *deriver);

/* Turns the accesses to those slots into pushes and pops. */
void stacks_write(struct stacks *stacks);

/* Leaves a kernel that only counts the pushes, and takes that much room for each thread. */
void stacks_count(struct stacks *stacks, struct stmt *recording);

#endif
