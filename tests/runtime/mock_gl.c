/* An EGL whose context is always current. */
#include <stdalign.h>
#include <string.h>

#include "support/arena.h"
#include "tests/runtime/mock.h"

alignas(256) char mock_gl_memory[MOCK_GL_BYTES];

void *eglGetCurrentContext(void)
{
    return &mock;
}

void *eglGetCurrentDisplay(void)
{
    return &mock;
}

static unsigned char is_buffer(unsigned name)
{
    return name == MOCK_GL_BUFFER;
}

static void get_binding(unsigned target __attribute__((unused)), int *name)
{
    *name = 0;
}

static void bind_buffer(unsigned target __attribute__((unused)), unsigned name __attribute__((unused)))
{
}

static void get_size(unsigned target __attribute__((unused)), unsigned what __attribute__((unused)), int64_t *size)
{
    *size = MOCK_GL_BYTES;
}

static void *glMapBufferRange(unsigned target, intptr_t offset, intptr_t bytes, unsigned access)
{
    if (!target || !access || offset + bytes > MOCK_GL_BYTES || mock_fails(__func__))
        return NULL;
    mock.handles++;
    return mock_gl_memory + offset;
}

static unsigned char glUnmapBuffer(unsigned target)
{
    mock.handles--;
    return target && !mock_fails(__func__);
}

static void finish(void)
{
}

typedef void (*any_function)(void);

any_function eglGetProcAddress(const char *name)
{
    static const struct {
        const char *name;
        any_function function;
    } functions[] = {{"glIsBuffer", (any_function)is_buffer},
                     {"glGetIntegerv", (any_function)get_binding},
                     {"glBindBuffer", (any_function)bind_buffer},
                     {"glGetBufferParameteri64v", (any_function)get_size},
                     {"glMapBufferRange", (any_function)glMapBufferRange},
                     {"glUnmapBuffer", (any_function)glUnmapBuffer},
                     {"glFinish", finish}};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return NULL;
}
