#include "runtime/launches/stage.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

/* The addresses that a host operand covers. */
struct range {
    uintptr_t start, end;
    struct operand *operand;
};

static int compare_starts(const void *left, const void *right)
{
    uintptr_t one = ((const struct range *)left)->start, other = ((const struct range *)right)->start;
    return (one > other) - (one < other);
}

/* Lays overlapping ranges in one stage. Returns NULL, or an operand whose elements cannot be aligned. */
static const struct operand *fill_stage(struct stage *stage, const struct range *ranges, int count, uintptr_t end)
{
    /* A device wants each element at a multiple of its size, so padding at the start aligns the widest. */
    const struct range *widest = ranges;
    for (int i = 1; i < count; i++)
        if (ranges[i].operand->layout.element_size > widest->operand->layout.element_size)
            widest = &ranges[i];
    int64_t size = widest->operand->layout.element_size;
    int64_t padding = (size - (int64_t)(widest->start - ranges->start) % size) % size;
    stage->bytes = padding + (int64_t)(end - ranges->start);
    for (int i = 0; i < count; i++) {
        struct operand *operand = ranges[i].operand;
        operand->stage = stage;
        operand->offset = padding + (int64_t)((uintptr_t)operand->host - ranges->start);
        if (operand->offset % operand->layout.element_size != 0)
            return operand;
    }
    return NULL;
}

static struct stage *add_stage(struct staging *staging, struct arena *arena)
{
    struct stage *stage = NEW(arena, struct stage);
    stage->next = staging->stages;
    staging->stages = stage;
    return stage;
}

krn_status stage_plan(struct staging *staging, struct call *call, struct arena *arena, krn_module *module,
                      const char *kernel, krn_error **error)
{
    struct range *ranges = NEW_ARRAY(arena, struct range, call->operand_count);
    int count = 0;
    for (int i = 0; i < call->operand_count; i++) {
        struct operand *operand = &call->operands[i];
        if (!operand->on_host)
            continue;
        struct span span = layout_span(&operand->layout);
        uintptr_t start = (uintptr_t)operand->host + (uintptr_t)span.start;
        if (span.bytes > 0)
            ranges[count++] = (struct range){start, start + (uintptr_t)span.bytes, operand};
        else
            operand->stage = add_stage(staging, arena);
    }
    qsort(ranges, (size_t)count, sizeof *ranges, compare_starts);
    for (int first = 0, next = 0; first < count; first = next) {
        uintptr_t end = ranges[first].end;
        for (next = first + 1; next < count && ranges[next].start < end; next++)
            end = ranges[next].end > end ? ranges[next].end : end;
        const struct operand *misfit = fill_stage(add_stage(staging, arena), ranges + first, next - first, end);
        if (misfit)
            return call_blame(call, misfit->argument, module, kernel,
                              "overlaps another in host memory, but not by a whole number of elements", error);
    }
    return KRN_OK;
}

krn_status stage_allocate(struct staging *staging, krn_device *device, krn_error **error)
{
    krn_error *failure = NULL;
    for (struct stage *stage = staging->stages; stage && !failure; stage = stage->next) {
        stage->block = pool_take(device, (size_t)stage->bytes, false, &failure);
        block_note_user(stage->block, device->serial);
    }
    return failure_hand_over(failure, error);
}

static bool comes_back(const struct operand *operand, const struct artifact *artifact)
{
    /* A hand-written kernel may cast its const away. */
    return operand->on_host && !operand->protection &&
           (artifact->handwritten || artifact->arguments[operand->argument].written);
}

void stage_reserve(struct staging *staging, const struct call *call, const struct artifact *artifact,
                   struct arena *arena)
{
    int64_t most = 0;
    for (int i = 0; i < call->operand_count; i++) {
        const struct operand *operand = &call->operands[i];
        if (!comes_back(operand, artifact) || layout_is_packed(&operand->layout))
            continue;
        int64_t bytes = layout_span(&operand->layout).bytes;
        most = bytes > most ? bytes : most;
    }
    staging->scratch = most ? arena_allocate(arena, (size_t)most) : NULL;
}

krn_status stage_upload(const struct call *call, const struct artifact *artifact, krn_device *device, krn_error **error)
{
    krn_status status = KRN_OK;
    for (int i = 0; status == KRN_OK && i < call->operand_count; i++) {
        const struct operand *operand = &call->operands[i];
        const struct argument_use *use = &artifact->arguments[operand->argument];
        struct span span = layout_span(&operand->layout);
        /* An array that is only written goes in too, since the kernel may leave some of it alone. */
        if (operand->on_host && span.bytes > 0 && (use->read || use->written))
            status = copy_to_device(device, operand->stage->block->buffer, operand->offset + span.start,
                                    operand->host + span.start, span.bytes, error);
    }
    return status;
}

krn_status stage_download(const struct staging *staging, const struct call *call, const struct artifact *artifact,
                          krn_device *device, krn_error **error)
{
    for (int i = 0; i < call->operand_count; i++) {
        const struct operand *operand = &call->operands[i];
        if (!comes_back(operand, artifact))
            continue;
        /* The gaps of a view are not this launch's to write: another thread may be using them. */
        bool direct = layout_is_packed(&operand->layout);
        struct span span = layout_span(&operand->layout);
        krn_status status = copy_to_host(device, operand->stage->block->buffer, operand->offset + span.start,
                                         direct ? operand->host : staging->scratch, span.bytes, error);
        if (status != KRN_OK)
            return status;
        if (!direct)
            layout_copy(operand->host, &operand->layout, staging->scratch - span.start, &operand->layout);
    }
    return KRN_OK;
}

void stage_release(struct staging *staging, krn_device *device)
{
    for (struct stage *stage = staging->stages; stage; stage = stage->next)
        pool_give(device->root, stage->block);
}
