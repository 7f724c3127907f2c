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

enum path_question {
    PATH_IS_FILE,
    PATH_IS_FOLDER,
    PATH_REAL, /* the path from the root, with no links or dots */
    PATH_CONTENTS
};

/* Where imports come from. The front end learns of files in no other way, so that what it learns can be recorded. */
struct source_loader {
    /* NULL if there is no such file, or after an error. */
    const struct source *(*load)(void *state, struct report *report, const char *path);

    /* NULL for no, or where the path does not exist. */
    const char *(*ask)(void *state, enum path_question question, const char *path);
    void *state;
};

#endif
