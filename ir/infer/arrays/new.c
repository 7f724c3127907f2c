/* New arrays, and copies. */
#include "ir/infer/arrays/arrays.h"

enum { LARGEST_NEW = 1 << 20 /* elements, which is more than any device gives a thread */ };

void array_begin_life(struct inference *inference, struct value *array, const struct activation *from)
{
    recursion_give_frames(inference, array);
    struct memory *memory = array->view.memories[0];
    size_t count = 0;
    memory->birth = ++inference->clock;
    for (; from; from = from->caller)
        for (const struct loop_context *loop = from->loop; loop && count < COUNT_OF(memory->call_loops);
             loop = loop->outer)
            if (!loop->continue_label)
                memory->call_loops[count++] = loop->break_label;
    copies_note_birth(inference, memory);
}

struct value *array_new(struct inference *inference, const char *name, struct declared_type element,
                        const struct shape *shape)
{
    int64_t room[KRN_MAX_RANK];
    element.rank = shape->rank;
    element.shape = NULL;
    for (int axis = 0; axis < shape->rank; axis++)
        room[axis] = value_bound(shape->extents[axis]);
    struct value *array = view_dense(inference, name ? name : "values", SPACE_PRIVATE, element, room);
    array_begin_life(inference, array, inference->activation);
    array->view.memories[0]->is_value = true;
    array->view.memories[0]->is_unnamed = !name;
    for (int axis = 0; axis < shape->rank; axis++)
        array->items[VIEW_SHAPE + axis] = shape->extents[axis];
    return array;
}

static bool has_only_types(const struct kernel *kernel)
{
    bool has = false;
    for (int i = 0; i < kernel->argument_count; i++)
        has |= kernel->given[i].is_sample && kernel->given[i].rank;
    return has;
}

bool shape_require(struct inference *inference, const struct shape *shape, struct position position)
{
    struct arena *arena = inference->arena;
    int64_t capacity = shape_capacity(shape);
    if ((capacity >= 0 && capacity <= LARGEST_NEW) ||
        (capacity < 0 && shape_fix(inference, shape, LONGEST_FIXED, EXTENT_NEEDED)))
        return capacity >= 0;
    const char *what = position_quote(arena, infer_users_position(inference, position));
    if (capacity > 0)
        infer_fail_at_call(inference, position, "pass an array with a row for each thread",
                           arena_format(arena, "'%s' has the shape %s, which is too large for a thread to keep", what,
                                        shape_describe(inference, shape)));
    else
        infer_fail_at_call(
            inference, position,
            has_only_types(inference->kernel)
                ? "size it by a constant, or by an extent that the type states, as in float32[:, 3]"
                : arena_format(arena,
                               "size it by a constant, or by an argument's extent of up "
                               "to %d; or write a loop over an array that is passed in",
                               LONGEST_FIXED),
            arena_format(
                arena,
                "'%s' needs an array of its own, but its size is too great, or is known only when the kernel runs",
                what));
    return false;
}

struct declared_type element_type_of(struct inference *inference, const struct value *element)
{
    struct declared_type type = {0};
    if (value_is_number(element) || element->kind == VALUE_VECTOR)
        type = (struct declared_type){.element = element->type,
                                      .width = element->kind == VALUE_VECTOR ? element->count : 0};
    else if (element->kind == VALUE_TIME)
        type = record_of_time(inference->arena, element->text);
    else if (element->kind == VALUE_ARRAY && !element->view.type.rank)
        type = element->view.type;
    else if (element->kind == VALUE_TUPLE && element->class && element->class->layout.element)
        type = class_as_type(element->class);
    return type;
}

/* What nested sequences amount to. */
struct contents {
    struct shape shape;
    struct value *element; /* a sample of the type that holds them all, or NULL if there are none */
    const char *fault;
};

static bool is_nesting(const struct value *value)
{
    return value->kind == VALUE_VECTOR ||
           (value->kind == VALUE_TUPLE && !(value->class && value->class->layout.element));
}

static void add_extent(struct inference *inference, struct contents *contents, int axis, struct value *extent)
{
    struct shape *shape = &contents->shape;
    if (axis == KRN_MAX_RANK)
        contents->fault = arena_format(inference->arena, "has more than %d axes", KRN_MAX_RANK);
    else if (axis == shape->rank && !contents->element)
        shape->extents[shape->rank++] = extent;
    else if (axis >= shape->rank || (value_is_constant(extent) && value_is_constant(shape->extents[axis]) &&
                                     !expr_equal(extent->expr, shape->extents[axis]->expr)))
        contents->fault = "has rows of different lengths";
    else if (value_is_constant(extent) || value_bound(shape->extents[axis]) < 0)
        shape->extents[axis] = extent;
}

static void add_element(struct inference *inference, struct contents *contents, int axis, struct value *element)
{
    struct value *both = contents->element ? value_unify(inference, contents->element, element) : element;
    if (axis != contents->shape.rank)
        contents->fault = "has rows of different lengths";
    else if (!element_type_of(inference, both).element)
        contents->fault = arena_format(inference->arena, "cannot hold %s%s", value_describe(inference, element),
                                       both != element ? " beside its other items" : "");
    contents->element = both;
}

static void measure(struct inference *inference, struct contents *contents, int axis, struct value *value)
{
    frontend_spend(inference->frontend, STEPS_FOR_A_NODE);
    if (is_nesting(value)) {
        add_extent(inference, contents, axis, value_integer(inference, value->count));
        for (int i = 0; i < value->count && !contents->fault; i++)
            measure(inference, contents, axis + 1, value->items[i]);
    } else if (value_has_axes(value)) {
        struct shape shape = array_shape(value);
        struct expr *corner[KRN_MAX_RANK];
        for (int own = 0; own < shape.rank && !contents->fault; own++) {
            add_extent(inference, contents, axis + own, shape.extents[own]);
            corner[own] = expr_int64(inference->arena, 0);
        }
        struct block *outer = inference->block;
        inference->block = &(struct block){0};
        if (!contents->fault)
            add_element(inference, contents, axis + shape.rank,
                        view_load(inference, array_at(inference, value, shape.rank, corner)));
        inference->block = outer;
    } else {
        add_element(inference, contents, axis, value);
    }
}

static struct value *make_copy(struct inference *inference, struct value *source, const struct declared_type *element,
                               bool keeps_weak, struct position position)
{
    struct contents contents = {0};
    if (source->kind == VALUE_RANGE &&
        (source = call_prelude(inference, "matrix_arange", 3, source->items, position)) == value_error)
        return source;
    measure(inference, &contents, 0, source);
    if (contents.fault)
        return infer_fail(inference, position, NULL, "the array of '%s' %s", position_quote(inference->arena, position),
                          contents.fault);
    if (!shape_require(inference, &contents.shape, position))
        return value_error;
    struct value *sample =
        contents.element ? contents.element : number_to_float(inference, value_integer(inference, 0));
    struct value *copy =
        array_new(inference, NULL, element ? *element : element_type_of(inference, sample), &contents.shape);
    copy->view.memories[0]->is_being_made = true;
    view_store(inference, copy, source, &(struct node){.position = position});
    copy->view.memories[0]->is_being_made = false;
    copy->view.memories[0]->is_filled = shape_constant_size(&contents.shape) >= 0;
    copy->weak = keeps_weak && sample->weak;
    return copy;
}

struct value *array_copy(struct inference *inference, struct value *source, const struct declared_type *element,
                         struct position position)
{
    return make_copy(inference, source, element, false, position);
}

struct value *array_from(struct inference *inference, struct value *value, struct position position)
{
    return is_nesting(value) ? make_copy(inference, value, NULL, true, position) : value;
}
