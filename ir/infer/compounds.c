#include "ir/infer/compounds.h"

#include "ir/compound.h"
#include "ir/infer/objects/objects.h"

/* Nobody reads a larger one member by member. */
enum { MOST_NUMBERS = 64, MOST_FIELDS = 256 };

struct leaves {
    const struct value *items[MOST_NUMBERS]; /* by place */
    int count;
};

/* NULL for a value that is none. A struct keeps only those fields that are numbers or compounds. */
static const struct compound *compound_of_value(struct arena *arena, const struct value *value, struct leaves *leaves)
{
    if (value->kind == VALUE_SCALAR && leaves->count < MOST_NUMBERS) {
        leaves->items[leaves->count++] = value;
        return compound_number(arena, type_working(value->type));
    }
    if ((value->kind == VALUE_COMPLEX || value->kind == VALUE_VECTOR) && leaves->count + value->count <= MOST_NUMBERS) {
        for (int i = 0; i < value->count; i++)
            leaves->items[leaves->count++] = value->items[i];
        return value->kind == VALUE_COMPLEX ? compound_of_type(arena, value->type, 0)
                                            : compound_of_type(arena, type_working(value->type), value->count);
    }
    if (value->kind != VALUE_TUPLE || !value->class || value->count > MOST_NUMBERS)
        return NULL;
    struct member *members = NEW_ARRAY(arena, struct member, value->count);
    int count = 0;
    for (int i = 0; i < value->count; i++) {
        members[count].name = value->class->fields.items[i];
        members[count].compound = compound_of_value(arena, value->items[i], leaves);
        count += members[count].compound != NULL;
    }
    return compound_struct(arena, value->class->name, count, members, 0);
}

void compound_note_homes(struct inference *inference, const struct value *value, int slot, const char *name)
{
    struct arena *arena = inference->arena;
    struct leaves leaves = {0};
    const struct compound *compound = value->count ? compound_of_value(arena, value, &leaves) : NULL;
    if (!compound)
        return;
    /* A variable keeps its whole for as long as it keeps its type. The key is no name of a part. */
    struct map *known = &inference->activation->homes;
    const char *key = arena_format(arena, "%s.", name);
    struct whole *whole = slot < 0 ? NULL : map_get(known, key);
    if (!whole || !compound_equal(whole->compound, compound))
        whole = arena_copy(arena, &(struct whole){name, compound}, sizeof *whole);
    if (slot >= 0)
        map_put(arena, known, key, whole);
    /* A constant may have the home of another variable. */
    for (int place = 0; place < leaves.count; place++) {
        struct variable *home = leaves.items[place]->home;
        if (home && text_after(home->name, key)) {
            home->whole = whole;
            home->place = place;
        }
    }
}

void compound_note_temporaries(struct inference *inference, const struct value *value, int first, const char *name)
{
    struct leaves leaves = {0};
    struct whole whole = {name, compound_of_value(inference->arena, value, &leaves)};
    const struct whole *kept = whole.compound ? arena_copy(inference->arena, &whole, sizeof whole) : NULL;
    for (int place = 0; kept && place < leaves.count; place++) {
        const struct expr *number = leaves.items[place]->expr;
        if (number->kind == EXPR_VARIABLE && number->variable->id >= first) {
            number->variable->whole = kept;
            number->variable->place = place;
        }
    }
}

static const struct compound *compound_of_record(struct inference *inference, struct declared_type type)
{
    struct arena *arena = inference->arena;
    const struct record *record = type.record;
    if (record_time_name(record))
        return compound_number(arena, KRN_INT64);
    if (record->field_count > MOST_FIELDS)
        return NULL;
    const struct class_object *class = element_class(inference, type);
    struct member *members = NEW_ARRAY(arena, struct member, record->field_count);
    for (int i = 0; i < record->field_count; i++) {
        const struct record_field *field = &record->fields[i];
        struct declared_type inner = {.record = field->record, .class = field_type(class, i).class};
        int width = field_type(class, i).width;
        width = field->rank && type_is_real(field->type) && field->shape[field->rank - 1] == width ? width : 0;
        const struct compound *part =
            field->record ? compound_of_record(inference, inner) : compound_of_type(arena, field->type, width);
        for (int axis = field->rank - 1 - (width > 0); part && axis >= 0; axis--)
            part = compound_array(arena, part, field->shape[axis]);
        if (!part || !part->numbers)
            return NULL;
        members[i] = (struct member){field->name, part, (int64_t)field->offset};
    }
    return compound_struct(arena, class->name, record->field_count, members, (int64_t)record->size);
}

const struct compound *compound_of_element(struct inference *inference, struct declared_type type)
{
    if (type.record ? record_time_name(type.record) != NULL : !type.width && !type_is_complex(type.element))
        return NULL;
    if (type.record)
        return compound_of_record(inference, type);
    return type.width && !type_is_real(type.element) ? NULL
                                                     : compound_of_type(inference->arena, type.element, type.width);
}
