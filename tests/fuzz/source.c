/* From a file's text to emitted code, and to an editor's answers. Whatever krn accepts, libclang must accept too.
 *
 * A line "#types float32[:] int64" gives the arguments' types in order, and "#schedule split lanes(x,4)" forces a
 * schedule. The text's digest picks the settings, the target and the launch. */
#include "codegen/compiler.h"
#include "codegen/validate/validate.h"
#include "ir/schedule/schedule.h"
#include "support/digest.h"
#include "support/text.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_KERNELS = 2, MOST_ARGUMENTS = 16, REMEMBERED = 1 << 20 };

static unsigned take_choice(uint64_t *choices, unsigned count)
{
    unsigned choice = (unsigned)(*choices % count);
    *choices /= count;
    return choice;
}

/* libclang takes far longer than krn, and many inputs give the same code under other comments. */
static bool is_new(const char *source)
{
    static uint64_t seen[REMEMBERED];
    struct digest digest = {0};
    for (const char *line = source, *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, "\n");
        const char *comment = memmem(line, (size_t)(end - line), " // line ", strlen(" // line "));
        digest_add(&digest, line,
                   (size_t)((comment && !memchr(line, '"', (size_t)(end - line)) ? comment : end) - line));
    }
    bool was_seen = seen[digest.low % REMEMBERED] == digest.high;
    seen[digest.low % REMEMBERED] = digest.high;
    return !was_seen;
}

static void validate(const struct artifact *artifact)
{
    char log[4096];
    if (!is_new(artifact->source))
        return;
    enum validation outcome = validate_source(artifact->target.language, artifact->source, log, sizeof log);
    require(outcome != VALIDATION_UNAVAILABLE, "libclang is installed", "");
    if (outcome == VALIDATION_FAILED)
        puts(artifact->source);
    require(outcome == VALIDATION_PASSED, "libclang accepts the output", log);
}

/* Cuts the line into words. Where it has too few, each of a few usual types takes its turn. */
static void read_types(char *text, const char *types[MOST_ARGUMENTS])
{
    static const char *const usual[] = {"float32[::1]", "int32[:,::1]", "int64", "float64[:]", "float"};
    char *line = strstr(text, "#types "), *rest = NULL;
    if (line) {
        line[strcspn(line, "\n")] = '\0';
        strtok_r(line, " ", &rest);
    }
    for (size_t i = 0; i < MOST_ARGUMENTS; i++) {
        const char *word = line ? strtok_r(NULL, " ", &rest) : NULL;
        types[i] = word ? word : usual[i % COUNT_OF(usual)];
    }
}

/* From malloc; NULL if the text forces none. One that parses must print as text that gives the same again. */
static char *read_schedule(const char *text)
{
    const char *line = strstr(text, "#schedule ");
    if (!line)
        return NULL;
    line += strlen("#schedule ");
    char *given = copy_input((const uint8_t *)line, strcspn(line, "\n"));
    struct arena arena = {0};
    struct schedule schedule;
    struct schedule_fault fault;
    if (schedule_parse(&arena, given, &schedule, &fault)) {
        const char *printed = schedule_text(&arena, &schedule);
        require(schedule_parse(&arena, printed, &schedule, &fault) &&
                    text_equal(schedule_text(&arena, &schedule), printed),
                "a schedule's text parses as itself", printed);
    }
    arena_free(&arena);
    return given;
}

static int count_parameters(struct program *program, const char *kernel)
{
    struct arena arena = {0};
    struct kernel_parameters parameters = {.arena = &arena};
    krn_error *error = NULL;
    compiler_parameters(program, kernel, &parameters, &error);
    accept_refusal(&error);
    arena_free(&arena);
    return parameters.names.count < MOST_ARGUMENTS ? parameters.names.count : MOST_ARGUMENTS;
}

static void compile(struct program *program, const char *kernel, const char **types, uint64_t choices)
{
    static const int64_t launches[][FACT_ARGUMENTS] = {
        {1 << 20, 1, 1, 256, 1, 1, 0},
        {1024, 1024, 1, 16, 16, 1, 64},
        {1000, 30, 7, FACT_AUTOMATIC, FACT_AUTOMATIC, FACT_AUTOMATIC, 0},
        {FACT_AUTOMATIC, FACT_AUTOMATIC, FACT_AUTOMATIC, FACT_AUTOMATIC, FACT_AUTOMATIC, FACT_AUTOMATIC, 0}};
    static const enum purpose purposes[] = {PURPOSE_LAUNCH, PURPOSE_LAUNCH, PURPOSE_LAUNCH, PURPOSE_GENERAL,
                                            PURPOSE_EXPORT};
    const struct target *targets[] = {compiler_typical_target(LANGUAGE_CUDA), compiler_typical_target(LANGUAGE_OPENCL),
                                      compiler_typical_cpu()};
    struct argument arguments[MOST_ARGUMENTS];
    for (int i = 0; i < MOST_ARGUMENTS; i++) /* a word such as =None is a value */
        arguments[i] = types[i][0] == '=' ? (struct argument){.kind = ARGUMENT_EXPRESSION, .text = types[i] + 1}
                                          : (struct argument){.kind = ARGUMENT_TYPE, .text = types[i]};
    struct request request = {
        .kernel = kernel, .argument_count = count_parameters(program, kernel), .arguments = arguments};
    request.target = targets[take_choice(&choices, COUNT_OF(targets))];
    request.purpose = purposes[take_choice(&choices, COUNT_OF(purposes))];
    request.facts = launches[take_choice(&choices, COUNT_OF(launches))];
    request.samples = take_choice(&choices, SAMPLES_UNALIGNED + 1);
    request.wants_ir = !take_choice(&choices, 16);

    krn_error *notes = NULL, *error = NULL;
    struct artifact *artifact = compiler_compile(program, &request, &notes, &error);
    require(!artifact != !error, "there is either output or an error", "");
    if (artifact && !request.wants_ir)
        validate(artifact);
    artifact_free(artifact);
    krn_error_free(notes);
    accept_refusal(&error);
    bool fully_typed;
    if (!take_choice(&choices, 4))
        compiler_resolve(program, kernel, &fully_typed, &error);
    accept_refusal(&error);
}

/* An editor's questions, at places that the digest picks. Each `def` on one line gets the types as a comment. */
static void inquire(const char *text, size_t size, const char **types, uint64_t choices)
{
    static const char *const questions[] = {"hover", "completion", "definition", "signature", "diagnostics", "symbols"};
    struct arena arena = {0};
    struct text typed = {.arena = &arena};
    int lines = 0;
    for (const char *line = text, *end; line < text + size; line = end + 1, lines++) {
        end = memchr(line, '\n', (size_t)(text + size - line));
        end = end ? end : text + size;
        text_append(&typed, line, (size_t)(end - line));
        const char *at = text_after(line, "def ") && end[-1] == ':' ? line + strcspn(line, "(\n") : end;
        for (int i = 0; i < MOST_ARGUMENTS && at < end && strchr("(,", *at); i++, at += strcspn(at, ",\n")) {
            at += 1 + strspn(at + 1, " ");
            text_format(&typed, "%s %.*s=%s", i ? "" : " # krn: check", (int)strcspn(at, ",:=)\n"), at,
                        types[i] + (types[i][0] == '='));
        }
        text_add(&typed, "\n");
    }
    const krn_document documents[] = {{"/no-such-folder/fuzzed.krn", text_string(&typed), typed.length},
                                      {"/no-such-folder/other.krn", text, size}};
    for (int i = 0; i < 3; i++) {
        krn_error *error = NULL;
        const char *question = questions[take_choice(&choices, COUNT_OF(questions))];
        int line = (int)take_choice(&choices, (unsigned)lines + 1), column = (int)take_choice(&choices, 48);
        char *answer = krn_inquire(question, documents, COUNT_OF(documents), line, column, NULL, &error);
        require(!answer != !error, "there is either an answer or an error", "");
        require(!answer || !strstr(answer, "this is a fault in krn"), "no diagnostic blames krn", answer);
        accept_refusal(&error);
        krn_text_free(answer);
    }
    struct check_plan plan = {.arena = &arena};
    struct settings settings = {0};
    krn_error *error = NULL;
    struct program *program = program_new(documents[0].path, documents[0].text, typed.length, &settings, &error);
    if (program) {
        compiler_plan_check(program, NULL, &plan, &error);
        program_free(program);
    }
    accept_refusal(&error);
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct digest digest = {0};
    digest_add(&digest, data, size);
    struct settings settings = {0};
    settings.unoptimized = !take_choice(&digest.low, 8);
    settings.checked = !take_choice(&digest.low, 6);
    settings.float32 = !take_choice(&digest.low, 4);
    settings.explain = !take_choice(&digest.low, 4);
    settings.remap = take_choice(&digest.low, 2) ? REMAP_ALWAYS : REMAP_AUTO;

    char *text = copy_input(data, size), *whole = copy_input(data, size), *schedule = read_schedule(text);
    struct forced_schedule forced = {.text = schedule};
    settings.schedules = &forced;
    settings.schedule_count = schedule && !settings.unoptimized;
    krn_error *error = NULL;
    struct program *program = program_new("/no-such-folder/fuzzed.krn", text, size, &settings, &error);
    accept_refusal(&error);
    const char *types[MOST_ARGUMENTS];
    read_types(text, types);
    inquire(whole, size, types, digest.low ^ digest.high);
    if (program) {
        int count;
        const struct kernel_entry *kernels = program_kernels(program, &count);
        for (int i = 0; i < MOST_KERNELS && (i < count || !i); i++)
            compile(program, count ? kernels[i].name : NULL, types, digest.high);
        program_free(program);
    }
    free(schedule);
    free(whole);
    free(text);
    return 0;
}
