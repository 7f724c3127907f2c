/* With which types a kernel is checked when the caller gives none. */
#ifndef KRN_CODEGEN_CHECK_PLAN_H
#define KRN_CODEGEN_CHECK_PLAN_H

#include "frontend/check_comments.h"

/* Reads a comment's arguments, and holds them against the kernel's parameters. False after an error. */
bool check_comment_suits(struct frontend *frontend, const struct found_kernel *kernel, struct check_comment *comment);

/* The note for a kernel whose parameters do not all have types. */
struct report_item explain_untyped(struct frontend *frontend, const struct found_kernel *kernel);

#endif
