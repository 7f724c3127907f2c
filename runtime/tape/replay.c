/* Runs a tape backwards, an epoch at a time. The launches whose results the adjoints need are replayed from the epoch's
 * start, and the versions that they need are held. Where those would pass the budget, the range is cut in two: the
 * replay goes on to the cut without holding anything, and comes back to a *checkpoint* for the first part. */
#include "runtime/tape/work.h"

/* Whether the adjoint can read the program's own array, since nothing has written it from the entry on. */
static bool is_final(const struct work *work, const struct use *use, int index)
{
    const struct region *region = region_root(use->region);
    return !work->has_tangents && region->memories.count && region->work->last_write < index;
}

static bool adjoint_reads(const struct work *work, int index, const struct use *use)
{
    const struct entry_work *own = &work->entries[index];
    return own->plan.needs && (entry_needs(own, use->argument) & PLAN_READS);
}

/* Finds whether the entry must be replayed for the regions that are wanted after it, and wants what it needs. */
static void mark_entry(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    struct entry_work *own = &work->entries[index];
    own->is_replayed = false;
    own->cost = 0;
    for (int i = 0; i < entry->use_count; i++) {
        struct region_work *region = own->uses[i].region;
        own->uses[i].is_last = !region->is_wanted;
        own->is_replayed |= entry->uses[i].writes && region->is_wanted;
        own->cost += entry->uses[i].writes && region->is_held
                         ? (int64_t)stretch_bytes(region_root(entry->uses[i].region)->stretch)
                         : 0;
        region->is_held &= !entry->uses[i].writes;
    }
    own->cost *= 1 + work->has_tangents;
    bool runs = own->is_replayed && (entry->is_repeatable || (work->has_tangents && own->is_active));
    for (int i = 0; i < entry->use_count; i++) {
        const struct use *use = &entry->uses[i];
        bool is_held = adjoint_reads(work, index, use) && !is_final(work, use, index);
        own->uses[i].region->is_wanted |= is_held || (runs && use->reads);
        own->uses[i].region->is_held |= is_held;
    }
}

/* Gives the bytes that the range holds if it is not cut, and in `*largest` the most that one entry adds. */
static int64_t mark_range(struct work *work, int first, int end, int64_t *largest)
{
    int64_t total = *largest = 0;
    for (int index = first; index < end; index++)
        for (int i = 0; i < work->tape->entries.items[index].use_count; i++)
            work->entries[index].uses[i].region->is_wanted = work->entries[index].uses[i].region->is_held = false;
    for (int index = end - 1; index >= first; index--) {
        mark_entry(work, index);
        total += work->entries[index].cost;
        *largest = work->entries[index].cost > *largest ? work->entries[index].cost : *largest;
    }
    return total;
}

static void advance(struct work *work, int index)
{
    const struct entry_work *own = &work->entries[index];
    if (own->is_replayed && !work->failure)
        entry_replay(work, index);
    for (int i = 0; i < work->tape->entries.items[index].use_count; i++)
        if (own->uses[i].is_last)
            image_release(work, &own->uses[i].region->value);
}

static void unload(struct work *work)
{
    while (work->loaded.count) {
        struct region_work *region = work->loaded.items[--work->loaded.count]->work;
        image_release(work, &region->value);
        region->is_loaded = false;
    }
}

static void hold_values(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    for (int i = 0; i < entry->use_count; i++) {
        struct region *region = region_root(entry->uses[i].region);
        if (adjoint_reads(work, index, &entry->uses[i]))
            work->entries[index].uses[i].held = is_final(work, &entry->uses[i], index)
                                                    ? region_live(work, region)
                                                    : image_retain(*region_value(work, region));
    }
}

static void reverse_whole(struct work *work, int first, int end)
{
    for (int index = first; index < end; index++) {
        hold_values(work, index);
        advance(work, index);
    }
    unload(work);
    for (int index = end - 1; index >= first && !work->failure; index--) {
        const struct entry *entry = &work->tape->entries.items[index];
        struct entry_work *own = &work->entries[index];
        if (own->is_active)
            entry_reverse(work, index);
        for (int i = 0; i < entry->use_count; i++) {
            image_release(work, &own->uses[i].held);
            if (region_root(entry->uses[i].region)->first_entry == index && !own->uses[i].region->is_source)
                image_release(work, &own->uses[i].region->shadow);
        }
    }
}

/* While checkpoints at even distances leave room for what lies between them, each entry is replayed only twice. Beyond
 * that the range is halved, which needs a checkpoint for each halving, even where the budget has no room for them. */
static int choose_cut(const struct work *work, int first, int end, int64_t total, int64_t checkpoint, int64_t room)
{
    int64_t head = total / 2, rest = room - checkpoint;
    if (rest > checkpoint && total / rest < rest / (2 * checkpoint))
        head = total - rest < rest ? total - rest : rest;
    int cut = first + 1;
    for (int64_t held = work->entries[first].cost; cut < end - 1 && held < head; cut++)
        held += work->entries[cut].cost;
    return cut;
}

struct checkpoint {
    LIST(struct kept_value {
        struct region *region;
        struct image *image;
    })
    values;
};

static void reverse_range(struct work *work, int first, int end)
{
    while (!work->failure) {
        int64_t largest, total = mark_range(work, first, end, &largest);
        int64_t room = tape_budget(work->tape) - work->tape->bytes + work->spare_bytes - 2 * largest;
        if (total <= room || total == largest) {
            reverse_whole(work, first, end);
            return;
        }
        struct checkpoint checkpoint = {0};
        for (int i = 0; i < work->loaded.count; i++)
            if (work->loaded.items[i]->work->value)
                PUSH(&work->arena, checkpoint.values,
                     ((struct kept_value){work->loaded.items[i], image_retain(work->loaded.items[i]->work->value)}));
        int cut = choose_cut(work, first, end, total, 2 * largest, room);
        for (int index = first; index < cut; index++)
            advance(work, index);
        reverse_range(work, cut, end);
        for (int i = 0; i < checkpoint.values.count; i++) {
            checkpoint.values.items[i].region->work->value = checkpoint.values.items[i].image;
            region_value(work, checkpoint.values.items[i].region);
        }
        end = cut;
    }
}

/* Saves hold no tangents, so with those the whole tape is one epoch. */
void replay_backward(struct work *work)
{
    int count = work->tape->entries.count, epoch = work->has_tangents ? count : work->tape->epoch;
    for (int end = count; end > 0; end = work->epoch_start) {
        work->epoch_start = (end - 1) / epoch * epoch;
        reverse_range(work, work->epoch_start, end);
    }
}

void replay_forward(struct work *work)
{
    for (int index = work->tape->entries.count - 1; index >= 0; index--)
        mark_entry(work, index);
    for (int index = 0; index < work->tape->entries.count; index++)
        advance(work, index);
}
