/* Compiles kernels ahead of time. */
#ifndef KRN_RUNTIME_MODULES_BUILD_H
#define KRN_RUNTIME_MODULES_BUILD_H

#include "runtime/launches/call.h"

/* The C file or the header, from malloc. The call's arrays need no place. `error` must not be NULL. */
char *build_text(krn_module *module, const char *kernel, struct call *call, const krn_grid *grid, bool is_header,
                 krn_error **error);

#endif
