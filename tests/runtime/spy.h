/* Watches calls that the library makes, through the linker's --wrap. A driver's own calls are not seen. */
#ifndef KRN_TESTS_RUNTIME_SPY_H
#define KRN_TESTS_RUNTIME_SPY_H

#include <stdatomic.h>

#include "codegen/compiler.h"

struct spy {
    atomic_int allocations, libraries_sought, compilations, general_compilations;
    _Atomic(const struct artifact *) last_artifact;
    bool hides_libraries;
};

extern struct spy spy;

void spy_reset_counts(void);

#endif
