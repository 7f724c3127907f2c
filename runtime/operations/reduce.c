/* Folds an axis. The array is seen as a[outer, :, inner]. Where that leaves too few threads, a first launch folds parts
 * of the axis, and a second folds those. The order depends only on the shape and the device, so results repeat. */
#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/argument.h"
#include "runtime/operations/operation.h"

extern const char prelude_operations[];

enum {
    BLOCK = 256,
    SMALL_BLOCK = 64, /* where there are rows enough to fill the device, so that each thread has more to load */
    BLOCKS_PER_UNIT = 4,
    CPU_THREADS_PER_UNIT = 512,
    SHORTEST_PART = 32 /* elements for each thread, below which a second launch costs more than it gains */
};

struct reduction {
    krn_device *device;
    krn_module *module;
    const char *function;
    krn_arg initial;
};

static int64_t smaller(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static bool suits_blocks(const krn_device *device, const struct layout *a)
{
    const struct target *target = &device->description.target;
    return !target->is_cpu && target->block_threads >= BLOCK && a->shape[2] == 1 && a->shape[1] >= BLOCK;
}

/* Both have three axes, and the output's second counts the parts. */
static krn_status fold(const struct reduction *reduction, krn_arg initial, krn_array *out, krn_array *a,
                       krn_error **error)
{
    const int64_t *shape = out->layout.shape;
    krn_arg args[] = {krn_expression(reduction->function),
                      krn_expression(out->memory->type == KRN_BOOL ? "bool_" : krn_type_name(out->memory->type)),
                      initial,
                      krn_array_arg(out),
                      krn_array_arg(a),
                      {0}};
    struct launch_order order = {reduction->device,
                                 reduction->module,
                                 prelude_operations,
                                 "fold_flat",
                                 krn_threads(shape[0] * shape[1] * shape[2]),
                                 args,
                                 COUNT_OF(args) - 1};
    if (suits_blocks(reduction->device, &a->layout)) {
        bool is_small = shape[0] * SMALL_BLOCK >=
                        (int64_t)reduction->device->description.target.compute_units * BLOCKS_PER_UNIT * BLOCK;
        args[order.count++] = krn_expression(is_small ? "6" : "8"); /* the levels of a block's tree */
        order.kernel = "fold_rows";
        order.grid =
            krn_blocks_3d(shape[1], smaller(shape[0], LONGEST_GRID_AXIS), 1, is_small ? SMALL_BLOCK : BLOCK, 1, 1);
    } else if (shape[2] >= SHORTEST_ROW && shape[0] * shape[1] <= LONGEST_GRID_AXIS) {
        order.kernel = "fold_wide";
        order.grid = krn_threads_3d(shape[2], shape[0] * shape[1], 1);
    }
    return launch_once(&order, false, error);
}

static int64_t count_parts(const krn_device *device, const struct layout *a)
{
    const struct target *target = &device->description.target;
    int64_t threads =
        (int64_t)target->compute_units * (target->is_cpu ? CPU_THREADS_PER_UNIT : BLOCKS_PER_UNIT * BLOCK);
    int64_t parts = smaller(threads / (a->shape[0] * a->shape[2]), a->shape[1] / SHORTEST_PART);
    return suits_blocks(device, a) ? parts / BLOCK : parts;
}

/* Allocating would wait for the device, so each queue keeps its room. The lock must be held. */
static krn_status reserve_scratch(krn_device *device, int64_t bytes, krn_error **error)
{
    if (bytes <= device->scratch_bytes)
        return KRN_OK;
    device_release(device, device->scratch);
    krn_status status = device_allocate(device, (size_t)bytes, false, &device->scratch, error);
    device->scratch_bytes = status == KRN_OK ? bytes : 0;
    return status;
}

/* So few parts are left of a long axis that one more launch does, except on a GPU where the other axes are short too.
 */
static krn_status fold_in_passes(const struct reduction *reduction, krn_array *out, krn_array *a, krn_error **error)
{
    krn_device *device = reduction->device;
    int64_t parts = count_parts(device, &a->layout);
    if (parts < 2)
        return fold(reduction, reduction->initial, out, a, error);
    struct memory memory = {.device = device->root, .type = out->memory->type};
    krn_array partials[2] = {{.memory = &memory}, {.memory = &memory}};
    krn_status status = KRN_OK;
    lock_acquire(&device->scratch_lock);
    for (int pass = 0; status == KRN_OK && pass < 2 && parts > 1; pass++) {
        krn_array *next = &partials[pass];
        layout_make(&next->layout, out->layout.element_size, 3,
                    (int64_t[]){a->layout.shape[0], parts, a->layout.shape[2]}, NULL, NULL);
        next->offset = pass ? layout_bytes(&partials[0].layout) : 0;
        status = reserve_scratch(device, 2 * layout_bytes(&partials[0].layout), error);
        memory.allocation.buffer = device->scratch;
        if (status == KRN_OK)
            status = fold(reduction, krn_expression("None"), next, a, error);
        a = next;
        parts = device->description.target.is_cpu ? 1 : count_parts(device, &a->layout);
    }
    if (status == KRN_OK)
        status = fold(reduction, reduction->initial, out, a, error);
    lock_release(&device->scratch_lock);
    return status;
}

static struct layout without_axis(struct layout layout, int axis)
{
    size_t bytes = sizeof(int64_t) * (size_t)(--layout.rank - axis);
    memmove(layout.shape + axis, layout.shape + axis + 1, bytes);
    memmove(layout.strides + axis, layout.strides + axis + 1, bytes);
    layout.shape[layout.rank] = layout.strides[layout.rank] = 0;
    return layout;
}

static struct layout around(const struct layout *rest, bool is_inner, int64_t extent, int64_t stride)
{
    struct layout layout = {rest->element_size, 3, {1, extent, 1}, {0, stride, 1}};
    for (int axis = 0; axis < rest->rank; axis++) {
        int place = axis || is_inner ? 2 : 0;
        layout.shape[place] = rest->shape[axis];
        layout.strides[place] = rest->strides[axis];
    }
    return layout;
}

/* Gives both three axes, if their strides allow it. */
static bool make_canonical(krn_array *out, krn_array *a, int axis)
{
    struct layout whole = a->layout, rest = {.element_size = whole.element_size}, kept = out->layout;
    if (axis == KRN_ALL_AXES)
        layouts_simplify((struct layout *[]){&whole}, 1);
    else
        rest = without_axis(whole, axis);
    layouts_simplify((struct layout *[]){&rest, &kept}, 2);
    if (rest.rank > 2 || (axis == KRN_ALL_AXES && whole.rank > 1))
        return false;
    axis = axis == KRN_ALL_AXES ? 0 : axis;
    int64_t stride = whole.strides[axis];
    bool is_inner = rest.rank == 1 &&
                    (rest.shape[0] == 1 || (wide_int)rest.strides[0] * rest.strides[0] < (wide_int)stride * stride);
    a->layout = around(&rest, is_inner, whole.shape[axis], stride);
    out->layout = around(&kept, is_inner, 1, 1);
    return true;
}

static krn_status reduce(const struct reduction *reduction, krn_array *out, const krn_array *array, int axis,
                         krn_error **error)
{
    krn_array target = *out, source = *array, *result = NULL;
    if (!arrays_overlap(out, array) && make_canonical(&target, &source, axis))
        return fold_in_passes(reduction, &target, &source, error);
    /* Arrays in C order always allow it. */
    krn_array *copy = operation_copy(reduction->device, array, error);
    if (copy)
        result = array_new_like(reduction->device, out, out->memory->type, out->layout.rank, out->layout.shape, error);
    if (result) {
        target = *result;
        source = *copy;
        make_canonical(&target, &source, axis);
        fold_in_passes(reduction, &target, &source, error);
        krn_assign(reduction->device, out, krn_array_arg(result), error);
    }
    krn_array_free(result);
    krn_array_free(copy);
    return krn_error_status(*error);
}

static krn_array *new_output(const struct reduction *reduction, const krn_array *array, const struct layout *shape,
                             krn_error **error)
{
    krn_array one = {.memory = array->memory, .layout = {array->layout.element_size, 1, {1}, {1}}};
    krn_arg args[] = {krn_expression(reduction->function), krn_array_arg(&one)};
    struct launch_order order = {
        reduction->device, reduction->module, prelude_operations, "result_of", krn_threads(1), args, COUNT_OF(args)};
    krn_type type = operation_result_type(&order, error);
    return type ? array_new_like(reduction->device, NULL, type, shape->rank, shape->shape, error) : NULL;
}

static krn_status check(const krn_array *array, const krn_array *out, const struct layout *shape,
                        const krn_arg *initial, krn_error **error)
{
    struct argument argument = {.kind = ARGUMENT_SCALAR};
    char given[LAYOUT_TEXT_SIZE], wanted[LAYOUT_TEXT_SIZE];
    if (initial && (argument_describe(initial, &argument) || argument.kind != ARGUMENT_SCALAR))
        return error_set(error, KRN_ERROR_ARGUMENT, "the initial value is not a number");
    if (array->memory->record || (out && out->memory->record))
        return error_set(error, KRN_ERROR_ARGUMENT, "the %s holds records, and only numbers can be reduced",
                         array->memory->record ? "array" : "output");
    if (out && (out->layout.rank != shape->rank || memcmp(out->layout.shape, shape->shape, sizeof shape->shape) != 0))
        return error_set(error, KRN_ERROR_ARGUMENT, "the output has the shape %s, but the result has %s",
                         layout_text(out->layout.rank, out->layout.shape, given),
                         layout_text(shape->rank, shape->shape, wanted));
    if (!initial && layout_bytes(shape) && !layout_bytes(&array->layout))
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the array has no elements to reduce, so it needs an initial value");
    return KRN_OK;
}

krn_status krn_reduce(krn_device *device, krn_module *module, const char *function, const krn_array *array, int axis,
                      const krn_arg *initial, krn_array **out, krn_error **error)
{
    if (!failure_admits(device, "device", error) || !failure_admits(function, "function", error) ||
        !failure_admits(out, "place for the output", error) ||
        !operation_admits(device, array, "array", false, error) ||
        (*out && !operation_admits(device, *out, "output", true, error)) ||
        (axis != KRN_ALL_AXES && !layout_resolve_axis(&array->layout, &axis, error)))
        return failure_refusal(error);
    struct layout shape = axis == KRN_ALL_AXES ? (struct layout){.element_size = 1} : without_axis(array->layout, axis);
    krn_error *failure = NULL;
    if (check(array, *out, &shape, initial, &failure) != KRN_OK)
        return failure_hand_over(failure, error);
    struct reduction reduction = {device, operation_module(device, module, &failure), function,
                                  initial ? krn_named(NULL, *initial) : krn_expression("None")};
    krn_array *result = *out || failure ? *out : new_output(&reduction, array, &shape, &failure);
    if (!failure && layout_bytes(&array->layout))
        reduce(&reduction, result, array, axis, &failure);
    else if (!failure && initial)
        krn_assign(device, result, *initial, &failure);
    if (!failure)
        *out = result;
    else if (!*out)
        krn_array_free(result);
    return failure_hand_over(failure, error);
}
