#include "runtime/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/failure.h"
#include "support/text.h"

static const struct backend *const backends[] = {&cuda_backend, &opencl_backend};

const char *krn_version(void)
{
    return KRN_VERSION;
}

static krn_device *open_device(const struct backend *backend, int index, krn_error **error)
{
    krn_device *device = calloc(1, sizeof *device);
    if (!device) {
        error_out_of_memory(error);
        return NULL;
    }
    if (backend->open(index, &device->context, &device->description, error) != KRN_OK) {
        free(device);
        return NULL;
    }
    references_start(&device->owners);
    references_start(&device->observers);
    device->backend = backend;
    device->description.target.name = device->description.name;
    snprintf(device->id, sizeof device->id, "%s:%d", backend->name, index);
    lock_create(&device->queue.lock);
    lock_create(&device->variants.lock);
    return device;
}

static krn_device *open_best(krn_error **error)
{
    krn_error *no_cuda = NULL, *no_opencl = NULL;
    krn_device *cuda = open_device(&cuda_backend, 0, &no_cuda);
    /* NVIDIA's driver comes without NVRTC, but with an OpenCL compiler for the same GPU. */
    krn_device *opencl = cuda && nvrtc_is_installed() ? NULL : open_device(&opencl_backend, 0, &no_opencl);
    if (!cuda && !opencl)
        error_at(error, KRN_ERROR_DEVICE, NULL,
                 "install your GPU's driver, or PoCL (the package pocl-opencl-icd) to run kernels on the CPU",
                 "no device was found: %s; %s", krn_error_part(no_cuda, 0, KRN_PART_MESSAGE),
                 krn_error_part(no_opencl, 0, KRN_PART_MESSAGE));
    krn_error_free(no_cuda);
    krn_error_free(no_opencl);
    krn_close(opencl ? cuda : NULL);
    return opencl ? opencl : cuda;
}

/* The number in "" or ":N", else -1. */
static int parse_index(const char *text)
{
    if (!*text)
        return 0;
    size_t digits = strspn(text + 1, "0123456789");
    return text[0] == ':' && digits >= 1 && digits <= 9 && !text[1 + digits] ? (int)strtol(text + 1, NULL, 10) : -1;
}

krn_device *krn_open(const char *which, const krn_options *options, krn_error **error)
{
    (void)options; /* every option is about modules */
    if (error_pending(error))
        return NULL;
    if (!which || text_equal(which, "auto"))
        return open_best(error);
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        const char *rest = text_after(which, backends[i]->name);
        int index = rest ? parse_index(rest) : -1;
        if (index >= 0)
            return open_device(backends[i], index, error);
    }
    error_at(error, KRN_ERROR_ARGUMENT, NULL, "write auto, cuda, cuda:N, opencl or opencl:N",
             "'%s' is not the name of a device", which);
    return NULL;
}

const char *krn_device_id(const krn_device *device)
{
    return device ? device->id : "";
}

const char *krn_device_name(const krn_device *device)
{
    return device ? device->description.name : "";
}

int64_t krn_device_property(const krn_device *device, krn_property property)
{
    if (!device)
        return -1;
    const struct target *target = &device->description.target;
    switch (property) {
    case KRN_DEVICE_IS_GPU:
        return !target->is_cpu;
    case KRN_DEVICE_COMPUTE_UNITS:
        return target->compute_units;
    case KRN_DEVICE_MEMORY_BYTES:
        return device->description.memory_bytes;
    case KRN_DEVICE_SHARED_BYTES:
        return target->shared_bytes;
    case KRN_DEVICE_BLOCK_THREADS:
        return target->block_threads;
    case KRN_DEVICE_HAS_FLOAT64:
        return target->has_float64;
    }
    return -1;
}

krn_status krn_wait(krn_device *device, krn_error **error)
{
    return failure_admits(device, "device", error) ? queue_wait(device, error) : failure_refusal(error);
}

krn_device *device_retain(krn_device *device)
{
    references_add(&device->owners);
    return device;
}

void device_drop_observer(krn_device *device)
{
    if (references_drop(&device->observers))
        free(device);
}

void krn_close(krn_device *device)
{
    if (!device || !references_drop(&device->owners))
        return;
    queue_close(device);
    variant_release_all(device);
    device->backend->close(device->context);
    lock_destroy(&device->queue.lock);
    lock_destroy(&device->variants.lock);
    device_drop_observer(device);
}

krn_status device_allocate(krn_device *device, size_t bytes, bool zeroed, union buffer *buffer, krn_error **error)
{
    /* Drivers refuse an empty buffer, and an atomic operation on a narrow element works on the word around it. */
    size_t padded = bytes ? (bytes + 3) / 4 * 4 : krn_type_size(KRN_COMPLEX128);
    union buffer made = {0};
    krn_status status = device->backend->allocate(device->context, padded, &made, error);
    if (status == KRN_OK && zeroed) {
        status = device->backend->zero(device->context, made, padded, error);
        if (status != KRN_OK)
            device_release(device, made);
    }
    *buffer = status == KRN_OK ? made : (union buffer){0};
    return status;
}

void device_release(krn_device *device, union buffer buffer)
{
    if (buffer.bits)
        device->backend->release(device->context, buffer);
}

krn_status device_write(krn_device *device, union buffer buffer, int64_t offset, const void *data, int64_t bytes,
                        krn_error **error)
{
    return bytes ? device->backend->write(device->context, buffer, (size_t)offset, data, (size_t)bytes, error) : KRN_OK;
}

krn_status device_read(krn_device *device, union buffer buffer, int64_t offset, void *data, int64_t bytes,
                       krn_error **error)
{
    return bytes ? device->backend->read(device->context, buffer, (size_t)offset, data, (size_t)bytes, error) : KRN_OK;
}
