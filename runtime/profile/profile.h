/* What a profiler has gathered, for the files of this folder alone. */
#ifndef KRN_RUNTIME_PROFILE_PROFILE_H
#define KRN_RUNTIME_PROFILE_PROFILE_H

#include "runtime/backend.h"

/* The place in a trace of work that the host did. Each queue's is its serial number. */
#define LANE_OF_HOST UINT64_MAX

struct row {
    krn_profile_row sums;
    const char *kernel, *function; /* what its name was made from; the second may be NULL */
};

/* The time that one piece of work took. Times count from when the device was opened. */
struct spell {
    const struct row *row;
    uint64_t lane;
    double start, seconds, bytes;
};

struct krn_profile {
    struct arena arena;
    char device_id[32], device_name[256];
    int process;    /* a number for the device, among those of one trace */
    bool has_trace; /* and not only the sums */
    LIST(struct row *) rows;
    LIST(struct spell) trace;
    int64_t untimed, untraced; /* pieces of work that are missing from the sums, and from the trace alone */
};

#endif
