/* Watches calls that the library makes, through the linker's --wrap. A driver's own calls are not seen. */
#ifndef KRN_TESTS_RUNTIME_SPY_H
#define KRN_TESTS_RUNTIME_SPY_H

#include <stdatomic.h>

#include "codegen/compiler.h"
#include "tests/runtime/mock.h"

#define SPY_ALL_DRIVERS "libcuda.so.1 libnvrtc.so.13 libOpenCL.so.1 libEGL.so.1"

struct spy {
    atomic_int allocations, libraries_sought, compilations, general_compilations;
    atomic_int rooms_made; /* by emptying a pool, after which a call that ran out of memory is made again */
    _Atomic(const struct artifact *) last_artifact;
    int first_failure, last_failure; /* allocations fail while their count is in this range */
    int most_candidates;             /* that the compiler may list, or 0 for all */
    bool hides_libraries;
    bool defers_threads; /* a thread of the library's runs only when it is joined, or at spy_run_thread */
    struct mock *mock;   /* NULL until spy_use_mocks */
};

extern struct spy spy;

void spy_reset_counts(void);

/* From now on libmock_drivers.so stands in for these libraries, whose names are parted by spaces. Returns its handle.
 */
void *spy_use_mocks(const char *names);

/* Runs the deferred thread to its end, if there is one. */
void spy_run_thread(void);

/* What the process holds: a leak shows as a rise. */
struct holdings {
    int64_t bytes;   /* that the library and the test have from malloc */
    int descriptors; /* of open files */
    int handles;     /* of the mock drivers */
};

struct holdings spy_holdings(void);

#endif
