#include "cli/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

void exit_out_of_memory(void)
{
    report(NULL, "out of memory");
    exit(EXIT_FAULT);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        exit_out_of_memory();
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count, size);
    if (!memory)
        exit_out_of_memory();
    return memory;
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit_out_of_memory();
    return text;
}

static ssize_t add_to_draft(void *state, const char *data, size_t size)
{
    struct draft *draft = state;
    if (draft->length + size >= draft->capacity) {
        draft->capacity = 2 * (draft->length + size);
        draft->text = reallocate(draft->text, draft->capacity + 1, 1);
    }
    memcpy(draft->text + draft->length, data, size);
    draft->length += size;
    draft->text[draft->length] = '\0';
    return (ssize_t)size;
}

/* A stream from open_memstream would drop text when memory ran out, and not say so. */
FILE *draft_open(struct draft *draft)
{
    *draft = (struct draft){.text = allocate(1, 1)};
    draft->stream = fopencookie(draft, "w", (cookie_io_functions_t){.write = add_to_draft});
    if (!draft->stream)
        exit_out_of_memory();
    /* With nothing held back, the flush that exit makes has nothing to allocate for. */
    setvbuf(draft->stream, NULL, _IONBF, 0);
    return draft->stream;
}

char *draft_close(struct draft *draft)
{
    fclose(draft->stream);
    return draft->text;
}
