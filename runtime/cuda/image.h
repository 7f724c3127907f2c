/* Cubins from the cache, or else from NVRTC. Loading NVRTC takes far longer than a hit, so a hit does without it. */
#ifndef KRN_RUNTIME_CUDA_IMAGE_H
#define KRN_RUNTIME_CUDA_IMAGE_H

#include "runtime/cuda/nvrtc.h"

enum image_use { IMAGE_TO_LOAD, IMAGE_TO_READ };

bool image_obtain(const struct artifact *artifact, enum image_use use, int driver_version, bool uses_cache,
                  struct image *image, krn_error **error);

/* Whether an NVRTC is installed that can serve the driver, and a GPU of that architecture. */
bool image_has_compiler(int architecture, bool uses_cache);

#endif
