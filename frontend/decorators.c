/* The decorators of Numba, Clyther and krn, in all the ways that they are called. */
#include "frontend/frontend.h"

static const struct {
    const char *paths;
    struct marks marks;
} decorators[] = {
    {"numba.cuda.jit numba.cuda.autojit", {.dialect = DIALECT_NUMBA, .is_kernel = true}},
    {"numba.jit numba.njit numba.autojit numba.extending.register_jitable "
     "numba.cuda.extending.register_jitable numba.core.extending.register_jitable",
     {.dialect = DIALECT_NUMBA}},
    {"numba.vectorize numba.cuda.vectorize", {.dialect = DIALECT_NUMBA, .is_vectorized = true}},
    {"krn.vectorize", {.dialect = DIALECT_KRN, .is_vectorized = true}},
    {"krn.kernel", {.dialect = DIALECT_KRN, .is_kernel = true}},
    {"clyther.kernel", {.dialect = DIALECT_CLYTHER, .is_kernel = true}},
    {"clyther.task", {.dialect = DIALECT_CLYTHER, .is_kernel = true, .is_task = true}},
    {"builtins.staticmethod", {.is_static = true}},
    {"builtins.classmethod", {.is_of_class = true}},
    {"builtins.property", {.is_property = true}},
    {"functools.lru_cache functools.cache clyther.cache clyther.developer", {0}},
};

static void add_signature(struct frontend *frontend, struct object *all, const struct object *given)
{
    given = frontend_unquote_type(frontend, given);
    if (given->kind == OBJECT_TUPLE || given->kind == OBJECT_TYPE) { /* the parameters' types alone */
        int count = given->kind == OBJECT_TYPE ? 1 : given->tuple.count;
        struct object *signature = object_tuple(frontend->arena, count + 1);
        signature->kind = OBJECT_SIGNATURE;
        for (int i = 0; i < count; i++)
            signature->tuple.items[i + 1] = given->kind == OBJECT_TYPE ? given : given->tuple.items[i];
        given = signature;
    }
    if (given->kind == OBJECT_SIGNATURE)
        all->tuple.items[all->tuple.count++] = given;
}

/* A signature that cannot be worked out is dropped, and the arguments' own types serve. */
static const struct object *read_signatures(struct frontend *frontend, const struct object *given)
{
    bool several = given->kind == OBJECT_TUPLE && given->tuple.count && given->tuple.items[0]->kind != OBJECT_TYPE &&
                   given->tuple.items[0]->kind != OBJECT_UNBOUND;
    int count = several ? given->tuple.count : 1;
    struct object *all = object_tuple(frontend->arena, count);
    all->tuple.count = 0;
    for (int i = 0; i < count; i++)
        add_signature(frontend, all, several ? given->tuple.items[i] : given);
    return all->tuple.count ? all : NULL;
}

static void read_options(struct frontend *frontend, struct marks *marks, const struct arguments *arguments)
{
    const struct object *option = arguments_get(arguments, -1, "target");
    if (option && option->kind == OBJECT_STRING && text_in_words(option->text, "cuda gpu"))
        marks->is_kernel = true;
    /* Only a program that was written for Numba names a target. */
    if (option && marks->is_vectorized)
        marks->dialect = DIALECT_NUMBA;
    option = arguments_get(arguments, marks->is_kernel && marks->dialect == DIALECT_NUMBA ? 1 : -1, "device");
    if (option && object_truth(option) > 0)
        marks->is_kernel = false;
    if ((option = arguments_get(arguments, -1, "fastmath")))
        marks->fast_math = object_truth(option) > 0;
    if ((option = arguments_get(arguments, -1, "lineinfo")))
        marks->lineinfo = object_truth(option) > 0;
    if (object_is_integer(option = arguments_get(arguments, -1, "max_registers")) && option->number.integer > 0)
        marks->max_registers = option->number.integer < 255 ? (int)option->number.integer : 255;
    option = arguments_get(arguments, 0, "func_or_sig");
    option = option ? option : arguments_get(arguments, -1, "argtypes");
    if (option && option->kind != OBJECT_FUNCTION)
        marks->signatures = read_signatures(frontend, option);
    marks->size = arguments_get(arguments, -1, "size");
    marks->block = arguments_get(arguments, -1, "block");
}

static const struct object *apply(struct frontend *frontend, const struct marks *added, const struct object *function)
{
    struct object *copy = arena_copy(frontend->arena, function, sizeof *function);
    struct marks *marks = &copy->function.marks;
    if (added->dialect) {
        marks->dialect = added->dialect;
        marks->is_kernel = added->is_kernel;
        marks->is_vectorized = added->is_vectorized;
        marks->is_task = added->is_task;
        marks->fast_math = added->fast_math;
        marks->lineinfo = added->lineinfo;
        marks->max_registers = added->max_registers;
        marks->signatures = added->signatures;
    }
    marks->is_static |= added->is_static;
    marks->is_of_class |= added->is_of_class;
    marks->is_property |= added->is_property;
    marks->size = added->size ? added->size : marks->size;
    marks->block = added->block ? added->block : marks->block;
    return copy;
}

const struct object *decorator_call(struct frontend *frontend, const struct object *callee,
                                    const struct arguments *arguments)
{
    const struct object *first = arguments_get(arguments, 0, NULL);
    bool decorates = first && first->kind == OBJECT_FUNCTION;
    if (callee->kind == OBJECT_DECORATOR)
        return decorates ? apply(frontend, &callee->decorator, first) : NULL;
    if (callee->kind != OBJECT_PATH)
        return NULL;
    struct marks marks = {0};
    if (text_in_words(callee->text, "clyther.global_work_size clyther.local_work_size functools.wraps")) {
        marks.size = strstr(callee->text, "global") ? first : NULL;
        marks.block = strstr(callee->text, "local") ? first : NULL;
    } else {
        size_t row = 0;
        while (row < COUNT_OF(decorators) && !text_in_words(callee->text, decorators[row].paths))
            row++;
        if (row == COUNT_OF(decorators))
            return NULL;
        marks = decorators[row].marks;
        read_options(frontend, &marks, arguments);
        marks.is_kernel &= !marks.is_vectorized;
        if (decorates)
            return apply(frontend, &marks, first);
    }
    struct object *decorator = object_new(frontend->arena, OBJECT_DECORATOR);
    decorator->decorator = marks;
    return decorator;
}
