#include "runtime/launches/launch.h"

#include <stdalign.h>
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/handwritten/binding.h"
#include "runtime/launches/stage.h"
#include "runtime/modules/module.h"
#include "runtime/tuning/now.h"
#include "runtime/tuning/tuner.h"

/* Enough for some 40 arrays, so that krn_run seldom needs the heap. */
enum { STACK_BYTES = 16384 };

struct krn_launch {
    krn_device *device;
    struct family *family;
    struct selection selection;
    struct dispatch dispatch;
    bool is_empty;
    struct staging staging;
    krn_module *module;
    const char *driver;
    struct call call;
    uint64_t *cells;    /* the parameters' values */
    uint64_t *own_room; /* from malloc, once another variant has taken the launch over */
    bool has_started;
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
        if (!artifact_allows(artifact, call->facts)) {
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
    launch->family = family_for_call(device->root, launch->module, kernel, &launch->call, &failure);
    if (!launch->family || selection_make(&launch->selection, launch->family, device, &launch->call,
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
    selection_release(&launch->selection);
    stage_release(&launch->staging, launch->device);
    free(launch->own_room);
    arena_free(&launch->arena);
}

/* ---- Changing the variant ---- */

/* Takes the caller's use of the variant. The launch stays as it is if that one cannot run it. */
static void switch_to(krn_launch *launch, struct variant *variant)
{
    bool is_other = variant != launch->selection.variant;
    uint64_t *room = is_other ? malloc(variant_room(variant)) : NULL;
    struct dispatch dispatch = {0};
    if (!is_other || variant_take_over(launch->device, variant, launch->call.facts, room, &dispatch, NULL) != KRN_OK) {
        free(room);
        variant_drop(variant);
        return;
    }
    free(launch->own_room);
    variant_drop(launch->selection.variant);
    launch->selection.variant = variant;
    launch->cells = launch->own_room = room;
    launch->dispatch = dispatch;
}

/* A prepared launch that starts again is one that repeats, and may by now have earned a variant of its own. */
static void replace_stand_in(krn_launch *launch)
{
    struct selection selection;
    struct geometry geometry;
    krn_error *failure = NULL;
    krn_status status = selection_make(&selection, launch->family, launch->device, &launch->call, &geometry, &failure);
    krn_error_free(failure);
    launch->selection.is_stand_in = status == KRN_OK && selection.is_stand_in;
    if (status == KRN_OK && !selection.is_stand_in) {
        switch_to(launch, variant_use(selection.variant));
        launch->selection.slot = selection.slot;
        selection.slot = NULL;
    }
    selection_release(&selection);
}

static void leave_settled_slot(krn_launch *launch)
{
    struct slot *slot = launch->selection.slot;
    if (!slot || !slot->is_settled)
        return;
    switch_to(launch, slot_variant(launch->family, slot));
    slot->users--;
    launch->selection.slot = NULL;
}

/* The host arrays are on the device by now. */
static krn_tuning *tune_now(krn_launch *launch, struct progress progress, krn_error **error)
{
    struct variant *winner = NULL;
    krn_tuning *tuning =
        tuning_run(launch->device, launch->family, &launch->call, launch->selection.variant, progress, &winner, error);
    if (!winner)
        return tuning;
    if (launch->selection.slot)
        tuner_overrule(launch->selection.slot->tuner, winner);
    else
        slot_replace(launch->family, launch->call.facts, winner);
    leave_settled_slot(launch);
    switch_to(launch, winner);
    return tuning;
}

/* Tuning that fails leaves the guess in place, unless the program has given it up. */
static krn_status tune_first(krn_launch *launch, krn_error **error)
{
    krn_error *failure = NULL;
    krn_tuning_free(tune_now(launch, (struct progress){0}, &failure));
    if (krn_error_status(failure) == KRN_ERROR_INTERRUPTED)
        return failure_hand_over(failure, error);
    krn_error_free(failure);
    if (launch->selection.slot)
        tuner_overrule(launch->selection.slot->tuner, launch->selection.variant);
    leave_settled_slot(launch);
    return KRN_OK;
}

/* Gives the launch the best variant that there is by now. */
static krn_status review(krn_launch *launch, krn_error **error)
{
    if (launch->selection.is_stand_in && launch->has_started)
        replace_stand_in(launch);
    launch->has_started = true;
    leave_settled_slot(launch);
    bool tunes = launch->selection.slot && launch->module->options.tune == TUNE_NOW;
    return tunes && !device_is_capturing(launch->device) ? tune_first(launch, error) : KRN_OK;
}

/* ---- Starting ---- */

static krn_status send(krn_launch *launch, struct variant *variant, const struct dispatch *dispatch, bool waits,
                       krn_error **error)
{
    return waits ? queue_run(launch->device, variant, dispatch, 1, NULL, error)
                 : queue_start(launch->device, variant, dispatch, error);
}

/* A candidate that cannot be launched is dropped, and the launch is made without it. */
static krn_status send_for_tuner(krn_launch *launch, struct turn *turn, bool waits, krn_error **error)
{
    struct variant *variant = turn->variant ? turn->variant : launch->selection.variant;
    uint64_t *room = malloc(variant_room(variant));
    struct dispatch dispatch = {.stopwatch = &turn->stopwatch};
    krn_error *failure = NULL;
    if (variant_take_over(launch->device, variant, launch->call.facts, room, &dispatch, &failure) == KRN_OK)
        send(launch, variant, &dispatch, waits, &failure);
    free(room);
    bool is_made = turn->stopwatch.has_launched || krn_error_status(failure) == KRN_ERROR_INTERRUPTED;
    tuner_end_turn(launch->selection.slot->tuner, turn);
    if (is_made)
        return failure_hand_over(failure, error);
    krn_error_free(failure);
    return send(launch, launch->selection.variant, &launch->dispatch, waits, error);
}

static krn_status send_once(krn_launch *launch, bool waits, krn_error **error)
{
    krn_status status = launch->selection.slot || launch->selection.is_stand_in ? review(launch, error) : KRN_OK;
    if (status != KRN_OK)
        return status;
    struct slot *slot = launch->selection.slot;
    struct turn turn;
    return slot && tuner_begin_turn(slot->tuner, launch->device, launch->call.facts, &turn)
               ? send_for_tuner(launch, &turn, waits, error)
               : send(launch, launch->selection.variant, &launch->dispatch, waits, error);
}

/* Timed launches take no part in tuning, since their time would be that of several schedules. */
static krn_status send_timed(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    krn_status status = review(launch, error);
    return status == KRN_OK
               ? queue_run(launch->device, launch->selection.variant, &launch->dispatch, repeats, seconds, error)
               : status;
}

static krn_status upload(krn_launch *launch, krn_error **error)
{
    krn_status status = launch->staging.stages ? interrupt_await_queue(launch->device, error) : KRN_OK;
    return status == KRN_OK ? stage_upload(&launch->call, launch->dispatch.artifact, launch->device, error) : status;
}

/* Host arrays are left as they were if the kernel fails. */
static krn_status run_and_wait(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    krn_device *device = launch->device;
    krn_status status = check_arrays(launch, error);
    if (status == KRN_OK && launch->is_empty)
        return queue_wait(device, error);
    if (status == KRN_OK)
        status = upload(launch, error);
    if (status == KRN_OK)
        status = seconds ? send_timed(launch, repeats, seconds, error) : send_once(launch, true, error);
    if (status == KRN_OK)
        status = stage_download(&launch->staging, &launch->call, launch->dispatch.artifact, device, error);
    return status;
}

static krn_status start(krn_launch *launch, krn_error **error)
{
    if (launch->staging.stages)
        return run_and_wait(launch, 1, NULL, error);
    krn_status status = check_arrays(launch, error);
    return status != KRN_OK || launch->is_empty ? status : send_once(launch, false, error);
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

krn_tuning *krn_tune(krn_launch *launch, void (*progress)(void *state, int done, int total), void *state,
                     krn_error **error)
{
    if (!failure_admits(launch, "launch", error) || !module_has_source(launch->module, "tuning", error))
        return NULL;
    if (launch->is_empty || device_is_capturing(launch->device)) {
        error_set(error, KRN_ERROR_ARGUMENT, "'%s' cannot be tuned %s", launch->dispatch.artifact->kernel,
                  launch->is_empty ? "on a launch with no threads" : "while its stream is being captured");
        return NULL;
    }
    return check_arrays(launch, error) == KRN_OK && upload(launch, error) == KRN_OK
               ? tune_now(launch, (struct progress){progress, state}, error)
               : NULL;
}

const char *krn_launch_schedule(const krn_launch *launch)
{
    return launch && launch->dispatch.artifact->schedule ? launch->dispatch.artifact->schedule : "";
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
