/* Several kernels as one translation unit, with or without launchers. */
#ifndef KRN_CODEGEN_STANDALONE_UNIT_H
#define KRN_CODEGEN_STANDALONE_UNIT_H

#include "codegen/compiler.h"

struct unit_order {
    /* With no kernel it is for all of them. Each takes those of the arguments that it has a parameter for. */
    struct request request;
    bool is_standalone;
    bool wants_adjoints; /* in place of the kernels, under one comment that says how to launch them */
    const char *prefix;  /* of the names that serve the whole file; NULL for the file's own name */
};

/* Of the result, only the source and what a vendor's compiler is told stand for the whole unit. */
struct artifact *unit_compile(struct program *program, const struct unit_order *order, krn_error **error);

#endif
