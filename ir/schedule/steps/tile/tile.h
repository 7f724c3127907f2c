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

/* ---- fetch.c ---- */

/* Appends the loop, in tiles of that many trips. Returns NULL, or why it cannot. */
const char *tiling_build(struct scheduler *scheduler, struct block *block, struct tiling *tiling, int trips);

#endif
