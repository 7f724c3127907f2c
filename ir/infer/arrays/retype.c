/* An array's bytes as another type. Offsets count a memory's elements, so a memory that is viewed as a narrower type
 * must count in that one. That is a lesson. */
#include "ir/infer/arrays/arrays.h"

static const char *lesson_for(struct inference *inference, const char *key, int bytes)
{
    return arena_format(inference->arena, "unit %s %d", key, bytes);
}

krn_type memory_unit(struct inference *inference, const char *key, krn_type own)
{
    for (int bytes = 1; inference->lessons->learnt.count && bytes < type_size(own); bytes *= 2)
        if (lesson_is_learnt(inference, lesson_for(inference, key, bytes)))
            return type_integer(bytes, false);
    return own;
}

/* The last axis takes as many of the new elements as its bytes hold. */
static void resize_last_axis(struct inference *inference, struct value *view, int64_t from, int64_t to,
                             struct position position)
{
    struct arena *arena = inference->arena;
    int last = view->view.type.rank - 1, unit = type_size(view->view.memories[0]->type);
    struct value *extent = view->items[VIEW_SHAPE + last];
    struct expr *bytes = expr_binary(arena, OP_MULTIPLY, extent->expr, expr_int64(arena, from)),
                *size = expr_int64(arena, to);
    struct expr *has_gaps = expr_binary(
        arena, OP_AND, expr_binary(arena, OP_NOT_EQUAL, view_stride(view, last), expr_int64(arena, from / unit)),
        expr_binary(arena, OP_GREATER, extent->expr, expr_int64(arena, 1)));
    struct expr *is_ragged =
        from % to ? expr_cast(arena, KRN_BOOL, expr_binary(arena, OP_MODULO, bytes, size)) : expr_boolean(arena, false);
    /* Dynamic shared memory has whatever size the launch gives it. */
    if (view->view.memories[0]->space == SPACE_DYNAMIC_SHARED)
        is_ragged = expr_boolean(arena, false);
    infer_fault(inference, expr_binary(arena, OP_OR, has_gaps, is_ragged), position, "ValueError",
                "ValueError: to be viewed as a type of another size, the last axis must be contiguous, and hold a "
                "whole number of them",
                0, NULL);
    struct value *resized = value_scalar(inference, expr_binary(arena, OP_DIVIDE, bytes, size), false);
    resized->bound = value_bound(extent) > 0 ? saturate((wide_int)value_bound(extent) * from / to) : 0;
    view->items[VIEW_SHAPE + last] = resized;
    view->items[VIEW_SHAPE + last + 1 + last] = value_integer(inference, to / unit);
}

/* A device faults on a wide number at an odd address, or reads the wrong bytes. */
static void check_alignment(struct inference *inference, const struct value *view, int alignment,
                            struct position position)
{
    struct arena *arena = inference->arena;
    struct memory *memory = view->view.memories[0];
    struct expr *bits = view->items[VIEW_OFFSET]->expr;
    for (int axis = 0; axis < view->view.type.rank; axis++)
        bits = expr_binary(arena, OP_BIT_OR, bits,
                           expr_select(arena,
                                       expr_binary(arena, OP_GREATER, view_extent(view, axis), expr_int64(arena, 1)),
                                       view_stride(view, axis), expr_int64(arena, 0)));
    bits = expr_binary(arena, OP_MULTIPLY, bits, expr_int64(arena, type_size(memory->type)));
    memory->alignment = memory->argument < 0 && alignment > memory->alignment ? alignment : memory->alignment;
    if (memory->argument >= 0 && inference->kernel->request->target->language == LANGUAGE_CUDA)
        bits = expr_binary(arena, OP_ADD, bits,
                           expr_variable(arena, argument_address(inference, memory->argument, ARRAY_OFFSET)));
    infer_fault(
        inference, expr_cast(arena, KRN_BOOL, expr_binary(arena, OP_BIT_AND, bits, expr_int64(arena, alignment - 1))),
        position, "ValueError",
        arena_format(arena, "ValueError: the view's elements are not at multiples of %d bytes", alignment), 0, NULL);
}

static int alignment_of(struct declared_type type)
{
    if (!type.record)
        return type_size(type_part(type.element));
    int widest = 1;
    for (const struct record_field *field = type.record->fields; field < type.record->fields + type.record->field_count;
         field++) {
        int own = alignment_of((struct declared_type){.element = field->type, .record = field->record});
        widest = own > widest && (field->offset | type.record->size) % (size_t)own == 0 ? own : widest;
    }
    return widest;
}

struct value *view_retype(struct inference *inference, struct value *array, struct declared_type type,
                          struct position position)
{
    struct declared_type own = array->view.type;
    const struct memory *memory = array->view.memories[0];
    int64_t from = element_bytes(own), to = element_bytes(type);
    int needed = type.record && !record_time_name(type.record)
                     ? 1
                     : type_size(type_part(type.element == KRN_RECORD ? KRN_INT64 : type.element));
    if (array->view.memory_count > 1)
        return infer_fail(inference, position, "view each array before the paths meet",
                          "this is one of several arrays, which cannot be viewed as another type");
    if (from != to && !own.rank)
        return infer_fail(inference, position, NULL, "one %s cannot be viewed as %s, which has another size",
                          type_describe(inference->arena, own), type_describe(inference->arena, type));
    if (needed < type_size(memory->type))
        return !memory->data && lesson_learn(inference, lesson_for(inference, memory->key, needed))
                   ? value_error
                   : infer_fail(inference, position, "pass it to the kernel as an argument",
                                "a constant array cannot be viewed as a narrower type");
    struct value *view = value_with_items(inference, value_hold(inference, array, "at"));
    type.rank = own.rank;
    type.order = 'A';
    view->view.type = type;
    view->view.subscripts = NULL;
    view->weak = false;
    view->view.memories[0]->compound = NULL;
    if (from != to)
        resize_last_axis(inference, view, from, to, position);
    view->view.unaligned = array->view.odd_bits % (size_t)alignment_of(type) != 0 && !type.record;
    if (alignment_of(type) > alignment_of(own) && !view->view.unaligned)
        check_alignment(inference, view, alignment_of(type), position);
    return view;
}

struct value *view_of_first_bytes(struct inference *inference, struct value *array, krn_type element)
{
    const struct memory *memory = array->view.memories[0];
    if (type_size(element) < type_size(memory->type)) {
        lesson_learn(inference, lesson_for(inference, memory->key, type_size(element)));
        return value_error;
    }
    struct value *view = value_with_items(inference, array);
    view->view.type.element = element;
    view->view.type.order = 'A';
    return view;
}
