/* A printed kernel in parts, for a file that holds several, and what a launcher must know beyond the artifact. */
#ifndef KRN_CODEGEN_PRINT_PARTS_H
#define KRN_CODEGEN_PRINT_PARTS_H

#include "codegen/print/printer.h"

struct parameter_parts {
    const char *name;
    const char *type;    /* as declared, with no `restrict`: "int" or "const float *" */
    krn_type table_type; /* of a PARAMETER_DATA */
};

struct argument_parts {
    const char *description;
    bool is_stated[KRN_MAX_RANK]; /* the extent is part of the type */
    bool has_vectors;             /* whose components are the last axis */
};

struct constant_table {
    const void *data;
    size_t size;
};

struct kernel_parts {
    const struct kernel_parts *earlier; /* the kernel before it in the file; the only member that the caller sets */
    struct arena *arena;                /* the artifact's, which holds all the rest */

    /* The artifact's source is these four, in this order. */
    const char *banner, *pragmas, *definitions, *entry;
    const char *nvcc_name; /* the entry's other name, or NULL */

    struct parameter_parts *parameters;
    struct argument_parts *arguments;
    const int64_t *facts;     /* that it was compiled for */
    const char *size_rule[3]; /* as Python, if it has one */
    bool uses_axis[3];
    bool sees_block; /* its results may depend on the block's shape */
    bool has_dynamic_shared;

    LIST(struct constant_table) tables; /* in constant memory, and in no earlier kernel */
    size_t table_bytes;                 /* of those */
};

/* Whether the file has room for the table in constant memory. `parts` may be NULL. */
bool parts_admit_table(struct kernel_parts *parts, const struct memory *table);

void parts_describe(struct kernel_parts *parts, const struct printer *printer, const struct signature *signature);

#endif
