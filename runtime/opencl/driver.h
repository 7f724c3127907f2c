/* OpenCL's ICD loader, and the devices that it finds. */
#ifndef KRN_RUNTIME_OPENCL_DRIVER_H
#define KRN_RUNTIME_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_gl.h>

#include "runtime/backend.h"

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
    X(clRetainContext) \
    X(clRetainCommandQueue) \
    X(clGetCommandQueueInfo) \
    X(clRetainMemObject) \
    X(clGetMemObjectInfo) \
    X(clEnqueueCopyBuffer) \
    X(clEnqueueMapBuffer) \
    X(clEnqueueUnmapMemObject) \
    X(clEnqueueMarkerWithWaitList) \
    X(clEnqueueBarrierWithWaitList) \
    X(clGetEventInfo) \
    X(clSetEventCallback) \
    X(clCreateProgramWithBinary) \
    X(clGetProgramInfo) \
    X(clGetKernelInfo) \
    X(clGetKernelArgInfo) \
    X(clGetKernelWorkGroupInfo) \
    X(clCreateFromGLBuffer) \
    X(clEnqueueAcquireGLObjects) \
    X(clEnqueueReleaseGLObjects) \
    X(clFlush) \
    X(clFinish)

/* From OpenCL 2.0. */
enum { OPENCL_SVM_CAPABILITIES = 0x1053, OPENCL_SVM_COARSE = 1, OPENCL_SVM_FINE = 2, OPENCL_MEMORY_FINE = 1 << 10 };

struct opencl_device {
    cl_device_id handle;
    cl_device_type type;
};

/* Oclgrind claims to be of every type. It stands for a GPU, whose code is the one worth checking for races. */
static inline bool opencl_is_cpu(cl_device_type type)
{
    return (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU);
}

/* Any call may fail so, and that says nothing of its arguments or of what the device supports. */
static inline bool opencl_is_exhausted(cl_int result)
{
    return result == CL_OUT_OF_HOST_MEMORY || result == CL_OUT_OF_RESOURCES;
}

struct opencl_driver {
#define OPENCL_MEMBER(name) __typeof__(name) *name;
    OPENCL_FUNCTIONS(OPENCL_MEMBER)
#undef OPENCL_MEMBER
    /* Of OpenCL 2.0, so they may be NULL. */
    void *(*clSVMAlloc)(cl_context, cl_bitfield, size_t, cl_uint);
    void (*clSVMFree)(cl_context, void *);
    int device_count;
    struct opencl_device devices[BACKEND_MOST_DEVICES]; /* of every platform, GPUs first */
};

/* Opens the loader, unless an earlier call did. NULL if there is none, or if it finds no device. */
const struct opencl_driver *opencl_driver_get(krn_error **error);

/* The two steps of that, for any library. The first returns NULL, or a function that the library lacks. */
const char *opencl_driver_bind(struct opencl_driver *table, void *library);
void opencl_driver_find_devices(struct opencl_driver *table);

/* Oclgrind's, once races_backend has found it. */
const struct opencl_driver *races_driver(void);

/* KRN_OK for CL_SUCCESS. `action` completes "OpenCL could not". The hint may be NULL. */
krn_status opencl_driver_report(cl_int result, const char *action, const char *hint, krn_error **error);

#endif
