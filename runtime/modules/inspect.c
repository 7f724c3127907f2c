/* Compiles a kernel to read or to check it, with no device at work. */
#include <stdlib.h>

#include "codegen/validate/validate.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/stage.h"
#include "runtime/modules/build.h"
#include "runtime/modules/module.h"
#include "support/text.h"

/* `failure` is always collected, since the compiler returns no status. */
struct inspection {
    krn_module *module;
    const char *kernel;
    struct arena arena;
    struct call call;
    struct staging staging;
    krn_error *failure;
};

static bool inspection_start(struct inspection *inspection, const krn_grid *grid, const krn_arg *args, size_t count)
{
    jmp_buf escape;
    inspection->arena.escape = &escape;
    if (setjmp(escape)) {
        error_out_of_memory(&inspection->failure);
        return false;
    }
    struct call *call = &inspection->call;
    krn_error **error = &inspection->failure;
    return call_describe(call, &inspection->arena, grid, args, count, error) == KRN_OK &&
           call_check_values(call, NULL, inspection->module, inspection->kernel, error) == KRN_OK &&
           stage_plan(&inspection->staging, call, &inspection->arena, inspection->module, inspection->kernel, error) ==
               KRN_OK;
}

static krn_status inspection_end(struct inspection *inspection, krn_error **error)
{
    arena_free(&inspection->arena);
    return failure_hand_over(inspection->failure, error);
}

static bool share_buffer(const struct operand *left, const struct operand *right)
{
    return left->on_host || right->on_host ? left->stage == right->stage : left->memory == right->memory;
}

/* Stands in for real buffers with ones that are as well aligned, and far apart. */
static void imagine_buffers(struct call *call, enum language language)
{
    for (int i = 0; i < call->operand_count; i++) {
        int first = 0;
        while (!share_buffer(&call->operands[first], &call->operands[i]))
            first++;
        call_place(call, &call->operands[i], language, (union buffer){.bits = (uint64_t)(first + 1) << 48});
    }
}

static struct artifact *compile(struct inspection *inspection, const struct target *target, enum purpose purpose,
                                bool wants_ir, krn_error **notes)
{
    imagine_buffers(&inspection->call, target->language);
    struct request request = call_request(&inspection->call, inspection->kernel, target, purpose);
    request.wants_ir = wants_ir;
    return module_compile(inspection->module, &request, notes, &inspection->failure);
}

/* ---- krn_emit ---- */

static const struct target *choose_target(const krn_device *device, const char *format)
{
    enum language language = text_equal(format, "opencl") ? LANGUAGE_OPENCL : LANGUAGE_CUDA;
    if (device && (text_equal(format, "ir") || device->description.target.language == language))
        return &device->description.target;
    return compiler_typical_target(language);
}

static bool has_all_values(const struct call *call)
{
    for (int i = 0; i < call->count; i++)
        if (call->arguments[i].kind == ARGUMENT_TYPE)
            return false;
    return true;
}

static char *text_of(const struct artifact *artifact, const char *format, krn_error **error)
{
    if (text_equal(format, "ptx"))
        return nvrtc_compile_to_ptx(artifact, error);
    char *text = strdup(artifact->source);
    if (!text)
        error_out_of_memory(error);
    return text;
}

static char *emit(struct inspection *inspection, const struct target *target, const char *format, bool has_grid)
{
    enum purpose for_launch = inspection->module->options.settings.unoptimized ? PURPOSE_GENERAL : PURPOSE_LAUNCH;
    bool wants_ir = text_equal(format, "ir");
    struct artifact *artifact = compile(inspection, target, has_grid ? for_launch : PURPOSE_EXPORT, wants_ir, NULL);
    if (!artifact)
        return NULL;
    /* A launch that would be refused is refused here too, where it is fully known. */
    struct geometry geometry;
    if (has_grid && !wants_ir && has_all_values(&inspection->call))
        call_lay_out(&inspection->call, artifact, &geometry, &inspection->failure);
    char *text = inspection->failure ? NULL : text_of(artifact, format, &inspection->failure);
    artifact_free(artifact);
    return text;
}

char *krn_emit(const krn_device *device, krn_module *module, const char *kernel, const char *target,
               const krn_grid *grid, const krn_arg *args, size_t count, krn_error **error)
{
    if (!failure_admits(module, "module", error) || !failure_admits(target, "target", error))
        return NULL;
    if (!text_in_words(target, "cuda opencl ptx ir c h")) {
        error_set(error, KRN_ERROR_ARGUMENT, "the target is cuda, opencl, ptx, ir, c or h, not '%s'", target);
        return NULL;
    }
    struct inspection inspection = {.module = module, .kernel = kernel};
    krn_grid automatic = krn_automatic();
    char *text = NULL;
    bool builds = text_in_words(target, "c h");
    if (((!builds && !text_equal(target, "ir")) || module_has_source(module, "that target", &inspection.failure)) &&
        inspection_start(&inspection, grid ? grid : &automatic, args, count))
        text = builds ? build_text(module, kernel, &inspection.call, grid ? grid : &automatic, *target == 'h',
                                   &inspection.failure)
                      : emit(&inspection, choose_target(device, target), target, grid != NULL);
    inspection_end(&inspection, error);
    return text;
}

void krn_text_free(char *text)
{
    free(text);
}

/* ---- krn_check ---- */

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
    struct artifact *cuda = compile(inspection, compiler_typical_target(LANGUAGE_CUDA), PURPOSE_EXPORT, false, notes);
    if (!cuda)
        return;
    /* Its remarks would repeat those of the first compilation. */
    struct artifact *opencl =
        compile(inspection, compiler_typical_target(LANGUAGE_OPENCL), PURPOSE_EXPORT, false, NULL);
    if (krn_error_status(inspection->failure) == KRN_ERROR_UNSUPPORTED)
        excuse_opencl(inspection, notes);
    if (!inspection->failure)
        validate_outputs(cuda, opencl, notes, &inspection->failure);
    artifact_free(opencl);
    artifact_free(cuda);
}

krn_status krn_check(krn_module *module, const char *kernel, const krn_arg *args, size_t count, krn_error **notes,
                     krn_error **error)
{
    if (notes)
        *notes = NULL;
    if (!failure_admits(module, "module", error) || !module_has_source(module, "a check", error))
        return failure_refusal(error);
    struct inspection inspection = {.module = module, .kernel = kernel};
    krn_grid automatic = krn_automatic();
    krn_error *remarks = NULL;
    bool has_types = count > 0;
    if (!has_types)
        compiler_resolve(module->program, kernel, &has_types, &inspection.failure);
    if (has_types && !inspection.failure && inspection_start(&inspection, &automatic, args, count))
        check(&inspection, &remarks);
    if (krn_error_status(remarks) == KRN_ERROR_MEMORY)
        error_out_of_memory(&inspection.failure);
    failure_hand_over(remarks, inspection.failure ? NULL : notes);
    return inspection_end(&inspection, error);
}
