/* In the IR both operands of an operator have one type, and every conversion is a cast. C converts by rules of its own,
 * and a cast is left out wherever those rules make that very conversion:
 *
 *     total / (float)count              =>    total / count
 *     (long long)i * (long long)n       =>    (long long)i * n
 *     255 - (int)bytes[i]               =>    255 - bytes[i]
 *
 * OpenCL converts no vector by itself, so vectors keep their casts. */
#include "codegen/print/conversions.h"

/* The type in which C computes with a value of this one. */
static krn_type promoted(krn_type type)
{
    return type_is_whole(type) && type_size(type) < 4 ? KRN_INT32 : type_working(type);
}

/* C's usual arithmetic conversions. */
static krn_type common_type(krn_type left, krn_type right)
{
    left = promoted(left);
    right = promoted(right);
    if (type_is_float(left) != type_is_float(right))
        return type_is_float(left) ? left : right;
    if (type_size(left) != type_size(right))
        return type_size(left) > type_size(right) ? left : right;
    return type_is_unsigned(left) ? left : right;
}

const struct expr *conversion_masked_word(const struct expr *cast)
{
    const struct expr *part = cast->operands[0];
    if (cast->type != KRN_UINT32 || cast->width || !expr_is_op(part, OP_CAST) ||
        (part->type != KRN_UINT8 && part->type != KRN_UINT16))
        return NULL;
    const struct expr *word = part->operands[0];
    return word->type == KRN_INT32 || word->type == KRN_UINT32 ? word : NULL;
}

/* What is cast, if arithmetic could make that conversion. A thread's index is unsigned in C, whatever the IR says. */
static const struct expr *cast_source(const struct expr *expr)
{
    bool may_go = expr_is_op(expr, OP_CAST) && !expr->width && promoted(expr->type) == expr->type &&
                  expr->operands[0]->kind != EXPR_THREAD && !conversion_masked_word(expr);
    return may_go ? expr->operands[0] : NULL;
}

static bool is_shift(const struct expr *operation)
{
    return operation->op == OP_SHIFT_LEFT || operation->op == OP_SHIFT_RIGHT;
}

/* The operand's type in C. A constant that an int holds is written with no suffix. */
static krn_type written_type(struct written operand)
{
    const struct expr *expr = operand.expr;
    bool is_int =
        operand.is_converted && expr_is_integer(expr) && expr->range.low > INT32_MIN && expr->range.low <= INT32_MAX;
    return is_int ? KRN_INT32 : expr->type;
}

/* Takes the operand's cast away, if the operator then still computes in the cast's type. Where the sign matters, a
 * signed operand keeps its cast to unsigned, since compilers warn of that and readers miss it. */
static bool drop_cast(const struct expr *operation, struct written *operand, krn_type other)
{
    const struct expr *source = cast_source(operand->expr);
    krn_type type = operand->expr->type;
    if (!source || common_type(source->type, other) != type)
        return false;
    if (type_is_unsigned(type) && type_is_signed(source->type) &&
        (operation->op == OP_SELECT || !op_has(operation->op, TRAIT_LOW_BITS)))
        return false;
    *operand = (struct written){source, true};
    return true;
}

/* A shift has the type of its left operand, and takes a count of any type. */
static void drop_casts_of_shift(struct written written[2])
{
    const struct expr *value = cast_source(written[0].expr), *count = cast_source(written[1].expr);
    if (value && promoted(value->type) == written[0].expr->type)
        written[0] = (struct written){value, true};
    if (count && type_is_whole(count->type) && type_size(count->type) <= type_size(written[1].expr->type))
        written[1] = (struct written){count, true};
}

/* OpenCL repeats a scalar in each lane by itself, where the other operand is a vector. */
static void drop_repetition(const struct expr *operation, struct written written[2])
{
    for (int i = 1; i >= is_shift(operation); i--) {
        const struct expr *pack = written[i].expr;
        if (expr_is_op(pack, OP_PACK) && pack->count == 1 && !pack->operands[0]->width && type_size(pack->type) >= 4 &&
            written[!i].expr->width)
            written[i] = (struct written){pack->operands[0], true};
    }
}

static bool casts_a_cast(const struct expr *expr)
{
    return cast_source(expr) && expr_is_op(expr->operands[0], OP_CAST);
}

void conversions_of_operands(const struct expr *operation, struct written written[2])
{
    struct expr *const *operands = operation->operands + operation->count - 2;
    for (int i = 0; i < 2; i++) {
        /* The other operand gives a constant its type. */
        bool follows = expr_is_integer(operands[i]) && !expr_is_integer(operands[!i]) && (i || !is_shift(operation));
        bool is_narrow = expr_is_integer(operands[i]) && type_size(operands[i]->type) < 4;
        written[i] = (struct written){operands[i], operation->width ? follows && !is_narrow : follows || is_narrow};
    }
    if (operation->width) {
        drop_repetition(operation, written);
        return;
    }
    if (is_shift(operation)) {
        drop_casts_of_shift(written);
        return;
    }
    /* Where one cast must stay, the left one does, unless that would leave two in a row. */
    int first = !casts_a_cast(operands[0]) || casts_a_cast(operands[1]);
    drop_cast(operation, &written[first], written_type(written[!first]));
    drop_cast(operation, &written[!first], written_type(written[first]));
    /* Beside a constant, a suffix can stand for the outer of two. */
    for (int i = 0; i < 2; i++)
        if (!written[i].is_converted && casts_a_cast(operands[i]) && expr_is_integer(operands[!i]) &&
            drop_cast(operation, &written[i], operands[!i]->type))
            written[!i].is_converted = false;
}

/* A float that loses digits keeps its cast, as a warning to the reader. */
bool conversion_is_implied(const struct expr *cast)
{
    krn_type from = cast->operands[0]->type;
    if (cast->width || type_is_half(cast->type))
        return false;
    return type_is_whole(from) || (type_is_float(cast->type) && type_size(from) < type_size(cast->type));
}

/* `x = (float)((double)x + y)` is what C means by `x += y`, and likewise for a narrow integer and an int. */
static const struct expr *widened_update(const struct expr *target, const struct expr *value)
{
    if (!expr_is_op(value, OP_CAST) || value->width)
        return NULL;
    const struct expr *operation = value->operands[0];
    bool widens = value->type == KRN_FLOAT32
                      ? operation->type == KRN_FLOAT64
                      : type_is_integer(value->type) && type_size(value->type) < 4 && operation->type == KRN_INT32;
    return widens && operation->kind == EXPR_OPERATION && expr_is_op(operation->operands[0], OP_CAST) &&
                   expr_equal(operation->operands[0]->operands[0], target)
               ? operation
               : NULL;
}

bool print_compound_assignment(struct printer *printer, const struct expr *target, const struct expr *value)
{
    bool is_direct = value->kind == EXPR_OPERATION && value->type != KRN_BOOL && expr_equal(target, value->operands[0]);
    const struct expr *operation = is_direct && value->count == 2 ? value : widened_update(target, value);
    if (!operation || !op_has(operation->op, TRAIT_COMPOUND))
        return false;
    struct written right = {operation->operands[1], false};
    if ((operation->op == OP_ADD || operation->op == OP_SUBTRACT) && expr_is_value(right.expr, 1) &&
        target->kind == EXPR_VARIABLE) {
        text_add(printer->out, operation->op == OP_ADD ? "++" : "--");
        return true;
    }
    if (!operation->width)
        drop_cast(operation, &right, target->type);
    print_between(printer, " ", op_name(operation->op), "= ");
    print_expr(printer, right.expr, expr_is_integer(right.expr) ? PRECEDENCE_CONVERTED : PRECEDENCE_ANY);
    return true;
}
