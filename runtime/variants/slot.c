/* A family's slots, and the classes of launches that they serve. */
#include <stdlib.h>

#include "runtime/launches/by_value.h"
#include "runtime/tuning/tuner.h"
#include "runtime/variants/family.h"

static uint64_t magnitude(uint64_t number)
{
    return (uint64_t)__builtin_clzll(number | 1);
}

uint64_t slot_size_class(const struct family *family, const int64_t *facts)
{
    uint64_t hash = 0;
    for (int axis = 0; axis < 3; axis++)
        hash = hash_mix(hash, magnitude((uint64_t)facts[FACT_SIZE + axis]) + 64 * (uint64_t)facts[FACT_BLOCK + axis]);
    facts += FACT_ARGUMENTS;
    for (int i = 0; i < family->argument_count; facts += argument_fact_count(&family->arguments[i++])) {
        uint64_t extents = 0;
        for (int axis = 0; axis < family->arguments[i].rank; axis++)
            extents = 64 * extents + magnitude((uint64_t)facts[ARRAY_SHAPE + axis]);
        hash = hash_mix(hash, extents);
    }
    return hash;
}

static uint64_t mix_integer(uint64_t hash, int64_t value)
{
    return hash_mix(hash, (uint64_t)(value < 0) + 2 * (uint64_t)(value >= SMALL_LIMIT));
}

static uint64_t mix_integers_within(uint64_t hash, const struct argument *argument, const int64_t *facts)
{
    struct number_places places;
    by_value_places(argument, &places);
    for (int i = 0; i < places.count; i++)
        hash = type_is_whole(places.items[i].type) ? mix_integer(hash, facts[i]) : hash;
    return hash;
}

/* Steps ask of an address, or of an integer, only how it is aligned, whether it is negative, and whether it is small.
 * An integer may be a step's number, so its alignment is left out: each answer would get a variant in its turn. */
uint64_t slot_signature(const struct family *family, const int64_t *facts)
{
    bool is_disjoint = question_answer(&(struct assumption){.question = QUESTION_DISJOINT}, facts,
                                       family->model->arguments, family->model->argument_count);
    uint64_t hash = hash_mix(0, is_disjoint);
    for (int i = 0; i < FACT_ARGUMENTS; i++)
        hash = hash_mix(hash, (uint64_t)*facts++);
    for (int i = 0; i < family->argument_count; facts += argument_fact_count(&family->arguments[i++])) {
        const struct argument *argument = &family->arguments[i];
        if (argument->kind == ARGUMENT_SCALAR && type_is_whole(argument->type))
            hash = mix_integer(hash, *facts);
        if (argument_is_by_value(argument))
            hash = mix_integers_within(hash, argument, facts);
        if (argument->kind == ARGUMENT_ARRAY)
            hash = hash_mix(hash, (uint64_t)facts[ARRAY_OFFSET] % 16 + 16 * (uint64_t)!facts[ARRAY_OFFSET]);
        for (int j = 0; argument->kind == ARGUMENT_ARRAY && j < 2 * argument->rank; j++)
            hash = hash_mix(hash, (uint64_t)facts[ARRAY_SHAPE + j]);
    }
    return hash;
}

struct slot *slot_find(const struct family *family, uint64_t size_class, const int64_t *facts)
{
    for (struct slot *slot = family->slots; slot; slot = slot->next) {
        const struct artifact *artifact = slot->variant->artifact;
        if (slot->size_class == size_class && artifact_fits(artifact, facts) && !artifact_must_fold(artifact, facts))
            return slot;
    }
    return NULL;
}

/* NULL if all have users. */
static struct slot *find_stalest(const struct family *family)
{
    struct slot *stalest = NULL;
    for (struct slot *slot = family->slots; slot; slot = slot->next)
        if (!slot->users && (!stalest || slot->last_used < stalest->last_used))
            stalest = slot;
    return stalest;
}

bool slot_has_room(const struct family *family, uint64_t since)
{
    const struct slot *stalest = family->slot_count < MOST_SLOTS ? NULL : find_stalest(family);
    return !stalest || stalest->last_used < since;
}

void slot_free(struct family *family, struct slot *slot)
{
    tuner_free(family->device, slot->tuner);
    variant_drop(slot->variant);
    free(slot);
}

static void make_room(struct family *family)
{
    for (struct slot *stalest; family->slot_count >= MOST_SLOTS && (stalest = find_stalest(family));) {
        struct slot **link = &family->slots;
        while (*link && *link != stalest)
            link = &(*link)->next;
        *link = stalest->next;
        family->slot_count--;
        slot_free(family, stalest);
    }
}

struct slot *slot_add(struct family *family, uint64_t size_class, struct variant *variant, bool is_tuned)
{
    struct slot *slot = calloc(1, sizeof *slot);
    if (!slot || (is_tuned && !(slot->tuner = tuner_new(family, slot, variant->artifact)))) {
        free(slot);
        return NULL;
    }
    make_room(family);
    slot->size_class = size_class;
    slot->variant = variant_use(variant);
    slot->is_settled = !is_tuned;
    slot->next = family->slots;
    family->slots = slot;
    family->slot_count++;
    return slot;
}

static void set_variant(struct slot *slot, struct variant *variant)
{
    variant_drop(slot->variant);
    slot->variant = variant_use(variant);
}

void slot_promote(struct family *family, struct slot *slot, struct variant *variant)
{
    lock_acquire(&family->lock);
    set_variant(slot, variant);
    lock_release(&family->lock);
}

void slot_replace(struct family *family, const int64_t *facts, struct variant *variant)
{
    lock_acquire(&family->lock);
    struct slot *slot = slot_find(family, slot_size_class(family, facts), facts);
    if (slot && slot->is_settled)
        set_variant(slot, variant);
    lock_release(&family->lock);
}

struct variant *slot_variant(struct family *family, struct slot *slot)
{
    lock_acquire(&family->lock);
    struct variant *variant = variant_use(slot->variant);
    lock_release(&family->lock);
    return variant;
}
