#include "runtime/opencl/describe.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/variants/cache.h"
#include "support/system.h"
#include "support/text.h"

/* OpenCL has no query for private memory. NVIDIA's limit is CUDA's, and other GPUs give at least the second. */
enum { NVIDIA_PRIVATE_BYTES = 512 * 1024, GPU_PRIVATE_BYTES = 64 * 1024 };

/* After a failure, which `result` keeps, queries do nothing. */
struct inquiry {
    const struct opencl_driver *driver;
    cl_device_id device;
    cl_int result;
};

static void ask(struct inquiry *inquiry, cl_device_info what, void *answer, size_t size)
{
    if (inquiry->result == CL_SUCCESS)
        inquiry->result = inquiry->driver->clGetDeviceInfo(inquiry->device, what, size, answer, NULL);
}

/* For an unsigned answer of any width, on a little-endian host. */
static int64_t ask_number(struct inquiry *inquiry, cl_device_info what, size_t size)
{
    uint64_t answer = 0;
    ask(inquiry, what, &answer, size);
    return answer > INT64_MAX ? INT64_MAX : (int64_t)answer;
}

/* From malloc, or NULL after a failure. */
static char *ask_text(struct inquiry *inquiry, cl_device_info what)
{
    size_t size = 0;
    if (inquiry->result == CL_SUCCESS)
        inquiry->result = inquiry->driver->clGetDeviceInfo(inquiry->device, what, 0, NULL, &size);
    if (inquiry->result != CL_SUCCESS)
        return NULL;
    char *text = calloc(size + 1, 1);
    if (!text)
        inquiry->result = CL_OUT_OF_HOST_MEMORY;
    ask(inquiry, what, text, size);
    return text;
}

/* Drivers without these extensions refuse the questions. PoCL's subgroups are themselves made of barriers. */
static enum warp_support find_warp_support(struct inquiry optional, const char *extensions,
                                           const struct opencl_traits *traits)
{
    enum { VOLTA = 7 }; /* the first whose lanes can wait for each other in different branches */
    if (traits->is_nvidia && text_in_words("cl_nv_device_attribute_query", extensions)) {
        int64_t generation = ask_number(&optional, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, sizeof(cl_uint));
        return generation >= VOLTA ? WARPS_PTX : WARPS_NONE;
    }
    size_t sizes[16] = {0};
    if (!traits->is_pocl && text_in_words("cl_intel_subgroups", extensions) &&
        text_in_words("cl_intel_required_subgroup_size", extensions))
        ask(&optional, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizes, sizeof sizes);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] == 32)
            return WARPS_SUBGROUPS;
    return WARPS_NONE;
}

static void describe_features(struct inquiry *inquiry, struct device_description *description,
                              struct opencl_traits *traits)
{
    char *name = ask_text(inquiry, CL_DEVICE_NAME), *extensions = ask_text(inquiry, CL_DEVICE_EXTENSIONS);
    if (name && extensions) {
        snprintf(description->name, sizeof description->name, "%s", name);
        description->target.has_float64 = text_in_words("cl_khr_fp64", extensions);
        description->target.has_int64_atomics = text_in_words("cl_khr_int64_base_atomics", extensions);
        description->has_float16 = text_in_words("cl_khr_fp16", extensions);
        traits->can_share_gl = text_in_words("cl_khr_gl_sharing", extensions);
        traits->is_nvidia = text_in_words("cl_nv_compiler_options", extensions);
        traits->is_amd = text_in_words("cl_amd_device_attribute_query", extensions);
        traits->is_oclgrind = text_after(name, "Oclgrind") != NULL;
    }
    char *version = ask_text(inquiry, CL_DEVICE_VERSION);
    traits->is_pocl = version && strcasestr(version, "pocl");
    free(version);
    version = traits->is_pocl ? ask_text(inquiry, CL_DRIVER_VERSION) : NULL;
    traits->pocl_version = version ? (int)strtol(version, NULL, 10) : 0;
    description->target.may_be_pocl_7 = traits->pocl_version >= 7;
    description->target.may_be_old_pocl = version && !description->target.may_be_pocl_7;
    free(version);
    if (extensions)
        description->target.warps = find_warp_support(*inquiry, extensions, traits);
    free(name);
    free(extensions);
    int64_t type = ask_number(inquiry, CL_DEVICE_TYPE, sizeof(cl_device_type));
    description->target.is_cpu = traits->is_cpu = opencl_is_cpu((cl_device_type)type);
    description->target.has_wide_vectors =
        ask_number(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof(cl_uint)) >= 16;
    int64_t float_features = ask_number(inquiry, CL_DEVICE_SINGLE_FP_CONFIG, sizeof(cl_device_fp_config));
    traits->rounds_correctly = (float_features & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
}

static void describe_limits(struct inquiry *inquiry, struct target *target, const struct opencl_traits *traits)
{
    target->compute_units = (int)ask_number(inquiry, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint));
    target->block_threads = ask_number(inquiry, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t));
    target->shared_bytes = ask_number(inquiry, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong));
    target->static_shared_bytes = target->shared_bytes;
    target->parameter_bytes = ask_number(inquiry, CL_DEVICE_MAX_PARAMETER_SIZE, sizeof(size_t));

    /* AMD gives its preferred size as the limit, and runs larger blocks for a kernel that states its own. Older drivers
     * refuse the question. */
    struct inquiry optional = *inquiry;
    if (traits->is_amd)
        target->stated_block_threads = ask_number(&optional, CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD, sizeof(size_t));

    size_t block_limit[16] = {0};
    ask(inquiry, CL_DEVICE_MAX_WORK_ITEM_SIZES, block_limit, sizeof block_limit);
    bool is_narrow = ask_number(inquiry, CL_DEVICE_ADDRESS_BITS, sizeof(cl_uint)) < 64;
    for (int axis = 0; axis < 3; axis++) {
        target->block_limit[axis] = block_limit[axis] ? (int64_t)block_limit[axis] : 1;
        /* Drivers count blocks in 32 bits, and threads in the device's size_t. NVIDIA's limits are CUDA's. */
        target->grid_limit[axis] = is_narrow ? INT32_MAX / target->block_limit[axis] : INT32_MAX;
        if (traits->is_nvidia && axis > 0)
            target->grid_limit[axis] = UINT16_MAX;
    }

    target->thread_private_bytes = traits->is_nvidia ? NVIDIA_PRIVATE_BYTES : GPU_PRIVATE_BYTES;
    if (target->is_cpu) {
        /* A block's threads share the stack of one host thread, and overrunning it kills the process. Half is left
         * for the variables that the driver keeps for each thread across barriers. */
        target->block_private_bytes = (int64_t)system_thread_stack_bytes() / 2;
        target->thread_private_bytes = target->block_private_bytes;
    }
}

static void identify(struct inquiry *inquiry, struct opencl_traits *traits)
{
    static const cl_device_info texts[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *text = ask_text(inquiry, texts[i]);
        digest_add_text(&traits->identity, text);
        free(text);
    }
    /* By cl_khr_icd, a platform begins with a table of functions, which lie in its driver's library. */
    char library[SYSTEM_PATH_SIZE];
    if (inquiry->result == CL_SUCCESS && traits->platform &&
        system_library_path((*(void *const **)traits->platform)[1], library))
        cache_key_add_file(&traits->identity, library);
}

cl_int opencl_describe(const struct opencl_driver *driver, cl_device_id device, struct device_description *description,
                       struct opencl_traits *traits)
{
    struct inquiry inquiry = {driver, device, CL_SUCCESS};
    description->target = (struct target){.language = LANGUAGE_OPENCL};
    describe_features(&inquiry, description, traits);
    describe_limits(&inquiry, &description->target, traits);
    description->memory_bytes = ask_number(&inquiry, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong));
    ask(&inquiry, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &traits->largest_buffer, sizeof traits->largest_buffer);
    ask(&inquiry, CL_DEVICE_PLATFORM, &traits->platform, sizeof(cl_platform_id));
    identify(&inquiry, traits);
    description->array_bytes = (int64_t)traits->largest_buffer;
    while (description->index < driver->device_count - 1 && driver->devices[description->index].handle != device)
        description->index++;

    /* A device of OpenCL 1.2 refuses the question. */
    struct inquiry optional = inquiry;
    int64_t svm = driver->clSVMAlloc ? ask_number(&optional, OPENCL_SVM_CAPABILITIES, sizeof(cl_bitfield)) : 0;
    description->has_unified_memory = svm & OPENCL_SVM_COARSE;
    traits->has_fine_svm = svm & OPENCL_SVM_FINE;
    return opencl_is_exhausted(optional.result) ? optional.result : inquiry.result;
}
