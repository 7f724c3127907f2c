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
//   sizes and spans are below 2^30; a.strides[1] == 1; a.strides[0] == a.shape[1]; b.strides[1] == 1
//   b.strides[0] == b.shape[1]; c.strides[1] == 1; c.strides[0] == c.shape[1]
//   no written array overlaps another; size z == 1; a.shape[0] >= 1; a.strides[0] >= 0; a.shape[1] >= 1
//   a.strides[1] >= 0; b.shape[0] >= 1; b.strides[0] >= 0; b.shape[1] >= 1; b.strides[1] >= 0
//   size x <= 4194240; a.shape[1] % 8 == 0; size x % 8 == 0; size y % 8 == 0; c.shape[0] % 8 == 0
//   c.shape[1] % 8 == 0; c's address % 16 == 0
// Compile with --fmad=false: each fused product is written out.

extern "C" __global__ void __launch_bounds__(128) product(const float *__restrict__ a, int a_rows, int a_columns,
                                                          int a_stride0, int a_stride1, const float *__restrict__ b,
                                                          int b_rows, int b_columns, int b_stride0, int b_stride1,
                                                          float *__restrict__ c, int c_rows, int c_columns,
                                                          int threads_x, int threads_y)
{
    int any_has_come[1];
    __shared__ float a_common_tile[1088] __attribute__((aligned(16)));
    __shared__ float b_common_tile[2112] __attribute__((aligned(16)));
    // This thread runs several of the source's threads, its lanes: 8 along y by 8 along x.
    int first_x = (int)blockIdx.y * 64 + (int)threadIdx.y * 8;
    int first_y = (int)blockIdx.x * 128 + (int)threadIdx.x * 8;
    any_has_come[0] = 0; // line 101
    bool taken = first_x < threads_x && first_y < threads_y;
    bool taken_1 = taken && first_x < c_rows && first_y < c_columns;
    if (taken_1) {
        any_has_come[0] = 1;
    }

    // The whole block runs the loop on line 101, in tiles of 8 trips, if any of its threads comes to it.
    int comers = __syncthreads_count(any_has_come[0] != 0);
    unsigned a_last = (unsigned)((a_rows - 1) * a_stride0 + (a_columns - 1) * a_stride1) & 0x7FFFFFFF;
    unsigned b_last = (unsigned)((b_rows - 1) * b_stride0 + (b_columns - 1) * b_stride1) & 0x7FFFFFFF;
    float total[64] = {0};
    if (comers != 0) {
        int thread = (int)threadIdx.x + (int)threadIdx.y * 16;
        int trips = a_columns;

        // Fetch this thread's share of the first tile.
        float a_common_next[4];
        #pragma unroll
        for (int turn = 0; turn < 4; turn++) {
            a_common_next[turn] = a[min((unsigned)((int)blockIdx.y * 64 + (((thread >> 3) + turn * 16) & 63)) *
                    a_columns + (thread & 7), a_last)];
        }
        float b_common_next[8];
        #pragma unroll
        for (int turn = 0; turn < 8; turn++) {
            b_common_next[turn] = b[min((unsigned)turn * b_columns + ((int)blockIdx.x * 128 + thread), b_last)];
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
        __syncthreads();
        #pragma unroll 1
        for (int tile = 0; tile < trips - 7; tile += 8) {
            int side = (tile >> 3) & 1;

            // Fetch this thread's share of the next tile.
            float a_common_next_1[4];
            #pragma unroll
            for (int turn = 0; turn < 4; turn++) {
                a_common_next_1[turn] = a[min((unsigned)((int)blockIdx.y * 64 + (((thread >> 3) + turn * 16) & 63)) *
                        a_columns + (tile + 8 + (thread & 7)), a_last)];
            }
            float b_common_next_1[8];
            #pragma unroll
            for (int turn = 0; turn < 8; turn++) {
                b_common_next_1[turn] = b[min((unsigned)(tile + (turn + 8)) * b_columns +
                        ((int)blockIdx.x * 128 + thread), b_last)];
            }

            // Run this tile's trips, from shared memory.
            #pragma unroll 2
            for (int trip = 0; trip < 8; trip++) {
                float a_common_tile_values[8] __attribute__((aligned(16)));
                *(float4 *)(a_common_tile_values) =
                        *(float4 *)(a_common_tile + ((side * 8 + trip) * 68 + (int)threadIdx.y * 4));
                *(float4 *)(a_common_tile_values + 4) =
                        *(float4 *)(a_common_tile + ((side * 8 + trip) * 68 + (int)threadIdx.y * 4 + 32));
                float b_common_tile_values[8] __attribute__((aligned(16)));
                *(float4 *)(b_common_tile_values) =
                        *(float4 *)(b_common_tile + ((side * 8 + trip) * 132 + (int)threadIdx.x * 4));
                *(float4 *)(b_common_tile_values + 4) =
                        *(float4 *)(b_common_tile + ((side * 8 + trip) * 132 + (int)threadIdx.x * 4 + 64));
                #pragma unroll
                for (int lane_x = 0; lane_x < 8; lane_x++) { // line 102
                    #pragma unroll
                    for (int lane_y = 0; lane_y < 8; lane_y++) {
                        total[lane_x * 8 + lane_y] = fmaf(a_common_tile_values[lane_x], b_common_tile_values[lane_y],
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
            __syncthreads();
        }
        any_has_come[0] = 0;
    }
    if (taken_1) {
        #pragma unroll
        for (int lane_x = 0; lane_x < 8; lane_x++) { // line 103
            *(float4 *)(c + ((first_x + lane_x) * c_columns + first_y)) = make_float4(total[lane_x * 8],
                    total[lane_x * 8 + 1], total[lane_x * 8 + 2], total[lane_x * 8 + 3]);
            *(float4 *)(c + ((first_x + lane_x) * c_columns + first_y + 4)) = make_float4(total[lane_x * 8 + 4],
                    total[lane_x * 8 + 5], total[lane_x * 8 + 6], total[lane_x * 8 + 7]);
        }
    }
}
