/* Local variables, and what to say of a name that has no value. */
#include "ir/infer/inference.h"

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
        const char *hint = import_hint(name)  ? import_hint(name)
                           : strlen(name) > 2 ? suggestion_hint(&suggestion, arena)
                                              : NULL;
        if (text_in_words(name, "set str sorted open input map filter id iter next getattr hasattr"))
            hint = "kernels have numbers, tuples and arrays; write a loop over a local array";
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
        {"numpy.", "zeros ones empty full array asarray zeros_like empty_like ones_like arange linspace copy",
         "a kernel cannot allocate; use cuda.local.array(shape, type), or pass an array in"},
        {"numba.cuda.", "device_array device_array_like to_device synchronize stream",
         "that is for host code; pass the array in as an argument"},
        {"numpy.", "matmul cumsum sort argsort median cross linalg.norm linalg.solve roll ndenumerate nditer",
         "write it as a loop over the elements"},
        {"builtins.", "list dict object", "kernels have numbers, tuples and arrays; write a loop over a local array"},
        {"numpy.random.", NULL, "use the xoroshiro128p functions of numba.cuda.random"},
        {"random.", NULL, "use the xoroshiro128p functions of numba.cuda.random"},
    };
    const char *read = position_quote(arena, node->position), *dot = strrchr(path, '.');
    struct report_item item = {KRN_ERROR_SOURCE, node->position,
                               arena_format(arena, "'%s' cannot be used in a kernel", read), NULL};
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
    if (value->kind == VALUE_CONFLICT)
        return infer_fail(inference, node->position, "use two names, or make both the same type",
                          "'%s' is %s on one path to here and %s on another", node->text,
                          value_describe(inference, value->items[0]), value_describe(inference, value->items[1]));
    return value;
}
