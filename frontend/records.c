/* The layouts of records: from NumPy's descriptions, from a class's fields, and those that stand for times. */
#include "frontend/frontend.h"

enum { DEEPEST_RECORD = 16, MOST_FIELDS = 1 << 12 /* with those of inner records */ };

struct layout_builder {
    struct record *record;
    bool is_aligned;
    size_t alignment;
};

static struct layout_builder layout_begin(struct arena *arena, int count, bool is_aligned)
{
    struct record *record = NEW(arena, struct record);
    record->fields = NEW_ARRAY(arena, struct record_field, count);
    return (struct layout_builder){record, is_aligned, 1};
}

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* A vector's components are its field's last axis. False if the field is too large, or has no fixed size. */
static bool layout_add(struct layout_builder *builder, const char *name, struct declared_type type)
{
    struct record *record = builder->record;
    struct record_field *field = &record->fields[record->field_count++];
    *field = (struct record_field){
        .name = name, .type = type.element, .record = type.record, .rank = type.rank + (type.width > 0)};
    if ((type.rank && !type.shape) || field->rank > KRN_MAX_RANK)
        return false;
    size_t size = field_element_size(field),
           alignment = type.record ? type.alignment : krn_type_size(type_part(type.element));
    for (int axis = 0; axis < field->rank; axis++) {
        field->shape[axis] = axis < type.rank ? type.shape[axis] : type.width;
        if (field->shape[axis] < 1 || field->shape[axis] > INT32_MAX / (int64_t)size)
            return false;
        size *= (size_t)field->shape[axis];
    }
    alignment = builder->is_aligned && alignment ? alignment : 1;
    field->offset = round_up(record->size, alignment);
    record->size = field->offset + size;
    builder->alignment = alignment > builder->alignment ? alignment : builder->alignment;
    return record->size <= INT32_MAX;
}

/* Records may share their inner ones, and so be far larger than the text that made them. */
static bool is_modest(const struct record *record, int depth, int *fields)
{
    bool fits = depth <= DEEPEST_RECORD && (*fields += record->field_count) <= MOST_FIELDS;
    for (int i = 0; fits && i < record->field_count; i++)
        fits = !record->fields[i].record || is_modest(record->fields[i].record, depth + 1, fields);
    return fits;
}

/* It has no element if the layout is of no use. */
static struct declared_type layout_end(const struct layout_builder *builder)
{
    struct record *record = builder->record;
    record->size = round_up(record->size, builder->alignment);
    if (!record->size || !is_modest(record, 1, &(int){0}))
        return (struct declared_type){0};
    return (struct declared_type){
        .element = KRN_RECORD, .record = record, .alignment = (unsigned char)builder->alignment};
}

struct declared_type record_of_class(struct frontend *frontend, const struct class_object *class)
{
    struct layout_builder builder = layout_begin(frontend->arena, class->fields.count, true);
    for (int i = 0; i < class->fields.count; i++) {
        const struct object *declared = class->field_types.items[i];
        struct declared_type type;
        if (!declared || !type_from_object(declared, &type) || (type.element == KRN_RECORD && !type.record) ||
            !layout_add(&builder, class->fields.items[i], type))
            return (struct declared_type){0};
    }
    builder.record->class = class;
    return layout_end(&builder);
}

struct declared_type record_of_time(struct arena *arena, const char *name)
{
    const char *unit = NULL;
    name += strspn(name, "<=|");
    bool is_date = (unit = text_after(name, "datetime64")) || (unit = text_after(name, "M8"));
    if (!is_date && !(unit = text_after(name, "timedelta64")) && !(unit = text_after(name, "m8")))
        return (struct declared_type){0};
    struct layout_builder builder = layout_begin(arena, 1, true);
    layout_add(&builder, arena_format(arena, "%s64%s", is_date ? "datetime" : "timedelta", unit),
               (struct declared_type){.element = KRN_INT64});
    return layout_end(&builder);
}

const char *record_time_name(const struct record *record)
{
    const struct record_field *field = record && record->field_count == 1 ? record->fields : NULL;
    if (!field || field->type != KRN_INT64 || field->rank || record->size != sizeof(int64_t))
        return NULL;
    const char *unit = text_after(field->name, "datetime64");
    unit = unit ? unit : text_after(field->name, "timedelta64");
    return unit && (!*unit || *unit == '[') ? field->name : NULL;
}

/* `shape` may be NULL. */
static bool add_described(struct arena *arena, struct layout_builder *builder, const struct object *name,
                          const struct object *format, const struct object *shape, int depth);

/* [("x", np.float32), ("v", np.float32, 3)] */
static struct declared_type from_list(struct arena *arena, const struct object *fields, bool is_aligned, int depth)
{
    struct layout_builder builder = layout_begin(arena, fields->tuple.count, is_aligned);
    for (int i = 0; i < fields->tuple.count; i++) {
        const struct object *item = fields->tuple.items[i];
        if (depth > DEEPEST_RECORD || item->kind != OBJECT_TUPLE || item->tuple.count < 2 ||
            !add_described(arena, &builder, item->tuple.items[0], item->tuple.items[1],
                           item->tuple.count > 2 ? item->tuple.items[2] : NULL, depth))
            return (struct declared_type){0};
    }
    return layout_end(&builder);
}

static bool add_described(struct arena *arena, struct layout_builder *builder, const struct object *name,
                          const struct object *format, const struct object *shape, int depth)
{
    struct declared_type type = {0};
    if (format->kind == OBJECT_TUPLE && !format->tuple.is_list && format->tuple.count == 2 && !shape)
        return add_described(arena, builder, name, format->tuple.items[0], format->tuple.items[1], depth);
    if (format->kind == OBJECT_TUPLE)
        type = from_list(arena, format, builder->is_aligned, depth + 1);
    else if (!type_from_object(format, &type) && format->kind == OBJECT_STRING)
        type = record_of_time(arena, format->text);
    if (name->kind != OBJECT_STRING || !type.element || type.rank || (type.element == KRN_RECORD && !type.record))
        return false;
    struct constant_array form = {0};
    if (shape && (shape->kind != OBJECT_TUPLE || shape->tuple.count) && !array_read_shape(&shape, 1, INT32_MAX, &form))
        return false;
    type.rank = form.rank;
    type.shape = form.shape;
    return layout_add(builder, name->text, type);
}

/* NULL unless the dictionary has the key, with a value of that kind. */
static const struct object *entry_of(const struct object *dictionary, const char *key, enum object_kind kind)
{
    for (int i = 0; i < dictionary->tuple.count; i += 2)
        if (dictionary->tuple.items[i]->kind == OBJECT_STRING && text_equal(dictionary->tuple.items[i]->text, key))
            return dictionary->tuple.items[i + 1]->kind == kind ? dictionary->tuple.items[i + 1] : NULL;
    return NULL;
}

static bool is_size(const struct object *object)
{
    return object_is_integer(object) && object->number.integer >= 0 && object->number.integer <= INT32_MAX;
}

/* {"names": [...], "formats": [...], "offsets": [...], "itemsize": 16} */
static struct declared_type from_dictionary(struct arena *arena, const struct object *given, bool is_aligned)
{
    const struct object *names = entry_of(given, "names", OBJECT_TUPLE),
                        *formats = entry_of(given, "formats", OBJECT_TUPLE),
                        *offsets = entry_of(given, "offsets", OBJECT_TUPLE),
                        *size = entry_of(given, "itemsize", OBJECT_NUMBER);
    int count = names ? names->tuple.count : 0;
    bool is_valid = names && formats && formats->tuple.count == count && (!offsets || offsets->tuple.count == count) &&
                    given->tuple.count == 2 * (2 + (offsets != NULL) + (size != NULL));
    struct layout_builder builder = layout_begin(arena, count, is_aligned);
    size_t end = 0;
    for (int i = 0; is_valid && i < count; i++) {
        is_valid = !offsets || is_size(offsets->tuple.items[i]);
        builder.record->size = offsets && is_valid ? (size_t)offsets->tuple.items[i]->number.integer : end;
        is_valid = is_valid && add_described(arena, &builder, names->tuple.items[i], formats->tuple.items[i], NULL, 1);
        end = builder.record->size > end ? builder.record->size : end;
    }
    if (!is_valid || (size && (!is_size(size) || (size_t)size->number.integer < end)))
        return (struct declared_type){0};
    builder.record->size = size ? (size_t)size->number.integer : end;
    return layout_end(&builder);
}

struct declared_type record_of_description(struct arena *arena, const struct object *description, bool is_aligned)
{
    return description->kind == OBJECT_TUPLE        ? from_list(arena, description, is_aligned, 1)
           : description->kind == OBJECT_DICTIONARY ? from_dictionary(arena, description, is_aligned)
           : description->kind == OBJECT_STRING     ? record_of_time(arena, description->text)
                                                    : (struct declared_type){0};
}
