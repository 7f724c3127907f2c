#include "runtime/operations/operation.h"

#include <string.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/graphs/record.h"
#include "runtime/launches/call.h"
#include "runtime/modules/options.h"
#include "runtime/variants/family.h"

krn_module *operation_module(krn_device *device, krn_module *module, krn_error **error)
{
    if (module || (module = device->root->empty_module))
        return module;
    /* The switches of the process are for the user's kernels. */
    static const krn_options own = {
        .checks = CHECK_NOTHING, .has_float32 = true, .has_lineinfo = true, .has_remap = true};
    krn_module *made = krn_load_text("<function>", "", 0, &own, error);
    if (!made || atomic_compare_exchange_strong(&device->root->empty_module, &module, made))
        return made;
    krn_module_free(made);
    return module;
}

bool operation_admits(const krn_device *device, const krn_array *array, const char *what, bool writes,
                      krn_error **error)
{
    if (!array_admits(array, what, writes, error))
        return false;
    if (array->memory->host || array->memory->device == device->root)
        return true;
    error_set(error, KRN_ERROR_ARGUMENT, "the %s is an array of another krn_device (%s) than the operation's (%s)",
              what, array->memory->device->id, device->id);
    return false;
}

krn_array *operation_wrap_host(const krn_arg *arg, krn_error **error)
{
    int64_t count = (int64_t)arg->as.host.count;
    return krn_array_wrap(NULL, arg->as.host.data, 0, (krn_type)arg->type, NULL, 1, &count, NULL, error);
}

static krn_type find_result_type(const struct launch_order *order, struct arena *arena, krn_error **error)
{
    if (setjmp(*arena->escape)) {
        error_out_of_memory(error);
        return TYPE_NONE;
    }
    struct call call;
    if (call_describe(&call, arena, &order->grid, order->args, order->count, error) != KRN_OK)
        return TYPE_NONE;
    call.driver = order->driver;
    return family_result_type(order->device->root, order->module, order->kernel, &call, error);
}

krn_type operation_result_type(const struct launch_order *order, krn_error **error)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    krn_error *failure = NULL;
    krn_type type = find_result_type(order, &arena, &failure);
    arena_free(&arena);
    return failure_hand_over(failure, error) == KRN_OK ? type : TYPE_NONE;
}

krn_array *operation_copy(krn_device *device, const krn_array *array, krn_error **error)
{
    krn_array *copy =
        array_new_like(device, array, array->memory->type, array->layout.rank, array->layout.shape, error);
    krn_array view = *array;
    if (!copy || krn_assign(device, copy, krn_array_arg(&view), error) == KRN_OK)
        return copy;
    krn_array_free(copy);
    return NULL;
}

krn_array *krn_array_copy(krn_device *device, const krn_array *array, krn_error **error)
{
    return failure_admits(device, "device", error) && operation_admits(device, array, "array", false, error)
               ? operation_copy(device, array, error)
               : NULL;
}

krn_status operation_transfer(krn_device *device, const krn_array *to, const krn_array *from, bool *is_done,
                              krn_error **error)
{
    const struct memory *target = to->memory, *source = from->memory;
    struct layout written = to->layout, read = from->layout;
    layouts_simplify((struct layout *[]){&written, &read}, 2);
    *is_done = target->type == source->type && record_equal(target->record, source->record) &&
               layout_is_packed(&written) && layout_is_packed(&read);
    /* A tape differentiates a copy on the device as the kernel that it would be. */
    *is_done &= target->host || source->host || !tape_recording(device);
    if (!*is_done)
        return KRN_OK;
    /* Only the device's pinned memory may be left to a copy that has not ended. */
    bool waits = target->device != device->root || source->device != device->root || (target->host && source->host);
    const char *what = !target->host  ? "a copy from host memory that is not pinned"
                       : source->host ? "a copy within host memory"
                                      : "a read to host memory that is not pinned";
    const char *hint = "copy straight to or from a pinned array, with no gaps, or copy outside the graph";
    krn_status status = waits ? recording_check_wait(device, what, hint, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    krn_graph *graph = recording_graph(device);
    if (graph)
        return graph_add_copy(graph, to, from, error);
    status = !waits ? KRN_OK : target->host ? queue_wait(device, error) : interrupt_await_queue(device, error);
    if (status != KRN_OK)
        return status;
    struct copying copying = array_copying(to, from);
    if (target->host && source->host) {
        memmove(copying.to_host, copying.from_host, copying.bytes);
        return KRN_OK;
    }
    block_note_user(target->block, device->serial);
    block_note_user(source->block, device->serial);
    status = tape_before_write(device, to, error);
    return status == KRN_OK ? tape_after_work(device, copy_start(device, &copying, waits, error), error) : status;
}
