#include "runtime/opencl/driver.h"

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

static struct startup startup = STARTUP_INITIAL;
static struct opencl_driver driver;

/* A platform that fails is passed over whole, since the others may work. */
static void add_devices(struct opencl_driver *table, cl_platform_id platform)
{
    cl_device_id found[BACKEND_MOST_DEVICES];
    cl_device_type types[COUNT_OF(found)];
    cl_uint count = 0, room = (cl_uint)(BACKEND_MOST_DEVICES - table->device_count);
    if (!room || table->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, found, &count) != CL_SUCCESS)
        return;
    count = count < room ? count : room;
    for (cl_uint i = 0; i < count; i++)
        if (table->clGetDeviceInfo(found[i], CL_DEVICE_TYPE, sizeof *types, &types[i], NULL) != CL_SUCCESS)
            return;
    for (cl_uint i = 0; i < count; i++) {
        int at = table->device_count++;
        for (; at && types[i] & CL_DEVICE_TYPE_GPU && !(table->devices[at - 1].type & CL_DEVICE_TYPE_GPU); at--)
            table->devices[at] = table->devices[at - 1];
        table->devices[at] = (struct opencl_device){found[i], types[i]};
    }
}

const char *opencl_driver_bind(struct opencl_driver *table, void *library)
{
    system_library_bind(library, svm_points, COUNT_OF(svm_points), table);
    return system_library_bind(library, entry_points, COUNT_OF(entry_points), table);
}

void opencl_driver_find_devices(struct opencl_driver *table)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (table->clGetPlatformIDs(COUNT_OF(platforms), platforms, &count) != CL_SUCCESS)
        count = 0;
    for (cl_uint i = 0; i < count && i < COUNT_OF(platforms); i++)
        add_devices(table, platforms[i]);
}

static bool start(void *error)
{
    static const char hint[] =
        "install your GPU's OpenCL driver, or PoCL (the package pocl-opencl-icd) to run kernels on the CPU";
    void *library = system_library_open("libOpenCL.so.1");
    if (!library) {
        error_at(error, KRN_ERROR_DEVICE, NULL, hint, "the OpenCL loader, libOpenCL.so.1, is not installed");
        return false;
    }
    const char *missing = opencl_driver_bind(&driver, library);
    if (missing) {
        error_at(error, KRN_ERROR_DEVICE, NULL, hint, "the OpenCL loader is too old: it lacks %s", missing);
        return false;
    }
    opencl_driver_find_devices(&driver);
    if (!driver.device_count)
        error_at(error, KRN_ERROR_DEVICE, NULL, hint, "no OpenCL driver with a device is installed");
    return driver.device_count > 0;
}

const struct opencl_driver *opencl_driver_get(krn_error **error)
{
    return startup_run(&startup, start, error) ? &driver : NULL;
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
