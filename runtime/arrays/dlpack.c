#include "runtime/arrays/dlpack.h"

#include <stdlib.h>

#include "runtime/arrays/array.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"

static uint8_t code_of(krn_type type)
{
    return type == KRN_BOOL        ? DLPACK_BOOL
           : type_is_complex(type) ? DLPACK_COMPLEX
           : type == KRN_BFLOAT16  ? DLPACK_BFLOAT
           : type_is_float(type)   ? DLPACK_FLOAT
           : type_is_signed(type)  ? DLPACK_INT
                                   : DLPACK_UINT;
}

static krn_type type_of(const struct DLManagedTensorVersioned *tensor)
{
    for (krn_type type = KRN_BOOL; (int)type < TYPE_COUNT; type++)
        if (type != KRN_RECORD && tensor->code == code_of(type) && tensor->bits == 8 * type_size(type) &&
            tensor->lanes == 1)
            return type;
    return TYPE_NONE;
}

static bool is_on_host(const struct DLManagedTensorVersioned *tensor)
{
    return tensor->device_type == DLPACK_CPU || tensor->device_type == DLPACK_CUDA_HOST;
}

static krn_status check_tensor(const krn_device *device, const struct DLManagedTensorVersioned *tensor,
                               krn_error **error)
{
    if (tensor->major != 1)
        return error_set(error, KRN_ERROR_ARGUMENT, "the tensor is of DLPack %u, and krn reads DLPack 1",
                         tensor->major);
    if (!type_of(tensor))
        return error_set(error, KRN_ERROR_ARGUMENT, "the tensor's type (code %d, %d bits, %d lanes) is none of krn's",
                         tensor->code, tensor->bits, tensor->lanes);
    bool is_cuda = tensor->device_type == DLPACK_CUDA || tensor->device_type == DLPACK_CUDA_MANAGED;
    if (is_on_host(tensor) ||
        (device && (device->backend == &cuda_backend ? is_cuda : tensor->device_type == DLPACK_OPENCL)))
        return KRN_OK;
    return error_set(error, KRN_ERROR_ARGUMENT, "the tensor is on DLPack's device type %d, and the device is %s",
                     tensor->device_type, device ? device->id : "NULL");
}

static void delete_tensor(void *owner)
{
    struct DLManagedTensorVersioned *tensor = owner;
    if (tensor->deleter)
        tensor->deleter(tensor);
}

krn_array *krn_array_from_dlpack(krn_device *device, struct DLManagedTensorVersioned *tensor, krn_error **error)
{
    if (!failure_admits(tensor, "tensor", error) || check_tensor(device, tensor, error) != KRN_OK)
        return NULL;
    krn_array *array = krn_array_wrap(is_on_host(tensor) ? NULL : device, tensor->data, (int64_t)tensor->byte_offset,
                                      type_of(tensor), NULL, tensor->rank, tensor->shape, tensor->strides, error);
    if (!array)
        return NULL;
    array->read_only = tensor->flags & DLPACK_READ_ONLY;
    if (layout_bytes(&array->layout)) {
        array->memory->give_back = delete_tensor;
        array->memory->owner = tensor;
    } else {
        delete_tensor(tensor);
    }
    return array;
}

struct export
{
    struct DLManagedTensorVersioned tensor;
    struct layout layout;
};

static void delete_export(struct DLManagedTensorVersioned *tensor)
{
    memory_release(tensor->manager);
    free(tensor);
}

static int32_t device_type_of(const struct memory *memory)
{
    if (memory->host)
        return DLPACK_CPU;
    if (memory->device->backend != &cuda_backend)
        return DLPACK_OPENCL;
    return memory->allocation.kind == ALLOCATION_UNIFIED ? DLPACK_CUDA_MANAGED : DLPACK_CUDA;
}

struct DLManagedTensorVersioned *krn_array_to_dlpack(const krn_array *array, krn_error **error)
{
    if (!array_admits(array, "array", false, error))
        return NULL;
    struct memory *memory = array->memory;
    if (memory->record) {
        error_set(error, KRN_ERROR_ARGUMENT, "the array holds records, which DLPack cannot describe");
        return NULL;
    }
    /* A consumer that shares the device's own queue must come after the streams too. */
    if (!memory->host && memory->device->backend->join(memory->device->context, error) != KRN_OK)
        return NULL;
    struct export *export = malloc(sizeof *export);
    if (!export) {
        error_out_of_memory(error);
        return NULL;
    }
    int32_t device_type = device_type_of(memory);
    /* Some consumers ignore the offset, so it is part of the pointer where there is one. */
    int64_t offset = 0;
    char *data = krn_array_memory(array, &offset);
    export->layout = array->layout;
    export->tensor =
        (struct DLManagedTensorVersioned){.major = 1,
                                          .manager = memory_retain(memory),
                                          .deleter = delete_export,
                                          .flags = array_protection(array) ? DLPACK_READ_ONLY : 0,
                                          .data = device_type == DLPACK_OPENCL ? data : data + offset,
                                          .device_type = device_type,
                                          .device_index = memory->host ? 0 : memory->device->description.index,
                                          .rank = array->layout.rank,
                                          .code = code_of(memory->type),
                                          .bits = (uint8_t)(8 * type_size(memory->type)),
                                          .lanes = 1,
                                          .shape = export->layout.shape,
                                          .strides = export->layout.strides,
                                          .byte_offset = device_type == DLPACK_OPENCL ? (uint64_t)offset : 0};
    return &export->tensor;
}
