/* The vector form of an atomic. Lanes that add integers to one element make one atomic between them, and each gets the
 * old value that it would have got had they gone in turn. Any other atomic is made for one lane after another. */
#include "ir/schedule/vectors/vectoriser.h"

bool vectors_share_atomic(const struct varying *varying, const struct stmt *atomic)
{
    krn_type type = atomic->operands[1]->type;
    return atomic->effect == EFFECT_ATOMIC_ADD && type_is_integer(type) && type_size(type) >= 4 &&
           !varying_expr(varying, atomic->operands[0]);
}

/* Each lane's sum of its own value and those before it. */
static struct expr *running_sums(struct vectoriser *vectoriser, struct expr *values)
{
    struct arena *arena = vectoriser->arena;
    for (int distance = 1; distance < VECTOR_WIDTH; distance *= 2) {
        struct expr *earlier[VECTOR_WIDTH];
        for (int lane = 0; lane < VECTOR_WIDTH; lane++)
            earlier[lane] =
                lane < distance ? expr_zero(arena, values->type) : expr_lane(arena, values, lane - distance);
        values = vector_hold(vectoriser, "sums",
                             expr_binary(arena, OP_ADD, values, expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, earlier)));
    }
    return values;
}

/* Returns the old value, or NULL if nobody reads it. */
static struct expr *add_atomic(struct vectoriser *vectoriser, const struct stmt *model, struct expr *condition,
                               struct expr *const *operands)
{
    struct arena *arena = vectoriser->arena;
    struct variable *old =
        model->variable ? vector_hold_in(vectoriser, "old", expr_zero(arena, model->variable->type)) : NULL;
    struct stmt *branch = block_if(arena, vectoriser->block, model->position, condition);
    struct stmt *atomic = block_effect(arena, &branch->body, model->position, model->effect, model->count, operands);
    atomic->memory = model->memory;
    atomic->variable = old;
    return old ? expr_variable(arena, old) : NULL;
}

static struct expr *add_for_all(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *const *operands,
                                struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *values = vector_splat(vectoriser, operands[1]);
    if (mask)
        values = expr_select(arena, mask, values, vector_splat(vectoriser, expr_zero(arena, values->type)));
    values = vector_hold(vectoriser, "added", values);
    struct expr *sums = running_sums(vectoriser, values);
    struct expr *old = add_atomic(vectoriser, atomic, vector_any(vectoriser, mask),
                                  (struct expr *[]){operands[0], expr_lane(arena, sums, VECTOR_WIDTH - 1)});
    if (!old)
        return NULL;
    struct expr *before = expr_cast(arena, old->type, expr_binary(arena, OP_SUBTRACT, sums, values));
    return expr_binary(arena, OP_ADD, vector_splat(vectoriser, old), before);
}

static struct expr *make_in_turn(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *const *operands,
                                 struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *olds[VECTOR_WIDTH];
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) {
        struct expr *own[3] = {0};
        for (int i = 0; i < atomic->count; i++)
            own[i] = expr_lane(arena, operands[i], lane);
        olds[lane] =
            add_atomic(vectoriser, atomic, mask ? expr_lane(arena, mask, lane) : expr_boolean(arena, true), own);
    }
    return atomic->variable ? expr_pack(arena, VECTOR_WIDTH, VECTOR_WIDTH, olds) : NULL;
}

void widen_atomic(struct vectoriser *vectoriser, const struct stmt *atomic, struct expr *mask)
{
    struct arena *arena = vectoriser->arena;
    struct expr *operands[3] = {0};
    for (int i = 0; i < atomic->count; i++)
        operands[i] = vector_hold(vectoriser, i ? "operand" : "offsets", widen(vectoriser, atomic->operands[i], mask));
    struct expr *olds = (vectors_share_atomic(&vectoriser->varying, atomic) ? add_for_all : make_in_turn)(
        vectoriser, atomic, operands, mask);
    if (!olds)
        return;
    struct variable *result = vector_of(vectoriser, atomic->variable);
    block_assign(arena, vectoriser->block, atomic->position, result,
                 atomic->diverges ? expr_select(arena, mask, olds, expr_variable(arena, result)) : olds);
}
