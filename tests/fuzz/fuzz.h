/* What the fuzz targets share. */
#ifndef KRN_TESTS_FUZZ_H
#define KRN_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "krn.h"

/* libFuzzer chooses this name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

/* On standard output, since the command's targets have their standard error closed. */
static inline void require(int holds, const char *claim, const char *detail)
{
    if (holds)
        return;
    printf("It is not so that %s.\n%s\n", claim, detail);
    fflush(stdout);
    abort();
}

/* Any refusal will do, unless it blames krn itself. Clears the error. */
static inline void accept_refusal(krn_error **error)
{
    require(krn_error_status(*error) != KRN_ERROR_INTERNAL, "a refusal blames the input", krn_error_message(*error));
    require(!*error || *krn_error_message(*error), "a refusal has a message", "");
    krn_error_free(*error);
    *error = NULL;
}

/* From malloc, with a NUL after it. */
static inline char *copy_input(const uint8_t *data, size_t size)
{
    char *copy = calloc(size + 1, 1);
    if (!copy)
        abort();
    return memcpy(copy, data, size);
}

#endif
