/* Files as people save them, turned into one form. */
#ifndef KRN_FRONTEND_SOURCE_H
#define KRN_FRONTEND_SOURCE_H

#include "frontend/limits.h"
#include "support/report.h"

/* Obeys a byte-order mark or a coding line, and makes every line end in one newline. NULL after an error. */
const struct source *source_decode(struct report *report, const char *path, const char *bytes, size_t length);

/* Text that needs no decoding. */
const struct source *source_from_text(struct arena *arena, const char *path, const char *text);

/* Text of krn's own, which diagnostics never point into. */
const struct source *source_from_prelude(struct arena *arena, const char *path, const char *text);

/* Where imports come from. */
struct source_loader {
    /* NULL if there is no such file, or after an error. */
    const struct source *(*load)(void *state, struct report *report, const char *path);
    void *state;
};

#endif
