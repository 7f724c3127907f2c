#include "support/report.h"

#include <stdlib.h>

#include "support/text.h"

enum { MOST_ITEMS = 60, LONGEST_QUOTE = 60, LONGEST_LINE = 400 };

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static int count_characters(const char *from, const char *to)
{
    int count = 0;
    for (; from < to; from++)
        count += !continues_character(*from);
    return count;
}

/* Generated text that opens with a line "# krn: line 12 of FILE" says so before each part that it took from a file. */
void source_read_origins(struct arena *arena, struct source *source)
{
    static const char marker[] = "# krn: line ";
    if (!text_after(source->text, marker))
        return;
    source->origin_count = 2;
    for (int i = 0; i < source->length; i++)
        source->origin_count += source->text[i] == '\n';
    struct origin *origins = NEW_ARRAY(arena, struct origin, source->origin_count), next = {source->path, 1};
    const char *at = source->text, *end = at + source->length;
    for (int line = 1; line < source->origin_count; line++) {
        origins[line] = next;
        next.line++;
        const char *number = text_after(at, marker), *newline = memchr(at, '\n', (size_t)(end - at));
        size_t digits = number ? strspn(number, "0123456789") : 0;
        const char *file = digits && digits < 9 ? text_after(number + digits, " of ") : NULL;
        if (file)
            next = (struct origin){arena_string(arena, file, strcspn(file, "\n")), (int)strtol(number, NULL, 10)};
        at = newline ? newline + 1 : end;
    }
    source->origins = origins;
}

struct origin position_origin(struct position position)
{
    const struct source *source = position.source;
    if (source && position.line > 0 && position.line < source->origin_count)
        return source->origins[position.line];
    return (struct origin){source ? source->path : NULL, position.line};
}

struct place position_place(struct arena *arena, struct position position)
{
    if (!position.source)
        return (struct place){0};
    const char *at = position.source->text + position.offset, *start = at, *end = at + strcspn(at, "\n");
    while (start > position.source->text && start[-1] != '\n')
        start--;
    return (struct place){
        .file = arena_format(arena, "%s", position_origin(position).file),
        .line = position_origin(position).line,
        .column = 1 + count_characters(start, at),
        .line_text = end - start > LONGEST_LINE ? NULL : arena_string(arena, start, (size_t)(end - start)),
        .width = count_characters(at, at + position.length < end ? at + position.length : end),
    };
}

const char *position_quote(struct arena *arena, struct position position)
{
    if (!position.source)
        return "";
    const char *at = position.source->text + position.offset;
    int length = 0;
    while (length < position.length && at[length] != '\n' &&
           (length < LONGEST_QUOTE || continues_character(at[length])))
        length++;
    return arena_format(arena, "%.*s%s", length, at, length < position.length ? "..." : "");
}

bool report_add(struct report *report, krn_status status, struct position position, const char *hint,
                const char *message)
{
    for (int i = 0; i < report->items.count; i++) {
        const struct report_item *item = &report->items.items[i];
        bool same_place = item->position.source == position.source && item->position.offset == position.offset;
        /* One name that is not bound is one fault, however often it is read. */
        if (status && (same_place || status == KRN_ERROR_UNBOUND) && text_equal(item->message, message))
            return false;
    }
    if (report->items.count >= MOST_ITEMS && (!status || report_status(report)))
        return false;
    PUSH(report->arena, report->items, (struct report_item){status, position, message, hint});
    return true;
}

void report_error(struct report *report, struct position position, const char *hint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_add(report, KRN_ERROR_SOURCE, position, hint, arena_format_list(report->arena, format, arguments));
    va_end(arguments);
}

void report_note(struct report *report, struct position position, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_add(report, KRN_OK, position, NULL, arena_format_list(report->arena, format, arguments));
    va_end(arguments);
}

void report_fatal(struct report *report, struct position position, const char *hint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_add(report, KRN_ERROR_SOURCE, position, hint, arena_format_list(report->arena, format, arguments));
    va_end(arguments);
    longjmp(*report->arena->escape, ARENA_ABANDONED);
}

krn_status report_status(const struct report *report)
{
    krn_status status = KRN_OK;
    for (int i = 0; i < report->items.count; i++)
        if (report->items.items[i].status && (!status || status == KRN_ERROR_UNBOUND))
            status = report->items.items[i].status;
    return status;
}

void report_deliver(const struct report *report, krn_error **error)
{
    krn_status status = report_status(report);
    for (int i = 0; i < report->items.count; i++) {
        const struct report_item *item = &report->items.items[i];
        struct place place = position_place(report->arena, item->position);
        error_add(error, status,
                  &(struct diagnostic){.is_note = !item->status,
                                       .place = place,
                                       .message = item->message,
                                       .hint = item->hint,
                                       .remedy = item->hint && item->status == KRN_ERROR_UNBOUND ? REMEDY_BIND : NULL});
    }
}
