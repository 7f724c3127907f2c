// pair_forces, from field.py, by krn.
//
// Parameters:
//   position: float32[:, :]
//   position_rows: position.shape[0]
//   position_columns: position.shape[1]
//   position_stride0: the stride of axis 0 of position, in elements
//   position_stride1: the stride of axis 1 of position, in elements
//   force: float32[:, :]
//   force_rows: force.shape[0]
//   force_columns: force.shape[1]
//   force_stride0: the stride of axis 0 of force, in elements
//   force_stride1: the stride of axis 1 of force, in elements
// Launch: one thread for each of the source's, rounded up to whole blocks.
// Assumes, with strides in elements:
//   sizes and spans are below 2^30; position's offset == 0; position.strides[1] == 1
//   position.shape[1] == 3; position.strides[0] == 3; force's offset == 0; force.strides[1] == 1
//   force.shape[1] == 3; force.strides[0] == 3; no written array overlaps another; position.shape[0] >= 1
//   position.strides[0] >= 0; position.shape[1] >= 1; position.strides[1] >= 0; force.shape[0] >= 1
//   force.strides[0] >= 0; force.shape[1] >= 1; force.strides[1] >= 0; the size is whole blocks

#pragma OPENCL FP_CONTRACT OFF

__kernel void pair_forces(__global const float *restrict position, int position_rows, int position_columns,
                          int position_stride0, int position_stride1, __global float *restrict force, int force_rows,
                          int force_columns, int force_stride0, int force_stride1)
{
    int i = get_global_id(0); // line 212
    if (i < position_rows) { // line 213
        force[i * 3] = 0.0f; // line 215
        force[i * 3 + 1] = 0.0f;
        force[i * 3 + 2] = 0.0f;
        float position_held = position[min((uint)i * 3,
                (uint)((position_rows - 1) * position_stride0 +
                (position_columns - 1) * position_stride1) & 0x7FFFFFFF)]; // line 218
        float position_held_1 = position[min((uint)i * 3 + 1,
                (uint)((position_rows - 1) * position_stride0 +
                (position_columns - 1) * position_stride1) & 0x7FFFFFFF)]; // line 219
        float position_held_2 = position[min((uint)i * 3 + 2,
                (uint)((position_rows - 1) * position_stride0 +
                (position_columns - 1) * position_stride1) & 0x7FFFFFFF)]; // line 220
        float force_held = force[min((uint)i * 3,
                (uint)((force_rows - 1) * force_stride0 + (force_columns - 1) * force_stride1) & 0x7FFFFFFF)]; // line 222
        bool force_changed = false;
        float force_held_1 = force[min((uint)i * 3 + 1,
                (uint)((force_rows - 1) * force_stride0 + (force_columns - 1) * force_stride1) & 0x7FFFFFFF)]; // line 223
        bool force_changed_1 = false;
        float force_held_2 = force[min((uint)i * 3 + 2,
                (uint)((force_rows - 1) * force_stride0 + (force_columns - 1) * force_stride1) & 0x7FFFFFFF)]; // line 224
        bool force_changed_2 = false;
        for (int j = 0; j < position_rows; j++) { // line 216
            if (i != j) { // line 217
                int position_at = j * 3; // line 218
                float position_value = position[position_at];
                float dx = position_value - position_held;
                float position_value_1 = position[position_at + 1]; // line 219
                float dy = position_value_1 - position_held_1;
                float position_value_2 = position[position_at + 2]; // line 220
                float dz = position_value_2 - position_held_2;
                float pull = pow(fma(dz, dz, fma(dx, dx, dy * dy)) + 0.01f, -1.5f); // line 221
                force_held = fma(pull, dx, force_held); // line 222
                force_changed = true;
                force_held_1 = fma(pull, dy, force_held_1); // line 223
                force_changed_1 = true;
                force_held_2 = fma(pull, dz, force_held_2); // line 224
                force_changed_2 = true;
            }
        }
        if (force_changed) { // line 222
            force[i * 3] = force_held;
        }
        if (force_changed_1) { // line 223
            force[i * 3 + 1] = force_held_1;
        }
        if (force_changed_2) { // line 224
            force[i * 3 + 2] = force_held_2;
        }
    }
}
