#include "runtime/arrays/gl_library.h"

#include <string.h>

#include "support/arena.h"
#include "support/system.h"

enum { GL_COPY_READ_BUFFER = 0x8F36, GL_BUFFER_SIZE = 0x8764, GL_MAP_READ_BIT = 1, GL_MAP_WRITE_BIT = 2 };

/* What EGL and GLX have in common. */
struct window_system {
    void *(*context)(void), *(*display)(void), *(*find)(const char *name);
};

/* These are in OpenGL 3.2 and OpenGL ES 3.0. */
#define GL_FUNCTIONS(X) \
    X(unsigned char, glIsBuffer, (unsigned)) \
    X(void, glGetIntegerv, (unsigned, int *)) \
    X(void, glBindBuffer, (unsigned, unsigned)) \
    X(void, glGetBufferParameteri64v, (unsigned, unsigned, int64_t *)) \
    X(void *, glMapBufferRange, (unsigned, intptr_t, intptr_t, unsigned)) \
    X(unsigned char, glUnmapBuffer, (unsigned)) \
    X(void, glFinish, (void))

struct gl {
#define GL_MEMBER(result, name, parameters) result(*name) parameters;
    GL_FUNCTIONS(GL_MEMBER)
    int bound; /* the program's own buffer, to be put back */
};

static bool find_system(struct window_system *system, bool *is_egl)
{
    static const char *const names[][4] = {
        {"libEGL.so.1", "eglGetCurrentContext", "eglGetCurrentDisplay", "eglGetProcAddress"},
        {"libGLX.so.0", "glXGetCurrentContext", "glXGetCurrentDisplay", "glXGetProcAddressARB"},
        {"libGL.so.1", "glXGetCurrentContext", "glXGetCurrentDisplay", "glXGetProcAddressARB"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct entry_point entries[] = {{names[i][1], offsetof(struct window_system, context)},
                                              {names[i][2], offsetof(struct window_system, display)},
                                              {names[i][3], offsetof(struct window_system, find)}};
        void *library = system_library_is_loaded(names[i][0]) ? system_library_open(names[i][0]) : NULL;
        *is_egl = i == 0;
        if (library && !system_library_bind(library, entries, COUNT_OF(entries), system) && system->context())
            return true;
    }
    return false;
}

struct gl_context gl_library_context(void)
{
    struct window_system system;
    bool is_egl;
    return find_system(&system, &is_egl) ? (struct gl_context){system.context(), system.display(), is_egl}
                                         : (struct gl_context){0};
}

static bool find_functions(struct gl *gl)
{
#define GL_ENTRY(result, name, parameters) {#name, offsetof(struct gl, name)},
    static const struct entry_point entries[] = {GL_FUNCTIONS(GL_ENTRY)};
    struct window_system system;
    bool is_egl, found = find_system(&system, &is_egl);
    for (size_t i = 0; found && i < COUNT_OF(entries); i++) {
        void *address = system.find(entries[i].symbol);
        memcpy((char *)gl + entries[i].offset, &address, sizeof address);
        found = address != NULL;
    }
    return found;
}

static bool bind(struct gl *gl, unsigned buffer)
{
    if (!find_functions(gl) || !gl->glIsBuffer(buffer))
        return false;
    gl->glGetIntegerv(GL_COPY_READ_BUFFER, &gl->bound);
    gl->glBindBuffer(GL_COPY_READ_BUFFER, buffer);
    return true;
}

static void unbind(const struct gl *gl)
{
    gl->glBindBuffer(GL_COPY_READ_BUFFER, (unsigned)gl->bound);
}

int64_t gl_library_size(unsigned buffer)
{
    struct gl gl = {0};
    int64_t size = -1;
    if (bind(&gl, buffer)) {
        gl.glGetBufferParameteri64v(GL_COPY_READ_BUFFER, GL_BUFFER_SIZE, &size);
        unbind(&gl);
    }
    return size;
}

void *gl_library_map(unsigned buffer, int64_t bytes, bool writes)
{
    struct gl gl = {0};
    if (!bind(&gl, buffer))
        return NULL;
    void *data =
        gl.glMapBufferRange(GL_COPY_READ_BUFFER, 0, (intptr_t)bytes, writes ? GL_MAP_WRITE_BIT : GL_MAP_READ_BIT);
    unbind(&gl);
    return data;
}

bool gl_library_unmap(unsigned buffer)
{
    struct gl gl = {0};
    if (!bind(&gl, buffer))
        return false;
    bool is_intact = gl.glUnmapBuffer(GL_COPY_READ_BUFFER);
    unbind(&gl);
    return is_intact;
}

void gl_library_finish(void)
{
    struct gl gl = {0};
    if (find_functions(&gl))
        gl.glFinish();
}
