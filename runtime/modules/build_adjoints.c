/* The adjoints of `krn build --gradient`. Each is the one in which every float is active, so it serves any tape. */
#include "runtime/modules/builder.h"

static const struct artifact *compile_part(struct builder *builder, struct request request, int part)
{
    if (builder->spare)
        return NULL;
    request = builder_request(builder, request);
    request.kernel = derivation_of_all(&builder->bundle.arena, request.kernel, AXES_READ, part);
    return builder_compile(builder, &request, &builder->spare);
}

static void forget_spare(struct builder *builder, krn_error **error)
{
    if (krn_error_status(builder->spare) == KRN_ERROR_MEMORY)
        error_out_of_memory(error);
    krn_error_free(builder->spare);
    builder->spare = NULL;
}

/* A launch picks a variant for each part by itself, so any two must divide the work alike. Inference may take a
 * sample's word for an extent or an overlap, so a sample whose plan is another is left out. */
static void add_scheduled(struct builder *builder, struct bundle_adjoint *adjoint, const char *general_plan,
                          const struct target *target, krn_error **error)
{
    for (enum samples samples = target->is_cpu ? SAMPLES_RAGGED : SAMPLES_ALIGNED; samples <= SAMPLES_RAGGED && !*error;
         samples++) {
        struct request request = {.target = target, .samples = samples, .wants_guess = true};
        const struct artifact *plan = compile_part(builder, request, ADJOINT_PLAN);
        for (int i = 0; plan && text_equal(plan->source, general_plan) && i < adjoint->parts.count && !*error; i++) {
            const struct artifact *part = compile_part(builder, request, i);
            if (part)
                builder_keep(builder, &adjoint->parts.items[i], part, false, error);
            forget_spare(builder, error);
        }
        forget_spare(builder, error);
    }
}

/* What was compiled in is no argument any more. The needs come last, with a letter for each argument. */
static const char *trim_plan(struct arena *arena, const struct artifact *artifact, const struct adjoint_plan *plan)
{
    struct text text = {.arena = arena};
    text_append(&text, artifact->source, (size_t)(plan->needs - artifact->source));
    for (int i = 0; i < plan->argument_count; i++)
        if (artifact->given[i].kind != ARGUMENT_EXPRESSION)
            text_append(&text, &plan->needs[i], 1);
    return text_string(&text);
}

/* Leaves a failure to compile in the builder's spare. */
static struct bundle_adjoint compile_adjoint(struct builder *builder, const struct target *target, krn_error **error)
{
    struct arena *arena = &builder->bundle.arena;
    struct request general = {.target = target, .purpose = PURPOSE_GENERAL};
    const struct artifact *planned = compile_part(builder, general, ADJOINT_PLAN);
    struct adjoint_plan plan;
    if (!planned || !adjoint_plan_read(planned->source, &plan))
        return (struct bundle_adjoint){0};
    struct bundle_adjoint adjoint = {.plan = trim_plan(arena, planned, &plan)};
    const struct artifact **last_resorts = NEW_ARRAY(arena, const struct artifact *, plan.part_count);
    for (int i = 0; i < plan.part_count; i++) {
        last_resorts[i] = compile_part(builder, general, i);
        if (!last_resorts[i])
            return (struct bundle_adjoint){0};
        PUSH(arena, adjoint.parts, (struct bundle_kernel){0});
    }
    /* A plan does not say what its scratch arrays hold, so only parts of one inference are sure to agree on that. */
    if (builder->file == BUILD_SOURCE && !builder->module->options.settings.unoptimized && !plan.scratch_count) {
        add_scheduled(builder, &adjoint, planned->source, target, error);
        if (target->language == LANGUAGE_OPENCL)
            add_scheduled(builder, &adjoint, planned->source, compiler_typical_cpu(), error);
    }
    for (int i = 0; i < plan.part_count && !*error; i++)
        builder_keep(builder, &adjoint.parts.items[i], last_resorts[i], false, error);
    return adjoint;
}

static struct diagnostic keep_refusal(struct arena *arena, const struct diagnostic *cause)
{
    struct diagnostic kept = {
        .place = cause->place, .message = arena_keep(arena, cause->message), .hint = arena_keep(arena, cause->hint)};
    kept.place.file = arena_keep(arena, kept.place.file);
    kept.place.line_text = arena_keep(arena, kept.place.line_text);
    return kept;
}

static bool has_language(const struct bundle_kernel *kernel, enum language language)
{
    for (int i = 0; i < kernel->variants.count; i++)
        if (kernel->variants.items[i].artifact.target.language == language)
            return true;
    return false;
}

void builder_add_adjoints(struct builder *builder, krn_error **error)
{
    for (enum language language = LANGUAGE_CUDA; language <= LANGUAGE_OPENCL && !*error; language++) {
        if (!has_language(&builder->kernel, language))
            continue;
        struct bundle_adjoint *adjoint = &builder->kernel.adjoints[language];
        *adjoint = compile_adjoint(builder, compiler_typical_target(language), error);
        if (builder->spare)
            adjoint->refusal = keep_refusal(&builder->bundle.arena, error_cause(builder->spare));
        forget_spare(builder, error);
    }
}

void builder_review_adjoints(struct builder *builder, krn_error **error)
{
    bool has_any = false;
    for (int i = 0; i < builder->bundle.kernels.count; i++) {
        const struct bundle_adjoint *adjoints = builder->bundle.kernels.items[i].adjoints;
        has_any |= adjoints[LANGUAGE_CUDA].plan || adjoints[LANGUAGE_OPENCL].plan;
    }
    bundle_list_refusals(&builder->bundle, &builder->bundle.arena, has_any, has_any ? &builder->notes : error);
    if (krn_error_status(builder->notes) == KRN_ERROR_MEMORY)
        error_out_of_memory(error);
}
