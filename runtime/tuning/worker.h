/* A device's thread for tuning, which compiles so that no launch has to. It exists only while it has a job, takes one
 * at a time, and is stopped before its device or its module goes, and before the process exits. */
#ifndef KRN_RUNTIME_TUNING_WORKER_H
#define KRN_RUNTIME_TUNING_WORKER_H

#include "support/system.h"

/* Zeroed, it is idle. */
struct worker {
    atomic_bool is_busy;
    atomic_bool is_cancelled; /* the job should end as soon as it can */

    /* Under the lock of all workers. */
    bool has_thread;
    struct thread thread;
    struct worker *next;
    const void *owner;
    void (*job)(void *state);
    void *state;
};

/* For a job, after it has used a vendor's compiler, which may have been loaded only then. Exit then stops the workers
 * before it destroys that compiler, whichever thread calls it. */
void workers_outrank_compiler(void);

/* Never waits. False if the worker is busy, or no thread can be started now. */
bool worker_start(struct worker *worker, const void *owner, void (*job)(void *state), void *state);

/* Cancels the job if it is that owner's, or with NULL anyone's, and waits for it. */
void worker_stop(struct worker *worker, const void *owner);

#endif
