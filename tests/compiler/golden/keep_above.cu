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
//   sizes and spans are below 2^30; values.strides[0] == 1; kept.strides[0] == 1; count.strides[0] == 1
//   no written array overlaps another; size y == 1; size z == 1

static __device__ int krn_wrap(int index, int extent)
{
    return index < 0 ? index + extent : index;
}

extern "C" __global__ void __launch_bounds__(256) keep_above(const float *__restrict__ values, int values_size,
        float *kept, int kept_size, float limit, int *count, int threads_x)
{
    __shared__ int count_taken[2];
    __shared__ int count_first[1];
    if (threadIdx.x == 0) {
        count_taken[0] = 0; // line 308
    }
    __syncthreads();

    // This thread runs several of the source's threads, its lanes: 8 along x.
    int first_x = (int)blockIdx.x * 2048 + (int)threadIdx.x;
    unsigned char taken[8];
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
            int old = atomicAdd(&count_taken[0], 1);
            place[lane_x] = old;
        }
    }
    __syncthreads();

    // One thread takes all the block's slots from count.
    if (threadIdx.x == 0) {
        int slots = atomicExch(&count_taken[0], 0);
        if (slots != 0) {
            int old = atomicAdd(&count[0], slots);
            count_first[0] = old;
        }
    }
    __syncthreads();
    #pragma unroll
    for (int lane_x = 0; lane_x < 8; lane_x++) {
        if (taken[lane_x] != 0) {
            kept[krn_wrap((unsigned)count_first[0] + place[lane_x], kept_size)] = values_value[lane_x];
        }
    }
}
