/* Spells dates, durations and strings, as NumPy does within an array. */
#ifndef KRN_CLI_DISPLAY_WORDS_H
#define KRN_CLI_DISPLAY_WORDS_H

#include "cli/values/record_kind.h"

/* For an element whose record_kind is not plain; to be freed. */
char *word_of(const struct field *element, const unsigned char *data);

#endif
