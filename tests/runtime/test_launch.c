/* Grids, arguments and prepared launches. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <stdio.h>

static const char saxpy[] = "@kernel\n"
                            "def saxpy(a, x, y):\n"
                            "    i = grid(1)\n"
                            "    y[i] += a * x[i]\n";

static const char add[] = "@kernel\n"
                          "def add(values, amount=1):\n"
                          "    values[grid(1)] += amount\n";

/* One thread, so that the order of its accesses is fixed. */
static const char serial_copy[] = "@kernel\n"
                                  "def copy(to, source):\n"
                                  "    for i in range(len(to)):\n"
                                  "        to[i] = source[i] + 10\n";

TEST(host_arrays_go_in_and_come_back)
{
    /* `x` is in read-only memory, so writing it back would crash. */
    static const float x[] = {1, 2, 3, 4};
    float y[] = {10, 20, 30, 40, 50};
    krn_module *module = load(saxpy);
    krn_run(device, module, "saxpy", krn_threads(4), ARGS(krn_f32(2), krn_host_f32((float *)x, 4), krn_host_f32(y, 4)),
            &error);
    assert_no_error();
    assert_memory_equal(y, ((float[]){12, 24, 36, 48, 50}), sizeof y);
    krn_module_free(module);
}

TEST(each_kind_of_grid_runs_its_threads)
{
    krn_module *module = load(add);
    krn_array *values = counting(device, 7);
    krn_grid in_pairs = krn_threads(5);
    memcpy(in_pairs.block, INTS(2, 1, 1), sizeof in_pairs.block);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values), krn_i32(10)), &error);
    krn_run(device, module, NULL, krn_blocks(2, 3), ARGS(krn_array_arg(values), krn_i32(100)), &error);
    krn_run(device, module, NULL, in_pairs, ARGS(krn_array_arg(values), krn_i32(1000)), &error);
    krn_run(device, module, NULL, krn_threads(2), ARGS(krn_array_arg(values), krn_i32(10000)), &error);
    assert_elements(values, 11110, 11111, 1112, 1113, 1114, 115, 16);
    krn_array_free(values);
    krn_module_free(module);
}

TEST(a_grid_has_three_axes)
{
    krn_module *module = load("@kernel\ndef k(a):\n    x, y, z = grid(3)\n    a[z, y, x] = 100 * z + 10 * y + x\n");
    krn_array *array = krn_array_new(device, KRN_INT32, 3, INTS(2, 2, 3), &error);
    krn_run(device, module, NULL, krn_threads_3d(3, 2, 2), ARGS(krn_array_arg(array)), &error);
    assert_elements(array, 0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112);
    krn_array_free(array);
    krn_module_free(module);
}

TEST(empty_grids_and_arrays_run_nothing)
{
    krn_module *module = load(add);
    krn_array *values = counting(device, 2), *none = counting(device, 0);
    krn_run(device, module, NULL, krn_threads(0), ARGS(krn_array_arg(values)), &error);
    krn_run(device, module, NULL, krn_blocks_3d(2, 0, 1, 1, 1, 1), ARGS(krn_array_arg(values)), &error);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_host(KRN_INT32, NULL, 0)), &error);
    double seconds = 1;
    krn_launch *launch = krn_prepare(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(none)), &error);
    krn_start(launch, &error);
    krn_time(launch, 3, &seconds, &error);
    assert_elements(values, 0, 1);
    assert_true(seconds == 0);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_array_free(none);
    krn_module_free(module);

    module = load(serial_copy);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, NULL, 0), krn_host(KRN_INT32, NULL, 0)),
            &error);
    assert_no_error();
    krn_module_free(module);
}

TEST(bad_grids_are_refused)
{
    const struct {
        krn_grid grid;
        krn_status status;
        const char *text;
    } cases[] = {
        {krn_threads(-1), KRN_ERROR_ARGUMENT, "negative number of threads along x"},
        {krn_blocks_3d(1, 1, -2, 1, 1, 1), KRN_ERROR_ARGUMENT, "negative number of blocks along z"},
        {krn_blocks(1, 0), KRN_ERROR_ARGUMENT, "at least 1 thread along x"},
        {krn_blocks_3d(1, 1, 1, 0, 0, 0), KRN_ERROR_ARGUMENT, "at least 1 thread"},
        {krn_blocks(INT64_MAX / 2, 4), KRN_ERROR_ARGUMENT, "64 bits"},
        {krn_threads_3d(INT32_MAX, INT32_MAX, INT32_MAX), KRN_ERROR_ARGUMENT, "64 bits"},
        {{.kind = 7}, KRN_ERROR_ARGUMENT, "krn.h"},
        {{.shared_bytes = -1}, KRN_ERROR_ARGUMENT, "shared memory"},
        {krn_blocks(1, 1 << 20), KRN_ERROR_UNSUPPORTED, "block"},
        {krn_threads((int64_t)1 << 60), KRN_ERROR_UNSUPPORTED, ""},
    };
    krn_module *module = load_with(add, "remap", "never");
    krn_array *values = counting(device, 2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(krn_prepare(device, module, NULL, cases[i].grid, ARGS(krn_array_arg(values)), &error));
        assert_error(cases[i].status, cases[i].text);
    }
    krn_array_free(values);
    krn_module_free(module);
}

TEST(bad_arguments_are_named)
{
    krn_module *module = load(add);
    krn_device *other = krn_open(krn_device_id(device), NULL, &error);
    krn_array *values = counting(device, 2), *foreign = counting(other, 2);
    krn_arg good = krn_array_arg(values);
    const struct {
        krn_arg args[2];
        const char *text;
    } cases[] = {
        {{good, krn_integer(KRN_INT8, 128)}, "'amount' is 128, which does not fit in int8"},
        {{good, krn_integer(KRN_UINT32, -1)}, "'amount' is -1, which does not fit in uint32"},
        {{good, krn_integer(KRN_BOOL, 2)}, "'amount' is 2"},
        {{good, krn_typed("int32")}, "'amount' is only a type"},
        {{krn_array_arg(foreign), krn_i32(1)}, "'values' is an array of another krn_device"},
        {{krn_array_arg(NULL), krn_i32(1)}, "argument 1 is a NULL array"},
        {{krn_host(KRN_INT32, NULL, 2), krn_i32(1)}, "argument 1 is a NULL pointer"},
        {{krn_host(KRN_INT32, &good, SIZE_MAX), krn_i32(1)}, "argument 1 has more elements"},
        {{krn_host(KRN_RECORD, &good, 1), krn_i32(1)}, "argument 1 is host memory"},
        {{good, krn_named("amount", krn_expression(NULL))}, "'amount' has NULL for its text"},
        {{good, krn_integer((krn_type)99, 1)}, "argument 2 does not have the type of a number"},
        {{good, krn_floating(KRN_FLOAT32, 1, 1)}, "argument 2 has an imaginary part"},
        {{good, {0}}, "argument 2 was not made"},
        {{krn_named("amount", krn_i32(1)), good}, "argument 2 has no name"},
        {{good, krn_named("amuont", krn_i32(1))}, "amuont"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(krn_run(device, module, NULL, krn_threads(2), cases[i].args, 2, NULL), KRN_ERROR_ARGUMENT);
        krn_run(device, module, NULL, krn_threads(2), cases[i].args, 2, &error);
        assert_error(KRN_ERROR_ARGUMENT, cases[i].text);
    }
    krn_run(device, module, NULL, krn_threads(2), NULL, 0, &error);
    assert_error(KRN_ERROR_ARGUMENT, "values");
    krn_run(device, module, NULL, krn_threads(2), NULL, 2, &error);
    assert_error(KRN_ERROR_ARGUMENT, "NULL");
    krn_run(NULL, module, NULL, krn_threads(2), &good, 1, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the device is NULL");
    assert_elements(values, 0, 1);
    krn_array_free(values);
    krn_array_free(foreign);
    krn_close(other);
    krn_module_free(module);
}

TEST(scalars_arrive_whole)
{
    krn_module *module = load("@kernel\n"
                              "def k(whole, real, flag, narrow, wide, top, half, single, pair, untyped):\n"
                              "    whole[0] = flag\n"
                              "    whole[1] = narrow\n"
                              "    whole[2] = wide\n"
                              "    whole[3] = top >> 60\n"
                              "    real[0] = half\n"
                              "    real[1] = single\n"
                              "    real[2] = pair.real\n"
                              "    real[3] = pair.imag\n"
                              "    real[4] = untyped * single\n");
    int64_t whole[4] = {0};
    float real[5] = {0};
    krn_run(device, module, NULL, krn_threads(1),
            ARGS(krn_host(KRN_INT64, whole, 4), krn_host_f32(real, 5), krn_integer(KRN_BOOL, 1),
                 krn_integer(KRN_INT8, -128), krn_i64(INT64_MIN), krn_integer(KRN_UINT64, -1),
                 krn_floating(KRN_FLOAT16, 1.5, 0), krn_f32(0.1f), krn_floating(KRN_COMPLEX64, 3, -4),
                 krn_untyped(KRN_FLOAT64, 0.5, 0)),
            &error);
    assert_no_error();
    assert_memory_equal(whole, INTS(1, -128, INT64_MIN, 15), sizeof whole);
    assert_memory_equal(real, ((float[]){1.5f, 0.1f, 3, -4, 0.05f}), sizeof real);
    krn_module_free(module);
}

TEST(arguments_go_by_name_and_by_default)
{
    krn_module *module = load(add);
    krn_array *values = counting(device, 2);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), &error);
    krn_run(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values), krn_expression("2 * 5")), &error);
    krn_launch *launch =
        krn_prepare(device, module, NULL, krn_automatic(),
                    ARGS(krn_named("amount", krn_i32(100)), krn_named("values", krn_array_arg(values))), &error);
    krn_start(launch, &error);
    assert_elements(values, 111, 112);
    assert_false(krn_launch_writes(launch, 0));
    assert_true(krn_launch_writes(launch, 1));
    assert_false(krn_launch_writes(launch, 2));
    assert_true(krn_launch_reads(launch, 1) && !krn_launch_reads(launch, 99) && !krn_launch_reads(NULL, 0));
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
}

TEST(a_kernel_takes_many_arrays)
{
    enum { COUNT = 60 };
    char names[1024] = "", sum[1024] = "", text[2200];
    int32_t values[COUNT];
    krn_arg args[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(names + strlen(names), sizeof names - strlen(names), "a%d, ", i);
        snprintf(sum + strlen(sum), sizeof sum - strlen(sum), " + a%d[0]", i);
        values[i] = i + 1;
        args[i] = krn_host(KRN_INT32, &values[i], 1);
    }
    snprintf(text, sizeof text, "@kernel\ndef k(%s):\n    a0[0] = 0%s\n", names, sum);
    krn_module *module = load(text);
    krn_run(device, module, NULL, krn_threads(1), args, COUNT, &error);
    assert_no_error();
    assert_int_equal(values[0], COUNT * (COUNT + 1) / 2);
    krn_module_free(module);
}

TEST(overlapping_host_pointers_alias)
{
    krn_module *module = load(serial_copy);
    int32_t values[] = {0, 1, 2, 3};
    krn_run(device, module, NULL, krn_threads(1),
            ARGS(krn_host(KRN_INT32, values + 1, 3), krn_host(KRN_INT32, values, 3)), &error);
    assert_memory_equal(values, ((int32_t[]){0, 10, 20, 30}), sizeof values);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_host(KRN_INT32, values, 4), krn_host(KRN_INT32, values, 4)),
            &error);
    assert_no_error();
    assert_memory_equal(values, ((int32_t[]){10, 20, 30, 40}), sizeof values);
    krn_module_free(module);
}

TEST(overlapping_host_pointers_may_differ_in_type)
{
    krn_module *module =
        load("@kernel\ndef k(octets, words):\n    octets[0] = 7\n    words[1] = words[0] + octets[1]\n");
    uint32_t words[] = {0, 0x105, 0};
    uint8_t *octets = (uint8_t *)words;
    krn_run(device, module, NULL, krn_threads(1),
            ARGS(krn_host(KRN_UINT8, octets + 3, 2), krn_host(KRN_UINT32, words + 1, 2)), &error);
    assert_no_error();
    assert_memory_equal(words, ((uint32_t[]){0x7000000, 0x105, 0x10A}), sizeof words);
    krn_run(device, module, NULL, krn_threads(1),
            ARGS(krn_host(KRN_UINT16, octets + 1, 2), krn_host(KRN_UINT32, words, 2)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "'octets' overlaps another");
    krn_module_free(module);
}

TEST(views_of_a_host_array_alias)
{
    krn_module *module = load(serial_copy);
    krn_array *base = counting(NULL, 7), *to = view_1d(base, 4, 3, -2), *source = view_1d(base, 6, 3, -2);
    krn_run(device, module, NULL, krn_threads(1), ARGS(krn_array_arg(to), krn_array_arg(source)), &error);
    assert_elements(base, 36, 1, 26, 3, 16, 5, 6);
    krn_array_free(base);
    krn_array_free(to);
    krn_array_free(source);
    krn_module_free(module);
}

TEST(records_keep_their_layout)
{
    struct particle {
        int8_t kind;
        float position[2];
    } particles[] = {{1, {2, 3}}, {4, {5, 6}}};
    krn_record *record = krn_record_new(sizeof particles[0], &error);
    krn_record_add(record, "kind", offsetof(struct particle, kind), KRN_INT8, 0, NULL, &error);
    krn_record_add(record, "position", offsetof(struct particle, position), KRN_FLOAT32, 1, INTS(2), &error);
    krn_array *array = krn_array_new_records(device, record, 1, INTS(2), &error);
    krn_record_free(record);
    krn_array_write(array, particles, sizeof particles, &error);
    krn_module *module = load("@kernel\ndef k(p):\n    i = grid(1)\n    p[i].position[1] += p[i].kind\n");
    krn_run(device, module, NULL, krn_threads(2), ARGS(krn_array_arg(array)), &error);
    krn_array_read(array, particles, sizeof particles, &error);
    assert_no_error();
    assert_true(particles[0].position[1] == 4 && particles[1].position[0] == 5 && particles[1].position[1] == 10);
    krn_array_free(array);
    krn_module_free(module);
}

TEST(dynamic_shared_memory_goes_up_to_the_devices_limit)
{
    krn_module *module = load("from numba import cuda, int32\n"
                              "@cuda.jit\n"
                              "def k(out):\n"
                              "    words = cuda.shared.array(0, int32)\n"
                              "    t = cuda.threadIdx.x\n"
                              "    words[words.size - 1 - t] = t + 5\n"
                              "    cuda.syncthreads()\n"
                              "    out[t] = words[words.size - 2 + t]\n");
    krn_array *out = counting(device, 2);
    krn_grid grid = krn_blocks(1, 2);
    /* OpenCL drivers keep a few bytes for themselves. */
    grid.shared_bytes = krn_device_property(device, KRN_DEVICE_SHARED_BYTES) - 256;
    krn_run(device, module, NULL, grid, ARGS(krn_array_arg(out)), &error);
    assert_elements(out, 6, 5);
    grid.shared_bytes += 512;
    krn_run(device, module, NULL, grid, ARGS(krn_array_arg(out)), &error);
    assert_error(KRN_ERROR_UNSUPPORTED, "shared memory");
    krn_array_free(out);
    krn_module_free(module);
}

TEST(the_largest_block_runs)
{
    krn_module *module = load("@kernel\ndef k(count):\n    barrier()\n    atomic.add(count, 0, 1)\n");
    krn_array *count = counting(device, 1);
    int32_t threads = (int32_t)krn_device_property(device, KRN_DEVICE_BLOCK_THREADS);
    krn_run(device, module, NULL, krn_blocks(2, threads), ARGS(krn_array_arg(count)), &error);
    assert_elements(count, 2 * threads);
    krn_array_free(count);
    krn_module_free(module);
}

TEST(a_launch_keeps_all_that_it_needs)
{
    krn_device *own = krn_open(krn_device_id(device), NULL, &error);
    krn_module *module = load(serial_copy);
    krn_array *source = counting(own, 3);
    int32_t result[3] = {0};
    krn_launch *launch = krn_prepare(own, module, NULL, krn_threads(1),
                                     ARGS(krn_host(KRN_INT32, result, 3), krn_array_arg(source)), &error);
    krn_close(own);
    krn_module_free(module);
    krn_array_free(source);
    krn_start(launch, &error);
    assert_no_error();
    assert_memory_equal(result, ((int32_t[]){10, 11, 12}), sizeof result);
    krn_launch_free(launch);
}

TEST(timing_starts_the_launch_each_time)
{
    krn_module *module = load(add);
    krn_array *values = counting(device, 2);
    krn_launch *launch = krn_prepare(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), &error);
    double seconds = -1;
    krn_time(launch, 1, &seconds, &error);
    krn_time(launch, 5, &seconds, &error);
    assert_elements(values, 6, 7);
    assert_true(seconds > 0);
    krn_time(launch, 0, &seconds, &error);
    assert_error(KRN_ERROR_ARGUMENT, "at least 1 repeat");
    krn_launch_free(launch);
    krn_array_free(values);
    krn_module_free(module);
}

static void check_no_allocation(krn_device *home, const char *checked)
{
    krn_module *module = load_with(add, "checked", checked);
    krn_array *base = counting(home, 4), *values = view_1d(base, 0, 2, 2);
    krn_launch *launch = krn_prepare(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), &error);
    krn_tuning_free(krn_tune(launch, NULL, NULL, &error)); /* the promise holds once tuning has settled */
    spy_reset_counts();
    for (int i = 0; i < 10; i++)
        krn_start(launch, &error);
    assert_int_equal(spy.allocations, 0);
    if (home)
        krn_run(device, module, NULL, krn_automatic(), ARGS(krn_array_arg(values)), &error);
    else
        krn_start(launch, &error);
    assert_int_equal(spy.allocations, 0);
    assert_elements(base, 11, 1, 13, 3);
    krn_launch_free(launch);
    krn_array_free(values);
    krn_array_free(base);
    krn_module_free(module);
}

TEST(starts_and_warm_runs_allocate_nothing)
{
    check_no_allocation(device, "0");
    check_no_allocation(device, "1");
    check_no_allocation(NULL, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_arrays_go_in_and_come_back),
        cmocka_unit_test(each_kind_of_grid_runs_its_threads),
        cmocka_unit_test(a_grid_has_three_axes),
        cmocka_unit_test(empty_grids_and_arrays_run_nothing),
        cmocka_unit_test(bad_grids_are_refused),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(scalars_arrive_whole),
        cmocka_unit_test(arguments_go_by_name_and_by_default),
        cmocka_unit_test(a_kernel_takes_many_arrays),
        cmocka_unit_test(overlapping_host_pointers_alias),
        cmocka_unit_test(overlapping_host_pointers_may_differ_in_type),
        cmocka_unit_test(views_of_a_host_array_alias),
        cmocka_unit_test(records_keep_their_layout),
        cmocka_unit_test(dynamic_shared_memory_goes_up_to_the_devices_limit),
        cmocka_unit_test(the_largest_block_runs),
        cmocka_unit_test(a_launch_keeps_all_that_it_needs),
        cmocka_unit_test(timing_starts_the_launch_each_time),
        cmocka_unit_test(starts_and_warm_runs_allocate_nothing),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
