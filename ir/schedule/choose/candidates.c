/* The schedules that are worth timing beside the guess. Each undoes or stretches one of the guess's decisions. */
#include "ir/schedule/choose/choose.h"
#include "ir/schedule/choose/chooser.h"
#include "support/digest.h"

/* A recipe that changes nothing costs no place, so those for a way that the guess has not taken come first. */
static const struct recipe gpu_recipes[] = {
    {.way = WAY_ALONE},
    {.shape = SHAPE_WIDER},
    {.shape = SHAPE_NARROWER},
    {.shape = SHAPE_SMALLER},
    {.shape = SHAPE_DEEPER},
    {.shape = SHAPE_SHALLOWER},
    {.way = WAY_TILE, .occupies = true},
    {.keeps_stores = true},
    {.keeps_stores = true, .shape = SHAPE_NARROWER},
    {.way = WAY_TICKETS},
    {.way = WAY_TILE},
    {.way = WAY_AXIS},
    {.way = WAY_TEAM},
    {.way = WAY_STAGE},
    {.way = WAY_ALONE, .preloads = true},
    {.way = WAY_ALONE, .flips_gathering = true},
    {.way = WAY_ALONE, .threads = THREADS_STAY},
    {.way = WAY_ALONE, .threads = THREADS_MOVE},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .lanes = LANES_NONE},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .lanes = LANES_FEWER},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .lanes = LANES_MORE},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .block_threads = 32},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .block_threads = 512},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .occupies = true},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .occupies = true, .unrolls_more = true},
    {.way = WAY_ALONE, .keeps_short_loops = true, .keeps_long_loops = true, .keeps_loads = true},
    {.way = WAY_ALONE, .threads = THREADS_MOVE, .order = ORDER_SECOND_BEST},
};

/* A CPU compiles on the cores that run the kernel, so it tries fewer. */
static const struct recipe cpu_recipes[] = {
    {.threads = THREADS_MOVE},
    {.threads = THREADS_MOVE, .lanes = LANES_NONE},
    {.threads = THREADS_MOVE, .order = ORDER_SECOND_BEST},
};

static bool has_several_forms(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr_has_domain(expr);
}

/* A CPU's driver has a scalar and a vector form of such functions as exp, which round differently, and may vectorise a
 * block by itself. So which form a thread gets follows the schedule. */
const char *why_schedules_differ(const struct kernel *kernel)
{
    if (!kernel->request->target->is_cpu || kernel->fast_math)
        return NULL;
    FOR_EACH_FUNCTION (kernel, each)
        if (block_find_expr(&(*each)->body, has_several_forms, NULL))
            return "on a CPU its math functions would round differently from one schedule to another";
    return NULL;
}

struct offers {
    struct kernel *kernel;
    LIST(struct digest) outcomes;
};

/* Two schedules may come to the same code and launch, as when `combine` finds nothing. False if it is illegal. */
static bool find_outcome(struct kernel *kernel, const struct schedule *schedule, struct digest *outcome)
{
    struct kernel *trial = chooser_copy(kernel);
    struct scheduler scheduler;
    bool is_legal = !schedule_apply(trial, schedule, &scheduler);
    if (is_legal)
        digest_add_text(outcome, ir_dump(trial));
    digest_add(outcome, &trial->occupying_blocks, sizeof trial->occupying_blocks);
    for (int axis = 0; trial->plan.remapped && axis < 3; axis++) {
        const struct axis_plan *plan = &trial->plan.axes[axis];
        digest_add(outcome, (int64_t[]){plan->logical_axis, plan->block, plan->covered, plan->most},
                   4 * sizeof(int64_t));
    }
    arena_clear(kernel->scratch);
    return is_legal;
}

static void offer(struct offers *offers, struct schedule schedule)
{
    struct kernel *kernel = offers->kernel;
    /* Many recipes change nothing, and their text shows that sooner than their outcome does. */
    const char *text = schedule_text(kernel->arena, &schedule);
    for (int i = 0; i < kernel->candidates.count; i++)
        if (text_equal(kernel->candidates.items[i], text))
            return;
    struct digest outcome = {0};
    if (!find_outcome(kernel, &schedule, &outcome))
        return;
    /* The user's mapping is offered by that name even so, since the others are reported beside it. */
    for (int i = 0; schedule.steps.count && i < offers->outcomes.count; i++)
        if (memcmp(&offers->outcomes.items[i], &outcome, sizeof outcome) == 0)
            return;
    PUSH(kernel->arena, offers->outcomes, outcome);
    PUSH(kernel->arena, kernel->candidates, text);
}

void choose_candidates(struct kernel *kernel)
{
    bool is_cpu = kernel->request->target->is_cpu;
    const struct recipe *recipes = is_cpu ? cpu_recipes : gpu_recipes;
    struct offers offers = {.kernel = kernel};
    offer(&offers, choose_schedule(kernel));
    if (kernel->why_untunable)
        return;
    offer(&offers, (struct schedule){0});
    for (size_t i = 0; i < (is_cpu ? COUNT_OF(cpu_recipes) : COUNT_OF(gpu_recipes)); i++)
        offer(&offers, choose_by_recipe(kernel, recipes[i]));
}
