#include "runtime/module.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/device.h"
#include "runtime/failure.h"

struct observation {
    struct observation *next;
    krn_device *device;
};

static krn_module *load(const char *path, const char *text, size_t length, const krn_options *options,
                        krn_error **error)
{
    krn_module *module = calloc(1, sizeof *module);
    if (!module) {
        error_out_of_memory(error);
        return NULL;
    }
    references_start(&module->owners);
    lock_create(&module->lock);
    krn_error *failure = NULL;
    if (!options || options_copy(&module->options, options, &failure) == KRN_OK)
        module->program = program_new(path, text, length, &module->options.settings, &failure);
    if (module->program)
        return module;
    krn_module_free(module);
    failure_hand_over(failure, error);
    return NULL;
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

size_t krn_kernel_count(const krn_module *module)
{
    int count = 0;
    if (module)
        program_kernels(module->program, &count);
    return (size_t)count;
}

static struct kernel_entry kernel_at(const krn_module *module, size_t index)
{
    int count = 0;
    return index < krn_kernel_count(module) ? program_kernels(module->program, &count)[index]
                                            : (struct kernel_entry){0};
}

const char *krn_kernel_name(const krn_module *module, size_t index)
{
    return kernel_at(module, index).name;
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

void krn_module_free(krn_module *module)
{
    if (!module || !references_drop(&module->owners))
        return;
    while (module->observations) {
        krn_device *device = module->observations->device;
        if (references_revive(&device->owners)) {
            variant_release_module(device, module);
            krn_close(device);
        }
        end_observation(&module->observations);
    }
    if (module->program)
        program_free(module->program);
    arena_free(&module->options.arena);
    lock_destroy(&module->lock);
    free(module);
}
