/* The heat equation across ranks. Each has a band of rows on a device of its own, between two halo rows that its
 * neighbours fill. Rank 0 then runs the whole plate alone, and compares.
 *
 * usage: mpirun -n 4 mpi_heat */
#include <string.h>

#include <mpi.h>

#include "check.h"

enum { ROWS = 96, COLUMNS = 80, STEPS = 100 };

static krn_device *open_numbered(const char *like, int index, krn_error **error)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s:%d", (int)strcspn(like, ":"), like, index);
    return krn_open(name, NULL, error);
}

/* Ranks on one machine take turns among its devices of the best one's kind. */
static krn_device *open_own_device(krn_error **error)
{
    MPI_Comm machine;
    int rank = 0, count = 1;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &rank);
    MPI_Comm_free(&machine);
    krn_device *best = krn_open("auto", NULL, error), *next = NULL;
    while (best && count <= rank && (next = open_numbered(krn_device_id(best), count, NULL)) &&
           strcmp(krn_device_name(next), krn_device_name(best)) == 0) {
        krn_close(next);
        next = NULL;
        count++;
    }
    krn_close(next);
    if (rank % count == 0)
        return best;
    krn_device *own = open_numbered(krn_device_id(best), rank % count, error);
    krn_close(best);
    return own;
}

/* Sends one row of the band to a rank, and takes another from a rank. */
static void exchange(krn_array *band, int sent, int to, int taken, int from, krn_error **error)
{
    float out[COLUMNS] = {0}, in[COLUMNS];
    krn_array *source = krn_array_slice(band, 0, sent, sent + 1, 1, error);
    krn_array *target = krn_array_slice(band, 0, taken, taken + 1, 1, error);
    krn_array_read(source, out, sizeof out, error);
    MPI_Sendrecv(out, COLUMNS, MPI_FLOAT, to, 0, in, COLUMNS, MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (from != MPI_PROC_NULL)
        krn_array_write(target, in, sizeof in, error);
    krn_array_free(source);
    krn_array_free(target);
}

/* Leaves the rank's band, with its halo rows, at the start of `rows`. */
static void simulate(krn_device *device, krn_module *module, int rank, int ranks, float (*rows)[COLUMNS],
                     krn_error **error)
{
    int own = ROWS / ranks, above = rank ? rank - 1 : MPI_PROC_NULL,
        below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    for (int i = 0; i < own + 2; i++)
        for (int j = 0; j < COLUMNS; j++)
            rows[i][j] = (float)(((rank * own + i) * 7 + j * j) % 50);
    size_t bytes = sizeof *rows * (size_t)(own + 2);
    krn_array *bands[2];
    for (int i = 0; i < 2; i++) {
        bands[i] = krn_array_new(device, KRN_FLOAT32, 2, (int64_t[]){own + 2, COLUMNS}, error);
        krn_array_write(bands[i], rows, bytes, error);
    }
    for (int step = 0; step < STEPS; step++) {
        krn_array *old = bands[step % 2], *new = bands[!(step % 2)];
        krn_submit(device, module, "heat", krn_automatic(), KRN_ARGS(new, old), error);
        exchange(new, 1, above, own + 1, below, error);
        exchange(new, own, below, 0, above, error);
    }
    krn_array_read(bands[STEPS % 2], rows, bytes, error);
    krn_array_free(bands[0]);
    krn_array_free(bands[1]);
}

int main(int count, char **words)
{
    static float band[ROWS + 2][COLUMNS], gathered[ROWS][COLUMNS], alone[ROWS + 2][COLUMNS];
    int rank = 0, ranks = 1;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ROWS % ranks) {
        fprintf(stderr, "The number of ranks must divide %d.\n", ROWS);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    krn_error *error = NULL;
    krn_device *device = open_own_device(&error);
    krn_module *module = krn_load_file("examples/stencils.krn", NULL, &error);
    simulate(device, module, rank, ranks, band, &error);
    int share = ROWS / ranks * COLUMNS;
    MPI_Gather(band[1], share, MPI_FLOAT, gathered, share, MPI_FLOAT, 0, MPI_COMM_WORLD);

    bool is_equal = true;
    if (rank == 0) {
        simulate(device, module, 0, 1, alone, &error);
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++)
                is_equal &= gathered[i][j] == alone[i + 1][j];
    }
    krn_module_free(module);
    krn_close(device);
    MPI_Finalize();
    return rank == 0 || error ? conclude(error, is_equal) : 0;
}
