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
    layout->fields[layout->field_count].record = record_copy(&record->arena, field->record);
    layout->field_count++;
    return KRN_OK;
}

static krn_status check_name(const krn_record *record, const char *name, krn_error **error)
{
    if (!failure_admits(record, "record", error) || !failure_admits(name, "field's name", error))
        return failure_refusal(error);
    if (!*name)
        return error_set(error, KRN_ERROR_ARGUMENT, "the field's name is empty");
    for (int i = 0; i < record->layout.field_count; i++)
        if (text_equal(record->layout.fields[i].name, name))
            return error_set(error, KRN_ERROR_ARGUMENT, "the record already has a field '%s'", name);
    return KRN_OK;
}

static krn_status add_field(krn_record *record, struct record_field field, const int64_t *shape, krn_error **error)
{
    struct layout layout;
    krn_status status = layout_make(&layout, (int64_t)field_element_size(&field), field.rank, shape, NULL, error);
    if (status != KRN_OK)
        return status;
    size_t size = record->layout.size, bytes = (size_t)layout_bytes(&layout);
    if (field.offset > size || bytes > size - field.offset)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the field '%s', of %zu bytes at offset %zu, does not fit in a record of %zu bytes",
                         field.name, bytes, field.offset, size);
    memcpy(field.shape, layout.shape, sizeof field.shape);
    return append_field(record, &field, error);
}

krn_status krn_record_add(krn_record *record, const char *name, size_t offset, krn_type type, int rank,
                          const int64_t *shape, krn_error **error)
{
    krn_status status = check_name(record, name, error);
    if (status != KRN_OK)
        return status;
    if (!krn_type_size(type))
        return error_at(error, KRN_ERROR_ARGUMENT, NULL, type == KRN_RECORD ? "use krn_record_add_record" : NULL,
                        "the field '%s' must have the type of a number", name);
    return add_field(record, (struct record_field){.name = name, .offset = offset, .type = type, .rank = rank}, shape,
                     error);
}

krn_status krn_record_add_record(krn_record *record, const char *name, size_t offset, const krn_record *inner, int rank,
                                 const int64_t *shape, krn_error **error)
{
    krn_status status = check_name(record, name, error);
    if (status != KRN_OK)
        return status;
    if (!failure_admits(inner, "inner record", error))
        return failure_refusal(error);
    if (!inner->layout.field_count)
        return error_set(error, KRN_ERROR_ARGUMENT, "the field '%s' is a record that has no fields", name);
    int depth = inner->inner_depth + 1, fields = inner->layout.field_count + inner->inner_fields;
    if (depth >= RECORD_MOST_DEPTH)
        return error_set(error, KRN_ERROR_ARGUMENT, "with the field '%s', records would nest more than %d deep", name,
                         RECORD_MOST_DEPTH);
    if (record->layout.field_count + record->inner_fields + fields >= RECORD_MOST_FIELDS)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "with the field '%s', the record and those within it would have more than %d fields", name,
                         RECORD_MOST_FIELDS);
    struct record_field field = {
        .name = name, .offset = offset, .type = KRN_RECORD, .rank = rank, .record = &inner->layout};
    status = add_field(record, field, shape, error);
    if (status == KRN_OK) {
        record->inner_depth = depth > record->inner_depth ? depth : record->inner_depth;
        record->inner_fields += fields;
    }
    return status;
}

krn_status krn_record_set_class(krn_record *record, const char *name, krn_error **error)
{
    if (!failure_admits(record, "record", error) || !failure_admits(name, "class's name", error))
        return failure_refusal(error);
    jmp_buf escape;
    record->arena.escape = &escape;
    if (setjmp(escape))
        return error_out_of_memory(error);
    record->layout.class_name = arena_keep(&record->arena, name);
    return KRN_OK;
}

void krn_record_free(krn_record *record)
{
    if (record)
        arena_free(&record->arena);
    free(record);
}
