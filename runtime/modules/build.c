#include "runtime/modules/build.h"

#include <stdlib.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/failure.h"
#include "runtime/modules/builder.h"

/* An argument named "f32.x" is the x of the instance f32 alone. */
static bool is_for(const struct argument *argument, const char *instance, const char *parameter)
{
    const char *rest = argument->name && instance ? text_after(argument->name, instance) : NULL;
    return rest && *rest == '.' && text_equal(rest + 1, parameter);
}

/* The instance's own comes before one that is for all. -1 if there is neither. */
static int find_argument(struct builder *builder, const char *parameter, int position)
{
    int own = -1, common = -1;
    for (int i = 0; i < builder->call->count; i++) {
        const struct argument *argument = &builder->call->arguments[i];
        if (own < 0 && is_for(argument, builder->instance, parameter))
            own = i;
        else if (common < 0 && (argument->name ? text_equal(argument->name, parameter) : i == position))
            common = i;
        builder->is_used[i] |= i == own || i == common;
    }
    return own < 0 ? common : own;
}

/* What was compiled in is no argument any more. And a variant that is not tuned to an alignment or to whole blocks is
 * right for those too, so that it can stand in where no variant that is can be compiled. A forced schedule is
 * wanted wherever it is right, so its variants keep no preferences at all. */
static void trim(struct arena *arena, struct artifact *artifact, bool is_forced)
{
    struct argument *given = NEW_ARRAY(arena, struct argument, artifact->argument_count);
    struct argument_use *uses = NEW_ARRAY(arena, struct argument_use, artifact->argument_count);
    struct assumption *assumptions = NEW_ARRAY(arena, struct assumption, artifact->assumption_count);
    int count = 0;
    for (int i = 0; i < artifact->argument_count; i++) {
        given[count] = artifact->given[i];
        uses[count] = artifact->arguments[i];
        count += artifact->given[i].kind != ARGUMENT_EXPRESSION;
    }
    artifact->argument_count = count;
    count = 0;
    for (int i = 0; i < artifact->assumption_count; i++) {
        const struct assumption *each = &artifact->assumptions[i];
        bool is_unaligned = !each->answer && (each->question == QUESTION_MULTIPLE || each->question == QUESTION_WHOLE);
        if (each->is_required || !(is_forced || is_unaligned))
            assumptions[count++] = *each;
    }
    artifact->assumption_count = count;
    artifact->given = given;
    artifact->arguments = uses;
    artifact->assumptions = assumptions;
    artifact->arena = (struct arena){0};
}

static void add_images(struct builder *builder, struct bundle_variant *variant, krn_error **error)
{
    const krn_options *options = &builder->module->options;
    for (int i = 0; i < options->architecture_count && variant->artifact.target.language == LANGUAGE_CUDA && !*error;
         i++) {
        struct image image = {0};
        variant->artifact.target.architecture = options->architectures[i];
        if (!nvrtc_compile_for_device(&variant->artifact, NVRTC_ANY_DRIVER, &image, error))
            return;
        builder->held = image.data;
        struct bundle_image kept = {options->architectures[i], (size_t)(image.entry - image.data), NULL};
        kept.data = arena_copy(&builder->bundle.arena, image.data, kept.size);
        PUSH(&builder->bundle.arena, variant->images, kept);
        free(builder->held);
        builder->held = NULL;
    }
}

/* Only the general variant must compile, and for OpenCL not even that, if the kernel uses what OpenCL lacks. */
static void excuse_failure(struct builder *builder, const struct request *request, krn_error **error)
{
    krn_status status = krn_error_status(*error);
    bool is_general = request->purpose == PURPOSE_GENERAL;
    if (status == KRN_ERROR_MEMORY || (status == KRN_ERROR_INTERNAL && builder->is_forced) ||
        (is_general && (request->target->language != LANGUAGE_OPENCL || status != KRN_ERROR_UNSUPPORTED)))
        return;
    krn_error **refusal = &builder->refusals[request->target->is_cpu];
    if (is_general || *refusal)
        krn_error_free(*error);
    else
        *refusal = *error;
    *error = NULL;
}

struct request builder_request(struct builder *builder, struct request request)
{
    struct arena *arena = &builder->bundle.arena;
    struct target *target = arena_copy(arena, request.target, sizeof *target);
    target->may_be_old_pocl = target->may_be_pocl_7 = target->language == LANGUAGE_OPENCL;
    const struct request all = {.target = target, .arguments = builder->call->arguments, .facts = builder->call->facts};
    struct share share = share_start(arena, all.facts);
    for (int i = 0; i < builder->parameters.names.count; i++) {
        const char *parameter = builder->parameters.names.items[i];
        share_add(arena, &share, &all, find_argument(builder, parameter, i), parameter);
    }
    request.kernel = builder->name;
    request.target = target;
    request.argument_count = share.arguments.count;
    request.arguments = share.arguments.items;
    request.facts = share.facts.items;
    return request;
}

const struct artifact *builder_compile(struct builder *builder, const struct request *request, krn_error **error)
{
    PUSH(&builder->bundle.arena, builder->artifacts, NULL);
    return builder->artifacts.items[builder->artifacts.count - 1] =
               compiler_compile(builder->module->program, request, NULL, error);
}

void builder_keep(struct builder *builder, struct bundle_kernel *kernel, const struct artifact *artifact,
                  bool is_forced, krn_error **error)
{
    const struct artifact *last =
        kernel->variants.count ? &kernel->variants.items[kernel->variants.count - 1].artifact : NULL;
    if (last && !artifact->is_general && last->target.is_cpu == artifact->target.is_cpu &&
        text_equal(last->source, artifact->source))
        return;
    struct bundle_variant variant = {.artifact = *artifact};
    trim(&builder->bundle.arena, &variant.artifact, is_forced);
    if (builder->file == BUILD_SOURCE)
        add_images(builder, &variant, error);
    PUSH(&builder->bundle.arena, kernel->variants, variant);
}

/* Returns whether it compiled. */
static bool add_variant(struct builder *builder, struct request request, krn_error **error)
{
    if (*error)
        return false;
    request = builder_request(builder, request);
    const struct artifact *artifact = builder_compile(builder, &request, error);
    if (!artifact) {
        excuse_failure(builder, &request, error);
        return false;
    }
    if (request.purpose == PURPOSE_GENERAL && request.target->language == LANGUAGE_CUDA)
        bundle_survey(&builder->bundle, &builder->kernel, builder->module->program, &request, error);
    builder_keep(builder, &builder->kernel, artifact, builder->is_forced && !request.wants_guess, error);
    return true;
}

/* From the most special to the least. A CPU gains nothing from alignment. Returns whether any compiled. */
static bool add_samples(struct builder *builder, const struct target *target, bool wants_guess, krn_error **error)
{
    enum samples first = target->is_cpu ? SAMPLES_RAGGED : SAMPLES_ALIGNED,
                 last = wants_guess ? SAMPLES_RAGGED : SAMPLES_UNALIGNED;
    bool any = false;
    for (enum samples samples = first; samples <= last; samples++)
        any |= add_variant(builder, (struct request){.target = target, .samples = samples, .wants_guess = wants_guess},
                           error);
    return any;
}

/* Returns whether the target got the forced schedule. Where that is illegal, it gets the chooser's. */
static bool add_launch_variants(struct builder *builder, const struct target *target, krn_error **error)
{
    if (builder->is_forced && add_samples(builder, target, false, error))
        return true;
    if (!builder->module->options.settings.unoptimized)
        add_samples(builder, target, true, error);
    return false;
}

/* The reason on a GPU, and that on a CPU if it is another. */
static void report_refusals(struct builder *builder, krn_error **error)
{
    const char *on_gpu = failure_reason(builder->refusals[0]), *on_cpu = failure_reason(builder->refusals[1]);
    const char *note = text_equal(on_gpu, on_cpu) ? NULL : arena_format(&builder->bundle.arena, "on a CPU, %s", on_cpu);
    *error = builder->refusals[0];
    builder->refusals[0] = NULL;
    if (note)
        error_add(error, KRN_ERROR_ARGUMENT, &(struct diagnostic){.is_note = true, .message = note});
}

static void forget_refusals(struct builder *builder)
{
    for (size_t i = 0; i < COUNT_OF(builder->refusals); i++) {
        krn_error_free(builder->refusals[i]);
        builder->refusals[i] = NULL;
    }
}

static void add_instance(struct builder *builder, struct kernel_entry entry, const char *instance, krn_error **error)
{
    struct arena *arena = &builder->bundle.arena;
    entry.name = instance ? arena_format(arena, "%s[%s]", entry.name, instance) : entry.name;
    builder->instance = instance;
    builder->kernel = (struct bundle_kernel){.entry = entry};
    forget_refusals(builder);
    const struct target *cuda = compiler_typical_target(LANGUAGE_CUDA),
                        *opencl = compiler_typical_target(LANGUAGE_OPENCL);
    bool is_legal = add_launch_variants(builder, cuda, error);
    add_variant(builder, (struct request){.target = cuda, .purpose = PURPOSE_GENERAL}, error);
    is_legal |= add_launch_variants(builder, opencl, error);
    is_legal |= add_launch_variants(builder, compiler_typical_cpu(), error);
    add_variant(builder, (struct request){.target = opencl, .purpose = PURPOSE_GENERAL}, error);
    if (builder->is_forced && !is_legal && !*error)
        report_refusals(builder, error);
    if (builder->module->options.wants_adjoints && !*error)
        builder_add_adjoints(builder, error);
    if (instance && *error && krn_error_status(*error) != KRN_ERROR_MEMORY)
        error_add(error, KRN_ERROR_ARGUMENT,
                  &(struct diagnostic){.is_note = true,
                                       .message = arena_format(arena, "this is in the instance '%s'", instance)});
    PUSH(arena, builder->bundle.kernels, builder->kernel);
}

static bool has_instances(const struct builder *builder)
{
    for (int i = 0; i < builder->call->count; i++) {
        const char *name = builder->call->arguments[i].name, *dot = name ? strchr(name, '.') : NULL;
        for (int j = 0; dot && j < builder->parameters.names.count; j++)
            if (text_equal(dot + 1, builder->parameters.names.items[j]))
                return true;
    }
    return false;
}

/* One that takes no argument of any instance is built once, under its own name. */
static void add_kernel(struct builder *builder, struct kernel_entry entry, krn_error **error)
{
    builder->name = entry.name;
    builder->parameters = (struct kernel_parameters){.arena = &builder->bundle.arena};
    if (compiler_parameters(builder->module->program, entry.name, &builder->parameters, error) != KRN_OK)
        return;
    builder->is_forced = settings_schedule(&builder->module->options.settings, entry.name);
    int count = has_instances(builder) ? builder->instances.count : 0;
    if (!count)
        add_instance(builder, entry, NULL, error);
    for (int i = 0; i < count && !*error; i++)
        add_instance(builder, entry, builder->instances.items[i], error);
}

static void list_instances(struct builder *builder, krn_error **error)
{
    struct arena *arena = &builder->bundle.arena;
    for (int i = 0; i < builder->call->count && !*error; i++) {
        const char *name = builder->call->arguments[i].name;
        const char *instance = name && strchr(name, '.') ? arena_string(arena, name, strcspn(name, ".")) : NULL;
        if (instance && (!*instance || !text_is_c_name(arena_format(arena, "_%s", instance))))
            error_set(error, KRN_ERROR_ARGUMENT, "an instance's name is letters, digits and _, not '%s'", instance);
        for (int known = 0; instance && known < builder->instances.count; known++)
            instance = text_equal(instance, builder->instances.items[known]) ? NULL : instance;
        if (instance)
            PUSH(arena, builder->instances, instance);
    }
}

static char *build(struct builder *builder, const char *kernel, const krn_grid *grid, krn_error **error)
{
    if (setjmp(*builder->bundle.arena.escape)) {
        error_out_of_memory(error);
        return NULL;
    }
    int count = 0;
    const struct kernel_entry *entries = program_kernels(builder->module->program, &count);
    builder->is_used = NEW_ARRAY(&builder->bundle.arena, bool, builder->call->count);
    list_instances(builder, error);
    for (int i = 0; i < count && !*error; i++)
        if (!entries[i].is_vectorized && (!kernel || text_equal(entries[i].name, kernel)))
            add_kernel(builder, entries[i], error);
    /* The compiler says best why there is none. */
    if (!builder->bundle.kernels.count && !*error)
        add_kernel(builder, (struct kernel_entry){.name = kernel}, error);
    for (int i = 0; i < builder->call->count && !*error; i++)
        if (!builder->is_used[i])
            error_set(error, KRN_ERROR_ARGUMENT, "no kernel that is built has a parameter for the argument '%s'",
                      builder->call->arguments[i].name ? builder->call->arguments[i].name
                                                       : arena_format(&builder->bundle.arena, "%d", i + 1));
    if (builder->module->options.wants_adjoints && !*error)
        builder_review_adjoints(builder, error);
    if (*error)
        return NULL;
    struct text text = {.arena = &builder->bundle.arena};
    const char *prefix = *builder->module->options.prefix ? builder->module->options.prefix : "kernels";
    if (builder->file == BUILD_NOTES)
        text_add(&text, krn_error_message(builder->notes));
    else if (builder->file == BUILD_HEADER)
        wrapper_write_header(&text, &builder->bundle, prefix, grid);
    else
        wrapper_write_source(&text, &builder->bundle, prefix, grid);
    char *copy = strdup(text_string(&text));
    if (!copy)
        error_out_of_memory(error);
    return copy;
}

char *build_text(krn_module *module, const char *kernel, struct call *call, const krn_grid *grid, enum build_file file,
                 krn_error **error)
{
    jmp_buf escape;
    struct builder builder = {.bundle = {.arena = {.escape = &escape}}, .module = module, .call = call, .file = file};
    char *text = build(&builder, kernel, grid, error);
    for (int i = 0; i < builder.artifacts.count; i++)
        artifact_free(builder.artifacts.items[i]);
    free(builder.held);
    krn_error_free(builder.spare);
    krn_error_free(builder.notes);
    forget_refusals(&builder);
    arena_free(&builder.bundle.arena);
    return text;
}
