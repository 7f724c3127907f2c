/* Which threads are recording a graph for a device. */
#ifndef KRN_RUNTIME_DEVICES_RECORDING_H
#define KRN_RUNTIME_DEVICES_RECORDING_H

#include "krn.h"
#include "support/system.h"

struct recording {
    struct recording *next;
    uintptr_t thread;
    krn_graph *graph;
};

/* A root's. */
struct recordings {
    struct lock lock;
    _Atomic(struct recording *) first;
};

/* For this thread. */
void recording_begin(krn_device *root, struct recording *recording, krn_graph *graph);
void recording_end(krn_device *root, struct recording *recording);

/* The graph that this thread's work on the queue goes to, or NULL. */
krn_graph *recording_graph(const krn_device *queue);

/* If there is one, reports that `what` cannot be recorded. The queue and the hint may be NULL. */
bool recording_refuses(const krn_device *queue, const char *what, const char *hint, krn_error **error);

/* The same for work that makes the host wait, which a graph that the program captures from the queue cannot hold
 * either.
 */
krn_status recording_check_wait(const krn_device *queue, const char *what, const char *hint, krn_error **error);

#endif
