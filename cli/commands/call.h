/* What the commands share: a module and a kernel's arguments, made from the command line. */
#ifndef KRN_CLI_COMMANDS_CALL_H
#define KRN_CLI_COMMANDS_CALL_H

#include "cli/invocation.h"
#include "cli/values/value.h"

struct call {
    krn_options *options;
    krn_module *module;
    krn_device *device;
    struct value *values;
    krn_arg *args; /* filled by call_upload */
    size_t count;
};

/* Reads the flags and the operands' values, and reports any failure. The call is to be freed either way. */
bool call_parse(struct call *call, const struct invocation *invocation, enum value_use use);

/* Why a file could not be loaded: one of the two, for the caller to free. */
struct load_fault {
    krn_error *error;
    char *of_reading; /* a notebook or standard input, which the command reads itself */
};

bool call_load(struct call *call, const struct invocation *invocation, struct load_fault *fault);
bool call_load_or_report(struct call *call, const struct invocation *invocation);

/* Returns the library's error, or NULL. */
krn_error *call_open_device(struct call *call, const struct invocation *invocation);

/* Puts the arrays on a device, or in host memory if that is NULL, and reports any failure. */
bool call_upload(struct call *call, krn_device *device);

void call_free(struct call *call);

#endif
