/* The accesses to arrays of structs, vectors and complex numbers. */
#ifndef KRN_IR_PASSES_ELEMENTS_H
#define KRN_IR_PASSES_ELEMENTS_H

#include "ir/compound.h"

struct access_form {
    const struct memory *memory;
    struct expr *offset;
    krn_type type;
    bool is_special; /* a helper makes it from the array's pointer, as for a mask or a narrow atomic */
};

typedef void access_visitor(const struct access_form *access, void *state);

void visit_compound_accesses(const struct kernel *kernel, access_visitor *visit, void *state);

/* Whether it can be printed as a member of an element, or as a wide access that starts at one. */
bool access_names_member(const struct access_form *access, const struct location *location);

bool kernel_has_compound_arrays(const struct kernel *kernel);

void name_elements(struct kernel *kernel);

#endif
