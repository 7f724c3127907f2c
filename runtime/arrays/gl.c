/* OpenGL's buffers as arrays: shared where the driver can, and else copied through a mapping. */
#include <inttypes.h>

#include "runtime/arrays/array.h"
#include "runtime/arrays/gl_library.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"

static krn_status check_buffer(unsigned buffer, int64_t bytes, krn_error **error)
{
    if (!gl_library_context().context)
        return error_set(error, KRN_ERROR_ARGUMENT, "this thread has no current OpenGL context, of EGL or GLX");
    int64_t size = gl_library_size(buffer);
    if (size < 0)
        return error_set(error, KRN_ERROR_ARGUMENT, "%u is not a buffer of the current OpenGL context", buffer);
    if (size < bytes)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the array takes %" PRId64 " bytes, but OpenGL's buffer %u has %" PRId64, bytes, buffer, size);
    return KRN_OK;
}

krn_array *krn_array_from_gl(krn_device *device, unsigned buffer, krn_type type, int rank, const int64_t *shape,
                             krn_error **error)
{
    krn_array array = {0};
    int64_t size = failure_admits(device, "device", error) ? array_element_size(type, NULL, error) : 0;
    if (!size || layout_make(&array.layout, size, rank, shape, NULL, error) != KRN_OK ||
        check_buffer(buffer, layout_bytes(&array.layout), error) != KRN_OK ||
        !(array.memory = memory_new(device, type, NULL, error)))
        return NULL;
    struct memory *memory = array.memory;
    memory->state = MEMORY_WITH_GL;
    memory->gl_buffer = buffer;
    memory->end = layout_bytes(&array.layout);
    if (memory->end && device->backend->share_gl(memory->device->context, buffer, &memory->allocation)) {
        memory->allocation.kind = ALLOCATION_GL;
    } else if (memory_allocate(memory, memory->device, KRN_MEMORY_DEVICE, memory->end, false, error) != KRN_OK) {
        memory_release(memory);
        return NULL;
    }
    return array_keep(array, error);
}

static krn_status copy(krn_stream *stream, const struct memory *memory, bool acquires, krn_error **error)
{
    void *data = gl_library_map(memory->gl_buffer, memory->end, !acquires);
    if (!data)
        return error_set(error, KRN_ERROR_DEVICE, "OpenGL could not map its buffer %u, which may be mapped already",
                         memory->gl_buffer);
    krn_status status = acquires ? copy_to_device(stream, memory->allocation.buffer, 0, data, memory->end, error)
                                 : copy_to_host(stream, memory->allocation.buffer, 0, data, memory->end, error);
    if (!gl_library_unmap(memory->gl_buffer) && status == KRN_OK)
        return error_set(error, KRN_ERROR_DEVICE, "OpenGL lost the contents of its buffer %u", memory->gl_buffer);
    return status;
}

static krn_status pass(krn_stream *stream, krn_array *array, bool acquires, krn_error **error)
{
    if (!failure_admits(stream, "stream", error) || !failure_admits(array, "array", error) ||
        recording_refuses(stream, "passing a buffer to or from OpenGL", NULL, error))
        return failure_refusal(error);
    struct memory *memory = array->memory;
    const char *problem = !memory->gl_buffer                ? "not an OpenGL buffer"
                          : memory->device != stream->root  ? "that of another krn_device"
                          : !acquires                       ? memory_hindrance(memory)
                          : memory->state != MEMORY_WITH_GL ? "acquired already"
                                                            : NULL;
    if (problem)
        return error_set(error, KRN_ERROR_ARGUMENT, "the array is %s", problem);
    krn_status status = check_buffer(memory->gl_buffer, memory->end, error);
    if (status == KRN_OK && memory->end)
        status = memory->allocation.kind == ALLOCATION_GL
                     ? stream->backend->pass_gl(stream->context, &memory->allocation, acquires, error)
                     : copy(stream, memory, acquires, error);
    if (status == KRN_OK && !acquires)
        tape_note_change(array);
    if (status == KRN_OK)
        memory->state = acquires ? MEMORY_READY : MEMORY_WITH_GL;
    return status;
}

krn_status krn_gl_acquire(krn_stream *stream, krn_array *array, krn_error **error)
{
    return pass(stream, array, true, error);
}

krn_status krn_gl_release(krn_stream *stream, krn_array *array, krn_error **error)
{
    return pass(stream, array, false, error);
}
