#ifndef KRN_CLI_DISPLAY_PRINT_H
#define KRN_CLI_DISPLAY_PRINT_H

#include "cli/values/ndarray.h"

/* Prints "NAME = [...]" on standard output, as numpy.array2string does with its default options. */
void print_array(const char *name, const struct ndarray *array);

#endif
