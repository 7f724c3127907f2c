// histogram, from suite.py, by krn.
//
// Parameters:
//   data: uint8[:]
//   data_size: data.shape[0]
//   bins: int32[:]
//   threads_x: the launch's size
// Launch:
//   along x, each block of 256 runs 512 of the source's threads along x, and up to 216 blocks share them all
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; data.strides[0] == 1; bins.strides[0] == 1
//   no written array overlaps another; size y == 1; size z == 1; bins.shape[0] == 256
//   data's address % 2 == 0

extern "C" __global__ void __launch_bounds__(256) histogram(const unsigned char *__restrict__ data, int data_size,
        int *__restrict__ bins, int threads_x)
{
    __shared__ int bins_gathered[256];
    // The block gathers its updates of bins in a copy of its own.
    #pragma unroll 1
    for (int element = threadIdx.x; element < 256; element += 256) { // line 98
        bins_gathered[element] = 0;
    }
    __syncthreads();
    int last_block = (threads_x - 1) >> 9;
    int share = last_block / (int)gridDim.x + 1;
    int first_block = blockIdx.x * share;
    int end_block = min((long long)first_block + share, (long long)(last_block + 1));

    // Each block goes over its own stretch of the launch along x.
    #pragma unroll 1
    for (int block_x = first_block; block_x < end_block; block_x++) {
        // This thread runs several of the source's threads, its lanes: 2 along x.
        int first_x = block_x * 512 + (int)threadIdx.x * 2;

        // The interior, where one test stands for the source's tests of bounds.
        if (first_x + 2 <= threads_x && first_x + 2 <= data_size) {
            unsigned short data_values = *(const unsigned short *)(data + first_x);
            atomicAdd(&bins_gathered[(unsigned char)data_values], 1);
            atomicAdd(&bins_gathered[(unsigned char)((unsigned)data_values >> 8)], 1);
        } else {
            // The edge, a lane at a time, with the source's tests.
            #pragma unroll 1
            for (int lane_x = 0; lane_x < 2; lane_x++) {
                if (first_x + lane_x < threads_x) {
                    int i = first_x + lane_x; // line 96
                    if (i < data_size) { // line 97
                        atomicAdd(&bins_gathered[data[i]], 1); // line 98
                    }
                }
            }
        }
    }
    __syncthreads();

    // The block applies its copy to bins.
    #pragma unroll 1
    for (int element = threadIdx.x; element < 256; element += 256) {
        if (bins_gathered[element] != 0) {
            atomicAdd(&bins[element], bins_gathered[element]);
        }
    }
}
