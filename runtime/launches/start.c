/* Starts, times and tunes a launch that has been prepared. */
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/graphs/record.h"
#include "runtime/launches/prepared.h"
#include "runtime/modules/module.h"
#include "runtime/tuning/tuner.h"

/* An array may have been mapped or released since the launch was prepared, and an OpenGL buffer may have moved. */
static krn_status check_arrays(krn_launch *launch, krn_error **error)
{
    struct call *call = &launch->call;
    const struct artifact *artifact = launch->dispatch.artifact;
    for (int i = 0; i < call->operand_count; i++) {
        struct operand *operand = &call->operands[i];
        const char *hindrance = operand->memory ? memory_hindrance(operand->memory) : NULL;
        if (hindrance)
            return launch_blame(launch, operand, "", hindrance, error);
        if (operand->memory)
            block_note_user(operand->memory->block, launch->device->serial);
        if (!operand->memory || operand->on_host || operand->buffer.bits == operand->memory->allocation.buffer.bits)
            continue;
        call_place(call, operand, artifact->target.language, operand->memory->allocation.buffer);
        if (!artifact_allows(artifact, call->facts)) {
            operand->buffer.bits = 0;
            return launch_blame(launch, operand, "", "no longer where it was: prepare the launch again", error);
        }
        artifact_pack(artifact, call->facts, launch->cells);
        launch->is_in_chain = false;
    }
    return KRN_OK;
}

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
    krn_status status = launch->selection.slot || launch->selection.is_stand_in ? launch_review(launch, error) : KRN_OK;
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
    launch_replace_stand_in(launch, STAND_IN_REFUSED);
    krn_status status = launch_review(launch, error);
    return status == KRN_OK
               ? queue_run(launch->device, launch->selection.variant, &launch->dispatch, repeats, seconds, error)
               : status;
}

static krn_status upload(krn_launch *launch, krn_error **error)
{
    krn_status status = launch->staging.stages ? interrupt_await_queue(launch->device, error) : KRN_OK;
    return status == KRN_OK ? stage_upload(&launch->call, launch->dispatch.artifact, launch->device, error) : status;
}

krn_status launch_run(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    krn_device *device = launch->device;
    const char *what = launch->staging.stages ? "a launch on a host array" : "a launch that waits";
    krn_status status = recording_check_wait(device, what, NULL, error);
    if (status == KRN_OK)
        status = check_arrays(launch, error);
    if (launch->is_empty)
        tape_note_empty(device);
    if (status == KRN_OK && launch->is_empty)
        return queue_wait(device, error);
    bool has_tapes = tapes_exist(&device->root->tapes);
    if (status == KRN_OK)
        status = upload(launch, error);
    if (status == KRN_OK && has_tapes)
        status = tape_before_launch(launch, error);
    if (status == KRN_OK)
        status = seconds ? send_timed(launch, repeats, seconds, error) : send_once(launch, true, error);
    if (status == KRN_OK)
        status = stage_download(&launch->staging, &launch->call, launch->dispatch.artifact, device, error);
    return has_tapes ? tape_after_work(device, status, error) : status;
}

krn_status launch_start(krn_launch *launch, krn_error **error)
{
    if (launch->staging.stages)
        return launch_run(launch, 1, NULL, error);
    krn_status status = check_arrays(launch, error);
    if (launch->is_empty)
        tape_note_empty(launch->device);
    if (status != KRN_OK || launch->is_empty)
        return status;
    if (!tapes_exist(&launch->device->root->tapes))
        return send_once(launch, false, error);
    status = tape_before_launch(launch, error);
    return status == KRN_OK ? tape_after_work(launch->device, send_once(launch, false, error), error) : status;
}

krn_status launch_ready(krn_launch *launch, bool *is_wanted, krn_error **error)
{
    const struct selection *selection = &launch->selection;
    krn_status status = check_arrays(launch, error);
    if (status != KRN_OK || !is_wanted || launch->is_empty || !(selection->slot || selection->is_stand_in))
        return status;
    /* Tuning at once must see the data that the work before this launch leaves. */
    if (launch->module->options.tune == TUNE_NOW) {
        *is_wanted = true;
        return KRN_OK;
    }
    status = launch_review(launch, error);
    *is_wanted |= selection->slot && tuner_wants_turn(selection->slot->tuner, launch->call.facts);
    return status;
}

krn_status krn_start(krn_launch *launch, krn_error **error)
{
    if (!failure_admits(launch, "launch", error))
        return failure_refusal(error);
    krn_graph *graph = recording_graph(launch->device);
    if (!graph)
        return launch_start(launch, error);
    struct launch_order order = launch_order_of(launch);
    return graph_add_launch(graph, &order, error);
}

krn_status krn_time(krn_launch *launch, int repeats, double *seconds, krn_error **error)
{
    if (!failure_admits(launch, "launch", error) || !failure_admits(seconds, "place for the time", error) ||
        recording_refuses(launch->device, "timing", NULL, error) || tape_refuses(launch->device, "timing", error))
        return failure_refusal(error);
    if (repeats < 1)
        return error_set(error, KRN_ERROR_ARGUMENT, "timing needs at least 1 repeat, not %d", repeats);
    double total = 0;
    krn_status status = launch_run(launch, repeats, &total, error);
    if (status == KRN_OK)
        *seconds = total / repeats;
    return status;
}

static krn_status check_tunable(const krn_launch *launch, krn_error **error)
{
    bool is_captured;
    krn_status status = device_ask_if_captured(launch->device, &is_captured, error);
    if (status != KRN_OK || !(is_captured || launch->is_empty))
        return status;
    return error_set(error, KRN_ERROR_ARGUMENT, "'%s' cannot be tuned %s", launch->dispatch.artifact->kernel,
                     launch->is_empty ? "on a launch with no threads" : "while its stream is being captured");
}

krn_tuning *krn_tune(krn_launch *launch, void (*progress)(void *state, int done, int total), void *state,
                     krn_error **error)
{
    if (!failure_admits(launch, "launch", error) || !module_has_source(launch->module, "tuning", error) ||
        recording_refuses(launch->device, "tuning", NULL, error))
        return NULL;
    return check_tunable(launch, error) == KRN_OK && check_arrays(launch, error) == KRN_OK &&
                   upload(launch, error) == KRN_OK
               ? launch_tune(launch, (struct progress){progress, state}, error)
               : NULL;
}
