#include "support/digest.h"

#include <string.h>

/* From the header alone, so that libkrn needs no other library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

void digest_add(struct digest *digest, const void *data, size_t size)
{
    XXH128_hash_t piece = XXH3_128bits(data, size);
    const uint64_t both[] = {digest->low, digest->high, piece.low64, piece.high64};
    XXH128_hash_t joined = XXH3_128bits(both, sizeof both);
    *digest = (struct digest){joined.low64, joined.high64};
}

void digest_add_text(struct digest *digest, const char *text)
{
    digest_add(digest, text ? text : "", text ? strlen(text) : 0);
}

void digest_add_optional(struct digest *digest, const char *text)
{
    digest_add(digest, text ? text : "", text ? strlen(text) + 1 : 0);
}

void digest_add_record(struct digest *digest, const struct record *record)
{
    const int64_t whole[] = {record ? (int64_t)record->size : 0, record ? record->field_count : -1};
    digest_add(digest, whole, sizeof whole);
    if (record && record->class_name)
        digest_add_text(digest, record->class_name);
    for (int i = 0; record && i < record->field_count; i++) {
        const struct record_field *field = &record->fields[i];
        const int64_t traits[] = {(int64_t)field->offset, field->type};
        digest_add_text(digest, field->name);
        digest_add(digest, traits, sizeof traits);
        digest_add(digest, field->shape, sizeof *field->shape * (size_t)field->rank);
        if (field->record)
            digest_add_record(digest, field->record);
    }
}
