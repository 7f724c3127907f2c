/* Computes y += a * x on the best device. From the repository's root:
 *
 *     cc examples/saxpy.c -Iinclude build/libkrn.a -lm -o saxpy && ./saxpy
 */
#include <stdio.h>

#include <krn.h>

int main(void)
{
    float x[] = {1, 2, 3, 4};
    float y[] = {10, 20, 30, 40};

    /* Calls do nothing once there is an error, so one check is enough. */
    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_module *module = krn_load_file("examples/saxpy.krn", NULL, &error);
    krn_run(device, module, "saxpy", krn_automatic(), KRN_ARGS(2.0F, krn_host_f32(x, 4), krn_host_f32(y, 4)), &error);
    fputs(krn_error_message(error), stderr);
    printf("y = %g %g %g %g on %s\n", y[0], y[1], y[2], y[3], krn_device_name(device));

    krn_error_free(error);
    krn_module_free(module);
    krn_close(device);
    return y[0] == 12 && y[1] == 24 && y[2] == 36 && y[3] == 48 ? 0 : 1;
}
