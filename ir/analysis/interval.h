/* Arithmetic on ranges of integers. */
#ifndef KRN_IR_ANALYSIS_INTERVAL_H
#define KRN_IR_ANALYSIS_INTERVAL_H

#include "ir/ir.h"

/* Wider than any type, yet safe to add to. */
#define INTERVAL_HUGE ((wide_int)1 << 100)

static inline wide_int wide_min(wide_int left, wide_int right)
{
    return left < right ? left : right;
}

static inline wide_int wide_max(wide_int left, wide_int right)
{
    return left > right ? left : right;
}

static inline struct interval interval_join(struct interval left, struct interval right)
{
    return (struct interval){wide_min(left.low, right.low), wide_max(left.high, right.high)};
}

/* Ranges with nothing in common meet only in code that cannot run, where any answer will do. */
static inline struct interval interval_meet(struct interval left, struct interval right)
{
    struct interval both = {wide_max(left.low, right.low), wide_min(left.high, right.high)};
    return both.low <= both.high ? both : left;
}

static inline bool interval_within(struct interval inner, struct interval outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

struct interval interval_add(struct interval left, struct interval right);
struct interval interval_multiply(struct interval left, struct interval right);

/* What an operation on whole numbers gives for its operands' ranges, before any overflow. */
struct interval interval_of_operation(const struct expr *operation);

/* The most trips that a STMT_RANGE can make. */
wide_int interval_trips(const struct stmt *loop);

#endif
