/* Loops. The body is inferred again until the variables' types at its head stop changing. A loop sits in a scope, with
 * its `else` after it, and `break` leaves that scope. */
#include "ir/infer/inference.h"

enum { MOST_ROUNDS = 64, LONGEST_UNROLLED = 64 };

struct loop {
    const struct node *node;
    struct loop_context context;
    struct value *sequence;   /* NULL in a while loop */
    struct variable *counter; /* likewise */
    struct value **exit;      /* the variables when the loop ends by itself */
    bool *assigned;           /* by local */
    struct activation *activation;
};

void infer_loop_jump(struct inference *inference, const struct node *node)
{
    struct loop_context *loop = inference->activation->loop;
    bool breaks = node->kind == NODE_BREAK;
    if (!loop) {
        infer_fail(inference, node->position, NULL, "'%s' is outside any loop", breaks ? "break" : "continue");
        return;
    }
    int label = breaks ? loop->break_label : loop->continue_label;
    edges_add(inference, breaks ? &loop->breaks : &loop->continues, NULL);
    block_add(inference->arena, inference->block, label ? STMT_LEAVE : STMT_CONTINUE, inference->position, 0, NULL)
        ->label = label;
    inference->activation->variables = NULL;
}

static struct value **copy_variables(struct inference *inference, struct value **variables)
{
    return arena_copy(inference->arena, variables, sizeof(struct value *) * (size_t)inference->activation->local_count);
}

static void mark_assigned(void *state, const struct node *name)
{
    struct loop *loop = state;
    int slot = activation_slot(loop->activation, name->text);
    if (slot >= 0)
        loop->assigned[slot] = true;
}

static void infer_body(struct inference *inference, struct loop *loop)
{
    struct loop_context *outer = loop->activation->loop;
    loop->activation->loop = &loop->context;
    infer_statement(inference, node_child(loop->node, 1));
    edges_add(inference, &loop->context.continues, NULL);
    loop->activation->loop = outer;
}

static void infer_trip(struct inference *inference, struct loop *loop)
{
    struct arena *arena = inference->arena;
    const struct node *node = loop->node;
    if (loop->sequence) {
        const struct node *target = node_child(node, 3);
        struct expr *counter = expr_variable(arena, loop->counter);
        int slot = target->kind == NODE_NAME ? activation_slot(loop->activation, target->text) : -1;
        loop->exit = copy_variables(inference, loop->activation->variables);
        if (loop->sequence->kind == VALUE_RANGE && loop->sequence->type == KRN_INT64 && slot >= 0)
            loop->activation->variables[slot] = value_scalar(inference, counter, false);
        else if (loop->sequence->kind == VALUE_RANGE)
            infer_assign(inference, target,
                         value_scalar(inference, expr_cast(arena, loop->sequence->type, counter), false));
        else
            infer_assign(inference, target,
                         loop->sequence == value_error
                             ? value_error
                             : sequence_item(inference, loop->sequence, counter, node->position));
    } else {
        struct expr *holds =
            infer_truth(inference, infer_optional(inference, node_child(node, 0)), node_child(node, 0)->position);
        loop->exit = holds && expr_is_value(holds, 1) ? NULL : copy_variables(inference, loop->activation->variables);
        if (holds)
            block_add(arena,
                      &block_if(arena, inference->block, inference->position, expr_unary(arena, OP_NOT, holds))->body,
                      STMT_BREAK, inference->position, 0, NULL);
        if (holds && expr_is_value(holds, 0))
            loop->activation->variables = NULL;
    }
    infer_body(inference, loop);
}

/* Widens the head by what comes round again, and says whether it changed. */
static bool widen_head(struct inference *inference, const struct loop *loop, struct value **entry, struct value **head)
{
    bool changed = false;
    for (int slot = 0; slot < loop->activation->local_count; slot++) {
        struct value *wider = head[slot];
        for (int i = 0; loop->assigned[slot] && i < loop->context.continues.list.count; i++) {
            struct value *back = loop->context.continues.list.items[i].variables[slot];
            /* The entry's constant, which the head has forgotten, decides between uint64 and float64. */
            bool from_literal = wider && back && wider == head[slot] && entry[slot] && value_is_constant(entry[slot]) &&
                                wider->type == entry[slot]->type && back->kind == VALUE_SCALAR &&
                                back->type == KRN_UINT64;
            wider = back == value_error ? wider : value_unify(inference, from_literal ? entry[slot] : wider, back);
        }
        wider = wider == head[slot] ? wider : value_give_homes(inference, wider, slot, loop->activation->names[slot]);
        if (!value_same(wider, head[slot])) {
            head[slot] = wider;
            changed = true;
        }
    }
    return changed;
}

/* Starts from where this loop settled last time, so that nested loops cost a sum of rounds and not a product. */
static struct value **first_head(struct inference *inference, struct loop *loop, const char *key)
{
    struct value **head = copy_variables(inference, loop->activation->variables),
                 **settled = map_get(&loop->activation->loop_heads, key);
    for (int slot = 0; slot < loop->activation->local_count; slot++) {
        struct value *value =
            loop->assigned[slot] && settled ? value_unify(inference, head[slot], settled[slot]) : head[slot];
        if (value && loop->assigned[slot])
            head[slot] = value_give_homes(inference, value_open(inference, value), slot, loop->activation->names[slot]);
    }
    return head;
}

static struct block settle(struct inference *inference, struct loop *loop)
{
    struct activation *activation = loop->activation;
    const char *key = arena_format(inference->arena, "%d", loop->node->position.offset);
    loop->assigned = NEW_ARRAY(inference->arena, bool, activation->local_count);
    syntax_each_bound(loop->node, mark_assigned, loop);
    struct value **entry = activation->variables, **head = first_head(inference, loop, key);
    struct block body, *outer = inference->block;
    struct position position = inference->position;
    int errors = inference->errors, reported = inference->kernel->report->items.count,
        returns = activation->returns.list.count;
    int round = 0;
    do {
        if (++round > MOST_ROUNDS)
            report_fatal(inference->kernel->report, position, "give its variables their final types before it",
                         "the types in this loop never settle");
        inference->errors = errors;
        inference->kernel->report->items.count = reported;
        activation->returns.list.count = returns;
        loop->context.breaks.list.count = loop->context.continues.list.count = 0;
        activation->variables = copy_variables(inference, head);
        body = (struct block){0};
        inference->block = &body;
        inference->position = position;
        infer_trip(inference, loop);
    } while (widen_head(inference, loop, entry, head));
    inference->block = outer;
    inference->position = position;
    map_put(inference->arena, &activation->loop_heads, key, head);
    for (int slot = 0; slot < activation->local_count; slot++) {
        if (!head[slot])
            continue;
        value_transfer(inference, outer, head[slot], entry[slot]);
        for (int i = 0; i < loop->context.continues.list.count; i++)
            value_transfer(inference, loop->context.continues.list.items[i].block, head[slot],
                           loop->context.continues.list.items[i].variables[slot]);
    }
    activation->variables = loop->exit;
    return body;
}

static bool is_unrolled(const struct value *sequence)
{
    if (sequence->kind == VALUE_TUPLE || sequence->kind == VALUE_VECTOR)
        return sequence->count <= LONGEST_UNROLLED;
    for (int i = 0; (sequence->kind == VALUE_ZIP || sequence->kind == VALUE_ENUMERATE) && i < sequence->count; i++)
        if (is_unrolled(sequence->items[i]))
            return true;
    return false;
}

/* A tuple's items may differ in type, so each gets its own copy of the body. */
static void unroll(struct inference *inference, struct loop *loop, int count)
{
    struct block *outer = inference->block;
    for (int i = 0; i < count && loop->activation->variables; i++) {
        struct stmt *scope = block_add(inference->arena, outer, STMT_SCOPE, inference->position, 0, NULL);
        scope->label = loop->context.continue_label = ++inference->kernel->labels;
        inference->block = &scope->body;
        loop->activation->loop_heads = (struct map){0};
        loop->context.continues.list.count = 0;
        infer_assign(inference, node_child(loop->node, 3),
                     sequence_item(inference, loop->sequence, expr_int64(inference->arena, i), loop->node->position));
        infer_body(inference, loop);
        edges_merge(inference, &loop->context.continues, NULL);
    }
    inference->block = outer;
}

static bool is_not_fixed(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind != EXPR_CONSTANT && (expr->kind != EXPR_VARIABLE || expr->variable->role < VARIABLE_PARAMETER);
}

static void infer_for(struct inference *inference, struct loop *loop)
{
    struct arena *arena = inference->arena;
    const struct node *source = node_child(loop->node, 0), *target = node_child(loop->node, 3);
    /* The body may change what the sequence was made from. */
    loop->sequence = value_spill(inference, infer_expression(inference, source), "bound", is_not_fixed, NULL);
    struct expr *length = sequence_length(inference, loop->sequence);
    if (!length && loop->sequence != value_error)
        loop->sequence = infer_fail(inference, source->position,
                                    value_is_whole(loop->sequence) ? "write range(...) around it" : NULL,
                                    "'%s' is %s, which cannot be looped over", infer_quote(inference, source),
                                    value_describe(inference, loop->sequence));
    if (length && expr_is_integer(length) && is_unrolled(loop->sequence)) {
        unroll(inference, loop, (int)length->range.low);
        return;
    }
    bool is_range = loop->sequence->kind == VALUE_RANGE;
    struct expr *bounds[] = {expr_int64(arena, 0), length ? length : expr_int64(arena, 0), expr_int64(arena, 1)};
    for (int i = 0; is_range && i < 3; i++)
        bounds[i] = loop->sequence->items[i]->expr;
    loop->counter = ir_variable(inference->kernel, is_range && target->kind == NODE_NAME ? target->text : "index",
                                KRN_INT64, VARIABLE_COUNTER);
    struct block body = settle(inference, loop);
    block_range(arena, inference->block, inference->position, loop->counter, bounds[0], bounds[1], bounds[2])->body =
        body;
}

void infer_loop(struct inference *inference, const struct node *node)
{
    struct block *outer = inference->block;
    struct stmt *scope = block_add(inference->arena, outer, STMT_SCOPE, inference->position, 0, NULL);
    struct loop loop = {.node = node, .activation = inference->activation};
    scope->label = loop.context.break_label = ++inference->kernel->labels;
    inference->block = &scope->body;
    if (node->kind == NODE_FOR) {
        infer_for(inference, &loop);
    } else {
        struct block body = settle(inference, &loop);
        block_add(inference->arena, inference->block, STMT_WHILE, inference->position, 1,
                  (struct expr *[]){expr_boolean(inference->arena, true)})
            ->body = body;
    }
    infer_statement(inference, node_child(node, 2));
    edges_add(inference, &loop.context.breaks, NULL);
    inference->block = outer;
    edges_merge(inference, &loop.context.breaks, loop.counter);
}
