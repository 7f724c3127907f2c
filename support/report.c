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
static void follow_origin(struct arena *arena, const char *text, const char *line, struct place *place)
{
    static const char marker[] = "# krn: line ";
    if (!text_after(text, marker))
        return;
    int distance = -1;
    for (; line > text && (line[-1] != '\n' || !text_after(line, marker)); line--)
        distance += line[-1] == '\n';
    const char *number = line + strlen(marker);
    size_t digits = strspn(number, "0123456789");
    const char *file = digits && digits < 9 && distance >= 0 ? text_after(number + digits, " of ") : NULL;
    if (!file)
        return;
    place->file = arena_string(arena, file, strcspn(file, "\n"));
    place->line = (int)strtol(number, NULL, 10) + distance;
}

struct place position_place(struct arena *arena, struct position position)
{
    if (!position.source)
        return (struct place){0};
    const char *at = position.source->text + position.offset, *start = at, *end = at + strcspn(at, "\n");
    while (start > position.source->text && start[-1] != '\n')
        start--;
    struct place place = {
        .file = arena_format(arena, "%s", position.source->path),
        .line = position.line,
        .column = 1 + count_characters(start, at),
        .line_text = end - start > LONGEST_LINE ? NULL : arena_string(arena, start, (size_t)(end - start)),
        .width = count_characters(at, at + position.length < end ? at + position.length : end),
    };
    follow_origin(arena, position.source->text, start, &place);
    return place;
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
        error_add(error, status, &(struct diagnostic){!item->status, place, item->message, item->hint});
    }
}
