/* Expressions, in Python's order of evaluation. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

static bool has_effect(const struct stmt *stmt, void *state)
{
    const struct later *later = state;
    const char *const *owner = stmt->kind == STMT_ASSIGN ? stmt->variable->owner : NULL;
    if (owner && map_get(&later->activation->slots, *owner) == owner)
        return true;
    if (stmt->kind == STMT_STORE)
        return stmt->memory->space != SPACE_PRIVATE || stmt->memory->birth <= later->since;
    return stmt->kind == STMT_EFFECT && stmt->effect != EFFECT_FAULT;
}

static bool is_changeable(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || (expr->kind == EXPR_VARIABLE && expr->variable->owner);
}

static bool can_change(const struct expr *expr, void *unused)
{
    return expr_find(expr, is_changeable, unused);
}

void later_begin(struct inference *inference, struct later *later)
{
    *later = (struct later){.outer = inference->block,
                            .since = inference->clock,
                            .variables = inference->activation->variables,
                            .object_changes = inference->object_changes,
                            .activation = inference->activation};
    inference->block = &later->block;
}

void later_end(struct inference *inference, struct later *later, struct value **earlier, int earlier_count)
{
    inference->block = later->outer;
    /* A recursive call has no code yet, and may do anything. */
    if (earlier_count && later->block.first && (inference->recursion || block_find(&later->block, has_effect, later)))
        for (int i = 0; i < earlier_count; i++) {
            struct value *value = earlier[i]->kind == VALUE_LAZY
                                      ? lazy_settle(inference, earlier[i], earlier[i]->lazy->position)
                                      : earlier[i];
            earlier[i] = value_spill(inference, value, "before", can_change, NULL);
        }
    block_splice(later->outer, later->block);
    bool may_be_stale =
        inference->object_changes != later->object_changes && inference->activation->variables != later->variables;
    for (int i = 0; may_be_stale && i < earlier_count; i++)
        earlier[i] = value_refresh(inference, earlier[i]);
}

struct value *infer_after(struct inference *inference, struct value *(*infer)(struct inference *, const struct node *),
                          const struct node *node, struct value **earlier, int earlier_count)
{
    struct later later;
    later_begin(inference, &later);
    struct value *value = infer(inference, node);
    later_end(inference, &later, earlier, earlier_count);
    return value;
}

static struct value *infer_items(struct inference *inference, const struct node *node, enum value_kind kind)
{
    LIST(struct value *) items = {0};
    bool failed = false;
    for (int i = 0; i < node->children.count; i++) {
        const struct node *child = node_child(node, i);
        bool starred = child && child->kind == NODE_STAR;
        struct value *item =
            !child ? value_none(inference)
                   : infer_after(inference, starred || kind == VALUE_FORMAT ? infer_expression : infer_optional,
                                 starred ? node_child(child, 0) : child, items.items, items.count);
        struct value *spread =
            starred && item != value_error ? sequence_unpack(inference, item, -1, child->position) : NULL;
        if (starred && !spread && item != value_error)
            item = infer_fail(inference, child->position, NULL, "'%s' has no fixed length to spread",
                              infer_quote(inference, node_child(child, 0)));
        for (int part = 0; part < (spread ? spread->count : 1); part++)
            PUSH(inference->arena, items, spread ? spread->items[part] : item);
        failed |= item == value_error;
    }
    return failed ? value_error : value_new(inference, kind, items.count, items.items);
}

/* One side of a choice: a node to infer, or a value at hand. */
struct arm {
    const struct node *node;
    struct value *value;
    int next; /* for the rest of a chained comparison, its next child; `value` is then its left operand */
};

static struct value *compare_from(struct inference *inference, const struct node *node, int index, struct value *left);

static struct value *infer_arm(struct inference *inference, struct arm arm)
{
    return arm.next   ? compare_from(inference, arm.node, arm.next, arm.value)
           : arm.node ? infer_optional(inference, arm.node)
                      : arm.value;
}

/* Evaluates only the arm that the condition picks. That takes an `if` only where an arm has statements. */
static struct value *choose(struct inference *inference, struct expr *condition, const struct arm arms[2],
                            struct position position)
{
    if (condition->kind == EXPR_CONSTANT)
        return infer_arm(inference, arms[!condition->range.low]);
    struct activation *activation = inference->activation;
    struct block blocks[2] = {{0}}, *outer = inference->block;
    const struct locals *before = activation->variables;
    struct edges edges = {0};
    bool plain = true;
    for (int side = 0; side < 2; side++) {
        activation->variables = before;
        inference->block = &blocks[side];
        struct value *value = infer_arm(inference, arms[side]);
        plain &= !blocks[side].first && !value_find(value, value_is_new_array) && activation->variables == before;
        edges_add(inference, &edges, value);
    }
    inference->block = outer;
    /* Until a recursive function has a type, an arm that calls it gives nothing. */
    for (int side = 0; inference->recursion && edges.list.count == 2 && side < 2; side++)
        if (edges.list.items[side].result == value_error)
            edges.list.items[side].result = edges.list.items[!side].result;
    struct value *result;
    if (plain) {
        activation->variables = before;
        result = value_select(inference, condition, edges.list.items[0].result, edges.list.items[1].result);
    } else {
        struct stmt *branch = block_if(inference->arena, outer, inference->position, condition);
        branch->body = blocks[0];
        branch->otherwise = blocks[1];
        result = edges_merge_results(inference, &edges, "choice");
        edges_merge(inference, &edges);
    }
    if (result->kind != VALUE_CONFLICT || conflict_learn(inference, result))
        return result->kind != VALUE_CONFLICT ? result : value_error;
    return infer_fail(inference, position, NULL, "this is %s on one side and %s on the other",
                      value_describe(inference, result->items[0]), value_describe(inference, result->items[1]));
}

static struct value *compare_from(struct inference *inference, const struct node *node, int index, struct value *left)
{
    const struct node *step = node_child(node, index);
    struct value *right = infer_after(inference, infer_unsettled, node_child(step, 0), &left, 1);
    bool is_last = index + 1 == node->children.count;
    if (!is_last && (right->kind != VALUE_SCALAR || right->expr->size > 5 || right->expr->loads))
        right = value_hold(inference, right, "middle");
    struct value *holds = infer_compare(inference, step->op, left, right, node->position);
    if (is_last || holds == value_error)
        return holds;
    struct value *no = value_scalar(inference, expr_boolean(inference->arena, false), false);
    struct expr *truth = infer_truth(inference, holds, node->position);
    return truth ? choose(inference, truth, (struct arm[]){{node, right, index + 1}, {NULL, no, 0}}, node->position)
                 : value_error;
}

/* `and` and `or` give the operand that decides. */
static struct value *infer_logical(struct inference *inference, const struct node *node)
{
    struct value *left = infer_optional(inference, node_child(node, 0));
    bool is_or = node->op == OPERATOR_OR, is_boolean = left->kind == VALUE_SCALAR && left->type == KRN_BOOL;
    left = is_boolean ? left : value_hold(inference, left, "operand");
    struct expr *truth = infer_truth(inference, left, node_child(node, 0)->position);
    if (!truth) {
        infer_optional(inference, node_child(node, 1));
        return value_error;
    }
    struct arm decided = {.value = is_boolean ? value_scalar(inference, expr_boolean(inference->arena, is_or), false)
                                              : left};
    struct arm right = {.node = node_child(node, 1)};
    return choose(inference, truth, (struct arm[]){is_or ? decided : right, is_or ? right : decided}, node->position);
}

static struct value *infer_conditional(struct inference *inference, const struct node *node)
{
    struct expr *truth =
        infer_truth(inference, infer_optional(inference, node_child(node, 0)), node_child(node, 0)->position);
    struct arm arms[] = {{.node = node_child(node, 1)}, {.node = node_child(node, 2)}};
    return truth ? choose(inference, truth, arms, node->position) : value_error;
}

static struct value *index_static(struct inference *inference, const struct value *owner, const struct value *index,
                                  const struct node *node)
{
    const struct object *key = index->kind == VALUE_STATIC ? index->object
                               : value_is_constant(index)  ? object_integer(inference->arena, index->expr->range.low)
                                                           : NULL;
    if (!key)
        return infer_fail(inference, node->position, "use a constant array", "a dictionary's key must be a constant");
    return value_from_object(inference, frontend_subscript(inference->frontend, owner->object, key, node->position),
                             node);
}

struct indexing {
    struct value *index;
    const struct node *node;
};

static struct value *index_view(struct inference *inference, struct value *view, void *state)
{
    const struct indexing *indexing = state;
    return view_index(inference, view, indexing->index, indexing->node);
}

const struct node *field_by_name(struct inference *inference, const struct node *subscript, const struct value *name)
{
    struct node *attribute = arena_copy(inference->arena, subscript, sizeof *subscript);
    attribute->kind = NODE_ATTRIBUTE;
    attribute->text = name->object->text;
    return attribute;
}

struct value *subscript_value(struct inference *inference, struct value *owner, struct value *index,
                              const struct node *node)
{
    if (owner == value_error || index == value_error)
        return value_error;
    struct value *own = call_special(inference, "__getitem__", 2, (struct value *[]){owner, index}, node->position);
    if (own)
        return own;
    if (value_has_axes(owner) && (value_has_axes(index) || index->is_list))
        return array_pick(inference, owner, index, node);
    if (owner->kind == VALUE_LAZY)
        return array_map_views(inference, owner, index_view, &(struct indexing){index, node});
    if (owner->kind == VALUE_ARRAY && (owner->view.type.rank || owner->view.type.record || owner->view.type.width))
        return view_index(inference, owner, index, node);
    if (owner->kind == VALUE_ARRAY && selects_all(index))
        return owner;
    if (owner->kind == VALUE_TUPLE && owner->class && value_is_static(index, OBJECT_STRING))
        return infer_attribute(inference, owner, field_by_name(inference, node, index));
    if (owner->kind == VALUE_TUPLE || owner->kind == VALUE_VECTOR)
        return tuple_index(inference, owner, index, node);
    if (value_is_static(owner, OBJECT_DICTIONARY))
        return index_static(inference, owner, index, node);
    return infer_fail(
        inference, node->position,
        value_is_static(owner, OBJECT_FUNCTION) ? "a kernel cannot launch another; call it as a plain function" : NULL,
        "'%s' is %s, which cannot be indexed", infer_quote(inference, node_child(node, 0)),
        value_describe(inference, view_load(inference, owner)));
}

static struct value *infer_subscript(struct inference *inference, const struct node *node)
{
    struct value *owner = infer_place(inference, node_child(node, 0));
    struct value *index = infer_after(inference, infer_expression, node_child(node, 1), &owner, 1);
    return subscript_value(inference, owner, value_present(inference, index), node);
}

static struct value *infer_dotted(struct inference *inference, const struct node *node)
{
    /* A chain on a name from outside is the front end's, which also knows what the caller bound. */
    if (activation_is_outside(inference->activation, node)) {
        const struct object *object = frontend_evaluate(inference->frontend, inference->activation->site, node);
        enum object_kind owner =
            frontend_evaluate(inference->frontend, inference->activation->site, node_child(node, 0))->kind;
        /* A method needs its owner, and a field's items take the field's type from it. */
        bool needs_owner = object->kind == OBJECT_FUNCTION
                               ? owner == OBJECT_TUPLE || object->function.marks.is_of_class
                               : owner == OBJECT_TUPLE && object->kind == OBJECT_TUPLE && !object->tuple.class;
        if (!needs_owner && (object->kind != OBJECT_UNBOUND || owner == OBJECT_UNBOUND || owner == OBJECT_MODULE))
            return value_from_object(inference, object, node);
    }
    return infer_attribute(inference, infer_place(inference, node_child(node, 0)), node);
}

static bool is_literal(const struct inference *inference, const struct node *node)
{
    if (node->kind == NODE_UNARY)
        return is_literal(inference, node_child(node, 0));
    if (node->kind != NODE_BINARY || (node->op == OPERATOR_DIVIDE && inference->dialect == DIALECT_CLYTHER))
        return node->kind == NODE_NUMBER;
    return is_literal(inference, node_child(node, 1)) && is_literal(inference, node_child(node, 0));
}

static struct value *infer_operation(struct inference *inference, const struct node *node)
{
    /* Python works out arithmetic on literals before Numba sees it, so 2**64 - 1 does not wrap. */
    const struct object *folded =
        is_literal(inference, node) ? frontend_evaluate(inference->frontend, inference->activation->site, node) : NULL;
    if (folded && folded->kind == OBJECT_NUMBER)
        return value_from_object(inference, folded, node);
    if (folded && folded->kind == OBJECT_UNBOUND && folded->unbound.is_too_large)
        return infer_fail(inference, folded->unbound.position, "write it as a float", "%s", folded->unbound.reason);
    struct value *left = infer_operand(inference, node_child(node, 0));
    struct value *right = infer_after(inference, infer_operand, node_child(node, 1), &left, 1);
    if (value_has_axes(left) || value_has_axes(right) || left->kind == VALUE_VECTOR || right->kind == VALUE_VECTOR) {
        left = value_present(inference, left);
        right = value_present(inference, right);
    }
    return infer_binary(inference, node->op, left, right, node->position);
}

/* Python evaluates a default once, where the function is defined. */
static struct value *infer_closure(struct inference *inference, const struct node *node)
{
    const struct node *parameters = node_child(node, 0);
    LIST(struct value *) defaults = {0};
    for (int i = 0; i < parameters->children.count; i++) {
        const struct node *given = node_child(node_child(parameters, i), 1);
        struct value *value = given ? value_snapshot(inference, infer_optional(inference, given), "default") : NULL;
        if (value == value_error)
            return value;
        if (value)
            PUSH(inference->arena, defaults, value);
    }
    struct value *closure = value_new(inference, VALUE_CLOSURE, defaults.count, defaults.items);
    closure->closure.node = node;
    closure->closure.activation = inference->activation;
    return closure;
}

static struct value *infer_node(struct inference *inference, const struct node *node)
{
    struct value *value;
    switch (node->kind) {
    case NODE_NAME:
        return infer_name(inference, node);
    case NODE_NUMBER:
    case NODE_STRING:
    case NODE_SINGLETON: {
        const struct object *object = frontend_evaluate(inference->frontend, inference->activation->site, node);
        return object->kind != OBJECT_UNBOUND
                   ? value_from_object(inference, object, node)
                   : infer_fail(inference, node->position, "write it as a float", "this number is too large");
    }
    case NODE_FORMAT:
        return infer_items(inference, node, VALUE_FORMAT);
    case NODE_TUPLE:
        return infer_items(inference, node, VALUE_TUPLE);
    case NODE_LIST:
        value = infer_items(inference, node, VALUE_TUPLE);
        return value == value_error ? value : list_make(inference, value->count, value->items);
    case NODE_COMPREHENSION:
        return infer_comprehension(inference, node);
    case NODE_SLICE:
        return infer_items(inference, node, VALUE_SLICE);
    case NODE_ATTRIBUTE:
        return infer_dotted(inference, node);
    case NODE_SUBSCRIPT:
        return infer_subscript(inference, node);
    case NODE_CALL:
        return infer_call(inference, node);
    case NODE_UNARY:
        value = (node->op == OPERATOR_NOT ? infer_optional : infer_operand)(inference, node_child(node, 0));
        return infer_unary(inference, node->op, value, node->position);
    case NODE_BINARY:
        return infer_operation(inference, node);
    case NODE_LOGICAL:
        return infer_logical(inference, node);
    case NODE_COMPARE:
        return compare_from(inference, node, 1, infer_unsettled(inference, node_child(node, 0)));
    case NODE_CONDITIONAL:
        return infer_conditional(inference, node);
    case NODE_WALRUS:
        infer_assign(inference, node_child(node, 0),
                     value_hold(inference, infer_optional(inference, node_child(node, 1)), "value"));
        return infer_name(inference, node_child(node, 0));
    case NODE_FUNCTION:
        return infer_closure(inference, node);
    case NODE_DICTIONARY:
        return infer_fail(inference, node->position, "use a tuple or an array",
                          "a dictionary cannot be made in a kernel");
    case NODE_UNSUPPORTED:
        inference->errors++;
        syntax_report_unsupported(inference->kernel->report, node);
        return value_error;
    default: /* a star with nothing to spread into */
        return infer_fail(inference, node->position, NULL, "'%s' cannot stand here", infer_quote(inference, node));
    }
}

static struct value *infer_limited(struct inference *inference, const struct node *node)
{
    infer_descend(inference);
    struct value *value = infer_node(inference, node);
    inference->depth--;
    infer_show(inference, node, value);
    if (value_is_static(value, OBJECT_STRING)) /* it may be compared next */
        frontend_spend(inference->frontend, (int64_t)strlen(value->object->text) / 64);
    if (value_is_static(value, OBJECT_PATH) && !builtin_exists(value->object->text)) {
        struct value *overloaded = overload_find(inference, "function", value->object->text, node->position);
        if (overloaded)
            return overloaded;
        struct report_item item = explain_path(inference->frontend, value->object->text, node);
        infer_report(inference, item.status, item.position, item.hint, item.message);
        return value_error;
    }
    /* A tuple's items have been through here already. */
    return value->kind == VALUE_TUPLE && node->kind != NODE_CONDITIONAL ? value : value_shorten(inference, value);
}

struct value *infer_unsettled(struct inference *inference, const struct node *node)
{
    return view_load(inference, infer_limited(inference, node));
}

struct value *infer_operand(struct inference *inference, const struct node *node)
{
    struct value *value = infer_unsettled(inference, node);
    return value->kind == VALUE_OPTIONAL ? value->items[1] : value;
}

struct value *infer_optional(struct inference *inference, const struct node *node)
{
    struct value *value = infer_unsettled(inference, node);
    return node->kind == NODE_NAME ? value : lazy_settle(inference, value, node->position);
}

struct value *infer_passed(struct inference *inference, const struct node *node)
{
    return node->kind == NODE_NAME ? infer_limited(inference, node) : infer_optional(inference, node);
}

struct value *infer_expression(struct inference *inference, const struct node *node)
{
    struct value *value = infer_optional(inference, node);
    return value->kind == VALUE_OPTIONAL ? value->items[1] : value;
}

struct value *infer_place(struct inference *inference, const struct node *node)
{
    struct value *value = infer_limited(inference, node);
    return value->kind == VALUE_OPTIONAL ? value->items[1] : value;
}
