/* Kernels that were compiled ahead of time, and the bytes that `krn build` stores them as. docs/building.md has the
 * format. Users keep those bytes, so every version that was released must go on being read. */
#ifndef KRN_CODEGEN_BUNDLE_BUNDLE_H
#define KRN_CODEGEN_BUNDLE_BUNDLE_H

#include "codegen/bundle/reach.h"
#include "codegen/compiler.h"
#include "support/text.h"

enum { BUNDLE_VERSION = 2 };

struct bundle_image {
    int architecture;
    size_t size;
    const void *data;
};

struct bundle_variant {
    struct artifact artifact; /* of its target, only the language and is_cpu count */
    LIST(struct bundle_image) images;
};

/* What `krn build --gradient` stores of a kernel for one language: a plan and its parts, or else why there is none. */
struct bundle_adjoint {
    const char *plan;
    LIST(struct bundle_kernel) parts;
    struct diagnostic refusal; /* its message is NULL if none was asked for, or there is one */
};

/* A kernel's variants all take the same arguments. The first that fits a launch is used. One that is built for several
 * instances, or lists of types, is stored for each under a name such as "saxpy[f32]". */
struct bundle_kernel {
    struct kernel_entry entry;
    LIST(struct bundle_variant) variants;
    struct reach reach;
    struct bundle_adjoint adjoints[2]; /* by language */
    int *structs; /* while it is built: for each argument that has a record, that one's place among the bundle's */
};

/* A struct that the header declares. */
struct bundle_struct {
    const char *name;
    const struct record *record;
    int *inner; /* for each field that is a record, the place of its struct, which is an earlier one */
};

struct bundle {
    struct arena arena;
    LIST(struct bundle_kernel) kernels;
    LIST(struct kernel_entry) entries;  /* the same kernels', once it has been read */
    LIST(struct bundle_struct) structs; /* while it is built */
};

/* ---- bundle_format.c ---- */

void bundle_write(struct bundle *bundle, struct text *bytes);

/* The bundle borrows from the data. */
struct bundle *bundle_read(const void *data, size_t size, krn_error **error);

/* A variant in the disk cache, which holds its artifact in the latest format. */
struct stored_variant {
    struct artifact artifact;
    bool has_won;        /* in tuning */
    uint64_t size_class; /* for which it has */
};

struct stored_variants {
    LIST(struct stored_variant) list;
};

/* These jump to the arena's escape if the data is damaged. Writing stores each value back, so no other thread may be
 * reading the artifacts. Those that are read borrow from the data. */
void stored_variants_write(struct stored_variants *variants, struct text *bytes);
struct stored_variants stored_variants_read(struct arena *arena, const void *data, size_t size);

/* ---- instances.c ---- */

/* The kernel that the request names. A bare name stands for the instance that takes the arguments. */
const struct bundle_kernel *bundle_find_kernel(const struct bundle *bundle, const struct request *request,
                                               krn_error **error);

/* Whether a launch gives this number the built one's type. It never drops a fraction or an imaginary part. */
bool bundle_converts(const struct argument *given, const struct argument *built);

/* For arguments that have been converted. Only the first `named` must have their parameters' names, if they have any.
 */
krn_status bundle_check_arguments(const struct artifact *built, const struct request *request, int named,
                                  krn_error **error);

/* ---- adjoints.c ---- */

/* What a derivative's name stands for. */
struct bundle_derivative {
    const struct bundle_kernel *source; /* NULL after an error */
    const struct bundle_kernel *part;   /* NULL for the plan */
    const char *plan;
};

struct bundle_derivative bundle_find_derivative(const struct bundle *bundle, const struct request *request,
                                                krn_error **error);

/* Adds why each kernel that was refused an adjoint has none. */
void bundle_list_refusals(const struct bundle *bundle, struct arena *arena, bool as_notes, krn_error **list);

/* ---- bundle.c ---- */

/* The artifact borrows from the bundle. */
struct artifact *bundle_artifact(const struct bundle *bundle, const struct request *request, krn_error **error);

/* Refuses a launch of such an artifact that is certain to leave this argument: see reach_check. */
krn_status bundle_check_reach(const struct artifact *artifact, int argument, const int64_t *facts, krn_error **error);

void bundle_free(struct bundle *bundle);

/* ---- survey.c ---- */

/* Fills in the kernel's reach and structs, and adds those and the file's other structs to the bundle. The request is
 * that of the kernel's general variant on CUDA. `error` must not be NULL. */
void bundle_survey(struct bundle *bundle, struct bundle_kernel *kernel, struct program *program,
                   const struct request *request, krn_error **error);

/* ---- wrapper.c: the two files of `krn build`. A grid of automatic kind leaves the size to the kernel or the caller
 * ---- */

void wrapper_write_header(struct text *text, const struct bundle *bundle, const char *prefix, const krn_grid *grid);
void wrapper_write_source(struct text *text, struct bundle *bundle, const char *prefix, const krn_grid *grid);

#endif
