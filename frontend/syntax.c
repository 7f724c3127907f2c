#include "frontend/syntax.h"

#include "support/text.h"

static const struct {
    const char *spelling;
    enum operator_group group;
} operators[] = {
    [OPERATOR_ADD] = {"+", GROUP_BASIC},
    [OPERATOR_SUBTRACT] = {"-", GROUP_BASIC},
    [OPERATOR_MULTIPLY] = {"*", GROUP_BASIC},
    [OPERATOR_DIVIDE] = {"/", GROUP_BASIC},
    [OPERATOR_FLOOR_DIVIDE] = {"//", GROUP_FLOORING},
    [OPERATOR_MODULO] = {"%", GROUP_FLOORING},
    [OPERATOR_POWER] = {"**", GROUP_POWER},
    [OPERATOR_SHIFT_LEFT] = {"<<", GROUP_SHIFT},
    [OPERATOR_SHIFT_RIGHT] = {">>", GROUP_SHIFT},
    [OPERATOR_BIT_AND] = {"&", GROUP_BITWISE},
    [OPERATOR_BIT_OR] = {"|", GROUP_BITWISE},
    [OPERATOR_BIT_XOR] = {"^", GROUP_BITWISE},
    [OPERATOR_MATRIX_MULTIPLY] = {"@", GROUP_MATRIX},
    [OPERATOR_EQUAL] = {"==", GROUP_EQUALITY},
    [OPERATOR_NOT_EQUAL] = {"!=", GROUP_EQUALITY},
    [OPERATOR_LESS] = {"<", GROUP_ORDER},
    [OPERATOR_LESS_EQUAL] = {"<=", GROUP_ORDER},
    [OPERATOR_GREATER] = {">", GROUP_ORDER},
    [OPERATOR_GREATER_EQUAL] = {">=", GROUP_ORDER},
    [OPERATOR_IS] = {"is", GROUP_IDENTITY},
    [OPERATOR_IS_NOT] = {"is not", GROUP_IDENTITY},
    [OPERATOR_IN] = {"in", GROUP_MEMBERSHIP},
    [OPERATOR_NOT_IN] = {"not in", GROUP_MEMBERSHIP},
    [OPERATOR_NEGATE] = {"-", GROUP_UNARY},
    [OPERATOR_PLUS] = {"+", GROUP_UNARY},
    [OPERATOR_INVERT] = {"~", GROUP_UNARY},
    [OPERATOR_NOT] = {"not", GROUP_UNARY},
    [OPERATOR_AND] = {"and", GROUP_LOGICAL},
    [OPERATOR_OR] = {"or", GROUP_LOGICAL},
};

const char *operator_spelling(enum python_operator op)
{
    return operators[op].spelling;
}

bool operator_is_in(enum python_operator op, unsigned groups)
{
    return operators[op].group & groups;
}

bool node_is_statement(const struct node *node)
{
    switch (node->kind) {
    case NODE_NAME:
    case NODE_NUMBER:
    case NODE_STRING:
    case NODE_FORMAT:
    case NODE_SINGLETON:
    case NODE_TUPLE:
    case NODE_LIST:
    case NODE_DICTIONARY:
    case NODE_ATTRIBUTE:
    case NODE_SUBSCRIPT:
    case NODE_SLICE:
    case NODE_CALL:
    case NODE_KEYWORD:
    case NODE_STAR:
    case NODE_UNARY:
    case NODE_BINARY:
    case NODE_LOGICAL:
    case NODE_COMPARE:
    case NODE_CONDITIONAL:
    case NODE_WALRUS:
    case NODE_FUNCTION:
    case NODE_PARAMETERS:
    case NODE_PARAMETER:
    case NODE_COMPREHENSION:
    case NODE_UNSUPPORTED:
        break;
    case NODE_BLOCK:
    case NODE_EVALUATE:
    case NODE_ASSIGN:
    case NODE_AUGMENTED:
    case NODE_IF:
    case NODE_WHILE:
    case NODE_FOR:
    case NODE_RETURN:
    case NODE_BREAK:
    case NODE_CONTINUE:
    case NODE_ASSERT:
    case NODE_RAISE:
    case NODE_GLOBAL:
        return true;
    }
    return false;
}

static void each_in_target(const struct node *target, void (*visit)(void *state, const struct node *name), void *state)
{
    if (target->kind == NODE_NAME || target->kind == NODE_ATTRIBUTE)
        visit(state, target);
    else if (target->kind == NODE_TUPLE || target->kind == NODE_LIST || target->kind == NODE_STAR)
        for (int i = 0; i < target->children.count; i++)
            each_in_target(node_child(target, i), visit, state);
}

void syntax_each_bound(const struct node *node, void (*visit)(void *state, const struct node *name), void *state)
{
    if (!node || node->kind == NODE_COMPREHENSION)
        return;
    if (node->kind == NODE_FUNCTION) {
        if (node->text)
            visit(state, node);
        return;
    }
    if (node->kind == NODE_FOR)
        each_in_target(node_child(node, 3), visit, state);
    if (node->kind == NODE_ASSIGN || node->kind == NODE_AUGMENTED || node->kind == NODE_WALRUS)
        for (int i = 0; i < node->children.count - 1; i++)
            each_in_target(node_child(node, i), visit, state);
    for (int i = 0; i < node->children.count; i++)
        syntax_each_bound(node_child(node, i), visit, state);
}

const char *syntax_dotted_name(struct arena *arena, const struct node *node)
{
    if (node->kind != NODE_ATTRIBUTE)
        return node->kind == NODE_NAME ? node->text : NULL;
    const char *owner = syntax_dotted_name(arena, node_child(node, 0));
    return owner ? arena_format(arena, "%s.%s", owner, node->text) : NULL;
}

void syntax_report_unsupported(struct report *report, const struct node *node)
{
    int length = (int)strcspn(node->text, "\n");
    report_error(report, node->position, node->text + length + 1, "%.*s cannot be used in a kernel", length,
                 node->text);
}
