/* Statements other than loops and assignments. */
#include "ir/infer/inference.h"

enum { MOST_FAULT_VALUES = 2 * KRN_MAX_RANK };

static void infer_if(struct inference *inference, const struct node *node)
{
    struct activation *activation = inference->activation;
    struct expr *condition =
        infer_truth(inference, infer_optional(inference, node_child(node, 0)), node_child(node, 0)->position);
    /* A branch that is dead for these types need not be valid for them. */
    if (condition && condition->kind == EXPR_CONSTANT) {
        infer_statement(inference, node_child(node, condition->range.low ? 1 : 2));
        return;
    }
    struct block *outer = inference->block;
    struct stmt *branch = block_if(inference->arena, outer, inference->position,
                                   condition ? condition : expr_boolean(inference->arena, false));
    const struct locals *before = activation->variables;
    struct edges edges = {0};
    for (int side = 0; side < 2; side++) {
        activation->variables = before;
        inference->block = side ? &branch->otherwise : &branch->body;
        infer_statement(inference, node_child(node, 1 + side));
        edges_add(inference, &edges, NULL);
    }
    inference->block = outer;
    edges_merge(inference, &edges);
}

/* `return a if c else b` as an `if`, so that either may be a tail call. */
static const struct node *return_from_each_arm(struct arena *arena, const struct node *statement)
{
    const struct node *choice = node_child(statement, 0);
    struct node *branch =
        arena_copy(arena, &(struct node){.kind = NODE_IF, .position = statement->position}, sizeof *branch);
    PUSH(arena, branch->children, node_child(choice, 0));
    for (int arm = 1; arm <= 2; arm++) {
        struct node *own =
            arena_copy(arena, &(struct node){.kind = NODE_RETURN, .position = statement->position}, sizeof *own);
        PUSH(arena, own->children, node_child(choice, arm));
        PUSH(arena, branch->children, own);
    }
    return branch;
}

static void infer_return(struct inference *inference, const struct node *node)
{
    struct activation *activation = inference->activation;
    activation->returned = node_child(node, 0);
    if (activation->is_recursive && activation->returned && activation->returned->kind == NODE_CONDITIONAL) {
        infer_if(inference, return_from_each_arm(inference->arena, node));
        return;
    }
    struct value *value = node_child(node, 0) ? infer_optional(inference, node_child(node, 0)) : value_none(inference);
    const struct watcher *watcher = inference->frontend->watcher;
    if (activation->caller) {
        edges_add(inference, &activation->returns, value);
        block_add(inference->arena, inference->block, STMT_LEAVE, inference->position, 0, NULL)->label =
            activation->return_label;
    } else if (value == value_error || value_is_static(value, OBJECT_NONE) || (watcher && watcher->allows_result)) {
        block_add(inference->arena, inference->block, STMT_RETURN, inference->position, 0, NULL);
    } else {
        infer_fail(inference, node->position, "store it in an array, or mark a helper with device=True",
                   "a kernel cannot return a value");
    }
    activation->variables = NULL;
}

/* "Kind: message". Whole numbers in the message are filled in when it is raised, and other values are left out. */
static void raise_under(struct inference *inference, struct expr *condition, const char *exception, const char *kind,
                        const struct node *message, struct position position)
{
    struct formatted formatted = {.text = {.arena = inference->arena}};
    struct block *outer = inference->block;
    inference->block = &block_if(inference->arena, outer, inference->position, condition)->body;
    bool fits = message && value_format(inference, infer_expression(inference, message), &formatted) &&
                formatted.operands.count <= MOST_FAULT_VALUES;
    for (int i = 0; fits && i < formatted.operands.count; i++)
        fits = type_is_whole(formatted.operands.items[i]->type);
    const char *detail = fits ? text_string(&formatted.text) : message ? infer_quote(inference, message) : NULL;
    infer_fault(inference, expr_boolean(inference->arena, true), position, exception,
                detail ? arena_format(inference->arena, "%s: %s", kind, detail) : kind,
                fits ? formatted.operands.count : 0, formatted.operands.items);
    inference->block = outer;
}

static void infer_assert(struct inference *inference, const struct node *node)
{
    struct expr *holds =
        infer_truth(inference, infer_optional(inference, node_child(node, 0)), node_child(node, 0)->position);
    if (holds)
        raise_under(inference, expr_unary(inference->arena, OP_NOT, holds), "AssertionError", "AssertionError",
                    node_child(node, 1), node->position);
}

static void infer_raise(struct inference *inference, const struct node *node)
{
    const struct node *raised = node_child(node, 0);
    bool called = raised && raised->kind == NODE_CALL;
    const struct node *class = called ? node_child(raised, 0) : raised;
    /* A class that is computed, as in `raise errors[0]("x")`, has no name. */
    const char *name = class ? infer_exception_name(inference, class) : NULL;
    raise_under(inference, expr_boolean(inference->arena, true), name ? name : "Exception",
                class ? infer_quote(inference, class) : "Exception",
                called && raised->children.count > 1 ? node_child(raised, 1) : NULL, node->position);
    inference->activation->variables = NULL;
}

void infer_statement(struct inference *inference, const struct node *node)
{
    if (!node || !inference->activation->variables || inference->activation->has_failed)
        return;
    if (node->kind != NODE_BLOCK && !inference->activation->is_prelude)
        inference->position = node->position;
    frontend_spend(inference->frontend, 1);
    infer_show(inference, node, NULL);
    switch (node->kind) {
    case NODE_BLOCK:
        for (int i = 0; i < node->children.count; i++)
            infer_statement(inference, node_child(node, i));
        break;
    case NODE_EVALUATE:
        infer_unsettled(inference, node_child(node, 0));
        break;
    case NODE_ASSIGN:
        infer_assignment(inference, node);
        break;
    case NODE_AUGMENTED:
        infer_augmented(inference, node);
        break;
    case NODE_IF:
    case NODE_WHILE:
    case NODE_FOR:
        infer_descend(inference);
        (node->kind == NODE_IF ? infer_if : infer_loop)(inference, node);
        inference->depth--;
        break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        infer_loop_jump(inference, node);
        break;
    case NODE_RETURN:
        infer_return(inference, node);
        break;
    case NODE_ASSERT:
        infer_assert(inference, node);
        break;
    case NODE_RAISE:
        infer_raise(inference, node);
        break;
    case NODE_FUNCTION:
        if (activation_slot(inference->activation, node->text) >= 0)
            infer_bind(inference, node->text, infer_expression(inference, node));
        break;
    case NODE_GLOBAL:
        break;
    default: /* one that no kernel may hold, which reports itself */
        infer_expression(inference, node);
    }
}
