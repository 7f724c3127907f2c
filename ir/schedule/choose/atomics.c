/* Guesses which arrays' atomics each block should gather in a copy of its own. */
#include "ir/schedule/choose/chooser.h"

/* Shared memory's banks repeat every 128 bytes, so elements that are multiples of this apart lie in two of them. */
enum { HALF_THE_BANKS = 64 };

struct search {
    struct kernel *trial;
    const struct memory *memory;
};

/* As in sums[label, d], with rows of 32: a warp's threads want different elements of one bank, and take turns. */
static bool crowds_banks(const struct stmt *stmt, void *state)
{
    const struct search *search = state;
    struct polynomial offset;
    return stmt->memory == search->memory && offset_without_counters(stmt->operands[0], &offset) && offset.count &&
           alignment_residue(search->trial, search->memory, &offset, NULL, HALF_THE_BANKS) >= 0;
}

static bool is_aimed_at(const struct stmt *stmt, void *search)
{
    return stmt->memory == ((struct search *)search)->memory;
}

static bool loops_over_atomic(const struct stmt *stmt, void *search)
{
    return stmt_is_loop(stmt) && block_find(&stmt->body, is_aimed_at, search);
}

static bool has_stmt(struct chooser *chooser, stmt_test *test, const struct memory *memory)
{
    struct kernel *trial = chooser->trial.kernel;
    return block_find(&trial->entry->body, test, &(struct search){trial, memory});
}

static bool has_atomics(const struct memory *memory)
{
    return memory->space == SPACE_GLOBAL && memory->atomics;
}

/* Whether a loop makes atomics that stay in global memory. Those then take the time, whatever else is gathered. */
static bool loops_over_global_atomics(struct chooser *chooser)
{
    const struct kernel *trial = chooser->trial.kernel;
    for (int i = 0; i < trial->memories.count; i++) {
        const struct memory *memory = trial->memories.items[i];
        int64_t length = 0;
        if (has_atomics(memory) && has_stmt(chooser, loops_over_atomic, memory) &&
            (has_stmt(chooser, crowds_banks, memory) || gather_examine(&chooser->trial, memory, &length)))
            return true;
    }
    return false;
}

static const char *why_a_gpu_gains_nothing(struct chooser *chooser, const struct memory *memory)
{
    /* The members of `axis` take neighbouring elements, which lie in different banks. */
    if (chooser->mapping.members > 1)
        return NULL;
    if (has_stmt(chooser, crowds_banks, memory))
        return "the threads would queue at the same banks of shared memory";
    struct position culprit = chooser->trial.culprit;
    bool is_minor = !has_stmt(chooser, loops_over_atomic, memory) && loops_over_global_atomics(chooser);
    chooser->trial.culprit = culprit;
    return is_minor ? "a loop's atomics on another array take the time" : NULL;
}

/* Returns why not, or NULL. A block must gather several atomics for each that it flushes. */
static const char *guess_gathering(struct chooser *chooser, const struct memory *memory, int64_t length, int *resident)
{
    const char *reason = chooser->trial.is_cpu || chooser->always ? NULL : why_a_gpu_gains_nothing(chooser, memory);
    if (reason)
        return reason;
    int blocks = chooser_fills(chooser, chooser->costs->worth_gathering) ? *resident : 0;
    while (blocks &&
           !chooser_fills(chooser, length * blocks * chooser->costs->least_gather_gain / chooser->mapping.members))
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
    chooser->trial.gathered_bytes += length * type_size(gather_type(memory));
    schedule_add(chooser->arena, &chooser->schedule, (struct step){.kind = STEP_GATHER, .array = memory->name});
    return NULL;
}

void choose_gatherings(struct chooser *chooser)
{
    const struct kernel *trial = chooser->trial.kernel;
    int resident = chooser->costs->resident_blocks;
    for (int i = 0; i < trial->memories.count; i++) {
        const struct memory *memory = trial->memories.items[i];
        if (!has_atomics(memory))
            continue;
        const char *reason = choose_gathering(chooser, memory, &resident);
        chooser->gathers |= !reason;
        if (reason)
            kernel_explain(chooser->kernel, chooser->trial.culprit, "private atomics", false, "%s", reason);
    }
    chooser->mapping.resident = chooser->gathers ? resident : 0;
}
