#include "runtime/arrays/array.h"

#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/graphs/record.h"

krn_array *array_keep(krn_array array, krn_error **error)
{
    krn_array *kept = malloc(sizeof *kept);
    if (!kept) {
        memory_release(array.memory);
        error_out_of_memory(error);
        return NULL;
    }
    *kept = array;
    return kept;
}

int64_t array_element_size(krn_type type, const krn_record *record, krn_error **error)
{
    if (error_pending(error) || (type == KRN_RECORD && !failure_admits(record, "record", error)))
        return 0;
    if (type == KRN_RECORD && !record->layout.field_count)
        error_set(error, KRN_ERROR_ARGUMENT, "the record has no fields");
    else if (type == KRN_RECORD)
        return (int64_t)record->layout.size;
    else if (!krn_type_size(type))
        error_set(error, KRN_ERROR_ARGUMENT, "the array's type, %d, is not the type of a number", (int)type);
    else if (record)
        error_set(error, KRN_ERROR_ARGUMENT, "a record is given, but the array's type is not KRN_RECORD");
    else
        return type_size(type);
    return 0;
}

static krn_array *array_new(krn_device *device, krn_memory kind, krn_type type, const struct record *record, int rank,
                            const int64_t *shape, bool zeroed, krn_error **error)
{
    krn_array array = {0};
    if (layout_make(&array.layout, record ? (int64_t)record->size : type_size(type), rank, shape, NULL, error) !=
        KRN_OK)
        return NULL;
    int64_t bytes = layout_bytes(&array.layout);
    krn_graph *graph = device && kind == KRN_MEMORY_DEVICE ? recording_graph(device) : NULL;
    bool is_reused = graph && (array.memory = graph_reuse_memory(graph, type, record, bytes));
    if (!is_reused && !(array.memory = memory_new(device, type, record, error)))
        return NULL;
    array.memory->is_blank = kind == KRN_MEMORY_DEVICE && !graph && tape_recording(device);
    if (!layout_bytes(&array.layout))
        tape_note_empty(device);
    /* A recorded array can be read before the graph has written it. */
    if ((is_reused || memory_allocate(array.memory, device, kind, bytes, zeroed || graph, error) == KRN_OK) &&
        (!graph || graph_add_array(graph, &array, zeroed, error) == KRN_OK))
        return array_keep(array, error);
    memory_release(array.memory);
    return NULL;
}

krn_array *array_new_like(krn_device *device, const krn_array *model, krn_type type, int rank, const int64_t *shape,
                          krn_error **error)
{
    return array_new(device, KRN_MEMORY_DEVICE, type, type == KRN_RECORD ? model->memory->record : NULL, rank, shape,
                     false, error);
}

krn_array *krn_array_new_in(krn_device *device, krn_memory memory, krn_type type, const krn_record *record, int rank,
                            const int64_t *shape, krn_error **error)
{
    if (!array_element_size(type, record, error) ||
        (memory != KRN_MEMORY_DEVICE && !failure_admits(device, "device", error)))
        return NULL;
    if (memory == KRN_MEMORY_DEVICE || memory == KRN_MEMORY_PINNED || memory == KRN_MEMORY_UNIFIED)
        return array_new(device, memory, type, record ? &record->layout : NULL, rank, shape, true, error);
    error_set(error, KRN_ERROR_ARGUMENT, "%d is not a kind of memory", (int)memory);
    return NULL;
}

krn_array *krn_array_new(krn_device *device, krn_type type, int rank, const int64_t *shape, krn_error **error)
{
    if (type != KRN_RECORD || error_pending(error))
        return krn_array_new_in(device, KRN_MEMORY_DEVICE, type, NULL, rank, shape, error);
    error_at(error, KRN_ERROR_ARGUMENT, NULL, "use krn_array_new_records",
             "the array's type, %d, is not the type of a number", (int)type);
    return NULL;
}

krn_array *krn_array_new_records(krn_device *device, const krn_record *record, int rank, const int64_t *shape,
                                 krn_error **error)
{
    return krn_array_new_in(device, KRN_MEMORY_DEVICE, KRN_RECORD, record, rank, shape, error);
}

void krn_array_free(krn_array *array)
{
    if (array)
        memory_release(array->memory);
    free(array);
}

/* A program that checks for errors once still uses what it reads of a NULL array. So the type has a name and a size,
 * and the extents can be indexed. */
static const int64_t no_extents[KRN_MAX_RANK];

krn_type krn_array_type(const krn_array *array)
{
    return array ? array->memory->type : KRN_UINT8;
}

int krn_array_rank(const krn_array *array)
{
    return array ? array->layout.rank : 0;
}

const int64_t *krn_array_shape(const krn_array *array)
{
    return array ? array->layout.shape : no_extents;
}

const int64_t *krn_array_strides(const krn_array *array)
{
    return array ? array->layout.strides : no_extents;
}

const char *array_protection(const krn_array *array)
{
    for (int axis = 0; axis < array->layout.rank; axis++)
        if (array->layout.shape[axis] > 1 && !array->layout.strides[axis] && layout_bytes(&array->layout))
            return "a broadcast view, whose elements repeat";
    return array->read_only ? "read-only" : NULL;
}

bool array_admits(const krn_array *array, const char *what, bool writes, krn_error **error)
{
    if (!failure_admits(array, what, error))
        return false;
    const char *problem = writes && array_protection(array) ? array_protection(array) : memory_hindrance(array->memory);
    if (problem)
        error_set(error, KRN_ERROR_ARGUMENT, "the %s is %s", what, problem);
    return !problem;
}

/* Where its lowest byte lies among those of its kind: an address, or a place in one of OpenCL's buffers. */
static uint64_t locate(const krn_array *array, uint64_t *buffer)
{
    const struct memory *memory = array->memory;
    bool by_address = memory->host || memory->device->backend == &cuda_backend;
    uint64_t base = memory->host ? (uintptr_t)memory->host : memory->allocation.buffer.bits;
    *buffer = by_address ? 0 : base;
    return (by_address ? base : 0) + (uint64_t)(array->offset + layout_span(&array->layout).start);
}

bool arrays_overlap(const krn_array *one, const krn_array *other)
{
    uint64_t buffer, other_buffer, start = locate(one, &buffer), other_start = locate(other, &other_buffer);
    uint64_t bytes = (uint64_t)layout_span(&one->layout).bytes,
             other_bytes = (uint64_t)layout_span(&other->layout).bytes;
    return bytes && other_bytes && buffer == other_buffer && start < other_start + other_bytes &&
           other_start < start + bytes;
}

bool views_are_same(const krn_array *one, const krn_array *other)
{
    return one->memory == other->memory && one->offset == other->offset &&
           layouts_lie_alike(&one->layout, &other->layout);
}

bool array_is_within(const krn_array *part, const krn_array *whole, int64_t *distance)
{
    uint64_t buffer, start = locate(part, &buffer), whole_start = locate(whole, &buffer);
    struct span own = layout_span(&part->layout), other = layout_span(&whole->layout);
    *distance = (int64_t)(start - whole_start) - own.start + other.start;
    return arrays_overlap(part, whole) && start >= whole_start &&
           start + (uint64_t)own.bytes <= whole_start + (uint64_t)other.bytes;
}

struct copying array_copying(const krn_array *to, const krn_array *from)
{
    const struct memory *target = to->memory, *source = from ? from->memory : NULL;
    size_t bytes = (size_t)layout_bytes(&to->layout);
    if (!source)
        return (struct copying){.to = target->allocation.buffer, .bytes = device_padded(bytes)};
    return (struct copying){.to_host = target->host ? target->host + to->offset : NULL,
                            .from_host = source->host ? source->host + from->offset : NULL,
                            .to = target->allocation.buffer,
                            .from = source->allocation.buffer,
                            .to_offset = (size_t)to->offset,
                            .from_offset = (size_t)from->offset,
                            .bytes = bytes};
}
