#include "ir/analysis/polynomial.h"

/* Definitions may share their parts, so that looking through them all could take exponential time. */
enum { MOST_NODES = 200 };

struct reader {
    bool exact;
    int nodes;
};

static bool same_atoms(const struct term *left, const struct term *right)
{
    bool same = left->degree == right->degree;
    for (int i = 0; same && i < left->degree; i++)
        same = expr_equal(left->atoms[i], right->atoms[i]);
    return same;
}

static bool add_product(int64_t *sum, int64_t left, int64_t right)
{
    int64_t product;
    return !__builtin_mul_overflow(left, right, &product) && !__builtin_add_overflow(*sum, product, sum) &&
           *sum > INT64_MIN;
}

static void remove_term(struct polynomial *sum, int index)
{
    sum->count--;
    memmove(&sum->terms[index], &sum->terms[index + 1], sizeof(struct term) * (size_t)(sum->count - index));
}

static bool add_term(struct polynomial *sum, const struct term *term, int64_t times)
{
    if (!term->degree)
        return add_product(&sum->constant, term->coefficient, times);
    int i = 0;
    while (i < sum->count && !same_atoms(&sum->terms[i], term))
        i++;
    if (i == MOST_TERMS)
        return false;
    if (i == sum->count) {
        sum->terms[sum->count++] = *term;
        sum->terms[i].coefficient = 0;
    }
    if (!add_product(&sum->terms[i].coefficient, term->coefficient, times))
        return false;
    if (!sum->terms[i].coefficient)
        remove_term(sum, i);
    return true;
}

bool polynomial_add(struct polynomial *sum, const struct polynomial *other, int64_t times)
{
    bool valid = add_product(&sum->constant, other->constant, times);
    for (int i = 0; valid && i < other->count; i++)
        valid = add_term(sum, &other->terms[i], times);
    return valid;
}

/* Atoms are kept in the order of their hashes, so that equal products look alike. */
static bool multiply_term(struct term *term, struct expr *atom)
{
    if (term->degree == MOST_FACTORS)
        return false;
    int i = term->degree++;
    for (; i > 0 && term->atoms[i - 1]->hash > atom->hash; i--)
        term->atoms[i] = term->atoms[i - 1];
    term->atoms[i] = atom;
    return true;
}

static bool add_expr(struct reader *reader, struct polynomial *sum, struct expr *expr, struct term scale);

static bool add_multiplication(struct reader *reader, struct polynomial *sum, struct expr *expr, struct term scale)
{
    struct polynomial right;
    right.constant = right.count = 0;
    if (!add_expr(reader, &right, expr->operands[1], scale))
        return false;
    bool valid =
        !right.constant || add_expr(reader, sum, expr->operands[0], (struct term){.coefficient = right.constant});
    for (int i = 0; valid && i < right.count; i++)
        valid = add_expr(reader, sum, expr->operands[0], right.terms[i]);
    return valid;
}

static bool keeps_value(const struct reader *reader, const struct expr *cast)
{
    const struct expr *operand = cast->operands[0];
    return type_is_integer(operand->type) &&
           (interval_fits(operand->range, cast->type) || (!reader->exact && type_size(cast->type) == 8));
}

/* sum += scale * expr */
static bool add_expr(struct reader *reader, struct polynomial *sum, struct expr *expr, struct term scale)
{
    if (++reader->nodes > MOST_NODES)
        return false;
    if (expr_is_integer(expr))
        return interval_fits(expr->range, KRN_INT64) && add_term(sum, &scale, (int64_t)expr->range.low);
    if (expr->kind == EXPR_VARIABLE && expr->variable->settled)
        return add_expr(reader, sum, expr->variable->definition, scale);
    if (expr_is_op(expr, OP_CAST) && keeps_value(reader, expr))
        return add_expr(reader, sum, expr->operands[0], scale);
    if (expr->kind == EXPR_OPERATION && (expr->exact || (!reader->exact && type_size(expr->type) == 8))) {
        struct term negated = scale;
        negated.coefficient = -scale.coefficient;
        if (expr->op == OP_ADD || expr->op == OP_SUBTRACT)
            return add_expr(reader, sum, expr->operands[0], scale) &&
                   add_expr(reader, sum, expr->operands[1], expr->op == OP_ADD ? scale : negated);
        if (expr->op == OP_NEGATE)
            return add_expr(reader, sum, expr->operands[0], negated);
        if (expr->op == OP_MULTIPLY)
            return add_multiplication(reader, sum, expr, scale);
    }
    return multiply_term(&scale, expr) && add_term(sum, &scale, 1);
}

bool polynomial_of(struct expr *expr, bool exact, struct polynomial *result)
{
    result->constant = result->count = 0;
    return type_is_integer(expr->type) && !expr->width &&
           add_expr(&(struct reader){.exact = exact}, result, expr, (struct term){.coefficient = 1});
}

bool polynomial_difference(struct expr *left, struct expr *right, struct polynomial *result)
{
    return polynomial_of(left, true, result) &&
           add_expr(&(struct reader){.exact = true}, result, right, (struct term){.coefficient = -1});
}

bool polynomial_same_terms(const struct polynomial *left, const struct polynomial *right)
{
    bool same = left->count == right->count;
    for (int i = 0; same && i < left->count; i++) {
        same = false;
        for (int j = 0; !same && j < right->count; j++)
            same = left->terms[i].coefficient == right->terms[j].coefficient &&
                   same_atoms(&left->terms[i], &right->terms[j]);
    }
    return same;
}

int64_t polynomial_take(struct polynomial *polynomial, const struct expr *atom)
{
    for (int i = 0; i < polynomial->count; i++)
        if (polynomial->terms[i].degree == 1 && expr_equal(polynomial->terms[i].atoms[0], atom)) {
            int64_t coefficient = polynomial->terms[i].coefficient;
            remove_term(polynomial, i);
            return coefficient;
        }
    return 0;
}

const struct expr *polynomial_find(const struct polynomial *polynomial, expr_test *test, void *state)
{
    const struct expr *found = NULL;
    for (int i = 0; !found && i < polynomial->count; i++)
        for (int j = 0; !found && j < polynomial->terms[i].degree; j++)
            found = expr_find(polynomial->terms[i].atoms[j], test, state);
    return found;
}

static bool is_atom(const struct expr *expr, void *atom)
{
    return expr_equal(expr, *(const struct expr **)atom);
}

bool polynomial_mentions(const struct polynomial *polynomial, const struct expr *atom)
{
    return polynomial_find(polynomial, is_atom, &atom);
}

bool polynomial_is_steady(const struct polynomial *polynomial)
{
    for (int i = 0; i < polynomial->count; i++)
        for (int j = 0; j < polynomial->terms[i].degree; j++)
            if (!expr_is_steady(polynomial->terms[i].atoms[j]))
                return false;
    return true;
}

struct expr *polynomial_expr(struct arena *arena, const struct polynomial *polynomial)
{
    struct expr *sum = NULL;
    for (const struct term *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        bool subtracts = sum && term->coefficient < 0;
        struct expr *product = expr_int64(arena, subtracts ? -term->coefficient : term->coefficient);
        for (int i = 0; i < term->degree; i++)
            product = expr_binary(arena, OP_MULTIPLY, product, expr_cast(arena, KRN_INT64, term->atoms[i]));
        sum = sum ? expr_binary(arena, subtracts ? OP_SUBTRACT : OP_ADD, sum, product) : product;
    }
    struct expr *constant = expr_int64(arena, polynomial->constant);
    return sum ? expr_binary(arena, OP_ADD, sum, constant) : constant;
}
