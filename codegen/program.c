/* A program keeps only text. Each job lexes it again, which costs little and leaves nothing to share between threads.
 */
#include "codegen/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/infer.h"
#include "support/system.h"

/* A hash of the library's sources, from cmake/identity.cmake. */
extern const char build_identity[];

struct file {
    struct file *next;
    char *path, *bytes;
    size_t length;
    struct digest digest; /* of the bytes */
};

struct program {
    const struct settings *settings;
    struct file *main;
    struct lock lock;
    struct file *imports; /* as first read, so that every variant sees the same text */
    struct arena arena;
    LIST(struct kernel_entry) kernels;
    const krn_document *documents, *main_document; /* an editor's, which stand in for files */
    int document_count;
};

static void file_free(struct file *file)
{
    if (!file)
        return;
    free(file->path);
    free(file->bytes);
    free(file);
}

/* Returns 0 or an errno value. */
static int file_new(const char *path, const char *text, size_t length, struct file **made)
{
    struct file *file = calloc(1, sizeof *file);
    int failure = file && (file->path = strdup(path)) ? 0 : ENOMEM;
    if (!failure && !text)
        failure = system_read_file(path, LIMIT_FILE_BYTES, &file->bytes, &file->length);
    else if (!failure)
        failure = length > LIMIT_FILE_BYTES ? EFBIG : (file->bytes = calloc(length + 1, 1)) ? 0 : ENOMEM;
    if (!failure && text)
        memcpy(file->bytes, text, file->length = length);
    if (failure)
        file_free(file);
    else
        digest_add(&file->digest, file->bytes, file->length);
    *made = failure ? NULL : file;
    return failure;
}

static const char *explain_failure(int failure, char *buffer, size_t size)
{
    if (failure != EFBIG)
        return system_error_text(failure, buffer, size);
    snprintf(buffer, size, "it is larger than the limit of %d MiB", LIMIT_FILE_BYTES >> 20);
    return buffer;
}

/* NULL, with an errno value, if it cannot be read. */
static const struct file *find_import(struct program *program, const char *path, int *failure)
{
    lock_acquire(&program->lock);
    struct file **link = &program->imports;
    while (*link && !text_equal((*link)->path, path))
        link = &(*link)->next;
    if (!*link)
        *failure = file_new(path, NULL, 0, link);
    const struct file *file = *link;
    lock_release(&program->lock);
    return file;
}

/* A document's file need not exist, so only its folder may have a real path. */
static const char *resolve_path(const char *path, char room[SYSTEM_PATH_SIZE])
{
    const char *slash = strrchr(path, '/');
    char folder[SYSTEM_PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    if (system_real_path(path, room))
        return room;
    if (!system_real_path(folder, room))
        return path;
    size_t length = strlen(room);
    snprintf(room + length, SYSTEM_PATH_SIZE - length, "/%s", slash ? slash + 1 : path);
    return room;
}

static const krn_document *find_document(const struct program *program, const char *path)
{
    char room[SYSTEM_PATH_SIZE], other[SYSTEM_PATH_SIZE];
    const char *real = program->document_count ? resolve_path(path, room) : NULL;
    for (int i = 0; i < program->document_count; i++)
        if (text_equal(real, resolve_path(program->documents[i].path, other)))
            return &program->documents[i];
    return NULL;
}

/* NULL for no. The text may lie in `room`. */
static const char *answer(struct program *program, enum path_question question, const char *path,
                          char room[SYSTEM_PATH_SIZE])
{
    switch (question) {
    case PATH_IS_FILE:
        return system_is_file(path) || find_document(program, path) ? "yes" : NULL;
    case PATH_IS_FOLDER:
        return system_is_folder(path) ? "yes" : NULL;
    case PATH_REAL:
        return system_real_path(path, room) ? room : NULL;
    case PATH_CONTENTS:
        break;
    }
    const struct file *file = find_import(program, path, &(int){0});
    if (file)
        snprintf(room, SYSTEM_PATH_SIZE, "%016" PRIx64 "%016" PRIx64, file->digest.high, file->digest.low);
    return file ? room : NULL;
}

static const char *ask(void *state, enum path_question question, const char *path)
{
    struct job *job = state;
    for (int i = 0; i < job->findings.count; i++)
        if (job->findings.items[i].question == question && text_equal(job->findings.items[i].path, path))
            return job->findings.items[i].answer;
    char room[SYSTEM_PATH_SIZE];
    struct finding finding = {question, arena_keep(&job->arena, path),
                              arena_keep(&job->arena, answer(job->program, question, path, room))};
    PUSH(&job->arena, job->findings, finding);
    return finding.answer;
}

bool program_confirms(struct program *program, const struct artifact *artifact)
{
    char room[SYSTEM_PATH_SIZE];
    for (int i = 0; i < artifact->finding_count; i++) {
        const struct finding *finding = &artifact->findings[i];
        if (!text_equal(answer(program, finding->question, finding->path, room), finding->answer))
            return false;
    }
    return true;
}

static const struct source *load_import(void *state, struct report *report, const char *path)
{
    struct job *job = state;
    const krn_document *document = find_document(job->program, path);
    if (document)
        return source_from_text(report->arena, arena_keep(report->arena, path), document->text);
    int failure = 0;
    const struct file *file = find_import(job->program, path, &failure);
    if (file && ask(job, PATH_CONTENTS, path))
        return source_decode(report, arena_format(report->arena, "%s", path), file->bytes, file->length);
    char buffer[128];
    report_add(
        report, failure == ENOMEM ? KRN_ERROR_MEMORY : KRN_ERROR_FILE, (struct position){0}, NULL,
        arena_format(report->arena, "cannot read %s: %s", path, explain_failure(failure, buffer, sizeof buffer)));
    return NULL;
}

static void open_and_work(struct job *job, void (*work)(struct job *job, void *state), void *state)
{
    const struct file *main = job->program->main;
    const krn_document *document = job->program->main_document;
    const struct source *source = document ? source_from_text(&job->arena, document->path, document->text)
                                           : source_decode(&job->report, main->path, main->bytes, main->length);
    if (!source)
        return;
    job->frontend.main = frontend_open(&job->frontend, source);
    work(job, state);
}

static krn_status attempt(struct job *job, void (*work)(struct job *job, void *state), void *state, krn_error **notes,
                          krn_error **error)
{
    switch (setjmp(*job->arena.escape)) {
    case 0:
        open_and_work(job, work, state);
        break;
    case ARENA_OUT_OF_MEMORY:
        return error_out_of_memory(error);
    case ARENA_OVER_LIMIT:
        return error_at(error, KRN_ERROR_SOURCE, NULL, TOO_LARGE_HINT, "%s is too large to compile in %d MiB",
                        job->program->main->path, LIMIT_JOB_BYTES >> 20);
    default:
        break;
    }
    krn_status status = report_status(&job->report);
    report_deliver(&job->report, status ? error : notes);
    return status;
}

krn_status program_run(struct program *program, void (*work)(struct job *job, void *state), void *state,
                       krn_error **notes, krn_error **error)
{
    jmp_buf escape;
    struct job job = {
        .arena = {.limit = LIMIT_JOB_BYTES, .escape = &escape}, .report = {.arena = &job.arena}, .program = program};
    job.scratch = job.arena;
    job.frontend = (struct frontend){.arena = &job.arena,
                                     .report = &job.report,
                                     .settings = program->settings,
                                     .loader = {load_import, ask, &job},
                                     .is_builtin = builtin_exists};
    krn_status status = attempt(&job, work, state, notes, error);
    arena_free(&job.scratch);
    arena_free(&job.arena);
    return status;
}

static void list_kernels(struct job *job, void *unused)
{
    (void)unused;
    struct program *program = job->program;
    program->arena.escape = job->arena.escape;
    job->frontend.skips_arrays = true;
    for (int vectorized = 0; vectorized < 2; vectorized++) {
        struct found_kernels found = (vectorized ? frontend_list_vectorized : frontend_list_kernels)(&job->frontend);
        for (int i = 0; i < found.list.count; i++) {
            const char *name = arena_format(&program->arena, "%s", found.list.items[i].name);
            PUSH(&program->arena, program->kernels, (struct kernel_entry){name, found.list.items[i].line, vectorized});
        }
    }
    /* Only what a kernel reaches can be an error, but an import that memory ran out for may have hidden a kernel. */
    for (int i = 0; i < job->report.items.count; i++)
        if (job->report.items.items[i].status == KRN_ERROR_MEMORY)
            longjmp(*job->arena.escape, ARENA_OUT_OF_MEMORY);
    job->report.items.count = 0;
}

struct program *program_new(const char *path, const char *text, size_t length, const struct settings *settings,
                            krn_error **error)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program) {
        error_out_of_memory(error);
        return NULL;
    }
    program->settings = settings;
    lock_create(&program->lock);
    char buffer[128];
    int failure = file_new(path, text, length, &program->main);
    if (failure == ENOMEM)
        error_out_of_memory(error);
    else if (failure)
        error_set(error, KRN_ERROR_FILE, "cannot read %s: %s", path, explain_failure(failure, buffer, sizeof buffer));
    if (!failure && program_run(program, list_kernels, NULL, NULL, error) == KRN_OK)
        return program;
    program_free(program);
    return NULL;
}

struct program *program_of_documents(const krn_document *documents, int count, int main,
                                     const struct settings *settings)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program)
        return NULL;
    *program = (struct program){
        .settings = settings, .documents = documents, .main_document = &documents[main], .document_count = count};
    lock_create(&program->lock);
    if (file_new(documents[main].path, "", 0, &program->main) == 0)
        return program;
    program_free(program);
    return NULL;
}

const struct kernel_entry *program_kernels(const struct program *program, int *count)
{
    *count = program->kernels.count;
    return program->kernels.items;
}

static void digest_binding(struct digest *digest, const struct outside_binding *binding)
{
    const int64_t traits[] = {binding->type, binding->is_array, binding->untyped, binding->rank};
    digest_add(digest, traits, sizeof traits);
    digest_add_optional(digest, binding->name);
    digest_add_optional(digest, binding->expression);
    digest_add(digest, binding->shape, sizeof *binding->shape * (size_t)binding->rank);
    digest_add_record(digest, binding->record);
    digest_add(digest, binding->data, binding->expression ? 0 : binding_bytes(binding));
}

struct digest program_digest(const struct program *program)
{
    const struct settings *settings = program->settings;
    const int64_t traits[] = {settings->unoptimized,   settings->checked,        settings->float32,
                              settings->explain,       settings->remap,          settings->folder_count,
                              settings->binding_count, settings->schedule_count, settings->lineinfo};
    struct digest digest = program->main->digest;
    digest_add_text(&digest, build_identity);
    digest_add_text(&digest, program->main->path);
    digest_add(&digest, traits, sizeof traits);
    for (int i = 0; i < settings->folder_count; i++)
        digest_add_text(&digest, settings->folders[i]);
    for (int i = 0; i < settings->binding_count; i++)
        digest_binding(&digest, &settings->bindings[i]);
    for (int i = 0; i < settings->schedule_count; i++) {
        digest_add_optional(&digest, settings->schedules[i].kernel);
        digest_add_text(&digest, settings->schedules[i].text);
    }
    return digest;
}

void program_free(struct program *program)
{
    while (program->imports) {
        struct file *file = program->imports;
        program->imports = file->next;
        file_free(file);
    }
    file_free(program->main);
    arena_free(&program->arena);
    lock_destroy(&program->lock);
    free(program);
}
