/* Python's integers are 64-bit here, and a GPU's registers are 32-bit. */
#include "ir/passes/polish/polish.h"

static struct expr *narrow(struct arena *arena, struct expr *expr);

static bool is_wide(const struct expr *expr)
{
    return expr->type == KRN_INT64 || expr->type == KRN_UINT64;
}

static bool is_wide_variable(const struct expr *expr)
{
    return expr->kind == EXPR_VARIABLE && expr->variable->type == expr->type;
}

static bool fits(const struct expr *expr)
{
    return interval_fits(expr->range, KRN_INT32);
}

static bool operands_fit(const struct expr *expr)
{
    return fits(expr->operands[0]) && fits(expr->operands[expr->count - 1]);
}

/* The node itself stays as wide as it is. */
static struct expr *narrow_operands(struct arena *arena, struct expr *expr)
{
    if (expr->kind == EXPR_VARIABLE && expr->variable->type != expr->type)
        return expr_cast(arena, expr->type, expr_variable(arena, expr->variable));
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        operands[i] = narrow(arena, expr->operands[i]);
        if (expr->kind == EXPR_LOAD && !i && fits(expr->operands[i]))
            operands[i] = expr_cast(arena, KRN_INT32, operands[i]);
        changed |= operands[i] != expr->operands[i];
    }
    return changed ? expr_rebuild(arena, expr, operands) : expr;
}

/* Whether the result's low word follows from the operands' low words. */
static bool works_on_low_words(const struct expr *expr)
{
    enum op op = expr->op;
    if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
        return expr->operands[1]->range.high < 32 && (op == OP_SHIFT_LEFT || fits(expr->operands[0]));
    /* A subscript that matters lies within its extent, whatever array or float it came from. */
    if (op_has(op, TRAIT_LOW_BITS) || (op == OP_WRAP && expr->address && fits(expr)))
        return true;
    if (op == OP_REMAINDER && expr->operands[0]->range.low == INT32_MIN)
        return false;
    return op != OP_CAST && op != OP_BITCAST && op != OP_LANE && fits(expr) && operands_fit(expr);
}

static bool shifts_unsigned_word(const struct expr *expr)
{
    return expr_is_op(expr, OP_SHIFT_RIGHT) && !fits(expr->operands[0]) &&
           interval_fits(expr->operands[0]->range, KRN_UINT32) && expr->operands[1]->range.high < 32;
}

/* An int32 that equals the expression modulo 2^32. */
static struct expr *low_word(struct arena *arena, struct expr *expr)
{
    if (!is_wide(expr))
        return expr_cast(arena, KRN_INT32, narrow(arena, expr));
    if (expr_is_op(expr, OP_CAST) && type_is_whole(expr->operands[0]->type))
        return low_word(arena, expr->operands[0]);
    if (expr_is_op(expr, OP_LANE) && !is_wide_variable(expr->operands[0]))
        return expr_lane(arena, low_word(arena, expr->operands[0]), (int)expr->operands[1]->range.low);
    if (shifts_unsigned_word(expr))
        return expr_cast(arena, KRN_INT32,
                         expr_binary(arena, OP_SHIFT_RIGHT,
                                     expr_cast(arena, KRN_UINT32, low_word(arena, expr->operands[0])),
                                     expr_cast(arena, KRN_UINT32, low_word(arena, expr->operands[1]))));
    if (expr->kind != EXPR_OPERATION || !works_on_low_words(expr))
        return expr_cast(arena, KRN_INT32, narrow_operands(arena, expr));
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(arena, expr, few);
    for (int i = 0; i < expr->count; i++)
        operands[i] = (expr->op == OP_SELECT && !i ? narrow : low_word)(arena, expr->operands[i]);
    struct expr model = *expr;
    model.exact = fits(expr) && (expr->address || operands_fit(expr));
    return expr_rebuild(arena, &model, operands);
}

static struct expr *narrow(struct arena *arena, struct expr *expr)
{
    /* CUDA cannot convert a whole vector, and a pack's lanes narrow as well one by one. */
    if (expr_is_op(expr, OP_PACK))
        return narrow_operands(arena, expr);
    if (expr_is_op(expr, OP_CAST) && is_wide(expr) && expr->operands[0]->type == KRN_UINT32)
        return narrow_operands(arena, expr);
    if (is_wide(expr) && fits(expr) && expr->kind != EXPR_CONSTANT)
        return expr_cast(arena, expr->type, low_word(arena, expr));
    if (expr->kind != EXPR_OPERATION || !is_wide(expr->operands[0]))
        return narrow_operands(arena, expr);
    if (op_is_comparison(expr->op) && operands_fit(expr))
        return expr_binary(arena, expr->op, low_word(arena, expr->operands[0]), low_word(arena, expr->operands[1]));
    if (expr->op == OP_CAST && (operands_fit(expr) || (type_is_integer(expr->type) && !is_wide(expr))))
        return expr_cast(arena, expr->type, low_word(arena, expr->operands[0]));
    return narrow_operands(arena, expr);
}

static void narrow_stmt(struct stmt *stmt, void *arena)
{
    for (int i = 0; i < stmt->count; i++) {
        struct expr *operand = stmt->operands[i];
        bool is_assigned = stmt->kind == STMT_ASSIGN || (stmt->kind == STMT_FOR && i != 1);
        bool is_short = is_assigned ? stmt->variable->type != operand->type : stmt->memory && !i && fits(operand);
        stmt->operands[i] = (is_short ? low_word : narrow)(arena, operand);
    }
}

static void narrow_variable(struct variable *variable)
{
    if ((variable->type == KRN_INT64 || variable->type == KRN_UINT64) && interval_fits(variable->range, KRN_INT32))
        variable->type = KRN_INT32;
}

void narrow_integers(struct kernel *kernel)
{
    for (int i = 0; i < kernel->variables.count; i++)
        if (kernel->variables.items[i]->assignments)
            narrow_variable(kernel->variables.items[i]);
    for (int i = 0; i < kernel->entry->parameters.count; i++)
        narrow_variable(kernel->entry->parameters.items[i]);
    FOR_EACH_FUNCTION (kernel, each)
        block_change(&(*each)->body, narrow_stmt, kernel->arena);
    usage_count(kernel);
    polish(kernel);
}
