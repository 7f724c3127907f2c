/* The command line, parsed. Its strings are those of argv. */
#ifndef KRN_CLI_INVOCATION_H
#define KRN_CLI_INVOCATION_H

#include "cli/report.h"

enum command {
    COMMAND_RUN,
    COMMAND_TUNE,
    COMMAND_EMIT,
    COMMAND_CHECK,
    COMMAND_BUILD,
    COMMAND_DEVICES,
    COMMAND_LSP,
    COMMAND_NONE
};

/* What `krn run` does with whole arrays in place of launching a kernel. */
enum operation_kind {
    OPERATION_ELEMENTWISE,
    OPERATION_REDUCE,
    OPERATION_SCAN,
    OPERATION_SCAN_EXCLUSIVE,
    OPERATION_ARGMIN,
    OPERATION_ARGMAX,
    OPERATION_SORT,
    OPERATION_ARGSORT,
    OPERATION_SORT_BY_KEY,
    OPERATION_SELECT,
    OPERATION_NONZERO,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    OPERATION_NONE
};

/* Such as "--sort". */
const char *operation_flag(enum operation_kind kind);

/* One that takes none takes no FILE either. */
bool operation_takes_function(enum operation_kind kind);

struct strings {
    const char **items;
    size_t count;
};

/* `--as NAME`, which owns the arguments from this index to the next instance's. Those before the first are of all. */
struct instance {
    const char *name;
    size_t first_argument;
};

struct invocation {
    enum command command;
    const char *file, *kernel;
    struct strings files;                      /* `krn check` takes several, of which `file` is the first */
    struct strings arguments, bindings, saves; /* each is NAME=TEXT */
    struct strings folders, architectures, schedules;
    struct strings words_for_build; /* that would give `krn build` the same kernel, arguments and launch */
    struct instance *instances;
    size_t instance_count;
    const char *device, *target, *checked, *remap, *tune, *after, *output, *map;
    char *initial; /* as the operand initial=NUMBER, which the invocation owns */
    enum operation_kind operation;
    int axis;
    krn_grid grid;
    bool has_launch; /* a flag described one */
    bool is_file_left_out;
    bool unoptimized, float32, lineinfo, explain, standalone, gradient, time, json, help, version;
};

/* Reports what is wrong with the command line, if anything. The invocation is to be freed either way. */
bool invocation_parse(struct invocation *invocation, int count, char **words);

void invocation_free(struct invocation *invocation);

/* Prints a command's help, or with COMMAND_NONE the overview. */
void print_help(enum command command);

enum exit_status run_command(const struct invocation *invocation);
enum exit_status tune_command(const struct invocation *invocation);
enum exit_status emit_command(const struct invocation *invocation);
enum exit_status check_command(const struct invocation *invocation);
enum exit_status check_gradient_command(const struct invocation *invocation);
enum exit_status build_command(const struct invocation *invocation);
enum exit_status devices_command(const struct invocation *invocation);
enum exit_status lsp_command(const struct invocation *invocation);

#endif
