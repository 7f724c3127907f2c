/* CUDA's devices, streams and events, through the driver API. */
#include <stdlib.h>

#include "runtime/cuda/context.h"

/* CUDA's own limits, which no attribute reports. */
enum { THREAD_PRIVATE_BYTES = 512 * 1024, PARAMETER_BYTES = 4096 };

/* ---- Devices ---- */

/* 0 after any failure, which `result` keeps. */
static int attribute(const struct context *context, int which, cuda_result *result)
{
    int value = 0;
    if (*result == CUDA_OK)
        *result = context->driver->cuDeviceGetAttribute(&value, (unsigned)which, context->device);
    return value;
}

static cuda_result describe(struct context *context, struct device_description *description)
{
    const struct cuda_driver *driver = context->driver;
    size_t memory_bytes = 0;
    cuda_result result = driver->cuDeviceGetName(description->name, sizeof description->name - 1, context->device);
    if (result == CUDA_OK)
        result = driver->cuDeviceTotalMem_v2(&memory_bytes, context->device);
    description->memory_bytes = (int64_t)memory_bytes;
    description->array_bytes = description->memory_bytes;
    description->index = context->index;
    description->has_float16 = true;
    description->has_unified_memory = attribute(context, CUDA_DEVICE_MANAGED_MEMORY, &result);
    description->has_chains = driver->cuGraphCreate;
    description->shares_gl = driver->cuGraphicsGLRegisterBuffer;
    context->multiprocessors = attribute(context, CUDA_DEVICE_MULTIPROCESSORS, &result);
    context->usual_shared_bytes = attribute(context, CUDA_DEVICE_SHARED_BYTES, &result);
    context->most_shared_bytes = attribute(context, CUDA_DEVICE_OPT_IN_SHARED_BYTES, &result);
    if (context->most_shared_bytes < context->usual_shared_bytes)
        context->most_shared_bytes = context->usual_shared_bytes;
    context->can_cooperate = attribute(context, CUDA_DEVICE_COOPERATIVE, &result);

    struct target *target = &description->target;
    *target = (struct target){.language = LANGUAGE_CUDA,
                              .has_float64 = true,
                              .has_int64_atomics = true,
                              .compute_units = (int)context->multiprocessors,
                              .static_shared_bytes = context->usual_shared_bytes,
                              .shared_bytes = context->most_shared_bytes,
                              .thread_private_bytes = THREAD_PRIVATE_BYTES,
                              .parameter_bytes = PARAMETER_BYTES};
    target->architecture = 10 * attribute(context, CUDA_DEVICE_MAJOR, &result);
    target->architecture += attribute(context, CUDA_DEVICE_MINOR, &result);
    target->block_threads = attribute(context, CUDA_DEVICE_BLOCK_THREADS, &result);
    for (int axis = 0; axis < 3; axis++) {
        target->block_limit[axis] = attribute(context, CUDA_DEVICE_BLOCK_X + axis, &result);
        target->grid_limit[axis] = attribute(context, CUDA_DEVICE_GRID_X + axis, &result);
    }
    return result;
}

static void cuda_close(void *opened)
{
    struct context *context = opened;
    cuda_order_end(context);
    if (context->owns_stream)
        RELEASE_IN_CONTEXT(context, context->driver->cuStreamDestroy_v2(context->stream));
    if (context->owns_handle)
        context->driver->cuDevicePrimaryCtxRelease_v2(context->device);
    free(context);
}

static krn_status hand_out(struct context *context, cuda_result result, const char *action, void **opened,
                           krn_error **error)
{
    if (result == CUDA_OK)
        *opened = context;
    else
        cuda_close(context);
    return cuda_driver_report(result, action, error);
}

static krn_status cuda_list(struct roster *roster, krn_error **error)
{
    const struct cuda_driver *driver = cuda_driver_get(error);
    if (!driver)
        return KRN_ERROR_DEVICE;
    roster->count = driver->device_count < BACKEND_MOST_DEVICES ? driver->device_count : BACKEND_MOST_DEVICES;
    return KRN_OK;
}

static krn_status cuda_open(int index, struct device_settings settings, void **opened,
                            struct device_description *description, krn_error **error)
{
    const struct cuda_driver *driver = cuda_driver_get(NULL);
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    *context = (struct context){.driver = driver, .settings = settings, .index = index};
    cuda_order_start(context, context);
    cuda_result result = driver->cuDeviceGet(&context->device, index);
    if (result == CUDA_OK)
        result = describe(context, description);
    if (result == CUDA_OK)
        result = driver->cuDevicePrimaryCtxRetain(&context->handle, context->device);
    context->owns_handle = context->stays_current = result == CUDA_OK;
    context->stays_current &= index == 0;
    return hand_out(context, result, "open the device", opened, error);
}

static krn_status cuda_adopt(void *queue, struct device_settings settings, void **opened,
                             struct device_description *description, krn_error **error)
{
    const struct cuda_driver *driver = cuda_driver_get(error);
    if (!driver)
        return KRN_ERROR_DEVICE;
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    *context = (struct context){.driver = driver, .settings = settings, .stream = queue};
    cuda_order_start(context, context);
    cuda_result result = driver->cuStreamGetCtx(context->stream, &context->handle);
    if (result == CUDA_OK)
        IN_CONTEXT(context, result, driver->cuCtxGetDevice(&context->device));
    context->index = context->device;
    if (result == CUDA_OK)
        result = describe(context, description);
    return hand_out(context, result, "find the stream's context", opened, error);
}

static krn_status cuda_open_stream(void *opened, void *const *queue, void **stream, krn_error **error)
{
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    struct context *root = opened;
    *context = (struct context){.driver = root->driver,
                                .handle = root->handle,
                                .stream = queue ? *queue : NULL,
                                .stays_current = root->stays_current,
                                .settings = root->settings,
                                .index = root->index,
                                .device = root->device,
                                .multiprocessors = root->multiprocessors,
                                .usual_shared_bytes = root->usual_shared_bytes,
                                .most_shared_bytes = root->most_shared_bytes,
                                .can_cooperate = root->can_cooperate};
    cuda_order_start(context, root);
    cuda_context home = context->handle;
    cuda_result result;
    IN_CONTEXT(context, result,
               queue ? context->driver->cuStreamGetCtx(context->stream, &home)
                     : context->driver->cuStreamCreate(&context->stream, 0));
    context->owns_stream = !queue && context->stream;
    if (result == CUDA_OK && home != context->handle) {
        cuda_close(context);
        return error_set(error, KRN_ERROR_ARGUMENT, "the queue belongs to another context than the device's");
    }
    if (result == CUDA_OK)
        IN_CONTEXT(context, result, cuda_order_add(context));
    return hand_out(context, result, queue ? "adopt the stream" : "make a stream", stream, error);
}

static void *cuda_handle(const void *opened, bool of_queue)
{
    const struct context *context = opened;
    return of_queue ? (void *)context->stream : (void *)context->handle;
}

static krn_status cuda_join(void *opened, krn_error **error)
{
    cuda_result result;
    QUEUED(opened, result, CUDA_OK);
    return cuda_driver_report(result, "order the device's streams", error);
}

static krn_status cuda_finish(void *opened, krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result, CUDA_OK);
    if (result == CUDA_OK)
        IN_CONTEXT(context, result, context->driver->cuStreamSynchronize(context->stream));
    return cuda_driver_report(result, "wait for the device", error);
}

static krn_status cuda_finish_unasked(void *opened, krn_error **error)
{
    const struct context *context = opened;
    if (context->owns_stream || !context->stream)
        return cuda_finish(opened, error);
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuCtxSynchronize());
    return cuda_driver_report(result, "wait for the device", error);
}

static bool cuda_leaves_work_to_root(const void *opened)
{
    const struct context *context = opened;
    return context->mark && !context->owns_stream;
}

static int64_t cuda_free_bytes(const void *opened)
{
    const struct context *context = opened;
    size_t unused = 0, total = 0;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuMemGetInfo_v2(&unused, &total));
    return result == CUDA_OK ? (int64_t)unused : -1;
}

/* A queue that cannot be asked counts as captured, which only means that it is left alone. */
static bool cuda_is_capturing(const void *opened, krn_error **error)
{
    const struct context *context = opened;
    unsigned status = 0;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuStreamIsCapturing(context->stream, &status));
    return cuda_driver_report(result, "ask whether the stream is being captured", error) != KRN_OK || status;
}

/* By default, a thread that allocates or loads a module spoils any other thread's capture. */
static void cuda_ignore_captures(const void *opened)
{
    ((const struct context *)opened)->driver->cuThreadExchangeStreamCaptureMode(&(unsigned){CUDA_CAPTURE_RELAXED});
}

/* ---- Events ---- */

static void cuda_forget(void *opened, void *event)
{
    const struct context *context = opened;
    RELEASE_IN_CONTEXT(context, context->driver->cuEventDestroy_v2(event));
}

static krn_status cuda_record(void *opened, void **recorded, krn_error **error)
{
    struct context *context = opened;
    cuda_event event = NULL;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuEventCreate(&event, 0));
    if (result == CUDA_OK)
        QUEUED(context, result, context->driver->cuEventRecord(event, context->stream));
    if (result == CUDA_OK)
        *recorded = event;
    else if (event)
        cuda_forget(opened, event);
    return cuda_driver_report(result, "record an event", error);
}

static krn_status cuda_follow(void *opened, void *event, krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result, context->driver->cuStreamWaitEvent(context->stream, event, 0));
    return cuda_driver_report(result, "make the stream wait", error);
}

static krn_status cuda_reach(void *opened, void *event, bool *reached, krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    if (reached)
        BESIDE_CAPTURES(context, IN_CONTEXT(context, result, context->driver->cuEventQuery(event)));
    else
        IN_CONTEXT(context, result, context->driver->cuEventSynchronize(event));
    if (reached)
        *reached = result == CUDA_OK;
    return result == CUDA_NOT_READY ? KRN_OK : cuda_driver_report(result, "wait for the event", error);
}

static krn_status cuda_measure(void *opened, void *start, void *end, double *seconds, krn_error **error)
{
    const struct context *context = opened;
    float milliseconds = 0;
    cuda_result result;
    BESIDE_CAPTURES(context,
                    IN_CONTEXT(context, result, context->driver->cuEventElapsedTime(&milliseconds, start, end)));
    *seconds = milliseconds * 1e-3;
    return cuda_driver_report(result, "time the events", error);
}

const struct backend cuda_backend = {
    .name = "cuda",
    .title = "CUDA",
    .release_waits = true,
    .list = cuda_list,
    .open = cuda_open,
    .adopt = cuda_adopt,
    .open_stream = cuda_open_stream,
    .close = cuda_close,
    .handle = cuda_handle,
    .join = cuda_join,
    .finish = cuda_finish,
    .finish_unasked = cuda_finish_unasked,
    .leaves_work_to_root = cuda_leaves_work_to_root,
    .free_bytes = cuda_free_bytes,
    .record = cuda_record,
    .follow = cuda_follow,
    .reach = cuda_reach,
    .measure = cuda_measure,
    .forget = cuda_forget,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .wrap = cuda_wrap,
    .is_pinned = cuda_is_pinned,
    .zero = cuda_zero,
    .write = cuda_write,
    .read = cuda_read,
    .copy = cuda_copy,
    .share_gl = cuda_share_gl,
    .pass_gl = cuda_pass_gl,
    .build = cuda_build,
    .unload = cuda_unload,
    .is_capturing = cuda_is_capturing,
    .was_captured = cuda_was_captured,
    .ignore_captures = cuda_ignore_captures,
    .inquire = cuda_inquire,
    .describe = cuda_describe_kernel,
    .admit = cuda_admit,
    .launch = cuda_launch,
    .time = cuda_time,
    .make_chain = cuda_make_chain,
    .change_chain = cuda_change_chain,
    .start_chain = cuda_start_chain,
    .free_chain = cuda_free_chain,
};
