/* A grid and arguments, checked and put in the compiler's terms. */
#ifndef KRN_RUNTIME_LAUNCHES_CALL_H
#define KRN_RUNTIME_LAUNCHES_CALL_H

#include "runtime/arrays/array.h"

/* An argument that is an array. */
struct operand {
    int argument, fact;
    struct memory *memory;  /* NULL for a krn_host argument */
    const char *protection; /* why it may not be written, or NULL */
    union buffer buffer;    /* where call_place put it */
    bool on_host;
    char *host; /* the first element, if it is on the host */
    struct layout layout;
    int64_t offset;      /* of the first element in its buffer, in bytes */
    struct stage *stage; /* where a host array is copied to */
};

struct call {
    const krn_arg *args; /* borrowed, as the descriptions are: valid only while the caller's function runs */
    const char *driver;  /* of an array operation */
    int count, operand_count;
    struct argument *arguments;
    struct operand *operands;
    int64_t *facts;
};

/* Fills all but the facts that say where arrays lie. */
krn_status call_describe(struct call *call, struct arena *arena, const krn_grid *grid, const krn_arg *args,
                         size_t count, krn_error **error);

/* Fills those for one array. */
void call_place(struct call *call, struct operand *operand, enum language language, union buffer buffer);

/* Checks that integers fit their types, and, if there is a device to run on, that it can use each argument. */
krn_status call_check_values(const struct call *call, const krn_device *device, krn_module *module, const char *kernel,
                             krn_error **error);

/* Reports "argument NAME PROBLEM". Only the compiler knows which parameter an argument is for, so this may compile. */
krn_status call_blame(const struct call *call, int index, krn_module *module, const char *kernel, const char *problem,
                      krn_error **error);

struct request call_request(const struct call *call, const char *kernel, const struct target *target,
                            enum purpose purpose);

/* Completes the facts, and lays out the launch of an artifact that was compiled for them. */
krn_status call_lay_out(const struct call *call, const struct artifact *artifact, struct geometry *geometry,
                        krn_error **error);

#endif
