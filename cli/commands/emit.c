/* krn emit */
#include <stdio.h>

#include "cli/commands/call.h"

static bool print_translation(const struct call *call, const struct invocation *invocation)
{
    krn_error *error = NULL;
    char *text = krn_emit(call->device, call->module, invocation->kernel, invocation->target,
                          invocation->has_launch ? &invocation->grid : NULL, call->args, call->count, &error);
    if (text)
        fputs(text, stdout);
    krn_text_free(text);
    return report_if_failed(error);
}

enum exit_status emit_command(const struct invocation *invocation)
{
    struct call call;
    bool done = call_parse(&call, invocation, VALUE_FOR_TYPE) && call_load_or_report(&call, invocation) &&
                (!invocation->device || report_if_failed(call_open_device(&call, invocation))) &&
                call_upload(&call, NULL) && print_translation(&call, invocation);
    call_free(&call);
    return done ? EXIT_OK : EXIT_FAULT;
}
