/* What the grammar's actions call. */
#ifndef KRN_FRONTEND_PARSER_H
#define KRN_FRONTEND_PARSER_H

#include "frontend/syntax.h"
#include "frontend/token.h"

struct parser {
    struct report *report;
    struct token_range range;
    int next;
    int goal_token; /* handed to the grammar first, to pick its start */
    int last_kind;
    bool quietly, failed;
    struct node *result;
};

int parser_next_token(struct node **value, struct position *position, struct parser *parser);

struct node *parser_node(struct parser *parser, enum node_kind kind, struct position position, int count,
                         struct node *const *children);
struct node *parser_append(struct parser *parser, struct node *node, struct node *child);
struct node *parser_unsupported(struct parser *parser, struct position position, const char *what, const char *hint);

/* Deleting a variable changes nothing that a kernel can see. */
struct node *parser_delete(struct parser *parser, const struct node *target);

/* Reports an expression that cannot be assigned to. */
struct node *parser_check_target(struct parser *parser, struct node *target);

void parser_fail(struct parser *parser, struct position position, const char *hint, const char *message);
void parser_too_deep(struct parser *parser, struct position position);

/* Explains the last token read. `expected` is what alone could have stood there, or NULL. */
void parser_unexpected(struct parser *parser, const char *expected);

/* Makes a NODE_STRING or a NODE_FORMAT from one literal, and joins two that stand side by side. */
struct node *string_decode(struct parser *parser, struct position position);
struct node *string_join(struct parser *parser, struct node *left, struct node *right, struct position position);

#endif
