/* Lets a body be entered in its middle, at one of its "sites". The IR has no goto, so the body is run from its start
 * with the site's number in a variable, and passes over all that comes before that site. There it sets the variable to
 * 0, which makes the rest run as it was written.
 *
 *     before()                   if resume == 0: before()
 *     while going:               while resume != 0 or going:
 *         first()        =>          if resume == 0: first()
 *         site 1                     site 1
 *         second()                   second()
 */
#ifndef KRN_IR_REENTRY_H
#define KRN_IR_REENTRY_H

#include "ir/ir.h"

struct reentry {
    struct kernel *kernel;
    struct variable *waiting_at; /* an int32 */
    LIST(struct stmt *) sites;   /* scopes, in the order of the text. NULL takes up a number that is not used */
};

/* The site's number from 1, or 0 for a statement that is none. */
int reentry_number(const struct reentry *reentry, const struct stmt *stmt);

/* The number of the block's last site, or 0. */
int reentry_last_site(const struct reentry *reentry, const struct block *block);

/* Compares `waiting_at` with a number. */
struct expr *reentry_compare(const struct reentry *reentry, enum op op, int number);

/* A range's counter is hidden from the code, so each that holds a site becomes a `while` with a variable. */
void reentry_open_ranges(struct reentry *reentry, struct block *body);

/* Puts all that comes before the last site under a test of `waiting_at`, once the ranges are open. `fill` is called for
 * each site in turn, and must give it its code. */
void reentry_guard(const struct reentry *reentry, struct block *body, void (*fill)(int number, void *state),
                   void *state);

#endif
