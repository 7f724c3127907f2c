/* What the runtime asks of a derivative, and what the compiler answers.
 *
 * A derivative is a kernel whose name is the source's with a suffix, so variants, tuning and the cache treat it as they
 * do any other:
 *
 *     heat'r2,3:21,3,0         reverse mode: part 2, of a launch along x and y, with flags for each argument in hex
 *     tiled'r0,3,8,8,1:1,3     the same, where the block of 8 x 8 x 1 matters
 *     heat'f:1,1,0             forward mode
 *     heat'r2,3:21,3,0'f:...   forward mode of that part, for a product with the Hessian
 *
 * It takes the source's arguments, and then these:
 *
 * 1. A *shadow* for each active argument, which holds its adjoint or its tangent. An array's has the same type and
 *    strides. That of a number, a struct or a vector is an array with a float for each of its facts.
 * 2. The facts of the source's grid, as int64 numbers.
 * 3. In reverse mode, the scratch arrays of the plan, each with one axis. */
#ifndef KRN_IR_DERIVATION_H
#define KRN_IR_DERIVATION_H

#include "support/text.h"

#define DERIVATION_MARK '\''

enum derivation_flag {
    DERIVE_ACTIVE = 1 << 0, /* it has a shadow */
    DERIVE_FRESH = 1 << 1,  /* whose elements are yet to be zeroed, which a part that assigns them all makes needless */
    DERIVE_KEPT = 1 << 2,   /* nobody reads the shadow afterwards, so it need not be cleared where the kernel stores */
    DERIVE_IDLE = 1 << 3,   /* what the kernel leaves in it has no bearing on the outputs */
    DERIVE_OVERLAPS = 1 << 4,  /* it shares memory with another argument */
    DERIVE_REPEATS = 1 << 5,   /* its own elements overlap, in another way than by a stride of 0 */
    DERIVE_FEW = 1 << 6,       /* a thread for each element would not fill the device */
    DERIVE_LONG = 1 << 7,      /* its leading axes are too long for a grid's y and z */
    DERIVE_POSITIVE = 1 << 8,  /* an integer from 1 to INT32_MAX */
    DERIVE_WIDE = 1 << 9,      /* its elements have 16 bits, and its shadow's are float32, which can sum many terms */
    DERIVE_BROADCAST = 1 << 10 /* axis 0 has a stride of 0, and the next bits say so of the other axes */
};

enum { ADJOINT_PLAN = -1, AXES_READ = 8 /* those that the kernel reads */ };

struct derivation {
    bool is_reverse;
    int part;      /* in the plan, or ADJOINT_PLAN for the plan itself, which the artifact has as its source */
    unsigned axes; /* a bit for each along which the source's launch has several threads */
    int block[3];  /* of that launch, if its threads work together. Else zeros */
    int count;     /* of flags. With -1, written as *, every argument with a float in it is active */
    unsigned *flags;
    const struct derivation *next; /* of this one's result */
};

/* Appends the suffix for one derivation. */
void derivation_write(struct text *name, const struct derivation *derivation);

/* Cuts the suffix off `*name`, which becomes NULL if nothing is left. NULL if there is no well formed one. */
const struct derivation *derivation_read(struct arena *arena, const char **name);

/* ---- The plan of an adjoint: its parts are launched in order ---- */

enum adjoint_part {
    ADJOINT_COUNT = 'c',   /* on the source's grid: measures the stacks */
    ADJOINT_THREADS = 't', /* on the source's grid: each thread runs its own work backwards */
    ADJOINT_GATHER = 'g',  /* on an automatic grid: a thread sums all that one element of a shadow receives */
    ADJOINT_CLEAR = 'z'    /* on the source's grid: zeroes the shadows of the elements that the kernel stores */
};

/* With a ADJOINT_COUNT the scratch arrays start with these. `starts` has two totals, which start at zero and become the
 * lengths of the stacks, and then two numbers for each thread. Any other has an element for each thread. */
enum { SCRATCH_STARTS, SCRATCH_FLOATS, SCRATCH_INTEGERS, SCRATCH_FOR_STACKS };

enum plan_need {
    PLAN_READS = 1 << 0,          /* the argument's elements, as they were before the launch */
    PLAN_REWRITES = 1 << 1,       /* and each part on the source's grid changes them, so it needs a copy */
    PLAN_USES_SHADOW = 1 << 2,    /* else any array of the right layout will do */
    PLAN_WRITES_SHADOW = 1 << 3,  /* else it only reads it */
    PLAN_ASSIGNS_SHADOW = 1 << 4, /* which is fresh, and then needs no zeroing */
    PLAN_STEERS = 1 << 5 /* its value, or an element of it, decides which elements of any array the kernel stores */
};

/* Its text is a digit for the axes, and then the three lists, each after a space and with a character for each item. */
struct adjoint_plan {
    unsigned axes;
    int part_count, scratch_count, argument_count;
    const char *parts, *scratch_types, *needs;
};

/* It stands for 0 in the last two lists. No argument has every need, so the text stays ASCII. */
enum { PLAN_LETTER = 'A' };

/* The name of a part, or of the plan, in which every float is active. The source's may be NULL. Such a name is compiled
 * for the source's own grid and arguments, and the rest are made up. */
const char *derivation_of_all(struct arena *arena, const char *source, unsigned axes, int part);

/* It borrows from the text. False if that is no plan. */
bool adjoint_plan_read(const char *text, struct adjoint_plan *plan);

#endif
