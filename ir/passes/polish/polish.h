/* The last rewrites, which are for the reader alone. A vendor's compiler would make each of them by itself, so none
 * changes the machine code, and all come after the schedule is chosen and the integers are narrowed. None moves a float
 * product into a sum, where it might be fused, unless the output leaves fusing to the vendor anyway. */
#ifndef KRN_IR_PASSES_POLISH_POLISH_H
#define KRN_IR_PASSES_POLISH_POLISH_H

#include "ir/passes/passes.h"

/* Runs those below. Like each of them, it needs fresh usage counts and leaves them stale. */
void polish(struct kernel *kernel);

/* Computes a value straight into the variable that it is copied to. */
void polish_merge_copies(struct kernel *kernel);

/* Makes one variable of a struct's number and its copies, where they never differ while both are needed. */
void polish_join_structs(struct kernel *kernel);

/* Computes a short temporary where it is read, if that is once and soon. Leaves the others' counts as they are. */
void polish_fold_temporaries(struct kernel *kernel);

/* Reads a copy's source in its place, and drops sums with a zero that change nothing. */
void polish_forward_values(struct kernel *kernel);

/* Drops assignments whose values no path reads. */
void polish_drop_dead_stores(struct kernel *kernel);

/* Names temporaries for what they are used for. Leaves the counts as they are. */
void polish_name_temporaries(struct kernel *kernel);

/* An expr_rewriter for the plainer form of one node. Its state is the kernel. */
struct expr *polish_expression(struct expr *expr, void *state);

/* Whether it is a product that the vendor's compiler is free to fuse with a sum around it. */
bool polish_may_fuse(const struct kernel *kernel, const struct expr *expr);

/* By variable: whether it is a float that never holds -0.0. */
bool *polish_find_plain_zeros(struct kernel *kernel);

/* Whether the reader would not miss its name: it is krn's own, or that of a helper's number that is read once. */
static inline bool polish_is_nameless(const struct variable *variable)
{
    return variable->role == VARIABLE_TEMPORARY ||
           (variable->is_argument && variable->definition && variable->reads == 1 && !variable->whole);
}

/* Leaves a statement that does nothing, which the next tidying drops. */
static inline void polish_drop(struct stmt *stmt)
{
    stmt_replace(stmt, (struct block){0});
}

#endif
