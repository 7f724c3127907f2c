/* Gives each logical thread a team of physical ones, its members, for the loops on a line. One more thread, its owner,
 * runs all else. The members take turns at the trips, so that they touch neighbouring memory.
 *
 *     for j in range(n):                  members:  cell[j] = exp(x[i, j]), for a tile of trips
 *         total += exp(x[i, j])    =>     owner:    total += cell[j], for each in turn
 *         y[i, j] = total                           cell[j] = total
 *                                         members:  y[i, j] = cell[j]
 *
 * Legal for any range that no jump but `break` leaves, since whatever may depend on an earlier trip stays with the
 * owner, in the source's order. Barriers order the members' accesses with the rest of the thread's. */
#include "ir/schedule/steps/team/team.h"

#include <stdlib.h>

#include "ir/analysis/interval.h"

enum { MOST_MEMBERS = 256, MOST_TRIPS = 16, LARGEST_BODY = 2048 /* nodes */, NEAR = 32 /* bytes */ };

const char *team_obstacle(struct scheduler *scheduler, const struct stmt *loop)
{
    (void)scheduler;
    if (!loop_has_direction(loop))
        return "the loop is not a range whose step has a known sign";
    if (stmt_escapes(loop))
        return "the loop has a check, or a 'return' that the step 'breaks' has not replaced";
    return block_size(&loop->body) > LARGEST_BODY ? "the loop's body is too large" : NULL;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    int members = step->values[1], trips = step->values[2];
    if (members < 1 || members > MOST_MEMBERS || trips < 1 || trips > MOST_TRIPS)
        return arena_format(scheduler->arena, "it takes 1 to %d members, and 1 to %d trips for each", MOST_MEMBERS,
                            MOST_TRIPS);
    const char *conflict = together_check(scheduler, step);
    if (conflict)
        return conflict;
    if (mapping_lanes(&scheduler->mapping) > 1)
        return "it cannot go with lanes";
    if (scheduler->mapping.block[1] * scheduler->mapping.block[2] > 1)
        return "its block is one line of threads";
    if (scheduler->unfinished.count && members != scheduler->mapping.members)
        return "another line has a different number of members";
    return together_check_line(scheduler, step->values[0], team_obstacle);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    scheduler->mapping.members = step->values[1];
    scheduler->mapping.owners = WARP;
    return together_defer(scheduler, step);
}

/* ---- Which member takes which trip ---- */

static bool is_near(const struct access *access, int64_t elements)
{
    return elements && llabs(elements) <= NEAR / type_size(access->memory->type);
}

/* Neighbouring members take neighbouring trips of one thread, unless neighbouring threads walk memory better. */
static bool runs_across_threads(struct scheduler *scheduler, const struct stmt *loop)
{
    struct expr *counter = expr_variable(scheduler->arena, loop->variable);
    struct accesses accesses = accesses_in(scheduler->arena, &loop->body);
    int lead = 0;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        struct polynomial rest;
        if (!access_usual_place(scheduler->arena, access->offset, &rest) || !polynomial_mentions(&rest, counter))
            continue;
        int64_t along = polynomial_take(&rest, counter);
        lead += is_near(access, polynomial_take(&rest, scheduler->lanes.index[scheduler->mapping.order[0]])) -
                (is_near(access, along) && rest.count);
    }
    return lead > 0;
}

/* As many trips as one wide access serves, if all the accesses that walk with the counter are aligned for that, and the
 * loop has whole runs of them. */
static int adjacent_trips(struct scheduler *scheduler, const struct stmt *loop, int trips)
{
    struct expr *counter = expr_variable(scheduler->arena, loop->variable);
    struct accesses accesses = accesses_in(scheduler->arena, &loop->body);
    struct polynomial start;
    int adjacent = 0;
    if (scheduler->is_cpu || !expr_is_value(loop->operands[2], 1) || !polynomial_of(loop->operands[0], false, &start))
        return 1;
    for (int i = 0; i < accesses.list.count; i++) {
        const struct access *access = &accesses.list.items[i];
        struct polynomial rest = access->place;
        int size = type_size(access->memory->type), most = WIDEST_ACCESS / size;
        if (!access->is_known || access->memory->space != SPACE_GLOBAL || polynomial_take(&rest, counter) != 1)
            continue;
        while (trips % most)
            most /= 2;
        if (!polynomial_add(&rest, &start, 1) || most == 1 ||
            alignment_residue(scheduler->kernel, access->memory, &rest, NULL, most * size))
            return 1;
        adjacent = !adjacent || most < adjacent ? most : adjacent;
    }
    bool has_whole_runs = adjacent && divide_is_multiple(scheduler->kernel, loop->operands[0], adjacent) &&
                          divide_is_multiple(scheduler->kernel, loop->operands[1], adjacent);
    return has_whole_runs ? adjacent : 1;
}

/* ---- Finishing ---- */

struct teams {
    struct scheduler *scheduler;
    struct cell_pool pool;
    LIST(struct team {
        struct stmt *loop;
        struct section section;
    })
    list;
};

static void place_members(struct section *section, bool is_across)
{
    struct scheduler *scheduler = section->scheduler;
    struct arena *arena = section->arena;
    struct expr *helper = expr_binary(arena, OP_SUBTRACT, expr_thread(arena, THREAD_LOCAL, 0),
                                      expr_int64(arena, scheduler->mapping.owners));
    helper = expr_binary(arena, OP_MAX, helper, expr_int64(arena, 0));
    struct expr *fastest = expr_int64(arena, is_across ? section->slots : section->members);
    section->slot = together_name(scheduler, &section->reading, "slot",
                                  expr_binary(arena, is_across ? OP_MODULO : OP_FLOOR_DIVIDE, helper, fastest));
    section->member = together_name(scheduler, &section->reading, "member",
                                    expr_binary(arena, is_across ? OP_FLOOR_DIVIDE : OP_MODULO, helper, fastest));
    struct expr *first =
        expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, 0), expr_int64(arena, section->slots));
    section->served =
        together_name(scheduler, &section->reading, "served", expr_binary(arena, OP_ADD, first, section->slot));
}

/* A bound that members cannot compute is held in a variable, which they can borrow. */
static struct expr *hold_bound(struct section *section, struct block *block, const char *name, struct expr *bound)
{
    struct expr *value = value_from_position(section->arena, bound);
    if (value && !value_is_costly(value))
        return value;
    value = together_name(section->scheduler, block, name, bound);
    value->variable->range = bound->range;
    return value;
}

static void find_team(struct stmt *loop, void *state)
{
    struct teams *teams = state;
    struct scheduler *scheduler = teams->scheduler;
    const struct step *step = together_step_for(scheduler, loop);
    if (!step)
        return;
    struct section section = {.pool = &teams->pool,
                              .scheduler = scheduler,
                              .arena = scheduler->arena,
                              .position = loop->position,
                              .members = step->values[1],
                              .trips = step->values[2],
                              .slots = scheduler->mapping.block[0],
                              .width = (int64_t)step->values[1] * step->values[2]};
    team_slice(scheduler->kernel, loop, &section.slices);
    bool is_across = runs_across_threads(scheduler, loop);
    section.adjacent = is_across ? 1 : adjacent_trips(scheduler, loop, section.trips);
    place_members(&section, is_across);
    PUSH(scheduler->arena, teams->list, (struct team){loop, section});
}

static struct marker replace_loop(struct team *team, struct block *start, int first_own)
{
    struct section *section = &team->section;
    struct arena *arena = section->arena;
    struct stmt *loop = team->loop;
    struct expr *trips = loop_trips(arena, loop);
    struct block arrival = {0};
    section->start = hold_bound(section, &arrival, "start", loop->operands[0]);
    section->step = hold_bound(section, &arrival, "step", loop->operands[2]);
    section->count = ir_variable(section->scheduler->kernel, "trips", KRN_INT64, VARIABLE_NAMED);
    section->count->range = section->count->limit = (struct interval){0, wide_min(interval_trips(loop), INT64_MAX / 2)};
    block_assign(arena, start, loop->position, section->count, expr_int64(arena, 0));
    block_assign(arena, &arrival, loop->position, section->count, trips);
    struct marker marker = {together_marker(section->scheduler, &arrival), section_build(section, first_own)};
    kernel_explain(section->scheduler->kernel, loop->position, "team", true, "%d threads share each thread's trips%s",
                   section->members, section->slices.chain.first ? ", and one runs what passes between them" : "");
    stmt_replace(loop, arrival);
    return marker;
}

static const char *finish(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct arena *arena = scheduler->arena;
    if (kernel->plan.axes[0].most)
        return "there would be more blocks than the device can launch";
    struct teams teams = {.scheduler = scheduler};
    int first_own = kernel->variables.count;
    block_change(&kernel->entry->body, find_team, &teams);
    struct block start = {0}, owned = {0};
    struct marker *markers = NEW_ARRAY(arena, struct marker, teams.list.count);
    for (int i = 0; i < teams.list.count; i++)
        markers[i] = replace_loop(&teams.list.items[i], &start, first_own);
    struct expr *is_owner = expr_binary(arena, OP_LESS, expr_thread(arena, THREAD_LOCAL, 0),
                                        expr_int64(arena, scheduler->mapping.block[0]));
    block_if(arena, &owned, (struct position){0}, is_owner)->body = kernel->entry->body;
    kernel->entry->body = owned;
    together_lift(scheduler);
    for (int i = 0; i < teams.list.count; i++)
        stmt_replace(markers[i].barrier, markers[i].code);
    schedule_remark(
        arena, start.first,
        "The first %lld threads, the owners, run the source's threads. Those from %d on are their teams' members.",
        (long long)scheduler->mapping.block[0], scheduler->mapping.owners);
    block_splice(&start, kernel->entry->body);
    kernel->entry->body = start;
    /* `restrict` would promise that no other thread writes what this one reads. */
    for (int i = 0; i < kernel->memories.count; i++)
        kernel->memories.items[i]->restricted &= memory_is_read_only(kernel->memories.items[i]);
    clean_up(kernel);
    return NULL;
}

const struct step_class team_step = {.name = "team",
                                     .example = "team(line 12,32,4)",
                                     .values = {VALUE_LINE, VALUE_NUMBER, VALUE_OR_ONE},
                                     .moves_threads = true,
                                     .needs_ranges = true,
                                     .check = check,
                                     .apply = apply,
                                     .finish = finish};
