#include "runtime/queue.h"

#include "runtime/device.h"
#include "runtime/failure.h"

static bool is_watched(const struct variant *variant)
{
    return variant->fault_buffer.bits || variant->artifact->prints;
}

/* The lock must be held. */
static void watch(struct queue *queue, struct variant *variant)
{
    /* Some drivers write past C's buffer, and the host's earlier output must come first. */
    if (variant->artifact->prints)
        system_flush_output();
    if (variant->is_started)
        return;
    variant->is_started = true;
    struct variant **last = &queue->started;
    while (*last)
        last = &(*last)->next_started;
    *last = variant;
}

static void gather_fault(krn_device *device, const struct variant *variant)
{
    uint64_t words[FAULT_WORDS];
    krn_error **faults = &device->queue.faults;
    if (device_read(device, variant->fault_buffer, 0, words, sizeof words, faults) != KRN_OK || !words[FAULT_SITE])
        return;
    artifact_report_fault(variant->artifact, words, faults);
    device->backend->zero(device->context, variant->fault_buffer, sizeof words, faults);
}

/* The lock must be held. A device that has failed is not asked for more. */
static void gather(krn_device *device, bool has_failed)
{
    struct queue *queue = &device->queue;
    while (queue->started) {
        struct variant *variant = queue->started;
        queue->started = variant->next_started;
        variant->next_started = NULL;
        variant->is_started = false;
        if (variant->fault_buffer.bits && !has_failed)
            gather_fault(device, variant);
        if (variant->artifact->prints)
            system_flush_output();
    }
}

/* The lock must be held. `status` is that of the wait. */
static krn_status report(krn_device *device, krn_status status, krn_error **error)
{
    gather(device, status != KRN_OK);
    if (status != KRN_OK)
        return status;
    krn_error *faults = device->queue.faults;
    device->queue.faults = NULL;
    return failure_hand_over(faults, error);
}

krn_status queue_start(krn_device *device, struct variant *variant, const struct dispatch *dispatch, krn_error **error)
{
    if (!is_watched(variant))
        return device->backend->launch(device->context, dispatch, error);
    lock_acquire(&device->queue.lock);
    watch(&device->queue, variant);
    krn_status status = device->backend->launch(device->context, dispatch, error);
    lock_release(&device->queue.lock);
    return status;
}

krn_status queue_run(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                     double *seconds, krn_error **error)
{
    const struct backend *backend = device->backend;
    bool watched = is_watched(variant);
    if (watched) {
        lock_acquire(&device->queue.lock);
        watch(&device->queue, variant);
    }
    krn_status status = seconds ? backend->time(device->context, dispatch, repeats, seconds, error)
                                : backend->launch(device->context, dispatch, error);
    if (!watched)
        return status == KRN_OK ? queue_wait(device, error) : status;
    if (status == KRN_OK)
        status = report(device, backend->finish(device->context, error), error);
    lock_release(&device->queue.lock);
    return status;
}

krn_status queue_wait(krn_device *device, krn_error **error)
{
    krn_status status = device->backend->finish(device->context, error);
    lock_acquire(&device->queue.lock);
    status = report(device, status, error);
    lock_release(&device->queue.lock);
    return status;
}

void queue_drain(krn_device *device)
{
    /* A device that fails here fails the next wait too. */
    krn_status status = device->backend->finish(device->context, NULL);
    lock_acquire(&device->queue.lock);
    gather(device, status != KRN_OK);
    lock_release(&device->queue.lock);
}

void queue_close(krn_device *device)
{
    device->backend->finish(device->context, NULL);
    if (device->queue.started)
        system_flush_output();
    krn_error_free(device->queue.faults);
}
