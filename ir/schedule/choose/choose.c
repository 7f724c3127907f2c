/* Puts a schedule together. The early steps are run on a copy as they are added, since what is worth doing next depends
 * on the code that they leave. */
#include "ir/schedule/choose/choose.h"

#include "ir/schedule/choose/chooser.h"

enum { LARGE_LAUNCH = 1 << 16 /* threads, below which no loop's bound is worth a variant */ };

static const struct position whole_kernel;

struct kernel *chooser_copy(const struct kernel *kernel)
{
    struct kernel *copy = kernel_copy(kernel, kernel->scratch);
    copy->is_trial = true;
    return copy;
}

bool chooser_fills(struct chooser *chooser, int64_t threads)
{
    struct kernel *kernel = chooser->kernel;
    return chooser->always ||
           kernel_prefer(kernel, QUESTION_THREADS, 0, threads * kernel->request->target->compute_units);
}

bool chooser_try(struct chooser *chooser, struct step step)
{
    bool is_made = scheduler_run(&chooser->trial, &step) == STEP_MADE;
    if (is_made)
        schedule_add(chooser->arena, &chooser->schedule, step);
    return is_made;
}

void chooser_add(struct chooser *chooser, enum step_kind kind, int64_t first, int64_t second, int64_t third)
{
    schedule_add(chooser->arena, &chooser->schedule, (struct step){kind, {(int)first, (int)second, (int)third}, NULL});
}

/* The choice rests on all that a trial has asked, though the code may not. */
static void keep_preferences(struct chooser *chooser)
{
    const struct kernel *trial = chooser->trial.kernel;
    for (int i = 0; i < trial->assumptions.count; i++) {
        const struct assumption *asked = &trial->assumptions.items[i];
        kernel_prefer(chooser->kernel, asked->question, asked->fact, asked->number);
    }
}

/* ---- Moving threads ---- */

bool chooser_has_step(const struct chooser *chooser, enum step_kind kind)
{
    for (int i = 0; i < chooser->schedule.steps.count; i++)
        if (chooser->schedule.steps.items[i].kind == kind)
            return true;
    return false;
}

static void add_mapping(struct chooser *chooser)
{
    const struct mapping *mapping = &chooser->mapping;
    if (chooser->shares_quotients && !chooser_has_step(chooser, STEP_DIVIDE))
        chooser_add(chooser, STEP_DIVIDE, 0, 0, 0);
    struct mapping so_far = MAPPING_OF_THE_USER;
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis], displaced = so_far.order[axis];
        if (displaced != logical) {
            chooser_add(chooser, STEP_SWAP, displaced < logical ? displaced : logical,
                        displaced < logical ? logical : displaced, 0);
            mapping_swap(&so_far, logical, displaced);
        }
        if (mapping_has_vectors(mapping, axis))
            chooser_add(chooser, STEP_VECTORS, logical, mapping->lanes[axis] / VECTOR_WIDTH, 0);
        else if (mapping->lanes[axis] > 1)
            chooser_add(chooser, mapping->spread[axis] ? STEP_SPREAD : STEP_LANES, logical, mapping->lanes[axis], 0);
    }
    if (mapping->block[0])
        chooser_add(chooser, STEP_BLOCK, mapping->block[0], mapping->block[1], mapping->block[2]);
    if (mapping->resident)
        chooser_add(chooser, STEP_RESIDENT, mapping->resident, 0, 0);
}

/* What is done to the thread's loops before it is surveyed. */
enum groundwork { GROUND_KEEPS_LOOPS, GROUND_FLATTENS, GROUND_FOR_TEAM, GROUND_UNFLATTENS, GROUND_KINDS };

static void spare_loads(struct chooser *chooser, enum groundwork groundwork)
{
    if (groundwork != GROUND_KEEPS_LOOPS && !chooser->recipe.keeps_short_loops)
        chooser_try(chooser, (struct step){.kind = STEP_FLATTEN});
    if (groundwork == GROUND_FOR_TEAM)
        chooser_try(chooser, (struct step){.kind = STEP_UNWRAP});
    if (!chooser->recipe.keeps_loads && !chooser->recipe.keeps_stores && !chooser->trial.is_cpu)
        chooser_try(chooser, (struct step){.kind = STEP_RECOMPUTE});
    if (!chooser->recipe.keeps_loads)
        chooser_try(chooser, (struct step){.kind = STEP_PROMOTE});
    if (chooser->recipe.preloads)
        chooser_try(chooser, (struct step){.kind = STEP_PRELOAD});
}

static void drop_step(struct chooser *chooser, enum step_kind kind)
{
    int kept = 0;
    for (int i = 0; i < chooser->schedule.steps.count; i++)
        if (chooser->schedule.steps.items[i].kind != kind)
            chooser->schedule.steps.items[kept++] = chooser->schedule.steps.items[i];
    chooser->schedule.steps.count = kept;
}

static void widen_accesses(struct chooser *chooser)
{
    if (!chooser->trial.is_cpu && !chooser->recipe.keeps_long_loops)
        choose_unrolling(chooser);
    if (!chooser->trial.is_cpu || chooser->mapping.vectors)
        chooser_add(chooser, STEP_COMBINE, 0, 0, 0);
}

/* An edge doubles the code. Without lanes that gains nothing if the interior only lacks the tests that a thread lies
 * within the grid and within an array, two for each axis. */
static void drop_idle_split(struct chooser *chooser)
{
    const struct scheduler *trial = &chooser->trial;
    if (!chooser->always && !trial->is_cpu && !trial->cooperative && mapping_lanes(&chooser->mapping) == 1 &&
        trial->regions.count &&
        trial->regions.items[0]->guards.count <= 2 * (trial->live[0] + trial->live[1] + trial->live[2]))
        drop_step(chooser, STEP_SPLIT);
}

static struct schedule fork_schedule(const struct chooser *chooser)
{
    struct schedule schedule = {0};
    for (int i = 0; i < chooser->schedule.steps.count; i++)
        schedule_add(chooser->arena, &schedule, chooser->schedule.steps.items[i]);
    return schedule;
}

/* A chooser that goes on from the same steps, with a trial in which threads may move. */
static struct chooser fork_chooser(const struct chooser *given)
{
    struct chooser chooser = *given;
    chooser.schedule = fork_schedule(given);
    chooser.trial = scheduler_start(chooser_copy(given->trial.kernel), true);
    return chooser;
}

/* False, with the chooser as it was, where the threads are better left where they are. */
static bool move_threads(struct chooser *given)
{
    struct chooser chooser = fork_chooser(given);
    if (!scheduler_prepare(&chooser.trial))
        return false;
    choose_gatherings(&chooser);
    chooser_try(&chooser, (struct step){.kind = STEP_SPLIT});
    spare_loads(&chooser, GROUND_FLATTENS);
    chooser_try(&chooser, (struct step){.kind = STEP_SINK});
    bool moves = choose_mapping(&chooser);
    if (moves) {
        if (chooser.shares_quotients)
            drop_step(&chooser, STEP_SPLIT);
        drop_idle_split(&chooser);
        const int64_t *block = chooser.mapping.block;
        if (chooser.recipe.occupies && block[0])
            chooser_add(&chooser, STEP_OCCUPY, chooser.costs->full / (block[0] * block[1] * block[2]), 0, 0);
        add_mapping(&chooser);
        widen_accesses(&chooser);
        *given = chooser;
    }
    keep_preferences(&chooser);
    return moves;
}

/* ---- Threads that work together ---- */

static bool is_legal(const struct chooser *chooser)
{
    struct scheduler scheduler;
    return !schedule_apply(chooser_copy(chooser->kernel), &chooser->schedule, &scheduler);
}

/* Each loop is examined several times, at a cost that grows with the kernel. */
static bool is_loop_too_many(const struct stmt *stmt, void *loops)
{
    enum { MOST_LOOPS = 48 };
    return stmt_is_loop(stmt) && ++*(int *)loops > MOST_LOOPS;
}

/* The first of the ways that pays, and is legal. */
static bool work_together(struct chooser *given)
{
    static const struct {
        enum way way;
        enum groundwork groundwork;
        bool (*choose)(struct chooser *chooser, const struct survey *survey);
    } ways[] = {{WAY_TICKETS, GROUND_FLATTENS, choose_tickets}, {WAY_TILE, GROUND_UNFLATTENS, choose_tile},
                {WAY_TILE, GROUND_FLATTENS, choose_tile},       {WAY_AXIS, GROUND_KEEPS_LOOPS, choose_axis},
                {WAY_TEAM, GROUND_FOR_TEAM, choose_team},       {WAY_STAGE, GROUND_FLATTENS, choose_stage}};
    int loops = 0;
    if (block_find(&given->trial.kernel->entry->body, is_loop_too_many, &loops))
        return false;
    struct chooser bases[GROUND_KINDS] = {0};
    struct survey surveys[GROUND_KINDS];
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct chooser *base = &bases[ways[i].groundwork];
        struct survey *survey = &surveys[ways[i].groundwork];
        if ((chooser_is_eager(given) && given->recipe.way != ways[i].way) ||
            (given->trial.cooperative && ways[i].way != WAY_AXIS) ||
            (ways[i].groundwork != GROUND_FLATTENS &&
             !block_find(&given->trial.kernel->entry->body, test_is_loop, NULL)))
            continue;
        if (!base->kernel) {
            *base = fork_chooser(given);
            if (!scheduler_prepare(&base->trial))
                return false;
            if (ways[i].groundwork == GROUND_UNFLATTENS && !chooser_try(base, (struct step){.kind = STEP_UNFLATTEN}))
                continue;
            if (ways[i].groundwork != GROUND_KEEPS_LOOPS)
                chooser_try(base, (struct step){.kind = STEP_ROUNDS});
            if (ways[i].groundwork == GROUND_FOR_TEAM)
                chooser_try(base, (struct step){.kind = STEP_BREAKS});
            spare_loads(base, ways[i].groundwork);
            scheduler_refresh_ranges(&base->trial);
            *survey = survey_kernel(&base->trial);
            choose_order(base, survey);
        }
        struct chooser chooser = *base;
        chooser.schedule = fork_schedule(base);
        bool pays = ways[i].choose(&chooser, survey);
        /* `unflatten` asks for extents as they are, which is worth a variant only where it pays. */
        if (pays || ways[i].groundwork != GROUND_UNFLATTENS)
            keep_preferences(&chooser);
        if (pays) {
            add_mapping(&chooser);
            chooser_add(&chooser, STEP_COMBINE, 0, 0, 0);
        }
        if (pays && is_legal(&chooser)) {
            chooser_explain_order(&chooser);
            chooser_explain_precision(&chooser, survey);
            *given = chooser;
            return true;
        }
    }
    return false;
}

/* ---- The whole ---- */

/* Returns why the threads of the launch are better left alone, or NULL. */
static const char *why_no_remapping(struct chooser *chooser)
{
    if (chooser->recipe.threads == THREADS_AS_GUESSED && !chooser_fills(chooser, chooser->costs->worth_remapping) &&
        !(chooser->trial.is_cpu && cpu_loops_long(chooser)))
        return "the launch is too small to fill the device";
    bool diverges = chooser->trial.is_cpu && barriers_diverge(chooser->trial.kernel, false);
    return chooser->recipe.threads != THREADS_STAY && diverges ? "some threads skip a barrier" : NULL;
}

static void simplify_thread(struct chooser *chooser)
{
    if (!chooser->recipe.keeps_short_loops)
        chooser_try(chooser, (struct step){.kind = STEP_REGISTERS});
    chooser_try(chooser, (struct step){.kind = STEP_DIVIDE});
}

static void compose(struct chooser *chooser)
{
    struct scheduler *trial = &chooser->trial;
    if (chooser->always || kernel_prefer(chooser->kernel, QUESTION_THREADS, 0, LARGE_LAUNCH))
        chooser_try(chooser, (struct step){.kind = STEP_TRIPS});
    if (!scheduler_prepare(trial)) {
        chooser->kernel->why_untunable = trial->refusal;
        kernel_explain(chooser->kernel, trial->culprit, "remapping", false, "%s", trial->refusal);
        return;
    }
    chooser->kernel->why_untunable =
        chooser->always ? "remapping is set to 'always'" : why_schedules_differ(chooser->kernel);
    const char *reason = why_no_remapping(chooser);
    bool may_work_together = !trial->is_cpu && chooser->recipe.way != WAY_ALONE &&
                             (!reason || block_find(&trial->kernel->entry->body, test_is_loop, NULL));
    struct schedule plain = fork_schedule(chooser);
    if (!reason || may_work_together)
        simplify_thread(chooser);
    keep_preferences(chooser);
    if (may_work_together && work_together(chooser))
        return;
    if (reason) {
        chooser->schedule = plain;
        kernel_explain(chooser->kernel, whole_kernel, "remapping", false, "%s", reason);
        return;
    }
    if (trial->is_cpu && chooser->recipe.threads != THREADS_MOVE &&
        chooser_try(chooser, (struct step){.kind = STEP_CONTIGUOUS}))
        return;
    keep_preferences(chooser);
    if (chooser->recipe.threads != THREADS_STAY && move_threads(chooser))
        return;
    spare_loads(chooser, trial->is_cpu ? GROUND_KEEPS_LOOPS : GROUND_FLATTENS);
    if (!trial->is_cpu)
        widen_accesses(chooser);
}

static struct schedule follow_recipe(struct kernel *kernel, struct recipe recipe)
{
    struct chooser chooser = {.kernel = kernel,
                              .arena = kernel->arena,
                              .costs = costs_for(kernel->request->target),
                              .recipe = recipe,
                              .always = kernel->settings->remap == REMAP_ALWAYS,
                              .trial = scheduler_start(chooser_copy(kernel), false),
                              .mapping = MAPPING_OF_THE_USER};
    compose(&chooser);
    keep_preferences(&chooser);
    return chooser.schedule;
}

static bool compiles_in_time(struct kernel *kernel, const struct schedule *schedule)
{
    int percent = costs_for(kernel->request->target)->most_compile_percent;
    if (!percent || !schedule->steps.count || kernel->settings->remap == REMAP_ALWAYS)
        return true;
    struct kernel *trial = chooser_copy(kernel);
    struct scheduler scheduler;
    return schedule_apply(trial, schedule, &scheduler) || !trial->plan.remapped ||
           compile_cost(trial) <= compile_cost(kernel) * percent / 100;
}

/* What a CPU's driver would take too long to compile is tried again with less. */
struct schedule choose_by_recipe(struct kernel *kernel, struct recipe recipe)
{
    int explained = kernel->explanations.count;
    for (;;) {
        struct schedule schedule = follow_recipe(kernel, recipe);
        arena_clear(kernel->scratch);
        bool is_final = (recipe.keeps_short_loops && recipe.lanes == LANES_NONE) || compiles_in_time(kernel, &schedule);
        arena_clear(kernel->scratch);
        if (is_final)
            return schedule;
        if (recipe.lanes == LANES_AS_GUESSED)
            recipe.lanes = LANES_FEWER;
        else if (!recipe.keeps_short_loops)
            recipe.keeps_short_loops = true;
        else
            recipe.lanes = LANES_NONE;
        kernel->explanations.count = explained;
    }
}

struct schedule choose_schedule(struct kernel *kernel)
{
    return choose_by_recipe(kernel, (struct recipe){0});
}
