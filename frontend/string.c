/* The values of string literals. */
#include <ctype.h>
#include <stdlib.h>

#include "frontend/parser.h"
#include "support/text.h"

/* `at` is just after a backslash. Returns what follows the escape. */
static const char *decode_escape(struct text *text, const char *at, const char *end)
{
    static const char letters[] = "abfnrtv\\'\"", values[] = "\a\b\f\n\r\t\v\\'\"";
    const char *letter = strchr(letters, *at);
    bool octal = *at >= '0' && *at <= '7';
    int wanted = octal ? 3 : *at == 'x' ? 2 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
    if (!wanted) {
        if (*at != '\n')
            text_append(text, letter ? &values[letter - letters] : at - 1, letter ? 1 : 2);
        return at + 1;
    }
    char digits[9] = {0};
    at += !octal;
    for (int i = 0; i < wanted && at < end && (octal ? *at >= '0' && *at <= '7' : isxdigit((unsigned char)*at)); i++)
        digits[i] = *at++;
    unsigned long code = strtoul(digits, NULL, octal ? 8 : 16);
    text_add_utf8(text, code && code <= 0x10FFFF ? (unsigned)code : 0xFFFD);
    return at;
}

static struct node *string_node(struct parser *parser, struct position position, const char *text)
{
    struct node *node = parser_node(parser, NODE_STRING, position, 0, NULL);
    node->text = text;
    return node;
}

static void move_to(struct node *node, struct position position)
{
    node->position = position;
    for (int i = 0; i < node->children.count; i++)
        if (node_child(node, i))
            move_to(node_child(node, i), position);
}

/* Parses the field that opens at `at` into `format`, and returns what follows it. */
static const char *decode_field(struct parser *parser, struct node *format, const char *at, const char *end)
{
    const char *close = at;
    for (int depth = 0; close < end && (depth += (*close == '{') - (*close == '}')) > 0;)
        close++;
    const char *inside = arena_string(parser->report->arena, at + 1, (size_t)(close - at - 1));
    struct node *field = syntax_parse_text(parser->report, "", inside, true);
    if (field)
        move_to(field, format->position);
    else
        field = parser_unsupported(parser, format->position, "a format specifier", "put the bare value in the braces");
    parser_append(parser, format, field);
    return close + 1;
}

struct node *string_decode(struct parser *parser, struct position position)
{
    const char *at = position.source->text + position.offset, *end = at + position.length;
    bool raw = false, formatted = false;
    for (; *at != '"' && *at != '\''; at++) {
        raw |= tolower((unsigned char)*at) == 'r';
        formatted |= tolower((unsigned char)*at) == 'f';
    }
    int quotes = end - at >= 6 && at[1] == *at && at[2] == *at ? 3 : 1;
    at += quotes;
    end -= quotes;
    struct node *format = formatted ? parser_node(parser, NODE_FORMAT, position, 0, NULL) : NULL;
    struct text text = {.arena = parser->report->arena};
    while (at < end) {
        if (*at == '\\' && !raw && at + 1 < end) {
            at = decode_escape(&text, at + 1, end);
        } else if (format && *at == '{' && at[1] != '{') {
            parser_append(parser, format, string_node(parser, position, text_string(&text)));
            text = (struct text){.arena = text.arena};
            at = decode_field(parser, format, at, end);
        } else {
            text_append(&text, at, 1);
            at += format && (*at == '{' || *at == '}') && at[1] == *at ? 2 : 1;
        }
    }
    struct node *last = string_node(parser, position, text_string(&text));
    return format ? parser_append(parser, format, last) : last;
}

struct node *string_join(struct parser *parser, struct node *left, struct node *right, struct position position)
{
    if (left->kind != NODE_STRING || right->kind != NODE_STRING)
        return parser_node(parser, NODE_FORMAT, position, 2, (struct node *[]){left, right});
    struct text text = {.arena = parser->report->arena};
    text_add(&text, left->text);
    text_add(&text, right->text);
    return string_node(parser, position, text_string(&text));
}
