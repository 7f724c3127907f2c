/* The arguments of a function that is applied to each element, and the text that applies it. Any of these may leave
 * through the arena's escape. */
#ifndef KRN_RUNTIME_OPERATIONS_INPUTS_H
#define KRN_RUNTIME_OPERATIONS_INPUTS_H

#include "runtime/operations/operation.h"
#include "support/text.h"

enum {
    MOST_INPUTS = 32,
    LEADING = 2 /* the kernel's arguments before the inputs: the function and the output */
};

struct input {
    const char *name, *what;
    krn_array view;  /* with no memory for a number */
    krn_array *held; /* a copy, or the array of a krn_host argument */
    bool is_output;
};

struct operation {
    struct arena arena;
    krn_device *device;
    krn_module *module;
    const char *function;
    int count;
    struct input inputs[MOST_INPUTS];
    krn_arg args[LEADING + MOST_INPUTS];
    krn_array out, *made;
};

krn_status inputs_take(struct operation *operation, int index, const krn_arg *arg, krn_error **error);

/* The shape that the inputs broadcast to, if they do. */
struct layout inputs_common_shape(const struct operation *operation);

bool inputs_broadcast(struct operation *operation, const struct layout *shape, krn_error **error);

void inputs_write_head(struct text *text, const struct operation *operation, const char *kernel);

/* Drops the axes along which the view repeats, and subscripts the rest with i0, i1 and so on. */
void inputs_write_element(struct text *text, struct layout *layout);

/* Writes function(a0[...], a1[...], ...). */
void inputs_write_call(struct text *text, struct operation *operation);

struct launch_order inputs_order(struct operation *operation, const struct text *text, const char *kernel,
                                 krn_grid grid);

/* TYPE_NONE after an error. */
krn_type inputs_result_type(struct operation *operation, krn_error **error);

#endif
