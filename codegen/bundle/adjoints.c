/* Finds the stored adjoint that a tape asks for, and explains it where there is none. */
#include "codegen/bundle/bundle.h"

static const char *const language_names[] = {[LANGUAGE_CUDA] = "CUDA", [LANGUAGE_OPENCL] = "OpenCL"};

/* The source's own arguments choose the instance. A tape names all that follow them "_". */
static const struct bundle_kernel *find_source(const struct bundle *bundle, struct request request, const char *name,
                                               bool is_plan, krn_error **error)
{
    request.kernel = name;
    while (!is_plan && request.argument_count && text_equal(request.arguments[request.argument_count - 1].name, "_"))
        request.argument_count--;
    return bundle_find_kernel(bundle, &request, error);
}

static bool has_float_numbers(const struct artifact *source)
{
    for (int i = 0; i < source->argument_count; i++)
        if (source->given[i].kind != ARGUMENT_ARRAY && argument_has_floats(&source->given[i]))
            return true;
    return false;
}

static bool has_adjoint(const struct bundle_kernel *kernel, const struct target *target, krn_error **error)
{
    const struct artifact *source = &kernel->variants.items[0].artifact;
    const struct bundle_adjoint *adjoint = &kernel->adjoints[target->language];
    if (adjoint->refusal.message)
        error_add(error, KRN_ERROR_UNSUPPORTED, &adjoint->refusal);
    else if (!adjoint->plan)
        error_at(error, KRN_ERROR_UNSUPPORTED, &source->place,
                 "build it with --gradient, or with GRADIENT in krn_add_kernels",
                 "a gradient passes through '%s', which was built without its adjoint", kernel->entry.name);
    else if (!target->has_float64 && has_float_numbers(source))
        error_at(error, KRN_ERROR_UNSUPPORTED, &source->place,
                 "pass them in arrays, or load the kernel from its source",
                 "the adjoint that was built for '%s' sums the gradients of its numbers in float64, which %s lacks",
                 kernel->entry.name, target->name);
    else
        return true;
    return false;
}

static struct bundle_derivative find(const struct bundle *bundle, const struct request *request, struct arena *arena,
                                     krn_error **error)
{
    const char *name = request->kernel;
    const struct derivation *derivation = derivation_read(arena, &name);
    bool is_stored = derivation && derivation->is_reverse && derivation->count < 0 && derivation->axes == AXES_READ &&
                     !derivation->next;
    if (is_stored) {
        bool is_plan = derivation->part == ADJOINT_PLAN;
        const struct bundle_kernel *source = find_source(bundle, *request, name, is_plan, error);
        if (!source || !has_adjoint(source, request->target, error))
            return (struct bundle_derivative){0};
        const struct bundle_adjoint *adjoint = &source->adjoints[request->target->language];
        if (is_plan || (derivation->part >= 0 && derivation->part < adjoint->parts.count))
            return (struct bundle_derivative){source, is_plan ? NULL : &adjoint->parts.items[derivation->part],
                                              adjoint->plan};
    }
    error_set(error, KRN_ERROR_ARGUMENT, "no kernel named '%s' was built", request->kernel);
    return (struct bundle_derivative){0};
}

static void try_to_find(const struct bundle *bundle, const struct request *request, struct arena *arena,
                        struct bundle_derivative *found, krn_error **error)
{
    if (setjmp(*arena->escape))
        error_out_of_memory(error);
    else
        *found = find(bundle, request, arena, error);
}

struct bundle_derivative bundle_find_derivative(const struct bundle *bundle, const struct request *request,
                                                krn_error **error)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    struct bundle_derivative found = {0};
    try_to_find(bundle, request, &arena, &found, error);
    arena_free(&arena);
    return found;
}

void bundle_list_refusals(const struct bundle *bundle, struct arena *arena, bool as_notes, krn_error **list)
{
    for (int i = 0; i < bundle->kernels.count; i++) {
        const struct bundle_kernel *kernel = &bundle->kernels.items[i];
        const struct bundle_adjoint *adjoints = kernel->adjoints;
        bool has_any = adjoints[LANGUAGE_CUDA].plan || adjoints[LANGUAGE_OPENCL].plan;
        enum language language = adjoints[LANGUAGE_CUDA].plan ? LANGUAGE_OPENCL : LANGUAGE_CUDA;
        struct diagnostic refusal = adjoints[language].refusal;
        if (!refusal.message)
            continue;
        /* Most messages begin by naming the kernel, though not its instance. */
        static const char lead[] = "cannot be differentiated: ";
        const char *reason = strstr(refusal.message, lead);
        refusal.is_note = as_notes;
        refusal.message =
            arena_format(arena, "'%s' gets no adjoint%s%s: %s", kernel->entry.name, has_any ? " on " : "",
                         has_any ? language_names[language] : "", reason ? reason + strlen(lead) : refusal.message);
        error_add(list, as_notes ? KRN_OK : KRN_ERROR_UNSUPPORTED, &refusal);
    }
}
