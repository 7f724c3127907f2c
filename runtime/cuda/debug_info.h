/* Reads a kernel's parameters from the debug information in PTX, the only place where NVRTC gives their names. */
#ifndef KRN_RUNTIME_CUDA_DEBUG_INFO_H
#define KRN_RUNTIME_CUDA_DEBUG_INFO_H

#include "runtime/handwritten/signature.h"

/* `entry` is the kernel's name in the PTX. The signature stays unknown if the information is missing, or has a form
 * that this does not know. All that it makes is in the arena, which may jump. */
void debug_info_read(struct arena *arena, const char *ptx, const char *entry, struct signature *signature);

#endif
