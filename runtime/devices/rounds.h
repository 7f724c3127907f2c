/* Launches a kernel that ir/passes/grid_barriers.c has cut into rounds. Each launch has a state of its own, from the
 * pool. Where the compiler could not count the rounds, they are queued in batches, and after each the host reads the
 * state to see whether a thread still waits. */
#ifndef KRN_RUNTIME_DEVICES_ROUNDS_H
#define KRN_RUNTIME_DEVICES_ROUNDS_H

#include "runtime/profile/profiler.h"

struct rounds {
    krn_device *queue;
    struct dispatch dispatch; /* with parameters of its own */
    struct block *state;
    struct timing timing;
    double asked_at; /* whether the program gives up */
    int64_t queued;
    int64_t ended_threads; /* the first so many are known to have ended */
    bool is_over;          /* no more need be queued */
};

/* rounds_end must follow, even if this fails. */
krn_status rounds_begin(struct rounds *rounds, krn_device *queue, const struct dispatch *dispatch, krn_error **error);

/* Queues the next batch, without waiting. */
krn_status rounds_queue(struct rounds *rounds, krn_error **error);

/* Waits for that, in a way that the program can give up, and finds out whether it was the last. */
krn_status rounds_await(struct rounds *rounds, krn_error **error);

/* `status` is that of the whole launch. */
void rounds_end(struct rounds *rounds, krn_status status);

#endif
