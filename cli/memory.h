/* Memory for small things only: these end the process when it runs out. */
#ifndef KRN_CLI_MEMORY_H
#define KRN_CLI_MEMORY_H

#include <stdio.h>

_Noreturn void exit_out_of_memory(void);

/* New memory from `allocate` is zeroed. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *copy_text(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *format_text(const char *format, ...);

/* Text that is written through a stream. It must stay where it is until it is closed. */
struct draft {
    FILE *stream;
    char *text;
    size_t length, capacity;
};

__attribute__((returns_nonnull)) FILE *draft_open(struct draft *draft);

/* The text, to be freed. */
__attribute__((returns_nonnull)) char *draft_close(struct draft *draft);

#endif
