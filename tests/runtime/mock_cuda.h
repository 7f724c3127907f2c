/* The stand-in for the CUDA driver, which refuses what a real one would. Its first device is of architecture 90, and
 * its second is newer than any NVRTC. */
#ifndef KRN_TESTS_RUNTIME_MOCK_CUDA_H
#define KRN_TESTS_RUNTIME_MOCK_CUDA_H

#include "runtime/cuda/driver.h"
#include "tests/runtime/mock.h"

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

/* The library exports one, named `mock_cuda`. It means nothing while several threads use the driver. */
struct mock_cuda {
    /* Set by a test. */
    cuda_result crash; /* what every call that needs a context returns, once a kernel has been launched */
    int block_threads; /* that a function's registers allow, or 0 for 1024 */

    /* Read by a test. */
    int modules_loaded, copies, waits;
    atomic_int live_modules;
    cuda_stream last_stream;
    void *last_managed;
    bool loaded_ptx;
    struct mock_launch last;
};

#endif
