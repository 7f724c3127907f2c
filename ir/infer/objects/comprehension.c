/* A comprehension is inferred as the inner function that it stands for:
 *
 *     [x * x for x in row if x > 0]     =>     def comprehension(step, state, items=row):
 *                                                  for x in items:
 *                                                      if x > 0:
 *                                                          state = step(state, x * x)
 *                                                  return state
 *
 * For a list its loops are unrolled. For sum, min and their kin they are real loops, of any length. */
#include "ir/infer/objects/objects.h"

/* No name of the user's has a space. */
#define STEP "fold step"
#define STATE "so far"
#define ITEMS "first items"

static struct node *make_node(struct arena *arena, enum node_kind kind, struct position position, const char *text,
                              int count, struct node *const *children)
{
    struct node *node = NEW(arena, struct node);
    *node = (struct node){.kind = kind, .position = position, .text = text};
    for (int i = 0; i < count; i++)
        PUSH(arena, node->children, children[i]);
    return node;
}

#define MAKE(kind, text, ...) \
    make_node(arena, kind, position, text, COUNT_OF(((struct node *[]){__VA_ARGS__})), (struct node *[]){__VA_ARGS__})

/* With `stops_at`, it returns as soon as the state is that, as any() and all() do. */
static const struct node *as_function(struct arena *arena, const struct node *comprehension, const char *stops_at)
{
    struct position position = comprehension->position;
    struct node *state = make_node(arena, NODE_NAME, position, STATE, 0, NULL),
                *step = make_node(arena, NODE_NAME, position, STEP, 0, NULL);
    struct node *finish = MAKE(NODE_RETURN, NULL, state);
    struct node *body =
        MAKE(NODE_ASSIGN, NULL, state, MAKE(NODE_CALL, NULL, step, state, node_child(comprehension, 0)));
    if (stops_at) {
        struct node *test = MAKE(NODE_UNARY, NULL, make_node(arena, NODE_SINGLETON, position, stops_at, 0, NULL));
        test->op = OPERATOR_EQUAL;
        body = MAKE(NODE_BLOCK, NULL, body, MAKE(NODE_IF, NULL, MAKE(NODE_COMPARE, NULL, state, test), finish, NULL));
    }
    const struct node *clauses = node_child(comprehension, 1);
    for (int i = clauses->children.count - 1; i >= 0; i--) {
        struct node *clause = node_child(clauses, i);
        struct node *source =
            i ? node_child(clause, 0) : make_node(arena, NODE_NAME, node_child(clause, 0)->position, ITEMS, 0, NULL);
        body = clause->kind == NODE_IF ? MAKE(NODE_IF, NULL, source, body, NULL)
                                       : MAKE(NODE_FOR, NULL, source, body, NULL, node_child(clause, 1));
        body->position = clause->position;
    }
    struct node *parameters =
        MAKE(NODE_PARAMETERS, NULL, MAKE(NODE_PARAMETER, STEP, NULL, NULL), MAKE(NODE_PARAMETER, STATE, NULL, NULL),
             MAKE(NODE_PARAMETER, ITEMS, NULL, node_child(node_child(clauses, 0), 0)));
    return MAKE(NODE_FUNCTION, NULL, parameters, NULL, MAKE(NODE_BLOCK, NULL, body, finish));
}

const struct node *comprehension_function(struct arena *arena, const struct node *comprehension)
{
    return as_function(arena, comprehension, NULL);
}

static struct value *run(struct inference *inference, const struct node *node, const char *step, struct value *start,
                         const char *stops_at)
{
    struct activation activation = {.name = "comprehension",
                                    .node = as_function(inference->arena, node, stops_at),
                                    .site = inference->activation->site,
                                    .enclosing = inference->activation,
                                    .is_prelude = inference->activation->is_prelude,
                                    .is_comprehension = true,
                                    .unrolls_all = text_equal(step, "sequence_joined")};
    /* Python evaluates the first sequence outside the comprehension's own names. */
    struct value *items = infer_expression(inference, node_child(node_child(node_child(node, 1), 0), 0));
    struct value *values[] = {prelude_function(inference, step), start, items};
    return items == value_error
               ? items
               : call_activation(inference, &activation,
                                 &(struct call){.position = node->position, .count = 3, .values = values}, NULL);
}

struct value *infer_comprehension(struct inference *inference, const struct node *node)
{
    struct value *items = run(inference, node, "sequence_joined", value_new(inference, VALUE_TUPLE, 0, NULL), NULL);
    return items->kind == VALUE_TUPLE ? list_make(inference, items->count, items->items) : value_error;
}

struct value *infer_folded_comprehension(struct inference *inference, const struct value *callee,
                                         const struct node *call)
{
    enum { FROM_NONE = -1, FROM_FALSE = 2, FROM_TRUE = 3 };
    static const struct {
        const char *path, *step, *stops_at;
        int start;
    } folds[] = {
        {"builtins.sum", "sequence_added", NULL, 0},
        {"math.prod", "sequence_multiplied", NULL, 1},
        {"builtins.min", "sequence_lesser", NULL, FROM_NONE},
        {"builtins.max", "sequence_greater", NULL, FROM_NONE},
        {"builtins.any", "sequence_truth", "True", FROM_FALSE},
        {"builtins.all", "sequence_truth", "False", FROM_TRUE},
    };
    if (call->children.count != 2 || node_child(call, 1)->kind != NODE_COMPREHENSION || callee->kind != VALUE_STATIC)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(folds); i++) {
        if (!object_is_path(callee->object, folds[i].path))
            continue;
        int from = folds[i].start;
        struct value *start = from == FROM_NONE ? value_none(inference)
                              : from >= FROM_FALSE
                                  ? value_scalar(inference, expr_boolean(inference->arena, from == FROM_TRUE), false)
                                  : value_integer(inference, from);
        struct value *result = run(inference, node_child(call, 1), folds[i].step, start, folds[i].stops_at);
        if (result->kind != VALUE_OPTIONAL)
            return result;
        infer_fault(inference, expr_unary(inference->arena, OP_NOT, result->items[0]->expr), call->position,
                    "ValueError", "ValueError: there are no items to choose from", 0, NULL);
        return result->items[1];
    }
    return NULL;
}
