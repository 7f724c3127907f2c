#include <signal.h>
#include <stdio.h>

#include "cli/display/json.h"
#include "cli/invocation.h"

static enum exit_status perform(const struct invocation *invocation)
{
    if (invocation->help) {
        print_help(invocation->command);
        return EXIT_OK;
    }
    if (invocation->version) {
        printf("krn %s\n", krn_version());
        return EXIT_OK;
    }
    switch (invocation->command) {
    case COMMAND_RUN:
        return run_command(invocation);
    case COMMAND_TUNE:
        return tune_command(invocation);
    case COMMAND_EMIT:
        return emit_command(invocation);
    case COMMAND_CHECK:
        return invocation->gradient ? check_gradient_command(invocation) : check_command(invocation);
    case COMMAND_BUILD:
        return build_command(invocation);
    case COMMAND_DEVICES:
        return devices_command(invocation);
    case COMMAND_LSP:
        return lsp_command(invocation);
    case COMMAND_NONE:
        break;
    }
    return EXIT_USAGE;
}

int main(int count, char **words)
{
    /* A closed pipe or a limit on file size is then a write error like any other, and temporary files are removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    start_json();
    struct invocation invocation;
    enum exit_status status = invocation_parse(&invocation, count, words) ? perform(&invocation) : EXIT_USAGE;
    invocation_free(&invocation);
    if (!flush_output() && status == EXIT_OK)
        status = EXIT_FAULT;
    return (int)status;
}
