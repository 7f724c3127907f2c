/* Arrays that an operand describes: a list, or a rule such as zeros:4x4. Each function reports its own failure. */
#ifndef KRN_CLI_VALUES_GENERATE_H
#define KRN_CLI_VALUES_GENERATE_H

#include "cli/values/literal.h"
#include "cli/values/ndarray.h"

/* Whether a number that was typed is a value of the type. Unlike a file's, it may not lose a fraction. */
bool check_typed_number(struct number number, krn_type type, const char *place);

/* With a type of 0, the list gets the one that NumPy would give it. */
bool generate_from_list(const struct literal *list, krn_type type, struct ndarray *array, const char *place);

/* Whether the text begins with "zeros:", "ones:", "arange:" or "random:". */
bool generate_knows(const char *text);

/* Follows a rule such as "ones:4x4". Random values depend only on `seed`. Unless `with_data` is set, the array gets
 * just its type and shape. */
bool generate_from_rule(const char *text, krn_type type, const char *seed, bool with_data, struct ndarray *array,
                        const char *place);

/* SplitMix64. */
uint64_t next_random(uint64_t *state);

/* Reads decimal digits, and moves the cursor past them. False, with no report, if there are none or too many. */
bool scan_count(const char **cursor, uint64_t limit, uint64_t *count);

#endif
