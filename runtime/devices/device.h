/* An open device, or one of its streams. */
#ifndef KRN_RUNTIME_DEVICES_DEVICE_H
#define KRN_RUNTIME_DEVICES_DEVICE_H

#include "runtime/backend.h"
#include "runtime/devices/bulk.h"
#include "runtime/devices/copy.h"
#include "runtime/devices/interrupt.h"
#include "runtime/devices/pool.h"
#include "runtime/devices/queue.h"
#include "runtime/devices/recording.h"
#include "runtime/profile/profiler.h"
#include "runtime/references.h"
#include "runtime/tape/watch.h"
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
    uint64_t serial; /* 0 for a root. No two of its streams ever have the same */

    /* Only a root has these. */
    struct family_table *families;
    struct worker worker;
    struct interrupts interrupts;
    struct pool pool;
    struct bulk bulk;
    struct recordings recordings;
    struct tapes tapes;
    struct profiler *profiler; /* NULL unless it is profiled */
    _Atomic(uint64_t) last_serial;
    _Atomic(krn_module *) empty_module; /* for array operations that are given none */
};

/* krn_close undoes it. */
krn_device *device_retain(krn_device *device);

void device_drop_observer(krn_device *device);

/* Drivers refuse an empty buffer, and an atomic operation on a narrow element works on the word around it. */
static inline size_t device_padded(size_t bytes)
{
    return bytes ? (bytes + 3) / 4 * 4 : (size_t)type_size(KRN_COMPLEX128);
}

/* At least `bytes`, which may be 0, of the kind that the allocation names, straight from the driver. It zeroes the
 * first `zeroed_bytes`. On failure the kind is ALLOCATION_NONE. */
krn_status device_allocate_as(krn_device *device, size_t bytes, size_t zeroed_bytes, struct allocation *allocation,
                              krn_error **error);

/* The same for plain device memory. On failure it is no buffer. */
krn_status device_allocate(krn_device *device, size_t bytes, bool zeroed, union buffer *buffer, krn_error **error);

/* Accepts no buffer. */
void device_release(krn_device *device, union buffer buffer);

/* For the runtime's own data. These wait, and accept 0 bytes. */
krn_status device_write(krn_device *device, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                        krn_error **error);
krn_status device_read(krn_device *device, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                       krn_error **error);

/* Whether the program is capturing the queue's work for a graph of its own. The first also says so if it cannot tell.
 */
static inline bool device_is_capturing(const krn_device *device)
{
    return device->backend->is_capturing && device->backend->is_capturing(device->context, NULL);
}

krn_status device_ask_if_captured(const krn_device *device, bool *is_captured, krn_error **error);

/* Each wraps a back end's context, and closes that if it fails. */
krn_device *device_new(const struct backend *backend, void *context, const struct device_description *description,
                       struct device_settings settings, krn_error **error);
krn_stream *device_new_stream(krn_device *root, void *context, krn_error **error);

#endif
