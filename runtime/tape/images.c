#include "runtime/tape/work.h"

struct image *image_borrow(struct work *work, struct stretch stretch, struct buffer_place place)
{
    struct image *image = NEW(&work->arena, struct image);
    *image = (struct image){.users = 1, .stretch = stretch, .place = place, .is_borrowed = true};
    return image;
}

struct image *image_new(struct work *work, struct stretch stretch, const struct region *model, bool is_zeroed)
{
    struct image *image = image_borrow(work, stretch, (struct buffer_place){0});
    image->is_borrowed = false;
    PUSH(&work->arena, work->images, image);
    spares_make_room(work, (int64_t)stretch_bytes(stretch));
    if (!work->failure)
        image->place = tape_allocate(work->tape, work->queue, stretch, model, is_zeroed, &work->failure);
    return image;
}

struct image *image_retain(struct image *image)
{
    if (image)
        image->users++;
    return image;
}

void image_release(struct work *work, struct image **image)
{
    if (*image && !--(*image)->users) {
        image_release(work, &(*image)->twin);
        if (!(*image)->is_borrowed && !spares_keep(work, *image))
            tape_release(work->tape, &(*image)->place);
    }
    *image = NULL;
}

static struct buffer_place place_within(const struct image *image, struct stretch stretch)
{
    return (struct buffer_place){image->place.memory,
                                 image->place.offset + (int64_t)(stretch.start - image->stretch.start)};
}

void image_fill(struct work *work, struct image *image, struct stretch stretch, struct buffer_place from)
{
    if (!work->failure && from.memory) {
        tape_copy(work->queue, place_within(image, stretch), from, stretch_bytes(stretch), &work->failure);
    } else if (!work->failure) {
        struct use bytes = {
            .stretch = stretch, .layout = {1, 1, {(int64_t)stretch_bytes(stretch)}, {1}}, .type = KRN_UINT8};
        krn_assign(work->queue, image_view(work, image, &bytes), krn_i64(0), &work->failure);
    }
}

void image_add(struct work *work, struct image *image, const struct use *use, krn_arg value)
{
    if (work->failure)
        return;
    krn_array *view = image_view(work, image, use);
    krn_elementwise(work->queue, NULL, "lambda sum, more: sum + more",
                    (krn_arg[]){krn_array_arg(view), krn_named(NULL, value)}, 2, &view, &work->failure);
}

void image_own(struct work *work, struct image **image)
{
    if ((*image)->users > 1 || (*image)->is_borrowed) {
        struct image *copy = image_new(work, (*image)->stretch, NULL, false);
        image_fill(work, copy, copy->stretch, (*image)->place);
        copy->twin = image_retain((*image)->twin);
        image_release(work, image);
        *image = copy;
    }
    if ((*image)->twin)
        image_own(work, &(*image)->twin);
}

krn_array *image_view(struct work *work, const struct image *image, const struct use *use)
{
    struct lent *lent = NEW(&work->scratch, struct lent);
    struct memory *own = image ? image->place.memory : NULL;
    int64_t first = -layout_span(&use->layout).start;
    lent->memory.device = work->queue->root;
    lent->memory.type = use->type;
    lent->memory.record = use->record;
    lent->array = (krn_array){.memory = &lent->memory, .layout = use->layout};
    if (own) {
        lent->memory.allocation = own->allocation;
        lent->memory.block = own->block;
        lent->array.offset = place_within(image, use->stretch).offset + first;
    } else {
        /* Arrays of one region lie as they did, and no others meet. */
        const struct region *region = region_root(use->region);
        lent->memory.allocation.buffer.bits = (uint64_t)1 << 62 | (uint64_t)(uintptr_t)region << 16;
        lent->array.offset = (int64_t)(use->stretch.start - region->stretch.start) + first;
    }
    return &lent->array;
}

struct image *region_live(struct work *work, struct region *region)
{
    if (region->is_spoiled && !work->failure)
        tape_report_spoiled(region, "and the derivative needs what it held", &work->failure);
    for (int i = 0; i < region->memories.count; i++)
        if (memory_hindrance(region->memories.items[i]) && !work->failure)
            error_set(&work->failure, KRN_ERROR_ARGUMENT, "an array that the derivative needs is %s",
                      memory_hindrance(region->memories.items[i]));
    return image_borrow(work, region->stretch, region_place(region, region->stretch));
}

/* Each byte comes from its first save since the epoch began, or if it has none from the program's array. */
static struct image *restore(struct work *work, struct region *region)
{
    const struct save *saves = region->saves.items;
    int first = region->saves.count, end;
    while (first && saves[first - 1].entry >= work->epoch_start)
        first--;
    for (end = first; end < region->saves.count && !stretch_holds(saves[end].stretch, region->stretch);)
        end++;
    struct image *image =
        end < region->saves.count && saves[end].copy.memory    ? image_borrow(work, region->stretch, saves[end].copy)
        : end == region->saves.count && region->memories.count ? region_live(work, region)
                                                               : image_new(work, region->stretch, region, true);
    while (end-- > first) {
        image_own(work, &image);
        image_fill(work, image, saves[end].stretch, saves[end].copy);
    }
    image->twin = image_retain(region->work->start);
    return image;
}

struct image **region_value(struct work *work, struct region *region)
{
    struct region_work *own = region->work;
    if (!own->is_loaded)
        PUSH(&work->arena, work->loaded, region);
    own->is_loaded = true;
    if (!own->value)
        own->value = restore(work, region);
    return &own->value;
}
