/* The device that finds races: Oclgrind, a simulator, behind the OpenCL back end. */
#ifndef KRN_RUNTIME_OPENCL_RACES_H
#define KRN_RUNTIME_OPENCL_RACES_H

#include "runtime/opencl/context.h"

/* What an open device has for finding races. */
struct race_finder {
    int log;       /* the file that Oclgrind writes to */
    int64_t taken; /* bytes of that which have been dealt with */

    /* A kernel's threads return at once if this is set. It is the memory of the buffer. */
    cl_int stop;
    cl_mem stop_buffer;
};

/* ---- race_report.c ---- */

/* One of the two accesses of a race. */
struct race_access {
    int site, argument; /* from its label */
    int64_t thread[3], block[3];
    const char *verb;
};

/* What Oclgrind has said of one launch. */
struct race_findings {
    int64_t position; /* in the log, up to which it has been read */
    bool has_race, has_bad_access, has_failed;
    int64_t offset; /* of the race, in the bytes of its buffer */
    struct race_access accesses[2];
    char failure[256]; /* why Oclgrind could not run the kernel */
};

/* Reads on in the log, as far as its messages are whole or until there is a race between labelled accesses. */
void race_findings_read(struct race_findings *findings, int log);

/* KRN_OK if there are none. */
krn_status race_findings_report(const struct race_findings *findings, const struct dispatch *dispatch,
                                krn_error **error);

#endif
