/* Guesses the order of the axes, and a GPU's lanes and block. */
#include <stdlib.h>

#include "ir/schedule/choose/chooser.h"

enum {
    ROW_TRIPS = 8, /* accesses of a thread, from which on they are taken to walk a row */
    MANY_TRIPS = 32
};

#define UNUSABLE 1e30 /* the traffic of an axis that cannot run fastest */

static const struct position whole_kernel;

/* Threads a sector or more apart move one each, and pay a little more if each needs a line of the cache as well. */
static double bytes_at(int64_t stride)
{
    return !stride ? 1 : stride < SECTOR ? (double)stride : stride < CACHE_LINE ? SECTOR : 1.25 * SECTOR;
}

/* Bytes moved for each thread if this axis runs fastest. */
static double traffic_along(const struct survey *survey, int axis)
{
    double total = 0;
    FOR_EACH_ACCESS (survey, access)
        total += access->weight * (access->writes ? 2 : 1) * bytes_at(llabs(access->strides[axis]));
    return total;
}

/* An axis moves ahead of the user's order only for a clear gain. */
void choose_order(struct chooser *chooser, const struct survey *survey)
{
    int *order = chooser->mapping.order;
    double traffic[3];
    for (int axis = 0; axis < 3; axis++) {
        bool is_usable =
            chooser->trial.live[axis] && !(chooser->trial.cooperative && chooser->kernel->block[axis] == 1);
        traffic[axis] = is_usable ? traffic_along(survey, axis) : UNUSABLE;
        int at = axis;
        for (; at && traffic[axis] < 0.9 * traffic[order[at - 1]]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    /* Of two far axes, the nearer shares more of the cache. */
    double reach[3] = {0};
    FOR_EACH_ACCESS (survey, access)
        for (int axis = 0; axis < 3; axis++)
            reach[axis] += access->weight * (double)llabs(access->strides[axis]);
    if (chooser->trial.live[order[2]] && traffic[order[2]] <= traffic[order[1]] && reach[order[2]] < reach[order[1]] &&
        order[0]) {
        int nearer = order[2];
        order[2] = order[1];
        order[1] = nearer;
    }
    if (chooser->recipe.order == ORDER_SECOND_BEST && traffic[order[1]] < UNUSABLE) {
        int second = order[1];
        order[1] = order[0];
        order[0] = second;
    }
}

void chooser_explain_order(struct chooser *chooser)
{
    if (chooser->mapping.order[0])
        kernel_explain(chooser->kernel, whole_kernel, "axis swap", true,
                       "%c walks contiguous memory, so it runs fastest", 'x' + chooser->mapping.order[0]);
    else if (chooser->trial.live[1] || chooser->trial.live[2])
        kernel_explain(chooser->kernel, whole_kernel, "axis swap", false, "no axis walks memory better than x");
}

const char *why_no_lanes(struct chooser *chooser, const struct survey *survey)
{
    const char *reason = lanes_check_body(&chooser->trial);
    if (reason)
        return reason;
    if (survey->uneven_loop) {
        chooser->trial.culprit = survey->uneven_loop->position;
        return "neighbouring threads may not run this loop alike";
    }
    return 2 * survey->size > chooser->costs->largest_jammed ? "the kernel is large" : NULL;
}

/* What all threads load alike comes from a cache, and counts only beside loads of their own. */
bool survey_is_bound_by_arithmetic(const struct chooser *chooser, const struct survey *survey)
{
    double bytes[2] = {0}, accesses[2] = {0};
    FOR_EACH_ACCESS (survey, access) {
        bool is_own = access->strides[0] || access->strides[1] || access->strides[2];
        bytes[is_own] += access->weight * type_size(access->memory->type);
        accesses[is_own] += access->weight;
    }
    return survey->work > chooser->costs->work_per_byte * (bytes[1] + (2 * accesses[1] >= accesses[0] ? bytes[0] : 0));
}

static bool can_widen(struct chooser *chooser, const struct footprint *access, int axis, int lanes)
{
    struct polynomial offset;
    int64_t size = type_size(access->memory->type), span = llabs(access->strides[axis]) * lanes;
    /* What a loop adds is left to `combine`, which knows the loop. */
    if (!offset_without_counters(access->offset, &offset) ||
        polynomial_take(&offset, chooser->trial.lanes.index[axis]) * size != access->strides[axis])
        return false;
    int bytes = (span & -span) < WIDEST_ACCESS ? (int)(span & -span) : WIDEST_ACCESS;
    return bytes >= 4 && alignment_residue(chooser->trial.kernel, access->memory, &offset, NULL, bytes) >= 0;
}

/* Lanes side by side that cannot be one wide access to shared memory fall on the same banks. */
static bool banks_conflict(struct chooser *chooser, const struct survey *survey, int axis)
{
    double global = 0, conflicting = 0;
    FOR_EACH_ACCESS (survey, access) {
        if (access->memory->space == SPACE_GLOBAL)
            global += access->weight;
        else if (stride_is_near(access->strides[axis]) &&
                 !can_widen(chooser, access, axis, chooser->costs->usual_lanes))
            conflicting += access->weight;
    }
    return conflicting > global;
}

/* As many neighbours as fill the widest access, if all the near accesses are aligned for it. 0 if they are not. */
static int adjacent_lanes(struct chooser *chooser, const struct survey *survey, int axis)
{
    int64_t wanted = 1, most = WIDEST_ACCESS;
    FOR_EACH_ACCESS (survey, access) {
        int64_t stride = llabs(access->strides[axis]), room = access->writes ? WIDEST_ACCESS : 3 * WIDEST_ACCESS;
        if (!stride_is_near(stride) || (access->memory->space != SPACE_GLOBAL && (access->is_atomic || !access->apart)))
            continue;
        /* These are never wide, so lanes side by side would only take them from their neighbours' sectors. */
        if (access->apart || access->is_atomic)
            return 0;
        wanted = WIDEST_ACCESS / (stride & -stride) > wanted ? WIDEST_ACCESS / (stride & -stride) : wanted;
        while (most > chooser->costs->usual_lanes && most * stride > room)
            most /= 2;
    }
    for (int lanes = (int)(wanted < most ? wanted : most); lanes > 1; lanes /= 2) {
        bool aligned = true;
        FOR_EACH_ACCESS (survey, access)
            if (aligned && stride_is_near(access->strides[axis]) && access->memory->space == SPACE_GLOBAL)
                aligned = can_widen(chooser, access, axis, lanes);
        if (aligned)
            return lanes;
    }
    return wanted == 1;
}

/* How often a thread loads what its neighbour along the axis loads too. */
static double reuse_along(const struct survey *survey, int axis)
{
    double total = 0;
    FOR_EACH_ACCESS (survey, access) {
        bool is_shared = false;
        FOR_EACH_ACCESS (survey, other)
            is_shared |=
                !other->writes && other->memory == access->memory && other->at == access->at + access->strides[axis];
        total += is_shared && !access->writes && !access->apart ? access->weight : 0;
    }
    return total;
}

static bool has_near_access(const struct survey *survey, int axis)
{
    FOR_EACH_ACCESS (survey, access)
        if (stride_is_near(access->strides[axis]) && access->memory->space == SPACE_GLOBAL)
            return true;
    return false;
}

/* The fields of a row, as in position[i, d], become wide stores only if a thread stores them all and loads none.
 * Otherwise they stay narrow, and lanes move each from its neighbour's sector into one of its own. */
static bool scatters_stores(const struct survey *survey, int axis)
{
    FOR_EACH_ACCESS (survey, access) {
        int64_t stride = llabs(access->strides[axis]), size = type_size(access->memory->type);
        if (!access->writes || access->is_atomic || access->memory->space != SPACE_GLOBAL || !stride_is_near(stride) ||
            stride == size)
            continue;
        double stored = 0;
        FOR_EACH_ACCESS (survey, other)
            stored += other->writes && other->memory == access->memory ? other->weight : 0;
        if (access->memory->loads || stored * (double)size < (double)stride)
            return true;
    }
    return false;
}

/* A thread that works through a row of its own finds most of it in the cache, until lanes multiply the rows in use. */
static bool walks_own_rows(const struct survey *survey, int axis)
{
    double far = 0, near = 0;
    FOR_EACH_ACCESS (survey, access)
        if (access->memory->space == SPACE_GLOBAL && access->strides[axis])
            *(stride_is_near(access->strides[axis]) ? &near : &far) += access->weight;
    return far > near && far >= ROW_TRIPS;
}

static bool stores_long_rows(const struct survey *survey, int axis)
{
    double far = 0;
    FOR_EACH_ACCESS (survey, access)
        if (access->memory->space == SPACE_GLOBAL && access->writes && llabs(access->strides[axis]) > SECTOR)
            far += access->weight;
    return far >= ROW_TRIPS;
}

static bool suits(struct chooser *chooser, const struct survey *survey, int64_t full)
{
    const struct mapping *mapping = &chooser->mapping;
    const int64_t *block = chooser->kernel->block;
    int total = mapping->lanes[0] * mapping->lanes[1];
    if (chooser->trial.cooperative &&
        (block[mapping->order[0]] % mapping->lanes[0] || block[mapping->order[1]] % mapping->lanes[1] ||
         (!chooser->always && block[0] * block[1] * block[2] < (int64_t)WARP * total)))
        return false;
    return survey->size * total <= chooser->costs->largest_jammed && chooser_fills(chooser, full * total);
}

/* How often a thread loads the very element that its neighbour along the axis does, and not the one across it. */
static double broadcasts_along(const struct survey *survey, int axis, int across)
{
    double total = 0;
    FOR_EACH_ACCESS (survey, access)
        total +=
            !access->writes && !access->apart && !access->strides[axis] && access->strides[across] ? access->weight : 0;
    return total;
}

static void choose_gpu_lanes(struct chooser *chooser, const struct survey *survey)
{
    struct mapping *mapping = &chooser->mapping;
    int x = mapping->order[0], y = mapping->order[1], *lanes = mapping->lanes;
    bool has_rows = chooser->trial.live[y] && !(chooser->trial.cooperative && chooser->kernel->block[y] == 1);
    bool is_short = !chooser->trial.cooperative &&
                    kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE + x, chooser->always ? 4 : 2 * WARP);
    double reuse = has_rows ? reuse_along(survey, y) : 0;
    /* In a matrix product or a transpose, a square of lanes saves more than a row does. */
    bool is_square =
        has_rows && (broadcasts_along(survey, y, x) >= chooser->costs->usual_lanes || has_near_access(survey, y));
    lanes[0] = is_short || walks_own_rows(survey, x) ? 1
               : banks_conflict(chooser, survey, x)  ? 0
                                                     : adjacent_lanes(chooser, survey, x);
    if (!lanes[0] && !has_rows) {
        mapping->spread[0] = true;
        lanes[0] = chooser->costs->usual_lanes;
    }
    /* A stencil has an edge in every row, whose lanes run one after another. */
    lanes[0] = !lanes[0] ? 1 : reuse && lanes[0] > chooser->costs->usual_lanes ? chooser->costs->usual_lanes : lanes[0];
    if (has_rows && (reuse || lanes[0] < chooser->costs->usual_lanes || is_square))
        lanes[1] = is_square || lanes[0] == 1 ? chooser->costs->usual_lanes : 2;
    /* Neighbouring threads then read neighbouring rows of a shared tile, which lie in different banks. */
    mapping->spread[1] = chooser->trial.cooperative;
    int64_t full =
        reuse + reuse_along(survey, x) >= MANY_TRIPS ? chooser->costs->full_with_reuse : chooser->costs->full;
    while (lanes[0] * lanes[1] > 1 && !suits(chooser, survey, full))
        lanes[lanes[1] > 1 && !(is_square && lanes[0] >= lanes[1])] /= 2;
}

static const char *guess_gpu_lanes(struct chooser *chooser, const struct survey *survey)
{
    const char *reason = why_no_lanes(chooser, survey);
    if (reason)
        return reason;
    if (!chooser->always && survey_is_bound_by_arithmetic(chooser, survey))
        return "arithmetic takes the time, not memory";
    int x = chooser->mapping.order[0], usual = chooser->costs->usual_lanes;
    /* A flat index that the kernel takes apart: the lanes of a row share its other subscripts. */
    if (divide_suits_lanes(&chooser->trial, x, usual) && survey->size * usual <= chooser->costs->largest_jammed &&
        chooser_fills(chooser, (int64_t)chooser->costs->full * usual)) {
        chooser->mapping.lanes[0] = usual;
        chooser->shares_quotients = true;
        return NULL;
    }
    if (!chooser->always && scatters_stores(survey, x))
        return "the stores to a row's fields could not be wide";
    if (!chooser->always && stores_long_rows(survey, x))
        return "each thread stores a row of its own, and more rows would not fit in the cache";
    choose_gpu_lanes(chooser, survey);
    if (mapping_lanes(&chooser->mapping) > 1)
        return NULL;
    return walks_own_rows(survey, x) ? "each thread walks a row of its own, and more rows would not fit in the cache"
                                     : "the device would not stay full, or the accesses are wide already";
}

/* A step from the guess, which changes the second axis first, since the first holds the wide accesses. */
static void vary_gpu_lanes(struct chooser *chooser, const struct survey *survey)
{
    struct mapping *mapping = &chooser->mapping;
    int *lanes = mapping->lanes;
    switch (chooser->recipe.lanes) {
    case LANES_AS_GUESSED:
        break;
    case LANES_NONE:
        lanes[0] = lanes[1] = 1;
        break;
    case LANES_FEWER:
        lanes[lanes[1] > 1] /= mapping_lanes(mapping) > 1 ? 2 : 1;
        break;
    case LANES_MORE:
        if (2 * survey->size * mapping_lanes(mapping) > chooser->costs->largest_jammed)
            break;
        mapping->spread[0] |= lanes[0] == 1;
        lanes[chooser->trial.live[mapping->order[1]] ? 1 : 0] *= 2;
        break;
    }
}

static void choose_lanes(struct chooser *chooser, const struct survey *survey)
{
    struct scheduler *trial = &chooser->trial;
    trial->culprit = whole_kernel;
    const char *reason = guess_gpu_lanes(chooser, survey);
    vary_gpu_lanes(chooser, survey);
    if (reason)
        kernel_explain(chooser->kernel, trial->culprit, trial->cooperative ? "coarsening between barriers" : "lanes",
                       false, "%s", reason);
}

void choose_gpu_block(struct chooser *chooser, int64_t threads)
{
    const struct kernel *kernel = chooser->trial.kernel;
    const struct target *target = kernel->request->target;
    struct mapping *mapping = &chooser->mapping;
    if (chooser->recipe.block_threads)
        threads = chooser->recipe.block_threads;
    while (threads > target->block_threads || threads > target->block_limit[1])
        threads /= 2;
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis];
        bool is_last = axis == 2 || !chooser->trial.live[mapping->order[axis + 1]];
        int64_t block = axis || is_last || threads < WARP ? threads : WARP;
        block = block < target->block_limit[axis] ? block : 1;
        while (!is_last && block > 1 && block * mapping->lanes[axis] >= 2 * kernel_threads(kernel, logical))
            block /= 2;
        mapping->block[axis] = chooser->trial.live[logical] ? block : 1;
        threads /= mapping->block[axis];
    }
}

bool choose_mapping(struct chooser *chooser)
{
    struct kernel *kernel = chooser->kernel;
    struct scheduler *trial = &chooser->trial;
    struct survey survey = survey_kernel(trial);
    choose_order(chooser, &survey);
    chooser_explain_order(chooser);
    chooser_explain_precision(chooser, &survey);
    bool swaps = chooser->mapping.order[0];
    if (trial->is_cpu)
        return choose_cpu_mapping(chooser, &survey);
    choose_lanes(chooser, &survey);
    if (trial->cooperative)
        return swaps || mapping_lanes(&chooser->mapping) > 1;
    choose_gpu_block(chooser, chooser->gathers ? chooser->costs->gathering_threads : chooser->costs->block_threads);
    /* A block of a few threads leaves most of a warp idle. */
    bool reshapes = kernel_prefer(kernel, QUESTION_AT_MOST, FACT_BLOCK, WARP / 4);
    return swaps || reshapes || mapping_lanes(&chooser->mapping) > 1 || chooser->gathers ||
           chooser->recipe.threads == THREADS_MOVE;
}
