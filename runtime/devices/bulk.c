#include "runtime/devices/bulk.h"

#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

enum {
    PART_BYTES = 2 << 20,
    MOST_THREADS = 8,
    LEAST_BYTES = 4 * PART_BYTES, /* for which starting threads pays */
    BYTES_TO_EARN = 128 << 20     /* which lose as much time on one thread as it takes to pin the buffers */
};

struct job {
    krn_device *queue;
    const struct copying *copying;
    atomic_size_t next; /* the offset of the first part that no thread has taken */
};

/* One pinned buffer, and the part of the copy that is on its way through it. */
struct tray {
    char *room;
    void *event; /* NULL while it is empty */
    size_t offset, bytes;
};

struct carrier {
    struct job *job;
    struct thread thread;
    struct tray trays[2];
    krn_error *failure;
};

static void load(struct carrier *carrier, struct tray *tray)
{
    const struct copying *copying = carrier->job->copying;
    const struct backend *backend = carrier->job->queue->backend;
    void *context = carrier->job->queue->context;
    krn_error **failure = &carrier->failure;
    if (copying->from_host) {
        memcpy(tray->room, (const char *)copying->from_host + tray->offset, tray->bytes);
        backend->write(context, copying->to, copying->to_offset + tray->offset, tray->room, tray->bytes, false,
                       failure);
    } else {
        backend->read(context, copying->from, copying->from_offset + tray->offset, tray->room, tray->bytes, false,
                      failure);
    }
    if (!*failure)
        backend->record(context, &tray->event, failure);
}

static void unload(struct carrier *carrier, struct tray *tray)
{
    const krn_device *queue = carrier->job->queue;
    char *host = carrier->job->copying->to_host;
    if (!tray->event)
        return;
    if (!carrier->failure && queue->backend->reach(queue->context, tray->event, NULL, &carrier->failure) == KRN_OK &&
        host)
        memcpy(host + tray->offset, tray->room, tray->bytes);
    queue->backend->forget(queue->context, tray->event);
    tray->event = NULL;
}

static void *carry(void *state)
{
    struct carrier *carrier = state;
    size_t total = carrier->job->copying->bytes;
    for (int turn = 0;; turn ^= 1) {
        struct tray *tray = &carrier->trays[turn];
        unload(carrier, tray);
        if (carrier->failure || (tray->offset = atomic_fetch_add(&carrier->job->next, PART_BYTES)) >= total) {
            unload(carrier, &carrier->trays[!turn]);
            return NULL;
        }
        tray->bytes = total - tray->offset < PART_BYTES ? total - tray->offset : PART_BYTES;
        load(carrier, tray);
    }
}

/* This thread is the first carrier, and does the share of any that cannot be started. */
static krn_status share_out(krn_device *queue, const struct copying *copying, krn_error **error)
{
    const struct bulk *bulk = &queue->root->bulk;
    struct job job = {.queue = queue, .copying = copying};
    struct carrier carriers[MOST_THREADS] = {0};
    size_t count = 0;
    for (; !count || (count < (size_t)bulk->thread_count && count * 2 * PART_BYTES < copying->bytes); count++) {
        char *room = bulk->room.host + count * 2 * PART_BYTES;
        carriers[count] = (struct carrier){.job = &job, .trays = {{.room = room}, {.room = room + PART_BYTES}}};
        if (count && !thread_start(&carriers[count].thread, carry, &carriers[count]))
            break;
    }
    carry(&carriers[0]);
    krn_error *failure = carriers[0].failure;
    for (size_t i = 1; i < count; i++) {
        thread_join(&carriers[i].thread);
        if (failure)
            krn_error_free(carriers[i].failure);
        else
            failure = carriers[i].failure;
    }
    /* A part that has no event may still be on its way through a buffer. */
    if (failure)
        queue->backend->finish(queue->context, NULL);
    return failure_hand_over(failure, error);
}

static bool has_room(krn_device *root, size_t bytes)
{
    struct bulk *bulk = &root->bulk;
    if (bulk->room.host || (bulk->bytes_seen += bytes) < BYTES_TO_EARN)
        return bulk->room.host;
    int cores = system_cores();
    bulk->thread_count = cores < MOST_THREADS ? cores : MOST_THREADS;
    bulk->bytes_seen = 0;
    bulk->room.kind = ALLOCATION_PINNED;
    return device_allocate_as(root, (size_t)bulk->thread_count * 2 * PART_BYTES, 0, &bulk->room, NULL) == KRN_OK;
}

bool bulk_copy(krn_device *queue, const struct copying *copying, krn_status *status, krn_error **error)
{
    const struct backend *backend = queue->backend;
    const void *host = copying->from_host ? copying->from_host : copying->to_host;
    struct bulk *bulk = &queue->root->bulk;
    if (!host || copying->bytes < LEAST_BYTES || queue->description.target.is_cpu ||
        (backend->is_pinned && backend->is_pinned(queue->context, host)) || !lock_try(&bulk->lock))
        return false;
    bool is_taken = has_room(queue->root, copying->bytes);
    if (is_taken)
        *status = share_out(queue, copying, error);
    lock_release(&bulk->lock);
    return is_taken;
}

void bulk_open(krn_device *root)
{
    lock_create(&root->bulk.lock);
}

void bulk_trim(krn_device *root)
{
    struct bulk *bulk = &root->bulk;
    lock_acquire(&bulk->lock);
    if (bulk->room.host)
        root->backend->release(root->context, bulk->room);
    bulk->room = (struct allocation){0};
    lock_release(&bulk->lock);
}

void bulk_close(krn_device *root)
{
    bulk_trim(root);
    lock_destroy(&root->bulk.lock);
}
