/* Which variables are live at some places: their values there may yet be read. */
#ifndef KRN_IR_ANALYSIS_LIVE_H
#define KRN_IR_ANALYSIS_LIVE_H

#include "ir/reentry.h"

/* `live` has a flag for each variable, by id, and holds just after the statement. */
typedef void live_visitor(const struct stmt *stmt, const bool *live, void *state);

/* Visits each assignment and effect in the function. Returns what is live at its start: what may be read unassigned. */
bool *live_at_assignments(struct kernel *kernel, const struct function *function, live_visitor *visit, void *state);

/* For each of the entry's sites, a flag for each variable, by id. */
bool **live_at_sites(const struct reentry *reentry);

#endif
