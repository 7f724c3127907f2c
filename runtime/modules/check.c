/* krn_check: a kernel's faults, found with no device. */
#include <stdlib.h>

#include "codegen/validate/validate.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/failure.h"
#include "runtime/modules/inspect.h"
#include "support/text.h"

static void add_note(krn_error **notes, const char *message, const char *hint)
{
    error_add(notes, KRN_OK, &(struct diagnostic){.is_note = true, .message = message, .hint = hint});
}

/* Returns whether libclang could judge it. */
static bool validate_with_clang(const struct artifact *artifact, krn_error **error)
{
    char log[4096];
    enum validation outcome = validate_source(artifact->target.language, artifact->source, log, sizeof log);
    if (outcome == VALIDATION_FAILED)
        failure_of_output(artifact, "libclang", log, error);
    return outcome != VALIDATION_UNAVAILABLE;
}

/* A kernel that uses what only CUDA has is still a good kernel. */
static void excuse_opencl(struct inspection *inspection, krn_error **notes)
{
    krn_error *failure = inspection->failure;
    const char *file = krn_error_part(failure, 0, KRN_PART_FILE);
    struct diagnostic note = {.is_note = true,
                              .place = {.file = *file ? file : NULL,
                                        .line = krn_error_line(failure, 0),
                                        .column = krn_error_column(failure, 0)},
                              .message = krn_error_part(failure, 0, KRN_PART_MESSAGE),
                              .hint = "the kernel compiles for CUDA, but not for OpenCL"};
    error_add(notes, KRN_OK, &note);
    krn_error_free(failure);
    inspection->failure = NULL;
}

static void validate_outputs(const struct artifact *cuda, const struct artifact *opencl, krn_error **notes,
                             krn_error **error)
{
    bool has_clang = validate_with_clang(cuda, error);
    if (opencl && !error_pending(error))
        has_clang = validate_with_clang(opencl, error) && has_clang;
    if (error_pending(error))
        return;
    if (!has_clang)
        add_note(notes, "libclang did not validate the output, since it or its headers are not installed",
                 "install libclang, of a version from 14 to 20 (the package libclang-dev)");
    struct image image = {0};
    if (nvrtc_is_installed())
        nvrtc_compile_for_device(cuda, NVRTC_ANY_DRIVER, &image, error);
    else
        add_note(notes, "NVRTC did not validate the CUDA output, since it is not installed", NVRTC_INSTALL_HINT);
    free(image.data);
}

static void check(struct inspection *inspection, krn_error **notes)
{
    struct artifact *cuda =
        inspection_compile(inspection, compiler_typical_target(LANGUAGE_CUDA), PURPOSE_EXPORT, false, notes);
    if (!cuda)
        return;
    /* Its remarks would repeat those of the first compilation. */
    struct artifact *opencl =
        inspection_compile(inspection, compiler_typical_target(LANGUAGE_OPENCL), PURPOSE_EXPORT, false, NULL);
    if (krn_error_status(inspection->failure) == KRN_ERROR_UNSUPPORTED)
        excuse_opencl(inspection, notes);
    if (!inspection->failure)
        validate_outputs(cuda, opencl, notes, &inspection->failure);
    artifact_free(opencl);
    artifact_free(cuda);
}

static krn_error *check_with(krn_module *module, const char *kernel, const krn_arg *args, size_t count, int signature,
                             krn_error **notes)
{
    struct inspection inspection = {.module = module, .kernel = kernel, .signature = signature};
    krn_grid automatic = krn_automatic();
    krn_error *failure = NULL;
    if (inspection_start(&inspection, &automatic, args, count))
        check(&inspection, notes);
    inspection_end(&inspection, &failure);
    return failure;
}

/* With the types that the file gives. It stops at the first list of them that fails. */
static krn_error *check_as_written(krn_module *module, const char *kernel, krn_error **notes)
{
    struct arena arena = {0};
    struct check_plan plan = {.arena = &arena};
    krn_error *failure = NULL;
    if (compiler_plan_check(module->program, kernel, &plan, &failure) == KRN_OK && !plan.instances.count)
        error_add(notes, KRN_OK, &plan.untyped);
    for (int i = 0; !failure && i < plan.instances.count; i++) {
        const struct check_instance *instance = &plan.instances.items[i];
        failure = check_with(module, kernel, instance->args, instance->count, instance->signature, notes);
        if (failure && instance->note)
            error_add(&failure, KRN_OK,
                      &(struct diagnostic){.is_note = true, .place = instance->place, .message = instance->note});
    }
    arena_free(&arena);
    return failure;
}

int krn_kernel_takes(krn_module *module, const char *kernel, const char *parameter, krn_error **error)
{
    if (!failure_admits(module, "module", error) || !failure_admits(parameter, "parameter", error) ||
        !module_has_source(module, "a list of parameters", error))
        return 0;
    struct arena arena = {0};
    struct kernel_parameters parameters = {.arena = &arena};
    krn_error *failure = NULL;
    bool takes = false;
    if (compiler_parameters(module->program, kernel, &parameters, &failure) == KRN_OK)
        for (int i = 0; i < parameters.names.count; i++)
            takes |= text_equal(parameters.names.items[i], parameter);
    arena_free(&arena);
    failure_hand_over(failure, error);
    return takes;
}

krn_status krn_check(krn_module *module, const char *kernel, const krn_arg *args, size_t count, krn_error **notes,
                     krn_error **error)
{
    if (notes)
        *notes = NULL;
    if (!failure_admits(module, "module", error) || !module_has_source(module, "a check", error))
        return failure_refusal(error);
    krn_error *remarks = NULL;
    krn_error *failure =
        count ? check_with(module, kernel, args, count, 0, &remarks) : check_as_written(module, kernel, &remarks);
    if (krn_error_status(remarks) == KRN_ERROR_MEMORY)
        error_out_of_memory(&failure);
    failure_hand_over(remarks, failure ? NULL : notes);
    return failure_hand_over(failure, error);
}
