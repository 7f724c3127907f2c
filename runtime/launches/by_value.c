#include "runtime/launches/by_value.h"

#include <string.h>

#include "runtime/arrays/record.h"
#include "support/text.h"

static void add_numbers(struct number_places *places, size_t offset, krn_type type, int64_t count)
{
    for (int64_t i = 0; i < count; i++, offset += (size_t)type_size(type))
        places->items[places->count++] = (struct number_place){(uint32_t)offset, type};
}

static void add_record(struct number_places *places, size_t start, const struct record *record)
{
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        int64_t count = field_element_count(field);
        size_t offset = start + field->offset;
        if (!field->record)
            add_numbers(places, offset, type_part(field->type), count * (1 + type_is_complex(field->type)));
        /* Nothing bounds an array of records that hold no numbers. */
        else if (record_number_count(field->record))
            for (int64_t i = 0; i < count; i++, offset += field->record->size)
                add_record(places, offset, field->record);
    }
}

void by_value_places(const struct argument *argument, struct number_places *places)
{
    places->count = 0;
    if (argument->record)
        add_record(places, 0, argument->record);
    else
        add_numbers(places, 0, argument->type, argument->width);
}

size_t by_value_size(const struct argument *argument)
{
    return argument->record ? argument->record->size : (size_t)argument->width * krn_type_size(argument->type);
}

static const char *data_of(const krn_arg *arg)
{
    return arg->kind == KRN_ARG_VECTOR ? arg->as.vector.data : arg->as.fields.data;
}

krn_arg by_value_number(const krn_arg *arg, struct number_place place)
{
    const char *data = data_of(arg) + place.offset;
    return type_is_whole(place.type) ? krn_integer(place.type, (int64_t)type_read_whole(place.type, data))
                                     : krn_floating(place.type, type_read_float(place.type, data), 0);
}

void by_value_fill_facts(const krn_arg *arg, const struct argument *argument, int64_t *facts)
{
    struct number_places places;
    by_value_places(argument, &places);
    /* A float's bits share their place with an integer. */
    for (int i = 0; i < places.count; i++)
        facts[i] = by_value_number(arg, places.items[i]).as.integer;
}

static bool same_fields(const struct record *left, const struct record *right)
{
    if (!left || !right)
        return left == right;
    bool is_same = left->field_count == right->field_count;
    for (int i = 0; is_same && i < left->field_count; i++) {
        const struct record_field *one = &left->fields[i], *other = &right->fields[i];
        is_same = text_equal(one->name, other->name) && one->rank == other->rank &&
                  memcmp(one->shape, other->shape, sizeof *one->shape * (size_t)one->rank) == 0 &&
                  type_is_complex(one->type) == type_is_complex(other->type) && same_fields(one->record, other->record);
    }
    return is_same;
}

bool by_value_same_form(const struct argument *one, const struct argument *other)
{
    return one->width == other->width && same_fields(one->record, other->record);
}

void by_value_keep(struct arena *arena, krn_arg *arg, const struct argument *argument)
{
    const void *data = arena_copy(arena, data_of(arg), by_value_size(argument));
    if (arg->kind == KRN_ARG_VECTOR) {
        arg->as.vector.data = data;
        return;
    }
    krn_record *record = NEW(arena, krn_record);
    record->layout = *argument->record;
    arg->as.fields.data = data;
    arg->as.fields.record = record;
}
