/* Streams, and the events that order them. */
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

struct krn_event {
    krn_device *root;
    void *handle;
};

static krn_stream *stream_new(krn_device *device, void *const *queue, krn_error **error)
{
    void *context = NULL;
    if (!failure_admits(device, "device", error) ||
        device->backend->open_stream(device->root->context, queue, &context, error) != KRN_OK)
        return NULL;
    return device_new_stream(device->root, context, error);
}

krn_stream *krn_stream_new(krn_device *device, krn_error **error)
{
    return stream_new(device, NULL, error);
}

krn_stream *krn_stream_adopt(krn_device *device, void *queue, krn_error **error)
{
    return stream_new(device, &queue, error);
}

static const char events_hint[] = "a graph's work runs in the order of its recording, so it needs no events";

krn_event *krn_event_record(krn_stream *stream, krn_error **error)
{
    if (!failure_admits(stream, "stream", error) || recording_refuses(stream, "an event", events_hint, error))
        return NULL;
    krn_event *event = malloc(sizeof *event);
    if (!event) {
        error_out_of_memory(error);
        return NULL;
    }
    if (stream->backend->record(stream->context, &event->handle, error) != KRN_OK) {
        free(event);
        return NULL;
    }
    event->root = device_retain(stream->root);
    return event;
}

krn_status krn_stream_wait_for(krn_stream *stream, const krn_event *event, krn_error **error)
{
    if (!failure_admits(stream, "stream", error) || !failure_admits(event, "event", error) ||
        recording_refuses(stream, "a wait for an event", events_hint, error))
        return failure_refusal(error);
    if (event->root != stream->root)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the event is that of another krn_device (%s) than the stream's (%s)", event->root->id,
                         stream->id);
    return stream->backend->follow(stream->context, event->handle, error);
}

krn_status krn_event_wait(const krn_event *event, krn_error **error)
{
    if (!failure_admits(event, "event", error))
        return failure_refusal(error);
    krn_status status = interrupt_await_event(event->root, event->handle, error);
    return status == KRN_OK ? event->root->backend->reach(event->root->context, event->handle, NULL, error) : status;
}

int krn_event_is_reached(const krn_event *event, krn_error **error)
{
    bool reached = false;
    return failure_admits(event, "event", error) &&
           event->root->backend->reach(event->root->context, event->handle, &reached, error) == KRN_OK && reached;
}

double krn_event_seconds(const krn_event *start, const krn_event *end, krn_error **error)
{
    if (krn_event_wait(start, error) != KRN_OK || krn_event_wait(end, error) != KRN_OK)
        return 0;
    const krn_device *root = start->root;
    double seconds = 0;
    if (end->root != root)
        error_set(error, KRN_ERROR_ARGUMENT, "the events are those of two devices");
    else if (root->backend->measure(root->context, start->handle, end->handle, &seconds, error) != KRN_OK)
        return 0;
    return seconds;
}

void krn_event_free(krn_event *event)
{
    if (!event)
        return;
    event->root->backend->forget(event->root->context, event->handle);
    krn_close(event->root);
    free(event);
}
