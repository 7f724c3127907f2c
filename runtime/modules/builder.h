/* The state of one `krn build`, which build.c and build_adjoints.c share. */
#ifndef KRN_RUNTIME_MODULES_BUILDER_H
#define KRN_RUNTIME_MODULES_BUILDER_H

#include "codegen/bundle/bundle.h"
#include "runtime/modules/build.h"
#include "runtime/modules/module.h"

struct builder {
    struct bundle bundle;
    krn_module *module;
    const struct call *call;
    enum build_file file;
    bool *is_used; /* by argument */
    void *held;    /* from malloc, while the arena may jump */
    LIST(struct artifact *) artifacts;
    LIST(const char *) instances;
    krn_error *spare; /* that is no failure of the whole */
    krn_error *notes;

    /* Of the kernel that is being built. */
    const char *name, *instance; /* the second may be NULL */
    struct bundle_kernel kernel;
    struct kernel_parameters parameters;
    bool is_forced;
    krn_error *refusals[2]; /* the first of a variant for a launch, on a GPU and on a CPU */
};

/* ---- build.c ---- */

/* Completes a request with the kernel that is being built, its arguments and the grid. */
struct request builder_request(struct builder *builder, struct request request);

/* The builder owns the artifact. */
const struct artifact *builder_compile(struct builder *builder, const struct request *request, krn_error **error);

/* Adds a variant, unless it repeats the last. */
void builder_keep(struct builder *builder, struct bundle_kernel *kernel, const struct artifact *artifact,
                  bool is_forced, krn_error **error);

/* ---- build_adjoints.c ---- */

/* Gives the kernel that is being built its adjoint in each of its languages, or the reason why it has none. */
void builder_add_adjoints(struct builder *builder, krn_error **error);

/* Those reasons become notes, or errors if no kernel at all has an adjoint. */
void builder_review_adjoints(struct builder *builder, krn_error **error);

#endif
