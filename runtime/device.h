/* An open device. */
#ifndef KRN_RUNTIME_DEVICE_H
#define KRN_RUNTIME_DEVICE_H

#include "runtime/backend.h"
#include "runtime/queue.h"
#include "runtime/references.h"
#include "runtime/variant.h"

struct krn_device {
    /* The user, arrays and launches are owners, and keep the device open. A module is only an observer, which keeps
     * this struct so that it can ask whether the device is still open. The owners count as one more observer. */
    struct references owners, observers;
    const struct backend *backend;
    void *context;
    char id[32];
    struct device_description description;
    struct queue queue;
    struct variant_table variants;
};

/* krn_close undoes it. */
krn_device *device_retain(krn_device *device);

void device_drop_observer(krn_device *device);

/* A buffer of at least `bytes`, which may be 0. On failure it is no buffer. */
krn_status device_allocate(krn_device *device, size_t bytes, bool zeroed, union buffer *buffer, krn_error **error);

/* Accepts no buffer. */
void device_release(krn_device *device, union buffer buffer);

/* These accept 0 bytes. */
krn_status device_write(krn_device *device, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                        krn_error **error);
krn_status device_read(krn_device *device, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                       krn_error **error);

#endif
