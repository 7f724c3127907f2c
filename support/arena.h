/* Memory that is freed all at once. One compilation owns one arena. */
#ifndef KRN_SUPPORT_ARENA_H
#define KRN_SUPPORT_ARENA_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

enum arena_escape { ARENA_OUT_OF_MEMORY = 1, ARENA_OVER_LIMIT, ARENA_ABANDONED };

/* Allocation never returns NULL: it jumps to `escape`, which the owner sets with setjmp. So code that allocates from
 * an arena must hold no other resource. */
struct arena {
    struct arena_chunk *chunks;
    char *next, *end;
    size_t total;
    size_t limit; /* 0 for none */
    jmp_buf *escape;
};

/* Zeroed, and aligned for any type. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text, size_t length);
char *arena_keep(struct arena *arena, const char *string); /* NULL gives NULL */
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_format_list(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void arena_free(struct arena *arena);

/* The same, but it keeps its escape and its limit, and so can be used again. */
void arena_clear(struct arena *arena);

/* The process keeps up to 2 MiB of freed arenas for the next ones. This frees that too, as unloading does. */
void arena_free_spares(void);

#define NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, length) ((type *)arena_allocate(arena, sizeof(type) * (size_t)(length)))

/* A growing array in an arena. Zeroed, it is empty. */
#define LIST(type) \
    struct { \
        type *items; \
        int count, capacity; \
    }

void *arena_grow(struct arena *arena, void *items, int count, int *capacity, size_t item_size);

/* The item must not itself push to the list. */
#define PUSH(arena, list, ...) \
    do { \
        if ((list).count == (list).capacity) \
            (list).items = \
                arena_grow(arena, (list).items, (list).count, &(list).capacity, sizeof(__typeof__(*(list).items))); \
        (list).items[(list).count] = (__VA_ARGS__); \
        (list).count++; \
    } while (0)

#endif
