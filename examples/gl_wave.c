/* Writes a moving sine wave into a vertex buffer of float2, frame after frame. */
#include <math.h>

#include "check.h"
#include "headless.h"

enum { VERTICES = 500, FRAMES = 10 };

int main(void)
{
    static float drawn[VERTICES][2];
    if (!start_opengl())
        return 1;
    GLuint buffer = new_buffer(GL_ARRAY_BUFFER, sizeof drawn);

    krn_error *error = NULL;
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "opengl", "1", &error);
    krn_device *device = krn_open("auto", options, &error);
    krn_module *module = krn_load_file("examples/graphics.krn", NULL, &error);
    krn_array *vertices = krn_array_from_gl(device, buffer, KRN_FLOAT32, 2, (int64_t[]){VERTICES, 2}, &error);

    bool is_right = true;
    for (int frame = 0; frame < FRAMES; frame++) {
        krn_gl_acquire(device, vertices, &error);
        krn_submit(device, module, "wave", krn_automatic(), KRN_ARGS(vertices, (float)frame / 4), &error);
        krn_gl_release(device, vertices, &error);

        /* A renderer would call glDrawArrays here. */
        glGetBufferSubData(GL_ARRAY_BUFFER, 0, sizeof drawn, drawn);
        for (int i = 0; i < VERTICES; i++) {
            double x = 2.0 * i / (VERTICES - 1) - 1;
            is_right &= fabs(drawn[i][0] - x) < 1e-5 && fabs(drawn[i][1] - 0.5 * sin(10 * x + frame / 4.0)) < 1e-5;
        }
    }
    krn_array_free(vertices);
    krn_module_free(module);
    krn_close(device);
    krn_options_free(options);
    return conclude(error, is_right);
}
