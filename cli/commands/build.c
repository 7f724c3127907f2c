/* krn build */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/call.h"
#include "cli/commands/link.h"
#include "cli/files/output.h"
#include "cli/memory.h"

enum { LONGEST_PREFIX = 48 };

/* "lib/libmy-filters.so" gives "my_filters". */
static char *prefix_of(const char *path, bool is_library)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    name += is_library && strncmp(name, "lib", 3) == 0 && name[3] != '.' ? 3 : 0;
    size_t length = (size_t)(strrchr(name, '.') - name);
    char *prefix = format_text("%s%.*s", isalpha((unsigned char)*name) ? "" : "k",
                               (int)(length < LONGEST_PREFIX ? length : LONGEST_PREFIX), name);
    for (char *at = prefix; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return prefix;
}

static krn_error *set_options(struct call *call, const struct invocation *invocation, bool is_library)
{
    krn_error *error = NULL;
    char *prefix = prefix_of(invocation->output, is_library);
    krn_options_set(call->options, "prefix", prefix, &error);
    free(prefix);
    for (size_t index = 0; index < invocation->architectures.count; index++)
        krn_options_set(call->options, "architecture", invocation->architectures.items[index], &error);
    krn_device *device = invocation->device ? krn_open(invocation->device, NULL, &error) : NULL;
    if (krn_device_property(device, KRN_DEVICE_ARCHITECTURE) > 0) {
        char *architecture = format_text("%" PRId64, krn_device_property(device, KRN_DEVICE_ARCHITECTURE));
        krn_options_set(call->options, "architecture", architecture, &error);
        free(architecture);
    }
    krn_close(device);
    return error;
}

/* The library takes an instance's arguments under names such as "f32.x". Each name is left for the caller to free. */
static bool name_instances(struct call *call, const struct invocation *invocation, char **names)
{
    const struct instance *instances = invocation->instances;
    for (size_t index = 0; index < invocation->instance_count; index++) {
        const struct instance *instance = &instances[index];
        size_t end = index + 1 < invocation->instance_count ? instance[1].first_argument : call->count;
        if (instance->first_argument >= end)
            return FAIL(NULL, "--as %s needs an argument of its own after it, such as x=float32[::1]", instance->name);
        for (const struct instance *earlier = instances; earlier < instance; earlier++)
            if (strcmp(earlier->name, instance->name) == 0)
                return FAIL(NULL, "--as %s is given twice", instance->name);
        for (size_t argument = instance->first_argument; argument < end; argument++)
            call->args[argument].name = names[argument] =
                format_text("%s.%s", instance->name, call->args[argument].name);
    }
    return true;
}

static bool write_files(const struct call *call, const struct invocation *invocation, bool is_library)
{
    const char *path = invocation->output;
    char *header_path = format_text("%.*s.h", (int)(strrchr(path, '.') - path), path), *library = NULL;
    struct output outputs[2] = {0};
    krn_error *error = NULL;
    char *source =
        krn_emit(NULL, call->module, invocation->kernel, "c", &invocation->grid, call->args, call->count, &error);
    char *header =
        krn_emit(NULL, call->module, invocation->kernel, "h", &invocation->grid, call->args, call->count, &error);
    char *notes = invocation->gradient ? krn_emit(NULL, call->module, invocation->kernel, "notes", &invocation->grid,
                                                  call->args, call->count, &error)
                                       : NULL;
    if (notes)
        report_text(notes);
    krn_text_free(notes);
    size_t size = source ? strlen(source) : 0;
    bool done = report_if_failed(error) && source && header &&
                (!is_library || (library = link_library(source, &size))) &&
                output_plan_bytes(&outputs[0], path, is_library ? library : source, size) &&
                output_plan_bytes(&outputs[1], header_path, header, strlen(header)) && output_write_all(outputs, 2);
    output_free(&outputs[0]);
    output_free(&outputs[1]);
    krn_text_free(source);
    krn_text_free(header);
    free(library);
    free(header_path);
    return done;
}

enum exit_status build_command(const struct invocation *invocation)
{
    struct call call;
    bool is_library = strcmp(strrchr(invocation->output, '.'), ".so") == 0;
    char **names = allocate(invocation->arguments.count, sizeof *names);
    bool done = call_parse(&call, invocation, VALUE_FOR_TYPE) &&
                report_if_failed(set_options(&call, invocation, is_library)) &&
                call_load_or_report(&call, invocation) && call_upload(&call, NULL) &&
                name_instances(&call, invocation, names) && write_files(&call, invocation, is_library);
    for (size_t index = 0; index < invocation->arguments.count; index++)
        free(names[index]);
    free(names);
    call_free(&call);
    return done ? EXIT_OK : EXIT_FAULT;
}
