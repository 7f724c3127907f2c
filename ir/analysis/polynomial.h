/* Integer expressions as sums of products, so that two ways of writing an index can be compared. */
#ifndef KRN_IR_ANALYSIS_POLYNOMIAL_H
#define KRN_IR_ANALYSIS_POLYNOMIAL_H

#include "ir/ir.h"

enum { MOST_TERMS = 10, MOST_FACTORS = 3 };

/* An atom is whatever is not a sum or a product: a thread's index, a parameter, a quotient, a load. */
struct term {
    int64_t coefficient;
    int degree;
    struct expr *atoms[MOST_FACTORS];
};

struct polynomial {
    int64_t constant;
    int count;
    struct term terms[MOST_TERMS];
};

/* Looks through settled variables. An exact polynomial has the expression's value, and so may be ordered; any other
 * has it modulo 2^64, which is enough for an offset. False if it would be too long. */
bool polynomial_of(struct expr *expr, bool exact, struct polynomial *result);

/* sum += times * other. After false, which means too long or too large, the sum is of no use. */
bool polynomial_add(struct polynomial *sum, const struct polynomial *other, int64_t times);

/* The exact polynomial of left - right. */
bool polynomial_difference(struct expr *left, struct expr *right, struct polynomial *result);

/* Whether they differ only by a constant. */
bool polynomial_same_terms(const struct polynomial *left, const struct polynomial *right);

/* Removes the term that is a constant times this atom, and returns the constant, or 0 if there is none. */
int64_t polynomial_take(struct polynomial *polynomial, const struct expr *atom);

/* The first node, in any atom, that passes the test. */
const struct expr *polynomial_find(const struct polynomial *polynomial, expr_test *test, void *state);

bool polynomial_mentions(const struct polynomial *polynomial, const struct expr *atom);
bool polynomial_is_steady(const struct polynomial *polynomial);

/* An int64 expression. */
struct expr *polynomial_expr(struct arena *arena, const struct polynomial *polynomial);

#endif
