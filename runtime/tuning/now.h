/* Tunes a launch at once, on copies of what it writes. */
#ifndef KRN_RUNTIME_TUNING_NOW_H
#define KRN_RUNTIME_TUNING_NOW_H

#include "runtime/variants/family.h"

struct progress {
    void (*report)(void *state, int done, int total); /* may be NULL */
    void *state;
};

/* Times the candidates on `queue`, waits, and has the winner stored. The launch's host arrays must be on the device.
 * `*winner` is NULL, or has one more user. NULL after an error. */
krn_tuning *tuning_run(krn_device *queue, struct family *family, const struct call *call, struct variant *incumbent,
                       struct progress progress, struct variant **winner, krn_error **error);

#endif
