/* A schedule says how a kernel's logical threads run on physical ones. It is a list of steps, and has a text:
 *
 *     split swap(x,y) lanes(y,4) block(32,4) combine
 *
 * Every legal schedule gives a kernel without races the same results. The empty one, `none`, is the user's mapping. */
#ifndef KRN_IR_SCHEDULE_SCHEDULE_H
#define KRN_IR_SCHEDULE_SCHEDULE_H

#include "ir/ir.h"

/* Steps run in this order, whatever their order in the text. */
enum step_kind {
    STEP_TRIPS,
    STEP_REGISTERS,
    STEP_DIVIDE,
    STEP_UNFLATTEN,
    STEP_ROUNDS,
    STEP_BREAKS,
    STEP_CONTIGUOUS,
    STEP_SPLIT,
    STEP_FLATTEN,
    STEP_UNWRAP,
    STEP_RECOMPUTE,
    STEP_PROMOTE,
    STEP_SINK,
    STEP_PRELOAD,
    STEP_UNROLL,
    STEP_SWAP,
    STEP_LANES,
    STEP_SPREAD,
    STEP_VECTORS,
    STEP_BLOCK,
    STEP_RESIDENT,
    STEP_OCCUPY,
    STEP_AXIS,
    STEP_TEAM,
    STEP_TILE,
    STEP_SHARE,
    STEP_STAGE,
    STEP_TICKETS,
    STEP_GATHER,
    STEP_COMBINE
};

enum { STEP_KINDS = STEP_COMBINE + 1, STEP_VALUES = 3 };

struct step {
    enum step_kind kind;
    int values[STEP_VALUES]; /* axes, lines and numbers, in the order of the text */
    const char *array;
};

struct schedule {
    LIST(struct step) steps;
};

/* Puts the step in its place among the others. */
void schedule_add(struct arena *arena, struct schedule *schedule, struct step step);

const char *step_text(struct arena *arena, const struct step *step);
const char *schedule_text(struct arena *arena, const struct schedule *schedule);

struct schedule_fault {
    const char *message, *hint;
};

/* False, with the fault, if the text is no schedule. Whether it suits a kernel is found when it is applied. */
bool schedule_parse(struct arena *arena, const char *text, struct schedule *schedule, struct schedule_fault *fault);

/* The pass: applies the schedule that was asked for, or else the chooser's. Leaves `plan.remapped` false where the
 * threads stay the user's. */
void schedule_kernel(struct kernel *kernel);

#endif
