/* Arrays and grids past what 32 bits, or CUDA's y and z, can count. Arguments name the devices; the default is all. */
#include "tests/runtime/harness.h"

#include <inttypes.h>

enum { COLUMNS = 4096, WINDOW = 1024, TALL = 70000 };

static const char kernels[] = "from numba import cuda\n"
                              "from krn import kernel, grid\n"
                              "@kernel\n"
                              "def fill(a):\n"
                              "    i = grid(1)\n"
                              "    a[i] = i + 3 * (i >> 26)\n"
                              "@cuda.jit\n"
                              "def by_blocks(a):\n"
                              "    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x\n"
                              "    if i < a.size:\n"
                              "        a[i] += 1\n"
                              "@cuda.jit\n"
                              "def by_rows(a):\n"
                              "    for row in range(cuda.blockIdx.x, a.shape[0], cuda.gridDim.x):\n"
                              "        for column in range(cuda.threadIdx.x, a.shape[1], cuda.blockDim.x):\n"
                              "            a[row, column] += 1\n"
                              "@kernel\n"
                              "def gather(out, a):\n"
                              "    i = grid(1)\n"
                              "    out[i] = a[-1 - i]\n"
                              "@kernel\n"
                              "def number(a):\n"
                              "    x, y, z = grid(3)\n"
                              "    a[z, y, x] += (z * a.shape[1] + y) * a.shape[2] + x\n";

/* What `fill` stores. It differs between two places that are 2^31 or 2^32 apart. */
static uint8_t pattern(int64_t index)
{
    return (uint8_t)(index + 3 * (index >> 26));
}

/* A GPU is quick enough to pass 2^32 too. */
static int64_t choose_length(void)
{
    int64_t room = krn_device_property(device, KRN_DEVICE_ARRAY_BYTES),
            half = krn_device_property(device, KRN_DEVICE_MEMORY_BYTES) / 2;
    for (int bits = krn_device_property(device, KRN_DEVICE_IS_GPU) ? 32 : 31; bits >= 31; bits--) {
        int64_t length = ((int64_t)1 << bits) + 37 * COLUMNS;
        if (length <= room && length <= half)
            return length;
    }
    return 0;
}

struct vast {
    krn_module *module;
    int64_t length;
    krn_array *flat, *table;
};

static void read_window(const struct vast *vast, int64_t start, uint8_t window[WINDOW])
{
    krn_array *view = view_1d(vast->flat, start, WINDOW, 1);
    krn_array_read(view, window, WINDOW, &error);
    krn_array_free(view);
    assert_no_error();
}

static struct vast vast_new(void)
{
    struct vast vast = {.length = choose_length()};
    if (!vast.length)
        SKIP("the device has too little memory for an array of 2 GiB");
    vast.flat = krn_array_new(device, KRN_UINT8, 1, &vast.length, &error);
    if (krn_error_status(error) == KRN_ERROR_MEMORY)
        SKIP("the device has too little free memory");
    vast.module = load_with(kernels, "remap", "always");
    vast.table = krn_array_reshape(vast.flat, 2, INTS(-1, COLUMNS), &error);
    uint8_t window[WINDOW], zeroes[WINDOW] = {0};
    read_window(&vast, vast.length - WINDOW, window);
    assert_memory_equal(window, zeroes, WINDOW);
    krn_run(device, vast.module, "fill", krn_automatic(), ARGS(krn_array_arg(vast.flat)), &error);
    assert_no_error();
    return vast;
}

static void vast_free(struct vast *vast)
{
    FREE_ARRAYS(vast->flat, vast->table);
    krn_module_free(vast->module);
}

/* Looks at both ends, and either side of each multiple of 2^28, by plain copies that no kernel takes part in. */
static void check_windows(const struct vast *vast, int added, const char *after)
{
    for (int64_t middle = 0; middle < vast->length + (1 << 28); middle += 1 << 28) {
        int64_t start = !middle ? 0 : middle < vast->length ? middle - WINDOW / 2 : vast->length - WINDOW;
        uint8_t window[WINDOW];
        read_window(vast, start, window);
        for (int i = 0; i < WINDOW; i++)
            if (window[i] != (uint8_t)(pattern(start + i) + added))
                fail_msg("after %s, element %" PRId64 " is %d", after, start + i, window[i]);
    }
}

static void check_every_element(const struct vast *vast, int added)
{
    uint8_t ramp[COLUMNS + 256];
    for (size_t i = 0; i < sizeof ramp; i++)
        ramp[i] = (uint8_t)(i + (size_t)added);
    const uint8_t *elements = krn_array_map(vast->flat, KRN_READ, &error);
    assert_no_error();
    for (int64_t start = 0; start < vast->length; start += COLUMNS)
        if (memcmp(elements + start, ramp + pattern(start), COLUMNS) != 0)
            fail_msg("the row at element %" PRId64 " is wrong", start);
    krn_array_unmap(vast->flat, &error);
    assert_no_error();
}

TEST(kernels_reach_every_element)
{
    struct vast vast = vast_new();
    print_message("%" PRId64 " elements\n", vast.length);
    check_windows(&vast, 0, "a launch by size");
    krn_run(device, vast.module, "by_blocks", krn_blocks(vast.length / 256 + 1, 256), ARGS(krn_array_arg(vast.flat)),
            &error);
    check_windows(&vast, 1, "a launch by blocks");
    krn_grid few = krn_device_property(device, KRN_DEVICE_IS_GPU) ? krn_blocks(4096, 256) : krn_blocks(64, 1);
    krn_run(device, vast.module, "by_rows", few, ARGS(krn_array_arg(vast.table)), &error);
    check_windows(&vast, 2, "a small grid that loops");
    check_every_element(&vast, 2);
    vast_free(&vast);
}

/* The view has WINDOW elements, and its last is the array's. */
static void check_gathered(const struct vast *vast, int64_t step)
{
    uint8_t gathered[WINDOW];
    krn_array *view = krn_array_slice(vast->flat, 0, -1 - (WINDOW - 1) * step, KRN_NONE, step, &error);
    krn_run(device, vast->module, "gather", krn_automatic(),
            ARGS(krn_host(KRN_UINT8, gathered, WINDOW), krn_array_arg(view)), &error);
    krn_array_free(view);
    assert_no_error();
    for (int i = 0; i < WINDOW; i++)
        assert_int_equal(gathered[i], pattern(vast->length - 1 - i * step));
}

static void check_sums(const struct vast *vast, int axis, int64_t count, int64_t (*expected)(int64_t, int64_t))
{
    int64_t *sums = test_calloc((size_t)count, sizeof *sums);
    krn_array *out = krn_array_new(device, KRN_INT64, axis != KRN_ALL_AXES, &count, &error);
    krn_reduce(device, NULL, "lambda a, b: a + b", vast->table, axis, NULL, &out, &error);
    krn_array_read(out, sums, sizeof *sums * (size_t)count, &error);
    krn_array_free(out);
    assert_no_error();
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(sums[i], expected(i, vast->length));
    test_free(sums);
}

/* Each row holds every byte equally often, and the last element has been raised by 1. */
static int64_t sum_of_row(int64_t row, int64_t length)
{
    return COLUMNS / 2 * 255 + (row == length / COLUMNS - 1);
}

static int64_t sum_of_column(int64_t column, int64_t length)
{
    int64_t sum = column == COLUMNS - 1;
    for (int64_t start = 0; start < length; start += 1 << 26)
        sum += (length - start < 1 << 26 ? length - start : 1 << 26) / COLUMNS * (uint8_t)(pattern(start + column) + 3);
    return sum;
}

static int64_t sum_of_all(int64_t unused, int64_t length)
{
    (void)unused;
    return length / 2 * 255 + 1;
}

TEST(views_and_operations_reach_every_element)
{
    struct vast vast = vast_new();
    check_gathered(&vast, 1);                    /* a small view, far from the start */
    check_gathered(&vast, vast.length / WINDOW); /* a few elements, far apart */
    check_gathered(&vast, 1);                    /* and back to the first variant */

    krn_array *reversed = krn_array_slice(vast.flat, 0, KRN_NONE, KRN_NONE, -1, &error);
    krn_elementwise(device, NULL, "lambda x: x + 1", ARGS(krn_array_arg(reversed)), &reversed, &error);
    check_windows(&vast, 1, "an operation on a reversed view");

    uint8_t twos[COLUMNS];
    memset(twos, 2, sizeof twos);
    krn_elementwise(device, NULL, "lambda x, y: x + y",
                    ARGS(krn_array_arg(vast.table), krn_host(KRN_UINT8, twos, COLUMNS)), &vast.table, &error);
    check_windows(&vast, 3, "an operation with a broadcast row");

    krn_array *last = view_1d(vast.flat, vast.length - 1, 1, 1);
    krn_array_write(last, &(uint8_t){(uint8_t)(pattern(vast.length - 1) + 4)}, 1, &error);
    check_sums(&vast, KRN_ALL_AXES, 1, sum_of_all);
    check_sums(&vast, 1, vast.length / COLUMNS, sum_of_row);
    if (krn_device_property(device, KRN_DEVICE_IS_GPU)) /* it takes a CPU over 10 s */
        check_sums(&vast, 0, COLUMNS, sum_of_column);
    FREE_ARRAYS(reversed, last);
    vast_free(&vast);
}

static void check_numbered(const krn_array *array, int64_t count)
{
    int32_t *values = test_calloc((size_t)count, sizeof *values);
    krn_array_read(array, values, sizeof *values * (size_t)count, &error);
    assert_no_error();
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(values[i], i);
    test_free(values);
}

/* A refusal is right only where the device cannot launch the user's own blocks. */
static void check_tall_grid(krn_module *module, int axis, int64_t block)
{
    int64_t size[3] = {4, 1, 1};
    size[axis] = TALL * block;
    krn_grid grid = block == 1 ? krn_blocks_3d(1, size[1], size[2], 4, 1, 1) : krn_threads_3d(4, size[1], size[2]);
    krn_array *array = krn_array_new(device, KRN_INT32, 3, INTS(size[2], size[1], size[0]), &error);
    krn_run(device, module, "number", grid, ARGS(krn_array_arg(array)), &error);
    if (error && krn_device_property(device, (krn_property)(KRN_DEVICE_GRID_X + axis)) < TALL) {
        print_message("%s", krn_error_message(error));
        assert_error(KRN_ERROR_UNSUPPORTED, axis == 1 ? "blocks along y, but" : "blocks along z, but");
    } else {
        check_numbered(array, size[0] * size[1] * size[2]);
    }
    krn_array_free(array);
}

TEST(a_tall_grid_is_right_or_refused)
{
    krn_module *remapped = load(kernels), *plain = load_with(kernels, "remap", "never");
    check_tall_grid(remapped, 1, 1);
    check_tall_grid(remapped, 1, 128);
    check_tall_grid(remapped, 2, 1);
    check_tall_grid(plain, 1, 1);
    krn_module_free(remapped);
    krn_module_free(plain);
}

TEST(a_tall_operation_is_always_right)
{
    enum { WIDTH = 32 };
    krn_array *flat = counting(device, TALL * WIDTH), *made = NULL;
    krn_array *starts = krn_array_view(flat, 0, 2, INTS(TALL, 1), INTS(WIDTH, 1), &error);
    krn_array *row = view_1d(flat, 0, WIDTH, 1);
    krn_elementwise(device, NULL, "lambda a, b: int32(a + b)", ARGS(krn_array_arg(starts), krn_array_arg(row)), &made,
                    &error);
    check_numbered(made, TALL * WIDTH);
    FREE_ARRAYS(flat, starts, row, made);
}

/* The second array takes the first one's memory from the pool, where a GPU has that much. */
TEST(an_array_of_over_8_gibibytes_is_zeroed_and_copied)
{
    int64_t length = ((int64_t)9 << 28) + 5, total = -1;
    if (!krn_device_property(device, KRN_DEVICE_IS_GPU) ||
        krn_device_property(device, KRN_DEVICE_MEMORY_BYTES) < 16 * length)
        SKIP("an array of 9 GiB and its copy need a GPU with 36 GiB");
    for (int round = 0; round < 2; round++) {
        krn_array *array = krn_array_new(device, KRN_INT32, 1, &length, &error);
        krn_elementwise(device, NULL, "lambda x: x + 1", ARGS(krn_array_arg(array)), &array, &error);
        krn_array *copy = krn_array_copy(device, array, &error),
                  *sum = krn_array_new(device, KRN_INT64, 0, NULL, &error);
        krn_reduce(device, NULL, "lambda a, b: a + b", copy, KRN_ALL_AXES, NULL, &sum, &error);
        krn_array_read(sum, &total, sizeof total, &error);
        FREE_ARRAYS(array, copy, sum);
        assert_no_error();
        assert_int_equal(total, length);
    }
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_reach_every_element),
        cmocka_unit_test(views_and_operations_reach_every_element),
        cmocka_unit_test(an_array_of_over_8_gibibytes_is_zeroed_and_copied),
        cmocka_unit_test(a_tall_grid_is_right_or_refused),
        cmocka_unit_test(a_tall_operation_is_always_right),
    };
    return harness_run_on(arguments + (count > 0), tests, COUNT_OF(tests));
}
