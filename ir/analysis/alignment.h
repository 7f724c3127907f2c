/* Where an element lies within a wide access. */
#ifndef KRN_IR_ANALYSIS_ALIGNMENT_H
#define KRN_IR_ANALYSIS_ALIGNMENT_H

#include "ir/analysis/polynomial.h"

/* The loops around a statement, innermost first. */
struct loop_nest {
    const struct stmt *loop;
    const struct loop_nest *outer;
};

/* How many elements past a multiple of `bytes` the element at this offset lies, or -1 if that is not always the same.
 * What the answer rests on becomes a requirement of the variant. */
int alignment_residue(struct kernel *kernel, const struct memory *memory, const struct polynomial *offset,
                      const struct loop_nest *loops, int bytes);

#endif
