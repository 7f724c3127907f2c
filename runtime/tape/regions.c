/* The index of a tape's regions, which are apart from each other and sorted by place. */
#include <stdlib.h>

#include "runtime/tape/tape.h"

static struct stretch stretch_at(const struct memory *memory, const char *host, int64_t offset,
                                 const struct layout *layout)
{
    struct span span = layout_span(layout);
    bool by_address = !host && memory->device->backend == &cuda_backend;
    uint64_t first = host ? (uintptr_t)host : (by_address ? memory->allocation.buffer.bits : 0) + (uint64_t)offset;
    uint64_t space = host ? SPACE_OF_HOST : by_address ? SPACE_OF_ADDRESSES : memory->allocation.buffer.bits;
    return (struct stretch){space, first + (uint64_t)span.start, first + (uint64_t)(span.start + span.bytes)};
}

struct stretch stretch_of_array(const krn_array *array)
{
    const struct memory *memory = array->memory;
    return stretch_at(memory, memory->host ? memory->host + array->offset : NULL, array->offset, &array->layout);
}

struct stretch stretch_of_operand(const struct operand *operand)
{
    if (operand->on_host && !operand->host)
        return (struct stretch){SPACE_OF_HOST, 0, 0};
    return stretch_at(operand->memory, operand->host, operand->offset, &operand->layout);
}

struct region *region_root(struct region *region)
{
    while (region->merged)
        region = region->merged;
    return region;
}

/* The first that does not lie wholly before the stretch. */
static int place_in_index(const krn_tape *tape, struct stretch stretch)
{
    int low = 0, high = tape->index.count;
    while (low < high) {
        struct stretch middle = tape->index.items[(low + high) / 2]->stretch;
        if (middle.space < stretch.space || (middle.space == stretch.space && middle.end <= stretch.start))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

struct region *region_find(const krn_tape *tape, struct stretch stretch)
{
    int place = place_in_index(tape, stretch);
    return place < tape->index.count && stretch_bytes(stretch) &&
                   stretches_meet(tape->index.items[place]->stretch, stretch)
               ? tape->index.items[place]
               : NULL;
}

static void spoil(krn_tape *tape, struct stretch stretch)
{
    for (int place = place_in_index(tape, stretch); place < tape->index.count && stretch_bytes(stretch) &&
                                                    stretches_meet(tape->index.items[place]->stretch, stretch);
         place++)
        tape->index.items[place]->is_spoiled = true;
}

void tapes_spoil(krn_device *root, const krn_tape *spared, struct stretch stretch)
{
    lock_acquire(&root->tapes.lock);
    for (krn_tape *tape = root->tapes.first; tape && stretch.space != SPACE_OF_HOST; tape = tape->next)
        if (tape != spared && (tape->state != TAPE_PAUSED || tape->thread != thread_identity()))
            spoil(tape, stretch);
    lock_release(&root->tapes.lock);
}

/* Another wrapping of the same bytes has its own owner, which is only needed if it reaches further. */
static void keep_memory(krn_tape *tape, struct region *region, struct memory *memory, bool reaches_further)
{
    bool is_kept = region->memories.count && region->memories.items[region->memories.count - 1] == memory;
    region->is_temporary &= is_kept;
    if (!memory || is_kept || !reaches_further)
        return;
    PUSH(&tape->arena, region->memories, memory);
    memory_retain(memory);
}

static int compare_saves(const void *one, const void *other)
{
    return ((const struct save *)one)->entry - ((const struct save *)other)->entry;
}

static void absorb(krn_tape *tape, struct region *region, struct region *other)
{
    for (; other->memories.count; other->memories.count--)
        PUSH(&tape->arena, region->memories, other->memories.items[other->memories.count - 1]);
    for (; other->saves.count; other->saves.count--)
        PUSH(&tape->arena, region->saves, other->saves.items[other->saves.count - 1]);
    region->first_entry = other->first_entry < region->first_entry ? other->first_entry : region->first_entry;
    region->last_entry = other->last_entry > region->last_entry ? other->last_entry : region->last_entry;
    region->writes += other->writes;
    region->is_temporary = false;
    other->merged = region;
}

/* The arena may jump, so the index is locked only once nothing is left to allocate. */
struct region *region_take(krn_tape *tape, struct stretch stretch, struct memory *memory)
{
    struct region *region = region_find(tape, stretch);
    bool is_new = !region, is_within = region && stretch_holds(region->stretch, stretch);
    if (is_new) {
        region = NEW(&tape->arena, struct region);
        region->stretch = stretch;
        region->first_entry = region->last_entry = tape->entries.count - 1;
        PUSH(&tape->arena, tape->regions, region);
    }
    keep_memory(tape, region, stretch.space == SPACE_OF_HOST ? NULL : memory, !is_within);
    if (is_within || !stretch_bytes(stretch))
        return region;
    int first = place_in_index(tape, stretch), end = first + !is_new;
    for (; end < tape->index.count && stretches_meet(tape->index.items[end]->stretch, stretch); end++)
        absorb(tape, region, tape->index.items[end]);
    if (end > first + 1 && region->saves.count)
        qsort(region->saves.items, (size_t)region->saves.count, sizeof *region->saves.items, compare_saves);
    int capacity = tape->index.capacity, count = tape->index.count;
    struct region **items =
        count < capacity ? tape->index.items
                         : arena_grow(&tape->arena, tape->index.items, count, &capacity, sizeof(struct region *));
    struct lock *lock = &tape->queue->root->tapes.lock;
    lock_acquire(lock);
    for (int i = first; i < end; i++) {
        stretch.start = items[i]->stretch.start < stretch.start ? items[i]->stretch.start : stretch.start;
        stretch.end = items[i]->stretch.end > stretch.end ? items[i]->stretch.end : stretch.end;
        region->is_spoiled = region->is_spoiled || items[i]->is_spoiled;
    }
    region->stretch = stretch;
    memmove(items + first + 1, items + end, sizeof(struct region *) * (size_t)(count - end));
    items[first] = region;
    tape->index.items = items;
    tape->index.capacity = capacity;
    tape->index.count += first + 1 - end;
    lock_release(lock);
    return region;
}

void region_drop(krn_tape *tape, struct region *region)
{
    struct lock *lock = &tape->queue->root->tapes.lock;
    int place = place_in_index(tape, region->stretch);
    lock_acquire(lock);
    tape->index.count--;
    memmove(tape->index.items + place, tape->index.items + place + 1,
            sizeof(struct region *) * (size_t)(tape->index.count - place));
    lock_release(lock);
    while (region->memories.count)
        memory_release(region->memories.items[--region->memories.count]);
}

struct buffer_place region_place(const struct region *region, struct stretch stretch)
{
    struct memory *memory = region->memories.items[0];
    uint64_t base = stretch.space == SPACE_OF_ADDRESSES ? memory->allocation.buffer.bits : 0;
    return (struct buffer_place){memory, (int64_t)(stretch.start - base)};
}
