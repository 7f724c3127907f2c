/* What a program around standalone output must bring: a queue and buffers. It is compiled after that output, as C for
 * OpenCL and as C++ for CUDA, and tests/cli/standalone.py calls it. */
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__

extern "C" {
void *host_queue;

int host_open(const char *name)
{
    cudaDeviceProp properties;
    for (int index = 0; cudaGetDeviceProperties(&properties, index) == cudaSuccess; index++)
        if (strcmp(properties.name, name) == 0)
            return cudaSetDevice(index) ||
                   cudaStreamCreateWithFlags((cudaStream_t *)&host_queue, cudaStreamNonBlocking);
    return 1;
}

void *host_new(const void *data, size_t size)
{
    void *buffer = NULL;
    cudaMalloc(&buffer, size);
    cudaMemcpy(buffer, data, size, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
    return buffer;
}

void *host_part(void *buffer, size_t offset, size_t)
{
    return (char *)buffer + offset;
}

int host_read(void *buffer, void *data, size_t size)
{
    return cudaStreamSynchronize((cudaStream_t)host_queue) || cudaMemcpy(data, buffer, size, cudaMemcpyDeviceToHost);
}
}

#else

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

cl_device_id host_device;
cl_context host_context;
cl_command_queue host_queue;

int host_open(const char *name)
{
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    clGetPlatformIDs(16, platforms, &platform_count);
    for (cl_uint i = 0; i < platform_count && !host_device; i++) {
        char own[256] = "";
        cl_device_id device = NULL;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS &&
            clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof own, own, NULL) == CL_SUCCESS && strcmp(own, name) == 0)
            host_device = device;
    }
    host_context = host_device ? clCreateContext(NULL, 1, &host_device, NULL, NULL, NULL) : NULL;
    host_queue = host_context ? clCreateCommandQueue(host_context, host_device, 0, NULL) : NULL;
    return !host_queue;
}

cl_mem host_new(void *data, size_t size)
{
    return clCreateBuffer(host_context, CL_MEM_COPY_HOST_PTR, size, data, NULL);
}

cl_mem host_part(cl_mem buffer, size_t offset, size_t size)
{
    cl_buffer_region region = {offset, size};
    return clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

int host_read(cl_mem buffer, void *data, size_t size)
{
    return clEnqueueReadBuffer(host_queue, buffer, CL_TRUE, 0, size, data, 0, NULL, NULL);
}

#endif
