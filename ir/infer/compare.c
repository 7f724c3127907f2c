/* Comparisons, identity and membership. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

/* Integers compare by value, whatever their signs. */
static struct expr *compare_integers(struct inference *inference, enum op op, struct expr *left, struct expr *right)
{
    struct arena *arena = inference->arena;
    if (left->type != KRN_UINT64 && right->type != KRN_UINT64)
        return expr_binary(arena, op, expr_cast(arena, KRN_INT64, left), expr_cast(arena, KRN_INT64, right));
    bool left_signed = type_is_signed(left->type);
    struct expr **other = left_signed ? &left : &right, *negative = expr_boolean(arena, false);
    if (type_is_signed((*other)->type)) {
        *other = infer_hold(inference, *other, "operand");
        negative = expr_binary(arena, OP_LESS, *other, expr_zero(arena, (*other)->type));
    }
    struct expr *plain =
        expr_binary(arena, op, expr_cast(arena, KRN_UINT64, left), expr_cast(arena, KRN_UINT64, right));
    bool if_negative = op == OP_NOT_EQUAL || (op != OP_EQUAL && left_signed == op_is_less(op));
    return if_negative ? expr_binary(arena, OP_OR, negative, plain)
                       : expr_binary(arena, OP_AND, expr_unary(arena, OP_NOT, negative), plain);
}

static struct expr *compare(struct inference *inference, enum op op, struct value *left, struct value *right);

/* Item by item, and for an order the first that differ decide. */
static struct expr *compare_items(struct inference *inference, enum op op, struct value *left, struct value *right)
{
    struct arena *arena = inference->arena;
    struct expr *result = expr_binary(arena, op, expr_int64(arena, left->count), expr_int64(arena, right->count));
    if (op_is_ordering(op)) {
        left = value_hold(inference, left, "item");
        right = value_hold(inference, right, "item");
    }
    for (int i = (left->count < right->count ? left->count : right->count) - 1; i >= 0; i--) {
        struct expr *differ = compare(inference, OP_NOT_EQUAL, left->items[i], right->items[i]);
        struct expr *order = op_is_ordering(op) ? compare(inference, op, left->items[i], right->items[i]) : differ;
        if (!differ || !order)
            return NULL;
        result = op == OP_EQUAL       ? expr_binary(arena, OP_AND, expr_unary(arena, OP_NOT, differ), result)
                 : op == OP_NOT_EQUAL ? expr_binary(arena, OP_OR, differ, result)
                                      : expr_select(arena, differ, order, result);
        result = infer_shorten(inference, result);
    }
    return result;
}

static struct expr *is_present(struct inference *inference, const struct value *value)
{
    return value->kind == VALUE_OPTIONAL ? value->items[0]->expr : expr_boolean(inference->arena, true);
}

/* Either may be None, which equals only itself. */
static struct expr *equal_or_none(struct inference *inference, struct value *left, struct value *right)
{
    struct arena *arena = inference->arena;
    struct expr *equal = compare(inference, OP_EQUAL, left->kind == VALUE_OPTIONAL ? left->items[1] : left,
                                 right->kind == VALUE_OPTIONAL ? right->items[1] : right);
    struct expr *has_right = is_present(inference, right);
    return equal ? expr_select(arena, is_present(inference, left), expr_binary(arena, OP_AND, has_right, equal),
                               expr_unary(arena, OP_NOT, has_right))
                 : NULL;
}

/* NULL where the two cannot be compared. */
static struct expr *compare(struct inference *inference, enum op op, struct value *left, struct value *right)
{
    struct arena *arena = inference->arena;
    if (value_is_whole(left) && value_is_whole(right))
        return compare_integers(inference, op, left->expr, right->expr);
    if (value_is_number(left) && value_is_number(right)) {
        const struct value *type = number_promote(inference, left, right);
        left = number_cast(inference, left, type->type, type->weak);
        right = number_cast(inference, right, type->type, type->weak);
        if (type->kind == VALUE_SCALAR)
            return expr_binary(arena, op, left->expr, right->expr);
    }
    if (left->kind == right->kind &&
        (left->kind == VALUE_TUPLE ||
         (!op_is_ordering(op) && (left->kind == VALUE_COMPLEX || left->kind == VALUE_VECTOR))))
        return compare_items(inference, op, left, right);
    if (op_is_ordering(op))
        return NULL;
    struct expr *equal = NULL;
    bool left_none = value_is_static(left, OBJECT_NONE);
    const struct value *other = left_none ? right : left;
    /* A builtin's argument may be a number or a word, as the order of a norm is. */
    bool may_mix = inference->activation->is_prelude &&
                   (value_is_static(left, OBJECT_STRING) || value_is_static(right, OBJECT_STRING));
    if ((left->kind == VALUE_STATIC && right->kind == VALUE_STATIC) || may_mix)
        equal = expr_boolean(arena, value_same(left, right));
    else if (left_none || value_is_static(right, OBJECT_NONE))
        equal = other->kind == VALUE_OPTIONAL ? expr_unary(arena, OP_NOT, other->items[0]->expr)
                                              : expr_boolean(arena, false);
    else if (left->kind == VALUE_OPTIONAL || right->kind == VALUE_OPTIONAL)
        equal = equal_or_none(inference, left, right);
    return equal && op == OP_NOT_EQUAL ? expr_unary(arena, OP_NOT, equal) : equal;
}

static struct value *membership(struct inference *inference, struct value *item, struct value *sequence,
                                struct position position)
{
    struct value *own = call_special(inference, "__contains__", 2, (struct value *[]){sequence, item}, position);
    if (own)
        return own;
    if (sequence->kind != VALUE_TUPLE)
        return call_prelude(inference, "sequence_contains", 2, (struct value *[]){sequence, item}, position);
    struct expr *found = expr_boolean(inference->arena, false);
    item = value_hold(inference, item, "item");
    for (int i = 0; i < sequence->count; i++) {
        struct value *equal = infer_compare(inference, OPERATOR_EQUAL, item, sequence->items[i], position);
        struct expr *truth = infer_truth(inference, equal, position);
        if (!truth)
            return value_error;
        found = infer_shorten(inference, expr_binary(inference->arena, OP_OR, found, truth));
    }
    return value_scalar(inference, found, false);
}

struct value *infer_compare(struct inference *inference, enum python_operator op, struct value *left,
                            struct value *right, struct position position)
{
    if (left == value_error || right == value_error)
        return value_error;
    bool is_identity = operator_is_in(op, GROUP_IDENTITY);
    bool is_elementwise = value_has_axes(left) || value_has_axes(right);
    if (!value_is_static(left, OBJECT_NONE) && !value_is_static(right, OBJECT_NONE) &&
        (operator_is_in(op, GROUP_ORDER) || is_elementwise)) {
        left = value_present(inference, left);
        right = value_present(inference, right);
    }
    /* An object's own operator, or its identity, needs the object. */
    if (right->kind == VALUE_OPTIONAL && !value_is_static(left, OBJECT_NONE) &&
        (operator_is_in(op, GROUP_MEMBERSHIP) || !value_is_number(right->items[1])))
        right = right->items[1];
    if (operator_is_in(op, GROUP_MEMBERSHIP)) {
        struct value *found = membership(inference, left, right, position);
        return op == OPERATOR_IN ? found : infer_unary(inference, OPERATOR_NOT, found, position);
    }
    /* No number is True or False itself. */
    if (is_identity && left->kind == VALUE_SCALAR && right->kind == VALUE_SCALAR &&
        (left->type == KRN_BOOL) != (right->type == KRN_BOOL))
        return value_scalar(inference, expr_boolean(inference->arena, op == OPERATOR_IS_NOT), false);
    enum op test = !is_identity ? op_of_operator(op) : op == OPERATOR_IS ? OP_EQUAL : OP_NOT_EQUAL;
    struct value *other = value_is_number(left) && value_is_number(right)
                              ? NULL
                              : operator_on_others(inference, op, 2, (struct value *[]){left, right}, position);
    if (other)
        return other;
    /* A class that has its own constructor, and so is no dataclass, has Python's default for ==. */
    bool is_plain_object = left->origins && left->class && !op_is_ordering(test) &&
                           class_lookup(inference->frontend, left->class, "__init__");
    if ((is_identity || is_plain_object) && left->origins && right->origins)
        return value_scalar(
            inference,
            expr_binary(inference->arena, test, left->items[left->count]->expr, right->items[right->count]->expr),
            false);
    struct expr *result = compare(inference, test, left, right);
    if (result)
        return value_scalar(inference, result, false);
    bool has_array = left->kind == VALUE_ARRAY || right->kind == VALUE_ARRAY;
    return infer_fail(inference, position, has_array ? "compare one element or one field at a time" : NULL,
                      "'%s' does not apply to %s and %s", operator_spelling(op), value_describe(inference, left),
                      value_describe(inference, right));
}
