/* Solves a sparse system by conjugate gradients. One iteration is recorded as a graph, and each later one costs the
 * host a single call. */
#include <math.h>

#include "check.h"

enum { SIDE = 96, ROWS = SIDE * SIDE, MOST_ENTRIES = 5 * ROWS, BETWEEN_LOOKS = 10, MOST_ITERATIONS = 1000 };

/* Compressed sparse rows: the entries of a row are those from its start to the next row's. */
static struct {
    int32_t starts[ROWS + 1], columns[MOST_ENTRIES];
    float values[MOST_ENTRIES];
} matrix;

/* A plate that conducts heat to the four neighbours of each point, and loses a little to the air. */
static void make_matrix(void)
{
    static const int steps[5][2] = {{-1, 0}, {0, -1}, {0, 0}, {0, 1}, {1, 0}};
    int entries = 0;
    for (int row = 0; row < ROWS; row++) {
        for (int step = 0; step < 5; step++) {
            int i = row / SIDE + steps[step][0], j = row % SIDE + steps[step][1];
            if (i < 0 || i == SIDE || j < 0 || j == SIDE)
                continue;
            matrix.columns[entries] = i * SIDE + j;
            matrix.values[entries++] = i * SIDE + j == row ? 4.02F : -1;
        }
        matrix.starts[row + 1] = entries;
    }
}

/* The length of heat - matrix * solution, over that of heat. */
static double relative_residual(const float *solution, const float *heat)
{
    double left = 0, whole = 0;
    for (int row = 0; row < ROWS; row++) {
        double rest = heat[row];
        for (int entry = matrix.starts[row]; entry < matrix.starts[row + 1]; entry++)
            rest -= (double)matrix.values[entry] * solution[matrix.columns[entry]];
        left += rest * rest;
        whole += (double)heat[row] * heat[row];
    }
    return sqrt(left / whole);
}

static krn_array *upload(krn_device *device, krn_type type, const void *data, int64_t count, krn_error **error)
{
    krn_array *array = krn_array_new(device, type, 1, &count, error);
    krn_array_write(array, data, (size_t)count * krn_type_size(type), error);
    return array;
}

/* The products are summed as they are made, and the sum stays on the device. */
static void dot(krn_device *device, krn_array *left, krn_array *right, krn_array **sum, krn_error **error)
{
    krn_map_reduce(device, NULL, "lambda a, b: a * b", "lambda a, b: a + b", KRN_ARGS(left, right), KRN_ALL_AXES, NULL,
                   sum, error);
}

int main(void)
{
    static float heat[ROWS], temperatures[ROWS];
    make_matrix();
    for (int row = 0; row < ROWS; row++)
        heat[row] = row % 97 ? 0 : 1;

    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_module *module = krn_load_file("examples/conjugate_gradients.krn", NULL, &error);
    krn_array *starts = upload(device, KRN_INT32, matrix.starts, ROWS + 1, &error);
    krn_array *columns = upload(device, KRN_INT32, matrix.columns, matrix.starts[ROWS], &error);
    krn_array *values = upload(device, KRN_FLOAT32, matrix.values, matrix.starts[ROWS], &error);

    /* The solution starts at zero, so the first residual, and the first direction, is the right-hand side. */
    krn_array *solution = krn_array_new(device, KRN_FLOAT32, 1, (int64_t[]){ROWS}, &error);
    krn_array *product = krn_array_new(device, KRN_FLOAT32, 1, (int64_t[]){ROWS}, &error);
    krn_array *residual = upload(device, KRN_FLOAT32, heat, ROWS, &error);
    krn_array *direction = krn_array_copy(device, residual, &error);
    krn_array *square = NULL, *new_square = NULL, *curvature = NULL;
    dot(device, residual, residual, &square, &error);

    /* Nothing between the beginning and the end runs yet. */
    krn_graph *iteration = krn_graph_begin(device, &error);
    krn_submit(device, module, "multiply", krn_automatic(), KRN_ARGS(product, starts, columns, values, direction),
               &error);
    dot(device, direction, product, &curvature, &error);
    krn_submit(device, module, "descend", krn_automatic(),
               KRN_ARGS(solution, residual, direction, product, square, curvature), &error);
    dot(device, residual, residual, &new_square, &error);
    krn_submit(device, module, "turn", krn_automatic(), KRN_ARGS(direction, residual, new_square, square), &error);
    krn_assign(device, square, KRN_ARG(new_square), &error);
    krn_graph_end(iteration, &error);

    /* A read waits for the device, so the host looks only now and then. */
    float first = 0;
    krn_array_read(square, &first, sizeof first, &error);
    int iterations = 0;
    for (float latest = first; latest > 1e-12F * first && iterations < MOST_ITERATIONS && !error;) {
        krn_graph_start(iteration, device, &error);
        if (++iterations % BETWEEN_LOOKS == 0)
            krn_array_read(square, &latest, sizeof latest, &error);
    }
    krn_array_read(solution, temperatures, sizeof temperatures, &error);
    double left = relative_residual(temperatures, heat);
    printf("The relative residual is %.1e after %d iterations.\n", left, iterations);

    krn_graph_free(iteration);
    krn_array *arrays[] = {starts,   columns,   values, solution,   product,
                           residual, direction, square, new_square, curvature};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        krn_array_free(arrays[i]);
    krn_module_free(module);
    krn_close(device);
    return conclude(error, left < 1e-4);
}
