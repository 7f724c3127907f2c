/* Prepares launches and starts them. */
#ifndef KRN_RUNTIME_LAUNCHES_LAUNCH_H
#define KRN_RUNTIME_LAUNCHES_LAUNCH_H

#include <stdbool.h>

#include "krn.h"

struct launch_order {
    krn_device *device;
    krn_module *module;
    const char *driver; /* NULL, or the text of the library's own kernel, which reads names from the module */
    const char *kernel;
    krn_grid grid;
    const krn_arg *args;
    size_t count;
};

/* It keeps nothing, so the arguments' arrays may be on the caller's stack. */
krn_status launch_once(const struct launch_order *order, bool waits, krn_error **error);

/* As krn_prepare. */
krn_launch *launch_new(const struct launch_order *order, krn_error **error);

#endif
