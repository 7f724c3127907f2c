#include "runtime/launches/launch.h"

#include <stdalign.h>
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/handwritten/binding.h"
#include "runtime/launches/stage.h"
#include "runtime/modules/module.h"

/* Enough for some 40 arrays, so that krn_run seldom needs the heap. */
enum { STACK_BYTES = 16384 };

struct krn_launch {
    krn_device *device;
    struct variant *variant;
    struct dispatch dispatch;
    bool is_empty;
    struct staging staging;
    krn_module *module;
    const char *driver;
    struct call call;
    uint64_t *cells; /* the parameters' values */
    struct arena arena;
    jmp_buf escape;
};

static krn_status place_arrays(krn_launch *launch, const char *kernel, krn_error **error)
{
    struct call *call = &launch->call;
    krn_status status = stage_plan(&launch->staging, call, &launch->arena, launch->module, kernel, error);
    if (status == KRN_OK)
        status = stage_allocate(&launch->staging, launch->device, error);
    for (int i = 0; status == KRN_OK && i < call->operand_count; i++) {
        struct operand *operand = &call->operands[i];
        call_place(call, operand, launch->device->description.target.language,
                   operand->on_host ? operand->stage->buffer : operand->memory->allocation.buffer);
    }
    return status;
}

static void pack_parameters(krn_launch *launch)
{
    const struct variant *variant = launch->variant;
    int count = variant->artifact->parameter_count;
    uint64_t *cells = launch->cells = NEW_ARRAY(&launch->arena, uint64_t, count);
    launch->dispatch.parameters = NEW_ARRAY(&launch->arena, void *, count);
    for (int i = 0; i < count; i++) {
        cells[i] = variant->buffers[i].bits;
        launch->dispatch.parameters[i] = &cells[i];
    }
    artifact_pack(variant->artifact, launch->call.facts, cells);
}

static krn_status blame(const krn_launch *launch, const struct operand *operand, const char *lead, const char *problem,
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
            return blame(launch, operand, "written, but is ", operand->protection, error);
    }
    return KRN_OK;
}

/* An array may have been mapped or released since the launch was prepared, and an OpenGL buffer may have moved. */
static krn_status check_arrays(krn_launch *launch, krn_error **error)
{
    struct call *call = &launch->call;
    const struct artifact *artifact = launch->dispatch.artifact;
    for (int i = 0; i < call->operand_count; i++) {
        struct operand *operand = &call->operands[i];
        const char *hindrance = operand->memory ? memory_hindrance(operand->memory) : NULL;
        if (hindrance)
            return blame(launch, operand, "", hindrance, error);
        if (!operand->memory || operand->on_host || operand->buffer.bits == operand->memory->allocation.buffer.bits)
            continue;
        call_place(call, operand, artifact->target.language, operand->memory->allocation.buffer);
        if (!artifact_fits(artifact, call->facts)) {
            operand->buffer.bits = 0;
            return blame(launch, operand, "", "no longer where it was: prepare the launch again", error);
        }
        artifact_pack(artifact, call->facts, launch->cells);
    }
    return KRN_OK;
}

static krn_status fill(krn_launch *launch, const char *kernel, const krn_grid *grid, const krn_arg *args, size_t count,
                       krn_error **error)
{
    krn_device *device = launch->device;
    struct dispatch *dispatch = &launch->dispatch;
    krn_status status = call_describe(&launch->call, &launch->arena, grid, args, count, error);
    launch->call.driver = launch->driver;
    if (status == KRN_OK)
        status = call_check_values(&launch->call, device, launch->module, kernel, error);
    if (status == KRN_OK)
        status = place_arrays(launch, kernel, error);
    if (status != KRN_OK)
        return status;

    krn_error *failure = NULL;
    launch->variant =
        variant_for_call(device->root, launch->module, kernel, &launch->call, &dispatch->geometry, &failure);
    if (!launch->variant)
        return failure_hand_over(failure, error);
    dispatch->artifact = launch->variant->artifact;
    dispatch->binary = launch->variant->binary;
    dispatch->declared_types = launch->variant->declared_types;
    status = binding_convert(launch->variant, &launch->call, error);
    if (status != KRN_OK)
        return status;
    pack_parameters(launch);
    stage_reserve(&launch->staging, &launch->call, dispatch->artifact, &launch->arena);
    launch->is_empty = !dispatch->geometry.grid[0] || !dispatch->geometry.grid[1] || !dispatch->geometry.grid[2];
    status = check_writes(launch, error);
    return status != KRN_OK || launch->is_empty ? status : device->backend->admit(device->context, dispatch, error);
}

/* Whatever this takes is recorded in the launch at once, so `clear` can release it after a jump too. */
static krn_status prepare(krn_launch *launch, const char *kernel, const krn_grid *grid, const krn_arg *args,
                          size_t count, krn_error **error)
{
    launch->arena.escape = &launch->escape;
    if (setjmp(launch->escape))
        return error_out_of_memory(error);
    return fill(launch, kernel, grid, args, count, error);
}

static void clear(krn_launch *launch)
{
    stage_release(&launch->staging, launch->device);
    arena_free(&launch->arena);
}

/* Host arrays are left as they were if the kernel fails. */
static krn_status run_and_wait(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    krn_device *device = launch->device;
    krn_status status = check_arrays(launch, error);
    if (status == KRN_OK && launch->is_empty)
        return queue_wait(device, error);
    if (status == KRN_OK && launch->staging.stages)
        status = interrupt_await_queue(device, error);
    if (status == KRN_OK)
        status = stage_upload(&launch->call, launch->dispatch.artifact, device, error);
    if (status == KRN_OK)
        status = queue_run(device, launch->variant, &launch->dispatch, repeats, seconds, error);
    if (status == KRN_OK)
        status = stage_download(&launch->staging, &launch->call, launch->dispatch.artifact, device, error);
    return status;
}

static krn_status start(krn_launch *launch, krn_error **error)
{
    if (launch->staging.stages)
        return run_and_wait(launch, 1, NULL, error);
    krn_status status = check_arrays(launch, error);
    return status != KRN_OK || launch->is_empty
               ? status
               : queue_start(launch->device, launch->variant, &launch->dispatch, error);
}

krn_status launch_once(const struct launch_order *order, bool waits, krn_error **error)
{
    if (!failure_admits(order->device, "device", error) || !failure_admits(order->module, "module", error))
        return failure_refusal(error);
    alignas(max_align_t) char stack[STACK_BYTES];
    krn_launch launch = {.device = order->device,
                         .module = order->module,
                         .driver = order->driver,
                         .arena = {.next = stack, .end = stack + sizeof stack}};
    krn_status status = prepare(&launch, order->kernel, &order->grid, order->args, order->count, error);
    if (status == KRN_OK)
        status = waits ? run_and_wait(&launch, 1, NULL, error) : start(&launch, error);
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

krn_launch *krn_prepare(krn_device *device, krn_module *module, const char *kernel, krn_grid grid, const krn_arg *args,
                        size_t count, krn_error **error)
{
    if (!failure_admits(device, "device", error) || !failure_admits(module, "module", error))
        return NULL;
    krn_launch *launch = malloc(sizeof *launch);
    if (!launch) {
        error_out_of_memory(error);
        return NULL;
    }
    *launch = (krn_launch){.device = device, .module = module};
    if (prepare(launch, kernel, &grid, args, count, error) != KRN_OK) {
        clear(launch);
        free(launch);
        return NULL;
    }
    device_retain(device);
    module_retain(module);
    for (int i = 0; i < launch->call.operand_count; i++)
        if (launch->call.operands[i].memory)
            memory_retain(launch->call.operands[i].memory);
    return launch;
}

krn_status krn_start(krn_launch *launch, krn_error **error)
{
    return failure_admits(launch, "launch", error) ? start(launch, error) : failure_refusal(error);
}

krn_status krn_time(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    if (!failure_admits(launch, "launch", error) || !failure_admits(seconds, "place for the time", error))
        return failure_refusal(error);
    if (repeats < 1)
        return error_set(error, KRN_ERROR_ARGUMENT, "timing needs at least 1 repeat, not %d", repeats);
    double total = 0;
    krn_status status = run_and_wait(launch, repeats, &total, error);
    if (status == KRN_OK)
        *seconds = total / repeats;
    return status;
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
    if ((unsigned)property > KRN_KERNEL_REGISTERS)
        error_set(error, KRN_ERROR_ARGUMENT, "%d is not a property of a kernel", (int)property);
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
