/* The values of a function's variables at one point, as a tree that is never changed. So a branch keeps them for
 * nothing, and a meeting point looks only at those that differ. */
#include <stdlib.h>

#include "ir/infer/inference.h"

enum { SLOT_BITS = 3, PARTS = 1 << SLOT_BITS };

struct locals {
    int shift; /* each part has 2^shift slots, so at 0 the parts are values */
    union {
        const struct locals *parts[PARTS];
        struct value *values[PARTS];
    };
};

static int part_for(const struct locals *locals, int slot)
{
    return slot >> locals->shift & (PARTS - 1);
}

const struct locals *locals_new(struct arena *arena, int count)
{
    struct locals *locals = NEW(arena, struct locals);
    while (count >> locals->shift > PARTS - 1) {
        struct locals *outer = NEW(arena, struct locals);
        outer->shift = locals->shift + SLOT_BITS;
        for (int i = 0; i < PARTS; i++)
            outer->parts[i] = locals;
        locals = outer;
    }
    return locals;
}

struct value *locals_get(const struct locals *locals, int slot)
{
    while (locals->shift)
        locals = locals->parts[part_for(locals, slot)];
    return locals->values[part_for(locals, slot)];
}

const struct locals *locals_with(struct arena *arena, const struct locals *locals, int slot, struct value *value)
{
    struct locals *copy = arena_copy(arena, locals, sizeof *locals);
    int part = part_for(locals, slot);
    if (locals->shift)
        copy->parts[part] = locals_with(arena, locals->parts[part], slot, value);
    else
        copy->values[part] = value;
    return copy;
}

static void find_differences(struct arena *arena, const struct locals *one, const struct locals *other, int first,
                             struct slots *slots)
{
    for (int i = 0; one != other && i < PARTS; i++)
        if (one->shift)
            find_differences(arena, one->parts[i], other->parts[i], first + (i << one->shift), slots);
        else if (one->values[i] != other->values[i])
            PUSH(arena, slots->list, first + i);
}

void slots_add_differences(struct arena *arena, struct slots *slots, const struct locals *one,
                           const struct locals *other)
{
    find_differences(arena, one, other, 0, slots);
}

static int compare_slots(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

void slots_sort(struct slots *slots)
{
    int *items = slots->list.items, kept = 0;
    if (slots->list.count < 2)
        return;
    qsort(items, (size_t)slots->list.count, sizeof *items, compare_slots);
    for (int i = 0; i < slots->list.count; i++)
        if (!kept || items[i] != items[kept - 1])
            items[kept++] = items[i];
    slots->list.count = kept;
}
