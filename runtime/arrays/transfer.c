/* An array's elements in the host's hands: read, written or mapped. */
#include <stdlib.h>

#include "runtime/arrays/array.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"

static bool admits_copy(const krn_array *array, const void *data, size_t bytes, bool writes, krn_error **error)
{
    if (!array_admits(array, "array", writes, error) || (bytes > 0 && !failure_admits(data, "data", error)))
        return false;
    if (recording_refuses(array->memory->device, writes ? "a write from the host" : "a read to the host", NULL, error))
        return false;
    size_t wanted = (size_t)layout_bytes(&array->layout);
    if (bytes != wanted)
        error_set(error, KRN_ERROR_ARGUMENT, "the array's elements take %zu bytes, but the data has %zu", wanted,
                  bytes);
    return bytes == wanted;
}

/* One transfer of a view's whole span costs less than one for each element. The caller frees `*copy`. */
static krn_status read_span(const krn_array *array, struct span span, char **copy, krn_error **error)
{
    const struct memory *memory = array->memory;
    *copy = malloc(span.bytes ? (size_t)span.bytes : 1);
    if (!*copy)
        return error_out_of_memory(error);
    return copy_to_host(memory->device, memory->allocation.buffer, array->offset + span.start, *copy, span.bytes,
                        error);
}

static krn_status write_elements(const krn_array *array, const void *data, krn_error **error)
{
    const struct memory *memory = array->memory;
    union buffer buffer = memory->allocation.buffer;
    struct layout packed = layout_packed(&array->layout);
    struct span span = layout_span(&array->layout);
    if (memory->host) {
        /* A copy from pinned memory may be under way. A kernel's fault is not this call's to report. */
        krn_status status = !memory->device || queue_drain(memory->device) ? KRN_OK : queue_wait(memory->device, error);
        if (status == KRN_OK)
            layout_copy(memory->host + array->offset, &array->layout, data, &packed);
        return status;
    }
    if (layout_is_packed(&array->layout))
        return copy_to_device(memory->device, buffer, array->offset, data, span.bytes, error);
    char *copy = NULL;
    krn_status status = read_span(array, span, &copy, error);
    if (status == KRN_OK) {
        layout_copy(copy - span.start, &array->layout, data, &packed);
        status = copy_to_device(memory->device, buffer, array->offset + span.start, copy, span.bytes, error);
    }
    free(copy);
    return status;
}

krn_status krn_array_write(krn_array *array, const void *data, size_t bytes, krn_error **error)
{
    if (!admits_copy(array, data, bytes, true, error))
        return failure_refusal(error);
    krn_status status = array->memory->device ? interrupt_await_queue(array->memory->device, error) : KRN_OK;
    if (status == KRN_OK)
        status = tape_before_write(array->memory->device, array, error);
    if (status != KRN_OK)
        return status;
    lock_acquire(&array->memory->lock);
    status = write_elements(array, data, error);
    lock_release(&array->memory->lock);
    return tape_after_work(array->memory->device, status, error);
}

krn_status krn_array_read(const krn_array *array, void *data, size_t bytes, krn_error **error)
{
    if (!admits_copy(array, data, bytes, false, error))
        return failure_refusal(error);
    const struct memory *memory = array->memory;
    struct layout packed = layout_packed(&array->layout);
    struct span span = layout_span(&array->layout);
    krn_status status = memory->device ? queue_wait(memory->device, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    if (memory->host) {
        layout_copy(data, &packed, memory->host + array->offset, &array->layout);
        return KRN_OK;
    }
    if (layout_is_packed(&array->layout))
        return copy_to_host(memory->device, memory->allocation.buffer, array->offset, data, span.bytes, error);
    char *copy = NULL;
    status = read_span(array, span, &copy, error);
    if (status == KRN_OK)
        layout_copy(data, &packed, copy - span.start, &array->layout);
    free(copy);
    return status;
}

/* Returns the first element. */
static char *map(krn_array *array, bool writes, krn_error **error)
{
    struct memory *memory = array->memory;
    krn_device *device = memory->device;
    struct span span = layout_span(&array->layout);
    struct mapping mapping = {.start = array->offset + span.start, .bytes = span.bytes, .writes = writes};
    if (!device || memory->host || (memory->allocation.kind == ALLOCATION_UNIFIED && !device->backend->map))
        return (memory->host ? memory->host : memory->allocation.host) + array->offset;
    mapping.is_copy = !device->backend->map || !span.bytes;
    krn_status status = mapping.is_copy
                            ? read_span(array, span, &mapping.host, error)
                            : device->backend->map(device->context, memory->allocation.buffer, (size_t)mapping.start,
                                                   (size_t)span.bytes, writes, &mapping.host, error);
    if (status != KRN_OK) {
        free(mapping.is_copy ? mapping.host : NULL);
        return NULL;
    }
    memory->mapping = mapping;
    return mapping.host - span.start;
}

void *krn_array_map(krn_array *array, krn_access access, krn_error **error)
{
    if (!array_admits(array, "array", access == KRN_READ_WRITE, error) ||
        recording_refuses(array->memory->device, "mapping an array", NULL, error))
        return NULL;
    if (access != KRN_READ && access != KRN_READ_WRITE) {
        error_set(error, KRN_ERROR_ARGUMENT, "the access is KRN_READ or KRN_READ_WRITE, not %d", (int)access);
        return NULL;
    }
    if (array->memory->device && queue_wait(array->memory->device, error) != KRN_OK)
        return NULL;
    char *first = map(array, access == KRN_READ_WRITE, error);
    if (first)
        array->memory->state = MEMORY_MAPPED;
    if (first && access == KRN_READ_WRITE)
        tape_note_change(array);
    return first;
}

krn_status krn_array_unmap(krn_array *array, krn_error **error)
{
    if (!failure_admits(array, "array", error))
        return failure_refusal(error);
    if (array->memory->state != MEMORY_MAPPED)
        return error_set(error, KRN_ERROR_ARGUMENT, "the array is not mapped");
    return memory_unmap(array->memory, error);
}
