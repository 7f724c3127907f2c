/* Statements other than loops. */
#include "ir/infer/inference.h"

enum { MOST_FAULT_VALUES = 2 * KRN_MAX_RANK };

/* What the earlier targets of one assignment may change. */
struct hazard {
    struct inference *inference;
    LIST(const void *) owners;
    bool stores;
    int leaves; /* seen so far; the first is read before anything is written */
};

static void note_owner(struct hazard *hazard, const struct node *target)
{
    struct activation *activation = hazard->inference->activation;
    const struct node *root = target->kind == NODE_ATTRIBUTE ? node_child(target, 0) : target;
    int slot = root->kind == NODE_NAME ? activation_slot(activation, root->text) : -1;
    if (slot >= 0)
        PUSH(hazard->inference->arena, hazard->owners, &activation->names[slot]);
    hazard->stores |= target->kind == NODE_SUBSCRIPT || target->kind == NODE_ATTRIBUTE;
    for (int i = 0; (target->kind == NODE_TUPLE || target->kind == NODE_LIST || target->kind == NODE_STAR) &&
                    i < target->children.count;
         i++)
        note_owner(hazard, node_child(target, i));
}

static bool is_overwritten(const struct expr *expr, void *state)
{
    const struct hazard *hazard = state;
    frontend_spend(hazard->inference->frontend, hazard->owners.count / STEPS_FOR_A_NODE);
    for (int i = 0; expr->kind == EXPR_VARIABLE && i < hazard->owners.count; i++)
        if (expr->variable->owner == hazard->owners.items[i])
            return true;
    return expr->kind == EXPR_LOAD && hazard->stores;
}

static bool is_endangered(const struct expr *expr, void *state)
{
    struct hazard *hazard = state;
    return hazard->leaves++ && expr_find(expr, is_overwritten, state);
}

static void assign_to(struct inference *inference, const struct node *target, struct value *value);

static void assign_items(struct inference *inference, const struct node *target, struct value *value)
{
    int count = target->children.count, star = -1;
    for (int i = 0; i < count; i++)
        star = node_child(target, i)->kind == NODE_STAR ? i : star;
    struct value *tuple =
        value == value_error ? NULL : sequence_unpack(inference, value, star < 0 ? count : -1, target->position);
    if (value != value_error && (!tuple || (star < 0 ? tuple->count != count : tuple->count < count - 1))) {
        infer_fail(inference, target->position,
                   value_is_whole(value) ? "grid(n) gives n indices, and grid(1) a plain integer" : NULL,
                   "%s cannot be unpacked into %d names", value_describe(inference, value), count);
        tuple = NULL;
    }
    for (int i = 0; i < count; i++) {
        int surplus = tuple ? tuple->count - count : 0;
        struct value *item = !tuple      ? value_error
                             : i == star ? value_new(inference, VALUE_TUPLE, surplus + 1, tuple->items + i)
                                         : tuple->items[i > star && star >= 0 ? i + surplus : i];
        assign_to(inference, i == star ? node_child(node_child(target, i), 0) : node_child(target, i), item);
    }
}

/* v.x = 1 on a vector or a struct in a variable gives the variable a new value. */
static bool assign_member(struct inference *inference, const struct node *target, struct value *value)
{
    const struct node *name = node_child(target, 0);
    int slot = target->kind == NODE_ATTRIBUTE && name->kind == NODE_NAME
                   ? activation_slot(inference->activation, name->text)
                   : -1;
    struct value *owner = slot >= 0 ? locals_get(inference->activation->variables, slot) : NULL;
    int index = owner && owner->kind == VALUE_VECTOR ? vector_component(target->text) : -1;
    for (int i = 0; owner && owner->kind == VALUE_TUPLE && owner->class && i < owner->count; i++)
        index = text_equal(owner->class->fields.items[i], target->text) ? i : index;
    if (index < 0 || index >= owner->count || value->kind != VALUE_SCALAR || owner->items[index]->kind != VALUE_SCALAR)
        return false;
    if (inference->activation->caller && slot < node_child(inference->activation->node, 0)->children.count) {
        infer_fail(inference, target->position, "return the new value instead",
                   "'%s' is passed by value, so its caller would not see this change", name->text);
        return true;
    }
    struct value *changed = value_with_items(inference, owner);
    changed->items[index] = number_cast(inference, value, owner->items[index]->type, owner->items[index]->weak);
    infer_bind(inference, name->text, changed);
    return true;
}

static void store_to(struct inference *inference, const struct node *target, struct value *place, struct value *value)
{
    if (place->kind == VALUE_ARRAY)
        view_store(inference, place, value->kind == VALUE_OPTIONAL ? value->items[1] : value, target);
    else if (place != value_error && value != value_error && !assign_member(inference, target, value))
        infer_fail(inference, target->position, "tuples and lists cannot change in a kernel; use a local array",
                   "'%s' cannot be assigned to", infer_quote(inference, target));
}

static void assign_to(struct inference *inference, const struct node *target, struct value *value)
{
    if (target->kind == NODE_TUPLE || target->kind == NODE_LIST) {
        assign_items(inference, target, value);
    } else if (target->kind != NODE_NAME) {
        struct value *place = infer_after(inference, infer_place, target, &value, 1);
        store_to(inference, target, place, value);
    } else if (activation_slot(inference->activation, target->text) >= 0) {
        infer_bind(inference, target->text, value);
    } else {
        infer_fail(inference, target->position, "store it in an array that is passed in",
                   "'%s' is outside the function, so it cannot be assigned here", target->text);
    }
}

/* The leaves are assigned one by one, so any that an earlier one would change is saved first: a, b = b, a. */
static struct value *protect(struct inference *inference, const struct node *target, struct value *value)
{
    struct hazard hazard = {.inference = inference};
    if (!value->count)
        return value;
    note_owner(&hazard, target);
    return value_spill(inference, value, "next", is_endangered, &hazard);
}

void infer_assign(struct inference *inference, const struct node *target, struct value *value)
{
    assign_to(inference, target, protect(inference, target, value));
}

static void infer_assignment(struct inference *inference, const struct node *node)
{
    int targets = node->children.count - 1;
    inference->target_name = node_child(node, 0)->kind == NODE_NAME ? node_child(node, 0)->text : NULL;
    bool renames = targets == 1 && inference->target_name;
    struct value *value = (renames ? infer_passed : infer_optional)(inference, node_child(node, targets));
    inference->target_name = NULL;
    if (targets > 1)
        value = value_snapshot(inference, value, "value");
    for (int i = 0; i < targets; i++)
        infer_assign(inference, node_child(node, i), value);
}

static void infer_augmented(struct inference *inference, const struct node *node)
{
    const struct node *target = node_child(node, 0);
    struct value *place = infer_place(inference, target), *earlier[] = {place, view_load(inference, place)};
    struct value *operand = infer_after(inference, infer_expression, node_child(node, 1), earlier, 2);
    struct value *result = infer_binary(inference, node->op, earlier[1], operand, node->position);
    if (target->kind == NODE_NAME && place->kind != VALUE_ARRAY)
        infer_assign(inference, target, result);
    else
        store_to(inference, target, earlier[0], result);
}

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

static void infer_return(struct inference *inference, const struct node *node)
{
    struct activation *activation = inference->activation;
    struct value *value = node_child(node, 0) ? infer_optional(inference, node_child(node, 0)) : value_none(inference);
    if (activation->caller) {
        edges_add(inference, &activation->returns, value);
        block_add(inference->arena, inference->block, STMT_LEAVE, inference->position, 0, NULL)->label =
            activation->return_label;
    } else if (value == value_error || value_is_static(value, OBJECT_NONE)) {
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
    raise_under(inference, expr_boolean(inference->arena, true),
                class ? infer_exception_name(inference, class) : "Exception",
                class ? infer_quote(inference, class) : "Exception",
                called && raised->children.count > 1 ? node_child(raised, 1) : NULL, node->position);
    inference->activation->variables = NULL;
}

void infer_statement(struct inference *inference, const struct node *node)
{
    if (!node || !inference->activation->variables)
        return;
    if (node->kind != NODE_BLOCK && !inference->activation->is_prelude)
        inference->position = node->position;
    frontend_spend(inference->frontend, 1);
    switch (node->kind) {
    case NODE_BLOCK:
        for (int i = 0; i < node->children.count; i++)
            infer_statement(inference, node_child(node, i));
        break;
    case NODE_EVALUATE:
        infer_optional(inference, node_child(node, 0));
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
