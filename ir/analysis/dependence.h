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

bool dependence_is_same(const struct access *one, const struct access *other);

/* Whether accesses of these types surely share no byte, when the atoms of both offsets have the same values. */
bool dependence_is_distinct(const struct access *one, krn_type type, const struct access *other, krn_type other_type);

/* Whether no two trips of a STMT_RANGE give the access the same element. */
bool dependence_moves_with(struct kernel *kernel, const struct stmt *loop, const struct access *access);

/* Whether no two trips of a STMT_RANGE touch the same element of the memory. */
bool dependence_is_per_trip(struct kernel *kernel, const struct stmt *loop, const struct memory *memory);

/* Whether the block does nothing to the memory but one kind of atomic, whose order is open. */
bool dependence_only_combines(struct arena *arena, const struct block *block, const struct memory *memory);

/* NULL, or a statement through which one trip of a STMT_RANGE may depend on another, in memory or in a variable. */
const struct stmt *dependence_between_trips(struct kernel *kernel, const struct stmt *loop);

/* Whether each access to the memory has the thread's own index along every axis of the launch as a subscript, and in
 * the same places. Then no two threads meet in it. */
bool dependence_is_private_to_threads(struct kernel *kernel, const struct memory *memory);

/* NULL, or a statement that may load what another thread has stored, with no barrier between them. */
const struct stmt *dependence_between_threads(struct kernel *kernel);

#endif
