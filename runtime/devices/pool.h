/* Keeps the device memory of freed arrays for later ones, since a driver is slow to allocate, and waits to free.
 *
 * A block returns to the pool while work on it may still be queued, so its next owner's work must come after that. The
 * device's own queue is in order with every stream. So only a block that passes from one stream to another needs more,
 * which is a small piece of work on that queue in between. */
#ifndef KRN_RUNTIME_DEVICES_POOL_H
#define KRN_RUNTIME_DEVICES_POOL_H

#include "runtime/backend.h"
#include "support/system.h"

/* Beside a stream's serial number, these say who may have work on a block. */
#define USER_ROOT UINT64_C(0)
#define USER_STREAMS (UINT64_MAX - 1)
#define USER_PROGRAM UINT64_MAX /* in queues that krn does not know */

struct block {
    struct block *next;
    union buffer buffer;
    size_t bytes;
    _Atomic(uint64_t) user;
    bool is_captured; /* so the program's own graph may use it for as long as the device is open */
};

/* Four for each power of two. */
enum { POOL_BINS = 4 * 64 };

/* A root's. */
struct pool {
    struct lock lock;
    struct block *bins[POOL_BINS]; /* each has the newest first */
    struct block *captured;
    size_t count, bytes, most_bytes;
};

void pool_open(krn_device *root, enum pool_mode mode);

/* The device must be idle. */
void pool_close(krn_device *root);

/* At least `bytes`, which may be 0. If it is zeroed or `queue` is the root, it is ready for any queue, and otherwise
 * for that one. NULL after an error. */
struct block *pool_take(krn_device *queue, size_t bytes, bool zeroed, krn_error **error);

/* Takes the block back, unless that is unsafe or the pool is full. It never waits. */
bool pool_keep(krn_device *root, struct block *block);

/* Gives the block to the pool, or else to the driver. Accepts NULL. */
void pool_give(krn_device *root, struct block *block);

/* For a call of the driver that has ended with `*failure`, which may be NULL. If memory ran out and the pool has any,
 * it gives the driver all of that and clears the failure, so that the call can be made again. It may wait. */
bool pool_makes_room(krn_device *root, krn_error **failure);

int64_t pool_bytes(krn_device *root);

/* Precedes each piece of work on a block, which may be NULL. */
static inline void block_note_user(struct block *block, uint64_t user)
{
    if (!block || user == USER_ROOT)
        return;
    uint64_t known = atomic_load_explicit(&block->user, memory_order_relaxed), both;
    do
        both = known == USER_ROOT || known == user || user == USER_PROGRAM ? user
               : known == USER_PROGRAM                                     ? USER_PROGRAM
                                                                           : USER_STREAMS;
    while (both != known && !atomic_compare_exchange_weak(&block->user, &known, both));
}

#endif
