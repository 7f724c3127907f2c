// keep_above, from field.py, by krn.
//
// Parameters:
//   values: float32[:]
//   values_size: values.shape[0]
//   kept: float32[:]
//   kept_size: kept.shape[0]
//   count: int32[:]
//   threads_x: the launch's size
// Launch:
//   along x, each block of 256 runs 2048 of the source's threads along x
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; values's offset == 0; values.strides[0] == 1; kept's offset == 0
//   kept.strides[0] == 1; count's offset == 0; count.strides[0] == 1; no written array overlaps another
//   size y == 1; size z == 1

static int krn_wrap(int index, int extent)
{
    return index < 0 ? index + extent : index;
}

__kernel void __attribute__((reqd_work_group_size(256, 1, 1))) keep_above(__global const float *restrict values,
        int values_size, __global float *kept, int kept_size, float limit, __global int *count, int threads_x)
{
    __local int count_taken[2];
    __local int count_first[1];
    if ((int)get_local_id(0) == 0) {
        count_taken[0] = 0; // line 308
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // This thread runs several of the source's threads, its lanes: 8 along x.
    int first_x = (int)get_group_id(0) * 2048 + (int)get_local_id(0);
    uchar taken[8];
    #pragma unroll
    for (int lane_x = 0; lane_x < 8; lane_x++) {
        bool taken_1 = first_x + lane_x * 256 < threads_x;
        taken[lane_x] = taken_1 && first_x + lane_x * 256 < values_size && values[first_x + lane_x * 256] > limit;
    }
    float values_value[8] = {0};
    int place[8] = {0};
    #pragma unroll
    for (int lane_x = 0; lane_x < 8; lane_x++) {
        if (taken[lane_x] != 0) {
            values_value[lane_x] = values[first_x + lane_x * 256];
            int old = atomic_add(&count_taken[0], 1);
            place[lane_x] = old;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // One thread takes all the block's slots from count.
    if ((int)get_local_id(0) == 0) {
        int slots = atomic_xchg(&count_taken[0], 0);
        if (slots != 0) {
            int old = atomic_add(&count[0], slots);
            count_first[0] = old;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    #pragma unroll
    for (int lane_x = 0; lane_x < 8; lane_x++) {
        if (taken[lane_x] != 0) {
            kept[krn_wrap((uint)count_first[0] + place[lane_x], kept_size)] = values_value[lane_x];
        }
    }
}
