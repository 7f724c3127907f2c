/* Particles that gather into drops and strands of crystal. At each step they are sorted by the cell of a grid that they
 * are in, so that each finds its neighbours without looking at all the others.
 *
 * usage: particles [PNG] */
#include <complex.h>
#include <math.h>

#include "check.h"
#include "picture.h"

enum { PARTICLES = 6000, SIDE = 24, CELLS = SIDE * SIDE, STEPS = 150, PIXELS = 768, SEED = 7 };

/* The force on one particle, from every other in turn. */
static double complex force_by_search(const float complex *points, int index)
{
    double complex force = 0;
    for (int other = 0; other < PARTICLES; other++) {
        double complex plain = (double complex)points[other] - points[index];
        double x = creal(plain) - SIDE * rint(creal(plain) / SIDE), y = cimag(plain) - SIDE * rint(cimag(plain) / SIDE);
        double distance = sqrt(x * x + y * y);
        if (distance > 0 && distance < 1)
            force += (x + y * I) / distance * (pow(1 - distance, 2) - 250 * pow(fmax(0.34 - distance, 0), 2));
    }
    return force;
}

static bool forces_are_right(const krn_array *points, const krn_array *forces, krn_error **error)
{
    static float complex host_points[PARTICLES], host_forces[PARTICLES];
    krn_array_read(points, host_points, sizeof host_points, error);
    krn_array_read(forces, host_forces, sizeof host_forces, error);
    int wrong = 0, moving = 0;
    for (int i = 0; i < PARTICLES && !*error; i++) {
        wrong += !(cabs(host_forces[i] - force_by_search(host_points, i)) < 1e-3);
        moving += cabsf(host_forces[i]) > 1e-2F;
    }
    printf("%d of %d particles still move, and %d forces differ from a search of all pairs.\n", moving, PARTICLES,
           wrong);
    return moving && !wrong;
}

int main(int count, char **words)
{
    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_module *module = krn_load_file("examples/particles.krn", NULL, &error);
    krn_array *points = krn_array_new(device, KRN_COMPLEX64, 1, (int64_t[]){PARTICLES}, &error);
    krn_array *forces = krn_array_new(device, KRN_COMPLEX64, 1, (int64_t[]){PARTICLES}, &error);
    krn_array *cells = krn_array_new(device, KRN_INT32, 1, (int64_t[]){PARTICLES}, &error);
    /* One more, which stays empty, so that the last cell too has a next start. */
    krn_array *counts = krn_array_new(device, KRN_INT32, 1, (int64_t[]){CELLS + 1}, &error);
    /* The first step makes these, and the later ones fill them again. */
    krn_array *sorted_cells = NULL, *sorted = NULL, *starts = NULL;

    krn_submit(device, module, "scatter_at_random", krn_automatic(), KRN_ARGS(points, SIDE, SEED), &error);
    for (int step = 0; step < STEPS && !error; step++) {
        krn_assign(device, counts, KRN_ARG(0), &error);
        krn_submit(device, module, "find_cells", krn_automatic(), KRN_ARGS(cells, counts, points, SIDE), &error);

        /* Once they are sorted, a cell's particles start after those of all the cells before it. */
        krn_sort_by_key(device, cells, points, 0, &sorted_cells, &sorted, &error);
        krn_scan_exclusive(device, NULL, "lambda a, b: a + b", counts, 0, KRN_ARG(0), &starts, &error);

        krn_submit(device, module, "find_forces", krn_automatic(), KRN_ARGS(forces, sorted, starts, SIDE), &error);
        krn_submit(device, module, "move", krn_automatic(), KRN_ARGS(points, sorted, forces, SIDE, 0.008F), &error);
    }

    static unsigned char pixels[PIXELS * PIXELS * 3];
    krn_array *image = krn_array_new(device, KRN_UINT8, 3, (int64_t[]){PIXELS, PIXELS, 3}, &error);
    krn_submit(device, module, "draw", krn_automatic(), KRN_ARGS(image, sorted, starts, SIDE), &error);
    krn_array_read(image, pixels, sizeof pixels, &error);
    bool is_right = !error && forces_are_right(sorted, forces, &error) &&
                    save_pixels(count > 1 ? words[1] : "particles.png", PNG_FORMAT_RGB, pixels, PIXELS, PIXELS);

    krn_array *arrays[] = {points, forces, cells, counts, sorted_cells, sorted, starts, image};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        krn_array_free(arrays[i]);
    krn_module_free(module);
    krn_close(device);
    return conclude(error, is_right);
}
