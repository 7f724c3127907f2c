/* Runs kernels through OpenCL 1.2, with a context and an in-order queue for each open device. */
#include "runtime/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/failure.h"
#include "runtime/opencl/describe.h"
#include "support/system.h"

struct context {
    const struct opencl_driver *driver;
    cl_device_id device;
    cl_context handle;
    cl_command_queue queue;
    struct opencl_traits traits;
};

struct binary {
    cl_program program;
    cl_kernel kernel;
    struct lock lock; /* a cl_kernel holds its arguments, so one thread sets them and queues it at a time */
};

/* ---- Devices ---- */

static void opencl_close(void *opened)
{
    struct context *context = opened;
    if (context->queue)
        context->driver->clReleaseCommandQueue(context->queue);
    if (context->handle)
        context->driver->clReleaseContext(context->handle);
    free(context);
}

static krn_status opencl_open(int index, void **opened, struct device_description *description, krn_error **error)
{
    const struct opencl_driver *driver = opencl_driver_get(error);
    if (!driver)
        return KRN_ERROR_DEVICE;
    if (index >= driver->device_count)
        return error_set(error, KRN_ERROR_DEVICE, "there is no device opencl:%d, since OpenCL finds %d", index,
                         driver->device_count);
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    *context = (struct context){.driver = driver, .device = driver->devices[index]};
    cl_int result = opencl_describe(driver, context->device, description, &context->traits);
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)context->traits.platform, 0};
    if (result == CL_SUCCESS)
        context->handle = driver->clCreateContext(properties, 1, &context->device, NULL, NULL, &result);
    if (result == CL_SUCCESS)
        context->queue =
            driver->clCreateCommandQueue(context->handle, context->device, CL_QUEUE_PROFILING_ENABLE, &result);
    if (result == CL_SUCCESS)
        *opened = context;
    else
        opencl_close(context);
    return opencl_driver_report(result, "open the device", NULL, error);
}

static krn_status opencl_finish(void *opened, krn_error **error)
{
    const struct context *context = opened;
    return opencl_driver_report(context->driver->clFinish(context->queue), "finish the device's work",
                                FAILURE_CHECKED_HINT, error);
}

/* ---- Memory ---- */

static krn_status opencl_allocate(void *opened, size_t bytes, union buffer *buffer, krn_error **error)
{
    const struct context *context = opened;
    cl_int result = CL_SUCCESS;
    buffer->object = context->driver->clCreateBuffer(context->handle, CL_MEM_READ_WRITE, bytes, NULL, &result);
    /* NVIDIA's driver makes buffers past the limit that it states, so the limit only explains a refusal. */
    if (result == CL_INVALID_BUFFER_SIZE)
        return error_set(error, KRN_ERROR_MEMORY, "the device has no room for %zu bytes: one array may take %" PRIu64,
                         bytes, (uint64_t)context->traits.largest_buffer);
    return opencl_driver_report(result, "allocate memory", NULL, error);
}

static void opencl_release(void *opened, union buffer buffer)
{
    const struct context *context = opened;
    context->driver->clReleaseMemObject(buffer.object);
}

static krn_status opencl_zero(void *opened, union buffer buffer, size_t bytes, krn_error **error)
{
    const struct context *context = opened;
    const cl_uint zero = 0;
    cl_int result = context->driver->clEnqueueFillBuffer(context->queue, buffer.object, &zero, sizeof zero, 0, bytes, 0,
                                                         NULL, NULL);
    return opencl_driver_report(result, "clear memory", NULL, error);
}

static krn_status opencl_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes,
                               krn_error **error)
{
    const struct context *context = opened;
    cl_int result = context->driver->clEnqueueWriteBuffer(context->queue, buffer.object, CL_TRUE, offset, bytes, data,
                                                          0, NULL, NULL);
    return opencl_driver_report(result, "copy to the device", NULL, error);
}

static krn_status opencl_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes,
                              krn_error **error)
{
    const struct context *context = opened;
    cl_int result = context->driver->clEnqueueReadBuffer(context->queue, buffer.object, CL_TRUE, offset, bytes, data, 0,
                                                         NULL, NULL);
    return opencl_driver_report(result, "copy from the device", FAILURE_CHECKED_HINT, error);
}

/* ---- Binaries ---- */

static void opencl_unload(void *opened, void *built)
{
    const struct context *context = opened;
    struct binary *binary = built;
    if (binary->kernel)
        context->driver->clReleaseKernel(binary->kernel);
    if (binary->program)
        context->driver->clReleaseProgram(binary->program);
    lock_destroy(&binary->lock);
    free(binary);
}

static cl_int build_program(const struct context *context, cl_program program, const struct artifact *artifact)
{
    /* Numba's fastmath. -cl-fast-relaxed-math would also assume that there is no NaN and no infinity. */
    const char *floats = artifact->fast_math                ? " -cl-mad-enable -cl-denorms-are-zero"
                         : context->traits.rounds_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt"
                                                            : "";
    /* Oclgrind cannot interpret all that its optimiser makes. PoCL gives wrong results, hangs or aborts where its
     * optimiser has merged branches around a barrier, even one that every thread reaches. */
    bool plain = context->traits.is_oclgrind || (context->traits.is_pocl && artifact->tangled);
    const char *optimizer = plain ? " -cl-opt-disable" : "";
    char registers[48] = "", options[192];
    if (context->traits.is_nvidia && artifact->max_registers > 0)
        snprintf(registers, sizeof registers, " -cl-nv-maxrregcount=%d", artifact->max_registers);
    /* Without -w, some drivers count the warnings on the process's own output. */
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s", floats, optimizer, registers);
    return context->driver->clBuildProgram(program, 1, &context->device, options, NULL, NULL);
}

/* From malloc, or NULL. */
static char *build_log(const struct context *context, cl_program program)
{
    const struct opencl_driver *driver = context->driver;
    size_t size = 0;
    if (driver->clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) != CL_SUCCESS)
        return NULL;
    char *log = calloc(size + 1, 1);
    if (log && driver->clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, size, log, NULL) != 0)
        *log = '\0';
    return log;
}

static krn_status opencl_build(void *opened, const struct artifact *artifact, void **built, krn_error **error)
{
    const struct context *context = opened;
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return error_out_of_memory(error);
    lock_create(&binary->lock);
    cl_int result = CL_SUCCESS;
    const char *source = artifact->source;
    binary->program = context->driver->clCreateProgramWithSource(context->handle, 1, &source, NULL, &result);
    if (result == CL_SUCCESS)
        result = build_program(context, binary->program, artifact);
    if (result == CL_SUCCESS)
        binary->kernel = context->driver->clCreateKernel(binary->program, artifact->entry, &result);
    if (result == CL_SUCCESS) {
        *built = binary;
        return KRN_OK;
    }
    /* NVIDIA's driver gives the second for a failure in its assembler. */
    bool refused =
        result == CL_BUILD_PROGRAM_FAILURE || result == CL_INVALID_BINARY || result == CL_INVALID_KERNEL_NAME;
    char *log = refused ? build_log(context, binary->program) : NULL;
    krn_status status = refused ? failure_of_output(artifact, "the OpenCL driver", log, error)
                                : opencl_driver_report(result, "compile the kernel", NULL, error);
    free(log);
    opencl_unload(opened, binary);
    return status;
}

/* ---- Launches ---- */

static cl_int set_arguments(const struct context *context, cl_kernel kernel, const struct dispatch *dispatch)
{
    cl_int result = CL_SUCCESS;
    for (int i = 0; result == CL_SUCCESS && i < dispatch->artifact->parameter_count; i++) {
        const struct parameter *parameter = &dispatch->artifact->parameters[i];
        const void *value = dispatch->parameters[i];
        size_t size = parameter->kind == PARAMETER_VALUE ? krn_type_size(parameter->type) : sizeof(cl_mem);
        if (parameter->kind == PARAMETER_SHARED) {
            size = dispatch->geometry.shared_bytes ? (size_t)dispatch->geometry.shared_bytes : 1;
            value = NULL;
        }
        result = context->driver->clSetKernelArg(kernel, (cl_uint)i, size, value);
    }
    return result;
}

/* `first` and `last` may be NULL. With one repeat, only `last` is set. */
static cl_int enqueue(const struct context *context, const struct dispatch *dispatch, int repeats, cl_event *first,
                      cl_event *last)
{
    struct binary *binary = dispatch->binary;
    size_t global[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = (size_t)dispatch->geometry.block[axis];
        global[axis] = (size_t)dispatch->geometry.grid[axis] * local[axis];
    }
    lock_acquire(&binary->lock);
    cl_int result = set_arguments(context, binary->kernel, dispatch);
    for (int i = 0; result == CL_SUCCESS && i < repeats; i++) {
        cl_event *event = i == repeats - 1 ? last : i == 0 ? first : NULL;
        result = context->driver->clEnqueueNDRangeKernel(context->queue, binary->kernel, 3, NULL, global, local, 0,
                                                         NULL, event);
    }
    lock_release(&binary->lock);
    return result;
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

static krn_status opencl_launch(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    const struct context *context = opened;
    cl_int result = enqueue(context, dispatch, 1, NULL, NULL);
    if (result != CL_SUCCESS)
        return report_launch(result, dispatch, error);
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

static krn_status opencl_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds,
                              krn_error **error)
{
    const struct context *context = opened;
    const struct opencl_driver *driver = context->driver;
    cl_event first = NULL, last = NULL;
    krn_status status = report_launch(enqueue(context, dispatch, repeats, &first, &last), dispatch, error);
    if (status == KRN_OK)
        status = opencl_driver_report(time_between(driver, first ? first : last, last, seconds), "time the kernel",
                                      FAILURE_CHECKED_HINT, error);
    if (first)
        driver->clReleaseEvent(first);
    if (last)
        driver->clReleaseEvent(last);
    return status;
}

const struct backend opencl_backend = {
    .name = "opencl",
    .open = opencl_open,
    .close = opencl_close,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .zero = opencl_zero,
    .write = opencl_write,
    .read = opencl_read,
    .build = opencl_build,
    .unload = opencl_unload,
    .launch = opencl_launch,
    .time = opencl_time,
    .finish = opencl_finish,
};
