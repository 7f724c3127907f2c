/* Picks the stored variant for a launch. */
#include "codegen/bundle/bundle.h"

#include <stdlib.h>

static bool serves_as(const struct argument *given, const struct argument *built)
{
    bool is_alike = given->untyped && !given->record ? (type_is_float(built->type) || type_is_complex(built->type)) &&
                                                           type_is_complex(given->type) == type_is_complex(built->type)
                                                     : given->type == built->type;
    return is_alike && given->kind == built->kind && given->rank == built->rank && given->width == built->width &&
           record_equal(given->record, built->record);
}

static krn_status check_arguments(const struct artifact *built, const struct request *request, krn_error **error)
{
    if (request->argument_count != built->argument_count)
        return error_set(error, KRN_ERROR_ARGUMENT, "'%s' was built for %d arguments, but is given %d", built->kernel,
                         built->argument_count, request->argument_count);
    for (int i = 0; i < built->argument_count; i++) {
        const struct argument *given = &request->arguments[i], *wanted = &built->given[i];
        const char *name = built->arguments[i].parameter;
        if (given->name && !text_equal(given->name, name))
            return error_set(error, KRN_ERROR_ARGUMENT, "'%s' was built with '%s' as argument %d, not '%s'",
                             built->kernel, name, i + 1, given->name);
        if (!serves_as(given, wanted) && wanted->kind == ARGUMENT_ARRAY)
            return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as an array of %s with %d %s",
                             name, built->kernel, krn_type_name(wanted->type), wanted->rank,
                             wanted->rank == 1 ? "axis" : "axes");
        if (!serves_as(given, wanted) && wanted->kind == ARGUMENT_STRUCT)
            return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as a struct%s", name,
                             built->kernel, given->kind == ARGUMENT_STRUCT ? " with another layout" : "");
        if (!serves_as(given, wanted) && wanted->kind == ARGUMENT_VECTOR)
            return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as a vector of %d %s", name,
                             built->kernel, wanted->width, krn_type_name(wanted->type));
        if (!serves_as(given, wanted))
            return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' was built as one %s", name,
                             built->kernel, krn_type_name(wanted->type));
    }
    return KRN_OK;
}

/* Whether the entry's name is the other's with an instance, as "saxpy[f32]" is for "saxpy" and for "saxpy[f64]". */
static bool is_instance_of(const char *entry, const char *other)
{
    size_t length = strcspn(other, "[");
    return strncmp(entry, other, length) == 0 && entry[length] == '[';
}

/* A kernel's bare name stands for the instance that takes the arguments. */
static const struct bundle_kernel *find_kernel(const struct bundle *bundle, const struct request *request,
                                               krn_error **error)
{
    const char *name = request->kernel;
    const struct bundle_kernel *kernels = bundle->kernels.items, *first = NULL, *fitting = NULL;
    int instances = 0, fits = 0;
    for (const struct bundle_kernel *kernel = kernels; kernel < kernels + bundle->kernels.count; kernel++) {
        if (name ? text_equal(kernel->entry.name, name) : bundle->kernels.count == 1)
            return kernel;
        if ((name && strchr(name, '[')) || !is_instance_of(kernel->entry.name, name ? name : kernels->entry.name))
            continue;
        first = instances++ ? first : kernel;
        if (check_arguments(&kernel->variants.items[0].artifact, request, NULL) == KRN_OK && !fits++)
            fitting = kernel;
    }
    if (!name && (!first || instances < bundle->kernels.count))
        error_set(error, KRN_ERROR_ARGUMENT, "%d kernels were built, so name one", bundle->kernels.count);
    else if (!first)
        error_set(error, KRN_ERROR_ARGUMENT, "no kernel named '%s' was built", name);
    else if (fits == 1 || instances == 1)
        return fitting ? fitting : first;
    else
        error_set(error, KRN_ERROR_ARGUMENT,
                  "%s of the %d instances of '%.*s' %s these arguments; name one, as in '%s'",
                  fits ? "several" : "none", instances, (int)strcspn(first->entry.name, "["), first->entry.name,
                  fits ? "take" : "takes", (fitting ? fitting : first)->entry.name);
    return NULL;
}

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

struct artifact *bundle_artifact(const struct bundle *bundle, const struct request *request, krn_error **error)
{
    const struct bundle_kernel *kernel = find_kernel(bundle, request, error);
    const struct artifact *first = kernel ? &kernel->variants.items[0].artifact : NULL;
    if (!first || check_arguments(first, request, error) != KRN_OK)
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
