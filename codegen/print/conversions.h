/* Which of the IR's casts C makes by itself, so that they need not be written. */
#ifndef KRN_CODEGEN_PRINT_CONVERSIONS_H
#define KRN_CODEGEN_PRINT_CONVERSIONS_H

#include "codegen/print/printer.h"

/* An operand as it is to be written. */
struct written {
    const struct expr *expr;
    bool is_converted; /* C gives it its type, so it has lost its cast, or it is a constant that needs no suffix */
};

/* The two operands of an infix operator, or the two values of a select. */
void conversions_of_operands(const struct expr *operation, struct written written[2]);

/* Whether the cast may be left out where its value is assigned, or passed to a function that has one type. */
bool conversion_is_implied(const struct expr *cast);

/* For a cast that keeps a word's low 8 or 16 bits, which reads better as a mask: that word. Else NULL. */
const struct expr *conversion_masked_word(const struct expr *cast);

/* Prints ` += x` or the like, if that assigns `value` to `target`. False, with nothing printed, if not. */
bool print_compound_assignment(struct printer *printer, const struct expr *target, const struct expr *value);

#endif
