#include "cli/values/literal.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "cli/report.h"

/* Far more than an array may have axes, and little enough for the stack. */
enum { MAX_DEPTH = 64 };

static bool parse(const char **cursor, struct literal *literal, int depth);

static void skip_space(const char **cursor)
{
    *cursor += strspn(*cursor, " \t\r\n");
}

static bool accept(const char **cursor, char character)
{
    skip_space(cursor);
    if (**cursor != character)
        return false;
    ++*cursor;
    return true;
}

static bool parse_string(const char **cursor, struct literal *literal)
{
    const char *start = *cursor;
    const char *end = start + 1;
    for (; *end != *start; end++) {
        if (!*end || (*end == '\\' && (!*++end || !strchr("\\'\"", *end))))
            return false;
    }
    literal->kind = LITERAL_STRING;
    literal->string = allocate((size_t)(end - start), 1);
    char *next = literal->string;
    for (const char *at = start + 1; at < end; at++) {
        at += *at == '\\';
        *next++ = *at;
    }
    *cursor = end + 1;
    return true;
}

static bool parse_item(const char **cursor, struct literal *parent, int depth)
{
    /* The capacity is the least power of two that holds the items. */
    if ((parent->count & (parent->count - 1)) == 0)
        parent->items = reallocate(parent->items, parent->count ? 2 * parent->count : 1, sizeof *parent->items);
    return parse(cursor, &parent->items[parent->count++], depth + 1);
}

static bool parse_items(const char **cursor, struct literal *literal, enum literal_kind kind, char close, int depth)
{
    literal->kind = kind;
    while (!accept(cursor, close)) {
        if (!parse_item(cursor, literal, depth))
            return false;
        if (kind == LITERAL_DICTIONARY && !(accept(cursor, ':') && parse_item(cursor, literal, depth)))
            return false;
        if (accept(cursor, ','))
            continue;
        if (kind == LITERAL_TUPLE && literal->count == 1) { /* with no comma, parentheses only group */
            struct literal *items = literal->items;
            *literal = items[0];
            free(items);
        }
        return accept(cursor, close);
    }
    return true;
}

static bool parse(const char **cursor, struct literal *literal, int depth)
{
    *literal = (struct literal){.kind = LITERAL_NUMBER};
    if (depth > MAX_DEPTH)
        return false;
    if (accept(cursor, '['))
        return parse_items(cursor, literal, LITERAL_LIST, ']', depth);
    if (accept(cursor, '('))
        return parse_items(cursor, literal, LITERAL_TUPLE, ')', depth);
    if (accept(cursor, '{'))
        return parse_items(cursor, literal, LITERAL_DICTIONARY, '}', depth);
    if (**cursor == '\'' || **cursor == '"')
        return parse_string(cursor, literal);
    if (!number_scan(cursor, &literal->number))
        return false;
    /* Python 2 wrote shapes as (2L, 3L). */
    if (literal->number.kind == NUMBER_INTEGER && **cursor == 'L')
        ++*cursor;
    return true;
}

const char *literal_parse(const char *text, struct literal *literal)
{
    if (!parse(&text, literal, 0))
        return text;
    skip_space(&text);
    return *text ? text : NULL;
}

bool literal_is_sequence(const struct literal *literal)
{
    return literal->kind == LITERAL_LIST || literal->kind == LITERAL_TUPLE;
}

void literal_free(struct literal *literal)
{
    for (size_t index = 0; index < literal->count; index++)
        literal_free(&literal->items[index]);
    free(literal->items);
    free(literal->string);
}
