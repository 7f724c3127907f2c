/* krn check */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/call.h"
#include "cli/display/json.h"
#include "cli/files/notebook.h"
#include "cli/memory.h"

static const char input_name[] = "<stdin>";

/* The verdict on a kernel, or on the whole file if `kernel` is NULL. */
struct verdict {
    const char *kernel;
    int line;
    krn_error *error, *notes;
    char *own_fault; /* that the command found, and not the library */
};

static const char *status_word(const struct verdict *verdict)
{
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

/* Adds the verdict to the JSON list, or prints it if that is NULL. Frees it, and says whether it was good. */
static bool deliver(struct verdict verdict, const char *file, json_t *list)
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

/* Where no kernel can be asked, an argument is not blamed for having none. */
static void excuse_arguments(const struct call *call, bool *is_used)
{
    for (size_t index = 0; index < call->count; index++)
        is_used[index] = true;
}

/* One of several kernels gets only the arguments that it has parameters for. */
static struct verdict check_kernel(const struct call *call, const char *kernel, int line, bool is_one_of_several,
                                   bool *is_used)
{
    struct verdict verdict = {.kernel = kernel, .line = line};
    krn_arg *share = allocate(call->count, sizeof *share);
    size_t count = 0;
    for (size_t index = 0; index < call->count && !verdict.error; index++)
        if (!is_one_of_several || krn_kernel_takes(call->module, kernel, call->values[index].name, &verdict.error)) {
            share[count++] = call->args[index];
            is_used[index] = true;
        }
    if (verdict.error)
        excuse_arguments(call, is_used);
    else
        krn_check(call->module, kernel, share, count, &verdict.notes, &verdict.error);
    free(share);
    return verdict;
}

/* It reads a little more than the library takes, which then refuses it. */
static bool load_input(struct call *call, struct load_fault *fault)
{
    enum { MOST_BYTES = 17 << 20 };
    char *text = allocate(MOST_BYTES, 1);
    size_t length = fread(text, 1, MOST_BYTES, stdin);
    *fault = (struct load_fault){0};
    krn_module_free(call->module);
    call->module = ferror(stdin) ? NULL : krn_load_text(input_name, text, length, call->options, &fault->error);
    if (ferror(stdin))
        fault->of_reading = format_text("cannot read it: %s", strerror(errno));
    free(text);
    return call->module;
}

static bool check_file(struct call *call, const struct invocation *invocation, bool *is_used, json_t *list)
{
    struct load_fault fault;
    if (!(invocation->file == input_name ? load_input(call, &fault) : call_load(call, invocation, &fault))) {
        excuse_arguments(call, is_used);
        return deliver((struct verdict){.error = fault.error, .own_fault = fault.of_reading}, invocation->file, list);
    }

    bool has_several = !invocation->kernel && (invocation->files.count > 1 || krn_kernel_count(call->module) > 1);
    bool good = true;
    bool found = false;
    for (size_t index = 0; index < krn_kernel_count(call->module); index++) {
        const char *kernel = krn_kernel_name(call->module, index);
        if (invocation->kernel && strcmp(kernel, invocation->kernel) != 0)
            continue;
        found = true;
        good &= deliver(check_kernel(call, kernel, krn_kernel_line(call->module, index), has_several, is_used),
                        invocation->file, list);
    }
    /* The library explains a name that is no kernel, and a file that has none. */
    if (found)
        return good;
    excuse_arguments(call, is_used);
    struct verdict verdict = {.kernel = invocation->kernel};
    krn_check(call->module, invocation->kernel, NULL, 0, &verdict.notes, &verdict.error);
    return deliver(verdict, invocation->file, list);
}

static bool check_files(struct call *call, const struct invocation *invocation, json_t *list)
{
    bool good = true;
    bool *is_used = allocate(call->count, sizeof *is_used);
    struct invocation one = *invocation;
    for (size_t index = 0; index < invocation->files.count; index++) {
        one.file = strcmp(invocation->files.items[index], "-") == 0 ? input_name : invocation->files.items[index];
        good &= check_file(call, &one, is_used, list);
    }
    for (size_t index = 0; index < call->count; index++)
        if (!is_used[index]) {
            char *fault = format_text("no kernel that is checked has a parameter for the argument '%s'",
                                      call->values[index].name);
            good &= deliver((struct verdict){.own_fault = fault}, one.file, list);
        }
    free(is_used);
    return good;
}

enum exit_status check_command(const struct invocation *invocation)
{
    struct call call;
    bool good = call_parse(&call, invocation, VALUE_FOR_TYPE) && call_upload(&call, NULL);
    if (good) {
        json_t *list = invocation->json ? json_array() : NULL;
        good = check_files(&call, invocation, list);
        if (list)
            print_json(list);
        json_decref(list);
    }
    call_free(&call);
    return good ? EXIT_OK : EXIT_FAULT;
}
