/* The compiled variants of kernels on one device, which is always a root. */
#ifndef KRN_RUNTIME_VARIANTS_VARIANT_H
#define KRN_RUNTIME_VARIANTS_VARIANT_H

#include "runtime/backend.h"
#include "support/system.h"

struct variant {
    struct artifact *artifact;
    void *binary;
    bool owns_binary;          /* else an earlier variant of its family does */
    union buffer fault_buffer; /* no buffer if the kernel cannot fail */

    /* For messages, the type of each argument's parameter in a hand-written kernel. NULL where that is not known. */
    const char *const *declared_types;

    /* The queue's own. */
    krn_device *started_on;
    struct variant *next_started;
    bool may_hold_fault;  /* in its fault buffer */
    krn_error **claimant; /* where its fault goes, while a krn_run waits for it without the lock */

    union buffer buffers[]; /* for each parameter, the one that the runtime supplies, if any */
};

/* NULL if memory ran out. */
struct variant_table *variant_table_new(void);

struct call;

/* Finds or compiles a variant that fits the call, completes the call's facts, and lays out the launch. The variant
 * lives until its module or its device goes. `error` must not be NULL. */
struct variant *variant_for_call(krn_device *device, krn_module *module, const char *kernel, struct call *call,
                                 struct geometry *geometry, krn_error **error);

/* The type of the value that an array operation's driver names with _result. It is compiled once, and never built. */
krn_type variant_result_type(krn_device *device, krn_module *module, const char *kernel, const struct call *call,
                             krn_error **error);

void variant_release_module(krn_device *device, const krn_module *module);

/* The device must be idle. */
void variant_table_free(krn_device *device);

#endif
