/* With which types a kernel is checked when the caller gives none. */
#ifndef KRN_CODEGEN_CHECK_PLAN_H
#define KRN_CODEGEN_CHECK_PLAN_H

#include "frontend/check_comments.h"

/* Reads a comment's arguments, and holds them against the kernel's parameters. False after an error. */
bool check_comment_suits(struct frontend *frontend, const struct found_kernel *kernel, struct check_comment *comment);

/* In check_annotations.c. Reports each parameter's annotation that cannot be worked out. False after an error. */
bool check_annotations(struct frontend *frontend, const struct function_object *function);

/* A kernel has a list of declared types for each of Numba's signatures, and otherwise one. */
int declaration_count(const struct found_kernel *kernel);

/* The kernel as if it had only that list. */
const struct found_kernel *kernel_as_declared(struct arena *arena, const struct found_kernel *kernel, int index);

/* The note for a kernel whose parameters do not all have types. */
struct report_item explain_untyped(struct frontend *frontend, const struct found_kernel *kernel);

#endif
