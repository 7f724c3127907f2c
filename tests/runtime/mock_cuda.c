#include "tests/runtime/mock_cuda.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, NOT_FOUND = 500, UNKNOWN = 999 };

/* Holds each definition to the library's own declaration. */
#define DECLARE(name, parameters) cuda_result name parameters;
CUDA_FUNCTIONS(DECLARE)

struct CUctx_st {
    int owners;
};

struct CUfunc_st {
    int dynamic_shared_limit;
};

struct CUmod_st {
    struct CUfunc_st function;
};

struct CUstream_st {
    cuda_context context;
};

struct CUevent_st {
    int launches;
};

struct mock_cuda mock_cuda;

static struct CUctx_st contexts[2];
static _Thread_local cuda_context stack[8];
static _Thread_local int depth;

static cuda_result counted(void)
{
    return ++mock_cuda.calls == mock_cuda.failing_call ? UNKNOWN : CUDA_OK;
}

static bool has_context(void)
{
    return stack[depth] && stack[depth]->owners > 0;
}

static cuda_result in_context(void)
{
    if (!has_context())
        return INVALID_CONTEXT;
    return mock_cuda.crash && mock_cuda.launches ? mock_cuda.crash : counted();
}

/* Leaves the function unless the check gives CUDA_OK. */
#define REQUIRE(check) \
    do { \
        cuda_result outcome = (check); \
        if (outcome != CUDA_OK) \
            return outcome; \
    } while (0)

static void *pointer_to(cuda_address address)
{
    void *pointer = NULL;
    memcpy(&pointer, &address, sizeof pointer);
    return pointer;
}

/* ---- Devices and contexts ---- */

cuda_result cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : CUDA_OK;
}

cuda_result cuDriverGetVersion(int *version)
{
    *version = 13000;
    return CUDA_OK;
}

cuda_result cuGetErrorString(cuda_result result, const char **text)
{
    *text = result == CUDA_ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
    return *text ? CUDA_OK : INVALID_VALUE;
}

cuda_result cuDeviceGetCount(int *count)
{
    *count = COUNT_OF(contexts);
    return CUDA_OK;
}

cuda_result cuDeviceGet(int *device, int index)
{
    *device = index;
    return counted();
}

cuda_result cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Mock GPU %d", device);
    return counted();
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
                          [75] = device == 0 ? 9 : 99,
                          [83] = 1,
                          [95] = 1,
                          [97] = MOCK_OPT_IN_SHARED_BYTES};
    if (attribute >= COUNT_OF(values))
        return INVALID_VALUE;
    *value = values[attribute];
    return counted();
}

cuda_result cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    *bytes = (size_t)(8 + device) << 30;
    return counted();
}

cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    REQUIRE(counted());
    *context = &contexts[device];
    contexts[device].owners++;
    mock_cuda.live_contexts++;
    return CUDA_OK;
}

cuda_result cuDevicePrimaryCtxRelease_v2(int device)
{
    contexts[device].owners--;
    mock_cuda.live_contexts--;
    return CUDA_OK;
}

cuda_result cuCtxGetCurrent(cuda_context *context)
{
    *context = stack[depth];
    return CUDA_OK;
}

cuda_result cuCtxGetDevice(int *device)
{
    *device = has_context() ? (int)(stack[depth] - contexts) : 0;
    return in_context();
}

cuda_result cuCtxSetCurrent(cuda_context context)
{
    stack[depth] = context;
    return CUDA_OK;
}

cuda_result cuCtxPushCurrent_v2(cuda_context context)
{
    if (depth + 1 == COUNT_OF(stack))
        return INVALID_CONTEXT;
    stack[++depth] = context;
    return CUDA_OK;
}

cuda_result cuCtxPopCurrent_v2(cuda_context *context)
{
    if (depth == 0)
        return INVALID_CONTEXT;
    *context = stack[depth--];
    return CUDA_OK;
}

/* ---- Memory ---- */

cuda_result cuMemAlloc_v2(cuda_address *address, size_t bytes)
{
    REQUIRE(bytes ? in_context() : INVALID_VALUE);
    void *memory = NULL;
    if (bytes > (size_t)1 << 30 || posix_memalign(&memory, 256, bytes) != 0)
        return CUDA_OUT_OF_MEMORY;
    memset(memory, 0xAB, bytes);
    memcpy(address, &memory, sizeof memory);
    mock_cuda.live_buffers++;
    return CUDA_OK;
}

cuda_result cuMemFree_v2(cuda_address address)
{
    REQUIRE(has_context() ? CUDA_OK : INVALID_CONTEXT);
    free(pointer_to(address));
    mock_cuda.live_buffers--;
    return CUDA_OK;
}

cuda_result cuMemAllocManaged(cuda_address *address, size_t bytes, unsigned flags)
{
    REQUIRE(flags == 1 ? cuMemAlloc_v2(address, bytes) : INVALID_VALUE);
    mock_cuda.last_managed = pointer_to(*address);
    return CUDA_OK;
}

cuda_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    cuda_address address = 0;
    REQUIRE(flags <= 7 ? cuMemAlloc_v2(&address, bytes) : INVALID_VALUE);
    *memory = pointer_to(address);
    return CUDA_OK;
}

cuda_result cuMemFreeHost(void *memory)
{
    return cuMemFree_v2((uintptr_t)memory);
}

/* Whatever is as aligned as the mock's own memory counts as that of device 0. */
cuda_result cuPointerGetAttribute(void *value, unsigned attribute, cuda_address address)
{
    *(int *)value = attribute == 2 ? 2 : 0;
    return address % 256 ? INVALID_VALUE : in_context();
}

static cuda_result on_stream(cuda_stream stream)
{
    mock_cuda.last_stream = stream;
    return stream && stream->context != stack[depth] ? INVALID_CONTEXT : in_context();
}

cuda_result cuMemsetD32Async(cuda_address address, unsigned value, size_t count, cuda_stream stream)
{
    REQUIRE(on_stream(stream));
    unsigned *words = pointer_to(address);
    for (size_t i = 0; i < count; i++)
        words[i] = value;
    return CUDA_OK;
}

cuda_result cuMemcpyHtoDAsync_v2(cuda_address address, const void *data, size_t bytes, cuda_stream stream)
{
    REQUIRE(on_stream(stream));
    memcpy(pointer_to(address), data, bytes);
    mock_cuda.copies++;
    return CUDA_OK;
}

cuda_result cuMemcpyDtoHAsync_v2(void *data, cuda_address address, size_t bytes, cuda_stream stream)
{
    return cuMemcpyHtoDAsync_v2((uintptr_t)data, pointer_to(address), bytes, stream);
}

cuda_result cuMemcpyDtoDAsync_v2(cuda_address to, cuda_address from, size_t bytes, cuda_stream stream)
{
    return cuMemcpyHtoDAsync_v2(to, pointer_to(from), bytes, stream);
}

/* ---- Modules and launches ---- */

cuda_result cuModuleLoadData(cuda_module *module, const void *image)
{
    REQUIRE(in_context());
    mock_cuda.loaded_ptx = memcmp(image, "\177ELF", 4) != 0;
    if (mock_cuda.loaded_ptx && !strstr(image, ".entry"))
        return CUDA_INVALID_IMAGE;
    *module = malloc(sizeof **module);
    if (!*module)
        return CUDA_OUT_OF_MEMORY;
    (*module)->function.dynamic_shared_limit = MOCK_SHARED_BYTES;
    mock_cuda.modules_loaded++;
    mock_cuda.live_modules++;
    return CUDA_OK;
}

cuda_result cuModuleUnload(cuda_module module)
{
    REQUIRE(has_context() ? CUDA_OK : INVALID_CONTEXT);
    free(module);
    mock_cuda.live_modules--;
    return CUDA_OK;
}

cuda_result cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    *function = &module->function;
    return name && *name ? in_context() : NOT_FOUND;
}

cuda_result cuFuncGetAttribute(int *value, unsigned attribute, cuda_function function)
{
    /* The numbers are those of CUfunction_attribute. */
    const int values[] = {[0] = mock_cuda.block_threads ? mock_cuda.block_threads : 1024, [4] = 32};
    if (!function || attribute >= COUNT_OF(values))
        return INVALID_VALUE;
    *value = values[attribute];
    return in_context();
}

cuda_result cuFuncSetAttribute(cuda_function function, unsigned attribute, int value)
{
    REQUIRE(attribute == 8 && value <= MOCK_OPT_IN_SHARED_BYTES ? in_context() : INVALID_VALUE);
    function->dynamic_shared_limit = value;
    return CUDA_OK;
}

cuda_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cuda_function function, int threads, size_t bytes)
{
    *blocks = bytes <= (size_t)function->dynamic_shared_limit ? MOCK_RESIDENT_BLOCKS : 0;
    return threads > 0 ? in_context() : INVALID_VALUE;
}

cuda_result cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, cuda_function function, size_t (*rule)(int),
                                             size_t bytes, int most)
{
    *blocks = MOCK_MULTIPROCESSORS;
    *threads = 768;
    return function && !rule && !most && bytes <= MOCK_OPT_IN_SHARED_BYTES ? in_context() : INVALID_VALUE;
}

cuda_result cuLaunchKernel(cuda_function function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream,
                           void **parameters, void **extra)
{
    REQUIRE(on_stream(stream));
    if (!x || !y || !z || y > 65535 || z > 65535 || block_x * block_y * block_z > 1024 || block_z > 64 || extra ||
        shared_bytes > (unsigned)function->dynamic_shared_limit)
        return INVALID_VALUE;
    mock_cuda.last =
        (struct mock_launch){{x, y, z}, {block_x, block_y, block_z}, shared_bytes, false, stack[depth], parameters};
    mock_cuda.launches++;
    return CUDA_OK;
}

cuda_result cuLaunchCooperativeKernel(cuda_function function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                      unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream,
                                      void **parameters)
{
    REQUIRE(cuLaunchKernel(function, x, y, z, block_x, block_y, block_z, shared_bytes, stream, parameters, NULL));
    mock_cuda.last.cooperative = true;
    return CUDA_OK;
}

/* ---- Streams ---- */

cuda_result cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    REQUIRE(flags ? INVALID_VALUE : in_context());
    *stream = malloc(sizeof **stream);
    if (!*stream)
        return CUDA_OUT_OF_MEMORY;
    (*stream)->context = stack[depth];
    mock_cuda.live_streams++;
    return CUDA_OK;
}

cuda_result cuStreamDestroy_v2(cuda_stream stream)
{
    free(stream);
    mock_cuda.live_streams--;
    return CUDA_OK;
}

cuda_result cuStreamGetCtx(cuda_stream stream, cuda_context *context)
{
    *context = stream ? stream->context : stack[depth];
    return *context ? counted() : INVALID_CONTEXT;
}

cuda_result cuStreamWaitEvent(cuda_stream stream, cuda_event event, unsigned flags)
{
    return event && !flags ? on_stream(stream) : INVALID_VALUE;
}

cuda_result cuCtxSynchronize(void)
{
    mock_cuda.waits++;
    return in_context();
}

cuda_result cuMemGetInfo_v2(size_t *unused, size_t *total)
{
    *unused = (size_t)5 << 30;
    *total = (size_t)8 << 30;
    return in_context();
}

cuda_result cuStreamSynchronize(cuda_stream stream)
{
    mock_cuda.waits++;
    return on_stream(stream);
}

/* ---- Events, by whose clock each launch takes 2 ms ---- */

cuda_result cuEventCreate(cuda_event *event, unsigned flags)
{
    REQUIRE(flags ? INVALID_VALUE : in_context());
    *event = calloc(1, sizeof **event);
    mock_cuda.live_events += *event != NULL;
    return *event ? CUDA_OK : CUDA_OUT_OF_MEMORY;
}

cuda_result cuEventRecord(cuda_event event, cuda_stream stream)
{
    event->launches = mock_cuda.launches;
    return on_stream(stream);
}

cuda_result cuEventQuery(cuda_event event)
{
    return cuEventSynchronize(event);
}

cuda_result cuEventSynchronize(cuda_event event)
{
    return event ? in_context() : INVALID_VALUE;
}

cuda_result cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event end)
{
    *milliseconds = 2.0f * (float)(end->launches - start->launches);
    return in_context();
}

cuda_result cuEventDestroy_v2(cuda_event event)
{
    free(event);
    mock_cuda.live_events--;
    return CUDA_OK;
}
