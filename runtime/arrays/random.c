/* Seeds xoroshiro128+ as Numba does: SplitMix64 gives the first state, and each next one is 2^64 steps on. The
 * generator is the 2016 version, with the rotations 55 and 36 and the shift 14. */
#include <stdlib.h>

#include "support/error.h"

struct state {
    uint64_t s0, s1;
};

enum { STATE_BITS = 128 };

/* A step is linear over GF(2), so any number of steps is fixed by what it makes of each bit. */
struct linear_map {
    struct state images[STATE_BITS];
};

static uint64_t rotate_left(uint64_t value, int count)
{
    return value << count | value >> (64 - count);
}

static struct state step(struct state state)
{
    uint64_t mixed = state.s0 ^ state.s1;
    return (struct state){rotate_left(state.s0, 55) ^ mixed ^ mixed << 14, rotate_left(mixed, 36)};
}

static struct state apply(const struct linear_map *map, struct state state)
{
    struct state sum = {0, 0};
    for (int bit = 0; bit < 64; bit++) {
        uint64_t low = -(state.s0 >> bit & 1), high = -(state.s1 >> bit & 1);
        sum.s0 ^= (map->images[bit].s0 & low) ^ (map->images[64 + bit].s0 & high);
        sum.s1 ^= (map->images[bit].s1 & low) ^ (map->images[64 + bit].s1 & high);
    }
    return sum;
}

static void square(struct linear_map *map)
{
    struct linear_map once = *map;
    for (int bit = 0; bit < STATE_BITS; bit++)
        map->images[bit] = apply(&once, once.images[bit]);
}

/* 2^64 steps. */
static struct linear_map jump_map(void)
{
    struct linear_map map;
    for (int bit = 0; bit < 64; bit++) {
        map.images[bit] = step((struct state){(uint64_t)1 << bit, 0});
        map.images[64 + bit] = step((struct state){0, (uint64_t)1 << bit});
    }
    for (int i = 0; i < 64; i++)
        square(&map);
    return map;
}

static uint64_t split_mix(uint64_t seed)
{
    uint64_t mixed = seed + 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

static void make_states(struct state *states, int64_t count, uint64_t seed, uint64_t subsequence_start)
{
    struct linear_map jump = jump_map(), power = jump;
    struct state state = {split_mix(seed), split_mix(seed)};
    for (uint64_t jumps = subsequence_start; jumps; jumps >>= 1) {
        if (jumps & 1)
            state = apply(&power, state);
        square(&power);
    }
    for (int64_t i = 0; i < count; i++) {
        states[i] = state;
        state = apply(&jump, state);
    }
}

static krn_array *new_state_array(krn_device *device, int64_t count, krn_error **error)
{
    krn_array *array = NULL;
    krn_record *record = krn_record_new(sizeof(struct state), error);
    if (krn_record_add(record, "s0", offsetof(struct state, s0), KRN_UINT64, 0, NULL, error) == KRN_OK &&
        krn_record_add(record, "s1", offsetof(struct state, s1), KRN_UINT64, 0, NULL, error) == KRN_OK)
        array = krn_array_new_records(device, record, 1, &count, error);
    krn_record_free(record);
    return array;
}

krn_array *krn_array_new_random_states(krn_device *device, int64_t count, uint64_t seed, uint64_t subsequence_start,
                                       krn_error **error)
{
    krn_array *array = new_state_array(device, count, error);
    if (!array || count == 0)
        return array;
    size_t bytes = sizeof(struct state) * (size_t)count;
    struct state *states = malloc(bytes);
    if (states)
        make_states(states, count, seed, subsequence_start);
    krn_status status = states ? krn_array_write(array, states, bytes, error) : error_out_of_memory(error);
    free(states);
    if (status == KRN_OK)
        return array;
    krn_array_free(array);
    return NULL;
}
