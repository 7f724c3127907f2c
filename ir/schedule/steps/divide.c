/* Makes fewer and cheaper integer divisions.
 *
 *     at // (n * m)     =>    at // n // m, in 32 bits, where at // n is often at hand
 *     (i - e[q]) % n    =>    i - e[q] where that lies within n, as it does but at the border
 *     at // n, at % n   =>    first // n, first % n + lane: one division for all of a thread's lanes
 *
 * The first two are always legal. The last needs n to be a multiple of the lanes, and then `at < n` is the same for
 * them all too. That, and that a divisor is not 0, become requirements of the variant. */
#include "ir/schedule/scheduler.h"

static bool is_quotient(const struct expr *expr)
{
    return expr->type == KRN_INT64 && (expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_DIVIDE));
}

static bool is_rest(const struct expr *expr)
{
    return expr->type == KRN_INT64 && (expr_is_op(expr, OP_MODULO) || expr_is_op(expr, OP_REMAINDER));
}

/* By a power of two, a division is a shift or a mask by now. This gives it back. */
static struct expr *as_division(struct arena *arena, struct expr *expr)
{
    bool shifts = expr_is_op(expr, OP_SHIFT_RIGHT);
    if (expr->type != KRN_INT64 || !(shifts || expr_is_op(expr, OP_BIT_AND)) || !expr_is_integer(expr->operands[1]))
        return expr;
    wide_int value = expr->operands[1]->range.low, divisor = shifts ? (wide_int)1 << (value & 63) : value + 1;
    return divisor < 2 || divisor > SMALL_LIMIT || (divisor & (divisor - 1))
               ? expr
               : expr_binary(arena, shifts ? OP_FLOOR_DIVIDE : OP_MODULO, expr->operands[0],
                             expr_int64(arena, divisor));
}

static bool is_parameter(const struct expr *expr)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER && !expr->variable->divisor;
}

/* Whether it is a product of small positive parameters, and a constant. */
static bool find_factors(struct kernel *kernel, struct expr *divisor, struct term *factors)
{
    struct polynomial product;
    if (!polynomial_of(divisor, false, &product) || product.count != 1 || product.constant)
        return false;
    *factors = product.terms[0];
    for (int i = 0; i < factors->degree; i++) {
        struct variable *parameter = is_parameter(factors->atoms[i]) ? factors->atoms[i]->variable : NULL;
        if (!parameter || parameter->range.high >= SMALL_LIMIT ||
            !kernel_require_not(kernel, QUESTION_AT_MOST, parameter->fact, 0))
            return false;
        parameter->range.low = 1;
    }
    return factors->coefficient > 0 && factors->coefficient < SMALL_LIMIT;
}

/* Two small factors cannot overflow, and neither can the extents of one array. */
static bool cannot_overflow(const struct term *factors)
{
    bool are_of_one_array = factors->coefficient == 1;
    for (int i = 0; i < factors->degree; i++) {
        const struct variable *factor = factors->atoms[i]->variable;
        are_of_one_array &= factor->source == SOURCE_EXTENT;
        for (int j = 0; j < i; j++) {
            int apart = factor->fact - factors->atoms[j]->variable->fact;
            /* The extents of two arrays lie further apart among the facts than this. */
            are_of_one_array &= apart && apart < MOST_FACTORS && apart > -MOST_FACTORS;
        }
    }
    return are_of_one_array || factors->degree + (factors->coefficient > 1) <= 2;
}

struct divider {
    struct kernel *kernel;
    bool any;
};

/* The last axis goes first, as it does in the other quotients of a flat index. */
static struct expr *divide_in_turn(struct arena *arena, struct expr *dividend, struct term factors)
{
    while (factors.degree) {
        int last = 0;
        for (int i = 1; i < factors.degree; i++)
            last = factors.atoms[i]->variable->fact > factors.atoms[last]->variable->fact ? i : last;
        dividend = expr_binary(arena, OP_FLOOR_DIVIDE, dividend, expr_cast(arena, KRN_INT64, factors.atoms[last]));
        factors.atoms[last] = factors.atoms[--factors.degree];
    }
    return expr_binary(arena, OP_FLOOR_DIVIDE, dividend, expr_int64(arena, factors.coefficient));
}

/* A thread's index and a shift, as on a periodic grid. */
static bool is_shifted_index(struct arena *arena, struct expr *dividend)
{
    struct polynomial sum;
    for (int axis = 0; axis < 3 && polynomial_of(dividend, false, &sum); axis++)
        if (polynomial_take(&sum, expr_thread(arena, THREAD_GLOBAL, axis)) == 1)
            return sum.count && !interval_fits(dividend->range, KRN_INT32);
    return false;
}

static struct expr *cheapen(struct expr *expr, void *state)
{
    struct divider *divider = state;
    struct arena *arena = divider->kernel->arena;
    struct term factors;
    if (!(is_quotient(expr) || is_rest(expr)) || !find_factors(divider->kernel, expr->operands[1], &factors))
        return expr;
    divider->any = true;
    struct expr *dividend = expr->operands[0], *divisor = expr->operands[1];
    if (expr->op == OP_FLOOR_DIVIDE && cannot_overflow(&factors))
        return divide_in_turn(arena, dividend, factors);
    if (expr->op != OP_MODULO || factors.degree > 1 || factors.coefficient > 1 || !is_shifted_index(arena, dividend))
        return expr;
    struct expr *is_within =
        expr_binary(arena, OP_LESS, expr_cast(arena, KRN_UINT64, dividend), expr_cast(arena, KRN_UINT64, divisor));
    /* The mask changes nothing, but shows that the result is small. */
    return expr_select(arena, is_within, expr_binary(arena, OP_BIT_AND, dividend, expr_int64(arena, SMALL_LIMIT - 1)),
                       expr);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    struct divider divider = {scheduler->kernel, false};
    block_rewrite(scheduler->arena, &scheduler->kernel->entry->body, cheapen, &divider);
    scheduler->shares_quotients = true;
    if (!divider.any)
        return false;
    kernel_explain(scheduler->kernel, (struct position){0}, "division", true, "the divisors are known to be positive");
    usage_count(scheduler->kernel);
    simplify(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class divide_step = {.name = "divide", .example = "divide", .needs_ranges = true, .apply = apply};

/* ---- Once the lanes are known ---- */

static bool is_multiple(struct kernel *kernel, const struct expr *expr, int lanes)
{
    if (expr_is_op(expr, OP_MULTIPLY))
        return is_multiple(kernel, expr->operands[0], lanes) || is_multiple(kernel, expr->operands[1], lanes);
    if (expr_is_op(expr, OP_CAST) && type_is_integer(expr->operands[0]->type))
        return is_multiple(kernel, expr->operands[0], lanes);
    return expr_is_integer(expr)
               ? expr->range.low % lanes == 0
               : is_parameter(expr) && kernel_require(kernel, QUESTION_MULTIPLE, expr->variable->fact, lanes);
}

bool divide_is_multiple(struct kernel *kernel, struct expr *expr, int lanes)
{
    const struct expr *value = value_from_parameters(kernel->arena, expr);
    return value && is_multiple(kernel, value, lanes);
}

/* The axis of which it is the index, where a thread has a power of two of neighbouring lanes. Otherwise -1. */
static int axis_with_lanes(const struct lanes *lanes, const struct expr *expr)
{
    while (expr->kind == EXPR_VARIABLE && expr->variable->settled)
        expr = expr->variable->definition;
    for (int axis = 0; axis < 3; axis++)
        if (expr_equal(expr, lanes->index[axis]) && lanes->count[axis] > 1 &&
            !(lanes->count[axis] & (lanes->count[axis] - 1)) && expr_is_value(lanes->step[axis], 1))
            return axis;
    return -1;
}

static bool is_positive(struct kernel *kernel, struct expr *divisor)
{
    struct term factors;
    return expr_is_integer(divisor) ? divisor->range.low > 0
                                    : find_factors(kernel, divisor, &factors) && cannot_overflow(&factors);
}

bool divide_is_common(struct kernel *kernel, const struct expr *expr, int lanes)
{
    if (expr_is_op(expr, OP_SHIFT_RIGHT))
        expr = as_division(kernel->arena, expr_copy(kernel->arena, expr));
    const struct expr *dividend = is_quotient(expr) ? expr->operands[0] : NULL;
    while (dividend && dividend->kind == EXPR_VARIABLE && dividend->variable->settled)
        dividend = dividend->variable->definition;
    return dividend && dividend->kind == EXPR_THREAD && divide_is_multiple(kernel, expr->operands[1], lanes);
}

struct inquiry {
    struct kernel *kernel;
    struct lanes lanes;
};

static bool is_shared_rest(const struct expr *expr, void *state)
{
    const struct inquiry *inquiry = state;
    if (expr_is_op(expr, OP_BIT_AND))
        expr = as_division(inquiry->kernel->arena, expr_copy(inquiry->kernel->arena, expr));
    int axis = is_rest(expr) ? axis_with_lanes(&inquiry->lanes, expr->operands[0]) : -1;
    return axis >= 0 && is_positive(inquiry->kernel, expr->operands[1]) &&
           divide_is_multiple(inquiry->kernel, expr->operands[1], inquiry->lanes.count[axis]);
}

bool divide_suits_lanes(struct scheduler *scheduler, int axis, int lanes)
{
    struct inquiry inquiry = {scheduler->kernel, {.count = {1, 1, 1}}};
    memcpy(inquiry.lanes.index, scheduler->lanes.index, sizeof inquiry.lanes.index);
    inquiry.lanes.count[axis] = lanes;
    inquiry.lanes.step[axis] = expr_int64(scheduler->arena, 1);
    return !scheduler->cooperative && block_find_expr(&scheduler->kernel->entry->body, is_shared_rest, &inquiry);
}

static struct expr *share_quotient(struct expr *given, void *state)
{
    struct scheduler *scheduler = state;
    struct arena *arena = scheduler->arena;
    struct expr *expr = as_division(arena, given);
    bool compares = expr_is_op(expr, OP_LESS) || expr_is_op(expr, OP_GREATER_EQUAL);
    int axis =
        compares || is_quotient(expr) || is_rest(expr) ? axis_with_lanes(&scheduler->lanes, expr->operands[0]) : -1;
    if (axis < 0)
        return given;
    struct expr *first = scheduler->lanes.first[axis], *divisor = expr->operands[1];
    struct expr *count = expr_int64(arena, scheduler->lanes.count[axis]);
    if (!(compares || is_positive(scheduler->kernel, divisor)) ||
        !divide_is_multiple(scheduler->kernel, divisor, scheduler->lanes.count[axis]))
        return given;
    if (!compares)
        kernel_explain(scheduler->kernel, (struct position){0}, "division", true, "the lanes along %c share a quotient",
                       'x' + axis);
    if (!is_rest(expr))
        return expr_binary(arena, expr->op, first, divisor);
    /* Written as a multiple of the lanes, it shows that their accesses are aligned. */
    struct expr *rest = expr_binary(arena, OP_FLOOR_DIVIDE, expr_binary(arena, expr->op, first, divisor), count);
    return expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, rest, count),
                       lanes_distance(arena, &scheduler->lanes, axis));
}

void divide_among_lanes(struct scheduler *scheduler)
{
    block_rewrite(scheduler->arena, &scheduler->kernel->entry->body, share_quotient, scheduler);
    usage_count(scheduler->kernel);
}
