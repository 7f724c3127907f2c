// black_scholes, from suite.py, by krn.
//
// Parameters:
//   call: float32[:]
//   call_size: call.shape[0]
//   spot: float32[:]
//   strike: float32[:]
//   years: float32[:]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; call.strides[0] == 1; spot.strides[0] == 1; strike.strides[0] == 1
//   years.strides[0] == 1; no written array overlaps another

static __device__ float normal_cdf(float d)
{
    return 0.5f * erfcf(-d * 0.70710677f);
}

extern "C" __global__ void black_scholes(float *__restrict__ call, int call_size, const float *__restrict__ spot,
                                         const float *__restrict__ strike, const float *__restrict__ years, float rate,
                                         float vol)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x; // line 161
    if (i < call_size) { // line 162
        float spread = vol * sqrtf(years[i]); // line 163
        float d1 = (logf(spot[i] / strike[i]) + rate * years[i]) / spread + 0.5f * spread; // line 164
        float discount = strike[i] * expf(-rate * years[i]); // line 165
        call[i] = spot[i] * normal_cdf(d1) - discount * normal_cdf(d1 - spread); // line 166
    }
}
