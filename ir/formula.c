/* Formulas from expressions, for the size rules of kernels that the compiler writes itself. */
#include "ir/ir.h"

int formula_kind_of(const struct expr *expr)
{
    static const int kinds[OP_COUNT] = {[OP_ADD] = FORMULA_ADD,
                                        [OP_SUBTRACT] = FORMULA_SUBTRACT,
                                        [OP_MULTIPLY] = FORMULA_MULTIPLY,
                                        [OP_DIVIDE] = FORMULA_FLOOR_DIVIDE,
                                        [OP_FLOOR_DIVIDE] = FORMULA_FLOOR_DIVIDE,
                                        [OP_MODULO] = FORMULA_MODULO,
                                        [OP_MIN] = FORMULA_MIN,
                                        [OP_MAX] = FORMULA_MAX};
    return expr->kind == EXPR_OPERATION ? kinds[expr->op] : 0;
}

static bool is_widening(const struct expr *expr)
{
    return expr_is_op(expr, OP_CAST) && expr->type == KRN_INT64;
}

static bool is_beyond_formulas(const struct expr *expr, void *unused)
{
    (void)unused;
    bool is_parameter = expr->kind == EXPR_VARIABLE && expr->variable->role == VARIABLE_PARAMETER;
    return !type_is_whole(expr->type) ||
           !(expr->kind == EXPR_CONSTANT || is_parameter || is_widening(expr) || formula_kind_of(expr));
}

bool formula_can_hold(const struct expr *expr)
{
    return expr->size <= FORMULA_LONGEST / 2 && !expr_find(expr, is_beyond_formulas, NULL);
}

static void add_steps(struct formula *formula, const struct expr *expr)
{
    for (int i = 0; i < expr->count; i++)
        add_steps(formula, expr->operands[i]);
    if (!is_widening(expr))
        formula->steps[formula->count++] =
            expr->kind == EXPR_CONSTANT   ? (struct formula_step){FORMULA_NUMBER, (int64_t)expr->range.low}
            : expr->kind == EXPR_VARIABLE ? (struct formula_step){FORMULA_FACT, expr->variable->fact}
                                          : (struct formula_step){formula_kind_of(expr), 0};
}

struct formula formula_of(struct arena *arena, const struct expr *expr)
{
    struct formula formula = {.steps = NEW_ARRAY(arena, struct formula_step, expr->size)};
    add_steps(&formula, expr);
    return formula;
}
