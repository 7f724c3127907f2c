#include "runtime/devices/queue.h"

#include "runtime/devices/device.h"
#include "runtime/devices/rounds.h"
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

static krn_status finish_unasked(krn_device *device, krn_error **error)
{
    const struct backend *backend = device->backend;
    return (backend->finish_unasked ? backend->finish_unasked : backend->finish)(device->context, error);
}

/* The queue to read through after such a wait, since the device's own may be gone. */
static krn_device *unasked_reader(krn_device *device)
{
    return device->backend->finish_unasked ? device->root : device;
}

/* ---- With the lock held ---- */

/* Which variants ran a kernel's launches is an accident of tuning, so the kernel reports only one fault, as it would
 * with one variant. */
static void excuse_siblings(const struct queue *queue, const struct variant *culprit)
{
    for (struct variant *variant = queue->started; variant; variant = variant->next_started)
        variant->is_excused |= variant->family == culprit->family && !variant->claimant;
}

static void gather_fault(krn_device *device, krn_device *reader, struct variant *variant)
{
    uint64_t words[FAULT_WORDS];
    krn_error **faults = variant->claimant ? variant->claimant : &device->queue.faults;
    if (device_read(reader, variant->fault_buffer, 0, words, sizeof words, faults) != KRN_OK)
        return;
    if (words[FAULT_SITE]) {
        artifact_report_fault(variant->artifact, words, faults);
        tape_note_fault(device->root);
    }
    if (words[FAULT_SITE] && !variant->claimant)
        excuse_siblings(&device->queue, variant);
    variant->may_hold_fault = words[FAULT_SITE] != 0;
}

/* A device that has failed is not asked for more, and has no reader. */
static void gather(krn_device *device, krn_device *reader)
{
    struct queue *queue = &device->queue;
    while (queue->started) {
        struct variant *variant = queue->started;
        queue->started = variant->next_started;
        variant->next_started = NULL;
        variant->started_on = NULL;
        if (variant->fault_buffer.bits && reader && !variant->is_excused)
            gather_fault(device, reader, variant);
        variant->is_excused = false;
        variant->claimant = NULL;
        if (variant->artifact->prints)
            system_flush_output();
    }
}

/* A failure of the device is kept for the next wait, as a kernel's is. */
static bool settle(krn_device *device)
{
    bool is_idle = finish_unasked(device, device->queue.faults ? NULL : &device->queue.faults) == KRN_OK;
    gather(device, is_idle ? unasked_reader(device) : NULL);
    return is_idle;
}

static void pass_to_root(krn_device *stream, krn_error **faults)
{
    if (stream->root->queue.faults)
        return;
    stream->root->queue.faults = *faults;
    *faults = NULL;
}

/* A launch must not be blamed for an earlier one's fault, whether or not that could be read. */
static krn_status clear_fault(krn_device *device, struct variant *variant, krn_error **error)
{
    krn_status status = variant->may_hold_fault ? device->backend->zero(device->context, variant->fault_buffer,
                                                                        FAULT_WORDS * sizeof(uint64_t), true, error)
                                                : KRN_OK;
    variant->may_hold_fault = status != KRN_OK;
    return status;
}

/* krn never learns when the program's graph runs, so each wait for the whole device looks for its faults. */
static krn_status watch_for_good(krn_device *root, struct variant *variant, krn_error **error)
{
    if (variant->is_captured || !variant->fault_buffer.bits)
        return KRN_OK;
    krn_status status = variant->started_on ? KRN_OK : clear_fault(root, variant, error);
    if (status != KRN_OK)
        return status;
    variant->is_captured = true;
    variant->next_captured = root->queue.captured;
    root->queue.captured = variant;
    return KRN_OK;
}

static void gather_captured(krn_device *root)
{
    for (struct variant *variant = root->queue.captured; variant; variant = variant->next_captured) {
        if (!variant->may_hold_fault)
            gather_fault(root, root, variant);
        clear_fault(root, variant, NULL);
    }
}

static krn_status watch(krn_device *device, struct variant *variant, krn_error **error)
{
    /* Some drivers write past C's buffer, and the host's earlier output must come first. */
    if (variant->artifact->prints)
        system_flush_output();
    if (variant->started_on == device && !variant->claimant)
        return KRN_OK;
    if (variant->started_on)
        settle(variant->started_on);
    krn_status status = clear_fault(device, variant, error);
    if (status != KRN_OK)
        return status;
    variant->may_hold_fault = variant->fault_buffer.bits != 0;
    variant->started_on = device;
    struct variant **last = &device->queue.started;
    while (*last)
        last = &(*last)->next_started;
    *last = variant;
    return KRN_OK;
}

/* `status` is that of the wait. */
static krn_status report(krn_device *device, krn_status status, krn_error **error)
{
    gather(device, status == KRN_OK ? device : NULL);
    if (status != KRN_OK)
        return status;
    for (krn_device *stream = device == device->root ? device->queue.next_stream : NULL; stream;
         stream = stream->queue.next_stream) {
        settle(stream);
        pass_to_root(stream, &stream->queue.faults);
    }
    if (device == device->root)
        gather_captured(device);
    krn_error *faults = device->queue.faults;
    device->queue.faults = NULL;
    return failure_hand_over(faults, error);
}

/* ---- Starting and waiting ---- */

/* A launch may need memory too, for its threads' private arrays. */
static krn_status launch_with_room(krn_device *device, struct dispatch dispatch, krn_error **error)
{
    struct stopwatch untimed = {0};
    dispatch.stopwatch = dispatch.stopwatch ? dispatch.stopwatch : &untimed;
    krn_error *failure = NULL;
    if (device->backend->launch(device->context, &dispatch, &failure) != KRN_OK && !dispatch.stopwatch->has_launched &&
        pool_makes_room(device->root, &failure))
        device->backend->launch(device->context, &dispatch, &failure);
    return failure_hand_over(failure, error);
}

static krn_status launch_profiled(krn_device *device, const struct dispatch *dispatch, krn_error **error)
{
    if (!device->root->profiler || !dispatch->facts)
        return launch_with_room(device, *dispatch, error);
    struct timing timing = profiler_begin(device, true);
    struct dispatch timed = *dispatch;
    timed.own_event = &timing.end;
    krn_status status = launch_with_room(device, timed, error);
    profiler_end_launch(device, &timing, status, dispatch);
    return status;
}

krn_status queue_launch(krn_device *device, const struct dispatch *dispatch, int repeats, krn_error **error)
{
    const struct backend *backend = device->backend;
    struct stopwatch *stopwatch = dispatch->stopwatch;
    if (!stopwatch)
        return launch_profiled(device, dispatch, error);
    /* A launch that cannot be timed is still made. */
    krn_status status = KRN_OK;
    backend->record(device->context, &stopwatch->start, NULL);
    for (int i = 0; status == KRN_OK && i < repeats; i++)
        status = launch_profiled(device, dispatch, error);
    if (status == KRN_OK && stopwatch->start)
        backend->record(device->context, &stopwatch->end, NULL);
    return status;
}

bool queue_watches(const struct variant *variant)
{
    return variant->fault_buffer.bits || variant->artifact->prints || variant->artifact->cooperative;
}

/* Takes the lock, unless it fails. A variant that is running elsewhere must end first, and that is waited for before
 * the lock is kept, where the wait can be given up. */
static krn_status lock_for(krn_device *device, struct variant *const *variants, size_t count, krn_error **error)
{
    lock_acquire(lock_of(device));
    bool is_elsewhere = false;
    for (size_t i = 0; i < count; i++)
        is_elsewhere |= variants[i]->started_on && (variants[i]->started_on != device || variants[i]->claimant);
    if (!device->root->interrupts.gives_up || !is_elsewhere)
        return KRN_OK;
    lock_release(lock_of(device));
    krn_status status = interrupt_await_queue(device->root, error);
    if (status == KRN_OK)
        lock_acquire(lock_of(device));
    return status;
}

/* With the lock, which is dropped for each wait. Another thread may then gather the variant's fault, which goes to
 * `claimant` unless that is NULL. */
static krn_status launch_rounds(krn_device *device, struct variant *variant, const struct dispatch *dispatch,
                                krn_error **claimant, krn_error **error)
{
    struct rounds rounds;
    krn_status status = rounds_begin(&rounds, device, dispatch, error);
    while (status == KRN_OK && (status = rounds_queue(&rounds, error)) == KRN_OK && !rounds.is_over) {
        variant->claimant = claimant;
        lock_release(lock_of(device));
        status = rounds_await(&rounds, error);
        lock_acquire(lock_of(device));
        if (variant->claimant == claimant)
            variant->claimant = NULL;
        if (status != KRN_OK || rounds.is_over)
            break;
        status = watch(device, variant, error);
    }
    rounds_end(&rounds, status);
    return status;
}

/* The same, as queue_run's launch. The time is that of all repeats. */
static krn_status run_rounds(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                             double *seconds, krn_error **error)
{
    const struct backend *backend = device->backend;
    struct stopwatch stopwatch = {0};
    krn_error *fault = NULL;
    krn_status status = seconds ? backend->record(device->context, &stopwatch.start, error) : KRN_OK;
    for (int i = 0; status == KRN_OK && !fault && i < repeats; i++)
        if ((status = watch(device, variant, error)) == KRN_OK)
            status = launch_rounds(device, variant, dispatch, &fault, error);
    if (status == KRN_OK && seconds && (status = backend->record(device->context, &stopwatch.end, error)) == KRN_OK &&
        (status = backend->reach(device->context, stopwatch.end, NULL, error)) == KRN_OK)
        status = backend->measure(device->context, stopwatch.start, stopwatch.end, seconds, error);
    if (stopwatch.start)
        backend->forget(device->context, stopwatch.start);
    if (stopwatch.end)
        backend->forget(device->context, stopwatch.end);
    if (status == KRN_OK)
        return failure_hand_over(fault, error);
    pass_to_root(device, &fault);
    krn_error_free(fault);
    return status;
}

static bool has_rounds(const struct variant *variant)
{
    return variant->artifact->plan.rounds.thread_bytes;
}

krn_status queue_start(krn_device *device, struct variant *variant, const struct dispatch *dispatch, krn_error **error)
{
    if (!queue_watches(variant))
        return queue_launch(device, dispatch, 1, error);
    bool is_captured;
    krn_status status = device_ask_if_captured(device, &is_captured, error);
    if (status == KRN_OK)
        status = lock_for(device, &variant, !is_captured, error);
    if (status != KRN_OK)
        return status;
    status = is_captured ? watch_for_good(device->root, variant, error) : watch(device, variant, error);
    if (status == KRN_OK)
        status = has_rounds(variant) ? launch_rounds(device, variant, dispatch, NULL, error)
                                     : queue_launch(device, dispatch, 1, error);
    lock_release(lock_of(device));
    return status;
}

krn_status queue_start_chain(krn_device *device, void *chain, struct variant *const *watched, size_t count,
                             krn_error **error)
{
    if (!count)
        return device->backend->start_chain(device->context, chain, error);
    krn_status status = lock_for(device, watched, count, error);
    if (status != KRN_OK)
        return status;
    for (size_t i = 0; status == KRN_OK && i < count; i++)
        status = watch(device, watched[i], error);
    if (status == KRN_OK)
        status = device->backend->start_chain(device->context, chain, error);
    lock_release(lock_of(device));
    return status;
}

/* Drops the lock for as long as the wait can be given up. Another thread may then gather the variant's fault, so that
 * is claimed first. One that comes after an interruption is left for the next wait. */
static krn_status await_own(krn_device *device, struct variant *variant, krn_error **error)
{
    krn_error *fault = NULL;
    if (!device->root->interrupts.gives_up)
        return KRN_OK;
    variant->claimant = &fault;
    lock_release(lock_of(device));
    krn_status status = interrupt_await_queue(device, error);
    lock_acquire(lock_of(device));
    if (variant->claimant == &fault)
        variant->claimant = NULL;
    if (status == KRN_OK)
        return failure_hand_over(fault, error);
    pass_to_root(device, &fault);
    krn_error_free(fault);
    return status;
}

krn_status queue_run(krn_device *device, struct variant *variant, const struct dispatch *dispatch, int repeats,
                     double *seconds, krn_error **error)
{
    const struct backend *backend = device->backend;
    bool watched = queue_watches(variant);
    krn_status status = watched ? lock_for(device, &variant, 1, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    status = watched ? watch(device, variant, error) : KRN_OK;
    if (status == KRN_OK && has_rounds(variant))
        status = run_rounds(device, variant, dispatch, repeats, seconds, error);
    else if (status == KRN_OK)
        status = seconds ? backend->time(device->context, dispatch, repeats, seconds, error)
                         : queue_launch(device, dispatch, 1, error);
    if (status == KRN_OK && seconds && !has_rounds(variant))
        profiler_add_launches(device, dispatch, repeats, *seconds);
    if (!watched)
        return status == KRN_OK ? queue_wait(device, error) : status;
    if (status == KRN_OK)
        status = await_own(device, variant, error);
    if (status == KRN_OK)
        status = report(device, backend->finish(device->context, error), error);
    lock_release(lock_of(device));
    if (status == KRN_OK && device == device->root)
        interrupt_catch_up(device);
    return status;
}

krn_status queue_wait(krn_device *device, krn_error **error)
{
    krn_status status = recording_check_wait(device, "a wait for the device", NULL, error);
    if (status == KRN_OK)
        status = interrupt_await_queue(device, error);
    if (status == KRN_ERROR_ARGUMENT || status == KRN_ERROR_INTERRUPTED)
        return status;
    status = status == KRN_OK ? device->backend->finish(device->context, error) : status;
    lock_acquire(lock_of(device));
    status = report(device, status, error);
    lock_release(lock_of(device));
    if (device == device->root)
        interrupt_catch_up(device);
    return status;
}

bool queue_will_print(krn_device *root)
{
    bool prints = false;
    lock_acquire(lock_of(root));
    for (const krn_device *device = root; device; device = device->queue.next_stream)
        for (const struct variant *variant = device->queue.started; variant; variant = variant->next_started)
            prints |= variant->artifact->prints;
    lock_release(lock_of(root));
    return prints;
}

bool queue_drain(krn_device *root)
{
    bool is_idle = true;
    lock_acquire(lock_of(root));
    for (krn_device *device = root; device; device = device->queue.next_stream)
        is_idle &= settle(device);
    lock_release(lock_of(root));
    return is_idle;
}

/* A root that is closing no longer reads the list, and has no lock. */
void queue_forget(krn_device *root, struct variant *variant)
{
    if (!variant->is_captured || references_none(&root->owners))
        return;
    lock_acquire(lock_of(root));
    struct variant **link = &root->queue.captured;
    while (*link != variant)
        link = &(*link)->next_captured;
    *link = variant->next_captured;
    lock_release(lock_of(root));
}

/* A program may adopt a stream for one launch, and a wait would then make every launch a synchronous one. */
static bool closes_at_once(krn_device *device)
{
    const struct backend *backend = device->backend;
    if (!backend->leaves_work_to_root || !backend->leaves_work_to_root(device->context))
        return false;
    lock_acquire(lock_of(device));
    bool has_reports = device->queue.started;
    lock_release(lock_of(device));
    return !has_reports;
}

krn_device *queue_awaited_at_close(krn_device *stream)
{
    const struct backend *backend = stream->backend;
    if (!stream->root->interrupts.gives_up || closes_at_once(stream))
        return NULL;
    /* The program's own stream may be gone already. */
    return backend->leaves_work_to_root && backend->leaves_work_to_root(stream->context) ? stream->root : stream;
}

void queue_close(krn_device *device)
{
    /* A stream waits before it takes the lock, so that it holds no other queue up. */
    krn_error *failure = NULL;
    if (!closes_at_once(device))
        finish_unasked(device, &failure);
    if (device == device->root) {
        if (device->queue.started)
            system_flush_output();
        lock_destroy(lock_of(device));
    } else {
        lock_acquire(lock_of(device));
        gather(device, failure ? NULL : unasked_reader(device));
        pass_to_root(device, &device->queue.faults);
        pass_to_root(device, &failure);
        krn_device *before = device->root;
        while (before->queue.next_stream != device)
            before = before->queue.next_stream;
        before->queue.next_stream = device->queue.next_stream;
        lock_release(lock_of(device));
    }
    krn_error_free(failure);
    krn_error_free(device->queue.faults);
}
