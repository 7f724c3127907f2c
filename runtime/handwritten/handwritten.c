#include "runtime/handwritten/handwritten.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/launches/by_value.h"
#include "support/system.h"
#include "support/text.h"

enum { LARGEST_FILE = 16 << 20 };

struct handwritten {
    struct arena arena;
    enum language language;
    const char *path, *text;
    bool has_lines, is_debuggable;
    LIST(const char *) folders;
    struct kernel_list kernels;
};

bool handwritten_is_named(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && text_in_words(ending, ".cu .cl");
}

static bool fill(struct handwritten *file, const char *path, const char *text, size_t length,
                 const struct settings *settings)
{
    jmp_buf escape;
    struct arena *arena = &file->arena;
    arena->escape = &escape;
    if (setjmp(escape))
        return false;
    file->language = text_equal(strrchr(path, '.'), ".cu") ? LANGUAGE_CUDA : LANGUAGE_OPENCL;
    file->has_lines = settings->lineinfo;
    file->is_debuggable = settings->lineinfo && settings->unoptimized;
    file->path = arena_keep(arena, path);
    file->text = arena_string(arena, text, length);
    file->text += text_after(file->text, "\xEF\xBB\xBF") ? 3 : 0;
    const char *slash = strrchr(path, '/'), *own = slash ? arena_string(arena, path, (size_t)(slash + 1 - path)) : ".";
    PUSH(arena, file->folders, own);
    for (int i = 0; i < settings->folder_count; i++)
        PUSH(arena, file->folders, settings->folders[i]);
    file->kernels = handwritten_find(arena, file->text, file->language);
    return true;
}

struct handwritten *handwritten_new(const char *path, const char *text, size_t length, const struct settings *settings,
                                    krn_error **error)
{
    if (settings->folder_count >= ARTIFACT_MOST_FOLDERS) {
        error_set(error, KRN_ERROR_ARGUMENT, "hand-written source takes at most %d folders to include from",
                  ARTIFACT_MOST_FOLDERS - 1);
        return NULL;
    }
    char *read = NULL, buffer[128];
    int failure = text ? 0 : system_read_file(path, LARGEST_FILE, &read, &length);
    struct handwritten *file = failure ? NULL : calloc(1, sizeof *file);
    bool is_filled = file && fill(file, path, text ? text : read, length, settings);
    free(read);
    if (is_filled)
        return file;
    handwritten_free(file);
    if (failure && failure != ENOMEM)
        error_set(error, KRN_ERROR_FILE, "cannot read %s: %s", path, system_error_text(failure, buffer, sizeof buffer));
    else
        error_out_of_memory(error);
    return NULL;
}

const struct kernel_entry *handwritten_kernels(const struct handwritten *file, int *count)
{
    *count = file->kernels.count;
    return file->kernels.items;
}

void handwritten_free(struct handwritten *file)
{
    if (file)
        arena_free(&file->arena);
    free(file);
}

/* ---- Artifacts ---- */

static const char *find_problem(const struct request *request, const struct argument *argument, const int64_t *facts)
{
    if (argument->kind == ARGUMENT_ARRAY)
        return request->target->language == LANGUAGE_OPENCL && facts[ARRAY_OFFSET]
                   ? "does not start its buffer, and OpenCL can pass only a whole buffer"
                   : NULL;
    if (argument_is_by_value(argument))
        return "is a struct or a vector, which it cannot take by value: pass its numbers one by one, or in an array";
    bool is_real = argument->kind == ARGUMENT_SCALAR && !type_is_complex(argument->type);
    return is_real ? NULL : "is neither a real number nor an array";
}

static krn_status check(const struct handwritten *file, const struct request *request, krn_error **error)
{
    if (request->target->language != file->language)
        return error_set(error, KRN_ERROR_UNSUPPORTED,
                         "%s is %s C, which %s does not run here: open the device as \"%s\"", file->path,
                         file->language == LANGUAGE_CUDA ? "CUDA" : "OpenCL", request->target->name,
                         file->language == LANGUAGE_CUDA ? "cuda" : "opencl");
    if (!request->kernel && file->kernels.count != 1)
        return error_set(error, KRN_ERROR_ARGUMENT, "%s has %d kernels, so name one", file->path, file->kernels.count);
    const int64_t *facts = request->facts + FACT_ARGUMENTS;
    for (int i = 0; i < request->argument_count; facts += argument_fact_count(&request->arguments[i++])) {
        const char *problem = find_problem(request, &request->arguments[i], facts);
        if (problem && request->arguments[i].name)
            return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of a hand-written kernel %s",
                             request->arguments[i].name, problem);
        if (problem)
            return error_set(error, KRN_ERROR_ARGUMENT, "argument %d of a hand-written kernel %s", i + 1, problem);
    }
    return KRN_OK;
}

static void describe_arguments(struct artifact *artifact, const struct request *request)
{
    struct arena *arena = &artifact->arena;
    struct argument_use *uses = NEW_ARRAY(arena, struct argument_use, request->argument_count);
    struct parameter *parameters = NEW_ARRAY(arena, struct parameter, request->argument_count + 1);
    struct assumption *assumptions = NEW_ARRAY(arena, struct assumption, request->argument_count + 1);
    bool is_opencl = request->target->language == LANGUAGE_OPENCL;
    int fact = FACT_ARGUMENTS, count = 0;
    for (const struct argument *argument = request->arguments; count < request->argument_count;
         count++, fact += argument_fact_count(argument++)) {
        bool is_array = argument->kind == ARGUMENT_ARRAY;
        uses[count] = (struct argument_use){.parameter = arena_format(arena, "argument%d", count + 1),
                                            .is_array = is_array,
                                            .read = is_array,
                                            .written = is_array,
                                            .fact = fact};
        parameters[count] = (struct parameter){.kind = is_array ? PARAMETER_ARRAY : PARAMETER_VALUE,
                                               .type = argument->type,
                                               .fact = fact + (is_array && !is_opencl ? ARRAY_OFFSET : 0)};
        if (is_array && is_opencl)
            assumptions[artifact->assumption_count++] =
                (struct assumption){QUESTION_EQUALS, true, true, fact + ARRAY_OFFSET, 0};
    }
    /* OpenCL's dynamic shared memory is a last parameter. */
    if (is_opencl)
        assumptions[artifact->assumption_count++] =
            (struct assumption){QUESTION_EQUALS, !request->facts[FACT_SHARED], true, FACT_SHARED, 0};
    parameters[count].kind = PARAMETER_SHARED;
    artifact->argument_count = count;
    artifact->parameter_count = count + (is_opencl && request->facts[FACT_SHARED]);
    artifact->fact_count = fact;
    artifact->arguments = uses;
    artifact->parameters = parameters;
    artifact->assumptions = assumptions;
}

static bool describe(struct artifact *artifact, const struct handwritten *file, const struct request *request)
{
    jmp_buf escape;
    *artifact = (struct artifact){.arena = {.escape = &escape},
                                  .target = *request->target,
                                  .source = file->text,
                                  .place = {.file = file->path},
                                  .handwritten = true,
                                  .has_lines = file->has_lines,
                                  .is_debuggable = file->is_debuggable,
                                  .prints = strstr(file->text, "printf"),
                                  .folder_count = file->folders.count,
                                  .folders = file->folders.items,
                                  .plan.rules = {.needs_whole_blocks = true,
                                                 .fits_block_to_size = true,
                                                 .no_size_reason = "it is hand-written, so it has no size rule"}};
    if (setjmp(escape))
        return false;
    artifact->kernel = artifact->entry =
        arena_keep(&artifact->arena, request->kernel ? request->kernel : file->kernels.items[0].name);
    for (int i = 0; i < file->kernels.count; i++)
        artifact->place.line = text_equal(file->kernels.items[i].name, artifact->kernel) ? file->kernels.items[i].line
                                                                                         : artifact->place.line;
    artifact->place.column = artifact->place.line > 0;
    describe_arguments(artifact, request);
    return true;
}

struct artifact *handwritten_artifact(const struct handwritten *file, const struct request *request, krn_error **error)
{
    if (check(file, request, error) != KRN_OK)
        return NULL;
    struct artifact *artifact = malloc(sizeof *artifact);
    if (artifact && describe(artifact, file, request))
        return artifact;
    artifact_free(artifact);
    error_out_of_memory(error);
    return NULL;
}
