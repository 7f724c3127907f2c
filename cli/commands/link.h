/* Turns the C of `krn build` into a shared library, with the system's C compiler. */
#ifndef KRN_CLI_COMMANDS_LINK_H
#define KRN_CLI_COMMANDS_LINK_H

#include <stddef.h>

/* The library's bytes, to be freed, or NULL after reporting why not. */
char *link_library(const char *source, size_t *size);

#endif
