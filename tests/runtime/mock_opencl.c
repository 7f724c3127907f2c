/* An OpenCL with one platform: a GPU that shares with OpenGL, and a CPU that does not. Work is done as it is queued. */
#include <string.h>

#include "runtime/opencl/driver.h"
#include "tests/runtime/mock.h"

/* OpenCL's functions take many things that a stand-in has no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name) */

#define OUTCOME() \
    (!mock_fails(__func__) ? CL_SUCCESS : mock.is_out_of_memory ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES)

/* Leaves a function that returns a status, if the call fails. */
#define PROCEED() \
    do { \
        cl_int outcome = OUTCOME(); \
        if (outcome != CL_SUCCESS) \
            return outcome; \
    } while (0)

/* For a function that returns an object, and its status in `result`. */
#define CREATE(size, result) (succeeds(OUTCOME(), result) ? object_new(size) : NULL)

enum { MOST_ARGUMENTS = 64 };

struct _cl_platform_id {
    const void *const *functions;
};

struct _cl_device_id {
    cl_device_type type;
    const char *name, *extensions;
};

/* Each object below begins with its count of owners. */
struct _cl_context {
    atomic_int owners;
};

struct _cl_command_queue {
    atomic_int owners;
    cl_context context;
    cl_device_id device;
};

struct _cl_mem {
    atomic_int owners;
    cl_context context;
    size_t size;
    char *bytes, own[];
};

struct _cl_program {
    atomic_int owners;
    size_t size;
    bool is_source;
    char text[];
};

struct _cl_kernel {
    atomic_int owners;
    uint64_t code, arguments[MOST_ARGUMENTS];
};

struct _cl_event {
    atomic_int owners;
    cl_ulong time;
};

static const void *const no_functions[2];
static struct _cl_platform_id only_platform = {no_functions};
static struct _cl_device_id devices[] = {
    {CL_DEVICE_TYPE_GPU, "Mock GPU", "cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_gl_sharing"},
    {CL_DEVICE_TYPE_CPU, "Mock CPU", "cl_khr_fp64 cl_khr_int64_base_atomics"}};

static bool succeeds(cl_int outcome, cl_int *result)
{
    if (result)
        *result = outcome;
    return outcome == CL_SUCCESS;
}

static void *object_new(size_t size)
{
    atomic_int *owners = mock_new(size);
    *owners = 1;
    return owners;
}

static cl_int retain(atomic_int *owners, cl_int outcome)
{
    if (outcome == CL_SUCCESS) {
        ++*owners;
        mock.handles++;
    }
    return outcome;
}

static cl_int release(atomic_int *owners, cl_int outcome)
{
    if (--*owners)
        mock.handles--;
    else
        mock_free(owners);
    return outcome;
}

static cl_int answer(const void *value, size_t size, size_t room, void *output, size_t *output_size)
{
    if (output && room < size)
        return CL_INVALID_VALUE;
    if (output)
        memcpy(output, value, size);
    if (output_size)
        *output_size = size;
    return CL_SUCCESS;
}

/* For a function whose last parameters have these names. */
#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, output, output_size)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, output, output_size)

static cl_int queued(cl_event *event)
{
    if (event) {
        *event = object_new(sizeof **event);
        (*event)->time = (cl_ulong)mock.clock * 1000;
    }
    return CL_SUCCESS;
}

/* ---- Devices, contexts and queues ---- */

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    PROCEED();
    *platforms = &only_platform;
    *count = 1;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *found, cl_uint *count)
{
    PROCEED();
    for (*count = 0; *count < COUNT_OF(devices); ++*count)
        found[*count] = &devices[*count];
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    switch (what) {
    case CL_DEVICE_NAME:
        return ANSWER_TEXT(device->name);
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT(device->extensions);
    case CL_DEVICE_VERSION:
    case CL_DRIVER_VERSION:
        return ANSWER_TEXT("OpenCL 2.0");
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, device->type);
    case CL_DEVICE_PLATFORM:
        return ANSWER(cl_platform_id, &only_platform);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
        return ANSWER(cl_uint, 4);
    case CL_DEVICE_ADDRESS_BITS:
        return ANSWER(cl_uint, 64);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    case CL_DEVICE_MAX_PARAMETER_SIZE:
        return ANSWER(size_t, 1024);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return answer((size_t[]){1024, 1024, 64}, 3 * sizeof(size_t), room, output, output_size);
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return ANSWER(cl_ulong, 48 << 10);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return ANSWER(cl_ulong, 1 << 30);
    case CL_DEVICE_SINGLE_FP_CONFIG:
        return ANSWER(cl_device_fp_config, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    case OPENCL_SVM_CAPABILITIES:
        return ANSWER(cl_bitfield, OPENCL_SVM_COARSE);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *chosen,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *result)
{
    return CREATE(sizeof(struct _cl_context), result);
}

cl_int clRetainContext(cl_context context)
{
    return retain(&context->owners, OUTCOME());
}

cl_int clReleaseContext(cl_context context)
{
    return release(&context->owners, OUTCOME());
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int *result)
{
    cl_command_queue queue = CREATE(sizeof *queue, result);
    if (queue) {
        queue->context = context;
        queue->device = device;
    }
    return queue;
}

cl_int clRetainCommandQueue(cl_command_queue queue)
{
    return retain(&queue->owners, OUTCOME());
}

cl_int clReleaseCommandQueue(cl_command_queue queue)
{
    return release(&queue->owners, OUTCOME());
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info what, size_t room, void *output,
                             size_t *output_size)
{
    PROCEED();
    return what == CL_QUEUE_CONTEXT  ? ANSWER(cl_context, queue->context)
           : what == CL_QUEUE_DEVICE ? ANSWER(cl_device_id, queue->device)
                                     : ANSWER(cl_command_queue_properties, CL_QUEUE_PROFILING_ENABLE);
}

cl_int clFlush(cl_command_queue queue)
{
    return queue->owners ? OUTCOME() : CL_INVALID_COMMAND_QUEUE;
}

cl_int clFinish(cl_command_queue queue)
{
    return queue->owners ? OUTCOME() : CL_INVALID_COMMAND_QUEUE;
}

/* ---- Memory ---- */

static cl_mem describe_buffer(cl_mem buffer, cl_context context, size_t size, void *host)
{
    if (buffer) {
        buffer->context = context;
        buffer->size = size;
        buffer->bytes = host ? host : memset(buffer->own, 0xAB, size);
    }
    return buffer;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *result)
{
    return describe_buffer(CREATE(sizeof(struct _cl_mem) + size, result), context, size, host);
}

cl_mem clCreateFromGLBuffer(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *result)
{
    return describe_buffer(CREATE(sizeof(struct _cl_mem), result), context, MOCK_GL_BYTES, mock_gl_memory);
}

cl_int clRetainMemObject(cl_mem buffer)
{
    return retain(&buffer->owners, OUTCOME());
}

cl_int clReleaseMemObject(cl_mem buffer)
{
    return release(&buffer->owners, OUTCOME());
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    return what == CL_MEM_CONTEXT                ? ANSWER(cl_context, buffer->context)
           : what == CL_MEM_TYPE                 ? ANSWER(cl_mem_object_type, CL_MEM_OBJECT_BUFFER)
           : what == CL_MEM_ASSOCIATED_MEMOBJECT ? ANSWER(cl_mem, NULL)
                                                 : ANSWER(size_t, what == CL_MEM_SIZE ? buffer->size : 0);
}

void *clSVMAlloc(cl_context context, cl_bitfield flags, size_t size, cl_uint alignment)
{
    return mock_fails(__func__) ? NULL : mock_new(size);
}

void clSVMFree(cl_context context, void *memory)
{
    mock_fails(__func__);
    mock_free(memory);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    for (size_t done = 0; done < size; done += pattern_size)
        memcpy(buffer->bytes + offset + done, pattern, pattern_size);
    return queued(event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool waits, size_t offset, size_t size,
                            const void *data, cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    memcpy(buffer->bytes + offset, data, size);
    return queued(event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool waits, size_t offset, size_t size, void *data,
                           cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    memcpy(data, buffer->bytes + offset, size);
    return queued(event);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                           size_t size, cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    memcpy(to->bytes + to_offset, from->bytes + from_offset, size);
    return queued(event);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool waits, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint count, const cl_event *before, cl_event *event, cl_int *result)
{
    return succeeds(OUTCOME(), result) ? buffer->bytes + offset : NULL;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *host, cl_uint count, const cl_event *before,
                               cl_event *event)
{
    PROCEED();
    return queued(event);
}

cl_int clEnqueueAcquireGLObjects(cl_command_queue queue, cl_uint buffer_count, const cl_mem *buffers, cl_uint count,
                                 const cl_event *before, cl_event *event)
{
    PROCEED();
    return queued(event);
}

cl_int clEnqueueReleaseGLObjects(cl_command_queue queue, cl_uint buffer_count, const cl_mem *buffers, cl_uint count,
                                 const cl_event *before, cl_event *event)
{
    PROCEED();
    return queued(event);
}

/* ---- Programs, whose binary is their source ---- */

static cl_program fill_program(cl_program program, const void *text, size_t size, bool is_source)
{
    if (program) {
        program->size = size;
        program->is_source = is_source;
        memcpy(program->text, text, size);
    }
    return program;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *sizes,
                                     cl_int *result)
{
    size_t size = strlen(*sources);
    return fill_program(CREATE(sizeof(struct _cl_program) + size + 1, result), *sources, size, true);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *chosen, const size_t *sizes,
                                     const unsigned char **binaries, cl_int *results, cl_int *result)
{
    return fill_program(CREATE(sizeof(struct _cl_program) + *sizes + 1, result), *binaries, *sizes, false);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *chosen, const char *options,
                      void (*notify)(cl_program, void *), void *data)
{
    PROCEED();
    mock.compilations += program->is_source;
    return strstr(program->text, MOCK_BAD_SOURCE) ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info what, size_t room,
                             void *output, size_t *output_size)
{
    PROCEED();
    return ANSWER_TEXT(program->text);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    return what == CL_PROGRAM_BINARY_SIZES ? ANSWER(size_t, program->size)
                                           : answer(program->text, program->size, SIZE_MAX, *(char **)output, NULL);
}

cl_int clReleaseProgram(cl_program program)
{
    return release(&program->owners, OUTCOME());
}

/* ---- Kernels ---- */

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *result)
{
    cl_kernel kernel = CREATE(sizeof *kernel, result);
    if (kernel)
        kernel->code = mock_hash(0, program->text, program->size);
    return kernel;
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    return release(&kernel->owners, OUTCOME());
}

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    return ANSWER(cl_uint, 1);
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info what, size_t room, void *output,
                          size_t *output_size)
{
    PROCEED();
    return what == CL_KERNEL_ARG_NAME        ? ANSWER_TEXT("a")
           : what == CL_KERNEL_ARG_TYPE_NAME ? ANSWER_TEXT("element*")
           : what == CL_KERNEL_ARG_TYPE_QUALIFIER
               ? ANSWER(cl_kernel_arg_type_qualifier, CL_KERNEL_ARG_TYPE_NONE)
               : ANSWER(cl_kernel_arg_address_qualifier, CL_KERNEL_ARG_ADDRESS_GLOBAL);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t room,
                                void *output, size_t *output_size)
{
    PROCEED();
    if (what == CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
        return answer((size_t[3]){0}, 3 * sizeof(size_t), room, output, output_size);
    return ANSWER(size_t, what == CL_KERNEL_WORK_GROUP_SIZE ? 1024 : 32);
}

/* ThreadSanitizer sees this copy, and so two threads that set one kernel's arguments together. */
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    PROCEED();
    if (index >= MOST_ARGUMENTS || (value && size > sizeof *kernel->arguments))
        return CL_INVALID_ARG_SIZE;
    if (value)
        memcpy(&kernel->arguments[index], value, size);
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offsets,
                              const size_t *global, const size_t *local, cl_uint count, const cl_event *before,
                              cl_event *event)
{
    PROCEED();
    mock_launch(kernel->code, mock_hash(mock_hash(0, global, axes * sizeof *global), local, axes * sizeof *local));
    return queued(event);
}

/* ---- Events ---- */

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    return queued(event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *before, cl_event *event)
{
    PROCEED();
    return (*before)->owners ? queued(event) : CL_INVALID_EVENT_WAIT_LIST;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events)
{
    return (*events)->owners ? OUTCOME() : CL_INVALID_EVENT;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    return ANSWER(cl_int, CL_COMPLETE);
}

cl_int clSetEventCallback(cl_event event, cl_int status, void (*callback)(cl_event, cl_int, void *), void *state)
{
    PROCEED();
    callback(event, status, state);
    return CL_SUCCESS;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void *output, size_t *output_size)
{
    PROCEED();
    return ANSWER(cl_ulong, event->time - (what == CL_PROFILING_COMMAND_START ? MOCK_MICROSECONDS * 1000 : 0));
}

cl_int clReleaseEvent(cl_event event)
{
    return release(&event->owners, OUTCOME());
}

/* NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name) */
