/* The parts of `tile` and `share`. */
#ifndef KRN_IR_SCHEDULE_STEPS_TILE_TILE_H
#define KRN_IR_SCHEDULE_STEPS_TILE_TILE_H

#include "ir/schedule/scheduler.h"

enum { AXIS_SETS = 8 /* each a bit for every logical axis */ };

struct tiled_value {
    struct expr *value; /* in terms that any thread of the block can compute */
    struct variable *reader;
    unsigned axes; /* that it follows */
};

struct tiling {
    bool is_wanted[AXIS_SETS];
    struct stmt *loop; /* a copy, which reads each value's `reader` and does not assign it yet */
    LIST(struct tiled_value) values;
};

/* ---- values.c ---- */

/* Fills in the rest of the tiling, with the largest values whose sets of axes it wants. */
void tiling_find(struct kernel *kernel, const struct stmt *loop, struct tiling *tiling);

/* Whether the expression holds a load that could not be given a safe offset. */
bool tiling_has_unsafe_load(struct kernel *kernel, const struct expr *expr);

/* Gives each of its loads a safe offset. */
struct expr *tiling_make_safe(struct kernel *kernel, struct expr *expr);

/* Does so in the loop, and moves to the front of a trip those that can go there, so that they are in flight together.
 */
void tiling_lead_with_loads(struct kernel *kernel, struct stmt *loop);

/* ---- fetch.c ---- */

/* Appends the loop, in tiles of that many trips. Returns NULL, or why it cannot. */
const char *tiling_build(struct scheduler *scheduler, struct block *block, struct tiling *tiling, int trips);

#endif
