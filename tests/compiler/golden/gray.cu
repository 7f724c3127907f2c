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
//   sizes and spans are below 2^30; rgb.strides[2] == 1; rgb.shape[2] == 3; rgb.strides[1] == 3
//   out.strides[1] == 1; out.strides[0] == out.shape[1]; no written array overlaps another; size z == 1
//   rgb's address % 4 == 0; out.shape[1] % 4 == 0; out's address % 16 == 0; size y <= 262140
//   rgb.strides[0] % 8 == 0
// Compile with --fmad=false: each fused product is written out.

extern "C" __global__ void __launch_bounds__(128) gray(const unsigned char *__restrict__ rgb, int rgb_stride0,
                                                       float *__restrict__ out, int out_rows, int out_columns,
                                                       int threads_x, int threads_y)
{
    // This thread runs several of the source's threads, its lanes: 4 along x.
    int first_y = (int)blockIdx.y * 4 + (int)threadIdx.y;
    int first_x = (int)blockIdx.x * 128 + (int)threadIdx.x * 4;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x + 4 <= threads_x && first_y < threads_y && first_y < out_rows && first_x + 4 <= out_columns) {
        unsigned char rgb_values[12] __attribute__((aligned(4)));
        *(unsigned *)(rgb_values) = *(const unsigned *)(rgb + (first_y * rgb_stride0 + first_x * 3)); // line 36
        *(unsigned *)(rgb_values + 4) = *(const unsigned *)(rgb + (first_y * rgb_stride0 + first_x * 3 + 4));
        *(unsigned *)(rgb_values + 8) = *(const unsigned *)(rgb + (first_y * rgb_stride0 + first_x * 3 + 8));
        float stored[4] __attribute__((aligned(16)));
        #pragma unroll
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            stored[lane_x] = (77 * rgb_values[lane_x * 3] + 150 * rgb_values[lane_x * 3 + 1] +
                    29 * rgb_values[lane_x * 3 + 2]) >> 8;
        }
        *(float4 *)(out + (first_y * out_columns + first_x)) = *(float4 *)(stored);
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            if (first_x + lane_x < threads_x && first_y < threads_y) {
                int x = first_x + lane_x; // line 34
                int y = first_y;
                if (y < out_rows && x < out_columns) { // line 35
                    unsigned char rgb_value = rgb[y * rgb_stride0 + x * 3]; // line 36
                    unsigned char rgb_value_1 = rgb[y * rgb_stride0 + x * 3 + 1];
                    unsigned char rgb_value_2 = rgb[y * rgb_stride0 + x * 3 + 2];
                    out[y * out_columns + x] = (77 * rgb_value + 150 * rgb_value_1 + 29 * rgb_value_2) >> 8;
                }
            }
        }
    }
}
