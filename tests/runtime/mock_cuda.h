/* A stand-in for the CUDA driver. It keeps memory on the host and runs no kernel, but it refuses what a real driver
 * would, and records what it is asked. Its first device is of architecture 90, and its second is newer than any NVRTC.
 */
#ifndef KRN_TESTS_RUNTIME_MOCK_CUDA_H
#define KRN_TESTS_RUNTIME_MOCK_CUDA_H

#include "runtime/cuda/driver.h"

enum {
    MOCK_MULTIPROCESSORS = 4,
    MOCK_RESIDENT_BLOCKS = 2, /* on each multiprocessor */
    MOCK_SHARED_BYTES = 48 * 1024,
    MOCK_OPT_IN_SHARED_BYTES = 100 * 1024
};

struct mock_launch {
    unsigned grid[3], block[3], shared_bytes;
    bool cooperative;
    cuda_context context;
    void **parameters;
};

/* The library exports one, named `mock_cuda`. Only one thread may use the driver at a time. */
struct mock_cuda {
    /* Set by a test. */
    int failing_call;  /* the value of `calls` at which a call fails, or 0 */
    cuda_result crash; /* what every call that needs a context returns, once a kernel has been launched */
    int block_threads; /* that a function's registers allow, or 0 for 1024 */

    /* Read by a test. */
    int calls; /* those that release something are not counted, and never fail */
    int launches, modules_loaded, copies, waits;
    cuda_stream last_stream;
    void *last_managed;
    int live_contexts, live_buffers, live_modules, live_events, live_streams;
    bool loaded_ptx;
    struct mock_launch last;
};

#endif
