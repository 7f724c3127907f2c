/* What a launch costs the host: krn's calls for a kernel that adds arrays, beside the bare driver calls for one with
 * the same parameters. Batches are interleaved, so that a change in the machine's load meets every contender alike. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "krn.h"

/* A batch is shorter than the driver's queue, so that no launch waits for the device. */
enum { ELEMENTS = 256, BATCH = 200, BATCHES = 301, MOST_ARRAYS = 16 };

struct bench {
    int array_count; /* the output, and then its terms */
    krn_device *device;
    krn_module *module;
    krn_array *arrays[MOST_ARRAYS];
    krn_arg args[MOST_ARRAYS];
    krn_launch *launch;
    krn_error *error;

    int (*load_module)(void **, const void *);
    int (*get_function)(void **, void *, const char *);
    int (*launch_kernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                         void **);
    int (*synchronize)(void *);
    void *function, *parameters[MOST_ARRAYS], *addresses[MOST_ARRAYS];
    int failures;
};

static bool set_up_krn(struct bench *bench)
{
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)i;
    char source[1024] = "@kernel\ndef add(a0";
    for (int i = 1; i < bench->array_count; i++)
        snprintf(source + strlen(source), sizeof source - strlen(source), ", a%d", i);
    for (int i = 1; i < bench->array_count; i++)
        snprintf(source + strlen(source), sizeof source - strlen(source), "%s a%d[i]",
                 i > 1 ? " +" : "):\n    i = grid(1)\n    a0[i] =", i);
    krn_error **error = &bench->error;
    bench->device = krn_open("cuda", NULL, error);
    bench->module = krn_load_text("add.krn", source, strlen(source), NULL, error);
    for (int i = 0; i < bench->array_count; i++) {
        bench->arrays[i] = krn_array_new(bench->device, KRN_FLOAT32, 1, (int64_t[]){ELEMENTS}, error);
        krn_array_write(bench->arrays[i], values, sizeof values, error);
        bench->args[i] = krn_array_arg(bench->arrays[i]);
    }
    bench->launch = krn_prepare(bench->device, bench->module, NULL, krn_blocks(1, ELEMENTS), bench->args,
                                (size_t)bench->array_count, error);
    return bench->launch != NULL;
}

static bool look_up(void *library, const char *name, void *pointer)
{
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

/* It is the same kernel, whose parameters are the arrays' addresses. krn has left its context current, and the driver
 * frees the module with that. */
static bool set_up_bare(struct bench *bench)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), *module = NULL;
    if (!library || !look_up(library, "cuModuleLoadData", &bench->load_module) ||
        !look_up(library, "cuModuleGetFunction", &bench->get_function) ||
        !look_up(library, "cuLaunchKernel", &bench->launch_kernel) ||
        !look_up(library, "cuStreamSynchronize", &bench->synchronize))
        return false;
    for (int i = 0; i < bench->array_count; i++) {
        bench->addresses[i] = krn_array_memory(bench->arrays[i], NULL);
        bench->parameters[i] = &bench->addresses[i];
    }
    char *ptx = krn_emit(bench->device, bench->module, NULL, "ptx", NULL, bench->args, (size_t)bench->array_count,
                         &bench->error);
    bool loaded =
        ptx && bench->load_module(&module, ptx) == 0 && bench->get_function(&bench->function, module, "add") == 0;
    krn_text_free(ptx);
    return loaded;
}

static void bare_start(struct bench *bench)
{
    bench->failures +=
        bench->launch_kernel(bench->function, 1, 1, 1, ELEMENTS, 1, 1, 0, NULL, bench->parameters, NULL) != 0;
}

static void bare_run(struct bench *bench)
{
    bare_start(bench);
    bench->failures += bench->synchronize(NULL) != 0;
}

static void prepared_start(struct bench *bench)
{
    krn_start(bench->launch, &bench->error);
}

static void whole_submit(struct bench *bench)
{
    krn_submit(bench->device, bench->module, NULL, krn_blocks(1, ELEMENTS), bench->args, (size_t)bench->array_count,
               &bench->error);
}

static void whole_run(struct bench *bench)
{
    krn_run(bench->device, bench->module, NULL, krn_blocks(1, ELEMENTS), bench->args, (size_t)bench->array_count,
            &bench->error);
}

static double now_in_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

static double time_batch(struct bench *bench, void (*contender)(struct bench *))
{
    double start = now_in_microseconds();
    for (int i = 0; i < BATCH; i++)
        contender(bench);
    double each = (now_in_microseconds() - start) / BATCH;
    bench->failures += bench->synchronize(NULL) != 0;
    return each;
}

static int compare_times(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;
    return (one > other) - (one < other);
}

static double median(double *times)
{
    qsort(times, BATCHES, sizeof *times, compare_times);
    return times[BATCHES / 2];
}

static void compare(struct bench *bench, const char *name, void (*ours)(struct bench *), const char *bare_name,
                    void (*bare)(struct bench *))
{
    double our_times[BATCHES], bare_times[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        bare_times[i] = time_batch(bench, bare);
        our_times[i] = time_batch(bench, ours);
    }
    double our_time = median(our_times), bare_time = median(bare_times);
    if (!bench->error && !bench->failures)
        printf("%-10s %7.3f us   %-36s %7.3f us   ratio %.3f\n", name, our_time, bare_name, bare_time,
               our_time / bare_time);
}

static bool measure(struct bench *bench)
{
    if (!set_up_krn(bench) || !set_up_bare(bench))
        return false;
    printf("%d arrays: median of %d batches of %d launches\n", bench->array_count, BATCHES, BATCH);
    compare(bench, "krn_start", prepared_start, "cuLaunchKernel", bare_start);
    compare(bench, "krn_submit", whole_submit, "cuLaunchKernel", bare_start);
    compare(bench, "krn_run", whole_run, "cuLaunchKernel + cuStreamSynchronize", bare_run);
    float out[ELEMENTS];
    return krn_array_read(bench->arrays[0], out, sizeof out, &bench->error) == KRN_OK && !bench->failures &&
           out[ELEMENTS - 1] == (float)((bench->array_count - 1) * (ELEMENTS - 1));
}

static bool measure_with(int array_count)
{
    struct bench bench = {.array_count = array_count};
    bool succeeded = measure(&bench);
    if (!succeeded)
        fputs(bench.error ? krn_error_message(bench.error) : "error: a driver call failed, or a result is wrong\n",
              stderr);
    krn_error_free(bench.error);
    krn_launch_free(bench.launch);
    for (int i = 0; i < array_count; i++)
        krn_array_free(bench.arrays[i]);
    krn_module_free(bench.module);
    krn_close(bench.device);
    return succeeded;
}

int main(void)
{
    return !(measure_with(3) && measure_with(MOST_ARRAYS));
}
