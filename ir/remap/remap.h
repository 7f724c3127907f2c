/* Remapping: between barriers, logical threads are unordered, so physical threads may run them in any arrangement. */
#ifndef KRN_IR_REMAP_REMAP_H
#define KRN_IR_REMAP_REMAP_H

#include "ir/analysis/polynomial.h"
#include "ir/analysis/varying.h"
#include "ir/passes/passes.h"

enum { WARP = 32, WIDEST_ACCESS = 16 /* bytes, on a GPU */, VECTOR_WIDTH = 16 /* lanes, on a CPU */ };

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

/* By physical axis. */
struct schedule {
    int order[3]; /* the logical axis */
    int64_t block[3];
    int lanes[3];
    bool spread[3]; /* the lanes lie a block apart, not side by side */
    int64_t most[3];
    bool vectors; /* the lanes are those of vector types */
};

/* What a CPU's driver takes too long to compile is tried again with less. */
enum effort { EFFORT_FULL, EFFORT_NO_UNROLLING, EFFORT_NO_LANES };

struct remapper {
    struct kernel *kernel;
    struct arena *arena;
    bool always, is_cpu;
    enum effort effort;
    bool cooperative; /* threads of a block work together, so blocks stay as they are */
    bool live[3];     /* logical axes with more than one thread */
    struct lanes lanes;
    struct schedule schedule;
    LIST(struct region *) regions;
    LIST(struct private_target *) targets;
    int resident; /* blocks on each compute unit, where there are targets */
};

/* Whether the launch has that many threads for each of the device's compute units. */
bool remap_fills(struct remapper *remapper, int64_t threads);

/* ---- legality.c ---- */

/* Whether threads may wait on each other, or rely on their warp. It explains why. */
bool mapping_is_visible(struct kernel *kernel);

/* ---- probe.c: runs the index arithmetic of one typical thread. Only choices rest on it, never correctness. ---- */

struct probe {
    struct kernel *kernel;
    int64_t position[3];
    struct expr **values; /* by variable, from the first step on */
    int variable_count;
};

/* The thread lies that many sixteenths of the way along each axis, or first in the block there. */
struct probe probe_start(struct kernel *kernel, int x, int y, int z);
struct expr *probe_value(struct probe *probe, struct expr *expr);
void probe_step(struct probe *probe, const struct stmt *stmt);

/* ---- survey.c ---- */

struct access {
    const struct stmt *stmt;
    struct memory *memory;
    struct expr *offset;
    double weight; /* how often a thread makes it */
    bool writes, is_atomic;
    bool apart;         /* under a branch that neighbouring threads may not share */
    int64_t at;         /* in bytes, for the probe */
    int64_t strides[3]; /* in bytes, to the next thread's */
};

struct survey {
    LIST(struct access) accesses;
    const struct stmt *uneven_loop; /* one that neighbouring threads may not run alike */
    const struct stmt *obstacle;    /* what lanes cannot be made of */
    int size;                       /* in nodes */
    double work;                    /* roughly, the instructions that a thread runs */
};

struct survey survey_kernel(struct remapper *remapper);

/* ---- schedule.c: the cost model ---- */

/* False where the user's mapping is as good. */
bool schedule_choose(struct remapper *remapper, const struct survey *survey);

/* ---- compile_cost.c ---- */

/* An estimate of the time that a CPU's driver takes over the kernel as it stands, to compare with another. */
int64_t compile_cost(struct kernel *kernel);

/* ---- interior.c ---- */

/* Code without barriers, in two copies. The interior's runs where `flag` is true. */
struct region {
    struct variable *flag;
    LIST(struct polynomial) guards; /* none is negative in the interior, for any lane */
    struct position position;
};

/* Removes the guards that hold away from the grid's edges. Needs fresh ranges. */
struct region *interior_make(struct remapper *remapper, struct block *block);

/* Splits each stretch between barriers into an interior and an edge. */
void interior_split_regions(struct remapper *remapper, struct block *block);

/* Once the lanes are known. */
struct expr *interior_condition(struct remapper *remapper, const struct region *region);

/* ---- unroll.c ---- */

/* Unrolls short loops whole. Says whether there were any. */
bool unroll_short_loops(struct kernel *kernel, struct block *block);

/* Unrolls long loops in part, where that puts more loads in flight or makes them wide. */
void unroll_long_loops(struct kernel *kernel, struct block *block, int lanes);

/* On a CPU, gives each thread of a grid-stride loop one contiguous stretch. Says whether it did. */
bool make_stride_contiguous(struct kernel *kernel);

/* ---- jam.c ---- */

/* `if c: a[i] = x` with `else: a[i] = y` becomes one store, which can then be wide. */
void sink_stores(struct kernel *kernel, struct block *block);

void lanes_find_varying(struct kernel *kernel, const struct block *block, const struct lanes *lanes,
                        struct varying *varying);

/* Runs each statement for all lanes before the next. */
struct block jam_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes);

/* Runs the whole block for one lane after another. */
struct block loop_over_lanes(struct kernel *kernel, struct block block, const struct lanes *lanes);

/* ---- vectors.c ---- */

/* NULL, or a statement that has no vector form. */
const struct stmt *vectors_obstacle(struct kernel *kernel, const struct block *block, const struct lanes *lanes);
struct block vectorise(struct kernel *kernel, struct block block, const struct lanes *lanes);

/* ---- alignment.c ---- */

/* The loops around a statement, innermost first. */
struct loop_nest {
    const struct stmt *loop;
    const struct loop_nest *outer;
};

/* How many elements past a multiple of `bytes` the element at this offset lies, or -1 if that is not always the same.
 * What it asks of the launch becomes part of the variant's key. */
int alignment_residue(struct kernel *kernel, const struct memory *memory, const struct polynomial *offset,
                      const struct loop_nest *loops, int bytes);

/* ---- combine.c ---- */

/* Loads each element once, and merges neighbouring loads, and neighbouring stores, into wide ones. */
void combine_accesses(struct kernel *kernel);

/* ---- atomics.c ---- */

enum { BLOCKS_PER_UNIT = 8 /* that stay resident and share out the whole grid */ };

/* Finds the arrays whose atomics can gather in each block. */
void private_targets_find(struct remapper *remapper);

/* Sends their atomics to the copies, and adds the code that starts and flushes those. */
void private_targets_apply(struct remapper *remapper, struct block *body);

#endif
