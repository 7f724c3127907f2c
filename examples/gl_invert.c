/* Renders a frame, inverts it in place in a pixel buffer, and makes a texture of the result. */
#include "check.h"
#include "headless.h"

enum { WIDTH = 320, HEIGHT = 200 };

/* An orange box on a blue ground. */
static void render(void)
{
    GLuint frame = 0, colours = 0;
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_FRAMEBUFFER, frame);
    glGenRenderbuffers(1, &colours);
    glBindRenderbuffer(GL_RENDERBUFFER, colours);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, WIDTH, HEIGHT);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, colours);
    glClearColor(0, 0.2F, 0.8F, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    glEnable(GL_SCISSOR_TEST);
    glScissor(40, 50, 100, 60);
    glClearColor(1, 0.6F, 0, 1);
    glClear(GL_COLOR_BUFFER_BIT);
}

int main(void)
{
    static unsigned char before[HEIGHT * WIDTH * 4], after[sizeof before];
    if (!start_opengl())
        return 1;
    render();
    glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, before);
    GLuint pixels = new_buffer(GL_PIXEL_PACK_BUFFER, sizeof before), texture = 0;
    glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, 0);

    krn_error *error = NULL;
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "opengl", "1", &error);
    krn_device *device = krn_open("auto", options, &error);
    krn_module *module = krn_load_file("examples/graphics.krn", NULL, &error);
    krn_array *frame = krn_array_from_gl(device, pixels, KRN_UINT8, 3, (int64_t[]){HEIGHT, WIDTH, 4}, &error);
    krn_gl_acquire(device, frame, &error);
    krn_submit(device, module, "invert", krn_automatic(), KRN_ARGS(frame), &error);
    krn_gl_release(device, frame, &error);

    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, pixels);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, after);
    printf("%s rendered, and %s inverted\n", glGetString(GL_RENDERER), krn_device_id(device));

    bool is_right = before[2] == 204;
    for (size_t i = 0; i < sizeof before; i++)
        is_right &= after[i] == (i % 4 == 3 ? before[i] : 255 - before[i]);
    krn_array_free(frame);
    krn_module_free(module);
    krn_close(device);
    krn_options_free(options);
    return conclude(error, is_right);
}
