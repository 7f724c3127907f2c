/* Settings that own what they point to. */
#ifndef KRN_RUNTIME_MODULES_OPTIONS_H
#define KRN_RUNTIME_MODULES_OPTIONS_H

#include "codegen/compiler.h"
#include "runtime/backend.h"

/* Zeroed, it holds the defaults. */
struct krn_options {
    struct arena arena;
    struct settings settings; /* its lists are the two below */
    struct device_settings device;
    char prefix[64];
    int architecture_count, architectures[16];
    LIST(const char *) folders;
    LIST(struct outside_binding) bindings;
};

/* `copy` must be zeroed. The caller frees its arena, even after a failure. */
krn_status options_copy(krn_options *copy, const krn_options *options, krn_error **error);

#endif
