/* The C file and the header of `krn build`. They use only krn.h, which every later release keeps working. */
#include "codegen/bundle/bundle.h"
#include "codegen/print/printer.h"

struct wrapper {
    struct text *out;
    struct arena *arena;
    struct printer names; /* only to find names that C allows */
    const char *prefix;
    const krn_grid *grid;
};

static const char *c_type(krn_type type)
{
    static const char *const types[] = {NULL,      "bool",     "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                        "uint8_t", "uint16_t", "uint32_t", "uint64_t", "uint16_t", "float",
                                        "double",  "float",    "double",   "void",     "uint16_t"};
    _Static_assert(COUNT_OF(types) == TYPE_COUNT, "one for each type");
    return types[type];
}

static const char *constant_of(struct arena *arena, krn_type type)
{
    char *name = arena_format(arena, "KRN_%s", krn_type_name(type));
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return name;
}

static struct wrapper wrapper_start(struct text *text, const char *prefix, const krn_grid *grid)
{
    struct wrapper wrapper = {text, text->arena, {.arena = text->arena}, prefix, grid};
    static const char *const own[] = {"error",   "module",   "args",     "arrays",  "records", "grid",
                                      "finish",  "device",   "int8_t",   "int16_t", "int32_t", "int64_t",
                                      "uint8_t", "uint16_t", "uint32_t", "uint64_t"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        names_claim(&wrapper.names, own[i], false);
    names_claim(&wrapper.names, arena_format(text->arena, "%s_module", prefix), false);
    return wrapper;
}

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

/* Returns the C that makes the argument. `array` is the C that makes its array, if it is one. */
static const char *write_argument(struct wrapper *wrapper, const struct artifact *artifact, int index,
                                  const char **array)
{
    struct arena *arena = wrapper->arena;
    const struct argument *given = &artifact->given[index];
    const struct argument_use *use = &artifact->arguments[index];
    const char *type = c_type(given->type), *constant = constant_of(arena, given->type);
    if (given->kind == ARGUMENT_SCALAR) {
        bool is_complex = type_is_complex(given->type);
        type = arena_format(arena, "%s ", type_is_half(given->type) ? "float" : type);
        const char *first = write_parameter(wrapper, type, use->parameter, is_complex ? "_real" : "");
        if (type_is_whole(given->type))
            return arena_format(arena, "krn_integer(%s, (int64_t)%s)", constant, first);
        return arena_format(arena, "krn_floating(%s, %s, %s)", constant, first,
                            is_complex ? write_parameter(wrapper, type, use->parameter, "_imag") : "0");
    }
    if (given->kind == ARGUMENT_STRUCT)
        return arena_format(arena, "krn_struct(records[%d], %s)", index,
                            write_parameter(wrapper, "const void *", use->parameter, ""));
    if (given->kind == ARGUMENT_VECTOR) {
        const char *numbers = write_parameter(wrapper, arena_format(arena, "const %s ", type), use->parameter, "");
        text_format(wrapper->out, "[%d]", given->width);
        return arena_format(arena, "krn_vector(%s, %s, %d)", constant, numbers, given->width);
    }
    const char *data =
        write_parameter(wrapper, arena_format(arena, "%s%s *", use->written ? "" : "const ", type), use->parameter, "");
    struct text shape = {.arena = arena};
    for (int axis = 0; axis < given->rank; axis++) {
        const char *suffix = given->rank == 1  ? "_size"
                             : given->rank > 2 ? arena_format(arena, "_shape%d", axis)
                             : axis            ? "_columns"
                                               : "_rows";
        text_format(&shape, "%s%s", axis ? ", " : "", write_parameter(wrapper, "int64_t ", use->parameter, suffix));
    }
    *array =
        arena_format(arena, "krn_array_wrap(NULL, (void *)%s, 0, %s, records[%d], %d, (int64_t[]){%s}, NULL, &error)",
                     data, constant, index, given->rank, given->rank ? text_string(&shape) : "0");
    return arena_format(arena, "krn_array_arg(arrays[%d])", index);
}

/* An inner record gets a block, and a variable that is named for its depth. */
static void write_record(struct wrapper *wrapper, const struct record *record, const char *variable, int depth)
{
    struct text *out = wrapper->out;
    const char *inner = arena_format(wrapper->arena, "krn_inner%d", depth);
    text_format(out, "%*s%s%s = krn_record_new(%zu, &error);\n", 4 * depth, "", depth > 1 ? "krn_record *" : "",
                variable, record->size);
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        int indent = 4 * (depth + (field->record != NULL));
        if (field->record) {
            text_format(out, "%*s{\n", 4 * depth, "");
            write_record(wrapper, field->record, inner, depth + 1);
        }
        text_format(out, "%*skrn_record_add%s(%s, \"", indent, "", field->record ? "_record" : "", variable);
        print_escaped(out, field->name, strlen(field->name));
        text_format(out, "\", %zu, %s, %d, (int64_t[]){", field->offset,
                    field->record ? inner : constant_of(wrapper->arena, field->type), field->rank);
        for (int axis = 0; axis < field->rank || !axis; axis++)
            text_format(out, "%s%lld", axis ? ", " : "", (long long)field->shape[axis]);
        text_add(out, "}, &error);\n");
        if (field->record)
            text_format(out, "%*skrn_record_free(%s);\n%*s}\n", indent, "", inner, 4 * depth, "");
    }
}

static void write_body(struct wrapper *wrapper, const struct bundle_kernel *kernel, const char **args,
                       const char **arrays, const char **sizes)
{
    struct text *out = wrapper->out;
    const struct artifact *artifact = &kernel->variants.items[0].artifact;
    const krn_grid *grid = wrapper->grid;
    int count = artifact->argument_count, room = count ? count : 1;
    text_format(out,
                "\n{\n    krn_error *error = NULL;\n    krn_record *records[%d] = {NULL};\n    krn_array *arrays[%d] = "
                "{NULL};\n    krn_arg args[%d];\n",
                room, room, room);
    for (int i = 0; i < count; i++) {
        if (artifact->given[i].record)
            write_record(wrapper, artifact->given[i].record, arena_format(wrapper->arena, "records[%d]", i), 1);
        if (arrays[i])
            text_format(out, "    arrays[%d] = %s;\n", i, arrays[i]);
        text_format(out, "    args[%d] = %s;\n", i, args[i]);
    }
    static const char *const kinds[] = {"AUTOMATIC", "THREADS", "BLOCKS"};
    text_format(out, "    krn_grid grid = {KRN_GRID_%s, {%s, %s, %s}, {%lld, %lld, %lld}, %lld};\n",
                kinds[needs_size(wrapper, artifact) ? KRN_GRID_THREADS : grid->kind], sizes[0], sizes[1], sizes[2],
                (long long)grid->block[0], (long long)grid->block[1], (long long)grid->block[2],
                (long long)grid->shared_bytes);
    text_format(out, "    krn_run(device(&error), %s_module(&error), \"", wrapper->prefix);
    print_escaped(out, kernel->entry.name, strlen(kernel->entry.name));
    text_format(out, "\", grid, %s, %d, &error);\n    return finish(error, arrays, records, %d);\n}\n",
                count ? "args" : "((void)args, NULL)", count, count);
}

static void write_function(struct wrapper *wrapper, const struct bundle_kernel *kernel, bool with_body)
{
    const struct artifact *artifact = &kernel->variants.items[0].artifact;
    struct text *out = wrapper->out;
    const char **args = NEW_ARRAY(wrapper->arena, const char *, artifact->argument_count),
               **arrays = NEW_ARRAY(wrapper->arena, const char *, artifact->argument_count), *sizes[3];
    text_format(out, "\nint %s_%s(", wrapper->prefix, names_claim(&wrapper->names, kernel->entry.name, false));
    int names = wrapper->names.in_scope.count;
    for (int i = 0; i < artifact->argument_count; i++)
        args[i] = write_argument(wrapper, artifact, i, &arrays[i]);
    for (int axis = 0; axis < 3; axis++)
        sizes[axis] = needs_size(wrapper, artifact)
                          ? write_parameter(wrapper, "int64_t ", "threads_", &"x\0y\0z"[2 * (ptrdiff_t)axis])
                          : arena_format(wrapper->arena, "%lld", (long long)wrapper->grid->count[axis]);
    text_add(out, out->data[out->length - 1] == '(' ? "void)" : ")");
    lines_fold_last(out);
    if (with_body)
        write_body(wrapper, kernel, args, arrays, sizes);
    else
        text_add(out, ";\n");
    names_release(&wrapper->names, names);
}

/* Each $ is the prefix. */
static void write_template(const struct wrapper *wrapper, const char *template)
{
    for (; *template; template ++)
        text_append(wrapper->out, *template == '$' ? wrapper->prefix : template,
                    *template == '$' ? strlen(wrapper->prefix) : 1);
}

void wrapper_write_header(struct text *text, const struct bundle *bundle, const char *prefix, const krn_grid *grid)
{
    struct wrapper wrapper = wrapper_start(text, prefix, grid);
    write_template(
        &wrapper, "/* Made by krn build. Each kernel's function takes host memory in C order, runs on the device that\n"
                  " * krn_open(\"auto\") gives, and waits. It returns 0, or a krn_status. */\n"
                  "#ifndef KRN_BUILT_$_H\n#define KRN_BUILT_$_H\n\n#include <stdbool.h>\n#include <stdint.h>\n\n"
                  "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                  "/* Why this thread's last call failed, or \"\". */\nconst char *$_error(void);\n\n"
                  "/* The same kernels for krn.h's launches, on any device and its arrays. Do not free it. */\n"
                  "struct krn_error;\nstruct krn_module *$_module(struct krn_error **error);\n");
    for (int i = 0; i < bundle->kernels.count; i++)
        write_function(&wrapper, &bundle->kernels.items[i], false);
    text_add(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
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
    "static int finish(krn_error *error, krn_array **arrays, krn_record **records, int count)\n{\n"
    "    for (int i = 0; i < count; i++) {\n        krn_array_free(arrays[i]);\n        krn_record_free(records[i]);\n "
    "   }\n"
    "    int status = (int)krn_error_status(error);\n"
    "    snprintf(message, sizeof message, \"%s\", krn_error_message(error));\n"
    "    krn_error_free(error);\n    return status;\n}\n";

void wrapper_write_source(struct text *text, struct bundle *bundle, const char *prefix, const krn_grid *grid)
{
    enum { ROW = 28 };
    struct wrapper wrapper = wrapper_start(text, prefix, grid);
    struct text bytes = {.arena = text->arena};
    bundle_write(bundle, &bytes);
    text_format(text,
                "/* Made by krn build, in format %d. Link it with libkrn. */\n#include <stdatomic.h>\n#include "
                "<stdbool.h>\n#include <stdio.h>\n\n#include <krn.h>\n\nstatic const unsigned char built[] = {",
                BUNDLE_VERSION);
    for (size_t i = 0; i < bytes.length; i++) {
        text_add(text, i % ROW ? "" : "\n    ");
        text_add_integer(text, (unsigned char)bytes.data[i]);
        text_add(text, ",");
    }
    text_add(text, "\n};\n");
    write_template(&wrapper, shared_functions);
    for (int i = 0; i < bundle->kernels.count; i++)
        write_function(&wrapper, &bundle->kernels.items[i], true);
}
