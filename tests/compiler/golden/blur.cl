// blur, from suite.py, by krn.
//
// Parameters:
//   src: float32[:, :]
//   src_rows: src.shape[0]
//   src_columns: src.shape[1]
//   dst: float32[:, :]
//   dst_columns: dst.shape[1]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; src's offset == 0; src.strides[1] == 1; src.strides[0] == src.shape[1]
//   dst's offset == 0; dst.strides[1] == 1; dst.strides[0] == dst.shape[1]
//   no written array overlaps another

__kernel void blur(__global const float *restrict src, int src_rows, int src_columns, __global float *restrict dst,
                   int dst_columns)
{
    int x = get_global_id(0); // line 41
    int y = get_global_id(1);
    int h = src_rows; // line 42
    int w = src_columns;
    if (x >= w || y >= h) // line 43
        return;
    float total = 0.0f; // line 45
    int count = 0; // line 46
    for (int dy = -1; dy < 2; dy++) { // line 47
        for (int dx = -1; dx < 2; dx++) { // line 48
            if (0 <= x + dx && x + dx < w && 0 <= y + dy && y + dy < h) { // line 49
                total += src[(y + dy) * src_columns + (x + dx)]; // line 50
                count++; // line 51
            }
        }
    }
    dst[y * dst_columns + x] = total / count; // line 52
}
