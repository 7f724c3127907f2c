/* krn_emit: a kernel as text. */
#include <stdio.h>
#include <stdlib.h>

#include "codegen/standalone/unit.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/modules/build.h"
#include "runtime/modules/inspect.h"
#include "support/text.h"

static const char build_targets[] = "c h notes";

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

/* NVRTC drops comments, and an adjoint is of no use without the one on top, which a blank line ends. */
static char *with_guide(const char *source, char *ptx, krn_error **error)
{
    int length = (int)(strstr(source, "\n\n") - source);
    size_t size = (size_t)length + strlen(ptx) + sizeof "\n\n";
    char *text = malloc(size);
    if (text)
        snprintf(text, size, "%.*s\n\n%s", length, source, ptx);
    else
        error_out_of_memory(error);
    free(ptx);
    return text;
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

static enum purpose purpose_of(const krn_module *module, bool has_grid)
{
    return !has_grid ? PURPOSE_EXPORT : module->options.settings.unoptimized ? PURPOSE_GENERAL : PURPOSE_LAUNCH;
}

static char *emit_unit(struct inspection *inspection, const struct target *target, const char *format, bool has_grid)
{
    const krn_module *module = inspection->module;
    struct unit_order order = {
        .request = call_request(&inspection->call, inspection->kernel, target, purpose_of(module, has_grid)),
        .is_standalone = module->options.is_standalone,
        .wants_adjoints = module->options.wants_adjoints,
        .prefix = *module->options.prefix ? module->options.prefix : NULL};
    order.request.wants_ir = text_equal(format, "ir");
    struct artifact *artifact = unit_compile(module->program, &order, &inspection->failure);
    char *text = artifact ? text_of(artifact, format, &inspection->failure) : NULL;
    if (text && order.wants_adjoints && text_equal(format, "ptx"))
        text = with_guide(artifact->source, text, &inspection->failure);
    artifact_free(artifact);
    return text;
}

static char *emit(struct inspection *inspection, const struct target *target, const char *format, bool has_grid)
{
    const krn_module *module = inspection->module;
    if (module->options.is_standalone || module->options.wants_adjoints ||
        (module->program && !inspection->kernel && krn_kernel_count(module) > 1))
        return emit_unit(inspection, target, format, has_grid);
    bool wants_ir = text_equal(format, "ir");
    struct artifact *artifact = inspection_compile(inspection, target, purpose_of(module, has_grid), wants_ir, NULL);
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

static bool admits_target(const krn_options *options, const char *target, krn_error **error)
{
    bool prints_adjoints = options->wants_adjoints && !text_in_words(target, build_targets);
    if (!text_in_words(target, "cuda opencl ptx ir") && !text_in_words(target, build_targets))
        error_set(error, KRN_ERROR_ARGUMENT, "the target is cuda, opencl, ptx, ir, c, h or notes, not '%s'", target);
    else if (options->is_standalone && text_in_words(target, "ptx ir"))
        error_set(error, KRN_ERROR_ARGUMENT, "standalone output is for the targets cuda and opencl, not '%s'", target);
    else if (prints_adjoints && options->is_standalone)
        error_at(error, KRN_ERROR_ARGUMENT, NULL,
                 "launch its parts as the comment on top says, or use krn build --gradient and a tape",
                 "an adjoint has no standalone launcher");
    else if (prints_adjoints && options->schedules.count)
        error_set(error, KRN_ERROR_ARGUMENT,
                  "a schedule cannot be forced on an adjoint, whose parts each have their own");
    else
        return true;
    return false;
}

/* What needs the kernel language, or NULL. */
static const char *need_of_source(const krn_options *options, const char *target)
{
    if (options->is_standalone || options->wants_adjoints)
        return options->is_standalone ? "standalone output" : "an adjoint";
    return text_in_words(target, build_targets) || text_equal(target, "ir") ? "that target" : NULL;
}

char *krn_emit(const krn_device *device, krn_module *module, const char *kernel, const char *target,
               const krn_grid *grid, const krn_arg *args, size_t count, krn_error **error)
{
    if (!failure_admits(module, "module", error) || !failure_admits(target, "target", error) ||
        !admits_target(&module->options, target, error))
        return NULL;
    struct inspection inspection = {.module = module, .kernel = kernel};
    krn_grid automatic = krn_automatic();
    char *text = NULL;
    const char *need = need_of_source(&module->options, target);
    enum build_file file = *target == 'c' ? BUILD_SOURCE : *target == 'h' ? BUILD_HEADER : BUILD_NOTES;
    if ((!need || module_has_source(module, need, &inspection.failure)) &&
        inspection_start(&inspection, grid ? grid : &automatic, args, count))
        text = text_in_words(target, build_targets)
                   ? build_text(module, kernel, &inspection.call, grid ? grid : &automatic, file, &inspection.failure)
                   : emit(&inspection, choose_target(device, target), target, grid != NULL);
    inspection_end(&inspection, error);
    return text;
}

void krn_text_free(char *text)
{
    free(text);
}
