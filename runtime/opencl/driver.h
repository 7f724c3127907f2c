/* OpenCL's ICD loader, and the devices that it finds. */
#ifndef KRN_RUNTIME_OPENCL_DRIVER_H
#define KRN_RUNTIME_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "support/error.h"

#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) \
    X(clGetDeviceIDs) \
    X(clGetDeviceInfo) \
    X(clCreateContext) \
    X(clReleaseContext) \
    X(clCreateCommandQueue) \
    X(clReleaseCommandQueue) \
    X(clCreateBuffer) \
    X(clReleaseMemObject) \
    X(clEnqueueFillBuffer) \
    X(clEnqueueWriteBuffer) \
    X(clEnqueueReadBuffer) \
    X(clCreateProgramWithSource) \
    X(clBuildProgram) \
    X(clGetProgramBuildInfo) \
    X(clReleaseProgram) \
    X(clCreateKernel) \
    X(clSetKernelArg) \
    X(clReleaseKernel) \
    X(clEnqueueNDRangeKernel) \
    X(clWaitForEvents) \
    X(clGetEventProfilingInfo) \
    X(clReleaseEvent) \
    X(clFlush) \
    X(clFinish)

enum { OPENCL_MOST_DEVICES = 64 };

struct opencl_driver {
#define OPENCL_MEMBER(name) __typeof__(name) *name;
    OPENCL_FUNCTIONS(OPENCL_MEMBER)
#undef OPENCL_MEMBER
    int device_count;
    cl_device_id devices[OPENCL_MOST_DEVICES]; /* of every platform, GPUs first */
};

/* Opens the loader on the first call. NULL if there is none, or if it finds no device. */
const struct opencl_driver *opencl_driver_get(krn_error **error);

/* KRN_OK for CL_SUCCESS. `action` completes "OpenCL could not". The hint may be NULL. */
krn_status opencl_driver_report(cl_int result, const char *action, const char *hint, krn_error **error);

#endif
