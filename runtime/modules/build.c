#include "runtime/modules/build.h"

#include <stdlib.h>

#include "codegen/bundle/bundle.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/modules/module.h"

struct builder {
    struct bundle bundle;
    krn_module *module;
    const struct call *call;
    bool is_header;
    bool *is_used; /* by argument */
    void *held;    /* from malloc, while the arena may jump */
    LIST(struct artifact *) artifacts;
};

/* One kernel's share of the call, in the order of its parameters. */
struct selection {
    LIST(struct argument) arguments;
    LIST(int64_t) facts;
};

static void select_argument(struct builder *builder, struct selection *selection, const char *parameter, int position,
                            enum language language)
{
    struct arena *arena = &builder->bundle.arena;
    const struct call *call = builder->call;
    for (int i = 0, fact = FACT_ARGUMENTS; i < call->count; fact += argument_fact_count(&call->arguments[i++])) {
        struct argument argument = call->arguments[i];
        if (argument.name ? !text_equal(argument.name, parameter) : i != position)
            continue;
        argument.name = parameter;
        builder->is_used[i] = true;
        PUSH(arena, selection->arguments, argument);
        int first = selection->facts.count;
        for (int j = 0; j < argument_fact_count(&argument); j++)
            PUSH(arena, selection->facts, call->facts[fact + j]);
        /* An aligned buffer of its own. */
        if (argument.kind == ARGUMENT_ARRAY)
            selection->facts.items[first + (language == LANGUAGE_CUDA ? ARRAY_OFFSET : ARRAY_BUFFER)] = (int64_t)(i + 1)
                                                                                                        << 48;
        return;
    }
    PUSH(arena, selection->arguments, (struct argument){.kind = ARGUMENT_TYPE, .name = parameter});
}

/* What was compiled in is no argument any more. And a variant that is not tuned to an alignment or to whole blocks is
 * right for those too, so that it can stand in where no variant that is can be compiled. */
static void trim(struct arena *arena, struct artifact *artifact)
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
        if (each->answer || (each->question != QUESTION_MULTIPLE && each->question != QUESTION_WHOLE))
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
static void add_variant(struct builder *builder, struct bundle_kernel *kernel, struct request request,
                        const struct kernel_parameters *parameters, krn_error **error)
{
    struct arena *arena = &builder->bundle.arena;
    struct selection selection = {0};
    for (int i = 0; i < FACT_ARGUMENTS; i++)
        PUSH(arena, selection.facts, builder->call->facts[i]);
    for (int i = 0; i < parameters->names.count; i++)
        select_argument(builder, &selection, parameters->names.items[i], i, request.target->language);
    request.argument_count = selection.arguments.count;
    request.arguments = selection.arguments.items;
    request.facts = selection.facts.items;
    PUSH(arena, builder->artifacts, NULL);
    struct artifact *artifact = builder->artifacts.items[builder->artifacts.count - 1] =
        compiler_compile(builder->module->program, &request, NULL, error);
    krn_status status = krn_error_status(*error);
    if (status && status != KRN_ERROR_MEMORY &&
        (request.purpose == PURPOSE_LAUNCH ||
         (request.target->language == LANGUAGE_OPENCL && status == KRN_ERROR_UNSUPPORTED))) {
        krn_error_free(*error);
        *error = NULL;
    }
    const struct bundle_variant *last =
        kernel->variants.count ? &kernel->variants.items[kernel->variants.count - 1] : NULL;
    if (!artifact || (last && request.purpose == PURPOSE_LAUNCH && text_equal(last->artifact.source, artifact->source)))
        return;
    struct bundle_variant variant = {.artifact = *artifact};
    trim(arena, &variant.artifact);
    if (!builder->is_header)
        add_images(builder, &variant, error);
    PUSH(arena, kernel->variants, variant);
}

static void add_kernel(struct builder *builder, struct kernel_entry entry, krn_error **error)
{
    struct kernel_parameters parameters = {.arena = &builder->bundle.arena};
    if (compiler_parameters(builder->module->program, entry.name, &parameters, error) != KRN_OK)
        return;
    const struct target *cuda = compiler_typical_target(LANGUAGE_CUDA),
                        *opencl = compiler_typical_target(LANGUAGE_OPENCL);
    const struct request requests[] = {
        {.target = cuda, .samples = SAMPLES_ALIGNED},  {.target = cuda, .samples = SAMPLES_RAGGED},
        {.target = cuda, .purpose = PURPOSE_GENERAL},  {.target = opencl, .samples = SAMPLES_ALIGNED},
        {.target = opencl, .samples = SAMPLES_RAGGED}, {.target = compiler_typical_cpu(), .samples = SAMPLES_RAGGED},
        {.target = opencl, .purpose = PURPOSE_GENERAL}};
    struct bundle_kernel kernel = {.entry = entry};
    for (size_t i = 0; i < COUNT_OF(requests) && !*error; i++) {
        struct request request = requests[i];
        struct target target = *request.target;
        target.may_be_old_pocl = target.may_be_pocl_7 = target.language == LANGUAGE_OPENCL;
        request.target = &target;
        request.kernel = entry.name;
        if (request.purpose == PURPOSE_GENERAL || !builder->module->options.settings.unoptimized)
            add_variant(builder, &kernel, request, &parameters, error);
    }
    PUSH(&builder->bundle.arena, builder->bundle.kernels, kernel);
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
    if (*error)
        return NULL;
    struct text text = {.arena = &builder->bundle.arena};
    const char *prefix = *builder->module->options.prefix ? builder->module->options.prefix : "kernels";
    if (builder->is_header)
        wrapper_write_header(&text, &builder->bundle, prefix, grid);
    else
        wrapper_write_source(&text, &builder->bundle, prefix, grid);
    char *copy = strdup(text_string(&text));
    if (!copy)
        error_out_of_memory(error);
    return copy;
}

char *build_text(krn_module *module, const char *kernel, struct call *call, const krn_grid *grid, bool is_header,
                 krn_error **error)
{
    jmp_buf escape;
    struct builder builder = {
        .bundle = {.arena = {.escape = &escape}}, .module = module, .call = call, .is_header = is_header};
    char *text = build(&builder, kernel, grid, error);
    for (int i = 0; i < builder.artifacts.count; i++)
        artifact_free(builder.artifacts.items[i]);
    free(builder.held);
    arena_free(&builder.bundle.arena);
    return text;
}
