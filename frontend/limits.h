/* The compiler's limits, which docs/limits.md states. They bound its time, memory and stack for any text. */
#ifndef KRN_FRONTEND_LIMITS_H
#define KRN_FRONTEND_LIMITS_H

enum {
    LIMIT_FILE_BYTES = 16 << 20,
    LIMIT_NAME_BYTES = 512,
    LIMIT_JOB_BYTES = 192 << 20, /* of one compilation's arena */

    /* Passes recurse, so these bound the stack. */
    LIMIT_NESTING = 400,          /* of a function's syntax, and of constants and imports that need each other */
    LIMIT_EXPANDED_NESTING = 800, /* with helpers inlined */
    LIMIT_CALL_DEPTH = 64,
    LIMIT_RECURSION = 16,        /* calls of one function that are inlined in each other. Beyond that it gets a stack */
    LIMIT_STACK = 128,           /* calls of one function on that stack */
    LIMIT_EMITTED_NESTING = 250, /* of brackets, since Clang stops at 256 */

    /* Most work takes memory, and so ends at the arena's limit. Work that takes none is counted in steps. */
    LIMIT_STEPS = 20 * 1000 * 1000,
    STEPS_FOR_A_NODE = 16,
    STEPS_FOR_A_LIBRARY_NAME = 400,
};

#define TOO_LARGE_HINT \
    "a helper grows with each call, and a loop over a tuple with each item; pass large tables as arrays"

#endif
