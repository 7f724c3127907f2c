/* The mock driver's queued work. It runs nothing until the host waits, then only what that wait covers, and that
 * with the latest first, as far as CUDA's rules allow:
 *
 *   - work on one stream runs in order;
 *   - work on the legacy stream is in order with that on every blocking stream;
 *   - a stream's wait for an event comes after the event's latest record at the time of the call. */
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/mock_cuda.h"

enum { MOST_WORK = 4096 };

/* A piece of work is known by its place here, from 1. */
static struct mock_work pieces[MOST_WORK + 1];

static void perform(const struct mock_work *work)
{
    if (work->from)
        memcpy(work->to, work->from, work->bytes);
    else if (work->bytes)
        memset(work->to, 0, work->bytes);
    else if (work->function && mock_cuda.kernel)
        mock_cuda.kernel(work->to);
}

int mock_work_add(struct mock_work work)
{
    if (!mock_cuda.defers) {
        perform(&work);
        return 0;
    }
    if (mock_cuda.work_count == MOST_WORK)
        abort();
    pieces[++mock_cuda.work_count] = work;
    return mock_cuda.work_count;
}

static bool must_follow(const struct mock_work *later, int earlier)
{
    struct mock_queue one = later->queue, other = pieces[earlier].queue;
    return later->awaited == earlier || one.number == other.number ||
           (one.is_blocking && other.is_blocking && (!one.number || !other.number));
}

bool mock_work_is_done(int piece)
{
    return !piece || pieces[piece].is_done;
}

void mock_work_run(int piece)
{
    if (mock_work_is_done(piece))
        return;
    for (int earlier = piece - 1; earlier > 0; earlier--)
        if (must_follow(&pieces[piece], earlier))
            mock_work_run(earlier);
    perform(&pieces[piece]);
    pieces[piece].is_done = true;
}

void mock_work_finish(const struct mock_queue *queue)
{
    for (int piece = mock_cuda.work_count; piece > 0; piece--)
        if (!queue || pieces[piece].queue.number == queue->number)
            mock_work_run(piece);
}

void mock_work_forbid(const void *object)
{
    for (int piece = mock_cuda.work_count; piece > 0; piece--) {
        struct mock_work *work = &pieces[piece];
        if (!work->is_done && (work->to == object || work->from == object || work->function == object)) {
            mock_cuda.misuses++;
            *work = (struct mock_work){.queue = work->queue};
        }
    }
}
