/* krn check */
#include <string.h>

#include "cli/call.h"
#include "cli/json.h"

/* The verdict on a kernel, or on the whole file if `kernel` is NULL. */
struct verdict {
    const char *kernel;
    int line;
    krn_error *error, *notes;
};

static const char *status_word(const struct verdict *verdict)
{
    if (!verdict->error)
        return "ok";
    return krn_error_status(verdict->error) == KRN_ERROR_UNBOUND ? "unbound" : "error";
}

static json_t *part_to_json(const krn_error *error, size_t index, krn_part part)
{
    return text_to_json(krn_error_part(error, index, part));
}

static void append_diagnostics(json_t *list, const krn_error *error)
{
    for (size_t index = 0; index < krn_error_count(error); index++) {
        json_t *severity = part_to_json(error, index, KRN_PART_SEVERITY);
        json_t *file = part_to_json(error, index, KRN_PART_FILE);
        json_t *message = part_to_json(error, index, KRN_PART_MESSAGE);
        json_t *hint = part_to_json(error, index, KRN_PART_HINT);
        append_json(list, json_pack("{so so si si so so}", "severity", severity, "file", file, "line",
                                    krn_error_line(error, index), "column", krn_error_column(error, index), "message",
                                    message, "hint", hint));
    }
}

/* Adds the verdict to the JSON list, or prints it if that is NULL. Frees it, and says whether it was good. */
static bool deliver(struct verdict verdict, const char *file, json_t *list)
{
    if (list) {
        json_t *diagnostics = json_array();
        append_diagnostics(diagnostics, verdict.error);
        append_diagnostics(diagnostics, verdict.notes);
        json_t *kernel = verdict.kernel ? text_to_json(verdict.kernel) : json_null();
        append_json(list, json_pack("{so si ss so}", "kernel", kernel, "line", verdict.line, "status",
                                    status_word(&verdict), "diagnostics", diagnostics));
    } else {
        fputs(krn_error_message(verdict.error), stderr);
        fputs(krn_error_message(verdict.notes), stderr);
        if (verdict.line)
            printf("%s:%d: %s: %s\n", file, verdict.line, verdict.kernel, status_word(&verdict));
        fflush(stdout); /* keeps a verdict next to its diagnostics where both go to one file */
    }
    bool good = !verdict.error;
    krn_error_free(verdict.error);
    krn_error_free(verdict.notes);
    return good;
}

static struct verdict check_kernel(const struct call *call, const char *kernel, int line)
{
    struct verdict verdict = {.kernel = kernel, .line = line};
    krn_check(call->module, kernel, call->args, call->count, &verdict.notes, &verdict.error);
    return verdict;
}

static bool check_file(struct call *call, const struct invocation *invocation, json_t *list)
{
    krn_error *error = call_load(call, invocation);
    if (error)
        return deliver((struct verdict){.error = error}, invocation->file, list);

    bool good = true;
    bool found = false;
    for (size_t index = 0; index < krn_kernel_count(call->module); index++) {
        const char *kernel = krn_kernel_name(call->module, index);
        if (invocation->kernel && strcmp(kernel, invocation->kernel) != 0)
            continue;
        found = true;
        good &= deliver(check_kernel(call, kernel, krn_kernel_line(call->module, index)), invocation->file, list);
    }
    /* The library explains a name that is no kernel, and a file that has none. */
    return found ? good : deliver(check_kernel(call, invocation->kernel, 0), invocation->file, list);
}

enum exit_status check_command(const struct invocation *invocation)
{
    struct call call;
    bool good = call_parse(&call, invocation, VALUE_FOR_TYPE) && call_upload(&call, NULL);
    if (good) {
        json_t *list = invocation->json ? json_array() : NULL;
        good = check_file(&call, invocation, list);
        if (list)
            print_json(list);
        json_decref(list);
    }
    call_free(&call);
    return good ? EXIT_OK : EXIT_FAULT;
}
