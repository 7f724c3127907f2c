#include "runtime/tuning/worker.h"

/* A vendor's compiler crashes if it is still running when exit destroys its globals, and a program need not close its
 * devices. So the workers that have a thread are listed for the whole process. */
static struct {
    struct lock lock;
    struct worker *first;
    atomic_int process; /* that started them, or 0 */
    atomic_bool has_outranked;
    bool is_exiting;
} workers = {.lock = LOCK_INITIAL};

/* A child of fork has the list, but not the threads. */
static bool are_in_this_process(void)
{
    return workers.process && workers.process == system_process();
}

static void join(struct worker *worker)
{
    if (!worker->has_thread)
        return;
    thread_join(&worker->thread);
    worker->has_thread = false;
    struct worker **link = &workers.first;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
}

static void stop_all(void)
{
    if (!are_in_this_process())
        return;
    lock_acquire(&workers.lock);
    workers.is_exiting = true;
    for (struct worker *worker = workers.first; worker; worker = worker->next)
        worker->is_cancelled = true;
    while (workers.first)
        join(workers.first);
    lock_release(&workers.lock);
}

/* Exit runs the latest handler first. */
void workers_outrank_compiler(void)
{
    if (!atomic_exchange(&workers.has_outranked, true))
        system_before_exit(stop_all);
}

static void *run(void *state)
{
    struct worker *worker = state;
    worker->job(worker->state);
    worker->is_busy = false;
    return NULL;
}

static bool start(struct worker *worker, const void *owner, void (*job)(void *state), void *state)
{
    if (!workers.process && system_before_exit(stop_all))
        workers.process = system_process();
    if (!are_in_this_process() || workers.is_exiting || worker->is_busy)
        return false;
    join(worker);
    worker->owner = owner;
    worker->job = job;
    worker->state = state;
    worker->is_cancelled = false;
    worker->is_busy = true;
    worker->has_thread = thread_start(&worker->thread, run, worker);
    if (!worker->has_thread) {
        worker->is_busy = false;
        return false;
    }
    worker->next = workers.first;
    workers.first = worker;
    return true;
}

bool worker_start(struct worker *worker, const void *owner, void (*job)(void *state), void *state)
{
    if (worker->is_busy || !lock_try(&workers.lock))
        return false;
    bool has_started = start(worker, owner, job, state);
    lock_release(&workers.lock);
    return has_started;
}

void worker_stop(struct worker *worker, const void *owner)
{
    if (!are_in_this_process())
        return;
    lock_acquire(&workers.lock);
    if (!owner || owner == worker->owner) {
        worker->is_cancelled = true;
        join(worker);
    }
    lock_release(&workers.lock);
}
