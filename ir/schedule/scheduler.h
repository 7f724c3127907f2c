/* What the steps share while a schedule is applied. Between barriers, logical threads are unordered, so physical
 * threads may run them in any arrangement. */
#ifndef KRN_IR_SCHEDULE_SCHEDULER_H
#define KRN_IR_SCHEDULE_SCHEDULER_H

#include "ir/analysis/alignment.h"
#include "ir/analysis/dependence.h"
#include "ir/analysis/loop.h"
#include "ir/analysis/values.h"
#include "ir/analysis/varying.h"
#include "ir/passes/passes.h"
#include "ir/repetition.h"
#include "ir/schedule/schedule.h"

enum { WIDEST_ACCESS = 16 /* bytes, on a GPU */, VECTOR_WIDTH = 16 /* lanes, on a CPU */ };

/* Up to this many threads, a few strides of the whole grid still fit in 32 bits. */
enum { NARROW_GRID = 1 << 26 };

/* The logical threads that one physical thread runs. Along each logical axis, `index` takes the values
 * first, first + step, and so on. */
struct lanes {
    struct expr *index[3], *first[3], *step[3];
    int count[3];
    int fastest; /* the axis along which lanes are neighbours in memory */
};

static inline int lanes_total(const struct lanes *lanes)
{
    return lanes->count[0] * lanes->count[1] * lanes->count[2];
}

/* Where the logical threads go, by physical axis. Steps fill it in, and then the threads are placed all at once. */
struct mapping {
    int order[3];     /* the logical axis */
    int64_t block[3]; /* 0 until a step sets it */
    int lanes[3];
    bool spread[3]; /* the lanes lie a block apart, not side by side */
    bool vectors;   /* the lanes of one axis are those of vector types */
    int resident;   /* blocks for each compute unit, which share out the grid; 0 for as many as the grid needs */
    int members;    /* physical threads that share the loops of each logical one, along the first axis */
    int owners;     /* of a team: further threads, first in the block, which run all else */
};

#define MAPPING_OF_THE_USER ((struct mapping){.order = {0, 1, 2}, .lanes = {1, 1, 1}, .members = 1})

static inline int mapping_lanes(const struct mapping *mapping)
{
    return mapping->lanes[0] * mapping->lanes[1] * mapping->lanes[2];
}

/* Whether this physical axis is that of the vectors. No other then has so many lanes. */
static inline bool mapping_has_vectors(const struct mapping *mapping, int axis)
{
    return mapping->vectors && mapping->lanes[axis] >= VECTOR_WIDTH;
}

/* The physical axis that runs a logical one. */
static inline int mapping_place_of(const struct mapping *mapping, int logical)
{
    return mapping->order[0] == logical ? 0 : mapping->order[1] == logical ? 1 : 2;
}

static inline void mapping_swap(struct mapping *mapping, int logical, int other)
{
    int place = mapping_place_of(mapping, logical);
    mapping->order[mapping_place_of(mapping, other)] = logical;
    mapping->order[place] = other;
}

/* A barrier that every thread of a block reaches, and the code that is to take its place. */
struct marker {
    struct stmt *barrier;
    struct block code;
};

struct scheduler {
    struct kernel *kernel;
    struct arena *arena;
    bool is_cpu;
    bool cooperative;   /* threads of a block work together, so blocks stay as they are */
    bool moves_threads; /* some step does, so the body is the work of one logical thread until it is placed */
    bool is_prepared, is_placed, has_fresh_ranges;

    bool divides[3]; /* logical axes to which a step gives lanes, or a side of the block */
    bool live[3];    /* those that may have more than one thread */
    struct lanes lanes;
    struct mapping mapping;
    LIST(struct region *) regions; /* of `split` */
    struct block edge;             /* likewise, where threads do not cooperate */
    int64_t gathered_bytes;
    bool shares_quotients; /* `divide` has more to do once the lanes are known */

    /* The steps that make a block's threads work together are finished once the block is known. */
    LIST(struct step) unfinished;
    struct block opening, closing; /* that each physical thread runs once, before and after its lanes */
    LIST(struct marker) markers;   /* to be replaced once the lanes have been copied */

    /* Why the latest step was refused, and where. */
    const char *refusal;
    struct position culprit;
};

enum step_value {
    VALUE_ABSENT,
    VALUE_AXIS,
    VALUE_NUMBER,
    VALUE_OR_ONE, /* a number that may be left out */
    VALUE_LINE,
    VALUE_ARRAY_NAME
};

struct step_class {
    const char *name, *example;
    enum step_value values[STEP_VALUES];
    bool suits_any_kernel; /* even one that can observe its schedule */
    bool moves_threads;
    bool follows_placement;
    bool needs_ranges;

    /* NULL, or why the step is illegal here. It may name a culprit. A step that is always legal has no check. */
    const char *(*check)(struct scheduler *scheduler, const struct step *step);

    /* Says whether it has changed anything, and leaves the usage counts up to date. */
    bool (*apply)(struct scheduler *scheduler, const struct step *step);

    /* Rewrites the logical thread for all the unfinished steps, which are of this class. Returns NULL, or why not. */
    const char *(*finish)(struct scheduler *scheduler);
};

extern const struct step_class trips_step, contiguous_step, split_step, flatten_step, sink_step, unroll_step, swap_step,
    lanes_step, spread_step, vectors_step, block_step, resident_step, gather_step, combine_step, registers_step,
    divide_step, promote_step, axis_step, team_step, tile_step, share_step, stage_step, tickets_step, preload_step,
    occupy_step, unwrap_step, rounds_step, unflatten_step, breaks_step, recompute_step;

extern const struct step_class *const step_classes[STEP_KINDS];

/* ---- apply.c ---- */

struct scheduler scheduler_start(struct kernel *kernel, bool moves_threads);

/* Does what must precede every step but `trips`. False, with a refusal, if the kernel must be left alone. */
bool scheduler_prepare(struct scheduler *scheduler);

void scheduler_refresh_ranges(struct scheduler *scheduler);

enum step_outcome { STEP_REFUSED, STEP_CHANGED_NOTHING, STEP_MADE };

enum step_outcome scheduler_run(struct scheduler *scheduler, const struct step *step);

/* Runs all the steps. Returns NULL, or the one that was refused, after which the kernel is of no use. */
const struct step *schedule_apply(struct kernel *kernel, const struct schedule *schedule, struct scheduler *scheduler);

/* ---- placement.c ---- */

/* Makes the body the work of one logical thread. */
void placement_open(struct scheduler *scheduler);

/* Lays the logical threads on physical ones, as the mapping says. Returns NULL, or why the device cannot run that. */
const char *placement_close(struct scheduler *scheduler);

/* ---- together.c: for the steps that make a block's threads work together ---- */

/* NULL, or why the step cannot go with the kernel or with the steps so far. */
const char *together_check(const struct scheduler *scheduler, const struct step *step);

/* The `apply` of such a step. */
bool together_defer(struct scheduler *scheduler, const struct step *step);

/* NULL, or why the loops on a line do not suit a step, by `obstacle`. It names the culprit. */
const char *together_check_line(struct scheduler *scheduler, int line,
                                const char *(*obstacle)(struct scheduler *scheduler, const struct stmt *loop));

/* The unfinished step that names this loop's line, or NULL. */
const struct step *together_step_for(const struct scheduler *scheduler, const struct stmt *loop);

/* The physical thread's number in its block, and how many there are. */
struct expr *together_thread(const struct scheduler *scheduler);
int64_t together_threads(const struct scheduler *scheduler);

/* A shared array that wide accesses can use. */
struct memory *together_memory(struct scheduler *scheduler, const char *name, krn_type type, int64_t length);

/* Appends a barrier, and returns it. */
struct stmt *together_barrier(struct scheduler *scheduler, struct block *block);
struct stmt *together_marker(struct scheduler *scheduler, struct block *block);

/* Assigns the value to a new variable, and returns a read of that. */
struct expr *together_name(struct scheduler *scheduler, struct block *block, const char *name, struct expr *value);

/* Puts a comment above the statement in the output, unless the statement is NULL. It speaks in the user's terms. */
void schedule_remark(struct arena *arena, struct stmt *stmt, const char *format, ...) PRINTF_LIKE(3, 4);

/* Makes every thread of the block reach every marker, whatever its logical threads do. Leaves the counts stale. */
void together_lift(struct scheduler *scheduler);

/* Whether lifting has left a vote on whether a loop goes on. */
bool together_has_vote(const struct scheduler *scheduler);

/* NULL, or the refusal of a step for which each physical block would have to run several. */
const char *together_loops_over_blocks(const struct scheduler *scheduler);

/* ---- jam.c ---- */

/* How far a lane's index lies from the first lane's. */
struct expr *lanes_distance(struct arena *arena, const struct lanes *lanes, int axis);

void lanes_find_varying(struct kernel *kernel, struct block *block, const struct lanes *lanes, struct varying *varying);

/* Runs each statement for all lanes before the next. */
struct block jam_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes);

/* Runs the whole block for one lane after another. */
struct block loop_over_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes);

/* ---- What steps offer to the placement, to each other and to the chooser ---- */

/* Code without barriers, in two copies. The interior's runs where `flag` is true. */
struct region {
    struct variable *flag;
    LIST(struct polynomial) guards; /* none is negative in the interior, for any lane */
    struct position position;
};

/* Once the lanes are known. */
struct expr *split_condition(struct scheduler *scheduler, const struct region *region);

/* Comments on the two sides of such a branch. */
void split_remark(const struct scheduler *scheduler, struct stmt *branch, bool loops_over_lanes);

/* Appends one trip of the loop, for that value of its counter. */
void flatten_trip(struct kernel *kernel, struct block *block, const struct stmt *loop, struct expr *counter);

/* Appends all the trips of a loop with constant bounds, and no barrier or break. */
bool flatten_is_possible(const struct stmt *loop);
void flatten_loop(struct kernel *kernel, struct block *block, const struct stmt *loop);

/* Makes each `continue` of the loop around this block leave the scope with that label. */
void flatten_continues(struct block *block, int label);

/* Whether the launch makes it a multiple of `lanes`, a power of two. A yes becomes a requirement. */
bool divide_is_multiple(struct kernel *kernel, struct expr *expr, int lanes);

/* Whether it is a quotient of a thread's index that so many neighbouring lanes would share. */
bool divide_is_common(struct kernel *kernel, const struct expr *expr, int lanes);

/* Whether that many neighbouring lanes would share the remainder of their index. */
bool divide_suits_lanes(struct scheduler *scheduler, int axis, int lanes);
void divide_among_lanes(struct scheduler *scheduler);

/* The elements of the row that a thread stores to the memory, or 0 if it cannot be staged. */
int stage_row_length(struct scheduler *scheduler, const struct memory *memory);

/* Restates the plan in terms of the launch's one axis. Returns NULL, or why it cannot. */
const char *unflatten_plan(struct scheduler *scheduler);

/* Moves loads to the front of the loop's trips, with safe offsets. With `every`, those that cannot move get safe
 * offsets too, and all must be able to. Otherwise only those move that some trips skip. Returns whether any did. */
bool preload_loop(struct kernel *kernel, struct stmt *loop, bool every);

/* NULL, or why the loop cannot take that step. */
const char *axis_obstacle(struct scheduler *scheduler, const struct stmt *loop);
const char *team_obstacle(struct scheduler *scheduler, const struct stmt *loop);
const char *tile_obstacle(struct scheduler *scheduler, const struct stmt *loop);

/* NULL, or why the loop cannot be unrolled in part. */
const char *unroll_obstacle(const struct stmt *loop);

/* NULL, or why there can be no lanes of either kind along a logical axis. */
const char *lanes_check_axis(const struct scheduler *scheduler, int axis);

/* NULL, or why a thread's statements cannot be copied for its lanes. It names the culprit. */
const char *lanes_check_body(struct scheduler *scheduler);

/* The interior and the edge of a thread that runs vectors. They use the kernel's body as room to work in. */
struct block vectorise(struct kernel *kernel, struct block block, const struct lanes *lanes);
struct block vectorise_edge(struct scheduler *scheduler);

/* Finds the variables that differ between the lanes of a vector along `axis`, and sets `diverges` on:
 * - a branch, a scope or a loop that only some of the lanes that reach it may enter or finish;
 * - a jump that only some of the lanes in its target may take;
 * - an assignment that must leave the other lanes' values as they are. */
void vectors_find_varying(struct kernel *kernel, const struct block *block, const struct lanes *lanes, int axis,
                          struct varying *varying);

/* Whether one atomic will serve all of a vector's lanes. */
bool vectors_share_atomic(const struct varying *varying, const struct stmt *atomic);

/* Of the elements of a block's copy. */
krn_type gather_type(const struct memory *memory);

/* NULL, and the elements of a block's copy, if atomics to this memory can gather. Otherwise the reason. */
const char *gather_examine(struct scheduler *scheduler, const struct memory *memory, int64_t *length);

#endif
