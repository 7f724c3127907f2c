/* What the command does with the times that the library takes under KRN_PROFILE. */
#ifndef KRN_CLI_COMMANDS_PROFILE_H
#define KRN_CLI_COMMANDS_PROFILE_H

#include "cli/files/output.h"
#include "krn.h"

/* Prints the table or saves the trace, if the environment asks for one, and reports any failure. It comes after the
 * results are out, and the trace may not replace one of those that were `saved`. */
bool profile_report(krn_device *device, const struct output *saved, size_t saved_count);

#endif
