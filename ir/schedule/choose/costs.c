/* The chooser's constants. bench/survey.py measures what they are worth: it times each guess beside other schedules. */
#include "ir/schedule/choose/chooser.h"

static const struct costs gpu = {
    .worth_remapping = 128,
    .worth_gathering = 512,
    .full = 1024,
    .full_with_reuse = 512,
    .block_threads = 128,
    .gathering_threads = 256,
    .resident_blocks = 8,
    .least_gather_gain = 4,
    .usual_lanes = 4,
    .largest_jammed = 5000,
    .work_per_byte = 25,
    .stride_trips = 8,
    .largest_long_body = 100,
};

static const struct costs cpu = {
    .worth_remapping = 1024,
    .worth_gathering = 4096,
    .block_threads = 64,
    .gathering_threads = 1,
    .resident_blocks = 8,
    .least_gather_gain = 4,
    .largest_jammed = 5000,
    .most_compile_percent = 250,
};

const struct costs *costs_for(const struct target *target)
{
    return target->is_cpu ? &cpu : &gpu;
}
