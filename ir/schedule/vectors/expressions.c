/* The vector form of an expression. */
#include "ir/analysis/interval.h"
#include "ir/schedule/vectors/vectoriser.h"

struct expr *vector_splat(struct vectoriser *vectoriser, struct expr *value)
{
    return value->width ? value : expr_pack(vectoriser->arena, VECTOR_WIDTH, 1, &value);
}

struct expr *vector_lane_numbers(struct vectoriser *vectoriser)
{
    struct expr *numbers[VECTOR_WIDTH];
    for (int lane = 0; lane < VECTOR_WIDTH; lane++)
        numbers[lane] = expr_int64(vectoriser->arena, lane);
    return expr_pack(vectoriser->arena, VECTOR_WIDTH, VECTOR_WIDTH, numbers);
}

struct expr *vector_within(struct vectoriser *vectoriser, struct expr *mask, struct expr *condition)
{
    if (mask && expr_is_value(condition, 1))
        return mask;
    condition = vector_splat(vectoriser, condition);
    return mask ? expr_binary(vectoriser->arena, OP_AND, mask, condition) : condition;
}

struct expr *vector_any(struct vectoriser *vectoriser, struct expr *mask)
{
    const struct level *level = vectoriser->level;
    bool is_known =
        !mask || (level && level->has_any && mask->kind == EXPR_VARIABLE && mask->variable == level->active);
    return is_known ? expr_boolean(vectoriser->arena, true) : expr_unary(vectoriser->arena, OP_ANY, mask);
}

struct variable *vector_of(struct vectoriser *vectoriser, const struct variable *scalar)
{
    struct variable **vector = &vectoriser->vectors[scalar->id];
    if (!*vector) {
        *vector = ir_variable_like(vectoriser->kernel, scalar, scalar->name);
        (*vector)->width = VECTOR_WIDTH;
        (*vector)->limit = interval_join(scalar->range, (struct interval){0, 0});
    }
    return *vector;
}

static struct variable *assign_new(struct vectoriser *vectoriser, struct block *block, const char *name,
                                   struct expr *value)
{
    struct variable *variable = ir_variable(vectoriser->kernel, name, value->type, VARIABLE_NAMED);
    variable->width = value->width;
    block_assign(vectoriser->arena, block, vectoriser->position, variable, value);
    return variable;
}

struct variable *vector_hold_in(struct vectoriser *vectoriser, const char *name, struct expr *value)
{
    return assign_new(vectoriser, vectoriser->block, name, value);
}

struct expr *vector_hold(struct vectoriser *vectoriser, const char *name, struct expr *value)
{
    return value->count ? expr_variable(vectoriser->arena, vector_hold_in(vectoriser, name, value)) : value;
}

struct variable *vector_lasting(struct vectoriser *vectoriser, const char *name, struct expr *value)
{
    return assign_new(vectoriser, &vectoriser->opening, name, value);
}

bool vector_differs(const struct expr *expr, void *vectoriser)
{
    return varying_expr(&((struct vectoriser *)vectoriser)->varying, expr);
}

static bool may_trap(const struct expr *expr)
{
    return (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER)) && type_is_whole(expr->type) &&
           expr->operands[1]->kind != EXPR_CONSTANT;
}

static bool is_slow(const struct expr *expr, void *unused)
{
    (void)unused;
    bool divides = expr_is_op(expr, OP_FLOOR_DIVIDE) || expr_is_op(expr, OP_MODULO);
    return (divides && expr->operands[1]->kind != EXPR_CONSTANT) || may_trap(expr) || expr_has_domain(expr);
}

static bool needs_mask(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || is_slow(expr, NULL);
}

/* A lane that does not count holds any value. 1 is one that neither traps as a divisor nor sends a function down its
 * slow path. */
static struct expr *one_unless(struct vectoriser *vectoriser, struct expr *mask, struct expr *value, bool is_vector)
{
    struct arena *arena = vectoriser->arena;
    struct expr *one = expr_cast(arena, value->type, expr_int64(arena, 1));
    return is_vector ? expr_select(arena, mask, vector_splat(vectoriser, value), vector_splat(vectoriser, one))
                     : expr_select(arena, vector_any(vectoriser, mask), value, one);
}

static struct expr *widen_leaf(struct vectoriser *vectoriser, struct expr *expr)
{
    struct arena *arena = vectoriser->arena;
    if (expr->kind == EXPR_VARIABLE && varying_variable(&vectoriser->varying, expr->variable))
        return expr_variable(arena, vector_of(vectoriser, expr->variable));
    if (expr->kind != EXPR_THREAD)
        return expr;
    struct expr *first = vectoriser->lanes->first[expr->thread.axis];
    return expr->thread.axis == vectoriser->axis
               ? expr_binary(arena, OP_ADD, vector_splat(vectoriser, first), vector_lane_numbers(vectoriser))
               : first;
}

/* One side of a choice, which often no lane takes. */
static struct expr *widen_if_any(struct vectoriser *vectoriser, struct expr *side, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct block *block = vectoriser->block;
    struct variable *value = vector_hold_in(vectoriser, "side", vector_splat(vectoriser, expr_zero(arena, side->type)));
    if (type_is_whole(side->type))
        value->limit = interval_join(side->range, (struct interval){0, 0});
    mask = vector_hold(vectoriser, "taken", mask);
    vectoriser->block = &block_if(arena, block, vectoriser->position, expr_unary(arena, OP_ANY, mask))->body;
    side = vector_splat(vectoriser, widen(vectoriser, side, mask));
    block_assign(arena, vectoriser->block, vectoriser->position, value, side);
    vectoriser->block = block;
    return expr_variable(arena, value);
}

struct expr *widen(struct vectoriser *vectoriser, struct expr *expr, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    if (!expr->count)
        return widen_leaf(vectoriser, expr);
    if (expr->kind == EXPR_LOAD)
        return widen_load(vectoriser, expr, mask);
    struct expr *operands[3] = {0};
    bool decides = expr_short_circuits(expr), is_vector = false;
    for (int i = 0; i < expr->count; i++) {
        struct expr *own_mask = mask;
        if (decides && i && expr_find(expr->operands[i], needs_mask, NULL)) {
            operands[0] = vector_hold(vectoriser, "decided", operands[0]);
            own_mask = vector_within(
                vectoriser, mask, expr->op != OP_OR && i == 1 ? operands[0] : expr_unary(arena, OP_NOT, operands[0]));
        }
        bool may_skip = own_mask != mask && operands[0]->width && vector_differs(expr->operands[i], vectoriser) &&
                        expr_find(expr->operands[i], is_slow, NULL);
        operands[i] = (may_skip ? widen_if_any : widen)(vectoriser, expr->operands[i], own_mask);
        is_vector |= operands[i]->width > 0;
    }
    if (mask && operands[1] && may_trap(expr))
        operands[1] = one_unless(vectoriser, mask, operands[1], is_vector);
    for (int i = 0; mask && expr_has_domain(expr) && i < expr->count; i++)
        operands[i] = operands[i]->width ? one_unless(vectoriser, mask, operands[i], true) : operands[i];
    for (int i = 0; is_vector && i < expr->count; i++)
        operands[i] = vector_splat(vectoriser, operands[i]);
    return expr_rebuild(arena, expr, operands);
}
