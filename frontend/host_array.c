/* Arrays whose elements only the running program knows. Constants are often made from their shape or type. */
#include "frontend/frontend.h"

const struct object *host_array_like(struct arena *arena, const struct object *unbound,
                                     const struct constant_array *form)
{
    struct object *array = arena_copy(arena, unbound, sizeof *unbound);
    array->kind = OBJECT_HOST_ARRAY;
    array->unbound.form = form;
    return array;
}

static bool read_extents(const struct object **items, int count, struct constant_array *form)
{
    if (!array_read_shape(items, count, INT64_MAX, form))
        return false;
    form->size = 1;
    for (int axis = 0; axis < form->rank; axis++)
        if (form->shape[axis] < 0 || __builtin_mul_overflow(form->size, form->shape[axis], &form->size))
            return false;
    return form->rank;
}

const struct object *host_array_call(struct arena *arena, const char *path, const struct arguments *arguments,
                                     struct position position)
{
    enum { SPREAD = -1, COPIED = -2, NOWHERE = -3 };
    static const struct {
        const char *paths, *shape_name;
        int shape, dtype; /* positions */
        krn_type type;
    } makers[] = {
        {"numpy.empty numpy.zeros numpy.ones numba.cuda.device_array numba.cuda.pinned_array", "shape", 0, 1,
         KRN_FLOAT64},
        {"numpy.random.random numpy.random.random_sample numpy.random.standard_normal", "size", 0, NOWHERE,
         KRN_FLOAT64},
        {"numpy.random.uniform numpy.random.normal", "size", 2, NOWHERE, KRN_FLOAT64},
        {"numpy.random.randint", "size", 2, 3, KRN_INT64},
        {"numpy.random.rand numpy.random.randn", NULL, SPREAD, NOWHERE, KRN_FLOAT64},
        {"numpy.arange", NULL, SPREAD, NOWHERE, KRN_INT64},
        {"numpy.array numpy.asarray numpy.ascontiguousarray numpy.astype numpy.empty_like numpy.zeros_like "
         "numpy.ones_like",
         NULL, COPIED, 1, TYPE_NONE},
        {"numpy.copy numba.cuda.to_device numba.cuda.device_array_like", NULL, COPIED, NOWHERE, TYPE_NONE},
    };
    size_t row = 0;
    while (row < COUNT_OF(makers) && !text_in_words(path, makers[row].paths))
        row++;
    int positional = 0;
    while (positional < arguments->count && !arguments->names[positional])
        positional++;
    if (row == COUNT_OF(makers) || !arguments->count || (text_equal(path, "numpy.arange") && positional != 1) ||
        (!makers[row].shape_name && arguments->count > positional + (arguments_get(arguments, -1, "dtype") != NULL)))
        return NULL;
    struct constant_array form = {.type = makers[row].type};
    const struct object *shape =
        makers[row].shape_name ? arguments_get(arguments, makers[row].shape, makers[row].shape_name) : NULL;
    if (makers[row].shape == COPIED && object_form(arguments->values[0]))
        form = *object_form(arguments->values[0]);
    else if (makers[row].shape == SPREAD ? !read_extents(arguments->values, positional, &form)
                                         : !shape || !read_extents(&shape, 1, &form))
        return NULL;
    const struct object *dtype = arguments_get(arguments, makers[row].dtype, "dtype");
    struct declared_type type = {.element = form.type, .record = form.record};
    if (dtype && (dtype->kind == OBJECT_CLASS || !type_from_object(dtype, &type)))
        return NULL;
    form.type = type.element;
    form.record = type.record;
    form.data = NULL;
    const struct object *unbound = object_unbound(
        arena, position, "only the running program knows the elements of '%s'", position_quote(arena, position));
    return host_array_like(arena, unbound, arena_copy(arena, &form, sizeof form));
}
