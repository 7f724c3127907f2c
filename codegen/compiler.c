/* From a request to an artifact. */
#include <stdlib.h>

#include "codegen/printer.h"
#include "codegen/program.h"
#include "ir/infer.h"
#include "ir/passes/passes.h"

#define TYPICAL_GPU(its_language, its_name, its_architecture) \
    { \
        .language = (its_language), .name = (its_name), .has_float64 = true, .has_int64_atomics = true, \
        .architecture = (its_architecture), .compute_units = 108, .block_threads = 1024, \
        .block_limit = {1024, 1024, 64}, .grid_limit = {INT32_MAX, 65535, 65535}, .static_shared_bytes = 48 << 10, \
        .shared_bytes = 96 << 10, .thread_private_bytes = 512 << 10, .parameter_bytes = 4096 \
    }

const struct target *compiler_typical_target(enum language language)
{
    static const struct target cuda = TYPICAL_GPU(LANGUAGE_CUDA, "CUDA", 80),
                               opencl = TYPICAL_GPU(LANGUAGE_OPENCL, "OpenCL", 0);
    return language == LANGUAGE_CUDA ? &cuda : &opencl;
}

/* ---- Moving the result out of the job's arena ---- */

#define KEEP(arena, items, count) arena_copy(arena, items, sizeof *(items) * (size_t)(count))

static const char *keep_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

static void keep_place(struct arena *arena, struct place *place)
{
    place->file = keep_text(arena, place->file);
    place->line_text = keep_text(arena, place->line_text);
}

static void keep_parts(struct artifact *artifact)
{
    struct arena *arena = &artifact->arena;
    artifact->target.name = keep_text(arena, artifact->target.name);
    artifact->kernel = keep_text(arena, artifact->kernel);
    artifact->entry = keep_text(arena, artifact->entry);
    artifact->source = keep_text(arena, artifact->source);
    keep_place(arena, &artifact->place);
    artifact->assumptions = KEEP(arena, artifact->assumptions, artifact->assumption_count);

    struct argument_use *uses = KEEP(arena, artifact->arguments, artifact->argument_count);
    for (int i = 0; i < artifact->argument_count; i++)
        uses[i].parameter = keep_text(arena, uses[i].parameter);
    artifact->arguments = uses;

    struct parameter *parameters = KEEP(arena, artifact->parameters, artifact->parameter_count);
    for (int i = 0; i < artifact->parameter_count; i++)
        if (parameters[i].data)
            parameters[i].data = arena_copy(arena, parameters[i].data, parameters[i].data_size);
    artifact->parameters = parameters;

    struct fault_site *sites = KEEP(arena, artifact->fault_sites, artifact->fault_site_count);
    for (int i = 0; i < artifact->fault_site_count; i++) {
        keep_place(arena, &sites[i].place);
        sites[i].message = keep_text(arena, sites[i].message);
    }
    artifact->fault_sites = sites;

    struct size_rules *rules = &artifact->plan.rules;
    for (int axis = 0; axis < 3; axis++) {
        rules->size[axis].steps = KEEP(arena, rules->size[axis].steps, rules->size[axis].count);
        rules->block[axis].steps = KEEP(arena, rules->block[axis].steps, rules->block[axis].count);
    }
}

/* ---- Compiling ---- */

struct compilation {
    const struct request *request;
    struct artifact *artifact;
};

static void check_parameters(struct kernel *kernel, const struct artifact *artifact)
{
    int64_t bytes = 0;
    for (int i = 0; i < artifact->parameter_count; i++) {
        int64_t size = artifact->parameters[i].kind == PARAMETER_VALUE ? type_size(artifact->parameters[i].type) : 8;
        bytes = ((bytes + size - 1) & -size) + size;
    }
    if (bytes > artifact->target.parameter_bytes)
        report_add(kernel->report, KRN_ERROR_UNSUPPORTED, kernel->entry->position, "join some of its arrays into one",
                   arena_format(kernel->arena, "'%s' needs %lld bytes of parameters, but %s allows %lld",
                                artifact->kernel, (long long)bytes, artifact->target.name,
                                (long long)artifact->target.parameter_bytes));
}

static void compile(struct job *job, void *state)
{
    const struct compilation *compilation = state;
    const struct request *request = compilation->request;
    struct kernel kernel = {
        .arena = &job->arena, .report = &job->report, .request = request, .settings = job->frontend.settings};
    const struct found_kernel *found = frontend_find_kernel(&job->frontend, request->kernel);
    if (!found || !infer_kernel(&kernel, &job->frontend, found) || !passes_run(&kernel))
        return;
    struct artifact *artifact = compilation->artifact;
    *artifact = (struct artifact){.arena = {.escape = job->arena.escape},
                                  .target = *request->target,
                                  .kernel = kernel.entry->name,
                                  .place = position_place(&job->arena, kernel.entry->position),
                                  .fast_math = kernel.fast_math,
                                  .tangled = barriers_are_tangled(&kernel),
                                  .max_registers = kernel.max_registers,
                                  .static_shared_bytes = declared_bytes(&kernel, SPACE_SHARED),
                                  .private_bytes = declared_bytes(&kernel, SPACE_PRIVATE),
                                  .argument_count = kernel.argument_count,
                                  .fact_count = kernel.fact_count,
                                  .assumption_count = kernel.assumptions.count,
                                  .arguments = kernel.uses,
                                  .assumptions = kernel.assumptions.items,
                                  .plan = kernel.plan};
    print_kernel(&kernel, artifact);
    check_parameters(&kernel, artifact);
    if (request->wants_ir)
        artifact->source = ir_dump(&kernel);
    keep_parts(artifact);
}

struct artifact *compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                  krn_error **error)
{
    struct artifact *artifact = calloc(1, sizeof *artifact);
    if (!artifact) {
        error_out_of_memory(error);
        return NULL;
    }
    krn_status status = program_run(program, compile, &(struct compilation){request, artifact}, notes, error);
    if (status == KRN_OK && artifact->source)
        return artifact;
    if (status == KRN_OK)
        error_set(error, KRN_ERROR_INTERNAL, "the compiler stopped without a reason: please report it");
    artifact_free(artifact);
    return NULL;
}

struct resolution {
    const char *kernel;
    bool fully_typed;
};

static void resolve(struct job *job, void *state)
{
    struct resolution *resolution = state;
    const struct found_kernel *found = frontend_find_kernel(&job->frontend, resolution->kernel);
    if (!found)
        return;
    resolve_kernel(&job->frontend, found->function);
    resolution->fully_typed = infer_is_fully_typed(&job->frontend, found->function);
}

krn_status compiler_resolve(struct program *program, const char *kernel, bool *fully_typed, krn_error **error)
{
    struct resolution resolution = {kernel, false};
    krn_status status = program_run(program, resolve, &resolution, NULL, error);
    *fully_typed = resolution.fully_typed;
    return status;
}
