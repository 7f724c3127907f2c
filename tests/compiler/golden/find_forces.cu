// find_forces, from particles.krn, by krn.
//
// Parameters:
//   forces: complex64[:]
//   points: complex64[:]
//   points_size: points.shape[0]
//   starts: int32[:]
//   starts_size: starts.shape[0]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; abs(side) < 2^30; forces.strides[0] == 1; points.strides[0] == 1
//   starts.strides[0] == 1; no written array overlaps another

typedef struct { float real, imag; } complex64;

static __device__ long long krn_modulo_int64(long long a, long long b)
{
    long long rest = a % (b == 0 || b == -1 ? 1 : b);
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

static __device__ int krn_wrap(int index, int extent)
{
    return index < 0 ? index + extent : index;
}

extern "C" __global__ void find_forces(complex64 *__restrict__ forces, const complex64 *__restrict__ points,
                                       int points_size, const int *__restrict__ starts, int starts_size, int side)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x; // line 48
    complex64 point = points[i]; // line 49
    complex64 total = {0.0f, 0.0f};
    for (int down = -1; down < 2; down++) { // line 25
        for (int right = -1; right < 2; right++) { // line 26
            long long cell = (int)krn_modulo_int64((long long)point.imag + (unsigned long long)down, side) *
                    (long long)side + (int)krn_modulo_int64((long long)point.real + (unsigned long long)right, side); // line 27
            int start = min(max(krn_wrap(starts[krn_wrap(cell, starts_size)], points_size), 0), points_size); // line 28
            int index_stop = max(min(max(krn_wrap(starts[krn_wrap((unsigned)cell + 1, starts_size)], points_size), 0),
                    points_size) - start, 0);
            for (int index = 0; index < index_stop; index++) {
                int index_1 = start + index;
                complex64 other = points[index_1];
                complex64 across = {(other.real - point.real) / side, (other.imag - point.imag) / side}; // line 29
                complex64 offset = {other.real - point.real - rintf(across.real) * side,
                        other.imag - point.imag - rintf(across.imag) * side}; // line 30
                float distance = sqrtf(offset.real * offset.real + offset.imag * offset.imag); // line 40
                complex64 pull_result;
                if (!(0.0f < distance && distance < 1.0f)) { // line 41
                    pull_result.real = 0.0f;
                    pull_result.imag = 0.0f;
                } else {
                    float base = 1.0f - distance; // line 43
                    float base_1 = fmaxf(0.34f - distance, 0.0f);
                    float factor = base * base - 250.0f * (base_1 * base_1);
                    pull_result.real = offset.real / distance * factor;
                    pull_result.imag = offset.imag / distance * factor;
                }
                total.real += pull_result.real; // line 30
                total.imag += pull_result.imag;
            }
        }
    }
    forces[i] = total; // line 49
}
