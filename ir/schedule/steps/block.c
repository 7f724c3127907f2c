/* Sets the physical block, by physical axis.
 *
 *     kernel[blocks, (1, 1)]    =>    blocks of (32, 4) threads, which still read blockDim as (1, 1)
 *
 * Legal where a block's threads do not work together. An axis with one logical thread has no guard, so its side is 1.
 */
#include "ir/schedule/scheduler.h"

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (scheduler->cooperative)
        return "a block's threads work together, so its shape stays the user's";
    for (int axis = 0; axis < 3; axis++) {
        int logical = scheduler->mapping.order[axis];
        if (!step->values[axis])
            return "a side is 0";
        if (step->values[axis] > 1 && !scheduler->live[logical])
            return arena_format(scheduler->arena, "the launch has one thread along %c", 'x' + logical);
    }
    return NULL;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    for (int axis = 0; axis < 3; axis++)
        scheduler->mapping.block[axis] = step->values[axis];
    return true;
}

const struct step_class block_step = {.name = "block",
                                      .example = "block(32,4)",
                                      .values = {VALUE_NUMBER, VALUE_OR_ONE, VALUE_OR_ONE},
                                      .moves_threads = true,
                                      .needs_ranges = true,
                                      .check = check,
                                      .apply = apply};
