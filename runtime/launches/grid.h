/* Checks a krn_grid, and turns it into facts. */
#ifndef KRN_RUNTIME_LAUNCHES_GRID_H
#define KRN_RUNTIME_LAUNCHES_GRID_H

#include "codegen/artifact.h"

/* Writes the facts below FACT_ARGUMENTS. The device's limits are not its concern. */
krn_status grid_describe(const krn_grid *grid, int64_t *facts, krn_error **error);

#endif
