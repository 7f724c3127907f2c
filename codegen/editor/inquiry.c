/* An inquiry's documents, its jobs, and the JSON of its answer. */
#include "codegen/editor/inquiry.h"

#include <stdlib.h>

enum { MOST_BYTES = 4 * LIMIT_JOB_BYTES };

static const struct {
    const char *name;
    void (*answer)(struct inquiry *inquiry);
} questions[] = {
    {"diagnostics", answer_diagnostics}, {"symbols", answer_symbols},       {"hover", answer_hover},
    {"signature", answer_signature},     {"completion", answer_completion}, {"definition", answer_definition},
};

/* ---- Jobs ---- */

struct errand {
    struct inquiry *inquiry;
    void (*work)(struct job *job, void *state);
    void *state;
    bool has_started;
};

static void run_errand(struct job *job, void *state)
{
    struct errand *errand = state;
    errand->has_started = true;
    errand->inquiry->arena.escape = job->arena.escape;
    errand->work(job, errand->state);
    job->report.items.count = 0;
}

void inquiry_run(struct inquiry *inquiry, int document, void (*work)(struct job *job, void *state), void *state)
{
    jmp_buf *escape = inquiry->arena.escape;
    struct program *program =
        program_of_documents(inquiry->documents, inquiry->document_count, document, inquiry->settings);
    if (!program)
        longjmp(*escape, ARENA_OUT_OF_MEMORY);
    krn_error *error = NULL;
    struct errand errand = {.inquiry = inquiry, .work = work, .state = state};
    program_run(program, run_errand, &errand, NULL, &error);
    inquiry->arena.escape = escape;
    program_free(program);
    krn_status status = krn_error_status(error);
    krn_error_free(error);
    if (status == KRN_ERROR_MEMORY)
        longjmp(*escape, ARENA_OUT_OF_MEMORY);
    inquiry->is_too_large = !errand.has_started && !document;
    if (inquiry->is_too_large)
        longjmp(*escape, ARENA_OVER_LIMIT);
}

/* ---- Places ---- */

int inquiry_document(const struct inquiry *inquiry, const struct source *source)
{
    for (int i = 0; source && i < inquiry->document_count; i++)
        if (source->text == inquiry->documents[i].text)
            return i;
    return -1;
}

/* How many units of UTF-16 the character takes that starts with this byte. */
static int units_of(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80 ? 0 : (unsigned char)byte >= 0xF0 ? 2 : 1;
}

static int column_at(const char *text, int offset)
{
    int column = 0;
    while (offset && text[offset - 1] != '\n')
        column += units_of(text[--offset]);
    return column;
}

struct span inquiry_span(struct inquiry *inquiry, struct position position)
{
    const struct source *source = position.source;
    /* Text that is in no file, such as a signature's, has a name like <type>. */
    if (!source || source->is_prelude || (source->path[0] == '<' && inquiry_document(inquiry, source) < 0))
        return (struct span){.document = -1};
    int end = position.offset + (position.length > 0 ? position.length : 0);
    end = end < source->length ? end : source->length;
    while (end > position.offset && source->text[end - 1] == '\n')
        end--;
    struct span span = {.file = arena_keep(&inquiry->arena, source->path),
                        .document = inquiry_document(inquiry, source),
                        .line = position.line - 1,
                        .column = column_at(source->text, position.offset),
                        .end_line = position.line - 1,
                        .end_column = column_at(source->text, end)};
    for (int at = position.offset; at < end; at++)
        span.end_line += source->text[at] == '\n';
    return span;
}

/* A place beyond the end of a line or of the text stands for that end. */
static int offset_of(const char *text, int line, int column)
{
    const char *at = text;
    for (; line > 0 && *at; at++)
        line -= *at == '\n';
    for (; *at && *at != '\n' && (column > 0 || !units_of(*at)); at++)
        column -= units_of(*at);
    return (int)(at - text);
}

/* Every character keeps its column: a byte-order mark becomes a form feed, which Python skips, and a NUL another
 * character that no code may hold. */
static krn_document with_plain_newlines(struct arena *arena, krn_document given)
{
    char *text = arena_allocate(arena, given.length + 2);
    size_t kept = 0, at = given.length >= 3 && memcmp(given.text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (at)
        text[kept++] = '\f';
    for (; at < given.length; at++)
        if (given.text[at] != '\r' || at + 1 == given.length || given.text[at + 1] != '\n')
            text[kept++] = (char)(given.text[at] == '\r' ? '\n' : given.text[at] ? given.text[at] : '\1');
    return (krn_document){given.path, text, kept};
}

/* ---- JSON ---- */

/* The length of the well-formed character at the start of the text, or 0. */
static int character_length(const unsigned char *at)
{
    int length = *at < 0x80 ? 1 : *at < 0xC2 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : *at < 0xF5 ? 4 : 0;
    for (int i = 1; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    bool is_too_long = (*at == 0xE0 && at[1] < 0xA0) || (*at == 0xF0 && at[1] < 0x90);
    bool is_no_character = (*at == 0xED && at[1] >= 0xA0) || (*at == 0xF4 && at[1] >= 0x90);
    return is_too_long || is_no_character ? 0 : length;
}

static void start_item(struct inquiry *inquiry, const char *key)
{
    struct text *answer = &inquiry->answer;
    if (answer->length && !strchr("[{", answer->data[answer->length - 1]))
        text_add(answer, ",");
    if (key)
        text_format(answer, "\"%s\":", key);
}

void answer_open(struct inquiry *inquiry, const char *key, char bracket)
{
    start_item(inquiry, key);
    text_repeat(&inquiry->answer, bracket, 1);
}

void answer_close(struct inquiry *inquiry, char bracket)
{
    text_repeat(&inquiry->answer, bracket, 1);
}

void answer_text(struct inquiry *inquiry, const char *key, const char *text)
{
    if (!text)
        return;
    answer_open(inquiry, key, '"');
    for (const char *at = text; *at;) {
        int length = character_length((const unsigned char *)at);
        if (!length || (unsigned char)*at < ' ' || *at == '"' || *at == '\\')
            text_format(&inquiry->answer, "\\u%04x", length ? (unsigned)*at : 0xFFFDU);
        else
            text_append(&inquiry->answer, at, (size_t)length);
        at += length ? length : 1;
    }
    answer_close(inquiry, '"');
}

void answer_number(struct inquiry *inquiry, const char *key, int number)
{
    start_item(inquiry, key);
    text_add_integer(&inquiry->answer, number);
}

void answer_range(struct inquiry *inquiry, const char *key, struct span span)
{
    start_item(inquiry, key);
    text_format(&inquiry->answer, "[%d,%d,%d,%d]", span.line, span.column, span.end_line, span.end_column);
}

void answer_place(struct inquiry *inquiry, struct span span)
{
    answer_text(inquiry, "file", span.file);
    if (span.document >= 0)
        answer_number(inquiry, "document", span.document);
    answer_range(inquiry, "range", span);
}

/* ---- The whole ---- */

static char *attempt(struct inquiry *inquiry, void (*answer)(struct inquiry *), const krn_document *documents, int line,
                     int column)
{
    if (setjmp(*inquiry->arena.escape))
        return NULL;
    inquiry->documents = NEW_ARRAY(&inquiry->arena, krn_document, inquiry->document_count);
    for (int i = 0; i < inquiry->document_count; i++)
        inquiry->documents[i] = documents[i].length > LIMIT_FILE_BYTES
                                    ? (krn_document){documents[i].path, arena_string(&inquiry->arena, "", 0), 0}
                                    : with_plain_newlines(&inquiry->arena, documents[i]);
    inquiry->offset = offset_of(inquiry->documents[0].text, line, column);
    answer(inquiry);
    return strdup(inquiry->answer.length ? text_string(&inquiry->answer) : "null");
}

char *compiler_inquire(const char *question, const krn_document *documents, size_t count, int line, int column,
                       const struct settings *settings, krn_error **error)
{
    size_t chosen = 0;
    while (chosen < COUNT_OF(questions) && !text_equal(questions[chosen].name, question))
        chosen++;
    if (chosen == COUNT_OF(questions)) {
        error_at(error, KRN_ERROR_ARGUMENT, NULL,
                 "the questions are diagnostics, symbols, hover, signature, completion and definition",
                 "there is no question '%s'", question);
        return NULL;
    }
    if (documents[0].length > LIMIT_FILE_BYTES) {
        error_set(error, KRN_ERROR_FILE, "%s is larger than the limit of %d MiB", documents[0].path,
                  LIMIT_FILE_BYTES >> 20);
        return NULL;
    }
    jmp_buf escape;
    struct inquiry inquiry = {
        .arena = {.limit = MOST_BYTES, .escape = &escape}, .settings = settings, .document_count = (int)count};
    inquiry.answer.arena = &inquiry.arena;
    char *answer = attempt(&inquiry, questions[chosen].answer, documents, line, column);
    arena_free(&inquiry.arena);
    if (inquiry.is_too_large)
        error_set(error, KRN_ERROR_SOURCE, "%s is too large to compile in %d MiB", documents[0].path,
                  LIMIT_JOB_BYTES >> 20);
    else if (!answer)
        error_out_of_memory(error);
    return answer;
}
