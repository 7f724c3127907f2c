/* How the rest of the runtime tells a device's tapes what it does. A tape records the work of the thread that began it,
 * and notes any other change to an array that it has seen. While a device has no tape, all this costs one load. */
#ifndef KRN_RUNTIME_TAPE_WATCH_H
#define KRN_RUNTIME_TAPE_WATCH_H

#include "krn.h"
#include "support/system.h"

/* A root's. */
struct tapes {
    struct lock lock; /* for the list, and for each tape's index of regions */
    _Atomic(krn_tape *) first;
};

static inline bool tapes_exist(const struct tapes *tapes)
{
    return atomic_load_explicit(&tapes->first, memory_order_relaxed);
}

/* The tape that this thread's work on the queue goes to, or NULL. The queue may be NULL. */
krn_tape *tape_recording(const krn_device *queue);

/* If there is one, reports that `what` cannot be done meanwhile. */
bool tape_refuses(const krn_device *queue, const char *what, krn_error **error);

/* These go around a launch or a write, and the second takes and returns its status. A write stores values that depend
 * on nothing that a tape has seen. */
krn_status tape_before_launch(const krn_launch *launch, krn_error **error);
krn_status tape_before_write(krn_device *queue, const krn_array *array, krn_error **error);
krn_status tape_after_work(krn_device *queue, krn_status status, krn_error **error);

/* The program may now change the array in ways that no tape can follow. */
void tape_note_change(const krn_array *array);

/* This thread has made a launch of no threads, or an array of no elements. */
void tape_note_empty(const krn_device *queue);

/* A kernel on the root has failed. Derivatives leave the checks out, so none may be taken of a launch that could be it.
 */
void tape_note_fault(krn_device *root);

/* Hides the launches that make up a write from this thread's tape, until `tape_resume`. Returns that tape, or NULL. */
krn_tape *tape_pause(const krn_device *queue);
void tape_resume(krn_tape *tape);

#endif
