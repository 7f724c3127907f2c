/* Tunes a slot on the program's own launches. Since all schedules give the same result, nothing runs twice and nothing
 * is copied. No function here waits, and whatever goes wrong only leaves the guess in place. */
#ifndef KRN_RUNTIME_TUNING_TUNER_H
#define KRN_RUNTIME_TUNING_TUNER_H

#include "runtime/variants/family.h"

/* NULL if memory ran out. */
struct tuner *tuner_new(struct family *family, struct slot *slot, const struct artifact *guess);

/* Accepts NULL. The slot has no users. */
void tuner_free(krn_device *root, struct tuner *tuner);

/* One launch that the tuner wants timed. */
struct turn {
    struct variant *variant; /* NULL for the launch's own */
    struct stopwatch stopwatch;
    int candidate;
    double scale;
};

/* Precedes each launch of an unsettled slot. After true, the caller launches as the turn says, and ends it. */
bool tuner_begin_turn(struct tuner *tuner, krn_device *queue, const int64_t *facts, struct turn *turn);

void tuner_end_turn(struct tuner *tuner, struct turn *turn);

/* Counts a launch that a graph is about to run, in place of those two. After true, the tuner wants it timed, so the
 * graph starts its launches one by one. */
bool tuner_wants_turn(struct tuner *tuner, const int64_t *facts);

/* Ends the slot's tuning with a winner that was found by other means. */
void tuner_overrule(struct tuner *tuner, struct variant *winner);

/* Puts a winner in the disk cache. */
void tuner_remember(struct family *family, uint64_t size_class, const struct variant *winner);

#endif
