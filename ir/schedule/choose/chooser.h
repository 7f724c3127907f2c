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
    int largest_jammed;    /* nodes, in all of a thread's lanes */
    int work_per_byte;     /* instructions, above which arithmetic takes the time */
    int stride_trips;      /* by which a grid-stride loop is unrolled */
    int largest_long_body; /* nodes, of a loop that is unrolled in part */

    /* Of the steps that make threads work together. */
    int few_threads;     /* for each compute unit, below which a long loop is shared out whatever memory it walks */
    int team_threads;    /* members in a block */
    int team_bytes;      /* of shared memory, for a block's cells */
    int tile_bytes;      /* likewise, for its tiles */
    int tile_registers;  /* that all a thread's lanes carry through a tiled loop */
    int occupying_tiles; /* blocks on a compute unit that leave each thread about twice those registers */
    int ticket_lanes;

    /* Of a CPU's vectors and blocks. */
    int blocks_per_unit, looping_threads;
    int most_rows;                        /* of vectors that share loads, where `usual_lanes` are too few */
    int threads_per_gathered_byte;        /* that a resident block should run */
    int long_loop;                        /* trips, from which on threads share its loads */
    int worth_looping;                    /* trips for each compute unit, from which on few threads are remapped */
    int largest_tiled;                    /* nodes, in all of a thread's vectors */
    int work_per_gather, work_per_atomic; /* instructions, from which on vectors pay for each */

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

enum {
    SECTOR = 32, /* bytes that memory moves at once, however few are wanted */
    CACHE_LINE = 128
};

static inline bool stride_is_near(int64_t stride)
{
    return stride && stride >= -SECTOR && stride <= SECTOR;
}

/* The footprints and the loops inside a loop are those from its own first to its end. */
struct surveyed_loop {
    const struct stmt *stmt;
    double trips;
    double weight, work; /* how often a thread starts it, and what it runs there in all */
    int first_footprint, footprint_end, loop_end;
};

struct survey {
    LIST(struct footprint) footprints;
    LIST(struct surveyed_loop) loops;
    const struct stmt *uneven_loop; /* one that neighbouring threads may not run alike */
    int size;                       /* in nodes */
    double work;                    /* roughly, the instructions that a thread runs */
    double float64_work;            /* the part of that */
};

struct survey survey_kernel(struct scheduler *scheduler);

/* The same measure of one run through a block, where each loop makes one trip. */
double survey_work(const struct block *block);

/* In bytes, from one trip of a range to the next. Any large number where that is not a constant. */
int64_t survey_trip_stride(struct arena *arena, const struct footprint *access, const struct stmt *loop);

#define FOR_EACH_ACCESS(survey, each) \
    for (const struct footprint *each = (survey)->footprints.items; \
         (each) && (each) < (survey)->footprints.items + (survey)->footprints.count; (each)++)

/* An offset's polynomial, without what the counters of loops add. False if it has none. */
bool offset_without_counters(struct expr *offset, struct polynomial *result);

/* ---- choose.c ---- */

/* How a schedule departs from the best guess. Zeroed, it does not. */
struct recipe {
    enum { THREADS_AS_GUESSED, THREADS_STAY, THREADS_MOVE } threads;
    enum { ORDER_AS_GUESSED, ORDER_SECOND_BEST } order;
    enum { LANES_AS_GUESSED, LANES_NONE, LANES_FEWER, LANES_MORE } lanes;
    int block_threads;
    bool keeps_short_loops, keeps_long_loops, keeps_loads, keeps_stores, preloads;
    bool unrolls_more, occupies;

    /* Any way but the first two is taken wherever it is legal. */
    enum way { WAY_AS_GUESSED, WAY_ALONE, WAY_TICKETS, WAY_TILE, WAY_AXIS, WAY_TEAM, WAY_STAGE } way;
    enum { SHAPE_AS_GUESSED, SHAPE_WIDER, SHAPE_NARROWER, SHAPE_SMALLER, SHAPE_DEEPER, SHAPE_SHALLOWER } shape;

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
    bool shares_quotients; /* the lanes need `divide`, and no `split` */
};

struct schedule choose_by_recipe(struct kernel *kernel, struct recipe recipe);

/* Whether the launch has that many threads for each of the device's compute units. */
bool chooser_fills(struct chooser *chooser, int64_t threads);

/* Adds the step to the schedule if it is legal, and changes the trial. */
bool chooser_try(struct chooser *chooser, struct step step);

/* A copy on which steps may be tried. It lasts until the kernel's scratch arena is freed. */
struct kernel *chooser_copy(const struct kernel *kernel);

bool chooser_has_step(const struct chooser *chooser, enum step_kind kind);

/* Adds a step that the trial does not take. */
void chooser_add(struct chooser *chooser, enum step_kind kind, int64_t first, int64_t second, int64_t third);

/* ---- together.c, teams.c, tiles.c ---- */

/* Each fills in the chooser's mapping and adds its steps, or returns false where they would not pay. */
bool choose_tickets(struct chooser *chooser, const struct survey *survey);
bool choose_stage(struct chooser *chooser, const struct survey *survey);
bool choose_axis(struct chooser *chooser, const struct survey *survey);
bool choose_team(struct chooser *chooser, const struct survey *survey);
bool choose_tile(struct chooser *chooser, const struct survey *survey);

/* Whether the recipe asks for the way at hand, even where it would not seem to pay. */
static inline bool chooser_is_eager(const struct chooser *chooser)
{
    return chooser->recipe.way != WAY_AS_GUESSED;
}

/* Whether the loop makes that many trips. The variant then prefers launches of which that is likely to hold too. */
bool chooser_loop_is_long(struct chooser *chooser, const struct surveyed_loop *loop, int trips);

int chooser_line_of(const struct stmt *loop);
int64_t chooser_threads(const struct chooser *chooser);

/* Says where `--float32` would be worth a lot. */
void chooser_explain_precision(struct chooser *chooser, const struct survey *survey);

/* ---- atomics.c ---- */

/* Adds a `gather` for each array where that pays, and says in the mapping how many blocks stay resident. */
void choose_gatherings(struct chooser *chooser);

/* ---- mapping.c ---- */

/* Puts first the axis that walks memory best. */
void choose_order(struct chooser *chooser, const struct survey *survey);
void chooser_explain_order(struct chooser *chooser);

/* A warp's width along the first axis, and the rest of the threads along the next ones. */
void choose_gpu_block(struct chooser *chooser, int64_t threads);

bool survey_is_bound_by_arithmetic(const struct chooser *chooser, const struct survey *survey);

/* Fills in the chooser's mapping. False where the user's is as good. */
bool choose_mapping(struct chooser *chooser);

/* NULL if copies of each statement could serve several lanes. Sets the trial's culprit. */
const char *why_no_lanes(struct chooser *chooser, const struct survey *survey);

/* ---- cpu.c ---- */

/* Whether threads that are too few to fill the device loop for long enough to be worth remapping. */
bool cpu_loops_long(struct chooser *chooser);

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
