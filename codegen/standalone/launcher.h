/* What the files of this folder share: a unit's kernels, and the launchers that are written for them. */
#ifndef KRN_CODEGEN_STANDALONE_LAUNCHER_H
#define KRN_CODEGEN_STANDALONE_LAUNCHER_H

#include "codegen/print/parts.h"
#include "codegen/standalone/merge.h"
#include "codegen/standalone/unit.h"

/* One compilation of a kernel. */
struct version {
    struct artifact *artifact;
    struct kernel_parts parts;
    const char *name;       /* in the unit */
    const char *nvcc_name;  /* likewise, or NULL */
    struct const_map names; /* that its definitions have there */
};

/* A launcher runs the first of the versions whose requirements hold. */
struct unit_kernel {
    struct version *versions[2];
    int version_count;
    const struct version *exported; /* shows what the source itself asks of a launch. It need not be among those */
};

struct unit_adjoint {
    const struct version *source; /* which is not among the unit's kernels */
    struct adjoint_plan plan;
    int first_part; /* among those kernels */
};

struct unit {
    struct arena *arena;
    const struct unit_order *order;
    bool is_cuda;
    const char *file, *prefix;
    LIST(struct unit_kernel) kernels;
    const char *device_code;
    LIST(struct unit_adjoint) adjoints;

    struct merger structs; /* that launchers take by value */
    struct text prototypes;
    struct merger host;    /* the launchers' tables */
    struct text launchers; /* which use those */
    int most_axes;         /* of an array's description */
    LIST(const char *) table_buffers;
};

/* An integer or a float that a launcher has at hand, as C. */
struct term {
    const char *text;
    bool is_known; /* while the launcher is written, and then `value` is it */
    int64_t value;
    krn_type type;
};

struct launcher {
    struct unit *unit;
    struct arena *arena;
    const struct unit_kernel *kernel;
    struct printer scope;          /* for its names alone */
    LIST(const char *) parameters; /* as declared */
    struct text comment, body;
    int depth;

    struct term *facts;
    const char **arrays, **pointer_types; /* by argument: an array's name, and on CUDA its type */
    LIST(const char *) views;             /* the initialiser of a krn_view for each array */
    bool takes_size, takes_block, takes_shared, reports_faults;
};

/* The physical launch of one version. */
struct launch_terms {
    struct term blocks[3], block[3], shared_bytes;
};

/* ---- parameters.c ---- */

struct term term_number(struct arena *arena, int64_t value);

/* As an int64, which needs no brackets in a product. */
const char *term_wide(struct arena *arena, struct term term);

/* The type of a number, or of an element, on the host. */
const char *host_type(krn_type type);

/* Declares the launcher's parameters for the kernel's arguments, and fills in their facts. */
void parameters_add_arguments(struct launcher *launcher);

/* ---- conditions.c ---- */

struct conditions {
    bool is_negated; /* each item says that a condition fails */
    bool never_hold;
    LIST(const char *) items;
};

/* `sign` is "==", "<=" or ">=". */
void conditions_compare(struct launcher *launcher, struct conditions *conditions, struct term left, const char *sign,
                        struct term right);
void conditions_add_call(struct launcher *launcher, struct conditions *conditions, const char *call);
void conditions_add_whole(struct launcher *launcher, struct conditions *conditions, int axis);

/* What must hold for the version to be right. */
void conditions_add_version(struct launcher *launcher, struct conditions *conditions, const struct version *version);

struct term term_of_formula(struct launcher *launcher, struct formula formula);

/* ---- launcher.c ---- */

void launcher_write(struct unit *unit, const struct unit_kernel *kernel);

/* Adds a line to the body. */
void launcher_line(struct launcher *launcher, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for a list between two texts, which takes more lines where it is long. */
void launcher_list(struct launcher *launcher, const char *before, int count, const char *const *items,
                   const char *separator, const char *after);

/* These define a table on first use, and return its name. */
const char *launcher_table(struct launcher *launcher, const struct version *version, int parameter);
const char *launcher_messages(struct launcher *launcher, const struct version *version);

/* ---- cuda.c, opencl.c ---- */

/* Each adds statements that launch the version and return. */
void cuda_write_launch(struct launcher *launcher, const struct version *version, const struct launch_terms *launch);
void opencl_write_launch(struct launcher *launcher, const struct version *version, const struct launch_terms *launch);

/* Each puts the file together, once the launchers are written. */
void cuda_write_file(const struct unit *unit, struct text *out);
void opencl_write_file(const struct unit *unit, struct text *out);

/* A type that the kernel declares, as the host's code must spell it. */
const char *cuda_host_spelling(struct arena *arena, const struct version *version, const char *type);

/* ---- declarations.c ---- */

/* A type under a guard, so that two files which have the same one can be included together. */
void declarations_write_type(struct text *out, const char *name, const char *definition);

/* Writes what a caller needs, and opens the part that KRN_DECLARATIONS_ONLY leaves out. `includes` and `own` are the
 * target's. */
void declarations_write(const struct unit *unit, const char *includes, const char *own, struct text *out);

/* Closes that part. */
void declarations_end_file(struct text *out);

/* ---- guide.c ---- */

/* The comment that says how to launch the unit's adjoints, once their parts have their names. It has no blank line. */
void guide_write(const struct unit *unit, struct text *out);

/* ---- support.c ---- */

/* Adds those of the launchers' helpers that `code` uses. */
void support_write(const struct unit *unit, const char *code, struct text *out);

#endif
