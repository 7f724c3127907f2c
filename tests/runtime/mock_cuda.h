/* The stand-in for the CUDA driver, which refuses what a real one would. Its first device is of architecture 90, and
 * its second is newer than any NVRTC. */
#ifndef KRN_TESTS_RUNTIME_MOCK_CUDA_H
#define KRN_TESTS_RUNTIME_MOCK_CUDA_H

#include <string.h>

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
    int version, major;          /* the driver's and the first device's, or 0 for 13000 and 9 */
    cuda_result crash;           /* what every call that needs a context returns, once a kernel has been launched */
    int block_threads;           /* that a function's registers allow, or 0 for 1024 */
    int resident_blocks;         /* of the functions that are loaded from now on, or 0 for MOCK_RESIDENT_BLOCKS */
    bool is_full;                /* no memory can be allocated */
    int most_buffers;            /* of the device's memory, or 0 for no limit */
    bool defers;                 /* work runs as late as it may, and not at once; for one thread at a time */
    void (*kernel)(void *array); /* what a launch does with its first parameter */
    cuda_stream captured;        /* is capturing a graph */

    /* Read by a test. */
    atomic_int copies, waits;
    int modules_loaded, work_count;
    int misuses;       /* something was released while queued work needed it, or a capture was spoiled */
    int graphs_broken; /* by the unloading of a function that was captured */
    atomic_int live_modules, live_buffers, buffers_made;
    atomic_int graphs_made, graphs_started, nodes_changed;
    cuda_stream last_stream;
    void *last_managed;
    bool loaded_ptx;
    struct mock_launch last;
};

/* ---- For the stand-in ---- */

extern struct mock_cuda mock_cuda;

struct mock_queue {
    int number; /* 0 is the legacy stream */
    bool is_blocking;
};

/* A copy, a zeroing, a launch, a wait for an event, or with none of these the record of one. */
struct mock_work {
    struct mock_queue queue;
    void *to;
    const void *from;
    size_t bytes;
    cuda_function function;
    int awaited;
    bool is_done;
};

static inline void *pointer_to(cuda_address address)
{
    void *pointer = NULL;
    memcpy(&pointer, &address, sizeof pointer);
    return pointer;
}

/* For graphs: the outcome of a call on a stream, or with NULL in any context, and work that cannot fail. */
cuda_result mock_cuda_outcome(const cuda_stream *stream, const char *function);
struct mock_queue mock_cuda_queue(cuda_stream stream);
void mock_cuda_launch(cuda_function function, struct mock_launch launch, cuda_stream stream);

/* Returns the number of the piece, which is 0 if it has run already. */
int mock_work_add(struct mock_work work);
bool mock_work_is_done(int piece);

/* Runs the piece, after all that it must follow. */
void mock_work_run(int piece);

/* The same for all the work of a queue, or with NULL of every queue. */
void mock_work_finish(const struct mock_queue *queue);

/* Counts a misuse for each piece that has yet to use the memory or the function. */
void mock_work_forbid(const void *object);

#endif
