/* The C file and the header of `krn build`. The first uses only krn.h, which every later release keeps working. The
 * second needs not even that. */
#include "codegen/bundle/wrapper.h"

/* ---- Names ---- */

/* The stem and the suffix, with a number if the file has that name already. */
static const char *declare(struct wrapper *wrapper, const char *stem, const char *suffix)
{
    struct arena *arena = wrapper->arena;
    int length = (int)strlen(stem) - (*suffix && stem[strlen(stem) - 1] == '_');
    const char *name = arena_format(arena, "%.*s%s", length, stem, suffix);
    for (int number = 2; map_get(&wrapper->declared, name); number++)
        name = arena_format(arena, "%.*s%s_%d", length, stem, suffix, number);
    map_put(arena, &wrapper->declared, name, wrapper);
    return name;
}

static const char *prefixed(const struct wrapper *wrapper, const char *name)
{
    return arena_format(wrapper->arena, "%s_%s", wrapper->prefix, name);
}

/* Programs call the host functions of plain kernels by the names that the first release gave them. So those choose
 * first, and nothing may be added to `own`. */
static void name_functions(struct wrapper *wrapper)
{
    const struct bundle *bundle = wrapper->bundle;
    static const char *const own[] = {"error",   "module",   "args",     "arrays",  "records", "grid",
                                      "finish",  "device",   "int8_t",   "int16_t", "int32_t", "int64_t",
                                      "uint8_t", "uint16_t", "uint32_t", "uint64_t"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        names_claim(&wrapper->names, own[i], false);
    names_claim(&wrapper->names, declare(wrapper, prefixed(wrapper, "module"), ""), false);
    declare(wrapper, prefixed(wrapper, "error"), "");
    int in_scope = wrapper->names.in_scope.count;
    for (int of_instances = 0; of_instances < 2; of_instances++) {
        for (int i = 0; i < bundle->kernels.count; i++) {
            const char *name = bundle->kernels.items[i].entry.name;
            if ((strchr(name, '[') != NULL) != of_instances)
                continue;
            name =
                of_instances ? wrapper_spell(wrapper->arena, name) : names_claim_public(&wrapper->names, name, false);
            wrapper->kernels[i].functions[FORM_HOST] = declare(wrapper, prefixed(wrapper, name), "");
        }
    }
    names_release(&wrapper->names, in_scope);
    for (struct kernel_names *each = wrapper->kernels; each < wrapper->kernels + bundle->kernels.count; each++) {
        each->functions[FORM_SUBMIT] = declare(wrapper, each->functions[FORM_HOST], "_submit");
        each->functions[FORM_PREPARE] = declare(wrapper, each->functions[FORM_HOST], "_prepare");
    }
}

static struct wrapper wrapper_start(struct text *text, const struct bundle *bundle, const char *prefix,
                                    const krn_grid *grid)
{
    struct arena *arena = text->arena;
    struct wrapper wrapper = {text,
                              arena,
                              bundle,
                              prefix,
                              grid,
                              .names = {.arena = arena},
                              .kernels = NEW_ARRAY(arena, struct kernel_names, bundle->kernels.count),
                              .structs = NEW_ARRAY(arena, struct struct_names, bundle->structs.count)};
    name_functions(&wrapper);
    for (int i = 0; i < bundle->structs.count; i++) {
        struct struct_names *names = &wrapper.structs[i];
        names->type = declare(&wrapper, prefixed(&wrapper, wrapper_spell(arena, bundle->structs.items[i].name)), "");
        names->record = declare(&wrapper, names->type, "_record");
        /* No parameter may hide them. */
        names_claim(&wrapper.names, names->type, false);
        names_claim(&wrapper.names, names->record, false);
    }
    return wrapper;
}

/* ---- A kernel's functions ---- */

struct function_text {
    const struct bundle_kernel *kernel;
    const struct artifact *artifact;
    enum wrapper_form form;
    const char *error;   /* the C of a krn_error ** */
    const char **args;   /* the C that makes each argument */
    const char **arrays; /* and that which wraps a host function's array, or NULL */
    const char *sizes[3];
};

static bool needs_size(const struct wrapper *wrapper, const struct artifact *artifact)
{
    return wrapper->grid->kind == KRN_GRID_AUTOMATIC && !artifact->plan.rules.has_size;
}

static const char *write_parameter(struct wrapper *wrapper, const char *type, const char *name, const char *suffix)
{
    /* Any header may make a macro of a word that starts with a capital. */
    char *wanted = arena_format(wrapper->arena, "%s%s", name, suffix), *first = wanted + strspn(wanted, "_");
    bool is_capital = *first >= 'A' && *first <= 'Z' && strlen(name) > 1;
    for (char *at = first; is_capital && *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    name = names_claim(&wrapper->names, wanted, false);
    text_format(wrapper->out, "%s%s%s", wrapper->out->data[wrapper->out->length - 1] == '(' ? "" : ", ", type, name);
    return name;
}

static const char *record_text(const struct wrapper *wrapper, const struct function_text *function, int index)
{
    if (!function->artifact->given[index].record)
        return "NULL";
    return arena_format(wrapper->arena, "%s(%s)", wrapper->structs[function->kernel->structs[index]].record,
                        function->error);
}

/* Programs pass their own structs to a plain kernel's host function, so that takes any pointer. */
static const char *struct_type(const struct wrapper *wrapper, const struct function_text *function, int index)
{
    bool takes_any = function->form == FORM_HOST && !strchr(function->kernel->entry.name, '[');
    return takes_any ? "void" : wrapper->structs[function->kernel->structs[index]].type;
}

static const char *write_host_array(struct wrapper *wrapper, const struct function_text *function, int index)
{
    struct arena *arena = wrapper->arena;
    const struct argument *given = &function->artifact->given[index];
    const struct argument_use *use = &function->artifact->arguments[index];
    const char *type =
        arena_format(arena, "%s%s *", use->written ? "" : "const ",
                     given->record ? struct_type(wrapper, function, index) : wrapper_c_type(given->type));
    const char *data = write_parameter(wrapper, type, use->parameter, "");
    struct text shape = {.arena = arena};
    for (int axis = 0; axis < given->rank; axis++) {
        const char *suffix = given->rank == 1  ? "_size"
                             : given->rank > 2 ? arena_format(arena, "_shape%d", axis)
                             : axis            ? "_columns"
                                               : "_rows";
        text_format(&shape, "%s%s", axis ? ", " : "", write_parameter(wrapper, "int64_t ", use->parameter, suffix));
    }
    function->arrays[index] =
        arena_format(arena, "krn_array_wrap(NULL, (void *)%s, 0, %s, %s, %d, (int64_t[]){%s}, NULL, &error)", data,
                     wrapper_constant(arena, given->type), record_text(wrapper, function, index), given->rank,
                     given->rank ? text_string(&shape) : "0");
    return arena_format(arena, "krn_array_arg(arrays[%d])", index);
}

/* Writes its parameters, and returns the C that makes it. */
static const char *write_argument(struct wrapper *wrapper, const struct function_text *function, int index)
{
    struct arena *arena = wrapper->arena;
    const struct argument *given = &function->artifact->given[index];
    const struct argument_use *use = &function->artifact->arguments[index];
    const char *type = wrapper_c_type(given->type), *constant = wrapper_constant(arena, given->type);
    if (given->kind == ARGUMENT_SCALAR) {
        bool is_complex = type_is_complex(given->type);
        type = arena_format(arena, "%s ", type_is_half(given->type) ? "float" : type);
        const char *first = write_parameter(wrapper, type, use->parameter, is_complex ? "_real" : "");
        if (type_is_whole(given->type))
            return arena_format(arena, "krn_integer(%s, (int64_t)%s)", constant, first);
        return arena_format(arena, "krn_floating(%s, %s, %s)", constant, first,
                            is_complex ? write_parameter(wrapper, type, use->parameter, "_imag") : "0");
    }
    if (given->kind == ARGUMENT_STRUCT) {
        type = struct_type(wrapper, function, index);
        return arena_format(arena, "krn_struct(%s, %s)", record_text(wrapper, function, index),
                            write_parameter(wrapper, arena_format(arena, "const %s *", type), use->parameter, ""));
    }
    if (given->kind == ARGUMENT_VECTOR) {
        const char *numbers = write_parameter(wrapper, arena_format(arena, "const %s ", type), use->parameter, "");
        text_format(wrapper->out, "[%d]", given->width);
        return arena_format(arena, "krn_vector(%s, %s, %d)", constant, numbers, given->width);
    }
    if (function->form == FORM_HOST)
        return write_host_array(wrapper, function, index);
    type = use->written ? "struct krn_array *" : "const struct krn_array *";
    return arena_format(arena, "krn_array_arg(%s%s)", use->written ? "" : "(krn_array *)",
                        write_parameter(wrapper, type, use->parameter, ""));
}

static void write_finish(struct wrapper *wrapper, const struct function_text *function)
{
    struct text *out = wrapper->out;
    const struct artifact *artifact = function->artifact;
    text_add(out, "    return finish(error, arrays, (const char *[]){");
    for (int i = 0; i < artifact->argument_count; i++) {
        text_add(out, i ? ", " : "");
        if (!function->arrays[i]) {
            text_add(out, "NULL");
            continue;
        }
        const char *name =
            arena_format(wrapper->arena, "'%s' of '%s'", artifact->arguments[i].parameter, artifact->kernel);
        text_add(out, "\"");
        print_escaped(out, name, strlen(name));
        text_add(out, "\"");
    }
    text_format(out, "%s}, %d);\n", artifact->argument_count ? "" : "NULL", artifact->argument_count);
}

static void write_body(struct wrapper *wrapper, const struct function_text *function)
{
    static const char *const kinds[] = {"AUTOMATIC", "THREADS", "BLOCKS"}, *const calls[FORM_COUNT] = {
                                                                               "krn_run(device(&error)",
                                                                               "return (int)krn_submit(stream",
                                                                               "return krn_prepare(stream"};
    struct text *out = wrapper->out;
    const krn_grid *grid = wrapper->grid;
    int count = function->artifact->argument_count;
    text_add(out, "\n{\n");
    if (function->form == FORM_HOST)
        text_format(out, "    krn_error *error = NULL;\n    krn_array *arrays[%d] = {NULL};\n", count ? count : 1);
    if (count)
        text_format(out, "    krn_arg args[%d];\n", count);
    for (int i = 0; i < count; i++) {
        if (function->arrays[i])
            text_format(out, "    arrays[%d] = %s;\n", i, function->arrays[i]);
        text_format(out, "    args[%d] = %s;\n", i, function->args[i]);
    }
    text_format(out, "    krn_grid grid = {KRN_GRID_%s, {%s, %s, %s}, {%lld, %lld, %lld}, %lld};\n",
                kinds[needs_size(wrapper, function->artifact) ? KRN_GRID_THREADS : grid->kind], function->sizes[0],
                function->sizes[1], function->sizes[2], (long long)grid->block[0], (long long)grid->block[1],
                (long long)grid->block[2], (long long)grid->shared_bytes);
    text_format(out, "    %s, %s_module(%s), \"", calls[function->form], wrapper->prefix, function->error);
    print_escaped(out, function->kernel->entry.name, strlen(function->kernel->entry.name));
    text_format(out, "\", grid, %s, %d, %s);\n", count ? "args" : "NULL", count, function->error);
    if (function->form == FORM_HOST)
        write_finish(wrapper, function);
    text_add(out, "}\n");
}

static void write_function(struct wrapper *wrapper, int index, enum wrapper_form form, bool with_body)
{
    const struct bundle_kernel *kernel = &wrapper->bundle->kernels.items[index];
    const struct artifact *artifact = &kernel->variants.items[0].artifact;
    struct text *out = wrapper->out;
    struct function_text function = {kernel,
                                     artifact,
                                     form,
                                     form == FORM_HOST ? "&error" : "error",
                                     .args = NEW_ARRAY(wrapper->arena, const char *, artifact->argument_count),
                                     .arrays = NEW_ARRAY(wrapper->arena, const char *, artifact->argument_count)};
    text_format(out, "%s%s%s(", with_body ? "\n" : "", form == FORM_PREPARE ? "struct krn_launch *" : "int ",
                wrapper->kernels[index].functions[form]);
    int names = wrapper->names.in_scope.count;
    if (form != FORM_HOST)
        write_parameter(wrapper, "struct krn_device *", "stream", "");
    for (int i = 0; i < artifact->argument_count; i++)
        function.args[i] = write_argument(wrapper, &function, i);
    for (int axis = 0; axis < 3; axis++)
        function.sizes[axis] = needs_size(wrapper, artifact)
                                   ? write_parameter(wrapper, "int64_t ", "threads_", &"x\0y\0z"[2 * (ptrdiff_t)axis])
                                   : arena_format(wrapper->arena, "%lld", (long long)wrapper->grid->count[axis]);
    text_add(out, form != FORM_HOST                   ? ", struct krn_error **error)"
                  : out->data[out->length - 1] == '(' ? "void)"
                                                      : ")");
    text_add(out, with_body ? "" : ";");
    lines_fold_last(out);
    if (with_body)
        write_body(wrapper, &function);
    else
        text_add(out, "\n");
    names_release(&wrapper->names, names);
}

/* Neither a krn_array nor a void pointer shows its type in C, so a comment gives it. */
static void write_remark(struct wrapper *wrapper, const struct bundle_kernel *kernel)
{
    const struct artifact *artifact = &kernel->variants.items[0].artifact;
    struct text *out = wrapper->out;
    text_format(out, "\n/* %s, of line %d", kernel->entry.name, kernel->entry.line);
    const char *separator = ": ";
    for (int i = 0; i < artifact->argument_count; i++) {
        const struct argument *given = &artifact->given[i];
        if (given->kind != ARGUMENT_ARRAY && given->kind != ARGUMENT_STRUCT)
            continue;
        text_format(out, "%s%s is %s", separator, artifact->arguments[i].parameter,
                    given->record ? wrapper->structs[kernel->structs[i]].type : krn_type_name(given->type));
        separator = ", ";
        if (given->kind == ARGUMENT_STRUCT)
            continue;
        text_add(out, given->rank ? "[:" : "[()");
        for (int axis = 1; axis < given->rank; axis++)
            text_add(out, ", :");
        text_add(out, "]");
    }
    bool on_cuda = kernel->adjoints[LANGUAGE_CUDA].plan, on_opencl = kernel->adjoints[LANGUAGE_OPENCL].plan;
    if (on_cuda || on_opencl)
        text_format(out, ". A tape can differentiate it%s", !on_opencl ? " on CUDA" : !on_cuda ? " on OpenCL" : "");
    text_add(out, " */");
    lines_fold_last(out);
    text_add(out, "\n");
}

/* ---- The files ---- */

/* Each $ is the prefix. */
static void write_template(const struct wrapper *wrapper, const char *template)
{
    for (; *template; template ++)
        text_append(wrapper->out, *template == '$' ? wrapper->prefix : template,
                    *template == '$' ? strlen(wrapper->prefix) : 1);
}

static void write_declarations(struct wrapper *wrapper)
{
    write_template(wrapper, "#ifndef KRN_BUILT_$_H\n#define KRN_BUILT_$_H\n\n#include <stdbool.h>\n");
    text_add(wrapper->out, wrapper->bundle->structs.count ? "#include <stddef.h>\n" : "");
    write_template(
        wrapper, "#include <stdint.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                 "/* These are krn.h's. A krn_stream is a krn_device. */\n"
                 "struct krn_array;\nstruct krn_device;\nstruct krn_error;\nstruct krn_launch;\nstruct krn_module;\n\n"
                 "/* Why this thread's last call on host memory failed, or \"\". */\nconst char *$_error(void);\n\n"
                 "/* The same kernels for krn.h's launches, with any grid. Do not free it. */\n"
                 "struct krn_module *$_module(struct krn_error **error);\n");
    wrapper_declare_structs(wrapper);
    for (int i = 0; i < wrapper->bundle->kernels.count; i++) {
        write_remark(wrapper, &wrapper->bundle->kernels.items[i]);
        for (enum wrapper_form form = FORM_HOST; form <= FORM_PREPARE; form++)
            write_function(wrapper, i, form, false);
    }
    text_add(wrapper->out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

void wrapper_write_header(struct text *text, const struct bundle *bundle, const char *prefix, const krn_grid *grid)
{
    struct wrapper wrapper = wrapper_start(text, bundle, prefix, grid);
    text_add(
        text,
        "/* Made by krn build. Each kernel has three functions:\n *\n"
        " * - The first takes host memory in C order, runs on the device that krn_open(\"auto\") gives, and waits.\n"
        " * - _submit queues the kernel on a device or a stream, with its arrays, as krn_submit does.\n"
        " * - _prepare gives that launch for krn_start, or NULL, as krn_prepare does.\n *\n"
        " * The first two return 0, or a krn_status. */\n");
    write_declarations(&wrapper);
}

static const char shared_functions[] =
    "\nstatic _Thread_local char message[2048];\n\n"
    "const char *$_error(void)\n{\n    return message;\n}\n\n"
    "krn_module *$_module(krn_error **error)\n{\n"
    "    static _Atomic(krn_module *) kept;\n"
    "    krn_module *known = kept, *made = known ? NULL : krn_load_built(built, sizeof built, error);\n"
    "    if (made && atomic_compare_exchange_strong(&kept, &known, made))\n        return made;\n"
    "    krn_module_free(made);\n    return known;\n}\n\n"
    "static krn_device *device(krn_error **error)\n{\n"
    "    static _Atomic(krn_device *) kept;\n"
    "    krn_device *known = kept, *made = known ? NULL : krn_open(\"auto\", NULL, error);\n"
    "    if (made && atomic_compare_exchange_strong(&kept, &known, made))\n        return made;\n"
    "    krn_close(made);\n    return known;\n}\n\n"
    "/* Each array has a name. An error is about the first that could not be wrapped, if there is one. */\n"
    "static int finish(krn_error *error, krn_array **arrays, const char *const *names, int count)\n{\n"
    "    const char *culprit = NULL;\n"
    "    for (int i = 0; i < count; i++) {\n"
    "        culprit = culprit || arrays[i] ? culprit : names[i];\n"
    "        krn_array_free(arrays[i]);\n    }\n"
    "    int status = (int)krn_error_status(error);\n"
    "    if (culprit)\n"
    "        snprintf(message, sizeof message, \"error: argument %s: %s\\n\", culprit,\n"
    "                 krn_error_part(error, 0, KRN_PART_MESSAGE));\n"
    "    else\n        snprintf(message, sizeof message, \"%s\", krn_error_message(error));\n"
    "    krn_error_free(error);\n    return status;\n}\n";

void wrapper_write_source(struct text *text, struct bundle *bundle, const char *prefix, const krn_grid *grid)
{
    enum { ROW = 28 };
    struct wrapper wrapper = wrapper_start(text, bundle, prefix, grid);
    struct text bytes = {.arena = text->arena};
    bundle_write(bundle, &bytes);
    text_format(text, "/* Made by krn build, in format %d. Link it with libkrn. */\n", BUNDLE_VERSION);
    write_declarations(&wrapper);
    text_add(text, "\n#include <stdatomic.h>\n#include <stdio.h>\n\n#include <krn.h>\n\n"
                   "static const unsigned char built[] = {");
    for (size_t i = 0; i < bytes.length; i++) {
        text_add(text, i % ROW ? "" : "\n    ");
        text_add_integer(text, (unsigned char)bytes.data[i]);
        text_add(text, ",");
    }
    text_add(text, "\n};\n");
    write_template(&wrapper, shared_functions);
    wrapper_define_records(&wrapper);
    for (int i = 0; i < bundle->kernels.count; i++)
        for (enum wrapper_form form = FORM_HOST; form <= FORM_PREPARE; form++)
            write_function(&wrapper, i, form, true);
}
