/* A broadcast add, a fill of every second element, and sums, with no file of kernels. */
#include "check.h"

int main(void)
{
    const char *add = "lambda a, b: a + b";
    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_array *column = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){3, 1}, &error);
    krn_array_write(column, (float[]){10, 20, 30}, 3 * sizeof(float), &error);

    /* table = column + [1, 2, 3, 4] */
    krn_array *table = NULL;
    krn_elementwise(device, NULL, add, KRN_ARGS(column, krn_host_f32((float[]){1, 2, 3, 4}, 4)), &table, &error);

    /* table[:, ::2] = 0 */
    krn_array *every_second = krn_array_slice(table, 1, KRN_NONE, KRN_NONE, 2, &error);
    krn_assign(device, every_second, KRN_ARG(0), &error);

    /* table.sum(axis=1) and table.sum() */
    krn_array *row_sums = NULL, *sum = NULL;
    krn_reduce(device, NULL, add, table, 1, NULL, &row_sums, &error);
    krn_reduce(device, NULL, add, table, KRN_ALL_AXES, NULL, &sum, &error);

    float rows[3] = {0}, total = 0;
    krn_array_read(row_sums, rows, sizeof rows, &error);
    krn_array_read(sum, &total, sizeof total, &error);
    printf("%g + %g + %g = %g\n", rows[0], rows[1], rows[2], total);

    krn_array *arrays[] = {column, table, every_second, row_sums, sum};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        krn_array_free(arrays[i]);
    krn_close(device);
    return conclude(error, rows[0] == 26 && rows[1] == 46 && rows[2] == 66 && total == 138);
}
