/* A wide access moves a vector, and moves narrow elements as words. This finds the elements in such values.
 *
 *     uint8(words[1] >> 16)                  is byte 6 of words
 *     uint32(a) | uint32(b) << 16            holds a, and then b
 */
#include "ir/passes/reroll/reroll.h"

struct piece piece_of(const struct expr *expr)
{
    struct piece none = {0};
    int size = type_size(expr->type);
    if (expr->kind == EXPR_VARIABLE)
        return (struct piece){expr->variable, 0, size * (expr->width ? expr->width : 1)};
    if (expr->kind != EXPR_OPERATION || expr->width)
        return none;
    const struct expr *inner = expr->operands[0], *right = expr->operands[expr->count - 1];
    if (expr->op == OP_LANE)
        return inner->kind == EXPR_VARIABLE ? (struct piece){inner->variable, size * (int)right->range.low, size}
                                            : none;
    bool has_constant = expr_is_integer(right) && !type_is_signed(expr->type);
    bool cuts = expr->op == OP_CAST || (has_constant && (expr->op == OP_SHIFT_RIGHT || expr->op == OP_BIT_AND));
    struct piece piece = cuts && type_is_integer(expr->type) && type_is_integer(inner->type) ? piece_of(inner) : none;
    int kept = size, skipped = 0;
    if (!piece.variable ||
        (type_is_signed(inner->type) && size > type_size(inner->type) && piece.size == type_size(inner->type)))
        return none;
    if (expr->op == OP_SHIFT_RIGHT)
        skipped = right->range.low % 8 ? piece.size : (int)right->range.low / 8;
    else if (expr->op == OP_BIT_AND)
        kept = right->range.low == UINT8_MAX ? 1 : right->range.low == UINT16_MAX ? 2 : 0;
    piece.start += skipped;
    piece.size = piece.size - skipped < kept ? piece.size - skipped : kept;
    return piece.size > 0 ? piece : none;
}

struct expr *piece_expr(struct arena *arena, struct variable *variable, int start, krn_type type)
{
    int size = type_size(variable->type);
    struct expr *word = expr_lane(arena, expr_variable(arena, variable), start / size);
    if (type == variable->type)
        return word;
    struct expr *shift = expr_integer(arena, KRN_UINT32, (wide_int)(start % size) * 8);
    return expr_cast(arena, type, expr_binary(arena, OP_SHIFT_RIGHT, expr_cast(arena, KRN_UINT32, word), shift));
}

struct lane_walk {
    struct arena *arena;
    int size; /* of an element */
    expr_rewriter *rewrite;
    void *state;
    int bits; /* of the word at hand, that have been met */
};

static struct expr *rewrite_word(struct lane_walk *walk, struct expr *expr, int shift)
{
    if (type_size(expr->type) == walk->size) {
        bool is_next = shift == walk->bits && !type_is_signed(expr->type) && type_is_integer(expr->type);
        walk->bits += 8 * walk->size;
        return is_next ? walk->rewrite(expr, walk->state) : NULL;
    }
    bool shifts = expr_is_op(expr, OP_SHIFT_LEFT) && expr_is_integer(expr->operands[1]);
    bool keeps = expr_is_op(expr, OP_CAST) && type_is_integer(expr->operands[0]->type) &&
                 (!shift || type_size(expr->operands[0]->type) <= type_size(expr->type));
    if (!type_is_integer(expr->type) || (!shifts && !keeps && !expr_is_op(expr, OP_BIT_OR)))
        return NULL;
    struct expr *operands[] = {
        rewrite_word(walk, expr->operands[0], shift + (shifts ? (int)expr->operands[1]->range.low : 0)),
        expr->operands[expr->count - 1]};
    if (operands[0] && expr_is_op(expr, OP_BIT_OR))
        operands[1] = rewrite_word(walk, expr->operands[1], shift);
    if (!operands[0] || !operands[1])
        return NULL;
    return operands[0] == expr->operands[0] && operands[1] == expr->operands[expr->count - 1]
               ? expr
               : expr_rebuild(walk->arena, expr, operands);
}

struct expr *lanes_rewrite(struct arena *arena, const struct memory *memory, struct expr *value, expr_rewriter *rewrite,
                           void *state)
{
    struct lane_walk walk = {arena, type_size(memory->type), rewrite, state, 0};
    bool is_pack = expr_is_op(value, OP_PACK) && value->count == value->width,
         has_words = type_size(value->type) > walk.size;
    if (value->width ? !is_pack : !has_words)
        return NULL;
    struct expr **words = NEW_ARRAY(arena, struct expr *, value->count + 1);
    for (int i = 0; i < (is_pack ? value->count : 1); i++) {
        struct expr *word = is_pack ? value->operands[i] : value;
        walk.bits = 0;
        words[i] = has_words ? rewrite_word(&walk, word, 0) : rewrite(word, state);
        if (!words[i] || (has_words && walk.bits != 8 * type_size(word->type)))
            return NULL;
    }
    return is_pack ? expr_rebuild(arena, value, words) : words[0];
}
