/* What the chooser's files share. */
#ifndef KRN_IR_SCHEDULE_CHOOSE_CHOOSER_H
#define KRN_IR_SCHEDULE_CHOOSE_CHOOSER_H

#include "ir/schedule/scheduler.h"

/* ---- costs.c: what the chooser believes of each kind of device ---- */

struct costs {
    /* A launch's threads for each compute unit, from which on each is so. A full device may take lanes. */
    int worth_remapping, worth_gathering, full, full_with_reuse;

    int block_threads, gathering_threads;
    int resident_blocks, least_gather_gain;
    int usual_lanes;
    int largest_jammed;       /* nodes, in all of a thread's lanes */
    int work_per_byte;        /* instructions, above which arithmetic takes the time */
    int stride_trips;         /* by which a grid-stride loop is unrolled */
    int largest_long_body;    /* nodes, of a loop that is unrolled in part */
    int most_compile_percent; /* of the time with no schedule; 0 for no bound */
};

const struct costs *costs_for(const struct target *target);

/* ---- survey.c ---- */

/* How one access moves through memory from one thread to the next. */
struct footprint {
    struct memory *memory;
    struct expr *offset;
    double weight; /* how often a thread makes it */
    bool writes, is_atomic;
    bool apart;         /* under a branch that neighbouring threads may not share */
    int64_t at;         /* in bytes, for the probe */
    int64_t strides[3]; /* in bytes, to the next thread's */
};

struct survey {
    LIST(struct footprint) footprints;
    const struct stmt *uneven_loop; /* one that neighbouring threads may not run alike */
    int size;                       /* in nodes */
    double work;                    /* roughly, the instructions that a thread runs */
};

struct survey survey_kernel(struct scheduler *scheduler);

/* An offset's polynomial, without what the counters of loops add. False if it has none. */
bool offset_without_counters(struct expr *offset, struct polynomial *result);

/* ---- choose.c ---- */

/* How a schedule departs from the best guess. Zeroed, it does not. */
struct recipe {
    enum { THREADS_AS_GUESSED, THREADS_STAY, THREADS_MOVE } threads;
    enum { ORDER_AS_GUESSED, ORDER_SECOND_BEST } order;
    enum { LANES_AS_GUESSED, LANES_NONE, LANES_FEWER, LANES_MORE } lanes;
    int block_threads;
    bool keeps_short_loops, keeps_long_loops;
    bool flips_gathering; /* gathers the atomics that the guess does not, and no others */
};

struct chooser {
    struct kernel *kernel; /* the real one */
    struct arena *arena;
    const struct costs *costs;
    struct recipe recipe;
    bool always; /* remaps even where it would not pay, for tests */

    struct schedule schedule;
    struct scheduler trial; /* on a copy, which has had the steps so far */
    struct mapping mapping;
    bool gathers;
};

struct schedule choose_by_recipe(struct kernel *kernel, struct recipe recipe);

/* Whether the launch has that many threads for each of the device's compute units. */
bool chooser_fills(struct chooser *chooser, int64_t threads);

/* Adds the step to the schedule if it is legal, and changes the trial. */
bool chooser_try(struct chooser *chooser, struct step step);

/* A copy on which steps may be tried. It lasts until the kernel's scratch arena is freed. */
struct kernel *chooser_copy(const struct kernel *kernel);

/* ---- atomics.c ---- */

/* Adds a `gather` for each array where that pays, and says in the mapping how many blocks stay resident. */
void choose_gatherings(struct chooser *chooser);

/* ---- mapping.c ---- */

/* Fills in the chooser's mapping. False where the user's is as good. */
bool choose_mapping(struct chooser *chooser);

/* NULL if copies of each statement could serve several lanes. Sets the trial's culprit. */
const char *why_no_lanes(struct chooser *chooser, const struct survey *survey);

/* ---- cpu.c ---- */

/* What `choose_mapping` does for a CPU, once the axes are in order. */
bool choose_cpu_mapping(struct chooser *chooser, const struct survey *survey);

/* ---- loops.c ---- */

/* Adds an `unroll` for each loop in which that puts more loads in flight, or makes them wide. */
void choose_unrolling(struct chooser *chooser);

/* ---- candidates.c ---- */

/* NULL if the kernel, as it is before any step, gives the same bits under every schedule. */
const char *why_schedules_differ(const struct kernel *kernel);

/* ---- compile_cost.c ---- */

/* An estimate of the time that a CPU's driver takes over the kernel as it stands, to compare with another. */
int64_t compile_cost(struct kernel *kernel);

#endif
