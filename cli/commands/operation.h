/* krn run on a scalar function: elementwise, or as a reduction. */
#ifndef KRN_CLI_COMMANDS_OPERATION_H
#define KRN_CLI_COMMANDS_OPERATION_H

#include "cli/commands/call.h"

/* The function that the command line asks for, or NULL where it asks for a kernel. */
const char *operation_function(const struct call *call, const struct invocation *invocation);

/* Moves the operand named "result" last, or adds one there that the operation will make. */
void operation_prepare(struct call *call);

/* Queues the operation, and reports any failure. */
bool operation_start(struct call *call, const struct invocation *invocation, const char *function);

#endif
