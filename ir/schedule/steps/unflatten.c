/* Gives a launch of one axis the two or three axes that the kernel takes its index apart into. Later steps name those.
 *
 *     at = grid(1)                      x, y = grid(2), with x < n
 *     i, j = at // n, at % n     =>     at, i, j = x + n * y, y, x
 *
 * Legal where a block's threads do not work together. The divisors become requirements of the variant. */
#include "ir/schedule/scheduler.h"

enum { SHORTEST_SIDE = 2, LARGEST_PLANE = 1 << 22 /* threads, in the axes but the last */ };

struct unflattener {
    struct scheduler *scheduler;
    struct kernel *kernel;
    struct arena *arena;
    int found;            /* sides so far */
    struct expr *divisor; /* of the next */
};

static bool is_quotient(const struct expr *expr)
{
    return expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_SHIFT_RIGHT);
}

static bool is_rest(const struct expr *expr)
{
    return expr_is_op(expr, OP_REMAINDER) || expr_is_op(expr, OP_MODULO) || expr_is_op(expr, OP_BIT_AND);
}

/* A constant or a parameter, with shifts and masks read as the divisions that they were. Otherwise NULL. */
static struct expr *divisor_of(struct arena *arena, const struct expr *expr)
{
    struct expr *divisor = expr->type == KRN_INT64 && (is_quotient(expr) || is_rest(expr))
                               ? value_from_parameters(arena, expr->operands[1])
                               : NULL;
    if (!divisor || divisor->count || (expr->op != OP_SHIFT_RIGHT && expr->op != OP_BIT_AND))
        return divisor && !divisor->count ? divisor : NULL;
    wide_int value = !expr_is_integer(divisor) ? 0
                     : expr->op == OP_BIT_AND  ? divisor->range.low + 1
                                               : (wide_int)1 << (divisor->range.low & 63);
    return value > 0 && !(value & (value - 1)) && value < SMALL_LIMIT ? expr_int64(arena, value) : NULL;
}

static bool divides_last_axis(const struct expr *expr, void *state)
{
    struct unflattener *unflattener = state;
    struct polynomial dividend;
    struct expr *divisor = divisor_of(unflattener->arena, expr);
    if (!divisor || !polynomial_of(expr->operands[0], false, &dividend) || dividend.constant ||
        polynomial_take(&dividend, unflattener->scheduler->lanes.index[unflattener->found]) != 1 || dividend.count)
        return false;
    unflattener->divisor = divisor;
    return true;
}

/* The side that the last axis is divided by, if it is one to take. Otherwise 0. */
static int64_t find_side(struct unflattener *unflattener)
{
    struct kernel *kernel = unflattener->kernel;
    if (!block_find_expr(&kernel->entry->body, divides_last_axis, unflattener))
        return 0;
    const struct variable *parameter = expr_is_integer(unflattener->divisor) ? NULL : unflattener->divisor->variable;
    if (parameter && (parameter->divisor || kernel_has_made_up(kernel, parameter->fact)))
        return 0;
    wide_int side = parameter ? kernel->facts[parameter->fact] : unflattener->divisor->range.low;
    return side >= SHORTEST_SIDE && side * (unflattener->found ? kernel->sides[0] : 1) <= LARGEST_PLANE ? (int64_t)side
                                                                                                        : 0;
}

/* x + n * y gives y and x. Sums that only seem to read an axis, as at - i * n does, are written without it. */
static struct expr *take_apart(struct expr *expr, void *state)
{
    const struct unflattener *unflattener = state;
    struct arena *arena = unflattener->arena;
    struct expr *const *axes = &unflattener->scheduler->lanes.index[unflattener->found];
    int64_t side = unflattener->kernel->sides[unflattener->found];
    struct expr *divisor = divisor_of(arena, expr);
    struct polynomial value;
    if (!(divisor ? expr_is_value(divisor, side) : expr_is_op(expr, OP_SUBTRACT) && expr->type == KRN_INT64) ||
        !polynomial_of(divisor ? expr->operands[0] : expr, false, &value) || polynomial_take(&value, axes[0]) != 1 ||
        polynomial_take(&value, axes[1]) != (divisor ? side : 0) || value.count || value.constant)
        return expr;
    return axes[is_quotient(expr)];
}

static void take_apart_in(struct stmt *stmt, void *state)
{
    const struct unflattener *unflattener = state;
    for (int i = 0; i < stmt->count; i++)
        stmt->operands[i] = expr_rewrite(unflattener->arena, stmt->operands[i], take_apart, state);
    if (stmt->kind == STMT_ASSIGN && stmt->variable->definition)
        stmt->variable->definition = stmt->operands[0];
}

static struct expr *as_two_axes(struct expr *expr, void *state)
{
    const struct unflattener *unflattener = state;
    struct arena *arena = unflattener->arena;
    struct expr *const *axes = &unflattener->scheduler->lanes.index[unflattener->found];
    struct expr *side = expr_int64(arena, unflattener->kernel->sides[unflattener->found]);
    if (expr_equal(expr, axes[0]))
        return expr_binary(arena, OP_ADD, expr, expr_binary(arena, OP_MULTIPLY, side, axes[1]));
    return expr->kind == EXPR_VARIABLE && expr_equal(expr, unflattener->divisor) ? expr_cast(arena, expr->type, side)
                                                                                 : expr;
}

static void add_axis(struct unflattener *unflattener, int64_t side)
{
    struct kernel *kernel = unflattener->kernel;
    struct arena *arena = unflattener->arena;
    int axis = unflattener->found;
    if (!expr_is_integer(unflattener->divisor))
        kernel_fix(kernel, unflattener->divisor->variable->fact);
    kernel->sides[axis] = side;
    kernel->size_limit[axis + 1] = kernel->size_limit[axis];
    unflattener->scheduler->live[axis + 1] = true;
    block_rewrite(arena, &kernel->entry->body, as_two_axes, unflattener);
    usage_count(kernel);
    block_change(&kernel->entry->body, take_apart_in, unflattener);
    struct block whole = {0};
    struct expr *exists =
        expr_binary(arena, OP_LESS, unflattener->scheduler->lanes.index[axis], expr_int64(arena, side));
    block_if(arena, &whole, (struct position){0}, exists)->body = kernel->entry->body;
    kernel->entry->body = whole;
    usage_count(kernel);
}

static const char *check(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    if (scheduler->cooperative)
        return "a block's threads work together, so its shape stays the user's";
    if (!scheduler->live[0] || scheduler->live[1] || scheduler->live[2])
        return "the launch does not have just the axis x";
    return find_side(&(struct unflattener){scheduler, scheduler->kernel, scheduler->arena, 0, NULL})
               ? NULL
               : "the kernel does not divide its index by an extent or an argument of 2 or more";
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct unflattener unflattener = {scheduler, scheduler->kernel, scheduler->arena, 0, NULL};
    for (int64_t side; unflattener.found < 2 && (side = find_side(&unflattener)); unflattener.found++)
        add_axis(&unflattener, side);
    kernel_explain(scheduler->kernel, (struct position){0}, "unflattening", true, "the index becomes %d axes",
                   unflattener.found + 1);
    simplify(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class unflatten_step = {
    .name = "unflatten", .example = "unflatten", .moves_threads = true, .check = check, .apply = apply};

/* An axis with a side has a fixed number of blocks, which the plan gives as a limit on one for each thread. */
const char *unflatten_plan(struct scheduler *scheduler)
{
    struct kernel *kernel = scheduler->kernel;
    const int64_t *sides = kernel->sides, *limits = kernel->request->target->grid_limit;
    int last = sides[1] ? 2 : 1;
    if (scheduler->mapping.resident)
        return "'unflatten' cannot go with 'resident'";
    for (int axis = 0; axis < 3; axis++) {
        struct axis_plan *plan = &kernel->plan.axes[axis];
        if (plan->logical_axis > last)
            continue;
        if (plan->logical_axis == last) {
            plan->covered *= sides[0] * (sides[1] ? sides[1] : 1);
        } else {
            plan->most = (sides[plan->logical_axis] - 1) / plan->covered + 1;
            plan->covered = 1;
        }
        plan->logical_axis = 0;
        int64_t reach = saturate((wide_int)limits[axis] * plan->covered);
        if (plan->covered > INT32_MAX ||
            (plan->most ? plan->most > limits[axis]
                        : reach < SMALL_LIMIT && !kernel_require(kernel, QUESTION_AT_MOST, FACT_SIZE, reach)))
            return "there would be more blocks than the device can launch";
    }
    return NULL;
}
