/* Finds a builtin's row and matches its arguments. Adding a builtin means adding a row to one of the tables, and a
 * sentence to builtin_sentences.c. */
#include "ir/infer/arrays/arrays.h"

enum { MOST_PARAMETERS = 6 };

const struct builtin *const builtin_tables[] = {thread_builtins,
                                                python_builtins,
                                                number_builtins,
                                                block_builtins,
                                                random_builtins,
                                                atomic_builtins,
                                                bfloat_builtins,
                                                format_builtins,
                                                array_builtins,
                                                matrix_builtins,
                                                list_builtins,
                                                class_builtins,
                                                time_builtins,
                                                partial_builtins,
                                                overload_builtins,
                                                derivative_builtins,
                                                NULL};

const char builtin_libraries[] =
    "math cmath numpy numba operator clyther opencl krn krn.atomic krn.warp numba.cuda numba.cuda.atomic "
    "numba.cuda.shared numba.cuda.local numba.cuda.const numba.cuda.random numba.cuda.libdevice numba.cuda.fp16 "
    "numba.cuda.cg numba.cuda.cg.grid numba.cuda.threadIdx numba.cuda.blockIdx numba.cuda.blockDim "
    "numpy.linalg functools copy numba.cuda.gridDim numba.cuda.bf16 krn.block " BLOCK_TOOLS;

static const char *last_part(const char *path)
{
    return strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
}

const struct builtin *builtin_row(const char *path)
{
    char library[48] = {0};
    const char *name = last_part(path);
    memcpy(library, path, (size_t)(name - path) < sizeof library ? (size_t)(name - path) : 0);
    for (size_t i = 0; builtin_tables[i]; i++)
        for (const struct builtin *row = builtin_tables[i]; row->names; row++)
            if (text_in_words(name, row->names) && text_in_words(library, row->libraries))
                return row;
    return NULL;
}

bool builtin_exists(const char *path)
{
    return builtin_row(path) || math_exists(path) || text_in_words(path, builtin_libraries) ||
           text_in_words(path, TYPE_FAMILIES);
}

void builtin_suggest(struct arena *arena, const char *prefix, struct suggestion *suggestion)
{
    if (text_in_words(prefix, "math. numpy. clyther."))
        math_suggest(arena, suggestion);
    for (size_t i = 0; builtin_tables[i]; i++)
        for (const struct builtin *row = builtin_tables[i]; row->names; row++)
            for (const char *at = row->names; *at && text_in_words(prefix, row->libraries); at += *at == ' ') {
                const char *name = arena_string(arena, at, strcspn(at, " "));
                suggestion_offer(suggestion, name);
                at += strlen(name);
            }
    static const char *const groups[] = {"threadIdx", "blockIdx", "blockDim", "gridDim", "atomic", "shared", "local"};
    for (size_t i = 0; i < COUNT_OF(groups) && text_equal(prefix, "numba.cuda."); i++)
        suggestion_offer(suggestion, groups[i]);
}

struct value *builtin_value(struct inference *inference, const char *path)
{
    const struct builtin *row = builtin_row(path);
    if (!row || row->parameters)
        return NULL;
    return row->handler(
        inference,
        &(struct call){.position = inference->position, .name = path, .builtin = row, .builtin_name = last_part(path)});
}

struct value *builtin_refuse(struct inference *inference, const struct call *call, int index, const char *wanted)
{
    const char *hint = value_has_axes(call->values[index]) ? "apply it to one element at a time" : NULL;
    return infer_fail(inference, call->position, hint, "'%s' takes %s, not %s", call->name, wanted,
                      value_describe(inference, call->values[index]));
}

static void refuse_extra(struct inference *inference, const struct call *call, int most)
{
    struct text names = {.arena = inference->arena};
    for (const char *at = call->builtin->parameters; *at; at++)
        text_append(&names, at, *at != '?');
    int hidden = text_after(call->path ? call->path : "", "method.") != NULL; /* a method's owner */
    const char *hint = most > hidden
                           ? arena_format(inference->arena, "its parameters are: %s",
                                          text_string(&names) + (hidden ? strcspn(text_string(&names), " ") + 1 : 0))
                           : NULL;
    for (int i = 0; call->names && i < call->count; i++)
        if (call->names[i] && !text_in_words(call->names[i], text_string(&names))) {
            infer_fail(inference, call->position, hint, "'%s' takes no '%s' in a kernel", call->name, call->names[i]);
            return;
        }
    if (call->count > most)
        infer_fail(inference, call->position, hint, "'%s' takes at most %d %s, but is given %d", call->name,
                   most - hidden, most - hidden == 1 ? "argument" : "arguments", call->count - hidden);
    else
        infer_fail(inference, call->position, hint, "'%s' is given an argument twice", call->name);
}

/* Puts the arguments in the order of the row's parameters. */
static bool order_arguments(struct inference *inference, struct call *call)
{
    struct value **ordered = NEW_ARRAY(inference->arena, struct value *, MOST_PARAMETERS);
    int count = 0, used = 0;
    for (const char *at = call->builtin->parameters; *at; count++) {
        const char *name = arena_string(inference->arena, at, strcspn(at, "? "));
        bool optional = at[strlen(name)] == '?';
        for (int i = 0; i < call->count; i++)
            if (call->names && call->names[i] ? text_equal(call->names[i], name) : i == count)
                ordered[count] = call->values[i];
        used += ordered[count] != NULL;
        if (!ordered[count] && !optional) {
            infer_fail(inference, call->position, NULL, "'%s' is missing the argument '%s'", call->name, name);
            return false;
        }
        at += strlen(name);
        at += strspn(at, "? ");
    }
    if (used < call->count)
        refuse_extra(inference, call, count);
    call->values = ordered;
    call->names = NULL;
    bool all_used = used == call->count;
    call->count = count;
    return all_used;
}

static struct value *call_row(struct inference *inference, const char *path, const struct call *call)
{
    struct call matched = *call;
    matched.path = path;
    matched.builtin = builtin_row(path);
    matched.builtin_name = last_part(path);
    if (!matched.builtin) {
        struct value *result = math_call(inference, path, &matched);
        if (result)
            return result;
        struct node whole = {.position = call->position};
        struct report_item item =
            explain_path(inference->frontend, path, call->node ? node_child(call->node, 0) : &whole);
        infer_report(inference, item.status, item.position, item.hint, item.message);
        return value_error;
    }
    bool takes_any = text_equal(matched.builtin->parameters, "*");
    if (takes_any && call->count && call->names && call->names[call->count - 1] &&
        !text_in_words(path, "builtins.print method.format functools.partial " OVERLOADED))
        return infer_fail(inference, call->position, NULL, "'%s' takes no '%s' in a kernel", call->name,
                          call->names[call->count - 1]);
    return takes_any || order_arguments(inference, &matched) ? matched.builtin->handler(inference, &matched)
                                                             : value_error;
}

bool builtin_order_arguments(struct inference *inference, const char *path, struct call *call)
{
    call->builtin = builtin_row(path);
    if (!call->builtin || text_equal(call->builtin->parameters, "*")) {
        infer_fail(inference, call->position, NULL, "'%s' takes no '%s' in a kernel", call->name,
                   call->names[call->count - 1]);
        return false;
    }
    if (!order_arguments(inference, call))
        return false;
    while (!call->values[call->count - 1])
        call->count--;
    return true;
}

bool builtin_is_operator(const char *path)
{
    const struct builtin *row = builtin_row(path);
    return row && row->handler == builtin_operator;
}

int builtin_ufunc_arity(const char *path)
{
    if (!text_after(path, "numpy.") || text_in_words(last_part(path), "divmod modf frexp"))
        return 0;
    const struct builtin *row = builtin_row(path);
    if (!row)
        return math_exists(path) ? builtin_math(last_part(path))->arity : 0;
    if (row->handler == builtin_on_sequences)
        return 0;
    return text_equal(row->parameters, "a b") ? 2 : text_equal(row->parameters, "x");
}

/* In Numba these keep the type of integer operands, as NumPy's do. */
static struct value *call_integer_ufunc(struct inference *inference, const char *path, const struct call *call)
{
    krn_type type = KRN_BOOL;
    for (int i = 0; i < call->count; i++)
        type = value_is_whole(call->values[i]) ? type_promote(type, call->values[i]->type) : KRN_FLOAT64;
    if (type_is_integer(type) && text_in_words(last_part(path), "floor ceil trunc"))
        return call->values[0];
    struct value *result = call_row(inference, path, call);
    bool wraps = type_is_integer(type) && value_is_whole(result) && result->type != KRN_BOOL;
    return wraps ? number_cast(inference, result, type, false) : result;
}

/* NumPy has these for complex numbers, where Python's operators and cmath do not. */
#define COMPLEX_UFUNCS "less less_equal greater greater_equal minimum maximum fmin fmax log2"

struct value *builtin_call(struct inference *inference, const char *path, struct call *call)
{
    struct value *mapped = elementwise_call(inference, path, call);
    if (mapped)
        return mapped;
    int arity = builtin_ufunc_arity(path);
    bool has_complex = arity && arity == call->count &&
                       (call->values[0]->kind == VALUE_COMPLEX || call->values[arity - 1]->kind == VALUE_COMPLEX);
    if (has_complex && text_in_words(last_part(path), COMPLEX_UFUNCS))
        return call_prelude(inference, arena_format(inference->arena, "complex_%s", last_part(path)), arity,
                            call->values, call->position);
    if (arity && arity == call->count && inference->dialect == DIALECT_NUMBA)
        return call_integer_ufunc(inference, path, call);
    return call_row(inference, path, call);
}
