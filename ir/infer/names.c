/* Local variables, and what to say of a name that has no value. */
#include "ir/infer/arrays/arrays.h"

struct local_search {
    struct arena *arena;
    struct map seen;
    LIST(const char *) names;
};

static void add_local(void *state, const struct node *name)
{
    struct local_search *search = state;
    if (name->text && name->kind != NODE_ATTRIBUTE && !map_get(&search->seen, name->text)) {
        map_put(search->arena, &search->seen, name->text, "");
        PUSH(search->arena, search->names, name->text);
    }
}

/* A name in a `global` statement is no local, even if it is assigned. */
static void hide_globals(struct local_search *search, const struct node *node)
{
    for (int i = 0; node && node_is_statement(node) && i < node->children.count; i++)
        if (node->kind == NODE_GLOBAL)
            map_put(search->arena, &search->seen, node_child(node, i)->text, "");
        else
            hide_globals(search, node_child(node, i));
}

static int depth_of_loops(const struct node *node)
{
    int deepest = 0;
    for (int i = 0; node && node_is_statement(node) && i < node->children.count; i++) {
        int depth = depth_of_loops(node_child(node, i));
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + (node && (node->kind == NODE_FOR || node->kind == NODE_WHILE));
}

void activation_find_locals(struct arena *arena, struct activation *activation)
{
    struct local_search search = {.arena = arena};
    const struct node *parameters = activation->node ? node_child(activation->node, 0) : NULL;
    for (int i = 0; parameters && i < parameters->children.count; i++)
        add_local(&search, node_child(parameters, i));
    if (activation->node) {
        hide_globals(&search, node_child(activation->node, 2));
        syntax_each_bound(node_child(activation->node, 2), add_local, &search);
    }
    activation->passed_slot = search.names.count;
    PUSH(arena, search.names, "own part"); /* no name of the user's has a space */
    for (int depth = activation->node ? depth_of_loops(node_child(activation->node, 2)) : 0; depth; depth--)
        PUSH(arena, search.names, arena_format(arena, "loop items %d", depth));
    activation->names = search.names.items;
    activation->local_count = search.names.count;
    for (int i = 0; i < search.names.count; i++)
        map_put(arena, &activation->slots, activation->names[i], &activation->names[i]);
}

int activation_slot(const struct activation *activation, const char *name)
{
    const char **found = map_get(&activation->slots, name);
    return found ? (int)(found - activation->names) : -1;
}

static const struct activation *find_owner(const struct activation *activation, const char *name)
{
    while (activation_slot(activation, name) < 0)
        if (!(activation = activation->enclosing))
            break;
    return activation;
}

bool activation_is_outside(const struct activation *activation, const struct node *node)
{
    while (node->kind == NODE_ATTRIBUTE)
        node = node_child(node, 0);
    return node->kind == NODE_NAME && !find_owner(activation, node->text);
}

const char *infer_exception_name(struct inference *inference, const struct node *node)
{
    const struct activation *owner = node->kind == NODE_NAME ? find_owner(inference->activation, node->text) : NULL;
    const struct value *local =
        owner && owner->variables ? locals_get(owner->variables, activation_slot(owner, node->text)) : NULL;
    const struct object *object = local && local->kind == VALUE_STATIC ? local->object
                                  : owner                              ? NULL
                                          : frontend_evaluate(inference->frontend, inference->activation->site, node);
    if (object && object->kind == OBJECT_CLASS)
        return object->class.name;
    if (object && object->kind == OBJECT_PATH)
        return text_after(object->text, "builtins.") ? text_after(object->text, "builtins.") : object->text;
    /* Python's own exceptions are names that no file defines. */
    return object && object->kind == OBJECT_UNBOUND && !object->unbound.reason ? object->unbound.name : NULL;
}

static const char *import_hint(const char *name)
{
    static const struct {
        const char *names, *hint;
    } imports[] = {
        {"math", "add 'import math'"},
        {"cmath", "add 'import cmath'"},
        {"np", "add 'import numpy as np'"},
        {"numba", "add 'import numba'"},
        {"cuda", "add 'from numba import cuda'"},
        {"float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64", "import it from numba, numpy or krn"},
        {"sqrt sin cos tan exp log floor ceil pi", "it is in the math module"},
        {"threadIdx blockIdx blockDim gridDim syncthreads", "it is in numba's cuda module"},
    };
    for (size_t i = 0; i < COUNT_OF(imports); i++)
        if (text_in_words(name, imports[i].names))
            return imports[i].hint;
    return NULL;
}

static const char *random_hint(const char *path)
{
    bool is_random = text_equal(path, "random") || text_after(path, "random.") || text_after(path, "numpy.random");
    return is_random ? "use krn's random_uniform or random_normal, or the xoroshiro128p functions of numba.cuda.random"
                     : NULL;
}

struct report_item explain_unbound(struct frontend *frontend, const struct unbound *unbound, const struct node *node,
                                   struct site site, const char *const *locals, int local_count)
{
    struct arena *arena = frontend->arena;
    const char *read = syntax_dotted_name(arena, node);
    read = read ? read : position_quote(arena, node->position);
    const char *name = unbound->name ? unbound->name : read;
    /* Binding `args` would be of no use to a kernel that reads args.n. */
    const char *rest = text_after(read, name), *to_bind = rest && *rest == '.' ? read : name;
    struct report_item item = {
        KRN_ERROR_UNBOUND, node->position, NULL,
        arena_format(arena, "give it a value with -D %s=VALUE, or with krn_options_bind", to_bind)};
    if (unbound->is_unusable)
        return (struct report_item){KRN_ERROR_SOURCE, node->position,
                                    arena_format(arena, "'%s' is %s, which a kernel cannot use", name, unbound->reason),
                                    NULL};
    if (!unbound->reason) {
        struct suggestion suggestion = {.wanted = name};
        if (frontend_may_suggest(frontend)) {
            frontend_suggest(frontend, site, locals, local_count, &suggestion);
            builtin_suggest(arena, "builtins.", &suggestion);
            if (frontend->main->has_krn_names)
                builtin_suggest(arena, "krn.", &suggestion);
        }
        const char *hint = import_hint(name)   ? import_hint(name)
                           : random_hint(name) ? random_hint(name)
                           : strlen(name) > 2  ? suggestion_hint(&suggestion, arena)
                                               : NULL;
        if (text_in_words(name, "set str open input map filter id iter next getattr hasattr"))
            hint = "kernels have numbers, tuples, lists, structs and arrays; write a loop over one";
        item.status = hint ? KRN_ERROR_SOURCE : KRN_ERROR_UNBOUND;
        item.hint = hint ? hint : item.hint;
        item.message = arena_format(arena, "'%s' is not defined", name);
        return item;
    }
    const char *subject = rest && (!*rest || *rest == '.') ? arena_format(arena, "'%s'", read)
                                                           : arena_format(arena, "'%s' needs '%s', which", read, name);
    item.message = arena_format(arena, "%s has no fixed value: %s", subject, unbound->reason);
    struct origin place = position_origin(unbound->position);
    if (place.file)
        item.message = arena_format(arena, "%s (%s:%d)", item.message, place.file, place.line);
    return item;
}

struct report_item explain_path(struct frontend *frontend, const char *path, const struct node *node)
{
    struct arena *arena = frontend->arena;
    static const struct {
        const char *prefix, *names, *hint;
    } advice[] = {
        {"numpy.", "unique nonzero argwhere flatnonzero extract compress trim_zeros",
         "its result's size would depend on the data; use a local array and a count"},
        {"numpy.", "append insert delete vstack hstack column_stack dstack", "use np.array or np.concatenate"},
        {"numba.cuda.", "device_array device_array_like to_device synchronize stream",
         "that is for host code; pass the array in as an argument"},
        {"numpy.", "einsum tensordot kron convolve tile repeat pad histogram bincount percentile ndenumerate nditer",
         "write it as a loop over the elements"},
        {"numpy.linalg.", "eig eigh eigvals eigvalsh svd qr cholesky lstsq pinv matrix_power matrix_rank slogdet",
         "numpy.linalg has norm, det, inv and solve here; write the others as helpers"},
        {"builtins.", "dict object", "kernels have numbers, tuples, lists, structs and arrays; write a loop over one"},
    };
    const char *read = position_quote(arena, node->position), *dot = strrchr(path, '.');
    struct report_item item = {KRN_ERROR_SOURCE, node->position,
                               arena_format(arena, "'%s' cannot be used in a kernel", read), random_hint(path)};
    for (size_t i = 0; i < COUNT_OF(advice) && !item.hint; i++)
        if (text_after(path, advice[i].prefix) &&
            (!advice[i].names || text_in_words(path + strlen(advice[i].prefix), advice[i].names)))
            item.hint = advice[i].hint;
    if (!item.hint && !frontend_knows_library(path)) {
        item.status = KRN_ERROR_UNBOUND;
        item.message =
            arena_format(arena, "'%s' comes from '%.*s', which krn cannot find", read, (int)strcspn(path, "."), path);
        item.hint = arena_format(arena, "name its folder with -I, or give it a value with -D %s=VALUE", read);
    } else if (!item.hint && dot && frontend_may_suggest(frontend)) {
        /* The first part that krn does not know is the one that is misspelled. */
        const char *known = arena_string(arena, path, (size_t)(dot - path));
        while (strchr(known, '.') && !builtin_exists(known))
            known = arena_string(arena, path, (size_t)(strrchr(known, '.') - known));
        const char *rest = path + strlen(known) + 1;
        struct suggestion suggestion = {.wanted = arena_string(arena, rest, strcspn(rest, "."))};
        builtin_suggest(arena, arena_format(arena, "%s.", known), &suggestion);
        item.hint = suggestion.best ? suggestion_hint(&suggestion, arena) : "docs/language.md lists every builtin";
    }
    return item;
}

bool lists_differ(const struct value *one, const struct value *other)
{
    if (one->kind != VALUE_TUPLE || other->kind != VALUE_TUPLE || one->count != other->count)
        return one->is_list && other->is_list;
    for (int i = 0; i < one->count; i++)
        if (lists_differ(one->items[i], other->items[i]))
            return true;
    return false;
}

bool conflict_learn(struct inference *inference, const struct value *conflict)
{
    bool has_learnt = false;
    for (int side = 0; side < 2; side++) {
        const struct value *lazy = value_find(conflict->items[side], value_is_lazy),
                           *array = value_find(conflict->items[side], value_is_new_array);
        has_learnt |= lazy && lazy->lazy->lesson && lesson_learn(inference, lazy->lazy->lesson);
        has_learnt |= array && shape_fix(inference, (struct shape[]){array_shape(array)}, LONGEST_FIXED, EXTENT_NEEDED);
    }
    return has_learnt;
}

static const char *conflict_hint(const struct value *one, const struct value *other)
{
    bool is_record =
        (one->kind == VALUE_ARRAY && one->view.type.record) || (other->kind == VALUE_ARRAY && other->view.type.record);
    if (lists_differ(one, other))
        return "a list's length cannot depend on the data; use a local array and a count";
    if (is_record && (one->kind == VALUE_TUPLE || other->kind == VALUE_TUPLE))
        return "one is a record in an array and the other a struct; take the record's .copy()";
    if ((value_is_number(one) && (value_has_axes(other) || other->kind == VALUE_VECTOR)))
        return "start it as an array or a vector, such as np.zeros(3)";
    return "use two names, or make both the same type";
}

static struct value *refuse_conflict(struct inference *inference, const struct value *conflict, const struct node *name)
{
    const struct value *one = conflict->items[0], *other = conflict->items[1];
    if (conflict_learn(inference, conflict))
        return value_error;
    if (inference->activation->unrolls_all && strchr(name->text, ' '))
        return infer_fail(inference, name->position,
                          "use a local array and a count, or sum, min, max, any or all around it",
                          "this list's length is too great, or is known only when the kernel runs");
    return infer_fail(
        inference, name->position, conflict_hint(one, other), "%s is %s on one path to here and %s on another",
        strchr(name->text, ' ') ? "the result so far" : arena_format(inference->arena, "'%s'", name->text),
        value_describe(inference, one), value_describe(inference, other));
}

struct value *infer_name(struct inference *inference, const struct node *node)
{
    const struct activation *owner = find_owner(inference->activation, node->text);
    if (!owner)
        return value_from_object(inference,
                                 frontend_lookup(inference->frontend, inference->activation->site, node->text), node);
    if (!owner->variables)
        return infer_fail(inference, node->position, "pass it as an argument",
                          "'%s' belongs to a function that has returned", node->text);
    struct value *value = locals_get(owner->variables, activation_slot(owner, node->text));
    if (!value)
        return infer_fail(inference, node->position, NULL, "'%s' is read before it has a value", node->text);
    return value->kind == VALUE_CONFLICT ? refuse_conflict(inference, value, node) : value;
}
