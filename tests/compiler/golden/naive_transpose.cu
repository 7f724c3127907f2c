// naive_transpose, from more.py, by krn.
//
// Parameters:
//   a: float32[:, :]
//   a_rows: a.shape[0]
//   a_columns: a.shape[1]
//   out: float32[:, :]
//   out_columns: out.shape[1]
//   threads_x: the launch's size
//   threads_y: the launch's size
// Launch:
//   along x, each block of 32 runs 32 of the source's threads along x
//   along y, each block of 4 runs 16 of the source's threads along y
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; a.strides[1] == 1; a.strides[0] == a.shape[1]; out.strides[1] == 1
//   out.strides[0] == out.shape[1]; no written array overlaps another; size z == 1; size y <= 1048560
//   a.shape[1] % 2 == 0; a's address % 8 == 0

extern "C" __global__ void __launch_bounds__(128) naive_transpose(const float *__restrict__ a, int a_rows,
        int a_columns, float *__restrict__ out, int out_columns, int threads_x, int threads_y)
{
    // This thread runs several of the source's threads, its lanes: 4 along y.
    int first_y = (int)blockIdx.y * 16 + (int)threadIdx.y * 4;
    int first_x = (int)blockIdx.x * 32 + (int)threadIdx.x;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x < threads_x && first_y + 4 <= threads_y && first_x < a_rows && first_y + 4 <= a_columns) {
        int a_at = first_x * a_columns + first_y; // line 102
        float2 a_values = *(const float2 *)(a + a_at);
        float2 a_values_1 = *(const float2 *)(a + (a_at + 2));
        out[first_y * out_columns + first_x] = a_values.x;
        out[(first_y + 1) * out_columns + first_x] = a_values.y;
        out[(first_y + 2) * out_columns + first_x] = a_values_1.x;
        out[(first_y + 3) * out_columns + first_x] = a_values_1.y;
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_y = 0; lane_y < 4; lane_y++) {
            if (first_x < threads_x && first_y + lane_y < threads_y) {
                int i = first_x; // line 100
                int j = first_y + lane_y;
                if (i < a_rows && j < a_columns) { // line 101
                    out[j * out_columns + i] = a[i * a_columns + j]; // line 102
                }
            }
        }
    }
}
