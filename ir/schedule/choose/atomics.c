/* Guesses which arrays' atomics each block should gather in a copy of its own. */
#include "ir/schedule/choose/chooser.h"

/* Shared memory's banks repeat every 128 bytes, so elements that are multiples of this apart lie in two of them. */
enum { HALF_THE_BANKS = 64 };

struct bank_search {
    struct kernel *trial;
    const struct memory *memory;
};

/* As in sums[label, d], with rows of 32: a warp's threads want different elements of one bank, and take turns. */
static bool crowds_banks(const struct stmt *stmt, void *state)
{
    const struct bank_search *search = state;
    struct polynomial offset;
    return stmt->memory == search->memory && offset_without_counters(stmt->operands[0], &offset) && offset.count &&
           alignment_residue(search->trial, search->memory, &offset, NULL, HALF_THE_BANKS) >= 0;
}

/* Returns why not, or NULL. A block must gather several atomics for each that it flushes. */
static const char *guess_gathering(struct chooser *chooser, const struct memory *memory, int64_t length, int *resident)
{
    struct kernel *trial = chooser->trial.kernel;
    if (!chooser->trial.is_cpu && !chooser->always &&
        block_find(&trial->entry->body, crowds_banks, &(struct bank_search){trial, memory}))
        return "the threads would queue at the same banks of shared memory";
    int blocks = chooser_fills(chooser, chooser->costs->worth_gathering) ? *resident : 0;
    while (blocks && !chooser_fills(chooser, length * blocks * chooser->costs->least_gather_gain))
        blocks /= 2;
    if (!blocks)
        return "the launch is too small to gain";
    *resident = blocks;
    return NULL;
}

static const char *choose_gathering(struct chooser *chooser, const struct memory *memory, int *resident)
{
    int64_t length = 0;
    const char *reason = gather_examine(&chooser->trial, memory, &length);
    if (reason)
        return reason;
    int blocks = *resident;
    reason = guess_gathering(chooser, memory, length, &blocks);
    if (chooser->recipe.flips_gathering)
        reason = reason ? NULL : "this candidate tries the kernel without";
    if (reason)
        return reason;
    *resident = blocks;
    chooser->trial.gathered_bytes += length * type_size(memory->type);
    schedule_add(chooser->arena, &chooser->schedule, (struct step){.kind = STEP_GATHER, .array = memory->name});
    return NULL;
}

void choose_gatherings(struct chooser *chooser)
{
    const struct kernel *trial = chooser->trial.kernel;
    int resident = chooser->costs->resident_blocks;
    for (int i = 0; i < trial->memories.count; i++) {
        const struct memory *memory = trial->memories.items[i];
        if (memory->space != SPACE_GLOBAL || !memory->atomics)
            continue;
        const char *reason = choose_gathering(chooser, memory, &resident);
        chooser->gathers |= !reason;
        if (reason)
            kernel_explain(chooser->kernel, chooser->trial.culprit, "private atomics", false, "%s", reason);
    }
    chooser->mapping.resident = chooser->gathers ? resident : 0;
}
