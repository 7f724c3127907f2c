/* Checks one krn_arg, and puts it in the compiler's terms. */
#ifndef KRN_RUNTIME_LAUNCHES_ARGUMENT_H
#define KRN_RUNTIME_LAUNCHES_ARGUMENT_H

#include "runtime/arrays/array.h"
#include "runtime/launches/by_value.h"

/* Returns NULL, or what is wrong with the argument, to follow its name in a message. The description borrows from it.
 */
const char *argument_describe(const krn_arg *arg, struct argument *argument);

/* For a well formed argument: whether it is other than an integer that its type cannot hold. */
bool argument_is_in_range(const krn_arg *arg);

/* For an argument that is described as an array. */
struct layout argument_layout(const krn_arg *arg);

/* Gives the number the type of the old one. False if that would lose more than precision. */
bool argument_convert(krn_arg *value, const krn_arg *old);

#endif
