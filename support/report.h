/* Source positions, and the diagnostics that one compilation gathers. */
#ifndef KRN_SUPPORT_REPORT_H
#define KRN_SUPPORT_REPORT_H

#include "support/error.h"

struct origin {
    const char *file;
    int line;
};

/* UTF-8 with plain newlines, and a NUL after it. */
struct source {
    const char *path;
    const char *text;
    int length;
    bool is_prelude;              /* part of krn, so diagnostics point at the user's call instead */
    const struct origin *origins; /* by line, for generated text */
    int origin_count;
};

void source_read_origins(struct arena *arena, struct source *source);

/* Zeroed, it is no position. */
struct position {
    const struct source *source;
    int line;
    int offset, length; /* in bytes */
};

/* The file and the line to show to the user. */
struct origin position_origin(struct position position);

struct place position_place(struct arena *arena, struct position position);

/* The source text at a position, on one line and shortened to suit a message. */
const char *position_quote(struct arena *arena, struct position position);

struct report_item {
    krn_status status; /* KRN_OK for a note */
    struct position position;
    const char *message, *hint;
};

struct report {
    struct arena *arena;
    LIST(struct report_item) items;
};

/* Returns false, and adds nothing, if the same has been said of that position. The hint may be NULL. */
bool report_add(struct report *report, krn_status status, struct position position, const char *hint,
                const char *message);
void report_error(struct report *report, struct position position, const char *hint, const char *format, ...)
    PRINTF_LIKE(4, 5);
void report_note(struct report *report, struct position position, const char *format, ...) PRINTF_LIKE(3, 4);

/* Adds an error and leaves through the arena's escape, for a limit past which no work is worth doing. */
_Noreturn void report_fatal(struct report *report, struct position position, const char *hint, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* KRN_OK if there is no error. An unbound name counts only where nothing else is wrong. */
krn_status report_status(const struct report *report);

void report_deliver(const struct report *report, krn_error **error);

#endif
