/* The cost model. Its choices affect only speed. */
#include <stdlib.h>

#include "ir/remap/remap.h"

enum {
    SECTOR = 32, /* bytes that memory moves at once, however few are wanted */
    BLOCK_THREADS = 128,
    GATHERING_THREADS = 256,
    USUAL_LANES = 4,
    LARGEST_JAMMED = 5000, /* nodes; beyond this, registers spill and compiling takes long */
    FULL = 1024,           /* threads on each compute unit that keep memory busy */
    FULL_WITH_REUSE = 512,
    MANY_TRIPS = 32,
    WORK_PER_BYTE = 25, /* instructions, beyond which no access is worth saving */
    CPU_BLOCK = 64
};

#define FOR_EACH_ACCESS(survey, each) \
    for (const struct access *each = (survey)->accesses.items; \
         (each) && (each) < (survey)->accesses.items + (survey)->accesses.count; (each)++)

static const struct position whole_kernel;

static bool is_near(int64_t stride)
{
    return stride && llabs(stride) <= SECTOR;
}

/* Bytes moved for each thread if this axis runs fastest. */
static double traffic_along(const struct survey *survey, int axis)
{
    double total = 0;
    FOR_EACH_ACCESS (survey, access) {
        int64_t stride = llabs(access->strides[axis]);
        total += access->weight * (access->writes ? 2 : 1) * (!stride ? 1 : stride < SECTOR ? (double)stride : SECTOR);
    }
    return total;
}

/* An axis moves ahead of the user's order only for a clear gain. */
static bool choose_order(struct remapper *remapper, const struct survey *survey)
{
    int *order = remapper->schedule.order;
    double traffic[3];
    for (int axis = 0; axis < 3; axis++) {
        bool is_usable = remapper->live[axis] && !(remapper->cooperative && remapper->kernel->block[axis] == 1);
        traffic[axis] = is_usable ? traffic_along(survey, axis) : 1e30;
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
    if (remapper->live[order[2]] && traffic[order[2]] <= traffic[order[1]] && reach[order[2]] < reach[order[1]] &&
        order[0]) {
        int nearer = order[2];
        order[2] = order[1];
        order[1] = nearer;
    }
    return order[0] != 0;
}

static const char *why_no_lanes(const struct survey *survey, struct position *position)
{
    const struct stmt *culprit = survey->obstacle ? survey->obstacle : survey->uneven_loop;
    *position = culprit ? culprit->position : whole_kernel;
    if (survey->obstacle)
        return "each thread has a local array, a vote or a barrier of its own";
    if (survey->uneven_loop)
        return "neighbouring threads may not run this loop alike";
    return 2 * survey->size > LARGEST_JAMMED ? "the kernel is large" : NULL;
}

static bool is_bound_by_arithmetic(const struct survey *survey)
{
    double bytes = 0;
    FOR_EACH_ACCESS (survey, access)
        bytes += access->weight * type_size(access->memory->type);
    return survey->work > WORK_PER_BYTE * bytes;
}

static bool can_widen(struct remapper *remapper, const struct access *access, int axis, int lanes)
{
    struct polynomial offset;
    int64_t size = type_size(access->memory->type), span = llabs(access->strides[axis]) * lanes;
    if (!polynomial_of(access->offset, false, &offset) ||
        polynomial_take(&offset, remapper->lanes.index[axis]) * size != access->strides[axis])
        return false;
    /* What a loop adds is left to combine_accesses, which knows the loop. */
    for (int i = offset.count - 1; i >= 0; i--)
        if (offset.terms[i].degree == 1 && offset.terms[i].atoms[0]->kind == EXPR_VARIABLE &&
            offset.terms[i].atoms[0]->variable->role == VARIABLE_COUNTER)
            polynomial_take(&offset, offset.terms[i].atoms[0]);
    int bytes = (span & -span) < WIDEST_ACCESS ? (int)(span & -span) : WIDEST_ACCESS;
    return bytes >= 4 && alignment_residue(remapper->kernel, access->memory, &offset, NULL, bytes) >= 0;
}

/* Lanes side by side that cannot be one wide access to shared memory fall on the same banks. */
static bool banks_conflict(struct remapper *remapper, const struct survey *survey, int axis)
{
    double global = 0, conflicting = 0;
    FOR_EACH_ACCESS (survey, access) {
        if (access->memory->space == SPACE_GLOBAL)
            global += access->weight;
        else if (is_near(access->strides[axis]) && !can_widen(remapper, access, axis, USUAL_LANES))
            conflicting += access->weight;
    }
    return conflicting > global;
}

/* As many neighbours as fill the widest access, if all the near accesses are aligned for it. 0 if they are not. */
static int adjacent_lanes(struct remapper *remapper, const struct survey *survey, int axis)
{
    int64_t wanted = 1, most = WIDEST_ACCESS;
    FOR_EACH_ACCESS (survey, access) {
        int64_t stride = llabs(access->strides[axis]), room = access->writes ? WIDEST_ACCESS : 3 * WIDEST_ACCESS;
        if (!is_near(stride) || access->is_atomic || (access->memory->space != SPACE_GLOBAL && !access->apart))
            continue;
        if (access->apart)
            return 0;
        wanted = WIDEST_ACCESS / (stride & -stride) > wanted ? WIDEST_ACCESS / (stride & -stride) : wanted;
        while (most > USUAL_LANES && most * stride > room)
            most /= 2;
    }
    for (int lanes = (int)(wanted < most ? wanted : most); lanes > 1; lanes /= 2) {
        bool aligned = true;
        FOR_EACH_ACCESS (survey, access)
            if (aligned && is_near(access->strides[axis]) && !access->is_atomic &&
                access->memory->space == SPACE_GLOBAL)
                aligned = can_widen(remapper, access, axis, lanes);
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
        if (is_near(access->strides[axis]) && access->memory->space == SPACE_GLOBAL)
            return true;
    return false;
}

static bool suits(struct remapper *remapper, const struct survey *survey, int64_t full)
{
    const struct schedule *schedule = &remapper->schedule;
    const int64_t *block = remapper->kernel->block;
    int total = schedule->lanes[0] * schedule->lanes[1];
    if (remapper->cooperative &&
        (block[schedule->order[0]] % schedule->lanes[0] || block[schedule->order[1]] % schedule->lanes[1] ||
         (!remapper->always && block[0] * block[1] * block[2] < (int64_t)WARP * total)))
        return false;
    return survey->size * total <= LARGEST_JAMMED && remap_fills(remapper, full * total);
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

static void choose_gpu_lanes(struct remapper *remapper, const struct survey *survey)
{
    struct schedule *schedule = &remapper->schedule;
    int x = schedule->order[0], y = schedule->order[1], *lanes = schedule->lanes;
    bool has_rows = remapper->live[y] && !(remapper->cooperative && remapper->kernel->block[y] == 1);
    bool is_short = !remapper->cooperative &&
                    kernel_ask(remapper->kernel, QUESTION_AT_MOST, FACT_SIZE + x, remapper->always ? 4 : 2 * WARP);
    double reuse = has_rows ? reuse_along(survey, y) : 0;
    /* In a matrix product or a transpose, a square of lanes saves more than a row does. */
    bool is_square = has_rows && (broadcasts_along(survey, y, x) >= USUAL_LANES || has_near_access(survey, y));
    lanes[0] = is_short ? 1 : banks_conflict(remapper, survey, x) ? 0 : adjacent_lanes(remapper, survey, x);
    if (!lanes[0] && !has_rows) {
        schedule->spread[0] = true;
        lanes[0] = USUAL_LANES;
    }
    /* A stencil has an edge in every row, whose lanes run one after another. */
    lanes[0] = !lanes[0] ? 1 : reuse && lanes[0] > USUAL_LANES ? USUAL_LANES : lanes[0];
    if (has_rows && (reuse || lanes[0] < USUAL_LANES || is_square))
        lanes[1] = is_square || lanes[0] == 1 ? USUAL_LANES : 2;
    /* Neighbouring threads then read neighbouring rows of a shared tile, which lie in different banks. */
    schedule->spread[1] = remapper->cooperative;
    int64_t full = reuse + reuse_along(survey, x) >= MANY_TRIPS ? FULL_WITH_REUSE : FULL;
    while (lanes[0] * lanes[1] > 1 && !suits(remapper, survey, full))
        lanes[lanes[1] > 1 && !(is_square && lanes[0] >= lanes[1])] /= 2;
}

static const char *describe_lanes(const struct remapper *remapper)
{
    const struct schedule *schedule = &remapper->schedule;
    struct text text = {.arena = remapper->arena};
    for (int axis = 0; axis < 2; axis++)
        if (schedule->lanes[axis] > 1)
            text_format(&text, "%s %d %s along %c", text.length ? " by" : "each thread runs", schedule->lanes[axis],
                        schedule->vectors        ? "vector lanes"
                        : schedule->spread[axis] ? "evenly spaced threads"
                                                 : "neighbours",
                        'x' + schedule->order[axis]);
    return text_string(&text);
}

/* Returns why there are none, or NULL. */
static const char *choose_cpu_lanes(struct remapper *remapper, const struct survey *survey, struct position *position)
{
    struct schedule *schedule = &remapper->schedule;
    int x = schedule->order[0];
    if (remapper->cooperative)
        return "the driver vectorises a block's threads itself";
    if (remapper->effort == EFFORT_NO_LANES)
        return "the driver would take too long to compile them";
    if (kernel_ask(remapper->kernel, QUESTION_AT_MOST, FACT_SIZE + x, remapper->always ? 1 : 2 * VECTOR_WIDTH))
        return "the axis is short";
    if (remapper->targets.count) {
        /* Atomics have no vector form, but copies of a statement still share their guards. */
        const char *reason = why_no_lanes(survey, position);
        schedule->lanes[0] = reason ? 1 : survey->size * VECTOR_WIDTH <= LARGEST_JAMMED ? VECTOR_WIDTH : 2;
        return reason;
    }
    struct lanes along_x = remapper->lanes;
    for (int axis = 0; axis < 3; axis++)
        along_x.count[axis] = axis == x ? VECTOR_WIDTH : 1;
    const struct stmt *obstacle = vectors_obstacle(remapper->kernel, &remapper->kernel->entry->body, &along_x);
    if (obstacle) {
        *position = obstacle->position;
        return "this has no vector form";
    }
    if (survey->size > LARGEST_JAMMED)
        return "the kernel is large";
    schedule->vectors = true;
    schedule->lanes[0] = VECTOR_WIDTH;
    return NULL;
}

static void choose_lanes(struct remapper *remapper, const struct survey *survey)
{
    struct kernel *kernel = remapper->kernel;
    const struct schedule *schedule = &remapper->schedule;
    struct position position = whole_kernel;
    const char *reason = NULL;
    if (remapper->is_cpu) {
        reason = choose_cpu_lanes(remapper, survey, &position);
    } else if (!(reason = why_no_lanes(survey, &position)) && !remapper->always && is_bound_by_arithmetic(survey)) {
        reason = "arithmetic takes the time, not memory";
    } else if (!reason) {
        choose_gpu_lanes(remapper, survey);
        if (schedule->lanes[0] * schedule->lanes[1] == 1)
            reason = "the device would not stay full, or the accesses are wide already";
    }
    kernel_explain(kernel, position, remapper->cooperative ? "coarsening between barriers" : "lanes", !reason, "%s",
                   reason ? reason : describe_lanes(remapper));
}

/* A warp's width along x, and the rest of the threads along the next axes. */
static void choose_block(struct remapper *remapper)
{
    struct kernel *kernel = remapper->kernel;
    const struct target *target = kernel->request->target;
    struct schedule *schedule = &remapper->schedule;
    int64_t threads = remapper->is_cpu ? CPU_BLOCK : remapper->targets.count ? GATHERING_THREADS : BLOCK_THREADS;
    if (remapper->is_cpu && (remapper->targets.count || kernel->plan.rules.private_bytes > 1024))
        threads = 1;
    while (threads > target->block_threads || threads > target->block_limit[1])
        threads /= 2;
    for (int axis = 0; axis < 3; axis++) {
        int logical = schedule->order[axis];
        bool is_last = axis == 2 || !remapper->live[schedule->order[axis + 1]];
        int64_t block = axis || is_last || remapper->is_cpu || threads < WARP ? threads : WARP;
        block = block < target->block_limit[axis] ? block : 1;
        while (!is_last && block > 1 && block * schedule->lanes[axis] >= 2 * kernel->facts[FACT_SIZE + logical])
            block /= 2;
        schedule->block[axis] = remapper->cooperative     ? kernel->block[logical] / schedule->lanes[axis]
                                : remapper->live[logical] ? block
                                                          : 1;
        threads /= remapper->cooperative ? 1 : schedule->block[axis];
    }
}

/* Blocks loop where they gather atomics, or where there would be more than the device can launch. */
static bool choose_grid(struct remapper *remapper)
{
    const struct target *target = remapper->kernel->request->target;
    struct schedule *schedule = &remapper->schedule;
    int64_t resident = (int64_t)target->compute_units * remapper->resident;
    if (schedule->block[0] * schedule->block[1] * schedule->block[2] > target_stated_threads(target))
        return false;
    for (int axis = 0; axis < 3 && remapper->live[schedule->order[axis]]; axis++) {
        bool is_last = axis == 2 || !remapper->live[schedule->order[axis + 1]];
        int64_t reach = target->grid_limit[axis] * schedule->block[axis] * schedule->lanes[axis];
        if (remapper->targets.count) {
            schedule->most[axis] = is_last || resident < BLOCKS_PER_UNIT ? resident : BLOCKS_PER_UNIT;
            resident /= schedule->most[axis];
        } else if (reach < SMALL_LIMIT &&
                   !kernel_ask(remapper->kernel, QUESTION_AT_MOST, FACT_SIZE + schedule->order[axis], reach)) {
            schedule->most[axis] = target->grid_limit[axis];
        }
        if (remapper->cooperative && (schedule->most[axis] || schedule->block[axis] > target->block_limit[axis]))
            return false;
    }
    return true;
}

bool schedule_choose(struct remapper *remapper, const struct survey *survey)
{
    struct schedule *schedule = &remapper->schedule;
    *schedule = (struct schedule){.lanes = {1, 1, 1}};
    int reasons = remapper->kernel->explanations.count;
    bool swaps = choose_order(remapper, survey);
    if (swaps)
        kernel_explain(remapper->kernel, whole_kernel, "axis swap", true,
                       "%c walks contiguous memory, so it runs fastest", 'x' + schedule->order[0]);
    else if (remapper->live[1] || remapper->live[2])
        kernel_explain(remapper->kernel, whole_kernel, "axis swap", false, "no axis walks memory better than x");
    choose_lanes(remapper, survey);
    /* A block of a few threads leaves most of a warp idle. */
    bool reshapes = !remapper->cooperative && kernel_ask(remapper->kernel, QUESTION_AT_MOST, FACT_BLOCK, WARP / 4);
    if (!swaps && !reshapes && schedule->lanes[0] * schedule->lanes[1] == 1 && !remapper->targets.count)
        return false;
    choose_block(remapper);
    if (choose_grid(remapper))
        return true;
    remapper->kernel->explanations.count = reasons;
    kernel_explain(remapper->kernel, whole_kernel, "remapping", false,
                   "the swapped launch would be beyond the device's limits");
    return false;
}
