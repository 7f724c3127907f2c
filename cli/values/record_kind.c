#include "cli/values/record_kind.h"

#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static const struct {
    const char *noun, *field_name;
    krn_type type;
} kinds[] = {[RECORD_PLAIN] = {"records", "", KRN_RECORD},
             [RECORD_DATE] = {"dates", "datetime64", KRN_INT64},
             [RECORD_DURATION] = {"durations", "timedelta64", KRN_INT64},
             [RECORD_BYTES] = {"strings", "<bytes>", KRN_UINT8},
             [RECORD_TEXT] = {"strings", "<str>", KRN_UINT32}};

bool time_unit_parse(const char *text, struct time_unit *unit)
{
    static const char *const endings[TIME_GENERIC] = {"Y]",  "M]",  "W]",  "D]",  "h]",  "m]", "s]",
                                                      "ms]", "us]", "ns]", "ps]", "fs]", "as]"};
    *unit = (struct time_unit){TIME_GENERIC, 1};
    if (*text != '[')
        return !*text;
    size_t digits = strspn(++text, "0123456789");
    if (digits)
        unit->multiple = strtoll(text, NULL, 10);
    unit->base = TIME_YEAR;
    while (unit->base < TIME_GENERIC && strcmp(text + digits, endings[unit->base]) != 0)
        unit->base++;
    return unit->base < TIME_GENERIC && unit->multiple > 0 && unit->multiple <= INT32_MAX;
}

static bool is_time(enum record_kind kind)
{
    return kind == RECORD_DATE || kind == RECORD_DURATION;
}

enum record_kind record_kind(const struct field *element)
{
    const struct field *only = element->field_count == 1 ? element->fields : NULL;
    if (!only || element->element_size != shape_count(&only->shape) * only->element_size)
        return RECORD_PLAIN;
    for (enum record_kind kind = RECORD_DATE; kind <= RECORD_TEXT; kind++) {
        size_t length = strlen(kinds[kind].field_name);
        struct time_unit unit;
        if (only->type == kinds[kind].type && only->shape.rank == !is_time(kind) &&
            strncmp(only->name, kinds[kind].field_name, length) == 0 &&
            (is_time(kind) ? time_unit_parse(only->name + length, &unit) : !only->name[length]))
            return kind;
    }
    return RECORD_PLAIN;
}

const char *record_unit_text(const struct field *element)
{
    return element->fields->name + strcspn(element->fields->name, "[");
}

const char *record_noun(const struct field *element)
{
    return kinds[record_kind(element)].noun;
}

void record_make(struct field *element, enum record_kind kind, const char *unit, size_t length)
{
    struct field *only = element->fields = allocate(1, sizeof *only);
    *only = (struct field){.name = format_text("%s%s", kinds[kind].field_name, is_time(kind) ? unit : ""),
                           .type = kinds[kind].type,
                           .shape = {!is_time(kind), {(int64_t)length}},
                           .element_size = krn_type_size(kinds[kind].type)};
    element->type = KRN_RECORD;
    element->field_count = 1;
    element->element_size = shape_count(&only->shape) * only->element_size;
}
