// rigid_bodies, from values.krn, by krn.
//
// Parameters:
//   bodies: record[:]
//   bodies_stride: the stride of axis 0 of bodies, in elements
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; abs(steps) < 2^30; bodies's offset == 0
//   no written array overlaps another

typedef struct { float x, y, z; } float32x3;

typedef struct {
    float32x3 place;
    float32x3 speed;
    float momentum[3];
    float turn[3][3];
    float inertia[3][3];
} Body;

__kernel void rigid_bodies(int steps, float dt, __global Body *restrict bodies, int bodies_stride)
{
    int body_index = (int)get_global_id(0) * bodies_stride;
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
    float values_1[3];
    values_1[0] = bodies[body_index].inertia[1][0];
    values_1[1] = bodies[body_index].inertia[1][1];
    values_1[2] = bodies[body_index].inertia[1][2];
    float values_2[3];
    values_2[0] = bodies[body_index].inertia[2][0];
    values_2[1] = bodies[body_index].inertia[2][1];
    values_2[2] = bodies[body_index].inertia[2][2];
    float total = values[0] * (values_1[1] * values_2[2] - values_1[2] * values_2[1]);
    total += values[1] * (values_1[2] * values_2[0] - values_1[0] * values_2[2]);
    total += values[2] * (values_1[0] * values_2[1] - values_1[1] * values_2[0]);
    float size = fabs(total);
    float inverse[3] = {0};
    float inverse_1[3] = {0};
    float inverse_2[3] = {0};
    if (1.9721523e-31f < size && size < 2.0282408e+31f) {
        float scale = 1.0f / total;
        inverse[0] = (values_1[1] * values_2[2] - values_1[2] * values_2[1]) * scale;
        inverse[1] = (values_1[2] * values_2[0] - values_1[0] * values_2[2]) * scale;
        inverse[2] = (values_1[0] * values_2[1] - values_1[1] * values_2[0]) * scale;
        inverse_1[0] = (values_2[1] * values[2] - values_2[2] * values[1]) * scale;
        inverse_1[1] = (values_2[2] * values[0] - values_2[0] * values[2]) * scale;
        inverse_1[2] = (values_2[0] * values[1] - values_2[1] * values[0]) * scale;
        inverse_2[0] = (values[1] * values_1[2] - values[2] * values_1[1]) * scale;
        inverse_2[1] = (values[2] * values_1[0] - values[0] * values_1[2]) * scale;
        inverse_2[2] = (values[0] * values_1[1] - values[1] * values_1[0]) * scale;
    } else {
        float values_3[6];
        #pragma unroll
        for (int m = 0; m < 6; m++) {
            values_3[m] = 0.0f;
        }
        bool swaps = fabs(values_1[0]) > fabs(values[0]);
        float values_4[3];
        float values_5[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            values_4[m] = swaps ? values_1[m] : values[m];
            values_5[m] = swaps ? values[m] : values_1[m];
        }
        float values_3_1 = swaps ? values_3[2] : 1.0f;
        values_3[2] = swaps ? 1.0f : values_3[2];
        float upper = values_3[0];
        values_3[0] = swaps ? 1.0f : values_3[0];
        float values_10 = swaps ? upper : 1.0f;
        upper = values_3[1];
        values_3[1] = swaps ? values_3[3] : values_3[1];
        values_3[3] = swaps ? upper : values_3[3];
        swaps = fabs(values_2[0]) > fabs(values_4[0]);
        float values_6[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            upper = values_4[m];
            values_4[m] = swaps ? values_2[m] : values_4[m];
            values_6[m] = swaps ? upper : values_2[m];
        }
        upper = values_3_1;
        values_3_1 = swaps ? values_3[4] : values_3_1;
        values_3[4] = swaps ? upper : values_3[4];
        upper = values_3[0];
        values_3[0] = swaps ? values_3[5] : values_3[0];
        values_3[5] = swaps ? upper : values_3[5];
        upper = values_3[1];
        values_3[1] = swaps ? 1.0f : values_3[1];
        float values_17 = swaps ? upper : 1.0f;
        float factor = values_5[0] != 0.0f ? values_5[0] / values_4[0] : values_5[0];
        values_5[1] -= factor * values_4[1];
        values_5[2] -= factor * values_4[2];
        values_3[2] -= factor * values_3_1;
        values_10 -= factor * values_3[0];
        values_3[3] -= factor * values_3[1];
        factor = values_6[0] != 0.0f ? values_6[0] / values_4[0] : values_6[0];
        values_6[1] -= factor * values_4[1];
        values_6[2] -= factor * values_4[2];
        values_3[4] -= factor * values_3_1;
        values_3[5] -= factor * values_3[0];
        values_17 -= factor * values_3[1];
        swaps = fabs(values_6[1]) > fabs(values_5[1]);
        upper = values_5[1];
        values_5[1] = swaps ? values_6[1] : values_5[1];
        values_6[1] = swaps ? upper : values_6[1];
        upper = values_5[2];
        values_5[2] = swaps ? values_6[2] : values_5[2];
        values_6[2] = swaps ? upper : values_6[2];
        upper = values_3[2];
        values_3[2] = swaps ? values_3[4] : values_3[2];
        values_3[4] = swaps ? upper : values_3[4];
        upper = values_10;
        values_10 = swaps ? values_3[5] : values_10;
        values_3[5] = swaps ? upper : values_3[5];
        upper = values_3[3];
        values_3[3] = swaps ? values_17 : values_3[3];
        values_17 = swaps ? upper : values_17;
        factor = values_6[1] != 0.0f ? values_6[1] / values_5[1] : values_6[1];
        values_6[2] -= factor * values_5[2];
        values_3[4] -= factor * values_3[2];
        values_3[5] -= factor * values_10;
        values_17 -= factor * values_3[3];
        inverse[2] = values_3[4] / values_6[2];
        inverse_1[2] = values_3[5] / values_6[2];
        inverse_2[2] = values_17 / values_6[2];
        float rest = values_3[2] - values_5[2] * inverse[2];
        inverse[1] = rest / values_5[1];
        rest = values_10 - values_5[2] * inverse_1[2];
        inverse_1[1] = rest / values_5[1];
        rest = values_3[3] - values_5[2] * inverse_2[2];
        inverse_2[1] = rest / values_5[1];
        rest = values_3_1 - values_4[1] * inverse[1];
        rest -= values_4[2] * inverse[2];
        inverse[0] = rest / values_4[0];
        rest = values_3[0] - values_4[1] * inverse_1[1];
        rest -= values_4[2] * inverse_1[2];
        inverse_1[0] = rest / values_4[0];
        rest = values_3[1] - values_4[1] * inverse_2[1];
        rest -= values_4[2] * inverse_2[2];
        inverse_2[0] = rest / values_4[0];
    }
    float turn_1[9];
    #pragma unroll
    for (int m = 0; m < 9; m++) { // line 50
        turn_1[m] = turn[m];
    }
    for (int trip = 0; trip < steps; trip++) {
        float total_1[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) { // line 51
            total_1[m] = 0.0f + turn_1[m] * bodies[body_index].momentum[0];
            total_1[m] += turn_1[m + 3] * bodies[body_index].momentum[1];
            total_1[m] += turn_1[m + 6] * bodies[body_index].momentum[2];
        }
        float total_2[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            total_2[m] = 0.0f + inverse[m] * total_1[0];
            total_2[m] += inverse_1[m] * total_1[1];
            total_2[m] += inverse_2[m] * total_1[2];
        }
        float spin[3];
        #pragma unroll
        for (int m = 0; m < 3; m++) {
            spin[m] = 0.0f + turn_1[m * 3] * total_2[0];
            spin[m] += turn_1[m * 3 + 1] * total_2[1];
            spin[m] += turn_1[m * 3 + 2] * total_2[2];
        }
        float stored = -spin[2]; // line 42
        float stored_1 = -spin[0];
        float values_6 = -spin[1];
        float total_3[9];
        #pragma unroll
        for (int m = 0; m < 3; m++) { // line 52
            total_3[m] = 0.0f + 0.0f * turn_1[m];
            total_3[m] += stored * turn_1[m + 3];
            total_3[m] += spin[1] * turn_1[m + 6];
            total_3[m + 3] = 0.0f + spin[2] * turn_1[m];
            total_3[m + 3] += 0.0f * turn_1[m + 3];
            total_3[m + 3] += stored_1 * turn_1[m + 6];
            total_3[m + 6] = 0.0f + values_6 * turn_1[m];
            total_3[m + 6] += spin[0] * turn_1[m + 3];
            total_3[m + 6] += 0.0f * turn_1[m + 6];
        }
        #pragma unroll
        for (int m = 0; m < 9; m++) {
            turn_1[m] += dt * total_3[m];
        }
    }
    bodies[body_index].turn[0][0] = turn_1[0]; // line 53
    bodies[body_index].turn[0][1] = turn_1[1];
    bodies[body_index].turn[0][2] = turn_1[2];
    bodies[body_index].turn[1][0] = turn_1[3];
    bodies[body_index].turn[1][1] = turn_1[4];
    bodies[body_index].turn[1][2] = turn_1[5];
    bodies[body_index].turn[2][0] = turn_1[6];
    bodies[body_index].turn[2][1] = turn_1[7];
    bodies[body_index].turn[2][2] = turn_1[8];
    float operand = steps * dt; // line 54
    float32x3 operand_1 = bodies[body_index].speed;
    float32x3 stored = {bodies[body_index].place.x + operand * operand_1.x,
            bodies[body_index].place.y + operand * operand_1.y, bodies[body_index].place.z + operand * operand_1.z};
    bodies[body_index].place = stored;
}
