/* Emulates warp operations that the whole block makes together. Each passes its values through shared memory.
 *
 *                                      values[thread] = x
 *     y = warp.shuffle(x, 5)    =>     barrier()
 *                                      y = values[first + 5]
 *                                      barrier()
 *
 * The second barrier keeps the next operation from storing too early. */
#include "ir/passes/warps/warps.h"

struct lockstep {
    struct warps *warps;
    struct memory *votes; /* by warp */
    struct expr *present; /* the set of lanes that the warp has */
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

static void exchange(const struct lockstep *lockstep, struct block *code, const struct stmt *stmt)
{
    const struct warps *warps = lockstep->warps;
    struct arena *arena = warps->arena;
    struct expr *members =
        warps_name(warps, code, "members", expr_binary(arena, OP_BIT_AND, stmt->operands[0], lockstep->present));
    struct expr *offer = warps_name(warps, code, "offer", warps_offer(warps, stmt, warps->values->type)), *found;
    struct expr *source =
        warp_is_shuffle(stmt->warp) ? warps_name(warps, code, "source", warps_source(warps, stmt)) : NULL;
    warps_store(warps, code, warps->values, warps->thread, offer);
    warps_barrier(warps, code);
    if (warp_is_vote(stmt->warp)) {
        struct block *leading = warps_if(warps, code, warps_apply(warps, OP_EQUAL, warps->lane, 0));
        warps_store(warps, leading, lockstep->votes, warps->warp,
                    warps_gather(warps, leading, "voted", warps->values, OP_NOT_EQUAL, expr_zero(arena, offer->type)));
        found = warps_load(warps, lockstep->votes, warps->warp);
    } else {
        found = source ? read_source(warps, code, source)
                       : warps_gather(warps, code, "matching", warps->values, OP_EQUAL, offer);
    }
    warps_barrier(warps, code);
    warps_conclude(warps, code, stmt, found, members);
}

static void emulate(struct stmt *stmt, void *state)
{
    const struct lockstep *lockstep = state;
    if (!test_joins_lanes(stmt, NULL))
        return;
    struct block code = {0};
    if (stmt->warp == WARP_ACTIVE_LANES)
        warps_conclude(lockstep->warps, &code, stmt, lockstep->present, lockstep->present);
    else if (stmt->variable)
        exchange(lockstep, &code, stmt);
    else
        warps_barrier(lockstep->warps, &code);
    stmt_replace(stmt, code);
}

void warps_emulate_in_lockstep(struct warps *warps)
{
    struct arena *arena = warps->arena;
    struct expr *lacking = expr_binary(arena, OP_SUBTRACT, expr_int64(arena, WARP), warps->length);
    struct expr *present = expr_binary(arena, OP_SHIFT_RIGHT, expr_integer(arena, KRN_UINT32, UINT32_MAX),
                                       expr_cast(arena, KRN_UINT32, lacking));
    struct lockstep lockstep = {warps, warps_array(warps, "warp_votes", KRN_UINT32, WARP),
                                warps_name(warps, &warps->start, "present", present)};
    block_change(&warps->kernel->entry->body, emulate, &lockstep);
}
