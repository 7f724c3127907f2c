/* Loads and stores through views. */
#include "ir/infer/inference.h"

void infer_fault(struct inference *inference, struct expr *condition, struct position position, const char *exception,
                 const char *message, int count, struct expr *const *values)
{
    struct arena *arena = inference->arena;
    if (expr_is_value(condition, 0))
        return;
    struct expr **operands = NEW_ARRAY(arena, struct expr *, 3 + count);
    for (int i = 0; i < 3 + count; i++)
        operands[i] = i < 3 ? expr_thread(arena, THREAD_GLOBAL, i) : expr_cast(arena, KRN_INT64, values[i - 3]);
    position = inference->activation->is_prelude ? inference->position : position;
    /* The text of an array operation's kernel is not the user's. */
    position = position.source && position.source->is_prelude ? (struct position){0} : position;
    /* Finding its column will take a pass over its line. */
    if (position.source) {
        const char *text = position.source->text, *start = memrchr(text, '\n', (size_t)position.offset);
        frontend_spend(inference->frontend, (int64_t)strcspn(start ? start + 1 : text, "\n") / STEPS_FOR_A_NODE);
    }
    struct block *body = &block_if(arena, inference->block, inference->position, condition)->body;
    struct stmt *fault = block_effect(arena, body, position, EFFECT_FAULT, 3 + count, operands);
    fault->text = message;
    fault->exception = exception;
    block_add(arena, body, STMT_RETURN, position, 0, NULL);
}

static struct expr *is_memory(struct arena *arena, const struct value *place, int index)
{
    if (index == place->view.memory_count - 1)
        return expr_boolean(arena, true);
    return expr_binary(arena, OP_EQUAL, place->items[VIEW_WHICH]->expr,
                       expr_int64(arena, place->view.memories[index]->id));
}

struct block *view_branch(struct inference *inference, const struct value *place, int index, struct block **rest)
{
    if (!index)
        *rest = inference->block;
    if (index == place->view.memory_count - 1)
        return *rest;
    struct stmt *branch =
        block_if(inference->arena, *rest, inference->position, is_memory(inference->arena, place, index));
    *rest = &branch->otherwise;
    return &branch->body;
}

/* A vector's or a complex number's part, or a packed field's byte. */
static struct value *part_of(struct inference *inference, const struct value *place, krn_type type, int index)
{
    struct value *part =
        view_part(inference, place, (struct declared_type){.element = type}, (int64_t)index * type_size(type));
    part->view.unaligned &= type_size(type) > 1;
    return part;
}

static int part_count(const struct value *place)
{
    return type_is_complex(place->view.type.element) ? 2 : place->view.type.width;
}

static struct expr *load_real(struct inference *inference, const struct value *place)
{
    struct arena *arena = inference->arena;
    krn_type type = place->view.type.element, bits = type_integer(type_size(type), false);
    struct expr *loaded = NULL;
    if (place->view.unaligned) {
        loaded = expr_integer(arena, KRN_UINT64, 0);
        for (int i = 0; i < type_size(type); i++) {
            struct expr *byte =
                expr_cast(arena, KRN_UINT64, load_real(inference, part_of(inference, place, KRN_UINT8, i)));
            loaded =
                expr_binary(arena, OP_BIT_OR, loaded,
                            expr_binary(arena, OP_SHIFT_LEFT, byte, expr_integer(arena, KRN_UINT64, 8 * (wide_int)i)));
        }
        return expr_bitcast(arena, type, expr_cast(arena, bits, loaded));
    }
    for (int i = place->view.memory_count - 1; i >= 0; i--) {
        struct expr *one = expr_load(arena, place->view.memories[i], type, 0, place->items[VIEW_OFFSET]->expr);
        loaded = expr_select(arena, is_memory(arena, place, i), one, loaded);
    }
    return loaded;
}

struct value *view_load(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_ARRAY || value->view.type.rank || value->view.type.record)
        return value;
    if (!part_count(value))
        return value_scalar(
            inference, load_real(inference, value->view.unaligned ? value_hold(inference, value, "at") : value), false);
    krn_type type = value->view.type.element;
    struct value *whole =
        value_new(inference, type_is_complex(type) ? VALUE_COMPLEX : VALUE_VECTOR, part_count(value), NULL);
    whole->type = type;
    value = value_hold(inference, value, "at");
    for (int i = 0; i < whole->count; i++)
        whole->items[i] = view_load(inference, part_of(inference, value, type_part(type), i));
    return whole;
}

static void store_real(struct inference *inference, struct value *place, struct expr *value)
{
    struct arena *arena = inference->arena;
    if (place->view.unaligned || place->view.memory_count > 1) {
        place = value_hold(inference, place, "at");
        value = infer_hold(inference, value, "stored");
    }
    for (int i = 0; place->view.unaligned && i < type_size(value->type); i++) {
        struct expr *bits =
            expr_cast(arena, KRN_UINT64, expr_bitcast(arena, type_integer(type_size(value->type), false), value));
        struct expr *byte = expr_binary(arena, OP_SHIFT_RIGHT, bits, expr_integer(arena, KRN_UINT64, 8 * (wide_int)i));
        store_real(inference, part_of(inference, place, KRN_UINT8, i), expr_cast(arena, KRN_UINT8, byte));
    }
    struct block *rest;
    for (int i = 0; !place->view.unaligned && i < place->view.memory_count; i++)
        block_store(arena, view_branch(inference, place, i, &rest), inference->position, place->view.memories[i],
                    place->items[VIEW_OFFSET]->expr, value);
}

static const char *target_name(struct inference *inference, const struct node *target)
{
    while (target->kind == NODE_SUBSCRIPT)
        target = node_child(target, 0);
    return infer_quote(inference, target);
}

static bool shares_memory(const struct value *one, const struct value *other)
{
    for (int i = 0; other->kind == VALUE_ARRAY && i < one->view.memory_count; i++)
        for (int j = 0; j < other->view.memory_count; j++)
            if (one->view.memories[i] == other->view.memories[j])
                return true;
    return false;
}

/* a[:] = x, a[:] = (x, y, z) or a[:] = b, along the first axis. */
static void store_each(struct inference *inference, struct value *place, struct value *value, const struct node *target)
{
    struct arena *arena = inference->arena;
    struct expr *extent = view_extent(place, 0), *zero = expr_int64(arena, 0), *one = expr_int64(arena, 1);
    bool paired =
        value->kind == VALUE_TUPLE || (value->kind == VALUE_ARRAY && value->view.type.rank >= place->view.type.rank);
    struct expr *length = paired ? sequence_length(inference, value) : extent;
    if (!expr_equal(length, extent))
        infer_fault(inference, expr_binary(arena, OP_NOT_EQUAL, length, extent), target->position, "ValueError",
                    "ValueError: \1 values cannot be stored in \1 elements", 2, (struct expr *[]){length, extent});
    for (int i = 0; value->kind == VALUE_TUPLE && i < value->count; i++)
        view_store(inference, view_row(inference, place, expr_int64(arena, i)), value->items[i], target);
    if (value->kind == VALUE_TUPLE)
        return;
    struct variable *counter = ir_variable(inference->kernel, "element", KRN_INT64, VARIABLE_COUNTER);
    struct expr *index = expr_variable(arena, counter);
    if (paired && shares_memory(place, value)) {
        /* As memmove does, it starts at the end where the destination lies ahead of the source. */
        struct expr *stride = view_stride(place, 0),
                    *gap = expr_binary(arena, OP_SUBTRACT, place->items[VIEW_OFFSET]->expr,
                                       value->items[VIEW_OFFSET]->expr);
        if (!expr_equal(stride, view_stride(value, 0)))
            infer_fault(inference, expr_binary(arena, OP_NOT_EQUAL, stride, view_stride(value, 0)), target->position,
                        "ValueError",
                        "ValueError: views of one array with different strides cannot be copied in a kernel", 0, NULL);
        struct expr *ahead = expr_binary(arena, OP_EQUAL, expr_binary(arena, OP_GREATER, gap, zero),
                                         expr_binary(arena, OP_GREATER, stride, zero));
        index =
            expr_select(arena, infer_hold(inference, ahead, "backward"),
                        expr_address(arena, OP_SUBTRACT, expr_address(arena, OP_SUBTRACT, extent, one), index), index);
    }
    struct block *outer = inference->block;
    inference->block = &block_range(arena, outer, inference->position, counter, zero, extent, one)->body;
    view_store(inference, view_row(inference, place, index),
               paired ? view_load(inference, view_row(inference, value, index)) : value, target);
    inference->block = outer;
}

static bool store_record(struct inference *inference, struct value *place, struct value *value,
                         const struct node *target)
{
    const struct record *record = place->view.type.record;
    bool is_record =
        value->kind == VALUE_ARRAY && !value->view.type.rank && record_equal(record, value->view.type.record);
    if (!is_record && (value->kind != VALUE_TUPLE || value->count != record->field_count))
        return false;
    for (int i = 0; i < record->field_count; i++) {
        const char *name = record->fields[i].name;
        view_store(inference, view_field(inference, place, name),
                   is_record ? view_load(inference, view_field(inference, value, name)) : value->items[i], target);
    }
    return true;
}

static bool store_element(struct inference *inference, struct value *place, struct value *value,
                          const struct node *target)
{
    struct declared_type type = place->view.type;
    if (type.record)
        return store_record(inference, place, value, target);
    if (type_is_complex(type.element) && value_is_number(value))
        value = number_cast(inference, value, type.element, false);
    if (!part_count(place)) {
        if (value->kind == VALUE_SCALAR)
            store_real(inference, place, number_cast(inference, value, type.element, false)->expr);
        return value->kind == VALUE_SCALAR;
    }
    bool has_parts =
        type.width ? value->kind == VALUE_VECTOR || value->kind == VALUE_TUPLE : value->kind == VALUE_COMPLEX;
    if (has_parts ? value->count != part_count(place) : value->kind != VALUE_SCALAR)
        return false;
    for (int i = 0; i < part_count(place); i++)
        view_store(inference, part_of(inference, place, type_part(type.element), i),
                   has_parts ? value->items[i] : value, target);
    return true;
}

void view_store(struct inference *inference, struct value *place, struct value *value, const struct node *target)
{
    struct declared_type type = place->view.type;
    for (int i = 0; i < place->view.memory_count; i++)
        if (place->view.memories[i]->data) {
            infer_fail(inference, target->position, "pass it to the kernel as an argument",
                       "'%s' is a constant array, so a kernel cannot store to it", target_name(inference, target));
            return;
        }
    if (value == value_error)
        return;
    PUSH(inference->arena, inference->stores, place->view.subscripts);
    /* A first store must not change what a second one stores, or where. */
    if (type.rank || type.record || part_count(place)) {
        value = value->count ? value_spill(inference, value, "stored", test_loads, NULL)
                             : value_hold(inference, value, "stored");
        place = value_hold(inference, place, "at");
    }
    if (type.rank && (value->kind != VALUE_ARRAY || value->view.type.rank <= type.rank)) {
        if (value->kind == VALUE_VECTOR && !type.width)
            value = value_new(inference, VALUE_TUPLE, value->count, value->items);
        store_each(inference, place, value, target);
    } else if (type.rank || !store_element(inference, place, value, target)) {
        const char *hint = value->kind == VALUE_COMPLEX ? "store its .real or its abs()"
                           : value->kind == VALUE_ARRAY ? "give it an index for each axis"
                                                        : NULL;
        infer_fail(inference, target->position, hint, "%s cannot be stored in '%s', which holds %s",
                   value_describe(inference, value), target_name(inference, target),
                   type_describe(inference->arena, type));
    }
}
