/* How far a launch reaches into its arrays, as a small program that is stored with a built kernel.
 *
 *     i = grid(1)                 i = CHOICE(threads along x)
 *     if i < n:           =>      x is read at i, if LESS(i, n)
 *         y[i] = x[i]             y is written at i, if LESS(i, n)
 *
 * The program holds the kernel's integer arithmetic and its conditions, as steps over the launch's facts. A *choice*
 * picks one thread, or one trip of a loop. Whatever rests on an array's contents or on a float is *unknown*, and so
 * is a result that overflows. Where the condition of an access is known to be true, the chosen thread does make that
 * access. So a launch is refused only for such a *witness*, and a search that misses one costs only a refusal. */
#ifndef KRN_CODEGEN_BUNDLE_REACH_H
#define KRN_CODEGEN_BUNDLE_REACH_H

#include "codegen/artifact.h"

/* The stored bytes hold these values, so none may be renumbered. */
enum reach_kind {
    REACH_UNKNOWN = 0,
    REACH_NUMBER = 1,
    REACH_FACT = 2,   /* that `number` names */
    REACH_CHOICE = 3, /* count, grain: any value from 0 to below the count. Those a grain apart tend to act alike */
    REACH_SELECT = 4, /* condition, one, other. It is known if the two are the same, whatever the condition */
    REACH_ADD = 5,
    REACH_SUBTRACT = 6,
    REACH_MULTIPLY = 7,
    REACH_FLOOR_DIVIDE = 8, /* as in Python, and unknown for a zero divisor */
    REACH_MODULO = 9,       /* likewise */
    REACH_BIT_AND = 10,
    REACH_BIT_OR = 11,
    REACH_BIT_XOR = 12,
    REACH_LESS = 13,
    REACH_EQUAL = 14
};

enum { REACH_MOST_STEPS = 1024, REACH_MOST_ACCESSES = 256 };

struct reach_step {
    enum reach_kind kind;
    krn_type type;   /* a value that it cannot hold is unknown */
    int operands[3]; /* earlier steps; those that are not used are 0 */
    int64_t number;
};

struct reach_access {
    int fact;              /* the first of its array */
    int condition, offset; /* steps */
    int unit, bytes;       /* the bytes that the offset counts in, and those that are accessed */
    bool writes;
    struct place place;
};

/* Zeroed, it proves nothing. Else its first step is REACH_UNKNOWN. */
struct reach {
    LIST(struct reach_step) steps;
    LIST(struct reach_access) accesses;
};

/* ---- reach_find.c ---- */

struct kernel;

/* For a kernel that is not yet specialised or scheduled, with its usage counted. The result lies in `arena`. */
struct reach reach_find(struct kernel *kernel, struct arena *arena);

/* ---- reach_check.c ---- */

/* Fails if it finds a witness that leaves the argument, an array in C order with no gaps. The facts are completed. */
krn_status reach_check(const struct reach *reach, const struct artifact *artifact, int argument, const int64_t *facts,
                       krn_error **error);

#endif
