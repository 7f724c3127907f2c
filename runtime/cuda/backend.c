/* Runs kernels through CUDA's driver API, in the device's primary context and its legacy default stream. */
#include "runtime/backend.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/failure.h"

/* CUDA's own limits, which no attribute reports. */
enum { THREAD_PRIVATE_BYTES = 512 * 1024, PARAMETER_BYTES = 4096 };

struct context {
    const struct cuda_driver *driver;
    cuda_context handle;
    int index, device;
    int64_t multiprocessors, usual_shared_bytes, most_shared_bytes, can_cooperate;
};

struct binary {
    cuda_module module;
    cuda_function function;
    int block_threads, registers, static_shared_bytes;
};

/* ---- The current context ---- */

/* Makes the context current on this thread. A context of the host program's is put back by `leave`. Where the thread
 * has none, that of device 0 stays, as CUDA's runtime API would have it, which spares later calls the change. */
static cuda_result enter(const struct context *context, bool *pushed)
{
    const struct cuda_driver *driver = context->driver;
    cuda_context current = NULL;
    *pushed = false;
    cuda_result result = driver->cuCtxGetCurrent(&current);
    if (result != CUDA_OK || current == context->handle)
        return result;
    if (!current && context->index == 0)
        return driver->cuCtxSetCurrent(context->handle);
    result = driver->cuCtxPushCurrent_v2(context->handle);
    *pushed = result == CUDA_OK;
    return result;
}

/* Returns the first failure. */
static cuda_result leave(const struct context *context, bool pushed, cuda_result result)
{
    cuda_context popped = NULL;
    cuda_result left = pushed ? context->driver->cuCtxPopCurrent_v2(&popped) : CUDA_OK;
    return result != CUDA_OK ? result : left;
}

/* Sets `result` to that of `call`, made with the context current. */
#define IN_CONTEXT(context, result, call) \
    do { \
        bool pushed = false; \
        (result) = enter(context, &pushed); \
        (result) = leave(context, pushed, (result) == CUDA_OK ? (call) : (result)); \
    } while (0)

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

static krn_status cuda_open(int index, void **opened, struct device_description *description, krn_error **error)
{
    const struct cuda_driver *driver = cuda_driver_get(error);
    if (!driver)
        return KRN_ERROR_DEVICE;
    if (index >= driver->device_count)
        return error_set(error, KRN_ERROR_DEVICE, "there is no device cuda:%d, since CUDA finds %d", index,
                         driver->device_count);
    struct context *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory(error);
    *context = (struct context){.driver = driver, .index = index};
    cuda_result result = driver->cuDeviceGet(&context->device, index);
    if (result == CUDA_OK)
        result = describe(context, description);
    if (result == CUDA_OK)
        result = driver->cuDevicePrimaryCtxRetain(&context->handle, context->device);
    if (result == CUDA_OK)
        *opened = context;
    else
        free(context);
    return cuda_driver_report(result, "open the device", error);
}

static void cuda_close(void *opened)
{
    struct context *context = opened;
    context->driver->cuDevicePrimaryCtxRelease_v2(context->device);
    free(context);
}

static krn_status cuda_finish(void *opened, krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuStreamSynchronize(NULL));
    return cuda_driver_report(result, "wait for the device", error);
}

/* ---- Memory ---- */

/* cuMemFree waits for work that may use the memory. */
static void cuda_release(void *opened, union buffer buffer)
{
    const struct context *context = opened;
    bool pushed = false;
    if (enter(context, &pushed) == CUDA_OK)
        leave(context, pushed, context->driver->cuMemFree_v2(buffer.bits));
}

static krn_status cuda_allocate(void *opened, size_t bytes, union buffer *buffer, krn_error **error)
{
    const struct context *context = opened;
    cuda_address address = 0;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuMemAlloc_v2(&address, bytes));
    buffer->bits = address;
    if (result == CUDA_OUT_OF_MEMORY)
        return error_set(error, KRN_ERROR_MEMORY, "the device has no room for %zu bytes", bytes);
    return cuda_driver_report(result, "allocate memory", error);
}

static krn_status cuda_zero(void *opened, union buffer buffer, size_t bytes, krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuMemsetD32_v2(buffer.bits, 0, bytes / 4));
    return cuda_driver_report(result, "clear memory", error);
}

static krn_status cuda_write(void *opened, union buffer buffer, size_t offset, const void *data, size_t bytes,
                             krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuMemcpyHtoD_v2(buffer.bits + offset, data, bytes));
    return cuda_driver_report(result, "copy to the device", error);
}

static krn_status cuda_read(void *opened, union buffer buffer, size_t offset, void *data, size_t bytes,
                            krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    IN_CONTEXT(context, result, context->driver->cuMemcpyDtoH_v2(data, buffer.bits + offset, bytes));
    return cuda_driver_report(result, "copy from the device", error);
}

/* ---- Binaries ---- */

static void cuda_unload(void *opened, void *built)
{
    const struct context *context = opened;
    struct binary *binary = built;
    bool pushed = false;
    if (binary->module && enter(context, &pushed) == CUDA_OK)
        leave(context, pushed, context->driver->cuModuleUnload(binary->module));
    free(binary);
}

static cuda_result load_image(const struct cuda_driver *driver, const char *image, const char *entry,
                              struct binary *binary)
{
    cuda_module module = NULL;
    cuda_result result = driver->cuModuleLoadData(&module, image);
    if (result != CUDA_OK)
        return result;
    binary->module = module;
    result = driver->cuModuleGetFunction(&binary->function, module, entry);
    if (result == CUDA_OK)
        result = driver->cuFuncGetAttribute(&binary->block_threads, CUDA_FUNCTION_BLOCK_THREADS, binary->function);
    if (result == CUDA_OK)
        result = driver->cuFuncGetAttribute(&binary->registers, CUDA_FUNCTION_REGISTERS, binary->function);
    if (result == CUDA_OK)
        result = driver->cuFuncGetAttribute(&binary->static_shared_bytes, CUDA_FUNCTION_STATIC_SHARED_BYTES,
                                            binary->function);
    return result;
}

static krn_status cuda_build(void *opened, const struct artifact *artifact, void **built, krn_error **error)
{
    const struct context *context = opened;
    krn_error *failure = NULL;
    char *image = nvrtc_compile_for_device(artifact, context->driver->version, &failure);
    if (!image)
        return failure_hand_over(failure, error);
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary) {
        free(image);
        return error_out_of_memory(error);
    }
    cuda_result result;
    IN_CONTEXT(context, result, load_image(context->driver, image, artifact->entry, binary));
    free(image);
    if (result == CUDA_OK)
        *built = binary;
    else
        cuda_unload(opened, binary);
    return cuda_driver_report(result, "load the compiled kernel", error);
}

/* ---- Launches ---- */

static int64_t volume(const int64_t *extents)
{
    return extents[0] * extents[1] * extents[2];
}

static krn_status admit_shared_memory(const struct context *context, const struct dispatch *dispatch, krn_error **error)
{
    const struct binary *binary = dispatch->binary;
    int64_t wanted = binary->static_shared_bytes + dispatch->geometry.shared_bytes;
    if (wanted <= context->usual_shared_bytes)
        return KRN_OK;
    if (wanted > context->most_shared_bytes)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &dispatch->artifact->place, NULL,
                        "'%s' needs %" PRId64 " bytes of shared memory for a block, but %s has %" PRId64,
                        dispatch->artifact->kernel, wanted, dispatch->artifact->target.name,
                        context->most_shared_bytes);
    /* Asking for all there is means that no later launch of the binary can lower the limit under an earlier one. */
    int limit = (int)context->most_shared_bytes - binary->static_shared_bytes;
    cuda_result result;
    IN_CONTEXT(context, result,
               context->driver->cuFuncSetAttribute(binary->function, CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT, limit));
    return cuda_driver_report(result, "give the kernel more shared memory", error);
}

static krn_status admit_cooperative(const struct context *context, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct geometry *geometry = &dispatch->geometry;
    const struct binary *binary = dispatch->binary;
    if (!context->can_cooperate)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, NULL,
                        "'%s' synchronises the whole grid, which %s cannot do", artifact->kernel,
                        artifact->target.name);
    int each = 0;
    cuda_result result;
    IN_CONTEXT(context, result,
               context->driver->cuOccupancyMaxActiveBlocksPerMultiprocessor(
                   &each, binary->function, (int)volume(geometry->block), (size_t)geometry->shared_bytes));
    int64_t resident = each * context->multiprocessors;
    if (result != CUDA_OK || volume(geometry->grid) <= resident)
        return cuda_driver_report(result, "count the blocks that fit on the device", error);
    return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "launch fewer blocks, and let each thread loop",
                    "'%s' synchronises the whole grid, so all its %" PRId64 " blocks must run at once, but %s holds "
                    "only %" PRId64,
                    artifact->kernel, volume(geometry->grid), artifact->target.name, resident);
}

static krn_status cuda_admit(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct binary *binary = dispatch->binary;
    int64_t threads = volume(dispatch->geometry.block);
    if (threads > binary->block_threads)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "use a smaller block, or set max_registers",
                        "'%s' takes %d registers for a thread, so a block can have %d threads on %s, not %" PRId64,
                        artifact->kernel, binary->registers, binary->block_threads, artifact->target.name, threads);
    krn_status status = admit_shared_memory(opened, dispatch, error);
    return status == KRN_OK && artifact->cooperative ? admit_cooperative(opened, dispatch, error) : status;
}

static cuda_result enqueue(const struct cuda_driver *driver, const struct dispatch *dispatch)
{
    cuda_function function = ((const struct binary *)dispatch->binary)->function;
    const int64_t *grid = dispatch->geometry.grid, *block = dispatch->geometry.block;
    unsigned shared_bytes = (unsigned)dispatch->geometry.shared_bytes;
    if (dispatch->artifact->cooperative)
        return driver->cuLaunchCooperativeKernel(function, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2],
                                                 (unsigned)block[0], (unsigned)block[1], (unsigned)block[2],
                                                 shared_bytes, NULL, dispatch->parameters);
    return driver->cuLaunchKernel(function, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2], (unsigned)block[0],
                                  (unsigned)block[1], (unsigned)block[2], shared_bytes, NULL, dispatch->parameters,
                                  NULL);
}

static krn_status cuda_launch(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    const struct context *context = opened;
    cuda_result result;
    IN_CONTEXT(context, result, enqueue(context->driver, dispatch));
    return result == CUDA_OK ? KRN_OK : cuda_driver_report(result, "launch the kernel", error);
}

static cuda_result time_between(const struct cuda_driver *driver, cuda_event start, cuda_event end,
                                const struct dispatch *dispatch, int repeats, float *milliseconds)
{
    cuda_result result = driver->cuEventRecord(start, NULL);
    for (int i = 0; result == CUDA_OK && i < repeats; i++)
        result = enqueue(driver, dispatch);
    if (result == CUDA_OK)
        result = driver->cuEventRecord(end, NULL);
    if (result == CUDA_OK)
        result = driver->cuEventSynchronize(end);
    return result == CUDA_OK ? driver->cuEventElapsedTime(milliseconds, start, end) : result;
}

static cuda_result time_launches(const struct cuda_driver *driver, const struct dispatch *dispatch, int repeats,
                                 float *milliseconds)
{
    cuda_event start = NULL, end = NULL;
    cuda_result result = driver->cuEventCreate(&start, 0);
    if (result != CUDA_OK)
        return result;
    result = driver->cuEventCreate(&end, 0);
    if (result == CUDA_OK) {
        result = time_between(driver, start, end, dispatch, repeats, milliseconds);
        driver->cuEventDestroy_v2(end);
    }
    driver->cuEventDestroy_v2(start);
    return result;
}

static krn_status cuda_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds,
                            krn_error **error)
{
    const struct context *context = opened;
    float milliseconds = 0;
    cuda_result result;
    IN_CONTEXT(context, result, time_launches(context->driver, dispatch, repeats, &milliseconds));
    *seconds = milliseconds * 1e-3;
    return cuda_driver_report(result, "time the kernel", error);
}

const struct backend cuda_backend = {
    .name = "cuda",
    .open = cuda_open,
    .close = cuda_close,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .zero = cuda_zero,
    .write = cuda_write,
    .read = cuda_read,
    .build = cuda_build,
    .unload = cuda_unload,
    .admit = cuda_admit,
    .launch = cuda_launch,
    .time = cuda_time,
    .finish = cuda_finish,
};
