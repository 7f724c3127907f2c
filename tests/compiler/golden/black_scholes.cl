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
//   sizes and spans are below 2^30; call's offset == 0; call.strides[0] == 1; spot's offset == 0
//   spot.strides[0] == 1; strike's offset == 0; strike.strides[0] == 1; years's offset == 0
//   years.strides[0] == 1; no written array overlaps another

static float normal_cdf(float d)
{
    return 0.5f * erfc(-d * 0.70710677f);
}

__kernel void black_scholes(__global float *restrict call, int call_size, __global const float *restrict spot,
                            __global const float *restrict strike, __global const float *restrict years, float rate,
                            float vol)
{
    int i = get_global_id(0); // line 161
    if (i < call_size) { // line 162
        float spread = vol * sqrt(years[i]); // line 163
        float d1 = (log(spot[i] / strike[i]) + rate * years[i]) / spread + 0.5f * spread; // line 164
        float discount = strike[i] * exp(-rate * years[i]); // line 165
        call[i] = spot[i] * normal_cdf(d1) - discount * normal_cdf(d1 - spread); // line 166
    }
}
