/* Builds OpenCL's programs, from the cache where it can. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/failure.h"
#include "runtime/opencl/context.h"
#include "runtime/ptx.h"
#include "runtime/variants/cache.h"

static void release_program(const struct context *context, struct binary *binary)
{
    if (binary->kernel)
        context->driver->clReleaseKernel(binary->kernel);
    if (binary->program)
        context->driver->clReleaseProgram(binary->program);
    binary->kernel = NULL;
    binary->program = NULL;
}

void opencl_unload(void *opened, void *built)
{
    struct context *root = ((struct context *)opened)->root;
    struct binary *binary = built, **link = &root->unsaved;
    lock_acquire(&root->lock);
    while (*link && *link != binary)
        link = &(*link)->next_unsaved;
    if (*link)
        *link = binary->next_unsaved;
    lock_release(&root->lock);
    release_program(root, binary);
    lock_destroy(&binary->lock);
    free(binary);
}

cl_int opencl_build_handwritten(const struct context *context, cl_program program, const struct artifact *artifact)
{
    static const char describing[] = "-cl-kernel-arg-info ";
    char options[2 * SYSTEM_PATH_SIZE] = "-cl-kernel-arg-info -w";
    size_t length = strlen(options);
    for (int i = 0; i < artifact->folder_count; i++) {
        /* Drivers do not agree on how to quote a folder, so one that would need it is left out. */
        const char *folder = artifact->folders[i];
        if (!strpbrk(folder, " \t\n\"'") && length + strlen(folder) + 5 < sizeof options)
            length += (size_t)snprintf(options + length, sizeof options - length, " -I%s", folder);
    }
    cl_int result = context->driver->clBuildProgram(program, 1, &context->device, options, NULL, NULL);
    /* NVIDIA's compiler cannot describe a file in which any kernel has no parameters. */
    if (result == CL_BUILD_PROGRAM_FAILURE && context->traits.is_nvidia)
        result =
            context->driver->clBuildProgram(program, 1, &context->device, options + strlen(describing), NULL, NULL);
    return result;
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
    /* Intel's CPU runtime now and then crashes or hangs while it optimises emulated warps, which have this array. */
    plain |=
        context->traits.is_cpu && artifact->target.warps == WARPS_SUBGROUPS && strstr(artifact->source, "warp_values");
    const char *optimizer = plain || artifact->is_debuggable ? " -cl-opt-disable" : "";
    /* OpenCL 1.2 has no such option, so only a driver that is known to take it gets it. */
    const char *lines = artifact->has_lines && context->traits.is_pocl ? " -g" : "";
    char workarounds[48] = "", registers[48] = "", options[192];
    if (artifact->target.may_be_pocl_7 || artifact->target.may_be_old_pocl)
        snprintf(workarounds, sizeof workarounds, " -D%s=%d",
                 artifact->target.may_be_pocl_7 ? POCL_7_MACRO : OLD_POCL_MACRO, context->traits.pocl_version);
    if (context->traits.is_nvidia && artifact->max_registers > 0)
        snprintf(registers, sizeof registers, " -cl-nv-maxrregcount=%d", artifact->max_registers);
    /* Without -w, some drivers count the warnings on the process's own output. */
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s%s%s", floats, optimizer, lines, registers, workarounds);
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

static cl_int finish_building(const struct context *context, struct binary *binary, const struct artifact *artifact)
{
    cl_int result =
        (artifact->handwritten ? opencl_build_handwritten : build_program)(context, binary->program, artifact);
    if (result == CL_SUCCESS)
        binary->kernel = context->driver->clCreateKernel(binary->program, artifact->entry, &result);
    return result;
}

/* ---- Binaries ---- */

static cl_int build_image(const struct context *context, struct binary *binary, const struct artifact *artifact,
                          const char *image, size_t size)
{
    cl_int result = CL_INVALID_BINARY;
    binary->program = context->driver->clCreateProgramWithBinary(context->handle, 1, &context->device, &size,
                                                                 &(const unsigned char *){(const unsigned char *)image},
                                                                 NULL, &result);
    return result == CL_SUCCESS ? finish_building(context, binary, artifact) : result;
}

/* From malloc, with a zero after it. NULL too for a program of an adopted context with several devices, which has a
 * list. */
static char *image_of(const struct context *context, const struct binary *binary, size_t *size)
{
    const struct opencl_driver *driver = context->driver;
    if (driver->clGetProgramInfo(binary->program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL) != CL_SUCCESS ||
        !*size)
        return NULL;
    char *image = calloc(*size + 1, 1);
    if (image &&
        driver->clGetProgramInfo(binary->program, CL_PROGRAM_BINARIES, sizeof image, &image, NULL) == CL_SUCCESS)
        return image;
    free(image);
    return NULL;
}

/* NVIDIA's binary is PTX. */
static cl_int mend_image(const struct context *context, struct binary *binary, const struct artifact *artifact)
{
    size_t size = 0;
    char *image = image_of(context, binary, &size);
    cl_int result = CL_SUCCESS;
    if (image && ptx_needs_mending(image)) {
        char *mended = ptx_mend(image);
        release_program(context, binary);
        result = mended ? build_image(context, binary, artifact, mended, strlen(mended) + 1) : CL_OUT_OF_HOST_MEMORY;
        free(mended);
    }
    free(image);
    return result;
}

/* ---- The cache ---- */

static bool recall(const struct context *context, struct binary *binary, const struct artifact *artifact)
{
    size_t size = 0;
    char *image = cache_read(binary->key, &size);
    bool is_built = image && build_image(context, binary, artifact, image, size) == CL_SUCCESS;
    free(image);
    if (!is_built)
        release_program(context, binary);
    return is_built;
}

static void save(const struct context *context, const struct binary *binary)
{
    size_t size = 0;
    char *image = image_of(context, binary, &size);
    if (image)
        cache_write(binary->key, image, size);
    free(image);
}

void opencl_save_binaries(struct context *root)
{
    lock_acquire(&root->lock);
    for (struct binary **link = &root->unsaved, *binary; (binary = *link);) {
        if (binary->was_launched) {
            *link = binary->next_unsaved;
            save(root, binary);
        } else {
            link = &binary->next_unsaved;
        }
    }
    root->has_unsaved = root->unsaved != NULL;
    lock_release(&root->lock);
}

/* PoCL makes machine code at the first launch, and a binary holds only what has been made. */
static void save_in_time(struct context *root, struct binary *binary, bool is_candidate)
{
    if (!root->traits.is_cpu) {
        save(root, binary);
        return;
    }
    /* It compiles once more to give a binary, which only a winner is worth. */
    binary->awaits_keeping = is_candidate;
    if (is_candidate)
        return;
    lock_acquire(&root->lock);
    binary->next_unsaved = root->unsaved;
    root->unsaved = binary;
    root->has_unsaved = true;
    lock_release(&root->lock);
}

void opencl_keep(void *opened, void *built)
{
    struct binary *binary = built;
    if (atomic_exchange(&binary->awaits_keeping, false))
        save(opened, binary);
}

krn_status opencl_build(void *opened, const struct artifact *artifact, void **built, krn_error **error)
{
    const struct context *context = opened;
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return error_out_of_memory(error);
    lock_create(&binary->lock);
    /* A binary no longer says what a hand-written kernel's parameters are. */
    bool uses_cache = !context->settings.skips_cache && cache_takes(artifact) && !artifact->handwritten &&
                      !context->traits.is_oclgrind;
    binary->key = cache_key(artifact);
    digest_add(&binary->key, &context->traits.identity, sizeof context->traits.identity);
    bool is_recalled = uses_cache && recall(context, binary, artifact);
    cl_int result = CL_SUCCESS;
    if (!is_recalled)
        binary->program = context->driver->clCreateProgramWithSource(context->handle, 1,
                                                                     &(const char *){artifact->source}, NULL, &result);
    if (!is_recalled && result == CL_SUCCESS)
        result = finish_building(context, binary, artifact);
    if (!is_recalled && result == CL_SUCCESS && context->traits.is_nvidia && !artifact->handwritten)
        result = mend_image(context, binary, artifact);
    if (result == CL_SUCCESS) {
        if (uses_cache && !is_recalled)
            save_in_time(context->root, binary, artifact->is_candidate);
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
