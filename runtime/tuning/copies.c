#include "runtime/tuning/copies.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/devices/device.h"

enum { ALIGNMENT = 256 };

static bool overlap(const struct copy *one, const struct copy *other)
{
    return one->origin == other->origin && one->start < other->end && other->start < one->end;
}

static struct copy extent_of(const struct call *call, const struct operand *operand)
{
    struct span span = layout_span(&operand->layout);
    int64_t start = call->facts[operand->fact + ARRAY_OFFSET] + span.start;
    return (struct copy){
        .origin = call->facts[operand->fact + ARRAY_BUFFER], .start = start, .end = start + span.bytes};
}

/* One that grows may come to overlap one that was passed over, so the search starts again. */
static void add_extent(struct copies *copies, struct copy extent)
{
    for (int i = 0; i < copies->count; i++) {
        const struct copy *other = &copies->items[i];
        if (!overlap(&extent, other))
            continue;
        extent.start = other->start < extent.start ? other->start : extent.start;
        extent.end = other->end > extent.end ? other->end : extent.end;
        extent.is_written |= other->is_written;
        copies->reads_own_writes |= extent.is_written;
        copies->items[i] = copies->items[--copies->count];
        i = -1;
    }
    copies->items[copies->count++] = extent;
}

/* The bytes before the copy in its buffer, so that its arrays are aligned as the originals are. */
static int64_t padding_of(const struct copy *copy)
{
    return copy->start % ALIGNMENT;
}

static void redirect(struct copies *copies, const struct call *call, const struct copy *copy)
{
    bool by_address = !copy->origin;
    for (int i = 0; i < call->operand_count; i++) {
        const struct operand *operand = &call->operands[i];
        struct copy extent = extent_of(call, operand);
        if (!overlap(&extent, copy))
            continue;
        copies->facts[operand->fact + ARRAY_BUFFER] = by_address ? 0 : (int64_t)copy->buffer.bits;
        copies->facts[operand->fact + ARRAY_OFFSET] +=
            (by_address ? (int64_t)copy->buffer.bits : 0) + padding_of(copy) - copy->start;
    }
}

krn_status copies_make(struct copies *copies, krn_device *queue, const struct call *call,
                       const struct artifact *artifact, krn_error **error)
{
    size_t fact_bytes = sizeof *call->facts * (size_t)artifact->fact_count;
    *copies = (struct copies){.queue = queue,
                              .facts = malloc(fact_bytes),
                              .items = calloc((size_t)call->operand_count + 1, sizeof *copies->items)};
    if (!copies->facts || !copies->items)
        return error_out_of_memory(error);
    memcpy(copies->facts, call->facts, fact_bytes);
    for (int i = 0; i < call->operand_count; i++) {
        const struct argument_use *use = &artifact->arguments[call->operands[i].argument];
        struct copy extent = extent_of(call, &call->operands[i]);
        extent.is_written = use->written;
        copies->reads_own_writes |= use->read && use->written;
        if ((use->read || use->written) && extent.end > extent.start)
            add_extent(copies, extent);
    }
    krn_status status = device_allocate(queue, FAULT_WORDS * sizeof(uint64_t), true, &copies->fault_buffer, error);
    for (struct copy *copy = copies->items; status == KRN_OK && copy < copies->items + copies->count; copy++) {
        if (!copy->is_written)
            continue;
        status =
            device_allocate(queue, (size_t)(padding_of(copy) + copy->end - copy->start), false, &copy->buffer, error);
        if (status == KRN_OK)
            redirect(copies, call, copy);
    }
    return status;
}

krn_status copies_fill(const struct copies *copies, krn_error **error)
{
    krn_device *queue = copies->queue;
    krn_status status = KRN_OK;
    for (const struct copy *copy = copies->items; status == KRN_OK && copy < copies->items + copies->count; copy++)
        if (copy->is_written)
            status = queue->backend->copy(queue->context, copy->buffer, (size_t)padding_of(copy),
                                          (union buffer){.bits = (uint64_t)copy->origin}, (size_t)copy->start,
                                          (size_t)(copy->end - copy->start), error);
    return status;
}

void copies_free(struct copies *copies)
{
    for (int i = 0; i < copies->count; i++)
        device_release(copies->queue, copies->items[i].buffer);
    device_release(copies->queue, copies->fault_buffer);
    free(copies->items);
    free(copies->facts);
}
