/* A *shadow* is a memory beside a local or a shared one, which says which parts of that are unset. It has a *cell* for
 * each run of bytes as long as the memory's narrowest access.
 *
 * An *origin* is an int64 that goes with a value: 0 if it is sound, and else the read that it came from, as the number
 * of a site above the element's offset. */
#ifndef KRN_IR_CHECKS_SHADOWS_H
#define KRN_IR_CHECKS_SHADOWS_H

#include "ir/checks/checks.h"

enum { ORIGIN_SITE_SHIFT = 32 };

/* A byte can be written by one thread while another writes the next. Bits are for local arrays, where the stack of a
 * CPU may have little room. Origins keep the first read's name for a value that passes through a small array. */
enum cell_form { CELL_NONE, CELL_BIT, CELL_BYTE, CELL_ORIGIN };

struct shadow {
    /* What the kernel does with the memory. */
    bool receives; /* a value that may be unset is stored to it */
    int grain;     /* the bytes of its narrowest access */

    /* From shadows_make. */
    enum cell_form form;
    struct memory *cells;
    int64_t length;        /* of `cells`, unless those are in dynamic shared memory */
    struct expr *start;    /* in `cells` */
    struct expr *has_room; /* whether the launch's shared memory has left room for them */
};

/* Gives cells to the memories that can be read while unset, as far as the device has room. `shadows` has one for each
 * memory. Returns the statements that must start the kernel. */
struct block shadows_make(struct kernel *kernel, struct shadow *shadows);

/* Makes the cells of a local array say that it is new. */
void shadow_renew(struct kernel *kernel, struct block *block, const struct memory *memory, const struct shadow *shadow);

/* The origin of what an access of that type reads. `own` is the origin if the memory has none to pass on. */
struct expr *shadow_read(struct arena *arena, const struct memory *memory, const struct shadow *shadow,
                         struct expr *offset, krn_type type, struct expr *own);

/* Notes that a store puts a value with that origin in the memory. */
void shadow_write(struct kernel *kernel, struct block *block, const struct stmt *store, const struct shadow *shadow,
                  struct expr *origin);

#endif
