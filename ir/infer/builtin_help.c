/* Names and parameters come from the tables that inference reads, so an editor knows a new builtin at once. */
#include "ir/infer/builtin_help.h"

#include "ir/infer/inference.h"

struct visitor {
    struct arena *arena;
    void (*visit)(void *state, const char *name);
    void *state;
};

/* Names that start with an underscore are for the preludes. */
static void visit_words(const struct visitor *visitor, const char *words)
{
    for (const char *at = words; *(at += strspn(at, " ")); at += strcspn(at, " "))
        if (*at != '_')
            visitor->visit(visitor->state, arena_string(visitor->arena, at, strcspn(at, " ")));
}

/* Those of the paths that lie directly in the library. */
static void visit_members(const struct visitor *visitor, const char *prefix, const char *paths)
{
    for (const char *at = paths; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        const char *name = text_after(at, prefix);
        if (name && name[strcspn(name, " .")] != '.')
            visit_words(visitor, arena_string(visitor->arena, name, strcspn(name, " ")));
    }
}

static void visit_math(const struct visitor *visitor, const char *prefix)
{
    static const char *const forms[] = {"", "h", "fast_", "native_", "half_"};
    const struct math_function *function;
    for (size_t i = 0; (function = math_at(i)); i++) {
        const char *names = arena_format(visitor->arena, "%s %s", function->names, function->cuda32);
        for (const char *at = names; *(at += strspn(at, " ")); at += strcspn(at, " "))
            for (size_t form = 0; form < COUNT_OF(forms); form++) {
                const char *path =
                    arena_format(visitor->arena, "%s%s%.*s", prefix, forms[form], (int)strcspn(at, " "), at);
                if (math_exists(path))
                    visitor->visit(visitor->state, path + strlen(prefix));
            }
    }
}

void builtin_each_name(struct arena *arena, const char *library, void (*visit)(void *state, const char *name),
                       void *state)
{
    const struct visitor visitor = {arena, visit, state};
    const char *prefix = arena_format(arena, "%s.", library);
    for (const struct builtin *const *table = builtin_tables; *table; table++)
        for (const struct builtin *row = *table; row->names; row++)
            if (text_in_words(prefix, row->libraries))
                visit_words(&visitor, row->names);
    if (!text_in_words(library, "builtins krn"))
        visit_math(&visitor, prefix);
    visit_members(&visitor, prefix, builtin_libraries);
    visit_members(&visitor, prefix, TYPE_FAMILIES " " DECORATORS " krn.math krn.cmath krn.np");
    visit_words(&visitor, "pi e tau inf nan newaxis M_PI M_E CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE bool_");
    for (int type = KRN_BOOL; type <= KRN_BFLOAT16; type++) {
        const char *name = krn_type_name((krn_type)type);
        visit_words(&visitor, arena_format(arena, "%s %sx2 %sx3 %sx4", name, name, name, name));
    }
}

static void read_parameters(struct arena *arena, struct builtin_help *help, const char *words, bool is_method)
{
    help->is_callable = true;
    for (const char *at = words; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        int length = (int)strcspn(at, " ?");
        if (*at == '*')
            PUSH(arena, help->parameters, "*values");
        else if (at != words || !is_method)
            PUSH(arena, help->parameters, arena_format(arena, "%.*s%s", length, at, at[length] == '?' ? "=..." : ""));
    }
}

struct builtin_help builtin_help(struct arena *arena, const char *path)
{
    static const char *const math_parameters[] = {"", "x", "x y", "x y z"};
    const char *name = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    const char *library = arena_string(arena, path, (size_t)(name - path));
    const struct builtin *row = builtin_row(path);
    const struct math_function *function = row ? NULL : math_of_path(path);
    struct builtin_help help = {.is_library = !row && text_in_words(path, builtin_libraries)};
    bool is_member = text_after(path, "method.");
    if (help.is_library)
        help.text = builtin_sentence("library.", name);
    else if (function)
        help.text = builtin_sentence("math.", function->opencl);
    else if (row || is_member || text_in_words(path, TYPE_FAMILIES " " DECORATORS))
        help.text = builtin_sentence(library, name);
    if (function || (row && row->parameters))
        read_parameters(arena, &help, row ? row->parameters : math_parameters[function->arity], is_member);
    else if (text_equal(path, "krn.kernel"))
        read_parameters(arena, &help, "size? block? fastmath? max_registers?", false);
    return help;
}
