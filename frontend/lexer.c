/* Lines, indentation and brackets, around the scanner's tokens. */
#include "frontend/limits.h"
#include "frontend/token.h"
#include "support/text.h"

struct lexer {
    struct arena *arena;
    struct tokens *tokens;
    const char *at, *end;
    int line;
    LIST(int) indents;  /* the column of each open block */
    LIST(int) brackets; /* the token of each open bracket */
};

static void add(struct lexer *lexer, int kind, int detail)
{
    int offset = (int)(lexer->at - lexer->tokens->source->text);
    PUSH(lexer->arena, lexer->tokens->list, (struct token){(short)kind, (short)detail, lexer->line, offset, 0});
}

static void skip_to_line_end(struct lexer *lexer, bool joins)
{
    for (; lexer->at < lexer->end && (*lexer->at != '\n' || (joins && lexer->at[-1] == '\\')); lexer->at++)
        lexer->line += *lexer->at == '\n';
}

static int open_column(const struct lexer *lexer)
{
    return lexer->indents.count ? lexer->indents.items[lexer->indents.count - 1] : 0;
}

static void indent_to(struct lexer *lexer, int column)
{
    if (column > open_column(lexer)) {
        PUSH(lexer->arena, lexer->indents, column);
        add(lexer, TOKEN_INDENT, 0);
    }
    while (column < open_column(lexer)) {
        lexer->indents.count--;
        if (column > open_column(lexer)) {
            /* The line stays in the block that it failed to leave, so the fault belongs to that function. */
            lexer->indents.count++;
            add(lexer, TOKEN_FAULT, FAULT_INDENTATION);
            return;
        }
        add(lexer, TOKEN_DEDENT, 0);
    }
}

/* No bracket can hold a definition, so one left open in host code does not swallow the kernels below it. */
static bool starts_definition(const char *line)
{
    const char *word = line + strspn(line, " \t");
    return text_after(word, "def ") || text_after(word, "class ") || (line[0] == '@' && line[1] != ' ');
}

static void abandon_brackets(struct lexer *lexer)
{
    if (lexer->brackets.count) {
        struct token *bracket = &lexer->tokens->list.items[lexer->brackets.items[lexer->brackets.count - 1]];
        bracket->kind = TOKEN_FAULT;
        bracket->detail = FAULT_OPEN_BRACKET;
        lexer->brackets.count = 0;
    }
}

static void read_token(struct lexer *lexer)
{
    add(lexer, 0, 0);
    int index = lexer->tokens->list.count - 1;
    struct token *token = &lexer->tokens->list.items[index];
    const char *end = scanner_next(lexer->at, token);
    token->length = (int)(end - lexer->at);
    if (token->kind == TOKEN_NAME && token->length > LIMIT_NAME_BYTES) {
        token->kind = TOKEN_FAULT;
        token->detail = FAULT_LONG_NAME;
    }
    for (; lexer->at < end; lexer->at++)
        lexer->line += *lexer->at == '\n';
    if (token_nesting(token->kind) > 0)
        PUSH(lexer->arena, lexer->brackets, index);
    else if (token_nesting(token->kind) < 0 && lexer->brackets.count)
        lexer->brackets.count--;
}

static void read_logical_line(struct lexer *lexer)
{
    while (lexer->at < lexer->end) {
        char next = *lexer->at;
        if (next == ' ' || next == '\t' || next == '\f') {
            lexer->at++;
        } else if (next == '#') {
            skip_to_line_end(lexer, false);
        } else if (next == '\\' && lexer->at[1] == '\n') {
            lexer->at += 2;
            lexer->line++;
        } else if (next != '\n') {
            read_token(lexer);
        } else if (lexer->brackets.count && !starts_definition(lexer->at + 1)) {
            lexer->at++;
            lexer->line++;
        } else {
            break;
        }
    }
    abandon_brackets(lexer);
    add(lexer, TOKEN_NEWLINE, 0);
}

struct tokens *lexer_run(struct arena *arena, const struct source *source)
{
    struct tokens *tokens = NEW(arena, struct tokens);
    tokens->source = source;
    tokens->mentions = NEW(arena, struct map);
    tokens->list.capacity = source->length / 5 * 2 + 8; /* enough for dense arithmetic */
    tokens->list.items = NEW_ARRAY(arena, struct token, tokens->list.capacity);
    struct lexer lexer = {
        .arena = arena, .tokens = tokens, .at = source->text, .end = source->text + source->length, .line = 1};
    while (lexer.at < lexer.end) {
        int column = 0;
        for (; *lexer.at == ' ' || *lexer.at == '\t' || *lexer.at == '\f'; lexer.at++)
            column = *lexer.at == ' ' ? column + 1 : *lexer.at == '\t' ? column / 8 * 8 + 8 : 0;
        /* A notebook's shell and magic lines count as comments. */
        if (lexer.at == lexer.end || (*lexer.at && strchr("\n#!%", *lexer.at))) {
            skip_to_line_end(&lexer, *lexer.at == '!' || *lexer.at == '%');
        } else {
            indent_to(&lexer, column);
            read_logical_line(&lexer);
        }
        if (lexer.at < lexer.end) {
            lexer.at++;
            lexer.line++;
        }
    }
    indent_to(&lexer, 0);
    add(&lexer, TOKEN_END, 0);
    return tokens;
}

struct position token_position(const struct tokens *tokens, int index)
{
    const struct token *token = &tokens->list.items[index];
    return (struct position){tokens->source, token->line, token->offset, token->length};
}

bool token_is_word(const struct tokens *tokens, int index, const char *word)
{
    const struct token *token = &tokens->list.items[index];
    return (size_t)token->length == strlen(word) && text_after(tokens->source->text + token->offset, word);
}

const char *token_text(struct arena *arena, const struct tokens *tokens, int index)
{
    const struct token *token = &tokens->list.items[index];
    return arena_string(arena, tokens->source->text + token->offset, (size_t)token->length);
}

struct mentions token_mentions(struct arena *arena, const struct tokens *tokens, const char *name)
{
    for (int i = tokens->mentions->count ? tokens->list.count : 0; i < tokens->list.count; i++) {
        if (token_kind(tokens, i) != TOKEN_NAME)
            continue;
        const char *text = token_text(arena, tokens, i);
        struct mentions *known = map_get(tokens->mentions, text);
        if (!known)
            map_put(arena, tokens->mentions, text, known = NEW(arena, struct mentions));
        PUSH(arena, known->list, i);
    }
    const struct mentions *found = map_get(tokens->mentions, name);
    return found ? *found : (struct mentions){0};
}

int token_skip_statement(const struct tokens *tokens, int index)
{
    while (token_kind(tokens, index) != TOKEN_END && token_kind(tokens, index++) != TOKEN_NEWLINE)
        continue;
    if (token_kind(tokens, index) != TOKEN_INDENT)
        return index;
    int depth = 0;
    do {
        depth += (token_kind(tokens, index) == TOKEN_INDENT) - (token_kind(tokens, index) == TOKEN_DEDENT);
        index++;
    } while (depth > 0);
    return index;
}
