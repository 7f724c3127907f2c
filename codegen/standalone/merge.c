#include "codegen/standalone/merge.h"

#include <ctype.h>

/* ---- Just enough of C's syntax ---- */

static bool is_word_character(char character)
{
    return (unsigned char)character < 0x80 && (isalnum((unsigned char)character) || character == '_');
}

static bool starts_name(const char *at)
{
    return is_word_character(*at) && !isdigit((unsigned char)*at);
}

/* A token is a word, a number, a string, a comment, or any other one character. */
static const char *token_end(const char *at)
{
    if (*at == '"') {
        for (at++; *at && *at != '"'; at++)
            at += *at == '\\' && at[1];
        return at + (*at != '\0');
    }
    if (at[0] == '/' && at[1] == '/')
        return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/"))
        return strstr(at + 2, "*/") + 2;
    const char *end = at + 1;
    while (is_word_character(*at) && is_word_character(*end))
        end++;
    return end;
}

static int nesting_change(const char *at)
{
    if (*at == '#')
        return text_after(at, "#if") ? 1 : text_after(at, "#endif") ? -1 : 0;
    return strchr("([{", *at) ? 1 : strchr(")]}", *at) ? -1 : 0;
}

/* Just past the first blank line outside all brackets and conditionals. */
static const char *definition_end(const char *at)
{
    for (int depth = 0; *at; at = token_end(at)) {
        if (!depth && at[0] == '\n' && at[1] == '\n')
            return at + 2;
        depth += nesting_change(at);
    }
    return at;
}

/* The macro, type, table or function that it defines, or NULL. */
static const char *defined_name(struct arena *arena, const char *definition)
{
    const char *name = NULL;
    bool after_attribute = false;
    int depth = 0;
    for (const char *at = definition, *end; *at; at = end) {
        end = *at == '#' && !text_after(at, "#define") ? at + strcspn(at, "\n") : token_end(at);
        if (!depth && starts_name(at)) {
            const char *word = arena_string(arena, at, (size_t)(end - at));
            if (text_equal(name, "define"))
                return word;
            after_attribute = text_after(word, "__") || text_equal(word, "alignas");
            name = after_attribute ? name : word;
        } else if (!depth && strchr("([{;=", *at) && !(*at == '(' && after_attribute) && !text_equal(name, "struct")) {
            break;
        } else if (*at != '#') {
            depth += nesting_change(at);
            after_attribute &= *at == ' ';
        }
    }
    return name && !text_in_words(name, "static_assert _Static_assert") ? name : NULL;
}

const char *merge_rename(struct arena *arena, const char *text, const struct const_map *names)
{
    struct text out = {.arena = arena}, word = {.arena = arena};
    for (const char *at = text, *end; *at; at = end) {
        end = token_end(at);
        bool is_member = at > text && (at[-1] == '.' || (at - 1 > text && at[-2] == '-' && at[-1] == '>'));
        const char *name = NULL;
        if (starts_name(at) && !is_member) {
            word.length = 0;
            text_append(&word, at, (size_t)(end - at));
            name = const_map_get(names, text_string(&word));
        }
        text_append(&out, name ? name : at, name ? strlen(name) : (size_t)(end - at));
    }
    return text_string(&out);
}

void merge_gather_words(struct arena *arena, struct const_map *words, const char *text)
{
    for (const char *at = text; *at; at = token_end(at))
        if (starts_name(at))
            const_map_put(arena, words, arena_string(arena, at, (size_t)(token_end(at) - at)), "");
}

/* ---- Names ---- */

/* The printer numbers a helper's second instance, and another kernel may meet the two in the other order. */
static const char *without_number(struct arena *arena, const char *name)
{
    const char *mark = strrchr(name, '_');
    bool is_numbered = mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")];
    return is_numbered ? arena_string(arena, name, (size_t)(mark - name)) : name;
}

static const char *claim(struct merger *merger, const char *wanted, const struct const_map *locals)
{
    const char *name = wanted, *stem = without_number(merger->arena, wanted);
    for (int number = 2; const_map_get(&merger->names, name) || const_map_get(locals, name); number++)
        name = arena_format(merger->arena, "%s%s%d", stem, stem[strlen(stem) - 1] == '_' ? "" : "_", number);
    const_map_put(merger->arena, &merger->names, name, "");
    return name;
}

const char *merge_claim(struct merger *merger, const char *wanted)
{
    return claim(merger, wanted, &(struct const_map){0});
}

/* A function of the prelude carries the lines of its first caller, so neither lines nor layout tell two apart. */
static const char *key_of(struct arena *arena, const char *name, const char *pattern)
{
    struct text key = {.arena = arena};
    text_add(&key, without_number(arena, name));
    for (const char *at = pattern, *end; *at; at = end) {
        bool is_place = text_after(at, "#line ") || text_after(at, "// line ");
        end = is_place ? at + strcspn(at, "\n") : token_end(at);
        if (!is_place && *at != ' ' && *at != '\n') {
            text_add(&key, starts_name(at) ? " " : "");
            text_append(&key, at, (size_t)(end - at));
        }
    }
    return text_string(&key);
}

/* No name is given that one of the `locals` would hide. */
static const char *define(struct merger *merger, const char *wanted, const char *pattern,
                          const struct const_map *locals)
{
    struct arena *arena = merger->arena;
    const char *key = key_of(arena, wanted, pattern);
    const char *name = const_map_get(&merger->known, key);
    /* Kernels that run at the same time must not share a function's static variables. */
    if (name && !const_map_get(locals, name) && !strstr(pattern, "    static "))
        return name;
    name = claim(merger, wanted, locals);
    const_map_put(arena, &merger->known, key, name);
    bool has_lines = text_after(pattern, "#line ");
    text_add(&merger->definitions, merger->is_in_users_file && !has_lines ? NO_USERS_LINE : "");
    merger->is_in_users_file = has_lines;
    for (const char *at = pattern; *at;) {
        size_t length = strcspn(at, OWN_NAME);
        text_append(&merger->definitions, at, length);
        text_add(&merger->definitions, at[length] ? name : "");
        at += length + (at[length] != '\0');
    }
    return name;
}

const char *merge_define(struct merger *merger, const char *wanted, const char *pattern)
{
    return define(merger, wanted, pattern, &(struct const_map){0});
}

struct const_map merge_definitions(struct merger *merger, const char *definitions, const char *user)
{
    struct arena *arena = merger->arena;
    struct const_map locals = {0}, names = {0};
    merge_gather_words(arena, &locals, definitions);
    merge_gather_words(arena, &locals, user);
    struct definition {
        const char *name, *text;
    };
    LIST(struct definition) all = {0};
    for (const char *at = definitions, *end; *at; at = end) {
        end = definition_end(at);
        const char *text = arena_string(arena, at, (size_t)(end - at)), *name = defined_name(arena, text);
        PUSH(arena, all, (struct definition){name, text});
        if (name)
            const_map_put(arena, &locals, name, NULL);
    }
    for (int i = 0; i < all.count; i++) {
        const char *name = all.items[i].name;
        if (name)
            const_map_put(arena, &names, name, OWN_NAME);
        const char *text = merge_rename(arena, all.items[i].text, &names);
        if (name) {
            const_map_put(arena, &names, name, define(merger, name, text, &locals));
        } else if (!const_map_get(&merger->known, text)) {
            const_map_put(arena, &merger->known, text, "");
            text_add(&merger->definitions, text);
        }
    }
    return names;
}
