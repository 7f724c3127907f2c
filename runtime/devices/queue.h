/* Starts kernels on a device or a stream, waits for them, and gathers what they have to report. */
#ifndef KRN_RUNTIME_DEVICES_QUEUE_H
#define KRN_RUNTIME_DEVICES_QUEUE_H

#include "runtime/variants/variant.h"

/* A variant that can fail, prints, or synchronises its grid is "watched". It has one fault buffer and one barrier, so
 * it runs on one queue at a time. The root's lock is held while one is queued and while fault buffers are read, so that
 * no fault is zeroed unread. One that runs in rounds is queued batch by batch, with waits in between. */
struct queue {
    struct lock lock;
    krn_device *next_stream; /* a list from the root, under its lock */
    struct variant *started; /* watched variants that were started since the last wait */
    struct variant
        *captured;     /* a root's: those with a fault buffer that the program's own graphs may run at any time */
    krn_error *faults; /* gathered, and not yet reported */
};

void queue_open(krn_device *device);

/* Launches with no regard to faults or output. A dispatch with a stopwatch may be repeated between its events. */
krn_status queue_launch(krn_device *device, const struct dispatch *dispatch, int repeats, krn_error **error);

krn_status queue_start(krn_device *device, struct variant *variant, const struct dispatch *dispatch, krn_error **error);

bool queue_watches(const struct variant *variant);

/* `watched` has those of the chain's variants that are, perhaps more than once. */
krn_status queue_start_chain(krn_device *device, void *chain, struct variant *const *watched, size_t count,
                             krn_error **error);

/* Starts the dispatch and waits. Its fault goes to this caller, whatever other threads wait for. With `seconds`, it
 * is started `repeats` times and timed. */
krn_status queue_run(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                     double *seconds, krn_error **error);

/* A root waits for its streams too. */
krn_status queue_wait(krn_device *device, krn_error **error);

/* Whether a kernel that prints has been started on the root or a stream since it was last waited for. */
bool queue_will_print(krn_device *root);

/* Waits for a root and its streams, and keeps any fault for the next queue_wait, so that what they use may be released.
 * False if the device itself failed, which is kept too. */
bool queue_drain(krn_device *root);

/* For a variant that is about to be freed. */
void queue_forget(krn_device *root, struct variant *variant);

/* The queue to wait for first, so that closing the stream can be interrupted. NULL where there is no need. */
krn_device *queue_awaited_at_close(krn_device *stream);

/* Waits, unless the root can take the work over. A stream leaves its fault to the root. A root drops it, and reads no
 * variant, since their modules may be gone. */
void queue_close(krn_device *device);

#endif
