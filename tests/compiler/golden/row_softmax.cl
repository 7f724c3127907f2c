// row_softmax, from field.py, by krn.
//
// Parameters:
//   x: float32[:, :]
//   x_rows: x.shape[0]
//   x_columns: x.shape[1]
//   out: float32[:, :]
//   out_columns: out.shape[1]
//   threads_x: the launch's size
// Launch:
//   along x, each block of 288 runs 8 of the source's threads along x
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; x's offset == 0; x.strides[1] == 1; x.strides[0] == x.shape[1]
//   out's offset == 0; out.strides[1] == 1; out.strides[0] == out.shape[1]
//   no written array overlaps another; size y == 1; size z == 1; x.shape[1] % 4 == 0
//   out.shape[1] % 4 == 0

#pragma OPENCL FP_CONTRACT OFF

__kernel void __attribute__((reqd_work_group_size(288, 1, 1))) row_softmax(__global const float *restrict x, int x_rows,
        int x_columns, __global float *out, int out_columns, int threads_x)
{
    __local int chosen_parts[264] __attribute__((aligned(16)));
    __local float top_parts[264] __attribute__((aligned(16)));
    __local int trips_shown[8] __attribute__((aligned(16)));
    __local float out_value_cells[4160] __attribute__((aligned(16)));
    __local float top_shown[8] __attribute__((aligned(16)));
    __local int trips_shown_1[8] __attribute__((aligned(16)));
    __local float top_shown_1[8] __attribute__((aligned(16)));
    __local float total_shown[8] __attribute__((aligned(16)));
    __local int trips_shown_2[8] __attribute__((aligned(16)));
    int first_x = (int)get_group_id(0) * 8 + (int)get_local_id(0);

    // The first 8 threads, the owners, run the source's threads. Those from 32 on are their teams' members.
    int trips = 0; // line 17
    int trips_1 = 0; // line 21
    int trips_2 = 0; // line 24
    bool taken = (int)get_local_id(0) < 8;
    bool taken_1 = taken && first_x < threads_x;
    bool taken_2 = taken_1 && first_x < x_rows;
    float top = 0;
    if (taken_2) {
        top = x[first_x * x_columns]; // line 16
        trips = x_columns; // line 17
    }

    // A team of 32 members runs the loop on line 17 for each owner, whose values it reads from here.
    if ((int)get_local_id(0) < 8) {
        trips_shown[get_local_id(0)] = trips;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int slot = max((int)get_local_id(0) - 32, 0) >> 5;
    int member = max((int)get_local_id(0) - 32, 0) & 31;
    int served = (int)get_group_id(0) * 8 + slot;
    int trips_3 = trips_shown[slot];
    int chosen_part = -1;
    float top_part = -INFINITY;

    // The members share out the trips, 256 at a time.
    if ((int)get_local_id(0) >= 32) {
        #pragma unroll 1
        for (int tile = 0; tile < trips_3; tile += 256) {
            int length = max(min(trips_3 - tile, 256), 0);
            if (member * 4 < length) {
                int j = tile + member * 4;
                int j_1 = tile + ((member + 32) * 4 < length ? member + 32 : member) * 4;
                float4 x_values = *(__global const float4 *)(x + (served * x_columns + j)); // line 18
                float4 x_values_1 = *(__global const float4 *)(x + (served * x_columns + j_1));
                if (x_values.x > top_part) {
                    top_part = x_values.x; // line 19
                    chosen_part = tile + member * 4; // line 17
                }
                if (x_values.y > top_part) { // line 18
                    top_part = x_values.y; // line 19
                    chosen_part = tile + member * 4 + 1; // line 17
                }
                if (x_values.z > top_part) { // line 18
                    top_part = x_values.z; // line 19
                    chosen_part = tile + member * 4 + 2; // line 17
                }
                if (x_values.w > top_part) { // line 18
                    top_part = x_values.w; // line 19
                    chosen_part = tile + member * 4 + 3; // line 17
                }
                if ((member + 32) * 4 < length) {
                    if (x_values_1.x > top_part) { // line 18
                        top_part = x_values_1.x; // line 19
                        chosen_part = tile + (member + 32) * 4; // line 17
                    }
                    if (x_values_1.y > top_part) { // line 18
                        top_part = x_values_1.y; // line 19
                        chosen_part = tile + (member + 32) * 4 + 1; // line 17
                    }
                    if (x_values_1.z > top_part) { // line 18
                        top_part = x_values_1.z; // line 19
                        chosen_part = tile + (member + 32) * 4 + 2; // line 17
                    }
                    if (x_values_1.w > top_part) { // line 18
                        top_part = x_values_1.w; // line 19
                        chosen_part = tile + (member + 32) * 4 + 3; // line 17
                    }
                }
            }
        }
    }
    if ((int)get_local_id(0) >= 32) {
        chosen_parts[slot * 33 + member] = chosen_part;
        top_parts[slot * 33 + member] = top_part;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // Each owner combines its members' results.
    if (trips > 0) {
        int chosen = -1;
        for (int turn = 0; turn < 32; turn++) {
            int chosen_part_1 = chosen_parts[(int)get_local_id(0) * 33 + turn];
            float top_part_1 = top_parts[(int)get_local_id(0) * 33 + turn];
            if ((chosen_part_1 > -1) & ((top_part_1 > top) | ((top_part_1 == top) & (chosen_part_1 < chosen)))) {
                chosen = chosen_part_1;
                top = top_part_1;
            }
        }
    }
    if (taken_2) {
        trips_1 = x_columns; // line 21
    }

    // A team of 32 members runs the loop on line 21 for each owner, whose values it reads from here.
    if ((int)get_local_id(0) < 8) {
        top_shown[get_local_id(0)] = top;
        trips_shown_1[get_local_id(0)] = trips_1;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int slot_1 = max((int)get_local_id(0) - 32, 0) >> 5;
    int member_1 = max((int)get_local_id(0) - 32, 0) & 31;
    int served_1 = (int)get_group_id(0) * 8 + slot_1;
    float top_1 = top_shown[slot_1];
    int trips_4 = trips_shown_1[slot_1];
    int longest = 0;
    for (int other = 0; other < 8; other++) {
        int trips_5 = trips_shown_1[other];
        longest = max(longest, trips_5);
    }
    float total = 0;
    #pragma unroll 1
    for (int tile = 0; tile < longest + 256; tile += 256) {
        if ((int)get_local_id(0) >= 32) {
            // The members start this tile's trips, and leave their values in shared memory.
            int cell_row = ((tile >> 8) & 1) * 8 + slot_1;
            int length = max(min(trips_4 - tile, 256), 0);
            if (member_1 * 4 < length) {
                int j = tile + member_1 * 4;
                int j_1 = tile + ((member_1 + 32) * 4 < length ? member_1 + 32 : member_1) * 4;
                float x_values[8] __attribute__((aligned(16)));
                *(float4 *)(x_values) = *(__global const float4 *)(x + (served_1 * x_columns + j)); // line 22
                *(float4 *)(x_values + 4) = *(__global const float4 *)(x + (served_1 * x_columns + j_1));
                float out_value[8];
                #pragma unroll
                for (int turn = 0; turn < 8; turn++) {
                    out_value[turn] = exp(x_values[turn] - top_1);
                }
                *(__local float4 *)(out_value_cells + (cell_row * 260 + member_1 * 4)) =
                        (float4)(out_value[0], out_value[1], out_value[2], out_value[3]); // line 21
                if ((member_1 + 32) * 4 < length) {
                    *(__local float4 *)(out_value_cells + (cell_row * 260 + (member_1 + 32) * 4)) =
                            (float4)(out_value[4], out_value[5], out_value[6], out_value[7]);
                }
            }
        } else if (tile >= 256) {
            // Each owner does, in order, what passes from trip to trip in the tile before.
            int cell_row = (((tile - 256) >> 8) & 1) * 8 + (int)get_local_id(0);
            int length = max(min(trips_1 - (tile - 256), 256), 0);
            #pragma unroll 1
            for (int column = 0; column < length - 31; column += 32) {
                float out_value_cells_values[32] __attribute__((aligned(16)));
                #pragma unroll
                for (int k = 0; k < 8; k++) {
                    *(float4 *)(out_value_cells_values + k * 4) =
                            *(__local float4 *)(out_value_cells + (cell_row * 260 + column + k * 4));
                }
                #pragma unroll
                for (int turn = 0; turn < 32; turn++) { // line 23
                    total += out_value_cells_values[turn];
                }
            }
            #pragma unroll 1
            for (int column = (length >> 5) * 32; column < length - 3; column += 4) { // line 21
                float out_value_cells_values[4] __attribute__((aligned(16)));
                *(float4 *)(out_value_cells_values) = *(__local float4 *)(out_value_cells + (cell_row * 260 + column));
                #pragma unroll
                for (int turn = 0; turn < 4; turn++) { // line 23
                    total += out_value_cells_values[turn];
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    if (taken_2) {
        trips_2 = x_columns; // line 24
    }

    // A team of 32 members runs the loop on line 24 for each owner, whose values it reads from here.
    if ((int)get_local_id(0) < 8) {
        top_shown_1[get_local_id(0)] = top;
        total_shown[get_local_id(0)] = total;
        trips_shown_2[get_local_id(0)] = trips_2;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int slot_2 = max((int)get_local_id(0) - 32, 0) >> 5;
    int member_2 = max((int)get_local_id(0) - 32, 0) & 31;
    int served_2 = (int)get_group_id(0) * 8 + slot_2;
    float top_2 = top_shown_1[slot_2];
    float total_1 = total_shown[slot_2];
    int trips_6 = trips_shown_2[slot_2];

    // The members share out the trips, 256 at a time.
    if ((int)get_local_id(0) >= 32) {
        #pragma unroll 1
        for (int tile = 0; tile < trips_6; tile += 256) {
            int length = max(min(trips_6 - tile, 256), 0);
            if (member_2 * 4 < length) {
                int j = tile + member_2 * 4;
                int j_1 = tile + ((member_2 + 32) * 4 < length ? member_2 + 32 : member_2) * 4;
                float x_values[4] __attribute__((aligned(16)));
                *(float4 *)(x_values) = *(__global const float4 *)(x + (served_2 * x_columns + j)); // line 25
                float x_values_1[4] __attribute__((aligned(16)));
                *(float4 *)(x_values_1) = *(__global const float4 *)(x + (served_2 * x_columns + j_1));
                float stored[4] __attribute__((aligned(16)));
                #pragma unroll
                for (int k = 0; k < 4; k++) {
                    stored[k] = exp(x_values[k] - top_2) / total_1;
                }
                *(__global float4 *)(out + (served_2 * out_columns + j)) = *(float4 *)(stored);
                if ((member_2 + 32) * 4 < length) { // line 24
                    float stored_1[4] __attribute__((aligned(16)));
                    #pragma unroll
                    for (int k = 0; k < 4; k++) { // line 25
                        stored_1[k] = exp(x_values_1[k] - top_2) / total_1;
                    }
                    *(__global float4 *)(out + (served_2 * out_columns + j_1)) = *(float4 *)(stored_1);
                }
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
