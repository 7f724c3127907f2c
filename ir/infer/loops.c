/* Loops. The body is inferred again until the variables' types at its head stop changing. A loop sits in a scope, with
 * its `else` after it, and `break` leaves that scope. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { MOST_ROUNDS = 64, LONGEST_UNROLLED = 64, MOST_COPIES = 64 /* of a statement in a prelude */ };

struct loop {
    const struct node *node;
    struct loop_context context;
    struct value *sequence;    /* NULL in a while loop */
    struct variable *counter;  /* likewise */
    int target;                /* the slot of a `for` loop's plain name, or -1 */
    const struct locals *exit; /* the variables when the loop ends by itself */
    int sequence_slot; /* follows the changes to a sequence that has objects, even once no name holds it. Else 0 */
    struct slots assigned;
    struct meeting *meeting;
    struct activation *activation;
    struct arena *arena;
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

/* `v.x = 1` assigns v if that is a vector or a struct, but is a store if it is a record. */
static void mark_assigned(void *state, const struct node *target)
{
    struct loop *loop = state;
    bool is_member = target->kind == NODE_ATTRIBUTE;
    const struct node *name = is_member ? node_child(target, 0) : target;
    int slot = is_member && name->kind != NODE_NAME ? -1 : activation_slot(loop->activation, name->text);
    const struct value *value = slot >= 0 ? locals_get(loop->activation->variables, slot) : NULL;
    if (slot >= 0 && (!is_member || (value && value->kind != VALUE_ARRAY)))
        PUSH(loop->arena, loop->assigned.list, slot);
}

static void infer_body(struct inference *inference, struct loop *loop)
{
    struct loop_context *outer = loop->context.outer = loop->activation->loop;
    loop->activation->loop = &loop->context;
    infer_statement(inference, node_child(loop->node, 1));
    edges_add(inference, &loop->context.continues, NULL);
    loop->activation->loop = outer;
}

static struct value *next_item(struct inference *inference, const struct loop *loop, struct expr *index)
{
    struct value *sequence =
        loop->sequence_slot ? locals_get(loop->activation->variables, loop->sequence_slot) : loop->sequence;
    struct expr *length = loop->sequence_slot ? sequence_length(inference, sequence) : NULL;
    if (loop->sequence_slot && (!length || !expr_equal(length, sequence_length(inference, loop->sequence))))
        return infer_fail(inference, loop->node->position, "loop over a copy, made with list(...)",
                          "this loop changes the length of the list that it goes through, or the type of an item");
    return sequence == value_error ? sequence : sequence_item(inference, sequence, index, loop->node->position);
}

static void infer_trip(struct inference *inference, struct loop *loop)
{
    struct arena *arena = inference->arena;
    const struct node *node = loop->node;
    if (loop->sequence) {
        const struct node *target = node_child(node, 3);
        struct expr *counter = expr_variable(arena, loop->counter);
        loop->exit = loop->activation->variables;
        if (loop->sequence->kind == VALUE_RANGE && loop->sequence->type == KRN_INT64 && loop->target >= 0)
            infer_set(inference, loop->target, value_scalar(inference, counter, false));
        else if (loop->sequence->kind == VALUE_RANGE)
            infer_assign(inference, target,
                         value_scalar(inference, expr_cast(arena, loop->sequence->type, counter), false));
        else
            infer_assign(inference, target, next_item(inference, loop, counter));
    } else {
        struct expr *holds =
            infer_truth(inference, infer_optional(inference, node_child(node, 0)), node_child(node, 0)->position);
        loop->exit = holds && expr_is_value(holds, 1) ? NULL : loop->activation->variables;
        if (holds)
            block_add(arena,
                      &block_if(arena, inference->block, inference->position, expr_unary(arena, OP_NOT, holds))->body,
                      STMT_BREAK, inference->position, 0, NULL);
        if (holds && expr_is_value(holds, 0))
            loop->activation->variables = NULL;
    }
    infer_body(inference, loop);
}

/* One variable at the loop's head, widened by what comes round again. */
static struct value *widened(struct inference *inference, const struct loop *loop, int slot, struct value *entry,
                             struct value *head)
{
    const struct edges *continues = &loop->context.continues;
    struct value *wider = head, *previous = head;
    frontend_spend(inference->frontend, continues->list.count);
    for (int i = 0; i < continues->list.count; i++) {
        struct value *back = locals_get(continues->list.items[i].variables, slot);
        if (back == previous || back == value_error)
            continue;
        previous = back;
        /* The entry's constant, which the head has forgotten, decides between uint64 and float64. */
        bool from_literal = wider && back && wider == head && entry && value_is_constant(entry) &&
                            wider->type == entry->type && back->kind == VALUE_SCALAR && back->type == KRN_UINT64;
        wider = value_unify(inference, from_literal ? entry : wider, back);
    }
    const char *name = loop->activation->names[slot];
    if (wider == head)
        return head;
    wider = value_give_homes(inference, value_meet(inference, wider, loop->meeting, name), slot, name);
    value_trace(inference, wider, entry);
    for (int i = 0; i < continues->list.count; i++)
        value_trace(inference, wider, locals_get(continues->list.items[i].variables, slot));
    return wider;
}

/* The head itself if no type has changed. */
static const struct locals *widen_head(struct inference *inference, struct loop *loop, const struct locals *entry,
                                       const struct locals *head)
{
    /* A change to an object reaches names that the loop's text does not assign. */
    for (int i = 0; i < loop->context.continues.list.count; i++)
        slots_add_differences(inference->arena, &loop->assigned,
                              i ? loop->context.continues.list.items[i - 1].variables : head,
                              loop->context.continues.list.items[i].variables);
    slots_sort(&loop->assigned);
    for (int i = 0; i < loop->assigned.list.count; i++) {
        int slot = loop->assigned.list.items[i];
        struct value *wider = widened(inference, loop, slot, locals_get(entry, slot), locals_get(head, slot));
        if (!value_same(wider, locals_get(head, slot)))
            head = locals_with(inference->arena, head, slot, wider);
    }
    return head;
}

static bool is_made_anew(const struct value *value)
{
    return value->origins || value_is_new_array(value) || value_is_lazy(value);
}

/* Starts from where this loop settled last time, so that nested loops cost a sum of rounds and not a product. */
static const struct locals *first_head(struct inference *inference, struct loop *loop, const char *key)
{
    const struct locals *head = loop->activation->variables,
                        *settled = const_map_get(&loop->activation->loop_heads, key);
    for (int i = 0; i < loop->assigned.list.count; i++) {
        int slot = loop->assigned.list.items[i];
        struct value *value = locals_get(head, slot);
        value = settled && !value_find(locals_get(settled, slot), is_made_anew)
                    ? value_unify(inference, value, locals_get(settled, slot))
                    : value;
        if (!value)
            continue;
        value = value_give_homes(inference, value_open(inference, value), slot, loop->activation->names[slot]);
        value_trace(inference, value, locals_get(head, slot));
        head = locals_with(inference->arena, head, slot, value);
    }
    return head;
}

/* The variables, with their arrays moved to the loop's pools, or out of the way of its homes. */
static const struct locals *make_way(struct inference *inference, const struct loop *loop, const struct locals *from,
                                     const struct locals *head)
{
    const int *slots = loop->assigned.list.items;
    struct value *all = value_new(inference, VALUE_TUPLE, loop->assigned.list.count, NULL);
    for (int i = 0; i < all->count; i++) {
        struct value *template = locals_get(head, slots[i]), *value = locals_get(from, slots[i]);
        all->items[i] = !template || template->kind == VALUE_CONFLICT ? NULL
                        : loop->meeting->is_pooled                    ? value
                                                   : arrays_step_aside(inference, loop->meeting, template, value);
    }
    all = loop->meeting->is_pooled ? pools_move(inference, loop->meeting, all) : all;
    for (int i = 0; i < all->count; i++)
        from = all->items[i] ? locals_with(inference->arena, from, slots[i], all->items[i]) : from;
    return from;
}

/* Converts each variable, on entry or on one way round, to its type at the head. */
static void lead_to_head(struct inference *inference, const struct loop *loop, const struct edge *edge,
                         const struct locals *head)
{
    struct block *outer = inference->block;
    const struct locals *from = edge->variables;
    inference->block = edge->block;
    if (loop->meeting->homes.count)
        from = make_way(inference, loop, from, head);
    inference->block = outer;
    for (int i = 0; i < loop->assigned.list.count; i++) {
        int slot = loop->assigned.list.items[i];
        if (locals_get(head, slot))
            value_transfer(inference, edge->block, locals_get(head, slot), locals_get(from, slot));
    }
}

static const char *unroll_lesson(struct inference *inference, const struct loop *loop)
{
    return lesson_about(inference, "unrolled", loop->node->position);
}

/* A list that changes its length on each trip needs a copy of the body for each. */
static void learn_from_lists(struct inference *inference, const struct loop *loop, const struct locals *head)
{
    for (int i = 0; loop->sequence && i < loop->assigned.list.count; i++) {
        const struct value *value = locals_get(head, loop->assigned.list.items[i]);
        if (value && value->kind == VALUE_CONFLICT && lists_differ(value->items[0], value->items[1]))
            lesson_learn(inference, unroll_lesson(inference, loop));
    }
}

static struct block settle(struct inference *inference, struct loop *loop)
{
    struct activation *activation = loop->activation;
    const char *key = arena_format(inference->arena, "%d", loop->node->position.offset);
    syntax_each_bound(loop->node, mark_assigned, loop);
    slots_sort(&loop->assigned);
    loop->meeting = NEW(inference->arena, struct meeting);
    *loop->meeting = (struct meeting){.position = loop->node->position,
                                      .is_loop = true,
                                      .is_pooled = pools_are_learnt(inference),
                                      .since = ++inference->clock};
    inference->serials->repeats++;
    const struct locals *entry = activation->variables, *head = NULL, *wider = first_head(inference, loop, key);
    struct block body = {0}, *outer = inference->block;
    struct position position = inference->position;
    int errors = inference->errors, reported = inference->kernel->report->items.count,
        returns = activation->returns.list.count;
    for (int round = 0; wider != head; round++) {
        if (round == MOST_ROUNDS)
            report_fatal(inference->kernel->report, position, "give its variables their final types before it",
                         "the types in this loop never settle");
        inference->errors = errors;
        inference->kernel->report->items.count = reported;
        activation->returns.list.count = returns;
        loop->context.breaks.list.count = loop->context.continues.list.count = 0;
        activation->variables = head = wider;
        body = (struct block){0};
        inference->block = &body;
        inference->position = position;
        infer_trip(inference, loop);
        wider = widen_head(inference, loop, entry, head);
    }
    inference->block = outer;
    inference->position = position;
    const_map_put(inference->arena, &activation->loop_heads, key, head);
    inference->serials->repeats--;
    if (inference->errors > errors)
        learn_from_lists(inference, loop, head);
    lead_to_head(inference, loop, &(struct edge){.variables = entry, .block = outer}, head);
    for (int i = 0; i < loop->context.continues.list.count; i++)
        lead_to_head(inference, loop, &loop->context.continues.list.items[i], head);
    activation->variables = loop->exit;
    return body;
}

static bool goes_through_tuple(const struct value *sequence)
{
    for (int i = 0; (sequence->kind == VALUE_ZIP || sequence->kind == VALUE_ENUMERATE) && i < sequence->count; i++)
        if (goes_through_tuple(sequence->items[i]))
            return true;
    return sequence->kind == VALUE_TUPLE || sequence->kind == VALUE_VECTOR;
}

/* A tuple's items may differ in type, so each gets its own copy of the body. So does each of the few elements of an
 * array in a builtin, so that the array can become registers. */
static bool is_unrolled(struct inference *inference, const struct loop *loop, struct expr *length)
{
    const struct activation *activation = loop->activation;
    bool must = activation->unrolls_all ||
                (inference->lessons->learnt.count && lesson_is_learnt(inference, unroll_lesson(inference, loop)));
    bool is_of_arrays = activation->is_prelude && prelude_is_of_arrays(activation->node->position.source);
    if (must && !expr_is_integer(length))
        extent_fix(inference, value_scalar(inference, length, false), LONGEST_LIST, EXTENT_NEEDED);
    if (!expr_is_integer(length) || length->range.low > LONGEST_LIST)
        return false;
    if (goes_through_tuple(loop->sequence))
        return must || is_of_arrays || length->range.low <= LONGEST_UNROLLED;
    return must ||
           (is_of_arrays && length->range.low <= UNROLLED_SIZE && length->range.low * inference->copies <= MOST_COPIES);
}

static void unroll(struct inference *inference, struct loop *loop, int count)
{
    struct block *outer = inference->block;
    int copies = inference->copies;
    inference->copies *= loop->activation->is_prelude && copies <= MOST_COPIES ? count : 1;
    for (int i = 0; i < count && loop->activation->variables; i++) {
        struct stmt *scope = block_add(inference->arena, outer, STMT_SCOPE, inference->position, 0, NULL);
        scope->label = loop->context.continue_label = ++inference->kernel->labels;
        inference->block = &scope->body;
        loop->activation->loop_heads = (struct const_map){0};
        loop->context.continues.list.count = 0;
        infer_assign(inference, node_child(loop->node, 3), next_item(inference, loop, expr_int64(inference->arena, i)));
        infer_body(inference, loop);
        edges_merge(inference, &loop->context.continues);
    }
    inference->copies = copies;
    inference->block = outer;
}

static bool is_not_fixed(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind != EXPR_CONSTANT && (expr->kind != EXPR_VARIABLE || variable_is_assignable(expr->variable));
}

static bool is_object(const struct value *value)
{
    return value->origins;
}

static void follow_sequence(struct inference *inference, struct loop *loop)
{
    if (!loop->activation->variables || !value_find(loop->sequence, is_object))
        return;
    loop->sequence_slot = loop->activation->passed_slot + 1;
    for (const struct loop_context *outer = loop->activation->loop; outer; outer = outer->outer)
        loop->sequence_slot++;
    infer_set(inference, loop->sequence_slot, loop->sequence);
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
    follow_sequence(inference, loop);
    if (length && is_unrolled(inference, loop, length)) {
        unroll(inference, loop, (int)length->range.low);
        return;
    }
    bool is_range = loop->sequence->kind == VALUE_RANGE;
    struct expr *bounds[] = {expr_int64(arena, 0), length ? length : expr_int64(arena, 0), expr_int64(arena, 1)};
    for (int i = 0; is_range && i < 3; i++)
        bounds[i] = loop->sequence->items[i]->expr;
    loop->counter = ir_variable(inference->kernel, is_range && target->kind == NODE_NAME ? target->text : "index",
                                KRN_INT64, VARIABLE_COUNTER);
    loop->target = target->kind == NODE_NAME ? activation_slot(loop->activation, target->text) : -1;
    struct block body = settle(inference, loop);
    block_range(arena, inference->block, inference->position, loop->counter, bounds[0], bounds[1], bounds[2])->body =
        body;
}

void infer_loop(struct inference *inference, const struct node *node)
{
    struct block *outer = inference->block;
    struct stmt *scope = block_add(inference->arena, outer, STMT_SCOPE, inference->position, 0, NULL);
    struct loop loop = {.node = node, .target = -1, .activation = inference->activation, .arena = inference->arena};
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
    if (scope->body.last && stmt_is_loop(scope->body.last))
        scope->body.last->identity = scope->label;
    infer_statement(inference, node_child(node, 2));
    edges_add(inference, &loop.context.breaks, NULL);
    inference->block = outer;
    edges_merge_after_loop(inference, &loop.context.breaks, loop.counter, loop.target);
    if (loop.sequence_slot && inference->activation->variables)
        infer_set(inference, loop.sequence_slot, NULL);
}
