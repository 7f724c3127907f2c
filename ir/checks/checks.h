/* The checks that need state of their own. Inference itself checks indices and divisors. */
#ifndef KRN_IR_CHECKS_CHECKS_H
#define KRN_IR_CHECKS_CHECKS_H

#include "ir/ir.h"

/* Under the setting `checked`, fails a thread that uses a local or shared element that was never set. A pass. */
void check_unset_elements(struct kernel *kernel);

/* Fails a thread that misses a barrier at which others of its block wait. Votes that pass `is_exempt` may be missed.
 * It must see the control flow as it was written, so it comes before every pass. */
void check_barriers(struct kernel *kernel, stmt_test *is_exempt, void *state);

/* Under the setting `checked`, ends a thread that may be waiting for one that has failed. A pass. */
void end_waits_on_failure(struct kernel *kernel);

/* ---- common.c ---- */

/* The number, from 1, of a site that a running kernel can name in checks_fail_if. `text` is as for EFFECT_FAULT. */
int checks_site(struct kernel *kernel, struct position position, const char *exception, const char *text);

/* Appends a fault that ends the thread. `site` gives such a number, and `values` fill in that site's text. */
void checks_fail_if(struct kernel *kernel, struct block *block, struct position position, struct expr *condition,
                    struct expr *site, int count, struct expr *const *values);

/* For a fault's text: the index in a declared array of the next value, an offset with `scale` for each element of the
 * memory. */
const char *checks_index_text(struct arena *arena, const struct memory *memory, int64_t scale);

/* The thread's number in its block, and how many there are. */
struct expr *checks_thread_number(struct arena *arena);
struct expr *checks_block_threads(struct arena *arena);

#endif
