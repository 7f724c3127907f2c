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
//   sizes and spans are below 2^30; data's offset == 0; data.strides[0] == 1; bins's offset == 0
//   bins.strides[0] == 1; no written array overlaps another; size y == 1; size z == 1
//   bins.shape[0] == 256

__kernel void __attribute__((reqd_work_group_size(256, 1, 1))) histogram(__global const uchar *restrict data,
        int data_size, __global int *restrict bins, int threads_x)
{
    __local int bins_gathered[256];
    // The block gathers its updates of bins in a copy of its own.
    #pragma unroll 1
    for (int element = get_local_id(0); element < 256; element += 256) { // line 98
        bins_gathered[element] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int last_block = (threads_x - 1) >> 9;
    int share = last_block / (int)get_num_groups(0) + 1;
    int first_block = (uint)get_group_id(0) * share;
    int end_block = min((long)first_block + share, (long)(last_block + 1));

    // Each block goes over its own stretch of the launch along x.
    #pragma unroll 1
    for (int block_x = first_block; block_x < end_block; block_x++) {
        // This thread runs several of the source's threads, its lanes: 2 along x.
        int first_x = block_x * 512 + (int)get_local_id(0) * 2;

        // The interior, where one test stands for the source's tests of bounds.
        if (first_x + 2 <= threads_x && first_x + 2 <= data_size) {
            ushort data_values = *(__global const ushort *)(data + first_x);
            atomic_add(&bins_gathered[(uchar)data_values], 1);
            atomic_add(&bins_gathered[(uchar)((uint)data_values >> 8)], 1);
        } else {
            // The edge, a lane at a time, with the source's tests.
            #pragma unroll 1
            for (int lane_x = 0; lane_x < 2; lane_x++) {
                if (first_x + lane_x < threads_x) {
                    int i = first_x + lane_x; // line 96
                    if (i < data_size) { // line 97
                        atomic_add(&bins_gathered[data[i]], 1); // line 98
                    }
                }
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // The block applies its copy to bins.
    #pragma unroll 1
    for (int element = get_local_id(0); element < 256; element += 256) {
        if (bins_gathered[element] != 0) {
            atomic_add(&bins[element], bins_gathered[element]);
        }
    }
}
