// matmul, from suite.py, by krn.
//
// Parameters:
//   a: float32[:, :]
//   a_rows: a.shape[0]
//   a_columns: a.shape[1]
//   b: float32[:, :]
//   b_rows: b.shape[0]
//   b_columns: b.shape[1]
//   c: float32[:, :]
//   c_rows: c.shape[0]
//   c_columns: c.shape[1]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; a's offset == 0; a.strides[1] == 1; a.strides[0] == a.shape[1]
//   b's offset == 0; b.strides[1] == 1; b.strides[0] == b.shape[1]; c's offset == 0; c.strides[1] == 1
//   c.strides[0] == c.shape[1]; no written array overlaps another

__kernel void matmul(__global const float *restrict a, int a_rows, int a_columns, __global const float *restrict b,
                     int b_rows, int b_columns, __global float *c, int c_rows, int c_columns)
{
    __local float tile_a[256];
    __local float tile_b[256];
    int row = get_global_id(0); // line 105
    int col = get_global_id(1);
    int tr = get_local_id(0); // line 106
    int tc = get_local_id(1);
    float total = 0.0f; // line 107
    for (int base = 0; base < a_columns; base += 16) { // line 108
        tile_a[tr * 16 + tc] = row < a_rows && base + tc < a_columns ? a[row * a_columns + (base + tc)] : 0.0f; // line 109
        tile_b[tr * 16 + tc] = base + tr < b_rows && col < b_columns ? b[(base + tr) * b_columns + col] : 0.0f; // line 110
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // line 111
        for (int k = 0; k < 16; k++) { // line 112
            total += tile_a[tr * 16 + k] * tile_b[k * 16 + tc]; // line 113
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // line 114
    }
    if (row < c_rows && col < c_columns) { // line 115
        c[row * c_columns + col] = total; // line 116
    }
}
