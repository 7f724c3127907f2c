/* NVIDIA's compiler for CUDA C, which is opened on first need. It needs no driver and no device. */
#ifndef KRN_RUNTIME_CUDA_NVRTC_H
#define KRN_RUNTIME_CUDA_NVRTC_H

#include "codegen/artifact.h"
#include "support/system.h"

#define NVRTC_INSTALL_HINT "install NVRTC 13 or 12, which is part of the CUDA toolkit, or set CUDA_HOME to its folder"

enum { NVRTC_ANY_DRIVER = INT32_MAX };

bool nvrtc_is_installed(void);

/* The library that would compile for this driver and GPU, which it loads. False if none that is installed can. */
bool nvrtc_path(int driver_version, int architecture, char path[SYSTEM_PATH_SIZE]);

/* What a driver loads. */
struct image {
    char *data; /* from malloc: a cubin or PTX, a NUL, the entry's name, and a NUL */
    size_t size;
    const char *entry;
};

/* A cubin for the artifact's target, or PTX for a device that is newer than NVRTC. */
bool nvrtc_compile_for_device(const struct artifact *artifact, int driver_version, struct image *image,
                              krn_error **error);

/* PTX with debug information, which is only to be read. */
bool nvrtc_compile_for_reading(const struct artifact *artifact, int driver_version, struct image *image,
                               krn_error **error);

/* Text from malloc. */
char *nvrtc_compile_to_ptx(const struct artifact *artifact, krn_error **error);

#endif
