/* NVIDIA's compiler for CUDA C, which is opened on first need. It needs no driver and no device. */
#ifndef KRN_RUNTIME_CUDA_NVRTC_H
#define KRN_RUNTIME_CUDA_NVRTC_H

#include "codegen/artifact.h"

#define NVRTC_INSTALL_HINT "install NVRTC 13 or 12, which is part of the CUDA toolkit, or set CUDA_HOME to its folder"

enum { NVRTC_ANY_DRIVER = INT32_MAX };

bool nvrtc_is_installed(void);

/* What a driver of this version loads for the artifact's target, from malloc: a cubin, or PTX for a device that is
 * newer than NVRTC. */
char *nvrtc_compile_for_device(const struct artifact *artifact, int driver_version, krn_error **error);

/* Text from malloc. */
char *nvrtc_compile_to_ptx(const struct artifact *artifact, krn_error **error);

#endif
