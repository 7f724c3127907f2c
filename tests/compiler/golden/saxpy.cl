// saxpy, from suite.py, by krn.
//
// Parameters:
//   out: float32[:]
//   out_size: out.shape[0]
//   x: float32[:]
//   y: float32[:]
//   threads_x: the launch's size
// Launch:
//   along x, each block of 128 runs 512 of the source's threads along x
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; out's offset == 0; out.strides[0] == 1; x's offset == 0
//   x.strides[0] == 1; y's offset == 0; y.strides[0] == 1; no written array overlaps another; size y == 1
//   size z == 1

#pragma OPENCL FP_CONTRACT OFF

__kernel void __attribute__((reqd_work_group_size(128, 1, 1))) saxpy(__global float *restrict out, int out_size,
        __global const float *restrict x, __global const float *restrict y, float a, int threads_x)
{
    // This thread runs several of the source's threads, its lanes: 4 along x.
    int first_x = (int)get_group_id(0) * 512 + (int)get_local_id(0) * 4;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x + 4 <= threads_x && first_x + 4 <= out_size) {
        float4 x_values = *(__global const float4 *)(x + first_x); // line 19
        float4 y_values = *(__global const float4 *)(y + first_x);
        *(__global float4 *)(out + first_x) = (float4)(fma(a, x_values.x, y_values.x), fma(a, x_values.y, y_values.y),
                fma(a, x_values.z, y_values.z), fma(a, x_values.w, y_values.w));
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            if (first_x + lane_x < threads_x) {
                int i = first_x + lane_x; // line 17
                if (i < out_size) { // line 18
                    out[i] = fma(a, x[i], y[i]); // line 19
                }
            }
        }
    }
}
