/* Finds a barrier that the threads of a block disagree on. A later pass makes every thread reach every barrier, so the
 * device would see nothing wrong. So each thread counts the barriers that it has passed, and the block counts too.
 *
 *     if t < 16:                 if t < 16:
 *         barrier()                  if passed != block.passed: fail          # it has skipped one
 *     out[t] = x        =>           block.arriving = 1
 *                                    barrier()
 *                                    if block.arriving != 1: fail             # another branch's barrier has met this
 * one passed += 1; block.passed = passed barrier() out[t] = x barrier(); barrier() if passed != block.passed: fail
 *
 * A thread that returns is never asked again, as CUDA's barriers do not wait for it. */
#include "ir/analysis/varying.h"
#include "ir/checks/checks.h"

/* The cells of the block's record. SKIPPED is the site for a thread that has missed the latest barrier, and WAITER is
 * the number of one that was there. ARRIVING has a barrier's site and such a number, as one value. */
enum { PASSED, SKIPPED, WAITER, ARRIVING, ARRIVING_LINE, CELL_COUNT };

enum { NUMBER_BITS = 12 };

struct checker {
    struct kernel *kernel;
    struct arena *arena;
    stmt_test *is_exempt;
    void *state;
    struct memory *record;
    struct variable *passed;
    int barriers;
};

static bool is_users_barrier(const struct stmt *stmt, void *state)
{
    const struct checker *checker = state;
    return stmt_is_effect(stmt, EFFECT_BARRIER) ||
           (stmt_is_effect(stmt, EFFECT_BARRIER_COUNT) && !checker->is_exempt(stmt, checker->state));
}

static bool may_be_missed(const struct stmt *stmt, void *checker)
{
    return stmt->diverges && is_users_barrier(stmt, checker);
}

static struct expr *cell(const struct checker *checker, int which)
{
    return expr_load(checker->arena, checker->record, KRN_INT32, 0, expr_int64(checker->arena, which));
}

/* Many threads write a cell at once, which only an atomic may do. */
static void post(const struct checker *checker, struct block *block, int which, struct expr *value)
{
    struct arena *arena = checker->arena;
    struct expr *operands[] = {expr_int64(arena, which), expr_cast(arena, KRN_INT32, value)};
    block_effect(arena, block, (struct position){0}, EFFECT_ATOMIC_EXCHANGE, 2, operands)->memory = checker->record;
}

/* Fills in the grid's index of the thread with that number in this block. */
static void find_thread(struct arena *arena, struct expr *number, struct expr *index[3])
{
    number = expr_cast(arena, KRN_INT64, number);
    for (int axis = 0; axis < 3; axis++) {
        struct expr *side = expr_thread(arena, THREAD_BLOCK_SIZE, axis);
        struct expr *first = expr_binary(arena, OP_MULTIPLY, expr_thread(arena, THREAD_GROUP, axis), side);
        index[axis] = expr_binary(arena, OP_ADD, first, expr_binary(arena, OP_MODULO, number, side));
        number = expr_binary(arena, OP_FLOOR_DIVIDE, number, side);
    }
}

static void check_count(const struct checker *checker, struct block *block)
{
    struct arena *arena = checker->arena;
    struct expr *waiter[3];
    find_thread(arena, cell(checker, WAITER), waiter);
    checks_fail_if(checker->kernel, block, (struct position){0},
                   expr_binary(arena, OP_NOT_EQUAL, expr_variable(arena, checker->passed), cell(checker, PASSED)),
                   cell(checker, SKIPPED), 3, waiter);
}

static void guard_barrier(struct checker *checker, struct block *block, struct stmt *barrier)
{
    struct kernel *kernel = checker->kernel;
    struct arena *arena = checker->arena;
    struct position position = barrier->position;
    int skipped = checks_site(kernel, position, "RuntimeError",
                              "threads disagree on this barrier: thread (\1, \1, \1) waits at it, but it is skipped");
    int met = checks_site(kernel, position, "RuntimeError",
                          "threads disagree on a barrier: thread (\1, \1, \1) waits at the one on line \1, but this "
                          "one is reached");
    struct expr *own = expr_int64(arena, ++checker->barriers), *room = expr_int64(arena, 1 << NUMBER_BITS);
    struct expr *number = checks_thread_number(arena), *other = expr_cast(arena, KRN_INT64, cell(checker, ARRIVING));
    check_count(checker, block);
    post(checker, block, ARRIVING, expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, own, room), number));
    post(checker, block, ARRIVING_LINE, expr_int64(arena, position_origin(position).line));
    block_effect(arena, block, position, EFFECT_BARRIER, 0, NULL);

    struct expr *values[] = {NULL, NULL, NULL, cell(checker, ARRIVING_LINE)};
    find_thread(arena, expr_binary(arena, OP_MODULO, other, room), values);
    checks_fail_if(kernel, block, position,
                   expr_binary(arena, OP_NOT_EQUAL, expr_binary(arena, OP_FLOOR_DIVIDE, other, room), own),
                   expr_int64(arena, met), 4, values);
    struct expr *passed = expr_variable(arena, checker->passed);
    block_assign(arena, block, position, checker->passed,
                 expr_binary(arena, OP_ADD, passed, expr_integer(arena, KRN_INT32, 1)));
    post(checker, block, PASSED, passed);
    post(checker, block, SKIPPED, expr_int64(arena, skipped));
    post(checker, block, WAITER, number);
    block_append(block, barrier);
}

/* Threads that still wait at a barrier meet the first of these, and have counted it by the second. */
static void guard_end(const struct checker *checker, struct block *block)
{
    for (int i = 0; i < 2; i++)
        block_effect(checker->arena, block, (struct position){0}, EFFECT_BARRIER, 0, NULL);
    check_count(checker, block);
}

static bool only_ends(const struct block *rest)
{
    const struct stmt *stmt = rest->first;
    while (stmt && stmt->kind == STMT_ASSIGN)
        stmt = stmt->next;
    return !stmt || stmt->kind == STMT_RETURN || stmt->kind == STMT_LEAVE;
}

/* The kernel may end with a helper, as one that wraps a Python function does. To return from that is to return from
 * the kernel, so the last check goes inside it. */
static void guard_block(struct checker *checker, struct block *block, bool ends_kernel)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        bool is_last = ends_kernel && stmt->kind == STMT_SCOPE && only_ends(&rest);
        if (ends_kernel && stmt_is_jump(stmt))
            guard_end(checker, block);
        ends_kernel &= !is_last && !stmt_is_jump(stmt);
        guard_block(checker, &stmt->body, is_last);
        guard_block(checker, &stmt->otherwise, false);
        if (is_users_barrier(stmt, checker))
            guard_barrier(checker, block, stmt);
        else
            block_append(block, stmt);
    }
    if (ends_kernel)
        guard_end(checker, block);
}

void check_barriers(struct kernel *kernel, stmt_test *is_exempt, void *state)
{
    struct arena *arena = kernel->arena;
    struct block *body = &kernel->entry->body, start = {0};
    struct checker checker = {kernel, arena, is_exempt, state, NULL, NULL, 0};
    varying_find(kernel, body, &(struct varying){.ignores_returns = true});
    if (!block_find(body, may_be_missed, &checker))
        return;
    checker.record = ir_memory(kernel, "barriers", SPACE_SHARED, KRN_INT32, CELL_COUNT);
    checker.record->is_scheduled = true;
    checker.passed = ir_variable(kernel, "barriers_passed", KRN_INT32, VARIABLE_NAMED);
    guard_block(&checker, body, true);

    block_assign(arena, &start, (struct position){0}, checker.passed, expr_zero(arena, KRN_INT32));
    post(&checker, &start, PASSED, expr_zero(arena, KRN_INT32));
    block_effect(arena, &start, (struct position){0}, EFFECT_BARRIER, 0, NULL);
    block_splice(&start, *body);
    *body = start;
}
