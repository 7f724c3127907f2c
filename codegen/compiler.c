/* From a request to an artifact. */
#include <stdlib.h>

#include "codegen/check_plan.h"
#include "codegen/print/printer.h"
#include "codegen/program.h"
#include "ir/infer.h"
#include "ir/passes/passes.h"
#include "ir/schedule/schedule.h"

struct compilation {
    const struct request *request;
    struct artifact *artifact;
};

static void check_parameters(struct kernel *kernel, const struct artifact *artifact)
{
    int64_t bytes = 0;
    for (int i = 0; i < artifact->parameter_count; i++) {
        int64_t size = (int64_t)parameter_size(&artifact->parameters[i]);
        bytes = ((bytes + size - 1) & -size) + size;
    }
    if (bytes > artifact->target.parameter_bytes)
        report_add(kernel->report, KRN_ERROR_UNSUPPORTED, kernel->entry->position, "join some of its arrays into one",
                   arena_format(kernel->arena, "'%s' needs %lld bytes of parameters, but %s allows %lld",
                                artifact->kernel, (long long)bytes, artifact->target.name,
                                (long long)artifact->target.parameter_bytes));
}

static void check_nesting(struct kernel *kernel, const char *source)
{
    int depths[2] = {0}; /* of braces, and of other brackets */
    for (const char *at = source; (at = strpbrk(at, "()[]{}\"/")); at++) {
        if (*at == '"') {
            for (at++; *at != '"'; at++)
                at += *at == '\\';
        } else if (*at == '/') {
            at += at[1] == '/' ? strcspn(at, "\n") : 0;
        } else if ((depths[*at < '{'] += *at == '(' || *at == '[' || *at == '{' ? 1 : -1) > LIMIT_EMITTED_NESTING) {
            report_fatal(kernel->report, kernel->entry->position, "split its deepest statements into several",
                         "with its helpers inlined, '%s' is nested more than %d deep", kernel->entry->name,
                         LIMIT_EMITTED_NESTING);
        }
    }
}

/* The library's own kernel takes the rules of the user's function, or of the last where it is given two. */
static const struct found_kernel *find_driver(struct frontend *frontend, const struct request *request)
{
    struct arena *arena = frontend->arena;
    struct frame *module = frontend_open(frontend, source_from_prelude(arena, "<array operation>", request->driver));
    const struct object *driver = frontend_lookup_here(frontend, frame_end(module), request->kernel);
    struct function_object *function = arena_copy(arena, &driver->function, sizeof *function);
    const struct marks *marks = &function->marks;
    for (int i = 0; i < request->argument_count; i++) {
        const char *text = request->arguments[i].text;
        const struct object *own = text ? frontend_lookup_here(frontend, frame_end(frontend->main), text) : NULL;
        marks = own && own->kind == OBJECT_FUNCTION && own->function.marks.dialect ? &own->function.marks : marks;
    }
    function->marks = (struct marks){
        .dialect = marks->dialect ? marks->dialect : DIALECT_KRN, .is_kernel = true, .fast_math = marks->fast_math};
    return arena_copy(arena, &(struct found_kernel){.name = request->kernel, .function = function},
                      sizeof(struct found_kernel));
}

static const char *join_dumps(const struct kernel *kernel)
{
    struct text text = {.arena = kernel->arena};
    for (int i = 0; i < kernel->dumps.count; i++)
        text_format(&text, "%s%s", i ? "\n" : "", kernel->dumps.items[i]);
    return text_string(&text);
}

static void write_source(struct kernel *kernel, struct artifact *artifact)
{
    print_kernel(kernel, artifact);
    check_parameters(kernel, artifact);
    check_nesting(kernel, artifact->source);
    if (kernel->request->wants_ir)
        artifact->source = kernel->dumps.count ? join_dumps(kernel) : ir_dump(kernel);
}

/* A plan is asked for with the source's arguments alone, and is never launched. */
static void describe_plan(const struct kernel *kernel, struct artifact *artifact)
{
    struct adjoint_plan plan;
    adjoint_plan_read(kernel->adjoint_plan, &plan);
    artifact->source = kernel->adjoint_plan;
    artifact->entry = artifact->kernel;
    artifact->schedule = "none";
    artifact->fact_count = kernel->uses[plan.argument_count].fact;
    artifact->argument_count = plan.argument_count;
}

/* Inference sees only the source's name and arguments. The source's own launch has made the checks, and a schedule that
 * is forced on it would not suit its derivative. */
static void read_derivation(struct kernel *kernel)
{
    const char *name = kernel->request->kernel;
    kernel->derivation = derivation_read(kernel->arena, &name);
    if (!kernel->derivation)
        return;
    struct request *request = arena_copy(kernel->arena, kernel->request, sizeof *request);
    struct settings *settings = arena_copy(kernel->arena, kernel->settings, sizeof *settings);
    request->kernel = name;
    if (kernel->derivation->count >= 0 && kernel->derivation->count < request->argument_count)
        request->argument_count = kernel->derivation->count;
    settings->checked = false;
    settings->schedule_count = 0;
    kernel->derived_request = kernel->request;
    kernel->request = request;
    kernel->settings = settings;
}

static void compile(struct job *job, void *state)
{
    const struct compilation *compilation = state;
    struct kernel kernel = {.arena = &job->arena,
                            .scratch = &job->scratch,
                            .report = &job->report,
                            .request = compilation->request,
                            .settings = job->frontend.settings};
    read_derivation(&kernel);
    const struct request *request = kernel.request;
    const struct found_kernel *found =
        request->driver ? find_driver(&job->frontend, request) : frontend_find_kernel(&job->frontend, request->kernel);
    if (found && request->signature)
        found = kernel_as_declared(&job->arena, found, request->signature - 1);
    if (!found || !infer_kernel(&kernel, &job->frontend, found) || !passes_run(&kernel))
        return;
    struct artifact *artifact = compilation->artifact;
    *artifact = (struct artifact){.arena = {.escape = job->arena.escape},
                                  .target = *request->target,
                                  .kernel = kernel.entry->name,
                                  .place = position_place(&job->arena, kernel.entry->position),
                                  .schedule = kernel.schedule,
                                  .why_untunable = kernel.why_untunable,
                                  .candidate_count = kernel.candidates.count,
                                  .candidates = kernel.candidates.items,
                                  .finding_count = job->findings.count,
                                  .findings = job->findings.items,
                                  .is_general = request->purpose == PURPOSE_GENERAL,
                                  .is_fused = kernel.is_fused,
                                  .fast_math = kernel.fast_math,
                                  .has_lines = kernel.has_lines,
                                  .is_debuggable = kernel.has_lines && kernel.settings->unoptimized,
                                  .tangled = barriers_are_tangled(&kernel),
                                  .is_repeatable = !kernel.is_unrepeatable,
                                  .max_registers = kernel.max_registers,
                                  .static_shared_bytes = declared_bytes(&kernel, SPACE_SHARED),
                                  .private_bytes = declared_bytes(&kernel, SPACE_PRIVATE),
                                  .argument_count = kernel.argument_count,
                                  .fact_count = kernel.fact_count,
                                  .assumption_count = kernel.assumptions.count,
                                  .arguments = kernel.uses,
                                  .assumptions = kernel.assumptions.items,
                                  .plan = kernel.plan,
                                  .given = kernel.given,
                                  .result_type = kernel.result_type};
    if (kernel.adjoint_plan)
        describe_plan(&kernel, artifact);
    else
        write_source(&kernel, artifact);
    artifact_keep_parts(artifact);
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

static krn_status parse_schedule(struct arena *arena, const char *text, krn_error **error)
{
    if (setjmp(*arena->escape))
        return error_out_of_memory(error);
    struct schedule schedule;
    struct schedule_fault fault;
    return schedule_parse(arena, text, &schedule, &fault)
               ? KRN_OK
               : error_at(error, KRN_ERROR_ARGUMENT, NULL, fault.hint, "%s", fault.message);
}

krn_status compiler_check_schedule(const char *text, krn_error **error)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    krn_status status = parse_schedule(&arena, text, error);
    arena_free(&arena);
    return status;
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

struct listing {
    const char *kernel;
    struct kernel_parameters *parameters;
};

static void list_parameters(struct job *job, void *state)
{
    const struct listing *listing = state;
    const struct found_kernel *found = frontend_find_kernel(&job->frontend, listing->kernel);
    const struct node *node = found ? function_syntax(&job->frontend, found->function) : NULL;
    struct arena *arena = listing->parameters->arena;
    arena->escape = job->arena.escape;
    for (int i = 0; node && i < node_child(node, 0)->children.count; i++) {
        const struct node *parameter = node_child(node_child(node, 0), i);
        const char *name = parameter->op ? NULL : arena_keep(arena, parameter->text);
        if (name)
            PUSH(arena, listing->parameters->names, name);
    }
}

krn_status compiler_parameters(struct program *program, const char *kernel, struct kernel_parameters *parameters,
                               krn_error **error)
{
    jmp_buf *escape = parameters->arena->escape;
    krn_status status = program_run(program, list_parameters, &(struct listing){kernel, parameters}, NULL, error);
    parameters->arena->escape = escape;
    return status;
}
