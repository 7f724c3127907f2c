/* What host code may do to a name other than bind it, judged from tokens. A doubt counts as a change, since a refusal
 * is better than a stale constant. */
#include "frontend/outliner.h"

enum { LONGEST_VIEW_CHAIN = 8, FARTHEST_BRACKET = 256 };

bool outline_is_compiled(const struct scope *scope)
{
    for (int i = 0; i < scope->decorators.count; i++) {
        struct token_range range = scope->decorators.items[i];
        int last = outline_find(range, '(') - 1;
        if (token_is_word(range.tokens, last, "kernel") || token_is_word(range.tokens, last, "njit") ||
            (token_is_word(range.tokens, last, "jit") && last > range.first + 1 &&
             token_is_word(range.tokens, last - 2, "cuda")))
            return true;
    }
    return false;
}

void outline_note_mutation(const struct outliner *outliner, int index, bool certain)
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
                map_put(outliner->arena, changes, name, outline_mutation_at(outliner, index, certain));
            scope->changes_an_argument |= !reshapes && map_get(&scope->parameters, name);
            if (map_get(&scope->latest, name) || map_get(&scope->parameters, name) || scope->is_compiled)
                break;
        }
        const struct binding *binding = outline_nearest(outliner->scope, name);
        name = binding ? binding->viewed : NULL;
    }
}

const char *outline_viewed_name(const struct outliner *outliner, struct token_range value)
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
        return callee->scope->changes_an_argument;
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

void outline_effects(const struct outliner *outliner, struct token_range range, bool result_unused)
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
            outline_bind(outliner, BINDING_OPAQUE, text_at(outliner, i), range);
        } else if (next == '[' || (next == '.' && token_is_word(outliner->tokens, i + 2, "forall"))) {
            note_launch(outliner, i);
        } else if (next == '.' && i + 3 < range.end && kind_at(outliner, i + 3) == '(' &&
                   text_in_words(text_at(outliner, i + 2), changing_methods)) {
            outline_note_mutation(outliner, i, true);
        } else if (argument) {
            int bracket =
                enclosing_bracket(outliner, i - FARTHEST_BRACKET > range.first ? i - FARTHEST_BRACKET : range.first, i);
            if ((before == '=' && token_is_word(outliner->tokens, i - 2, "out")) ||
                call_may_change(outliner, bracket, result_unused))
                outline_note_mutation(outliner, i, false);
        }
    }
}
