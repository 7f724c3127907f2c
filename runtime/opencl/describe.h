/* Asks an OpenCL device what it can do. */
#ifndef KRN_RUNTIME_OPENCL_DESCRIBE_H
#define KRN_RUNTIME_OPENCL_DESCRIBE_H

#include "runtime/backend.h"
#include "runtime/opencl/driver.h"
#include "support/digest.h"

/* What the back end needs to know, beyond the target. */
struct opencl_traits {
    cl_platform_id platform;
    bool is_nvidia, is_amd, is_oclgrind, is_pocl, is_cpu, rounds_correctly, can_share_gl, has_fine_svm;
    int pocl_version; /* the major one */
    cl_ulong largest_buffer;
    struct digest identity; /* of the device and its compiler */
};

cl_int opencl_describe(const struct opencl_driver *driver, cl_device_id device, struct device_description *description,
                       struct opencl_traits *traits);

#endif
