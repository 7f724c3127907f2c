/* OpenCL's memory. Every kind is a cl_mem, so launches and copies need not tell them apart. */
#include <inttypes.h>

#include "runtime/arrays/gl_library.h"
#include "runtime/failure.h"
#include "runtime/opencl/context.h"

/* Twice a large page, so that one lies wholly within the buffer wherever that starts. */
enum { LARGE_BUFFER = 4 << 20 };

/* A buffer over SVM shares its storage. */
static cl_int allocate_unified(const struct context *context, size_t bytes, struct allocation *allocation)
{
    const struct opencl_driver *driver = context->driver;
    cl_int result = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    allocation->host = driver->clSVMAlloc(
        context->handle, CL_MEM_READ_WRITE | (context->traits.has_fine_svm ? OPENCL_MEMORY_FINE : 0), bytes, 0);
    if (allocation->host)
        allocation->buffer.object =
            driver->clCreateBuffer(context->handle, CL_MEM_USE_HOST_PTR, bytes, allocation->host, &result);
    if (allocation->host && result != CL_SUCCESS)
        driver->clSVMFree(context->handle, allocation->host);
    return result;
}

/* Drivers pin a buffer that they allocate on the host, and it stays mapped. */
static cl_int allocate_pinned(const struct context *context, size_t bytes, struct allocation *allocation)
{
    const struct opencl_driver *driver = context->driver;
    cl_int result = CL_SUCCESS;
    cl_mem buffer = allocation->buffer.object =
        driver->clCreateBuffer(context->handle, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &result);
    if (result != CL_SUCCESS)
        return result;
    allocation->host = driver->clEnqueueMapBuffer(context->queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                                  0, NULL, NULL, &result);
    if (result != CL_SUCCESS)
        driver->clReleaseMemObject(buffer);
    return result;
}

/* On small pages, a CPU that streams through an array or walks its columns misses the TLB all the time. A mapping tells
 * where the buffer lies at once, so this waits for nothing. A failure costs only speed. */
static void prefer_large_pages(const struct context *context, cl_mem buffer, size_t bytes)
{
    cl_int result = CL_SUCCESS;
    void *host = context->driver->clEnqueueMapBuffer(context->queue, buffer, CL_FALSE, CL_MAP_READ, 0, bytes, 0, NULL,
                                                     NULL, &result);
    if (result != CL_SUCCESS)
        return;
    system_prefer_large_pages(host, bytes);
    context->driver->clEnqueueUnmapMemObject(context->queue, buffer, host, 0, NULL, NULL);
}

krn_status opencl_allocate(void *opened, size_t bytes, struct allocation *allocation, krn_error **error)
{
    const struct context *context = opened;
    cl_int result = CL_SUCCESS;
    /* PoCL would otherwise allocate at the buffer's first use, and abort if that failed. It is the same memory. */
    cl_mem_flags flags = CL_MEM_READ_WRITE | (context->traits.is_cpu ? CL_MEM_ALLOC_HOST_PTR : 0);
    if (allocation->kind == ALLOCATION_DEVICE)
        allocation->buffer.object = context->driver->clCreateBuffer(context->handle, flags, bytes, NULL, &result);
    else
        result =
            (allocation->kind == ALLOCATION_PINNED ? allocate_pinned : allocate_unified)(context, bytes, allocation);
    if (result == CL_SUCCESS && context->traits.is_cpu && allocation->kind == ALLOCATION_DEVICE &&
        bytes >= LARGE_BUFFER)
        prefer_large_pages(context, allocation->buffer.object, bytes);
    /* NVIDIA's driver makes buffers past the limit that it states, so the limit only explains a refusal. */
    if (result == CL_INVALID_BUFFER_SIZE)
        return error_set(error, KRN_ERROR_MEMORY, "the device has no room for %zu bytes: one array may take %" PRIu64,
                         bytes, (uint64_t)context->traits.largest_buffer);
    if (result == CL_OUT_OF_HOST_MEMORY || result == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return error_set(error, KRN_ERROR_MEMORY, "the %s has no room for %zu bytes",
                         result == CL_OUT_OF_HOST_MEMORY ? "host" : "device", bytes);
    return opencl_driver_report(result, "allocate memory", NULL, error);
}

void opencl_release(void *opened, struct allocation allocation)
{
    const struct context *context = opened;
    const struct opencl_driver *driver = context->driver;
    if (allocation.kind == ALLOCATION_PINNED)
        driver->clEnqueueUnmapMemObject(context->queue, allocation.buffer.object, allocation.host, 0, NULL, NULL);
    driver->clReleaseMemObject(allocation.buffer.object);
    if (allocation.kind == ALLOCATION_UNIFIED)
        driver->clSVMFree(context->handle, allocation.host);
}

/* A sub-buffer gives way to its parent, so that a launch can see two of them overlap. */
krn_status opencl_wrap(void *opened, void *foreign, struct allocation *allocation, int64_t *start, int64_t *bytes,
                       krn_error **error)
{
    const struct context *context = opened;
    cl_context home = NULL;
    cl_mem parent = NULL;
    cl_mem_object_type type = 0;
    size_t offset = 0, size = 0;
    const struct {
        cl_mem_info what;
        void *answer;
        size_t size;
    } questions[] = {{CL_MEM_CONTEXT, &home, sizeof home},
                     {CL_MEM_TYPE, &type, sizeof type},
                     {CL_MEM_ASSOCIATED_MEMOBJECT, &parent, sizeof parent},
                     {CL_MEM_OFFSET, &offset, sizeof offset},
                     {CL_MEM_SIZE, &size, sizeof size}};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        cl_int result = context->driver->clGetMemObjectInfo(foreign, questions[i].what, questions[i].size,
                                                            questions[i].answer, NULL);
        if (result != CL_SUCCESS)
            return opencl_driver_report(result, "describe the buffer", NULL, error);
    }
    if (home != context->handle || type != CL_MEM_OBJECT_BUFFER)
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, "open the device with krn_adopt, or use krn_device_context",
                        "the memory is not a buffer of the device's context");
    allocation->buffer.object = parent ? parent : foreign;
    *start = (int64_t)offset;
    *bytes = (int64_t)size;
    return opencl_driver_report(context->driver->clRetainMemObject(allocation->buffer.object), "keep the buffer", NULL,
                                error);
}

/* A driver may hold work back until it is flushed. */
static cl_int flushed(const struct context *context, cl_int result)
{
    return result == CL_SUCCESS ? context->driver->clFlush(context->queue) : result;
}

/* NVIDIA's driver hangs or faults in a fill that reaches 8 GiB into a buffer. So only this much is filled, and the rest
 * is copied from it. */
#define LARGEST_FILL ((size_t)1 << 32)

krn_status opencl_zero(void *opened, union buffer buffer, size_t bytes, bool is_idle, krn_error **error)
{
    (void)is_idle;
    struct context *context = opened;
    const cl_uint zero = 0;
    const struct opencl_driver *driver = context->driver;
    size_t filled = bytes < LARGEST_FILL ? bytes : LARGEST_FILL;
    cl_int result;
    QUEUED(context, result,
           driver->clEnqueueFillBuffer(context->queue, buffer.object, &zero, sizeof zero, 0, filled, 0, NULL, NULL));
    for (size_t done = filled; result == CL_SUCCESS && done < bytes; done += filled) {
        size_t part = bytes - done < filled ? bytes - done : filled;
        QUEUED(context, result,
               driver->clEnqueueCopyBuffer(context->queue, buffer.object, buffer.object, 0, done, part, 0, NULL, NULL));
    }
    return opencl_driver_report(result, "clear memory", NULL, error);
}

krn_status opencl_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes, bool waits,
                        krn_error **error)
{
    struct context *context = opened;
    cl_int result;
    QUEUED(context, result,
           context->driver->clEnqueueWriteBuffer(context->queue, buffer.object, waits, offset, bytes, data, 0, NULL,
                                                 NULL));
    return opencl_driver_report(flushed(context, result), "copy to the device", NULL, error);
}

krn_status opencl_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes, bool waits,
                       krn_error **error)
{
    struct context *context = opened;
    cl_int result;
    QUEUED(
        context, result,
        context->driver->clEnqueueReadBuffer(context->queue, buffer.object, waits, offset, bytes, data, 0, NULL, NULL));
    return opencl_driver_report(flushed(context, result), "copy from the device", remedy_checked, error);
}

krn_status opencl_copy(void *opened, union buffer to, size_t to_offset, union buffer from, size_t from_offset,
                       size_t bytes, krn_error **error)
{
    struct context *context = opened;
    cl_int result;
    QUEUED(context, result,
           context->driver->clEnqueueCopyBuffer(context->queue, from.object, to.object, from_offset, to_offset, bytes,
                                                0, NULL, NULL));
    return opencl_driver_report(flushed(context, result), "copy on the device", NULL, error);
}

krn_status opencl_map(void *opened, union buffer buffer, size_t offset, size_t bytes, bool writes, char **host,
                      krn_error **error)
{
    const struct context *context = opened;
    cl_int result = CL_SUCCESS;
    *host = context->driver->clEnqueueMapBuffer(context->queue, buffer.object, CL_TRUE,
                                                CL_MAP_READ | (writes ? CL_MAP_WRITE : 0), offset, bytes, 0, NULL, NULL,
                                                &result);
    return opencl_driver_report(result, "map the array", NULL, error);
}

krn_status opencl_unmap(void *opened, union buffer buffer, char *host, krn_error **error)
{
    struct context *context = opened;
    cl_int result;
    QUEUED(context, result,
           context->driver->clEnqueueUnmapMemObject(context->queue, buffer.object, host, 0, NULL, NULL));
    return opencl_driver_report(flushed(context, result), "unmap the array", NULL, error);
}

/* ---- OpenGL ---- */

bool opencl_share_gl(void *opened, unsigned name, struct allocation *allocation)
{
    const struct context *context = opened;
    if (context->settings.shares_gl)
        allocation->buffer.object =
            context->driver->clCreateFromGLBuffer(context->handle, CL_MEM_READ_WRITE, name, NULL);
    return allocation->buffer.object != NULL;
}

/* Without cl_khr_gl_event, each side must have finished before the other starts. */
krn_status opencl_pass_gl(void *opened, struct allocation *allocation, bool acquires, krn_error **error)
{
    struct context *context = opened;
    const struct opencl_driver *driver = context->driver;
    if (acquires)
        gl_library_finish();
    cl_int result;
    QUEUED(context, result,
           (acquires ? driver->clEnqueueAcquireGLObjects : driver->clEnqueueReleaseGLObjects)(
               context->queue, 1, &(cl_mem){allocation->buffer.object}, 0, NULL, NULL));
    if (result == CL_SUCCESS && !acquires)
        result = driver->clFinish(context->queue);
    return opencl_driver_report(result, acquires ? "acquire the OpenGL buffer" : "release the OpenGL buffer", NULL,
                                error);
}
