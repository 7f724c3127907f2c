/* Calls. A helper that computes a float from numbers stays a function, inferred once for each list of types. Any other
 * is inlined, so that later passes see every access, index and barrier of the kernel in one place. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

enum { MOST_PARAMETERS = 255 }; /* of a helper that stays a function */

struct instance {
    struct function *function; /* NULL for a helper that turned out to need inlining */
    bool weak;
};

void activation_enter(struct inference *inference, struct activation *activation)
{
    activation->caller = inference->activation;
    activation->site.late = true;
    activation->birth = ++inference->clock;
    activation->return_label = ++inference->kernel->labels;
    activation_find_locals(inference->arena, activation);
    activation->variables = locals_new(inference->arena, activation->local_count);
    inference->activation = activation;
}

struct activation *activation_like(struct inference *inference, const struct activation *model)
{
    struct activation *activation = NEW(inference->arena, struct activation);
    *activation = (struct activation){.name = model->name,
                                      .node = model->node,
                                      .site = model->site,
                                      .enclosing = model->enclosing,
                                      .call = model->call,
                                      .call_position = model->call_position,
                                      .defaults = model->defaults,
                                      .is_prelude = model->is_prelude};
    return activation;
}

void serials_begin(struct inference *inference)
{
    inference->serials = NEW(inference->arena, struct serials);
    inference->serials->start =
        &block_add(inference->arena, inference->block, STMT_SCOPE, (struct position){0}, 0, NULL)->body;
}

/* A local array that outlives its function is a new array, as one that an expression makes is. */
static void release_arrays(const struct activation *activation, const struct value *result)
{
    for (int i = 0; result->kind == VALUE_ARRAY && i < result->view.memory_count; i++)
        result->view.memories[i]->is_value |= result->view.memories[i]->birth > activation->birth;
    for (int i = 0; result->kind != VALUE_ARRAY && i < result->count; i++)
        release_arrays(activation, result->items[i]);
}

static struct value *merge_returns(struct inference *inference, struct value **changed)
{
    struct activation *activation = inference->activation;
    struct edges *returns = &activation->returns;
    int kept = 0;
    /* Until a recursive function has a type, the paths that call it give nothing. */
    for (int i = 0; i < returns->list.count; i++) {
        release_arrays(activation, returns->list.items[i].result);
        if (!inference->recursion || returns->list.items[i].result != value_error)
            returns->list.items[kept++] = returns->list.items[i];
    }
    bool has_none = !kept && (returns->list.count || activation->is_recursive);
    returns->list.count = kept;
    if (has_none || activation->has_failed)
        return value_error;
    const char *name = activation->node->text && !activation->is_prelude
                           ? arena_format(inference->arena, "%s.result", activation->name)
                           : "result";
    struct value *result = objects_leave_call(inference, name, changed);
    if (result->kind != VALUE_CONFLICT || conflict_learn(inference, result))
        return result->kind != VALUE_CONFLICT ? result : value_error;
    return infer_fail(inference, activation->node->position, NULL, "'%s' returns %s on one path and %s on another",
                      activation->name, value_describe(inference, result->items[0]),
                      value_describe(inference, result->items[1]));
}

static bool is_compound(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->count;
}

struct value *activation_infer_body(struct inference *inference, struct value **values, const struct object *signature,
                                    struct value **changed)
{
    struct activation *activation = inference->activation;
    const struct node *parameters = node_child(activation->node, 0);
    /* A helper cannot change its caller's variables, so those need no copy. */
    for (int i = 0; i < parameters->children.count; i++) {
        const char *name = node_child(parameters, i)->text;
        if (name)
            infer_set(inference, activation_slot(activation, name),
                      values[i] = value_spill(inference, values[i], name, is_compound, NULL));
    }
    objects_enter_call(inference, parameters->children.count, values);
    struct block *outer = inference->block;
    struct stmt *scope = block_add(inference->arena, outer, STMT_SCOPE, inference->position, 0, NULL);
    struct position position = inference->position;
    scope->label = activation->return_label;
    inference->block = &scope->body;
    infer_statement(inference, node_child(activation->node, 2));
    edges_add(inference, &activation->returns, value_none(inference));
    activation->variables = NULL;
    inference->block = outer;
    inference->position = position;
    struct value *result = merge_returns(inference, changed);
    const struct object *declared = signature ? signature->tuple.items[0] : NULL;
    struct declared_type type = {0};
    struct value *number = result->kind == VALUE_OPTIONAL ? result->items[1] : result;
    struct value *converted = declared && declared->kind == OBJECT_TYPE
                                  ? value_conform(inference, number, declared->type)
                                  : conform_to_annotation(inference, node_child(activation->node, 1), result, &type);
    return converted ? converted : result;
}

static bool is_impure_expr(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD || expr->kind == EXPR_THREAD;
}

static bool is_impure(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_STORE || stmt->kind == STMT_EFFECT;
}

/* Tries the helper as a function of its own. On failure it leaves no trace, and inlining finds any error again. */
static struct instance infer_function(struct inference *inference, struct value **values,
                                      const struct object *signature)
{
    struct activation *outer = inference->activation;
    const struct node *parameters = node_child(outer->node, 0);
    struct function *function = NEW(inference->arena, struct function);
    *function = (struct function){.name = outer->name, .position = outer->node->position};
    struct value **own = NEW_ARRAY(inference->arena, struct value *, parameters->children.count);
    for (int i = 0; i < parameters->children.count; i++) {
        PUSH(inference->arena, function->parameters,
             ir_variable(inference->kernel, node_child(parameters, i)->text, values[i]->type, VARIABLE_PARAMETER));
        own[i] =
            value_scalar(inference, expr_variable(inference->arena, function->parameters.items[i]), values[i]->weak);
    }
    struct block *block = inference->block;
    int errors = inference->errors, reported = inference->kernel->report->items.count;
    inference->activation = outer->caller;
    inference->block = &function->body;
    struct serials *serials = inference->serials;
    serials_begin(inference);
    activation_enter(inference, activation_like(inference, outer));
    struct value *changed, *result = activation_infer_body(inference, own, signature, &changed);
    inference->serials = serials;
    inference->activation = outer;
    inference->block = block;
    bool suits = inference->errors == errors && result->kind == VALUE_SCALAR && type_is_float(result->type) &&
                 !block_find(&function->body, is_impure, NULL) &&
                 !block_find_expr(&function->body, is_impure_expr, NULL);
    inference->errors = errors;
    inference->kernel->report->items.count = reported;
    if (!suits)
        return (struct instance){0};
    function->result = result->type;
    block_add(inference->arena, &function->body, STMT_RETURN, (struct position){0}, 1, &result->expr);
    function->id = inference->kernel->functions.count;
    PUSH(inference->arena, inference->kernel->functions, function);
    return (struct instance){function, result->weak};
}

/* NULL where the helper must be inlined. */
static struct value *call_as_function(struct inference *inference, struct value **values,
                                      const struct object *signature)
{
    const struct activation *activation = inference->activation;
    int count = node_child(activation->node, 0)->children.count;
    struct expr **operands = NEW_ARRAY(inference->arena, struct expr *, count);
    struct text key = {.arena = inference->arena};
    text_format(&key, "%p %p", (const void *)activation->node, (void *)activation->site.frame);
    bool varies = false;
    for (int i = 0; i < count; i++) {
        /* A constant boolean often picks a branch, and with it the result's type. */
        if (values[i]->kind != VALUE_SCALAR || (values[i]->type == KRN_BOOL && value_is_constant(values[i])))
            return NULL;
        text_format(&key, " %d", 2 * (int)values[i]->type + values[i]->weak);
        operands[i] = values[i]->expr;
        varies |= operands[i]->kind != EXPR_CONSTANT;
    }
    if (!varies || count > MOST_PARAMETERS || inference->inlines_all || inference->recursion || activation->enclosing ||
        !activation->node->text)
        return NULL;
    struct instance *instance = map_get(&inference->functions, key.data);
    if (!instance) {
        instance = NEW(inference->arena, struct instance);
        *instance = infer_function(inference, values, signature);
        map_put(inference->arena, &inference->functions, key.data, instance);
    }
    if (!instance->function)
        return NULL;
    return value_scalar(inference, expr_call(inference->arena, instance->function, operands), instance->weak);
}

/* Recursion on constants or on types ends by itself, so it is inlined. Any that goes on needs a stack. */
static void watch_depth(struct inference *inference, const struct activation *activation, const struct call *call)
{
    int depth = 0, same = 0;
    for (const struct activation *caller = inference->activation; caller; caller = caller->caller, depth++)
        same += caller->node == activation->node;
    bool goes_on = same >= LIMIT_RECURSION || (same > 1 && (2 * depth >= LIMIT_CALL_DEPTH + LIMIT_RECURSION ||
                                                            2 * inference->depth >= LIMIT_EXPANDED_NESTING));
    if (goes_on && !activation->is_prelude && recursion_learn(inference, activation->node))
        return;
    if (depth >= LIMIT_CALL_DEPTH)
        report_fatal(inference->kernel->report, activation->is_prelude ? inference->position : call->position, NULL,
                     "calls are nested more than %d deep here", LIMIT_CALL_DEPTH);
}

/* Any float holds such integers, and their differences. */
static bool is_small_integer(const struct value *value)
{
    return value_is_constant(value) && value->expr->range.low > -(1 << 20) && value->expr->range.low < 1 << 20;
}

/* `clamp(x, 0, 1)` is a function of three floats. Its integers are converted at the call, as each would be within. */
static void convert_integers(struct inference *inference, const char *name, int count, struct value **values)
{
    const struct value *real = NULL;
    bool is_bound = text_in_words(name, "clamp minimum maximum");
    if (!is_bound && !text_in_words(name, "mix smoothstep"))
        return;
    for (int i = 0; i < count; i++) {
        const struct value *value = values[i];
        if (value->kind != VALUE_SCALAR || value->type == KRN_BOOL)
            return;
        bool suits = value_is_whole(value) ? is_small_integer(value) || (is_bound && real)
                                           : !real || (value->type == real->type && value->weak == real->weak);
        if (!suits)
            return;
        real = value_is_whole(value) ? real : value;
    }
    for (int i = 0; real && !type_is_half(real->type) && i < count; i++)
        values[i] = number_cast(inference, values[i], real->type, real->weak);
}

struct value *call_activation(struct inference *inference, struct activation *prepared, const struct call *call,
                              const struct object *signatures)
{
    /* In the arena, since a closure may outlive the call. */
    struct activation *activation = arena_copy(inference->arena, prepared, sizeof *prepared);
    activation->call = call;
    activation->call_position = call->position;
    watch_depth(inference, activation, call);
    if (inference->is_abandoned && !activation->is_prelude)
        return value_error;
    int errors = inference->errors;
    activation_enter(inference, activation);
    struct value **values = call_match(inference, call), *result = value_error, *changed = NULL;
    const struct object *signature =
        signatures ? call_apply_signature(inference, signatures, values, call->position) : NULL;
    const struct node *parameters = node_child(activation->node, 0);
    for (int i = 0; i < parameters->children.count; i++)
        values[i] = call_apply_annotation(inference, node_child(parameters, i), values[i], call->position);
    if (activation->is_prelude && inference->errors == errors)
        convert_integers(inference, activation->name, parameters->children.count, values);
    if (inference->errors == errors && recursion_is_known(inference, activation->node))
        result = call_recursive(inference, values, signature);
    else if (inference->errors == errors && !(result = call_as_function(inference, values, signature)))
        result = activation_infer_body(inference, values, signature, &changed);
    inference->activation = activation->caller;
    if (changed)
        objects_adopt(inference, changed, call->position);
    if (call->changed)
        *call->changed = changed;
    return result;
}

static struct value *call_function(struct inference *inference, const struct function_object *function,
                                   const struct call *call)
{
    struct activation activation = {
        .name = function->name, .node = function_syntax(inference->frontend, function), .site = function->closure};
    activation.is_prelude = function->position.source->is_prelude;
    if (!activation.node) {
        inference->errors++;
        return value_error;
    }
    activation.site = frontend_body_site(inference->frontend, function);
    /* Numba compiles a helper with a signature where it is defined. */
    struct site moment = inference->frontend->moment;
    if (function->marks.signatures)
        inference->frontend->moment = function->closure;
    struct value *result = call_activation(inference, &activation, call, function->marks.signatures);
    inference->frontend->moment = moment;
    return result;
}

static struct value *call_method(struct inference *inference, struct value *method, const struct call *call)
{
    struct call with_owner = *call;
    with_owner.count++;
    with_owner.values = NEW_ARRAY(inference->arena, struct value *, with_owner.count);
    with_owner.names = NEW_ARRAY(inference->arena, const char *, with_owner.count);
    for (int i = 0; i < with_owner.count; i++) {
        with_owner.values[i] = i ? call->values[i - 1] : method->items[0];
        with_owner.names[i] = i && call->names ? call->names[i - 1] : NULL;
    }
    if (method->count == 2)
        return call_value(inference, method->items[1], &with_owner);
    return builtin_call(inference, arena_format(inference->arena, "method.%s", method->text), &with_owner);
}

struct value *call_value(struct inference *inference, struct value *callee, struct call *call)
{
    if (callee->kind == VALUE_METHOD)
        return call_method(inference, callee, call);
    if (callee->kind == VALUE_CLOSURE) {
        struct activation *enclosing = callee->closure.activation;
        const char *name = callee->closure.node->text;
        struct activation activation = {.name = name ? name : "lambda",
                                        .node = callee->closure.node,
                                        .site = enclosing->site,
                                        .enclosing = enclosing,
                                        .defaults = callee->items,
                                        .is_prelude = enclosing->is_prelude};
        return call_activation(inference, &activation, call, NULL);
    }
    if (value_is_static(callee, OBJECT_FUNCTION))
        return call_function(inference, &callee->object->function, call);
    if (value_is_static(callee, OBJECT_PATH))
        return builtin_call(inference, callee->object->text, call);
    if (value_is_static(callee, OBJECT_TYPE))
        return call_type(inference, callee->object->type, call);
    if (value_is_static(callee, OBJECT_CLASS))
        return call_class(inference, callee->object, call);
    if (callee->kind == VALUE_PARTIAL)
        return call_partial(inference, callee, call);
    struct value *method = find_special(inference, callee, "__call__");
    if (method)
        return call_method(inference, method, call);
    return infer_fail(inference, call->position, callee->kind == VALUE_ARRAY ? "an array is indexed with [ ]" : NULL,
                      "'%s' is %s, which cannot be called", call->name, value_describe(inference, callee));
}

/* Whether a builtin only holds its arguments, or asks what they are. */
static bool keeps_none(const struct value *callee)
{
    if (callee->kind == VALUE_METHOD)
        return callee->items[0]->kind == VALUE_TUPLE;
    return value_is_static(callee, OBJECT_CLASS) ||
           (value_is_static(callee, OBJECT_PATH) &&
            text_in_words(callee->object->text,
                          "builtins.isinstance builtins.slice functools.partial copy.copy copy.deepcopy"));
}

/* Whether it only arranges the items of sequences. */
static bool keeps_items(const struct value *callee)
{
    return value_is_static(callee, OBJECT_PATH) &&
           text_in_words(callee->object->text, "builtins.tuple builtins.list builtins.zip builtins.enumerate "
                                               "builtins.reversed builtins.any builtins.all");
}

struct value *call_with_values(struct inference *inference, struct value *callee, struct call *call)
{
    bool is_users = callee->kind == VALUE_CLOSURE || (callee->kind == VALUE_METHOD && callee->count == 2) ||
                    callee->kind == VALUE_PARTIAL || callee->kind == VALUE_TUPLE ||
                    value_is_static(callee, OBJECT_FUNCTION) ||
                    (callee->kind == VALUE_STATIC && object_is_path(callee->object, OVERLOADED));
    bool is_atomic = value_is_static(callee, OBJECT_PATH) && strstr(callee->object->text, ".atomic.");
    for (int i = 0; i < call->count; i++) {
        if (call->values[i] == value_error)
            return value_error;
        if (!is_users && !keeps_none(callee) && (call->values[i]->kind != VALUE_TUPLE || !keeps_items(callee)))
            call->values[i] = value_present(inference, call->values[i]);
        if (!is_users && (!is_atomic || i))
            call->values[i] = view_load(inference, call->values[i]);
    }
    return callee == value_error ? callee : call_value(inference, callee, call);
}

struct value *infer_call(struct inference *inference, const struct node *node)
{
    struct arena *arena = inference->arena;
    LIST(struct value *) values = {0};
    LIST(const char *) names = {0};
    const char *target_name = inference->target_name;
    if (node->text && inference->dialect != DIALECT_CLYTHER)
        return infer_fail(inference, node->position, "write print(...) with brackets",
                          "'print' is not a statement in Python 3");
    PUSH(arena, values, infer_expression(inference, node_child(node, 0)));
    PUSH(arena, names, NULL);
    struct value *folded = infer_folded_comprehension(inference, values.items[0], node);
    if (folded)
        return folded;
    bool is_elementwise =
        value_is_static(values.items[0], OBJECT_PATH) && builtin_is_elementwise(values.items[0]->object->text);
    for (int i = 1; i < node->children.count; i++) {
        const struct node *argument = node_child(node, i);
        bool wrapped = argument->kind == NODE_STAR || argument->kind == NODE_KEYWORD;
        struct value *value = infer_after(inference, is_elementwise ? infer_unsettled : infer_passed,
                                          wrapped ? node_child(argument, 0) : argument, values.items, values.count);
        if (argument->kind == NODE_KEYWORD && !argument->text && value_is_static(value, OBJECT_DICTIONARY) &&
            !value->object->tuple.count)
            continue;
        struct value *spread = argument->kind == NODE_STAR && value != value_error
                                   ? sequence_unpack(inference, value, -1, argument->position)
                                   : NULL;
        if (wrapped && !argument->text && !spread && value != value_error)
            value = infer_fail(inference, argument->position, "pass the arguments one by one",
                               "%s cannot be spread into arguments", value_describe(inference, value));
        for (int part = 0; part < (spread ? spread->count : 1); part++) {
            PUSH(arena, values, spread ? spread->items[part] : value);
            PUSH(arena, names, wrapped ? argument->text : NULL);
        }
    }
    inference->target_name = target_name;
    struct call call = {.position = node->position,
                        .node = node,
                        .name = infer_quote(inference, node_child(node, 0)),
                        .count = values.count - 1,
                        .values = values.items + 1,
                        .names = names.items + 1};
    return call_with_values(inference, values.items[0], &call);
}
