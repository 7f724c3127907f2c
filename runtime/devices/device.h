/* An open device, or one of its streams. */
#ifndef KRN_RUNTIME_DEVICES_DEVICE_H
#define KRN_RUNTIME_DEVICES_DEVICE_H

#include "runtime/backend.h"
#include "runtime/devices/interrupt.h"
#include "runtime/devices/queue.h"
#include "runtime/references.h"
#include "runtime/tuning/worker.h"
#include "runtime/variants/variant.h"

struct krn_device {
    /* The user, arrays, launches and streams are owners, and keep the device open. A module is only an observer, which
     * keeps this struct so that it can ask whether the device is still open. The owners count as one more observer. */
    struct references owners, observers;
    krn_device *root; /* itself, unless it is a stream */
    const struct backend *backend;
    void *context;
    char id[32];
    struct device_description description;
    struct queue queue;

    /* Room for a reduction's partial results. */
    struct lock scratch_lock;
    union buffer scratch;
    int64_t scratch_bytes;

    /* Only a root has these. */
    struct family_table *families;
    struct worker worker;
    struct interrupts interrupts;
    _Atomic(krn_module *) empty_module; /* for array operations that are given none */
};

/* krn_close undoes it. */
krn_device *device_retain(krn_device *device);

void device_drop_observer(krn_device *device);

/* At least `bytes`, which may be 0, of the kind that the allocation names. On failure its kind is ALLOCATION_NONE. */
krn_status device_allocate_as(krn_device *device, size_t bytes, bool zeroed, struct allocation *allocation,
                              krn_error **error);

/* The same for plain device memory. On failure it is no buffer. */
krn_status device_allocate(krn_device *device, size_t bytes, bool zeroed, union buffer *buffer, krn_error **error);

/* Accepts no buffer. */
void device_release(krn_device *device, union buffer buffer);

/* These wait, and accept 0 bytes. */
krn_status device_write(krn_device *device, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                        krn_error **error);
krn_status device_read(krn_device *device, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                       krn_error **error);

static inline bool device_is_capturing(const krn_device *device)
{
    return device->backend->is_capturing && device->backend->is_capturing(device->context, NULL);
}

/* Wraps a back end's context, and closes that if it fails. A stream names its root. */
krn_device *device_new(const struct backend *backend, void *context, const struct device_description *description,
                       krn_device *root, krn_error **error);

#endif
