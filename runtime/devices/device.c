#include "runtime/devices/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/failure.h"
#include "runtime/variants/family.h"

const char *krn_version(void)
{
    return KRN_VERSION;
}

static krn_device *new_queue(const struct backend *backend, void *context, const struct device_description *description,
                             krn_device *root, krn_error **error)
{
    krn_device *device = calloc(1, sizeof *device);
    if (!device || (!root && !(device->families = family_table_new()))) {
        free(device);
        backend->close(context);
        error_out_of_memory(error);
        return NULL;
    }
    references_start(&device->owners);
    references_start(&device->observers);
    device->root = root ? device_retain(root) : device;
    device->backend = backend;
    device->context = context;
    device->description = *description;
    device->description.target.name = device->description.name;
    snprintf(device->id, sizeof device->id, "%s:%d", backend->name, description->index);
    queue_open(device);
    return device;
}

krn_device *device_new(const struct backend *backend, void *context, const struct device_description *description,
                       struct device_settings settings, krn_error **error)
{
    krn_device *root = new_queue(backend, context, description, NULL, error);
    if (!root)
        return NULL;
    root->description.uses_cache = !settings.skips_cache;
    lock_create(&root->recordings.lock);
    lock_create(&root->tapes.lock);
    pool_open(root, settings.pool);
    bulk_open(root);
    if (profiler_open(root, settings.profile, error) == KRN_OK)
        return root;
    krn_close(root);
    return NULL;
}

krn_stream *device_new_stream(krn_device *root, void *context, krn_error **error)
{
    krn_stream *stream = new_queue(root->backend, context, &root->description, root, error);
    if (stream)
        stream->serial = ++root->last_serial;
    return stream;
}

krn_status device_ask_if_captured(const krn_device *device, bool *is_captured, krn_error **error)
{
    krn_error *failure = NULL;
    *is_captured = device->backend->is_capturing && device->backend->is_capturing(device->context, &failure);
    return failure_hand_over(failure, error);
}

void *krn_device_context(const krn_device *device)
{
    return device ? device->backend->handle(device->context, false) : NULL;
}

void *krn_device_queue(const krn_device *device)
{
    return device ? device->backend->handle(device->context, true) : NULL;
}

const char *krn_device_id(const krn_device *device)
{
    return device ? device->id : "";
}

const char *krn_device_name(const krn_device *device)
{
    return device ? device->description.name : "";
}

static int64_t free_bytes(const krn_device *device)
{
    int64_t bytes = device->backend->free_bytes ? device->backend->free_bytes(device->context) : -1;
    return bytes < 0 ? bytes : bytes + pool_bytes(device->root);
}

int64_t krn_device_property(const krn_device *device, krn_property property)
{
    if (!device)
        return -1;
    const struct target *target = &device->description.target;
    switch (property) {
    case KRN_DEVICE_IS_GPU:
        return !target->is_cpu;
    case KRN_DEVICE_COMPUTE_UNITS:
        return target->compute_units;
    case KRN_DEVICE_MEMORY_BYTES:
        return device->description.memory_bytes;
    case KRN_DEVICE_SHARED_BYTES:
        return target->shared_bytes;
    case KRN_DEVICE_BLOCK_THREADS:
        return target->block_threads;
    case KRN_DEVICE_HAS_FLOAT64:
        return target->has_float64;
    case KRN_DEVICE_HAS_FLOAT16:
        return device->description.has_float16;
    case KRN_DEVICE_HAS_UNIFIED_MEMORY:
        return device->description.has_unified_memory;
    case KRN_DEVICE_SHARES_GL:
        return device->description.shares_gl;
    case KRN_DEVICE_ARRAY_BYTES:
        return device->description.array_bytes;
    case KRN_DEVICE_ARCHITECTURE:
        return target->architecture;
    case KRN_DEVICE_BLOCK_X:
    case KRN_DEVICE_BLOCK_Y:
    case KRN_DEVICE_BLOCK_Z:
        return target->block_limit[property - KRN_DEVICE_BLOCK_X];
    case KRN_DEVICE_GRID_X:
    case KRN_DEVICE_GRID_Y:
    case KRN_DEVICE_GRID_Z:
        return target->grid_limit[property - KRN_DEVICE_GRID_X];
    case KRN_DEVICE_POOLED_BYTES:
        return pool_bytes(device->root);
    case KRN_DEVICE_IS_RECORDING:
        return recording_graph(device) || device_is_capturing(device);
    case KRN_DEVICE_FREE_BYTES:
        return free_bytes(device);
    }
    return -1;
}

krn_status krn_wait(krn_device *device, krn_error **error)
{
    return failure_admits(device, "device", error) ? queue_wait(device, error) : failure_refusal(error);
}

krn_device *device_retain(krn_device *device)
{
    references_add(&device->owners);
    return device;
}

void device_drop_observer(krn_device *device)
{
    if (references_drop(&device->observers))
        free(device);
}

/* Once it has no owner left. */
static void dismantle(krn_device *root, void *object)
{
    krn_device *device = object;
    bool is_stream = device != root;
    if (!is_stream)
        worker_stop(&device->worker, NULL);
    queue_close(device);
    if (!is_stream) {
        family_table_free(device);
        pool_close(device);
        bulk_close(device);
        profiler_close(device);
        lock_destroy(&device->recordings.lock);
        lock_destroy(&device->tapes.lock);
    }
    krn_module_free(device->empty_module);
    device->backend->close(device->context);
    device_drop_observer(device);
    /* A stream is an owner of its root. */
    if (is_stream)
        krn_close(root);
}

void krn_close(krn_device *device)
{
    if (!device || !references_drop(&device->owners))
        return;
    /* Nothing is postponed by now, since that would have kept the root open, and nothing more can be. */
    if (device == device->root) {
        device->interrupts.gives_up = NULL;
        device->interrupts.has_given_up = false;
    }
    krn_device *awaited = device == device->root ? NULL : queue_awaited_at_close(device);
    if (!awaited || !interrupt_postpones(awaited, dismantle, device))
        dismantle(device->root, device);
}

static krn_status try_allocation(krn_device *device, size_t bytes, size_t zeroed_bytes, struct allocation *allocation,
                                 krn_error **error)
{
    krn_status status = device->backend->allocate(device->context, bytes, allocation, error);
    if (status != KRN_OK || !zeroed_bytes)
        return status;
    if (allocation->kind == ALLOCATION_PINNED)
        memset(allocation->host, 0, zeroed_bytes);
    else if ((status = copy_zeroes(device, allocation->buffer, zeroed_bytes, true, error)) != KRN_OK)
        device->backend->release(device->context, *allocation);
    return status;
}

krn_status device_allocate_as(krn_device *device, size_t bytes, size_t zeroed_bytes, struct allocation *allocation,
                              krn_error **error)
{
    krn_error *failure = NULL;
    bytes = device_padded(bytes);
    try_allocation(device, bytes, zeroed_bytes, allocation, &failure);
    if (pool_makes_room(device->root, &failure))
        try_allocation(device, bytes, zeroed_bytes, allocation, &failure);
    if (failure)
        *allocation = (struct allocation){0};
    return failure_hand_over(failure, error);
}

krn_status device_allocate(krn_device *device, size_t bytes, bool zeroed, union buffer *buffer, krn_error **error)
{
    struct allocation allocation = {.kind = ALLOCATION_DEVICE};
    krn_status status = device_allocate_as(device, bytes, zeroed ? device_padded(bytes) : 0, &allocation, error);
    *buffer = allocation.buffer;
    return status;
}

static void release_buffer(krn_device *device, void *buffer)
{
    device->backend->release(device->context, (struct allocation){.kind = ALLOCATION_DEVICE, .buffer.object = buffer});
}

/* Its callers may hold locks, so it starts no wait that could be given up. It only heeds one that was. */
void device_release(krn_device *device, union buffer buffer)
{
    if (buffer.bits &&
        !(device->root->interrupts.has_given_up && interrupt_postpones(device, release_buffer, buffer.object)))
        release_buffer(device, buffer.object);
}

krn_status device_write(krn_device *device, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                        krn_error **error)
{
    return bytes ? device->backend->write(device->context, buffer, (size_t)offset, data, (size_t)bytes, true, error)
                 : KRN_OK;
}

krn_status device_read(krn_device *device, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                       krn_error **error)
{
    return bytes ? device->backend->read(device->context, buffer, (size_t)offset, data, (size_t)bytes, true, error)
                 : KRN_OK;
}
