/* How long a CPU's driver takes to compile a kernel. Lanes multiply the code, and a program that launches a kernel a
 * few times would lose more in the compiler than it could gain on the device. */
#include "ir/schedule/choose/chooser.h"

/* In tenths of a millisecond, fitted to bench/cpu_first_launch.py on PoCL 3.1 and a 2 GHz Xeon. Only their ratios
 * matter. */
enum {
    EMPTY_KERNEL = 4500,
    SCALAR_OPERATION = 2,
    VECTOR_OPERATION = 5, /* on 32-bit lanes */
    SCALAR_LOAD = 12,
    SCALAR_STORE = 65, /* the optimiser tries to join each with the others */
    VECTOR_ACCESS = 15,
    MASKED_ACCESS = 80,
    BRANCH = 40,
    VECTOR_BRANCH = 90,
    LOOP = 120,
    DIVISION = 200, /* of integers by a variable, which a CPU does for one lane at a time */
    VECTOR_DIVISION = 650,
    VECTOR_DIVISION_BY_CONSTANT = 150,
    MATH_CALL = 60,
    SCALAR_FUNCTION = 600, /* once, for linking it from the driver's library */
    VECTOR_FUNCTION = 1400
};

/* What a CPU without wide vectors has no instruction for becomes code for each lane. Fitted on an EPYC with AVX2. */
enum { MASKED_ACCESS_BY_LANE = 1000, CONVERSION_BY_LANE = 450 };

/* Intel's runtime compiles a plain kernel in a third of PoCL's time, but a wide masked access no sooner, so such an
 * access weighs more there. Fitted on a Xeon with AVX-512. */
enum { MASKED_ACCESS_ON_QUICK_DRIVER = 500 };

/* With AVX2, PoCL 7 takes longer over one vector sine, cosine or tangent of float64 than over an empty kernel. */
enum { CIRCULAR_FUNCTION_ON_POCL_7 = 6000 };

struct estimate {
    struct arena *arena;
    const struct target *target;
    int64_t total;
    LIST(const struct expr *) functions; /* one call of each */
};

static bool is_first_call(struct estimate *estimate, const struct expr *call)
{
    for (int i = 0; i < estimate->functions.count; i++) {
        const struct expr *known = estimate->functions.items[i];
        if (known->math == call->math && known->type == call->type && known->width == call->width)
            return false;
    }
    PUSH(estimate->arena, estimate->functions, call);
    return true;
}

static int cost_of_linking(const struct target *target, const struct expr *call)
{
    if (!call->width)
        return SCALAR_FUNCTION;
    bool is_circular = call->math->domain == DOMAIN_ANGLE && call->type == KRN_FLOAT64;
    /* A kernel from `krn build` may meet any driver, and does not give up its lanes for the sake of one. */
    bool is_pocl_7 = target->may_be_pocl_7 && !target->may_be_old_pocl;
    return is_circular && is_pocl_7 && !target->has_wide_vectors ? CIRCULAR_FUNCTION_ON_POCL_7 : VECTOR_FUNCTION;
}

static bool divides_integers(const struct expr *expr)
{
    return type_is_integer(expr->type) && (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER) ||
                                           expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_MODULO));
}

static int cost_of_masked_access(const struct estimate *estimate, const struct expr *offset, krn_type type)
{
    const struct target *target = estimate->target;
    if (target->has_wide_vectors)
        return target->may_be_old_pocl || target->may_be_pocl_7 ? MASKED_ACCESS : MASKED_ACCESS_ON_QUICK_DRIVER;
    return offset->width || type_size(type) < 4 ? MASKED_ACCESS_BY_LANE : MASKED_ACCESS;
}

static bool converts_long_lanes(const struct expr *expr)
{
    if (!expr_is_op(expr, OP_CAST) || !expr->width)
        return false;
    krn_type from = expr->operands[0]->type, whole = type_is_integer(from) ? from : expr->type;
    return type_is_integer(from) != type_is_integer(expr->type) && type_size(whole) == 8;
}

static int cost_of_node(struct estimate *estimate, const struct expr *expr)
{
    if (expr->kind == EXPR_LOAD && expr->count > 1)
        return cost_of_masked_access(estimate, expr->operands[0], expr->type);
    if (expr->kind == EXPR_LOAD)
        return expr->width ? VECTOR_ACCESS : SCALAR_LOAD;
    if (!estimate->target->has_wide_vectors && converts_long_lanes(expr))
        return CONVERSION_BY_LANE;
    if (expr_has_domain(expr))
        return MATH_CALL + (is_first_call(estimate, expr) ? cost_of_linking(estimate->target, expr) : 0);
    if (divides_integers(expr)) {
        bool by_constant = expr_lane(estimate->arena, expr->operands[1], 0)->kind == EXPR_CONSTANT;
        if (expr->width)
            return by_constant ? VECTOR_DIVISION_BY_CONSTANT : VECTOR_DIVISION;
        return by_constant ? SCALAR_LOAD : DIVISION;
    }
    if (expr_is_op(expr, OP_ANY))
        return VECTOR_BRANCH;
    if (!expr->count || expr_is_op(expr, OP_PACK))
        return 0;
    return expr->width ? VECTOR_OPERATION * (1 + (type_size(expr->type) == 8)) : SCALAR_OPERATION;
}

static bool add_node(const struct expr *expr, void *state)
{
    struct estimate *estimate = state;
    estimate->total += cost_of_node(estimate, expr);
    return false;
}

static bool add_stmt(const struct stmt *stmt, void *state)
{
    struct estimate *estimate = state;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], add_node, estimate);
    if (stmt->kind == STMT_STORE && stmt->operands[1]->width)
        estimate->total += stmt->count > 2 ? cost_of_masked_access(estimate, stmt->operands[0], stmt->operands[1]->type)
                                           : VECTOR_ACCESS;
    else if (stmt->memory)
        estimate->total += SCALAR_STORE;
    else if (stmt->kind == STMT_IF || stmt_is_loop(stmt))
        estimate->total += stmt->kind == STMT_IF ? BRANCH : LOOP;
    return false;
}

int64_t compile_cost(struct kernel *kernel)
{
    struct estimate estimate = {.arena = kernel->arena, .target = kernel->request->target, .total = EMPTY_KERNEL};
    block_find(&kernel->entry->body, add_stmt, &estimate);
    return estimate.total;
}
