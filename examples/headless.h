/* An OpenGL context with no window, through EGL. */
#ifndef EXAMPLES_HEADLESS_H
#define EXAMPLES_HEADLESS_H

#include <stdbool.h>
#include <stdio.h>

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>

/* On the first of EGL's devices that works. With no GPU, that is Mesa's software renderer. */
static inline bool start_opengl(void)
{
    PFNEGLQUERYDEVICESEXTPROC list_devices = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[16];
    EGLint count = 0;
    if (list_devices)
        list_devices(16, devices, &count);
    for (int i = 0; i < count; i++) {
        EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API))
            continue;
        EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
        if (context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
            return true;
    }
    fputs("EGL finds no device for OpenGL\n", stderr);
    return false;
}

static inline GLuint new_buffer(GLenum target, GLsizeiptr bytes)
{
    GLuint buffer = 0;
    glGenBuffers(1, &buffer);
    glBindBuffer(target, buffer);
    glBufferData(target, bytes, NULL, GL_DYNAMIC_DRAW);
    return buffer;
}

#endif
