/* Strings to pointers, in an arena. Zeroed, a map is empty. */
#ifndef KRN_SUPPORT_MAP_H
#define KRN_SUPPORT_MAP_H

#include "support/arena.h"

struct map {
    struct map_entry {
        const char *key; /* NULL in an empty slot */
        union {
            void *value;
            const void *constant; /* in a const_map */
        };
    } * slots;
    int count, capacity;
};

/* NULL if the key is absent. */
void *map_get(const struct map *map, const char *key);

/* The key is not copied. */
void map_put(struct arena *arena, struct map *map, const char *key, void *value);

/* The same, for values that must not be changed through it. */
struct const_map {
    struct map map;
};

const void *const_map_get(const struct const_map *map, const char *key);
void const_map_put(struct arena *arena, struct const_map *map, const char *key, const void *value);

#endif
