#include "runtime/queue.h"

#include "runtime/device.h"
#include "runtime/failure.h"

static struct lock *lock_of(krn_device *device)
{
    return &device->root->queue.lock;
}

void queue_open(krn_device *device)
{
    if (device == device->root) {
        lock_create(lock_of(device));
        return;
    }
    lock_acquire(lock_of(device));
    device->queue.next_stream = device->root->queue.next_stream;
    device->root->queue.next_stream = device;
    lock_release(lock_of(device));
}

/* Returns whether the device has failed. */
static bool finish_unasked(krn_device *device)
{
    const struct backend *backend = device->backend;
    return KRN_OK != (backend->finish_unasked ? backend->finish_unasked(device->context)
                                              : backend->finish(device->context, NULL));
}

/* ---- With the lock held ---- */

static void gather_fault(krn_device *device, const struct variant *variant)
{
    static const uint64_t zeroes[FAULT_WORDS];
    uint64_t words[FAULT_WORDS];
    krn_error **faults = &device->queue.faults;
    if (device_read(device, variant->fault_buffer, 0, words, sizeof words, faults) != KRN_OK || !words[FAULT_SITE])
        return;
    artifact_report_fault(variant->artifact, words, faults);
    device_write(device, variant->fault_buffer, 0, zeroes, sizeof zeroes, faults);
}

/* A device that has failed is not asked for more. */
static void gather(krn_device *device, bool has_failed)
{
    struct queue *queue = &device->queue;
    while (queue->started) {
        struct variant *variant = queue->started;
        queue->started = variant->next_started;
        variant->next_started = NULL;
        variant->started_on = NULL;
        if (variant->fault_buffer.bits && !has_failed)
            gather_fault(device, variant);
        if (variant->artifact->prints)
            system_flush_output();
    }
}

/* A device that fails here fails the next wait too. */
static void settle(krn_device *device)
{
    gather(device, finish_unasked(device));
}

static void pass_faults_to_root(krn_device *stream)
{
    if (stream->root->queue.faults)
        return;
    stream->root->queue.faults = stream->queue.faults;
    stream->queue.faults = NULL;
}

static void watch(krn_device *device, struct variant *variant)
{
    /* Some drivers write past C's buffer, and the host's earlier output must come first. */
    if (variant->artifact->prints)
        system_flush_output();
    if (variant->started_on == device)
        return;
    if (variant->started_on)
        settle(variant->started_on);
    variant->started_on = device;
    struct variant **last = &device->queue.started;
    while (*last)
        last = &(*last)->next_started;
    *last = variant;
}

/* `status` is that of the wait. */
static krn_status report(krn_device *device, krn_status status, krn_error **error)
{
    gather(device, status != KRN_OK);
    if (status != KRN_OK)
        return status;
    for (krn_device *stream = device == device->root ? device->queue.next_stream : NULL; stream;
         stream = stream->queue.next_stream) {
        settle(stream);
        pass_faults_to_root(stream);
    }
    krn_error *faults = device->queue.faults;
    device->queue.faults = NULL;
    return failure_hand_over(faults, error);
}

/* ---- Starting and waiting ---- */

static bool is_watched(const struct variant *variant)
{
    return variant->fault_buffer.bits || variant->artifact->prints || variant->artifact->cooperative;
}

krn_status queue_start(krn_device *device, struct variant *variant, const struct dispatch *dispatch, krn_error **error)
{
    if (!is_watched(variant))
        return device->backend->launch(device->context, dispatch, error);
    lock_acquire(lock_of(device));
    watch(device, variant);
    krn_status status = device->backend->launch(device->context, dispatch, error);
    lock_release(lock_of(device));
    return status;
}

krn_status queue_run(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                     double *seconds, krn_error **error)
{
    const struct backend *backend = device->backend;
    bool watched = is_watched(variant);
    if (watched) {
        lock_acquire(lock_of(device));
        watch(device, variant);
    }
    krn_status status = seconds ? backend->time(device->context, dispatch, repeats, seconds, error)
                                : backend->launch(device->context, dispatch, error);
    if (!watched)
        return status == KRN_OK ? queue_wait(device, error) : status;
    if (status == KRN_OK)
        status = report(device, backend->finish(device->context, error), error);
    lock_release(lock_of(device));
    return status;
}

krn_status queue_wait(krn_device *device, krn_error **error)
{
    krn_status status = device->backend->finish(device->context, error);
    lock_acquire(lock_of(device));
    status = report(device, status, error);
    lock_release(lock_of(device));
    return status;
}

void queue_drain(krn_device *root)
{
    lock_acquire(lock_of(root));
    for (krn_device *device = root; device; device = device->queue.next_stream)
        settle(device);
    lock_release(lock_of(root));
}

void queue_close(krn_device *device)
{
    bool has_failed = finish_unasked(device);
    if (device == device->root) {
        if (device->queue.started)
            system_flush_output();
        lock_destroy(lock_of(device));
    } else {
        lock_acquire(lock_of(device));
        gather(device, has_failed);
        pass_faults_to_root(device);
        krn_device *before = device->root;
        while (before->queue.next_stream != device)
            before = before->queue.next_stream;
        before->queue.next_stream = device->queue.next_stream;
        lock_release(lock_of(device));
    }
    krn_error_free(device->queue.faults);
}
