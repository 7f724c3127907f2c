/* Solves Laplace's equation by red-black over-relaxation, until the solution stops changing. */
#include <math.h>

#include "check.h"

enum { SIDE = 65, SWEEPS = 50, MOST_ROUNDS = 100 };

/* It solves the equation on the grid exactly, so given at the edges it must appear inside. */
static float saddle(int i, int j)
{
    return (float)(i * i - j * j) / (SIDE * SIDE);
}

int main(void)
{
    static float field[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            field[i][j] = i % (SIDE - 1) && j % (SIDE - 1) ? 0 : saddle(i, j);

    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_module *module = krn_load_file("examples/stencils.krn", NULL, &error);
    krn_array *u = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, &error);
    krn_array *before = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, &error), *largest = NULL;
    krn_array_write(u, field, sizeof field, &error);

    float change = 1;
    int rounds = 0;
    for (; change > 1e-5F && rounds < MOST_ROUNDS && !error; rounds++) {
        krn_assign(device, before, KRN_ARG(u), &error);
        for (int half = 0; half < 2 * SWEEPS; half++)
            krn_submit(device, module, "relax", krn_automatic(), KRN_ARGS(u, half % 2, 1.9F), &error);
        krn_elementwise(device, NULL, "lambda now, then: abs(now - then)", KRN_ARGS(u, before), &before, &error);
        krn_reduce(device, NULL, "max", before, KRN_ALL_AXES, NULL, &largest, &error);
        krn_array_read(largest, &change, sizeof change, &error);
    }
    printf("The change is %g after %d sweeps.\n", change, rounds * SWEEPS);

    krn_array_read(u, field, sizeof field, &error);
    bool is_right = true;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            is_right &= fabsf(field[i][j] - saddle(i, j)) < 1e-4F;
    krn_array_free(largest);
    krn_array_free(before);
    krn_array_free(u);
    krn_module_free(module);
    krn_close(device);
    return conclude(error, is_right);
}
