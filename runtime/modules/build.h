/* Compiles kernels ahead of time. */
#ifndef KRN_RUNTIME_MODULES_BUILD_H
#define KRN_RUNTIME_MODULES_BUILD_H

#include "runtime/launches/call.h"

enum build_file { BUILD_SOURCE, BUILD_HEADER, BUILD_NOTES };

/* Its text, from malloc. The call's arrays need no place. `error` must not be NULL. */
char *build_text(krn_module *module, const char *kernel, struct call *call, const krn_grid *grid, enum build_file file,
                 krn_error **error);

#endif
