/* Unrolls the long loops on a line in part, which puts more loads in flight and lets `combine` make them wide.
 *
 *     for k in range(n):              for k in range(0, n - 1, 2):
 *         s += a[i, k]         =>         s += a[i, k]; s += a[i, k + 1]
 *                                     the trip that may be left over
 *
 * Legal for an innermost range that counts up within 32 bits, and has no jump, barrier or fault. Each thread keeps its
 * own order. Where the trips are independent, their statements are interleaved too, as those of lanes are. */
#include "ir/analysis/interval.h"
#include "ir/schedule/scheduler.h"

enum { MOST_TRIPS = 64, LARGEST_UNROLLED = 1 << 14 /* nodes */ };

static bool is_irregular(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_loop(stmt) || stmt_is_jump(stmt) || stmt->kind == STMT_SCOPE ||
           (stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt));
}

const char *unroll_obstacle(const struct stmt *loop)
{
    if (loop->kind != STMT_RANGE || loop->operands[2]->range.low < 1)
        return "the loop is not a range that counts up";
    for (int i = 0; i < 3; i++)
        if (!interval_fits(loop->operands[i]->range, KRN_INT32))
            return "the loop's bounds may not fit in 32 bits";
    return block_find(&loop->body, is_irregular, NULL) ? "the loop holds another loop, a jump, a barrier or a check"
                                                       : NULL;
}

static const char *why_not(const struct stmt *loop, int trips)
{
    return (int64_t)trips * block_size(&loop->body) > LARGEST_UNROLLED && !unroll_obstacle(loop)
               ? "the loop's body is too large"
               : unroll_obstacle(loop);
}

struct search {
    struct scheduler *scheduler;
    const struct step *step;
    const char *reason;
};

static bool can_unroll(const struct stmt *stmt, void *state)
{
    struct search *search = state;
    if (!loop_is_on_line(stmt, search->step->values[0]))
        return false;
    search->scheduler->culprit = stmt->position;
    search->reason = why_not(stmt, search->step->values[1]);
    return !search->reason;
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    if (step->values[1] < 2 || step->values[1] > MOST_TRIPS)
        return arena_format(scheduler->arena, "it takes 2 to %d trips", MOST_TRIPS);
    struct search search = {scheduler, step, NULL};
    block_find(&scheduler->kernel->entry->body, can_unroll, &search);
    return search.reason;
}

/* The loop keeps the trips that are left over. */
static void unroll_in_part(struct kernel *kernel, struct block *block, struct stmt *loop, int trips, bool interleaves)
{
    struct arena *arena = kernel->arena;
    if (loop->operands[2]->kind > EXPR_VARIABLE) {
        struct variable *stride = ir_variable(kernel, "stride", KRN_INT64, VARIABLE_NAMED);
        block_assign(arena, block, loop->position, stride, loop->operands[2]);
        loop->operands[2] = expr_variable(arena, stride);
    }
    struct expr *step = loop->operands[2], *leap = expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trips), step);
    struct expr *last = expr_binary(arena, OP_SUBTRACT, loop->operands[1],
                                    expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trips - 1), step));
    struct variable *resume = ir_variable(kernel, "resume", KRN_INT64, VARIABLE_NAMED),
                    *base = ir_variable_like(kernel, loop->variable, loop->variable->name);
    struct expr *first = expr_variable(arena, base);
    block_assign(arena, block, loop->position, resume, loop->operands[0]);
    struct stmt *main = block_range(arena, block, loop->position, base, loop->operands[0], last, leap);
    if (interleaves) {
        struct lanes lanes = {
            .index = {expr_variable(arena, loop->variable)}, .first = {first}, .step = {step}, .count = {trips, 1, 1}};
        main->body = jam_lanes(kernel, block_clone(kernel, loop->body, true), &lanes);
    }
    for (int trip = 0; !interleaves && trip < trips; trip++) {
        flatten_trip(kernel, &main->body, loop,
                     expr_binary(arena, OP_ADD, first, expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trip), step)));
        block_mark_copy(kernel, &main->body.last->body, "trip", trip);
    }
    block_assign(arena, &main->body, loop->position, resume, expr_binary(arena, OP_ADD, first, leap));
    loop->operands[0] = expr_variable(arena, resume);
    /* More unrolling by the vendor would only cost registers. */
    main->rolled = loop->rolled = true;
    schedule_remark(arena, main, "The loop, %d trips at a time.", trips);
    schedule_remark(arena, loop, "The trips that are left over.");
}

static void unroll_loop(struct kernel *kernel, struct block *block, struct stmt *loop, int trips)
{
    bool strides = !expr_is_integer(loop->operands[2]);
    if (strides && kernel_require(kernel, QUESTION_AT_MOST, FACT_SIZE, NARROW_GRID))
        kernel->size_limit[0] = NARROW_GRID;
    unroll_in_part(kernel, block, loop, trips, !dependence_between_trips(kernel, loop));
    kernel_explain(kernel, loop->position, strides ? "grid-stride unrolling" : "unrolling", true, "%d %s", trips,
                   strides ? "trips' loads are in flight at once" : "trips walk neighbouring elements");
}

static void unroll_block(struct kernel *kernel, struct block *block, int line, int trips)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        unroll_block(kernel, &stmt->body, line, trips);
        unroll_block(kernel, &stmt->otherwise, line, trips);
        if (loop_is_on_line(stmt, line) && !why_not(stmt, trips))
            unroll_loop(kernel, block, stmt, trips);
        block_append(block, stmt);
    }
}

/* The other loops' bounds keep their ranges, and those are all that a later step reads. */
static bool apply(struct scheduler *scheduler, const struct step *step)
{
    struct kernel *kernel = scheduler->kernel;
    unroll_block(kernel, &kernel->entry->body, step->values[0], step->values[1]);
    tidy_functions(kernel);
    usage_count(kernel);
    return true;
}

const struct step_class unroll_step = {.name = "unroll",
                                       .example = "unroll(line 12,4)",
                                       .values = {VALUE_LINE, VALUE_NUMBER},
                                       .needs_ranges = true,
                                       .check = check,
                                       .apply = apply};
