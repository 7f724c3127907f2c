/* Structs and records: their fields' types, and copies. */
#include "ir/infer/arrays/arrays.h"
#include "ir/infer/objects/objects.h"

struct declared_type field_type(const struct class_object *class, int field)
{
    const struct object *declared = field < 0 || !class->field_types.items ? NULL : class->field_types.items[field];
    struct declared_type type = {0};
    if (declared && (declared->kind == OBJECT_TYPE || declared->kind == OBJECT_CLASS))
        type_from_object(declared, &type);
    return type;
}

static const char *field_misfit(struct inference *inference, const struct record_field *field,
                                struct declared_type type)
{
    bool fits = field->type == type.element && field->rank == type.rank + (type.width > 0);
    for (int axis = 0; fits && axis < field->rank; axis++)
        fits = axis < type.rank ? !type.shape || type.shape[axis] < 0 || type.shape[axis] == field->shape[axis]
                                : type.width == field->shape[axis];
    if (fits && field->record && type.class)
        return record_misfit(inference, field->record, type.class);
    struct declared_type own = {
        .element = field->type, .record = field->record, .rank = field->rank, .shape = field->shape};
    return fits && record_equal(field->record, type.record)
               ? NULL
               : arena_format(inference->arena, "its field '%s' is %s, not %s", field->name,
                              type_describe(inference->arena, own), type_describe(inference->arena, type));
}

const char *record_misfit(struct inference *inference, const struct record *record, const struct class_object *class)
{
    const char *misfit = NULL;
    for (int i = 0; i < class->fields.count && !misfit; i++) {
        const struct record_field *field = record_find_field(record, class->fields.items[i]);
        if (!field)
            return arena_format(inference->arena, "it has no field '%s'", class->fields.items[i]);
        misfit = field_type(class, i).element ? field_misfit(inference, field, field_type(class, i)) : NULL;
    }
    return misfit;
}

/* As a store to a record would: one number fills a vector or an array, and the field gets a copy of its own. */
static struct value *conform_to_fixed(struct inference *inference, struct declared_type type, struct value *value)
{
    if (type.shape && (value_has_items(value) || value_is_number(value))) {
        struct shape shape = {.rank = type.rank};
        for (int axis = 0; axis < type.rank; axis++)
            if (value_bound(shape.extents[axis] = value_integer(inference, type.shape[axis])) < 0)
                return value_conform(inference, value, type);
        struct value *array = array_new(inference, NULL, type, &shape);
        array->view.memories[0]->is_filled = true;
        view_store(inference, array, value, &(struct node){.position = inference->position});
        return array;
    }
    if (type.width && !type.rank &&
        (value->kind == VALUE_SCALAR || (value->kind == VALUE_VECTOR && value->count == type.width)))
        return call_type(inference, type,
                         &(struct call){.position = inference->position, .count = 1, .values = &value});
    if (type.element != KRN_RECORD || type.rank || record_time_name(type.record))
        return value_conform(inference, value, type);
    bool is_record = value->kind == VALUE_ARRAY && !value->view.type.rank && value->view.type.record;
    return struct_conform(inference, type.class ? type.class : record_class(inference, type.record, NULL),
                          is_record ? struct_copy(inference, value, inference->position) : value);
}

struct value *field_conform(struct inference *inference, const struct class_object *class, int field,
                            struct value *value)
{
    if (value == value_error || value_is_unset(value) || value_is_static(value, OBJECT_NONE))
        return value;
    struct declared_type type = field_type(class, field);
    return type.element ? conform_to_fixed(inference, type, value) : value;
}

struct value *struct_conform(struct inference *inference, const struct class_object *class, struct value *given)
{
    if (given->is_unnamed && class->frame)
        return struct_adopt(inference, class, given);
    if (given->kind != VALUE_TUPLE || (given->class && class_is_a(given->class, class)))
        return given->kind == VALUE_TUPLE || given == value_error ? given : NULL;
    if (given->count != class->fields.count || !class->fields.items)
        return NULL;
    struct value *tuple = value_new(inference, VALUE_TUPLE, given->count, NULL);
    tuple->class = class;
    for (int i = 0; i < tuple->count; i++) {
        int from = given->class ? class_field(given->class, class->fields.items[i]) : i;
        if (from < 0 || !(tuple->items[i] = field_conform(inference, class, i, given->items[from])))
            return NULL;
        if (tuple->items[i] == value_error)
            return value_error;
    }
    return object_make(inference, tuple);
}

static struct value *copy_part(struct inference *inference, struct value *part, struct position position)
{
    if (value_has_axes(part))
        return array_copy(inference, part, NULL, position);
    return part->kind == VALUE_TUPLE ? struct_copy(inference, part, position) : record_read(inference, part);
}

struct value *struct_copy(struct inference *inference, struct value *value, struct position position)
{
    struct value *tuple = value_with_items(inference, value);
    if (value->kind == VALUE_ARRAY) {
        const struct class_object *class = value->view.type.class;
        const struct record *record = value->view.type.record;
        bool is_unnamed = !class && !record_named_class(inference, record, NULL);
        if (!class || class->fields.count != record->field_count)
            class = element_class(inference, value->view.type);
        value = value_with_items(inference, value_hold(inference, value, "at"));
        value->view.type.class = class;
        tuple = value_new(inference, VALUE_TUPLE, class->fields.count, NULL);
        tuple->class = class;
        tuple->is_from_record = class->layout.record;
        tuple->is_unnamed = is_unnamed;
    }
    infer_descend(inference);
    for (int i = 0; i < tuple->count && tuple != value_error; i++) {
        /* NOLINTBEGIN(clang-analyzer-core.NullDereference): a record's class has as many fields as the tuple. */
        struct value *part = value->kind == VALUE_ARRAY
                                 ? view_load(inference, view_field(inference, value, tuple->class->fields.items[i]))
                                 : value->items[i];
        /* NOLINTEND(clang-analyzer-core.NullDereference) */
        tuple->items[i] = value->kind != VALUE_ARRAY ? copy_part(inference, part, position)
                          : value_has_axes(part)
                              ? array_copy(inference, part, NULL, position)
                              : record_read(inference, value_hold(inference, part, tuple->class->fields.items[i]));
        tuple = tuple->items[i] == value_error ? value_error : tuple;
    }
    inference->depth--;
    return tuple == value_error || (!tuple->class && !tuple->is_list) ? tuple : object_make(inference, tuple);
}

struct value *record_read(struct inference *inference, struct value *value)
{
    bool is_record = value->kind == VALUE_ARRAY && !value->view.type.rank && value->view.type.record;
    return is_record ? struct_copy(inference, value, inference->position) : value;
}

struct value *value_unset(struct inference *inference)
{
    return value_static(inference, object_new(inference->arena, OBJECT_UNBOUND));
}
