/* Loads and stores through views. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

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

struct expr *view_is_in(struct arena *arena, const struct value *place, int index)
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
        block_if(inference->arena, *rest, inference->position, view_is_in(inference->arena, place, index));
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
        struct expr *one = expr_load(arena, place->view.memories[i], view_element_in(&place->view, i), 0,
                                     place->items[VIEW_OFFSET]->expr);
        one = expr_cast(arena, type, one);
        loaded = expr_select(arena, view_is_in(arena, place, i), one, loaded);
    }
    return loaded;
}

struct value *view_load(struct inference *inference, struct value *value)
{
    if (value->kind != VALUE_ARRAY || value->view.type.rank)
        return value;
    const char *time = record_time_name(value->view.type.record);
    if (value->view.type.record)
        return time ? time_new(inference, time, view_load(inference, view_field(inference, value, time))) : value;
    if (!part_count(value))
        return value_scalar(inference,
                            load_real(inference, value->view.unaligned ? value_hold(inference, value, "at") : value),
                            value->weak);
    krn_type type = value->view.type.element;
    struct value *whole =
        value_new(inference, type_is_complex(type) ? VALUE_COMPLEX : VALUE_VECTOR, part_count(value), NULL);
    whole->type = type;
    whole->weak = value->weak;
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
                    place->items[VIEW_OFFSET]->expr,
                    number_cast(inference, value_scalar(inference, value, false),
                                place->view.elements ? place->view.elements[i] : value->type, false)
                        ->expr);
}

static const char *target_name(struct inference *inference, const struct node *target)
{
    while (target->kind == NODE_SUBSCRIPT)
        target = node_child(target, 0);
    return infer_quote(inference, target);
}

/* NumPy's fixed strings are records of one field of characters. A longer text is cut, and a shorter one padded. */
static bool store_text(struct inference *inference, struct value *place, const char *text, const struct node *target)
{
    const struct record_field *field = place->view.type.record->fields;
    if (!text_in_words(field->name, "<bytes> <str>") || field->rank != 1)
        return false;
    struct value *characters = view_field(inference, place, field->name);
    for (int64_t i = 0; i < field->shape[0]; i++) {
        unsigned code = !*text ? 0 : field->type == KRN_UINT8 ? (unsigned char)*text++ : text_read_utf8(&text);
        frontend_spend(inference->frontend, STEPS_FOR_A_NODE);
        view_store(inference, view_row(inference, characters, expr_int64(inference->arena, i)),
                   value_integer(inference, code), target);
    }
    return true;
}

/* The item for a field: by its name where the struct has that name, and else by its place. */
static struct value *item_for(const struct value *tuple, const struct record *record, int field)
{
    bool has_names = tuple->class;
    for (int i = 0; has_names && i < record->field_count; i++)
        has_names = class_field(tuple->class, record->fields[i].name) >= 0;
    return tuple->items[has_names ? class_field(tuple->class, record->fields[field].name) : field];
}

static bool store_record(struct inference *inference, struct value *place, struct value *value,
                         const struct node *target)
{
    const struct record *record = place->view.type.record;
    const char *time = record_time_name(record);
    if (value_is_static(value, OBJECT_STRING))
        return store_text(inference, place, value->object->text, target);
    if (time && (!(value = time_convert(inference, value, time)) || !(value = value->items[0])))
        return false;
    bool is_record =
        value->kind == VALUE_ARRAY && !value->view.type.rank && record_equal(record, value->view.type.record);
    value = is_record ? value : record_read(inference, value);
    if (!is_record && !value_is_number(value) && (value->kind != VALUE_TUPLE || value->count != record->field_count))
        return false;
    infer_descend(inference);
    for (int i = 0; i < record->field_count; i++) {
        const char *name = record->fields[i].name;
        struct value *item = is_record                ? view_load(inference, view_field(inference, value, name))
                             : value_is_number(value) ? value
                                                      : item_for(value, record, i);
        if (value_is_unset(item))
            infer_fail(inference, target->position, "assign it in __init__", "the field '%s' has no value to store",
                       name);
        else
            view_store(inference, view_field(inference, place, name), item, target);
    }
    inference->depth--;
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
    struct value *items =
        type.width && value_has_axes(value) ? sequence_unpack(inference, value, type.width, target->position) : NULL;
    value = items ? items : value;
    bool has_parts =
        type.width ? value->kind == VALUE_VECTOR || value->kind == VALUE_TUPLE : value->kind == VALUE_COMPLEX;
    if (has_parts ? value->count != part_count(place) : value->kind != VALUE_SCALAR)
        return false;
    for (int i = 0; i < part_count(place); i++)
        view_store(inference, part_of(inference, place, type_part(type.element), i),
                   has_parts ? value->items[i] : value, target);
    return true;
}

void view_refuse_store(struct inference *inference, const struct value *place, const struct value *value,
                       const struct node *target)
{
    const struct record *record = place->view.type.record;
    const char *hint =
        value->kind == VALUE_COMPLEX && !record ? "store its .real or its abs()"
        : value->kind == VALUE_TIME && !record  ? "for its count, write int64(...)"
        : value->kind == VALUE_TUPLE && record
            ? arena_format(inference->arena, "give a value for each of its %d fields", record->field_count)
        : !value_has_axes(value) ? NULL
        : place->view.type.rank  ? "it has more axes than the place"
                                 : "give the array an index for each axis, or store it in a row or a slice";
    infer_fail(inference, target->position, hint, "%s cannot be stored in '%s', which holds %s",
               value_describe(inference, value), target_name(inference, target),
               type_describe(inference->arena, place->view.type));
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
    if (type.rank)
        array_assign(inference, place, value, target);
    else if (!store_element(inference, place, value, target))
        view_refuse_store(inference, place, value, target);
}
