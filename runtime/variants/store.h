/* A family's artifacts in the disk cache, so that a later process need not run krn's compiler. One entry holds its
 * latest guesses and winners. As with the whole cache, whatever goes wrong is a miss. */
#ifndef KRN_RUNTIME_VARIANTS_STORE_H
#define KRN_RUNTIME_VARIANTS_STORE_H

#include "codegen/bundle/bundle.h"

struct family;

/* What the entry held when it was first read. Zeroed, it has not been. */
struct store {
    bool is_open;
    char *bytes;
    struct arena arena;
    struct stored_variants variants; /* the newest first; only those whose imports are still as they were */
};

/* Reads the entry, unless that has been done. Returns any of its artifacts, or NULL if there is none. */
const struct artifact *store_open(struct store *store, const struct family *family);

/* These take completed facts, and give NULL where no artifact fits them. */
const struct artifact *store_find_guess(const struct store *store, const int64_t *facts, bool is_general);
const struct artifact *store_find_winner(const struct store *store, const int64_t *facts, uint64_t size_class);

/* Adds to the entry as it is now, which another process may have changed. It is safe from any thread. */
void store_write(const struct family *family, const struct artifact *artifact, bool has_won, uint64_t size_class);

void store_close(struct store *store);

#endif
