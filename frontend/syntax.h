/* The syntax tree of the parts of a file that a kernel reaches. */
#ifndef KRN_FRONTEND_SYNTAX_H
#define KRN_FRONTEND_SYNTAX_H

#include "frontend/limits.h"
#include "support/report.h"

enum python_operator {
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_MODULO,
    OPERATOR_POWER,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_BIT_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_MATRIX_MULTIPLY,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_IS,
    OPERATOR_IS_NOT,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_NEGATE,
    OPERATOR_PLUS,
    OPERATOR_INVERT,
    OPERATOR_NOT,
    OPERATOR_AND,
    OPERATOR_OR
};

/* Each operator is in one group. The values are bits, so that one test can name several. */
enum operator_group {
    GROUP_BASIC = 1 << 0,    /* + - * and /, which every kind of number has */
    GROUP_FLOORING = 1 << 1, /* // and % */
    GROUP_POWER = 1 << 2,
    GROUP_SHIFT = 1 << 3,
    GROUP_BITWISE = 1 << 4,
    GROUP_MATRIX = 1 << 5,
    GROUP_EQUALITY = 1 << 6,
    GROUP_ORDER = 1 << 7,
    GROUP_IDENTITY = 1 << 8,
    GROUP_MEMBERSHIP = 1 << 9,
    GROUP_UNARY = 1 << 10,
    GROUP_LOGICAL = 1 << 11
};

const char *operator_spelling(enum python_operator op);
bool operator_is_in(enum python_operator op, unsigned groups);

/* Whether it can be a link in a chain such as a < b in c. */
static inline bool operator_is_relation(enum python_operator op)
{
    return operator_is_in(op, GROUP_EQUALITY | GROUP_ORDER | GROUP_IDENTITY | GROUP_MEMBERSHIP);
}

/* Each kind lists its children. One marked ? may be NULL. */
enum node_kind {
    NODE_NAME,          /* text */
    NODE_NUMBER,        /* text */
    NODE_STRING,        /* text, decoded */
    NODE_FORMAT,        /* an f-string: strings and expressions */
    NODE_SINGLETON,     /* text: True, False, None or ... */
    NODE_TUPLE,         /* items */
    NODE_LIST,          /* items */
    NODE_DICTIONARY,    /* key, value, key, value and so on */
    NODE_ATTRIBUTE,     /* owner; text */
    NODE_SUBSCRIPT,     /* owner, index */
    NODE_SLICE,         /* start?, stop?, step? */
    NODE_CALL,          /* callee, arguments; text is set for Python 2's print statement */
    NODE_KEYWORD,       /* value; text, which is NULL for **value */
    NODE_STAR,          /* value */
    NODE_UNARY,         /* operand; op */
    NODE_BINARY,        /* left, right; op */
    NODE_LOGICAL,       /* left, right; op */
    NODE_COMPARE,       /* the first operand, then a NODE_UNARY for each further operator and operand */
    NODE_CONDITIONAL,   /* condition, value, other value */
    NODE_WALRUS,        /* name, value */
    NODE_FUNCTION,      /* parameters, result annotation?, block; text. A lambda's block is one return */
    NODE_PARAMETERS,    /* parameters */
    NODE_PARAMETER,     /* annotation?, default?; text; op is OPERATOR_MULTIPLY for *name, OPERATOR_POWER for **name */
    NODE_COMPREHENSION, /* its element, then a block of NODE_FOR (sequence, target) and NODE_IF (condition) */
    NODE_UNSUPPORTED, /* text says what it is, and the hint what to write; both are in `text`, with a newline between */

    NODE_BLOCK,     /* statements */
    NODE_EVALUATE,  /* expression */
    NODE_ASSIGN,    /* targets, then the value */
    NODE_AUGMENTED, /* target, value; op */
    NODE_IF,        /* condition, block, else? */
    NODE_WHILE,     /* condition, block, else? */
    NODE_FOR,       /* sequence, block, else?, target */
    NODE_RETURN,    /* value? */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_ASSERT, /* condition, message? */
    NODE_RAISE,  /* exception? */
    NODE_GLOBAL  /* names */
};

struct node {
    enum node_kind kind;
    enum python_operator op;
    struct position position;
    const char *text;
    int depth;
    LIST(struct node *) children;
};

static inline struct node *node_child(const struct node *node, int index)
{
    return node->children.items[index];
}

/* A block counts as one. */
bool node_is_statement(const struct node *node);

struct token_range;

enum syntax_goal { GOAL_EXPRESSION, GOAL_STATEMENT, GOAL_FUNCTION_HEADER, GOAL_FUNCTION };

/* NULL for a syntax error, which is reported unless `quietly`. A function's range starts at `def`; its header stops
 * before the colon, and parses to a NODE_FUNCTION with no block. */
struct node *syntax_parse(struct report *report, struct token_range range, enum syntax_goal goal, bool quietly);

/* Parses text that is not in a file, such as a signature. `name` stands for the file in diagnostics. */
struct node *syntax_parse_text(struct report *report, const char *name, const char *text, bool quietly);

/* Calls `visit` with each NODE_NAME, NODE_FUNCTION or NODE_ATTRIBUTE that a statement or an expression assigns, outside
 * inner functions. */
void syntax_each_bound(const struct node *node, void (*visit)(void *state, const struct node *name), void *state);

/* "a.b.c" for a chain of attributes on a name, else NULL. */
const char *syntax_dotted_name(struct arena *arena, const struct node *node);

/* Reports a NODE_UNSUPPORTED. */
void syntax_report_unsupported(struct report *report, const struct node *node);

#endif
