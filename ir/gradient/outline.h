/* A body's statements as a numbered list, in the order of the text, for the analyses that go through it backwards. */
#ifndef KRN_IR_GRADIENT_OUTLINE_H
#define KRN_IR_GRADIENT_OUTLINE_H

#include "ir/gradient/gradient.h"

enum { NO_LINE = -1 };

struct line {
    struct stmt *stmt;
    int parent, loop; /* the innermost statement around it, and the innermost loop */
    int end;          /* the first line after those inside it */
    bool is_otherwise;
};

struct code_outline {
    struct deriver *deriver;
    struct block *body;
    LIST(struct line) lines;
};

/* Of the kernel's body, whose usage it counts. */
struct code_outline outline_of(struct deriver *deriver);

static inline bool outline_holds(const struct code_outline *outline, int outer, int inner)
{
    return outer <= inner && inner < outline->lines.items[outer].end;
}

/* A flag for each line: whether the statements that pass the test need it, through a variable, through memory or as the
 * control around them. Every loop is taken to end. */
bool *outline_needed(const struct code_outline *outline, stmt_test *is_root, void *state);

/* A flag for each argument: whether its value, or an element of it, bears on which elements of the arguments are
 * stored. */
bool *outline_steering(struct deriver *deriver);

/* Drops all that they do not need. */
void outline_prune(struct deriver *deriver, stmt_test *is_root, void *state);

/* ---- orders.c ---- */

void loosen_sums(const struct code_outline *outline);

#endif
