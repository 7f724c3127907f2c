/* A replayed launch writes into a copy of its output, since it may leave some elements alone. But where a run of
 * launches all store the same elements of a region and read none, the versions that they leave agree in all the others.
 * They are of one *lineage*, and one that is no longer needed is a *spare*, which can become any of them without a
 * copy. */
#include "runtime/tape/work.h"

static bool are_same_stretch(struct stretch one, struct stretch other)
{
    return stretch_holds(one, other) && stretch_holds(other, one);
}

static bool are_same_number(const krn_arg *one, const krn_arg *other)
{
    return one->kind == KRN_ARG_SCALAR && !type_is_complex((krn_type)one->type) && one->as.integer == other->as.integer;
}

/* Two launches with one plan have the same arrays among their arguments. */
static bool store_alike(const struct work *work, int earlier, int later, const struct region_work *region)
{
    const struct entry *one = &work->tape->entries.items[earlier], *other = &work->tape->entries.items[later];
    const struct entry_work *own = &work->entries[later];
    if (own->plan.needs != work->entries[earlier].plan.needs || memcmp(one->grid, other->grid, sizeof one->grid) != 0)
        return false;
    for (int i = 0; i < own->plan.argument_count; i++)
        if ((entry_needs(own, i) & PLAN_STEERS) && one->family->arguments[i].kind != ARGUMENT_ARRAY &&
            !are_same_number(&one->args[i], &other->args[i]))
            return false;
    for (int i = 0; i < one->use_count; i++) {
        const struct use *use = &one->uses[i];
        bool steers = entry_needs(own, use->argument) & PLAN_STEERS;
        bool is_in_region = own->uses[i].region == region || work->entries[earlier].uses[i].region == region;
        bool must_stay = steers || (is_in_region && use->writes);
        if (!layouts_lie_alike(&use->layout, &other->uses[i].layout) || (is_in_region && use->reads) ||
            (must_stay && !are_same_stretch(use->stretch, other->uses[i].stretch)) ||
            (steers && own->uses[i].region->last_write >= 0))
            return false;
    }
    return true;
}

void spares_find_lineages(struct work *work)
{
    for (int index = 0; !work->has_tangents && !work->failure && index < work->tape->entries.count; index++) {
        const struct entry *entry = &work->tape->entries.items[index];
        for (int i = 0; i < entry->use_count; i++) {
            struct region_work *region = work->entries[index].uses[i].region;
            if (!entry->uses[i].writes)
                continue;
            if (!work->entries[index].plan.needs || !entry->is_repeatable) {
                region->lineage = NULL;
            } else if (region->lineage && store_alike(work, region->lineage->first, index, region)) {
                region->lineage->is_shared |= region->lineage->first != index;
            } else {
                region->lineage = NEW(&work->arena, struct lineage);
                region->lineage->first = index;
            }
            work->entries[index].uses[i].lineage = region->lineage;
        }
    }
}

bool spares_keep(struct work *work, struct image *image)
{
    if (!image->lineage || !image->lineage->is_shared || !image->place.memory)
        return false;
    if (!image->lineage->spares.capacity)
        PUSH(&work->arena, work->lineages, image->lineage);
    PUSH(&work->arena, image->lineage->spares, image);
    work->spare_bytes += image->place.memory->end;
    return true;
}

struct image *spares_take(struct work *work, struct lineage *lineage)
{
    if (!lineage || !lineage->spares.count)
        return NULL;
    struct image *image = lineage->spares.items[--lineage->spares.count];
    work->spare_bytes -= image->place.memory->end;
    return image_retain(image);
}

void spares_make_room(struct work *work, int64_t bytes)
{
    krn_tape *tape = work->tape;
    for (int i = 0; work->spare_bytes && i < work->lineages.count; i++)
        while (work->lineages.items[i]->spares.count && tape->bytes + bytes > tape->most_bytes)
            tape_release(tape, &spares_take(work, work->lineages.items[i])->place);
}
