/* A launch that has been prepared, for the files of this folder alone. */
#ifndef KRN_RUNTIME_LAUNCHES_PREPARED_H
#define KRN_RUNTIME_LAUNCHES_PREPARED_H

#include "runtime/launches/stage.h"
#include "runtime/tuning/now.h"

struct krn_launch {
    krn_device *device;
    struct family *family;
    struct selection selection;
    struct dispatch dispatch;
    bool is_empty;
    struct staging staging;
    krn_module *module;
    const char *driver;
    struct call call;
    uint64_t *cells;    /* the parameters' values */
    uint64_t *own_room; /* from malloc, once another variant has taken the launch over */
    bool has_started;
    struct arena arena;
    jmp_buf escape;
};

/* ---- launch.c ---- */

/* Reports "argument NAME of KERNEL is", and then `lead` and `problem`. */
krn_status launch_blame(const krn_launch *launch, const struct operand *operand, const char *lead, const char *problem,
                        krn_error **error);

/* ---- start.c ---- */

/* It waits only where the launch has host arrays. */
krn_status launch_start(krn_launch *launch, krn_error **error);

/* Waits. With `seconds`, it is started `repeats` times and timed. Host arrays are left as they were if the kernel
 * fails. */
krn_status launch_run(krn_launch *launch, int repeats, double *seconds, krn_error **error);

/* ---- review.c. The launch's host arrays must be on the device. ---- */

/* Asks for a variant of its own, if it has a stand-in. After a failure it keeps that for good. */
void launch_replace_stand_in(krn_launch *launch, enum stand_in stand_in);

/* Gives the launch the best variant that there is by now. It fails only if tuning is given up. */
krn_status launch_review(krn_launch *launch, krn_error **error);

/* Tunes at once, and gives the winner to the launch and to its slot. NULL after an error. */
krn_tuning *launch_tune(krn_launch *launch, struct progress progress, krn_error **error);

#endif
