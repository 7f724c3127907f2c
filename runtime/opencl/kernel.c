/* Launches OpenCL's kernels. */
#include <inttypes.h>

#include "runtime/failure.h"
#include "runtime/opencl/context.h"

static cl_int set_argument(const struct context *context, const struct dispatch *dispatch, int index)
{
    const struct parameter *parameter = &dispatch->artifact->parameters[index];
    cl_kernel kernel = ((const struct binary *)dispatch->binary)->kernel;
    /* An atomic on a narrow element swaps the whole word around it. */
    size_t shared_bytes = dispatch->geometry.shared_bytes ? ((size_t)dispatch->geometry.shared_bytes + 3) / 4 * 4 : 1;
    if (parameter->kind == PARAMETER_SHARED)
        return context->driver->clSetKernelArg(kernel, (cl_uint)index, shared_bytes, NULL);
    return context->driver->clSetKernelArg(kernel, (cl_uint)index, parameter_size(parameter),
                                           dispatch->parameters[index]);
}

/* Only the driver knows the size of a struct that is passed by value. */
static cl_int try_argument(const struct context *context, const struct dispatch *dispatch, int index)
{
    struct binary *binary = dispatch->binary;
    lock_acquire(&binary->lock);
    cl_int result = set_argument(context, dispatch, index);
    lock_release(&binary->lock);
    return result;
}

krn_status opencl_admit(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    const struct context *context = opened;
    const struct artifact *artifact = dispatch->artifact;
    if (!artifact->handwritten)
        return KRN_OK;
    cl_uint count = 0;
    cl_int result = context->driver->clGetKernelInfo(((const struct binary *)dispatch->binary)->kernel,
                                                     CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (result != CL_SUCCESS)
        return opencl_driver_report(result, "describe the kernel", NULL, error);
    if ((int)count != artifact->parameter_count)
        return failure_of_count(artifact, (int)count - (artifact->parameter_count - artifact->argument_count), error);
    for (int i = 0; result == CL_SUCCESS && i < artifact->parameter_count; i++) {
        result = try_argument(context, dispatch, i);
        if (result != CL_SUCCESS && !opencl_is_exhausted(result))
            return failure_of_argument(dispatch, i, error);
    }
    return opencl_driver_report(result, "describe the kernel", NULL, error);
}

krn_status opencl_inquire(void *opened, const struct dispatch *dispatch, krn_kernel_property property, int64_t *value,
                          krn_error **error)
{
    enum { USUAL_BLOCK = 256 };
    const struct context *context = opened;
    const struct opencl_driver *driver = context->driver;
    cl_kernel kernel = ((const struct binary *)dispatch->binary)->kernel;
    bool is_size = property == KRN_KERNEL_SHARED_BYTES || property == KRN_KERNEL_PRIVATE_BYTES;
    /* Drivers differ in what they count, and add dynamic shared memory once a launch has set it. */
    if (property == KRN_KERNEL_REGISTERS || property == KRN_KERNEL_CONSTANT_BYTES ||
        (is_size && !dispatch->artifact->handwritten)) {
        *value = !is_size                              ? 0
                 : property == KRN_KERNEL_SHARED_BYTES ? dispatch->artifact->static_shared_bytes
                                                       : dispatch->artifact->private_bytes;
        return KRN_OK;
    }
    cl_ulong answer = 0;
    size_t multiple = 1;
    cl_int result = driver->clGetKernelWorkGroupInfo(kernel, context->device,
                                                     !is_size                              ? CL_KERNEL_WORK_GROUP_SIZE
                                                     : property == KRN_KERNEL_SHARED_BYTES ? CL_KERNEL_LOCAL_MEM_SIZE
                                                                                           : CL_KERNEL_PRIVATE_MEM_SIZE,
                                                     sizeof answer, &answer, NULL);
    if (result == CL_SUCCESS && property == KRN_KERNEL_BEST_BLOCK_THREADS) {
        result = driver->clGetKernelWorkGroupInfo(kernel, context->device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
                                                  sizeof multiple, &multiple, NULL);
        answer = answer < USUAL_BLOCK ? answer : USUAL_BLOCK;
        answer -= multiple && answer > multiple ? answer % multiple : 0;
    }
    *value = (int64_t)answer;
    return opencl_driver_report(result, "describe the kernel", NULL, error);
}

/* What a driver states as a kernel's largest block may be less than it runs, so only its refusal counts. */
static krn_status report_launch(cl_int result, const struct dispatch *dispatch, krn_error **error)
{
    if (result != CL_INVALID_WORK_GROUP_SIZE && result != CL_INVALID_WORK_ITEM_SIZE && result != CL_OUT_OF_RESOURCES)
        return opencl_driver_report(result, "launch the kernel", NULL, error);
    const struct artifact *artifact = dispatch->artifact;
    const int64_t *block = dispatch->geometry.block;
    return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "use a smaller block, or less shared memory",
                    "%s lacks the registers or the memory to run '%s' in blocks of %" PRId64
                    " threads (OpenCL error %d)",
                    artifact->target.name, artifact->kernel, block[0] * block[1] * block[2], result);
}

/* `first` and `last` may be NULL. With one repeat, only `last` is set. */
static krn_status enqueue(struct context *context, const struct dispatch *dispatch, int repeats, cl_event *first,
                          cl_event *last, krn_error **error)
{
    struct binary *binary = dispatch->binary;
    size_t global[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = (size_t)dispatch->geometry.block[axis];
        global[axis] = (size_t)dispatch->geometry.grid[axis] * local[axis];
    }
    cl_int result = opencl_before_work(context);
    lock_acquire(&binary->lock);
    for (int i = 0; result == CL_SUCCESS && i < dispatch->artifact->parameter_count; i++)
        result = set_argument(context, dispatch, i);
    bool is_ready = result == CL_SUCCESS;
    for (int i = 0; result == CL_SUCCESS && i < repeats; i++) {
        cl_event *event = i == repeats - 1 ? last : i == 0 ? first : NULL;
        result = context->driver->clEnqueueNDRangeKernel(context->queue, binary->kernel, 3, NULL, global, local, 0,
                                                         NULL, event);
    }
    lock_release(&binary->lock);
    if (!is_ready)
        return opencl_driver_report(result, "prepare the launch", NULL, error);
    atomic_store_explicit(&binary->was_launched, true, memory_order_relaxed);
    return report_launch(opencl_after_work(context, result), dispatch, error);
}

krn_status opencl_launch(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    struct context *context = opened;
    cl_event event = NULL;
    krn_status status = enqueue(context, dispatch, 1, NULL, dispatch->own_event ? &event : NULL, error);
    if (dispatch->own_event)
        *dispatch->own_event = event;
    if (status != KRN_OK)
        return status;
    if (dispatch->stopwatch)
        dispatch->stopwatch->has_launched = true;
    /* A driver may hold work back until it is flushed. */
    return opencl_driver_report(context->driver->clFlush(context->queue), "start the kernel", NULL, error);
}

static cl_int time_between(const struct opencl_driver *driver, cl_event first, cl_event last, double *seconds)
{
    cl_ulong start = 0, end = 0;
    cl_int result = driver->clWaitForEvents(1, &last);
    if (result == CL_SUCCESS)
        result = driver->clGetEventProfilingInfo(first, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    if (result == CL_SUCCESS)
        result = driver->clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    *seconds = (double)(end - start) * 1e-9;
    return result;
}

krn_status opencl_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error)
{
    struct context *context = opened;
    const struct opencl_driver *driver = context->driver;
    cl_event first = NULL, last = NULL;
    krn_status status = enqueue(context, dispatch, repeats, &first, &last, error);
    if (status == KRN_OK)
        status = opencl_driver_report(time_between(driver, first ? first : last, last, seconds), "time the kernel",
                                      remedy_checked, error);
    if (first)
        driver->clReleaseEvent(first);
    if (last)
        driver->clReleaseEvent(last);
    return status;
}
