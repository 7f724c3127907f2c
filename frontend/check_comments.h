/* Comments that give a kernel's types to `krn check` and to an editor:
 *
 *     # krn: check a=float32[:] scale=float32 op=square
 */
#ifndef KRN_FRONTEND_CHECK_COMMENTS_H
#define KRN_FRONTEND_CHECK_COMMENTS_H

#include "frontend/frontend.h"

struct check_argument {
    const char *name, *text;
    bool is_type; /* else the text is an expression */
    struct position position;
};

struct check_comment {
    struct position position;
    const char *text; /* after the word "check" */
    LIST(struct check_argument) arguments;
};

struct check_comments {
    LIST(struct check_comment) list;
};

struct check_comments check_comments_of_file(struct arena *arena, const struct tokens *tokens);

/* Those above the kernel, among its decorators and in its body. */
struct check_comments check_comments_of_kernel(struct arena *arena, const struct found_kernel *kernel);

/* Fills in the arguments. False after an error, which it reports at the comment. */
bool check_comment_read(struct frontend *frontend, struct check_comment *comment);

#endif
