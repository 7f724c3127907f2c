/* The tokens of a file. Lexing never fails: a fault is a token, and an error only if a kernel reaches it. */
#ifndef KRN_FRONTEND_TOKEN_H
#define KRN_FRONTEND_TOKEN_H

#include "frontend/grammar.h"
#include "support/map.h"
#include "support/report.h"

/* The `detail` of a TOKEN_FAULT. */
enum token_fault {
    FAULT_CHARACTER,
    FAULT_OPEN_STRING,
    FAULT_OPEN_BRACKET,
    FAULT_INDENTATION,
    FAULT_NUMBER,
    FAULT_LONG_NAME
};

struct token {
    short kind;   /* one of the grammar's */
    short detail; /* the operator of a comparison or an augmented assignment, or the fault */
    int line, offset, length;
};

/* The last one is TOKEN_END. */
struct tokens {
    const struct source *source;
    LIST(struct token) list;
    struct map *mentions; /* of each name, filled on demand */
};

struct token_range {
    const struct tokens *tokens;
    int first, end;
};

struct tokens *lexer_run(struct arena *arena, const struct source *source);

/* Reads one token at `start`, where there is no space or comment, and returns its end. Newlines are not tokens here. */
const char *scanner_next(const char *start, struct token *token);

static inline int token_kind(const struct tokens *tokens, int index)
{
    return tokens->list.items[index].kind;
}

/* 1 for an opening bracket, -1 for a closing one, else 0. */
static inline int token_nesting(int kind)
{
    return (kind == '(' || kind == '[' || kind == '{') - (kind == ')' || kind == ']' || kind == '}');
}

struct position token_position(const struct tokens *tokens, int index);
bool token_is_word(const struct tokens *tokens, int index, const char *word);
const char *token_text(struct arena *arena, const struct tokens *tokens, int index);

struct mentions {
    LIST(int) list;
};

/* The tokens that are this name, in order. */
struct mentions token_mentions(struct arena *arena, const struct tokens *tokens, const char *name);

/* The index after the statement that starts at `index`, its indented block included. */
int token_skip_statement(const struct tokens *tokens, int index);

#endif
