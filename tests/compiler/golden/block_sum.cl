// block_sum, from suite.py, by krn.
//
// Parameters:
//   x: float32[:]
//   x_size: x.shape[0]
//   out: float32[:]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; x's offset == 0; x.strides[0] == 1; out's offset == 0
//   out.strides[0] == 1; no written array overlaps another

static float krn_atomic_add_global_float32(__global float *cell, float value)
{
#ifdef __NV_CL_C_VERSION
    float old;
    asm volatile("atom.global.add.f32 %0, [%1], %2;" : "=f"(old) : "l"(cell), "f"(value) : "memory");
    return old;
#else
    for (uint seen = atomic_add((__global uint *)cell, 0);;) {
        uint expected = seen;
        if ((seen = atomic_cmpxchg((__global uint *)cell, expected, as_uint(as_float(seen) + value))) == expected)
            return as_float(seen);
    }
#endif
}

__kernel void block_sum(__global const float *restrict x, int x_size, __global float *out)
{
    __local float partial[256];
    int t = get_local_id(0); // line 78
    float total = 0.0f; // line 79
    for (int i = get_global_id(0); i < x_size; i += (int)get_global_size(0)) { // line 80
        total += x[i]; // line 81
    }
    partial[t] = total; // line 82
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // line 83
    int step = 128; // line 84
    while (step > 0) { // line 85
        if (t < step) { // line 86
            partial[t] += partial[t + step]; // line 87
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // line 88
        step >>= 1; // line 89
    }
    if (t == 0) { // line 90
        krn_atomic_add_global_float32(&out[0], partial[0]); // line 91
    }
}
