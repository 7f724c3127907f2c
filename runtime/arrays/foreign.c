/* Arrays over memory that the program owns. */
#include <inttypes.h>

#include "runtime/arrays/array.h"
#include "runtime/arrays/record.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"

/* `steps` has the bits of every offset and size that leads to the record. */
static int64_t record_alignment(const struct record *record, size_t steps)
{
    int64_t size = 1;
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        size_t bits = steps | field->offset;
        int64_t own =
            field->record
                ? record_alignment(field->record, field_element_count(field) > 1 ? bits | field->record->size : bits)
                : type_size(type_part(field->type));
        size = own > size && (bits & (size_t)(own - 1)) == 0 ? own : size;
    }
    return size;
}

/* A device faults on a number that is not at a multiple of its size. A record's fields count from its start. */
static int64_t alignment_of(const krn_array *array)
{
    const struct record *record = array->memory->record;
    return record ? record_alignment(record, record->size) : type_size(type_part(array->memory->type));
}

static krn_status borrow(krn_array *array, void *foreign, int64_t offset, krn_error **error)
{
    struct memory *memory = array->memory;
    krn_device *device = memory->device;
    struct span span = layout_span(&array->layout);
    if (!span.bytes)
        return memory_allocate(memory, device, KRN_MEMORY_DEVICE, 0, false, error);
    if (!failure_admits(foreign, "memory", error))
        return failure_refusal(error);
    int64_t start = 0, bytes = -1;
    krn_status status =
        device ? device->backend->wrap(device->context, foreign, &memory->allocation, &start, &bytes, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    memory->allocation.kind = device ? ALLOCATION_FOREIGN : ALLOCATION_NONE;
    memory->host = device ? NULL : foreign;
    array->offset = start + offset;
    /* Where the size is unknown, views may reach only what this array does. */
    memory->start = bytes < 0 ? array->offset + span.start : start;
    memory->end = memory->start + (bytes < 0 ? span.bytes : bytes);
    if (array->offset + span.start < memory->start || array->offset + span.start + span.bytes > memory->end)
        return error_set(error, KRN_ERROR_ARGUMENT, "the array reaches outside the memory, which has %" PRId64 " bytes",
                         bytes);
    uint64_t address = (bytes < 0 ? (uintptr_t)foreign : 0) + (uint64_t)array->offset;
    if (device && (address & (uint64_t)(alignment_of(array) - 1)))
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the memory's first element is not at a multiple of %" PRId64 " bytes", alignment_of(array));
    return KRN_OK;
}

krn_array *krn_array_wrap(krn_device *device, void *memory, int64_t offset, krn_type type, const krn_record *record,
                          int rank, const int64_t *shape, const int64_t *strides, krn_error **error)
{
    krn_array array = {0};
    int64_t size = array_element_size(type, record, error);
    if (!size || layout_make(&array.layout, size, rank, shape, strides, error) != KRN_OK)
        return NULL;
    if (offset <= -LAYOUT_LIMIT / 2 || offset >= LAYOUT_LIMIT / 2) {
        error_set(error, KRN_ERROR_ARGUMENT, "the offset is too large for any memory: %" PRId64, offset);
        return NULL;
    }
    array.memory = memory_new(device, type, record ? &record->layout : NULL, error);
    if (array.memory && borrow(&array, memory, offset, error) == KRN_OK)
        return array_keep(array, error);
    memory_release(array.memory);
    return NULL;
}

void *krn_array_memory(const krn_array *array, int64_t *offset)
{
    if (offset)
        *offset = array ? array->offset : 0;
    if (array) {
        block_note_user(array->memory->block, USER_PROGRAM);
        array->memory->is_blank = false;
    }
    return !array ? NULL : array->memory->host ? array->memory->host : array->memory->allocation.buffer.object;
}
