/* Emulates warp operations under any control flow. OpenCL has only a barrier that the whole block must reach, so the
 * kernel becomes a loop with the only barriers in it, and each thread keeps its own place in the body.
 *
 *                                          while some thread can go on:
 *     a = before()                             if goes:
 *     if a > 0:                                    run the body from `resume` to the next stop, or to its end
 *         b = shfl_sync(mask, a, 0)    =>          requests[thread], values[thread] = what it waits for, and offers
 *         after(b)                             barrier()
 *                                              lane 0 of each warp finds the lanes whose wait is over
 *                                              barrier()
 *                                              those take their results, and thread 0 sums up the warps
 *                                              barrier()
 *
 * A stop is a place where a thread may have to wait, and a request says what for:
 *
 * - At a warp operation, until each lane of its mask has returned, or is at an operation of the same kind with the same
 *   mask. That is CUDA's rule, under which lanes may meet from different branches.
 * - At a barrier, until every thread of the block has returned or is at one.
 * - At a meeting, until the rest of its warp can go no further. The lanes at the earliest meeting in the text then go
 *   on, so lanes that a branch has parted come together again, as on a GPU. `activemask` is a meeting, and so is the
 *   end of each trip of a loop around one.
 * - At a pause, not at all. A loop that may spin until another thread acts has one, so that the other gets its turn.
 *
 * If threads are left and none can go on, CUDA would hang. Here the launch fails, at the line of a warp operation. */
#include "ir/analysis/visibility.h"
#include "ir/passes/warps/warps.h"
#include "ir/reentry.h"

/* A request has one of these kinds in its upper word, and a mask in its lower one. */
enum {
    KIND_GONE,
    KIND_PAUSE,
    KIND_BARRIER,
    KIND_OPERATION,                                      /* plus the warp operation */
    KIND_MEETING = KIND_OPERATION + WARP_OPERATION_COUNT /* plus its number in the text */
};

/* What the block does after a turn. The loop ends at the last two. */
enum outcome { OUTCOME_WARPS_GO_ON, OUTCOME_BARRIER, OUTCOME_FINISHED, OUTCOME_STUCK };

/* The sets of lanes that each warp's lane 0 works out in a turn. */
enum set { SET_ALIVE, SET_READY, SET_VOTED, SET_PARKED, SET_MET, SET_COUNT };

static const char *const set_names[SET_COUNT] = {"alive", "ready", "voted", "parked", "met"};

struct stop {
    int kind;
    const struct stmt *effect; /* NULL for one that this pass has added */
};

struct turns {
    struct warps *warps;
    struct arena *arena;
    struct reentry reentry;
    LIST(struct stop) stops; /* one for each of its sites */
    int meetings, turn_label, body_label;
    bool has_shuffles, has_matches, has_votes, has_counts;

    struct memory *requests;        /* by thread */
    struct memory *sets[SET_COUNT]; /* by warp */
    struct memory *summary;         /* the outcome, and a barrier's count of votes */

    /* Each thread's variables. */
    struct expr *place, *goes, *request, *offer, *source, *found, *outcome;
};

static const struct position nowhere;

static struct expr *kind_of(const struct turns *turns, struct expr *request)
{
    return expr_cast(turns->arena, KRN_UINT32, warps_apply(turns->warps, OP_SHIFT_RIGHT, request, 32));
}

static struct expr *own_set(const struct turns *turns, enum set set)
{
    return warps_load(turns->warps, turns->sets[set], turns->warps->warp);
}

static struct expr *without(const struct turns *turns, struct expr *set, struct expr *others)
{
    return expr_binary(turns->arena, OP_BIT_AND, set, expr_unary(turns->arena, OP_INVERT, others));
}

static struct expr *is_empty(const struct turns *turns, struct expr *set)
{
    return warps_apply(turns->warps, OP_EQUAL, set, 0);
}

/* ---- Finding the stops ---- */

static int add_stop(struct turns *turns, struct block *block, int kind, const struct stmt *effect)
{
    struct position position = effect ? effect->position : nowhere;
    struct stmt *marker = block_add(turns->arena, block, STMT_SCOPE, position, 0, NULL);
    PUSH(turns->arena, turns->reentry.sites, marker);
    PUSH(turns->arena, turns->stops, (struct stop){kind, effect});
    return turns->stops.count - 1;
}

static int classify(struct turns *turns, const struct stmt *effect)
{
    if (stmt_is_barrier(effect)) {
        turns->has_counts |= effect->variable != NULL;
        return KIND_BARRIER;
    }
    turns->has_shuffles |= warp_is_shuffle(effect->warp);
    turns->has_matches |= effect->warp == WARP_MATCH_ANY;
    turns->has_votes |= warp_is_vote(effect->warp);
    return effect->warp == WARP_ACTIVE_LANES ? KIND_MEETING + turns->meetings++ : KIND_OPERATION + (int)effect->warp;
}

static bool is_meeting(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) && stmt->warp == WARP_ACTIVE_LANES;
}

static void find_stops(struct turns *turns, struct block *block);

static void find_stops_in_loop(struct turns *turns, struct stmt *loop)
{
    struct block head = {0};
    if (visibility_may_spin(turns->warps->kernel, loop))
        add_stop(turns, &head, KIND_PAUSE, NULL);
    int meeting = block_find(&loop->body, is_meeting, NULL) ? add_stop(turns, &head, KIND_MEETING, NULL) : -1;
    find_stops(turns, &loop->body);
    /* It stands at the start of the next trip, where a `continue` passes it too, but counts as the last in the loop. */
    if (meeting >= 0)
        turns->stops.items[meeting].kind += turns->meetings++;
    block_splice(&head, loop->body);
    loop->body = head;
}

static void find_stops(struct turns *turns, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (stmt_is_barrier(stmt) || test_joins_lanes(stmt, NULL)) {
            add_stop(turns, block, classify(turns, stmt), stmt);
        } else if (stmt_is_loop(stmt)) {
            find_stops_in_loop(turns, stmt);
            block_append(block, stmt);
        } else {
            if (stmt->kind == STMT_RETURN)
                *stmt = (struct stmt){.kind = STMT_LEAVE, .position = stmt->position, .label = turns->body_label};
            find_stops(turns, &stmt->body);
            find_stops(turns, &stmt->otherwise);
            block_append(block, stmt);
        }
    }
}

/* ---- A thread's turn ---- */

static bool waits_for_mask(const struct stop *stop)
{
    return stop->kind >= KIND_OPERATION && stop->kind < KIND_MEETING;
}

static void add_request(const struct turns *turns, struct block *block, const struct stop *stop)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    const struct stmt *effect = stop->effect;
    struct expr *request = expr_integer(arena, KRN_UINT64, (wide_int)stop->kind << 32);
    if (waits_for_mask(stop))
        request = expr_binary(arena, OP_BIT_OR, request, expr_cast(arena, KRN_UINT64, effect->operands[0]));
    warps_assign(warps, block, turns->request, request);
    if (waits_for_mask(stop) && effect->count > 1)
        warps_assign(warps, block, turns->offer, warps_offer(warps, effect, turns->offer->type));
    if (waits_for_mask(stop) && warp_is_shuffle(effect->warp))
        warps_assign(warps, block, turns->source, warps_source(warps, effect));
    if (stop->kind == KIND_BARRIER && turns->has_counts)
        warps_assign(warps, block, turns->offer, effect->count ? effect->operands[0] : expr_boolean(arena, false));
}

/* The sets and the summary keep their values until the turn's first barrier. */
static void add_result(const struct turns *turns, struct block *block, const struct stop *stop)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    const struct stmt *effect = stop->effect;
    if (!effect || !effect->variable)
        return;
    if (!waits_for_mask(stop)) {
        struct expr *result = stop->kind == KIND_BARRIER ? warps_load(warps, turns->summary, expr_int64(arena, 1))
                                                         : own_set(turns, SET_MET);
        block_assign(arena, block, effect->position, effect->variable,
                     expr_cast(arena, effect->variable->type, result));
        return;
    }
    struct expr *mask = expr_cast(arena, KRN_UINT32, turns->request);
    warps_conclude(warps, block, effect, warp_is_vote(effect->warp) ? own_set(turns, SET_VOTED) : turns->found,
                   expr_binary(arena, OP_BIT_AND, mask, own_set(turns, SET_ALIVE)));
}

static void build_stop(int number, void *state)
{
    const struct turns *turns = state;
    const struct stop *stop = &turns->stops.items[number - 1];
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct block *code = &turns->reentry.sites.items[number - 1]->body;
    struct block *arriving = warps_if(warps, code, warps_apply(warps, OP_EQUAL, turns->place, 0));
    add_request(turns, arriving, stop);
    warps_assign(warps, arriving, turns->place, expr_int64(arena, number));
    block_add(arena, arriving, STMT_LEAVE, nowhere, 0, NULL)->label = turns->turn_label;
    warps_assign(warps, code, turns->place, expr_int64(arena, 0));
    add_result(turns, code, stop);
}

static void add_turn(struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct block *going = warps_if(warps, block, turns->goes);
    struct stmt *turn = block_add(arena, going, STMT_SCOPE, nowhere, 0, NULL);
    struct stmt *body = block_add(arena, &turn->body, STMT_SCOPE, nowhere, 0, NULL);
    turn->label = turns->turn_label;
    body->label = turns->body_label;
    body->body = warps->kernel->entry->body;
    warps_assign(warps, &turn->body, turns->request, expr_int64(arena, KIND_GONE));
    warps_store(warps, going, turns->requests, warps->thread, turns->request);
    warps_store(warps, going, warps->values, warps->thread, turns->offer);
}

/* ---- Who goes on ---- */

/* What lane 0 has found so far. */
struct findings {
    struct expr *sets[SET_COUNT], *pausing, *earliest_meeting;
};

/* Starts a branch for the requests whose kind compares so, and moves `rest` to its other side. */
static struct block *add_case(const struct turns *turns, struct block **rest, struct expr *kind, enum op op, int with)
{
    struct stmt *branch = block_if(turns->arena, *rest, nowhere, warps_apply(turns->warps, op, kind, with));
    *rest = &branch->otherwise;
    return &branch->body;
}

/* `same` is the set of lanes that make this request. */
static void judge_request(const struct turns *turns, struct block *block, const struct findings *findings,
                          struct expr *request, struct expr *same)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct expr *const *sets = findings->sets;
    struct expr *kind = warps_name(warps, block, "kind", kind_of(turns, request));
    warps_assign(warps, add_case(turns, &block, kind, OP_EQUAL, KIND_PAUSE), findings->pausing, same);
    warps_assign(warps, add_case(turns, &block, kind, OP_EQUAL, KIND_BARRIER), sets[SET_PARKED], same);
    if (turns->meetings) {
        struct block *earlier = warps_if(warps, add_case(turns, &block, kind, OP_GREATER_EQUAL, KIND_MEETING),
                                         expr_binary(arena, OP_LESS, kind, findings->earliest_meeting));
        warps_assign(warps, earlier, findings->earliest_meeting, kind);
        warps_assign(warps, earlier, sets[SET_MET], same);
    }
    /* CUDA leaves open what a lane does that its own mask leaves out. Programs do that, so it keeps no one waiting. */
    struct expr *named = expr_binary(arena, OP_BIT_AND, expr_cast(arena, KRN_UINT32, request), sets[SET_ALIVE]);
    struct expr *is_over = expr_binary(arena, OP_OR, is_empty(turns, without(turns, named, same)),
                                       is_empty(turns, expr_binary(arena, OP_BIT_AND, named, same)));
    warps_update(warps, warps_if(warps, block, is_over), sets[SET_READY], OP_BIT_OR, same);
}

/* Lanes mostly make one request between them, so they are judged in groups. */
static void judge_warp(const struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct expr *none = expr_zero(arena, KRN_UINT32), *lane;
    struct findings findings = {
        .pausing = warps_name(warps, block, "pausing", none),
        .earliest_meeting = warps_name(warps, block, "earliest_meeting", expr_integer(arena, KRN_UINT32, UINT32_MAX))};
    struct expr **sets = findings.sets;
    for (enum set set = 0; set < SET_COUNT; set++) {
        struct memory *from = set == SET_ALIVE ? turns->requests : set == SET_VOTED ? warps->values : NULL;
        sets[set] = from && (set == SET_ALIVE || turns->has_votes || turns->has_counts)
                        ? warps_gather(warps, block, set_names[set], from, OP_NOT_EQUAL, expr_zero(arena, from->type))
                        : warps_name(warps, block, set_names[set], none);
    }
    struct expr *unjudged = warps_name(warps, block, "unjudged", sets[SET_ALIVE]);
    struct block *trip = warps_loop(warps, block, "next_lane", warps->length, &lane);
    block_add(arena, warps_if(warps, trip, is_empty(turns, unjudged)), STMT_BREAK, nowhere, 0, NULL);
    struct block *group = warps_if(warps, trip, warps_has_lane(warps, unjudged, lane));
    struct expr *request = warps_name(
        warps, group, "wanted", warps_load(warps, turns->requests, expr_address(arena, OP_ADD, warps->first, lane)));
    struct expr *same = warps_gather(warps, group, "same", turns->requests, OP_EQUAL, request);
    warps_assign(warps, group, unjudged, without(turns, unjudged, same));
    judge_request(turns, group, &findings, request, same);
    if (turns->meetings)
        warps_assign(warps, warps_if(warps, block, is_empty(turns, sets[SET_READY])), sets[SET_READY], sets[SET_MET]);
    warps_update(warps, block, sets[SET_READY], OP_BIT_OR, findings.pausing);
    for (enum set set = 0; set < SET_COUNT; set++)
        if (set != SET_MET || turns->meetings)
            warps_store(warps, block, turns->sets[set], warps->warp, sets[set]);
}

/* A shuffle from a lane that is not at a shuffle of its kind gives 0. CUDA leaves that open. */
static void take_results(const struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct expr *kind = kind_of(turns, turns->request);
    if (turns->has_matches) {
        struct block *matching = add_case(turns, &block, kind, OP_EQUAL, KIND_OPERATION + WARP_MATCH_ANY);
        warps_assign(warps, matching, turns->found,
                     warps_gather(warps, matching, "matching", warps->values, OP_EQUAL, turns->offer));
    }
    if (!turns->has_shuffles)
        return;
    struct expr *source = expr_address(arena, OP_ADD, warps->first, turns->source);
    struct expr *is_there =
        expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS, turns->source, warps->length),
                    expr_binary(arena, OP_EQUAL, kind_of(turns, warps_load(warps, turns->requests, source)), kind));
    warps_assign(
        warps, block, turns->found,
        expr_select(arena, is_there, warps_load(warps, warps->values, source), expr_zero(arena, turns->found->type)));
}

static void count_votes(const struct turns *turns, struct block *block, struct expr *count, struct expr *voters)
{
    const struct warps *warps = turns->warps;
    struct expr *set = warps_name(warps, block, "voters", voters), *lane;
    struct block *trip = warps_loop(warps, block, "voter", expr_int64(turns->arena, WARP), &lane);
    warps_update(warps, trip, count, OP_ADD, expr_cast(turns->arena, count->type, warps_has_lane(warps, set, lane)));
}

static void sum_up_block(const struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct expr *none = expr_zero(arena, KRN_UINT32), *warp, *sets[SET_COUNT];
    struct expr *alive = warps_name(warps, block, "any_alive", none);
    struct expr *ready = warps_name(warps, block, "any_ready", none);
    struct expr *elsewhere = warps_name(warps, block, "any_elsewhere", none);
    struct expr *count = warps_name(warps, block, "count", expr_zero(arena, KRN_INT32));
    struct expr *stop = warps_apply(warps, OP_SHIFT_RIGHT, warps_apply(warps, OP_ADD, warps->threads, WARP - 1), 5);
    struct block *trip = warps_loop(warps, block, "other_warp", stop, &warp);
    for (enum set set = 0; set < SET_COUNT; set++)
        sets[set] = warps_load(warps, turns->sets[set], warp);
    warps_update(warps, trip, alive, OP_BIT_OR, sets[SET_ALIVE]);
    warps_update(warps, trip, ready, OP_BIT_OR, sets[SET_READY]);
    warps_update(warps, trip, elsewhere, OP_BIT_OR, without(turns, sets[SET_ALIVE], sets[SET_PARKED]));
    if (turns->has_counts) {
        count_votes(turns, trip, count, expr_binary(arena, OP_BIT_AND, sets[SET_VOTED], sets[SET_PARKED]));
        warps_store(warps, block, turns->summary, expr_int64(arena, 1), count);
    }
    /* From the weakest to the strongest: the last set with any lane in it decides. */
    const struct {
        struct expr *set;
        enum outcome outcome;
    } rules[] = {{alive, OUTCOME_BARRIER}, {elsewhere, OUTCOME_STUCK}, {ready, OUTCOME_WARPS_GO_ON}};
    struct expr *outcome = expr_integer(arena, KRN_INT32, OUTCOME_FINISHED);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        outcome = expr_select(arena, expr_cast(arena, KRN_BOOL, rules[i].set),
                              expr_integer(arena, KRN_INT32, rules[i].outcome), outcome);
    warps_store(warps, block, turns->summary, expr_int64(arena, 0), outcome);
}

/* ---- The loop ---- */

static void add_loop(struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    struct arena *arena = turns->arena;
    struct expr *goes_on = warps_apply(warps, OP_LESS, turns->outcome, OUTCOME_FINISHED);
    struct block *trip = &block_add(arena, block, STMT_WHILE, nowhere, 1, &goes_on)->body;
    add_turn(turns, trip);
    warps_barrier(warps, trip);
    judge_warp(turns, warps_if(warps, trip, warps_apply(warps, OP_EQUAL, warps->lane, 0)));
    warps_barrier(warps, trip);
    take_results(turns, trip);
    sum_up_block(turns, warps_if(warps, trip, warps_apply(warps, OP_EQUAL, warps->thread, 0)));
    warps_barrier(warps, trip);
    warps_assign(warps, trip, turns->outcome, warps_load(warps, turns->summary, expr_int64(arena, 0)));
    struct expr *released = expr_select(arena, warps_apply(warps, OP_EQUAL, turns->outcome, OUTCOME_WARPS_GO_ON),
                                        own_set(turns, SET_READY), own_set(turns, SET_ALIVE));
    warps_assign(warps, trip, turns->goes, warps_has_lane(warps, released, warps->lane));
}

/* A thread that has finished has no place, so only those that are stuck are found here. */
static void report_stuck(const struct turns *turns, struct block *block)
{
    const struct warps *warps = turns->warps;
    for (int i = 0; i < turns->stops.count; i++) {
        const struct stop *stop = &turns->stops.items[i];
        if (waits_for_mask(stop))
            warps_fault(warps, warps_if(warps, block, warps_apply(warps, OP_EQUAL, turns->place, i + 1)),
                        stop->effect->position, "RuntimeError",
                        "this warp operation would never end, since its mask names a lane that waits at a barrier, at "
                        "another kind of operation or with another mask");
    }
}

void warps_emulate_by_turns(struct warps *warps)
{
    struct kernel *kernel = warps->kernel;
    struct arena *arena = warps->arena;
    struct block *start = &warps->start, whole = {0};
    struct turns turns = {.warps = warps, .arena = arena, .reentry.kernel = kernel};
    turns.turn_label = ++kernel->labels;
    turns.body_label = ++kernel->labels;
    turns.requests = warps_array(warps, "warp_requests", KRN_UINT64, 1);
    for (enum set set = 0; set < SET_COUNT; set++)
        turns.sets[set] = warps_array(warps, arena_format(arena, "lanes_%s", set_names[set]), KRN_UINT32, WARP);
    turns.summary = warps_array(warps, "turn_summary", KRN_INT32, 1);
    turns.summary->length = 2;

    turns.place = warps_name(warps, start, "resume", expr_zero(arena, KRN_INT32));
    turns.goes = warps_name(warps, start, "goes", expr_boolean(arena, true));
    turns.request = warps_name(warps, start, "request", expr_zero(arena, KRN_UINT64));
    turns.offer = warps_name(warps, start, "offer", expr_zero(arena, warps->values->type));
    turns.source = warps_name(warps, start, "source", expr_int64(arena, 0));
    turns.source->variable->limit = (struct interval){0, WARP - 1};
    turns.found = warps_name(warps, start, "found", expr_zero(arena, warps->values->type));
    turns.outcome = warps_name(warps, start, "outcome", expr_integer(arena, KRN_INT32, OUTCOME_WARPS_GO_ON));

    turns.reentry.waiting_at = turns.place->variable;
    find_stops(&turns, &kernel->entry->body);
    reentry_open_ranges(&turns.reentry, &kernel->entry->body);
    reentry_guard(&turns.reentry, &kernel->entry->body, build_stop, &turns);
    add_loop(&turns, &whole);
    report_stuck(&turns, &whole);
    kernel->entry->body = whole;
    kernel->takes_turns = true;
}
