/* Messages on standard error, in the form that the library's diagnostics have. */
#ifndef KRN_CLI_REPORT_H
#define KRN_CLI_REPORT_H

#include <stdbool.h>

#include "krn.h"

enum exit_status { EXIT_OK = 0, EXIT_FAULT = 1, EXIT_USAGE = 2 };

/* Prints "PLACE: error: MESSAGE", where the place is a file, an operand or NULL. */
__attribute__((format(printf, 2, 3))) void report(const char *place, const char *format, ...);

/* Reports, and has the value false. */
#define FAIL(...) (report(__VA_ARGS__), false)

/* Prints the library's errors or notes. */
void report_diagnostics(const krn_error *error);
void report_text(const char *diagnostics);

/* Prints and frees the error, if there is one. Returns whether there was none. */
bool report_if_failed(krn_error *error);

/* Flushes standard output, and says whether all that was written to it arrived. */
bool flush_output(void);

#endif
