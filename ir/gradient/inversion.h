/* Inverts an access: given an element, which threads and which trips touch it?
 *
 *     for dx in range(3):                  element E is touched by each dx, in the thread i = E - dx + 1
 *         s += a[i + dx - 1]       =>
 *
 * An *index* is the thread's along an axis, or the number of a trip of a loop around the access. It counts from 0. Each
 * subscript is solved for one of them, or for two where it is flat, as in `i * n + j`. The others are *free*. */
#ifndef KRN_IR_GRADIENT_INVERSION_H
#define KRN_IR_GRADIENT_INVERSION_H

#include "ir/gradient/outline.h"

struct index {
    struct expr *variable;
    LIST(struct expr *) limits; /* that it stays below, in terms of parameters. None for a *ragged* loop */
    struct expr *stride_limit;  /* of a thread's: the step of a grid-stride loop, which is one more limit */
    const struct stmt *loop;    /* NULL for a thread's */
    struct expr *solution;      /* in terms of the element and of free indices; else NULL */
    bool is_pinned;             /* a solution rests on it, so it stays free */

    /* Where the kernel takes it apart with // and %, those two stand for it. */
    struct expr *divisor;
    struct index *quotient, *remainder;
};

enum axis_role {
    AXIS_FIXED,  /* the subscript follows from the parameters */
    AXIS_SOLVED, /* it is the element's, given the solutions and the conditions */
    AXIS_TESTED  /* it must be computed and compared */
};

struct inversion {
    const struct deriver *deriver;
    LIST(struct index *) indices; /* from the outermost. Those that are taken apart stand before their parts */
    struct index *threads[3];     /* NULL along an axis with one thread */
    int rank;
    struct expr *subscripts[KRN_MAX_RANK]; /* as the code spells them, or where fixed in terms of parameters */
    enum axis_role roles[KRN_MAX_RANK];
    int64_t inner; /* the place within a complex number, a vector or a record */
    LIST(struct expr *) conditions;
    bool is_wasteful; /* going through the free indices for each element would take far longer than the kernel does */
};

/* Variables for the subscripts of an element of an argument. */
struct expr **inversion_element(const struct deriver *deriver, const struct memory *memory);

/* For an access on that line to an argument or to its shadow. False if its subscripts cannot be told. */
bool inversion_find(struct inversion *inversion, const struct code_outline *outline, int line,
                    const struct memory *memory, struct expr *offset, struct expr *const *element);

static inline bool index_is_free(const struct index *index)
{
    return !index->solution && !index->divisor;
}

bool inversion_has_free(const struct inversion *inversion);

/* Whether both accesses give each element to one thread, and to the same. */
bool inversions_share_owner(const struct inversion *one, const struct inversion *other);

/* A thread's query in terms of the indices, or the part of an index that a division gives. Otherwise NULL. */
struct expr *inversion_restate(struct inversion *inversion, struct expr *expr);

/* Calls `visit` with each of the conditions that all hold if this one is as `holds` says. */
void condition_split(struct arena *arena, struct expr *condition, bool holds, void (*visit)(struct expr *, void *),
                     void *state);

#endif
