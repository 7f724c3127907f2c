/* Recursion whose depth is known only when the kernel runs. OpenCL has none, so the function's body is inferred once,
 * as a loop with a stack. ir/resume.c builds that loop. This file settles the types of the parameters and of the
 * result, which must each hold what every call gives, as a loop's variables must. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"
#include "ir/resume.h"

enum { MOST_ROUNDS = 16 };

struct inner_call {
    struct value *arguments;
    struct resume_site site;
};

struct recursion {
    const struct node *node;
    struct recursion *outer;
    struct value *parameters, *result; /* templates with homes. The result is NULL until some path has returned */
    struct meeting meeting;            /* of the returns */
    int passed;                        /* the origin that stands for every object in the parameters */
    struct variable *depth;
    LIST(struct inner_call) calls;
    LIST(struct resume_frame) frames;
    LIST(const struct value *) arrays; /* that this round has made, each at the start of its frame */
    struct map memories, counts;       /* so that each round makes the same memories */
};

static const char *lesson_for(struct inference *inference, const struct node *function)
{
    return lesson_about(inference, "recursive", function->position);
}

bool recursion_is_known(struct inference *inference, const struct node *function)
{
    return inference->lessons->learnt.count && lesson_is_learnt(inference, lesson_for(inference, function));
}

bool recursion_learn(struct inference *inference, const struct node *function)
{
    inference->is_abandoned = lesson_learn(inference, lesson_for(inference, function));
    return inference->is_abandoned;
}

/* The memory that this one was in an earlier round, if any. */
static struct memory *same_as_before(struct inference *inference, struct recursion *recursion, struct memory *memory)
{
    const char *kind =
        arena_format(inference->arena, "%s %d %lld", memory->name, (int)memory->type, (long long)memory->length);
    int *count = map_get(&recursion->counts, kind);
    if (!count)
        map_put(inference->arena, &recursion->counts, kind, count = NEW(inference->arena, int));
    const char *key = arena_format(inference->arena, "%s %d", kind, ++*count);
    struct memory *known = map_get(&recursion->memories, key);
    if (!known)
        map_put(inference->arena, &recursion->memories, key, known = memory);
    known->length = memory->length;
    return known;
}

void recursion_give_frames(struct inference *inference, struct value *array)
{
    struct arena *arena = inference->arena;
    struct recursion *outermost = inference->recursion;
    if (!outermost)
        return;
    while (outermost->outer)
        outermost = outermost->outer;
    struct memory *memory = array->view.memories[0] = same_as_before(inference, outermost, array->view.memories[0]);
    struct expr *offset = expr_int64(arena, 0);
    for (struct recursion *recursion = inference->recursion; recursion; recursion = recursion->outer) {
        struct resume_frame frame = {memory, ir_variable(inference->kernel, "frame", KRN_INT64, VARIABLE_TEMPORARY),
                                     false};
        PUSH(arena, recursion->frames, frame);
        offset = expr_address(arena, OP_ADD, offset, expr_variable(arena, frame.base));
    }
    array->items[VIEW_WHICH] = value_integer(inference, memory->id);
    array->items[VIEW_OFFSET] = value_scalar(inference, offset, false);
    PUSH(arena, inference->recursion->arrays, array);
}

static bool holds_own_array(const struct recursion *recursion, const struct value *value)
{
    bool holds = false;
    for (int i = 0; value->kind == VALUE_ARRAY && i < value->view.memory_count; i++)
        holds |= value->view.memories[i]->birth > recursion->meeting.since;
    for (int i = 0; i < value->count; i++)
        holds |= holds_own_array(recursion, value->items[i]);
    return holds;
}

/* The next call will overwrite the result's homes and pools. */
static struct value *take_result(struct inference *inference, const struct recursion *recursion,
                                 struct value *arguments, bool is_outermost)
{
    struct meeting *meeting = NEW(inference->arena, struct meeting);
    *meeting = (struct meeting){.since = recursion->meeting.since, .source = is_outermost ? NULL : &recursion->meeting};
    struct value *result = pools_move(inference, meeting, value_snapshot(inference, recursion->result, "result"));
    return objects_come_back(inference, result, recursion->passed, arguments);
}

static struct value *hold_arguments(struct inference *inference, struct value **values)
{
    struct value *tuple =
        value_new(inference, VALUE_TUPLE, node_child(inference->activation->node, 0)->children.count, values);
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] =
            tuple->items[i] == value_error ? value_none(inference) : lazy_force(inference, tuple->items[i]);
    return value_snapshot(inference, tuple, "argument");
}

/* The activation is that of the call, so the caller's variables are those of `activation->caller`. */
static struct value *call_again(struct inference *inference, struct recursion *recursion, struct value **values)
{
    struct activation *activation = inference->activation, *caller = activation->caller;
    struct value *arguments = hold_arguments(inference, values);
    struct inner_call call = {objects_from(inference, arguments, recursion->passed),
                              {.position = activation->call_position}};
    /* `return f(...)` has nothing to come back to, so it takes no room on the stack. */
    call.site.is_tail = caller->node == recursion->node && activation->call->node &&
                        caller->returned == activation->call->node && !holds_own_array(recursion, call.arguments);
    call.site.marker = block_add(inference->arena, inference->block, STMT_SCOPE, inference->position, 0, NULL);
    if (!call.site.is_tail) {
        struct expr *is_full =
            expr_binary(inference->arena, OP_GREATER_EQUAL, expr_variable(inference->arena, recursion->depth),
                        expr_int64(inference->arena, LIMIT_STACK - 1));
        struct block *outer = inference->block;
        inference->block = &call.site.marker->body;
        infer_fault(inference, is_full, call.site.position, "RecursionError",
                    arena_format(inference->arena, "RecursionError: calls of '%s' are nested more than %d deep",
                                 activation->name, LIMIT_STACK),
                    0, NULL);
        inference->block = outer;
    }
    PUSH(inference->arena, recursion->calls, call);
    if (call.site.is_tail)
        caller->variables = NULL;
    inference->activation = caller;
    struct value *result =
        call.site.is_tail || !recursion->result ? value_error : take_result(inference, recursion, arguments, false);
    inference->activation = activation;
    return result;
}

/* Each parameter has its own name, so that its homes are the same in every round. */
static struct value *with_homes(struct inference *inference, struct value *parameters)
{
    const struct node *names = node_child(inference->activation->node, 0);
    parameters = value_with_items(inference, parameters);
    for (int i = 0; i < parameters->count; i++)
        if (node_child(names, i)->text)
            parameters->items[i] = value_give_homes(inference, parameters->items[i], 0, node_child(names, i)->text);
    return parameters;
}

static bool holds_memory(const struct value *value, const struct memory *memory)
{
    bool holds = false;
    for (int i = 0; value->kind == VALUE_ARRAY && i < value->view.memory_count; i++)
        holds |= value->view.memories[i] == memory;
    for (int i = 0; i < value->count; i++)
        holds |= holds_memory(value->items[i], memory);
    return holds;
}

/* Widens the templates by one round's calls and result. False once they hold all, and after an error. */
static bool widen(struct inference *inference, struct recursion *recursion, struct value *returned)
{
    const struct activation *activation = inference->activation;
    struct value *parameters = value_with_items(inference, recursion->parameters);
    for (int c = 0; c < recursion->calls.count; c++)
        for (int i = 0; i < parameters->count; i++) {
            struct value *given = recursion->calls.items[c].arguments->items[i], *old = parameters->items[i];
            parameters->items[i] = value_unify(inference, old, given);
            if (parameters->items[i]->kind == VALUE_CONFLICT) {
                infer_fail(inference, recursion->calls.items[c].site.position, NULL,
                           "'%s' calls itself with %s for '%s', where it was given %s", activation->name,
                           value_describe(inference, given), node_child(node_child(activation->node, 0), i)->text,
                           value_describe(inference, old));
                return false;
            }
        }
    parameters = with_homes(inference, parameters);
    value_trace(inference, parameters, recursion->parameters);
    for (int c = 0; c < recursion->calls.count; c++)
        value_trace(inference, parameters, recursion->calls.items[c].arguments);
    for (int i = 0; i < recursion->arrays.count; i++) {
        const struct value *array = recursion->arrays.items[i];
        if (holds_memory(parameters, array->view.memories[0]))
            pools_spare_callers(inference, &recursion->meeting, array->view.memories[0],
                                array->items[VIEW_OFFSET]->expr);
    }
    struct value *result = returned ? value_unify(inference, recursion->result, returned) : recursion->result;
    if (result && result->kind == VALUE_CONFLICT) {
        infer_fail(inference, activation->node->position, NULL,
                   "'%s' calls itself, and its result has no one type: it is %s, and then %s", activation->name,
                   value_describe(inference, result->items[0]), value_describe(inference, result->items[1]));
        return false;
    }
    if (result)
        result = value_give_homes(inference,
                                  value_meet(inference, value_open(inference, result), &recursion->meeting, "result"),
                                  0, arena_format(inference->arena, "%s.result", activation->name));
    value_trace(inference, result, recursion->result);
    value_trace(inference, result, returned);
    bool has_grown = !value_same(parameters, recursion->parameters) || !value_same(result, recursion->result);
    recursion->parameters = parameters;
    recursion->result = result;
    return has_grown;
}

/* Infers the body into the current block, in an activation of its own. NULL if no path returns. */
static struct value *infer_round(struct inference *inference, struct recursion *recursion,
                                 const struct object *signature)
{
    struct activation *outer = inference->activation, *own = activation_like(inference, outer);
    struct value *changed = NULL;
    recursion->calls.count = recursion->frames.count = recursion->arrays.count = 0;
    recursion->counts = (struct map){0};
    own->is_recursive = true;
    inference->recursion = recursion;
    inference->activation = outer->caller;
    activation_enter(inference, own);
    struct value *result = activation_infer_body(inference, value_with_items(inference, recursion->parameters)->items,
                                                 signature, &changed);
    inference->activation = outer;
    inference->recursion = recursion->outer;
    if (changed)
        infer_fail(inference, outer->node->position, "return the new value, or keep it in an array",
                   "'%s' calls itself, so it cannot change a list or a struct that it is passed", outer->name);
    return result == value_error ? NULL : lazy_force(inference, result);
}

static void build_loop(struct inference *inference, struct recursion *recursion, struct block body,
                       struct value *arguments)
{
    struct resume resume = {.body = body,
                            .depth = recursion->depth,
                            .position = inference->position,
                            .serials = inference->serials->last,
                            .frames = recursion->frames.items,
                            .frame_count = recursion->frames.count};
    for (int i = 0; i < recursion->frames.count; i++)
        recursion->frames.items[i].is_passed |= holds_memory(recursion->parameters, recursion->frames.items[i].memory);
    for (int i = 0; i < recursion->calls.count; i++) {
        struct inner_call *call = &recursion->calls.items[i];
        value_transfer(inference, &call->site.passing, recursion->parameters, call->arguments);
        PUSH(inference->arena, resume.sites, call->site);
    }
    value_transfer(inference, inference->block, recursion->parameters, arguments);
    block_splice(inference->block, resume_build(inference->kernel, &resume));
    /* Within another recursive function, each of its calls needs a stack of its own for this one. */
    for (int i = 0; recursion->outer && i < resume.stacks.count; i++)
        PUSH(inference->arena, recursion->outer->frames, resume.stacks.items[i]);
    for (int i = 0; !recursion->outer && i < resume.stacks.count; i++)
        block_assign(inference->arena, inference->serials->start, inference->position, resume.stacks.items[i].base,
                     expr_int64(inference->arena, 0));
}

struct value *call_recursive(struct inference *inference, struct value **values, const struct object *signature)
{
    const struct activation *activation = inference->activation;
    for (struct recursion *active = inference->recursion; active; active = active->outer)
        if (active->node == activation->node)
            return call_again(inference, active, values);
    struct value *arguments = hold_arguments(inference, values), *returned = NULL;
    int passed = ++inference->clock;
    struct recursion *recursion = NEW(inference->arena, struct recursion);
    *recursion = (struct recursion){
        .node = activation->node,
        .outer = inference->recursion,
        .parameters = with_homes(inference, value_loosen(inference, objects_from(inference, arguments, passed))),
        .passed = passed,
        .meeting = {.position = activation->node->position,
                    .is_loop = true,
                    .is_pooled = true,
                    .since = ++inference->clock},
        .depth = ir_variable(inference->kernel, "depth", KRN_INT64, VARIABLE_NAMED)};
    value_trace(inference, recursion->parameters, arguments);
    struct block body = {0}, *outer = inference->block;
    int errors = inference->errors, reported = inference->kernel->report->items.count;
    inference->serials->repeats++;
    for (int round = 0, has_grown = true; has_grown && !inference->is_abandoned; round++) {
        if (round == MOST_ROUNDS)
            report_fatal(inference->kernel->report, activation->node->position, "give it a signature or annotations",
                         "'%s' calls itself, and its types never settle", activation->name);
        inference->errors = errors;
        inference->kernel->report->items.count = reported;
        body = (struct block){0};
        inference->block = &body;
        returned = infer_round(inference, recursion, signature);
        has_grown = widen(inference, recursion, returned);
    }
    inference->serials->repeats--;
    inference->block = outer;
    if (inference->errors > errors || inference->is_abandoned)
        return value_error;
    if (!returned)
        return infer_fail(inference, activation->node->position, "add a case that returns without the call",
                          "'%s' calls itself on every path, so it never returns", activation->name);
    inference->block = &body;
    value_transfer(inference, &body, recursion->result, pools_move(inference, &recursion->meeting, returned));
    /* The loop gives each memory room for every depth, and the result needs that of one. */
    struct block after = {0};
    inference->block = &after;
    struct value *result = take_result(inference, recursion, arguments, true);
    inference->block = outer;
    build_loop(inference, recursion, body, arguments);
    block_splice(outer, after);
    return result;
}
