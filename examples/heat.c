/* The heat equation on a plate with cold edges, by two launches that swap their buffers.
 *
 * usage: heat [PNG] */
#include <math.h>

#include "check.h"
#include "picture.h"

enum { SIDE = 129, STEPS = 2000, BAR = 40 };

/* This pattern keeps its shape and fades by a known factor at each step. */
static double pattern(int i, int j)
{
    return sin(M_PI * i / (SIDE - 1)) * sin(2 * M_PI * j / (SIDE - 1));
}

static void show_progress(int step)
{
    static const char full[] = "########################################";
    fprintf(stderr, "\r[%-*.*s] %3d%%%s", BAR, step * BAR / STEPS, full, step * 100 / STEPS, step == STEPS ? "\n" : "");
}

int main(int count, char **words)
{
    static float plate[SIDE * SIDE];
    static unsigned char pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        plate[i] = (float)pattern(i / SIDE, i % SIDE);

    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_module *module = krn_load_file("examples/stencils.krn", NULL, &error);
    krn_array *even = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, &error);
    krn_array *odd = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, &error);
    krn_array_write(even, plate, sizeof plate, &error);

    krn_launch *launches[] = {krn_prepare(device, module, "heat", krn_automatic(), KRN_ARGS(odd, even), &error),
                              krn_prepare(device, module, "heat", krn_automatic(), KRN_ARGS(even, odd), &error)};
    for (int step = 0; step < STEPS && !error; step++) {
        krn_start(launches[step % 2], &error);
        if ((step + 1) % (STEPS / BAR) == 0 && krn_wait(device, &error) == KRN_OK)
            show_progress(step + 1);
    }
    krn_array_read(even, plate, sizeof plate, &error);

    double fading = pow(1 + 0.2 * (2 * cos(M_PI / (SIDE - 1)) + 2 * cos(2 * M_PI / (SIDE - 1)) - 4), STEPS);
    bool is_right = true;
    for (int i = 0; i < SIDE * SIDE; i++) {
        is_right &= fabs(plate[i] - fading * pattern(i / SIDE, i % SIDE)) < 1e-4;
        pixels[i] = (unsigned char)(127.5F + 127 * plate[i]);
    }
    is_right = is_right && save_picture(count > 1 ? words[1] : "heat.png", pixels, SIDE, SIDE);

    krn_launch_free(launches[0]);
    krn_launch_free(launches[1]);
    krn_array_free(even);
    krn_array_free(odd);
    krn_module_free(module);
    krn_close(device);
    return conclude(error, is_right);
}
