/* Exchanges the physical axes of two logical ones, so that the fastest thread index can walk contiguous memory.
 *
 *     i = the index along x             i = the index along y
 *     j = the index along y      =>     j = the index along x
 *     out[i, j] = a[i, j]               out[i, j] = a[i, j]
 *
 * Legal for any two axes: every thread still runs once, with the same logical indices. */
#include "ir/schedule/scheduler.h"

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    (void)scheduler;
    return step->values[0] == step->values[1] ? "it names one axis twice" : NULL;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    mapping_swap(&scheduler->mapping, step->values[0], step->values[1]);
    return true;
}

const struct step_class swap_step = {.name = "swap",
                                     .example = "swap(x,y)",
                                     .values = {VALUE_AXIS, VALUE_AXIS},
                                     .moves_threads = true,
                                     .needs_ranges = true,
                                     .check = check,
                                     .apply = apply};
