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
