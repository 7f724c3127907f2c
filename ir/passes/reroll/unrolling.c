/* NVIDIA's compiler unrolls an innermost loop that has no pragma by as much as its size allows. It measures that size
 * while the new arrays are still memory, and so would choose otherwise than it did for the copies. Such a loop is
 * therefore told how far the copies would have been unrolled.
 *
 *                                           #pragma unroll 4
 *     for trip in range(16):         =>     for trip in range(16):
 *         32 products, of arrays                32 products, of arrays
 */
#include "ir/passes/reroll/reroll.h"

/* As measured with NVRTC 13, in operations. */
enum {
    LARGEST_WHOLE = 300,
    LARGEST_IN_PART = 150,
    MOST_OF_UNKNOWN = 4 /* trips */,
    LOOP_OPERATIONS = 2,
    ADDRESS_OPERATIONS = 2 /* of a global load. A shared one has none to speak of */
};

enum { HASH_SLOTS = 1024 };

struct meter {
    const struct stmt **assigners; /* by variable: the last loop that was seen to assign it */
    const struct stmt *loop;
    unsigned seen[HASH_SLOTS];
    int operations;
};

static bool note_assigned(const struct stmt *stmt, void *state)
{
    struct meter *meter = state;
    if (stmt->variable)
        meter->assigners[stmt->variable->id] = meter->loop;
    return false;
}

/* Returns whether it changes from trip to trip. Only that counts, and only once. */
static bool measure_expr(struct meter *meter, const struct expr *expr)
{
    bool changes = expr->kind == EXPR_VARIABLE && meter->assigners[expr->variable->id] == meter->loop;
    int before = meter->operations;
    for (int i = 0; i < expr->count; i++)
        changes |= measure_expr(meter, expr->operands[i]);
    if (expr->kind == EXPR_LOAD && !expr->operands[0]->loads)
        meter->operations = before + (changes && expr->memory->space == SPACE_GLOBAL ? ADDRESS_OPERATIONS : 0);
    bool is_free = !expr->count || expr_is_op(expr, OP_LANE) || expr_is_op(expr, OP_PACK) ||
                   (expr_is_op(expr, OP_CAST) && type_is_whole(expr->type) && type_is_whole(expr->operands[0]->type));
    unsigned *slot = &meter->seen[(expr->hash ^ expr->hash >> 16) % HASH_SLOTS];
    meter->operations += changes && !is_free && *slot != expr->hash;
    *slot = is_free ? *slot : expr->hash;
    return changes;
}

static bool measure_stmt(const struct stmt *stmt, void *state)
{
    struct meter *meter = state;
    for (int i = 0; i < stmt->count; i++)
        measure_expr(meter, stmt->operands[i]);
    meter->operations += stmt->kind != STMT_ASSIGN;
    return meter->operations > LARGEST_WHOLE || stmt_is_barrier(stmt) || stmt_is_jump(stmt) || stmt_hides_branch(stmt);
}

/* 0 if they are not known. */
static int64_t constant_trips(const struct stmt *loop)
{
    const struct expr *start = loop->operands[0], *test = loop->operands[1], *next = loop->operands[2];
    if (!expr_is_integer(start) || !expr_is_op(test, OP_LESS) || !expr_is_integer(test->operands[1]) ||
        !expr_is_op(next, OP_ADD) || !expr_is_integer(next->operands[1]) || next->operands[1]->range.low < 1)
        return 0;
    wide_int length = test->operands[1]->range.low - start->range.low, step = next->operands[1]->range.low;
    return length < 1 || length > INT32_MAX ? 0 : (int64_t)((length + step - 1) / step);
}

static void foresee(struct stmt *loop, void *state)
{
    struct meter *meter = state;
    if (loop->kind != STMT_FOR || loop->rolled || loop->is_unrolled || block_find(&loop->body, test_is_loop, NULL))
        return;
    *meter = (struct meter){.assigners = meter->assigners, .loop = loop, .operations = LOOP_OPERATIONS};
    stmt_find(loop, note_assigned, meter);
    if (block_find(&loop->body, measure_stmt, meter))
        return;
    int64_t trips = constant_trips(loop), most = LARGEST_IN_PART / meter->operations;
    if (trips && trips * (meter->operations - LOOP_OPERATIONS) <= LARGEST_WHOLE)
        most = trips;
    while (most > 1 && (trips ? trips % most : most > MOST_OF_UNKNOWN || most & (most - 1)))
        most--;
    loop->trips_at_once = most > 1 ? (int)most : 0;
}

void unrolling_foresee(struct roller *roller)
{
    struct kernel *kernel = roller->kernel;
    if (kernel->request->target->language != LANGUAGE_CUDA)
        return;
    struct meter meter = {.assigners = NEW_ARRAY(roller->arena, const struct stmt *, kernel->variables.count)};
    block_change(&kernel->entry->body, foresee, &meter);
}

static bool loads_new_array(const struct expr *expr, void *roller)
{
    return expr->kind == EXPR_LOAD && is_new_array(roller, expr->memory);
}

static void keep_if_needed(struct stmt *loop, void *roller)
{
    if (loop->trips_at_once && !block_find_expr(&loop->body, loads_new_array, roller))
        loop->trips_at_once = 0;
}

void unrolling_settle(struct roller *roller)
{
    block_change(&roller->kernel->entry->body, keep_if_needed, roller);
}
