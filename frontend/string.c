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

/* Whether the equals sign asks for the expression's text, as in {x=}, and is no part of an operator. */
static bool echoes(const char *at)
{
    const char *next = at + 1 + strspn(at + 1, " ");
    return *at == '=' && !strchr("=!<>", at[-1]) && *next && strchr("!:}", *next);
}

/* Where the expression of a field ends: at what first follows it outside any brackets and strings. */
static const char *expression_end(const char *at, const char *end)
{
    char quote = 0;
    for (int depth = 0; at < end; at++) {
        if (quote) {
            quote = (char)(*at == quote ? 0 : quote);
            at += *at == '\\' && at + 1 < end;
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        } else if (!depth && (*at == '}' || *at == ':' || (*at == '!' && at[1] != '=') || echoes(at))) {
            break;
        } else {
            depth += (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        }
    }
    return at;
}

/* Appends the expression at `*at` to a node's children, and moves past it. False if it is malformed. */
static bool add_expression(struct parser *parser, struct node *node, const char **at, const char *end)
{
    const char *start = *at + strspn(*at, " ");
    *at = expression_end(start, end);
    const char *text = arena_string(parser->report->arena, start, (size_t)(*at - start));
    struct node *expression = *at < end ? syntax_parse_text(parser->report, "", text, true) : NULL;
    if (expression) {
        move_to(expression, node->position);
        parser_append(parser, node, expression);
    }
    return expression;
}

/* Copies a conversion and a specifier, whose own fields become further arguments of the call. */
static bool add_specifier(struct parser *parser, struct node *call, struct text *field, const char **at,
                          const char *end)
{
    while (*at < end && **at != '}') {
        if (**at == '\\' && *at + 1 < end) {
            *at = decode_escape(field, *at + 1, end);
            continue;
        }
        text_append(field, *at, 1);
        if (*(*at)++ != '{')
            continue;
        if (!add_expression(parser, call, at, end) || **at != '}')
            return false;
        text_append(field, (*at)++, 1);
    }
    return *at < end;
}

/* Parses the field that opens at `at` into `format`, and returns what follows it. A field such as {x:{width}f} becomes
 * "{:{}f}".format(x, width). */
static const char *decode_field(struct parser *parser, struct node *format, const char *at, const char *end)
{
    struct arena *arena = parser->report->arena;
    struct position position = format->position;
    struct node *text = string_node(parser, position, ""),
                *method = parser_node(parser, NODE_ATTRIBUTE, position, 1, &text);
    method->text = "format";
    struct node *call = parser_node(parser, NODE_CALL, position, 1, &method);
    struct text field = {.arena = arena};
    const char *start = ++at;
    bool is_sound = add_expression(parser, call, &at, end);
    if (is_sound && *at == '=') {
        at += 1 + strspn(at + 1, " ");
        parser_append(parser, format, string_node(parser, position, arena_string(arena, start, (size_t)(at - start))));
        text_add(&field, *at == '}' ? "!r" : "");
    }
    if (!is_sound || !add_specifier(parser, call, &field, &at, end)) {
        parser_append(parser, format,
                      parser_unsupported(parser, position, "an f-string with a malformed field",
                                         "write {value} or {value:specifier}; for a brace, write {{"));
        return end;
    }
    text->text = arena_format(arena, "{%s}", text_string(&field));
    parser_append(parser, format, field.length ? call : node_child(call, 1));
    return at + 1;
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
