/* Orders a device's own queue, the root, with its streams.
 *
 * CUDA does that by itself only between the legacy default stream and a blocking one. The program's streams may be
 * non-blocking, and an adopted root may be any stream. So each queue has a "mark", an event after its latest work:
 *
 *     before work on a stream:   the stream waits for the root's mark
 *     before work on the root:   the root waits for each stream's mark
 *
 * Nothing here makes the host wait, and no stream waits for another unless the root has work between theirs.
 *
 * The root's mark is recorded only when a stream needs it, so a device with no streams makes no call for it. A
 * stream's is recorded straight after each piece of work, since the program may destroy its stream at any time. The
 * mark outlives the stream, so closing one need not wait. */
#include <stdlib.h>

#include "runtime/cuda/context.h"

struct mark {
    struct mark *next;
    cuda_event event;
    cuda_stream stream; /* of its latest owner; only compared, since it may be gone */
    bool is_owned;      /* by an open stream */
    bool is_due;        /* the root has not waited for it */
};

static bool is_legacy(const struct context *context)
{
    return (uintptr_t)context->stream <= CUDA_STREAM_LEGACY;
}

/* This handle names another stream on each thread, so each piece of work waits for the mark of the one before. */
static bool is_per_thread(const struct context *context)
{
    return (uintptr_t)context->stream == CUDA_STREAM_PER_THREAD;
}

/* While the program captures a graph, its stream runs nothing, and an event from outside would spoil the graph. */
static cuda_result ask_if_captured(const struct context *context, bool *is_captured)
{
    unsigned status = 0;
    cuda_result result = is_legacy(context) ? CUDA_OK : context->driver->cuStreamIsCapturing(context->stream, &status);
    *is_captured = status != 0;
    return result;
}

/* ---- With the lock held ---- */

static cuda_result follow_streams(const struct context *root)
{
    struct order *order = root->order;
    for (struct mark *mark = order->marks; mark; mark = mark->next) {
        cuda_result result = mark->is_due ? root->driver->cuStreamWaitEvent(root->stream, mark->event, 0) : CUDA_OK;
        if (result != CUDA_OK)
            return result;
        mark->is_due = false;
    }
    order->has_due_marks = false;
    return CUDA_OK;
}

static cuda_result mark_root(const struct context *root)
{
    struct order *order = root->order;
    cuda_result result = CUDA_OK;
    if (!order->root_mark)
        result = root->driver->cuEventCreate(&order->root_mark, CUDA_EVENT_UNTIMED);
    if (result == CUDA_OK)
        result = root->driver->cuEventRecord(order->root_mark, root->stream);
    order->root_marks += result == CUDA_OK;
    return result;
}

/* An event on the legacy stream holds all blocking streams up, so it is recorded only after krn's own work, and before
 * any of krn's streams gets more. On another root it costs no overlap, and takes in the program's own work too. */
static cuda_result follow_root(struct context *stream)
{
    struct order *order = stream->order;
    const struct context *root = order->root;
    bool is_stale = atomic_exchange(&order->root_has_worked, false) || !is_legacy(root);
    cuda_result result = is_stale && !is_per_thread(root) ? mark_root(root) : CUDA_OK;
    if (result != CUDA_OK)
        order->root_has_worked = true;
    else if (stream->root_marks_seen != order->root_marks)
        result = stream->driver->cuStreamWaitEvent(stream->stream, order->root_mark, 0);
    if (result == CUDA_OK)
        stream->root_marks_seen = order->root_marks;
    return result;
}

static cuda_result mark_stream(const struct context *stream)
{
    cuda_result result = stream->driver->cuEventRecord(stream->mark->event, stream->stream);
    if (result == CUDA_OK)
        stream->order->has_due_marks = stream->mark->is_due = true;
    return result;
}

/* A program may adopt one stream afresh for each launch, so marks are used again. `*found` stays NULL if all are busy.
 */
static cuda_result find_mark(const struct context *stream, bool is_captured, struct mark **found)
{
    for (struct mark *mark = stream->order->marks; mark; mark = mark->next) {
        if (!mark->is_owned && (!mark->is_due || (mark->stream == stream->stream && !is_per_thread(stream)))) {
            *found = mark;
            /* This wait is free, unless the handle has passed to a new stream while the old one still has work. */
            return mark->is_due && !is_captured ? stream->driver->cuStreamWaitEvent(stream->stream, mark->event, 0)
                                                : CUDA_OK;
        }
    }
    for (struct mark *mark = stream->order->marks; mark && !is_captured; mark = mark->next) {
        cuda_result result = mark->is_owned ? CUDA_NOT_READY : stream->driver->cuEventQuery(mark->event);
        if (result != CUDA_NOT_READY) {
            *found = mark;
            return result;
        }
    }
    return CUDA_OK;
}

static cuda_result add_mark(const struct context *stream, struct mark **added)
{
    struct mark *mark = calloc(1, sizeof *mark);
    cuda_result result = mark ? stream->driver->cuEventCreate(&mark->event, CUDA_EVENT_UNTIMED) : CUDA_OUT_OF_MEMORY;
    if (result != CUDA_OK) {
        free(mark);
        return result;
    }
    mark->next = stream->order->marks;
    *added = stream->order->marks = mark;
    return CUDA_OK;
}

static cuda_result take_mark(struct context *stream, bool is_captured)
{
    struct mark *mark = NULL;
    cuda_result result = find_mark(stream, is_captured, &mark);
    if (result == CUDA_OK && !mark)
        result = add_mark(stream, &mark);
    if (result != CUDA_OK)
        return result;
    stream->mark = mark;
    mark->stream = stream->stream;
    mark->is_owned = true;
    /* What the program has queued so far comes before the root's next work. */
    return is_captured ? CUDA_OK : mark_stream(stream);
}

/* ---- Opening and closing ---- */

void cuda_order_start(struct context *context, struct context *root)
{
    context->order = &root->shared_order;
    lock_create(&context->turn);
    if (context != root)
        return;
    context->order->root = root;
    context->order->root_has_worked = true;
    lock_create(&context->order->lock);
}

cuda_result cuda_order_add(struct context *stream)
{
    /* krn's own streams are blocking ones, which the legacy stream waits for. */
    if (stream->owns_stream && is_legacy(stream->order->root))
        return CUDA_OK;
    bool is_captured = false;
    cuda_result result = ask_if_captured(stream, &is_captured);
    lock_acquire(&stream->order->lock);
    if (result == CUDA_OK)
        result = take_mark(stream, is_captured);
    lock_release(&stream->order->lock);
    return result;
}

void cuda_order_end(struct context *context)
{
    struct order *order = context->order;
    lock_destroy(&context->turn);
    if (context != order->root) {
        lock_acquire(&order->lock);
        if (context->mark)
            context->mark->is_owned = false;
        lock_release(&order->lock);
        return;
    }
    if (order->root_mark)
        RELEASE_IN_CONTEXT(context, context->driver->cuEventDestroy_v2(order->root_mark));
    for (struct mark *mark = order->marks, *next; mark; mark = next) {
        next = mark->next;
        RELEASE_IN_CONTEXT(context, context->driver->cuEventDestroy_v2(mark->event));
        free(mark);
    }
    lock_destroy(&order->lock);
}

/* ---- Around each piece of work ---- */

static cuda_result follow_others(struct context *context, bool uses_idle_memory)
{
    struct order *order = context->order;
    bool is_root = context == order->root;
    cuda_result result = CUDA_OK;
    if (is_root && !is_per_thread(context) && (uses_idle_memory || !order->has_due_marks))
        return result;
    lock_acquire(&order->lock);
    cuda_event own = is_root ? order->root_mark : context->mark ? context->mark->event : NULL;
    if (own && is_per_thread(context))
        result = context->driver->cuStreamWaitEvent(context->stream, own, 0);
    if (result == CUDA_OK)
        result = is_root ? follow_streams(context) : follow_root(context);
    lock_release(&order->lock);
    return result;
}

cuda_result cuda_before_work(struct context *context, struct work *work)
{
    cuda_result result = enter(context, &work->pushed);
    if (is_per_thread(context))
        lock_acquire(&context->turn);
    if (result == CUDA_OK)
        result = ask_if_captured(context, &work->is_captured);
    if (result == CUDA_OK && !work->is_captured)
        result = follow_others(context, work->uses_idle_memory);
    work->has_begun = result == CUDA_OK;
    return result;
}

static cuda_result leave_mark(const struct context *context)
{
    struct order *order = context->order;
    bool is_root = context == order->root;
    if (is_root)
        atomic_store_explicit(&order->root_has_worked, true, memory_order_release);
    if (is_root ? !is_per_thread(context) : !context->mark)
        return CUDA_OK;
    lock_acquire(&order->lock);
    cuda_result result = is_root ? mark_root(context) : mark_stream(context);
    lock_release(&order->lock);
    /* The work cannot be taken back, so where it has no mark, it must be over. */
    return result == CUDA_OK ? result : context->driver->cuStreamSynchronize(context->stream);
}

cuda_result cuda_after_work(struct context *context, const struct work *work, cuda_result result)
{
    cuda_result marked = work->has_begun && !work->is_captured ? leave_mark(context) : CUDA_OK;
    if (is_per_thread(context))
        lock_release(&context->turn);
    leave(context, work->pushed);
    return result == CUDA_OK ? marked : result;
}
