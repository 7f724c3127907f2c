/* 128-bit hashes, by xxHash. */
#ifndef KRN_SUPPORT_DIGEST_H
#define KRN_SUPPORT_DIGEST_H

#include <stddef.h>
#include <stdint.h>

#include "support/type.h"

/* Zeroed, it is that of nothing. */
struct digest {
    uint64_t low, high;
};

/* Where one piece ends and the next begins counts too. */
void digest_add(struct digest *digest, const void *data, size_t size);

/* NULL counts as "". */
void digest_add_text(struct digest *digest, const char *text);

/* These tell NULL from anything else. */
void digest_add_optional(struct digest *digest, const char *text);
void digest_add_record(struct digest *digest, const struct record *record);

/* For hashes that each launch computes, where a collision costs only speed. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t number)
{
    return ((hash << 29 | hash >> 35) ^ number) * 0x9E3779B97F4A7C15;
}

#endif
