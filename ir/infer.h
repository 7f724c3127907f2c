/* Inference: from a kernel's syntax and its arguments' types to typed IR. */
#ifndef KRN_IR_INFER_H
#define KRN_IR_INFER_H

#include "frontend/frontend.h"
#include "ir/ir.h"

/* Fills in a kernel that has its arena, report, request and settings. False after an error. */
bool infer_kernel(struct kernel *kernel, struct frontend *frontend, const struct found_kernel *found);

/* Checks syntax and names, without types, in a kernel and all that it reaches. */
void resolve_kernel(struct frontend *frontend, const struct function_object *function);

/* Whether each parameter has a declared type or a default. */
bool infer_is_fully_typed(struct frontend *frontend, const struct function_object *function);

/* Whether a library's dotted name means something in a kernel, or leads to something that does. */
bool builtin_exists(const char *path);

/* A row of the math table, by its name in Python. */
const struct math_function *builtin_math(const char *name);

#endif
