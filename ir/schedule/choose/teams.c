/* Guesses which loops to share out among several threads, by `axis` or by `team`, and among how many. */
#include <math.h>
#include <stdlib.h>

#include "ir/schedule/choose/chooser.h"
#include "ir/schedule/steps/team/team.h"

enum {
    SHORT_ROW = 12, /* trips, from which on a row is better walked by neighbouring threads */
    LONG_ROW = 48,  /* and from which on that is worth a team's barriers */
    LONG_LOOP = 256,
    MUCH_WORK = 2000, /* instructions of a thread in a loop, from which on too few threads take long over it */
    LONGEST_CLASS = 4096,
    HEAVY_CHAIN = 12 /* instructions */
};

/* The loops that a step is to share out. */
struct choice {
    LIST(const struct surveyed_loop *) loops;
    double work, trips; /* the trips are those of the longest */
    double lead;
};

/* Above 0 where the loop's trips lie close in memory and neighbouring threads far apart, and below for the opposite. */
static double lead_of_trips(const struct chooser *chooser, const struct survey *survey,
                            const struct surveyed_loop *loop)
{
    double lead = 0;
    for (int i = loop->first_footprint; i < loop->footprint_end; i++) {
        const struct footprint *access = &survey->footprints.items[i];
        int64_t across = access->strides[chooser->mapping.order[0]];
        int64_t along = survey_trip_stride(chooser->arena, access, loop->stmt);
        if (across && along)
            lead += access->weight * (stride_is_near(along) - stride_is_near(across));
    }
    return lead;
}

static bool has_few_threads(struct chooser *chooser)
{
    return !kernel_prefer(chooser->kernel, QUESTION_THREADS, 0,
                          (int64_t)chooser->costs->few_threads * chooser->kernel->request->target->compute_units);
}

static bool has_row_inside(struct chooser *chooser, const struct survey *survey, int index)
{
    for (int i = index + 1; i < survey->loops.items[index].loop_end; i++) {
        const struct surveyed_loop *inner = &survey->loops.items[i];
        if (inner->stmt->kind == STMT_RANGE && inner->trips >= LONG_ROW && lead_of_trips(chooser, survey, inner) > 0)
            return true;
    }
    return false;
}

/* Returns why the step does not suit the loop, or NULL. */
typedef const char *loop_judge(struct chooser *chooser, const struct stmt *loop);

/* The outermost loops that suit the step and would gain by it, unless one inside walks memory better. */
static struct choice find_loops(struct chooser *chooser, const struct survey *survey, int row_trips, loop_judge *suits)
{
    struct choice choice = {0};
    for (int i = 0; i < survey->loops.count; i++) {
        const struct surveyed_loop *loop = &survey->loops.items[i];
        if (loop->stmt->kind != STMT_RANGE || loop->stmt->is_split || !chooser_line_of(loop->stmt) ||
            has_row_inside(chooser, survey, i))
            continue;
        double lead = lead_of_trips(chooser, survey, loop);
        bool is_long = chooser_is_eager(chooser) ? 2 * loop->trips >= SHORT_ROW
                                                 : (lead > 0 && chooser_loop_is_long(chooser, loop, row_trips)) ||
                                                       (has_few_threads(chooser) && loop->work >= MUCH_WORK &&
                                                        chooser_loop_is_long(chooser, loop, SHORT_ROW));
        const char *reason = is_long ? suits(chooser, loop->stmt) : NULL;
        if (reason && row_trips == LONG_ROW)
            kernel_explain(chooser->kernel, loop->stmt->position, "team", false, "%s", reason);
        if (!is_long || reason)
            continue;
        PUSH(chooser->arena, choice.loops, loop);
        choice.work += loop->work;
        choice.trips = fmax(choice.trips, loop->trips);
        choice.lead += lead;
        for (int trips = LONG_LOOP; trips <= LONGEST_CLASS; trips *= 4)
            chooser_loop_is_long(chooser, loop, trips);
        i = loop->loop_end - 1;
    }
    return choice;
}

/* The rest of the thread is then run by few of the physical threads, or by all of them again. */
static bool pays(const struct chooser *chooser, const struct survey *survey, const struct choice *choice)
{
    return choice->loops.count && choice->work >= (chooser_is_eager(chooser) ? 0.5 : 0.85) * survey->work;
}

static void add_steps(struct chooser *chooser, const struct choice *choice, enum step_kind kind, int members, int trips)
{
    for (int i = 0; i < choice->loops.count; i++) {
        int line = chooser_line_of(choice->loops.items[i]->stmt), earlier = 0;
        while (chooser_line_of(choice->loops.items[earlier]->stmt) != line)
            earlier++;
        if (earlier == i)
            chooser_add(chooser, kind, line, members, trips);
    }
}

static void set_block(struct chooser *chooser, int64_t slots)
{
    int64_t *block = chooser->mapping.block;
    block[0] = chooser->trial.live[chooser->mapping.order[0]] ? slots : 1;
    block[1] = block[2] = 1;
}

/* ---- Loop to axis ---- */

static const char *why_no_axis(struct chooser *chooser, const struct stmt *loop)
{
    return axis_obstacle(&chooser->trial, loop);
}

static bool runs_alike(struct chooser *chooser, const struct choice *choice)
{
    for (int i = 0; i < choice->loops.count; i++)
        if (!value_from_parameters(chooser->arena, loop_trips(chooser->arena, choice->loops.items[i]->stmt)))
            return false;
    return true;
}

enum { AXIS_THREADS = 256, GATHERING_AXIS_THREADS = 512, COOPERATING_THREADS = 512, MOST_AXIS_MEMBERS = 256 };

bool choose_axis(struct chooser *chooser, const struct survey *survey)
{
    struct choice choice = find_loops(chooser, survey, SHORT_ROW, why_no_axis);
    /* Where the trips of a thread lie far apart, members would take the threads from their neighbours' sectors. */
    if (!pays(chooser, survey, &choice) || (choice.lead < 0 && !chooser_is_eager(chooser)))
        return false;
    int members = 4;
    while (members < WARP && members < choice.trips)
        members *= 2;
    while (members < MOST_AXIS_MEMBERS && 4 * members <= choice.trips &&
           chooser_threads(chooser) * members <
               (int64_t)2 * chooser->costs->full * chooser->kernel->request->target->compute_units)
        members *= 2;
    if (chooser->recipe.shape == SHAPE_WIDER)
        members /= 2;
    const int64_t *block = chooser->kernel->block;
    while (chooser->trial.cooperative && members * block[0] * block[1] * block[2] > COOPERATING_THREADS)
        members /= 2;
    if (members < 2)
        return false;
    add_steps(chooser, &choice, STEP_AXIS, members, 0);
    if (chooser->trial.cooperative) {
        chooser->mapping = MAPPING_OF_THE_USER;
        return true;
    }
    chooser->mapping.members = members;
    choose_gatherings(chooser);
    int threads = chooser->gathers ? GATHERING_AXIS_THREADS : AXIS_THREADS;
    threads = chooser->recipe.shape == SHAPE_SMALLER    ? threads / 2
              : chooser->recipe.shape == SHAPE_NARROWER ? 2 * threads
                                                        : threads;
    threads = threads < members ? members : threads;
    set_block(chooser, threads / members);
    if (chooser->gathers)
        chooser->mapping.resident =
            (chooser->mapping.resident * chooser->costs->gathering_threads + threads - 1) / threads;
    /* A member with one trip has too few loads in flight. */
    int lanes = chooser->costs->usual_lanes * (chooser->gathers ? 2 : 1);
    lanes = chooser->recipe.shape == SHAPE_DEEPER      ? 2 * lanes
            : chooser->recipe.shape == SHAPE_SHALLOWER ? lanes / 2
                                                       : lanes;
    if (choice.trips <= 2 * members && runs_alike(chooser, &choice) && !lanes_check_body(&chooser->trial) &&
        lanes * survey->size <= chooser->costs->largest_jammed && !survey_is_bound_by_arithmetic(chooser, survey) &&
        chooser_fills(chooser, chooser->costs->full * lanes / members)) {
        chooser->mapping.lanes[0] = lanes;
        chooser_add(chooser, STEP_SPLIT, 0, 0, 0);
    }
    return true;
}

/* ---- Teams ---- */

static bool loads_far(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space == SPACE_GLOBAL;
}

static bool stores_far(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->memory && stmt->memory->space == SPACE_GLOBAL;
}

static bool always_stores_far(const struct block *block)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stores_far(stmt, NULL))
            return true;
    return false;
}

/* The members must take over the memory, or most of the arithmetic. */
static const char *why_no_team(struct chooser *chooser, const struct stmt *loop)
{
    const char *obstacle = team_obstacle(&chooser->trial, loop);
    if (obstacle)
        return obstacle;
    struct slices slices;
    team_slice(chooser->trial.kernel, loop, &slices);
    if (block_find(&slices.chain, test_is_loop, NULL))
        return "the loop inside it depends on earlier trips";
    bool chain_waits = block_find_expr(&slices.chain, loads_far, NULL) || always_stores_far(&slices.chain);
    bool members_move_data = block_find_expr(&slices.head, loads_far, NULL) ||
                             block_find(&slices.head, stores_far, NULL) || slices.tail.first;
    if (survey_work(&slices.head) >
            2 * survey_work(&slices.chain) * (chain_waits && !has_few_threads(chooser) ? 4 : 1) ||
        (members_move_data && !chain_waits))
        return NULL;
    return chain_waits ? "a trip uses memory that another may write, or at a place that an earlier trip decides"
                       : "most of a trip depends on the trip before";
}

/* Of the loop that needs most. */
struct demands {
    int64_t cell_bytes; /* for one trip */
    double chain_work;
};

static struct demands find_demands(struct chooser *chooser, const struct choice *choice)
{
    struct demands demands = {0};
    for (int i = 0; i < choice->loops.count; i++) {
        struct slices slices;
        team_slice(chooser->trial.kernel, choice->loops.items[i]->stmt, &slices);
        int64_t own = 0;
        for (int j = 0; j < slices.cells.count; j++)
            own += slices.cells.items[j].home == j ? type_size(slices.cells.items[j].reader->type) : 0;
        demands.cell_bytes = own > demands.cell_bytes ? own : demands.cell_bytes;
        demands.chain_work = fmax(demands.chain_work, survey_work(&slices.chain));
    }
    return demands;
}

/* With few threads, the time is that of the longest chain. */
static void explain_order_of_sums(struct chooser *chooser, const struct choice *choice)
{
    struct kernel *trial = chooser->trial.kernel;
    for (int i = 0; i < choice->loops.count && !trial->fast_math && trial->settings->explain; i++) {
        const struct surveyed_loop *loop = choice->loops.items[i];
        struct slices ordered, unordered;
        team_slice(trial, loop->stmt, &ordered);
        trial->fast_math = true;
        team_slice(trial, loop->stmt, &unordered);
        trial->fast_math = false;
        if (ordered.chain.first && !unordered.chain.first && loop->trips > 2 * (double)chooser_threads(chooser))
            kernel_explain(chooser->kernel, loop->stmt->position, "sum as a tree", false,
                           "one thread adds all the terms in order, which takes most of the time; fastmath would let "
                           "the team share that");
    }
}

struct shape {
    int slots, members, trips;
};

static void vary_shape(const struct chooser *chooser, struct shape *shape)
{
    switch (chooser->recipe.shape) {
    case SHAPE_AS_GUESSED:
        break;
    case SHAPE_WIDER:
        *shape = (struct shape){2 * shape->slots, (shape->members + 1) / 2, shape->trips};
        break;
    case SHAPE_NARROWER:
        *shape = (struct shape){(shape->slots + 1) / 2, shape->members, shape->trips};
        break;
    case SHAPE_SMALLER:
        shape->members = (shape->members + 1) / 2;
        break;
    case SHAPE_DEEPER:
        *shape = (struct shape){shape->slots, (shape->members + 1) / 2, shape->trips < 16 ? 2 * shape->trips : 16};
        break;
    case SHAPE_SHALLOWER:
        shape->trips = (shape->trips + 1) / 2;
        break;
    }
}

/* A warp runs the chains of all the block's owners in the time of one, so more work there wants more of them. Fewer
 * leave more of each row in the cache for a later loop. */
static struct shape guess_shape(struct chooser *chooser, const struct choice *choice, struct demands demands)
{
    const struct target *target = chooser->kernel->request->target;
    int threads = chooser->costs->team_threads;
    struct shape shape = {demands.chain_work > HEAVY_CHAIN ? WARP : demands.cell_bytes > 4 ? 16 : 8, 0, 8};
    bool has_few = has_few_threads(chooser);
    while (!has_few && shape.slots < WARP && 2.0 * threads / shape.slots > choice->trips)
        shape.slots *= 2;
    while (shape.slots > (choice->lead < 0 ? 4 : 1) && !chooser_fills(chooser, shape.slots))
        shape.slots /= 2;
    if (!chooser_fills(chooser, (int64_t)2 * shape.slots) && target->block_threads > 2 * threads)
        threads *= 2;
    shape.members = threads / shape.slots < 256 ? threads / shape.slots : 256;
    while (shape.members > 4 && shape.members > (has_few ? 1.5 * choice->trips : choice->trips / 3))
        shape.members /= 2;
    int64_t room = (int64_t)chooser->costs->team_bytes * threads / chooser->costs->team_threads;
    while (shape.trips > 1 && (2 * demands.cell_bytes * shape.slots * shape.members * shape.trips >
                                   (shape.trips > (has_few ? 4 : 2) ? room : target->static_shared_bytes * 5 / 6) ||
                               shape.members * shape.trips > choice->trips / (shape.trips > 4 ? 1.75 : 0.75)))
        shape.trips /= 2;
    vary_shape(chooser, &shape);
    return shape;
}

bool choose_team(struct chooser *chooser, const struct survey *survey)
{
    struct choice choice = find_loops(chooser, survey, LONG_ROW, why_no_team);
    if (!pays(chooser, survey, &choice)) {
        if (choice.loops.count)
            kernel_explain(chooser->kernel, choice.loops.items[0]->stmt->position, "team", false,
                           "much of the thread's work lies outside the loops that could have one");
        return false;
    }
    struct shape shape = guess_shape(chooser, &choice, find_demands(chooser, &choice));
    set_block(chooser, shape.slots);
    add_steps(chooser, &choice, STEP_TEAM, shape.members, shape.trips);
    explain_order_of_sums(chooser, &choice);
    return true;
}
