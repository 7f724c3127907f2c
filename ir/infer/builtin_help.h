/* The builtins, as an editor lists and explains them. */
#ifndef KRN_IR_INFER_BUILTIN_HELP_H
#define KRN_IR_INFER_BUILTIN_HELP_H

#include "support/text.h"

struct builtin_help {
    const char *text; /* NULL if there is no such builtin */
    bool is_callable, is_library;
    LIST(const char *) parameters; /* as Python spells them */
};

/* A method or an attribute of a value has a path such as method.shape, or for a list method.list.pop. */
struct builtin_help builtin_help(struct arena *arena, const char *path);

/* Calls `visit` with each name that may follow a library's path and a dot. A name may come twice, and one of a type or
 * a constant need not be in this library: the front end decides that. */
void builtin_each_name(struct arena *arena, const char *library, void (*visit)(void *state, const char *name),
                       void *state);

/* The sentence for a name in a library, whose path ends in a dot. NULL if there is none. */
const char *builtin_sentence(const char *library, const char *name);

#endif
