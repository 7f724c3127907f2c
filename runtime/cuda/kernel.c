/* Loads CUDA's kernels and launches them. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/cuda/context.h"
#include "runtime/cuda/debug_info.h"
#include "runtime/cuda/image.h"
#include "runtime/failure.h"

struct binary {
    cuda_module module;
    cuda_function function;
    int block_threads, registers, static_shared_bytes;
    atomic_bool was_captured;
};

/* ---- Binaries ---- */

void cuda_unload(void *opened, void *built)
{
    const struct context *context = opened;
    struct binary *binary = built;
    if (binary->module)
        RELEASE_IN_CONTEXT(context, context->driver->cuModuleUnload(binary->module));
    free(binary);
}

bool cuda_was_captured(const void *built)
{
    return ((const struct binary *)built)->was_captured;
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

krn_status cuda_build(void *opened, const struct artifact *artifact, void **built, krn_error **error)
{
    const struct context *context = opened;
    krn_error *failure = NULL;
    struct image image = {.entry = artifact->entry};
    if (!artifact->image && !image_obtain(artifact, IMAGE_TO_LOAD, context->driver->version,
                                          !context->settings.skips_cache, &image, &failure))
        return failure_hand_over(failure, error);
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary) {
        free(image.data);
        return error_out_of_memory(error);
    }
    cuda_result result;
    const char *code = artifact->image ? artifact->image : image.data;
    BESIDE_CAPTURES(context, IN_CONTEXT(context, result, load_image(context->driver, code, image.entry, binary)));
    free(image.data);
    if (result == CUDA_OK)
        *built = binary;
    else
        cuda_unload(opened, binary);
    return cuda_driver_report(result, "load the compiled kernel", error);
}

/* The arena must not jump past the image's owner. */
static bool read_signature(struct arena *arena, const struct image *image, struct signature *signature)
{
    jmp_buf escape, *outer = arena->escape;
    arena->escape = &escape;
    if (setjmp(escape)) {
        arena->escape = outer;
        return false;
    }
    debug_info_read(arena, image->data, image->entry, signature);
    arena->escape = outer;
    return true;
}

krn_status cuda_describe_kernel(void *opened, const struct artifact *artifact, void *built, struct arena *arena,
                                struct signature *signature, krn_error **error)
{
    (void)built;
    const struct context *context = opened;
    krn_error *failure = NULL;
    struct image image = {0};
    if (image_obtain(artifact, IMAGE_TO_READ, context->driver->version, !context->settings.skips_cache, &image,
                     &failure) &&
        !read_signature(arena, &image, signature))
        error_out_of_memory(&failure);
    free(image.data);
    /* Some code compiles only when it is optimised, which debugging rules out. */
    if (krn_error_status(failure) != KRN_ERROR_SOURCE)
        return failure_hand_over(failure, error);
    krn_error_free(failure);
    return KRN_OK;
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

static krn_status count_resident(const struct context *context, const struct dispatch *dispatch, int64_t *blocks,
                                 krn_error **error)
{
    const struct geometry *geometry = &dispatch->geometry;
    const struct binary *binary = dispatch->binary;
    /* The driver counts none for more shared memory than the kernel has been allowed. */
    krn_status status = admit_shared_memory(context, dispatch, error);
    if (status != KRN_OK)
        return status;
    int each = 0;
    cuda_result result;
    IN_CONTEXT(context, result,
               context->driver->cuOccupancyMaxActiveBlocksPerMultiprocessor(
                   &each, binary->function, (int)volume(geometry->block), (size_t)geometry->shared_bytes));
    *blocks = each * context->multiprocessors;
    return cuda_driver_report(result, "count the blocks that fit on the device", error);
}

krn_status cuda_inquire(void *opened, const struct dispatch *dispatch, krn_kernel_property property, int64_t *value,
                        krn_error **error)
{
    const struct context *context = opened;
    const struct binary *binary = dispatch->binary;
    if (property == KRN_KERNEL_RESIDENT_BLOCKS)
        return count_resident(context, dispatch, value, error);
    int blocks = 0, answer = property == KRN_KERNEL_BLOCK_THREADS  ? binary->block_threads
                             : property == KRN_KERNEL_SHARED_BYTES ? binary->static_shared_bytes
                                                                   : binary->registers;
    cuda_result result = CUDA_OK;
    unsigned attribute =
        property == KRN_KERNEL_PRIVATE_BYTES ? CUDA_FUNCTION_LOCAL_BYTES : CUDA_FUNCTION_CONSTANT_BYTES;
    if (property == KRN_KERNEL_PRIVATE_BYTES || property == KRN_KERNEL_CONSTANT_BYTES)
        IN_CONTEXT(context, result, context->driver->cuFuncGetAttribute(&answer, attribute, binary->function));
    else if (property == KRN_KERNEL_BEST_BLOCK_THREADS)
        IN_CONTEXT(context, result,
                   context->driver->cuOccupancyMaxPotentialBlockSize(&blocks, &answer, binary->function, NULL,
                                                                     (size_t)dispatch->geometry.shared_bytes, 0));
    *value = answer;
    return cuda_driver_report(result, "describe the kernel", error);
}

static krn_status admit_cooperative(const struct context *context, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct geometry *geometry = &dispatch->geometry;
    if (!context->can_cooperate)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, NULL,
                        "'%s' synchronises the whole grid, which %s cannot do", artifact->kernel,
                        artifact->target.name);
    int64_t resident = 0;
    krn_status status = count_resident(context, dispatch, &resident, error);
    if (status != KRN_OK || volume(geometry->grid) <= resident)
        return status;
    return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "launch fewer blocks, and let each thread loop",
                    "'%s' synchronises the whole grid, so all its %" PRId64 " blocks must run at once, but %s holds "
                    "only %" PRId64,
                    artifact->kernel, volume(geometry->grid), artifact->target.name, resident);
}

/* The driver would read whatever lies past the arguments. Before CUDA 12.4 it cannot be asked. */
static krn_status admit_arguments(const struct context *context, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    cuda_function function = ((const struct binary *)dispatch->binary)->function;
    for (int i = 0; context->driver->cuFuncGetParamInfo; i++) {
        size_t offset = 0, size = 0;
        cuda_result result;
        IN_CONTEXT(context, result, context->driver->cuFuncGetParamInfo(function, (size_t)i, &offset, &size));
        if (result == CUDA_INVALID_VALUE)
            return i == artifact->parameter_count ? KRN_OK : failure_of_count(artifact, i, error);
        if (result != CUDA_OK)
            return cuda_driver_report(result, "describe the kernel", error);
        if (i < artifact->parameter_count && size != parameter_size(&artifact->parameters[i]))
            return failure_of_argument(dispatch, i, error);
    }
    return KRN_OK;
}

krn_status cuda_admit(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct binary *binary = dispatch->binary;
    int64_t threads = volume(dispatch->geometry.block);
    if (threads > binary->block_threads)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "use a smaller block, or set max_registers",
                        "'%s' takes %d registers for a thread, so a block can have %d threads on %s, not %" PRId64,
                        artifact->kernel, binary->registers, binary->block_threads, artifact->target.name, threads);
    krn_status status = artifact->handwritten ? admit_arguments(opened, dispatch, error) : KRN_OK;
    return status == KRN_OK ? (artifact->cooperative ? admit_cooperative : admit_shared_memory)(opened, dispatch, error)
                            : status;
}

struct cuda_kernel_node cuda_kernel_node_of(const struct dispatch *dispatch)
{
    struct cuda_kernel_node node = {.function = ((const struct binary *)dispatch->binary)->function,
                                    .shared_bytes = (unsigned)dispatch->geometry.shared_bytes,
                                    .parameters = dispatch->parameters};
    for (int axis = 0; axis < 3; axis++) {
        node.grid[axis] = (unsigned)dispatch->geometry.grid[axis];
        node.block[axis] = (unsigned)dispatch->geometry.block[axis];
    }
    return node;
}

static cuda_result enqueue(const struct context *context, const struct dispatch *dispatch)
{
    const struct cuda_driver *driver = context->driver;
    struct cuda_kernel_node node = cuda_kernel_node_of(dispatch);
    const unsigned *grid = node.grid, *block = node.block;
    if (dispatch->artifact->cooperative)
        return driver->cuLaunchCooperativeKernel(node.function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                                 node.shared_bytes, context->stream, node.parameters);
    return driver->cuLaunchKernel(node.function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                  node.shared_bytes, context->stream, node.parameters, NULL);
}

krn_status cuda_launch(void *opened, const struct dispatch *dispatch, krn_error **error)
{
    struct context *context = opened;
    struct work work = {0};
    cuda_result result = cuda_before_work(context, &work);
    if (work.is_captured)
        ((struct binary *)dispatch->binary)->was_captured = true;
    result = result == CUDA_OK ? enqueue(context, dispatch) : result;
    if (result == CUDA_OK && dispatch->stopwatch)
        dispatch->stopwatch->has_launched = true;
    result = cuda_after_work(context, &work, result);
    return result == CUDA_OK ? KRN_OK : cuda_driver_report(result, "launch the kernel", error);
}

static cuda_result time_between(const struct context *context, cuda_event start, cuda_event end,
                                const struct dispatch *dispatch, int repeats, float *milliseconds)
{
    const struct cuda_driver *driver = context->driver;
    cuda_result result = driver->cuEventRecord(start, context->stream);
    for (int i = 0; result == CUDA_OK && i < repeats; i++)
        result = enqueue(context, dispatch);
    if (result == CUDA_OK)
        result = driver->cuEventRecord(end, context->stream);
    if (result == CUDA_OK)
        result = driver->cuEventSynchronize(end);
    return result == CUDA_OK ? driver->cuEventElapsedTime(milliseconds, start, end) : result;
}

static cuda_result time_launches(const struct context *context, const struct dispatch *dispatch, int repeats,
                                 float *milliseconds)
{
    const struct cuda_driver *driver = context->driver;
    cuda_event start = NULL, end = NULL;
    cuda_result result = driver->cuEventCreate(&start, 0);
    if (result != CUDA_OK)
        return result;
    result = driver->cuEventCreate(&end, 0);
    if (result == CUDA_OK) {
        result = time_between(context, start, end, dispatch, repeats, milliseconds);
        driver->cuEventDestroy_v2(end);
    }
    driver->cuEventDestroy_v2(start);
    return result;
}

krn_status cuda_time(void *opened, const struct dispatch *dispatch, int repeats, double *seconds, krn_error **error)
{
    struct context *context = opened;
    float milliseconds = 0;
    cuda_result result;
    QUEUED(context, result, time_launches(context, dispatch, repeats, &milliseconds));
    *seconds = milliseconds * 1e-3;
    return cuda_driver_report(result, "time the kernel", error);
}
