// heat, from suite.py, by krn.
//
// Parameters:
//   new_: float32[:, :]
//   new_columns: new.shape[1]
//   old: float32[:, :]
//   old_rows: old.shape[0]
//   old_columns: old.shape[1]
//   threads_x: the launch's size
//   threads_y: the launch's size
// Launch:
//   along x, each block of 32 runs 128 of the source's threads along y
//   along y, each block of 4 runs 8 of the source's threads along x
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; new.strides[1] == 1; new.strides[0] == new.shape[1]
//   old.strides[1] == 1; old.strides[0] == old.shape[1]; no written array overlaps another; size z == 1
//   old.shape[1] % 4 == 0; old's address % 16 == 0; new.shape[1] % 4 == 0; new's address % 16 == 0
//   size x <= 524280
// Compile with --fmad=false: each fused product is written out.

extern "C" __global__ void __launch_bounds__(128) heat(float *__restrict__ new_, int new_columns,
                                                       const float *__restrict__ old, int old_rows, int old_columns,
                                                       float k, int threads_x, int threads_y)
{
    // This thread runs several of the source's threads, its lanes: 4 along y by 2 along x.
    int first_x = (int)blockIdx.y * 8 + (int)threadIdx.y * 2;
    int first_y = (int)blockIdx.x * 128 + (int)threadIdx.x * 4;

    // The interior, where one test stands for the source's tests of bounds.
    if (first_x + 2 <= threads_x && first_y + 4 <= threads_y && 1 <= first_x && first_x + 3 <= old_rows &&
            1 <= first_y && first_y + 5 <= old_columns) {
        float4 old_values = *(const float4 *)(old + ((first_x - 1) * old_columns + first_y)); // line 59
        int old_at = (first_x + 1) * old_columns + first_y;
        float4 old_values_1 = *(const float4 *)(old + old_at);
        int old_at_1 = first_x * old_columns + (first_y - 1);
        float old_value = old[old_at_1];
        float4 old_values_2 = *(const float4 *)(old + (old_at_1 + 1));
        float around = old_values.x + old_values_1.x + old_value + old_values_2.y;
        float around_1 = old_values.y + old_values_1.y + old_values_2.x + old_values_2.z;
        float around_2 = old_values.z + old_values_1.z + old_values_2.y + old_values_2.w;
        float old_value_1 = old[old_at_1 + 5];
        float around_3 = old_values.w + old_values_1.w + old_values_2.z + old_value_1;
        float old_value_2 = old[old_at - 1];
        float4 old_values_3 = *(const float4 *)(old + ((first_x + 2) * old_columns + first_y));
        float around_4 = old_values_2.x + old_values_3.x + old_value_2 + old_values_1.y;
        float around_5 = old_values_2.y + old_values_3.y + old_values_1.x + old_values_1.z;
        float around_6 = old_values_2.z + old_values_3.z + old_values_1.y + old_values_1.w;
        float old_value_3 = old[old_at + 4];
        float around_7 = old_values_2.w + old_values_3.w + old_values_1.z + old_value_3;
        *(float4 *)(new_ + (first_x * new_columns + first_y)) = make_float4(fmaf(k, fmaf(-4.0f, old_values_2.x, around),
                old_values_2.x), fmaf(k, fmaf(-4.0f, old_values_2.y, around_1), old_values_2.y),
                fmaf(k, fmaf(-4.0f, old_values_2.z, around_2), old_values_2.z),
                fmaf(k, fmaf(-4.0f, old_values_2.w, around_3), old_values_2.w)); // line 60
        *(float4 *)(new_ + ((first_x + 1) * new_columns + first_y)) = make_float4(fmaf(k,
                fmaf(-4.0f, old_values_1.x, around_4), old_values_1.x),
                fmaf(k, fmaf(-4.0f, old_values_1.y, around_5), old_values_1.y),
                fmaf(k, fmaf(-4.0f, old_values_1.z, around_6), old_values_1.z),
                fmaf(k, fmaf(-4.0f, old_values_1.w, around_7), old_values_1.w));
    } else {
        // The edge, a lane at a time, with the source's tests.
        #pragma unroll 1
        for (int lane_x = 0; lane_x < 2; lane_x++) {
            #pragma unroll 1
            for (int lane_y = 0; lane_y < 4; lane_y++) {
                if (first_x + lane_x < threads_x && first_y + lane_y < threads_y) {
                    int i = first_x + lane_x; // line 57
                    int j = first_y + lane_y;
                    if (0 < i && i < old_rows - 1 && 0 < j && j < old_columns - 1) { // line 58
                        int old_at = i * old_columns + (j - 1); // line 59
                        float old_value = old[old_at];
                        float old_value_1 = old[old_at + 2];
                        float around = old[(i - 1) * old_columns + j] + old[(i + 1) * old_columns + j] + old_value +
                                old_value_1;
                        float old_value_2 = old[old_at + 1]; // line 60
                        new_[i * new_columns + j] = fmaf(k, fmaf(-4.0f, old_value_2, around), old_value_2);
                    }
                }
            }
        }
    }
}
