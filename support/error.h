/* The krn_error that a caller receives. Every function here accepts a NULL `error`, as the public API does. */
#ifndef KRN_SUPPORT_ERROR_H
#define KRN_SUPPORT_ERROR_H

#include <stdbool.h>

#include "krn.h"
#include "support/arena.h"
#include "support/remedy.h"

/* A place in a file, with what a diagnostic needs to show it. Zeroed, it is no place. */
struct place {
    const char *file;
    int line, column;      /* from 1; columns count characters */
    const char *line_text; /* without its newline */
    int width;             /* characters to underline */
};

struct diagnostic {
    bool is_note;
    struct place place;
    const char *message;
    /* These may be NULL. */
    const char *hint;
    const char *remedy;    /* where the hint is not one that remedy_name knows */
    const char *exception; /* the class of a running kernel's failure */
    const char *excerpt;   /* error_add makes it from the place */
};

static inline bool error_pending(krn_error *const *error)
{
    return error && *error;
}

/* Adds a copy of the diagnostic, making the error, with this status, if there is none. Returns the error's status,
 * which is KRN_ERROR_MEMORY if the error could not be made. */
krn_status error_add(krn_error **error, krn_status status, const struct diagnostic *diagnostic);

/* The same for a message with no place and no hint. */
krn_status error_set(krn_error **error, krn_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same with a place and a hint, each of which may be NULL. */
krn_status error_at(krn_error **error, krn_status status, const struct place *place, const char *hint,
                    const char *format, ...) PRINTF_LIKE(5, 6);

/* The first diagnostic that is no note, or else the last. It lives as long as the error. */
const struct diagnostic *error_cause(const krn_error *error);

/* Allocates nothing. */
krn_status error_out_of_memory(krn_error **error);

#endif
