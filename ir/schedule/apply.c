/* Runs a schedule's steps on a kernel. */
#include "ir/analysis/visibility.h"
#include "ir/schedule/choose/choose.h"
#include "ir/schedule/scheduler.h"

struct scheduler scheduler_start(struct kernel *kernel, bool moves_threads)
{
    return (struct scheduler){.kernel = kernel,
                              .arena = kernel->arena,
                              .is_cpu = kernel->request->target->is_cpu,
                              .cooperative = kernel->plan.rules.needs_whole_blocks,
                              .moves_threads = moves_threads,
                              .mapping = MAPPING_OF_THE_USER};
}

static const char *why_left_alone(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    if (!kernel->small)
        return "an array or the grid has 2^30 elements or more";
    const char *reason = NULL;
    const struct stmt *culprit = visibility_find(kernel, &reason);
    if (culprit) {
        scheduler->culprit = culprit->position;
        return reason;
    }
    return NULL;
}

bool scheduler_prepare(struct scheduler *scheduler)
{
    if (scheduler->is_prepared)
        return true;
    if ((scheduler->refusal = why_left_alone(scheduler)))
        return false;
    scheduler->is_prepared = true;
    if (scheduler->moves_threads && scheduler->cooperative && barriers_diverge(scheduler->kernel, false)) {
        together_lift(scheduler);
        clean_up(scheduler->kernel);
    }
    if (scheduler->moves_threads)
        placement_open(scheduler);
    return true;
}

void scheduler_refresh_ranges(struct scheduler *scheduler)
{
    if (!scheduler->has_fresh_ranges)
        measure_ranges(scheduler->kernel);
    scheduler->has_fresh_ranges = true;
}

static bool place(struct scheduler *scheduler)
{
    if (!scheduler->moves_threads || scheduler->is_placed)
        return true;
    scheduler->refusal = placement_close(scheduler);
    scheduler->is_placed = true;
    scheduler->has_fresh_ranges = false;
    return !scheduler->refusal;
}

static bool is_on_line(const struct stmt *stmt, void *line)
{
    return loop_is_on_line(stmt, *(int *)line);
}

/* Whether the step names a line without a loop. That is a refusal only if the source has none there, so that a schedule
 * also serves the launch in which a row is so short that its loop has gone. */
static bool lacks_loop(struct scheduler *scheduler, const struct step *step)
{
    struct kernel *kernel = scheduler->kernel;
    int line = step->values[0];
    if (step_classes[step->kind]->values[0] != VALUE_LINE || block_find(&kernel->entry->body, is_on_line, &line))
        return false;
    struct text lines = {.arena = scheduler->arena};
    for (int i = 0; i < kernel->loop_lines.count; i++) {
        if (kernel->loop_lines.items[i] == line) {
            kernel_explain(kernel, (struct position){0}, step_text(scheduler->arena, step), false,
                           "the launch's sizes or an earlier step have removed the loop");
            return true;
        }
        text_format(&lines, "%s%d", i ? ", " : "; loops start on line ", kernel->loop_lines.items[i]);
    }
    scheduler->refusal =
        arena_format(scheduler->arena, "no loop starts on that line%s", lines.length ? text_string(&lines) : "");
    return true;
}

enum step_outcome scheduler_run(struct scheduler *scheduler, const struct step *step)
{
    const struct step_class *class = step_classes[step->kind];
    scheduler->culprit = (struct position){0};
    if ((!class->suits_any_kernel && !scheduler_prepare(scheduler)) || (class->follows_placement && !place(scheduler)))
        return STEP_REFUSED;
    if (class->needs_ranges)
        scheduler_refresh_ranges(scheduler);
    scheduler->refusal = NULL;
    if (lacks_loop(scheduler, step))
        return scheduler->refusal ? STEP_REFUSED : STEP_CHANGED_NOTHING;
    if (class->check && (scheduler->refusal = class->check(scheduler, step)))
        return STEP_REFUSED;
    return class->apply(scheduler, step) ? STEP_MADE : STEP_CHANGED_NOTHING;
}

static void find_divided_axes(const struct schedule *schedule, bool divides[3])
{
    struct mapping mapping = MAPPING_OF_THE_USER;
    for (int i = 0; i < schedule->steps.count; i++) {
        const struct step *step = &schedule->steps.items[i];
        if (step->kind == STEP_SWAP)
            mapping_swap(&mapping, step->values[0], step->values[1]);
        else if (step_classes[step->kind]->values[0] == VALUE_AXIS)
            divides[step->values[0]] = true;
        for (int axis = 0; step->kind == STEP_BLOCK && axis < 3; axis++)
            divides[mapping.order[axis]] |= step->values[axis] > 1;
    }
}

const struct step *schedule_apply(struct kernel *kernel, const struct schedule *schedule, struct scheduler *scheduler)
{
    const struct step *steps = schedule->steps.items, *last_to_map = NULL;
    int count = schedule->steps.count;
    *scheduler = scheduler_start(kernel, false);
    find_divided_axes(schedule, scheduler->divides);
    for (int i = 0; i < count; i++) {
        const struct step_class *class = step_classes[steps[i].kind];
        scheduler->moves_threads |= class->moves_threads;
        last_to_map = class->follows_placement || class->suits_any_kernel ? last_to_map : &steps[i];
    }
    for (int i = 0; i < count && !report_status(kernel->report); i++) {
        if (scheduler_run(scheduler, &steps[i]) == STEP_REFUSED || (&steps[i] == last_to_map && !place(scheduler)))
            return &steps[i];
        passes_review(kernel, step_text(kernel->arena, &steps[i]));
    }
    kernel->schedule = schedule_text(kernel->arena, schedule);
    return NULL;
}

static void apply_forced(struct kernel *kernel, const char *text)
{
    struct arena *arena = kernel->arena;
    struct schedule schedule;
    struct schedule_fault fault;
    if (!schedule_parse(arena, text, &schedule, &fault)) {
        report_add(kernel->report, KRN_ERROR_ARGUMENT, kernel->entry->position, fault.hint, fault.message);
        return;
    }
    struct scheduler scheduler;
    const struct step *refused = schedule_apply(kernel, &schedule, &scheduler);
    if (refused)
        report_add(kernel->report, KRN_ERROR_ARGUMENT,
                   scheduler.culprit.source ? scheduler.culprit : kernel->entry->position, NULL,
                   arena_format(arena, "the step '%s' is illegal for '%s': %s", step_text(arena, refused),
                                kernel->entry->name, scheduler.refusal));
}

/* A CPU keeps the local arrays of a whole block on one stack. A GPU's block may need more, and then runs a thread at a
 * time, which the chooser also picks wherever it sets the block of such a kernel. */
static void fit_stack(struct kernel *kernel, struct schedule *schedule)
{
    int64_t room = kernel->request->target->block_private_bytes, bytes = kernel->plan.rules.private_bytes;
    const int64_t *block = kernel->facts + FACT_BLOCK;
    if (!room || saturate((wide_int)bytes * block[0] * block[1] * block[2]) <= room)
        return;
    for (int i = 0; i < schedule->steps.count; i++)
        if (schedule->steps.items[i].kind == STEP_BLOCK)
            return;
    *schedule = (struct schedule){0};
    PUSH(kernel->arena, schedule->steps, ((struct step){.kind = STEP_BLOCK, .values = {1, 1, 1}}));
}

/* The chooser does not foresee every refusal, so the steps work on a copy, which is kept only if all are made. */
static void apply_guess(struct kernel *kernel)
{
    struct schedule schedule = choose_schedule(kernel);
    fit_stack(kernel, &schedule);
    if (!schedule.steps.count)
        return;
    struct kernel *copy = kernel_copy(kernel, kernel->arena);
    struct scheduler scheduler;
    if (schedule_apply(copy, &schedule, &scheduler))
        kernel_explain(kernel, scheduler.culprit, "remapping", false, "%s", scheduler.refusal);
    else
        *kernel = *copy;
}

void schedule_kernel(struct kernel *kernel)
{
    const struct request *request = kernel->request;
    const char *forced = request->schedule || request->driver || request->wants_guess
                             ? request->schedule
                             : settings_schedule(kernel->settings, kernel->entry->name);
    const char *reason = request->purpose == PURPOSE_EXPORT    ? "no launch was given"
                         : request->purpose == PURPOSE_GENERAL ? "this variant assumes nothing about the launch"
                         : request->target->finds_races        ? "a race must name the source's threads"
                         : kernel->is_as_written || (kernel->settings->remap == REMAP_NEVER && !forced)
                             ? "it is switched off"
                             : NULL;
    kernel->schedule = "none";
    kernel->why_untunable = !reason                              ? "its schedule is forced"
                            : request->purpose == PURPOSE_LAUNCH ? "remapping is switched off"
                                                                 : reason;
    if (reason)
        kernel_explain(kernel, (struct position){0}, "remapping", false, "%s", reason);
    else if (forced)
        apply_forced(kernel, forced);
    else if (request->wants_candidates)
        choose_candidates(kernel);
    else
        apply_guess(kernel);
}
