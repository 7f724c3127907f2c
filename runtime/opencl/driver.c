#include "runtime/opencl/driver.h"

#include <stdio.h>

#include "support/system.h"

#define OPENCL_ENTRY(name) {#name, offsetof(struct opencl_driver, name)},
static const struct entry_point entry_points[] = {OPENCL_FUNCTIONS(OPENCL_ENTRY)};
static const struct entry_point svm_points[] = {OPENCL_ENTRY(clSVMFree) OPENCL_ENTRY(clSVMAlloc)};

static const struct {
    cl_int result;
    krn_status status;
    const char *text;
} results[] = {
    {CL_DEVICE_NOT_AVAILABLE, KRN_ERROR_DEVICE, "the device is not available"},
    {CL_COMPILER_NOT_AVAILABLE, KRN_ERROR_DEVICE, "the driver has no compiler"},
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, KRN_ERROR_MEMORY, "the device is out of memory"},
    {CL_OUT_OF_RESOURCES, KRN_ERROR_DEVICE, "the device failed, or is out of resources"},
    {CL_OUT_OF_HOST_MEMORY, KRN_ERROR_MEMORY, "the host is out of memory"},
    {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, KRN_ERROR_DEVICE, "earlier work failed"},
    {CL_PROFILING_INFO_NOT_AVAILABLE, KRN_ERROR_UNSUPPORTED, "the queue was made without CL_QUEUE_PROFILING_ENABLE"},
    {CL_INVALID_COMMAND_QUEUE, KRN_ERROR_DEVICE, "the device's queue no longer works"},
    {CL_INVALID_GLOBAL_WORK_SIZE, KRN_ERROR_UNSUPPORTED, "the grid is too large for the device"},
};

static struct once loaded = ONCE_INITIAL;
static struct opencl_driver driver;
static char problem[128]; /* empty if the driver works */

/* A platform that fails is passed over, since the others may work. */
static void add_devices(cl_platform_id platform, bool gpus)
{
    cl_device_id found[OPENCL_MOST_DEVICES];
    cl_uint count = 0;
    if (driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT_OF(found), found, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < COUNT_OF(found) && driver.device_count < OPENCL_MOST_DEVICES; i++) {
        cl_device_type type = 0;
        if (driver.clGetDeviceInfo(found[i], CL_DEVICE_TYPE, sizeof type, &type, NULL) == CL_SUCCESS &&
            ((type & CL_DEVICE_TYPE_GPU) != 0) == gpus)
            driver.devices[driver.device_count++] = found[i];
    }
}

static void load(void)
{
    void *library = system_library_open("libOpenCL.so.1");
    if (!library) {
        snprintf(problem, sizeof problem, "the OpenCL loader, libOpenCL.so.1, is not installed");
        return;
    }
    const char *missing = system_library_bind(library, entry_points, COUNT_OF(entry_points), &driver);
    if (missing) {
        snprintf(problem, sizeof problem, "the OpenCL loader is too old: it lacks %s", missing);
        return;
    }
    system_library_bind(library, svm_points, COUNT_OF(svm_points), &driver);
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (driver.clGetPlatformIDs(COUNT_OF(platforms), platforms, &count) != CL_SUCCESS)
        count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (cl_uint i = 0; i < count && i < COUNT_OF(platforms); i++)
            add_devices(platforms[i], pass == 0);
    if (driver.device_count == 0)
        snprintf(problem, sizeof problem, "no OpenCL driver with a device is installed");
}

const struct opencl_driver *opencl_driver_get(krn_error **error)
{
    once_run(&loaded, load);
    if (!*problem)
        return &driver;
    error_at(error, KRN_ERROR_DEVICE, NULL,
             "install your GPU's OpenCL driver, or PoCL (the package pocl-opencl-icd) to run kernels on the CPU", "%s",
             problem);
    return NULL;
}

krn_status opencl_driver_report(cl_int result, const char *action, const char *hint, krn_error **error)
{
    if (result == CL_SUCCESS)
        return KRN_OK;
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i].result == result)
            return error_at(error, results[i].status, NULL, results[i].status == KRN_ERROR_DEVICE ? hint : NULL,
                            "OpenCL could not %s: %s (error %d)", action, results[i].text, result);
    return error_at(error, KRN_ERROR_DEVICE, NULL, hint, "OpenCL could not %s (error %d)", action, result);
}
