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
                "// The kernels of %s, each with a launcher at the end, by krn. This needs nothing of krn's:\n"
                "//\n"
                "//     nvcc -arch=native%s%s%s -c FILE.cu\n"
                "//\n"
                "// A launcher takes pointers to device memory. It returns cudaErrorInvalidValue, and runs nothing, "
                "where\n// its arguments do not suit the kernel.\n\n",
                unit->file, has_lines ? " -lineinfo" : "", is_fused ? " --fmad=false" : "",
                is_fast ? " --ftz=true --prec-div=false --prec-sqrt=false" : "");
    text_format(out, "#include <cuda_runtime.h>\n%s#include <stdint.h>\n%s%s\n",
                strstr(host, "INFINITY") || strstr(host, "NAN") ? "#include <math.h>\n" : "",
                strstr(unit->device_code, "printf(") ? "#include <stdio.h>\n" : "",
                strstr(host, "krn_launch_together(") ? "\n#include <type_traits>\n" : "");
    text_format(out, "namespace kernels {\n\n%s\n} // namespace kernels\n\n%s", unit->device_code,
                has_lines ? NO_USERS_LINE : "");
    support_write(unit, host, out);
    text_add(out, host);
}
