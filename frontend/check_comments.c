#include "frontend/check_comments.h"

#include <ctype.h>

#define FORM_HINT "write NAME=TYPE for each parameter, as in '# krn: check a=float32[:] n=int32'"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* What follows "# krn: check", or NULL for any other comment. */
static const char *after_marker(const char *comment)
{
    const char *at = text_after(skip_blanks(comment + 1), "krn:");
    at = at ? text_after(skip_blanks(at), "check") : NULL;
    return at && (!*at || isspace((unsigned char)*at)) ? at : NULL;
}

static int column_of(const struct source *source, int offset)
{
    int start = offset;
    while (start && source->text[start - 1] != '\n' && source->text[start - 1] != '\f')
        start--;
    return offset - start;
}

/* Comments lie in the gaps between tokens. This reads the gap before one token that has text, or before the end. A
 * comment on a line of its own counts if it is indented by `least` to `most`, and one after code if `takes_trailing`.
 */
static void read_gap(struct arena *arena, const struct tokens *tokens, int index, bool takes_trailing, int least,
                     int most, struct check_comments *found)
{
    const struct source *source = tokens->source;
    const struct token *next = &tokens->list.items[index], *before = next;
    while (before > tokens->list.items && (before == next || !before->length))
        before--;
    bool is_trailing = before != next && before->length;
    const char *at = source->text + (is_trailing ? before->offset + before->length : 0);
    for (const char *end = source->text + next->offset; at < end; at++) {
        is_trailing &= *at != '\n';
        if (*at != '#')
            continue;
        int offset = (int)(at - source->text), length = (int)strcspn(at, "\n");
        const char *rest = after_marker(at);
        int column = rest ? column_of(source, offset) : 0;
        if (rest && (is_trailing ? takes_trailing : least <= column && column <= most)) {
            int line = next->line;
            for (const char *later = at; later < end; later++)
                line -= *later == '\n';
            PUSH(arena, found->list,
                 (struct check_comment){.position = {source, line, offset, length},
                                        .text = arena_string(arena, rest, strcspn(rest, "\n"))});
        }
        at += length - 1;
    }
}

static int next_with_text(const struct tokens *tokens, int index)
{
    while (index + 1 < tokens->list.count && !tokens->list.items[index].length)
        index++;
    return index;
}

/* A comment between two definitions belongs to the first if it is indented like its body, and else to the second. */
static void read_statement(struct arena *arena, struct token_range statement, struct check_comments *found)
{
    const struct tokens *tokens = statement.tokens;
    int column = column_of(tokens->source, tokens->list.items[statement.first].offset), at = statement.first;
    read_gap(arena, tokens, at, false, 0, column, found);
    while ((at = next_with_text(tokens, at + 1)) < statement.end && token_kind(tokens, at) != TOKEN_END)
        read_gap(arena, tokens, at, true, 0, INT32_MAX, found);
    read_gap(arena, tokens, at, true, column + 1, INT32_MAX, found);
}

struct check_comments check_comments_of_file(struct arena *arena, const struct tokens *tokens)
{
    struct check_comments found = {0};
    for (int i = 0; i < tokens->list.count; i++)
        if (tokens->list.items[i].length || i + 1 == tokens->list.count)
            read_gap(arena, tokens, i, true, 0, INT32_MAX, &found);
    return found;
}

struct check_comments check_comments_of_kernel(struct arena *arena, const struct found_kernel *kernel)
{
    struct check_comments found = {0};
    const struct scope *scope = kernel->function->scope;
    if (scope) {
        struct token_range whole = scope->definition->statement;
        whole.first = scope->decorators.count ? scope->decorators.items[0].first - 1 : whole.first;
        read_statement(arena, whole, &found);
    }
    if (kernel->binding->kind == BINDING_ASSIGNMENT) /* as in `first = make(2)` */
        read_statement(arena, kernel->binding->statement, &found);
    return found;
}

/* ---- Arguments ---- */

static bool is_quote(char character)
{
    return character == '\'' || character == '"';
}

/* The length of the NAME, if the text starts with NAME= or with the same in a shell's quotes. Else 0. */
static size_t assigned_length(const char *text)
{
    const char *name = text + is_quote(*text), *at = name;
    while (isalnum((unsigned char)*at) || *at == '_' || (unsigned char)*at >= 0x80)
        at++;
    const char *sign = skip_blanks(at);
    return sign[0] == '=' && sign[1] != '=' ? (size_t)(at - name) : 0;
}

/* A value may hold spaces, so it runs to the next NAME= that is outside brackets and strings. */
static const char *end_of_value(const char *at)
{
    char quote = 0;
    for (int depth = 0; *at && (quote || *at != '#'); at++) {
        if (!quote && depth <= 0 && strchr(" \t,", *at) && assigned_length(at + 1))
            break;
        if (is_quote(*at) && (!quote || quote == *at))
            quote = (char)(quote ? 0 : *at);
        depth += quote ? 0 : token_nesting(*at);
    }
    return at;
}

static struct position part_of(const struct check_comment *comment, const char *from, const char *to)
{
    struct position part = comment->position;
    part.offset += part.length - (int)strlen(from);
    part.length = (int)(to - from);
    return part;
}

static bool read_value(struct frontend *frontend, struct check_argument *argument, struct position position)
{
    struct declared_type type;
    const struct object *object = frontend_evaluate_type_text(frontend, argument->text);
    argument->is_type = object->kind != OBJECT_STRING && type_from_object(object, &type);
    const struct node *node = syntax_parse_text(frontend->report, "<check>", argument->text, true);
    if (argument->is_type ||
        (node && frontend_evaluate(frontend, frontend_caller_site(frontend), node)->kind != OBJECT_UNBOUND))
        return true;
    report_error(frontend->report, position,
                 "write a type as float32 or float32[:, ::1]; a number, None or a function's name serves too",
                 "'%s' is not a type or a fixed value", position_quote(frontend->arena, position));
    return false;
}

bool check_comment_read(struct frontend *frontend, struct check_comment *comment)
{
    struct arena *arena = frontend->arena;
    bool valid = true;
    for (const char *at = comment->text; *(at += strspn(at, " \t,")) && *at != '#';) {
        size_t length = assigned_length(at);
        const char *name = at + is_quote(*at), *value = length ? skip_blanks(strchr(at, '=') + 1) : at;
        const char *end = name > at ? strchr(name, *at) : end_of_value(value), *next = end ? end + (name > at) : NULL;
        while (end && end > value && strchr(" \t,", end[-1]))
            end--;
        if (!length || !end || end <= value || (value[-1] != '=' && assigned_length(value))) {
            struct position word = part_of(comment, at, at + strcspn(at, " \t"));
            report_error(frontend->report, word, FORM_HINT, "'%s' is not of the form NAME=TYPE",
                         position_quote(arena, word));
            return false;
        }
        struct check_argument argument = {.name = arena_string(arena, name, length),
                                          .text = arena_string(arena, value, (size_t)(end - value)),
                                          .position = part_of(comment, name, name + length)};
        valid &= read_value(frontend, &argument, part_of(comment, value, end));
        PUSH(arena, comment->arguments, argument);
        at = next;
    }
    return valid;
}
