/* Has each physical thread run several logical ones along an axis: its lanes. Those of `lanes` are neighbours, so that
 * their accesses can be wide. Those of `spread` lie a block apart, so that neighbouring threads stay neighbours.
 *
 *     y[i] = a * x[i]    =>    y[first] = a * x[first]
 *                              y[first + 1] = a * x[first + 1]
 *
 * Legal where lanes need nothing of their own but variables, and reach each barrier together. Where threads cooperate,
 * the lanes must divide the block. jam.c makes the copies, once the threads are placed. */
#include "ir/schedule/scheduler.h"

enum { MOST_LANES = 16, MOST_LANES_IN_ALL = 64, LARGEST_JAMMED = 1 << 16 /* nodes */ };

const char *lanes_check_axis(const struct scheduler *scheduler, int axis)
{
    const struct mapping *mapping = &scheduler->mapping;
    if (!scheduler->live[axis])
        return "the launch has one thread along that axis";
    return mapping->lanes[mapping_place_of(mapping, axis)] > 1 ? "that axis has lanes already" : NULL;
}

static bool is_obstacle(const struct stmt *stmt, void *unused)
{
    (void)unused;
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads && expr_find(stmt->operands[i], test_loads_private, NULL))
            return true;
    return (stmt->memory && stmt->memory->space == SPACE_PRIVATE) || stmt_is_effect(stmt, EFFECT_BARRIER_COUNT) ||
           (stmt_is_barrier(stmt) && stmt->diverges);
}

const char *lanes_check_body(struct scheduler *scheduler)
{
    struct block *body = &scheduler->kernel->entry->body;
    lanes_find_varying(scheduler->kernel, body, &scheduler->lanes, &(struct varying){0});
    const struct stmt *obstacle = block_find(body, is_obstacle, NULL);
    if (!obstacle)
        return NULL;
    scheduler->culprit = obstacle->position;
    return "each thread has a local array, a vote or a barrier of its own";
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    const struct kernel *kernel = scheduler->kernel;
    int axis = step->values[0], count = step->values[1];
    if (count < 2 || count > MOST_LANES || count * mapping_lanes(&scheduler->mapping) > MOST_LANES_IN_ALL)
        return arena_format(scheduler->arena, "an axis takes 2 to %d lanes, and a thread %d in all", MOST_LANES,
                            MOST_LANES_IN_ALL);
    if (lanes_check_axis(scheduler, axis))
        return lanes_check_axis(scheduler, axis);
    if (scheduler->cooperative && kernel->block[axis] % count)
        return arena_format(scheduler->arena,
                            "a block's threads work together, and %d does not divide its %lld along %c", count,
                            (long long)kernel->block[axis], 'x' + axis);
    if ((int64_t)block_size(&kernel->entry->body) * count * mapping_lanes(&scheduler->mapping) > LARGEST_JAMMED)
        return "the kernel is too large for so many lanes";
    return lanes_check_body(scheduler);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    int place = mapping_place_of(&scheduler->mapping, step->values[0]);
    scheduler->mapping.lanes[place] = step->values[1];
    scheduler->mapping.spread[place] = step->kind == STEP_SPREAD;
    return true;
}

const struct step_class lanes_step = {.name = "lanes",
                                      .example = "lanes(x,4)",
                                      .values = {VALUE_AXIS, VALUE_NUMBER},
                                      .moves_threads = true,
                                      .needs_ranges = true,
                                      .check = check,
                                      .apply = apply};

const struct step_class spread_step = {.name = "spread",
                                       .example = "spread(x,4)",
                                       .values = {VALUE_AXIS, VALUE_NUMBER},
                                       .moves_threads = true,
                                       .needs_ranges = true,
                                       .check = check,
                                       .apply = apply};
