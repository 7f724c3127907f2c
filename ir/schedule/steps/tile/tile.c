/* Has a block compute once what several of its logical threads would: a load, or a costly value, that follows a loop's
 * counter and only some of the thread axes. `share` does so only for values that follow none.
 *
 *     for k in range(n):                        for each tile of trips:
 *         s += a[i, k] * b[k, j]       =>           the block fetches a[its i, next tile] and b[next tile, its j]
 *                                                   for k in this tile:
 *                                                       s += shared_a[k, i] * shared_b[k, j]
 *                                                   the block stores what it fetched in shared memory; barrier
 *
 * Every logical thread runs the loop, even one that the source keeps from it, so that lanes need no guards. That is
 * legal where the loop has the same bounds for all, changes only variables, cannot trap, and loads only arrays that the
 * kernel never writes. Each load gets a safe offset, and a thread that did not come to the loop gets its variables
 * back. */
#include "ir/schedule/steps/tile/tile.h"

enum { MOST_TRIPS = 256, MOST_POSITIONS = 1024 };

/* ---- Legality ---- */

static bool has_common_bounds(struct arena *arena, const struct stmt *loop)
{
    bool has = loop_has_direction(loop) && !block_has_loop_jump(&loop->body, STMT_BREAK) && !stmt_escapes(loop);
    return has && value_from_parameters(arena, loop_trips(arena, loop));
}

struct inspection {
    struct kernel *kernel;
    const char *reason;
};

static bool is_unsafe(const struct stmt *stmt, void *state)
{
    struct inspection *inspection = state;
    if (stmt->memory || stmt->kind == STMT_EFFECT)
        inspection->reason = "the loop stores, or has an atomic or a check, that 'promote' has not moved out";
    else if (stmt_is_loop(stmt) && !has_common_bounds(inspection->kernel->arena, stmt))
        inspection->reason = "a loop inside it is not a range that every thread runs alike";
    for (int i = 0; !inspection->reason && i < stmt->count; i++) {
        if (value_may_trap(stmt->operands[i]))
            inspection->reason = "the loop divides by what may be 0, or calls a helper that loops";
        else if (value_has_unsafe_load(inspection->kernel, stmt->operands[i]))
            inspection->reason = "the loop loads an array that is written, empty, reversed, or not of plain numbers";
    }
    return inspection->reason;
}

const char *tile_obstacle(struct scheduler *scheduler, const struct stmt *loop)
{
    const struct block *around = &scheduler->kernel->entry->body;
    if (!has_common_bounds(scheduler->arena, loop))
        return "the loop is not a range that every thread runs alike";
    for (const struct stmt *outer; (outer = stmt_enclosing_loop(around, loop)); around = &outer->body)
        if (!has_common_bounds(scheduler->arena, outer) || block_find(&outer->body, test_is_jump, NULL))
            return "a loop around it has a jump, or bounds that threads may not share";
    struct inspection inspection = {scheduler->kernel, NULL};
    const struct stmt *unsafe = block_find(&loop->body, is_unsafe, &inspection);
    scheduler->culprit = unsafe ? unsafe->position : scheduler->culprit;
    return inspection.reason;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (step->values[1] < 1 || step->values[1] > MOST_TRIPS)
        return arena_format(scheduler->arena, "it takes 1 to %d trips", MOST_TRIPS);
    const char *conflict = together_check(scheduler, step);
    if (conflict)
        return conflict;
    for (int i = 0; i < scheduler->unfinished.count; i++)
        if (scheduler->unfinished.items[i].values[0] == step->values[0])
            return "that line has tiles already";
    return together_check_line(scheduler, step->values[0], tile_obstacle);
}

/* ---- Finishing ---- */

/* A set of axes is worth it if the block has several logical threads for each of its positions. */
static void choose_axes(const struct scheduler *scheduler, const struct step *step, struct tiling *tiling)
{
    const struct mapping *mapping = &scheduler->mapping;
    for (unsigned axes = 0; axes < (step->kind == STEP_SHARE ? 1 : AXIS_SETS); axes++) {
        int64_t counts[2] = {1, 1};
        for (int axis = 0; axis < 3; axis++)
            counts[axes >> mapping->order[axis] & 1] *= mapping->block[axis] * mapping->lanes[axis];
        tiling->is_wanted[axes] = counts[0] > 1 && counts[1] <= MOST_POSITIONS;
    }
}

struct finisher {
    struct scheduler *scheduler;
    struct block start;
    LIST(struct marker) markers;
    const char *refusal;
};

/* Appends to `before` and `after` what undoes the loop for a thread that has not come to it. */
static void keep_variables(struct finisher *finisher, const struct stmt *loop, const struct block *around,
                           struct expr *has_come, struct block *before, struct block *after)
{
    struct scheduler *scheduler = finisher->scheduler;
    struct arena *arena = scheduler->arena;
    struct loop_view view = loop_view_of(scheduler->kernel, loop);
    for (int i = 0; i < view.variable_count; i++) {
        struct variable *variable = scheduler->kernel->variables.items[i];
        if (!view.is_assigned[i] || !variable_is_assignable(variable) || variable->definition ||
            variable_is_local_to(variable, around))
            continue;
        struct expr *now = expr_variable(arena, variable);
        struct expr *kept = together_name(scheduler, before, arena_format(arena, "%s.kept", variable->name), now);
        block_assign(arena, after, loop->position, variable, expr_select(arena, has_come, now, kept));
    }
}

static void tile_loop(struct finisher *finisher, const struct stmt *loop, const struct block *around,
                      struct block *arrival)
{
    struct scheduler *scheduler = finisher->scheduler;
    struct arena *arena = scheduler->arena;
    const struct step *step = together_step_for(scheduler, loop);
    struct tiling tiling = {0};
    choose_axes(scheduler, step, &tiling);
    tiling_find(scheduler->kernel, loop, &tiling);
    struct expr *no = expr_boolean(arena, false),
                *has_come = together_name(scheduler, &finisher->start, "has_come", no);
    block_assign(arena, arrival, loop->position, has_come->variable, expr_boolean(arena, true));
    /* A local array is one for all lanes, so this says whether any has come. */
    struct memory *any = ir_memory(scheduler->kernel, "any_has_come", SPACE_PRIVATE, KRN_INT32, 1);
    struct expr *zero = expr_int64(arena, 0), *none = expr_zero(arena, KRN_INT32);
    block_store(arena, &finisher->start, loop->position, any, zero, none);
    block_store(arena, arrival, loop->position, any, zero, expr_integer(arena, KRN_INT32, 1));
    struct marker marker = {together_marker(scheduler, arrival), {0}};
    struct expr *vote = expr_cast(arena, KRN_BOOL, expr_load(arena, any, KRN_INT32, 0, zero));
    struct variable *comers = ir_variable(scheduler->kernel, "comers", KRN_INT32, VARIABLE_NAMED);
    block_effect(arena, &marker.code, loop->position, EFFECT_BARRIER_COUNT, 1, &vote)->variable = comers;
    schedule_remark(
        arena, marker.code.last,
        "The whole block runs the loop on line %d, in tiles of %d trips, if any of its threads comes to it.",
        position_origin(loop->position).line, step->values[1]);
    struct block *code =
        &block_if(arena, &marker.code, loop->position, expr_cast(arena, KRN_BOOL, expr_variable(arena, comers)))->body;
    struct block after = {0};
    keep_variables(finisher, loop, around, has_come, code, &after);
    const char *refusal = tiling.values.count ? tiling_build(scheduler, code, &tiling, step->values[1])
                                              : "the loop has no load or costly value that the block's threads share";
    block_splice(code, after);
    block_assign(arena, code, loop->position, has_come->variable, no);
    block_store(arena, code, loop->position, any, zero, none);
    PUSH(arena, finisher->markers, marker);
    kernel_explain(scheduler->kernel, loop->position, step->kind == STEP_SHARE ? "sharing" : "tiling", true,
                   "a block computes %d of a trip's values once, in tiles of %d", tiling.values.count, step->values[1]);
    if (refusal) {
        finisher->refusal = refusal;
        scheduler->culprit = loop->position;
    }
}

static void tile_block(struct finisher *finisher, const struct block *block)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct block arrival = {0};
        if (together_step_for(finisher->scheduler, stmt)) {
            tile_loop(finisher, stmt, block, &arrival);
            stmt_replace(stmt, arrival);
        }
        tile_block(finisher, &stmt->body);
        tile_block(finisher, &stmt->otherwise);
    }
}

static const char *finish(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    struct finisher finisher = {.scheduler = scheduler};
    const char *too_many = together_loops_over_blocks(scheduler);
    if (too_many)
        return too_many;
    tile_block(&finisher, &kernel->entry->body);
    if (finisher.refusal)
        return finisher.refusal;
    together_lift(scheduler);
    /* The threads that sit a trip out would fetch with a counter that has stopped. */
    if (together_has_vote(scheduler))
        return "the threads may not agree on the trips of a loop around it";
    for (int i = 0; i < finisher.markers.count; i++)
        stmt_replace(finisher.markers.items[i].barrier, finisher.markers.items[i].code);
    block_splice(&finisher.start, kernel->entry->body);
    kernel->entry->body = finisher.start;
    clean_up(kernel);
    return NULL;
}

const struct step_class tile_step = {.name = "tile",
                                     .example = "tile(line 12,8)",
                                     .values = {VALUE_LINE, VALUE_NUMBER},
                                     .moves_threads = true,
                                     .needs_ranges = true,
                                     .check = check,
                                     .apply = together_defer,
                                     .finish = finish};

const struct step_class share_step = {.name = "share",
                                      .example = "share(line 12,64)",
                                      .values = {VALUE_LINE, VALUE_NUMBER},
                                      .moves_threads = true,
                                      .needs_ranges = true,
                                      .check = check,
                                      .apply = together_defer,
                                      .finish = finish};
