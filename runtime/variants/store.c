#include "runtime/variants/store.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/modules/module.h"
#include "runtime/variants/cache.h"
#include "runtime/variants/family.h"

/* A warm start reads the whole entry, so it stays small. The newest artifact is kept whatever its size. */
enum { MOST_STORED = 32, MOST_SOURCE_BYTES = 512 << 10, ARENA_LIMIT = 256 << 20 };

static bool is_stored(const struct family *family)
{
    return family->module->program && family->device->description.uses_cache && cache_is_on();
}

static void digest_target(struct digest *key, const struct target *target)
{
    const int64_t traits[] = {target->language,
                              target->is_cpu,
                              target->has_float64,
                              target->has_int64_atomics,
                              target->has_wide_vectors,
                              target->warps,
                              target->may_be_old_pocl,
                              target->may_be_pocl_7,
                              target->finds_races,
                              target->architecture,
                              target->compute_units,
                              target->block_threads,
                              target->stated_block_threads,
                              target->static_shared_bytes,
                              target->shared_bytes,
                              target->thread_private_bytes,
                              target->block_private_bytes,
                              target->parameter_bytes};
    digest_add_text(key, target->name);
    digest_add(key, traits, sizeof traits);
    digest_add(key, target->block_limit, sizeof target->block_limit);
    digest_add(key, target->grid_limit, sizeof target->grid_limit);
}

static struct digest key_of(const struct family *family)
{
    struct digest key = program_digest(family->module->program);
    digest_target(&key, &family->device->description.target);
    digest_add_optional(&key, family->kernel);
    digest_add_optional(&key, family->driver);
    for (int i = 0; i < family->argument_count; i++) {
        const struct argument *argument = &family->arguments[i];
        const int traits[] = {(int)argument->kind, (int)argument->type, argument->untyped, argument->rank,
                              argument->width};
        digest_add(&key, traits, sizeof traits);
        digest_add_optional(&key, argument->name);
        digest_add_optional(&key, argument->text);
        digest_add_record(&key, argument->record);
    }
    return key;
}

/* The arena may jump. */
static void read_entry(struct store *store, const struct family *family, struct digest key)
{
    size_t size = 0;
    store->bytes = cache_read(key, &size);
    if (!store->bytes)
        return;
    struct stored_variants all = stored_variants_read(&store->arena, store->bytes, size);
    for (int i = 0; i < all.list.count; i++) {
        struct stored_variant *variant = &all.list.items[i];
        variant->artifact.target = family->device->description.target;
        if (variant->artifact.argument_count == family->argument_count &&
            program_confirms(family->module->program, &variant->artifact))
            PUSH(&store->arena, store->variants.list, *variant);
    }
}

static void try_to_read(struct store *store, const struct family *family, struct digest key)
{
    jmp_buf escape;
    store->arena = (struct arena){.escape = &escape, .limit = ARENA_LIMIT};
    if (!setjmp(escape))
        read_entry(store, family, key);
}

const struct artifact *store_open(struct store *store, const struct family *family)
{
    if (!store->is_open && is_stored(family))
        try_to_read(store, family, key_of(family));
    store->is_open = true;
    return store->variants.list.count ? &store->variants.list.items[0].artifact : NULL;
}

static const struct artifact *find(const struct store *store, const int64_t *facts, struct stored_variant wanted)
{
    for (int i = 0; i < store->variants.list.count; i++) {
        const struct stored_variant *variant = &store->variants.list.items[i];
        if (variant->has_won == wanted.has_won && variant->size_class == wanted.size_class &&
            variant->artifact.is_general == wanted.artifact.is_general && artifact_fits(&variant->artifact, facts) &&
            !artifact_must_fold(&variant->artifact, facts))
            return &variant->artifact;
    }
    return NULL;
}

const struct artifact *store_find_guess(const struct store *store, const int64_t *facts, bool is_general)
{
    return find(store, facts, (struct stored_variant){.artifact.is_general = is_general});
}

const struct artifact *store_find_winner(const struct store *store, const int64_t *facts, uint64_t size_class)
{
    return find(store, facts, (struct stored_variant){.has_won = true, .size_class = size_class});
}

/* The arena may jump. */
static void write_entry(struct store *store, struct digest key, struct stored_variant *newest)
{
    struct stored_variants kept = {0};
    PUSH(&store->arena, kept.list, *newest);
    size_t source_bytes = strlen(newest->artifact.source);
    for (int i = 0; i < store->variants.list.count && kept.list.count < MOST_STORED; i++) {
        const struct stored_variant *older = &store->variants.list.items[i];
        source_bytes += strlen(older->artifact.source);
        if (source_bytes <= MOST_SOURCE_BYTES)
            PUSH(&store->arena, kept.list, *older);
    }
    struct text bytes = {.arena = &store->arena};
    stored_variants_write(&kept, &bytes);
    cache_write(key, bytes.data, bytes.length);
}

static void try_to_write(struct store *store, struct digest key, struct stored_variant *newest)
{
    jmp_buf escape;
    store->arena.escape = &escape;
    if (!setjmp(escape))
        write_entry(store, key, newest);
    store->arena.escape = NULL;
}

void store_write(const struct family *family, const struct artifact *artifact, bool has_won, uint64_t size_class)
{
    struct artifact *copy = is_stored(family) ? artifact_copy(artifact) : NULL;
    if (!copy)
        return;
    struct digest key = key_of(family);
    struct store present = {0};
    try_to_read(&present, family, key);
    try_to_write(&present, key, &(struct stored_variant){*copy, has_won, size_class});
    store_close(&present);
    artifact_free(copy);
}

void store_close(struct store *store)
{
    free(store->bytes);
    arena_free(&store->arena);
}
