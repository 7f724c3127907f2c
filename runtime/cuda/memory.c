/* CUDA's memory. */
#include "runtime/cuda/context.h"

static cuda_result allocate(const struct cuda_driver *driver, size_t bytes, struct allocation *allocation)
{
    cuda_address address = 0;
    void *host = NULL;
    cuda_result result =
        allocation->kind == ALLOCATION_PINNED    ? driver->cuMemHostAlloc(&host, bytes, CUDA_HOST_PORTABLE)
        : allocation->kind == ALLOCATION_UNIFIED ? driver->cuMemAllocManaged(&address, bytes, CUDA_ATTACH_GLOBAL)
                                                 : driver->cuMemAlloc_v2(&address, bytes);
    allocation->buffer.bits = address;
    allocation->host = allocation->kind == ALLOCATION_UNIFIED ? allocation->buffer.object : host;
    return result;
}

krn_status cuda_allocate(void *opened, size_t bytes, struct allocation *allocation, krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    BESIDE_CAPTURES(context, IN_CONTEXT(context, result, allocate(context->driver, bytes, allocation)));
    if (result == CUDA_OUT_OF_MEMORY)
        return error_set(error, KRN_ERROR_MEMORY, "the %s has no room for %zu bytes",
                         allocation->kind == ALLOCATION_PINNED ? "host's pinned memory" : "device", bytes);
    return cuda_driver_report(result, "allocate memory", error);
}

/* cuMemFree waits for work on any stream that may use the memory. */
void cuda_release(void *opened, struct allocation allocation)
{
    const struct context *context = opened;
    const struct cuda_driver *driver = context->driver;
    if (allocation.kind == ALLOCATION_GL)
        RELEASE_IN_CONTEXT(context, driver->cuGraphicsUnregisterResource(allocation.resource));
    else if (allocation.kind == ALLOCATION_PINNED)
        RELEASE_IN_CONTEXT(context, driver->cuMemFreeHost(allocation.host));
    else if (allocation.kind != ALLOCATION_FOREIGN)
        RELEASE_IN_CONTEXT(context, driver->cuMemFree_v2(allocation.buffer.bits));
}

/* A kernel that touched a plain host pointer would spoil the context for good, so the driver is asked first. */
krn_status cuda_wrap(void *opened, void *foreign, struct allocation *allocation, int64_t *start, int64_t *bytes,
                     krn_error **error)
{
    const struct context *context = opened;
    const struct cuda_driver *driver = context->driver;
    allocation->buffer.object = foreign;
    *start = 0;
    *bytes = -1;
    int kind = 0, device = context->index;
    cuda_result result;
    IN_CONTEXT(context, result,
               driver->cuPointerGetAttribute(&kind, CUDA_POINTER_MEMORY_TYPE, allocation->buffer.bits));
    if (result == CUDA_OK && kind != CUDA_MEMORY_HOST)
        IN_CONTEXT(context, result,
                   driver->cuPointerGetAttribute(&device, CUDA_POINTER_DEVICE, allocation->buffer.bits));
    if (result == CUDA_INVALID_VALUE)
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, "for host memory, pass a NULL device",
                        "the memory is not a CUDA device's");
    if (result == CUDA_OK && device != context->index)
        return error_set(error, KRN_ERROR_ARGUMENT, "the memory is that of cuda:%d, not of cuda:%d", device,
                         context->index);
    return cuda_driver_report(result, "look up the memory", error);
}

bool cuda_is_pinned(const void *opened, const void *host)
{
    const struct context *context = opened;
    int kind = 0;
    cuda_result result;
    IN_CONTEXT(context, result,
               context->driver->cuPointerGetAttribute(&kind, CUDA_POINTER_MEMORY_TYPE, (uintptr_t)host));
    return result == CUDA_OK && kind == CUDA_MEMORY_HOST;
}

krn_status cuda_zero(void *opened, union buffer buffer, size_t bytes, bool is_idle, krn_error **error)
{
    struct context *context = opened;
    struct work work = {.uses_idle_memory = is_idle};
    cuda_result result = cuda_before_work(context, &work);
    if (result == CUDA_OK)
        result = context->driver->cuMemsetD32Async(buffer.bits, 0, bytes / 4, context->stream);
    return cuda_driver_report(cuda_after_work(context, &work, result), "clear memory", error);
}

/* Even a copy of pageable memory may return before it has ended. */
static cuda_result conclude(const struct context *context, bool waits, cuda_result result)
{
    if (waits && result == CUDA_OK)
        BESIDE_CAPTURES(context, result = context->driver->cuStreamSynchronize(context->stream));
    return result;
}

krn_status cuda_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes, bool waits,
                      krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result,
           conclude(context, waits,
                    context->driver->cuMemcpyHtoDAsync_v2(buffer.bits + offset, data, bytes, context->stream)));
    return cuda_driver_report(result, "copy to the device", error);
}

krn_status cuda_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes, bool waits,
                     krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result,
           conclude(context, waits,
                    context->driver->cuMemcpyDtoHAsync_v2(data, buffer.bits + offset, bytes, context->stream)));
    return cuda_driver_report(result, "copy from the device", error);
}

krn_status cuda_copy(void *opened, union buffer to, size_t to_offset, union buffer from, size_t from_offset,
                     size_t bytes, krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result,
           context->driver->cuMemcpyDtoDAsync_v2(to.bits + to_offset, from.bits + from_offset, bytes, context->stream));
    return cuda_driver_report(result, "copy on the device", error);
}

/* ---- OpenGL ---- */

static cuda_result pass(const struct context *context, struct allocation *allocation, bool acquires)
{
    const struct cuda_driver *driver = context->driver;
    cuda_resource resource = allocation->resource;
    if (!acquires)
        return driver->cuGraphicsUnmapResources(1, &resource, context->stream);
    cuda_result result = driver->cuGraphicsMapResources(1, &resource, context->stream);
    if (result != CUDA_OK)
        return result;
    cuda_address address = 0;
    size_t bytes = 0;
    result = driver->cuGraphicsResourceGetMappedPointer_v2(&address, &bytes, resource);
    if (result == CUDA_OK)
        allocation->buffer.bits = address;
    else
        driver->cuGraphicsUnmapResources(1, &resource, context->stream);
    return result;
}

/* It is acquired once here, so that a launch can be prepared for its address. */
static cuda_result register_buffer(const struct context *context, unsigned name, struct allocation *allocation)
{
    cuda_resource resource = NULL;
    cuda_result result = context->driver->cuGraphicsGLRegisterBuffer(&resource, name, 0);
    if (result != CUDA_OK)
        return result;
    allocation->resource = resource;
    result = pass(context, allocation, true);
    if (result == CUDA_OK)
        result = pass(context, allocation, false);
    if (result != CUDA_OK)
        context->driver->cuGraphicsUnregisterResource(resource);
    return result;
}

/* The driver refuses where another vendor, or another GPU, runs OpenGL. */
bool cuda_share_gl(void *opened, unsigned name, struct allocation *allocation)
{
    struct context *context = opened;
    cuda_result result = CUDA_INVALID_VALUE;
    if (context->driver->cuGraphicsGLRegisterBuffer)
        QUEUED(context, result, register_buffer(context, name, allocation));
    return result == CUDA_OK;
}

krn_status cuda_pass_gl(void *opened, struct allocation *allocation, bool acquires, krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result, pass(context, allocation, acquires));
    return cuda_driver_report(result, acquires ? "acquire the OpenGL buffer" : "release the OpenGL buffer", error);
}
