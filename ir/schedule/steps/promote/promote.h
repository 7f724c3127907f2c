/* The parts of `promote`. */
#ifndef KRN_IR_SCHEDULE_STEPS_PROMOTE_PROMOTE_H
#define KRN_IR_SCHEDULE_STEPS_PROMOTE_PROMOTE_H

#include "ir/schedule/scheduler.h"

/* One loop, with the code that goes around it. That runs only if the loop makes a trip. */
struct promotion {
    struct kernel *kernel;
    struct arena *arena;
    struct stmt *loop;
    struct loop_view view;
    struct loop_accesses accesses;
    struct block before, after;
};

/* A new variable, which `before` sets to the element at `offset` unless that is NULL. */
struct variable *promotion_hold(struct promotion *promotion, const struct loop_access *access, struct expr *offset);

/* Makes the loop's loads of that element read the variable. */
void promotion_redirect(struct promotion *promotion, const struct loop_access *access, struct variable *variable);

/* ---- carry.c ---- */

void promotion_carry_stores(struct promotion *promotion);
void promotion_follow_indices(struct promotion *promotion);

/* ---- forward.c ---- */

/* Whether any access was spared. Leaves the counts stale. */
bool forward_values(struct kernel *kernel);

#endif
