/* What the writers of the C file and the header of `krn build` share. */
#ifndef KRN_CODEGEN_BUNDLE_WRAPPER_H
#define KRN_CODEGEN_BUNDLE_WRAPPER_H

#include "codegen/bundle/bundle.h"
#include "codegen/print/printer.h"

/* A kernel's functions: on host memory, on a stream, and for a launch to be started later. */
enum wrapper_form { FORM_HOST, FORM_SUBMIT, FORM_PREPARE };

enum { FORM_COUNT = FORM_PREPARE + 1 };

struct kernel_names {
    const char *functions[FORM_COUNT];
};

struct struct_names {
    const char *type, *record; /* the typedef, and the function that gives its krn_record */
    const char *tag;           /* from wrapper_declare_structs, as is the alignment */
    size_t alignment;
};

struct wrapper {
    struct text *out;
    struct arena *arena;
    const struct bundle *bundle;
    const char *prefix;
    const krn_grid *grid;
    struct printer names; /* only to find names that C allows */
    struct map declared;  /* the set of the names at file scope */
    struct kernel_names *kernels;
    struct struct_names *structs;
};

/* ---- wrapper_structs.c ---- */

/* For an element in memory. A complex one is two of these. */
const char *wrapper_c_type(krn_type type);

/* Such as KRN_FLOAT32. */
const char *wrapper_constant(struct arena *arena, krn_type type);

/* Any text as a C name with no underscore at either end. */
const char *wrapper_spell(struct arena *arena, const char *text);

void wrapper_declare_structs(struct wrapper *wrapper);
void wrapper_define_records(struct wrapper *wrapper);

#endif
