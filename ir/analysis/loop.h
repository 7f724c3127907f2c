/* What a loop changes, and what stays the same from trip to trip. Needs fresh usage counts. */
#ifndef KRN_IR_ANALYSIS_LOOP_H
#define KRN_IR_ANALYSIS_LOOP_H

#include "ir/analysis/access.h"

struct loop_view {
    struct kernel *kernel;
    const struct stmt *loop;
    bool *is_assigned; /* by variable, for those that existed at the time. The counter is one */
    bool *is_written;  /* by memory, likewise */
    int variable_count, memory_count;
};

struct loop_view loop_view_of(struct kernel *kernel, const struct stmt *loop);

bool loop_assigns(const struct loop_view *view, const struct variable *variable);

/* Whether the loop, or another thread at one of its barriers, may change the memory. */
bool loop_writes(const struct loop_view *view, const struct memory *memory);

/* The same value in terms of the counter and of what the loop does not change. NULL if there is none. */
struct expr *loop_express(const struct loop_view *view, struct expr *expr);

/* Likewise, but without the counter or a load, so that it can be computed before the loop, whatever its trips do. */
struct expr *loop_invariant(const struct loop_view *view, struct expr *expr);

/* Whether the loop makes a trip. NULL where that is not simple to say. */
struct expr *loop_runs(struct arena *arena, const struct stmt *loop);

/* How many trips a STMT_RANGE makes, whose step has a known sign. */
struct expr *loop_trips(struct arena *arena, const struct stmt *loop);

static inline bool loop_has_direction(const struct stmt *loop)
{
    return loop->kind == STMT_RANGE && (loop->operands[2]->range.low > 0 || loop->operands[2]->range.high < 0);
}

static inline bool loop_is_on_line(const struct stmt *stmt, int line)
{
    return stmt_is_loop(stmt) && !stmt->is_split && stmt->position.source &&
           position_origin(stmt->position).line == line;
}

/* Whether it is a helper's local array, which each trip of the loop starts anew. */
static inline bool loop_renews(const struct stmt *loop, const struct memory *memory)
{
    for (size_t i = 0; i < COUNT_OF(memory->call_loops); i++)
        if (loop->identity && loop->identity == memory->call_loops[i])
            return true;
    return false;
}

struct loop_access {
    struct access access;
    krn_type type;
    bool is_sure; /* every trip makes it */
};

struct loop_accesses {
    LIST(struct loop_access) list;
};

/* In the order of the text. */
struct loop_accesses loop_accesses_of(struct arena *arena, const struct stmt *loop);

#endif
