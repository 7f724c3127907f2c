/* The .npy reader. What it accepts must be written and read again unchanged, and must convert to any type. */
#include "cli/files/formats.h"
#include "tests/fuzz/fuzz.h"

static bool read_bytes(void *data, size_t size, struct ndarray *array)
{
    FILE *file = fmemopen(data, size, "rb");
    bool done = file && npy_read(file, "fuzzed.npy", array);
    if (file)
        fclose(file);
    return done;
}

static void write_and_read_again(const struct ndarray *array)
{
    char *written = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&written, &size);
    npy_write(file, array);
    fclose(file);
    struct ndarray again = {0};
    require(read_bytes(written, size, &again), "a written file can be read", "");
    require(again.type == array->type && again.element_size == array->element_size &&
                again.field_count == array->field_count && again.shape.rank == array->shape.rank &&
                ndarray_bytes(&again) == ndarray_bytes(array) &&
                (!ndarray_bytes(array) || !memcmp(again.data, array->data, ndarray_bytes(array))),
            "a written file holds the same array", "");
    ndarray_free(&again);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *copy = copy_input(data, size);
    struct ndarray array = {0};
    if (read_bytes(copy, size, &array)) {
        write_and_read_again(&array);
        krn_type type = (krn_type)(KRN_BOOL + data[size - 1] % KRN_RECORD);
        ndarray_convert(&array, type == KRN_RECORD ? KRN_BFLOAT16 : type, 1, "fuzzed.npy");
    }
    ndarray_free(&array);
    free(copy);
    return 0;
}
