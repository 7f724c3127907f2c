/* Every allocation and every driver call fails in turn, on the mock drivers. sweep.h says what must hold. */
#include "tests/runtime/spy.h"
#include "tests/runtime/sweep.h"

#include "runtime/arrays/dlpack.h"
#include "runtime/cuda/driver.h"
#include "runtime/devices/device.h"
#include "runtime/launches/prepared.h"
#include "runtime/opencl/driver.h"

static const char *device_name;

static const char add[] = "@kernel\ndef add(a: int32[::1]):\n    a[grid(1)] += 1\n";

static bool is_cuda(void)
{
    return strncmp(device_name, "cuda", 4) == 0;
}

static krn_device *open_with(const char *option, const char *value)
{
    krn_options *options = NULL;
    krn_device *opened = NULL;
    STEP(options = krn_options_new(errors));
    DO(krn_options_set(options, option, value, errors));
    STEP(opened = krn_open(device_name, options, errors));
    sweep_note_text(krn_device_id(opened));
    krn_options_free(options);
    return opened;
}

static krn_device *open_device(void)
{
    return open_with("cache", "0");
}

static krn_module *load_text(const char *name, const char *text)
{
    krn_module *module = NULL;
    STEP(module = krn_load_text(name, text, strlen(text), NULL, errors));
    return module;
}

static krn_module *load_whole(void)
{
    krn_options *options = NULL;
    krn_array *offsets = NULL;
    krn_module *module = NULL;
    STEP(options = krn_options_new(errors));
    STEP(offsets = krn_array_new(NULL, KRN_INT32, 1, INTS(2), errors));
    DO(krn_options_set(options, "include", "examples", errors));
    DO(krn_options_bind(options, "OFFSETS", krn_array_arg(offsets), errors));
    STEP(module = krn_load_file("tests/runtime/kernels/whole.krn", options, errors));
    assert_true(!module || krn_kernel_count(module) == 2);
    krn_array_free(offsets);
    krn_options_free(options);
    return module;
}

static krn_array *new_counting(krn_device *home, krn_memory memory)
{
    krn_array *array = NULL;
    STEP(array = krn_array_new_in(home, memory, KRN_INT32, NULL, 1, INTS(4), errors));
    DO(krn_array_write(array, (int32_t[]){1, 2, 3, 4}, 16, errors));
    return array;
}

static void note_elements(const krn_array *array, size_t bytes)
{
    char elements[64] = {0};
    DO(krn_array_read(array, elements, bytes, errors));
    sweep_note(elements, bytes);
}

/* ---- Stories with a device ---- */

static void launching(void)
{
    krn_device *own = open_device();
    krn_module *module = load_whole();
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    krn_launch *launch = NULL;
    int32_t host[4] = {5, 6, 7, 8};
    double seconds = 0;
    DO(krn_run(own, module, "step", krn_threads(4),
               ARGS(krn_host(KRN_INT32, host, 4), krn_array_arg(values), krn_i32(1)), errors));
    sweep_note(host, sizeof host);
    krn_grid grid = krn_blocks(1, 4);
    grid.shared_bytes = is_cuda() ? 64 << 10 : 16;
    STEP(launch = krn_prepare(own, module, "reverse", grid, ARGS(krn_array_arg(values)), errors));
    DO(krn_start(launch, errors));
    DO(krn_time(launch, 2, &seconds, errors));
    sweep_note(&seconds, sizeof seconds);
    STEP(krn_launch_property(launch, KRN_KERNEL_BEST_BLOCK_THREADS, errors) > 0);
    krn_launch_free(launch);
    krn_module_free(module);
    note_elements(values, 16);
    krn_array_free(values);
    krn_close(own);
}

static void synchronising_the_grid(void)
{
    krn_device *own = open_device();
    krn_module *module = load_text("all.py", "from numba import cuda\n@cuda.jit\ndef k():\n"
                                             "    cuda.cg.this_grid().sync()\n");
    DO(krn_run(own, module, NULL, krn_blocks(2, 32), NULL, 0, errors));
    krn_close(own);
    krn_module_free(module);
}

static bool set_first(krn_array *array, int32_t value)
{
    int32_t *first = krn_array_map(array, KRN_READ_WRITE, errors);
    if (first)
        *first = value;
    return first && krn_array_unmap(array, errors) == KRN_OK;
}

static void moving_data(void)
{
    krn_device *own = open_device();
    krn_array *plain = new_counting(own, KRN_MEMORY_DEVICE), *pinned = new_counting(own, KRN_MEMORY_PINNED),
              *unified = new_counting(own, KRN_MEMORY_UNIFIED), *odd = NULL, *states = NULL;
    STEP(odd = krn_array_slice(plain, 0, 1, KRN_NONE, 2, errors));
    DO(krn_array_write(odd, (int32_t[]){20, 40}, 8, errors));
    note_elements(odd, 8);
    STEP(set_first(plain, 10));
    DO(krn_assign(own, unified, krn_array_arg(plain), errors));
    STEP(set_first(unified, 11));
    DO(krn_assign(own, pinned, krn_array_arg(unified), errors));
    DO(krn_assign(own, plain, krn_array_arg(pinned), errors));
    FREE_ARRAYS(pinned, unified, odd);
    note_elements(plain, 16);
    STEP(states = krn_array_new_random_states(own, 2, 1, 0, errors));
    note_elements(states, 32);
    int64_t room = krn_device_property(own, KRN_DEVICE_FREE_BYTES);
    assert_true(room == ((int64_t)5 << 30) + krn_device_property(own, KRN_DEVICE_POOLED_BYTES) ||
                (room == -1 && (!own || !is_cuda() || spy.mock->failed)));
    FREE_ARRAYS(plain, states);
    krn_close(own);
}

static void using_streams(void)
{
    krn_device *own = open_device();
    krn_module *module = load_text("add.krn", add);
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    krn_stream *first = NULL, *second = NULL;
    krn_event *start = NULL, *end = NULL;
    STEP(first = krn_stream_new(own, errors));
    STEP(second = krn_stream_new(own, errors));
    STEP(start = krn_event_record(first, errors));
    DO(krn_submit(first, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), errors));
    STEP(end = krn_event_record(first, errors));
    DO(krn_stream_wait_for(second, end, errors));
    STEP(krn_event_seconds(start, end, errors) > 0);
    STEP(krn_event_is_reached(end, errors));
    DO(krn_wait(own, errors));
    krn_close(first);
    note_elements(values, 16);
    krn_close(own);
    krn_event_free(start);
    krn_module_free(module);
    krn_array_free(values);
    krn_close(second);
    krn_event_free(end);
}

static int goes_on(void *state, int will_print)
{
    (void)state;
    (void)will_print;
    return false;
}

static void waiting_interruptibly(void)
{
    krn_device *own = open_device();
    DO(krn_set_interrupt(own, goes_on, NULL, errors));
    krn_module *module = load_whole();
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE), *pinned = new_counting(own, KRN_MEMORY_PINNED);
    DO(krn_run(own, module, "step", krn_threads(4),
               ARGS(krn_host(KRN_INT32, (int32_t[]){5, 6, 7, 8}, 4), krn_array_arg(values), krn_i32(1)), errors));
    DO(krn_wait(own, errors));
    note_elements(values, 16);
    FREE_ARRAYS(values, pinned);
    krn_module_free(module);
    krn_close(own);
}

static void borrowing(void)
{
    krn_device *own = open_device(), *adopted = NULL;
    krn_stream *stream = NULL, *again = NULL, *inner = NULL;
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE), *wrapped = NULL, *imported = NULL;
    struct DLManagedTensorVersioned *tensor = NULL;
    STEP(stream = krn_stream_new(own, errors));
    STEP(adopted = krn_adopt(is_cuda() ? "cuda" : "opencl", krn_device_queue(stream), NULL, errors));
    STEP(again = krn_stream_adopt(own, krn_device_queue(stream), errors));
    STEP(wrapped =
             krn_array_wrap(adopted, krn_array_memory(values, NULL), 4, KRN_INT32, NULL, 1, INTS(3), NULL, errors));
    note_elements(wrapped, 12);
    DO(krn_assign(again, values, krn_host(KRN_INT32, (int32_t[]){5, 6, 7, 8}, 4), errors));
    krn_close(again);
    STEP(again = krn_stream_adopt(own, krn_device_queue(stream), errors));
    STEP(inner = krn_stream_new(adopted, errors));
    DO(krn_assign(inner, wrapped, krn_host(KRN_INT32, (int32_t[]){9, 8, 7}, 3), errors));
    STEP(tensor = krn_array_to_dlpack(values, errors));
    STEP(imported = krn_array_from_dlpack(own, tensor, errors));
    if (tensor && !imported)
        tensor->deleter(tensor);
    note_elements(imported, 16);
    FREE_ARRAYS(wrapped, imported, values);
    krn_close(again);
    krn_close(inner);
    krn_close(adopted);
    krn_close(stream);
    krn_close(own);
}

static void sharing_with_opengl(void)
{
    krn_device *own = open_with("opengl", "1");
    krn_array *array = NULL;
    STEP(array = krn_array_from_gl(own, MOCK_GL_BUFFER, KRN_INT32, 1, INTS(4), errors));
    DO(krn_gl_acquire(own, array, errors));
    DO(krn_array_write(array, (int32_t[]){1, 2, 3, 4}, 16, errors));
    DO(krn_gl_release(own, array, errors));
    DO(krn_gl_acquire(own, array, errors));
    note_elements(array, 16);
    krn_array_free(array);
    krn_close(own);
}

static void operating(void)
{
    krn_device *own = open_device();
    krn_array *values = NULL, *reversed = NULL, *made = NULL, *total = NULL;
    STEP(values = krn_array_new(own, KRN_INT32, 1, INTS(1 << 14), errors));
    STEP(reversed = krn_array_slice(values, 0, KRN_NONE, KRN_NONE, -1, errors));
    DO(krn_assign(own, values, krn_array_arg(reversed), errors));
    DO(krn_elementwise(own, NULL, "max", ARGS(krn_array_arg(values), krn_host(KRN_INT8, &(int8_t){1}, 1)), &made,
                       errors));
    DO(krn_reduce(own, NULL, "max", made, KRN_ALL_AXES, NULL, &total, errors));
    FREE_ARRAYS(values, reversed, made, total);
    krn_close(own);
}

/* A failure while it records spoils a tape, so the whole recording is one step. */
static krn_tape *record_squares(krn_device *own, krn_module *module, krn_array *values)
{
    krn_tape *tape = krn_tape_begin(own, 64, errors);
    bool has_worked = tape;
    for (int i = 0; has_worked && i < 3; i++)
        has_worked = krn_run(own, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), errors) == KRN_OK;
    if (has_worked && krn_tape_end(tape, errors) == KRN_OK)
        return tape;
    krn_tape_free(tape);
    return NULL;
}

static void differentiating(void)
{
    static const char text[] = "@kernel\ndef square(x):\n    while x[grid(1)] > 1:\n        x[grid(1)] **= 0.5\n";
    krn_device *own = open_device();
    krn_module *module = NULL;
    krn_array *values = NULL, *gradient = NULL;
    krn_tape *tape = NULL;
    krn_options *options = NULL;
    STEP(options = krn_options_new(errors));
    DO(krn_options_set(options, "tune", "0", errors));
    STEP(module = krn_load_text("square.krn", text, strlen(text), options, errors));
    krn_options_free(options);
    STEP(values = krn_array_new(own, KRN_FLOAT32, 1, INTS(4), errors));
    STEP(tape = record_squares(own, module, values));
    krn_arg both[] = {krn_array_arg(values)};
    DO(krn_tape_gradient(tape, both, 1, both, both, 1, &gradient, errors));
    krn_tape_free(tape);
    FREE_ARRAYS(values, gradient);
    krn_module_free(module);
    krn_close(own);
}

static void pooling(void)
{
    krn_device *own = open_device();
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    for (int i = 0; i < 3; i++) {
        krn_stream *stream = NULL;
        krn_array *made = NULL;
        STEP(stream = krn_stream_new(own, errors));
        STEP(made =
                 i < 2 ? krn_array_copy(stream, values, errors) : krn_array_new(stream, KRN_INT32, 1, INTS(4), errors));
        note_elements(made, 16);
        krn_array_free(made);
        DO(krn_wait(stream, errors));
        krn_close(stream);
    }
    krn_array *larger = NULL;
    STEP(larger = krn_array_new(own, KRN_INT32, 1, INTS(8), errors));
    note_elements(larger, 32);
    FREE_ARRAYS(values, larger);
    DO(krn_trim(own, errors));
    krn_close(own);
}

/* A recording that has failed cannot go on, so it is one step. `*made` is the last array that the graph makes. */
static krn_graph *record(krn_device *own, krn_module *module, krn_array *values, krn_array **made)
{
    krn_graph *graph = krn_graph_begin(own, errors);
    bool works = graph;
    for (int i = 0; i < 2; i++) {
        krn_array_free(*made);
        *made = works ? krn_array_new(own, KRN_INT32, 1, INTS(4), errors) : NULL;
        works = *made && krn_assign(own, *made, krn_array_arg(values), errors) == KRN_OK;
    }
    if (works &&
        krn_submit(own, module, NULL, krn_blocks(1, 4), ARGS(krn_array_arg(values), krn_i32(1)), errors) == KRN_OK &&
        krn_graph_end(graph, errors) == KRN_OK)
        return graph;
    krn_graph_free(graph);
    return NULL;
}

static void replaying(void)
{
    krn_device *own = open_device();
    setenv("KRN_TUNE", "0", 1);
    krn_module *module = load_text("add.krn", is_cuda() ? "@kernel\ndef add(a, n):\n    grid_barrier()\n    a[0] += n\n"
                                                        : "@kernel\ndef add(a, n):\n    assert n > 0\n    a[0] += n\n");
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE), *other = new_counting(own, KRN_MEMORY_DEVICE),
              *made = NULL;
    unsetenv("KRN_TUNE");
    krn_graph *graph = NULL;
    krn_launch *launch = NULL;
    STEP(graph = record(own, module, values, &made));
    DO(krn_graph_set(graph, "n", krn_i32(2), errors));
    DO(krn_graph_replace(graph, &made, &other, 1, errors));
    DO(krn_graph_start(graph, own, errors));
    note_elements(other, 16);
    STEP(launch = krn_prepare(own, module, NULL, krn_blocks(1, 4), ARGS(krn_array_arg(values), krn_i32(1)), errors));
    DO(krn_launch_set(launch, 0, krn_array_arg(other), errors));
    DO(krn_start(launch, errors));
    krn_launch_free(launch);
    krn_graph_free(graph);
    DO(krn_wait(own, errors));
    krn_module_free(module);
    FREE_ARRAYS(values, other, made);
    krn_close(own);
}

/* The threads that would share the copy run one after another here. */
static void copying_much(void)
{
    enum { BYTES = 8 << 20 };
    static char sent[BYTES], received[BYTES];
    krn_device *own = open_device();
    krn_array *array = NULL;
    STEP(array = krn_array_new(own, KRN_UINT8, 1, INTS(BYTES), errors));
    if (own)
        own->bulk.bytes_seen = 1 << 30;
    for (size_t i = 0; i < BYTES; i += 1 << 20) {
        sent[i] = (char)(1 + (i >> 20));
        received[i] = 0;
    }
    DO(krn_array_write(array, sent, BYTES, errors));
    DO(krn_array_read(array, received, BYTES, errors));
    for (size_t i = 0; i < BYTES; i += 1 << 20)
        sweep_note(&received[i], 1);
    krn_array_free(array);
    krn_close(own);
}

static void profiling(void)
{
    krn_device *own = open_with("profile", "trace");
    krn_module *module = load_text("add.krn", add);
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    krn_profile *profile = NULL;
    char *text = NULL;
    DO(krn_submit(own, module, NULL, krn_threads(4), ARGS(krn_array_arg(values)), errors));
    note_elements(values, 16);
    STEP(profile = krn_profile_take(own, errors));
    STEP(text = krn_profile_text(profile, "trace", errors));
    krn_text_free(text);
    krn_profile_free(profile);
    krn_array_free(values);
    krn_module_free(module);
    krn_close(own);
}

static void running_handwritten_code(void)
{
    const char *name = is_cuda() ? "own.cu" : "own.cl";
    krn_device *own = open_device();
    krn_module *good = load_text(name, "__global__ kernel void k(int *a) {}"),
               *bad = load_text(name, MOCK_BAD_SOURCE "\n__global__ kernel void k(int *a) {}");
    krn_arg values = krn_host(KRN_INT32, (int32_t[]){1, 2}, 2);
    DO(krn_run(own, good, NULL, krn_threads(2), &values, 1, errors));
    REFUSED(KRN_ERROR_SOURCE, krn_run(own, bad, NULL, krn_threads(2), &values, 1, errors));
    krn_module_free(good);
    krn_module_free(bad);
    krn_close(own);
}

/* The first round fills the cache, and the second reads it. */
static void caching(void)
{
    for (int round = 0; round < 2; round++) {
        krn_device *own = open_with("cache", "1");
        krn_module *module = load_text("add.krn", add);
        DO(krn_run(own, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, (int32_t[]){1, 2}, 2)), errors));
        krn_module_free(module);
        krn_close(own);
    }
    harness_empty_cache();
}

/* So long that a kernel earns its candidates at the first look, and they race for the fewest rounds. */
static int64_t takes_long(uint64_t launch)
{
    return 3000000 + (int64_t)(launch % 8) * 100000;
}

/* A failure may come after the launch was queued, but nothing may make it run twice. */
static krn_status start_once(krn_launch *launch)
{
    int launches = spy.mock->launches;
    krn_status status = krn_start(launch, errors);
    launches = spy.mock->launches - launches;
    sweep_require(launches == 1 || (status != KRN_OK && !launches), "a launch did not run exactly once");
    return status;
}

static const char picky[] = "@kernel\ndef add(a: int32[::1]):\n    assert a[grid(1)] >= 0\n    a[grid(1)] += 1\n";

static void tuning_in_the_background(void)
{
    krn_device *own = open_with("cache", is_cuda() ? "0" : "1"); /* storing is alike on both, and slow */
    krn_module *module = load_text("picky.krn", picky);
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    krn_launch *launch = NULL;
    spy.mock->microseconds = takes_long;
    STEP(launch = krn_prepare(own, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), errors));
    for (int i = 0; i < 40 && launch && launch->selection.slot; i++) {
        DO(start_once(launch));
        spy_run_thread();
    }
    bool is_disturbed = spy.first_failure || spy.mock->first_failure;
    sweep_require(is_disturbed || (spy.compilations > 2 && !launch->selection.slot),
                  "the story ended before its tuning");
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
    krn_close(own);
    harness_empty_cache();
}

static void tuning_at_once(void)
{
    krn_device *own = open_device();
    krn_module *module = load_text("picky.krn", picky);
    krn_array *values = new_counting(own, KRN_MEMORY_DEVICE);
    krn_launch *launch = NULL;
    krn_tuning *tuning = NULL;
    spy.mock->microseconds = takes_long;
    STEP(launch = krn_prepare(own, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), errors));
    STEP(tuning = krn_tune(launch, NULL, NULL, errors));
    sweep_note(&(size_t){krn_tuning_count(tuning)}, sizeof(size_t));
    DO(start_once(launch));
    note_elements(values, 16);
    krn_tuning_free(tuning);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
    krn_close(own);
}

/* No failure may pass for a missing device, and send the work to another. */
static void choosing(void)
{
    krn_close(open_device());
}

/* ---- Stories with none ---- */

static void note_output(krn_module *module, const char *target)
{
    char *text = NULL;
    STEP(text = krn_emit(NULL, module, "reverse", target, NULL, ARGS(krn_typed("int32[:]")), errors));
    sweep_note_text(text);
    krn_text_free(text);
}

static void emitting(void)
{
    krn_module *module = load_whole();
    note_output(module, "opencl");
    note_output(module, "ptx");
    note_output(module, "ir");
    krn_module_free(module);
}

static void checking(void)
{
    krn_module *good = load_text("add.krn", add), *bad = load_text("bad.krn", "@kernel\ndef k(a):\n    a[0] = (\n");
    krn_error *notes = NULL;
    DO(krn_check(good, NULL, NULL, 0, &notes, errors));
    sweep_note_text(krn_error_message(notes));
    krn_error_free(notes);
    REFUSED(KRN_ERROR_SOURCE, krn_check(bad, NULL, NULL, 0, NULL, errors));
    REFUSED(KRN_ERROR_ARGUMENT, krn_check(good, NULL, ARGS(krn_integer(KRN_INT8, 999)), NULL, errors));
    krn_module_free(good);
    krn_module_free(bad);
}

static void building(void)
{
    static unsigned char bytes[1 << 16];
    krn_options *options = NULL;
    krn_module *module = NULL, *built = NULL;
    char *source = NULL;
    STEP(options = krn_options_new(errors));
    DO(krn_options_set(options, "architecture", "90", errors));
    STEP(module = krn_load_text("add.krn", add, strlen(add), options, errors));
    STEP(source = krn_emit(NULL, module, NULL, "c", NULL, NULL, 0, errors));
    sweep_note_text(source);
    size_t size = harness_parse_built(source, bytes, sizeof bytes);
    STEP(built = krn_load_built(bytes, size, errors));
    krn_device *own = open_device();
    DO(krn_run(own, built, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, (int32_t[]){1, 2}, 2)), errors));
    krn_close(own);
    krn_module_free(built);
    krn_text_free(source);
    krn_module_free(module);
    krn_options_free(options);
}

/* One kernel has an adjoint, and the other a reason why it has none. */
static void building_adjoints(void)
{
    static const char text[] = "@kernel\ndef square(x: float32[::1]):\n    x[grid(1)] **= 2\n"
                               "@kernel\ndef highest(x: float32[::1]):\n    atomic.max(x, 0, x[1])\n";
    krn_options *options = NULL;
    krn_module *module = NULL;
    STEP(options = krn_options_new(errors));
    DO(krn_options_set(options, "gradient", "1", errors));
    DO(krn_options_set(options, "optimize", "0", errors));
    STEP(module = krn_load_text("square.krn", text, strlen(text), options, errors));
    for (int is_build = 0; is_build < 2; is_build++) {
        char *output = NULL;
        STEP(output =
                 krn_emit(NULL, module, is_build ? NULL : "square", is_build ? "c" : "opencl", NULL, NULL, 0, errors));
        sweep_note_text(output);
        krn_text_free(output);
    }
    krn_module_free(module);
    krn_options_free(options);
}

/* ---- The tests ---- */

/* Each attempt gets one call further. This comes first, since a driver that has started stays so. */
TEST(a_driver_that_fails_to_start_is_tried_again)
{
    krn_module *module = load(add);
    for (int which = 0; which < 3; which++) {
        bool has_started = false;
        int failing = 0;
        while (!has_started) {
            assert_in_range(++failing, 1, 100);
            *spy.mock = (struct mock){.first_failure = failing, .last_failure = failing};
            char *text = which == 2 ? krn_emit(NULL, module, NULL, "ptx", NULL, NULL, 0, &error) : NULL;
            krn_device *opened = which < 2 ? krn_open(which ? "opencl:1" : "cuda", NULL, &error) : NULL;
            has_started = text || opened;
            assert_error(has_started ? KRN_OK : KRN_ERROR_DEVICE, "");
            krn_text_free(text);
            krn_close(opened);
            sweep_note_failure(spy.mock->failed);
        }
        assert_true(failing > 3);
    }
    krn_module_free(module);
}

static void sweep_on(const char *const *names, void (*story)(void))
{
    for (; *names; names++) {
        device_name = *names;
        sweep(story);
    }
}

#define SWEEP(story, ...) \
    TEST(failures_in_##story) \
    { \
        sweep_on((const char *const[]){__VA_ARGS__, NULL}, story); \
    }

/* cuda:1 has to be made current for each call, and opencl:1 is a CPU. */
SWEEP(launching, "cuda:0", "opencl:0")
SWEEP(synchronising_the_grid, "cuda:1", "opencl:0")
SWEEP(moving_data, "cuda:0", "opencl:0")
SWEEP(using_streams, "cuda:1", "opencl:0")
SWEEP(waiting_interruptibly, "cuda:0", "opencl:1")
SWEEP(borrowing, "cuda:0", "opencl:0")
SWEEP(sharing_with_opengl, "cuda:0", "opencl:0", "opencl:1")
SWEEP(operating, "cuda:0")
SWEEP(differentiating, "cuda:0")
SWEEP(pooling, "cuda:0", "opencl:0")
SWEEP(replaying, "cuda:0", "opencl:0")
SWEEP(running_handwritten_code, "cuda:0", "opencl:0")
SWEEP(caching, "cuda:0", "opencl:0", "opencl:1")
SWEEP(choosing, "auto", "gpu", "gpu:1", "cpu")
SWEEP(emitting, "none")
SWEEP(checking, "none")
SWEEP(building, "cuda:0")
SWEEP(building_adjoints, "none")

TEST(failures_in_tuning)
{
    const char *const names[] = {"cuda:0", "opencl:1"};
    spy.most_candidates = 2; /* more would only repeat the same calls */
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        device_name = names[i];
        sweep_tolerantly(tuning_in_the_background);
        sweep_tolerantly(tuning_at_once);
    }
}

/* Without pinned buffers the driver makes the copy, and work that cannot be timed is still done. */
TEST(failures_in_large_copies_and_profiles)
{
    const char *const names[] = {"cuda:0", "opencl:0"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        device_name = names[i];
        sweep_tolerantly(copying_much);
        sweep_tolerantly(profiling);
    }
}

TEST(every_function_of_the_drivers_has_failed)
{
#define CUDA_NAME(name, parameters) #name,
#define OPENCL_NAME(name) #name,
    static const char *const names[] = {CUDA_FUNCTIONS(CUDA_NAME) CUDA_PARAMETER_FUNCTIONS(
        CUDA_NAME) CUDA_GRAPH_FUNCTIONS(CUDA_NAME) CUDA_GL_FUNCTIONS(CUDA_NAME) OPENCL_FUNCTIONS(OPENCL_NAME)};
    int missed = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        /* The mock's cuGetErrorString fails for every error that a sweep gives. */
        if (sweep_has_failed(names[i]) || strcmp(names[i], "cuGetErrorString") == 0)
            continue;
        print_error("no story calls %s\n", names[i]);
        missed++;
    }
    assert_int_equal(missed, 0);
    sweep_print_totals();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_driver_that_fails_to_start_is_tried_again),
        cmocka_unit_test(failures_in_launching),
        cmocka_unit_test(failures_in_synchronising_the_grid),
        cmocka_unit_test(failures_in_moving_data),
        cmocka_unit_test(failures_in_using_streams),
        cmocka_unit_test(failures_in_waiting_interruptibly),
        cmocka_unit_test(failures_in_borrowing),
        cmocka_unit_test(failures_in_sharing_with_opengl),
        cmocka_unit_test(failures_in_operating),
        cmocka_unit_test(failures_in_differentiating),
        cmocka_unit_test(failures_in_pooling),
        cmocka_unit_test(failures_in_replaying),
        cmocka_unit_test(failures_in_large_copies_and_profiles),
        cmocka_unit_test(failures_in_running_handwritten_code),
        cmocka_unit_test(failures_in_caching),
        cmocka_unit_test(failures_in_choosing),
        cmocka_unit_test(failures_in_emitting),
        cmocka_unit_test(failures_in_checking),
        cmocka_unit_test(failures_in_building),
        cmocka_unit_test(failures_in_building_adjoints),
        cmocka_unit_test(failures_in_tuning),
        cmocka_unit_test(every_function_of_the_drivers_has_failed),
    };
    harness_make_cache();
    unsetenv("KRN_DEVICE");
    unsetenv("KRN_TUNE");
    spy.hides_libraries = spy.defers_threads = true;
    spy_use_mocks(SPY_ALL_DRIVERS);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    harness_remove_cache();
    return failures;
}
