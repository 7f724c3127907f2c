/* Compiles each kernel by itself, and then joins their texts. */
#include <stdlib.h>

#include "codegen/standalone/launcher.h"

struct assembly {
    struct unit unit;
    struct program *program;
    struct target target;
    bool has_several; /* kernels */
    bool *is_used;    /* by argument */
    LIST(struct version *) versions;
    const struct kernel_parts *last_parts;
    krn_error *spare; /* that is no failure of the whole */
};

/* -1 if there is none. */
static int find_argument(struct assembly *assembly, const char *parameter, int position)
{
    const struct request *all = &assembly->unit.order->request;
    for (int i = 0; i < all->argument_count; i++)
        if (all->arguments[i].name ? text_equal(all->arguments[i].name, parameter) : i == position) {
            assembly->is_used[i] = true;
            return i;
        }
    return -1;
}

static struct version *compile(struct assembly *assembly, struct request request, krn_error **error)
{
    struct version *version = NEW(assembly->unit.arena, struct version);
    PUSH(assembly->unit.arena, assembly->versions, version);
    version->parts.earlier = assembly->last_parts;
    request.parts = &version->parts;
    version->artifact = compiler_compile(assembly->program, &request, NULL, error);
    if (version->artifact)
        assembly->last_parts = &version->parts;
    return version->artifact ? version : NULL;
}

/* A schedule relies on much that another launch may lack, so the general variant stands behind it. A kernel that needs
 * an argument's extent while it is compiled has none, and its launcher refuses such launches. */
static void compile_scheduled(struct assembly *assembly, struct request request, bool has_types,
                              struct unit_kernel *kernel, krn_error **error)
{
    /* A made-up array is large. Its size is odd, unless the launch's is given or must be whole blocks. */
    bool is_odd =
        request.facts[FACT_SIZE] == FACT_AUTOMATIC && !kernel->exported->artifact->plan.rules.needs_whole_blocks;
    if (has_types)
        request.samples = is_odd ? SAMPLES_RAGGED : SAMPLES_ALIGNED;
    kernel->versions[0] = compile(assembly, request, error);
    if (!kernel->versions[0])
        return;
    request.purpose = PURPOSE_GENERAL;
    kernel->versions[1] = compile(assembly, request, &assembly->spare);
    kernel->version_count += kernel->versions[1] != NULL;
    if (krn_error_status(assembly->spare) == KRN_ERROR_MEMORY)
        error_out_of_memory(error);
    krn_error_free(assembly->spare);
    assembly->spare = NULL;
}

/* NULL after an error. It takes none of the unit's constant memory. */
static struct version *compile_aside(struct assembly *assembly, struct request request, krn_error **error)
{
    const struct kernel_parts *last_parts = assembly->last_parts;
    struct version *version = compile(assembly, request, error);
    assembly->last_parts = last_parts;
    return version;
}

/* Those along which the source's launch has several threads, where that is known. */
static unsigned axes_of(struct arena *arena, const struct request *request, const struct version *source)
{
    int64_t *facts = arena_copy(arena, source->parts.facts, sizeof *facts * (size_t)source->artifact->fact_count);
    if (request->purpose == PURPOSE_EXPORT || artifact_complete(source->artifact, facts, NULL) != KRN_OK)
        return AXES_READ;
    unsigned axes = 0;
    for (int axis = 0; axis < 3; axis++)
        axes |= (unsigned)(facts[FACT_SIZE + axis] > 1) << axis;
    return axes;
}

static void add_adjoint(struct assembly *assembly, struct request request, bool has_types, krn_error **error)
{
    struct unit *unit = &assembly->unit;
    const char *name = request.kernel;
    struct unit_adjoint adjoint = {compile_aside(assembly, request, error), .first_part = unit->kernels.count};
    if (!adjoint.source)
        return;
    unsigned axes = axes_of(unit->arena, &request, adjoint.source);
    request.kernel = derivation_of_all(unit->arena, name, axes, ADJOINT_PLAN);
    const struct version *plan = compile_aside(assembly, request, error);
    if (!plan || !adjoint_plan_read(plan->artifact->source, &adjoint.plan))
        return;
    for (int index = 0; index < adjoint.plan.part_count && !*error; index++) {
        request.kernel = derivation_of_all(unit->arena, name, axes, index);
        struct version *part = compile(assembly, request, error);
        /* A launch that would be refused is refused here too, where it is fully known. */
        if (part && request.purpose == PURPOSE_LAUNCH && !request.wants_ir && !has_types)
            artifact_geometry(part->artifact, part->parts.facts, &(struct geometry){0}, error);
        PUSH(unit->arena, unit->kernels, ((struct unit_kernel){{part}, 1, part}));
    }
    PUSH(unit->arena, unit->adjoints, adjoint);
}

static void add_kernel(struct assembly *assembly, const char *name, krn_error **error)
{
    struct unit *unit = &assembly->unit;
    struct kernel_parameters parameters = {.arena = unit->arena};
    if (compiler_parameters(assembly->program, name, &parameters, error) != KRN_OK)
        return;
    struct request request = unit->order->request;
    struct share share = share_start(unit->arena, request.facts);
    for (int i = 0; i < parameters.names.count; i++)
        share_add(unit->arena, &share, &request, find_argument(assembly, parameters.names.items[i], i),
                  parameters.names.items[i]);
    request.kernel = name;
    request.target = &assembly->target;
    request.argument_count = share.arguments.count;
    request.arguments = share.arguments.items;
    request.facts = share.facts.items;
    request.has_launcher = unit->order->is_standalone;
    if (unit->order->wants_adjoints) {
        add_adjoint(assembly, request, share.has_types, error);
        return;
    }

    struct request exported = request;
    exported.purpose = request.has_launcher ? PURPOSE_EXPORT : request.purpose;
    struct unit_kernel kernel = {.version_count = 1};
    kernel.exported = kernel.versions[0] = compile(assembly, exported, error);
    if (!kernel.exported)
        return;
    /* A schedule needs a size. One kernel that has none should not keep the rest of a file from theirs. */
    bool has_size = request.facts[FACT_SIZE] != FACT_AUTOMATIC || kernel.exported->artifact->plan.rules.has_size;
    if (request.has_launcher && request.purpose == PURPOSE_LAUNCH && (has_size || !assembly->has_several)) {
        assembly->last_parts = kernel.exported->parts.earlier;
        compile_scheduled(assembly, request, share.has_types, &kernel, error);
    }
    if (kernel.versions[0])
        PUSH(unit->arena, unit->kernels, kernel);
}

/* It stands for the whole. An adjoint may have no parts. NULL if nothing has been added. */
static const struct artifact *first_artifact(const struct unit *unit)
{
    if (unit->kernels.count)
        return unit->kernels.items[0].versions[0]->artifact;
    return unit->adjoints.count ? unit->adjoints.items[0].source->artifact : NULL;
}

static void add_kernels(struct assembly *assembly, krn_error **error)
{
    const struct request *request = &assembly->unit.order->request;
    int count = 0;
    const struct kernel_entry *entries = program_kernels(assembly->program, &count);
    assembly->is_used = NEW_ARRAY(assembly->unit.arena, bool, request->argument_count);
    assembly->has_several = !request->kernel && count > 1 && !entries[1].is_vectorized;
    for (int i = 0; i < count && !request->kernel && !*error; i++)
        if (!entries[i].is_vectorized)
            add_kernel(assembly, entries[i].name, error);
    /* The compiler says best why there is none. */
    if (!*error && !first_artifact(&assembly->unit))
        add_kernel(assembly, request->kernel, error);
    for (int i = 0; i < request->argument_count && !*error; i++)
        if (!assembly->is_used[i])
            error_set(error, KRN_ERROR_ARGUMENT, "no kernel that is emitted has a parameter for the argument '%s'",
                      request->arguments[i].name ? request->arguments[i].name
                                                 : arena_format(assembly->unit.arena, "%d", i + 1));
}

/* ---- The text ---- */

static void add_pragmas(struct text *all, const char *pragmas)
{
    for (const char *at = pragmas; *at; at += strspn(at, "\n")) {
        const char *line = arena_string(all->arena, at, strcspn(at, "\n") + 1);
        if (!strstr(text_string(all), line))
            text_add(all, line);
        at += strlen(line);
    }
}

/* Another kernel may have taken a name that the comment on top gives. */
static void rename_entry(struct text *entries, struct version *version, const char *own, const char *claimed)
{
    const_map_put(entries->arena, &version->names, own, claimed);
    if (!text_equal(own, claimed))
        text_format(entries, "// In this file %s is %s.\n", own, claimed);
}

static void join_kernels(struct unit *unit)
{
    struct arena *arena = unit->arena;
    struct merger merger = {.arena = arena, .definitions = {.arena = arena}};
    struct text pragmas = {.arena = arena}, entries = {.arena = arena};
    /* The user's kernels have the first right to their names. */
    for (int rank = 0; rank < 2; rank++)
        for (int i = 0; i < unit->kernels.count; i++)
            if (rank < unit->kernels.items[i].version_count) {
                struct version *version = unit->kernels.items[i].versions[rank];
                version->name = merge_claim(&merger, version->artifact->entry);
            }
    for (int i = 0; i < unit->kernels.count; i++) {
        struct version *version = unit->kernels.items[i].versions[0];
        version->nvcc_name = version->parts.nvcc_name ? merge_claim(&merger, version->parts.nvcc_name) : NULL;
    }
    for (int i = 0; i < unit->kernels.count; i++)
        for (int rank = 0; rank < unit->kernels.items[i].version_count; rank++) {
            struct version *version = unit->kernels.items[i].versions[rank];
            add_pragmas(&pragmas, version->parts.pragmas);
            version->names = merge_definitions(&merger, version->parts.definitions, version->parts.entry);
            text_add(&entries, entries.length ? "\n" : "");
            /* With no blank line, the comment belongs to its kernel. */
            text_append(&entries, version->parts.banner, strlen(version->parts.banner) - 1);
            rename_entry(&entries, version, version->artifact->entry, version->name);
            if (version->nvcc_name)
                rename_entry(&entries, version, version->parts.nvcc_name, version->nvcc_name);
            text_add(&entries, merge_rename(arena, version->parts.entry, &version->names));
        }
    text_add(&pragmas, pragmas.length ? "\n" : "");
    unit->device_code =
        arena_format(arena, "%s%s%s", text_string(&pragmas), text_string(&merger.definitions), text_string(&entries));
}

/* Both are safe in a comment, and the prefix is a C name. */
static void name_unit(struct unit *unit)
{
    const char *path = first_artifact(unit)->place.file, *slash = strrchr(path, '/');
    char *file = arena_keep(unit->arena, slash ? slash + 1 : path);
    for (char *at = file; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '\\' || *at == '?')
            *at = '_';
    const char *stem = arena_string(unit->arena, file, strcspn(file, "."));
    unit->file = file;
    unit->prefix = unit->order->prefix;
    if (!unit->prefix)
        unit->prefix =
            names_claim(&(struct printer){.arena = unit->arena}, arena_format(unit->arena, "%s_kernels", stem), true);
}

static const char *write_unit(struct unit *unit)
{
    struct text out = {.arena = unit->arena};
    name_unit(unit);
    if (unit->order->request.wants_ir) {
        if (unit->order->wants_adjoints)
            guide_write(unit, &out);
        for (int i = 0; i < unit->kernels.count; i++)
            text_format(&out, "%s%s", out.length ? "\n" : "", unit->kernels.items[i].exported->artifact->source);
        return text_string(&out);
    }
    join_kernels(unit);
    if (unit->order->wants_adjoints) {
        guide_write(unit, &out);
        return arena_format(unit->arena, "%s\n%s", text_string(&out), unit->device_code);
    }
    if (!unit->order->is_standalone)
        return arena_format(unit->arena, "// The kernels of %s, by krn.\n\n%s", unit->file, unit->device_code);
    unit->structs = unit->host = (struct merger){.arena = unit->arena, .definitions = {.arena = unit->arena}};
    unit->prototypes = unit->launchers = (struct text){.arena = unit->arena};
    for (int i = 0; i < unit->kernels.count; i++)
        launcher_write(unit, &unit->kernels.items[i]);
    (unit->is_cuda ? cuda_write_file : opencl_write_file)(unit, &out);
    return text_string(&out);
}

static struct artifact *compile_all(struct assembly *assembly, krn_error **error)
{
    if (setjmp(*assembly->unit.arena->escape)) {
        error_out_of_memory(error);
        return NULL;
    }
    add_kernels(assembly, error);
    if (*error || !first_artifact(&assembly->unit))
        return NULL;
    struct artifact whole = *first_artifact(&assembly->unit);
    whole.source = write_unit(&assembly->unit);
    for (int i = 1; i < assembly->unit.kernels.count; i++) {
        const struct artifact *each = assembly->unit.kernels.items[i].versions[0]->artifact;
        whole.is_fused |= each->is_fused;
        whole.fast_math &= each->fast_math;
        whole.max_registers = whole.max_registers == each->max_registers ? each->max_registers : 0;
    }
    struct artifact *copy = artifact_copy(&whole);
    if (!copy)
        error_out_of_memory(error);
    return copy;
}

struct artifact *unit_compile(struct program *program, const struct unit_order *order, krn_error **error)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    struct assembly assembly = {
        .unit = {.arena = &arena, .order = order}, .program = program, .target = *order->request.target};
    assembly.unit.is_cuda = assembly.target.language == LANGUAGE_CUDA;
    if (order->is_standalone && assembly.target.finds_races) {
        error_set(error, KRN_ERROR_ARGUMENT, "standalone output cannot find races: only krn itself can");
        return NULL;
    }
    /* The file learns which driver it has when it runs. */
    if (order->is_standalone && !assembly.unit.is_cuda)
        assembly.target.may_be_old_pocl = assembly.target.may_be_pocl_7 = true;
    struct artifact *whole = compile_all(&assembly, error);
    for (int i = 0; i < assembly.versions.count; i++)
        artifact_free(assembly.versions.items[i]->artifact);
    arena_free(&arena);
    return whole;
}
