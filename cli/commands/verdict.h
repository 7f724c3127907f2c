/* What `krn check` says of a kernel, as a line or as JSON. */
#ifndef KRN_CLI_COMMANDS_VERDICT_H
#define KRN_CLI_COMMANDS_VERDICT_H

#include "cli/display/json.h"
#include "cli/report.h"

/* The verdict on a kernel, or on the whole file if `kernel` is NULL. */
struct verdict {
    const char *kernel;
    int line;
    krn_error *error, *notes;
    char *own_fault;             /* that the command found, and not the library */
    bool is_mismatch, is_unsure; /* of its gradient */
};

/* Adds the verdict to the JSON list, or prints it if that is NULL. Frees it, and says whether it was good. */
bool verdict_deliver(struct verdict verdict, const char *file, json_t *list);

#endif
