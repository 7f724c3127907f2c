/* Decides which float products are fused with the sum that they go into, and so are not rounded by themselves.
 *
 *     t = a * b
 *     s = s + t      =>      s = fma(a, b, s)
 *
 * A vendor's compiler would decide that by the code around, which differs from schedule to schedule, and a result
 * would then follow the tuner's clock. So this comes before anything is specialised, and the vendor is told to fuse
 * nothing more. It follows the device's own habit: a CPU fuses within an expression, and a GPU also through a variable
 * that only sums read. Where anything else reads it, all must see one rounded value, or t - max(t, u) could exceed 0.
 */
#include "ir/passes/passes.h"

enum { LOOK_AHEAD = 32 /* statements, in which a variable's next assignment is sought */ };

struct product {
    struct expr *factors[2]; /* NULL where there is no product */
    bool is_negated;
    int time;
};

struct fuser {
    struct kernel *kernel;
    struct product *held;  /* by variable: the product that is its present value */
    int *assigned_at;      /* by variable */
    bool *is_read_plainly; /* by variable: somewhere, by what is not a sum */
    int variable_count;
    int clock, loop_start;
};

static bool is_fusable(krn_type type)
{
    return type == KRN_FLOAT32 || type == KRN_FLOAT64;
}

static bool is_sum(const struct expr *expr)
{
    return expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_SUBTRACT);
}

/* ---- Reads that need the rounded product ---- */

struct plain_reads {
    bool *marks;                     /* by variable, or NULL */
    const struct variable *variable; /* that ends the search, or NULL */
};

static bool find_plain_read(const struct expr *expr, bool is_summed, const struct plain_reads *reads)
{
    if (expr->kind == EXPR_VARIABLE && !is_summed && reads->marks)
        reads->marks[expr->variable->id] = true;
    if (expr->kind == EXPR_VARIABLE)
        return !is_summed && expr->variable == reads->variable;
    for (int i = 0; i < expr->count; i++)
        if (find_plain_read(expr->operands[i], is_sum(expr) || (is_summed && expr_is_op(expr, OP_NEGATE)), reads))
            return true;
    return false;
}

static bool has_plain_read(const struct stmt *stmt, void *reads)
{
    for (int i = 0; i < stmt->count; i++)
        if (find_plain_read(stmt->operands[i], false, reads))
            return true;
    return false;
}

/* Of the value that a variable has just before `rest`. A variable that is read plainly may first take another. */
static bool only_sums_read(const struct fuser *fuser, const struct variable *variable, const struct block *rest)
{
    if (!fuser->is_read_plainly[variable->id])
        return true;
    const struct stmt *stmt = rest->first;
    for (int seen = 0; stmt && seen < LOOK_AHEAD; stmt = stmt->next, seen++) {
        if (stmt_escapes(stmt) || stmt_find(stmt, has_plain_read, &(struct plain_reads){.variable = variable}))
            return false;
        if (stmt->variable == variable)
            return true;
    }
    return false;
}

/* ---- Fusing ---- */

/* A product from before a loop is computed once, and a factor may have changed since. */
static bool is_current(const struct fuser *fuser, const struct product *product)
{
    for (int i = 0; product->factors[0] && i < 2; i++) {
        const struct variable *factor =
            product->factors[i]->kind == EXPR_VARIABLE ? product->factors[i]->variable : NULL;
        if (factor && factor->id < fuser->variable_count && fuser->assigned_at[factor->id] >= product->time)
            return false;
    }
    return product->time > fuser->loop_start;
}

/* Its time is 0 where it stands in the expression itself. */
static struct product product_in(const struct fuser *fuser, const struct expr *expr)
{
    if (expr_is_op(expr, OP_NEGATE)) {
        struct product product = product_in(fuser, expr->operands[0]);
        product.is_negated = !product.is_negated;
        return product;
    }
    if (expr_is_op(expr, OP_MULTIPLY))
        return (struct product){.factors = {expr->operands[0], expr->operands[1]}};
    bool is_held = expr->kind == EXPR_VARIABLE && is_current(fuser, &fuser->held[expr->variable->id]);
    return is_held ? fuser->held[expr->variable->id] : (struct product){0};
}

static struct expr *negated_if(struct arena *arena, bool negates, struct expr *expr)
{
    return !negates ? expr : expr_is_op(expr, OP_NEGATE) ? expr->operands[0] : expr_unary(arena, OP_NEGATE, expr);
}

/* Of two products the first is fused, unless only the second would then be spared. */
static struct expr *fuse(struct expr *expr, void *state)
{
    struct fuser *fuser = state;
    struct arena *arena = fuser->kernel->arena;
    fuser->kernel->is_fused |= is_fusable(expr->type) && (expr->kind == EXPR_OPERATION || expr->kind == EXPR_MATH);
    bool subtracts = expr_is_op(expr, OP_SUBTRACT);
    if (!is_fusable(expr->type) || !is_sum(expr))
        return expr;
    struct product sides[] = {product_in(fuser, expr->operands[0]), product_in(fuser, expr->operands[1])};
    int side = !sides[0].factors[0] || (sides[0].time && sides[1].factors[0] && !sides[1].time);
    const struct product *product = &sides[side];
    if (!product->factors[0])
        return expr;
    return expr_fused(arena, negated_if(arena, product->is_negated != (subtracts && side), product->factors[0]),
                      product->factors[1], negated_if(arena, subtracts && !side, expr->operands[!side]));
}

/* Gives each factor a variable, unless it is a leaf that outlasts the assignment. Those that no sum comes to use are
 * folded back by clean_up. */
static void hold_factors(struct fuser *fuser, struct block *block, struct stmt *stmt, struct product *product)
{
    struct arena *arena = fuser->kernel->arena;
    for (int i = 0; i < 2; i++) {
        struct expr *factor = product->factors[i];
        if (!factor->count && !expr_reads(factor, stmt->variable))
            continue;
        struct variable *held = ir_variable(fuser->kernel, "factor", factor->type, VARIABLE_TEMPORARY);
        block_assign(arena, block, stmt->position, held, factor);
        product->factors[i] = expr_variable(arena, held);
    }
    stmt->operands[0] = negated_if(arena, product->is_negated,
                                   expr_binary(arena, OP_MULTIPLY, product->factors[0], product->factors[1]));
}

static void note_assignment(struct fuser *fuser, struct block *block, struct stmt *stmt, const struct block *rest)
{
    bool looks_through =
        stmt->kind == STMT_ASSIGN && is_fusable(stmt->variable->type) && !fuser->kernel->request->target->is_cpu;
    struct product product = looks_through ? product_in(fuser, stmt->operands[0]) : (struct product){0};
    if (product.factors[0] && !only_sums_read(fuser, stmt->variable, rest))
        product = (struct product){0};
    fuser->assigned_at[stmt->variable->id] = ++fuser->clock;
    if (product.factors[0] && !product.time) {
        hold_factors(fuser, block, stmt, &product);
        product.time = fuser->clock;
    }
    fuser->held[stmt->variable->id] = product;
}

static void fuse_block(struct fuser *fuser, struct block *block)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        int outer_start = fuser->loop_start;
        if (stmt_is_loop(stmt))
            fuser->loop_start = ++fuser->clock;
        for (int i = 0; i < stmt->count; i++)
            stmt->operands[i] = expr_rewrite(fuser->kernel->arena, stmt->operands[i], fuse, fuser);
        if (stmt->variable)
            note_assignment(fuser, block, stmt, &rest);
        fuse_block(fuser, &stmt->body);
        fuse_block(fuser, &stmt->otherwise);
        fuser->loop_start = outer_start;
        block_append(block, stmt);
    }
    /* What follows the block may be reached without it. */
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt->variable && stmt->variable->id < fuser->variable_count)
            fuser->held[stmt->variable->id] = (struct product){0};
}

/* Exported code has no other schedule to agree with, and reads better as it was written. */
void fuse_products(struct kernel *kernel)
{
    if (kernel->fast_math || kernel->request->purpose == PURPOSE_EXPORT)
        return;
    int count = kernel->variables.count;
    struct fuser fuser = {.kernel = kernel,
                          .held = NEW_ARRAY(kernel->arena, struct product, count),
                          .assigned_at = NEW_ARRAY(kernel->arena, int, count),
                          .is_read_plainly = NEW_ARRAY(kernel->arena, bool, count),
                          .variable_count = count};
    FOR_EACH_FUNCTION (kernel, each)
        block_find(&(*each)->body, has_plain_read, &(struct plain_reads){.marks = fuser.is_read_plainly});
    FOR_EACH_FUNCTION (kernel, each)
        fuse_block(&fuser, &(*each)->body);
    if (kernel->variables.count > count)
        clean_up(kernel);
    else
        usage_count(kernel);
}
