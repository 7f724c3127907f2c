/* Emulates warp operations that the whole block makes together. Each passes its values through shared memory.
 *
 *                                      values[thread] = x
 *     y = warp.shuffle(x, 5)    =>     barrier()
 *                                      y = values[first + 5]
 *                                      barrier()
 *
 * The second barrier keeps the next operation from storing too early. A thread that returns leaves 0 as its value, and
 * lift_barriers then keeps it for the barriers. */
#include "ir/passes/warps/warps.h"

struct lockstep {
    struct warps *warps;
    struct expr *present;           /* the set of lanes that the warp has */
    struct memory *remains;         /* by thread: whether it has not returned. NULL unless that matters */
    struct memory *votes, *stayers; /* by warp: the sets of lanes that voted true, and that have not returned */
    bool some_leave;
};

static struct expr *read_source(const struct warps *warps, struct block *code, struct expr *source)
{
    struct arena *arena = warps->arena;
    struct expr *value = warps_load(warps, warps->values, expr_address(arena, OP_ADD, warps->first, source));
    if (!expr_is_value(warps->length, WARP))
        value = expr_select(arena, expr_binary(arena, OP_LESS, source, warps->length), value,
                            expr_zero(arena, value->type));
    return warps_name(warps, code, "taken", value);
}

/* Lane 0 finds the set of lanes whose element is not 0, and all may read it after the next barrier. */
static struct expr *share_set(const struct warps *warps, struct block *code, struct memory *by_thread,
                              struct memory *by_warp)
{
    struct block *leading = warps_if(warps, code, warps_apply(warps, OP_EQUAL, warps->lane, 0));
    struct expr *zero = expr_zero(warps->arena, by_thread->type);
    warps_store(warps, leading, by_warp, warps->warp, warps_gather(warps, leading, "set", by_thread, OP_NOT_EQUAL, zero));
    return warps_load(warps, by_warp, warps->warp);
}

/* Whether its result tells a lane that has returned from one that offers 0. */
static bool counts_lanes(const struct stmt *stmt, void *unused)
{
    return test_joins_lanes(stmt, unused) && stmt->variable && !warp_is_shuffle(stmt->warp) &&
           stmt->warp != WARP_BALLOT && stmt->warp != WARP_ANY;
}

static void exchange(const struct lockstep *lockstep, struct block *code, const struct stmt *stmt)
{
    const struct warps *warps = lockstep->warps;
    struct arena *arena = warps->arena;
    struct expr *mask = lockstep->present, *found = lockstep->present, *offer = NULL, *source = NULL;
    if (stmt->count) {
        mask = warps_name(warps, code, "mask", stmt->operands[0]);
        offer = warps_name(warps, code, "offer", warps_offer(warps, stmt, warps->values->type));
        source = warp_is_shuffle(stmt->warp) ? warps_name(warps, code, "source", warps_source(warps, stmt)) : NULL;
        warps_store(warps, code, warps->values, warps->thread, offer);
    }
    warps_barrier(warps, code);
    if (source)
        found = read_source(warps, code, source);
    else if (offer && warp_is_vote(stmt->warp))
        found = share_set(warps, code, warps->values, lockstep->votes);
    else if (offer)
        found = warps_gather(warps, code, "matching", warps->values, OP_EQUAL, offer);
    struct expr *lanes = lockstep->remains && counts_lanes(stmt, NULL)
                             ? share_set(warps, code, lockstep->remains, lockstep->stayers)
                             : lockstep->present;
    warps_barrier(warps, code);
    warps_conclude(warps, code, stmt, found, expr_binary(arena, OP_BIT_AND, mask, lanes));
}

static void emulate(const struct lockstep *lockstep, struct block *block)
{
    const struct warps *warps = lockstep->warps;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        if (stmt->kind == STMT_RETURN && lockstep->some_leave)
            warps_store(warps, block, warps->values, warps->thread, expr_zero(warps->arena, warps->values->type));
        if (stmt->kind == STMT_RETURN && lockstep->remains)
            warps_store(warps, block, lockstep->remains, warps->thread, expr_zero(warps->arena, KRN_UINT32));
        emulate(lockstep, &stmt->body);
        emulate(lockstep, &stmt->otherwise);
        if (!test_joins_lanes(stmt, NULL))
            block_append(block, stmt);
        else if (stmt->warp == WARP_ACTIVE_LANES && !lockstep->remains)
            warps_conclude(warps, block, stmt, lockstep->present, lockstep->present);
        else if (stmt->variable)
            exchange(lockstep, block, stmt);
        else
            warps_barrier(warps, block);
    }
}

void warps_emulate_in_lockstep(struct warps *warps, bool some_leave)
{
    struct arena *arena = warps->arena;
    struct block *body = &warps->kernel->entry->body;
    struct expr *lacking = expr_binary(arena, OP_SUBTRACT, expr_int64(arena, WARP), warps->length);
    struct expr *present = expr_binary(arena, OP_SHIFT_RIGHT, expr_integer(arena, KRN_UINT32, UINT32_MAX),
                                       expr_cast(arena, KRN_UINT32, lacking));
    struct lockstep lockstep = {.warps = warps, .some_leave = some_leave};
    lockstep.present = warps_name(warps, &warps->start, "present", present);
    lockstep.votes = warps_array(warps, "lanes_voted", KRN_UINT32, WARP);
    if (some_leave && block_find(body, counts_lanes, NULL)) {
        lockstep.remains = warps_array(warps, "thread_remains", KRN_UINT32, 1);
        lockstep.stayers = warps_array(warps, "lanes_alive", KRN_UINT32, WARP);
        warps_store(warps, &warps->start, lockstep.remains, warps->thread, expr_integer(arena, KRN_UINT32, 1));
    }
    emulate(&lockstep, body);
}
