/* Errors that several parts of the runtime report. */
#ifndef KRN_RUNTIME_FAILURE_H
#define KRN_RUNTIME_FAILURE_H

#include "runtime/backend.h"

/* Whether a public function may go on: no error is pending, and it was given the object `what`. */
bool failure_admits(const void *object, const char *what, krn_error **error);

/* The status for a call that failure_admits turned away. */
krn_status failure_refusal(krn_error *const *error);

/* Moves an error, if there is one, to the caller, who may not want it. Returns its status. */
krn_status failure_hand_over(krn_error *failure, krn_error **error);

/* The message of the first diagnostic that is no note. */
const char *failure_reason(const krn_error *error);

/* `tool` refused the code that krn emitted. Its log speaks of code that the user never wrote, so it is attached only
 * on request, unless the kernel is hand-written. The log may be NULL. */
krn_status failure_of_output(const struct artifact *artifact, const char *tool, const char *log, krn_error **error);

/* The driver says that a hand-written kernel takes another number of arguments, or another kind for that parameter. */
krn_status failure_of_count(const struct artifact *artifact, int wanted, krn_error **error);
krn_status failure_of_argument(const struct dispatch *dispatch, int index, krn_error **error);

#endif
