/* OpenGL's buffers, on whatever EGL offers. */
#include "tests/runtime/harness.h"

#include "examples/headless.h"

static GLuint counting_buffer(void)
{
    GLuint buffer = new_buffer(GL_ARRAY_BUFFER, 16);
    glBufferSubData(GL_ARRAY_BUFFER, 0, 16, (int32_t[]){0, 1, 2, 3});
    return buffer;
}

static void run_frames(krn_device *on)
{
    GLuint buffer = counting_buffer(), other = new_buffer(GL_COPY_READ_BUFFER, 4);
    krn_module *module = load("@kernel\ndef twice(a):\n    a[grid(1)] *= 2\n");
    krn_stream *stream = krn_stream_new(on, &error);
    krn_array *array = krn_array_from_gl(on, buffer, KRN_INT32, 1, INTS(4), &error), *tail = view_1d(array, 1, 3, 1);
    krn_launch *launch = krn_prepare(stream, module, NULL, krn_automatic(), ARGS(krn_array_arg(tail)), &error);
    for (int32_t frame = 1; frame < 4; frame++) {
        krn_start(launch, &error);
        assert_error(KRN_ERROR_ARGUMENT, "argument 'a' of 'twice' is OpenGL's");
        glBufferSubData(GL_ARRAY_BUFFER, 4, 4, &frame);
        krn_gl_acquire(stream, array, &error);
        krn_start(launch, &error);
        krn_gl_release(stream, array, &error);
        assert_no_error();
        int32_t values[4], expected[] = {0, 2 * frame, 2 << frame, 3 << frame};
        glGetBufferSubData(GL_ARRAY_BUFFER, 0, sizeof values, values);
        assert_memory_equal(values, expected, sizeof values);
    }
    GLint bound = 0;
    glGetIntegerv(GL_COPY_READ_BUFFER_BINDING, &bound);
    assert_int_equal(bound, other);
    krn_launch_free(launch);
    FREE_ARRAYS(array, tail);
    krn_close(stream);
    krn_module_free(module);
    assert_int_equal(glGetError(), GL_NO_ERROR);
}

TEST(a_prepared_launch_follows_the_buffer_from_frame_to_frame)
{
    krn_options *options = krn_options_new(&error);
    krn_options_set(options, "opengl", "1", &error);
    krn_device *sharing = krn_open(krn_device_id(device), options, &error);
    print_message("%s %s with %s\n", krn_device_id(sharing),
                  krn_device_property(sharing, KRN_DEVICE_SHARES_GL) ? "can share" : "copies",
                  glGetString(GL_RENDERER));
    run_frames(sharing);
    run_frames(device);
    krn_close(sharing);
    krn_options_free(options);
}

TEST(mistakes_are_named)
{
    GLuint buffer = counting_buffer();
    assert_null(krn_array_from_gl(device, 9999, KRN_INT32, 1, INTS(4), &error));
    assert_error(KRN_ERROR_ARGUMENT, "9999 is not a buffer");
    assert_null(krn_array_from_gl(device, buffer, KRN_INT32, 1, INTS(5), &error));
    assert_error(KRN_ERROR_ARGUMENT, "takes 20 bytes");
    krn_array *array = krn_array_from_gl(device, buffer, KRN_INT32, 1, INTS(4), &error), *plain = counting(device, 4);
    krn_gl_release(device, array, &error);
    assert_error(KRN_ERROR_ARGUMENT, "call krn_gl_acquire first");
    krn_gl_acquire(device, plain, &error);
    assert_error(KRN_ERROR_ARGUMENT, "not an OpenGL buffer");

    EGLDisplay display = eglGetCurrentDisplay();
    EGLContext context = eglGetCurrentContext();
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    krn_gl_acquire(device, array, &error);
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
    assert_error(KRN_ERROR_ARGUMENT, "no current OpenGL context");

    krn_gl_acquire(device, array, &error);
    assert_elements(array, 0, 1, 2, 3);
    krn_gl_acquire(device, array, &error);
    assert_error(KRN_ERROR_ARGUMENT, "acquired already");
    FREE_ARRAYS(array, plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prepared_launch_follows_the_buffer_from_frame_to_frame),
        cmocka_unit_test(mistakes_are_named),
    };
    return start_opengl() ? harness_run_on_devices(tests, COUNT_OF(tests)) : 1;
}
