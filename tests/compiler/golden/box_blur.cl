// box_blur, from stencils.krn, by krn.
//
// Parameters:
//   blurred: uint8[:, :]
//   blurred_columns: blurred.shape[1]
//   image: uint8[:, :]
//   image_rows: image.shape[0]
//   image_columns: image.shape[1]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; blurred's offset == 0; blurred.strides[1] == 1
//   blurred.strides[0] == blurred.shape[1]; image's offset == 0; image.strides[1] == 1
//   image.strides[0] == image.shape[1]; no written array overlaps another

__kernel void box_blur(__global uchar *restrict blurred, int blurred_columns, __global const uchar *restrict image,
                       int image_rows, int image_columns)
{
    int row = get_global_id(0); // line 6
    int column = get_global_id(1);
    int total = 0; // line 7
    for (int y = row - 1; y < row + 2; y++) { // line 8
        for (int x = column - 1; x < column + 2; x++) { // line 9
            total += image[min(max(y, 0), image_rows - 1) * image_columns + min(max(x, 0), image_columns - 1)]; // line 10
        }
    }
    blurred[row * blurred_columns + column] = total / 9; // line 11
}
