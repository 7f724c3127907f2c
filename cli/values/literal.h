/* Python literals, as in a VALUE on the command line and in the header of a .npy file. */
#ifndef KRN_CLI_VALUES_LITERAL_H
#define KRN_CLI_VALUES_LITERAL_H

#include "cli/values/number.h"

enum literal_kind { LITERAL_NUMBER, LITERAL_STRING, LITERAL_LIST, LITERAL_TUPLE, LITERAL_DICTIONARY };

struct literal {
    enum literal_kind kind;
    struct number number;
    char *string;
    struct literal *items; /* a dictionary's keys and values alternate */
    size_t count;
};

/* Parses all of the text. Returns NULL, or else the place where the text stops being a literal. The literal is to be
 * freed either way. */
const char *literal_parse(const char *text, struct literal *literal);

bool literal_is_sequence(const struct literal *literal);

void literal_free(struct literal *literal);

#endif
