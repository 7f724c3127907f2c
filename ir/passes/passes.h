/* The passes between inference and printing. Each leaves the usage counts up to date, unless it says otherwise. */
#ifndef KRN_IR_PASSES_PASSES_H
#define KRN_IR_PASSES_PASSES_H

#include "ir/ir.h"

/* Runs them all, in order. False after an error. */
bool passes_run(struct kernel *kernel);

/* Follows each pass and each step: verifies the IR under KRN_VERIFY, and dumps it if the settings name this one. */
void passes_review(struct kernel *kernel, const char *name);

/* Reports what a pass has got wrong, unless that is NULL. */
void passes_report(struct kernel *kernel, const char *name, const char *fault);

/* Finds the ranges, simplifies what they decide, and cleans up. */
void simplify(struct kernel *kernel);

/* Finds the ranges and drops dead code, but rebuilds nothing, so every node still has its range. */
void measure_ranges(struct kernel *kernel);

/* Flattens scopes, drops what cannot run, and turns jumps into structure. Leaves the counts stale. */
void tidy_functions(struct kernel *kernel);

/* Tidies, folds copies and temporaries into their uses, and drops what nothing reads. */
void clean_up(struct kernel *kernel);

enum { LONGEST_IN_REGISTERS = 64 };

/* Replaces each candidate whose subscripts are constants, or which has at most `longest_chosen` elements. False if
 * there is none. Leaves the counts stale. */
bool arrays_become_variables(struct kernel *kernel, bool (*is_candidate)(const struct memory *memory),
                             int longest_chosen);

/* Does that for the arrays that expressions have made, so that later passes see them as they would see numbers. */
void scalarise_values(struct kernel *kernel);

void drop_unobserved(struct kernel *kernel);

/* Makes the kernel the derivative that its name asks for: see ir/gradient/. */
void differentiate(struct kernel *kernel);

void restrict_unless_chosen(struct kernel *kernel);

/* Fuses float products with the sums that they go into, in the same way for every variant and schedule. */
void fuse_products(struct kernel *kernel);

/* Compiles in the facts of the launch that are worth a variant of their own. */
void specialise(struct kernel *kernel);

/* Takes a Python float as a float32 where the kernel only ever rounds it to one. */
void demote_parameters(struct kernel *kernel);

/* Gives each integer its range, and simplifies what the ranges decide. Leaves the counts stale. */
void ranges_annotate(struct kernel *kernel);

/* Reports what the device lacks, and remarks on needless float64. */
void check_features(struct kernel *kernel);

/* Spells blockIdx * blockDim + threadIdx, and its kin, as the grid's own index. */
void find_global_indices(struct kernel *kernel);

/* Turns a `while` that only counts up to a bound into the range that it is. */
void find_counted_loops(struct kernel *kernel);

/* Writes a subscript that each trip moves by the same amount in terms of the counter. */
void find_inductions(struct kernel *kernel);

/* Has a loop count in 32 bits where its counter is a subscript. */
void narrow_subscript_loops(struct kernel *kernel);

/* For OpenCL: makes each grid barrier the end of one launch, after which the next goes on. */
void cut_at_grid_barriers(struct kernel *kernel);

/* For a CPU: has one physical thread run each block of such a kernel, if it has other barriers too. */
void sweep_blocks(struct kernel *kernel);

/* A query's answer where a physical block runs a logical one with that side, for the thread with that index in it. */
struct expr *query_in_block(struct arena *arena, struct expr *query, struct expr *side, struct expr *local);

/* The logical grid's size, as a parameter. */
struct expr *threads_along(struct kernel *kernel, int axis);

/* Runs each logical thread on the physical thread with the same indices. */
void map_threads(struct kernel *kernel);

/* On OpenCL, turns warp operations into the device's own, or into shared memory and barriers. */
void lower_warps(struct kernel *kernel);

/* Whether some threads of a block can miss a barrier that others reach. */
bool barriers_diverge(struct kernel *kernel, bool ignore_returns);

/* Makes every thread of a block reach every barrier. */
void lift_barriers(struct kernel *kernel);

/* The same for a block, whether or not it needs it. Each plain barrier stays the statement that it was. */
struct block barriers_lift(struct kernel *kernel, struct block block);

/* On NVIDIA's GPUs, has the lanes of a warp meet again after an atomic that becomes a loop. */
void rejoin_after_atomics(struct kernel *kernel);

/* Where the launch's block is larger than the device's, has each physical thread run several logical ones. */
void fold_large_blocks(struct kernel *kernel);

/* Whether any barrier is other than in the kernel's own sequence, or directly in a loop there that has no jump. */
bool barriers_are_tangled(const struct kernel *kernel);

/* Turns Python's ranges into C's loops. Uses the ranges. */
void lower_loops(struct kernel *kernel);

/* Computes in 32 bits what the ranges show to fit. */
void narrow_integers(struct kernel *kernel);

/* Removes what C would leave undefined or would silently widen. */
void lower_operations(struct kernel *kernel);

/* For a GPU: turns runs of copies back into loops, which the vendor's compiler unrolls. */
void reroll_copies(struct kernel *kernel);

/* Marks the memories whose bytes may be written as one type and used as another. */
void find_aliases(struct kernel *kernel);

/* Bytes of the arrays that the kernel declares in a space and uses. */
int64_t declared_bytes(const struct kernel *kernel, enum space space);
int64_t declared_bytes_of(const struct memory *memory);

#define FOR_EACH_FUNCTION(kernel, each) \
    for (struct function **each = (kernel)->functions.items; \
         (each) < (kernel)->functions.items + (kernel)->functions.count; (each)++) \
        if ((*(each))->calls)

#endif
