// block_sum, from suite.py, by krn.
//
// Parameters:
//   x: float32[:]
//   x_size: x.shape[0]
//   out: float32[:]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; x.strides[0] == 1; out.strides[0] == 1
//   no written array overlaps another

extern "C" __global__ void block_sum(const float *__restrict__ x, int x_size, float *out)
{
    __shared__ float partial[256];
    int t = threadIdx.x; // line 78
    float total = 0.0f; // line 79
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < x_size; i += (int)(gridDim.x * blockDim.x)) { // line 80
        total += x[i]; // line 81
    }
    partial[t] = total; // line 82
    __syncthreads(); // line 83
    int step = 128; // line 84
    while (step > 0) { // line 85
        if (t < step) { // line 86
            partial[t] += partial[t + step]; // line 87
        }
        __syncthreads(); // line 88
        step >>= 1; // line 89
    }
    if (t == 0) { // line 90
        atomicAdd(&out[0], partial[0]); // line 91
    }
}
