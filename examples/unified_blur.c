/* Blurs a chessboard in unified memory, on a stream, and saves it.
 *
 * usage: unified_blur [PNG] */
#include "check.h"
#include "picture.h"

enum { ROWS = 240, COLUMNS = 320, SQUARE = 20 };

static int clamp(int value, int count)
{
    return value < 0 ? 0 : value >= count ? count - 1 : value;
}

static int board(int row, int column)
{
    return (clamp(row, ROWS) / SQUARE + clamp(column, COLUMNS) / SQUARE) % 2 * 255;
}

int main(int count, char **words)
{
    krn_error *error = NULL;
    krn_device *device = krn_open("auto", NULL, &error);
    krn_stream *stream = krn_stream_new(device, &error);
    krn_module *module = krn_load_file("examples/stencils.krn", NULL, &error);
    const int64_t shape[] = {ROWS, COLUMNS};
    krn_array *image = krn_array_new_in(device, KRN_MEMORY_UNIFIED, KRN_UINT8, NULL, 2, shape, &error);
    krn_array *blurred = krn_array_new_in(device, KRN_MEMORY_UNIFIED, KRN_UINT8, NULL, 2, shape, &error);

    unsigned char *pixels = krn_array_map(image, KRN_READ_WRITE, &error);
    for (int i = 0; pixels && i < ROWS * COLUMNS; i++)
        pixels[i] = (unsigned char)board(i / COLUMNS, i % COLUMNS);
    krn_array_unmap(image, &error);

    krn_submit(stream, module, "box_blur", krn_automatic(), KRN_ARGS(blurred, image), &error);
    krn_wait(stream, &error);

    pixels = krn_array_map(blurred, KRN_READ, &error);
    bool is_right = pixels && save_picture(count > 1 ? words[1] : "blurred.png", pixels, ROWS, COLUMNS);
    for (int i = 0; is_right && i < ROWS * COLUMNS; i++) {
        int total = 0;
        for (int near = 0; near < 9; near++)
            total += board(i / COLUMNS + near / 3 - 1, i % COLUMNS + near % 3 - 1);
        is_right = pixels[i] == total / 9;
    }
    krn_array_unmap(blurred, &error);

    krn_array_free(blurred);
    krn_array_free(image);
    krn_module_free(module);
    krn_close(stream);
    krn_close(device);
    return conclude(error, is_right);
}
