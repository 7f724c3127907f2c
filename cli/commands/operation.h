/* krn run on whole arrays: the array operations of krn.h. */
#ifndef KRN_CLI_COMMANDS_OPERATION_H
#define KRN_CLI_COMMANDS_OPERATION_H

#include "cli/commands/call.h"

/* The operands that an operation knows by name. Its other operands are its inputs, and may have any names. */
enum role {
    ROLE_RESULT,
    ROLE_SORTED_KEYS,
    ROLE_SORTED_VALUES,
    ROLE_COUNT,
    ROLE_KEYS,
    ROLE_MASK,
    ROLE_INDICES,
    ROLE_SOURCE,
    ROLE_NONE
};

struct operation {
    enum operation_kind kind;
    const char *function;
    struct value *roles[ROLE_NONE]; /* among the call's values; NULL for one that is not used */
    struct value *first_input;
    krn_arg *inputs;
    size_t input_count;
    struct value initial;
};

/* Finds what the command line asks for. The kind is OPERATION_NONE where that is a kernel. */
void operation_choose(struct operation *operation, const struct call *call, const struct invocation *invocation);

/* Sorts the operands into inputs and roles, and adds those that the operation will make. Reports any failure. */
bool operation_prepare(struct operation *operation, struct call *call, const struct invocation *invocation);

/* Queues the operation, once the call is uploaded, and reports any failure. It may be started again. */
bool operation_start(struct operation *operation, const struct call *call, const struct invocation *invocation);

bool operation_writes(const struct operation *operation, const struct value *value);

void operation_free(struct operation *operation);

#endif
