// rigid_bodies, from values.krn, by krn.
//
// Parameters:
//   bodies: Body[:]
//   bodies_stride: the stride of axis 0 of bodies, in elements
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; abs(steps) < 2^30; no written array overlaps another

typedef struct {
    float3 place;
    float3 speed;
    float momentum[3];
    float turn[3][3];
    float inertia[3][3];
} Body;

extern "C" __global__ void rigid_bodies(int steps, float dt, Body *__restrict__ bodies, int bodies_stride)
{
    int body_index = (int)(blockIdx.x * blockDim.x + threadIdx.x) * bodies_stride;
    float turn[9];
    turn[0] = bodies[body_index].turn[0][0]; // line 48
    turn[1] = bodies[body_index].turn[0][1];
    turn[2] = bodies[body_index].turn[0][2];
    turn[3] = bodies[body_index].turn[1][0];
    turn[4] = bodies[body_index].turn[1][1];
    turn[5] = bodies[body_index].turn[1][2];
    turn[6] = bodies[body_index].turn[2][0];
    turn[7] = bodies[body_index].turn[2][1];
    turn[8] = bodies[body_index].turn[2][2];
    float values[3];
    values[0] = bodies[body_index].inertia[0][0]; // line 49
    values[1] = bodies[body_index].inertia[0][1];
    values[2] = bodies[body_index].inertia[0][2];
    float values_1[6];
    values_1[0] = bodies[body_index].inertia[1][0];
    values_1[1] = bodies[body_index].inertia[1][1];
    values_1[2] = bodies[body_index].inertia[1][2];
    values_1[3] = bodies[body_index].inertia[2][0];
    values_1[4] = bodies[body_index].inertia[2][1];
    values_1[5] = bodies[body_index].inertia[2][2];
    float total = values[0] * (values_1[1] * values_1[5] - values_1[2] * values_1[4]);
    total += values[1] * (values_1[2] * values_1[3] - values_1[0] * values_1[5]);
    total += values[2] * (values_1[0] * values_1[4] - values_1[1] * values_1[3]);
    float size = fabsf(total);
    float inverse[3] = {0};
    float inverse_1[3] = {0};
    float inverse_2[3] = {0};
    if (1.9721523e-31f < size && size < 2.0282408e+31f) {
        float scale = 1.0f / total;
        inverse[0] = (values_1[1] * values_1[5] - values_1[2] * values_1[4]) * scale;
        inverse[1] = (values_1[2] * values_1[3] - values_1[0] * values_1[5]) * scale;
        inverse[2] = (values_1[0] * values_1[4] - values_1[1] * values_1[3]) * scale;
        inverse_1[0] = (values_1[4] * values[2] - values_1[5] * values[1]) * scale;
        inverse_1[1] = (values_1[5] * values[0] - values_1[3] * values[2]) * scale;
        inverse_1[2] = (values_1[3] * values[1] - values_1[4] * values[0]) * scale;
        inverse_2[0] = (values[1] * values_1[2] - values[2] * values_1[1]) * scale;
        inverse_2[1] = (values[2] * values_1[0] - values[0] * values_1[2]) * scale;
        inverse_2[2] = (values[0] * values_1[1] - values[1] * values_1[0]) * scale;
    } else {
        float values_0 = 1.0f;
        float values_2[8];
        values_2[0] = 1.0f;
        values_2[1] = 1.0f;
        #pragma unroll
        for (int m = 0; m < 6; m++) {
            values_2[m + 2] = 0.0f;
        }
        bool swaps = 0;
        float upper = 0;
        #pragma unroll
        for (int m = 0; m < 2; m++) {
            swaps = fabsf(values_1[m * 3]) > fabsf(values[0]);
            #pragma unroll
            for (int p = 0; p < 3; p++) {
                upper = values[p];
                values[p] = swaps ? values_1[m * 3 + p] : values[p];
                values_1[m * 3 + p] = swaps ? upper : values_1[m * 3 + p];
            }
            upper = values_0;
            values_0 = swaps ? values_2[m * 2 + 4] : values_0;
            values_2[m * 2 + 4] = swaps ? upper : values_2[m * 2 + 4];
            upper = values_2[2];
            values_2[2] = swaps ? values_2[m * 7] : values_2[2];
            values_2[m * 7] = swaps ? upper : values_2[m * 7];
            upper = values_2[3];
            values_2[3] = swaps ? values_2[5 - m * 4] : values_2[3];
            values_2[5 - m * 4] = swaps ? upper : values_2[5 - m * 4];
        }
        float factor = values_1[0] != 0.0f ? values_1[0] / values[0] : values_1[0];
        values_1[1] -= factor * values[1];
        values_1[2] -= factor * values[2];
        values_2[4] -= factor * values_0;
        values_2[0] -= factor * values_2[2];
        values_2[5] -= factor * values_2[3];
        factor = values_1[3] != 0.0f ? values_1[3] / values[0] : values_1[3];
        values_1[4] -= factor * values[1];
        values_1[5] -= factor * values[2];
        values_2[6] -= factor * values_0;
        values_2[7] -= factor * values_2[2];
        values_2[1] -= factor * values_2[3];
        swaps = fabsf(values_1[4]) > fabsf(values_1[1]);
        upper = values_1[1];
        values_1[1] = swaps ? values_1[4] : values_1[1];
        values_1[4] = swaps ? upper : values_1[4];
        upper = values_1[2];
        values_1[2] = swaps ? values_1[5] : values_1[2];
        values_1[5] = swaps ? upper : values_1[5];
        upper = values_2[4];
        values_2[4] = swaps ? values_2[6] : values_2[4];
        values_2[6] = swaps ? upper : values_2[6];
        upper = values_2[0];
        values_2[0] = swaps ? values_2[7] : values_2[0];
        values_2[7] = swaps ? upper : values_2[7];
        upper = values_2[5];
        values_2[5] = swaps ? values_2[1] : values_2[5];
        values_2[1] = swaps ? upper : values_2[1];
        factor = values_1[4] != 0.0f ? values_1[4] / values_1[1] : values_1[4];
        values_1[5] -= factor * values_1[2];
        values_2[6] -= factor * values_2[4];
        values_2[7] -= factor * values_2[0];
        values_2[1] -= factor * values_2[5];
        inverse[2] = values_2[6] / values_1[5];
        inverse_1[2] = values_2[7] / values_1[5];
        inverse_2[2] = values_2[1] / values_1[5];
        values_2[6] = values_2[4] - values_1[2] * inverse[2];
        inverse[1] = values_2[6] / values_1[1];
        values_2[6] = values_2[0] - values_1[2] * inverse_1[2];
        inverse_1[1] = values_2[6] / values_1[1];
        values_2[6] = values_2[5] - values_1[2] * inverse_2[2];
        inverse_2[1] = values_2[6] / values_1[1];
        values_2[6] = values_0 - values[1] * inverse[1];
        values_2[6] -= values[2] * inverse[2];
        inverse[0] = values_2[6] / values[0];
        values_2[6] = values_2[2] - values[1] * inverse_1[1];
        values_2[6] -= values[2] * inverse_1[2];
        inverse_1[0] = values_2[6] / values[0];
        values_2[6] = values_2[3] - values[1] * inverse_2[1];
        values_2[6] -= values[2] * inverse_2[2];
        inverse_2[0] = values_2[6] / values[0];
    }
    for (int trip = 0; trip < steps; trip++) { // line 50
        float values_3[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) { // line 51
            values_3[m] = 0.0f + turn[m] * bodies[body_index].momentum[0];
            values_3[m] += turn[m + 3] * bodies[body_index].momentum[1];
            values_3[m] += turn[m + 6] * bodies[body_index].momentum[2];
        }
        float values_4[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            values_4[m] = 0.0f + inverse[m] * values_3[0];
            values_4[m] += inverse_1[m] * values_3[1];
            values_4[m] += inverse_2[m] * values_3[2];
        }
        float spin[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            spin[m] = 0.0f + turn[m * 3] * values_4[0];
            spin[m] += turn[m * 3 + 1] * values_4[1];
            spin[m] += turn[m * 3 + 2] * values_4[2];
        }
        float stored = -spin[2]; // line 42
        float stored_1 = -spin[0];
        float values_6 = -spin[1];
        float values_5[9];
        #pragma unroll
        for (int m = 0; m < 3; m++) { // line 52
            values_5[m] = 0.0f + 0.0f * turn[m];
            values_5[m] += stored * turn[m + 3];
            values_5[m] += spin[1] * turn[m + 6];
            values_5[m + 3] = 0.0f + spin[2] * turn[m];
            values_5[m + 3] += 0.0f * turn[m + 3];
            values_5[m + 3] += stored_1 * turn[m + 6];
            values_5[m + 6] = 0.0f + values_6 * turn[m];
            values_5[m + 6] += spin[0] * turn[m + 3];
            values_5[m + 6] += 0.0f * turn[m + 6];
        }
        #pragma unroll
        for (int m = 0; m < 9; m++) {
            turn[m] += dt * values_5[m];
        }
    }
    bodies[body_index].turn[0][0] = turn[0]; // line 53
    bodies[body_index].turn[0][1] = turn[1];
    bodies[body_index].turn[0][2] = turn[2];
    bodies[body_index].turn[1][0] = turn[3];
    bodies[body_index].turn[1][1] = turn[4];
    bodies[body_index].turn[1][2] = turn[5];
    bodies[body_index].turn[2][0] = turn[6];
    bodies[body_index].turn[2][1] = turn[7];
    bodies[body_index].turn[2][2] = turn[8];
    float operand = steps * dt; // line 54
    float3 operand_1 = bodies[body_index].speed;
    float3 stored = {bodies[body_index].place.x + operand * operand_1.x,
            bodies[body_index].place.y + operand * operand_1.y, bodies[body_index].place.z + operand * operand_1.z};
    bodies[body_index].place = stored;
}
