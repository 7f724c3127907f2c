/* The copies that a tape makes, and how it keeps them within its budget. */
#include "runtime/failure.h"
#include "runtime/tape/tape.h"

enum {
    ALIGNMENT = 16,
    /* By default a tape may hold this many copies of what it overwrites again and again. A thousand steps then need
     * little more than one replay. */
    DEFAULT_STATES = 48
};

static void count_bytes(krn_tape *tape, int64_t more)
{
    tape->bytes += more;
    tape->most_bytes = tape->bytes > tape->most_bytes ? tape->bytes : tape->most_bytes;
}

struct buffer_place tape_allocate(krn_tape *tape, krn_device *queue, struct stretch stretch, const struct region *model,
                                  bool is_zeroed, krn_error **error)
{
    struct buffer_place place = {
        memory_new(queue, model ? model->type : KRN_UINT8, model ? model->record : NULL, error),
        (int64_t)(stretch.start % ALIGNMENT)};
    int64_t bytes = place.offset + (int64_t)stretch_bytes(stretch);
    if (!place.memory || memory_allocate(place.memory, queue, KRN_MEMORY_DEVICE, bytes, is_zeroed, error) != KRN_OK) {
        memory_release(place.memory);
        return (struct buffer_place){0};
    }
    count_bytes(tape, bytes);
    return place;
}

void tape_release(krn_tape *tape, struct buffer_place *place)
{
    tape->bytes -= place->memory ? place->memory->end : 0;
    memory_release(place->memory);
    place->memory = NULL;
}

krn_status tape_copy(krn_device *queue, struct buffer_place to, struct buffer_place from, uint64_t bytes,
                     krn_error **error)
{
    struct copying copying = {.to = to.memory->allocation.buffer,
                              .from = from.memory->allocation.buffer,
                              .to_offset = (size_t)to.offset,
                              .from_offset = (size_t)from.offset,
                              .bytes = bytes};
    block_note_user(to.memory->block, queue->serial);
    block_note_user(from.memory->block, queue->serial);
    return copy_start(queue, &copying, false, error);
}

struct buffer_place tape_snapshot(krn_tape *tape, krn_device *queue, const struct use *use, krn_error **error)
{
    struct stretch stretch = use->stretch;
    struct buffer_place copy = tape_allocate(tape, queue, stretch, NULL, false, error);
    if (!copy.memory)
        return copy;
    krn_status status =
        stretch.space == SPACE_OF_HOST
            ? copy_to_device(queue, copy.memory->allocation.buffer, copy.offset, stretch_on_host(stretch),
                             (int64_t)stretch_bytes(stretch), error)
            : tape_copy(queue, copy, region_place(region_root(use->region), stretch), stretch_bytes(stretch), error);
    if (status != KRN_OK)
        tape_release(tape, &copy);
    return copy;
}

/* Whether one of the first `count` saves holds the stretch, and is of the same epoch as the entry. */
static bool is_saved(const krn_tape *tape, const struct region *region, int count, int entry, struct stretch stretch)
{
    for (int i = count - 1; i >= 0 && region->saves.items[i].entry / tape->epoch == entry / tape->epoch; i--)
        if (stretch_holds(region->saves.items[i].stretch, stretch))
            return true;
    return false;
}

krn_status tape_save(krn_tape *tape, krn_device *queue, const struct use *use, bool is_blank, krn_error **error)
{
    struct region *region = region_root(use->region);
    int entry = tape->entries.count - 1;
    if (is_saved(tape, region, region->saves.count, entry, use->stretch))
        return KRN_OK;
    PUSH(&tape->arena, region->saves, ((struct save){entry, use->stretch, {0}}));
    tape->unreviewed_bytes += (int64_t)stretch_bytes(use->stretch);
    if (is_blank)
        return KRN_OK;
    krn_error *failure = NULL;
    region->saves.items[region->saves.count - 1].copy = tape_snapshot(tape, queue, use, &failure);
    region->saves.count -= failure != NULL;
    return failure_hand_over(failure, error);
}

int64_t tape_budget(const krn_tape *tape)
{
    int64_t state = tape->rewritten_bytes > 2 * tape->largest_bytes ? tape->rewritten_bytes : 2 * tape->largest_bytes;
    int64_t most = tape->queue->description.memory_bytes / 4;
    return tape->budget ? tape->budget : state < most / DEFAULT_STATES ? DEFAULT_STATES * state : most;
}

static bool is_abandoned(const struct region *region)
{
    return region->is_temporary && atomic_load(&region->memories.items[0]->owners.count) == 1;
}

/* Frees what no epoch starts from, and gives the bytes of what is left. */
static int64_t thin_out(krn_tape *tape)
{
    int64_t saved = 0, abandoned = 0;
    for (int place = tape->index.count - 1; place >= 0; place--) {
        struct region *region = tape->index.items[place];
        int kept = 0;
        for (struct save *save = region->saves.items; save < region->saves.items + region->saves.count; save++)
            if (is_saved(tape, region, kept, save->entry, save->stretch)) {
                tape_release(tape, &save->copy);
            } else {
                saved += save->copy.memory ? (int64_t)stretch_bytes(save->stretch) : 0;
                region->saves.items[kept++] = *save;
            }
        region->saves.count = kept;
        if (is_abandoned(region) && tape->epoch > 1 &&
            region->first_entry / tape->epoch == region->last_entry / tape->epoch)
            region_drop(tape, region);
        else if (is_abandoned(region))
            abandoned += region->memories.items[0]->end;
    }
    count_bytes(tape, abandoned - tape->kept_bytes);
    tape->kept_bytes = abandoned;
    return saved + abandoned;
}

void tape_review(krn_tape *tape)
{
    int64_t room = tape_budget(tape) / 2;
    if (tape->unreviewed_bytes <= room / 16)
        return;
    tape->unreviewed_bytes = 0;
    while (thin_out(tape) > room && tape->epoch < tape->entries.count)
        tape->epoch *= 2;
}
