/* Compiles a kernel to read or to check it, with no device at work. */
#ifndef KRN_RUNTIME_MODULES_INSPECT_H
#define KRN_RUNTIME_MODULES_INSPECT_H

#include "runtime/launches/stage.h"
#include "runtime/modules/module.h"

/* `failure` is always collected, since the compiler returns no status. */
struct inspection {
    krn_module *module;
    const char *kernel;
    int signature; /* as a request's */
    struct arena arena;
    struct call call;
    struct staging staging;
    krn_error *failure;
};

bool inspection_start(struct inspection *inspection, const krn_grid *grid, const krn_arg *args, size_t count);

struct artifact *inspection_compile(struct inspection *inspection, const struct target *target, enum purpose purpose,
                                    bool wants_ir, krn_error **notes);

/* Frees what it holds, and hands its failure over. */
krn_status inspection_end(struct inspection *inspection, krn_error **error);

#endif
