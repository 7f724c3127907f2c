/* Finds how fast a rod conducts heat and loses it, from noisy readings of its temperature. A tape records the
 * simulation, and gives the gradient of its error by the kernel's two float arguments.
 *
 * usage: fit_heat [SVG] */
#include <math.h>

#include "check.h"

enum { CELLS = 96, STEPS = 100, ROUNDS = 40, UNKNOWNS = 2 };

static const char *const names[UNKNOWNS] = {"diffusion", "cooling"};
static const float truth[UNKNOWNS] = {0.3F, 0.004F}, guess[UNKNOWNS] = {0.05F, 0.001F};

struct rod {
    krn_device *device;
    krn_module *module;
    krn_array *even, *odd;
};

/* Two stretches start hot. The temperatures end in `even`. */
static void simulate(const struct rod *rod, const float *values, krn_error **error)
{
    float start[CELLS];
    for (int i = 0; i < CELLS; i++)
        start[i] = i >= 20 && i < 36 ? 1 : i >= 62 && i < 70 ? 0.8F : 0;
    krn_array_write(rod->even, start, sizeof start, error);
    for (int step = 0; step < STEPS; step++)
        krn_submit(rod->device, rod->module, "conduct", krn_automatic(),
                   KRN_ARGS(step % 2 ? rod->even : rod->odd, step % 2 ? rod->odd : rod->even, values[0], values[1]),
                   error);
}

/* The slopes of the sum of the squared errors. */
static void find_slopes(const struct rod *rod, krn_array *readings, const float *values, float *slopes,
                        krn_error **error)
{
    krn_array *loss = NULL, *gradients[UNKNOWNS];
    krn_tape *tape = krn_tape_begin(rod->device, 0, error);
    simulate(rod, values, error);
    krn_map_reduce(rod->device, NULL, "lambda a, b: (a - b) ** 2", "lambda a, b: a + b", KRN_ARGS(rod->even, readings),
                   KRN_ALL_AXES, NULL, &loss, error);
    krn_tape_end(tape, error);

    krn_arg sources[UNKNOWNS] = {krn_parameter(names[0]), krn_parameter(names[1])};
    krn_tape_gradient(tape, KRN_ARGS(loss), NULL, sources, UNKNOWNS, gradients, error);
    for (int i = 0; i < UNKNOWNS; i++) {
        krn_array *slope = krn_array_wrap(NULL, &slopes[i], 0, KRN_FLOAT32, NULL, 0, NULL, NULL, error);
        krn_assign(rod->device, slope, krn_array_arg(gradients[i]), error);
        krn_array_free(slope);
        krn_array_free(gradients[i]);
    }
    krn_array_free(loss);
    krn_tape_free(tape);
}

/* Each value goes downhill by a share of itself. That share grows until the slope turns, and is then halved. */
static void fit(const struct rod *rod, krn_array *readings, float *values, krn_error **error)
{
    float shares[UNKNOWNS] = {0.1F, 0.1F}, slopes[UNKNOWNS] = {0}, before[UNKNOWNS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        find_slopes(rod, readings, values, slopes, error);
        for (int i = 0; i < UNKNOWNS; i++) {
            shares[i] *= slopes[i] * before[i] < 0 ? 0.5F : 1.2F;
            values[i] *= expf(-copysignf(shares[i], slopes[i]));
            before[i] = slopes[i];
        }
    }
}

static void draw_curve(FILE *file, const float *temperatures, const char *colour, const char *label, int line)
{
    fprintf(file, "<text x='520' y='%d' fill='%s'>%s</text>\n", 30 + 20 * line, colour, label);
    fprintf(file, "<polyline fill='none' stroke='%s' stroke-width='2' points='", colour);
    for (int i = 0; i < CELLS; i++)
        fprintf(file, "%d,%.1f ", 35 + 6 * i, 320 - 300 * temperatures[i]);
    fputs("'/>\n", file);
}

static bool save_plot(const char *path, const float *measured, const float *guessed, const float *fitted)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return false;
    }
    fputs("<svg xmlns='http://www.w3.org/2000/svg' width='640' height='360' font-family='sans-serif' font-size='14'>\n"
          "<rect width='640' height='360' fill='white'/><path d='M35 20V320H605' fill='none' stroke='silver'/>\n"
          "<text x='20' y='25'>1</text><text x='20' y='325'>0</text><text x='520' y='30'>readings</text>\n"
          "<text x='230' y='350'>temperature along the rod</text>\n",
          file);
    draw_curve(file, guessed, "darkgray", "first guess", 1);
    draw_curve(file, fitted, "crimson", "fit", 2);
    for (int i = 0; i < CELLS; i++)
        fprintf(file, "<circle cx='%d' cy='%.1f' r='2'/>\n", 35 + 6 * i, 320 - 300 * measured[i]);
    fputs("</svg>\n", file);
    return fclose(file) == 0 && printf("%s: saved\n", path) > 0;
}

int main(int count, char **words)
{
    static float measured[CELLS], guessed[CELLS], fitted[CELLS];
    krn_error *error = NULL;
    struct rod rod = {.device = krn_open("auto", NULL, &error)};
    rod.module = krn_load_file("examples/fit_heat.krn", NULL, &error);
    rod.even = krn_array_new(rod.device, KRN_FLOAT32, 1, (int64_t[]){CELLS}, &error);
    rod.odd = krn_array_copy(rod.device, rod.even, &error);
    krn_array *readings = krn_array_copy(rod.device, rod.even, &error);

    simulate(&rod, truth, &error);
    krn_array_read(rod.even, measured, sizeof measured, &error);
    uint32_t noise = 1;
    for (int i = 0; i < CELLS; i++) {
        noise = noise * 1664525 + 1013904223;
        measured[i] += 0.04F * ((float)noise / (float)UINT32_MAX - 0.5F);
    }
    krn_array_write(readings, measured, sizeof measured, &error);

    float values[UNKNOWNS] = {guess[0], guess[1]};
    simulate(&rod, values, &error);
    krn_array_read(rod.even, guessed, sizeof guessed, &error);
    fit(&rod, readings, values, &error);
    simulate(&rod, values, &error);
    krn_array_read(rod.even, fitted, sizeof fitted, &error);

    bool is_right = !error && save_plot(count > 1 ? words[1] : "fit_heat.svg", measured, guessed, fitted);
    for (int i = 0; i < UNKNOWNS && !error; i++) {
        printf("%-9s  fitted %.4f  true %.4f\n", names[i], values[i], truth[i]);
        is_right &= fabsf(values[i] / truth[i] - 1) < 0.05F;
    }

    krn_array_free(readings);
    krn_array_free(rod.even);
    krn_array_free(rod.odd);
    krn_module_free(rod.module);
    krn_close(rod.device);
    return conclude(error, is_right);
}
