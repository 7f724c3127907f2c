#include "tests/runtime/spy.h"

struct spy spy;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_dlopen(const char *name, int flags);
struct artifact *__real_compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                         krn_error **error);

void spy_reset_counts(void)
{
    spy.allocations = 0;
    spy.libraries_sought = 0;
    spy.compilations = 0;
    spy.general_compilations = 0;
}

void *__wrap_malloc(size_t size)
{
    spy.allocations++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    spy.allocations++;
    return __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    spy.allocations++;
    return __real_realloc(memory, size);
}

void *__wrap_dlopen(const char *name, int flags)
{
    spy.libraries_sought++;
    return spy.hides_libraries ? NULL : __real_dlopen(name, flags);
}

struct artifact *__wrap_compiler_compile(struct program *program, const struct request *request, krn_error **notes,
                                         krn_error **error)
{
    spy.compilations++;
    spy.general_compilations += request->purpose == PURPOSE_GENERAL;
    struct artifact *artifact = __real_compiler_compile(program, request, notes, error);
    spy.last_artifact = artifact;
    return artifact;
}
