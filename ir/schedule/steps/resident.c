/* Launches only so many blocks for each compute unit, and has each loop over a stretch of the grid. What `gather`
 * starts and flushes is then paid for less often.
 *
 *     the work of block blockIdx.x    =>    for block in range(first_block, end_block):
 *                                               the work of that block
 *
 * Legal where a block's threads do not work together. */
#include "ir/schedule/scheduler.h"

enum { MOST_RESIDENT = 64 };

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (step->values[0] < 1 || step->values[0] > MOST_RESIDENT)
        return arena_format(scheduler->arena, "it takes 1 to %d blocks for each compute unit", MOST_RESIDENT);
    return scheduler->cooperative ? "a block's threads work together, so blocks stay as they are" : NULL;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.resident = step->values[0];
    return true;
}

const struct step_class resident_step = {.name = "resident",
                                         .example = "resident(8)",
                                         .values = {VALUE_NUMBER},
                                         .moves_threads = true,
                                         .needs_ranges = true,
                                         .check = check,
                                         .apply = apply};
