#include "runtime/cuda/driver.h"

#include "runtime/failure.h"
#include "support/system.h"

#define CUDA_ENTRY(name, parameters) {#name, offsetof(struct cuda_driver, name)},
static const struct entry_point entry_points[] = {CUDA_FUNCTIONS(CUDA_ENTRY)};
static const struct entry_point parameter_points[] = {CUDA_PARAMETER_FUNCTIONS(CUDA_ENTRY)};
static const struct entry_point graph_points[] = {CUDA_GRAPH_FUNCTIONS(CUDA_ENTRY)};
static const struct entry_point gl_points[] = {CUDA_GL_FUNCTIONS(CUDA_ENTRY)};

static struct startup startup = STARTUP_INITIAL;
static struct cuda_driver driver;

static const char *result_text(cuda_result result)
{
    const char *text = NULL;
    return driver.cuGetErrorString(result, &text) == CUDA_OK && text ? text : "unknown error";
}

static krn_status load(krn_error **error)
{
    void *library = system_library_open("libcuda.so.1");
    if (!library)
        return error_set(error, KRN_ERROR_DEVICE, "the CUDA driver, libcuda.so.1, is not installed");
    const char *missing = system_library_bind(library, entry_points, COUNT_OF(entry_points), &driver);
    if (missing)
        return error_set(error, KRN_ERROR_DEVICE, "the CUDA driver is too old: it lacks %s", missing);
    system_library_bind(library, parameter_points, COUNT_OF(parameter_points), &driver);
    if (system_library_bind(library, graph_points, COUNT_OF(graph_points), &driver))
        driver.cuGraphCreate = NULL;
    if (system_library_bind(library, gl_points, COUNT_OF(gl_points), &driver))
        driver.cuGraphicsGLRegisterBuffer = NULL;
    cuda_result result = driver.cuInit(0);
    if (result == CUDA_OK)
        result = driver.cuDriverGetVersion(&driver.version);
    if (result == CUDA_OK)
        result = driver.cuDeviceGetCount(&driver.device_count);
    if (result == CUDA_STUB_LIBRARY)
        return error_set(error, KRN_ERROR_DEVICE, "libcuda.so.1 is the CUDA toolkit's stub, and not a driver");
    if (result == CUDA_OK || result == CUDA_NO_DEVICE)
        return KRN_OK;
    return error_set(error, KRN_ERROR_DEVICE, "the CUDA driver did not start: %s (error %u)", result_text(result),
                     result);
}

static bool start(void *error)
{
    return load(error) == KRN_OK;
}

const struct cuda_driver *cuda_driver_get(krn_error **error)
{
    return startup_run(&startup, start, error) ? &driver : NULL;
}

/* After each of these, by cuda.h, the context is lost until the process restarts. */
static const struct {
    cuda_result first, last;
    const char *cause, *hint;
} fatal_results[] = {
    {226, 226, "the GPU met a fault", NULL},
    {700, 700, "a kernel crashed", remedy_checked},
    {702, 702, "a kernel ran past the time limit",
     "a GPU that drives a display limits each launch: split the work into shorter ones"},
    {710, 710, "a kernel failed an assert of CUDA C", NULL},
    {714, 719, "a kernel crashed", remedy_checked},
    {721, 721, "a kernel crashed", NULL},
    {810, 810, "the MPS server ended this client", NULL},
    {911, 911, "another device failed", NULL},
};

krn_status cuda_driver_report(cuda_result result, const char *action, krn_error **error)
{
    if (result == CUDA_OK)
        return KRN_OK;
    /* Such a failure shows in whichever call comes next, and in every one after it, so the action says nothing. */
    for (size_t i = 0; i < COUNT_OF(fatal_results); i++)
        if (result >= fatal_results[i].first && result <= fatal_results[i].last)
            return error_at(error, KRN_ERROR_DEVICE, NULL, fatal_results[i].hint,
                            "%s, and this process can no longer use the device: %s (CUDA error %u)",
                            fatal_results[i].cause, result_text(result), result);
    krn_status status = KRN_ERROR_DEVICE;
    const char *hint = NULL;
    if (result == CUDA_OUT_OF_MEMORY)
        status = KRN_ERROR_MEMORY;
    else if (result == CUDA_LAUNCH_OUT_OF_RESOURCES)
        status = KRN_ERROR_UNSUPPORTED;
    else if (result == CUDA_INVALID_IMAGE || result == CUDA_NO_BINARY_FOR_GPU || result == CUDA_UNSUPPORTED_PTX_VERSION)
        hint = "the driver may be older than NVRTC: update the driver, or install the NVRTC of its CUDA version";
    return error_at(error, status, NULL, hint, "CUDA could not %s: %s (error %u)", action, result_text(result), result);
}
