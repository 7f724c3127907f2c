#include "runtime/arrays/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"

struct memory *memory_retain(struct memory *memory)
{
    references_add(&memory->owners);
    return memory;
}

/* A program that lends memory with no way to be told waits for the work itself. */
static bool must_be_idle(const struct memory *memory)
{
    switch (memory->allocation.kind) {
    case ALLOCATION_NONE:
    case ALLOCATION_DEVICE:
        break;
    case ALLOCATION_PINNED:
    case ALLOCATION_UNIFIED:
    case ALLOCATION_GL:
        return true;
    case ALLOCATION_FOREIGN:
        return memory->give_back != NULL;
    }
    return false;
}

static void release_allocation(struct memory *memory)
{
    krn_device *device = memory->device;
    struct allocation *allocation = &memory->allocation;
    if (memory->state == MEMORY_MAPPED)
        memory_unmap(memory, NULL);
    if (allocation->kind == ALLOCATION_GL && memory->state != MEMORY_WITH_GL)
        device->backend->pass_gl(device->context, allocation, false, NULL);
    if (must_be_idle(memory))
        queue_drain(device);
    if (allocation->kind != ALLOCATION_NONE)
        device->backend->release(device->context, *allocation);
    free(memory->block);
}

static void memory_free(krn_device *root, void *object)
{
    struct memory *memory = object;
    release_allocation(memory);
    krn_close(root);
    if (memory->give_back)
        memory->give_back(memory->owner);
    arena_free(&memory->arena);
    lock_destroy(&memory->lock);
    free(memory);
}

void memory_release(struct memory *memory)
{
    if (!memory || !references_drop(&memory->owners))
        return;
    if (memory->block && memory->state != MEMORY_MAPPED && pool_keep(memory->device, memory->block)) {
        memory->block = NULL;
        memory->allocation.kind = ALLOCATION_NONE;
    }
    bool waits = must_be_idle(memory) ||
                 (memory->allocation.kind == ALLOCATION_DEVICE && memory->device->backend->release_waits);
    if (!waits || !interrupt_postpones(memory->device, memory_free, memory))
        memory_free(memory->device, memory);
}

static bool keep_record(struct memory *memory, const struct record *record)
{
    jmp_buf escape;
    memory->arena.escape = &escape;
    if (setjmp(escape))
        return false;
    memory->record = record_copy(&memory->arena, record);
    return true;
}

struct memory *memory_new(krn_device *device, krn_type type, const struct record *record, krn_error **error)
{
    struct memory *memory = calloc(1, sizeof *memory);
    if (memory) {
        references_start(&memory->owners);
        lock_create(&memory->lock);
        memory->device = device ? device_retain(device->root) : NULL;
        memory->type = type;
    }
    if (memory && keep_record(memory, record))
        return memory;
    memory_release(memory);
    error_out_of_memory(error);
    return NULL;
}

krn_status memory_allocate(struct memory *memory, krn_device *queue, krn_memory kind, int64_t bytes, bool zeroed,
                           krn_error **error)
{
    memory->end = bytes;
    if (!memory->device) {
        memory->owner = memory->host = calloc(bytes ? (size_t)bytes : 1, 1);
        memory->give_back = free;
        return memory->host ? KRN_OK
                            : error_set(error, KRN_ERROR_MEMORY, "the host has no room for %" PRId64 " bytes", bytes);
    }
    if (kind == KRN_MEMORY_DEVICE) {
        krn_error *failure = NULL;
        if ((memory->block = pool_take(queue, (size_t)bytes, zeroed, &failure)))
            memory->allocation = (struct allocation){.kind = ALLOCATION_DEVICE, .buffer = memory->block->buffer};
        return failure_hand_over(failure, error);
    }
    if (kind == KRN_MEMORY_UNIFIED && !memory->device->description.has_unified_memory)
        return error_set(error, KRN_ERROR_UNSUPPORTED, "%s has no unified memory", memory->device->description.name);
    /* OpenCL pins memory by mapping it, which waits for the queue. */
    bool waits = kind == KRN_MEMORY_PINNED && memory->device->description.target.language == LANGUAGE_OPENCL;
    krn_status status = waits ? interrupt_await_queue(memory->device, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    memory->allocation.kind = kind == KRN_MEMORY_PINNED ? ALLOCATION_PINNED : ALLOCATION_UNIFIED;
    size_t padded = device_padded((size_t)bytes);
    status = device_allocate_as(memory->device, padded, zeroed ? padded : 0, &memory->allocation, error);
    memory->host = status == KRN_OK && kind == KRN_MEMORY_PINNED ? memory->allocation.host : NULL;
    return status;
}

krn_status memory_unmap(struct memory *memory, krn_error **error)
{
    struct mapping mapping = memory->mapping;
    krn_device *device = memory->device;
    krn_status status = KRN_OK;
    if (mapping.is_copy && mapping.writes)
        status = copy_to_device(device, memory->allocation.buffer, mapping.start, mapping.host, mapping.bytes, error);
    else if (!mapping.is_copy && mapping.host)
        status = device->backend->unmap(device->context, memory->allocation.buffer, mapping.host, error);
    if (mapping.is_copy)
        free(mapping.host);
    memory->mapping = (struct mapping){0};
    memory->state = MEMORY_READY;
    return status;
}
