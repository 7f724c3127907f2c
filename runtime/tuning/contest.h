/* Times a kernel's candidates against each other. They run in rounds, each once in a round, so that data or a clock
 * that changes slowly affects all alike. The contest does no locking. */
#ifndef KRN_RUNTIME_TUNING_CONTEST_H
#define KRN_RUNTIME_TUNING_CONTEST_H

#include "runtime/variants/family.h"

enum { MOST_CANDIDATES = 16, MOST_ROUNDS = 12 };

struct candidate {
    const char *schedule;
    struct variant *variant; /* NULL unless it is loaded */
    krn_error *failure;      /* why it was dropped, if it was */
    bool is_out;             /* dropped, or too slow to go on with */
    bool has_run;            /* in the round that is being handed out */
    int timed;               /* rounds */
    struct sample {
        struct stopwatch stopwatch;
        double scale; /* from the stopwatch's time to that of one launch of the usual size */
        double seconds;
    } samples[MOST_ROUNDS];
};

/* Zeroed, it has no candidates. The first is the guess. */
struct contest {
    struct artifact *listing; /* which holds the schedules */
    int count;
    struct candidate candidates[MOST_CANDIDATES];
    int rounds;       /* in all */
    int handed_out;   /* whole rounds */
    int judged;       /* whole rounds */
    uint64_t shuffle; /* the state of the order of turns */
};

/* Finds the candidates for a launch, and compiles none. */
krn_status contest_list(struct contest *contest, struct family *family, const int64_t *facts, krn_error **error);

/* Compiles and loads one, unless it is the incumbent's schedule. A failure only drops it. */
void contest_load(struct contest *contest, int index, struct family *family, const int64_t *facts,
                  struct variant *incumbent, atomic_bool *cancellation);

/* The candidate whose turn it is, or -1 while earlier turns must first be judged. */
int contest_next(struct contest *contest);

/* Takes the events of that turn. */
void contest_record(struct contest *contest, int index, struct stopwatch stopwatch, double scale);

/* Takes the error. */
void contest_drop(struct contest *contest, int index, krn_error *failure);

enum contest_state { CONTEST_GOES_ON, CONTEST_IS_OVER, CONTEST_IS_VOID /* the guess could not be timed */ };

/* Reads the times of the turns that have ended. It never waits. */
enum contest_state contest_judge(struct contest *contest, krn_device *root);

/* Forgets all times, and keeps the candidates. */
void contest_restart(struct contest *contest, krn_device *root);

/* Once it is over. */
int contest_winner(const struct contest *contest);

/* The median time of a candidate's launch, or 0 if it has none. */
double contest_seconds(const struct contest *contest, int index);

void contest_clear(struct contest *contest, krn_device *root);

/* ---- Stopwatches ---- */

enum reading { READING_IS_READY, READING_IS_PENDING, READING_IS_LOST };

/* Unless it is pending, the events are forgotten. */
enum reading stopwatch_read(krn_device *root, struct stopwatch *stopwatch, double *seconds);

void stopwatch_forget(krn_device *root, struct stopwatch *stopwatch);

#endif
