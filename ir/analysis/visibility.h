/* Any schedule is right for a kernel without races, unless it can observe which threads run together. */
#ifndef KRN_IR_ANALYSIS_VISIBILITY_H
#define KRN_IR_ANALYSIS_VISIBILITY_H

#include "ir/ir.h"

/* NULL, or a statement at which threads may wait on each other or rely on their warp, and then the reason. */
const struct stmt *visibility_find(struct kernel *kernel, const char **reason);

/* Whether it is a loop with no barrier that may go round until another thread has acted. It asks nothing of the launch,
 * and leaves `diverges` stale. */
bool visibility_may_spin(struct kernel *kernel, const struct stmt *loop);

#endif
