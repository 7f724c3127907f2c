/* Settings that own what they point to. */
#ifndef KRN_RUNTIME_MODULES_OPTIONS_H
#define KRN_RUNTIME_MODULES_OPTIONS_H

#include "codegen/compiler.h"
#include "runtime/backend.h"

enum tune_mode { TUNE_UNSET, TUNE_IN_BACKGROUND, TUNE_NEVER, TUNE_NOW };

/* CHECK_THREADS finds what one thread does wrong. CHECK_RACES adds what threads do wrong together. */
enum check_mode { CHECK_UNSET, CHECK_NOTHING, CHECK_THREADS, CHECK_RACES };

/* Zeroed, it holds the defaults. */
struct krn_options {
    struct arena arena;
    struct settings settings; /* its lists are the three below */
    struct device_settings device;
    enum tune_mode tune;
    enum check_mode checks;
    bool has_float32, has_lineinfo, has_remap; /* so the environment does not decide those settings */
    bool is_standalone, wants_adjoints;
    char prefix[64];
    int architecture_count, architectures[16];
    LIST(const char *) folders;
    LIST(struct outside_binding) bindings;
    LIST(struct forced_schedule) schedules;
};

/* `copy` must be zeroed. The caller frees its arena, even after a failure. */
krn_status options_copy(krn_options *copy, const krn_options *options, krn_error **error);

/* For a module's options: takes from the environment what they leave open, and refuses those that conflict. */
krn_status options_complete(krn_options *options, krn_error **error);

/* Takes from the environment what the options, which may be NULL, leave open. */
krn_status options_for_device(const krn_options *options, struct device_settings *settings, krn_error **error);

#endif
