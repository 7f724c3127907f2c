/* How many blocks of a kernel with a grid barrier are sure to run. CUDA needs them all on the device at once, and how
 * many fit depends on the variant's registers. So the count is that of the general variant, which also takes over any
 * launch that is too large for its own. */
#ifndef KRN_RUNTIME_LAUNCHES_RESIDENCE_H
#define KRN_RUNTIME_LAUNCHES_RESIDENCE_H

#include "krn.h"

/* -1 after an error. */
int64_t residence_count(const krn_launch *launch, krn_error **error);

/* Has the back end admit a launch that has been laid out, with the general variant if its own does not fit. */
krn_status residence_admit(krn_launch *launch, krn_error **error);

#endif
