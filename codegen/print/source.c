/* A whole translation unit: tables, helpers, functions and the kernel. */
#include "codegen/print/parts.h"
#include "codegen/print/printer.h"

/* Larger tables go in a buffer: devices have little constant memory, and compilers are slow to parse them. */
enum { TABLE_BYTES = 16384, LINE_WIDTH = 120 };

static const struct dialect_table cuda_dialect = {
    .types = {"void", "bool", "signed char", "short", "int", "long long", "unsigned char", "unsigned short", "unsigned",
              "unsigned long long", "float", "float", "double"},
    .spaces = {[SPACE_GLOBAL] = "",
               [SPACE_SHARED] = "",
               [SPACE_DYNAMIC_SHARED] = "",
               [SPACE_PRIVATE] = "",
               [SPACE_CONSTANT] = ""},
    .suffix64 = "LL",
    .function = "static __device__ ",
    .kernel = "extern \"C\" __global__ void ",
    .restrict_word = "__restrict__ ",
    .shared = "__shared__ ",
    .table = "static __constant__ ",
};

static const struct dialect_table opencl_dialect = {
    .types = {"void", "bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong", "float", "float",
              "double"},
    .spaces = {[SPACE_GLOBAL] = "__global ",
               [SPACE_SHARED] = "__local ",
               [SPACE_DYNAMIC_SHARED] = "__local ",
               [SPACE_PRIVATE] = "",
               [SPACE_CONSTANT] = "__constant "},
    .suffix64 = "L",
    .function = "static ",
    .kernel = "__kernel void ",
    .restrict_word = "restrict ",
    .shared = "__local ",
    .table = "__constant ",
};

/* Those swap the word around an element, so the array must be made of whole words. */
static bool has_narrow_atomics(const struct memory *memory)
{
    return memory->atomics && type_size(memory->type) < 4;
}

/* A record's fields are read in place, so its bytes need the alignment of any of them. */
static const char *alignment_of(struct printer *printer, const struct memory *memory)
{
    int bytes = memory->alignment ? memory->alignment : memory->type == KRN_UINT8 ? 8 : 0;
    bytes = has_narrow_atomics(memory) && bytes < 4 ? 4 : bytes;
    return bytes ? arena_format(printer->arena, " __attribute__((aligned(%d)))", bytes) : "";
}

void print_array_declaration(struct printer *printer, const struct memory *memory, const char *prefix)
{
    int64_t unit = has_narrow_atomics(memory) ? 4 / type_size(memory->type) : 1;
    int64_t length = memory->length ? (memory->length + unit - 1) / unit * unit : unit;
    const char *type = memory_spelling(printer, memory, &length);
    text_format(printer->out, "%s%s %s[%lld]%s", prefix, type, printer->memory_names[memory->id], (long long)length,
                alignment_of(printer, memory));
}

static void print_table(struct printer *printer, const struct memory *memory)
{
    struct arena *arena = printer->arena;
    struct text *out = printer->out;
    krn_type type = storage_type(memory->type);
    print_array_declaration(printer, memory, printer->dialect->table);
    text_add(out, " = {");
    size_t line_start = memory->length > 4 ? 0 : out->length;
    for (int64_t i = 0; i < memory->length; i++) {
        const char *element = (const char *)memory->data + i * type_size(type);
        text_add(out, i ? "," : "");
        if (!line_start || out->length - line_start > LINE_WIDTH - 28) {
            line_start = out->length;
            text_add(out, "\n    ");
        } else if (i) {
            text_add(out, " ");
        }
        print_expr(printer,
                   type_is_float(type) ? expr_real(arena, type, type_read_float(type, element))
                                       : expr_integer(arena, type, type_read_whole(type, element)),
                   PRECEDENCE_CONVERTED);
    }
    text_add(out, memory->length ? "};\n\n" : "0};\n\n");
}

/* CUDA cannot spell an infinity or a NaN in an initialiser without its headers. */
static bool is_printable(const struct memory *table)
{
    for (int64_t i = 0; type_is_float(table->type) && !type_is_half(table->type) && i < table->length; i++)
        if (!__builtin_isfinite(type_read_float(table->type, (const char *)table->data + i * type_size(table->type))))
            return false;
    return true;
}

static void print_tables(struct printer *printer)
{
    int64_t room = TABLE_BYTES;
    for (int i = 0; i < printer->kernel->memories.count; i++) {
        struct memory *memory = printer->kernel->memories.items[i];
        if (memory->space != SPACE_CONSTANT || !memory_is_used(memory))
            continue;
        if (memory->length * type_size(memory->type) > room || !is_printable(memory) ||
            !parts_admit_table(printer->kernel->request->parts, memory)) {
            memory->space = SPACE_GLOBAL;
            continue;
        }
        room -= memory->length * type_size(memory->type);
        printer->memory_names[i] = names_claim(printer, memory->name, true);
        print_table(printer, memory);
    }
}

/* OpenCL allows shared arrays only at a kernel's outermost level. All dynamic ones start at the same address. */
static void declare_arrays(struct printer *printer, struct signature *signature)
{
    bool has_dynamic = false;
    for (int i = 0; i < printer->kernel->memories.count; i++) {
        const struct memory *memory = printer->kernel->memories.items[i];
        if (!memory_is_used(memory) || memory->is_transient || memory->space == SPACE_GLOBAL ||
            memory->space == SPACE_CONSTANT)
            continue;
        const char *name = printer->memory_names[i] = names_claim(printer, memory->name, false);
        text_add(printer->out, "    ");
        if (memory->space != SPACE_DYNAMIC_SHARED) {
            print_array_declaration(printer, memory, memory->space == SPACE_SHARED ? printer->dialect->shared : "");
            text_add(printer->out, ";\n");
            continue;
        }
        if (!has_dynamic && printer->is_cuda)
            text_add(printer->out, "extern __shared__ int4 dynamic_shared[];\n    ");
        else if (!has_dynamic)
            signature_add(printer, signature, (struct parameter){.kind = PARAMETER_SHARED},
                          "__local int4 *dynamic_shared", "dynamic_shared: the launch's shared memory");
        has_dynamic = true;
        const char *type = element_spelling(printer, memory, memory->type, 0),
                   *space = printer->dialect->spaces[memory->space];
        text_format(printer->out, "%s%s *%s = (%s%s *)dynamic_shared;\n", space, type, name, space, type);
    }
}

static void print_head(struct text *out, const char *start, int count, const char *const *declarations)
{
    size_t line_start = out->length, margin = strlen(start) + 1;
    text_format(out, "%s(", start);
    for (int i = 0; i < count; i++) {
        text_add(out, i ? "," : "");
        if (i && out->length - line_start + strlen(declarations[i]) + 2 > LINE_WIDTH) {
            text_add(out, "\n");
            line_start = out->length;
            text_repeat(out, ' ', margin < LINE_WIDTH / 2 ? (int)margin : 8);
        } else if (i) {
            text_add(out, " ");
        }
        text_add(out, declarations[i]);
    }
    text_add(out, ")\n{\n");
}

static void print_function(struct printer *printer, const struct function *function, const char *name)
{
    int names = printer->in_scope.count;
    const char **declarations = NEW_ARRAY(printer->arena, const char *, function->parameters.count);
    for (int i = 0; i < function->parameters.count; i++)
        declarations[i] = signature_declare_value(printer, function->parameters.items[i]);
    places_begin(printer, function);
    print_head(printer->out,
               arena_format(printer->arena, "%s%s %s", printer->dialect->function,
                            type_spelling(printer, function->result, 0), name),
               function->parameters.count, declarations);
    printer->pocl.in_function = true;
    print_body(printer, &function->body);
    printer->pocl.in_function = false;
    /* A last loop that only a return ends now seems to be optional. */
    if (printer->pocl.guards_loops && function->body.last && function->body.last->kind != STMT_RETURN)
        text_add(printer->out, "    return 0;\n");
    places_print(printer);
    text_add(printer->out, "}\n\n");
    names_release(printer, names);
}

/* Tells the vendor's compiler how many registers it may use. */
static const char *block_attribute(struct printer *printer)
{
    const struct axis_plan *axes = printer->kernel->plan.axes;
    const int64_t *own = printer->kernel->block;
    bool is_remapped = printer->kernel->plan.remapped;
    if (!is_remapped && !(printer->is_cuda && printer->kernel->is_as_written && own[0]))
        return "";
    int threads = (int)(is_remapped ? axes[0].block * axes[1].block * axes[2].block : own[0] * own[1] * own[2]);
    int blocks = printer->kernel->occupying_blocks;
    if (printer->is_cuda)
        return blocks ? arena_format(printer->arena, "__launch_bounds__(%d, %d) ", threads, blocks)
                      : arena_format(printer->arena, "__launch_bounds__(%d) ", threads);
    return arena_format(printer->arena, "__attribute__((reqd_work_group_size(%d, %d, %d))) ", (int)axes[0].block,
                        (int)axes[1].block, (int)axes[2].block);
}

static bool is_vector(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->width > 4;
}

/* A warp needs a subgroup of its own size. Without the hint, Intel's runtime would take a CPU's vectors apart and make
 * its own, in five times the compile time. Its vectors of threads that take turns may also never end. */
static const char *vector_attribute(const struct printer *printer)
{
    const struct kernel *kernel = printer->kernel;
    if (printer->uses_subgroups)
        return "__attribute__((intel_reqd_sub_group_size(32))) ";
    bool has_vectors = kernel->request->target->is_cpu && block_find_expr(&kernel->entry->body, is_vector, NULL);
    return has_vectors || kernel->takes_turns ? "__attribute__((vec_type_hint(float16))) " : "";
}

static struct signature print_entry(struct printer *printer, const char *name)
{
    struct text *out = printer->out, body = {.arena = printer->arena};
    struct signature signature = signature_of_kernel(printer);
    places_begin(printer, printer->kernel->entry);
    printer->out = &body;
    declare_arrays(printer, &signature);
    pocl_begin_kernel(printer);
    text_add(&body, printer->races.in_shared ? "    if (*krn_stop)\n        return;\n" : "");
    print_body(printer, &printer->kernel->entry->body);
    places_print(printer);
    printer->out = out;
    if (printer->fault_sites.count)
        signature_add(printer, &signature, (struct parameter){.kind = PARAMETER_FAULT},
                      printer->is_cuda ? "long long *fault" : "__global long *fault",
                      arena_format(printer->arena, "fault: %d zeroed words, where a failure is recorded", FAULT_WORDS));
    /* The device that finds races passes this itself, so that it can end the launch at the first. */
    if (printer->races.in_shared)
        PUSH(printer->arena, signature.declarations, "__global const int *krn_stop");
    /* Only its launcher calls a standalone kernel. */
    bool is_static = printer->is_cuda && printer->kernel->request->has_launcher;
    print_head(out,
               arena_format(printer->arena, "%s%s%s%s",
                            is_static ? "static __global__ void " : printer->dialect->kernel, block_attribute(printer),
                            vector_attribute(printer), name),
               signature.declarations.count, signature.declarations.items);
    text_add(out, printer->uses_votes ? "    __local int votes;\n" : "");
    text_append(out, text_string(&body), body.length);
    text_add(out, "}\n");
    return signature;
}

void print_kernel(struct kernel *kernel, struct artifact *artifact)
{
    struct arena *arena = kernel->arena;
    struct text code = {.arena = arena}, source = {.arena = arena};
    bool is_cuda = kernel->request->target->language == LANGUAGE_CUDA;
    struct printer printer = {.arena = arena,
                              .kernel = kernel,
                              .is_cuda = is_cuda,
                              .dialect = is_cuda ? &cuda_dialect : &opencl_dialect,
                              .out = &code,
                              .helpers = {.arena = arena},
                              .variable_names = NEW_ARRAY(arena, const char *, kernel->variables.count),
                              .memory_names = NEW_ARRAY(arena, const char *, kernel->memories.count),
                              .function_names = NEW_ARRAY(arena, const char *, kernel->functions.count)};
    struct kernel_parts *parts = kernel->request->parts;
    if (parts)
        parts->arena = &artifact->arena;
    names_claim_entry(&printer);
    artifact->entry = printer.entry.usual;
    for (int i = 0; i < kernel->check_sites.count; i++) {
        const struct check_site *site = &kernel->check_sites.items[i];
        PUSH(arena, printer.fault_sites,
             (struct fault_site){position_place(arena, site->position), site->text, site->exception});
    }
    races_prepare(&printer);
    pocl_prepare(&printer);
    compounds_prepare(&printer);
    print_tables(&printer);
    for (int i = 0; i < kernel->functions.count - 1; i++)
        if (kernel->functions.items[i]->calls) {
            printer.function_names[i] = names_claim(&printer, kernel->functions.items[i]->name, true);
            print_function(&printer, kernel->functions.items[i], printer.function_names[i]);
        }
    size_t entry_start = code.length;
    struct signature signature = print_entry(&printer, names_begin_entry(&printer));

    printer.out = &source;
    print_banner(&printer, &signature);
    size_t pragmas_start = source.length;
    /* Oclgrind counts the warnings on the process's own output, even under -w. */
    if (kernel->request->target->finds_races)
        text_add(&source, "#pragma clang diagnostic ignored \"-Weverything\"\n\n");
    if (!is_cuda && printer.uses_float64)
        text_add(&source, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n\n");
    if (!is_cuda && kernel->is_fused)
        text_add(&source, "#pragma OPENCL FP_CONTRACT OFF\n\n");
    if (printer.uses_int64_atomics)
        text_add(&source, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n\n");
    size_t definitions_start = source.length;
    text_add(&source, text_string(&printer.helpers));
    entry_start += source.length;
    text_add(&source, text_string(&code));
    if (parts) {
        parts->banner = arena_string(parts->arena, source.data, pragmas_start);
        parts->pragmas = arena_string(parts->arena, source.data + pragmas_start, definitions_start - pragmas_start);
        parts->definitions =
            arena_string(parts->arena, source.data + definitions_start, entry_start - definitions_start);
        parts->entry = arena_keep(parts->arena, text_string(&source) + entry_start);
        parts->nvcc_name = arena_keep(parts->arena, printer.entry.for_nvcc);
        parts_describe(parts, &printer, &signature);
    }

    artifact->source = text_string(&source);
    artifact->parameters = signature.parameters.items;
    artifact->parameter_count = signature.parameters.count;
    artifact->fault_sites = printer.fault_sites.items;
    artifact->fault_site_count = printer.fault_sites.count;
    artifact->cooperative = printer.uses_grid_barrier || kernel->state;
    artifact->prints = printer.prints;
}
