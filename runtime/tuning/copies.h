/* Copies of what a launch writes, so that it can be run again and again with no effect on the program's arrays. Arrays
 * that overlap share a copy, and overlap in the same way there. */
#ifndef KRN_RUNTIME_TUNING_COPIES_H
#define KRN_RUNTIME_TUNING_COPIES_H

#include "runtime/launches/call.h"

struct copies {
    krn_device *queue;
    int64_t *facts; /* the launch's, with the copies in place of the arrays */
    int count;
    struct copy {
        int64_t origin, start, end; /* the first in ARRAY_BUFFER's terms, and the others in ARRAY_OFFSET's */
        bool is_written;
        union buffer buffer;
    } * items;
    union buffer fault_buffer;
    bool reads_own_writes; /* so a second run would not do what the first did */
};

/* Allocates them. They must be freed even after a failure. */
krn_status copies_make(struct copies *copies, krn_device *queue, const struct call *call,
                       const struct artifact *artifact, krn_error **error);

/* Queues the copying, after which they hold what the program's arrays do. */
krn_status copies_fill(const struct copies *copies, krn_error **error);

void copies_free(struct copies *copies);

#endif
