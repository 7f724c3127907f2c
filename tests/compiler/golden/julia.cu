// julia, from julia.krn, by krn.
//
// Parameters:
//   image: float32[:, :, :]
//   image_shape0: image.shape[0]
//   image_shape1: image.shape[1]
//   image_shape2: image.shape[2]
//   image_stride0: the stride of axis 0 of image, in elements
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; image.strides[2] == 1; image.strides[1] == image.shape[2]
//   no written array overlaps another

extern "C" __global__ void julia(float *__restrict__ image, int image_shape0, int image_shape1, int image_shape2,
                                 int image_stride0)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x; // line 10
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    int height = image_shape0; // line 11
    int width = image_shape1;
    float x = (float)(3.3 * (column - width / 2.0) / width); // line 12
    float y = (float)(3.3 * (height / 2.0 - row) / width); // line 13
    int steps = 0; // line 15
    while (steps < 400 && x * x + y * y < 4.0f) { // line 16
        float next_y = 2.0f * x * y + 0.156f; // line 17
        x = x * x - y * y - 0.8f;
        y = next_y;
        steps++; // line 18
    }
    float glow = sqrtf(steps / 400.0f); // line 20
    image[row * image_stride0 + column * image_shape2] = 1.8f * glow - 0.2f; // line 21
    image[row * image_stride0 + column * image_shape2 + 1] = 1.5f * glow * glow; // line 22
    float base = sinf(6.0f * glow); // line 23
    image[row * image_stride0 + column * image_shape2 + 2] = 0.15f + 0.45f * (base * base);
}
