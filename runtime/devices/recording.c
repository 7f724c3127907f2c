#include "runtime/devices/recording.h"

#include "runtime/devices/device.h"

void recording_begin(krn_device *root, struct recording *recording, krn_graph *graph)
{
    struct recordings *all = &root->recordings;
    lock_acquire(&all->lock);
    *recording = (struct recording){all->first, thread_identity(), graph};
    all->first = recording;
    lock_release(&all->lock);
}

void recording_end(krn_device *root, struct recording *recording)
{
    struct recordings *all = &root->recordings;
    lock_acquire(&all->lock);
    if (all->first == recording)
        all->first = recording->next;
    for (struct recording *other = all->first; other; other = other->next)
        other->next = other->next == recording ? recording->next : other->next;
    lock_release(&all->lock);
}

krn_graph *recording_graph(const krn_device *queue)
{
    struct recordings *all = &queue->root->recordings;
    if (!atomic_load_explicit(&all->first, memory_order_relaxed))
        return NULL;
    lock_acquire(&all->lock);
    const struct recording *own = all->first;
    while (own && own->thread != thread_identity())
        own = own->next;
    krn_graph *graph = own ? own->graph : NULL;
    lock_release(&all->lock);
    return graph;
}

static krn_status refuse(const char *what, const char *hint, krn_error **error)
{
    return error_at(
        error, KRN_ERROR_ARGUMENT, NULL,
        hint ? hint : "nothing runs while a graph is recorded: do this before, or after the graph has been started",
        "%s cannot be recorded in a graph", what);
}

bool recording_refuses(const krn_device *queue, const char *what, const char *hint, krn_error **error)
{
    return queue && recording_graph(queue) && refuse(what, hint, error) != KRN_OK;
}

krn_status recording_check_wait(const krn_device *queue, const char *what, const char *hint, krn_error **error)
{
    bool is_captured;
    krn_status status = device_ask_if_captured(queue, &is_captured, error);
    return status == KRN_OK && (is_captured || recording_graph(queue)) ? refuse(what, hint, error) : status;
}
