#include "runtime/modules/module.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "codegen/bundle/bundle.h"
#include "runtime/devices/device.h"
#include "runtime/failure.h"
#include "runtime/handwritten/handwritten.h"
#include "runtime/variants/family.h"

struct observation {
    struct observation *next;
    krn_device *device;
};

static krn_module *module_new(krn_error **error)
{
    krn_module *module = calloc(1, sizeof *module);
    if (!module) {
        error_out_of_memory(error);
        return NULL;
    }
    references_start(&module->owners);
    lock_create(&module->lock);
    return module;
}

static krn_module *hand_out(krn_module *module, krn_error *failure, krn_error **error)
{
    if (failure_hand_over(failure, error) == KRN_OK)
        return module;
    krn_module_free(module);
    return NULL;
}

/* A schedule that no kernel would get is a mistake, and would otherwise pass unseen. */
static void check_schedules(const krn_module *module, const char *path, krn_error **error)
{
    const struct settings *settings = &module->options.settings;
    for (int i = 0; i < settings->schedule_count && module_has_source(module, "a schedule", error); i++) {
        const char *kernel = settings->schedules[i].kernel;
        size_t index = 0;
        while (kernel && index < krn_kernel_count(module) && !text_equal(krn_kernel_name(module, index), kernel))
            index++;
        if (kernel && index == krn_kernel_count(module))
            error_set(error, KRN_ERROR_ARGUMENT, "a schedule is given for '%s', but %s has no such kernel", kernel,
                      path);
    }
}

static krn_module *load(const char *path, const char *text, size_t length, const krn_options *options,
                        krn_error **error)
{
    krn_error *failure = NULL;
    krn_module *module = module_new(&failure);
    if (!module || (options && options_copy(&module->options, options, &failure) != KRN_OK) ||
        options_complete(&module->options, &failure) != KRN_OK)
        return hand_out(module, failure, error);
    if (handwritten_is_named(path))
        module->handwritten = handwritten_new(path, text, length, &module->options.settings, &failure);
    else
        module->program = program_new(path, text, length, &module->options.settings, &failure);
    if (!failure)
        check_schedules(module, path, &failure);
    return hand_out(module, failure, error);
}

krn_module *krn_load_built(const void *data, size_t size, krn_error **error)
{
    if (!failure_admits(data, "data", error))
        return NULL;
    krn_error *failure = NULL;
    krn_module *module = module_new(&failure);
    if (module)
        module->bundle = bundle_read(data, size, &failure);
    return hand_out(module, failure, error);
}

krn_module *krn_load_file(const char *path, const krn_options *options, krn_error **error)
{
    if (!failure_admits(path, "path", error))
        return NULL;
    const char *ending = strrchr(path, '.');
    if (!ending || strcasecmp(ending, ".ipynb") != 0)
        return load(path, NULL, 0, options, error);
    error_at(error, KRN_ERROR_FILE, NULL,
             "export it as a .py file, or pass the text of its code cells to krn_load_text",
             "%s is a notebook, which only the krn command reads", path);
    return NULL;
}

krn_module *krn_load_text(const char *name, const char *text, size_t length, const krn_options *options,
                          krn_error **error)
{
    if (!failure_admits(name, "module's name", error) || !failure_admits(text, "module's text", error))
        return NULL;
    return load(name, text, length, options, error);
}

bool module_has_source(const krn_module *module, const char *what, krn_error **error)
{
    if (!module->program)
        error_set(error, KRN_ERROR_ARGUMENT, "the module is %s, and %s needs one in the kernel language",
                  module->bundle ? "built ahead of time" : "hand-written", what);
    return module->program;
}

struct artifact *module_compile(krn_module *module, const struct request *request, krn_error **notes, krn_error **error)
{
    if (request->driver && !module_has_source(module, "an array operation", error))
        return NULL;
    return module->program  ? compiler_compile(module->program, request, notes, error)
           : module->bundle ? bundle_artifact(module->bundle, request, error)
                            : handwritten_artifact(module->handwritten, request, error);
}

/* Its kernels, and then its vectorized functions. */
static const struct kernel_entry *entries_of(const krn_module *module, int *count)
{
    *count = module && module->bundle ? module->bundle->entries.count : 0;
    return !module           ? NULL
           : module->program ? program_kernels(module->program, count)
           : module->bundle  ? module->bundle->entries.items
                             : handwritten_kernels(module->handwritten, count);
}

size_t krn_kernel_count(const krn_module *module)
{
    int count = 0;
    const struct kernel_entry *entries = entries_of(module, &count);
    while (count && entries[count - 1].is_vectorized)
        count--;
    return (size_t)count;
}

static struct kernel_entry kernel_at(const krn_module *module, size_t index)
{
    int count = 0;
    const struct kernel_entry *entries = entries_of(module, &count);
    return index < (size_t)count && !entries[index].is_vectorized ? entries[index] : (struct kernel_entry){0};
}

const char *krn_vectorized_name(const krn_module *module, size_t index)
{
    int count = 0;
    const struct kernel_entry *entries = entries_of(module, &count);
    size_t first = krn_kernel_count(module);
    return index < (size_t)count - first ? entries[first + index].name : NULL;
}

const char *krn_kernel_name(const krn_module *module, size_t index)
{
    return module || index ? kernel_at(module, index).name : "";
}

int krn_kernel_line(const krn_module *module, size_t index)
{
    return kernel_at(module, index).line;
}

krn_module *module_retain(krn_module *module)
{
    references_add(&module->owners);
    return module;
}

static void end_observation(struct observation **link)
{
    struct observation *observation = *link;
    *link = observation->next;
    device_drop_observer(observation->device);
    free(observation);
}

bool module_observe(krn_module *module, krn_device *device)
{
    lock_acquire(&module->lock);
    struct observation **link = &module->observations;
    while (*link && (*link)->device != device) {
        /* A module may outlive any number of devices. */
        if (references_none(&(*link)->device->owners))
            end_observation(link);
        else
            link = &(*link)->next;
    }
    if (!*link) {
        *link = malloc(sizeof **link);
        if (*link) {
            **link = (struct observation){.device = device};
            references_add(&device->observers);
        }
    }
    bool observed = *link != NULL;
    lock_release(&module->lock);
    return observed;
}

/* Its variants may be running on each device that it has used. `idle` is one that has just been waited for, or NULL. */
static void module_free(krn_device *idle, void *object)
{
    krn_module *module = object;
    while (module->observations) {
        krn_device *device = module->observations->device;
        /* Even a device that another thread is closing may still be compiling from the module. */
        worker_stop(&device->worker, module);
        if (references_revive(&device->owners)) {
            bool is_postponed = device != idle && interrupt_postpones(device, module_free, module);
            if (!is_postponed)
                family_release_module(device, module);
            krn_close(device);
            if (is_postponed)
                return;
        }
        end_observation(&module->observations);
    }
    if (module->program)
        program_free(module->program);
    handwritten_free(module->handwritten);
    bundle_free(module->bundle);
    arena_free(&module->options.arena);
    lock_destroy(&module->lock);
    free(module);
}

void krn_module_free(krn_module *module)
{
    if (module && references_drop(&module->owners))
        module_free(NULL, module);
}
