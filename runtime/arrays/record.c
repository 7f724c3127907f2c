#include "runtime/arrays/record.h"

#include <stdlib.h>

#include "runtime/arrays/layout.h"
#include "runtime/failure.h"
#include "support/text.h"

krn_record *krn_record_new(size_t size, krn_error **error)
{
    if (error_pending(error))
        return NULL;
    if (size == 0 || size > INT32_MAX) {
        error_set(error, KRN_ERROR_ARGUMENT, "a record must have from 1 to %d bytes, not %zu", INT32_MAX, size);
        return NULL;
    }
    krn_record *record = calloc(1, sizeof *record);
    if (record)
        record->layout.size = size;
    else
        error_out_of_memory(error);
    return record;
}

static krn_status append_field(krn_record *record, const struct record_field *field, krn_error **error)
{
    jmp_buf escape;
    record->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    struct record *layout = &record->layout;
    if (layout->field_count == record->field_capacity)
        layout->fields =
            arena_grow(&record->arena, layout->fields, layout->field_count, &record->field_capacity, sizeof *field);
    layout->fields[layout->field_count] = *field;
    layout->fields[layout->field_count].name = arena_keep(&record->arena, field->name);
    layout->field_count++;
    return KRN_OK;
}

krn_status krn_record_add(krn_record *record, const char *name, size_t offset, krn_type type, int rank,
                          const int64_t *shape, krn_error **error)
{
    if (!failure_admits(record, "record", error) || !failure_admits(name, "field's name", error))
        return failure_refusal(error);
    if (!*name)
        return error_set(error, KRN_ERROR_ARGUMENT, "the field's name is empty");
    for (int i = 0; i < record->layout.field_count; i++)
        if (text_equal(record->layout.fields[i].name, name))
            return error_set(error, KRN_ERROR_ARGUMENT, "the record already has a field '%s'", name);
    if (!krn_type_size(type))
        return error_set(error, KRN_ERROR_ARGUMENT, "the field '%s' must have the type of a number", name);

    struct layout layout;
    krn_status status = layout_make(&layout, type_size(type), rank, shape, NULL, error);
    if (status != KRN_OK)
        return status;
    size_t size = record->layout.size, bytes = (size_t)layout_bytes(&layout);
    if (offset > size || bytes > size - offset)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the field '%s', of %zu bytes at offset %zu, does not fit in a record of %zu bytes", name,
                         bytes, offset, size);
    struct record_field field = {.name = name, .offset = offset, .type = type, .rank = rank};
    memcpy(field.shape, layout.shape, sizeof field.shape);
    return append_field(record, &field, error);
}

void krn_record_free(krn_record *record)
{
    if (record)
        arena_free(&record->arena);
    free(record);
}
