/* A loaded file. */
#ifndef KRN_RUNTIME_MODULES_MODULE_H
#define KRN_RUNTIME_MODULES_MODULE_H

#include "codegen/compiler.h"
#include "runtime/modules/options.h"
#include "runtime/references.h"
#include "support/system.h"

struct krn_module {
    struct references owners; /* the user and launches */
    krn_options options;
    /* It has one of these three. */
    struct program *program;
    struct handwritten *handwritten;
    struct bundle *bundle;

    struct lock lock;
    struct observation *observations; /* the devices that hold variants of its kernels */
};

/* krn_module_free undoes it. */
krn_module *module_retain(krn_module *module);

/* As compiler_compile, for any kind of module. */
struct artifact *module_compile(krn_module *module, const struct request *request, krn_error **notes,
                                krn_error **error);

/* Whether it holds the kernel language. If not, it reports that `what` needs that. */
bool module_has_source(const krn_module *module, const char *what, krn_error **error);

/* Has the module release its variants on this device when it goes. False if memory ran out. */
bool module_observe(krn_module *module, krn_device *device);

#endif
