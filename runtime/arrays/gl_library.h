/* The program's own OpenGL. krn never loads it: a program that has a context has loaded it already. */
#ifndef KRN_RUNTIME_ARRAYS_GL_LIBRARY_H
#define KRN_RUNTIME_ARRAYS_GL_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

struct gl_context {
    void *context, *display;
    bool is_egl; /* else GLX */
};

/* This thread's current one, or zeroes. The functions below need one. */
struct gl_context gl_library_context(void);

/* -1 if the name is not a buffer's. */
int64_t gl_library_size(unsigned buffer);

/* NULL on failure. The program's bindings stay as they were. */
void *gl_library_map(unsigned buffer, int64_t bytes, bool writes);
bool gl_library_unmap(unsigned buffer);

void gl_library_finish(void);

#endif
