/* Which accesses can touch the same element. Two accesses depend on each other if they can, and one of them writes.
 * Every step that reorders accesses asks here, whether they are those of one thread, of two trips or of two threads. */
#ifndef KRN_IR_ANALYSIS_DEPENDENCE_H
#define KRN_IR_ANALYSIS_DEPENDENCE_H

#include "ir/analysis/access.h"

/* The threads that a GPU runs in step, which some kernels rely on. */
enum { WARP = 32 };

bool memories_overlap(const struct memory *one, const struct memory *other);

enum relation {
    RELATION_APART,  /* never the same element */
    RELATION_GAP,    /* in one memory, a known polynomial of elements apart */
    RELATION_UNKNOWN /* perhaps the same element */
};

/* Where `other` lies from `one`, when the atoms of both offsets have the same values. */
enum relation dependence_relate(const struct access *one, const struct access *other, struct polynomial *gap);

/* Whether that gap is a constant. */
bool dependence_distance(const struct access *one, const struct access *other, int64_t *distance);

/* NULL, or a statement through which one trip of a STMT_RANGE may depend on another, in memory or in a variable. */
const struct stmt *dependence_between_trips(struct kernel *kernel, const struct stmt *loop);

/* NULL, or a statement that may load what another thread has stored, with no barrier between them. */
const struct stmt *dependence_between_threads(struct kernel *kernel);

#endif
