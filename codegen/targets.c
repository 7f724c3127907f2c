/* Typical devices, for when there is none to ask. */
#include "codegen/compiler.h"

#define TYPICAL_GPU(its_language, its_name, its_architecture) \
    { \
        .language = (its_language), .name = (its_name), .has_float64 = true, .has_int64_atomics = true, \
        .architecture = (its_architecture), .compute_units = 108, .block_threads = 1024, \
        .block_limit = {1024, 1024, 64}, .grid_limit = {INT32_MAX, 65535, 65535}, .static_shared_bytes = 48 << 10, \
        .shared_bytes = 96 << 10, .thread_private_bytes = 512 << 10, .parameter_bytes = 4096 \
    }

const struct target *compiler_typical_target(enum language language)
{
    static const struct target cuda = TYPICAL_GPU(LANGUAGE_CUDA, "CUDA", 80),
                               opencl = TYPICAL_GPU(LANGUAGE_OPENCL, "OpenCL", 0);
    return language == LANGUAGE_CUDA ? &cuda : &opencl;
}

const struct target *compiler_typical_cpu(void)
{
    static const struct target cpu = {.language = LANGUAGE_OPENCL,
                                      .name = "a CPU",
                                      .is_cpu = true,
                                      .has_float64 = true,
                                      .has_int64_atomics = true,
                                      .compute_units = 8,
                                      .block_threads = 1024,
                                      .block_limit = {1024, 1024, 1024},
                                      .grid_limit = {INT32_MAX, INT32_MAX, INT32_MAX},
                                      .static_shared_bytes = 48 << 10,
                                      .shared_bytes = 48 << 10,
                                      .thread_private_bytes = 512 << 10,
                                      .block_private_bytes = 512 << 10,
                                      .parameter_bytes = 1024};
    return &cpu;
}
