/* Waits that the program may give up, as Python does at Ctrl-C. No driver lets its own waits be interrupted, so each is
 * preceded by one of these, after which it has nothing left to wait for. None may be made with a lock held, since the
 * program's function may call krn. */
#ifndef KRN_RUNTIME_DEVICES_INTERRUPT_H
#define KRN_RUNTIME_DEVICES_INTERRUPT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "krn.h"

/* A person notices no shorter delay, and a shorter wait never calls the program at all. */
#define SECONDS_BETWEEN_QUESTIONS 0.02

/* A root's. */
struct interrupts {
    int (*gives_up)(void *state, int will_print); /* NULL where waits go straight to the driver */
    void *state;
    atomic_bool has_given_up;    /* and no wait for the whole device has ended since */
    struct postponed *postponed; /* under the queue's lock */
};

/* These return at once on a device whose waits cannot be interrupted. */
krn_status interrupt_await_queue(krn_device *device, krn_error **error);
krn_status interrupt_await_event(krn_device *root, void *event, krn_error **error);

/* Asks the program once, between two pieces of long work on the host. `what` names that in the error. */
krn_status interrupt_ask(krn_device *root, const char *what, krn_error **error);

/* Freeing cannot fail, but some of it must wait for a queue. True if that wait is given up, or an earlier one was:
 * `release` is then called after the next wait for the whole device. */
bool interrupt_postpones(krn_device *device, void (*release)(krn_device *root, void *object), void *object);

/* For a root whose work has all ended. */
void interrupt_catch_up(krn_device *root);

#endif
