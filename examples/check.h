/* How each example ends. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <stdbool.h>
#include <stdio.h>

#include <krn.h>

/* Reports the error or the verdict, and returns the exit status. */
static inline int conclude(krn_error *error, bool is_right)
{
    int status = error || !is_right;
    if (error)
        fputs(krn_error_message(error), stderr);
    else
        puts(is_right ? "The result is right." : "The result is wrong.");
    krn_error_free(error);
    return status;
}

#endif
