/* krn devices */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/display/json.h"
#include "cli/invocation.h"
#include "cli/memory.h"

static json_t *device_to_json(const krn_device *device)
{
    static const struct {
        const char *key;
        krn_property property;
        bool is_boolean;
    } properties[] = {
        {"gpu", KRN_DEVICE_IS_GPU, true},
        {"compute_units", KRN_DEVICE_COMPUTE_UNITS, false},
        {"memory_bytes", KRN_DEVICE_MEMORY_BYTES, false},
        {"shared_bytes", KRN_DEVICE_SHARED_BYTES, false},
        {"block_threads", KRN_DEVICE_BLOCK_THREADS, false},
        {"float64", KRN_DEVICE_HAS_FLOAT64, true},
        {"float16", KRN_DEVICE_HAS_FLOAT16, true},
        {"unified_memory", KRN_DEVICE_HAS_UNIFIED_MEMORY, true},
        {"array_bytes", KRN_DEVICE_ARRAY_BYTES, false},
        {"architecture", KRN_DEVICE_ARCHITECTURE, false},
    };
    json_t *object = json_pack("{ss so}", "id", krn_device_id(device), "name", text_to_json(krn_device_name(device)));
    for (size_t index = 0; index < sizeof properties / sizeof *properties; index++) {
        int64_t value = krn_device_property(device, properties[index].property);
        json_object_set_new(object, properties[index].key,
                            properties[index].is_boolean ? json_boolean(value) : json_integer(value));
    }
    return object;
}

static void print_device(const krn_device *device)
{
    printf("%-9s %s (%s, %" PRId64 " compute units, %.1f GiB%s)\n", krn_device_id(device), krn_device_name(device),
           krn_device_property(device, KRN_DEVICE_IS_GPU) ? "GPU" : "CPU",
           krn_device_property(device, KRN_DEVICE_COMPUTE_UNITS),
           (double)krn_device_property(device, KRN_DEVICE_MEMORY_BYTES) / (1 << 30),
           krn_device_property(device, KRN_DEVICE_HAS_FLOAT64) ? "" : ", no float64");
}

/* Opens devices until one is missing, and leaves the reason for that in `error`. Returns how many there were. */
static int list_devices(const char *back_end, json_t *list, krn_error **error)
{
    for (int index = 0;; index++) {
        char *id = format_text("%s:%d", back_end, index);
        krn_device *device = krn_open(id, NULL, error);
        free(id);
        if (!device)
            return index;
        /* The device that finds races answers to every name. */
        bool is_own = strncmp(krn_device_id(device), back_end, strlen(back_end)) == 0;
        if (is_own && list)
            json_array_append_new(list, device_to_json(device));
        else if (is_own)
            print_device(device);
        krn_close(device);
    }
}

enum exit_status devices_command(const struct invocation *invocation)
{
    json_t *list = invocation->json ? json_array() : NULL;
    krn_error *cuda = NULL;
    krn_error *opencl = NULL;
    int count = list_devices("cuda", list, &cuda);
    count += list_devices("opencl", list, &opencl);
    if (list)
        print_json(list);
    /* A device that there was no memory to open is not a missing one. */
    bool is_whole = krn_error_status(cuda) != KRN_ERROR_MEMORY && krn_error_status(opencl) != KRN_ERROR_MEMORY;
    if (!count || !is_whole)
        fprintf(stderr, "%s%s", krn_error_message(cuda), krn_error_message(opencl));
    json_decref(list);
    krn_error_free(cuda);
    krn_error_free(opencl);
    return count && is_whole ? EXIT_OK : EXIT_FAULT;
}
