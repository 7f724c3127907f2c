/* One stream of an open CUDA device, and the back end's parts. */
#ifndef KRN_RUNTIME_CUDA_CONTEXT_H
#define KRN_RUNTIME_CUDA_CONTEXT_H

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"
#include "support/system.h"

/* What a device's queues share, so that they run in the promised order. order.c has the terms. */
struct order {
    struct lock lock;
    const struct context *root;
    struct mark *marks; /* of its streams, open or closed */
    cuda_event root_mark;
    uint64_t root_marks; /* how often that has been recorded */
    atomic_bool root_has_worked, has_due_marks;
};

struct context {
    const struct cuda_driver *driver;
    cuda_context handle;
    cuda_stream stream; /* NULL is the legacy default stream */
    bool owns_handle, owns_stream, stays_current;
    struct device_settings settings;
    int index, device;
    int64_t multiprocessors, usual_shared_bytes, most_shared_bytes, can_cooperate;

    struct order *order, shared_order; /* the first points to the root's second */
    struct mark *mark;                 /* NULL for the root, and for a stream that CUDA orders before it */
    uint64_t root_marks_seen;
    struct lock turn; /* held while work is queued on the per-thread stream */
};

/* Makes the context current on this thread. A context of the host program's is put back by `leave`. Where the thread
 * has none, that of device 0 stays, as CUDA's runtime API would have it, which spares later calls the change. */
static inline cuda_result enter(const struct context *context, bool *pushed)
{
    const struct cuda_driver *driver = context->driver;
    cuda_context current = NULL;
    *pushed = false;
    cuda_result result = driver->cuCtxGetCurrent(&current);
    if (result != CUDA_OK || current == context->handle)
        return result;
    if (!current && context->stays_current)
        return driver->cuCtxSetCurrent(context->handle);
    result = driver->cuCtxPushCurrent_v2(context->handle);
    *pushed = result == CUDA_OK;
    return result;
}

/* A failure here does not undo the call before it, so it must not pass for that call's: what that made would leak. */
static inline void leave(const struct context *context, bool pushed)
{
    cuda_context popped = NULL;
    if (pushed)
        context->driver->cuCtxPopCurrent_v2(&popped);
}

/* Sets `result` to that of `call`, made with the context current. */
#define IN_CONTEXT(context, result, call) \
    do { \
        bool pushed = false; \
        (result) = enter(context, &pushed); \
        (result) = (result) == CUDA_OK ? (call) : (result); \
        leave(context, pushed); \
    } while (0)

/* A release gets no second chance, so it is tried even where the context could not be made current. */
#define RELEASE_IN_CONTEXT(context, call) \
    do { \
        bool pushed = false; \
        enter(context, &pushed); \
        (call); \
        leave(context, pushed); \
    } while (0)

/* By default, a call that may wait, allocate or ask after an event spoils any graph that the program is capturing, on
 * any stream. The calls within this have nothing to do with such a stream. */
#define BESIDE_CAPTURES(context, statement) \
    do { \
        unsigned mode = CUDA_CAPTURE_RELAXED; \
        (context)->driver->cuThreadExchangeStreamCaptureMode(&mode); \
        statement; \
        (context)->driver->cuThreadExchangeStreamCaptureMode(&mode); \
    } while (0)

/* ---- order.c ---- */

/* Every context is started first and ended last. A stream is added in between, with the context current. */
void cuda_order_start(struct context *context, struct context *root);
cuda_result cuda_order_add(struct context *stream);
void cuda_order_end(struct context *context);

/* One piece of work, while it is being queued. */
struct work {
    bool uses_idle_memory; /* and no other, so the root need not wait for the streams */
    bool pushed, is_captured, has_begun;
};

/* These two surround whatever is queued, and make the context current for it. */
cuda_result cuda_before_work(struct context *context, struct work *work);
cuda_result cuda_after_work(struct context *context, const struct work *work, cuda_result result);

/* Sets `result` to that of `call`, which queues work. */
#define QUEUED(context, result, call) \
    do { \
        struct work work = {0}; \
        (result) = cuda_before_work(context, &work); \
        (result) = cuda_after_work(context, &work, (result) == CUDA_OK ? (call) : (result)); \
    } while (0)

/* ---- memory.c ---- */

krn_status cuda_allocate(void *opened, size_t bytes, struct allocation *allocation, krn_error **error);
void cuda_release(void *opened, struct allocation allocation);
krn_status cuda_wrap(void *opened, void *foreign, struct allocation *allocation, int64_t *start, int64_t *bytes,
                     krn_error **error);
bool cuda_is_pinned(const void *opened, const void *host);
krn_status cuda_zero(void *opened, union buffer buffer, size_t bytes, bool is_idle, krn_error **error);
krn_status cuda_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes, bool waits,
                      krn_error **error);
krn_status cuda_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes, bool waits,
                     krn_error **error);
krn_status cuda_copy(void *opened, union buffer to, size_t to_offset, union buffer from, size_t from_offset,
                     size_t bytes, krn_error **error);
bool cuda_share_gl(void *opened, unsigned name, struct allocation *allocation);
krn_status cuda_pass_gl(void *opened, struct allocation *allocation, bool acquires, krn_error **error);

/* ---- kernel.c ---- */

krn_status cuda_build(void *opened, const struct artifact *artifact, void **built, krn_error **error);
void cuda_unload(void *opened, void *built);
bool cuda_was_captured(const void *built);
krn_status cuda_inquire(void *opened, const struct dispatch *dispatch, krn_kernel_property property, int64_t *value,
                        krn_error **error);
krn_status cuda_describe_kernel(void *opened, const struct artifact *artifact, void *built, struct arena *arena,
                                struct signature *signature, krn_error **error);
krn_status cuda_admit(void *opened, const struct dispatch *dispatch, krn_error **error);
krn_status cuda_launch(void *opened, const struct dispatch *dispatch, krn_error **error);
krn_status cuda_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error);
struct cuda_kernel_node cuda_kernel_node_of(const struct dispatch *dispatch);

/* ---- chain.c ---- */

krn_status cuda_make_chain(void *opened, const struct link *links, size_t count, void **made, krn_error **error);
bool cuda_change_chain(void *opened, void *made, size_t index, struct link link);
krn_status cuda_start_chain(void *opened, void *made, krn_error **error);
void cuda_free_chain(void *opened, void *made);

#endif
