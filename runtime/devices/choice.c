/* Chooses the device that a name stands for. */
#include <stdlib.h>

#include "codegen/compiler.h"
#include "runtime/cuda/image.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/modules/options.h"
#include "support/text.h"

static const struct backend *const backends[] = {&cuda_backend, &opencl_backend};

static krn_device *open_device(const struct backend *backend, int index, struct device_settings settings,
                               krn_error **error)
{
    struct roster roster = {0};
    if (backend->list(&roster, error) != KRN_OK)
        return NULL;
    if (index >= roster.count) {
        error_set(error, KRN_ERROR_DEVICE, "there is no device %s:%d, since %s finds %d", backend->name, index,
                  backend->title, roster.count);
        return NULL;
    }
    void *context = NULL;
    struct device_description description = {0};
    if (backend->open(index, settings, &context, &description, error) != KRN_OK)
        return NULL;
    return device_new(backend, context, &description, settings, error);
}

/* Empty where there is no driver. */
static struct roster roster_of(const struct backend *backend)
{
    struct roster roster = {0};
    backend->list(&roster, NULL);
    return roster;
}

/* Returns whether the answer is CUDA's, be it a device or an error: a GPU that fails to open must not send the work to
 * the CPU unseen. NVIDIA's driver comes with no NVRTC that suits it, but with an OpenCL compiler for the same GPU. */
static bool try_cuda(int index, struct device_settings settings, krn_device **device, krn_error **error)
{
    if (!roster_of(&cuda_backend).count)
        return false;
    krn_error *failure = NULL;
    *device = open_device(&cuda_backend, index, settings, &failure);
    const struct target *target = *device ? &(*device)->description.target : compiler_typical_target(LANGUAGE_CUDA);
    if (image_has_compiler(target->architecture, !settings.skips_cache)) {
        failure_hand_over(failure, error);
        return true;
    }
    krn_close(*device);
    *device = NULL;
    krn_error_free(failure);
    return false;
}

static krn_device *open_best(struct device_settings settings, krn_error **error)
{
    krn_device *device = NULL;
    if (try_cuda(0, settings, &device, error))
        return device;
    krn_error *no_cuda = NULL, *no_opencl = NULL;
    bool has_opencl = opencl_backend.list(&(struct roster){0}, &no_opencl) == KRN_OK;
    /* Without NVRTC, CUDA still runs what was built ahead of time. */
    device = open_device(has_opencl ? &opencl_backend : &cuda_backend, 0, settings, has_opencl ? error : &no_cuda);
    if (!device && !has_opencl)
        error_at(error, KRN_ERROR_DEVICE, NULL,
                 "install your GPU's driver, or PoCL (the package pocl-opencl-icd) to run kernels on the CPU",
                 "no device was found: %s; %s", krn_error_part(no_cuda, 0, KRN_PART_MESSAGE),
                 krn_error_part(no_opencl, 0, KRN_PART_MESSAGE));
    krn_error_free(no_cuda);
    krn_error_free(no_opencl);
    return device;
}

/* GPUs are CUDA's where it has any, so that none is counted twice. */
static krn_device *open_kind(bool gpu, int index, struct device_settings settings, krn_error **error)
{
    krn_device *device = NULL;
    if (gpu && try_cuda(index, settings, &device, error))
        return device;
    struct roster roster = roster_of(&opencl_backend);
    int seen = 0;
    for (int i = 0; i < roster.count; i++)
        if (roster.is_cpu[i] != gpu && seen++ == index)
            return open_device(&opencl_backend, i, settings, error);
    error_at(error, KRN_ERROR_DEVICE, NULL,
             gpu ? "install your GPU's driver" : "install PoCL (the package pocl-opencl-icd)",
             "there is no device %s:%d, since krn finds %d of that kind", gpu ? "gpu" : "cpu", index, seen);
    return NULL;
}

/* The number in "WORD" or "WORD:N", else -1. */
static int parse_index(const char *name, const char *word)
{
    const char *text = text_after(name, word);
    if (!text || !*text)
        return text ? 0 : -1;
    size_t digits = strspn(text + 1, "0123456789");
    return text[0] == ':' && digits >= 1 && digits <= 9 && !text[1 + digits] ? (int)strtol(text + 1, NULL, 10) : -1;
}

/* It stands for the first device of every kind, so that a program that names its device needs no change. Oclgrind
 * spends time on every buffer at every launch, so none is kept in a pool. */
static krn_device *open_for_races(int index, struct device_settings settings, krn_error **error)
{
    const struct backend *backend = races_backend(error);
    settings.pool = POOL_OFF;
    return backend ? open_device(backend, index, settings, error) : NULL;
}

krn_device *krn_open(const char *which, const krn_options *options, krn_error **error)
{
    struct device_settings settings;
    if (error_pending(error) || options_for_device(options, &settings, error) != KRN_OK)
        return NULL;
    bool is_automatic = !which || text_equal(which, "auto");
    const char *name = is_automatic ? system_environment("KRN_DEVICE") : which;
    if (!name || text_equal(name, "auto"))
        return settings.finds_races ? open_for_races(0, settings, error) : open_best(settings, error);
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        int index = parse_index(name, backends[i]->name);
        if (index >= 0)
            return settings.finds_races ? open_for_races(index, settings, error)
                                        : open_device(backends[i], index, settings, error);
    }
    int gpu = parse_index(name, "gpu"), index = gpu >= 0 ? gpu : parse_index(name, "cpu");
    if (index >= 0)
        return settings.finds_races ? open_for_races(index, settings, error)
                                    : open_kind(gpu >= 0, index, settings, error);
    error_at(error, KRN_ERROR_ARGUMENT, NULL,
             "write auto, or one of cuda, opencl, gpu and cpu, with :N for a later one",
             "'%s'%s is not the name of a device", name, is_automatic ? ", which KRN_DEVICE gives," : "");
    return NULL;
}

krn_device *krn_adopt(const char *back_end, void *queue, const krn_options *options, krn_error **error)
{
    struct device_settings settings;
    if (!failure_admits(back_end, "back end", error) || options_for_device(options, &settings, error) != KRN_OK)
        return NULL;
    if (settings.finds_races) {
        error_at(error, KRN_ERROR_UNSUPPORTED, NULL, "use krn_open, or check with \"1\" in place of \"races\"",
                 "races are found on a simulated device, which cannot work on the program's own queue");
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (!text_equal(back_end, backends[i]->name))
            continue;
        void *context = NULL;
        struct device_description description = {0};
        if (backends[i]->adopt(queue, settings, &context, &description, error) != KRN_OK)
            return NULL;
        return device_new(backends[i], context, &description, settings, error);
    }
    error_set(error, KRN_ERROR_ARGUMENT, "the back end is cuda or opencl, not '%s'", back_end);
    return NULL;
}
