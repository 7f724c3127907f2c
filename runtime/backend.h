/* What the runtime needs from a vendor's API. Work on one context runs in the order that it was queued, and every
 * function is safe from any thread. */
#ifndef KRN_RUNTIME_BACKEND_H
#define KRN_RUNTIME_BACKEND_H

#include "codegen/artifact.h"

/* Device memory. Its bits are what a kernel's parameter takes. */
union buffer {
    uint64_t bits; /* CUDA's address; 0 for no buffer */
    void *object;  /* OpenCL's cl_mem */
};

struct device_description {
    char name[256];
    int64_t memory_bytes;
    struct target target; /* the back end leaves its name alone */
};

/* One launch, ready for the driver. */
struct dispatch {
    const struct artifact *artifact;
    void *binary;
    struct geometry geometry;
    void **parameters; /* a pointer to the value of each */
};

struct backend {
    const char *name;

    /* Devices count from 0, with the best first. */
    krn_status (*open)(int index, void **context, struct device_description *description, krn_error **error);
    void (*close)(void *context);

    /* Sizes are never 0, and those of `allocate` and `zero` are multiples of 4. Queued work may still be using a
     * buffer that is released. `write` and `read` are done with `data` when they return. */
    krn_status (*allocate)(void *context, size_t bytes, union buffer *buffer, krn_error **error);
    void (*release)(void *context, union buffer buffer);
    krn_status (*zero)(void *context, union buffer buffer, size_t bytes, krn_error **error);
    krn_status (*write)(void *context, union buffer buffer, size_t offset, const void *data, size_t bytes,
                        krn_error **error);
    krn_status (*read)(void *context, union buffer buffer, size_t offset, void *data, size_t bytes, krn_error **error);

    /* A binary depends only on the artifact's source, entry, fast_math and max_registers. It must be idle when it is
     * unloaded. */
    krn_status (*build)(void *context, const struct artifact *artifact, void **binary, krn_error **error);
    void (*unload)(void *context, void *binary);

    /* Checks the limits that only the binary knows, and readies it for the dispatch. May be NULL. */
    krn_status (*admit)(void *context, const struct dispatch *dispatch, krn_error **error);

    /* These take a dispatch that was admitted, and whose grid is not empty. `time` gives the time of all repeats. */
    krn_status (*launch)(void *context, const struct dispatch *dispatch, krn_error **error);
    krn_status (*time)(void *context, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error);

    krn_status (*finish)(void *context, krn_error **error);
};

extern const struct backend cuda_backend, opencl_backend;

#endif
