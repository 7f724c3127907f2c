/* Functions that exist only while a kernel is differentiated. To every other pass they are math that it knows nothing
 * of. Each but the last gives its first operand. */
#ifndef KRN_IR_GRADIENT_MARKERS_H
#define KRN_IR_GRADIENT_MARKERS_H

#include "ir/ir.h"

enum marker_kind {
    MARKER_STOPPED,  /* no derivative passes */
    MARKER_DECLARED, /* value, x, slope: the value also changes with x, at that slope */
    MARKER_ROUNDED,  /* a product that the source rounds, and that must not be fused when it is computed again */
    MARKER_KEPT,     /* the a[i] that `a[i] += x` loads. Its adjoint stays where it is */
    MARKER_TIMES     /* a product that is 0 if its first factor is, whatever the second */
};

enum { MARKER_COUNT = MARKER_TIMES + 1 };

extern const struct math_function marker_table[MARKER_COUNT];

static inline struct expr *expr_marked(struct arena *arena, enum marker_kind kind, struct expr **operands)
{
    return expr_math(arena, &marker_table[kind], operands[0]->type, operands);
}

static inline bool expr_is_marked(const struct expr *expr, enum marker_kind kind)
{
    return expr->kind == EXPR_MATH && expr->math == &marker_table[kind];
}

bool test_is_kept(const struct expr *expr, void *unused);

/* Spells them all out, and fuses the products that differentiation has added. */
void markers_lower(struct kernel *kernel);

#endif
