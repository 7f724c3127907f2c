#include "runtime/devices/pool.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"

enum {
    /* The pool keeps at most this fraction of the device's memory, since other libraries cannot ask for it back. A
     * CPU's memory is also the host's. */
    GPU_SHARE = 4,
    CPU_SHARE = 8,
    MOST_BLOCKS = 16384,
    MOST_LOOKS = 16 /* in each bin, so that blocks that never fit cost little */
};

void pool_open(krn_device *root, enum pool_mode mode)
{
    const struct device_description *description = &root->description;
    lock_create(&root->pool.lock);
    if (mode == POOL_ON)
        root->pool.most_bytes =
            (size_t)description->memory_bytes / (description->target.is_cpu ? CPU_SHARE : GPU_SHARE);
}

static void release_blocks(krn_device *root, struct block *block)
{
    for (struct block *next; block; block = next) {
        next = block->next;
        root->backend->release(root->context, (struct allocation){.kind = ALLOCATION_DEVICE, .buffer = block->buffer});
        free(block);
    }
}

/* Says whether there was anything to give back. */
static bool trim(krn_device *root)
{
    struct pool *pool = &root->pool;
    struct block *taken = NULL;
    lock_acquire(&pool->lock);
    for (int bin = 0; pool->count; bin++) {
        for (struct block *block; (block = pool->bins[bin]); pool->count--) {
            pool->bins[bin] = block->next;
            block->next = taken;
            taken = block;
        }
    }
    pool->bytes = 0;
    lock_release(&pool->lock);
    bool had_any = taken;
    release_blocks(root, taken);
    return had_any;
}

void pool_close(krn_device *root)
{
    trim(root);
    release_blocks(root, root->pool.captured);
    lock_destroy(&root->pool.lock);
}

bool pool_makes_room(krn_device *root, krn_error **failure)
{
    if (krn_error_status(*failure) != KRN_ERROR_MEMORY || !trim(root))
        return false;
    krn_error_free(*failure);
    *failure = NULL;
    /* A driver that does not wait to free a buffer keeps it until the work on it is done. */
    return root->backend->release_waits || root->backend->finish(root->context, failure) == KRN_OK;
}

int64_t pool_bytes(krn_device *root)
{
    lock_acquire(&root->pool.lock);
    size_t bytes = root->pool.bytes;
    lock_release(&root->pool.lock);
    return (int64_t)bytes;
}

/* Sizes are at least 4. */
static int bin_of(size_t bytes)
{
    int power = 63 - __builtin_clzll(bytes);
    return 4 * power + (int)(bytes >> (power - 2) & 3);
}

/* ---- Giving ---- */

bool pool_keep(krn_device *root, struct block *block)
{
    struct pool *pool = &root->pool;
    lock_acquire(&pool->lock);
    bool is_wanted =
        block->user != USER_PROGRAM && pool->count < MOST_BLOCKS && pool->bytes + block->bytes <= pool->most_bytes;
    struct block **list = block->is_captured ? &pool->captured : is_wanted ? &pool->bins[bin_of(block->bytes)] : NULL;
    if (list) {
        block->next = *list;
        *list = block;
        pool->count += !block->is_captured;
        pool->bytes += block->is_captured ? 0 : block->bytes;
    }
    lock_release(&pool->lock);
    return list;
}

void pool_give(krn_device *root, struct block *block)
{
    if (!block || pool_keep(root, block))
        return;
    device_release(root, block->buffer);
    free(block);
}

/* ---- Taking ---- */

static bool is_ordered(const struct block *block, uint64_t user)
{
    return block->user == USER_ROOT || block->user == user;
}

/* A block serves sizes for which it is at most a quarter too large. */
static size_t largest_for(size_t bytes)
{
    return (bytes + bytes / 4) / 4 * 4;
}

struct search {
    struct block *block;
    bool is_growing; /* the pool has one that is only a little too small */
    bool is_crowded; /* it would have no room for a new one, when that is freed */
};

/* If there is a choice, it finds one that no other stream has used. */
static struct block **find(struct pool *pool, size_t bytes, uint64_t user, bool *is_growing)
{
    struct block **found = NULL;
    for (int bin = bin_of(bytes) - 1; bin <= bin_of(largest_for(bytes)); bin++) {
        struct block **link = &pool->bins[bin];
        for (int looks = 0; *link && looks < MOST_LOOKS; looks++, link = &(*link)->next) {
            size_t own = (*link)->bytes;
            *is_growing |= own < bytes && largest_for(own) >= bytes;
            if (own < bytes || own > largest_for(bytes))
                continue;
            if (is_ordered(*link, user))
                return link;
            found = found ? found : link;
        }
    }
    return found;
}

static struct search remove_block(struct pool *pool, size_t bytes, uint64_t user)
{
    struct search found = {0};
    lock_acquire(&pool->lock);
    struct block **link = find(pool, bytes, user, &found.is_growing);
    if (link) {
        found.block = *link;
        *link = found.block->next;
        found.block->next = NULL;
        pool->count--;
        pool->bytes -= found.block->bytes;
    }
    found.is_crowded = pool->count == MOST_BLOCKS || pool->bytes + bytes > pool->most_bytes;
    lock_release(&pool->lock);
    return found;
}

static krn_status hand_on(krn_device *queue, struct block *block, size_t bytes, bool zeroed, krn_error **error)
{
    krn_device *root = queue->root;
    if (!zeroed && is_ordered(block, queue->serial))
        return KRN_OK;
    bool is_idle = block->user == USER_ROOT;
    block->user = USER_ROOT;
    return copy_zeroes(root, block->buffer, zeroed ? bytes : 4, is_idle, error);
}

static struct block *new_block(krn_device *root, size_t bytes, bool zeroed, krn_error **error)
{
    struct block *block = calloc(1, sizeof *block);
    if (!block) {
        error_out_of_memory(error);
        return NULL;
    }
    /* A GPU's OpenCL driver may allocate only when a buffer is first used, and must say now if it has no room. */
    const struct target *target = &root->description.target;
    size_t zeroed_bytes = zeroed ? bytes : target->language == LANGUAGE_OPENCL && !target->is_cpu ? 4 : 0;
    struct allocation allocation = {.kind = ALLOCATION_DEVICE};
    if (device_allocate_as(root, bytes, zeroed_bytes, &allocation, error) != KRN_OK) {
        free(block);
        return NULL;
    }
    block->buffer = allocation.buffer;
    block->bytes = bytes;
    return block;
}

/* Where sizes keep growing, exact blocks would each serve once and then fill the pool. */
static struct block *new_block_with_room(krn_device *root, size_t bytes, bool zeroed, krn_error **error)
{
    krn_error *failure = NULL;
    struct block *block = new_block(root, largest_for(bytes), zeroed, &failure);
    if (block || krn_error_status(failure) != KRN_ERROR_MEMORY) {
        failure_hand_over(failure, error);
        return block;
    }
    krn_error_free(failure);
    return new_block(root, bytes, zeroed, error);
}

/* Work in the program's own graph runs at times that krn never learns of, so its memory is shared with nothing. */
static struct block *take_for_capture(krn_device *queue, size_t bytes, bool zeroed, krn_error **error)
{
    struct block *block = new_block(queue->root, bytes, false, error);
    if (!block)
        return NULL;
    block->is_captured = true;
    if (!zeroed || copy_zeroes(queue, block->buffer, bytes, true, error) == KRN_OK)
        return block;
    pool_give(queue->root, block);
    return NULL;
}

/* Where the driver waits to free memory, that wait is made first, in a way that the program can give up. */
static krn_status give_all_back(krn_device *root, krn_error **error)
{
    krn_status status = root->backend->release_waits ? interrupt_await_queue(root, error) : KRN_OK;
    if (status == KRN_OK)
        trim(root);
    return status;
}

struct block *pool_take(krn_device *queue, size_t bytes, bool zeroed, krn_error **error)
{
    krn_device *root = queue->root;
    bool is_captured;
    bytes = device_padded(bytes);
    if (device_ask_if_captured(queue, &is_captured, error) != KRN_OK)
        return NULL;
    if (is_captured)
        return take_for_capture(queue, bytes, zeroed, error);
    struct search found = remove_block(&root->pool, bytes, queue->serial);
    struct block *block = found.block;
    if (!block && found.is_crowded && pool_bytes(root) && give_all_back(root, error) != KRN_OK)
        return NULL;
    if (!block)
        return (found.is_growing && !found.is_crowded ? new_block_with_room : new_block)(root, bytes, zeroed, error);
    if (hand_on(queue, block, bytes, zeroed, error) == KRN_OK)
        return block;
    release_blocks(root, block);
    return NULL;
}

krn_status krn_trim(krn_device *device, krn_error **error)
{
    if (!failure_admits(device, "device", error))
        return failure_refusal(error);
    krn_status status = give_all_back(device->root, error);
    if (status == KRN_OK)
        bulk_trim(device->root);
    return status;
}
