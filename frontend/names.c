/* Which binding a name refers to, and its value. */
#include <limits.h>

#include "frontend/frontend.h"

enum { MOST_SUGGESTIONS = 200 };

/* Marks a binding under evaluation, so that a cycle ends. */
static const struct object circular = {.kind = OBJECT_UNBOUND, .unbound = {.reason = "it is defined by way of itself"}};

struct frame *frame_new(struct frontend *frontend, const struct scope *scope, struct site outer)
{
    struct frame *frame = NEW(frontend->arena, struct frame);
    frame->scope = scope;
    frame->outer = outer;
    frame->moment = outer.frame ? frontend->moment : (struct site){0};
    frame->values = NEW_ARRAY(frontend->arena, const struct object *, scope ? scope->bindings.count : 0);
    return frame;
}

struct site frame_end(struct frame *frame)
{
    return (struct site){.frame = frame, .token = INT_MAX};
}

struct site frontend_caller_site(struct frontend *frontend)
{
    struct frame *frame = frame_new(frontend, NULL, frame_end(frontend->main));
    frame->has_krn_names = true;
    return frame_end(frame);
}

static struct position binding_position(const struct binding *binding)
{
    return token_position(binding->statement.tokens, binding->statement.first);
}

static struct site binding_site(struct frame *frame, const struct binding *binding)
{
    return (struct site){.frame = frame, .token = binding->statement.first, .guard = binding->guard};
}

/* An unbound value keeps the first name that it reaches, which is the one to bind. */
static const struct object *named(struct frontend *frontend, const struct object *value, const char *name)
{
    if (!object_is_unbound(value) || value->unbound.name || text_equal(name, "return"))
        return value;
    struct object *copy = arena_copy(frontend->arena, value, sizeof *value);
    copy->unbound.name = name;
    return copy;
}

/* The part of a value that a target gives to a name, or NULL if the name is not in the target. */
static const struct object *unpack(struct frontend *frontend, const struct node *target, const struct object *value,
                                   const char *name)
{
    if (target->kind != NODE_TUPLE && target->kind != NODE_LIST)
        return target->kind == NODE_NAME && text_equal(target->text, name) ? value : NULL;
    const struct object *found = NULL;
    for (int i = 0; i < target->children.count; i++) {
        const struct object *item = value;
        if (value->kind == OBJECT_TUPLE && value->tuple.count != target->children.count)
            item = object_unbound(frontend->arena, target->position, "krn cannot unpack its value");
        else if (value->kind != OBJECT_UNBOUND)
            item = frontend_subscript(frontend, value, object_integer(frontend->arena, i), target->position);
        const struct object *inner = unpack(frontend, node_child(target, i), item, name);
        found = inner ? inner : found;
    }
    return found;
}

/* What auto() gives in an enumeration that is not of flags. */
static const struct object *next_member(struct frontend *frontend, struct frame *frame, const struct binding *binding)
{
    struct token_range header = frame->scope->header;
    for (int i = header.first + 2; i < header.end; i++)
        if (strstr(token_text(frontend->arena, header.tokens, i), "Flag"))
            return NULL;
    wide_int highest = 0;
    for (int i = 0; i < binding->index; i++) {
        const struct object *member = frontend_binding_value(frontend, frame, frame->scope->bindings.items[i]);
        if (!object_is_integer(member))
            return NULL;
        highest = !i || member->number.integer > highest ? member->number.integer : highest;
    }
    return object_integer(frontend->arena, highest + 1);
}

static const struct object *assigned_value(struct frontend *frontend, struct site site, const struct binding *binding)
{
    const struct node *statement = syntax_parse(frontend->report, binding->statement, GOAL_STATEMENT, true);
    if (!statement || !statement->children.count)
        return NULL;
    const struct node *last = node_child(statement, statement->children.count - 1);
    if (!last)
        return object_new(frontend->arena, OBJECT_NONE);
    const struct object *value = frontend_evaluate(frontend, site, last), *found = NULL;
    if (value->kind == OBJECT_UNBOUND && last->kind == NODE_CALL && site.frame->scope->kind == SCOPE_CLASS &&
        object_is_path(frontend_evaluate(frontend, site, node_child(last, 0)), "enum.auto"))
        return next_member(frontend, site.frame, binding);
    if (statement->kind == NODE_RETURN)
        return value;
    if (statement->kind == NODE_AUGMENTED) {
        const struct object *before = frontend_lookup(frontend, site, binding->name);
        value = frontend_binary(frontend, statement->op, before, value, statement->position);
        /* An array is changed in place, so it keeps its type. */
        return before->kind == OBJECT_ARRAY && value->kind == OBJECT_ARRAY
                   ? array_convert(frontend->arena, value, before->array.type)
                   : value;
    }
    for (int i = 0; !found && i < statement->children.count - 1; i++)
        found = unpack(frontend, node_child(statement, i), value, binding->name);
    return found;
}

const struct object *frontend_binding_value(struct frontend *frontend, struct frame *frame,
                                            const struct binding *binding)
{
    frontend_spend(frontend, 1);
    if (frame->values[binding->index])
        return frame->values[binding->index];
    frame->values[binding->index] = &circular;
    const struct object *value = NULL;
    struct site moment = frontend->moment;
    frontend->moment = frame->moment.frame ? frame->moment : binding_site(frame, binding);
    if (++frontend->depth > LIMIT_NESTING)
        value = frontend_too_deep(frontend, binding_position(binding));
    switch (value ? BINDING_OPAQUE : binding->kind) {
    case BINDING_IMPORT:
        value = frontend_import(frontend, frame, binding);
        break;
    case BINDING_ASSIGNMENT:
        value = assigned_value(frontend, binding_site(frame, binding), binding);
        break;
    case BINDING_DEFINITION:
        value = frontend_define(frontend, binding_site(frame, binding), binding->scope);
        break;
    case BINDING_OPAQUE:
        break;
    }
    frontend->depth--;
    frontend->moment = moment;
    if (!value)
        value = object_unbound(frontend->arena, binding_position(binding), "the host program sets it as it runs");
    return frame->values[binding->index] = named(frontend, value, binding->name);
}

static bool encloses(const struct guard *guard, const struct guard *inner)
{
    for (; inner; inner = inner->outer)
        if (inner == guard)
            return true;
    return false;
}

static bool same_test(const struct guard *one, const struct guard *other)
{
    return one->condition.first == other->condition.first && one->kind != other->kind;
}

/* Whether a guarded statement has run by the time the reader does: 1, 0, or -1 where that cannot be told. */
static int has_run(struct frontend *frontend, const struct guard *guard, struct site reader)
{
    int outcome = 1;
    for (; guard && !encloses(guard, reader.guard); guard = guard->outer) {
        frontend_spend(frontend, 1 + guard_depth(reader.guard));
        for (const struct guard *own = reader.guard; own; own = own->outer)
            if (guard_is_test(guard) && same_test(guard, own))
                return 0;
        int truth = -1;
        if (guard_is_test(guard)) {
            struct site site = {.frame = reader.frame, .token = guard->condition.first, .guard = guard->outer};
            truth = object_truth(frontend_evaluate_range(frontend, site, guard->condition));
        }
        if (truth == (guard->kind == GUARD_UNLESS))
            return 0;
        outcome = truth < 0 ? -1 : outcome;
    }
    return outcome;
}

static bool is_under(const struct guard *guard, int kind)
{
    while (guard && (int)guard->kind != kind)
        guard = guard->outer;
    return guard;
}

/* Whether the reader is in a loop that also holds the binding, which then runs before the reader's next trip. */
static bool shares_loop(const struct guard *guard, struct site reader)
{
    while (guard && (guard->kind != GUARD_LOOP || !encloses(guard, reader.guard)))
        guard = guard->outer;
    return guard;
}

/* Where the frame's own statements next launch a kernel, or call a function that might. INT_MAX if they do not. */
static int next_launch(struct frontend *frontend, struct frame *frame, int from)
{
    const struct tokens *tokens = frame->scope->header.tokens;
    if (frame->next_launch.found && frame->next_launch.from == from)
        return frame->next_launch.found;
    int at = from, end = tokens->list.count - 1;
    for (; at < end; at++) {
        int kind = token_kind(tokens, at);
        if (kind == TOKEN_DEF || kind == TOKEN_CLASS) {
            at = token_skip_statement(tokens, at) - 1;
        } else if (token_kind(tokens, at + 1) == '(') {
            const char *name = token_text(frontend->arena, tokens, at);
            const struct binding *callee = map_get(&frame->scope->latest, name);
            if (kind == ']' || text_equal(name, "forall") || (callee && callee->scope))
                break;
        }
    }
    frontend_spend(frontend, (at - from) / 8);
    frame->next_launch.from = from;
    return frame->next_launch.found = at < end ? at : INT_MAX;
}

struct site frontend_first_launch(struct frontend *frontend, struct frame *frame, const struct binding *binding)
{
    for (int i = binding->statement.end; i < binding->launch; i++)
        if (token_is_word(binding->statement.tokens, i, binding->name))
            return (struct site){0};
    if (!binding->launch || has_run(frontend, binding->launch_guard, binding_site(frame, binding)) <= 0)
        return (struct site){0};
    return (struct site){.frame = frame, .token = binding->launch, .guard = binding->launch_guard};
}

/* A library's member, if krn knows that it has one. Beside the builtins, those are names that mean something outside a
 * kernel only, and a star import brings in other ones than a file has without any import. */
static const struct object *known_member(struct frontend *frontend, const char *library, const char *name, bool by_star)
{
    static const char implicit[] = "krn.kernel krn.vectorize math cmath numpy builtins.staticmethod builtins.property "
                                   "builtins.object builtins.dict builtins.list builtins.classmethod";
    static const char starred[] =
        "math cmath krn.kernel numba.cuda numba.jit numba.njit numba.cuda.jit numba.UniTuple "
        "numba.Tuple numba.Array numba.optional numba.from_dtype numpy.array numpy.asarray "
        "numpy.zeros numpy.ones numpy.full numpy.arange numpy.linspace numpy.dtype numpy.finfo "
        "numpy.iinfo clyther.kernel clyther.task clyther.global_work_size "
        "clyther.local_work_size";
    static const struct object missing;
    const char *key = arena_format(frontend->arena, "%c%s.%s", by_star ? '*' : ' ', library, name);
    const struct object *member = const_map_get(&frontend->members, key);
    if (!member) {
        frontend_spend(frontend, STEPS_FOR_A_LIBRARY_NAME);
        member = frontend_path(frontend, key + 1);
        bool exists = member->kind != OBJECT_PATH || frontend->is_builtin(member->text) ||
                      text_in_words(member->text, by_star ? starred : implicit) || text_equal(key, "*numba.types");
        const_map_put(frontend->arena, &frontend->members, key, member = exists ? member : &missing);
    }
    return member == &missing ? NULL : member;
}

/* Programs are older than these names of krn's, and may use them for their own values. So a star import does not bring
 * them in, and they yield to a binding from outside. */
static bool is_late_name(const char *name)
{
    return text_in_words(
        name, "block random_bits random_uniform random_normal sample_linear stop_gradient with_derivative np");
}

static const struct object *star_imported(struct frontend *frontend, struct frame *frame, const struct binding *star,
                                          const char *name)
{
    const struct object *module = frontend_binding_value(frontend, frame, star);
    if (module->kind == OBJECT_MODULE && name[0] != '_') {
        if (frontend->depth >= LIMIT_NESTING)
            return frontend_too_deep(frontend, binding_position(star));
        /* Marked, so that two files that import all of each other do not recurse. */
        frame->values[star->index] = &circular;
        frontend->depth++;
        const struct object *member = frontend_lookup_here(frontend, frame_end(module->module), name);
        frontend->depth--;
        frame->values[star->index] = module;
        return member;
    }
    /* These are in no library's __all__, although numpy.max and the like exist. */
    if (module->kind != OBJECT_PATH || text_in_words(name, "int float bool complex min max round") ||
        is_late_name(name))
        return NULL;
    return known_member(frontend, module->text, name, true);
}

static const struct object *unsettled(struct frontend *frontend, const struct binding *binding, const char *reason)
{
    return named(frontend, object_unbound(frontend->arena, binding_position(binding), "%s", reason), binding->name);
}

/* Whether it is safe to take `one` where either binding may be the last to have run. */
static bool stands_for(struct frontend *frontend, struct frame *frame, const struct binding *one,
                       const struct binding *other)
{
    const struct object *taken = frontend_binding_value(frontend, frame, one);
    const struct object *left = frontend_binding_value(frontend, frame, other);
    /* No kernel would compile with None in place of a module. */
    if (left->kind == OBJECT_NONE && one->kind == BINDING_IMPORT)
        return true;
    if (taken->kind != left->kind || taken->kind == OBJECT_TUPLE)
        return false;
    bool same_type = taken->kind != OBJECT_NUMBER ||
                     (taken->number.type == left->number.type && taken->number.untyped == left->number.untyped);
    return same_type && object_equal(taken, left) == 1;
}

/* The value from the last binding that ran, or NULL. `*position` becomes that binding's token. */
static const struct object *bound_value(struct frontend *frontend, struct site site, const char *name, int *position)
{
    const struct binding *doubtful = NULL, *chosen = NULL;
    const struct object *argument = const_map_get(&site.frame->arguments, name);
    for (const struct binding *binding = map_get(&site.frame->scope->latest, name); binding && !chosen;
         binding = binding->earlier) {
        frontend_spend(frontend, 1 + guard_depth(binding->guard));
        if (!site.late && binding->statement.first >= site.token) {
            if (shares_loop(binding->guard, site))
                return unsettled(frontend, binding, "it changes in a loop");
            continue;
        }
        int ran = has_run(frontend, binding->guard, site);
        bool fallback = is_under(binding->guard, GUARD_HANDLER);
        const struct binding *candidate = binding;
        if (ran && doubtful && !is_under(doubtful->guard, GUARD_HANDLER) && !fallback) {
            if (stands_for(frontend, site.frame, doubtful, binding))
                candidate = doubtful;
            else if (!stands_for(frontend, site.frame, binding, doubtful))
                return unsettled(frontend, doubtful, "its value depends on the path that the host program takes");
            doubtful = NULL;
        }
        if (ran > 0)
            chosen = candidate;
        else if (ran < 0 && (!doubtful || !fallback))
            doubtful = candidate;
    }
    if (doubtful && !chosen && argument)
        return unsettled(frontend, doubtful, "its value depends on the path that the host program takes");
    /* A name's only binding must have run, if the program works at all. */
    chosen = chosen ? chosen : doubtful;
    if (!chosen)
        return argument;
    /* Numba reads a global at the first launch, so one that changes after a launch has no single value. */
    if (site.late && chosen->earlier && chosen->statement.first > site.token &&
        next_launch(frontend, site.frame, site.token) < chosen->statement.first &&
        (chosen->earlier->earlier || !stands_for(frontend, site.frame, chosen, chosen->earlier)) &&
        chosen->kind != BINDING_IMPORT)
        return unsettled(frontend, chosen, "it changes between launches");
    const struct object *value = frontend_binding_value(frontend, site.frame, chosen);
    /* An `except` that stands in for a failed import is passed over, but not one that picks another number. */
    if (doubtful && doubtful != chosen && value->kind == OBJECT_NUMBER && value->number.type != KRN_BOOL)
        return unsettled(frontend, doubtful, "its value depends on whether the host program raises");
    *position = chosen->statement.first;
    return value;
}

static const struct object *unless_changed(struct frontend *frontend, const struct scope *scope, const char *name,
                                           const struct object *value)
{
    const struct mutation *change = map_get(&scope->rebound, name);
    const struct constant_array *form = change ? NULL : object_form(value);
    bool holds_items = value->kind == OBJECT_ARRAY || value->kind == OBJECT_DICTIONARY ||
                       value->kind == OBJECT_DEFERRED ||
                       (value->kind == OBJECT_TUPLE && (value->tuple.is_list || value->tuple.class));
    if (!change) {
        change = map_get(&scope->mutations, name);
        if (!change ||
            !(holds_items || (change->certain && (value->kind == OBJECT_CLASS || value->kind == OBJECT_MODULE))))
            return value;
    }
    value = named(frontend, object_unbound(frontend->arena, change->position, "the host program may change it"), name);
    return form ? host_array_like(frontend->arena, value, form) : value;
}

const struct object *frontend_outside_value(struct frontend *frontend, const char *name)
{
    for (int i = frontend->settings->binding_count - 1; i >= 0; i--) {
        const struct outside_binding *binding = &frontend->settings->bindings[i];
        if (!text_equal(binding->name, name))
            continue;
        if (binding->expression) {
            const char *label = arena_format(frontend->arena, "<%s>", name);
            const struct node *node = syntax_parse_text(frontend->report, label, binding->expression, false);
            return node ? named(frontend, frontend_evaluate(frontend, frontend_caller_site(frontend), node), name)
                        : NULL;
        }
        if (!binding->is_array) {
            struct number number = number_read(binding->type, binding->data);
            number.untyped = binding->untyped || binding->type == KRN_INT64 || binding->type == KRN_BOOL;
            return object_number(frontend->arena, number);
        }
        struct object *array = object_new(frontend->arena, OBJECT_ARRAY);
        array->array = (struct constant_array){
            .type = binding->type, .record = binding->record, .rank = binding->rank, .size = 1, .data = binding->data};
        for (int axis = 0; axis < binding->rank; axis++)
            array->array.size *= array->array.shape[axis] = binding->shape[axis];
        return array;
    }
    return NULL;
}

/* The caller's bindings reach globals and the variables of a factory, but not those of a function such as
 * ceil_div(n, m), which is only evaluated for its result. */
static bool takes_outside_values(const struct scope *scope, const char *name)
{
    if (scope->header.tokens->source->is_prelude ||
        !(map_get(&scope->latest, name) || map_get(&scope->parameters, name)))
        return false;
    for (int i = 0; i < scope->bindings.count && scope->parent; i++)
        if (scope->bindings.items[i]->kind == BINDING_DEFINITION)
            return true;
    return !scope->parent;
}

/* Whether a name under `global` or `nonlocal` may hold something else than the scope's own definition of it. */
static bool is_bound_elsewhere(const struct scope *scope, const char *name)
{
    if (!map_get(&scope->declared_outer, name))
        return false;
    for (const struct scope *outer = scope->parent; outer; outer = outer->parent) {
        const struct mutation *rebinding = map_get(&outer->rebound, name);
        const struct binding *own = map_get(&outer->latest, name);
        if (!rebinding || rebinding->repeats || (own && own->statement.first > scope->header.first))
            return true;
    }
    return false;
}

const struct object *frontend_lookup_here(struct frontend *frontend, struct site site, const char *name)
{
    const struct scope *scope = site.frame->scope;
    frontend_spend(frontend, STEPS_FOR_A_NODE / 2);
    if (!scope)
        return const_map_get(&site.frame->arguments, name);
    if (is_bound_elsewhere(scope, name))
        return NULL;
    const struct object *value = NULL;
    if (frontend->settings->binding_count && takes_outside_values(scope, name) &&
        (value = frontend_outside_value(frontend, name)))
        return value;
    int position = -1;
    if (site.late && site.frame == frontend->moment.frame)
        value = bound_value(frontend, frontend->moment, name, &position);
    if (value)
        site = frontend->moment;
    else
        value = bound_value(frontend, site, name, &position);
    for (const struct binding *star = map_get(&scope->latest, "*"); star && star->statement.first > position;
         star = star->earlier) {
        frontend_spend(frontend, STEPS_FOR_A_NODE);
        const struct object *imported =
            site.late || star->statement.first < site.token ? star_imported(frontend, site.frame, star, name) : NULL;
        if (imported)
            return unless_changed(frontend, scope, name, imported);
    }
    if (!value && !scope->parent && map_get(&scope->rebound, name))
        value = frontend_outside_value(frontend, name);
    else if (value)
        return unless_changed(frontend, scope, name, value);
    return value || scope->parent || !map_get(&scope->rebound, name) ? value
                                                                     : unless_changed(frontend, scope, name, &circular);
}

const struct object *frontend_lookup(struct frontend *frontend, struct site site, const char *name)
{
    const struct object *value = NULL;
    bool has_krn_names = false;
    struct frame *module = site.frame;
    for (bool innermost = !site.late; site.frame && !value; innermost = false) {
        const struct scope *scope = site.frame->scope;
        /* A class's names are not seen from the functions in it. */
        if (innermost || !scope || scope->kind != SCOPE_CLASS)
            value = frontend_lookup_here(frontend, site, name);
        has_krn_names |= site.frame->has_krn_names;
        module = site.frame;
        bool late = site.late || (scope && scope->kind == SCOPE_FUNCTION);
        site = site.frame->outer;
        site.late |= late;
    }
    /* However it got there, what a file calls cuda is Numba's. */
    if (value && text_equal(name, "cuda") &&
        (value->kind == OBJECT_UNBOUND || (value->kind == OBJECT_PATH && !frontend_knows_library(value->text))))
        value = frontend_path(frontend, "numba.cuda");
    if (!value && text_equal(name, "__name__"))
        value = object_text(frontend->arena, OBJECT_STRING, module == frontend->main ? "__main__" : "module");
    if (!value && text_equal(name, "__debug__"))
        value = object_boolean(frontend->arena, true);
    if (!value)
        value = known_member(frontend, "builtins", name, false);
    if (!value && is_late_name(name))
        value = frontend_outside_value(frontend, name);
    if (!value && has_krn_names)
        value = known_member(frontend, "krn", name, false);
    if (!value)
        value = frontend_outside_value(frontend, name);
    return value ? value : named(frontend, object_new(frontend->arena, OBJECT_UNBOUND), name);
}

const struct object *frontend_result(struct frontend *frontend, struct frame *frame)
{
    for (int i = 0; i < frame->scope->bindings.count; i++) {
        const struct binding *binding = frame->scope->bindings.items[i];
        int ran = text_equal(binding->name, "return") ? has_run(frontend, binding->guard, frame_end(frame)) : 0;
        bool is_only = !binding->earlier && binding == map_get(&frame->scope->latest, "return");
        if (ran > 0 || (ran < 0 && is_only && !is_under(binding->guard, GUARD_LOOP)))
            return frontend_binding_value(frontend, frame, binding);
        if (ran < 0)
            return unsettled(frontend, binding, "its value depends on the path that the host program takes");
    }
    return object_new(frontend->arena, OBJECT_NONE);
}

bool frontend_may_suggest(struct frontend *frontend)
{
    return ++frontend->suggestions <= MOST_SUGGESTIONS;
}

void frontend_suggest(struct frontend *frontend, struct site site, const char *const *locals, int local_count,
                      struct suggestion *suggestion)
{
    frontend_spend(frontend, STEPS_FOR_A_NODE * (int64_t)local_count);
    for (int i = 0; i < local_count; i++)
        suggestion_offer(suggestion, locals[i]);
    for (; site.frame; site = site.frame->outer)
        for (int i = 0; site.frame->scope && i < site.frame->scope->bindings.count; i++) {
            frontend_spend(frontend, STEPS_FOR_A_NODE);
            suggestion_offer(suggestion, site.frame->scope->bindings.items[i]->name);
        }
}
