#include "frontend/syntax.h"

#include "support/text.h"

const char *operator_spelling(enum python_operator op)
{
    static const char *const spellings[] = {"+",      "-",  "*",      "/",  "//", "%", "**",  "<<",  ">>", "&",
                                            "|",      "^",  "@",      "==", "!=", "<", "<=",  ">",   ">=", "is",
                                            "is not", "in", "not in", "-",  "+",  "~", "not", "and", "or"};
    _Static_assert(COUNT_OF(spellings) == OPERATOR_OR + 1, "one spelling for each operator");
    return spellings[op];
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
    if (!node || node->kind == NODE_UNSUPPORTED)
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
