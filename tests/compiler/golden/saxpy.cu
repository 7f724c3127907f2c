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
//   sizes and spans are below 2^30; out.strides[0] == 1; x.strides[0] == 1; y.strides[0] == 1
//   no written array overlaps another; size y == 1; size z == 1; x's address % 16 == 0
//   y's address % 16 == 0; out's address % 16 == 0
// Compile with --fmad=false: each fused product is written out.

extern "C" __global__ void __launch_bounds__(128) saxpy(float *__restrict__ out, int out_size,
                                                        const float *__restrict__ x, const float *__restrict__ y,
                                                        float a, int threads_x)
{
    // This thread runs several of the source's threads, its lanes: 4 along x.
    int first_x = (int)blockIdx.x * 512 + (int)threadIdx.x * 4;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x + 4 <= threads_x && first_x + 4 <= out_size) {
        float4 x_values = *(const float4 *)(x + first_x); // line 19
        float4 y_values = *(const float4 *)(y + first_x);
        *(float4 *)(out + first_x) = make_float4(fmaf(a, x_values.x, y_values.x), fmaf(a, x_values.y, y_values.y),
                fmaf(a, x_values.z, y_values.z), fmaf(a, x_values.w, y_values.w));
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_x = 0; lane_x < 4; lane_x++) {
            if (first_x + lane_x < threads_x) {
                int i = first_x + lane_x; // line 17
                if (i < out_size) { // line 18
                    out[i] = fmaf(a, x[i], y[i]); // line 19
                }
            }
        }
    }
}
