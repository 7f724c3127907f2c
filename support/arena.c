#include "support/arena.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer sees only chunks, so it is told of each allocation, and of a gap after it. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define IS_SANITIZED
#endif
#endif
#if defined(IS_SANITIZED) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
enum { GAP = 8 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) (void)0
enum { GAP = 0 };
#endif

enum { FIRST_CHUNK = 4096, LARGEST_CHUNK = 64 * 1024 };

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    max_align_t data[];
};

/* Freed chunks of the usual size wait here. malloc would give their pages back to the system, and faulting them in
 * again takes a third of a compilation's time. A sanitizer gets none, since it must see each chunk freed. */
static _Atomic(struct arena_chunk *) spares[32];

static struct arena_chunk *take_spare(void)
{
    struct arena_chunk *chunk = NULL;
    for (size_t i = 0; i < COUNT_OF(spares) && !chunk; i++)
        chunk = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
    return chunk;
}

static bool keep_spare(struct arena_chunk *chunk)
{
    for (size_t i = 0; !GAP && chunk->size == LARGEST_CHUNK && i < COUNT_OF(spares); i++)
        if (!spares[i] && atomic_compare_exchange_strong(&spares[i], &(struct arena_chunk *){NULL}, chunk))
            return true;
    return false;
}

__attribute__((destructor)) void arena_free_spares(void)
{
    for (struct arena_chunk *chunk; (chunk = take_spare());)
        free(chunk);
}

static void add_chunk(struct arena *arena, size_t size)
{
    /* Chunks stay below malloc's mmap threshold. */
    size_t usual = arena->total < FIRST_CHUNK ? FIRST_CHUNK : arena->total;
    if (usual > LARGEST_CHUNK)
        usual = LARGEST_CHUNK;
    if (size < usual)
        size = usual;
    if (arena->limit && arena->total + size > arena->limit)
        longjmp(*arena->escape, ARENA_OVER_LIMIT);
    struct arena_chunk *chunk = size == LARGEST_CHUNK ? take_spare() : NULL;
    if (!chunk)
        chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        longjmp(*arena->escape, ARENA_OUT_OF_MEMORY);
    chunk->size = size;
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->total += size;
    arena->next = (char *)chunk->data;
    arena->end = arena->next + size;
    ASAN_POISON_MEMORY_REGION(arena->next, size);
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        longjmp(*arena->escape, ARENA_OUT_OF_MEMORY);
    size_t taken = (size + GAP + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->next || taken > (size_t)(arena->end - arena->next))
        add_chunk(arena, taken);
    void *memory = arena->next;
    arena->next += taken;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memset(memory, 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_keep(struct arena *arena, const char *string)
{
    return string ? arena_string(arena, string, strlen(string)) : NULL;
}

char *arena_format_list(struct arena *arena, const char *format, va_list arguments)
{
    char buffer[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(buffer, sizeof buffer, format, again);
    va_end(again);
    if (length < (int)sizeof buffer)
        return arena_string(arena, buffer, length < 0 ? 0 : (size_t)length);
    char *text = arena_allocate(arena, (size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(struct arena *arena, void *items, int count, int *capacity, size_t item_size)
{
    if (*capacity > INT32_MAX / 2)
        longjmp(*arena->escape, ARENA_OVER_LIMIT);
    int larger = *capacity ? *capacity * 2 : 4;
    void *grown = arena_allocate(arena, (size_t)larger * item_size);
    if (count)
        memcpy(grown, items, (size_t)count * item_size);
    *capacity = larger;
    return grown;
}

void arena_free(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        /* Only early chunks are kept: a late one would pin the heap below it. */
        arena->total -= chunk->size;
        if (arena->total > COUNT_OF(spares) * LARGEST_CHUNK || !keep_spare(chunk))
            free(chunk);
    }
    *arena = (struct arena){0};
}

void arena_clear(struct arena *arena)
{
    struct arena empty = {.limit = arena->limit, .escape = arena->escape};
    arena_free(arena);
    *arena = empty;
}
