#include "frontend/outline.h"

#include "support/text.h"

enum { DEEPEST_BLOCK = 100 }; /* as in CPython */
enum { LONGEST_VIEW_CHAIN = 8, FARTHEST_BRACKET = 256 };

struct outliner {
    struct arena *arena;
    const struct tokens *tokens;
    struct scope *scope;
    const struct guard *guard;
    int depth;
};

static int kind_at(const struct outliner *outliner, int index)
{
    return token_kind(outliner->tokens, index);
}

static const char *text_at(const struct outliner *outliner, int index)
{
    return token_text(outliner->arena, outliner->tokens, index);
}

static struct token_range range_of(const struct outliner *outliner, int first, int end)
{
    return (struct token_range){outliner->tokens, first, end};
}

int outline_find(struct token_range range, int kind)
{
    int depth = 0, lambdas = 0;
    for (int i = range.first; i < range.end; i++) {
        int found = token_kind(range.tokens, i);
        if (found == kind && depth <= 0 && !lambdas)
            return i;
        depth += token_nesting(found);
        if (!depth)
            lambdas += (found == TOKEN_LAMBDA) - (lambdas && found == ':');
    }
    return range.end;
}

struct binding *outline_nearest(const struct scope *scope, const char *name)
{
    while (scope && !map_get(&scope->latest, name) && !map_get(&scope->parameters, name))
        scope = scope->parent;
    return scope ? map_get(&scope->latest, name) : NULL;
}

const struct scope *outline_scope_around(const struct scope *scope, int token)
{
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        if (binding->scope && binding->scope->header.end < token && token < binding->statement.end)
            return outline_scope_around(binding->scope, token);
    }
    return scope;
}

static struct mutation *mutation_at(const struct outliner *outliner, int index, bool certain)
{
    struct mutation mutation = {token_position(outliner->tokens, index), certain};
    return arena_copy(outliner->arena, &mutation, sizeof mutation);
}

static struct binding *add_binding(const struct outliner *outliner, enum binding_kind kind, const char *name,
                                   struct token_range statement)
{
    struct scope *scope = outliner->scope;
    struct binding *binding = NEW(outliner->arena, struct binding);
    *binding = (struct binding){.kind = kind, .name = name, .statement = statement, .guard = outliner->guard};
    if (map_get(&scope->declared_outer, name)) {
        for (scope = scope->parent; scope; scope = scope->parent)
            map_put(outliner->arena, &scope->rebound, name, mutation_at(outliner, statement.first, true));
        return binding;
    }
    binding->earlier = map_get(&scope->latest, name);
    binding->index = scope->bindings.count;
    map_put(outliner->arena, &scope->latest, name, binding);
    PUSH(outliner->arena, scope->bindings, binding);
    return binding;
}

/* The change reaches out to the scope that owns the name, and on to whatever that name is a view of. */
static void note_mutation(const struct outliner *outliner, int index, bool certain)
{
    const struct tokens *tokens = outliner->tokens;
    bool reshapes = certain && kind_at(outliner, index + 1) == '.' &&
                    (token_is_word(tokens, index + 2, "shape") || token_is_word(tokens, index + 2, "resize"));
    const char *name = text_at(outliner, index);
    for (int views = 0; name && views < LONGEST_VIEW_CHAIN; views++) {
        for (struct scope *scope = outliner->scope; scope; scope = scope->parent) {
            struct map *changes = reshapes ? &scope->rebound : &scope->mutations;
            const struct mutation *known = map_get(changes, name);
            if (!known || (certain && !known->certain))
                map_put(outliner->arena, changes, name, mutation_at(outliner, index, certain));
            if (map_get(&scope->latest, name) || map_get(&scope->parameters, name))
                break;
        }
        const struct binding *binding = outline_nearest(outliner->scope, name);
        name = binding ? binding->viewed : NULL;
    }
}

/* The name that an expression such as `a`, `a[1:].T` or `enumerate(a)` gives a view of, or NULL. */
static const char *viewed_name(const struct outliner *outliner, struct token_range value)
{
    if (value.first + 2 < value.end && token_is_word(outliner->tokens, value.first, "enumerate"))
        value = range_of(outliner, value.first + 2, value.end - 1);
    if (value.first >= value.end || kind_at(outliner, value.first) != TOKEN_NAME)
        return NULL;
    for (int i = value.first + 1; i < value.end; i++) {
        int kind = kind_at(outliner, i);
        if (kind == '[' || (kind == '(' && i > value.first + 1))
            i = outline_find(range_of(outliner, i + 1, value.end), kind == '[' ? ']' : ')');
        else if (kind != '.' || !text_in_words(text_at(outliner, ++i), "T flat real imag ravel reshape view"))
            return NULL;
    }
    return text_at(outliner, value.first);
}

/* Binds the bare names of a target list. A name with a subscript or an attribute is changed instead. */
static void bind_targets(const struct outliner *outliner, struct token_range targets, enum binding_kind kind,
                         struct token_range statement, const char *viewed)
{
    for (int i = targets.first; i < targets.end; i++) {
        if (kind_at(outliner, i) != TOKEN_NAME)
            continue;
        int next = kind_at(outliner, i + 1);
        if (next != '.' && next != '[' && next != '(') {
            add_binding(outliner, kind, text_at(outliner, i), statement)->viewed = viewed;
            continue;
        }
        note_mutation(outliner, i, true);
        i = outline_find(range_of(outliner, i, targets.end), ',');
    }
}

/* Reads dots and names from *index on. */
static const char *read_dotted(const struct outliner *outliner, int *index)
{
    struct text text = {.arena = outliner->arena};
    for (int kind; (kind = kind_at(outliner, *index)) == TOKEN_NAME || kind == '.' || kind == TOKEN_ELLIPSIS;)
        text_add(&text, text_at(outliner, (*index)++));
    return text_string(&text);
}

static void outline_import(const struct outliner *outliner, struct token_range statement)
{
    int at = statement.first + 1;
    const char *from = kind_at(outliner, statement.first) == TOKEN_FROM ? read_dotted(outliner, &at) : NULL;
    for (; at < statement.end; at++) {
        if (kind_at(outliner, at) != TOKEN_NAME && kind_at(outliner, at) != '*')
            continue;
        const char *path = kind_at(outliner, at) == '*' ? "*" : read_dotted(outliner, &at), *name = path;
        if (kind_at(outliner, at) == TOKEN_AS && at + 1 < statement.end)
            name = text_at(outliner, ++at);
        else if (!from) /* `import a.b` binds a */
            name = path = arena_string(outliner->arena, path, strcspn(path, "."));
        struct binding *binding = add_binding(outliner, BINDING_IMPORT, name, statement);
        binding->module = from ? from : path;
        binding->member = from ? path : NULL;
    }
}

static bool changes_an_argument(const struct scope *function)
{
    for (int i = 0; i < function->parameters.capacity; i++)
        if (function->parameters.slots[i].key && map_get(&function->mutations, function->parameters.slots[i].key))
            return true;
    return false;
}

/* Whether the call whose bracket opens at this token may change what it is passed. One that is made only for its
 * effect may, unless it is of a kind that shows, saves or checks things. */
static bool call_may_change(const struct outliner *outliner, int bracket, bool result_unused)
{
    if (bracket < 1 || kind_at(outliner, bracket - 1) != TOKEN_NAME)
        return result_unused;
    int root = bracket - 1;
    while (root >= 2 && kind_at(outliner, root - 1) == '.' && kind_at(outliner, root - 2) == TOKEN_NAME)
        root -= 2;
    const char *name = text_at(outliner, bracket - 1);
    const struct binding *callee = root == bracket - 1 ? outline_nearest(outliner->scope, name) : NULL;
    if (callee && callee->scope && callee->scope->kind == SCOPE_FUNCTION)
        return changes_an_argument(callee->scope);
    return result_unused && !text_after(name, "assert") && !text_after(name, "save") &&
           !text_in_words(name, "print pprint display plot imshow scatter hist to_device") &&
           !text_in_words(text_at(outliner, root), "plt logging logger");
}

static int enclosing_bracket(const struct outliner *outliner, int first, int index)
{
    for (int depth = 0; index > first && (depth += token_nesting(kind_at(outliner, --index))) <= 0;)
        continue;
    return index;
}

static void note_launch(const struct outliner *outliner, int index)
{
    struct binding *binding = map_get(&outliner->scope->latest, text_at(outliner, index));
    if (binding && !binding->launch) {
        binding->launch = index;
        binding->launch_guard = outliner->guard;
    }
}

/* Looks through an expression for what it binds with :=, what it may change and what it launches. */
static void outline_effects(const struct outliner *outliner, struct token_range range, bool result_unused)
{
    static const char changing_methods[] = "append extend insert pop remove clear sort reverse fill put resize update "
                                           "setdefault itemset partition setfield popitem";
    result_unused = result_unused && !token_is_word(outliner->tokens, range.first, "print") &&
                    kind_at(outliner, range.first) != TOKEN_ASSERT;
    for (int i = range.first; i < range.end; i++) {
        int before = i > range.first ? kind_at(outliner, i - 1) : 0;
        if (kind_at(outliner, i) != TOKEN_NAME || before == '.')
            continue;
        int next = kind_at(outliner, i + 1);
        bool argument = (before == '(' || before == ',' || before == '=') && (next == ',' || next == ')');
        if (next == TOKEN_WALRUS) {
            add_binding(outliner, BINDING_OPAQUE, text_at(outliner, i), range);
        } else if (next == '[' || (next == '.' && token_is_word(outliner->tokens, i + 2, "forall"))) {
            note_launch(outliner, i);
        } else if (next == '.' && i + 3 < range.end && kind_at(outliner, i + 3) == '(' &&
                   text_in_words(text_at(outliner, i + 2), changing_methods)) {
            note_mutation(outliner, i, true);
        } else if (argument) {
            int bracket =
                enclosing_bracket(outliner, i - FARTHEST_BRACKET > range.first ? i - FARTHEST_BRACKET : range.first, i);
            if ((before == '=' && token_is_word(outliner->tokens, i - 2, "out")) ||
                call_may_change(outliner, bracket, result_unused))
                note_mutation(outliner, i, false);
        }
    }
}

static void outline_augmented(const struct outliner *outliner, struct token_range statement, int sign)
{
    /* On an array this works in place, so it changes what the name is a view of. */
    const struct binding *earlier = map_get(&outliner->scope->latest, text_at(outliner, statement.first));
    if ((earlier && earlier->viewed) || map_get(&outliner->scope->parameters, text_at(outliner, statement.first)))
        note_mutation(outliner, statement.first, false);
    bind_targets(outliner, range_of(outliner, statement.first, sign), BINDING_ASSIGNMENT, statement,
                 earlier ? earlier->viewed : NULL);
}

static void outline_assignment(const struct outliner *outliner, struct token_range statement)
{
    int augmented = outline_find(statement, TOKEN_AUGMENTED), equals = outline_find(statement, '=');
    int colon = outline_find(range_of(outliner, statement.first, equals), ':');
    outline_effects(outliner, statement, augmented == statement.end && equals == statement.end);
    if (augmented < equals) {
        outline_augmented(outliner, statement, augmented);
        return;
    }
    if (colon < equals && colon == statement.first + 1) {
        PUSH(outliner->arena, outliner->scope->annotated, text_at(outliner, statement.first));
        PUSH(outliner->arena, outliner->scope->annotations, range_of(outliner, colon + 1, equals));
    }
    for (int start = statement.first; equals < statement.end;) {
        int end = start == statement.first ? colon : equals;
        int next = outline_find(range_of(outliner, equals + 1, statement.end), '=');
        bind_targets(outliner, range_of(outliner, start, end), BINDING_ASSIGNMENT, statement,
                     viewed_name(outliner, range_of(outliner, equals + 1, next)));
        start = equals + 1;
        equals = next;
    }
}

static void outline_line(const struct outliner *outliner, struct token_range line)
{
    while (line.first < line.end) {
        struct token_range statement = range_of(outliner, line.first, outline_find(line, ';'));
        int kind = kind_at(outliner, statement.first);
        if (kind == TOKEN_IMPORT || kind == TOKEN_FROM) {
            outline_import(outliner, statement);
        } else if (kind == TOKEN_GLOBAL || kind == TOKEN_NONLOCAL) {
            for (int i = statement.first + 1; i < statement.end && outliner->scope->parent; i += 2)
                map_put(outliner->arena, &outliner->scope->declared_outer, text_at(outliner, i), "");
        } else if (kind == TOKEN_RETURN) {
            outline_effects(outliner, statement, false);
            add_binding(outliner, BINDING_ASSIGNMENT, "return", statement);
        } else if (kind != TOKEN_DEL) {
            outline_assignment(outliner, statement);
        }
        line.first = statement.end + 1;
    }
}

static const struct guard *guard_new(const struct outliner *outliner, int kind, struct token_range condition,
                                     const struct guard *outer)
{
    return arena_copy(outliner->arena, &(struct guard){kind, condition, outer}, sizeof(struct guard));
}

static struct scope *outline_definition(const struct outliner *outliner, struct token_range header, int end)
{
    struct scope *scope = NEW(outliner->arena, struct scope);
    scope->kind = kind_at(outliner, header.first) == TOKEN_DEF ? SCOPE_FUNCTION : SCOPE_CLASS;
    scope->name = text_at(outliner, header.first + 1);
    scope->parent = outliner->scope;
    scope->header = header;
    struct binding *binding =
        add_binding(outliner, BINDING_DEFINITION, scope->name, range_of(outliner, header.first, end));
    binding->scope = scope;
    scope->definition = binding;
    for (int i = header.first + 3; scope->kind == SCOPE_FUNCTION && i < header.end; i++) {
        i += kind_at(outliner, i) == '*' || kind_at(outliner, i) == TOKEN_POWER;
        if (kind_at(outliner, i) == TOKEN_NAME)
            map_put(outliner->arena, &scope->parameters, text_at(outliner, i), "");
        i = outline_find(range_of(outliner, i, header.end), ',');
    }
    return scope;
}

/* The guard for the block under a header. `otherwise` carries, from clause to clause, the guard of a later else. */
static const struct guard *outline_clause(const struct outliner *outliner, struct token_range header,
                                          const struct guard **otherwise)
{
    int kind = kind_at(outliner, header.first);
    struct token_range rest = range_of(outliner, header.first + 1, header.end);
    if (kind == TOKEN_ELSE)
        return *otherwise;
    const struct guard *outer = kind == TOKEN_ELIF ? *otherwise : outliner->guard;
    outline_effects(outliner, rest, false);
    *otherwise = outliner->guard;
    if (kind == TOKEN_IF || kind == TOKEN_ELIF) {
        *otherwise = guard_new(outliner, GUARD_UNLESS, rest, outer);
        return guard_new(outliner, GUARD_IF, rest, outer);
    }
    if (kind == TOKEN_FOR) {
        int in = outline_find(rest, TOKEN_IN);
        bind_targets(outliner, range_of(outliner, rest.first, in), BINDING_OPAQUE, header,
                     viewed_name(outliner, range_of(outliner, in + 1, rest.end)));
    }
    for (int i = rest.first; i + 1 < rest.end; i++)
        if (kind_at(outliner, i) == TOKEN_AS)
            add_binding(outliner, BINDING_OPAQUE, text_at(outliner, i + 1), header);
    if (kind == TOKEN_FOR || kind == TOKEN_WHILE) {
        *otherwise = guard_new(outliner, GUARD_UNKNOWN, header, outer);
        return guard_new(outliner, GUARD_LOOP, header, outer);
    }
    if (kind == TOKEN_TRY || kind == TOKEN_WITH || kind == TOKEN_FINALLY)
        return outer;
    return guard_new(outliner, kind == TOKEN_EXCEPT ? GUARD_HANDLER : GUARD_UNKNOWN, header, outer);
}

static bool opens_block(int kind)
{
    return kind == TOKEN_IF || kind == TOKEN_ELIF || kind == TOKEN_ELSE || kind == TOKEN_FOR || kind == TOKEN_WHILE ||
           kind == TOKEN_TRY || kind == TOKEN_EXCEPT || kind == TOKEN_FINALLY || kind == TOKEN_WITH ||
           kind == TOKEN_DEF || kind == TOKEN_CLASS;
}

static void outline_block(const struct outliner *outliner, int at, int block_end)
{
    const struct guard *otherwise = outliner->guard;
    struct scope pending = {0}; /* holds the decorators of the next definition */
    while (at < block_end && outliner->depth <= DEEPEST_BLOCK) {
        int kind = kind_at(outliner, at);
        if (kind == TOKEN_ASYNC || kind == TOKEN_INDENT || kind == TOKEN_DEDENT) {
            at++;
            continue;
        }
        int line_end = at, end = token_skip_statement(outliner->tokens, at);
        while (kind_at(outliner, line_end) != TOKEN_NEWLINE)
            line_end++;
        struct token_range line = range_of(outliner, at, line_end);
        struct outliner inner = *outliner;
        inner.depth++;
        if (kind == '@') {
            PUSH(outliner->arena, pending.decorators, range_of(outliner, at + 1, line_end));
            outliner->scope->has_overloads |= token_is_word(outliner->tokens, outline_find(line, '(') - 1, "overload");
        } else if (opens_block(kind) || kind_at(outliner, line_end - (line_end > at)) == ':') {
            struct token_range header = range_of(outliner, at, outline_find(line, ':'));
            if ((kind == TOKEN_DEF || kind == TOKEN_CLASS) && kind_at(outliner, at + 1) == TOKEN_NAME) {
                inner.scope = outline_definition(outliner, header, end);
                inner.scope->decorators = pending.decorators;
                inner.guard = NULL;
            } else {
                inner.guard = outline_clause(outliner, header, &otherwise);
            }
            outline_line(&inner, range_of(outliner, header.end + 1, line_end));
        } else {
            outline_line(outliner, line);
        }
        if (kind != '@')
            pending = (struct scope){0};
        outline_block(&inner, line_end + 1, end);
        at = end;
    }
}

struct scope *outline_file(struct arena *arena, const struct tokens *tokens)
{
    struct outliner outliner = {.arena = arena, .tokens = tokens, .scope = NEW(arena, struct scope)};
    outliner.scope->header = (struct token_range){tokens, 0, 0};
    outline_block(&outliner, 0, tokens->list.count - 1);
    return outliner.scope;
}
