#include "support/map.h"

#include <stdint.h>
#include <string.h>

static struct map_entry *find_slot(const struct map *map, const char *key)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (const char *at = key; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    for (;; hash++) {
        struct map_entry *slot = &map->slots[hash & (uint32_t)(map->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

void *map_get(const struct map *map, const char *key)
{
    return map->count ? find_slot(map, key)->value : NULL;
}

const void *const_map_get(const struct const_map *map, const char *key)
{
    return map->map.count ? find_slot(&map->map, key)->constant : NULL;
}

static struct map_entry *claim_slot(struct arena *arena, struct map *map, const char *key)
{
    if (2 * map->count >= map->capacity) {
        struct map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
        larger.slots = NEW_ARRAY(arena, struct map_entry, larger.capacity);
        for (int i = 0; i < map->capacity; i++)
            if (map->slots[i].key)
                *find_slot(&larger, map->slots[i].key) = map->slots[i];
        *map = larger;
    }
    struct map_entry *slot = find_slot(map, key);
    map->count += !slot->key;
    slot->key = key;
    return slot;
}

void map_put(struct arena *arena, struct map *map, const char *key, void *value)
{
    claim_slot(arena, map, key)->value = value;
}

void const_map_put(struct arena *arena, struct const_map *map, const char *key, const void *value)
{
    claim_slot(arena, &map->map, key)->constant = value;
}
