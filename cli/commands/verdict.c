#include "cli/commands/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "cli/files/notebook.h"
#include "cli/memory.h"

static const char *status_word(const struct verdict *verdict)
{
    if (verdict->is_mismatch || verdict->is_unsure)
        return verdict->is_mismatch ? "mismatch" : "unsure";
    if (!verdict->error && !verdict->own_fault)
        return strcmp(krn_error_part(verdict->notes, 0, KRN_PART_REMEDY), "types") == 0 ? "untyped" : "ok";
    return krn_error_status(verdict->error) == KRN_ERROR_UNBOUND ? "unbound" : "error";
}

static json_t *part_to_json(const krn_error *error, size_t index, krn_part part)
{
    char *text = notebook_relocate(krn_error_part(error, index, part));
    json_t *value = text_to_json(text);
    free(text);
    return value;
}

/* Sets the object's line, and in a notebook its cell. */
static json_t *with_line(json_t *object, const char *file, int line)
{
    struct cell_line place = notebook_locate(file, line);
    json_object_set_new(object, "line", json_integer(place.line));
    if (place.cell)
        json_object_set_new(object, "cell", json_integer(place.cell));
    return object;
}

static json_t *diagnostic_to_json(json_t *severity, json_t *file, int column, json_t *message, json_t *hint)
{
    return json_pack("{so so si si so so}", "severity", severity, "file", file, "line", 0, "column", column, "message",
                     message, "hint", hint);
}

static void append_diagnostics(json_t *list, const krn_error *error)
{
    for (size_t index = 0; index < krn_error_count(error); index++) {
        json_t *diagnostic =
            diagnostic_to_json(part_to_json(error, index, KRN_PART_SEVERITY), part_to_json(error, index, KRN_PART_FILE),
                               krn_error_column(error, index), part_to_json(error, index, KRN_PART_MESSAGE),
                               part_to_json(error, index, KRN_PART_HINT));
        json_array_append_new(
            list, with_line(diagnostic, krn_error_part(error, index, KRN_PART_FILE), krn_error_line(error, index)));
    }
}

static json_t *verdict_to_json(const struct verdict *verdict, const char *file)
{
    json_t *diagnostics = json_array();
    if (verdict->own_fault)
        json_array_append_new(diagnostics, diagnostic_to_json(text_to_json("error"), text_to_json(file), 0,
                                                              text_to_json(verdict->own_fault), text_to_json("")));
    append_diagnostics(diagnostics, verdict->error);
    append_diagnostics(diagnostics, verdict->notes);
    json_t *kernel = verdict->kernel ? text_to_json(verdict->kernel) : json_null();
    return with_line(json_pack("{so so si ss so}", "file", text_to_json(file), "kernel", kernel, "line", 0, "status",
                               status_word(verdict), "diagnostics", diagnostics),
                     file, verdict->line);
}

static void print_verdict(const struct verdict *verdict, const char *file)
{
    struct cell_line place = notebook_locate(file, verdict->line);
    if (verdict->own_fault)
        report(file, "%s", verdict->own_fault);
    report_diagnostics(verdict->error);
    report_diagnostics(verdict->notes);
    if (place.cell)
        printf("%s:cell %d:%d: %s: %s\n", file, place.cell, place.line, verdict->kernel, status_word(verdict));
    else if (place.line)
        printf("%s:%d: %s: %s\n", file, place.line, verdict->kernel, status_word(verdict));
    fflush(stdout); /* keeps a verdict next to its diagnostics where both go to one file */
}

bool verdict_deliver(struct verdict verdict, const char *file, json_t *list)
{
    if (list)
        json_array_append_new(list, verdict_to_json(&verdict, file));
    else
        print_verdict(&verdict, file);
    bool good = !verdict.error && !verdict.own_fault;
    krn_error_free(verdict.error);
    krn_error_free(verdict.notes);
    free(verdict.own_fault);
    return good;
}
