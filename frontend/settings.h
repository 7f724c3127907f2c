/* What the caller says about a file, apart from its text. */
#ifndef KRN_FRONTEND_SETTINGS_H
#define KRN_FRONTEND_SETTINGS_H

#include "support/type.h"

enum remap_mode { REMAP_AUTO, REMAP_ALWAYS, REMAP_NEVER };

/* A value for a name, from krn_options_bind. */
struct outside_binding {
    const char *name;
    const char *expression; /* Python text; if NULL, the value is the data below */
    krn_type type;
    bool is_array;
    bool untyped; /* a Python float or complex number */
    const struct record *record;
    int rank;
    int64_t shape[KRN_MAX_RANK];
    const void *data; /* one number of `type`, or the elements in C order */
};

struct settings {
    bool unoptimized, checked, float32, explain;
    enum remap_mode remap;
    int folder_count, binding_count;
    const char *const *folders;
    const struct outside_binding *bindings; /* the last for a name counts */
};

#endif
