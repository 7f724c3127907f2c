// gray, from suite.py, by krn.
//
// Parameters:
//   rgb: uint8[:, :, :]
//   rgb_stride0: the stride of axis 0 of rgb, in elements
//   out: float32[:, :]
//   out_rows: out.shape[0]
//   out_columns: out.shape[1]
//   threads_x: the launch's size
//   threads_y: the launch's size
// Launch:
//   along x, each block of 32 runs 128 of the source's threads along x
//   along y, each block of 4 runs 4 of the source's threads along y
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; rgb's offset == 0; rgb.strides[2] == 1; rgb.shape[2] == 3
//   rgb.strides[1] == 3; out's offset == 0; out.strides[1] == 1; out.strides[0] == out.shape[1]
//   no written array overlaps another; size z == 1; out.shape[1] % 4 == 0; size y <= 262140
//   rgb.strides[0] % 8 == 0

#pragma OPENCL FP_CONTRACT OFF

__kernel void __attribute__((reqd_work_group_size(32, 4, 1))) gray(__global const uchar *restrict rgb, int rgb_stride0,
        __global float *restrict out, int out_rows, int out_columns, int threads_x, int threads_y)
{
    // This thread runs several of the source's threads, its lanes: 4 along x.
    int first_y = (int)get_group_id(1) * 4 + (int)get_local_id(1);
    int first_x = (int)get_group_id(0) * 128 + (int)get_local_id(0) * 4;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x + 4 <= threads_x && first_y < threads_y && first_y < out_rows && first_x + 4 <= out_columns) {
        uchar rgb_values[12] __attribute__((aligned(4)));
        *(uint *)(rgb_values) = *(__global const uint *)(rgb + (first_y * rgb_stride0 + first_x * 3)); // line 36
        *(uint *)(rgb_values + 4) = *(__global const uint *)(rgb + (first_y * rgb_stride0 + first_x * 3 + 4));
        *(uint *)(rgb_values + 8) = *(__global const uint *)(rgb + (first_y * rgb_stride0 + first_x * 3 + 8));
        float stored[4] __attribute__((aligned(16)));
        #pragma unroll
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            stored[lane_x] = (77 * rgb_values[lane_x * 3] + 150 * rgb_values[lane_x * 3 + 1] +
                    29 * rgb_values[lane_x * 3 + 2]) >> 8;
        }
        *(__global float4 *)(out + (first_y * out_columns + first_x)) = *(float4 *)(stored);
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            if (first_x + lane_x < threads_x && first_y < threads_y) {
                int x = first_x + lane_x; // line 34
                int y = first_y;
                if (y < out_rows && x < out_columns) { // line 35
                    uchar rgb_value = rgb[y * rgb_stride0 + x * 3]; // line 36
                    uchar rgb_value_1 = rgb[y * rgb_stride0 + x * 3 + 1];
                    uchar rgb_value_2 = rgb[y * rgb_stride0 + x * 3 + 2];
                    out[y * out_columns + x] = (77 * rgb_value + 150 * rgb_value_1 + 29 * rgb_value_2) >> 8;
                }
            }
        }
    }
}
