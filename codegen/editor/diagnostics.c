/* The faults of a file. Each is shown within the file itself, since that is all that an editor is sure to show. */
#include "codegen/editor/inquiry.h"

enum { MOST_DIAGNOSTICS = 500 };

struct diagnosis {
    struct survey survey; /* first, so that it leads to the diagnosis */
    struct map given;     /* as a set */
};

/* Inference follows an error with a note for each call that led to it. */
static bool is_call_note(const struct report_item *item)
{
    return !item->status && text_stem_length(item->message, "called here");
}

/* The main file's import that opens this source itself, or no position. */
static struct position import_of(struct job *job, const struct source *source)
{
    struct frame *main = job->frontend.main;
    for (int i = 0; i < main->scope->bindings.count; i++) {
        const struct binding *binding = main->scope->bindings.items[i];
        const struct object *value = binding->kind == BINDING_IMPORT ? main->values[i] : NULL;
        if (value && ((value->kind == OBJECT_MODULE && value->module->scope->header.tokens->source == source) ||
                      (value->kind == OBJECT_FUNCTION && value->function.position.source == source)))
            return range_position(binding->statement);
    }
    return (struct position){0};
}

static void add_related(struct inquiry *inquiry, struct position position, const char *message)
{
    struct span span = inquiry_span(inquiry, position);
    if (!span.file)
        return;
    answer_open(inquiry, NULL, '{');
    answer_place(inquiry, span);
    answer_text(inquiry, "message", message);
    answer_close(inquiry, '}');
}

/* The item is followed by `calls` notes. */
static void add_diagnostic(struct diagnosis *diagnosis, struct job *job, const struct report_item *item, int calls,
                           struct position subject, struct position comment)
{
    struct inquiry *inquiry = diagnosis->survey.inquiry;
    struct span own = inquiry_span(inquiry, item->position), shown = own;
    for (int i = 1; shown.document && i <= calls; i++)
        shown = inquiry_span(inquiry, item[i].position);
    const struct position others[] = {own.file && shown.document ? import_of(job, item->position.source) : comment,
                                      subject};
    for (size_t i = 0; shown.document && i < COUNT_OF(others); i++)
        shown = inquiry_span(inquiry, others[i]);
    const char *message = item->message, *slash = own.file ? strrchr(own.file, '/') : NULL;
    bool is_elsewhere = own.file && own.document;
    if (is_elsewhere)
        message = arena_format(&inquiry->arena, "%s:%d: %s", slash ? slash + 1 : own.file, own.line + 1, message);
    const char *key = arena_format(&inquiry->arena, "%d %d %s", shown.line, shown.column, message);
    if (map_get(&diagnosis->given, key) || diagnosis->given.count >= MOST_DIAGNOSTICS)
        return;
    map_put(&inquiry->arena, &diagnosis->given, key, "");

    answer_open(inquiry, NULL, '{');
    answer_range(inquiry, "range", shown);
    answer_text(inquiry, "severity",
                item->status == KRN_ERROR_UNBOUND ? "unbound"
                : item->status                    ? "error"
                : item->hint == survey_untyped    ? "untyped"
                                                  : "note");
    answer_text(inquiry, "message", message);
    answer_text(inquiry, "hint", item->hint == survey_untyped ? NULL : item->hint);
    answer_open(inquiry, "related", '[');
    if (is_elsewhere)
        add_related(inquiry, item->position, item->message);
    for (int i = 1; i <= calls; i++)
        add_related(inquiry, item[i].position, item[i].message);
    add_related(inquiry, comment, "with the types of this comment");
    answer_close(inquiry, ']');
    answer_close(inquiry, '}');
}

static void take_report(struct survey *survey, struct job *job, struct position subject, struct position comment)
{
    const struct report_item *items = job->report.items.items;
    for (int i = 0, calls; i < job->report.items.count; i += 1 + calls) {
        for (calls = 0; i + calls + 1 < job->report.items.count && is_call_note(&items[i + calls + 1]);)
            calls++;
        add_diagnostic((struct diagnosis *)survey, job, &items[i], calls, subject, comment);
    }
}

void answer_diagnostics(struct inquiry *inquiry)
{
    struct diagnosis diagnosis = {.survey = {.inquiry = inquiry, .reports = take_report}};
    answer_open(inquiry, NULL, '[');
    survey_run(&diagnosis.survey, 0);
    answer_close(inquiry, ']');
}
