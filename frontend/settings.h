/* What the caller says about a file, apart from its text. */
#ifndef KRN_FRONTEND_SETTINGS_H
#define KRN_FRONTEND_SETTINGS_H

#include "support/text.h"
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

static inline size_t binding_bytes(const struct outside_binding *binding)
{
    size_t bytes = binding->record ? binding->record->size : krn_type_size(binding->type);
    for (int axis = 0; axis < binding->rank; axis++)
        bytes *= (size_t)binding->shape[axis];
    return bytes;
}

struct forced_schedule {
    const char *kernel; /* NULL for all */
    const char *text;
};

struct settings {
    bool unoptimized, checked, float32, explain, lineinfo;
    enum remap_mode remap;
    const char *dump_after; /* NULL, or the pass or step after which the IR is wanted */
    int folder_count, binding_count, schedule_count;
    const struct forced_schedule *schedules;
    const char *const *folders;
    const struct outside_binding *bindings; /* the last for a name counts */
};

/* The last that names the kernel, else the last for all kernels, else NULL. */
static inline const char *settings_schedule(const struct settings *settings, const char *kernel)
{
    const char *for_all = NULL;
    for (int i = settings->schedule_count - 1; i >= 0; i--) {
        const struct forced_schedule *each = &settings->schedules[i];
        if (each->kernel && text_equal(each->kernel, kernel))
            return each->text;
        for_all = for_all || each->kernel ? for_all : each->text;
    }
    return for_all;
}

#endif
