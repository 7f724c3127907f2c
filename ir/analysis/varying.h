/* Which values, and which paths, can differ among a set of threads. */
#ifndef KRN_IR_ANALYSIS_VARYING_H
#define KRN_IR_ANALYSIS_VARYING_H

#include "ir/ir.h"

struct varying {
    /* What differs among the threads to begin with. NULL for those of one block. */
    expr_test *is_source;
    void *state;
    bool ignores_returns; /* a thread that has returned is no longer one of the set */

    bool *variables; /* by id, for those that existed at the time */
    int variable_count;
    bool returns_diverge;
};

/* Fills in the rest of `varying`, and sets `diverges` on the block's statements. */
void varying_find(struct kernel *kernel, const struct block *block, struct varying *varying);

bool varying_variable(const struct varying *varying, const struct variable *variable);
bool varying_expr(const struct varying *varying, const struct expr *expr);

#endif
