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
    struct expr *present;   /* the set of lanes that the warp has */
    struct memory *remains; /* by thread: whether it has not returned. NULL unless that matters */
    struct memory *votes;   /* by warp: the set of lanes that voted true */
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

/* The set may be read after the next barrier. Lane 0 finds it for the others, unless that may have returned. */
static struct expr *gather_votes(const struct lockstep *lockstep, struct block *code)
{
    const struct warps *warps = lockstep->warps;
    struct expr *zero = expr_zero(warps->arena, warps->values->type);
    if (lockstep->some_leave)
        return warps_gather(warps, code, "voted", warps->values, OP_NOT_EQUAL, zero);
    struct block *leading = warps_if(warps, code, warps_apply(warps, OP_EQUAL, warps->lane, 0));
    struct expr *voted = warps_gather(warps, leading, "voted", warps->values, OP_NOT_EQUAL, zero);
    warps_store(warps, leading, lockstep->votes, warps->warp, voted);
    return warps_load(warps, lockstep->votes, warps->warp);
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
        found = gather_votes(lockstep, code);
    else if (offer)
        found = warps_gather(warps, code, "matching", warps->values, OP_EQUAL, offer);
    struct expr *lanes = lockstep->present;
    if (lockstep->remains && counts_lanes(stmt, NULL))
        lanes = warps_gather(warps, code, "alive", lockstep->remains, OP_NOT_EQUAL, expr_zero(arena, KRN_UINT32));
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
        warps_store(warps, &warps->start, lockstep.remains, warps->thread, expr_integer(arena, KRN_UINT32, 1));
    }
    emulate(&lockstep, body);
}
