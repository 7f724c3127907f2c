/* Feeds tokens to the grammar, builds its nodes and words its errors. */
#include "frontend/parser.h"

#include "frontend/source.h"
#include "support/text.h"

struct node *parser_node(struct parser *parser, enum node_kind kind, struct position position, int count,
                         struct node *const *children)
{
    struct node *node = NEW(parser->report->arena, struct node);
    node->kind = kind;
    node->position = position;
    for (int i = 0; i < count; i++)
        parser_append(parser, node, children[i]);
    return node;
}

struct node *parser_append(struct parser *parser, struct node *node, struct node *child)
{
    PUSH(parser->report->arena, node->children, child);
    if (child && child->depth >= node->depth) {
        node->depth = child->depth + 1;
        if (node->depth == LIMIT_NESTING)
            parser_too_deep(parser, node->position);
    }
    return node;
}

struct node *parser_unsupported(struct parser *parser, struct position position, const char *what, const char *hint)
{
    struct node *node = parser_node(parser, NODE_UNSUPPORTED, position, 0, NULL);
    node->text = arena_format(parser->report->arena, "%s\n%s", what, hint);
    return node;
}

void parser_fail(struct parser *parser, struct position position, const char *hint, const char *message)
{
    parser->failed = true;
    if (!parser->quietly)
        report_add(parser->report, KRN_ERROR_SOURCE, position, hint, message);
}

void parser_too_deep(struct parser *parser, struct position position)
{
    parser_fail(parser, position, "split it into several statements",
                arena_format(parser->report->arena, "this is nested more than %d deep", LIMIT_NESTING));
}

struct node *parser_check_target(struct parser *parser, struct node *target)
{
    if (target->kind == NODE_TUPLE || target->kind == NODE_LIST || target->kind == NODE_STAR) {
        for (int i = 0; i < target->children.count && target->depth < LIMIT_NESTING; i++)
            parser_check_target(parser, node_child(target, i));
    } else if (target->kind != NODE_NAME && target->kind != NODE_ATTRIBUTE && target->kind != NODE_SUBSCRIPT) {
        struct arena *arena = parser->report->arena;
        parser_fail(parser, target->position,
                    target->kind == NODE_CALL ? "an array is indexed with [ ], not ( )" : "to compare, write ==",
                    arena_format(arena, "cannot assign to '%s'", position_quote(arena, target->position)));
    }
    return target;
}

struct node *parser_delete(struct parser *parser, const struct node *target)
{
    bool names_only = target->kind == NODE_NAME || target->kind == NODE_TUPLE;
    for (int i = 0; names_only && i < target->children.count; i++)
        names_only = node_child(target, i)->kind == NODE_NAME;
    return names_only
               ? parser_node(parser, NODE_BLOCK, target->position, 0, NULL)
               : parser_unsupported(
                     parser, target->position, "'del' of an item",
                     "take an item from a list with pop(); in an array, move the later elements, and keep a count");
}

static void explain_fault(struct parser *parser, const struct token *token, struct position position)
{
    struct arena *arena = parser->report->arena;
    const char *text = position_quote(arena, position);
    switch ((enum token_fault)token->detail) {
    case FAULT_CHARACTER:
        if ((unsigned char)text[0] >= 0x7F || (unsigned char)text[0] < ' ')
            parser_fail(parser, position, "retype it: it may be a pasted dash, quote or space, or not be UTF-8",
                        "this character cannot appear in Python code");
        else
            parser_fail(parser, position, text[0] == '!' ? "write 'not'" : NULL,
                        arena_format(arena, "'%s' cannot appear in Python code", text));
        break;
    case FAULT_OPEN_STRING:
        parser_fail(parser, position, NULL, "this string is never closed");
        break;
    case FAULT_OPEN_BRACKET:
        parser_fail(parser, position, NULL, arena_format(arena, "this '%s' is never closed", text));
        break;
    case FAULT_INDENTATION:
        parser_fail(parser, position, "look for tabs mixed with spaces", "this indentation matches no outer block");
        break;
    case FAULT_LONG_NAME:
        parser_fail(parser, position, NULL, arena_format(arena, "this name is longer than %d bytes", LIMIT_NAME_BYTES));
        break;
    case FAULT_NUMBER:
        parser_fail(parser, position, "drop the leading zero or the L; octal starts with 0o",
                    arena_format(arena, "'%s' is not a Python 3 number", text));
        break;
    }
}

static const char *syntax_hint(const struct tokens *tokens, int index)
{
    int kind = token_kind(tokens, index), before = index ? token_kind(tokens, index - 1) : 0;
    if (kind == '=')
        return "to compare, write ==";
    if (kind == before && (kind == '&' || kind == '|'))
        return kind == '&' ? "write 'and'" : "write 'or'";
    if (index > 1 && before == token_kind(tokens, index - 2) && (before == '+' || before == '-'))
        return before == '+' ? "write += 1" : "write -= 1";
    if (kind == TOKEN_IF && before == TOKEN_ELSE)
        return "write 'elif'";
    if (kind == TOKEN_NAME && token_is_word(tokens, index, "f") && before == TOKEN_NUMBER)
        return "for a single-precision number, write float32(...)";
    return NULL;
}

void parser_unexpected(struct parser *parser, const char *expected)
{
    struct arena *arena = parser->report->arena;
    const struct tokens *tokens = parser->range.tokens;
    int index = parser->last_kind == TOKEN_END || !parser->next ? parser->next : parser->next - 1;
    const struct token *token = &tokens->list.items[index];
    struct position position = token_position(tokens, index);
    if (token->kind == TOKEN_FAULT) {
        explain_fault(parser, token, position);
        return;
    }
    if (token->kind == TOKEN_INDENT) {
        parser_fail(parser, position, NULL, "this line is indented, but no block starts above it");
        return;
    }
    const char *found = token->length                  ? arena_format(arena, "'%s'", position_quote(arena, position))
                        : token->kind == TOKEN_NEWLINE ? "the end of the line"
                                                       : "the end of the block";
    parser_fail(parser, position, syntax_hint(tokens, index),
                expected ? arena_format(arena, "expected %s, but found %s", expected, found)
                         : arena_format(arena, "invalid syntax at %s", found));
}

/* A statement that no kernel may hold is passed over whole, so that errors after it are found too. */
static struct node *skip_unsupported(struct parser *parser, int index)
{
    static const struct {
        const char *word, *hint;
    } statements[] = {
        {"try", "test for the bad case with 'if'"},
        {"with", "write its body without it"},
        {"class", "define the class outside the function"},
        {"async", "write a plain function or loop"},
        {"match", "write 'if' and 'elif'"},
    };
    const struct tokens *tokens = parser->range.tokens;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (!token_is_word(tokens, index, statements[i].word))
            continue;
        int end = token_skip_statement(tokens, index);
        if (token_kind(tokens, index) == TOKEN_NAME && token_kind(tokens, end - 1) != TOKEN_DEDENT)
            return NULL; /* `match` is a keyword only where it opens a block */
        while (token_kind(tokens, index) == TOKEN_TRY &&
               (token_kind(tokens, end) == TOKEN_EXCEPT || token_kind(tokens, end) == TOKEN_FINALLY ||
                token_kind(tokens, end) == TOKEN_ELSE))
            end = token_skip_statement(tokens, end);
        parser->next = end;
        const char *what = arena_format(parser->report->arena, "'%s'", statements[i].word);
        return parser_unsupported(parser, token_position(tokens, index), what, statements[i].hint);
    }
    return NULL;
}

static struct node *token_value(struct parser *parser, int index, struct position position)
{
    const struct token *token = &parser->range.tokens->list.items[index];
    int kind = token->kind;
    if (kind == TOKEN_STRING)
        return string_decode(parser, position);
    bool singleton = kind == TOKEN_TRUE || kind == TOKEN_FALSE || kind == TOKEN_NONE || kind == TOKEN_ELLIPSIS;
    if (!singleton && kind != TOKEN_NAME && kind != TOKEN_NUMBER && kind != TOKEN_AUGMENTED && kind != TOKEN_COMPARISON)
        return NULL;
    enum node_kind node_kind = singleton ? NODE_SINGLETON : kind == TOKEN_NUMBER ? NODE_NUMBER : NODE_NAME;
    struct node *node = parser_node(parser, node_kind, position, 0, NULL);
    node->text = token_text(parser->report->arena, parser->range.tokens, index);
    node->op = (enum python_operator)token->detail;
    return node;
}

int parser_next_token(struct node **value, struct position *position, struct parser *parser)
{
    int index = parser->next, last = parser->last_kind;
    *position = token_position(parser->range.tokens, index);
    *value = NULL;
    if (!last)
        return parser->last_kind = parser->goal_token;
    if (index >= parser->range.end)
        return parser->last_kind = TOKEN_END;
    parser->next++;
    if (last == TOKEN_NEWLINE || last == TOKEN_INDENT || last == TOKEN_DEDENT || last == TOKEN_UNSUPPORTED_STATEMENT) {
        *value = skip_unsupported(parser, index);
        if (*value)
            return parser->last_kind = TOKEN_UNSUPPORTED_STATEMENT;
    }
    *value = token_value(parser, index, *position);
    /* Python 2's statement, which Clyther's kernels have. */
    int next = token_kind(parser->range.tokens, index + 1);
    if ((next == TOKEN_NAME || next == TOKEN_STRING || next == TOKEN_NUMBER) &&
        token_is_word(parser->range.tokens, index, "print"))
        return parser->last_kind = TOKEN_OLD_PRINT;
    return parser->last_kind = token_kind(parser->range.tokens, index);
}

struct node *syntax_parse(struct report *report, struct token_range range, enum syntax_goal goal, bool quietly)
{
    static const int goal_tokens[] = {[GOAL_EXPRESSION] = TOKEN_GOAL_EXPRESSION,
                                      [GOAL_STATEMENT] = TOKEN_GOAL_STATEMENT,
                                      [GOAL_FUNCTION_HEADER] = TOKEN_GOAL_HEADER,
                                      [GOAL_FUNCTION] = TOKEN_GOAL_FUNCTION};
    struct parser parser = {
        .report = report, .range = range, .next = range.first, .goal_token = goal_tokens[goal], .quietly = quietly};
    return grammar_parse(&parser) == 0 && !parser.failed ? parser.result : NULL;
}

struct node *syntax_parse_text(struct report *report, const char *name, const char *text, bool quietly)
{
    const struct source *source = source_from_text(report->arena, name, text + strspn(text, " \t\n"));
    const struct tokens *tokens = lexer_run(report->arena, source);
    return syntax_parse(report, (struct token_range){tokens, 0, tokens->list.count - 1}, GOAL_EXPRESSION, quietly);
}
