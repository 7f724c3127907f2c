/* Differentiation, from IR to IR. differentiate.c lists the stages, and this is what they share.
 *
 * A value is *varied* if it depends on an active argument, and *active* if it also bears on one. In reverse mode each
 * active value has an *adjoint*, the derivative of the outputs by it, and in forward mode a *tangent*, its own
 * derivative. A memory keeps those of its elements in its *shadow*. */
#ifndef KRN_IR_GRADIENT_GRADIENT_H
#define KRN_IR_GRADIENT_GRADIENT_H

#include "ir/gradient/markers.h"

/* What is known of one memory. */
struct derived_memory {
    unsigned flags;  /* of its argument */
    bool is_mutable; /* the kernel may change it, so a load cannot be made again later */
    bool is_varied, is_useful;
    bool is_stored_once;   /* so nothing reads an element's adjoint after the store has taken it: see stores.c */
    struct memory *shadow; /* NULL if it is not active */
    struct expr *shift;    /* from an element's offset to that of its shadow */
};

struct deriver {
    struct kernel *kernel;
    struct arena *arena;
    const struct derivation *derivation;
    bool is_of_adjoint; /* the kernel is itself a part of an adjoint */
    int argument_count; /* of the kernel that is differentiated, as is the next */
    int memory_count;
    unsigned *flags; /* by argument */
    struct derived_memory *memories;
    struct memory **number_shadows; /* by argument, of those that are passed by value */
    struct expr *grid[FACT_ARGUMENTS];
    unsigned axes;
    int thread_order[3]; /* the axes, from the one that walks memory slowest */
    LIST(krn_type) scratch_types;
};

/* NULL for a memory that differentiation has made. */
static inline struct derived_memory *derived(const struct deriver *deriver, const struct memory *memory)
{
    return memory->id < deriver->memory_count ? &deriver->memories[memory->id] : NULL;
}

/* Where statements go. */
struct pen {
    struct kernel *kernel;
    struct arena *arena;
    struct block *block;
    struct position position;
};

static inline struct pen pen_at(const struct deriver *deriver, struct block *block, struct position position)
{
    return (struct pen){deriver->kernel, deriver->arena, block, position};
}

static inline struct pen pen_in(struct pen pen, struct block *block)
{
    pen.block = block;
    return pen;
}

/* ---- pen.c ---- */

/* A new variable that is given the value. */
struct expr *pen_name(struct pen pen, const char *name, enum variable_role role, struct expr *value);

/* The same, but a leaf stays as it is. */
struct expr *pen_hold(struct pen pen, const char *name, struct expr *value);

void pen_assign(struct pen pen, const struct expr *variable, struct expr *value);

/* Opens `for name in range(start, stop)`, and gives the counter. */
struct expr *pen_loop(struct pen *pen, const char *name, struct expr *start, struct expr *stop);

/* Opens a branch, unless the condition is known to hold. */
void pen_guard(struct pen *pen, struct expr *condition);

/* Gives the old value, if `name` is not NULL. */
struct expr *pen_atomic(struct pen pen, enum effect effect, struct memory *memory, struct expr *offset,
                        struct expr *value, const char *name);

/* Reports that the kernel cannot be differentiated, at a position that may be none. */
void derive_refuse(const struct deriver *deriver, struct position position, const char *hint, const char *reason);

/* ---- arguments.c ---- */

/* Takes the flags, and adds the shadows and the grid's facts as arguments. False after an error. */
bool arguments_add_shadows(struct deriver *deriver);

/* Adds the next scratch array. */
struct memory *arguments_add_scratch(struct deriver *deriver, const char *name, krn_type type);

/* For an array with one axis that was added. */
struct expr *arguments_element(const struct deriver *deriver, const struct memory *memory, struct expr *index);

/* Which of the argument's facts the parameter is, or -1. */
int arguments_fact_of(const struct deriver *deriver, int argument, const struct variable *parameter);

/* The element of a shadow that belongs to a parameter, or NULL. */
struct expr *arguments_place_of_number(const struct deriver *deriver, const struct variable *parameter,
                                       struct memory **shadow);

/* The thread's number among all of the source's, whose indices may be given. */
struct expr *arguments_thread_number(const struct deriver *deriver, struct expr *const *indices);

/* ---- prepare.c, structure.c, selections.c ---- */

/* Simplifies the kernel, and leaves it with no jump but a `break` that ends a range's body. False after an error. */
bool derive_prepare(struct deriver *deriver);

/* Does the last of that. Each `while` then tests a variable. */
void remove_jumps(struct kernel *kernel);

/* Takes the derivative out of each loop that only picks a value. */
void rewrite_selections(struct deriver *deriver, struct block *block);

/* ---- tiles.c ---- */

/* Takes out the shared arrays that only hold copies, if the block is known. False if there are none. */
bool remove_tiles(struct deriver *deriver);

/* ---- stores.c ---- */

/* Makes `a[i] += x` an atomic add, where the kernel does not otherwise load the array. The adjoint never runs it. */
void stores_become_adds(struct deriver *deriver);

/* Marks the other stores that add, finds the arrays that are stored once, and orders the threads' axes. */
void stores_study(struct deriver *deriver);

/* ---- rules.c ---- */

/* Whether a change in the operand changes the float that the node gives. */
bool rule_passes(const struct expr *node, int operand);

/* Whether the least change of a float operand can change the result by much. */
bool rule_jumps(const struct expr *node);

/* `change` times the derivative of `result` by one operand, or NULL for none. The node's operands must be leaves.
 * Unless `is_plain`, a change of 0 gives 0 even where the derivative is not finite. */
struct expr *rule_apply(struct pen pen, struct expr *node, struct expr *result, int operand, struct expr *change,
                        bool is_plain);

/* ---- copies.c ---- */

/* Joins variables that are copied to each other, where they never hold different values that are both needed. */
void join_copies(struct kernel *kernel);

/* ---- forward.c, adjoint.c ---- */

void derive_forward(struct deriver *deriver);

/* Leaves the part that is wanted as the kernel's body, or the plan in `kernel->adjoint_plan`. */
void derive_reverse(struct deriver *deriver);

#endif
