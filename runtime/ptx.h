/* Mends PTX that NVIDIA's assembler would get wrong.
 *
 * For Hopper and some later GPUs, the assembler of CUDA 13.0 joins two minima or maxima of 32-bit integers into one
 * instruction, and may lose an operand's negation: max(max(-a, b), c) becomes max(a, b, c). The compiler before it
 * makes such code by itself too, for a loop's count, so no way of writing the source avoids it. */
#ifndef KRN_RUNTIME_PTX_H
#define KRN_RUNTIME_PTX_H

#include <stdbool.h>

enum { PTX_FIRST_FAULTY_ARCHITECTURE = 90 };

bool ptx_needs_mending(const char *ptx);

/* The same code, with each such negation spelt as a product. From malloc, or NULL if memory ran out. */
char *ptx_mend(const char *ptx);

/* The same as CUDA C, since NVRTC assembles nothing else. It has two more kernels, which do nothing. */
char *ptx_mend_as_source(const char *ptx);

#endif
