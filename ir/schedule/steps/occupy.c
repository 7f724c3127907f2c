/* Has the vendor's compiler use so few registers that this many blocks fit on a compute unit, which hides more latency.
 *
 *     __launch_bounds__(288)    =>    __launch_bounds__(288, 7)
 *
 * Always legal. Only CUDA can be told. */
#include "ir/schedule/scheduler.h"

enum { MOST_BLOCKS = 32 };

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    return step->values[0] >= 1 && step->values[0] <= MOST_BLOCKS
               ? NULL
               : arena_format(scheduler->arena, "it takes 1 to %d blocks", MOST_BLOCKS);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    bool is_cuda = scheduler->kernel->request->target->language == LANGUAGE_CUDA;
    scheduler->kernel->occupying_blocks = is_cuda ? step->values[0] : 0;
    return is_cuda;
}

const struct step_class occupy_step = {.name = "occupy",
                                       .example = "occupy(4)",
                                       .values = {VALUE_NUMBER},
                                       .moves_threads = true,
                                       .check = check,
                                       .apply = apply};
