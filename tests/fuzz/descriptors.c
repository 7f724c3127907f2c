/* The descriptors of the C API: records, shapes, strides, views, DLPack tensors and grids. The input is a list of
 * calls on an array in host memory. Every view that krn grants must lie within that memory, which ASan sees as it is
 * read and written. */
#include <stdbool.h>

#include "runtime/arrays/dlpack.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_CALLS = 8, LARGEST_COPIED = 1 << 14, ROOM = KRN_MAX_RANK + 2 };

struct input {
    const uint8_t *at, *end;
};

/* Mostly small, and now and then at an edge. */
static int64_t take(struct input *input)
{
    static const int64_t edges[] = {INT64_MIN, INT64_MIN + 1, -(1LL << 32), INT32_MIN, 1LL << 30,         INT32_MAX,
                                    1LL << 31, 1LL << 32,     1LL << 60,    1LL << 62, INT64_MAX / 3 + 1, INT64_MAX - 1,
                                    INT64_MAX, 1024,          65536,        -65536};
    int byte = input->at < input->end ? *input->at++ : 0;
    return byte >= 0xF0 ? edges[byte - 0xF0] : byte >= 0xE0 ? 0xDF - byte : byte % 20;
}

/* Returns their count, which may be out of range. */
static int take_list(struct input *input, int64_t numbers[ROOM])
{
    int count = (int)(take(input) % ROOM);
    for (int i = 0; i < ROOM; i++)
        numbers[i] = i < count ? take(input) : 1;
    return count;
}

static void add_inner(struct input *input, krn_record *record, const char *name, size_t offset, krn_error **error)
{
    int64_t shape[ROOM];
    krn_record *inner = krn_record_new((size_t)take(input), error);
    krn_record_add(inner, "x", 0, (krn_type)(take(input) & 31), 0, NULL, error);
    krn_record_add_record(record, name, offset, inner, take_list(input, shape), shape, error);
    krn_record_free(inner);
}

static krn_array *make_array(struct input *input, size_t *element_size, krn_error **error)
{
    int64_t shape[ROOM];
    krn_type type = (krn_type)(take(input) & 31);
    krn_record *record = NULL;
    *element_size = krn_type_size(type);
    if (type == KRN_RECORD) {
        record = krn_record_new(*element_size = (size_t)take(input), error);
        for (int64_t left = take(input) & 3; left; left--) {
            char name[] = {(char)('a' + (take(input) & 3)), '\0'};
            size_t offset = (size_t)take(input);
            krn_type field = (krn_type)(take(input) & 31);
            if (field == KRN_RECORD)
                add_inner(input, record, name, offset, error);
            else
                krn_record_add(record, name, offset, field, take_list(input, shape), shape, error);
        }
    }
    int rank = take_list(input, shape);
    krn_array *array = record ? krn_array_new_records(NULL, record, rank, shape, error)
                              : krn_array_new(NULL, type, rank, shape, error);
    krn_record_free(record);
    return array;
}

static krn_array *through_dlpack(const krn_array *array, krn_error **error)
{
    struct DLManagedTensorVersioned *tensor = krn_array_to_dlpack(array, error);
    krn_array *taken = krn_array_from_dlpack(NULL, tensor, error);
    if (tensor && !taken)
        tensor->deleter(tensor);
    return taken;
}

static krn_array *make_view(struct input *input, const krn_array *array, krn_error **error)
{
    int64_t kind = take(input) & 7, first[ROOM], second[ROOM];
    int count = take_list(input, first), axes[ROOM];
    for (int i = 0; i < ROOM; i++) {
        axes[i] = (int)first[i];
        second[i] = kind >= 6 && i < count ? take(input) : 0;
    }
    switch (kind) {
    case 0:
        return krn_array_slice(array, axes[0], first[1], first[2], first[3], error);
    case 1:
        return krn_array_transpose(array, count ? axes : NULL, error);
    case 2:
        return krn_array_reshape(array, count, first, error);
    case 3:
        return krn_array_broadcast(array, count, first, error);
    case 4:
        return through_dlpack(array, error);
    default:
        return krn_array_view(array, take(input), count, first, kind >= 6 ? second : NULL, error);
    }
}

/* Memory that only its owner vouches for is described, but never touched. */
static void describe_foreign(struct input *input, krn_error **error)
{
    static uint64_t memory[2];
    int64_t shape[ROOM], strides[ROOM];
    struct DLManagedTensorVersioned tensor = {.major = 1, .data = memory, .shape = shape, .device_type = DLPACK_CPU};
    tensor.rank = take_list(input, shape);
    tensor.strides = take_list(input, strides) ? strides : NULL;
    tensor.code = (uint8_t)take(input);
    tensor.bits = (uint8_t)(8 * (take(input) & 31));
    tensor.lanes = (uint16_t)(take(input) & 1);
    tensor.byte_offset = (uint64_t)take(input);
    krn_array_free(krn_array_from_dlpack(NULL, &tensor, error));
    accept_refusal(error);
    krn_array_free(krn_array_wrap(NULL, memory, (int64_t)tensor.byte_offset, (krn_type)(tensor.code & 31), NULL,
                                  tensor.rank, shape, tensor.strides, error));
    accept_refusal(error);
}

static void copy_out_and_in(krn_array *array, size_t element_size, krn_error **error)
{
    static char elements[LARGEST_COPIED];
    double bytes = (double)element_size;
    for (int axis = 0; axis < krn_array_rank(array); axis++)
        bytes *= (double)krn_array_shape(array)[axis];
    if (bytes > LARGEST_COPIED)
        return;
    require(krn_array_read(array, elements, (size_t)bytes, error) == KRN_OK, "a view can be read",
            krn_error_message(*error));
    krn_array_write(array, elements, (size_t)bytes, error);
    accept_refusal(error);
}

static void plan_launch(struct input *input, krn_array *array, krn_error **error)
{
    static const char source[] = "@kernel\ndef k(a):\n    a[...] = a[..., ::-1]\n";
    static krn_module *module;
    if (!module)
        module = krn_load_text("fuzzed.krn", source, strlen(source), NULL, error);
    krn_grid grid = {.kind = (int32_t)(take(input) & 3), .shared_bytes = take(input)};
    for (int axis = 0; axis < 3; axis++) {
        grid.count[axis] = take(input);
        grid.block[axis] = take(input);
    }
    krn_text_free(krn_emit(NULL, module, NULL, "cuda", &grid, (krn_arg[]){krn_array_arg(array)}, 1, error));
    accept_refusal(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, data + size};
    krn_error *error = NULL;
    size_t element_size;
    krn_array *array = make_array(&input, &element_size, &error);
    accept_refusal(&error);
    for (int64_t left = take(&input) % MOST_CALLS; array && left > 0; left--) {
        krn_array *view = make_view(&input, array, &error);
        require(!view != !error, "there is either a view or an error", "");
        accept_refusal(&error);
        if (view) {
            krn_array_free(array);
            copy_out_and_in(array = view, element_size, &error);
        }
    }
    if (take(&input) == 1 && array)
        plan_launch(&input, array, &error);
    krn_array_free(array);
    describe_foreign(&input, &error);
    return 0;
}
