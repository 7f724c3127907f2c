/* Finds a file's kernels, at any depth. */
#include "frontend/frontend.h"

enum { DEEPEST_MAKER = 6 };

struct search {
    struct frontend *frontend;
    const char *wanted; /* the last part of a name, or NULL for all */
    struct found_kernels found;
    LIST(const char *) qualified;      /* for each one found, such as "make.apply" */
    LIST(const struct scope *) hidden; /* definitions that an assignment has given a name of their own */
    struct map frames;
};

static struct frame *frame_for(struct search *search, const struct scope *scope);

static struct site definition_site(struct search *search, const struct scope *scope)
{
    const struct binding *definition = scope->definition;
    return (struct site){frame_for(search, scope->parent), definition->statement.first, definition->guard, false};
}

/* Counts the places where the file calls or mentions a definition, and keeps the last. */
static int find_uses(struct arena *arena, const struct scope *scope, int *use)
{
    struct mentions all = token_mentions(arena, scope->header.tokens, scope->name);
    const int *last = all.list.items + all.list.count - 1;
    if (all.list.count > 1)
        *use = *last == scope->header.first + 1 ? last[-1] : *last;
    return all.list.count - 1;
}

static bool is_static_method(const struct scope *scope)
{
    for (int i = 0; i < scope->decorators.count; i++)
        if (token_is_word(scope->header.tokens, scope->decorators.items[i].first, "staticmethod"))
            return true;
    return false;
}

/* A factory that the file calls once takes that call's arguments, and one that it never calls takes its defaults. */
static struct frame *enter_factory(struct search *search, const struct scope *scope,
                                   const struct function_object *function)
{
    struct frontend *frontend = search->frontend;
    struct token_range call = {scope->header.tokens, 0, scope->header.tokens->list.count - 1};
    struct arguments arguments = {0};
    bool is_method = scope->parent->kind == SCOPE_CLASS, constructs = is_method && text_equal(scope->name, "__init__");
    int uses = find_uses(frontend->arena, constructs ? scope->parent : scope, &call.first);
    if (!uses && !is_method)
        return frontend_enter(frontend, function, &arguments);
    /* In Class.method(instance), the arguments are one place along. */
    if (uses != 1 || token_kind(call.tokens, call.first + 1) != '(' ||
        (is_method && !is_static_method(scope) && call.first >= 2 &&
         token_is_word(call.tokens, call.first - 2, scope->parent->name)))
        return frontend_enter(frontend, function, NULL);
    call.end = outline_find((struct token_range){call.tokens, call.first + 2, call.end}, ')');
    call.end += call.end < call.tokens->list.count - 1;
    const struct node *node = syntax_parse(frontend->report, call, GOAL_EXPRESSION, true);
    frontend_spend(frontend, frontend->main->scope->bindings.count / 4);
    struct frame *caller = frame_for(search, outline_scope_around(frontend->main->scope, call.first));
    /* The call may be in a loop, so an argument counts only if no later binding would change it. */
    struct arguments later;
    if (!node || frontend_arguments(frontend, (struct site){.frame = caller, .token = call.first}, node, &arguments) ||
        frontend_arguments(frontend, (struct site){.frame = caller, .token = call.first, .late = true}, node, &later))
        return frontend_enter(frontend, function, NULL);
    for (int i = 0; i < arguments.count; i++)
        if (later.count != arguments.count || object_is_unbound(later.values[i]) ||
            !object_equal_counted(arguments.values[i], later.values[i], &frontend->steps))
            arguments.values[i] = object_new(frontend->arena, OBJECT_UNBOUND);
    if (is_method && !is_static_method(scope)) {
        arguments = (struct arguments){arguments.count + 1, arguments.values - 1, arguments.names - 1};
        arguments.values[0] = object_new(frontend->arena, OBJECT_UNBOUND);
    }
    return frontend_enter(frontend, function, &arguments);
}

static struct frame *frame_for(struct search *search, const struct scope *scope)
{
    struct frontend *frontend = search->frontend;
    if (!scope->parent)
        return frontend->main;
    const char *key = arena_format(frontend->arena, "%d", scope->header.first);
    struct frame *frame = map_get(&search->frames, key);
    if (frame)
        return frame;
    const struct object *plain = frontend_define_plain(frontend, definition_site(search, scope), scope);
    frame = plain->kind == OBJECT_CLASS ? plain->class.frame : frontend_enter(frontend, &plain->function, NULL);
    map_put(frontend->arena, &search->frames, key, frame); /* first without arguments, in case the call is recursive */
    if (plain->kind == OBJECT_FUNCTION && scope->parameters.count) {
        frame = enter_factory(search, scope, &plain->function);
        map_put(frontend->arena, &search->frames, key, frame);
    }
    return frame;
}

static bool is_called(struct frontend *frontend, const struct scope *scope)
{
    struct mentions all = token_mentions(frontend->arena, scope->header.tokens, scope->name);
    frontend_spend(frontend, all.list.count);
    for (int i = 0; i < all.list.count; i++)
        if (all.list.items[i] != scope->header.first + 1 &&
            token_kind(scope->header.tokens, all.list.items[i] + 1) == '(')
            return true;
    return false;
}

static bool returns_a_value(const struct scope *scope)
{
    for (const struct binding *at = scope ? map_get(&scope->latest, "return") : NULL; at; at = at->earlier)
        if (at->statement.end > at->statement.first + 1 &&
            (at->statement.end > at->statement.first + 2 ||
             token_kind(at->statement.tokens, at->statement.first + 1) != TOKEN_NONE))
            return true;
    return false;
}

/* Numba lets a function marked as a kernel be called as a helper; one that returns a value is nothing else. */
static bool is_really_helper(struct frontend *frontend, const struct scope *scope)
{
    return returns_a_value(scope) && is_called(frontend, scope);
}

static bool mentions_a_decorator(struct token_range range)
{
    static const char *const words[] = {"jit", "autojit", "kernel", "task"};
    for (int i = range.first; i < range.end; i++)
        for (size_t word = 0; word < COUNT_OF(words) && token_kind(range.tokens, i) == TOKEN_NAME; word++)
            if (token_is_word(range.tokens, i, words[word]))
                return true;
    return false;
}

/* Whether a binding's value, or what calling it returns, may be a kernel. This follows only the name that each value
 * starts with, so that listing kernels does not evaluate the host's arrays and functions. */
static bool may_give_kernel(struct search *search, const struct scope *scope, const struct binding *binding, int depth)
{
    struct token_range rest = binding->statement;
    frontend_spend(search->frontend, rest.end - rest.first);
    if (mentions_a_decorator(rest))
        return true;
    if (binding->kind == BINDING_IMPORT)
        return frontend_binding_value(search->frontend, frame_for(search, scope), binding)->kind != OBJECT_PATH;
    if (depth == DEEPEST_MAKER || binding->kind == BINDING_OPAQUE)
        return false;
    if (binding->scope) {
        const struct binding *result = map_get(&binding->scope->latest, "return");
        return result && may_give_kernel(search, binding->scope, result, depth + 1);
    }
    rest.first += text_equal(binding->name, "return");
    for (int equals; (equals = outline_find(rest, '=')) < rest.end;)
        rest.first = equals + 1;
    const char *name = token_text(search->frontend->arena, rest.tokens, rest.first);
    const struct binding *source = outline_nearest(scope, name);
    while (source && map_get(&scope->latest, name) != source)
        scope = scope->parent;
    /* What a star import brings in has no binding. */
    return source ? may_give_kernel(search, scope, source, depth + 1)
                  : token_kind(rest.tokens, rest.first + 1) == '(' && outline_nearest(scope, "*");
}

static const struct object *kernel_of(struct search *search, const struct scope *scope, const struct binding *binding)
{
    struct frontend *frontend = search->frontend;
    const struct scope *defined = binding->scope;
    if (binding->kind == BINDING_OPAQUE || (binding->kind == BINDING_IMPORT && !search->wanted) ||
        (defined && defined->kind != SCOPE_FUNCTION) || text_in_words(binding->name, "return *"))
        return NULL;
    if (binding->kind == BINDING_ASSIGNMENT && !search->wanted &&
        (outline_find(binding->statement, '(') == binding->statement.end ||
         !may_give_kernel(search, scope, binding, 0)))
        return NULL;
    const struct object *value = frontend_binding_value(frontend, frame_for(search, scope), binding);
    if (value->kind != OBJECT_FUNCTION)
        return NULL;
    /* As in `self.step = cuda.jit(step)`, where no plain name holds the kernel. */
    const struct object *stray = defined && !value->function.marks.dialect && !returns_a_value(defined)
                                     ? wrapper_apply_stray(frontend, value)
                                     : NULL;
    value = stray ? stray : value;
    return value->function.marks.is_kernel && (search->wanted || !is_really_helper(frontend, value->function.scope))
               ? value
               : NULL;
}

static void search_scope(struct search *search, const struct scope *scope, const char *prefix)
{
    struct arena *arena = search->frontend->arena;
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        bool named = !search->wanted || text_equal(search->wanted, binding->name);
        const struct object *kernel = named ? kernel_of(search, scope, binding) : NULL;
        const char *qualified = kernel || binding->scope ? arena_format(arena, "%s%s", prefix, binding->name) : NULL;
        if (kernel) {
            int line = token_position(binding->statement.tokens, binding->statement.first).line;
            struct found_kernel found = {binding->name, &kernel->function, line, frame_for(search, scope), binding};
            PUSH(arena, search->found.list, found);
            PUSH(arena, search->qualified, qualified);
            PUSH(arena, search->hidden, binding->scope ? NULL : kernel->function.scope);
        } else if (binding->scope && binding->scope->bindings.count) {
            search_scope(search, binding->scope, arena_format(arena, "%s.", qualified));
        }
    }
}

/* Drops what a later definition replaces, and qualifies a name that is left in two scopes. */
static struct found_kernels settle_names(struct search *search)
{
    struct arena *arena = search->frontend->arena;
    struct map last = {0}, clashes = {0};
    struct const_map owner = {0};
    struct found_kernel *all = search->found.list.items;
    for (int i = 0; i < search->found.list.count; i++) {
        const char *qualified = search->qualified.items[i], *other = const_map_get(&owner, all[i].name);
        if (other && !text_equal(other, qualified))
            map_put(arena, &clashes, all[i].name, "");
        const_map_put(arena, &owner, all[i].name, qualified);
        map_put(arena, &last, qualified, &all[i]);
        if (search->hidden.items[i] && !search->wanted)
            map_put(arena, &last, arena_format(arena, "%p", (const void *)search->hidden.items[i]), "");
    }
    struct found_kernels kept = {0};
    for (int i = 0; i < search->found.list.count; i++) {
        struct found_kernel kernel = all[i];
        bool renamed =
            !search->hidden.items[i] && map_get(&last, arena_format(arena, "%p", (const void *)kernel.function->scope));
        if (search->wanted || map_get(&clashes, kernel.name))
            kernel.name = search->qualified.items[i];
        if (map_get(&last, search->qualified.items[i]) == &all[i] && !renamed)
            PUSH(arena, kept.list, kernel);
    }
    return kept;
}

static struct found_kernels search_file(struct frontend *frontend, const char *wanted)
{
    struct search search = {.frontend = frontend, .wanted = wanted};
    search_scope(&search, frontend->main->scope, "");
    return settle_names(&search);
}

struct found_kernels frontend_list_kernels(struct frontend *frontend)
{
    return search_file(frontend, NULL);
}

/* A definition whose decorator is not defined, which is the likely reason for a file with no kernel. */
static const struct binding *find_undecided(struct frontend *frontend)
{
    const struct scope *module = frontend->main->scope;
    for (int i = 0; i < module->bindings.count; i++) {
        const struct binding *binding = module->bindings.items[i];
        const struct object *value = binding->scope ? frontend_binding_value(frontend, frontend->main, binding) : NULL;
        if (value && value->kind == OBJECT_UNBOUND && !value->unbound.reason)
            return binding;
    }
    return NULL;
}

struct found_kernels frontend_list_vectorized(struct frontend *frontend)
{
    struct found_kernels found = {0};
    const struct scope *scope = frontend->main->scope;
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        if (!binding->scope || binding->scope->kind != SCOPE_FUNCTION ||
            map_get(&scope->latest, binding->name) != binding)
            continue;
        const struct object *value = frontend_binding_value(frontend, frontend->main, binding);
        int line = token_position(binding->statement.tokens, binding->statement.first).line;
        if (value->kind == OBJECT_FUNCTION && value->function.marks.is_vectorized)
            PUSH(frontend->arena, found.list,
                 (struct found_kernel){.name = binding->name, .function = &value->function, .line = line});
    }
    return found;
}

static void report_choice(struct frontend *frontend, const char *name, struct found_kernels kernels)
{
    struct arena *arena = frontend->arena;
    const char *path = frontend->main->scope->header.tokens->source->path;
    struct text names = {.arena = arena};
    struct suggestion suggestion = {.wanted = name ? name : ""};
    for (int i = 0; i < kernels.list.count; i++) {
        text_format(&names, "%s%s", i ? ", " : "its kernels are ", kernels.list.items[i].name);
        suggestion_offer(&suggestion, kernels.list.items[i].name);
    }
    const char *hint = !kernels.list.count ? "mark one with @kernel, or with @cuda.jit after importing cuda from numba"
                       : suggestion.best   ? suggestion_hint(&suggestion, arena)
                                           : text_string(&names);
    const struct binding *plain = name                 ? map_get(&frontend->main->scope->latest, name)
                                  : kernels.list.count ? NULL
                                                       : find_undecided(frontend);
    if (plain && plain->scope) {
        const struct object *value = frontend_binding_value(frontend, frontend->main, plain);
        if (value->kind == OBJECT_UNBOUND && value->unbound.name && !value->unbound.reason)
            hint = text_equal(value->unbound.name, "cuda")
                       ? "add 'from numba import cuda'"
                       : arena_format(arena, "its decorator uses '%s', which the file does not import",
                                      value->unbound.name);
        report_error(frontend->report, token_position(plain->statement.tokens, plain->statement.first + 1), hint,
                     "'%s' is not a kernel", plain->name);
        return;
    }
    report_add(frontend->report, KRN_ERROR_ARGUMENT, (struct position){0}, hint,
               name                 ? arena_format(arena, "%s has no one kernel named '%s'", path, name)
               : kernels.list.count ? arena_format(arena, "%s has %d kernels, so name one", path, kernels.list.count)
                                    : arena_format(arena, "%s has no kernel", path));
}

const struct found_kernel *frontend_find_kernel(struct frontend *frontend, const char *name)
{
    const char *last_part = name && strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    struct found_kernels kernels = search_file(frontend, last_part);
    for (int i = 0; i < kernels.list.count; i++) {
        const struct found_kernel *found = &kernels.list.items[i];
        if (!text_equal(found->name, name) && (kernels.list.count > 1 || last_part != name))
            continue;
        /* Numba compiles a kernel with a signature where it is defined. */
        frontend->moment =
            found->function->marks.signatures
                ? (struct site){found->frame, found->binding->statement.end, found->binding->guard, false}
                : frontend_first_launch(frontend, found->frame, found->binding);
        return found;
    }
    report_choice(frontend, name, name ? frontend_list_kernels(frontend) : kernels);
    return NULL;
}
