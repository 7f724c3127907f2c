/* Changes the variant of a launch that has been prepared: a stand-in for its own, and a guess for a winner. */
#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/prepared.h"
#include "runtime/modules/module.h"
#include "runtime/tuning/tuner.h"

void launch_switch_to(krn_launch *launch, struct variant *variant)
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
    launch->is_in_chain = false;
}

/* Loading a variant allocates and may wait, which would spoil a capture. */
void launch_replace_stand_in(krn_launch *launch, enum stand_in stand_in)
{
    if (!launch->selection.is_stand_in || device_is_capturing(launch->device))
        return;
    struct selection selection;
    struct geometry geometry;
    krn_error *failure = NULL;
    krn_status status =
        selection_make(&selection, launch->family, launch->device, &launch->call, stand_in, &geometry, &failure);
    krn_error_free(failure);
    launch->selection.is_stand_in = status == KRN_OK && selection.is_stand_in;
    if (status == KRN_OK && !selection.is_stand_in) {
        launch_switch_to(launch, variant_use(selection.variant));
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
    launch_switch_to(launch, slot_variant(launch->family, slot));
    slot->users--;
    launch->selection.slot = NULL;
}

krn_tuning *launch_tune(krn_launch *launch, struct progress progress, krn_error **error)
{
    launch_replace_stand_in(launch, STAND_IN_REFUSED);
    struct variant *winner = NULL;
    double began = system_seconds();
    krn_tuning *tuning =
        tuning_run(launch->device, launch->family, &launch->call, launch->selection.variant, progress, &winner, error);
    profiler_add_compile(launch->device, launch->dispatch.artifact->kernel, "(tuning)", began);
    if (!winner)
        return tuning;
    if (launch->selection.slot)
        tuner_overrule(launch->selection.slot->tuner, winner);
    else
        slot_replace(launch->family, launch->call.facts, winner);
    leave_settled_slot(launch);
    launch_switch_to(launch, winner);
    return tuning;
}

/* Tuning that fails leaves the guess in place, unless the program has given it up. */
static krn_status tune_first(krn_launch *launch, krn_error **error)
{
    krn_error *failure = NULL;
    krn_tuning_free(launch_tune(launch, (struct progress){0}, &failure));
    if (krn_error_status(failure) == KRN_ERROR_INTERRUPTED)
        return failure_hand_over(failure, error);
    krn_error_free(failure);
    if (launch->selection.slot)
        tuner_overrule(launch->selection.slot->tuner, launch->selection.variant);
    leave_settled_slot(launch);
    return KRN_OK;
}

krn_status launch_review(krn_launch *launch, krn_error **error)
{
    /* A prepared launch that starts again is one that repeats, and may by now have earned a variant of its own. */
    if (launch->has_started)
        launch_replace_stand_in(launch, STAND_IN_ALLOWED);
    launch->has_started = true;
    leave_settled_slot(launch);
    bool tunes = launch->selection.slot && launch->module->options.tune == TUNE_NOW;
    return tunes && !device_is_capturing(launch->device) ? tune_first(launch, error) : KRN_OK;
}
