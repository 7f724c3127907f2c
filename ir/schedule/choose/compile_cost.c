/* How long a CPU's driver takes to compile a kernel. Lanes multiply the code, and a program that launches a kernel a
 * few times would lose more in the compiler than it could gain on the device. */
#include "ir/schedule/choose/chooser.h"

enum item {
    EMPTY_KERNEL,
    SCALAR_OPERATION,
    VECTOR_OPERATION, /* on 32-bit lanes */
    SHUFFLE,
    SCALAR_LOAD,
    SCALAR_STORE,
    VECTOR_ACCESS,
    MASKED_ACCESS,
    NARROW_MASKED_ACCESS,
    GATHER,
    SCATTER,
    ATOMIC,
    BRANCH,
    VECTOR_BRANCH,
    LOOP,
    DIVISION, /* of integers by a variable */
    VECTOR_DIVISION,
    VECTOR_DIVISION_BY_CONSTANT,
    LONG_CONVERSION,
    MATH_CALL,
    SCALAR_FUNCTION, /* once, for linking it from the driver's library */
    VECTOR_FUNCTION,
    FLOAT64_VECTOR_FUNCTION,
    TRANSPOSITION, /* once for each direction */
    WIDE_MASKED_ACCESS,
    WIDE_MASKED_ACCESS_ON_QUICK_DRIVER,
    CIRCULAR_FUNCTION_ON_POCL_7
};

enum { ITEM_COUNT = CIRCULAR_FUNCTION_ON_POCL_7 + 1 };

/* In tenths of a millisecond, fitted to the kernels of bench/ on PoCL 3.1 and an EPYC with AVX2. Only their ratios
 * matter. The last three are scaled from a Xeon with AVX-512. */
static const int weights[ITEM_COUNT] = {
    [EMPTY_KERNEL] = 1950,
    [SCALAR_OPERATION] = 1,
    [VECTOR_OPERATION] = 2,
    [SHUFFLE] = 10,
    [SCALAR_LOAD] = 7,
    [SCALAR_STORE] = 25,
    [VECTOR_ACCESS] = 22,
    [MASKED_ACCESS] = 30,
    [NARROW_MASKED_ACCESS] = 200,
    [GATHER] = 300,
    [SCATTER] = 120,
    [ATOMIC] = 14,
    [BRANCH] = 7,
    [VECTOR_BRANCH] = 55,
    [LOOP] = 25,
    [DIVISION] = 27,
    [VECTOR_DIVISION] = 80,
    [VECTOR_DIVISION_BY_CONSTANT] = 60,
    [LONG_CONVERSION] = 150,
    [MATH_CALL] = 50,
    [SCALAR_FUNCTION] = 150,
    [VECTOR_FUNCTION] = 450,
    [FLOAT64_VECTOR_FUNCTION] = 700,
    [TRANSPOSITION] = 400,
    [WIDE_MASKED_ACCESS] = 35,
    /* Intel's runtime compiles a plain kernel in a third of PoCL's time, but a wide masked access no sooner. */
    [WIDE_MASKED_ACCESS_ON_QUICK_DRIVER] = 220,
    /* With AVX2, PoCL 7 takes longer over one vector sine, cosine or tangent of float64 than over an empty kernel. */
    [CIRCULAR_FUNCTION_ON_POCL_7] = 2600,
};

struct estimate {
    struct arena *arena;
    const struct target *target;
    int64_t counts[ITEM_COUNT];
    bool transposes[2];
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

static enum item item_of_linking(const struct target *target, const struct expr *call)
{
    if (!call->width)
        return SCALAR_FUNCTION;
    if (call->type != KRN_FLOAT64)
        return VECTOR_FUNCTION;
    bool is_circular = call->math->domain == DOMAIN_ANGLE;
    /* A kernel from `krn build` may meet any driver, and does not give up its lanes for the sake of one. */
    bool is_pocl_7 = target->may_be_pocl_7 && !target->may_be_old_pocl;
    return is_circular && is_pocl_7 && !target->has_wide_vectors ? CIRCULAR_FUNCTION_ON_POCL_7
                                                                 : FLOAT64_VECTOR_FUNCTION;
}

static enum item item_of_masked_access(const struct target *target, const struct expr *offset, krn_type type,
                                       bool stores)
{
    if (target->has_wide_vectors)
        return target->may_be_old_pocl || target->may_be_pocl_7 ? WIDE_MASKED_ACCESS
                                                                : WIDE_MASKED_ACCESS_ON_QUICK_DRIVER;
    if (offset->width)
        return stores ? SCATTER : GATHER;
    return type_size(type) < 4 ? NARROW_MASKED_ACCESS : MASKED_ACCESS;
}

static bool divides_integers(const struct expr *expr)
{
    return type_is_integer(expr->type) && (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER) ||
                                           expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_MODULO));
}

static bool converts_long_lanes(const struct expr *expr)
{
    if (!expr_is_op(expr, OP_CAST) || !expr->width)
        return false;
    const struct expr *operand = expr->operands[0];
    /* One that is narrowed later is of 32 bits by the time that the driver sees it. */
    bool is_narrow = operand->kind == EXPR_VARIABLE && interval_fits(operand->variable->limit, KRN_INT32);
    return type_is_float(operand->type) ? expr->type == KRN_INT64
                                        : type_is_float(expr->type) && type_size(operand->type) == 8 && !is_narrow;
}

static enum item item_of_node(const struct estimate *estimate, const struct expr *expr)
{
    if (expr->kind == EXPR_LOAD && expr->count > 1)
        return item_of_masked_access(estimate->target, expr->operands[0], expr->type, false);
    if (expr->kind == EXPR_LOAD)
        return expr->width ? VECTOR_ACCESS : SCALAR_LOAD;
    if (!estimate->target->has_wide_vectors && converts_long_lanes(expr))
        return LONG_CONVERSION;
    if (expr_has_domain(expr) || (expr->kind == EXPR_MATH && expr->width))
        return MATH_CALL;
    if (divides_integers(expr)) {
        bool by_constant = expr_lane(estimate->arena, expr->operands[1], 0)->kind == EXPR_CONSTANT;
        if (expr->width)
            return by_constant ? VECTOR_DIVISION_BY_CONSTANT : VECTOR_DIVISION;
        return by_constant ? SCALAR_LOAD : DIVISION;
    }
    if (expr_is_op(expr, OP_ANY) || expr_is_op(expr, OP_PACK))
        return expr->op == OP_ANY ? VECTOR_BRANCH : SHUFFLE;
    return expr->width ? VECTOR_OPERATION : SCALAR_OPERATION;
}

static bool add_node(const struct expr *expr, void *state)
{
    struct estimate *estimate = state;
    if (!expr->count || expr_is_op(expr, OP_LANE) || (expr_is_op(expr, OP_PACK) && expr->count == 1))
        return false;
    enum item item = item_of_node(estimate, expr);
    estimate->counts[item] +=
        1 + ((item == VECTOR_OPERATION || item == MATH_CALL) && expr->width && type_size(expr->type) == 8);
    if (expr_has_domain(expr) && is_first_call(estimate, expr))
        estimate->counts[item_of_linking(estimate->target, expr)]++;
    return false;
}

static enum item item_of_write(const struct target *target, const struct stmt *stmt)
{
    const struct expr *value = stmt->operands[1];
    if (stmt->kind != STMT_STORE)
        return ATOMIC;
    if (stmt->count > 2)
        return item_of_masked_access(target, stmt->operands[0], value->type, true);
    return value->width ? VECTOR_ACCESS : SCALAR_STORE;
}

static bool add_stmt(const struct stmt *stmt, void *state)
{
    struct estimate *estimate = state;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], add_node, estimate);
    if (stmt_is_effect(stmt, EFFECT_TRANSPOSE))
        estimate->transposes[stmt->memory->space == SPACE_PRIVATE] = true;
    if (stmt->memory)
        estimate->counts[item_of_write(estimate->target, stmt)]++;
    else if (stmt->kind == STMT_IF || stmt_is_loop(stmt))
        estimate->counts[stmt->kind == STMT_IF ? BRANCH : LOOP]++;
    return false;
}

int64_t compile_cost(struct kernel *kernel)
{
    struct estimate estimate = {.arena = kernel->arena, .target = kernel->request->target, .counts[EMPTY_KERNEL] = 1};
    FOR_EACH_FUNCTION (kernel, each)
        block_find(&(*each)->body, add_stmt, &estimate);
    estimate.counts[TRANSPOSITION] = estimate.transposes[0] + estimate.transposes[1];
    int64_t total = 0;
    for (int item = 0; item < ITEM_COUNT; item++)
        total += estimate.counts[item] * weights[item];
    return total;
}
