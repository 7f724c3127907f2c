/* Says which copy a statement is, of one that a step has repeated for lanes or for trips. It only helps the output to
 * show the loops again, so a statement may lose it. */
#ifndef KRN_IR_REPETITION_H
#define KRN_IR_REPETITION_H

#include "ir/ir.h"

struct repetition {
    const char *counter; /* the name that a loop over the copies would give it */
    int64_t value;
    const struct repetition *next; /* an earlier one of the same statement */
};

const struct repetition *repetition_add(struct arena *arena, const struct repetition *earlier, const char *counter,
                                        int64_t value);

/* NULL if the statement was not repeated under that name. */
const struct repetition *repetition_find(const struct repetition *repetition, const char *counter);

/* Whether both have some counter, with different values. */
bool repetitions_differ(const struct repetition *one, const struct repetition *other);

/* Marks every statement in the block, if the output will have a use for that. */
void block_mark_copy(struct kernel *kernel, struct block *block, const char *counter, int64_t value);

#endif
