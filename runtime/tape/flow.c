/* Which entries lie between the sources and the outputs. A launch is taken to pass something from every float that it
 * reads to every float that it writes. */
#include <stdlib.h>

#include "runtime/modules/module.h"
#include "runtime/tape/work.h"

enum {
    LONGEST_LEADING_AXES = 4 * 65535, /* the threads along z, in krn's own blocks */
    GPU_FILLING = 2048,               /* threads for each compute unit */
    CPU_FILLING = 64
};

static bool covers_region(const struct use *use)
{
    return layout_bytes(&use->layout) == (int64_t)stretch_bytes(region_root(use->region)->stretch) &&
           stretch_holds(use->stretch, region_root(use->region)->stretch) && !layout_may_repeat(&use->layout);
}

static void refuse_bits(struct work *work, const struct entry *entry, const struct use *use)
{
    const struct region *region = region_root(use->region);
    if (entry->family && (use->reads || use->writes) && !use_has_floats(use) && !use->record && !region->record &&
        layout_is_packed(&use->layout) && !work->failure)
        error_at(&work->failure, KRN_ERROR_UNSUPPORTED, &entry->family->model->place, "pass the floats as floats",
                 "'%s' is given a view of floats as %s, and no derivative passes through their bits",
                 entry->family->model->kernel, krn_type_name(use->type));
}

/* Leaves in `is_active` whether the entry has anything to do with a source. */
static void find_varied(struct work *work, const struct entry *entry, struct entry_work *own, int index)
{
    bool is_varied = false;
    for (int i = 0; entry->family && i < entry->family->argument_count; i++)
        is_varied |= own->numbers[i] != NULL;
    for (int i = 0; i < entry->use_count; i++) {
        const struct use *use = &entry->uses[i];
        own->uses[i].was_varied = own->uses[i].region->is_varied;
        is_varied |= use->reads && use_has_floats(use) && own->uses[i].was_varied;
        own->is_active |= use->writes && use_has_floats(use) && own->uses[i].was_varied;
        if (own->uses[i].was_varied)
            refuse_bits(work, entry, use);
    }
    own->is_active |= is_varied;
    for (int i = 0; i < entry->use_count; i++) {
        struct region_work *region = own->uses[i].region;
        if (!entry->uses[i].writes)
            continue;
        region->last_write = index;
        region->is_varied = entry->family || !covers_region(&entry->uses[i])
                                ? region->is_varied || (is_varied && use_has_floats(&entry->uses[i]))
                                : false;
    }
}

static void find_useful(struct work *work, const struct entry *entry, struct entry_work *own)
{
    bool is_useful = false;
    for (int i = 0; i < entry->use_count; i++) {
        own->uses[i].is_useful = own->uses[i].region->is_useful;
        is_useful |= entry->uses[i].writes && use_has_floats(&entry->uses[i]) && own->uses[i].is_useful;
    }
    own->is_active &= is_useful;
    for (int i = 0; is_useful && i < entry->use_count; i++)
        own->uses[i].region->is_useful |= entry->uses[i].reads && use_has_floats(&entry->uses[i]);
    for (int i = 0; is_useful && entry->family && i < entry->family->argument_count; i++)
        if (own->numbers[i])
            own->numbers[i]->is_useful = true;
    if (own->is_active && entry->is_stray && !work->failure)
        tape_report_spoiled(region_root(entry->uses[0].region), "on the host, between two launches that use it",
                            &work->failure);
    if (own->is_active && entry->family && entry->family->module->handwritten && !work->failure)
        error_at(&work->failure, KRN_ERROR_UNSUPPORTED, &entry->family->model->place, "write it in the kernel language",
                 "'%s' cannot be differentiated: it is hand-written C", entry->family->model->kernel);
}

void flow_find(struct work *work)
{
    const krn_tape *tape = work->tape;
    for (int i = 0; i < tape->entries.count; i++)
        find_varied(work, &tape->entries.items[i], &work->entries[i], i);
    for (int i = tape->entries.count - 1; i >= 0; i--)
        find_useful(work, &tape->entries.items[i], &work->entries[i]);
}

/* ---- The flags of an adjoint ---- */

static unsigned flags_of_layout(const struct work *work, const struct layout *layout)
{
    const struct target *target = &work->queue->description.target;
    struct layout distinct = *layout;
    unsigned flags = 0;
    int64_t elements = 1, leading = 1;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (layout->shape[axis] > 1 && !layout->strides[axis]) {
            flags |= (unsigned)DERIVE_BROADCAST << axis;
            distinct.shape[axis] = 1;
        }
        elements *= distinct.shape[axis];
        leading *= axis + 2 < layout->rank ? distinct.shape[axis] : 1;
    }
    bool is_long =
        leading > LONGEST_LEADING_AXES || (layout->rank > 1 && distinct.shape[layout->rank - 2] > LONGEST_LEADING_AXES);
    bool is_few = !is_long && elements < (int64_t)target->compute_units * (target->is_cpu ? CPU_FILLING : GPU_FILLING);
    return flags | (layout_may_repeat(&distinct) ? DERIVE_REPEATS : 0U) | (is_long ? DERIVE_LONG : 0U) |
           (is_few ? DERIVE_FEW : 0U);
}

static unsigned flags_of_use(const struct work *work, const struct entry *entry, const struct entry_work *own,
                             int index)
{
    const struct use *use = &entry->uses[index];
    const struct use_work *known = &own->uses[index];
    bool is_written = use->writes, is_read = use->reads, overlaps = false, is_alone = true;
    if (!use->reads && !use->writes)
        return 0;
    for (int i = 0; i < entry->use_count; i++) {
        const struct use *other = &entry->uses[i];
        if (i == index || own->uses[i].region != known->region || !(other->reads || other->writes))
            continue;
        bool meets = stretches_meet(use->stretch, other->stretch);
        is_alone = false;
        overlaps |= meets;
        is_written |= meets && other->writes;
        is_read |= meets && other->reads;
    }
    unsigned flags = overlaps ? DERIVE_OVERLAPS : 0;
    if (!use_has_floats(use) || !(is_written ? known->is_useful || is_read : known->was_varied))
        return flags;
    flags |= DERIVE_ACTIVE | flags_of_layout(work, &use->layout);
    if (!is_written && (flags & DERIVE_FEW) && !(flags & DERIVE_REPEATS) && !use->record && type_is_half(use->type))
        return flags | DERIVE_WIDE;
    if (!is_written)
        return flags | (is_alone && !known->region->has_shadow && covers_region(use) ? DERIVE_FRESH : 0U);
    return (flags & ~(unsigned)(DERIVE_FEW | DERIVE_LONG)) | (known->was_varied ? 0U : DERIVE_KEPT) |
           (known->is_useful ? 0U : DERIVE_IDLE);
}

static void find_flags(struct work *work, const struct entry *entry, struct entry_work *own)
{
    int count = entry->family->argument_count;
    unsigned *flags = NEW_ARRAY(&work->arena, unsigned, count);
    own->derivation = (struct derivation){.is_reverse = true, .count = count, .flags = flags};
    for (int axis = 0; axis < 3; axis++) {
        own->derivation.axes |= (unsigned)(entry->grid[FACT_SIZE + axis] > 1) << axis;
        own->derivation.block[axis] = entry->has_barriers ? (int)entry->grid[FACT_BLOCK + axis] : 0;
    }
    for (int i = 0; i < count; i++) {
        const krn_arg *arg = &entry->args[i];
        bool is_positive = arg->kind == KRN_ARG_SCALAR && type_is_integer((krn_type)arg->type) && arg->as.integer > 0 &&
                           arg->as.integer <= INT32_MAX;
        flags[i] = own->numbers[i] ? DERIVE_ACTIVE : is_positive ? DERIVE_POSITIVE : 0;
    }
    for (int i = 0; i < entry->use_count; i++)
        flags[entry->uses[i].argument] = flags_of_use(work, entry, own, i);
}

/* `krn build` stores one adjoint, in which every float is active, and which assumes only what is checked here. */
static void plan_built(struct work *work, int index)
{
    const struct entry *entry = &work->tape->entries.items[index];
    struct entry_work *own = &work->entries[index];
    unsigned unusual = 0, axes = own->derivation.axes, *flags = own->derivation.flags;
    for (int i = 0; i < entry->use_count; i++) {
        const struct use *use = &entry->uses[i];
        unusual |= (flags[use->argument] & DERIVE_OVERLAPS) || (use_has_floats(use) && layout_may_repeat(&use->layout));
    }
    for (int i = 0; i < entry->family->argument_count; i++)
        flags[i] = argument_has_floats(&entry->family->arguments[i]) ? DERIVE_ACTIVE : 0;
    own->derivation = (struct derivation){.is_reverse = true, .axes = AXES_READ, .count = -1, .flags = flags};
    entry_find_plan(work, index);
    if (!work->failure && (unusual || (axes & ~own->plan.axes)))
        error_at(&work->failure, KRN_ERROR_UNSUPPORTED, &entry->family->model->place, "load the kernel from its source",
                 "the adjoint that was built for '%s' does not serve a launch %s", entry->family->model->kernel,
                 unusual ? "whose arrays overlap or are broadcast" : "along an axis that the kernel never reads");
}

void flow_plan_adjoints(struct work *work)
{
    for (int index = work->tape->entries.count - 1; index >= 0 && !work->failure; index--) {
        const struct entry *entry = &work->tape->entries.items[index];
        struct entry_work *own = &work->entries[index];
        if (!own->is_active || !entry->family)
            continue;
        find_flags(work, entry, own);
        if (entry->family->module->bundle)
            plan_built(work, index);
        else
            entry_find_plan(work, index);
        for (int i = 0; !work->failure && i < entry->use_count; i++)
            own->uses[i].region->has_shadow |= entry_needs(own, entry->uses[i].argument) & PLAN_USES_SHADOW;
    }
}
