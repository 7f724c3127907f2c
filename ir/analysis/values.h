/* Where a value can be computed, other than where the source computes it. Needs fresh usage counts. */
#ifndef KRN_IR_ANALYSIS_VALUES_H
#define KRN_IR_ANALYSIS_VALUES_H

#include "ir/ir.h"

static inline bool memory_is_read_only(const struct memory *memory)
{
    return memory->exclusive && !memory->stores && !memory->atomics && memory->space != SPACE_PRIVATE;
}

/* What becomes of a variable or a load. A variable that opens gives way to its definition. */
enum leaf_fate { LEAF_STAYS, LEAF_OPENS, LEAF_FAILS };

typedef enum leaf_fate leaf_judge(const struct expr *expr, const void *state);

/* NULL if something fails, a variable that is to open has no definition, or the result would be large. */
struct expr *value_expand(struct arena *arena, struct expr *expr, leaf_judge *judge, const void *state);

/* What gave the value, behind any variables that have a definition and casts that change nothing. */
struct expr *value_behind(struct expr *expr);

/* The same value in terms of thread indices and parameters, so that any thread can compute it. Otherwise NULL. */
struct expr *value_from_position(struct arena *arena, struct expr *expr);

/* Likewise, in terms of parameters alone, and safe to compute anywhere. */
struct expr *value_from_parameters(struct arena *arena, struct expr *expr);

/* Whether operands that the source never gives it could make it trap or run for ever. Loads are not counted. */
bool value_may_trap(const struct expr *expr);

/* Whether it is worth more than a load from shared memory: it holds a function, or a division by a variable. */
bool value_is_costly(const struct expr *expr);

/* The offset where that lies within the array, and otherwise some other element's, so that a load is safe even where
 * the source would not make it. NULL if the array's bounds are not known. They become requirements of the variant. */
struct expr *value_safe_offset(struct kernel *kernel, const struct memory *memory, struct expr *offset);

/* Whether it holds a load that cannot be given a safe offset, or that another thread's store could race with. */
bool value_has_unsafe_load(struct kernel *kernel, const struct expr *expr);

/* Where it holds none. */
struct expr *value_with_safe_loads(struct kernel *kernel, struct expr *expr);

/* Whether only this block reads the variable, and always after assigning it. */
bool variable_is_local_to(const struct variable *variable, const struct block *block);

#endif
