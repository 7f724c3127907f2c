/* The part of CUDA's driver API that krn uses. It is declared here so that building needs no toolkit. */
#ifndef KRN_RUNTIME_CUDA_DRIVER_H
#define KRN_RUNTIME_CUDA_DRIVER_H

#include "support/error.h"

typedef unsigned cuda_result;
typedef unsigned long long cuda_address;
typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;
typedef struct CUgraphicsResource_st *cuda_resource;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphExec_st *cuda_executable;
typedef struct CUgraphNode_st *cuda_node;

/* CUDA_KERNEL_NODE_PARAMS_v2. */
struct cuda_kernel_node {
    cuda_function function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    void *kernel;
    cuda_context context;
};

/* CUDA_MEMCPY3D_v2, whose two ends have the same members. */
struct cuda_copy_node {
    struct cuda_copy_end {
        size_t x, y, z, level;
        unsigned memory_type;
        const void *host;
        cuda_address device;
        void *array, *reserved;
        size_t pitch, height;
    } from, to;
    size_t bytes, height, depth;
};

/* CUDA_MEMSET_NODE_PARAMS_v1. */
struct cuda_fill_node {
    cuda_address to;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
};

/* CUlaunchAttributeValue. */
union cuda_attribute {
    int is_cooperative;
    uint64_t room[8];
};

enum {
    CUDA_OK = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_IMAGE = 200,
    CUDA_NO_BINARY_FOR_GPU = 209,
    CUDA_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_NOT_READY = 600,
    CUDA_ILLEGAL_ADDRESS = 700,
    CUDA_LAUNCH_OUT_OF_RESOURCES = 701,
    CUDA_LAUNCH_FAILED = 719
};

enum {
    CUDA_DEVICE_BLOCK_THREADS = 1,
    CUDA_DEVICE_BLOCK_X = 2, /* then y and z */
    CUDA_DEVICE_GRID_X = 5,  /* likewise */
    CUDA_DEVICE_SHARED_BYTES = 8,
    CUDA_DEVICE_MULTIPROCESSORS = 16,
    CUDA_DEVICE_MAJOR = 75,
    CUDA_DEVICE_MINOR = 76,
    CUDA_DEVICE_MANAGED_MEMORY = 83,
    CUDA_DEVICE_COOPERATIVE = 95,
    CUDA_DEVICE_OPT_IN_SHARED_BYTES = 97
};

enum {
    CUDA_FUNCTION_BLOCK_THREADS = 0,
    CUDA_FUNCTION_STATIC_SHARED_BYTES = 1,
    CUDA_FUNCTION_CONSTANT_BYTES = 2,
    CUDA_FUNCTION_LOCAL_BYTES = 3,
    CUDA_FUNCTION_REGISTERS = 4,
    CUDA_FUNCTION_DYNAMIC_SHARED_LIMIT = 8
};

enum {
    CUDA_ATTACH_GLOBAL = 1,
    CUDA_EVENT_UNTIMED = 2,
    CUDA_HOST_PORTABLE = 1,
    CUDA_POINTER_MEMORY_TYPE = 2,
    CUDA_POINTER_DEVICE = 9,
    CUDA_MEMORY_HOST = 1,
    CUDA_MEMORY_DEVICE = 2,
    CUDA_NODE_COOPERATIVE = 2,
    CUDA_CAPTURE_RELAXED = 2
};

/* Handles that name no stream object. NULL is the legacy stream too. */
enum { CUDA_STREAM_LEGACY = 1, CUDA_STREAM_PER_THREAD = 2 };

/* The library keeps each function's first version under its plain name, so the suffix matters. */
#define CUDA_FUNCTIONS(X) \
    X(cuInit, (unsigned)) \
    X(cuDriverGetVersion, (int *)) \
    X(cuGetErrorString, (cuda_result, const char **)) \
    X(cuDeviceGetCount, (int *)) \
    X(cuDeviceGet, (int *, int)) \
    X(cuDeviceGetName, (char *, int, int)) \
    X(cuDeviceGetAttribute, (int *, unsigned, int)) \
    X(cuDeviceTotalMem_v2, (size_t *, int)) \
    X(cuDevicePrimaryCtxRetain, (cuda_context *, int)) \
    X(cuDevicePrimaryCtxRelease_v2, (int)) \
    X(cuCtxGetCurrent, (cuda_context *)) \
    X(cuCtxGetDevice, (int *)) \
    X(cuCtxSetCurrent, (cuda_context)) \
    X(cuCtxPushCurrent_v2, (cuda_context)) \
    X(cuCtxPopCurrent_v2, (cuda_context *)) \
    X(cuCtxSynchronize, (void)) \
    X(cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(cuMemAlloc_v2, (cuda_address *, size_t)) \
    X(cuMemFree_v2, (cuda_address)) \
    X(cuMemAllocManaged, (cuda_address *, size_t, unsigned)) \
    X(cuMemHostAlloc, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, (void *)) \
    X(cuPointerGetAttribute, (void *, unsigned, cuda_address)) \
    X(cuMemsetD32Async, (cuda_address, unsigned, size_t, cuda_stream)) \
    X(cuMemcpyHtoDAsync_v2, (cuda_address, const void *, size_t, cuda_stream)) \
    X(cuMemcpyDtoHAsync_v2, (void *, cuda_address, size_t, cuda_stream)) \
    X(cuMemcpyDtoDAsync_v2, (cuda_address, cuda_address, size_t, cuda_stream)) \
    X(cuModuleLoadData, (cuda_module *, const void *)) \
    X(cuModuleUnload, (cuda_module)) \
    X(cuModuleGetFunction, (cuda_function *, cuda_module, const char *)) \
    X(cuFuncGetAttribute, (int *, unsigned, cuda_function)) \
    X(cuFuncSetAttribute, (cuda_function, unsigned, int)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, cuda_function, int, size_t)) \
    X(cuOccupancyMaxPotentialBlockSize, (int *, int *, cuda_function, size_t (*)(int), size_t, int)) \
    X(cuLaunchKernel, (cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                       cuda_stream, void **, void **)) \
    X(cuLaunchCooperativeKernel, \
      (cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, cuda_stream, void **)) \
    X(cuStreamCreate, (cuda_stream *, unsigned)) \
    X(cuStreamDestroy_v2, (cuda_stream)) \
    X(cuStreamGetCtx, (cuda_stream, cuda_context *)) \
    X(cuStreamIsCapturing, (cuda_stream, unsigned *)) \
    X(cuThreadExchangeStreamCaptureMode, (unsigned *)) \
    X(cuStreamWaitEvent, (cuda_stream, cuda_event, unsigned)) \
    X(cuStreamSynchronize, (cuda_stream)) \
    X(cuEventCreate, (cuda_event *, unsigned)) \
    X(cuEventRecord, (cuda_event, cuda_stream)) \
    X(cuEventQuery, (cuda_event)) \
    X(cuEventSynchronize, (cuda_event)) \
    X(cuEventElapsedTime, (float *, cuda_event, cuda_event)) \
    X(cuEventDestroy_v2, (cuda_event))

/* A driver may lack each of these groups, whose first function is then NULL. */
#define CUDA_PARAMETER_FUNCTIONS(X) X(cuFuncGetParamInfo, (cuda_function, size_t, size_t *, size_t *))
#define CUDA_GRAPH_FUNCTIONS(X) \
    X(cuGraphCreate, (cuda_graph *, unsigned)) \
    X(cuGraphDestroy, (cuda_graph)) \
    X(cuGraphAddKernelNode_v2, (cuda_node *, cuda_graph, const cuda_node *, size_t, const struct cuda_kernel_node *)) \
    X(cuGraphAddMemcpyNode, \
      (cuda_node *, cuda_graph, const cuda_node *, size_t, const struct cuda_copy_node *, cuda_context)) \
    X(cuGraphAddMemsetNode, \
      (cuda_node *, cuda_graph, const cuda_node *, size_t, const struct cuda_fill_node *, cuda_context)) \
    X(cuGraphKernelNodeSetAttribute, (cuda_node, unsigned, const union cuda_attribute *)) \
    X(cuGraphInstantiateWithFlags, (cuda_executable *, cuda_graph, unsigned long long)) \
    X(cuGraphExecKernelNodeSetParams_v2, (cuda_executable, cuda_node, const struct cuda_kernel_node *)) \
    X(cuGraphExecMemcpyNodeSetParams, (cuda_executable, cuda_node, const struct cuda_copy_node *, cuda_context)) \
    X(cuGraphExecMemsetNodeSetParams, (cuda_executable, cuda_node, const struct cuda_fill_node *, cuda_context)) \
    X(cuGraphExecDestroy, (cuda_executable)) \
    X(cuGraphLaunch, (cuda_executable, cuda_stream))
#define CUDA_GL_FUNCTIONS(X) \
    X(cuGraphicsGLRegisterBuffer, (cuda_resource *, unsigned, unsigned)) \
    X(cuGraphicsUnregisterResource, (cuda_resource)) \
    X(cuGraphicsMapResources, (unsigned, cuda_resource *, cuda_stream)) \
    X(cuGraphicsUnmapResources, (unsigned, cuda_resource *, cuda_stream)) \
    X(cuGraphicsResourceGetMappedPointer_v2, (cuda_address *, size_t *, cuda_resource))

struct cuda_driver {
#define CUDA_MEMBER(name, parameters) cuda_result(*name) parameters;
    CUDA_FUNCTIONS(CUDA_MEMBER)
    CUDA_PARAMETER_FUNCTIONS(CUDA_MEMBER)
    CUDA_GRAPH_FUNCTIONS(CUDA_MEMBER)
    CUDA_GL_FUNCTIONS(CUDA_MEMBER)
#undef CUDA_MEMBER
    int version; /* such as 13000 */
    int device_count;
};

/* Opens and starts the driver, unless an earlier call did. NULL if there is none that works. */
const struct cuda_driver *cuda_driver_get(krn_error **error);

/* KRN_OK for CUDA_OK. `action` completes "CUDA could not". */
krn_status cuda_driver_report(cuda_result result, const char *action, krn_error **error);

#endif
