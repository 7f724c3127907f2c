/* Makes a kernel one that stops at some of its barriers, the sites, and goes on from there when it is run again.
 * Between runs a thread's "place" says which site it waits at, and each variable that it still needs is kept in a
 * "home".
 *
 *     i = grid(1)                    i = grid(1)
 *     x = a[i]                       resume = place
 *     barrier               =>       if resume == ENDED: return
 *     a[-1 - i] = x                  place = ENDED
 *                                    if resume == 0:
 *                                        x = a[i]
 *                                        home = x; place = 1; return
 *                                    x = home
 *                                    a[-1 - i] = x
 *
 * To run every thread once is then to pass one barrier. Each thread has a place of its own, so as on CUDA nobody waits
 * for one that has returned, and threads may wait at different sites. Arrays are the caller's to keep. */
#ifndef KRN_IR_PASSES_SUSPENSION_H
#define KRN_IR_PASSES_SUSPENSION_H

#include "ir/reentry.h"

/* Where one thread keeps a number. */
struct home {
    krn_type type; /* TYPE_NONE for a variable that needs none */
    struct memory *memory;
    struct expr *offset;
};

struct suspension {
    struct reentry reentry;
    struct block opening; /* what each run starts with */
    bool **live;          /* by site and variable */
    int variable_count;
    struct home *homes; /* by variable */
    struct home place;  /* which must be 0 before the first run */
};

/* Makes a site of each statement that passes the test, and gives the homes their types. */
struct suspension suspension_start(struct kernel *kernel, stmt_test *is_site);

/* Adds a variable to the opening, and returns it. */
struct expr *suspension_name(struct suspension *suspension, const char *name, struct expr *value);

/* Rewrites the kernel, once the caller has said where the homes and the place are. Leaves the counts stale. */
void suspension_finish(struct suspension *suspension);

#endif
