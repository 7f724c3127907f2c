/* Guesses which long loops to unroll on a GPU, and by how many trips. */
#include "ir/analysis/interval.h"
#include "ir/analysis/probe.h"
#include "ir/schedule/choose/chooser.h"

/* NVIDIA's compiler unrolls a small loop by this many of its own accord, so fewer would take loads out of flight. */
enum { VENDORS_TRIPS = 4 };

/* The trips that one wide access could serve. */
static int trips_in_access(struct kernel *trial, const struct stmt *loop, const struct access *access)
{
    const struct expr *counter = expr_variable(trial->arena, loop->variable);
    struct polynomial rest = access->place;
    bool is_wide = expr_is_value(loop->operands[2], 1) && polynomial_take(&rest, counter) == 1 &&
                   !polynomial_mentions(&rest, counter) &&
                   alignment_residue(trial, access->memory, &rest, NULL, WIDEST_ACCESS) >= 0;
    return is_wide ? WIDEST_ACCESS / type_size(access->memory->type) : 1;
}

/* Whether a lane loads what its neighbour loads a trip later, as in x[i + k]. They share that only within one body. */
static bool lanes_slide(struct chooser *chooser, const struct stmt *loop, const struct access *access)
{
    const struct mapping *mapping = &chooser->mapping;
    struct polynomial rest = access->place;
    return mapping->lanes[0] > 1 && !mapping->spread[0] && !access->writes &&
           polynomial_take(&rest, chooser->trial.lanes.index[mapping->order[0]]) == 1 &&
           polynomial_take(&rest, expr_variable(chooser->arena, loop->variable)) == 1;
}

static int choose_trips(struct chooser *chooser, const struct stmt *loop)
{
    struct kernel *trial = chooser->trial.kernel;
    struct accesses accesses = accesses_in(chooser->arena, &loop->body);
    bool loads_by_counter = false, slides = false;
    int widest = 1;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        if (!access->is_known || access->memory->space != SPACE_GLOBAL)
            continue;
        int trips = trips_in_access(trial, loop, access);
        widest = trips > widest ? trips : widest;
        slides |= lanes_slide(chooser, loop, access);
        loads_by_counter |=
            !access->writes && polynomial_mentions(&access->place, expr_variable(chooser->arena, loop->variable));
    }
    if (!expr_is_integer(loop->operands[2]) && loads_by_counter &&
        kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE, NARROW_GRID))
        return chooser->costs->stride_trips;
    if (slides ? widest < VENDORS_TRIPS : chooser->recipe.unrolls_more && widest == 1 && loads_by_counter)
        return VENDORS_TRIPS;
    /* One thread for each row needs several wide loads in flight. */
    int trips = widest == 1 || widest > 4 || mapping_lanes(&chooser->mapping) > 1 ? widest : 4 * widest;
    struct probe probe = probe_start(trial, 4, 4, 4);
    while (trips > widest && probe_value(&probe, loop->operands[1])->range.low < (wide_int)4 * trips)
        trips /= 2;
    return trips < VENDORS_TRIPS && mapping_lanes(&chooser->mapping) == 1 ? 1 : trips;
}

static bool has_step_for(const struct schedule *schedule, int line)
{
    for (int i = 0; i < schedule->steps.count; i++)
        if (schedule->steps.items[i].kind == STEP_UNROLL && schedule->steps.items[i].values[0] == line)
            return true;
    return false;
}

static bool consider_loop(const struct stmt *loop, void *state)
{
    struct chooser *chooser = state;
    if (loop->kind != STMT_RANGE || !loop->position.source || loop->is_split || unroll_obstacle(loop) ||
        block_size(&loop->body) > chooser->costs->largest_long_body)
        return false;
    int line = position_origin(loop->position).line;
    int trips = has_step_for(&chooser->schedule, line) ? 1 : choose_trips(chooser, loop);
    if (trips > 1)
        schedule_add(chooser->arena, &chooser->schedule, (struct step){STEP_UNROLL, {line, trips}, NULL});
    return false;
}

void choose_unrolling(struct chooser *chooser)
{
    scheduler_refresh_ranges(&chooser->trial);
    block_find(&chooser->trial.kernel->entry->body, consider_loop, chooser);
}
