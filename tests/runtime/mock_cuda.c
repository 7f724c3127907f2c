#include "tests/runtime/mock_cuda.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, NOT_FOUND = 500, UNKNOWN = 999 };

/* Holds each definition to the library's own declaration. */
#define DECLARE(name, parameters) cuda_result name parameters;
CUDA_FUNCTIONS(DECLARE)
CUDA_PARAMETER_FUNCTIONS(DECLARE)
CUDA_GL_FUNCTIONS(DECLARE)

struct CUctx_st {
    atomic_int owners;
};

struct CUfunc_st {
    int dynamic_shared_limit, resident_blocks;
    uint64_t code;
    bool was_captured;
};

struct CUmod_st {
    struct CUfunc_st function;
};

struct CUstream_st {
    cuda_context context;
    struct mock_queue queue;
};

struct CUevent_st {
    int64_t clock;
    int work;
    bool is_timed;
};

struct CUgraphicsResource_st {
    bool is_mapped;
};

struct mock_cuda mock_cuda;

static struct CUctx_st contexts[2];
static _Thread_local cuda_context stack[8];
static _Thread_local int depth, own_queue;
static _Thread_local unsigned capture_mode;
static atomic_int queue_count;

static bool is_object(cuda_stream stream)
{
    return (uintptr_t)stream > CUDA_STREAM_PER_THREAD;
}

struct mock_queue mock_cuda_queue(cuda_stream stream)
{
    bool is_per_thread = (uintptr_t)stream == CUDA_STREAM_PER_THREAD;
    if (is_per_thread && !own_queue)
        own_queue = ++queue_count;
    return is_object(stream) ? stream->queue : (struct mock_queue){is_per_thread ? own_queue : 0, true};
}

static cuda_result outcome_of(const char *function)
{
    return !mock_fails(function) ? CUDA_OK : mock.is_out_of_memory ? CUDA_OUT_OF_MEMORY : UNKNOWN;
}

static bool has_context(void)
{
    return stack[depth] && stack[depth]->owners > 0;
}

static cuda_result outcome_in_context(const char *function)
{
    if (!has_context())
        return INVALID_CONTEXT;
    return mock_cuda.crash && mock.launches ? mock_cuda.crash : outcome_of(function);
}

static cuda_result outcome_on_stream(cuda_stream stream, const char *function)
{
    mock_cuda.last_stream = stream;
    return is_object(stream) && stream->context != stack[depth] ? INVALID_CONTEXT : outcome_in_context(function);
}

#define OUTCOME() outcome_of(__func__)
#define IN_CONTEXT() outcome_in_context(__func__)
#define ON_STREAM(stream) outcome_on_stream(stream, __func__)

/* Leaves the function unless the check gives CUDA_OK. */
#define REQUIRE(check) \
    do { \
        cuda_result checked = (check); \
        if (checked != CUDA_OK) \
            return checked; \
    } while (0)

/* Some calls spoil a capture on any stream, unless their thread has asked that they do not. */
static void disturb_capture(void)
{
    if (mock_cuda.captured && capture_mode != CUDA_CAPTURE_RELAXED)
        mock_cuda.misuses++;
}

cuda_result mock_cuda_outcome(const cuda_stream *stream, const char *function)
{
    return stream ? outcome_on_stream(*stream, function) : outcome_in_context(function);
}

/* ---- Devices and contexts ---- */

cuda_result cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : OUTCOME();
}

cuda_result cuDriverGetVersion(int *version)
{
    *version = mock_cuda.version ? mock_cuda.version : 13000;
    return OUTCOME();
}

cuda_result cuGetErrorString(cuda_result result, const char **text)
{
    *text = result == CUDA_ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
    return *text ? CUDA_OK : INVALID_VALUE;
}

cuda_result cuDeviceGetCount(int *count)
{
    *count = COUNT_OF(contexts);
    return OUTCOME();
}

cuda_result cuDeviceGet(int *device, int index)
{
    *device = index;
    return OUTCOME();
}

cuda_result cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Mock GPU %d", device);
    return OUTCOME();
}

cuda_result cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    /* The numbers are those of CUdevice_attribute. */
    const int values[] = {[1] = 1024,
                          [2] = 1024,
                          [3] = 1024,
                          [4] = 64,
                          [5] = INT32_MAX,
                          [6] = 65535,
                          [7] = 65535,
                          [8] = MOCK_SHARED_BYTES,
                          [16] = MOCK_MULTIPROCESSORS,
                          [75] = device            ? 99
                                 : mock_cuda.major ? mock_cuda.major
                                                   : 9,
                          [83] = 1,
                          [95] = 1,
                          [97] = MOCK_OPT_IN_SHARED_BYTES};
    if (attribute >= COUNT_OF(values))
        return INVALID_VALUE;
    *value = values[attribute];
    return OUTCOME();
}

cuda_result cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    *bytes = (size_t)(8 + device) << 30;
    return OUTCOME();
}

cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    REQUIRE(OUTCOME());
    *context = &contexts[device];
    contexts[device].owners++;
    mock.handles++;
    return CUDA_OK;
}

cuda_result cuDevicePrimaryCtxRelease_v2(int device)
{
    contexts[device].owners--;
    mock.handles--;
    return OUTCOME();
}

cuda_result cuCtxGetCurrent(cuda_context *context)
{
    REQUIRE(OUTCOME());
    *context = stack[depth];
    return CUDA_OK;
}

cuda_result cuCtxGetDevice(int *device)
{
    *device = has_context() ? (int)(stack[depth] - contexts) : 0;
    return IN_CONTEXT();
}

cuda_result cuCtxSetCurrent(cuda_context context)
{
    REQUIRE(OUTCOME());
    stack[depth] = context;
    return CUDA_OK;
}

cuda_result cuCtxPushCurrent_v2(cuda_context context)
{
    REQUIRE(depth + 1 == COUNT_OF(stack) ? INVALID_CONTEXT : OUTCOME());
    stack[++depth] = context;
    return CUDA_OK;
}

cuda_result cuCtxPopCurrent_v2(cuda_context *context)
{
    if (depth == 0)
        return INVALID_CONTEXT;
    *context = stack[depth--];
    return OUTCOME();
}

/* ---- Memory ---- */

static cuda_result allocate(cuda_address *address, size_t bytes, cuda_result outcome)
{
    REQUIRE(!bytes ? INVALID_VALUE : bytes > (size_t)1 << 30 || mock_cuda.is_full ? CUDA_OUT_OF_MEMORY : outcome);
    *address = (uintptr_t)memset(mock_new(bytes), 0xAB, bytes);
    return CUDA_OK;
}

static cuda_result release(void *handle, cuda_result outcome)
{
    /* A failure may have kept the context from being made current. */
    REQUIRE(has_context() || mock.failed ? CUDA_OK : INVALID_CONTEXT);
    mock_free(handle);
    return outcome;
}

cuda_result cuMemGetInfo_v2(size_t *unused, size_t *total)
{
    *unused = (size_t)5 << 30;
    *total = (size_t)8 << 30;
    return IN_CONTEXT();
}

cuda_result cuMemAlloc_v2(cuda_address *address, size_t bytes)
{
    disturb_capture();
    bool is_full = mock_cuda.most_buffers && mock_cuda.live_buffers >= mock_cuda.most_buffers;
    REQUIRE(allocate(address, bytes, is_full ? CUDA_OUT_OF_MEMORY : IN_CONTEXT()));
    mock_cuda.live_buffers++;
    mock_cuda.buffers_made++;
    return CUDA_OK;
}

cuda_result cuMemFree_v2(cuda_address address)
{
    mock_work_finish(NULL);
    mock_cuda.live_buffers--;
    return release(pointer_to(address), OUTCOME());
}

cuda_result cuMemAllocManaged(cuda_address *address, size_t bytes, unsigned flags)
{
    REQUIRE(allocate(address, bytes, flags == 1 ? IN_CONTEXT() : INVALID_VALUE));
    mock_cuda.live_buffers++;
    mock_cuda.last_managed = pointer_to(*address);
    return CUDA_OK;
}

cuda_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    cuda_address address = 0;
    REQUIRE(allocate(&address, bytes, flags <= 7 ? IN_CONTEXT() : INVALID_VALUE));
    *memory = pointer_to(address);
    return CUDA_OK;
}

cuda_result cuMemFreeHost(void *memory)
{
    mock_work_forbid(memory);
    return release(memory, OUTCOME());
}

/* Whatever is as aligned as the mock's own memory counts as that of device 0. */
cuda_result cuPointerGetAttribute(void *value, unsigned attribute, cuda_address address)
{
    *(int *)value = attribute == 2 ? 2 : 0;
    return address % 256 ? INVALID_VALUE : IN_CONTEXT();
}

cuda_result cuMemsetD32Async(cuda_address address, unsigned value, size_t count, cuda_stream stream)
{
    REQUIRE(value ? INVALID_VALUE : ON_STREAM(stream));
    if (!stream || stream != mock_cuda.captured)
        mock_work_add(
            (struct mock_work){.queue = mock_cuda_queue(stream), .to = pointer_to(address), .bytes = 4 * count});
    return CUDA_OK;
}

static cuda_result copy(void *to, const void *from, size_t bytes, cuda_stream stream, cuda_result outcome)
{
    REQUIRE(outcome);
    mock_work_add((struct mock_work){.queue = mock_cuda_queue(stream), .to = to, .from = from, .bytes = bytes});
    mock_cuda.copies++;
    return CUDA_OK;
}

cuda_result cuMemcpyHtoDAsync_v2(cuda_address address, const void *data, size_t bytes, cuda_stream stream)
{
    return copy(pointer_to(address), data, bytes, stream, ON_STREAM(stream));
}

cuda_result cuMemcpyDtoHAsync_v2(void *data, cuda_address address, size_t bytes, cuda_stream stream)
{
    return copy(data, pointer_to(address), bytes, stream, ON_STREAM(stream));
}

cuda_result cuMemcpyDtoDAsync_v2(cuda_address to, cuda_address from, size_t bytes, cuda_stream stream)
{
    return copy(pointer_to(to), pointer_to(from), bytes, stream, ON_STREAM(stream));
}

/* ---- OpenGL ---- */

cuda_result cuGraphicsGLRegisterBuffer(cuda_resource *resource, unsigned name, unsigned flags)
{
    REQUIRE(name == MOCK_GL_BUFFER && !flags ? IN_CONTEXT() : INVALID_VALUE);
    *resource = mock_new(sizeof **resource);
    return CUDA_OK;
}

cuda_result cuGraphicsUnregisterResource(cuda_resource resource)
{
    return release(resource, OUTCOME());
}

cuda_result cuGraphicsMapResources(unsigned count, cuda_resource *resources, cuda_stream stream)
{
    REQUIRE(count == 1 && !(*resources)->is_mapped ? ON_STREAM(stream) : INVALID_VALUE);
    (*resources)->is_mapped = true;
    return CUDA_OK;
}

cuda_result cuGraphicsUnmapResources(unsigned count, cuda_resource *resources, cuda_stream stream)
{
    REQUIRE(count == 1 && (*resources)->is_mapped ? ON_STREAM(stream) : INVALID_VALUE);
    (*resources)->is_mapped = false;
    return CUDA_OK;
}

cuda_result cuGraphicsResourceGetMappedPointer_v2(cuda_address *address, size_t *bytes, cuda_resource resource)
{
    *address = (uintptr_t)mock_gl_memory;
    *bytes = MOCK_GL_BYTES;
    return resource->is_mapped ? IN_CONTEXT() : INVALID_VALUE;
}

/* ---- Modules and launches ---- */

cuda_result cuModuleLoadData(cuda_module *module, const void *image)
{
    REQUIRE(IN_CONTEXT());
    mock_cuda.loaded_ptx = memcmp(image, "\177ELF", 4) != 0;
    if (mock_cuda.loaded_ptx && !strstr(image, ".entry"))
        return CUDA_INVALID_IMAGE;
    const char *source = (const char *)image + (mock_cuda.loaded_ptx ? 0 : 4);
    uint64_t code = mock_hash(0, source, strlen(source));
    if (mock_refuses(MOCK_LOAD, code))
        return CUDA_INVALID_IMAGE;
    *module = mock_new(sizeof **module);
    (*module)->function = (struct CUfunc_st){
        MOCK_SHARED_BYTES, mock_cuda.resident_blocks ? mock_cuda.resident_blocks : MOCK_RESIDENT_BLOCKS, code, false};
    mock_cuda.modules_loaded++;
    mock_cuda.live_modules++;
    return CUDA_OK;
}

cuda_result cuModuleUnload(cuda_module module)
{
    mock_cuda.live_modules -= has_context();
    if (module->function.was_captured)
        mock_cuda.graphs_broken++;
    mock_work_forbid(&module->function);
    return release(module, OUTCOME());
}

cuda_result cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    *function = &module->function;
    return name && *name ? IN_CONTEXT() : NOT_FOUND;
}

cuda_result cuFuncGetAttribute(int *value, unsigned attribute, cuda_function function)
{
    /* The numbers are those of CUfunction_attribute. */
    const int values[] = {[0] = mock_cuda.block_threads ? mock_cuda.block_threads : 1024, [4] = 32};
    if (!function || attribute >= COUNT_OF(values))
        return INVALID_VALUE;
    *value = values[attribute];
    return IN_CONTEXT();
}

cuda_result cuFuncGetParamInfo(cuda_function function, size_t index, size_t *offset, size_t *size)
{
    REQUIRE(IN_CONTEXT());
    *offset = 0;
    *size = sizeof(cuda_address);
    return function && index == 0 ? CUDA_OK : INVALID_VALUE;
}

cuda_result cuFuncSetAttribute(cuda_function function, unsigned attribute, int value)
{
    REQUIRE(attribute == 8 && value <= MOCK_OPT_IN_SHARED_BYTES ? IN_CONTEXT() : INVALID_VALUE);
    function->dynamic_shared_limit = value;
    return CUDA_OK;
}

cuda_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cuda_function function, int threads, size_t bytes)
{
    *blocks = bytes <= (size_t)function->dynamic_shared_limit ? function->resident_blocks : 0;
    return threads > 0 ? IN_CONTEXT() : INVALID_VALUE;
}

cuda_result cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, cuda_function function, size_t (*rule)(int),
                                             size_t bytes, int most)
{
    *blocks = MOCK_MULTIPROCESSORS;
    *threads = 768;
    return function && !rule && !most && bytes <= MOCK_OPT_IN_SHARED_BYTES ? IN_CONTEXT() : INVALID_VALUE;
}

void mock_cuda_launch(cuda_function function, struct mock_launch launch, cuda_stream stream)
{
    mock_cuda.last = launch;
    mock_launch(function->code,
                mock_hash(mock_hash(0, launch.grid, sizeof launch.grid), launch.block, sizeof launch.block));
    void *array = mock_cuda.kernel ? *(void **)launch.parameters[0] : NULL;
    if (!stream || stream != mock_cuda.captured)
        mock_work_add((struct mock_work){.queue = mock_cuda_queue(stream), .to = array, .function = function});
    else
        function->was_captured = true;
}

static cuda_result launch(cuda_function function, struct mock_launch launch, cuda_stream stream, cuda_result outcome)
{
    const unsigned *grid = launch.grid, *block = launch.block;
    REQUIRE(outcome);
    if (!grid[0] || !grid[1] || !grid[2] || grid[1] > 65535 || grid[2] > 65535 ||
        block[0] * block[1] * block[2] > 1024 || block[2] > 64 ||
        launch.shared_bytes > (unsigned)function->dynamic_shared_limit)
        return INVALID_VALUE;
    if (mock_refuses(MOCK_LAUNCH, function->code))
        return CUDA_OUT_OF_MEMORY;
    mock_cuda_launch(function, launch, stream);
    return CUDA_OK;
}

cuda_result cuLaunchKernel(cuda_function function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream,
                           void **parameters, void **extra)
{
    struct mock_launch plain = {{x, y, z}, {block_x, block_y, block_z}, shared_bytes, false, stack[depth], parameters};
    return launch(function, plain, stream, extra ? INVALID_VALUE : ON_STREAM(stream));
}

cuda_result cuLaunchCooperativeKernel(cuda_function function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                      unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream,
                                      void **parameters)
{
    struct mock_launch whole = {{x, y, z}, {block_x, block_y, block_z}, shared_bytes, true, stack[depth], parameters};
    return launch(function, whole, stream, ON_STREAM(stream));
}

/* ---- Streams ---- */

cuda_result cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    REQUIRE(flags > 1 ? INVALID_VALUE : IN_CONTEXT());
    *stream = mock_new(sizeof **stream);
    **stream = (struct CUstream_st){stack[depth], {++queue_count, !flags}};
    return CUDA_OK;
}

cuda_result cuStreamDestroy_v2(cuda_stream stream)
{
    mock_free(stream);
    return OUTCOME();
}

cuda_result cuStreamGetCtx(cuda_stream stream, cuda_context *context)
{
    *context = is_object(stream) ? stream->context : stack[depth];
    return *context ? OUTCOME() : INVALID_CONTEXT;
}

cuda_result cuStreamIsCapturing(cuda_stream stream, unsigned *status)
{
    *status = stream && stream == mock_cuda.captured;
    return ON_STREAM(stream);
}

cuda_result cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    unsigned before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return OUTCOME();
}

cuda_result cuStreamWaitEvent(cuda_stream stream, cuda_event event, unsigned flags)
{
    REQUIRE(event && !flags ? ON_STREAM(stream) : INVALID_VALUE);
    if (stream && stream == mock_cuda.captured)
        mock_cuda.misuses++;
    mock_work_add((struct mock_work){.queue = mock_cuda_queue(stream), .awaited = event->work});
    return CUDA_OK;
}

cuda_result cuCtxSynchronize(void)
{
    mock_cuda.waits++;
    mock_work_finish(NULL);
    return IN_CONTEXT();
}

cuda_result cuStreamSynchronize(cuda_stream stream)
{
    struct mock_queue queue = mock_cuda_queue(stream);
    mock_cuda.waits++;
    mock_work_finish(&queue);
    return ON_STREAM(stream);
}

/* ---- Events ---- */

cuda_result cuEventCreate(cuda_event *event, unsigned flags)
{
    REQUIRE(flags && flags != 2 ? INVALID_VALUE : IN_CONTEXT());
    *event = mock_new(sizeof **event);
    (*event)->is_timed = !flags;
    return CUDA_OK;
}

cuda_result cuEventRecord(cuda_event event, cuda_stream stream)
{
    REQUIRE(ON_STREAM(stream));
    if (stream && stream == mock_cuda.captured)
        mock_cuda.misuses++;
    event->clock = mock.clock;
    event->work = mock_work_add((struct mock_work){.queue = mock_cuda_queue(stream)});
    return CUDA_OK;
}

cuda_result cuEventQuery(cuda_event event)
{
    REQUIRE(event ? IN_CONTEXT() : INVALID_VALUE);
    disturb_capture();
    return mock_work_is_done(event->work) ? CUDA_OK : CUDA_NOT_READY;
}

cuda_result cuEventSynchronize(cuda_event event)
{
    REQUIRE(event ? IN_CONTEXT() : INVALID_VALUE);
    mock_cuda.waits++;
    mock_work_run(event->work);
    return CUDA_OK;
}

cuda_result cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event end)
{
    disturb_capture();
    *milliseconds = (float)(end->clock - start->clock) / 1000;
    return start->is_timed && end->is_timed ? IN_CONTEXT() : INVALID_VALUE;
}

cuda_result cuEventDestroy_v2(cuda_event event)
{
    mock_free(event);
    return OUTCOME();
}
