// wave, from graphics.krn, by krn.
//
// Parameters:
//   vertices: float32x2[:]
//   vertices_size: vertices.shape[0]
//   vertices_stride: the stride of axis 0 of vertices, in elements
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   vertices.shape[1] == 2; vertices.strides[1] == 1; sizes and spans are below 2^30
//   no written array overlaps another

extern "C" __global__ void wave(float time, float *__restrict__ vertices, int vertices_size, int vertices_stride)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x; // line 13
    float x = 2.0f * i / (vertices_size - 1) - 1.0f; // line 14
    vertices[i * vertices_stride] = x; // line 15
    vertices[i * vertices_stride + 1] = 0.5f * sinf(10.0f * x + time); // line 16
}
