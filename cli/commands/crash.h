/* Last words for a command that a kernel on the CPU device has killed. */
#ifndef KRN_CLI_COMMANDS_CRASH_H
#define KRN_CLI_COMMANDS_CRASH_H

#include "cli/commands/call.h"

/* Comes just before the kernel runs, since the driver installs handlers of its own as it starts. */
void crash_watch(const struct call *call, const struct invocation *invocation);

#endif
