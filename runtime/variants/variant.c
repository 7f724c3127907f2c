#include "runtime/variants/variant.h"

#include <stdlib.h>

#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/handwritten/binding.h"
#include "runtime/variants/family.h"
#include "support/text.h"

struct variant *variant_new(struct artifact *artifact, krn_error **error)
{
    struct variant *variant = calloc(1, sizeof *variant + sizeof(struct holding *) * (size_t)artifact->parameter_count);
    if (!variant) {
        artifact_free(artifact);
        error_out_of_memory(error);
        return NULL;
    }
    variant->artifact = artifact;
    return variant;
}

static struct holding *share(struct holding *holding)
{
    references_add(&holding->users);
    return holding;
}

static bool is_same_table(const struct parameter *one, const struct parameter *other)
{
    return one->kind == PARAMETER_DATA && other->kind == PARAMETER_DATA && one->data_size == other->data_size &&
           (!one->data_size || memcmp(one->data, other->data, one->data_size) == 0);
}

void variant_borrow(struct variant *variant, const struct variant *lender)
{
    const struct artifact *own = variant->artifact, *other = lender->artifact;
    if (!variant->held_binary && other->fast_math == own->fast_math && other->is_fused == own->is_fused &&
        other->max_registers == own->max_registers && text_equal(other->source, own->source))
        variant->held_binary = share(lender->held_binary);
    for (int i = 0; i < own->parameter_count; i++)
        for (int j = 0; own->parameters[i].kind == PARAMETER_DATA && j < other->parameter_count; j++)
            if (!variant->buffers[i] && is_same_table(&own->parameters[i], &other->parameters[j]))
                variant->buffers[i] = share(lender->buffers[j]);
}

static krn_status hold_nothing(struct holding **holding, krn_error **error)
{
    if (!(*holding = calloc(1, sizeof **holding)))
        return error_out_of_memory(error);
    references_start(&(*holding)->users);
    return KRN_OK;
}

/* The worker queues no work, so a fault buffer of its making is zeroed by the first launch. Any other is zeroed now,
 * since that launch may be captured, and would then zero nothing. */
static krn_status supply_buffer(krn_device *device, struct variant *variant, int index, krn_error **error)
{
    const struct parameter *parameter = &variant->artifact->parameters[index];
    bool is_table = parameter->kind == PARAMETER_DATA;
    if (variant->buffers[index] || !(is_table || parameter->kind == PARAMETER_FAULT))
        return KRN_OK;
    krn_status status = hold_nothing(&variant->buffers[index], error);
    if (status != KRN_OK)
        return status;
    union buffer *buffer = &variant->buffers[index]->thing;
    bool zeroes = !is_table && !variant->artifact->cancellation;
    status = device_allocate(device, is_table ? parameter->data_size : FAULT_WORDS * sizeof(uint64_t), zeroes, buffer,
                             error);
    if (is_table)
        return status == KRN_OK
                   ? device_write(device, *buffer, 0, parameter->data, (int64_t)parameter->data_size, error)
                   : status;
    variant->fault_buffer = *buffer;
    variant->may_hold_fault = !zeroes;
    return status;
}

static krn_status build(krn_device *device, struct variant *variant, krn_error **error)
{
    krn_error *failure = NULL;
    void **binary = &variant->held_binary->thing.object;
    device->backend->build(device->context, variant->artifact, binary, &failure);
    if (pool_makes_room(device, &failure))
        device->backend->build(device->context, variant->artifact, binary, &failure);
    return failure_hand_over(failure, error);
}

krn_status variant_load(krn_device *device, struct variant *variant, const struct call *call, krn_error **error)
{
    krn_status status = KRN_OK;
    if (!variant->held_binary && (status = hold_nothing(&variant->held_binary, error)) == KRN_OK)
        status = build(device, variant, error);
    if (status != KRN_OK)
        return status;
    variant->binary = variant->held_binary->thing.object;
    if (variant->artifact->handwritten)
        status = binding_apply(device, variant, call, error);
    for (int i = 0; status == KRN_OK && i < variant->artifact->parameter_count; i++)
        status = supply_buffer(device, variant, i, error);
    return status;
}

void variant_free(krn_device *device, struct variant *variant)
{
    queue_forget(device, variant);
    for (int i = 0; i < variant->artifact->parameter_count; i++) {
        if (variant->buffers[i] && references_drop(&variant->buffers[i]->users)) {
            device_release(device, variant->buffers[i]->thing);
            free(variant->buffers[i]);
        }
    }
    if (variant->held_binary && references_drop(&variant->held_binary->users)) {
        if (variant->held_binary->thing.object)
            device->backend->unload(device->context, variant->held_binary->thing.object);
        free(variant->held_binary);
    }
    artifact_free(variant->artifact);
    free(variant);
}

/* ---- Launching it ---- */

size_t variant_room(const struct variant *variant)
{
    return (sizeof(uint64_t) + sizeof(void *)) * (size_t)(variant->artifact->parameter_count + 1);
}

void variant_dispatch(const struct variant *variant, const int64_t *facts, uint64_t *room, struct dispatch *dispatch)
{
    int count = variant->artifact->parameter_count;
    dispatch->artifact = variant->artifact;
    dispatch->binary = variant->binary;
    dispatch->declared_types = variant->declared_types;
    const struct family *family = variant->family;
    dispatch->facts = facts;
    dispatch->function = family->driver && family->argument_count ? family->arguments[0].text : NULL;
    dispatch->parameters = (void **)(room + count);
    for (int i = 0; i < count; i++) {
        room[i] = variant->buffers[i] ? variant->buffers[i]->thing.bits : 0;
        dispatch->parameters[i] = &room[i];
    }
    artifact_pack(variant->artifact, facts, room);
}

krn_status variant_take_over(krn_device *device, const struct variant *variant, const int64_t *facts, uint64_t *room,
                             struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = variant->artifact;
    if (!room)
        return error_out_of_memory(error);
    if (!artifact_allows(artifact, facts) || artifact_must_fold(artifact, facts))
        return error_set(error, KRN_ERROR_UNSUPPORTED, "it was compiled for another launch");
    krn_status status = artifact_geometry(artifact, facts, &dispatch->geometry, error);
    if (status != KRN_OK)
        return status;
    variant_dispatch(variant, facts, room, dispatch);
    return device->backend->admit(device->context, dispatch, error);
}
