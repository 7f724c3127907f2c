/* The chooser's constants. The times beside them are those that bench/survey.py gave for the tuner's candidates on an
 * H100 or an H200, in microseconds. A constant with no time beside it rests on its reason alone. */
#include "ir/schedule/choose/chooser.h"

static const struct costs gpu = {
    /* One block of four warps. A launch of fewer, with no long loop, lasts no longer than it takes to start. */
    .worth_remapping = 128,
    /* Two gathering blocks, below which clearing and flushing the copy cost more than the atomics. */
    .worth_gathering = 512,
    /* Half of what a unit holds: with wide loads, that many keep the memory busy. */
    .full = 1024,
    /* Reuse pays for a lower count: `naive_matmul` takes 167 with 16 lanes, and 189 with 8. */
    .full_with_reuse = 512,
    /* No size always wins. With 32, 128 and 512, `colour_blur` takes 277, 272 and 303, and `rolling_mean` 382, 189
     * and 209. */
    .block_threads = 128,
    /* With 32, 256 and 512, `binning` takes 350, 86 and 85. */
    .gathering_threads = 256,
    /* Eight such blocks fill a unit. */
    .resident_blocks = 8,
    /* Atomics that a block gathers for each element that it flushes. */
    .least_gather_gain = 4,
    /* Four float32 are the widest access. With 1, 2, 4 and 8, `binning` takes 95, 87, 86 and 114. */
    .usual_lanes = 4,
    /* Bounds the vendor's time to compile, which grows with the copies. */
    .largest_jammed = 5000,
    /* An H100 runs some 10 instructions in the time of a byte, and some of the counted loads hit a cache. */
    .work_per_byte = 25,
    /* Loads in flight in a grid-stride loop: `update` takes 486 with 1, and 406 with 8. */
    .stride_trips = 8,
    /* A larger body has enough loads of its own. */
    .largest_long_body = 100,
    /* An eighth of what a unit holds cannot hide any latency. */
    .few_threads = 256,
    /* With 128, 256 and 512, `row_cumsum` takes 124, 116 and 148. */
    .team_threads = 256,
    /* Seven such blocks fit on a unit, and leave it some cache. With 17 and 33 KB, `dense_matvec` takes 134 and 155. */
    .team_bytes = 20 << 10,
    .tile_bytes = 32 << 10,
    /* With 16, 32 and 64 sums in a thread, `product` takes 4024, 3485 and 3313. */
    .tile_registers = 72,
    .occupying_tiles = 3,
    /* With 1, 4, 8 and 16, `keep_above` takes 231, 119, 105 and 139. */
    .ticket_lanes = 8,
};

static const struct costs cpu = {
    /* Below these, the driver's time to wake its threads hides any gain. */
    .worth_remapping = 1024,
    .worth_gathering = 4096,
    .block_threads = 64,
    /* A copy that is one thread's own needs no atomics. */
    .gathering_threads = 1,
    /* Several blocks for each core, so that one that is held up delays little. */
    .resident_blocks = 8,
    .least_gather_gain = 4,
    .largest_jammed = 5000,
    /* Vectors that share a loop's loads. With 1, 2, 4 and 6, `product` takes 10.4, 5.6, 3.5 and 2.9 ms on an EPYC. Six
     * of float32 fill twelve of AVX2's sixteen registers. */
    .usual_lanes = 4,
    .most_rows = 6,
    .threads_per_gathered_byte = 16,
    /* So that no core is left long with the last block. */
    .blocks_per_unit = 8,
    /* A thread that loops hides the cost of starting its block. */
    .looping_threads = 16,
    .long_loop = 16,
    /* Some tens of microseconds, which is what waking the driver's threads takes. */
    .worth_looping = 1 << 16,
    /* A larger body has work enough of its own to overlap, and no registers to spare. */
    .largest_tiled = 2400,
    /* `csr_matvec` does 4 for each, and takes 5.3 ms without vectors and 20 with. */
    .work_per_gather = 16,
    .work_per_atomic = 24,
    /* Vectors that share one atomic on a counter, whose line takes some 70 ns to pass between cores. */
    .ticket_lanes = 8,
    /* A first launch is to stay within 300, and the rest is room for the estimate's error. bench/cpu_first_launch.py
     * measures it. */
    .most_compile_percent = 250,
};

const struct costs *costs_for(const struct target *target)
{
    return target->is_cpu ? &cpu : &gpu;
}
