/* A launch that has been prepared, for the files of this folder and for graphs. */
#ifndef KRN_RUNTIME_LAUNCHES_PREPARED_H
#define KRN_RUNTIME_LAUNCHES_PREPARED_H

#include "runtime/launches/launch.h"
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
    krn_grid grid;      /* as it was given */
    bool has_started;
    bool is_in_chain; /* a graph's chain has its present dispatch. Only the graph sets this */
    struct arena arena;
    jmp_buf escape;
};

/* ---- launch.c ---- */

/* Reports "argument NAME of KERNEL is", and then `lead` and `problem`. */
krn_status launch_blame(const krn_launch *launch, const struct operand *operand, const char *lead, const char *problem,
                        krn_error **error);

/* What a launch from launch_new was made from. It borrows from the launch. */
struct launch_order launch_order_of(const krn_launch *launch);

/* ---- change.c ---- */

/* A new launch like this one, but for one argument. NULL after an error. */
krn_launch *launch_with(const krn_launch *launch, int index, krn_arg value, krn_error **error);

/* ---- start.c ---- */

/* All that launch_start does short of queueing it, for a launch that a chain may run. Sets `*is_wanted` if tuning needs
 * it to be started on its own. With a NULL `is_wanted` it only checks the arrays. */
krn_status launch_ready(krn_launch *launch, bool *is_wanted, krn_error **error);

/* It waits only where the launch has host arrays. */
krn_status launch_start(krn_launch *launch, krn_error **error);

/* Waits. With `seconds`, it is started `repeats` times and timed. Host arrays are left as they were if the kernel
 * fails. */
krn_status launch_run(krn_launch *launch, int repeats, double *seconds, krn_error **error);

/* ---- review.c. The launch's host arrays must be on the device. ---- */

/* Takes the caller's use of the variant. The launch stays as it is if that one cannot run it. */
void launch_switch_to(krn_launch *launch, struct variant *variant);

/* Asks for a variant of its own, if it has a stand-in. After a failure it keeps that for good. */
void launch_replace_stand_in(krn_launch *launch, enum stand_in stand_in);

/* Gives the launch the best variant that there is by now. It fails only if tuning is given up. */
krn_status launch_review(krn_launch *launch, krn_error **error);

/* Tunes at once, and gives the winner to the launch and to its slot. NULL after an error. */
krn_tuning *launch_tune(krn_launch *launch, struct progress progress, krn_error **error);

#endif
