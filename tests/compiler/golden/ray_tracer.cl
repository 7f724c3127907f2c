// ray_tracer, from values.krn, by krn.
//
// Parameters:
//   image: float32[:, :, :]
//   image_shape0: image.shape[0]
//   image_shape1: image.shape[1]
//   image_stride0: the stride of axis 0 of image, in elements
//   spheres: float32[:, :]
//   spheres_rows: spheres.shape[0]
//   tints: float32[:, :]
// Launch: exactly the threads that the source is written for.
// Assumes, with strides in elements:
//   image.shape[2] == 3; spheres.shape[1] == 4; tints.shape[1] == 3; sizes and spans are below 2^30
//   abs(bounces) < 2^30; image's offset == 0; image.strides[2] == 1; image.strides[1] == 3
//   spheres's offset == 0; spheres.strides[1] == 1; spheres.strides[0] == 4; tints's offset == 0
//   tints.strides[1] == 1; tints.strides[0] == 3; no written array overlaps another

typedef struct {
    float x;
    float y;
    float z;
} Vector;

typedef struct {
    Vector start;
    Vector way;
} Ray;

typedef struct {
    float distance;
    int sphere;
} Hit;

__kernel void ray_tracer(__global float *restrict image, int image_shape0, int image_shape1, int image_stride0,
                         __global const float *restrict spheres, int spheres_rows, __global const float *restrict tints,
                         int bounces)
{
    int column = get_global_id(0); // line 145
    int row = get_global_id(1);
    Vector way;
    way.x = (float)column / image_shape1 - 0.5f; // line 146
    way.y = (float)row / image_shape0 - 0.5f;
    Ray ray;
    ray.way.z = 1.0f / sqrt(way.x * way.x + way.y * way.y + 1.0f); // line 147
    ray.way.x = way.x * ray.way.z;
    ray.way.y = way.y * ray.way.z;
    float colour[3] = {1.0f, 1.0f, 1.0f}; // line 148
    ray.start.x = 0.0f;
    ray.start.y = 0.0f;
    ray.start.z = -4.0f;
    for (int trip = 0; trip < bounces; trip++) { // line 149
        Hit hit;
        hit.distance = 1e+30f;
        hit.sphere = -1;
        for (int index = 0; index < spheres_rows; index++) { // line 134
            int sphere_offset = index * 4;
            Vector gap = {spheres[sphere_offset] - ray.start.x, spheres[sphere_offset + 1] - ray.start.y,
                    spheres[sphere_offset + 2] - ray.start.z}; // line 135
            float along = gap.x * ray.way.x + gap.y * ray.way.y + gap.z * ray.way.z; // line 136
            float inside = along * along - (gap.x * gap.x + gap.y * gap.y + gap.z * gap.z) +
                    spheres[sphere_offset + 3] * spheres[sphere_offset + 3]; // line 137
            if (inside > 0.0f && 0.01f < along - sqrt(inside) && along - sqrt(inside) < hit.distance) { // line 138
                hit.distance = along - sqrt(inside); // line 139
                hit.sphere = index;
            }
        }
        if (hit.sphere < 0) // line 151
            break;
        colour[0] *= tints[hit.sphere * 3]; // line 153
        colour[1] *= tints[hit.sphere * 3 + 1];
        colour[2] *= tints[hit.sphere * 3 + 2];
        int spheres_at = hit.sphere * 4; // line 154
        float spheres_value = spheres[spheres_at];
        float spheres_value_1 = spheres[spheres_at + 1];
        float spheres_value_2 = spheres[spheres_at + 2];
        float radius = spheres[hit.sphere * 4 + 3];
        ray.start.x += ray.way.x * hit.distance; // line 105
        ray.start.y += ray.way.y * hit.distance;
        ray.start.z += ray.way.z * hit.distance; // line 122
        float factor = 1.0f / radius; // line 123
        Vector normal = {(ray.start.x - spheres_value) * factor, (ray.start.y - spheres_value_1) * factor,
                (ray.start.z - spheres_value_2) * factor};
        float factor_1 = 2.0f * (ray.way.x * normal.x + ray.way.y * normal.y + ray.way.z * normal.z); // line 124
        ray.way.x -= normal.x * factor_1; // line 108
        ray.way.y -= normal.y * factor_1;
        ray.way.z -= normal.z * factor_1; // line 124
    }
    float operand = 0.5f + 0.5f * ray.way.y; // line 155
    int image_at = row * image_stride0 + column * 3;
    image[image_at] = colour[0] * operand;
    image[image_at + 1] = colour[1] * operand;
    image[image_at + 2] = colour[2] * operand;
}
