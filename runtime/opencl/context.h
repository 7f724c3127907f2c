/* One in-order queue of an open OpenCL device, and the back end's parts. */
#ifndef KRN_RUNTIME_OPENCL_CONTEXT_H
#define KRN_RUNTIME_OPENCL_CONTEXT_H

#include <stdatomic.h>

#include "runtime/opencl/describe.h"
#include "support/system.h"

struct context {
    const struct opencl_driver *driver;
    cl_device_id device;
    cl_context handle;
    cl_command_queue queue;
    struct opencl_traits traits;
    struct device_settings settings;
    bool is_adopted;      /* so the program may queue work that krn does not see */
    struct context *root; /* the device's own queue, which holds what follows for all of them */

    struct lock lock;
    atomic_bool has_streams, has_unsaved;
    struct context *next;   /* stream */
    bool leads, trails;     /* a stream has work that the root has not waited for, or the reverse */
    struct binary *unsaved; /* that are not yet in the cache */

    struct race_finder *race_finder; /* NULL unless the device finds races */
};

/* ---- order.c ---- */

/* An event that any queue may wait for. It may be set even after a failure. */
cl_int opencl_mark(const struct context *context, cl_event *event);

/* These two surround whatever is queued. */
cl_int opencl_before_work(struct context *context);
cl_int opencl_after_work(struct context *context, cl_int result);

/* The result of `call`, which queues work. */
#define QUEUED(context, result, call) \
    do { \
        (result) = opencl_before_work(context); \
        (result) = opencl_after_work(context, (result) == CL_SUCCESS ? (call) : (result)); \
    } while (0)

/* ---- memory.c ---- */

krn_status opencl_allocate(void *opened, size_t bytes, struct allocation *allocation, krn_error **error);
void opencl_release(void *opened, struct allocation allocation);
krn_status opencl_wrap(void *opened, void *foreign, struct allocation *allocation, int64_t *start, int64_t *bytes,
                       krn_error **error);
krn_status opencl_zero(void *opened, union buffer buffer, size_t bytes, bool is_idle, krn_error **error);
krn_status opencl_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes, bool waits,
                        krn_error **error);
krn_status opencl_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes, bool waits,
                       krn_error **error);
krn_status opencl_copy(void *opened, union buffer to, size_t to_offset, union buffer from, size_t from_offset,
                       size_t bytes, krn_error **error);
krn_status opencl_map(void *opened, union buffer buffer, size_t offset, size_t bytes, bool writes, char **host,
                      krn_error **error);
krn_status opencl_unmap(void *opened, union buffer buffer, char *host, krn_error **error);
bool opencl_share_gl(void *opened, unsigned name, struct allocation *allocation);
krn_status opencl_pass_gl(void *opened, struct allocation *allocation, bool acquires, krn_error **error);

/* ---- program.c ---- */

struct binary {
    cl_program program;
    cl_kernel kernel;
    struct lock lock; /* a cl_kernel holds its arguments, so one thread sets them and queues it at a time */
    struct digest key;
    atomic_bool was_launched, awaits_keeping;
    struct binary *next_unsaved;
};

krn_status opencl_build(void *opened, const struct artifact *artifact, void **built, krn_error **error);
void opencl_keep(void *opened, void *built);
void opencl_unload(void *opened, void *built);

cl_int opencl_build_handwritten(const struct context *context, cl_program program, const struct artifact *artifact);

/* Puts those that have run in the cache. */
void opencl_save_binaries(struct context *root);

/* ---- signature.c ---- */

krn_status opencl_describe_kernel(void *opened, const struct artifact *artifact, void *built, struct arena *arena,
                                  struct signature *signature, krn_error **error);

/* ---- kernel.c ---- */

krn_status opencl_inquire(void *opened, const struct dispatch *dispatch, krn_kernel_property property, int64_t *value,
                          krn_error **error);
krn_status opencl_admit(void *opened, const struct dispatch *dispatch, krn_error **error);
krn_status opencl_launch(void *opened, const struct dispatch *dispatch, krn_error **error);
krn_status opencl_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error);

#endif
