/* OpenCL 1.2's devices, queues and events. */
#include <stdlib.h>

#include "runtime/arrays/gl_library.h"
#include "runtime/failure.h"
#include "runtime/opencl/context.h"

/* ---- Devices ---- */

static void opencl_close(void *opened)
{
    struct context *context = opened, *root = context->root;
    lock_acquire(&root->lock);
    for (struct context **link = &root->next; *link; link = &(*link)->next) {
        if (*link == context) {
            *link = context->next;
            break;
        }
    }
    root->has_streams = root->next != NULL;
    lock_release(&root->lock);
    if (context->queue)
        context->driver->clReleaseCommandQueue(context->queue);
    if (context == root && context->handle)
        context->driver->clReleaseContext(context->handle);
    if (context == root)
        lock_destroy(&context->lock);
    free(context);
}

static struct context *root_new(const struct opencl_driver *driver, struct device_settings settings)
{
    struct context *context = malloc(sizeof *context);
    if (context) {
        *context = (struct context){.driver = driver, .settings = settings, .root = context};
        lock_create(&context->lock);
    }
    return context;
}

static krn_status hand_out(struct context *context, cl_int result, const char *action, void **opened, krn_error **error)
{
    if (result == CL_SUCCESS)
        *opened = context;
    else
        opencl_close(context);
    return opencl_driver_report(result, action, NULL, error);
}

/* A driver shares only with its own OpenGL, and says so by refusing. */
static cl_int create_context(struct context *context)
{
    const struct opencl_driver *driver = context->driver;
    struct gl_context gl =
        context->settings.shares_gl && context->traits.can_share_gl ? gl_library_context() : (struct gl_context){0};
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)context->traits.platform,
                                          CL_GL_CONTEXT_KHR,
                                          (cl_context_properties)gl.context,
                                          gl.is_egl ? CL_EGL_DISPLAY_KHR : CL_GLX_DISPLAY_KHR,
                                          (cl_context_properties)gl.display,
                                          0};
    cl_int result = CL_SUCCESS;
    if (gl.context)
        context->handle = driver->clCreateContext(properties, 1, &context->device, NULL, NULL, &result);
    context->settings.shares_gl = context->handle != NULL;
    properties[2] = 0;
    if (!context->handle)
        context->handle = driver->clCreateContext(properties, 1, &context->device, NULL, NULL, &result);
    return result;
}

static cl_int create_queue(struct context *context)
{
    cl_int result = CL_SUCCESS;
    context->queue =
        context->driver->clCreateCommandQueue(context->handle, context->device, CL_QUEUE_PROFILING_ENABLE, &result);
    return result;
}

static krn_status opencl_list(struct roster *roster, krn_error **error)
{
    const struct opencl_driver *driver = opencl_driver_get(error);
    if (!driver)
        return KRN_ERROR_DEVICE;
    for (roster->count = 0; roster->count < driver->device_count; roster->count++)
        roster->is_cpu[roster->count] = opencl_is_cpu(driver->devices[roster->count].type);
    return KRN_OK;
}

static krn_status opencl_open(int index, struct device_settings settings, void **opened,
                              struct device_description *description, krn_error **error)
{
    const struct opencl_driver *driver = settings.finds_races ? races_driver() : opencl_driver_get(NULL);
    struct context *context = root_new(driver, settings);
    if (!context)
        return error_out_of_memory(error);
    context->device = driver->devices[index].handle;
    cl_int result = opencl_describe(driver, context->device, description, &context->traits);
    if (result == CL_SUCCESS)
        result = create_context(context);
    if (result == CL_SUCCESS)
        result = create_queue(context);
    description->shares_gl = context->settings.shares_gl;
    return hand_out(context, result, "open the device", opened, error);
}

static krn_status examine_queue(const struct opencl_driver *driver, cl_command_queue queue, cl_context *handle,
                                cl_device_id *device, krn_error **error)
{
    cl_command_queue_properties properties = 0;
    if (!queue)
        return error_set(error, KRN_ERROR_ARGUMENT, "the queue is NULL");
    cl_int result = driver->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof *handle, handle, NULL);
    if (result == CL_SUCCESS)
        result = driver->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof *device, device, NULL);
    if (result == CL_SUCCESS)
        result = driver->clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the queue runs out of order, and krn needs one that runs in order");
    return opencl_driver_report(result, "describe the queue", NULL, error);
}

/* The context holds only what it has a reference to, since closing it gives that up. */
static cl_int keep_queue(struct context *context, cl_command_queue queue)
{
    cl_int result = context->driver->clRetainCommandQueue(queue);
    context->queue = result == CL_SUCCESS ? queue : NULL;
    context->is_adopted = true;
    return result;
}

static krn_status opencl_adopt(void *queue, struct device_settings settings, void **opened,
                               struct device_description *description, krn_error **error)
{
    const struct opencl_driver *driver = opencl_driver_get(error);
    cl_context handle = NULL;
    cl_device_id device = NULL;
    krn_status status = driver ? examine_queue(driver, queue, &handle, &device, error) : KRN_ERROR_DEVICE;
    if (status != KRN_OK)
        return status;
    struct context *context = root_new(driver, settings);
    if (!context)
        return error_out_of_memory(error);
    context->device = device;
    cl_int result = driver->clRetainContext(handle);
    context->handle = result == CL_SUCCESS ? handle : NULL;
    if (result == CL_SUCCESS)
        result = keep_queue(context, queue);
    if (result == CL_SUCCESS)
        result = opencl_describe(driver, device, description, &context->traits);
    /* The program may have made its context for sharing. If not, sharing a buffer fails, and that is copied. */
    description->shares_gl = context->settings.shares_gl = context->traits.can_share_gl;
    return hand_out(context, result, "describe the device", opened, error);
}

static krn_status opencl_open_stream(void *opened, void *const *queue, void **stream, krn_error **error)
{
    struct context *root = ((struct context *)opened)->root;
    cl_context handle = root->handle;
    cl_device_id device = root->device;
    krn_status status = queue ? examine_queue(root->driver, *queue, &handle, &device, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    if (handle != root->handle || device != root->device)
        return error_set(error, KRN_ERROR_ARGUMENT, "the queue belongs to another context than the device's");
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    *context = (struct context){.driver = root->driver,
                                .device = device,
                                .handle = handle,
                                .traits = root->traits,
                                .settings = root->settings,
                                .root = root,
                                .trails = true};
    cl_int result = queue ? keep_queue(context, *queue) : create_queue(context);
    if (result == CL_SUCCESS) {
        lock_acquire(&root->lock);
        context->next = root->next;
        root->next = context;
        root->has_streams = true;
        lock_release(&root->lock);
    }
    return hand_out(context, result, "make a stream", stream, error);
}

static void *opencl_handle(const void *opened, bool of_queue)
{
    const struct context *context = opened;
    return of_queue ? (void *)context->queue : (void *)context->handle;
}

static krn_status opencl_join(void *opened, krn_error **error)
{
    return opencl_driver_report(opencl_before_work(opened), "order the device's streams", NULL, error);
}

static krn_status opencl_finish(void *opened, krn_error **error)
{
    struct context *context = opened;
    cl_int result = opencl_before_work(context);
    if (result == CL_SUCCESS)
        result = context->driver->clFinish(context->queue);
    if (result == CL_SUCCESS && context->root->has_unsaved)
        opencl_save_binaries(context->root);
    return opencl_driver_report(result, "finish the device's work", remedy_checked, error);
}

/* ---- Events ---- */

static void opencl_forget(void *opened, void *event)
{
    ((const struct context *)opened)->driver->clReleaseEvent(event);
}

static krn_status opencl_record(void *opened, void **recorded, krn_error **error)
{
    cl_event event = NULL;
    cl_int result = opencl_before_work(opened);
    if (result == CL_SUCCESS)
        result = opencl_mark(opened, &event);
    if (result == CL_SUCCESS)
        *recorded = event;
    else if (event)
        opencl_forget(opened, event);
    return opencl_driver_report(result, "record an event", NULL, error);
}

static krn_status opencl_follow(void *opened, void *event, krn_error **error)
{
    struct context *context = opened;
    cl_int result;
    QUEUED(context, result, context->driver->clEnqueueBarrierWithWaitList(context->queue, 1, &(cl_event){event}, NULL));
    return opencl_driver_report(result, "make the stream wait", NULL, error);
}

static krn_status opencl_reach(void *opened, void *event, bool *reached, krn_error **error)
{
    const struct opencl_driver *driver = ((const struct context *)opened)->driver;
    cl_int state = CL_COMPLETE;
    cl_int result = reached
                        ? driver->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL)
                        : driver->clWaitForEvents(1, &(cl_event){event});
    if (reached)
        *reached = state == CL_COMPLETE;
    return opencl_driver_report(state < 0 ? state : result, "wait for the event", remedy_checked, error);
}

static void CL_CALLBACK ring(cl_event event, cl_int status, void *bell)
{
    (void)event;
    (void)status;
    bell_ring(bell);
    bell_release(bell);
}

static struct bell *opencl_ring_at(void *opened, void *event)
{
    struct bell *bell = bell_new();
    if (!bell ||
        ((const struct context *)opened)->driver->clSetEventCallback(event, CL_COMPLETE, ring, bell) == CL_SUCCESS)
        return bell;
    bell_release(bell); /* for the driver, which will not */
    bell_release(bell);
    return NULL;
}

/* From the moment that `since` names in one event's work to the end of another's. */
static krn_status time_since(const struct context *context, cl_profiling_info since, cl_event start, cl_event end,
                             double *seconds, krn_error **error)
{
    cl_ulong first = 0, last = 0;
    cl_int result = context->driver->clGetEventProfilingInfo(start, since, sizeof first, &first, NULL);
    if (result == CL_SUCCESS)
        result = context->driver->clGetEventProfilingInfo(end, CL_PROFILING_COMMAND_END, sizeof last, &last, NULL);
    *seconds = (double)(int64_t)(last - first) * 1e-9;
    return opencl_driver_report(result, "time the events", NULL, error);
}

static krn_status opencl_measure(void *opened, void *start, void *end, double *seconds, krn_error **error)
{
    return time_since(opened, CL_PROFILING_COMMAND_END, start, end, seconds, error);
}

static krn_status opencl_duration(void *opened, void *event, double *seconds, krn_error **error)
{
    return time_since(opened, CL_PROFILING_COMMAND_START, event, event, seconds, error);
}

const struct backend opencl_backend = {
    .name = "opencl",
    .title = "OpenCL",
    .list = opencl_list,
    .open = opencl_open,
    .adopt = opencl_adopt,
    .open_stream = opencl_open_stream,
    .close = opencl_close,
    .handle = opencl_handle,
    .join = opencl_join,
    .finish = opencl_finish,
    .record = opencl_record,
    .follow = opencl_follow,
    .reach = opencl_reach,
    .measure = opencl_measure,
    .forget = opencl_forget,
    .duration = opencl_duration,
    .ring_at = opencl_ring_at,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .wrap = opencl_wrap,
    .zero = opencl_zero,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .map = opencl_map,
    .unmap = opencl_unmap,
    .share_gl = opencl_share_gl,
    .pass_gl = opencl_pass_gl,
    .build = opencl_build,
    .unload = opencl_unload,
    .keep = opencl_keep,
    .inquire = opencl_inquire,
    .describe = opencl_describe_kernel,
    .admit = opencl_admit,
    .launch = opencl_launch,
    .time = opencl_time,
};
