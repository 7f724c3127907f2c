#include "support/error.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/text.h"

struct krn_error {
    krn_status status;
    struct arena arena;
    struct text message;
    LIST(struct diagnostic) diagnostics;
};

/* Stands in when there is no memory for an error. It is never written or freed, and stays in read-only memory, though
 * the API's errors are not const. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcast-qual"
static const struct diagnostic no_memory_diagnostic = {.message = "out of memory"};
static const struct krn_error no_memory_error = {
    .status = KRN_ERROR_MEMORY,
    .message = {.data = "error: out of memory\n"},
    .diagnostics = {(struct diagnostic *)&no_memory_diagnostic, 1, 1},
};
static krn_error *const no_memory = (krn_error *)&no_memory_error;
#pragma GCC diagnostic pop

krn_status error_out_of_memory(krn_error **error)
{
    if (error && !*error)
        *error = no_memory;
    return error ? (*error)->status : KRN_ERROR_MEMORY;
}

const struct diagnostic *error_cause(const krn_error *error)
{
    int index = 0;
    while (index + 1 < error->diagnostics.count && error->diagnostics.items[index].is_note)
        index++;
    return &error->diagnostics.items[index];
}

/* Control characters could move a terminal's cursor, and a tab would put the caret out of line. */
static void add_printable(struct text *text, const char *string)
{
    for (; *string; string++)
        text_append(text, (unsigned char)*string < ' ' || *string == 0x7F ? " " : string, 1);
}

static const char *excerpt_of(struct arena *arena, const struct place *place)
{
    struct text text = {.arena = arena};
    text_format(&text, "%5d | ", place->line);
    add_printable(&text, place->line_text);
    text_add(&text, "\n      | ");
    text_repeat(&text, ' ', place->column - 1);
    text_add(&text, "^");
    text_repeat(&text, '~', place->width - 1);
    text_add(&text, "\n");
    return text_string(&text);
}

static void render(struct text *text, const struct diagnostic *diagnostic)
{
    const struct place *place = &diagnostic->place;
    if (place->file && place->line)
        text_format(text, "%s:%d:%d: ", place->file, place->line, place->column);
    else if (place->file)
        text_format(text, "%s: ", place->file);
    text_format(text, "%s: %s\n", diagnostic->is_note ? "note" : "error", diagnostic->message);
    if (diagnostic->excerpt)
        text_add(text, diagnostic->excerpt);
    if (diagnostic->hint)
        text_format(text, "  hint: %s\n", diagnostic->hint);
}

static bool append(krn_error *error, const struct diagnostic *diagnostic)
{
    jmp_buf escape;
    struct arena *arena = &error->arena;
    arena->escape = &escape;
    if (setjmp(escape))
        return false;
    struct diagnostic copy = *diagnostic;
    copy.place.file = arena_keep(arena, copy.place.file);
    copy.place.line_text = NULL;
    copy.message = arena_keep(arena, copy.message);
    copy.remedy = copy.remedy ? copy.remedy : remedy_name(copy.hint);
    copy.hint = arena_keep(arena, copy.hint);
    copy.exception = arena_keep(arena, copy.exception);
    copy.excerpt = diagnostic->place.line_text ? excerpt_of(arena, &diagnostic->place) : NULL;
    render(&error->message, &copy);
    PUSH(arena, error->diagnostics, copy);
    return true;
}

krn_status error_add(krn_error **error, krn_status status, const struct diagnostic *diagnostic)
{
    if (!error)
        return status;
    if (*error) {
        /* An error that lacks a later diagnostic is still true. Notes that lack one would pass for the whole. */
        if (*error != no_memory && !append(*error, diagnostic) && (*error)->status == KRN_OK)
            (*error)->status = KRN_ERROR_MEMORY;
        return (*error)->status;
    }
    krn_error *made = calloc(1, sizeof *made);
    if (made) {
        made->status = status;
        made->message.arena = &made->arena;
    }
    if (!made || !append(made, diagnostic)) {
        krn_error_free(made);
        return error_out_of_memory(error);
    }
    *error = made;
    return status;
}

PRINTF_LIKE(4, 0)
static krn_status add_formatted(krn_error **error, krn_status status, struct diagnostic diagnostic, const char *format,
                                va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    diagnostic.message = message;
    return error_add(error, status, &diagnostic);
}

krn_status error_set(krn_error **error, krn_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    status = add_formatted(error, status, (struct diagnostic){0}, format, arguments);
    va_end(arguments);
    return status;
}

krn_status error_at(krn_error **error, krn_status status, const struct place *place, const char *hint,
                    const char *format, ...)
{
    struct diagnostic diagnostic = {.place = place ? *place : (struct place){0}, .hint = hint};
    va_list arguments;
    va_start(arguments, format);
    status = add_formatted(error, status, diagnostic, format, arguments);
    va_end(arguments);
    return status;
}

krn_status krn_error_status(const krn_error *error)
{
    return error ? error->status : KRN_OK;
}

const char *krn_error_message(const krn_error *error)
{
    return error ? text_string(&error->message) : "";
}

size_t krn_error_count(const krn_error *error)
{
    return error ? (size_t)error->diagnostics.count : 0;
}

const char *krn_error_part(const krn_error *error, size_t index, krn_part part)
{
    if (index >= krn_error_count(error))
        return "";
    const struct diagnostic *diagnostic = &error->diagnostics.items[index];
    switch (part) {
    case KRN_PART_SEVERITY:
        return diagnostic->is_note ? "note" : "error";
    case KRN_PART_FILE:
        return diagnostic->place.file ? diagnostic->place.file : "";
    case KRN_PART_MESSAGE:
        return diagnostic->message;
    case KRN_PART_HINT:
        return diagnostic->hint ? diagnostic->hint : "";
    case KRN_PART_EXCERPT:
        return diagnostic->excerpt ? diagnostic->excerpt : "";
    case KRN_PART_REMEDY:
        return diagnostic->remedy ? diagnostic->remedy : "";
    case KRN_PART_EXCEPTION:
        return diagnostic->exception ? diagnostic->exception : "";
    }
    return "";
}

int krn_error_line(const krn_error *error, size_t index)
{
    return index < krn_error_count(error) ? error->diagnostics.items[index].place.line : 0;
}

int krn_error_column(const krn_error *error, size_t index)
{
    return index < krn_error_count(error) ? error->diagnostics.items[index].place.column : 0;
}

void krn_error_free(krn_error *error)
{
    if (!error || error == no_memory)
        return;
    arena_free(&error->arena);
    free(error);
}
