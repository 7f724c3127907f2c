/* Gives each thread of a grid-stride loop one stretch of neighbouring trips, which suits a CPU's caches.
 *
 *     for i in range(start, n, threads):    =>    for i in range(start * length, min((start + 1) * length, n)):
 *
 * Legal where the kernel is that loop alone, its trips are independent, and none can tell which thread runs it. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

static bool is_query(struct kernel *kernel, struct expr *expr, enum thread_query query)
{
    struct polynomial value;
    return polynomial_of(expr, true, &value) && polynomial_take(&value, expr_thread(kernel->arena, query, 0)) == 1 &&
           !value.count && !value.constant;
}

static bool is_own_index(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && query_tells_threads_apart(expr->thread.query);
}

static bool is_divergent(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->diverges;
}

/* Whether anything in the loop but its start depends on the thread. */
static bool tells_threads_apart(struct kernel *kernel, struct stmt *loop)
{
    struct expr *start = loop->operands[0];
    loop->operands[0] = expr_int64(kernel->arena, 0);
    varying_find(kernel, &kernel->entry->body, &(struct varying){.is_source = is_own_index});
    loop->operands[0] = start;
    return stmt_find(loop, is_divergent, NULL);
}

static struct stmt *only_loop(const struct kernel *kernel)
{
    struct stmt *loop = kernel->entry->body.first;
    while (loop && loop->kind == STMT_ASSIGN)
        loop = loop->next;
    return loop && !loop->next && loop->kind == STMT_RANGE ? loop : NULL;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct kernel *kernel = scheduler->kernel;
    struct stmt *loop = only_loop(kernel);
    if (scheduler->moves_threads)
        return "it cannot go with a step that moves threads";
    if (!loop || !is_query(kernel, loop->operands[0], THREAD_GLOBAL) ||
        !is_query(kernel, loop->operands[2], THREAD_GRID_SIZE))
        return "the kernel is not one grid-stride loop along x";
    if (!kernel_require(kernel, QUESTION_EQUALS, FACT_SIZE + 1, 1) ||
        !kernel_require(kernel, QUESTION_EQUALS, FACT_SIZE + 2, 1))
        return "the launch has more than one axis";
    scheduler->culprit = loop->position;
    if (unroll_obstacle(loop))
        return unroll_obstacle(loop);
    const struct stmt *culprit = dependence_between_trips(kernel, loop);
    if (culprit) {
        scheduler->culprit = culprit->position;
        return "one trip may depend on another";
    }
    return tells_threads_apart(kernel, loop) ? "a trip can tell which thread runs it" : NULL;
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct arena *arena = scheduler->arena;
    struct stmt *loop = only_loop(scheduler->kernel);
    struct expr *start = loop->operands[0], *stop = loop->operands[1], *threads = loop->operands[2],
                *one = expr_int64(arena, 1);
    struct expr *length = expr_binary(
        arena, OP_ADD, expr_binary(arena, OP_FLOOR_DIVIDE, expr_binary(arena, OP_MAX, stop, one), threads), one);
    loop->operands[0] = expr_binary(arena, OP_MULTIPLY, start, length);
    loop->operands[1] = expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, loop->operands[0], length), stop);
    loop->operands[2] = one;
    kernel_explain(scheduler->kernel, loop->position, "contiguous loop", true,
                   "each thread takes one stretch, since the trips are independent");
    usage_count(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class contiguous_step = {
    .name = "contiguous", .example = "contiguous", .needs_ranges = true, .check = check, .apply = apply};
