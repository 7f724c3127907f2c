/* A file of CUDA C or OpenCL C. binding.h matches a launch's arguments with its kernels' parameters. */
#ifndef KRN_RUNTIME_HANDWRITTEN_HANDWRITTEN_H
#define KRN_RUNTIME_HANDWRITTEN_HANDWRITTEN_H

#include "codegen/compiler.h"

struct handwritten;

/* Whether the name ends in .cu or .cl. */
bool handwritten_is_named(const char *path);

struct kernel_list {
    struct kernel_entry *items;
    int count, capacity;
};

/* A kernel that this misses can still be launched by its name. */
struct kernel_list handwritten_find(struct arena *arena, const char *text, enum language language);

/* As program_new. */
struct handwritten *handwritten_new(const char *path, const char *text, size_t length, const struct settings *settings,
                                    krn_error **error);

const struct kernel_entry *handwritten_kernels(const struct handwritten *file, int *count);

/* The artifact borrows from the file. It has one parameter for each argument, as that is given. */
struct artifact *handwritten_artifact(const struct handwritten *file, const struct request *request, krn_error **error);

void handwritten_free(struct handwritten *file);

#endif
