/* Compiled kernels on disk. Nothing here can fail: whatever goes wrong is a miss. */
#ifndef KRN_RUNTIME_VARIANTS_CACHE_H
#define KRN_RUNTIME_VARIANTS_CACHE_H

#include "codegen/artifact.h"
#include "support/digest.h"

/* By KRN_CACHE. */
bool cache_is_on(void);

/* Whether the artifact's binary follows from its text alone, and the cache is not switched off. */
bool cache_takes(const struct artifact *artifact);

/* A key that holds all that the artifact gives a vendor's compiler. The caller adds the device and the compiler. */
struct digest cache_key(const struct artifact *artifact);

/* Adds a file's path, size and time. */
void cache_key_add_file(struct digest *key, const char *path);

/* From malloc, with a NUL after it, or NULL. */
char *cache_read(struct digest key, size_t *size);

void cache_write(struct digest key, const void *data, size_t size);

/* Checks an entry, and moves what it holds to its start. For cache_read, and for a fuzzer. */
bool cache_unpack(struct digest key, char *entry, size_t *size);

#endif
