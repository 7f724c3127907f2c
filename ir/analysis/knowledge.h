/* What is known about the integers at one point of a function: a range for each, and inequalities between them. */
#ifndef KRN_IR_ANALYSIS_KNOWLEDGE_H
#define KRN_IR_ANALYSIS_KNOWLEDGE_H

#include "ir/analysis/interval.h"
#include "ir/analysis/polynomial.h"

/* Each variable has a slot, and so has each of the thread's indices. */
struct change {
    int slot;
    struct interval range;
};

struct knowledge {
    struct kernel *kernel;
    int variable_count;
    struct interval *ranges; /* by slot */
    int *assigned_at;        /* by slot */
    struct expr **leaves;    /* by slot: the latest that was annotated, to be shared */
    int clock;
    LIST(struct change) undo;
    LIST(struct inequality {
        struct polynomial value; /* is not negative */
        int time;
    })
    inequalities;
};

/* A point to come back to. */
struct checkpoint {
    int changes, inequalities;
};

void knowledge_start(struct knowledge *knowledge, struct kernel *kernel);
struct checkpoint knowledge_checkpoint(const struct knowledge *knowledge);
void knowledge_restore(struct knowledge *knowledge, struct checkpoint checkpoint);

void knowledge_set(struct knowledge *knowledge, int slot, struct interval range);

/* The variable has a new value, so what was known of the old one is void. */
void knowledge_assign(struct knowledge *knowledge, const struct variable *variable, struct interval range);

/* These take annotated expressions. */
void knowledge_assume(struct knowledge *knowledge, struct expr *condition, bool holds);
void knowledge_assume_order(struct knowledge *knowledge, struct expr *smaller, struct expr *larger, int gap);

/* A copy of the expression with a range on each node, made simpler where those allow. */
struct expr *knowledge_annotate(struct knowledge *knowledge, struct expr *expr);

#endif
