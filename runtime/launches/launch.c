#include "runtime/launches/launch.h"

#include <stdalign.h>
#include <stdlib.h>

#include "codegen/bundle/bundle.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/graphs/record.h"
#include "runtime/handwritten/binding.h"
#include "runtime/launches/argument.h"
#include "runtime/launches/by_value.h"
#include "runtime/launches/prepared.h"
#include "runtime/launches/residence.h"
#include "runtime/modules/module.h"

/* Enough for some 40 arrays, so that krn_run seldom needs the heap. */
enum { STACK_BYTES = 16384 };

static krn_status place_arrays(krn_launch *launch, const char *kernel, krn_error **error)
{
    struct call *call = &launch->call;
    krn_status status = stage_plan(&launch->staging, call, &launch->arena, launch->module, kernel, error);
    if (status == KRN_OK)
        status = stage_allocate(&launch->staging, launch->device, error);
    for (int i = 0; status == KRN_OK && i < call->operand_count; i++) {
        struct operand *operand = &call->operands[i];
        call_place(call, operand, launch->device->description.target.language,
                   operand->on_host ? operand->stage->block->buffer : operand->memory->allocation.buffer);
    }
    return status;
}

krn_status launch_blame(const krn_launch *launch, const struct operand *operand, const char *lead, const char *problem,
                        krn_error **error)
{
    const struct artifact *artifact = launch->dispatch.artifact;
    return error_set(error, KRN_ERROR_ARGUMENT, "argument '%s' of '%s' is %s%s",
                     artifact->arguments[operand->argument].parameter, artifact->kernel, lead, problem);
}

/* A hand-written kernel's pointer need not be const for the kernel to leave it alone. */
static krn_status check_writes(const krn_launch *launch, krn_error **error)
{
    const struct artifact *artifact = launch->dispatch.artifact;
    for (int i = 0; i < launch->call.operand_count && !artifact->handwritten; i++) {
        const struct operand *operand = &launch->call.operands[i];
        if (operand->protection && artifact->arguments[operand->argument].written)
            return launch_blame(launch, operand, "written, but is ", operand->protection, error);
    }
    return KRN_OK;
}

/* A built kernel cannot be compiled for the type of a C literal, so the number takes the type that was built. */
static krn_status convert_numbers(krn_launch *launch, const char *kernel, const krn_grid *grid, krn_error **error)
{
    struct call *call = &launch->call;
    struct request request = call_request(call, kernel, NULL, PURPOSE_LAUNCH);
    const struct bundle_kernel *found = bundle_find_kernel(launch->module->bundle, &request, NULL);
    const struct artifact *built = found ? &found->variants.items[0].artifact : NULL;
    if (!built || built->argument_count != call->count)
        return KRN_OK;
    krn_arg *args = NULL;
    for (int i = 0; i < call->count; i++) {
        const char *name = call->args[i].name, *parameter = built->arguments[i].parameter;
        if (!bundle_converts(&call->arguments[i], &built->given[i]) || (name && !text_equal(name, parameter)))
            continue;
        args = args ? args : arena_copy(&launch->arena, call->args, sizeof *args * (size_t)call->count);
        krn_arg model = krn_named(name, krn_integer(built->given[i].type, 0));
        if (!argument_convert(&args[i], &model))
            return error_set(error, KRN_ERROR_ARGUMENT,
                             "argument '%s' of '%s' was built as one %s, which cannot hold the %s that is given",
                             parameter, built->kernel, krn_type_name(built->given[i].type),
                             krn_type_name(call->arguments[i].type));
    }
    return args ? call_describe(call, &launch->arena, grid, args, (size_t)call->count, error) : KRN_OK;
}

static krn_status fill(krn_launch *launch, const char *kernel, const krn_grid *grid, const krn_arg *args, size_t count,
                       krn_error **error)
{
    krn_device *device = launch->device;
    struct dispatch *dispatch = &launch->dispatch;
    if (launch->module->options.checks == CHECK_RACES && !device->description.target.finds_races)
        return error_at(error, KRN_ERROR_ARGUMENT, NULL,
                        "set KRN_CHECKED=races before the device is first used, or give krn_open the option too",
                        "races cannot be found on %s, which was opened before they were asked for", device->id);
    krn_status status = call_describe(&launch->call, &launch->arena, grid, args, count, error);
    launch->call.driver = launch->driver;
    if (status == KRN_OK)
        status = call_check_values(&launch->call, device, launch->module, kernel, error);
    if (status == KRN_OK && launch->module->bundle && !launch->driver)
        status = convert_numbers(launch, kernel, grid, error);
    if (status == KRN_OK)
        status = place_arrays(launch, kernel, error);
    if (status != KRN_OK)
        return status;

    krn_error *failure = NULL;
    launch->family = family_for_call(device->root, launch->module, kernel, &launch->call, &failure);
    if (!launch->family || selection_make(&launch->selection, launch->family, device, &launch->call, STAND_IN_ALLOWED,
                                          &dispatch->geometry, &failure) != KRN_OK)
        return failure_hand_over(failure, error);
    const struct variant *variant = launch->selection.variant;
    status = binding_convert(variant, &launch->call, error);
    if (status != KRN_OK)
        return status;
    launch->cells = arena_allocate(&launch->arena, variant_room(variant));
    variant_dispatch(variant, launch->call.facts, launch->cells, dispatch);
    stage_reserve(&launch->staging, &launch->call, dispatch->artifact, &launch->arena);
    launch->is_empty = !dispatch->geometry.grid[0] || !dispatch->geometry.grid[1] || !dispatch->geometry.grid[2];
    status = check_writes(launch, error);
    return status != KRN_OK || launch->is_empty ? status : residence_admit(launch, error);
}

/* A launch that outlives its caller may be prepared again, with an argument changed. */
static void keep_order(krn_launch *launch)
{
    struct call *call = &launch->call;
    krn_arg *args = arena_copy(&launch->arena, call->args, sizeof *args * (size_t)call->count);
    for (int i = 0; i < call->count; i++) {
        args[i].name = call->arguments[i].name = launch->family->arguments[i].name;
        if (args[i].kind == KRN_ARG_EXPRESSION)
            args[i].as.text = call->arguments[i].text = launch->family->arguments[i].text;
        if (args[i].kind == KRN_ARG_ARRAY)
            args[i].as.array = arena_copy(&launch->arena, args[i].as.array, sizeof(krn_array));
        call->arguments[i].record = launch->family->arguments[i].record;
        if (argument_is_by_value(&call->arguments[i]))
            by_value_keep(&launch->arena, &args[i], &call->arguments[i]);
    }
    call->args = args;
    call->driver = launch->driver = launch->family->driver;
}

struct launch_order launch_order_of(const krn_launch *launch)
{
    return (struct launch_order){launch->device,
                                 launch->module,
                                 launch->driver,
                                 launch->family->kernel,
                                 launch->grid,
                                 launch->call.args,
                                 (size_t)launch->call.count};
}

/* Whatever this takes is recorded in the launch at once, so `clear` can release it after a jump too. */
static krn_status prepare(krn_launch *launch, const struct launch_order *order, bool is_kept, krn_error **error)
{
    launch->device = order->device;
    launch->module = order->module;
    launch->driver = order->driver;
    launch->grid = order->grid;
    launch->arena.escape = &launch->escape;
    if (setjmp(launch->escape))
        return error_out_of_memory(error);
    krn_status status = fill(launch, order->kernel, &order->grid, order->args, order->count, error);
    if (status == KRN_OK && is_kept)
        keep_order(launch);
    return status;
}

static void clear(krn_launch *launch)
{
    selection_release(&launch->selection);
    stage_release(&launch->staging, launch->device);
    free(launch->own_room);
    arena_free(&launch->arena);
}

/* A host array is copied to a buffer of just its size. A launch that is prepared is not asked, since its arguments may
 * change before it starts, and nor is a device's array, so that a launch on those costs no more. */
static krn_status check_reach(const krn_launch *launch, krn_error **error)
{
    const struct artifact *artifact = launch->dispatch.artifact;
    krn_status status = KRN_OK;
    for (int i = 0; artifact->built && !launch->is_empty && status == KRN_OK && i < launch->call.operand_count; i++) {
        const struct operand *operand = &launch->call.operands[i];
        if (operand->on_host && layout_is_packed(&operand->layout))
            status = bundle_check_reach(artifact, operand->argument, launch->call.facts, error);
    }
    return status;
}

krn_status launch_once(const struct launch_order *order, bool waits, krn_error **error)
{
    if (!failure_admits(order->device, "device", error) || !failure_admits(order->module, "module", error))
        return failure_refusal(error);
    krn_graph *graph = recording_graph(order->device);
    if (graph && waits && recording_refuses(order->device, "a launch that waits", "use krn_submit", error))
        return KRN_ERROR_ARGUMENT;
    if (graph)
        return graph_add_launch(graph, order, error);
    alignas(max_align_t) char stack[STACK_BYTES];
    krn_launch launch = {.arena = {.next = stack, .end = stack + sizeof stack}};
    krn_status status = prepare(&launch, order, false, error);
    if (status == KRN_OK)
        status = check_reach(&launch, error);
    if (status == KRN_OK)
        status = waits ? launch_run(&launch, 1, NULL, error) : launch_start(&launch, error);
    clear(&launch);
    return status;
}

krn_status krn_run(krn_device *device, krn_module *module, const char *kernel, krn_grid grid, const krn_arg *args,
                   size_t count, krn_error **error)
{
    return launch_once(&(struct launch_order){device, module, NULL, kernel, grid, args, count}, true, error);
}

krn_status krn_submit(krn_device *device, krn_module *module, const char *kernel, krn_grid grid, const krn_arg *args,
                      size_t count, krn_error **error)
{
    return launch_once(&(struct launch_order){device, module, NULL, kernel, grid, args, count}, false, error);
}

krn_launch *launch_new(const struct launch_order *order, krn_error **error)
{
    krn_launch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        error_out_of_memory(error);
        return NULL;
    }
    if (prepare(launch, order, true, error) != KRN_OK) {
        clear(launch);
        free(launch);
        return NULL;
    }
    device_retain(launch->device);
    module_retain(launch->module);
    for (int i = 0; i < launch->call.operand_count; i++)
        if (launch->call.operands[i].memory)
            memory_retain(launch->call.operands[i].memory);
    return launch;
}

krn_launch *krn_prepare(krn_device *device, krn_module *module, const char *kernel, krn_grid grid, const krn_arg *args,
                        size_t count, krn_error **error)
{
    return failure_admits(device, "device", error) && failure_admits(module, "module", error)
               ? launch_new(&(struct launch_order){device, module, NULL, kernel, grid, args, count}, error)
               : NULL;
}

const char *krn_launch_schedule(const krn_launch *launch)
{
    return launch && launch->dispatch.artifact->schedule ? launch->dispatch.artifact->schedule : "";
}

int krn_launch_reads(const krn_launch *launch, size_t index)
{
    return launch && index < (size_t)launch->call.count && launch->dispatch.artifact->arguments[index].read;
}

int krn_launch_writes(const krn_launch *launch, size_t index)
{
    return launch && index < (size_t)launch->call.count && launch->dispatch.artifact->arguments[index].written;
}

int64_t krn_launch_property(const krn_launch *launch, krn_kernel_property property, krn_error **error)
{
    int64_t value = -1;
    if (!failure_admits(launch, "launch", error))
        return -1;
    if ((unsigned)property > KRN_KERNEL_RESIDENT_BLOCKS)
        error_set(error, KRN_ERROR_ARGUMENT, "%d is not a property of a kernel", (int)property);
    else if (property == KRN_KERNEL_SYNCHRONIZES_GRID)
        return launch->dispatch.artifact->cooperative;
    else if (property == KRN_KERNEL_RESIDENT_BLOCKS)
        return residence_count(launch, error);
    else if (launch->device->backend->inquire(launch->device->context, &launch->dispatch, property, &value, error) !=
             KRN_OK)
        return -1;
    return value;
}

void krn_launch_free(krn_launch *launch)
{
    if (!launch)
        return;
    for (int i = 0; i < launch->call.operand_count; i++)
        memory_release(launch->call.operands[i].memory);
    clear(launch);
    krn_module_free(launch->module);
    krn_close(launch->device);
    free(launch);
}
