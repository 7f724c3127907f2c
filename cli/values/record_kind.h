/* NumPy's dates, durations and strings, which the library takes as records of one field with a special name. */
#ifndef KRN_CLI_VALUES_RECORD_KIND_H
#define KRN_CLI_VALUES_RECORD_KIND_H

#include "cli/values/ndarray.h"

enum record_kind { RECORD_PLAIN, RECORD_DATE, RECORD_DURATION, RECORD_BYTES, RECORD_TEXT };

/* From the longest. Each of those after the second is a thousandth of the one before. */
enum time_base { TIME_YEAR, TIME_MONTH, TIME_WEEK, TIME_DAY, TIME_HOUR, TIME_MINUTE, TIME_SECOND, TIME_GENERIC = 13 };

struct time_unit {
    enum time_base base;
    int64_t multiple;
};

/* Reads the whole of "[D]", "[25ms]" or "". */
bool time_unit_parse(const char *text, struct time_unit *unit);

/* RECORD_PLAIN for a number too. */
enum record_kind record_kind(const struct field *element);

/* What follows "datetime64" or "timedelta64", for an element of one of those. */
const char *record_unit_text(const struct field *element);

/* Such as "records" or "dates". */
const char *record_noun(const struct field *element);

/* Makes the element one of a kind that is not plain. `unit` is for a time, and `length` for a string. */
void record_make(struct field *element, enum record_kind kind, const char *unit, size_t length);

#endif
