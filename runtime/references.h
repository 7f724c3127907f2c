/* Counts the owners of an object that threads share. */
#ifndef KRN_RUNTIME_REFERENCES_H
#define KRN_RUNTIME_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

struct references {
    atomic_size_t count;
};

static inline void references_start(struct references *references)
{
    atomic_init(&references->count, 1);
}

static inline void references_add(struct references *references)
{
    atomic_fetch_add_explicit(&references->count, 1, memory_order_relaxed);
}

/* Adds one unless the last owner has gone. */
static inline bool references_revive(struct references *references)
{
    size_t count = atomic_load(&references->count);
    while (count > 0)
        if (atomic_compare_exchange_weak(&references->count, &count, count + 1))
            return true;
    return false;
}

static inline bool references_none(struct references *references)
{
    return atomic_load(&references->count) == 0;
}

/* Whether that was the last. */
static inline bool references_drop(struct references *references)
{
    return atomic_fetch_sub_explicit(&references->count, 1, memory_order_acq_rel) == 1;
}

#endif
