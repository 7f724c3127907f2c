/* int32_t and its kin for hand-written CUDA C. nvcc always declares them, but NVRTC has neither them nor their headers.
 * They come in headers of their own, so the file's lines keep their numbers. */
#ifndef KRN_RUNTIME_CUDA_INTEGERS_H
#define KRN_RUNTIME_CUDA_INTEGERS_H

#include "codegen/artifact.h"

/* NVRTC's option that puts the declarations before the file. */
#define INTEGERS_OPTION "--pre-include=krn_integers.h"

enum { INTEGERS_MOST_HEADERS = 3 };

struct integers {
    uint64_t left_out; /* a bit for each type that the file declares in its own way */
    int header_count;
    const char *names[INTEGERS_MOST_HEADERS], *headers[INTEGERS_MOST_HEADERS];
    char declarations[2048], standard[1536];
};

/* Writes the headers, apart from any that one of the artifact's folders has. */
void integers_write(struct integers *integers, const struct artifact *artifact);

/* Leaves out each type that NVRTC's log shows to clash with the file's. Returns whether there was a new one. */
bool integers_yield(struct integers *integers, const char *log);

#endif
