/* Spells numbers of one type to a common width, as NumPy does within an array. */
#ifndef KRN_CLI_DISPLAY_COLUMN_H
#define KRN_CLI_DISPLAY_COLUMN_H

#include <stdio.h>

#include "cli/values/number.h"

/* The layout of floats, or of one component of complex numbers. */
struct real_column {
    double least, greatest; /* among the magnitudes that are finite and not zero; 0 if there are none */
    int whole_width, fraction_width, exponent_width;
    int special_width; /* of nan and inf */
};

/* Starts zeroed but for the type. Every number is to pass through column_survey, then through column_measure, before
 * any is printed. */
struct column {
    krn_type type;
    int integer_width;
    struct real_column parts[2];
};

void column_survey(struct column *column, struct number number);
void column_measure(struct column *column, struct number number);
void column_print(const struct column *column, struct number number, FILE *file);

#endif
