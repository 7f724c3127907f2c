// gravity, from values.krn, by krn.
//
// Parameters:
//   pull: float32[:, :]
//   place: float32[:, :]
//   place_rows: place.shape[0]
//   mass: float32[:]
// Launch: one thread for each of the source's, rounded up to whole blocks.
// Assumes, with strides in elements:
//   place.shape[1] == 3; pull.shape[1] == 3; sizes and spans are below 2^30; pull.strides[1] == 1
//   pull.strides[0] == 3; place.strides[1] == 1; place.strides[0] == 3; mass.strides[0] == 1
//   no written array overlaps another; mass's address % 16 == 0; place's address % 16 == 0
//   the size is whole blocks
// Compile with --fmad=false: each fused product is written out.

extern "C" __global__ void gravity(float *__restrict__ pull, const float *__restrict__ place, int place_rows,
                                   const float *__restrict__ mass)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x; // line 191
    float total[3] = {0.0f, 0.0f, 0.0f}; // line 192
    if (0 < place_rows) { // line 193
        float place_value[3];
        place_value[0] = place[i * 3]; // line 194
        place_value[1] = place[i * 3 + 1];
        place_value[2] = place[i * 3 + 2];
        int resume = 0; // line 193

        // The loop, 16 trips at a time.
        float total_1 = 0;
        #pragma unroll 1
        for (int j = 0; j < place_rows - 15; j += 16) {
            #pragma unroll
            for (int m = 0; m < 4; m++) { // line 194
                float place_values[12] __attribute__((aligned(16)));
                *(float4 *)(place_values) = *(const float4 *)(place + (j * 3 + m * 12));
                *(float4 *)(place_values + 4) = *(const float4 *)(place + (j * 3 + 4 + m * 12));
                *(float4 *)(place_values + 8) = *(const float4 *)(place + (j * 3 + 8 + m * 12));
                float mass_values[4] __attribute__((aligned(16)));
                *(float4 *)(mass_values) = *(const float4 *)(mass + (j + m * 4)); // line 196
                #pragma unroll
                for (int n = 0; n < 4; n++) { // line 194
                    float gap[3] = {place_values[n * 3] - place_value[0], place_values[n * 3 + 1] - place_value[1],
                            place_values[n * 3 + 2] - place_value[2]};
                    total_1 = fmaf(gap[0], gap[0], 0.0f); // line 195
                    total_1 = fmaf(gap[1], gap[1], total_1);
                    total_1 = fmaf(gap[2], gap[2], total_1);
                    float reach = 1.0f / sqrtf(total_1 + 0.01f);
                    float operand = mass_values[n] * reach * reach * reach; // line 196
                    total[0] = fmaf(operand, gap[0], total[0]);
                    total[1] = fmaf(operand, gap[1], total[1]);
                    total[2] = fmaf(operand, gap[2], total[2]);
                }
            }
            resume = j + 16; // line 193
        }

        // The trips that are left over.
        #pragma unroll 1
        for (int j = resume; j < place_rows; j++) {
            float gap[3];
            #pragma unroll
            for (int m = 0; m < 3; m++) { // line 194
                float place_value_1 = place[j * 3 + m];
                gap[m] = place_value_1 - place_value[m];
            }
            total_1 = fmaf(gap[0], gap[0], 0.0f); // line 195
            total_1 = fmaf(gap[1], gap[1], total_1);
            total_1 = fmaf(gap[2], gap[2], total_1);
            float reach = 1.0f / sqrtf(total_1 + 0.01f);
            float operand = mass[j] * reach * reach * reach; // line 196
            total[0] = fmaf(operand, gap[0], total[0]);
            total[1] = fmaf(operand, gap[1], total[1]);
            total[2] = fmaf(operand, gap[2], total[2]);
        }
    }
    pull[i * 3] = total[0]; // line 197
    pull[i * 3 + 1] = total[1];
    pull[i * 3 + 2] = total[2];
}
