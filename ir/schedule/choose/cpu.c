/* Guesses a CPU's lanes and block. Vectors run along the first axis unless gathering their elements would cost more
 * than they save. A thread with a long loop then takes several, which share its loads and hide each other's latency. */
#include <stdlib.h>

#include "ir/schedule/choose/chooser.h"

static const struct position whole_kernel;

static bool has_loop(const struct chooser *chooser)
{
    return block_find(&chooser->trial.kernel->entry->body, test_is_loop, NULL);
}

/* The threads are counted in two coarse steps, since each answer may cost a variant. */
bool cpu_loops_long(struct chooser *chooser)
{
    enum { SOME_THREADS = 128, FEW_THREADS = VECTOR_WIDTH / 2 };
    if (chooser->trial.cooperative || !has_loop(chooser) || !chooser_fills(chooser, FEW_THREADS))
        return false;
    int trips = chooser->costs->worth_looping / (chooser_fills(chooser, SOME_THREADS) ? SOME_THREADS : FEW_THREADS);
    struct survey survey = survey_kernel(&chooser->trial);
    for (int i = 0; i < survey.loops.count; i++) {
        const struct surveyed_loop *loop = &survey.loops.items[i];
        if (chooser_loop_is_long(chooser, loop, (int)(trips / loop->weight) + 1))
            return true;
    }
    return false;
}

/* ---- Whether to take vectors ---- */

static bool differs(const struct expr *expr, void *varying)
{
    return varying_expr(varying, expr);
}

static bool is_slow_function(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr_has_domain(expr) || expr->kind == EXPR_CALL;
}

static bool is_gathered(const struct footprint *access, int axis)
{
    return llabs(access->strides[axis]) > type_size(access->memory->type);
}

static bool goes_in_turn(const struct stmt *stmt, void *varying)
{
    return stmt_is_atomic(stmt) && !vectors_share_atomic(varying, stmt);
}

static bool takes_ticket(const struct stmt *stmt, void *varying)
{
    return stmt->variable && vectors_share_atomic(varying, stmt);
}

static bool has_stmt(struct chooser *chooser, stmt_test *test, int axis)
{
    struct scheduler *trial = &chooser->trial;
    struct varying varying;
    vectors_find_varying(trial->kernel, &trial->kernel->entry->body, &trial->lanes, axis, &varying);
    return block_find(&trial->kernel->entry->body, test, &varying);
}

static bool indexes_local_array(const struct expr *expr, void *varying)
{
    return expr->kind == EXPR_LOAD && expr->memory->space == SPACE_PRIVATE && varying_expr(varying, expr->operands[0]);
}

static bool loops_over_local_array(const struct stmt *stmt, void *varying)
{
    return stmt_is_loop(stmt) && block_find_expr(&stmt->body, indexes_local_array, varying);
}

/* Whether the lanes have rows of their own: by their index, or by bounds that come from data. */
static bool walks_own_row(const struct chooser *chooser, struct varying *varying, const struct footprint *access,
                          const struct stmt *loop)
{
    const struct expr *index = chooser->trial.lanes.index[chooser->mapping.order[0]];
    struct polynomial place;
    if (polynomial_of(access->offset, false, &place) && polynomial_mentions(&place, index))
        return true;
    if (loop->kind != STMT_RANGE || !varying_expr(varying, loop->operands[0]))
        return false;
    if (!polynomial_of(loop->operands[0], false, &place))
        return true;
    polynomial_take(&place, index);
    return polynomial_find(&place, differs, varying);
}

/* The work of the innermost loops that a thread runs faster alone: those in which vectors would gather rows that cannot
 * go through tiles, and those that the driver makes vectors of, along the row. */
static double work_better_alone(struct chooser *chooser, const struct survey *survey, int axis)
{
    struct scheduler *trial = &chooser->trial;
    struct varying varying;
    vectors_find_varying(trial->kernel, &trial->kernel->entry->body, &trial->lanes, axis, &varying);
    double total = 0;
    for (int i = 0; i < survey->loops.count; i++) {
        const struct surveyed_loop *loop = &survey->loops.items[i];
        const struct stmt *stmt = loop->stmt;
        bool counts_up = stmt->kind == STMT_RANGE && expr_is_value(stmt->operands[2], 1), is_dense = counts_up;
        double walked = 0, stored = 0;
        for (int at = loop->first_footprint; loop->loop_end == i + 1 && at < loop->footprint_end; at++) {
            const struct footprint *access = &survey->footprints.items[at];
            bool walks = is_gathered(access, axis) && walks_own_row(chooser, &varying, access, stmt);
            walked += walks ? access->weight : 0;
            stored += walks && access->writes ? access->weight : 0;
            int64_t stride = is_dense ? survey_trip_stride(trial->arena, access, stmt) : 0;
            is_dense &=
                !access->is_atomic && (stride == type_size(access->memory->type) || (!stride && !access->writes));
        }
        bool is_gathering = (stmt->diverges || !counts_up) && loop->work < walked * chooser->costs->work_per_gather;
        bool is_drivers = is_dense && stored && loop->trips >= 2 * VECTOR_WIDTH &&
                          !block_find_expr(&stmt->body, is_slow_function, NULL) &&
                          !dependence_between_trips(trial->kernel, stmt);
        total += is_gathering || is_drivers ? loop->work + walked : 0;
    }
    return total;
}

static const char *why_vectors_lose(struct chooser *chooser, const struct survey *survey, int axis)
{
    double atomics = 0;
    FOR_EACH_ACCESS (survey, access)
        atomics += access->is_atomic ? access->weight : 0;
    if (survey->work < atomics * chooser->costs->work_per_atomic && has_stmt(chooser, goes_in_turn, axis))
        return "the atomics take the time, and go one lane at a time";
    if (has_stmt(chooser, loops_over_local_array, axis))
        return "each lane would go to another element of its local array";
    return work_better_alone(chooser, survey, axis) > 0.75 * survey->work
               ? "each thread walks a row, which it does faster alone"
               : NULL;
}

/* ---- How many ---- */

/* How often a thread loads the element that its neighbour along `axis` does, and not the one across. Only a long loop's
 * loads count, and those that a vector would gather. */
static double shared_along(const struct chooser *chooser, const struct survey *survey, int axis, int across)
{
    double total = 0;
    FOR_EACH_ACCESS (survey, access)
        if (!access->writes && !access->strides[axis] && (axis == across || access->strides[across]) &&
            (access->weight >= chooser->costs->long_loop || is_gathered(access, across)))
            total += access->weight;
    return total;
}

static bool is_copied_loop(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_loop(stmt) && stmt->diverges;
}

/* Whether the copies for lanes along this axis would run each loop together. */
static bool share_loops(struct chooser *chooser, int axis)
{
    struct kernel *trial = chooser->trial.kernel;
    struct lanes lanes = chooser->trial.lanes;
    for (int each = 0; each < 3; each++)
        lanes.count[each] = each == axis ? 2 : 1;
    lanes_find_varying(trial, &trial->entry->body, &lanes, &(struct varying){0});
    return !block_find(&trial->entry->body, is_copied_loop, NULL);
}

/* A loop that does little with what all lanes load waits for its own last result. One that streams rows would only gain
 * more streams than a processor can follow. */
static bool waits_for_itself(const struct chooser *chooser, const struct survey *survey, int axis)
{
    double own = 0, shared = shared_along(chooser, survey, axis, axis);
    FOR_EACH_ACCESS (survey, access)
        own += access->strides[axis] && !access->apart ? access->weight : 0;
    return shared > 4 * own && survey->work < 8 * shared;
}

/* The physical axis whose neighbours share the most, or 0. Even where they share only what a vector's lanes do, more
 * rows keep more sums going. */
static int best_second_axis(struct chooser *chooser, const struct survey *survey)
{
    int x = chooser->mapping.order[0], best = 0;
    double most = chooser->costs->usual_lanes;
    for (int place = 1; place < 3; place++) {
        int axis = chooser->mapping.order[place];
        double shared = 2 * shared_along(chooser, survey, axis, x) + shared_along(chooser, survey, x, x);
        if (chooser->trial.live[axis] && shared > most && share_loops(chooser, axis) &&
            !kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE + axis,
                           (int64_t)2 * chooser->costs->usual_lanes)) {
            most = shared;
            best = place;
        }
    }
    return best;
}

/* More rows share more, but only a small float32 body leaves them registers, and only a long axis hides their edge. */
static int rows_along(struct chooser *chooser, const struct survey *survey, int axis)
{
    const struct costs *costs = chooser->costs;
    bool has_room = !survey->float64_work && 4 * survey->size * costs->most_rows <= costs->largest_tiled;
    return has_room &&
                   !kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE + axis, (int64_t)40 * costs->most_rows)
               ? costs->most_rows
               : costs->usual_lanes;
}

static void add_vectors(struct chooser *chooser, const struct survey *survey)
{
    const struct costs *costs = chooser->costs;
    if (chooser->recipe.lanes == LANES_FEWER || lanes_check_body(&chooser->trial) ||
        block_find_expr(&chooser->trial.kernel->entry->body, is_slow_function, NULL))
        return;
    int place = best_second_axis(chooser, survey);
    int x = chooser->mapping.order[0], vectors = place ? rows_along(chooser, survey, chooser->mapping.order[place]) : 1;
    if (!place && waits_for_itself(chooser, survey, x) && share_loops(chooser, x))
        vectors = 2;
    if (!place && has_stmt(chooser, takes_ticket, x) && share_loops(chooser, x))
        vectors = costs->ticket_lanes;
    while (vectors > 1 && (survey->size * vectors > costs->largest_tiled ||
                           !chooser_fills(chooser, (int64_t)VECTOR_WIDTH * vectors * costs->blocks_per_unit)))
        vectors /= 2;
    chooser->mapping.lanes[place] *= vectors;
}

/* Returns why there are none, or NULL. */
static const char *choose_lanes(struct chooser *chooser, const struct survey *survey)
{
    struct mapping *mapping = &chooser->mapping;
    int x = mapping->order[0];
    if (chooser->trial.cooperative)
        return "the driver vectorises a block's threads itself";
    if (chooser->recipe.lanes == LANES_NONE)
        return "the driver would take too long to compile them";
    int64_t shortest = chooser->always ? 2 : has_loop(chooser) ? VECTOR_WIDTH / 2 : 2 * VECTOR_WIDTH + 1;
    if (kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_SIZE + x, shortest - 1))
        return "the axis is short";
    const char *reason = why_vectors_lose(chooser, survey, x);
    if (reason && chooser->gathers && survey->size * VECTOR_WIDTH <= chooser->costs->largest_tiled &&
        !has_loop(chooser) && !why_no_lanes(chooser, survey)) {
        /* Copies of a statement still share their guards. */
        mapping->lanes[0] = VECTOR_WIDTH;
        return NULL;
    }
    if (!reason || chooser->always)
        reason = vectors_step.check(&chooser->trial, &(struct step){STEP_VECTORS, {x, 1}, NULL});
    if (reason || survey->size > chooser->costs->largest_jammed)
        return reason ? reason : "the kernel is large";
    mapping->vectors = true;
    mapping->lanes[0] = VECTOR_WIDTH;
    add_vectors(chooser, survey);
    return NULL;
}

/* ---- The block ---- */

static int64_t block_threads(struct chooser *chooser)
{
    const struct kernel *kernel = chooser->kernel;
    const struct target *target = kernel->request->target;
    const struct costs *costs = chooser->costs;
    int64_t threads = chooser->gathers    ? costs->gathering_threads
                      : has_loop(chooser) ? costs->looping_threads
                                          : costs->block_threads;
    /* A block shares one stack. And threads that loop may be few, though each core needs several blocks. */
    if (kernel->plan.rules.private_bytes > 1024 ||
        (has_loop(chooser) &&
         !chooser_fills(chooser, threads * mapping_lanes(&chooser->mapping) * costs->blocks_per_unit)))
        threads = 1;
    while (threads > target->block_threads || threads > target->block_limit[1])
        threads /= 2;
    return threads;
}

/* As much of a row as there is, and the rest of the threads along the next axes. Where a second axis has lanes, the
 * block runs along that alone, so that what they share stays in the cache from one thread to the next. */
static void choose_block(struct chooser *chooser)
{
    const struct kernel *kernel = chooser->kernel;
    struct mapping *mapping = &chooser->mapping;
    int64_t threads = block_threads(chooser);
    int sharing = mapping->lanes[1] > 1 ? 1 : mapping->lanes[2] > 1 ? 2 : 0;
    for (int axis = 0; axis < 3; axis++) {
        int logical = mapping->order[axis];
        bool is_last = axis == 2 || !chooser->trial.live[mapping->order[axis + 1]];
        int64_t block = threads < kernel->request->target->block_limit[axis] && axis >= sharing ? threads : 1;
        while (!is_last && block > 1 && block * mapping->lanes[axis] >= 2 * kernel->facts[FACT_SIZE + logical])
            block /= 2;
        mapping->block[axis] = chooser->trial.live[logical] ? block : 1;
        threads /= mapping->block[axis];
    }
}

/* Each resident block ends with an atomic for every element of its copies, which costs as much as many threads do. */
static void thin_resident_blocks(struct chooser *chooser)
{
    int *resident = &chooser->mapping.resident;
    int64_t threads_for_each = chooser->trial.gathered_bytes * chooser->costs->threads_per_gathered_byte;
    while (*resident > 1 && !chooser_fills(chooser, *resident * threads_for_each))
        *resident /= 2;
}

bool choose_cpu_mapping(struct chooser *chooser, const struct survey *survey)
{
    struct scheduler *trial = &chooser->trial;
    bool swaps = chooser->mapping.order[0] != 0;
    trial->culprit = whole_kernel;
    const char *reason = choose_lanes(chooser, survey);
    if (reason)
        kernel_explain(chooser->kernel, trial->culprit, trial->cooperative ? "coarsening between barriers" : "lanes",
                       false, "%s", reason);
    if (trial->cooperative)
        return swaps;
    choose_block(chooser);
    thin_resident_blocks(chooser);
    /* The driver pays for each block that it starts. */
    bool reshapes = kernel_prefer(chooser->kernel, QUESTION_AT_MOST, FACT_BLOCK, WARP / 4);
    return swaps || reshapes || mapping_lanes(&chooser->mapping) > 1 || chooser->gathers ||
           chooser->recipe.threads == THREADS_MOVE;
}
