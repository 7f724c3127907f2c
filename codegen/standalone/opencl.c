/* Standalone OpenCL: one file of C, which holds the device's code as strings, and builds it when it runs. */
#include "codegen/standalone/launcher.h"

static const char *opencl_type(krn_type type)
{
    static const char *const names[] = {"void",     "cl_uchar", "cl_char",   "cl_short", "cl_int",
                                        "cl_long",  "cl_uchar", "cl_ushort", "cl_uint",  "cl_ulong",
                                        "cl_float", "cl_float", "cl_double"};
    return names[type_working(type)];
}

/* ---- A launch ---- */

static const char *table_buffer(struct launcher *launcher, const struct version *version, int index)
{
    struct unit *unit = launcher->unit;
    const char *table = launcher_table(launcher, version, index);
    bool is_new = true;
    for (int i = 0; i < unit->table_buffers.count; i++)
        is_new &= !text_equal(unit->table_buffers.items[i], table);
    if (is_new)
        PUSH(unit->arena, unit->table_buffers, table);
    return arena_format(unit->arena, "kernels->%s", table);
}

static const char *argument_text(struct launcher *launcher, const struct version *version, int index,
                                 const struct launch_terms *launch)
{
    struct arena *arena = launcher->arena;
    const struct artifact *artifact = version->artifact;
    const struct parameter *parameter = &artifact->parameters[index];
    int argument = 0;
    switch (parameter->kind) {
    case PARAMETER_ARRAY:
        while (artifact->arguments[argument].fact + ARRAY_BUFFER != parameter->fact ||
               !artifact->arguments[argument].is_array)
            argument++;
        return arena_format(arena, "KRN_PASS(cl_mem, %s)", launcher->arrays[argument]);
    case PARAMETER_SHARED:
        return arena_format(arena, "krn_shared(%s)", launch->shared_bytes.text);
    case PARAMETER_DATA:
        return arena_format(arena, "KRN_PASS(cl_mem, %s)", table_buffer(launcher, version, index));
    case PARAMETER_FAULT:
        return "KRN_PASS(cl_mem, words)";
    case PARAMETER_STATE:
        return "{0, false, 0}";
    case PARAMETER_VALUE:
        break;
    }
    return arena_format(arena, "KRN_PASS(%s, %s)", opencl_type(parameter->type), launcher->facts[parameter->fact].text);
}

static const char *sides_text(struct arena *arena, const struct term sides[3])
{
    return arena_format(arena, "{%s, %s, %s}", sides[0].text, sides[1].text, sides[2].text);
}

/* The initialiser of a krn_rounds. */
static const char *rounds_text(const struct launcher *launcher, const struct artifact *artifact)
{
    const struct round_plan *rounds = &artifact->plan.rounds;
    const struct term *block = launcher->facts + FACT_BLOCK;
    int state = 0;
    while (artifact->parameters[state].kind != PARAMETER_STATE)
        state++;
    return arena_format(launcher->arena, "{%d, %d, %s * %s * %s, %lld, %lld, %s}", rounds->count, state, block[0].text,
                        block[1].text, block[2].text, (long long)rounds->thread_bytes, (long long)rounds->block_bytes,
                        launcher->facts[FACT_SHARED].text);
}

void opencl_write_launch(struct launcher *launcher, const struct version *version, const struct launch_terms *launch)
{
    struct arena *arena = launcher->arena;
    const struct artifact *artifact = version->artifact;
    bool can_fail = artifact->fault_site_count, has_rounds = artifact->plan.rounds.thread_bytes;
    if (can_fail) {
        launcher_line(launcher, "cl_int status = CL_SUCCESS;");
        launcher_line(launcher, "cl_mem words = krn_new_words(queue, &status);");
        launcher_line(launcher, "if (!words)");
        launcher_line(launcher, "    return status;");
    }
    LIST(const char *) arguments = {0}, call = {0};
    for (int i = 0; i < artifact->parameter_count; i++)
        PUSH(arena, arguments, argument_text(launcher, version, i, launch));
    if (arguments.count) {
        launcher_line(launcher, "const struct krn_argument arguments[] = {");
        launcher_list(launcher, "    ", arguments.count, arguments.items, ",", "};");
    }
    launcher_list(launcher, "const struct krn_shape shape = {", 2,
                  (const char *[]){sides_text(arena, launch->blocks), sides_text(arena, launch->block)}, ",", "};");
    PUSH(arena, call, arena_format(arena, "queue, kernels->%s, &shape", version->name));
    PUSH(arena, call, arena_format(arena, "%s, %d", arguments.count ? "arguments" : "NULL", arguments.count));
    if (has_rounds) {
        launcher_line(launcher, "const struct krn_rounds rounds = %s;", rounds_text(launcher, artifact));
        PUSH(arena, call, "rounds");
    }
    launcher_list(launcher,
                  arena_format(arena, "%s %s(", can_fail ? "status =" : "return",
                               has_rounds ? "krn_enqueue_rounds" : "krn_enqueue"),
                  call.count, call.items, ",", ");");
    if (can_fail)
        launcher_line(launcher, "return krn_await(queue, status, words, %s, %d, failure);",
                      launcher_messages(launcher, version), artifact->fault_site_count);
}

/* ---- The file ---- */

struct versions {
    LIST(const struct version *) all;
    bool has_plain, are_fast;
};

/* runtime/opencl/program.c gives the reasons. */
static bool needs_plain_build(const struct artifact *artifact)
{
    return artifact->tangled || (artifact->target.is_cpu && artifact->target.warps == WARPS_SUBGROUPS &&
                                 strstr(artifact->source, "warp_values"));
}

static struct versions list_versions(const struct unit *unit)
{
    struct versions versions = {.are_fast = true};
    for (int i = 0; i < unit->kernels.count; i++)
        for (int j = 0; j < unit->kernels.items[i].version_count; j++) {
            const struct version *version = unit->kernels.items[i].versions[j];
            PUSH(unit->arena, versions.all, version);
            versions.has_plain |= needs_plain_build(version->artifact);
            versions.are_fast &= version->artifact->fast_math;
        }
    return versions;
}

/* One string for each line, since C promises no more than 4095 characters in one. */
static void write_source(const struct unit *unit, struct text *out)
{
    text_add(out, "static const char *krn_source[] = {\n");
    for (const char *at = unit->device_code; *at; at++) {
        text_add(out, "    \"");
        for (; *at != '\n' && *at; at++) {
            /* Only two question marks together can start a trigraph. */
            if (*at == '?' && at[1] != '?' && (at == unit->device_code || at[-1] != '?'))
                text_add(out, "?");
            else
                print_escaped(out, at, 1);
        }
        text_add(out, "\\n\",\n");
        at -= !*at;
    }
    text_add(out, "};\n\n");
}

static void declare_kernels(const struct unit *unit, const struct versions *versions, struct text *out)
{
    text_format(out, "// The kernels, built for one device. Only one thread at a time may launch them.\nstruct %s {\n",
                unit->prefix);
    text_add(out, "    cl_program krn_program;\n");
    text_add(out, versions->has_plain ? "    cl_program krn_plain_program;\n" : "");
    for (int i = 0; i < versions->all.count; i++)
        text_format(out, "    cl_kernel %s;\n", versions->all.items[i]->name);
    for (int i = 0; i < unit->table_buffers.count; i++)
        text_format(out, "    cl_mem %s;\n", unit->table_buffers.items[i]);
    text_format(out,
                "};\n\n"
                "// Call %s_release afterwards, even if this fails. Until then krn_program holds the build's log.\n"
                "cl_int %s_build(struct %s *kernels, cl_context context, cl_device_id device);\n"
                "void %s_release(struct %s *kernels);\n\n",
                unit->prefix, unit->prefix, unit->prefix, unit->prefix, unit->prefix);
}

static void write_build(const struct unit *unit, const struct versions *versions, struct text *out)
{
    const char *is_fast = versions->are_fast ? "true" : "false";
    text_format(out,
                "cl_int %s_build(struct %s *kernels, cl_context context, cl_device_id device)\n{\n"
                "    memset(kernels, 0, sizeof *kernels);\n"
                "    cl_int status = krn_build(context, device, %s, false, &kernels->krn_program);\n",
                unit->prefix, unit->prefix, is_fast);
    if (versions->has_plain)
        text_format(out,
                    "    // The driver's optimiser would break a kernel that has a barrier under a branch.\n"
                    "    if (status == CL_SUCCESS && %s)\n"
                    "        status = krn_build(context, device, %s, true, &kernels->krn_plain_program);\n"
                    "    cl_program plain = kernels->krn_plain_program ? kernels->krn_plain_program : "
                    "kernels->krn_program;\n",
                    unit->order->request.target->warps == WARPS_SUBGROUPS ? "true" : "krn_pocl_version(device)",
                    is_fast);
    for (int i = 0; i < versions->all.count; i++) {
        const struct version *version = versions->all.items[i];
        text_format(out, "    if (status == CL_SUCCESS)\n        kernels->%s = clCreateKernel(%s, \"%s\", &status);\n",
                    version->name, needs_plain_build(version->artifact) ? "plain" : "kernels->krn_program",
                    version->name);
    }
    for (int i = 0; i < unit->table_buffers.count; i++) {
        const char *table = unit->table_buffers.items[i];
        text_format(out,
                    "    if (status == CL_SUCCESS)\n"
                    "        kernels->%s = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,\n"
                    "                sizeof %s, (void *)%s, &status);\n",
                    table, table, table);
    }
    text_add(out, "    return status;\n}\n\n");
}

static void write_release_of(struct text *out, const char *kind, const char *member)
{
    text_format(out, "    if (kernels->%s)\n        clRelease%s(kernels->%s);\n", member, kind, member);
}

static void write_release(const struct unit *unit, const struct versions *versions, struct text *out)
{
    text_format(out, "void %s_release(struct %s *kernels)\n{\n", unit->prefix, unit->prefix);
    for (int i = 0; i < unit->table_buffers.count; i++)
        write_release_of(out, "MemObject", unit->table_buffers.items[i]);
    for (int i = 0; i < versions->all.count; i++)
        write_release_of(out, "Kernel", versions->all.items[i]->name);
    if (versions->has_plain)
        write_release_of(out, "Program", "krn_plain_program");
    write_release_of(out, "Program", "krn_program");
    text_add(out, "    memset(kernels, 0, sizeof *kernels);\n}\n");
}

/* Puts the file's name into those of its own helpers and tables, so that a program can include several such files:
 * krn_view becomes krn_saxpy_view. */
static const char *with_own_names(const struct unit *unit, const char *code)
{
    struct arena *arena = unit->arena;
    size_t length = text_stem_length(unit->prefix, "_kernels");
    const char *stem = length ? arena_string(arena, unit->prefix, length) : unit->prefix;
    char *capitals = arena_keep(arena, stem);
    for (char *at = capitals; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    struct const_map words = {0}, public = {0}, names = {0};
    merge_gather_words(arena, &words, code);
    merge_gather_words(arena, &public, text_string(&unit->prototypes));
    merge_gather_words(arena, &public,
                       arena_format(arena, "KRN_KERNEL_FAILED %s_build %s_release", unit->prefix, unit->prefix));
    for (int i = 0; i < words.map.capacity; i++) {
        const char *word = words.map.slots[i].key;
        if (word && (text_after(word, "krn_") || text_after(word, "KRN_")) && !const_map_get(&public, word))
            const_map_put(arena, &names, word,
                          arena_format(arena, "%.4s%s%s", word, *word == 'K' ? capitals : stem, word + 3));
    }
    return merge_rename(arena, code, &names);
}

void opencl_write_file(const struct unit *unit, struct text *out)
{
    struct versions versions = list_versions(unit);
    struct text host = {.arena = unit->arena}, declared = host, defined = host;
    text_add(&host, text_string(&unit->host.definitions));
    write_build(unit, &versions, &host);
    write_release(unit, &versions, &host);
    text_add(&host, text_string(&unit->launchers));
    const char *code = text_string(&host);

    text_format(out,
                "// The kernels of %s, each with a launcher, by krn. This needs nothing of krn's:\n"
                "//\n"
                "//     cc -c FILE.c, and link with -lOpenCL\n"
                "//\n"
                "// Call %s_build first. A launcher takes a queue that runs in order, and buffers that start\n"
                "// with their arrays. It returns CL_INVALID_VALUE, and runs nothing, where its arguments do not suit "
                "the kernel.\n//\n",
                unit->file, unit->prefix);
    declare_kernels(unit, &versions, &declared);
    declarations_write(unit,
                       "#ifndef CL_TARGET_OPENCL_VERSION\n#define CL_TARGET_OPENCL_VERSION 120\n#endif\n"
                       "#include <CL/cl.h>\n#include <stdbool.h>\n#include <stdint.h>\n",
                       text_string(&declared), out);
    text_format(out, "%s#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\n",
                strstr(code, "INFINITY") || strstr(code, "NAN") ? "#include <math.h>\n" : "");
    write_source(unit, &defined);
    support_write(unit, code, &defined);
    text_add(&defined, code);
    text_add(out, with_own_names(unit, text_string(&defined)));
    declarations_end_file(out);
}
