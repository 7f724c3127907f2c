#include "runtime/devices/copy.h"

#include "runtime/devices/device.h"

static krn_status send(krn_device *queue, const struct copying *copying, bool waits, krn_error **error)
{
    const struct backend *backend = queue->backend;
    krn_status status = KRN_OK;
    if (waits && bulk_copy(queue, copying, &status, error))
        return status;
    if (copying->from_host)
        return backend->write(queue->context, copying->to, copying->to_offset, copying->from_host, copying->bytes,
                              waits, error);
    if (copying->to_host)
        return backend->read(queue->context, copying->from, copying->from_offset, copying->to_host, copying->bytes,
                             waits, error);
    return backend->copy(queue->context, copying->to, copying->to_offset, copying->from, copying->from_offset,
                         copying->bytes, error);
}

krn_status copy_start(krn_device *queue, const struct copying *copying, bool waits, krn_error **error)
{
    if (!copying->bytes)
        return KRN_OK;
    if (!copying->from_host && !copying->from.bits)
        return copy_zeroes(queue, copying->to, copying->bytes, false, error);
    struct timing timing = profiler_begin(queue, false);
    krn_status status = send(queue, copying, waits, error);
    profiler_end_copy(queue, &timing, status,
                      copying->from_host ? "copy to the device"
                      : copying->to_host ? "copy to the host"
                                         : "copy on the device",
                      copying->bytes);
    return status;
}

krn_status copy_to_device(krn_device *queue, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                          krn_error **error)
{
    struct copying copying = {.to = buffer, .to_offset = (size_t)offset, .from_host = data, .bytes = (size_t)bytes};
    return copy_start(queue, &copying, true, error);
}

krn_status copy_to_host(krn_device *queue, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                        krn_error **error)
{
    struct copying copying = {.to_host = data, .from = buffer, .from_offset = (size_t)offset, .bytes = (size_t)bytes};
    return copy_start(queue, &copying, true, error);
}

krn_status copy_zeroes(krn_device *queue, union buffer buffer, size_t bytes, bool is_idle, krn_error **error)
{
    struct timing timing = profiler_begin(queue, false);
    krn_status status = queue->backend->zero(queue->context, buffer, bytes, is_idle, error);
    profiler_end_copy(queue, &timing, status, "zero a new array", bytes);
    return status;
}
