/* Runs the index arithmetic of one typical thread. Only choices rest on it, never correctness. */
#ifndef KRN_IR_ANALYSIS_PROBE_H
#define KRN_IR_ANALYSIS_PROBE_H

#include "ir/ir.h"

struct probe {
    struct kernel *kernel;
    int64_t position[3];
    struct expr **values; /* by variable, from the first step on */
    int variable_count;
};

/* The thread lies that many sixteenths of the way along each axis, or first in the block there. */
struct probe probe_start(struct kernel *kernel, int x, int y, int z);
struct expr *probe_value(struct probe *probe, struct expr *expr);
void probe_step(struct probe *probe, const struct stmt *stmt);

#endif
