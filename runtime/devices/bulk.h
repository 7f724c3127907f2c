/* Large copies between a GPU and pageable host memory.
 *
 * The GPU reaches only pinned memory, so a driver moves the data through a pinned buffer of its own, on one thread.
 * That thread is several times slower than the bus. Here several threads each fill one pinned buffer while the GPU
 * empties their other. */
#ifndef KRN_RUNTIME_DEVICES_BULK_H
#define KRN_RUNTIME_DEVICES_BULK_H

#include "runtime/backend.h"
#include "support/system.h"

/* A root's. */
struct bulk {
    struct lock lock;       /* held for a whole copy */
    struct allocation room; /* none until it is earned */
    int thread_count;       /* that have buffers in it */
    size_t bytes_seen;      /* in large copies, while there was no room */
};

void bulk_open(krn_device *root);
void bulk_close(krn_device *root);

/* Makes the copy and waits, with the outcome in `*status`. False, with nothing done, where the driver should make it.
 */
bool bulk_copy(krn_device *queue, const struct copying *copying, krn_status *status, krn_error **error);

/* Frees the pinned buffers. */
void bulk_trim(krn_device *root);

#endif
