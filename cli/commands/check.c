/* krn check */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/call.h"
#include "cli/commands/verdict.h"
#include "cli/memory.h"

static const char input_name[] = "<stdin>";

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
        return verdict_deliver((struct verdict){.error = fault.error, .own_fault = fault.of_reading}, invocation->file,
                               list);
    }

    bool has_several = !invocation->kernel && (invocation->files.count > 1 || krn_kernel_count(call->module) > 1);
    bool good = true;
    bool found = false;
    for (size_t index = 0; index < krn_kernel_count(call->module); index++) {
        const char *kernel = krn_kernel_name(call->module, index);
        if (invocation->kernel && strcmp(kernel, invocation->kernel) != 0)
            continue;
        found = true;
        good &= verdict_deliver(check_kernel(call, kernel, krn_kernel_line(call->module, index), has_several, is_used),
                                invocation->file, list);
    }
    /* The library explains a name that is no kernel, and a file that has none. */
    if (found)
        return good;
    excuse_arguments(call, is_used);
    struct verdict verdict = {.kernel = invocation->kernel};
    krn_check(call->module, invocation->kernel, NULL, 0, &verdict.notes, &verdict.error);
    return verdict_deliver(verdict, invocation->file, list);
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
            good &= verdict_deliver((struct verdict){.own_fault = fault}, one.file, list);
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
