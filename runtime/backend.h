/* What the runtime needs from a vendor's API. Work on one context runs in the order that it was queued, work on a root
 * is in order with that on each of its streams, and every function is safe from any thread. */
#ifndef KRN_RUNTIME_BACKEND_H
#define KRN_RUNTIME_BACKEND_H

#include "codegen/artifact.h"
#include "runtime/handwritten/signature.h"

/* Device memory. Its bits are what a kernel's parameter takes. */
union buffer {
    uint64_t bits; /* CUDA's address; 0 for no buffer */
    void *object;  /* OpenCL's cl_mem */
};

/* What a back end needs to free or share a buffer. */
struct allocation {
    enum {
        ALLOCATION_NONE,
        ALLOCATION_DEVICE,
        ALLOCATION_PINNED,
        ALLOCATION_UNIFIED,
        ALLOCATION_FOREIGN,
        ALLOCATION_GL
    } kind;
    union buffer buffer;
    char *host;     /* of pinned and unified memory */
    void *resource; /* CUDA's registration of an OpenGL buffer */
};

struct device_description {
    char name[256];
    int index;
    int64_t memory_bytes, array_bytes;
    bool has_float16, has_unified_memory, shares_gl;
    bool has_chains;      /* see `struct backend` */
    bool uses_cache;      /* as its settings say; not the back end's to fill in */
    struct target target; /* the back end leaves its name alone */
};

enum { BACKEND_MOST_DEVICES = 64 };

/* A back end's devices count from 0, with the best first. */
struct roster {
    int count;
    bool is_cpu[BACKEND_MOST_DEVICES];
};

enum profile_mode { PROFILE_UNSET, PROFILE_OFF, PROFILE_SUMS, PROFILE_TRACE };

struct device_settings {
    bool skips_cache, shares_gl, finds_races;
    enum pool_mode { POOL_UNSET, POOL_OFF, POOL_ON } pool;
    enum profile_mode profile;
};

/* Events before and after a launch. Each is NULL if it could not be recorded. */
struct stopwatch {
    void *start, *end;
    bool has_launched; /* set by the back end once the kernel is queued, though the launch may still give an error */
};

/* One launch, ready for the driver. */
struct dispatch {
    const struct artifact *artifact;
    void *binary;
    struct geometry geometry;
    void **parameters;                 /* a pointer to the value of each */
    const char *const *declared_types; /* as in a variant */
    struct stopwatch *stopwatch;       /* NULL unless the launch is timed for tuning */

    /* For the profile. The facts are NULL for a launch that is not the program's. */
    const int64_t *facts;
    const char *function; /* that an array operation applies, or NULL */
    void **own_event;     /* NULL, or where a back end that has `duration` puts the launch's event */
};

/* Each end is host memory, or else a place in a buffer. With no source at all, it zeroes the start of a buffer. */
struct copying {
    void *to_host;
    const void *from_host;
    union buffer to, from;
    size_t to_offset, from_offset, bytes;
};

/* One launch or copy of a chain. With neither, it does nothing. */
struct link {
    const struct dispatch *dispatch;
    const struct copying *copying;
};

/* A "context" here is one queue of an open device. */
struct backend {
    const char *name, *title;
    bool release_waits; /* for all the device's work, even of plain device memory */

    /* It fails where there is no driver that works. `open` takes the index of a device that was listed. */
    krn_status (*list)(struct roster *roster, krn_error **error);
    krn_status (*open)(int index, struct device_settings settings, void **context,
                       struct device_description *description, krn_error **error);
    krn_status (*adopt)(void *queue, struct device_settings settings, void **context,
                        struct device_description *description, krn_error **error);

    /* Another queue, which is closed first. `queue` points to the program's own, or is NULL for a new one. */
    krn_status (*open_stream)(void *context, void *const *queue, void **stream, krn_error **error);
    void (*close)(void *context);
    void *(*handle)(const void *context, bool of_queue);

    /* `join` puts the queue behind all that work on it would follow, with no wait. `finish` does so, and waits. */
    krn_status (*join)(void *context, krn_error **error);
    krn_status (*finish)(void *context, krn_error **error);

    /* For a wait that the program did not ask of this queue, which may be its own and already destroyed. NULL where
     * `finish` is as safe. */
    krn_status (*finish_unasked)(void *context, krn_error **error);

    /* Whether the stream may be closed while it has work, which the root then still follows. NULL where none may. */
    bool (*leaves_work_to_root)(const void *context);

    /* -1 or NULL where the driver does not say. */
    int64_t (*free_bytes)(const void *context);

    /* `reach` waits unless it is given `reached`. */
    krn_status (*record)(void *context, void **event, krn_error **error);
    krn_status (*follow)(void *context, void *event, krn_error **error);
    krn_status (*reach)(void *context, void *event, bool *reached, krn_error **error);
    krn_status (*measure)(void *context, void *start, void *end, double *seconds, krn_error **error);
    void (*forget)(void *context, void *event);

    /* Of the launch that the event belongs to. NULL where launches have no events of their own. */
    krn_status (*duration)(void *context, void *event, double *seconds, krn_error **error);

    /* A bell that rings when the event is reached, or NULL if none could be set. Only a CPU is asked for one. */
    struct bell *(*ring_at)(void *context, void *event);

    /* Sizes are never 0, and those of `allocate` and `zero` are multiples of 4. The caller sets an allocation's kind.
     * Queued work may still be using ALLOCATION_DEVICE when it is released, but no other kind. */
    krn_status (*allocate)(void *context, size_t bytes, struct allocation *allocation, krn_error **error);
    void (*release)(void *context, struct allocation allocation);

    /* `*start` is where the foreign memory begins in the allocation, and `*bytes` its size, or -1 if that is unknown.
     */
    krn_status (*wrap)(void *context, void *foreign, struct allocation *allocation, int64_t *start, int64_t *bytes,
                       krn_error **error);

    /* Whether the driver knows the host memory to be pinned. NULL where it cannot be asked. */
    bool (*is_pinned)(const void *context, const void *host);

    /* `is_idle` says that no stream is using the buffer. With `waits`, `write` and `read` are done with `data` when
     * they return. */
    krn_status (*zero)(void *context, union buffer buffer, size_t bytes, bool is_idle, krn_error **error);
    krn_status (*write)(void *context, union buffer buffer, size_t offset, const void *data, size_t bytes, bool waits,
                        krn_error **error);
    krn_status (*read)(void *context, union buffer buffer, size_t offset, void *data, size_t bytes, bool waits,
                       krn_error **error);
    krn_status (*copy)(void *context, union buffer to, size_t to_offset, union buffer from, size_t from_offset,
                       size_t bytes, krn_error **error);

    /* NULL where the back end has no mapping of its own. */
    krn_status (*map)(void *context, union buffer buffer, size_t offset, size_t bytes, bool writes, char **host,
                      krn_error **error);
    krn_status (*unmap)(void *context, union buffer buffer, char *host, krn_error **error);

    /* `share_gl` is false where the buffer must be copied instead. Acquiring may move the buffer. */
    bool (*share_gl)(void *context, unsigned name, struct allocation *allocation);
    krn_status (*pass_gl)(void *context, struct allocation *allocation, bool acquires, krn_error **error);

    /* A binary depends only on the artifact's source, entry and flags. It must be idle when it is
     * unloaded. */
    krn_status (*build)(void *context, const struct artifact *artifact, void **binary, krn_error **error);
    void (*unload)(void *context, void *binary);

    /* Puts the binary of a candidate that has won in the disk cache. NULL where `build` has done so. */
    void (*keep)(void *context, void *binary);

    /* For the graphs that a program may capture from its queues; each is NULL where it cannot. They say whether the
     * queue is being captured now and whether a graph may hold the binary, and make this thread's calls spoil no
     * capture. */
    bool (*is_capturing)(const void *context, krn_error **error); /* true after an error */
    bool (*was_captured)(const void *binary);
    void (*ignore_captures)(const void *context);

    krn_status (*inquire)(void *context, const struct dispatch *dispatch, krn_kernel_property property, int64_t *value,
                          krn_error **error);

    /* For a hand-written kernel. The signature starts zeroed, and lies in the arena, which may jump. */
    krn_status (*describe)(void *context, const struct artifact *artifact, void *binary, struct arena *arena,
                           struct signature *signature, krn_error **error);

    /* Checks the limits that only the binary knows, and readies it for the dispatch. */
    krn_status (*admit)(void *context, const struct dispatch *dispatch, krn_error **error);

    /* These take a dispatch that was admitted, and whose grid is not empty. `time` gives the time of all repeats. */
    krn_status (*launch)(void *context, const struct dispatch *dispatch, krn_error **error);
    krn_status (*time)(void *context, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error);

    /* A chain is work that the driver queues in one call, on any of the device's queues. It copies what it needs of its
     * links. A link may change, but not its kind or its binary, and after a failure the chain must be freed. It may be
     * freed while it runs. Only a device that `has_chains` is asked. */
    krn_status (*make_chain)(void *context, const struct link *links, size_t count, void **chain, krn_error **error);
    bool (*change_chain)(void *context, void *chain, size_t index, struct link link);
    krn_status (*start_chain)(void *context, void *chain, krn_error **error);
    void (*free_chain)(void *context, void *chain);
};

extern const struct backend cuda_backend, opencl_backend;

/* OpenCL's, with one device, on which a launch waits and fails if it has a race. NULL if Oclgrind is missing. */
const struct backend *races_backend(krn_error **error);

#endif
