/* Standalone CUDA: one file for nvcc, on CUDA's runtime API. The device's code has a namespace, since nvcc includes the
 * C library's headers, whose names a kernel may share. */
#include "codegen/standalone/launcher.h"

/* A kernel that wants more shared memory than this must ask for it. */
enum { USUAL_SHARED_BYTES = 48 << 10 };

const char *cuda_host_spelling(struct arena *arena, const struct version *version, const char *type)
{
    struct const_map names = {0};
    const struct map *own = &version->names.map;
    for (int i = 0; i < own->capacity; i++)
        if (own->slots[i].key)
            const_map_put(arena, &names, own->slots[i].key,
                          arena_format(arena, "kernels::%s", (const char *)own->slots[i].constant));
    return merge_rename(arena, type, &names);
}

/* The kernel's spelling of a type where the host's is the same type. */
static const char *as_kernel_spells(struct arena *arena, const char *type)
{
    static const char *const pairs[][2] = {
        {"int8_t", "signed char"},    {"int16_t", "short"},           {"int32_t", "int"},
        {"uint8_t", "unsigned char"}, {"uint16_t", "unsigned short"}, {"uint32_t", "unsigned"}};
    struct const_map names = {0};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        const_map_put(arena, &names, pairs[i][0], pairs[i][1]);
    return merge_rename(arena, type, &names);
}

static const char *pointer_argument(const struct launcher *launcher, const struct version *version, int index)
{
    struct arena *arena = launcher->arena;
    const struct artifact *artifact = version->artifact;
    int argument = 0;
    while (artifact->arguments[argument].fact + ARRAY_OFFSET != artifact->parameters[index].fact ||
           !artifact->arguments[argument].is_array)
        argument++;
    const char *type = cuda_host_spelling(arena, version, version->parts.parameters[index].type);
    const char *own = as_kernel_spells(arena, launcher->pointer_types[argument]);
    bool converts = text_equal(type, own) || text_equal(text_after(type, "const "), own);
    return converts ? launcher->arrays[argument] : arena_format(arena, "(%s)%s", type, launcher->arrays[argument]);
}

static const char *argument_text(struct launcher *launcher, const struct version *version, int index)
{
    struct arena *arena = launcher->arena;
    const struct parameter *parameter = &version->artifact->parameters[index];
    const char *type = version->parts.parameters[index].type;
    if (parameter->kind == PARAMETER_ARRAY)
        return pointer_argument(launcher, version, index);
    if (parameter->kind == PARAMETER_FAULT)
        return "words";
    if (parameter->kind == PARAMETER_DATA)
        return arena_format(arena, "(%s)krn_address_of(%s)", cuda_host_spelling(arena, version, type),
                            launcher_table(launcher, version, index));
    struct term value = launcher->facts[parameter->fact];
    if (value.is_known || type_size(value.type) <= type_size(parameter->type))
        return value.text;
    return arena_format(arena, strchr(value.text, ' ') ? "(%s)(%s)" : "(%s)%s", type, value.text);
}

/* Last sides of 1 go without saying. */
static int side_count(const struct term sides[3])
{
    int count = 3;
    while (count > 1 && sides[count - 1].is_known && sides[count - 1].value == 1)
        count--;
    return count;
}

static const char *block_text(struct arena *arena, const struct term sides[3])
{
    int count = side_count(sides);
    if (count == 1 && sides[0].is_known)
        return sides[0].text;
    if (text_equal(sides[0].text, "block.x"))
        return "block";
    struct text text = {.arena = arena};
    for (int axis = 0; axis < count; axis++)
        text_format(&text, "%s%s", axis ? ", " : "", sides[axis].text);
    return arena_format(arena, "dim3(%s)", text_string(&text));
}

/* The next call says whether the launch could start, and so also reports a failure of these. */
static void write_preparations(struct launcher *launcher, const struct version *version, struct term shared)
{
    if (version->artifact->fault_site_count) {
        launcher_line(launcher, "long long *words = krn_new_words(stream);");
        launcher_line(launcher, "if (!words)");
        launcher_line(launcher, "    return cudaGetLastError();");
    }
    if (shared.is_known)
        return;
    launcher_line(launcher, "if (%s > %lld)", shared.text,
                  (long long)(USUAL_SHARED_BYTES - version->artifact->static_shared_bytes));
    launcher_line(launcher, "    cudaFuncSetAttribute(kernels::%s, cudaFuncAttributeMaxDynamicSharedMemorySize, %s);",
                  version->name, shared.text);
}

void cuda_write_launch(struct launcher *launcher, const struct version *version, const struct launch_terms *launch)
{
    struct arena *arena = launcher->arena;
    const struct artifact *artifact = version->artifact;
    const char *block = block_text(arena, launch->block);
    const char *configuration = arena_format(arena, "blocks, %s, %s, stream", block, launch->shared_bytes.text);
    LIST(const char *) arguments = {0};
    if (artifact->cooperative)
        PUSH(arena, arguments, arena_format(arena, "kernels::%s, %s", version->name, configuration));
    for (int i = 0; i < artifact->parameter_count; i++)
        PUSH(arena, arguments, argument_text(launcher, version, i));

    write_preparations(launcher, version, launch->shared_bytes);
    const char *blocks[] = {launch->blocks[0].text, launch->blocks[1].text, launch->blocks[2].text};
    launcher_list(launcher, "const dim3 blocks = krn_grid_of(", side_count(launch->blocks), blocks, ",", ");");
    launcher_list(launcher,
                  artifact->cooperative ? "krn_launch_together("
                                        : arena_format(arena, "kernels::%s<<<%s>>>(", version->name, configuration),
                  arguments.count, arguments.items, ",", ");");
    if (artifact->fault_site_count)
        launcher_line(launcher, "return krn_await(stream, words, %s, %d, failure);",
                      launcher_messages(launcher, version), artifact->fault_site_count);
    else
        launcher_line(launcher, "return cudaGetLastError();");
}

/* Moves the structs that the launchers' parameters need from the device's code, which it returns, to `types`. */
static const char *take_out_types(const struct unit *unit, struct text *types)
{
    static const char opening[] = "typedef struct {";
    struct arena *arena = unit->arena;
    struct definition {
        const char *start, *end, *name, *text; /* the last is NULL if it stays */
    };
    LIST(struct definition) all = {0};
    for (const char *at = unit->device_code, *end; (at = strstr(at, opening)) && (end = strstr(at, ";\n\n"));
         at = end) {
        const char *name = end;
        while (name[-1] != ' ')
            name--;
        if (at == unit->device_code || at[-1] == '\n')
            PUSH(arena, all, (struct definition){at, end + 3, arena_string(arena, name, (size_t)(end - name)), NULL});
    }
    struct const_map used = {0};
    for (const char *at = text_string(&unit->prototypes); (at = strstr(at, "kernels::")); at++)
        merge_gather_words(arena, &used, arena_string(arena, at, strcspn(at, " ")));
    for (int i = all.count - 1; i >= 0; i--) {
        struct definition *each = &all.items[i];
        if (!const_map_get(&used, each->name))
            continue;
        each->text = arena_string(arena, each->start, (size_t)(each->end - 1 - each->start));
        merge_gather_words(arena, &used, each->text);
    }
    struct text rest = {.arena = arena};
    const char *from = unit->device_code;
    for (int i = 0; i < all.count; i++) {
        const struct definition *each = &all.items[i];
        if (!each->text)
            continue;
        text_add(types, types->length ? "" : "namespace kernels {\n\n");
        declarations_write_type(types, each->name, each->text);
        text_append(&rest, from, (size_t)(each->start - from));
        from = each->end;
    }
    text_add(types, types->length ? "} // namespace kernels\n\n" : "");
    text_add(&rest, from);
    return text_string(&rest);
}

void cuda_write_file(const struct unit *unit, struct text *out)
{
    bool is_fused = false, is_fast = true;
    for (int i = 0; i < unit->kernels.count; i++) {
        is_fused |= unit->kernels.items[i].versions[0]->artifact->is_fused;
        is_fast &= unit->kernels.items[i].versions[0]->artifact->fast_math;
    }
    bool has_lines = unit->kernels.items[0].versions[0]->artifact->has_lines;
    const char *host =
        arena_format(unit->arena, "%s%s", text_string(&unit->host.definitions), text_string(&unit->launchers) + 1);
    text_format(out,
                "// The kernels of %s, each with a launcher, by krn. This needs nothing of krn's:\n"
                "//\n"
                "//     nvcc -arch=native%s%s%s -c FILE.cu\n"
                "//\n"
                "// A launcher takes pointers to device memory. It returns cudaErrorInvalidValue, and runs nothing, "
                "where\n// its arguments do not suit the kernel.\n//\n",
                unit->file, has_lines ? " -lineinfo" : "", is_fused ? " --fmad=false" : "",
                is_fast ? " --ftz=true --prec-div=false --prec-sqrt=false" : "");
    struct text types = {.arena = unit->arena};
    const char *device_code = take_out_types(unit, &types);
    declarations_write(unit, "#include <cuda_runtime.h>\n#include <stdbool.h>\n#include <stdint.h>\n",
                       text_string(&types), out);
    size_t before_includes = out->length;
    text_add(out, strstr(host, "INFINITY") || strstr(host, "NAN") ? "#include <math.h>\n" : "");
    text_add(out, strstr(device_code, "printf(") ? "#include <stdio.h>\n" : "");
    text_add(out, strstr(host, "krn_launch_together(") ? "#include <type_traits>\n" : "");
    text_add(out, out->length > before_includes ? "\n" : "");
    text_format(out, "namespace kernels {\n\n%s\n} // namespace kernels\n\n%s", device_code,
                has_lines ? NO_USERS_LINE : "");
    support_write(unit, host, out);
    text_add(out, host);
    declarations_end_file(out);
}
