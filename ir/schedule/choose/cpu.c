/* Guesses a CPU's lanes and block. */
#include "ir/schedule/choose/chooser.h"

static const struct position whole_kernel;

/* Returns why there are none, or NULL. */
static const char *choose_lanes(struct chooser *chooser, const struct survey *survey)
{
    struct mapping *mapping = &chooser->mapping;
    int x = mapping->order[0], largest = chooser->costs->largest_jammed;
    if (chooser->trial.cooperative)
        return "the driver vectorises a block's threads itself";
    if (chooser->recipe.lanes == LANES_NONE)
        return "the driver would take too long to compile them";
    if (kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE + x, chooser->always ? 1 : 2 * VECTOR_WIDTH))
        return "the axis is short";
    if (chooser->gathers) {
        /* Atomics have no vector form, but copies of a statement still share their guards. */
        const char *reason = why_no_lanes(chooser, survey);
        mapping->lanes[0] = reason ? 1 : survey->size * VECTOR_WIDTH <= largest ? VECTOR_WIDTH : 2;
        return reason;
    }
    const char *reason = vectors_step.check(&chooser->trial, &(struct step){STEP_VECTORS, {x}, NULL});
    if (reason || survey->size > largest)
        return reason ? reason : "the kernel is large";
    mapping->vectors = true;
    mapping->lanes[0] = VECTOR_WIDTH;
    return NULL;
}

static int64_t block_threads(const struct chooser *chooser)
{
    const struct kernel *kernel = chooser->kernel;
    const struct target *target = kernel->request->target;
    int64_t threads = chooser->gathers ? chooser->costs->gathering_threads : chooser->costs->block_threads;
    /* A block shares one stack. */
    if (kernel->plan.rules.private_bytes > 1024)
        threads = 1;
    while (threads > target->block_threads || threads > target->block_limit[1])
        threads /= 2;
    return threads;
}

/* As much of a row as there is, and the rest of the threads along the next axes. */
static void choose_block(struct chooser *chooser)
{
    const struct kernel *kernel = chooser->kernel;
    struct mapping *mapping = &chooser->mapping;
    int64_t threads = block_threads(chooser);
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis];
        bool is_last = axis == 2 || !chooser->trial.live[mapping->order[axis + 1]];
        int64_t block = threads < kernel->request->target->block_limit[axis] ? threads : 1;
        while (!is_last && block > 1 && block * mapping->lanes[axis] >= 2 * kernel->facts[FACT_SIZE + logical])
            block /= 2;
        mapping->block[axis] = chooser->trial.live[logical] ? block : 1;
        threads /= mapping->block[axis];
    }
}

bool choose_cpu_mapping(struct chooser *chooser, const struct survey *survey)
{
    struct scheduler *trial = &chooser->trial;
    bool swaps = chooser->mapping.order[0] != 0;
    trial->culprit = whole_kernel;
    const char *reason = choose_lanes(chooser, survey);
    if (reason)
        kernel_explain(chooser->kernel, trial->culprit, trial->cooperative ? "coarsening between barriers" : "lanes",
                       false, "%s", reason);
    if (trial->cooperative)
        return swaps;
    choose_block(chooser);
    /* The driver pays for each block that it starts. */
    bool reshapes = kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_BLOCK, WARP / 4);
    return swaps || reshapes || mapping_lanes(&chooser->mapping) > 1 || chooser->gathers ||
           chooser->recipe.threads == THREADS_MOVE;
}
