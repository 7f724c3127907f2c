#include "frontend/outliner.h"

enum { DEEPEST_BLOCK = 100 }; /* as in CPython */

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

struct mutation *outline_mutation_at(const struct outliner *outliner, int index, bool certain)
{
    struct mutation mutation = {.position = token_position(outliner->tokens, index), .certain = certain};
    return arena_copy(outliner->arena, &mutation, sizeof mutation);
}

struct binding *outline_bind(const struct outliner *outliner, enum binding_kind kind, const char *name,
                             struct token_range statement)
{
    struct scope *scope = outliner->scope;
    struct binding *binding = NEW(outliner->arena, struct binding);
    *binding = (struct binding){.kind = kind, .name = name, .statement = statement, .guard = outliner->guard};
    bool is_outer = map_get(&scope->declared_outer, name);
    for (struct scope *outer = scope->parent; is_outer && outer; outer = outer->parent) {
        struct mutation *rebinding = outline_mutation_at(outliner, statement.first, true);
        rebinding->repeats = map_get(&outer->rebound, name);
        map_put(outliner->arena, &outer->rebound, name, rebinding);
    }
    /* What goes to an outer name is still listed here, where its text is evaluated, since it may be a kernel. Only a
     * definition can also be looked up here: other values are the kind that host code goes on changing. */
    binding->index = scope->bindings.count;
    PUSH(outliner->arena, scope->bindings, binding);
    if (!is_outer || kind == BINDING_DEFINITION) {
        binding->earlier = map_get(&scope->latest, name);
        map_put(outliner->arena, &scope->latest, name, binding);
    }
    return binding;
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
            outline_bind(outliner, kind, text_at(outliner, i), statement)->viewed = viewed;
            continue;
        }
        outline_note_mutation(outliner, i, true);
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
        struct binding *binding = outline_bind(outliner, BINDING_IMPORT, name, statement);
        binding->module = from ? from : path;
        binding->member = from ? path : NULL;
    }
}

static void outline_augmented(const struct outliner *outliner, struct token_range statement, int sign)
{
    /* On an array this works in place, so it changes what the name is a view of. */
    const struct binding *earlier = map_get(&outliner->scope->latest, text_at(outliner, statement.first));
    if ((earlier && earlier->viewed) || map_get(&outliner->scope->parameters, text_at(outliner, statement.first)))
        outline_note_mutation(outliner, statement.first, false);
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
                     outline_viewed_name(outliner, range_of(outliner, equals + 1, next)));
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
            outline_bind(outliner, BINDING_ASSIGNMENT, "return", statement);
        } else if (kind != TOKEN_DEL) {
            outline_assignment(outliner, statement);
        }
        line.first = statement.end + 1;
    }
}

static const struct guard *guard_new(const struct outliner *outliner, int kind, struct token_range condition,
                                     const struct guard *outer)
{
    return arena_copy(outliner->arena, &(struct guard){kind, condition, outer, guard_depth(outer) + 1},
                      sizeof(struct guard));
}

static struct scope *outline_definition(const struct outliner *outliner, struct token_range header, int end)
{
    struct scope *scope = NEW(outliner->arena, struct scope);
    scope->kind = kind_at(outliner, header.first) == TOKEN_DEF ? SCOPE_FUNCTION : SCOPE_CLASS;
    scope->name = text_at(outliner, header.first + 1);
    scope->parent = outliner->scope;
    scope->header = header;
    struct binding *binding =
        outline_bind(outliner, BINDING_DEFINITION, scope->name, range_of(outliner, header.first, end));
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
                     outline_viewed_name(outliner, range_of(outliner, in + 1, rest.end)));
    }
    for (int i = rest.first; i + 1 < rest.end; i++)
        if (kind_at(outliner, i) == TOKEN_AS)
            outline_bind(outliner, BINDING_OPAQUE, text_at(outliner, i + 1), header);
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
                inner.scope->is_compiled = outline_is_compiled(inner.scope);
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
