/* CUDA's rules for each operation's result, and short ways to write the IR of the emulations. */
#include "ir/passes/warps/warps.h"

static const struct position nowhere;

bool test_joins_lanes(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_WARP) && (warp_table[stmt->warp].takes_mask || stmt->warp == WARP_ACTIVE_LANES);
}

struct expr *warps_apply(const struct warps *warps, enum op op, struct expr *left, wide_int right)
{
    return expr_binary(warps->arena, op, left, expr_integer(warps->arena, left->type, right));
}

struct expr *warps_has_lane(const struct warps *warps, struct expr *set, struct expr *lane)
{
    struct expr *shifted = expr_binary(warps->arena, OP_SHIFT_RIGHT, set, expr_cast(warps->arena, KRN_UINT32, lane));
    return expr_cast(warps->arena, KRN_BOOL, warps_apply(warps, OP_BIT_AND, shifted, 1));
}

struct expr *warps_name(const struct warps *warps, struct block *block, const char *name, struct expr *value)
{
    struct variable *variable = ir_variable(warps->kernel, name, value->type, VARIABLE_NAMED);
    block_assign(warps->arena, block, nowhere, variable, value);
    return expr_variable(warps->arena, variable);
}

void warps_assign(const struct warps *warps, struct block *block, struct expr *variable, struct expr *value)
{
    block_assign(warps->arena, block, nowhere, variable->variable, expr_cast(warps->arena, variable->type, value));
}

void warps_update(const struct warps *warps, struct block *block, struct expr *variable, enum op op, struct expr *value)
{
    warps_assign(warps, block, variable, expr_binary(warps->arena, op, variable, value));
}

struct block *warps_if(const struct warps *warps, struct block *block, struct expr *condition)
{
    return &block_if(warps->arena, block, nowhere, condition)->body;
}

struct block *warps_loop(const struct warps *warps, struct block *block, const char *name, struct expr *stop,
                         struct expr **counter)
{
    struct arena *arena = warps->arena;
    struct variable *variable = ir_variable(warps->kernel, name, KRN_INT64, VARIABLE_COUNTER);
    *counter = expr_variable(arena, variable);
    return &block_range(arena, block, nowhere, variable, expr_int64(arena, 0), stop, expr_int64(arena, 1))->body;
}

struct memory *warps_array(const struct warps *warps, const char *name, krn_type type, int threads_for_each)
{
    int64_t length = (warps->most_threads + threads_for_each - 1) / threads_for_each;
    struct memory *memory = ir_memory(warps->kernel, name, SPACE_SHARED, type, length);
    memory->is_scheduled = true;
    return memory;
}

struct expr *warps_load(const struct warps *warps, struct memory *memory, struct expr *index)
{
    return expr_load(warps->arena, memory, memory->type, 0, index);
}

void warps_store(const struct warps *warps, struct block *block, struct memory *memory, struct expr *index,
                 struct expr *value)
{
    block_store(warps->arena, block, nowhere, memory, index, value);
}

void warps_barrier(const struct warps *warps, struct block *block)
{
    block_effect(warps->arena, block, nowhere, EFFECT_BARRIER, 0, NULL);
}

void warps_fault(const struct warps *warps, struct block *block, struct position position, const char *exception,
                 const char *message)
{
    struct expr *indices[3];
    for (int axis = 0; axis < 3; axis++)
        indices[axis] = expr_thread(warps->arena, THREAD_GLOBAL, axis);
    struct stmt *fault = block_effect(warps->arena, block, position, EFFECT_FAULT, 3, indices);
    fault->text = message;
    fault->exception = exception;
    block_add(warps->arena, block, STMT_RETURN, position, 0, NULL);
}

struct expr *warps_gather(const struct warps *warps, struct block *block, const char *name, struct memory *memory,
                          enum op op, struct expr *value)
{
    struct arena *arena = warps->arena;
    struct expr *set = warps_name(warps, block, name, expr_zero(arena, KRN_UINT32)), *lane;
    struct block *body = warps_loop(warps, block, "other_lane", warps->length, &lane);
    struct expr *element = warps_load(warps, memory, expr_address(arena, OP_ADD, warps->first, lane));
    struct expr *bit = expr_cast(arena, KRN_UINT32, expr_binary(arena, op, element, value));
    warps_update(warps, body, set, OP_BIT_OR,
                 expr_binary(arena, OP_SHIFT_LEFT, bit, expr_cast(arena, KRN_UINT32, lane)));
    return set;
}

struct expr *warps_offer(const struct warps *warps, const struct stmt *operation, krn_type type)
{
    struct expr *value = operation->operands[1];
    if (value->type != KRN_BOOL)
        value = expr_bitcast(warps->arena, type_integer(type_size(value->type), false), value);
    return expr_cast(warps->arena, type, value);
}

/* Only the low five bits of the last operand count, and a lane that would reach outside the warp takes its own. */
struct expr *warps_source(const struct warps *warps, const struct stmt *shuffle)
{
    struct arena *arena = warps->arena;
    struct expr *lane = warps->lane;
    struct expr *given = expr_cast(arena, KRN_INT64, warps_apply(warps, OP_BIT_AND, shuffle->operands[2], WARP - 1));
    if (shuffle->warp == WARP_SHUFFLE_UP) {
        struct expr *below = expr_binary(arena, OP_SUBTRACT, lane, given);
        return expr_select(arena, warps_apply(warps, OP_GREATER_EQUAL, below, 0), below, lane);
    }
    if (shuffle->warp == WARP_SHUFFLE_DOWN) {
        struct expr *above = expr_binary(arena, OP_ADD, lane, given);
        return expr_select(arena, warps_apply(warps, OP_LESS, above, WARP), above, lane);
    }
    return shuffle->warp == WARP_SHUFFLE_XOR ? expr_binary(arena, OP_BIT_XOR, lane, given) : given;
}

void warps_conclude(const struct warps *warps, struct block *block, const struct stmt *operation, struct expr *found,
                    struct expr *members)
{
    struct arena *arena = warps->arena;
    struct variable *result = operation->variable;
    if (!result)
        return;
    if (warp_is_shuffle(operation->warp)) {
        struct expr *bits = expr_cast(arena, type_integer(type_size(result->type), false), found);
        block_assign(arena, block, operation->position, result, expr_bitcast(arena, result->type, bits));
        return;
    }
    struct expr *set = expr_binary(arena, OP_BIT_AND, expr_cast(arena, KRN_UINT32, found), members);
    struct expr *all = expr_binary(arena, OP_EQUAL, set, members), *none = warps_apply(warps, OP_EQUAL, set, 0);
    block_assign(arena, block, operation->position, result,
                 operation->warp == WARP_ANY     ? expr_unary(arena, OP_NOT, none)
                 : operation->warp == WARP_ALL   ? all
                 : operation->warp == WARP_AGREE ? expr_binary(arena, OP_OR, all, none)
                                                 : set);
}
