/* What a launch costs the host: krn_start and krn_run of saxpy, beside the bare driver calls for a kernel with the
 * same parameters. Batches are interleaved, so that a change in the machine's load meets every contender alike. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "krn.h"

/* A batch is shorter than the driver's queue, so that no launch waits for the device. */
enum { ELEMENTS = 256, BATCH = 200, BATCHES = 301 };

static const char source[] = "from numba import cuda\n"
                             "@cuda.jit\n"
                             "def saxpy(out, x, y, a):\n"
                             "    i = cuda.grid(1)\n"
                             "    if i < out.size:\n"
                             "        out[i] = a * x[i] + y[i]\n";

/* PTX needs no compiler but the driver's. */
static const char bare_source[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry saxpy(.param .u64 out, .param .u64 x, .param .u64 y, .param .f32 a, .param .u32 n) {\n"
    "  .reg .pred %p; .reg .u32 %r<4>; .reg .u64 %d<4>; .reg .f32 %f<3>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, %r1, %r2;\n"
    "  ld.param.u32 %r3, [n]; setp.ge.u32 %p, %r0, %r3; @%p ret;\n"
    "  mul.wide.u32 %d0, %r0, 4;\n"
    "  ld.param.u64 %d1, [x]; add.u64 %d1, %d1, %d0; ld.global.f32 %f0, [%d1];\n"
    "  ld.param.u64 %d2, [y]; add.u64 %d2, %d2, %d0; ld.global.f32 %f1, [%d2];\n"
    "  ld.param.f32 %f2, [a]; fma.rn.f32 %f0, %f2, %f0, %f1;\n"
    "  ld.param.u64 %d3, [out]; add.u64 %d3, %d3, %d0; st.global.f32 [%d3], %f0;\n"
    "  ret;\n"
    "}\n";

struct bench {
    krn_device *device;
    krn_module *module;
    krn_array *arrays[3];
    krn_arg args[4];
    krn_launch *launch;
    krn_error *error;

    int (*load_module)(void **, const void *);
    int (*get_function)(void **, void *, const char *);
    int (*allocate)(unsigned long long *, size_t);
    int (*launch_kernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                         void **);
    int (*synchronize)(void *);
    void *function, *parameters[5];
    unsigned long long addresses[3];
    float factor;
    int count, failures;
};

static bool set_up_krn(struct bench *bench)
{
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)i;
    krn_error **error = &bench->error;
    bench->device = krn_open("cuda", NULL, error);
    bench->module = krn_load_text("saxpy.py", source, sizeof source - 1, NULL, error);
    for (int i = 0; i < 3; i++) {
        bench->arrays[i] = krn_array_new(bench->device, KRN_FLOAT32, 1, (int64_t[]){ELEMENTS}, error);
        krn_array_write(bench->arrays[i], values, sizeof values, error);
        bench->args[i] = krn_array_arg(bench->arrays[i]);
    }
    bench->args[3] = krn_f32(2);
    bench->launch = krn_prepare(bench->device, bench->module, NULL, krn_blocks(1, ELEMENTS), bench->args, 4, error);
    return bench->launch != NULL;
}

static bool look_up(void *library, const char *name, void *pointer)
{
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

/* krn has left the primary context of device 0 current. The driver frees all this with that context. */
static bool set_up_bare(struct bench *bench)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), *module = NULL;
    if (!library || !look_up(library, "cuModuleLoadData", &bench->load_module) ||
        !look_up(library, "cuModuleGetFunction", &bench->get_function) ||
        !look_up(library, "cuMemAlloc_v2", &bench->allocate) ||
        !look_up(library, "cuLaunchKernel", &bench->launch_kernel) ||
        !look_up(library, "cuStreamSynchronize", &bench->synchronize))
        return false;
    if (bench->load_module(&module, bare_source) != 0 || bench->get_function(&bench->function, module, "saxpy") != 0)
        return false;
    for (int i = 0; i < 3; i++) {
        if (bench->allocate(&bench->addresses[i], ELEMENTS * sizeof(float)) != 0)
            return false;
        bench->parameters[i] = &bench->addresses[i];
    }
    bench->factor = 2;
    bench->count = ELEMENTS;
    bench->parameters[3] = &bench->factor;
    bench->parameters[4] = &bench->count;
    return true;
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

static void whole_run(struct bench *bench)
{
    krn_run(bench->device, bench->module, NULL, krn_blocks(1, ELEMENTS), bench->args, 4, &bench->error);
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
        printf("%-9s %7.3f us   %-36s %7.3f us   ratio %.3f\n", name, our_time, bare_name, bare_time,
               our_time / bare_time);
}

static bool measure(struct bench *bench)
{
    if (!set_up_krn(bench) || !set_up_bare(bench))
        return false;
    printf("%s: median of %d batches of %d launches\n", krn_device_name(bench->device), BATCHES, BATCH);
    compare(bench, "krn_start", prepared_start, "cuLaunchKernel", bare_start);
    compare(bench, "krn_run", whole_run, "cuLaunchKernel + cuStreamSynchronize", bare_run);
    float out[ELEMENTS];
    return krn_array_read(bench->arrays[0], out, sizeof out, &bench->error) == KRN_OK && !bench->failures &&
           out[ELEMENTS - 1] == 3 * (ELEMENTS - 1);
}

int main(void)
{
    struct bench bench = {0};
    bool succeeded = measure(&bench);
    if (!succeeded)
        fputs(bench.error ? krn_error_message(bench.error) : "error: a driver call failed, or a result is wrong\n",
              stderr);
    krn_error_free(bench.error);
    krn_launch_free(bench.launch);
    for (int i = 0; i < 3; i++)
        krn_array_free(bench.arrays[i]);
    krn_module_free(bench.module);
    krn_close(bench.device);
    return !succeeded;
}
