#include "runtime/devices/interrupt.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

/* A GPU's driver spins while it waits, so that a wait ends promptly. After this long, a nap is lost in the total. */
#define SECONDS_OF_SPINNING 0.1
#define SECONDS_OF_NAP 1e-4

struct postponed {
    struct postponed *next;
    void (*release)(krn_device *root, void *object);
    void *object;
};

krn_status krn_set_interrupt(krn_device *device, int (*gives_up)(void *state, int will_print), void *state,
                             krn_error **error)
{
    if (!failure_admits(device, "device", error))
        return failure_refusal(error);
    device->root->interrupts.gives_up = gives_up;
    device->root->interrupts.state = state;
    return KRN_OK;
}

/* A CPU's cores are the device, so there the driver rings a bell and this thread sleeps. `bell` is NULL elsewhere. */
static krn_status pass_time(krn_device *root, void *event, struct bell *bell, double began, bool *reached,
                            krn_error **error)
{
    double now = system_seconds(), until = now + SECONDS_BETWEEN_QUESTIONS;
    if (bell && bell_wait(bell, SECONDS_BETWEEN_QUESTIONS)) {
        *reached = true;
        return KRN_OK;
    }
    krn_status status;
    while ((status = root->backend->reach(root->context, event, reached, error)) == KRN_OK && !*reached &&
           (now = system_seconds()) < until && !bell)
        system_pause(now - began > SECONDS_OF_SPINNING ? SECONDS_OF_NAP : 0);
    return status;
}

krn_status interrupt_await_event(krn_device *root, void *event, krn_error **error)
{
    struct interrupts *interrupts = &root->interrupts;
    if (!interrupts->gives_up)
        return KRN_OK;
    struct bell *bell = root->description.target.is_cpu ? root->backend->ring_at(root->context, event) : NULL;
    double began = system_seconds();
    bool reached = false;
    krn_status status;
    while ((status = pass_time(root, event, bell, began, &reached, error)) == KRN_OK && !reached)
        if (interrupts->gives_up(interrupts->state, queue_will_print(root))) {
            interrupts->has_given_up = true;
            status = error_set(error, KRN_ERROR_INTERRUPTED, "the wait was given up, and %s goes on with its work",
                               root->description.name);
            break;
        }
    bell_release(bell);
    return status;
}

krn_status interrupt_await_queue(krn_device *device, krn_error **error)
{
    void *event = NULL;
    if (!device->root->interrupts.gives_up)
        return KRN_OK;
    krn_status status = device->backend->record(device->context, &event, error);
    if (status != KRN_OK)
        return status;
    status = interrupt_await_event(device->root, event, error);
    device->backend->forget(device->root->context, event);
    return status;
}

krn_status interrupt_ask(krn_device *root, const char *what, krn_error **error)
{
    const struct interrupts *interrupts = &root->interrupts;
    return interrupts->gives_up && interrupts->gives_up(interrupts->state, queue_will_print(root))
               ? error_set(error, KRN_ERROR_INTERRUPTED, "%s was given up", what)
               : KRN_OK;
}

/* Any other failure is left for the driver's own wait to meet. With no memory to remember the object, that wait is
 * made after all. */
bool interrupt_postpones(krn_device *device, void (*release)(krn_device *root, void *object), void *object)
{
    krn_device *root = device->root;
    if (!root->interrupts.has_given_up && interrupt_await_queue(device, NULL) != KRN_ERROR_INTERRUPTED)
        return false;
    struct postponed *postponed = malloc(sizeof *postponed);
    if (!postponed)
        return false;
    lock_acquire(&root->queue.lock);
    *postponed = (struct postponed){root->interrupts.postponed, release, object};
    root->interrupts.postponed = postponed;
    lock_release(&root->queue.lock);
    /* Until then the device must stay open. */
    device_retain(root);
    return true;
}

void interrupt_catch_up(krn_device *root)
{
    if (!root->interrupts.gives_up && !root->interrupts.has_given_up)
        return;
    lock_acquire(&root->queue.lock);
    struct postponed *rest = root->interrupts.postponed;
    root->interrupts.postponed = NULL;
    root->interrupts.has_given_up = false;
    lock_release(&root->queue.lock);
    while (rest) {
        struct postponed done = *rest;
        free(rest);
        rest = done.next;
        done.release(root, done.object);
        krn_close(root);
    }
}
