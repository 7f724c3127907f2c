/* Starts kernels on a device, waits for them, and gathers what they have to report. */
#ifndef KRN_RUNTIME_QUEUE_H
#define KRN_RUNTIME_QUEUE_H

#include "runtime/variant.h"

/* A variant that can fail or print is "watched". The lock is held while one is queued and while fault buffers are
 * read, so that no fault is zeroed unread. */
struct queue {
    struct lock lock;
    struct variant *started; /* watched variants that were started since the last wait */
    krn_error *faults;       /* gathered, and not yet reported */
};

krn_status queue_start(krn_device *device, struct variant *variant, const struct dispatch *dispatch, krn_error **error);

/* Starts the dispatch and waits. Its fault goes to this caller, whatever other threads wait for. With `seconds`, it
 * is started `repeats` times and timed. */
krn_status queue_run(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                     double *seconds, krn_error **error);

krn_status queue_wait(krn_device *device, krn_error **error);

/* Waits, and keeps any fault for the next queue_wait, so that variants may be released. */
void queue_drain(krn_device *device);

/* Waits, and drops any fault. It reads no variant, since their modules may be gone. */
void queue_close(krn_device *device);

#endif
