/* Which variables are live at some places: their values there may yet be read. */
#ifndef KRN_IR_ANALYSIS_LIVE_H
#define KRN_IR_ANALYSIS_LIVE_H

#include "ir/reentry.h"

/* For each of the entry's sites, a flag for each variable, by id. */
bool **live_at_sites(const struct reentry *reentry);

#endif
