// product, from field.py, by krn.
//
// Parameters:
//   a: float32[:, :]
//   a_rows: a.shape[0]
//   a_columns: a.shape[1]
//   a_stride0: the stride of axis 0 of a, in elements
//   a_stride1: the stride of axis 1 of a, in elements
//   b: float32[:, :]
//   b_rows: b.shape[0]
//   b_columns: b.shape[1]
//   b_stride0: the stride of axis 0 of b, in elements
//   b_stride1: the stride of axis 1 of b, in elements
//   c: float32[:, :]
//   c_rows: c.shape[0]
//   c_columns: c.shape[1]
//   threads_x: the launch's size
//   threads_y: the launch's size
// Launch:
//   along x, each block of 16 runs 128 of the source's threads along y
//   along y, each block of 8 runs 64 of the source's threads along x
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; a's offset == 0; a.strides[1] == 1; a.strides[0] == a.shape[1]
//   b's offset == 0; b.strides[1] == 1; b.strides[0] == b.shape[1]; c's offset == 0; c.strides[1] == 1
//   c.strides[0] == c.shape[1]; no written array overlaps another; size z == 1; a.shape[0] >= 1
//   a.strides[0] >= 0; a.shape[1] >= 1; a.strides[1] >= 0; b.shape[0] >= 1; b.strides[0] >= 0
//   b.shape[1] >= 1; b.strides[1] >= 0; size x <= 4194240; a.shape[1] % 8 == 0; size x % 8 == 0
//   size y % 8 == 0; c.shape[0] % 8 == 0; c.shape[1] % 8 == 0

#pragma OPENCL FP_CONTRACT OFF

static __attribute__((always_inline)) int krn_barrier_count(__local int *votes, bool vote)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0)
        *votes = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (vote)
        atomic_inc(votes);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *votes;
}

__kernel void __attribute__((reqd_work_group_size(16, 8, 1))) product(__global const float *restrict a, int a_rows,
        int a_columns, int a_stride0, int a_stride1, __global const float *restrict b, int b_rows, int b_columns,
        int b_stride0, int b_stride1, __global float *restrict c, int c_rows, int c_columns, int threads_x,
        int threads_y)
{
    __local int votes;
    int any_has_come[1];
    __local float a_common_tile[1088] __attribute__((aligned(16)));
    __local float b_common_tile[2112] __attribute__((aligned(16)));
    // This thread runs several of the source's threads, its lanes: 8 along y by 8 along x.
    int first_x = (int)get_group_id(1) * 64 + (int)get_local_id(1) * 8;
    int first_y = (int)get_group_id(0) * 128 + (int)get_local_id(0) * 8;
    any_has_come[0] = 0; // line 101
    bool taken = first_x < threads_x && first_y < threads_y;
    bool taken_1 = taken && first_x < c_rows && first_y < c_columns;
    if (taken_1) {
        any_has_come[0] = 1;
    }

    // The whole block runs the loop on line 101, in tiles of 8 trips, if any of its threads comes to it.
    int comers = krn_barrier_count(&votes, any_has_come[0] != 0);
    uint a_last = (uint)((a_rows - 1) * a_stride0 + (a_columns - 1) * a_stride1) & 0x7FFFFFFF;
    uint b_last = (uint)((b_rows - 1) * b_stride0 + (b_columns - 1) * b_stride1) & 0x7FFFFFFF;
    float total[64] = {0};
    if (comers != 0) {
        int thread = (int)get_local_id(0) + (int)get_local_id(1) * 16;
        int trips = a_columns;

        // Fetch this thread's share of the first tile.
        float a_common_next[4];
        #pragma unroll
        for (int turn = 0; turn < 4; turn++) {
            a_common_next[turn] = a[min((uint)((int)get_group_id(1) * 64 + (((thread >> 3) + turn * 16) & 63)) *
                    a_columns + (thread & 7), a_last)];
        }
        float b_common_next[8];
        #pragma unroll
        for (int turn = 0; turn < 8; turn++) {
            b_common_next[turn] = b[min((uint)turn * b_columns + ((int)get_group_id(0) * 128 + thread), b_last)];
        }

        // Put it in shared memory.
        #pragma unroll
        for (int turn = 0; turn < 4; turn++) {
            a_common_tile[(thread & 7) * 68 +
                    (((((thread >> 3) + turn * 16) & 63) >> 3) * 4 + ((((thread >> 3) + turn * 16) & 7) >> 2) * 32 +
                    (((thread >> 3) + turn * 16) & 3))] = a_common_next[turn];
        }
        #pragma unroll
        for (int turn = 0; turn < 8; turn++) {
            b_common_tile[(thread >> 3) * 4 + ((thread & 7) >> 2) * 64 + (thread & 3) + turn * 132] =
                    b_common_next[turn];
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        #pragma unroll 1
        for (int tile = 0; tile < trips - 7; tile += 8) {
            int side = (tile >> 3) & 1;

            // Fetch this thread's share of the next tile.
            float a_common_next_1[4];
            #pragma unroll
            for (int turn = 0; turn < 4; turn++) {
                a_common_next_1[turn] = a[min((uint)((int)get_group_id(1) * 64 + (((thread >> 3) + turn * 16) & 63)) *
                        a_columns + (tile + 8 + (thread & 7)), a_last)];
            }
            float b_common_next_1[8];
            #pragma unroll
            for (int turn = 0; turn < 8; turn++) {
                b_common_next_1[turn] = b[min((uint)(tile + (turn + 8)) * b_columns +
                        ((int)get_group_id(0) * 128 + thread), b_last)];
            }

            // Run this tile's trips, from shared memory.
            #pragma unroll
            for (int trip = 0; trip < 8; trip++) {
                float a_common_tile_values[8] __attribute__((aligned(16)));
                *(float4 *)(a_common_tile_values) =
                        *(__local float4 *)(a_common_tile + ((side * 8 + trip) * 68 + (int)get_local_id(1) * 4));
                *(float4 *)(a_common_tile_values + 4) =
                        *(__local float4 *)(a_common_tile + ((side * 8 + trip) * 68 + (int)get_local_id(1) * 4 + 32));
                float b_common_tile_values[8] __attribute__((aligned(16)));
                *(float4 *)(b_common_tile_values) =
                        *(__local float4 *)(b_common_tile + ((side * 8 + trip) * 132 + (int)get_local_id(0) * 4));
                *(float4 *)(b_common_tile_values + 4) =
                        *(__local float4 *)(b_common_tile + ((side * 8 + trip) * 132 + (int)get_local_id(0) * 4 + 64));
                #pragma unroll
                for (int lane_x = 0; lane_x < 8; lane_x++) { // line 102
                    #pragma unroll
                    for (int lane_y = 0; lane_y < 8; lane_y++) {
                        total[lane_x * 8 + lane_y] = fma(a_common_tile_values[lane_x], b_common_tile_values[lane_y],
                                total[lane_x * 8 + lane_y]);
                    }
                }
            }

            // Put the next tile in the other side of shared memory.
            #pragma unroll
            for (int turn = 0; turn < 4; turn++) { // line 101
                a_common_tile[((side ^ 1) * 8 + (thread & 7)) * 68 +
                        (((((thread >> 3) + turn * 16) & 63) >> 3) * 4 + ((((thread >> 3) + turn * 16) & 7) >> 2) * 32 +
                        (((thread >> 3) + turn * 16) & 3))] = a_common_next_1[turn];
            }
            #pragma unroll
            for (int turn = 0; turn < 8; turn++) {
                b_common_tile[((side ^ 1) * 8 + turn) * 132 +
                        ((thread >> 3) * 4 + ((thread & 7) >> 2) * 64 + (thread & 3))] = b_common_next_1[turn];
            }
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        }
        any_has_come[0] = 0;
    }
    if (taken_1) {
        #pragma unroll
        for (int lane_x = 0; lane_x < 8; lane_x++) { // line 103
            *(__global float4 *)(c + ((first_x + lane_x) * c_columns + first_y)) =
                    (float4)(total[lane_x * 8], total[lane_x * 8 + 1], total[lane_x * 8 + 2], total[lane_x * 8 + 3]);
            *(__global float4 *)(c + ((first_x + lane_x) * c_columns + first_y + 4)) = (float4)(total[lane_x * 8 + 4],
                    total[lane_x * 8 + 5], total[lane_x * 8 + 6], total[lane_x * 8 + 7]);
        }
    }
}
