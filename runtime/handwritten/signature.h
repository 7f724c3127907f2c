/* The parameters of a hand-written kernel, as the vendor's compiler saw them. */
#ifndef KRN_RUNTIME_HANDWRITTEN_SIGNATURE_H
#define KRN_RUNTIME_HANDWRITTEN_SIGNATURE_H

#include "codegen/artifact.h"

struct declaration {
    enum parameter_kind kind; /* a value, an array, or shared memory */
    const char *name;         /* NULL if it has none */
    const char *spelling;     /* of the type that it has or points to, as the file wrote it */
    krn_type type;            /* of that, or of its lanes; TYPE_NONE for void, a struct, or what is not known */
    bool is_vector;
    bool is_character; /* plain char, which programs use for bytes of either sign */
    bool is_const;     /* what it points to */
};

struct signature {
    bool is_known;
    int count;
    struct declaration *parameters;
};

/* Fills the type in from a name that CUDA C or OpenCL C builds in, such as "uint" or "float4". False for any other. */
bool signature_knows_type(struct declaration *declaration, const char *name);

#endif
