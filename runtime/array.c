#include "runtime/array.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/device.h"
#include "runtime/failure.h"
#include "runtime/record.h"

/* ---- Memory ---- */

struct memory *memory_retain(struct memory *memory)
{
    references_add(&memory->owners);
    return memory;
}

void memory_release(struct memory *memory)
{
    if (!memory || !references_drop(&memory->owners))
        return;
    device_release(memory->device, memory->buffer);
    krn_close(memory->device);
    free(memory->host);
    arena_free(&memory->arena);
    lock_destroy(&memory->lock);
    free(memory);
}

static krn_status memory_fill(struct memory *memory, const struct record *record, krn_error **error)
{
    jmp_buf escape;
    memory->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    memory->record = record_copy(&memory->arena, record);
    if (memory->device)
        return device_allocate(memory->device, (size_t)memory->bytes, true, &memory->buffer, error);
    memory->host = calloc(memory->bytes ? (size_t)memory->bytes : 1, 1);
    if (!memory->host)
        return error_set(error, KRN_ERROR_MEMORY, "the host has no room for %" PRId64 " bytes", memory->bytes);
    return KRN_OK;
}

static struct memory *memory_new(krn_device *device, krn_type type, const struct record *record, int64_t bytes,
                                 krn_error **error)
{
    struct memory *memory = calloc(1, sizeof *memory);
    if (!memory) {
        error_out_of_memory(error);
        return NULL;
    }
    references_start(&memory->owners);
    lock_create(&memory->lock);
    memory->device = device ? device_retain(device) : NULL;
    memory->type = type;
    memory->bytes = bytes;
    if (memory_fill(memory, record, error) != KRN_OK) {
        memory_release(memory);
        return NULL;
    }
    return memory;
}

/* ---- Making arrays ---- */

/* Takes one reference to the memory, even if it fails. */
static krn_array *array_of(struct memory *memory, int64_t offset, const struct layout *layout, krn_error **error)
{
    krn_array *array = malloc(sizeof *array);
    if (!array) {
        memory_release(memory);
        error_out_of_memory(error);
        return NULL;
    }
    *array = (krn_array){memory, offset, *layout};
    return array;
}

static krn_array *array_new(krn_device *device, krn_type type, const struct record *record, int rank,
                            const int64_t *shape, krn_error **error)
{
    struct layout layout;
    if (layout_make(&layout, record ? (int64_t)record->size : type_size(type), rank, shape, NULL, error) != KRN_OK)
        return NULL;
    struct memory *memory = memory_new(device, type, record, layout_bytes(&layout), error);
    return memory ? array_of(memory, 0, &layout, error) : NULL;
}

krn_array *krn_array_new(krn_device *device, krn_type type, int rank, const int64_t *shape, krn_error **error)
{
    if (error_pending(error))
        return NULL;
    if (krn_type_size(type))
        return array_new(device, type, NULL, rank, shape, error);
    error_at(error, KRN_ERROR_ARGUMENT, NULL, type == KRN_RECORD ? "use krn_array_new_records" : NULL,
             "the array's type, %d, is not the type of a number", (int)type);
    return NULL;
}

krn_array *krn_array_new_records(krn_device *device, const krn_record *record, int rank, const int64_t *shape,
                                 krn_error **error)
{
    if (!failure_admits(record, "record", error))
        return NULL;
    if (record->layout.field_count > 0)
        return array_new(device, KRN_RECORD, &record->layout, rank, shape, error);
    error_set(error, KRN_ERROR_ARGUMENT, "the record has no fields");
    return NULL;
}

krn_array *krn_array_view(const krn_array *array, int64_t offset, int rank, const int64_t *shape,
                          const int64_t *strides, krn_error **error)
{
    struct layout layout;
    if (!failure_admits(array, "array", error) ||
        layout_make(&layout, array->layout.element_size, rank, shape, strides, error) != KRN_OK)
        return NULL;
    struct span span = layout_span(&layout);
    /* An empty view touches no memory, wherever it starts. */
    wide_int first = span.bytes ? array->offset + (wide_int)offset * layout.element_size : 0;
    wide_int lowest = first + span.start;
    if (lowest < 0 || lowest + span.bytes > array->memory->bytes) {
        error_set(error, KRN_ERROR_ARGUMENT, "the view reaches %s of its memory, which has %" PRId64 " elements",
                  lowest < 0 ? "before the start" : "past the end", array->memory->bytes / layout.element_size);
        return NULL;
    }
    return array_of(memory_retain(array->memory), (int64_t)first, &layout, error);
}

void krn_array_free(krn_array *array)
{
    if (array)
        memory_release(array->memory);
    free(array);
}

krn_type krn_array_type(const krn_array *array)
{
    return array ? array->memory->type : TYPE_NONE;
}

int krn_array_rank(const krn_array *array)
{
    return array ? array->layout.rank : 0;
}

const int64_t *krn_array_shape(const krn_array *array)
{
    return array ? array->layout.shape : NULL;
}

const int64_t *krn_array_strides(const krn_array *array)
{
    return array ? array->layout.strides : NULL;
}

/* ---- Copying ---- */

static bool admits_copy(const krn_array *array, const void *data, size_t bytes, krn_error **error)
{
    if (!failure_admits(array, "array", error) || (bytes > 0 && !failure_admits(data, "data", error)))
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
    *copy = malloc((size_t)span.bytes);
    if (!*copy)
        return error_out_of_memory(error);
    return device_read(memory->device, memory->buffer, array->offset + span.start, *copy, span.bytes, error);
}

static krn_status write_elements(const krn_array *array, const void *data, krn_error **error)
{
    const struct memory *memory = array->memory;
    struct layout packed = layout_packed(&array->layout);
    struct span span = layout_span(&array->layout);
    if (!memory->device) {
        layout_copy(memory->host + array->offset, &array->layout, data, &packed);
        return KRN_OK;
    }
    if (layout_is_packed(&array->layout))
        return device_write(memory->device, memory->buffer, array->offset, data, span.bytes, error);
    char *copy = NULL;
    krn_status status = read_span(array, span, &copy, error);
    if (status == KRN_OK) {
        layout_copy(copy - span.start, &array->layout, data, &packed);
        status = device_write(memory->device, memory->buffer, array->offset + span.start, copy, span.bytes, error);
    }
    free(copy);
    return status;
}

krn_status krn_array_write(krn_array *array, const void *data, size_t bytes, krn_error **error)
{
    if (!admits_copy(array, data, bytes, error))
        return failure_refusal(error);
    lock_acquire(&array->memory->lock);
    krn_status status = write_elements(array, data, error);
    lock_release(&array->memory->lock);
    return status;
}

krn_status krn_array_read(const krn_array *array, void *data, size_t bytes, krn_error **error)
{
    if (!admits_copy(array, data, bytes, error))
        return failure_refusal(error);
    const struct memory *memory = array->memory;
    struct layout packed = layout_packed(&array->layout);
    struct span span = layout_span(&array->layout);
    if (!memory->device) {
        layout_copy(data, &packed, memory->host + array->offset, &array->layout);
        return KRN_OK;
    }
    krn_status status = queue_wait(memory->device, error);
    if (status != KRN_OK)
        return status;
    if (layout_is_packed(&array->layout))
        return device_read(memory->device, memory->buffer, array->offset, data, span.bytes, error);
    char *copy = NULL;
    status = read_span(array, span, &copy, error);
    if (status == KRN_OK)
        layout_copy(data, &packed, copy - span.start, &array->layout);
    free(copy);
    return status;
}
