/* What the files that turn values into text share: print.c, format_strings.c and format_specifiers.c.
 *
 * A formatted string is a VALUE_FORMAT, whose items are shown one after another. A number with a specifier is a
 * VALUE_FORMAT of None, the specifier and the number. No string of the user's starts with None. */
#ifndef KRN_IR_INFER_FORMAT_H
#define KRN_IR_INFER_FORMAT_H

#include "ir/infer/inference.h"

/* Python's [[fill]align][sign][#][0][width][.precision][type]. */
struct specifier {
    const char *fill;       /* one character, in UTF-8 */
    char align, sign, type; /* or 0 */
    bool alternate;
    int width, precision; /* the latter is -1 if there is none. For an integer it is the least count of digits */
};

/* Text, or a number. */
struct piece {
    const char *text;
    struct value *number;
    const char *specifier; /* or NULL */
};

struct pieces {
    LIST(struct piece) list;
    int numbers;
};

/* One way to print a piece, as the text of an EFFECT_PRINT and the operand that it takes, if any. */
struct spelling {
    struct expr *condition, *operand;
    const char *text;
};

/* The first whose condition holds is printed, and else the last. */
struct spellings {
    LIST(struct spelling) list;
};

/* ---- print.c ---- */

/* Appends the pieces of a value, each of whose numbers gets the specifier. False if it cannot be shown. */
bool pieces_add(struct inference *inference, struct pieces *pieces, struct value *value, const char *specifier);

/* Reports a value that pieces_add could not show. */
struct value *pieces_refuse(struct inference *inference, struct value *value, const char *name,
                            struct position position);

/* ---- format_specifiers.c ---- */

/* NULL, or what to write instead. */
const char *specifier_parse(struct arena *arena, const char *text, struct specifier *specifier);

/* The same, for whether it suits a number of this type. `is_percent` takes the rules of the % operator. */
const char *specifier_check(const struct specifier *specifier, krn_type type, bool is_percent);

const char *specifier_pad(struct arena *arena, const struct specifier *specifier, const char *string);

struct spellings piece_spellings(struct inference *inference, const struct piece *piece);

#endif
