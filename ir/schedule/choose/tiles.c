/* Guesses which loop to tile, and the lanes that make the most of each value that a thread loads. */
#include "ir/schedule/choose/chooser.h"
#include "ir/schedule/steps/tile/tile.h"

enum {
    FEWEST_TRIPS = 16,
    MOST_TRIPS = 128,  /* in a tile */
    MOST_FETCHED = 16, /* registers of a thread that hold the next tile; twice that where no axis has a share of them */
    TILE_THREADS = 128,
    MOST_LANES = 16,
    DIRECT_COST = 4 /* instructions for a load from a safe offset, where one from a tile takes one for 16 bytes */
};

/* What a trip loads, by the set of axes that the value follows. */
struct needs {
    struct chooser *chooser;
    bool follows_axis; /* some shared value does */
    struct tiling tiling;
    double shared_bytes[AXIS_SETS], direct[AXIS_SETS];
    double work;      /* of one lane in a trip, with the shared values at hand */
    int registers;    /* that one lane holds through the loop */
    bool is_costly;   /* some shared value is */
    bool keeps_lanes; /* neighbouring threads load neighbouring elements directly, so the first axis has none */
};

static bool is_function(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_MATH || expr->kind == EXPR_CALL;
}

struct follower {
    struct needs *needs;
    unsigned axes;
    int nodes; /* counts down the definitions that may be followed */
};

/* Lanes share a quotient of their index, so a value that follows only that does not follow the axis. */
static void follow(struct follower *follower, const struct expr *expr)
{
    if (divide_is_common(follower->needs->chooser->trial.kernel, expr, MOST_LANES / 2))
        return;
    if (expr->kind == EXPR_THREAD)
        follower->axes |= 1U << expr->thread.axis;
    else if (expr->kind == EXPR_VARIABLE && expr->variable->definition && follower->nodes-- > 0)
        follow(follower, expr->variable->definition);
    else if (expr->kind == EXPR_VARIABLE && variable_is_assignable(expr->variable))
        follower->axes = AXIS_SETS - 1;
    for (int i = 0; i < expr->count; i++)
        follow(follower, expr->operands[i]);
}

static bool note_direct_load(const struct expr *expr, void *state)
{
    struct follower follower = {.needs = state, .nodes = 200};
    if (expr->kind == EXPR_LOAD) {
        follow(&follower, expr->operands[0]);
        follower.needs->direct[follower.axes]++;
    }
    return false;
}

struct register_count {
    struct loop_view view;
    const struct block *body;
    bool *is_counted;
    int registers;
};

/* Those that the trips pass on, and the loaded values that they all read. */
static bool count_register(const struct expr *expr, void *state)
{
    struct register_count *count = state;
    const struct variable *variable = expr->kind == EXPR_VARIABLE ? expr->variable : NULL;
    if (!variable || !variable_is_assignable(variable) || variable->settled || count->is_counted[variable->id])
        return false;
    count->is_counted[variable->id] = true;
    if (!loop_assigns(&count->view, variable) || !variable_is_local_to(variable, count->body))
        count->registers += type_size(variable->type) > 4 ? 2 : 1;
    return false;
}

static struct needs find_needs(struct chooser *chooser, const struct stmt *loop)
{
    struct kernel *trial = chooser->trial.kernel;
    struct needs needs = {.chooser = chooser};
    struct register_count count = {loop_view_of(trial, loop), &loop->body,
                                   NEW_ARRAY(chooser->arena, bool, trial->variables.count), 0};
    block_find_expr(&loop->body, count_register, &count);
    needs.registers = count.registers ? count.registers : 1;
    unsigned live = 0;
    for (int axis = 0; axis < 3; axis++)
        live |= (unsigned)chooser->trial.live[axis] << axis;
    for (unsigned axes = 0; axes < AXIS_SETS; axes++)
        needs.tiling.is_wanted[axes] = (axes & live) != live;
    tiling_find(trial, loop, &needs.tiling);
    for (int i = 0; i < needs.tiling.values.count; i++) {
        const struct tiled_value *value = &needs.tiling.values.items[i];
        needs.shared_bytes[value->axes] += type_size(value->value->type);
        needs.follows_axis |= value->axes;
        needs.is_costly |= expr_find(value->value, is_function, NULL) != NULL;
    }
    block_find_expr(&needs.tiling.loop->body, note_direct_load, &needs);
    needs.work = survey_work(&needs.tiling.loop->body);
    return needs;
}

/* Of the lanes, or of the block's logical threads, along the set's axes. */
static int64_t count_along(const struct mapping *mapping, unsigned axes, bool in_block)
{
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++)
        if (axes >> mapping->order[axis] & 1)
            count *= mapping->lanes[axis] * (in_block ? mapping->block[axis] : 1);
    return count;
}

/* The instructions that one lane spends on loads in a trip. A unit loads at a quarter of the rate of its arithmetic. */
static double load_cost(const struct needs *needs, const struct mapping *mapping)
{
    double cost = 0;
    for (unsigned axes = 0; axes < AXIS_SETS; axes++)
        cost += (needs->shared_bytes[axes] * 4 / WIDEST_ACCESS + needs->direct[axes] * 2 * DIRECT_COST) *
                (double)count_along(mapping, axes, false);
    return cost / mapping_lanes(mapping);
}

static bool has_room_for(struct chooser *chooser, const struct needs *needs, int lanes)
{
    int registers = chooser->costs->tile_registers;
    registers = chooser->recipe.shape == SHAPE_NARROWER ? registers / 2 : registers;
    return lanes <= 64 && lanes * needs->registers <= registers &&
           lanes * block_size(&needs->tiling.loop->body) <= 3 * chooser->costs->largest_jammed &&
           chooser_fills(chooser, (int64_t)lanes * TILE_THREADS * 2);
}

/* Doubles the lanes of whichever axis saves most, for as long as that is a good part of a trip. */
static void choose_lanes(struct chooser *chooser, const struct needs *needs)
{
    struct mapping *mapping = &chooser->mapping;
    double least_saving = chooser->recipe.shape == SHAPE_DEEPER ? 0.005 : 0.03;
    while (has_room_for(chooser, needs, 2 * mapping_lanes(mapping))) {
        double now = load_cost(needs, mapping), best = now - least_saving * (now + needs->work);
        int chosen = -1;
        for (int axis = 2; axis >= 0; axis--) {
            struct mapping more = *mapping;
            more.lanes[axis] *= 2;
            int logical = mapping->order[axis];
            if (chooser->trial.live[logical] && more.lanes[axis] <= MOST_LANES && load_cost(needs, &more) < best &&
                (int64_t)more.lanes[axis] * (axis ? 1 : WARP / 2) <= kernel_threads(chooser->trial.kernel, logical) &&
                !(!axis && needs->keeps_lanes && chooser->trial.live[mapping->order[1]])) {
                best = load_cost(needs, &more);
                chosen = axis;
            }
        }
        if (chosen < 0)
            break;
        mapping->lanes[chosen] *= 2;
    }
    mapping->spread[0] = needs->keeps_lanes || !chooser->trial.live[mapping->order[1]];
    chooser->shares_quotients = mapping_lanes(mapping) > 1;
}

static void choose_block(struct chooser *chooser, const struct needs *needs)
{
    struct mapping *mapping = &chooser->mapping;
    int threads = chooser->recipe.shape == SHAPE_WIDER     ? 2 * TILE_THREADS
                  : chooser->recipe.shape == SHAPE_SMALLER ? TILE_THREADS / 2
                                                           : TILE_THREADS;
    choose_gpu_block(chooser, threads);
    /* A squarer block fetches less. */
    if (!needs->keeps_lanes && mapping->block[0] == WARP && chooser->trial.live[mapping->order[1]] &&
        needs->shared_bytes[1U << mapping->order[0]]) {
        mapping->block[0] /= 2;
        mapping->block[1] *= 2;
    }
}

static int choose_trips(const struct chooser *chooser, const struct needs *needs, double loop_trips)
{
    const struct mapping *mapping = &chooser->mapping;
    double bytes = 0, threads = (double)(mapping->block[0] * mapping->block[1] * mapping->block[2]);
    for (unsigned axes = 0; axes < AXIS_SETS; axes++)
        bytes += needs->shared_bytes[axes] * (double)count_along(mapping, axes, true);
    double fetched = 4 * threads * MOST_FETCHED * (bytes == needs->shared_bytes[0] ? 2 : 1);
    int trips = MOST_TRIPS;
    while (trips > 1 &&
           (trips * bytes > fetched || 2 * trips * bytes > chooser->costs->tile_bytes || trips >= 2 * loop_trips))
        trips /= 2;
    return chooser->recipe.shape == SHAPE_SHALLOWER && trips > 1 ? trips / 2 : trips;
}

/* Plain lanes with wide loads serve a loop better whose other loads each lane must make for itself. */
static bool pays(const struct chooser *chooser, const struct needs *needs)
{
    const struct mapping *mapping = &chooser->mapping;
    double own = 0;
    for (unsigned axes = 0; axes < AXIS_SETS; axes++)
        own += needs->direct[axes] * (double)count_along(mapping, axes, false) / mapping_lanes(mapping);
    return needs->is_costly || (2 * own < needs->tiling.values.count &&
                                (needs->follows_axis || (mapping_lanes(mapping) > 1 &&
                                                         4 * load_cost(needs, &MAPPING_OF_THE_USER) > needs->work)));
}

bool choose_tile(struct chooser *chooser, const struct survey *survey)
{
    bool is_eager = chooser_is_eager(chooser);
    for (int i = 0; i < survey->loops.count; i++) {
        const struct surveyed_loop *loop = &survey->loops.items[i];
        if (2 * loop->work < survey->work || !chooser_line_of(loop->stmt) ||
            !chooser_loop_is_long(chooser, loop, is_eager ? FEWEST_TRIPS / 4 : FEWEST_TRIPS) ||
            (!is_eager && !chooser_fills(chooser, chooser->costs->few_threads)))
            continue;
        const char *obstacle = tile_obstacle(&chooser->trial, loop->stmt);
        if (obstacle && chooser->trial.live[chooser->mapping.order[1]] && loop->loop_end == i + 1)
            kernel_explain(chooser->kernel, loop->stmt->position, "tiling", false, "%s", obstacle);
        if (obstacle)
            continue;
        struct needs needs = find_needs(chooser, loop->stmt);
        if (!needs.tiling.values.count || (loop->loop_end > i + 1 && !needs.is_costly))
            continue;
        unsigned first = 1U << chooser->mapping.order[0];
        for (unsigned axes = 0; axes < AXIS_SETS; axes++)
            needs.keeps_lanes |= (axes & first) && needs.direct[axes];
        if (!lanes_check_body(&chooser->trial))
            choose_lanes(chooser, &needs);
        if (!is_eager && !pays(chooser, &needs))
            return false;
        choose_block(chooser, &needs);
        chooser_add(chooser, needs.follows_axis ? STEP_TILE : STEP_SHARE, chooser_line_of(loop->stmt),
                    choose_trips(chooser, &needs, loop->trips), 0);
        if (chooser->recipe.occupies)
            chooser_add(chooser, STEP_OCCUPY, chooser->costs->occupying_tiles, 0, 0);
        return true;
    }
    return false;
}
