/* Picks the stored variant for a launch. */
#include "codegen/bundle/bundle.h"

#include <stdlib.h>

/* It was compiled for a typical device, which this one may fall short of. */
static bool suits(const struct artifact *artifact, const struct target *target, const int64_t *given, int64_t *facts)
{
    int64_t threads = 1;
    for (int axis = 0; artifact->plan.remapped && axis < 3; axis++) {
        threads *= artifact->plan.axes[axis].block;
        if (artifact->plan.axes[axis].block > target->block_limit[axis] || threads > target->block_threads)
            return false;
    }
    memcpy(facts, given, sizeof *facts * (size_t)artifact->fact_count);
    return artifact->static_shared_bytes <= target->static_shared_bytes &&
           !size_rules_apply(&artifact->plan.rules, target, facts) && artifact_fits(artifact, facts);
}

static const struct bundle_variant *choose(const struct bundle_kernel *kernel, const struct request *request,
                                           int64_t *facts)
{
    for (int i = 0; i < kernel->variants.count; i++) {
        const struct bundle_variant *variant = &kernel->variants.items[i];
        const struct artifact *artifact = &variant->artifact;
        if (artifact->target.language == request->target->language &&
            (artifact->is_general ||
             (request->purpose == PURPOSE_LAUNCH && artifact->target.is_cpu == request->target->is_cpu &&
              suits(artifact, request->target, request->facts, facts))))
            return variant;
    }
    return NULL;
}

/* A cubin runs on the later GPUs of its own generation too. */
static const void *find_image(const struct bundle_variant *variant, int architecture)
{
    const struct bundle_image *best = NULL;
    for (int i = 0; i < variant->images.count; i++) {
        const struct bundle_image *image = &variant->images.items[i];
        if (image->architecture / 10 == architecture / 10 && image->architecture <= architecture &&
            (!best || image->architecture > best->architecture))
            best = image;
    }
    return best ? best->data : NULL;
}

static struct artifact *variant_artifact(const struct bundle_kernel *kernel, const struct request *request, int named,
                                         krn_error **error)
{
    const struct artifact *first = &kernel->variants.items[0].artifact;
    if (bundle_check_arguments(first, request, named, error) != KRN_OK)
        return NULL;
    struct artifact *artifact = malloc(sizeof *artifact);
    int64_t *facts = malloc(sizeof *facts * (size_t)first->fact_count);
    const struct bundle_variant *variant = artifact && facts ? choose(kernel, request, facts) : NULL;
    if (!artifact || !facts)
        error_out_of_memory(error);
    else if (!variant)
        error_at(error, KRN_ERROR_UNSUPPORTED, &first->place, NULL,
                 "'%s' was built for CUDA alone, since it uses what OpenCL lacks", first->kernel);
    else if (!request->target->has_float64 && strstr(variant->artifact.source, "cl_khr_fp64"))
        error_at(error, KRN_ERROR_UNSUPPORTED, &first->place, NULL, "'%s' uses float64, which %s lacks", first->kernel,
                 request->target->name);
    free(facts);
    if (!variant || error_pending(error)) {
        free(artifact);
        return NULL;
    }
    *artifact = variant->artifact;
    artifact->target = *request->target;
    artifact->built = kernel;
    artifact->image = find_image(variant, request->target->architecture);
    return artifact;
}

/* It fits every launch. */
static struct artifact *plan_artifact(const struct artifact *source, const char *plan, krn_error **error)
{
    struct artifact *artifact = malloc(sizeof *artifact);
    if (!artifact) {
        error_out_of_memory(error);
        return NULL;
    }
    *artifact = *source;
    artifact->source = plan;
    artifact->assumption_count = 0;
    return artifact;
}

struct artifact *bundle_artifact(const struct bundle *bundle, const struct request *request, krn_error **error)
{
    if (!request->kernel || !strchr(request->kernel, DERIVATION_MARK)) {
        const struct bundle_kernel *kernel = bundle_find_kernel(bundle, request, error);
        return kernel ? variant_artifact(kernel, request, request->argument_count, error) : NULL;
    }
    struct bundle_derivative found = bundle_find_derivative(bundle, request, error);
    if (!found.source)
        return NULL;
    const struct artifact *source = &found.source->variants.items[0].artifact;
    return found.part ? variant_artifact(found.part, request, source->argument_count, error)
                      : plan_artifact(source, found.plan, error);
}

krn_status bundle_check_reach(const struct artifact *artifact, int argument, const int64_t *facts, krn_error **error)
{
    const struct bundle_kernel *kernel = artifact->built;
    /* The program was made along with the first general variant, and so assumes what that does. */
    for (int i = 0; i < kernel->variants.count; i++)
        if (kernel->variants.items[i].artifact.is_general)
            return artifact_allows(&kernel->variants.items[i].artifact, facts)
                       ? reach_check(&kernel->reach, artifact, argument, facts, error)
                       : KRN_OK;
    return KRN_OK;
}

void bundle_free(struct bundle *bundle)
{
    if (bundle)
        arena_free(&bundle->arena);
    free(bundle);
}
