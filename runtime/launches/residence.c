#include "runtime/launches/residence.h"

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/launches/prepared.h"

/* OpenCL runs any number of blocks, so it gives what a GPU of its size would hold. A small device answers as a modest
 * GPU, since programs refuse a problem that needs more blocks than they are told of. */
enum { UNIT_THREADS = 2048, UNIT_BLOCKS = 32, FEWEST_UNITS = 32 };

static int64_t count_for_opencl(const krn_launch *launch)
{
    const int64_t *block = launch->call.facts + FACT_BLOCK;
    int64_t units = launch->device->description.target.compute_units;
    int64_t each = UNIT_THREADS / (block[0] * block[1] * block[2]);
    return (units > FEWEST_UNITS ? units : FEWEST_UNITS) * (each < 1 ? 1 : each < UNIT_BLOCKS ? each : UNIT_BLOCKS);
}

static krn_status select_general(const krn_launch *launch, struct selection *selection, struct geometry *geometry,
                                 krn_error **error)
{
    krn_error *failure = NULL;
    selection_make(selection, launch->family, launch->device, &launch->call, STAND_IN_GENERAL, geometry, &failure);
    return failure_hand_over(failure, error);
}

int64_t residence_count(const krn_launch *launch, krn_error **error)
{
    const krn_device *device = launch->device;
    if (device->description.target.language == LANGUAGE_OPENCL)
        return count_for_opencl(launch);
    struct dispatch dispatch = launch->dispatch;
    struct selection general = {0};
    int64_t blocks = -1;
    krn_status status =
        dispatch.artifact->cooperative ? select_general(launch, &general, &dispatch.geometry, error) : KRN_OK;
    if (general.variant) {
        dispatch.artifact = general.variant->artifact;
        dispatch.binary = general.variant->binary;
    }
    if (status == KRN_OK)
        status = device->backend->inquire(device->context, &dispatch, KRN_KERNEL_RESIDENT_BLOCKS, &blocks, error);
    selection_release(&general);
    return status == KRN_OK ? blocks : -1;
}

krn_status residence_admit(krn_launch *launch, krn_error **error)
{
    const krn_device *device = launch->device;
    const struct artifact *own = launch->dispatch.artifact;
    if (!own->cooperative || own->is_general)
        return device->backend->admit(device->context, &launch->dispatch, error);
    krn_error *refusal = NULL;
    struct selection general = {0};
    struct geometry geometry;
    /* Loading a variant would spoil a capture. */
    if (device->backend->admit(device->context, &launch->dispatch, &refusal) == KRN_ERROR_UNSUPPORTED &&
        !device_is_capturing(device) && select_general(launch, &general, &geometry, NULL) == KRN_OK)
        launch_switch_to(launch, variant_use(general.variant));
    if (launch->dispatch.artifact != own) {
        selection_release(&launch->selection);
        launch->selection = general;
        krn_error_free(refusal);
        return KRN_OK;
    }
    selection_release(&general);
    return failure_hand_over(refusal, error);
}
