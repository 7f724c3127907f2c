/* While a line is being typed its function does not parse, and so has no types. These edits of the inquiry's own copy
 * of the text make it parse, and keep as much as they can of what comes before the cursor.
 *
 *     p = bodies[i]                    p = bodies[i]
 *     if length(p.         =>          (         p)
 *         out[i] = 1
 */
#include "codegen/editor/inquiry.h"

enum { MOST_REPAIRS = 6 };

static const struct scope *outline_text(struct arena *arena, const char *text)
{
    return outline_file(arena, lexer_run(arena, source_from_text(arena, "", text)));
}

static void replace_text(struct inquiry *inquiry, const struct text *text)
{
    char *copy = arena_allocate(&inquiry->arena, text->length + 2);
    inquiry->documents[0].text = memcpy(copy, text_string(text), text->length);
    inquiry->documents[0].length = text->length;
}

struct closing {
    struct text text, open; /* the new text, and the brackets that it has yet to close */
    const char *old;
    int copied, cursor, moved; /* the last is how far the cursor has */
};

/* The brackets go after the token, or after the cursor if only spaces lie between. */
static void close_brackets(struct closing *closing, const struct token *last)
{
    int at = last->offset + last->length;
    if (at < closing->cursor && closing->cursor <= at + (int)strspn(closing->old + at, " \t\n"))
        at = closing->cursor;
    text_append(&closing->text, closing->old + closing->copied, (size_t)(at - closing->copied));
    closing->copied = at;
    closing->moved += at < closing->cursor ? (int)closing->open.length : 0;
    for (; closing->open.length; closing->open.length--) {
        char opening = closing->open.data[closing->open.length - 1];
        text_add(&closing->text, opening == '(' ? ")" : opening == '[' ? "]" : "}");
    }
}

/* -1 unless the token is the first of its line. */
static int indentation_of(const char *text, const struct token *token)
{
    int start = token->offset;
    while (start && strchr(" \t\f", text[start - 1]))
        start--;
    return !start || text[start - 1] == '\n' ? token->offset - start : -1;
}

/* The lexer has joined all the lines up to the next definition into this one. */
static void split_line(struct closing *closing, struct token_range line)
{
    const struct token *tokens = line.tokens->list.items;
    for (int i = line.first, statement = 0; i < line.end; i++) {
        int indentation = indentation_of(closing->old, &tokens[i]), nesting = bracket_at(line.tokens, i);
        if (closing->open.length && indentation >= 0 && indentation <= statement && nesting >= 0)
            close_brackets(closing, &tokens[i - 1]);
        statement = indentation >= 0 && !closing->open.length ? indentation : statement;
        if (nesting > 0)
            text_append(&closing->open, closing->old + tokens[i].offset, 1);
        closing->open.length -= nesting < 0 && closing->open.length;
    }
    if (closing->open.length)
        close_brackets(closing, &tokens[line.end - 1]);
}

void repair_brackets(struct inquiry *inquiry)
{
    struct arena *arena = &inquiry->arena;
    struct closing closing = {.text = {.arena = arena},
                              .open = {.arena = arena},
                              .old = inquiry->documents[0].text,
                              .cursor = inquiry->offset};
    const struct tokens *tokens = lexer_run(arena, source_from_text(arena, "", closing.old));
    for (int i = 0; i < tokens->list.count; i++) {
        if (token_kind(tokens, i) != TOKEN_FAULT || !bracket_at(tokens, i))
            continue;
        int first = line_start(tokens, i);
        while (tokens->list.items[i].length)
            i++;
        split_line(&closing, (struct token_range){tokens, first, i});
    }
    text_add(&closing.text, closing.old + closing.copied);
    replace_text(inquiry, &closing.text);
    inquiry->offset += closing.moved;
}

/* An inner function is parsed with the kernel or the helper around it. */
static const struct scope *parsed_function(const struct scope *scope)
{
    while (scope->parent && scope->parent->kind == SCOPE_FUNCTION && !scope->decorators.count)
        scope = scope->parent;
    return scope->kind == SCOPE_FUNCTION ? scope : NULL;
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

static bool is_blank(const char *line)
{
    return strchr("\n#", line[strspn(line, " \t\f")]);
}

/* Leaves a statement that does nothing, and that opens a block if the line did. */
static void blank_line(char *line)
{
    size_t indent = strspn(line, " \t"), length = strcspn(line + indent, "\n");
    const char *next = next_line(line);
    while (*next && is_blank(next))
        next = next_line(next);
    const char *filler = strspn(next, " \t") > indent && length >= strlen("if 1:") ? "if 1:" : "0";
    for (size_t i = 0; i < length; i++)
        line[indent + i] = (char)(*filler ? *filler++ : ' ');
}

bool repair_function(struct inquiry *inquiry, int offset)
{
    krn_document *document = &inquiry->documents[0];
    char *text = arena_copy(&inquiry->arena, document->text, document->length + 2);
    document->text = text;
    for (int round = 0; round < MOST_REPAIRS; round++) {
        struct report report = {.arena = &inquiry->arena};
        const struct scope *function = parsed_function(scope_at(outline_text(&inquiry->arena, text), offset));
        if (!function || syntax_parse(&report, function->definition->statement, GOAL_FUNCTION, false) ||
            !report.items.count || report.items.items[0].position.source->text != text)
            break;
        char *line = text + report.items.items[0].position.offset;
        while (line > text && line[-1] != '\n')
            line--;
        if (line <= text + offset && text + offset <= line + strcspn(line, "\n"))
            return false;
        if (line - text <= function->header.tokens->list.items[function->header.end].offset)
            break;
        blank_line(line);
    }
    return true;
}

void repair_isolate(struct inquiry *inquiry, int offset, int length)
{
    struct arena *arena = &inquiry->arena;
    const krn_document *document = &inquiry->documents[0];
    struct text text = {.arena = arena};
    text_append(&text, document->text, (size_t)offset + (size_t)length);
    const struct scope *scope = scope_at(outline_text(arena, text_string(&text)), offset);
    const struct tokens *tokens = scope->header.tokens;
    int start = tokens->list.items[line_start(tokens, token_before(tokens, offset + 1))].offset;
    int header = tokens->list.items[scope->header.first].offset;
    if (scope->kind != SCOPE_FUNCTION || start <= header)
        return;
    for (int at = start; at < offset; at++)
        text.data[at] = (char)(at == start ? '(' : text.data[at] == '\n' ? '\n' : ' ');
    text_add(&text, start < offset ? ")\n" : "\n");

    size_t indent = 0;
    while (indent < (size_t)header && strchr(" \t", document->text[(size_t)header - indent - 1]))
        indent++;
    const char *rest = next_line(document->text + offset + length);
    for (; *rest && (is_blank(rest) || strspn(rest, " \t") > indent); rest = next_line(rest))
        text_add(&text, "\n");
    text_add(&text, rest);
    replace_text(inquiry, &text);
    repair_function(inquiry, offset);
}
