/* PNG images, through libpng. Samples pass as they are stored: no gamma or colour profile is applied. */
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/formats.h"
#include "cli/report.h"
#include "cli/values/record_kind.h"

/* Deflate cannot shrink data by more than this, which exposes a header that claims a vast image. */
enum { MAX_COMPRESSION = 1032, SIGNATURE_BYTES = 8, MAX_CHANNELS = 4 };

struct session {
    const char *path;
    const char *failure; /* what a message from libpng means */
    const unsigned char *input;
    size_t input_length;
};

static void on_error(png_structp png, png_const_charp message)
{
    const struct session *session = png_get_error_ptr(png);
    report(session->path, "%s: %s", strcasestr(message, "memory") ? "libpng failed" : session->failure, message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that do not affect the samples. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* ---- Reading ---- */

static void read_input(png_structp png, png_bytep data, size_t length)
{
    struct session *session = png_get_io_ptr(png);
    if (length > session->input_length)
        png_error(png, "the file is cut short");
    memcpy(data, session->input, length);
    session->input += length;
    session->input_length -= length;
}

static bool read_samples(png_structp png, png_infop info, struct session *session, struct ndarray *array)
{
    png_set_read_fn(png, session, read_input);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    size_t height = png_get_image_height(png, info);
    size_t width = png_get_image_width(png, info);
    if ((double)png_get_rowbytes(png, info) * (double)height > (double)session->input_length * MAX_COMPRESSION)
        return FAIL(session->path, "%s: the file is too short for %zu by %zu pixels", session->failure, width, height);

    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    else if (png_get_bit_depth(png, info) < 8)
        png_set_expand_gray_1_2_4_to_8(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    int channels = png_get_channels(png, info);
    array->from_16_bit_image = png_get_bit_depth(png, info) == 16;
    array->shape = (struct shape){channels == 1 ? 2 : 3, {(int64_t)height, (int64_t)width, channels}};
    ndarray_set_type(array, array->from_16_bit_image ? KRN_UINT16 : KRN_UINT8);
    if (!ndarray_allocate(array, session->path))
        return false;
    for (int pass = 0; pass < passes; pass++) {
        for (size_t row = 0; row < height; row++)
            png_read_row(png, array->data + row * png_get_rowbytes(png, info), NULL);
    }
    png_read_end(png, NULL);
    return true;
}

static bool try_to_read(png_structp png, png_infop info, struct session *session, struct ndarray *array)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_samples(png, info, session, array);
}

static bool decode(struct session *session, struct ndarray *array)
{
    if (session->input_length < SIGNATURE_BYTES || png_sig_cmp(session->input, 0, SIGNATURE_BYTES) != 0)
        return FAIL(session->path, "this is not a PNG file");
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, session, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    bool done = info ? try_to_read(png, info, session, array)
                     : FAIL(session->path, "there is not enough memory to start libpng");
    png_destroy_read_struct(&png, &info, NULL);
    return done;
}

bool image_read(FILE *file, const char *path, struct ndarray *array)
{
    struct session session = {.path = path, .failure = "the PNG is damaged"};
    unsigned char *input = NULL;
    bool done = read_up_to(file, path, PTRDIFF_MAX, &input, &session.input_length);
    session.input = input;
    done = done && decode(&session, array);
    free(input);
    return done;
}

/* ---- Writing ---- */

static int64_t channel_count(const struct ndarray *array)
{
    return array->shape.rank == 3 ? array->shape.extents[2] : 1;
}

bool image_can_hold(const char *path, const struct ndarray *array)
{
    const struct shape *shape = &array->shape;
    struct field element = ndarray_element(array);
    if (array->type == KRN_RECORD || type_kind(array->type) == NUMBER_COMPLEX)
        return FAIL(path, "a PNG cannot hold %s; save as .npy",
                    array->fields ? record_noun(&element) : "complex numbers");
    if ((shape->rank == 2 || shape->rank == 3) && shape_count(shape) && channel_count(array) <= MAX_CHANNELS &&
        shape->extents[0] <= PNG_UINT_31_MAX && shape->extents[1] <= PNG_UINT_31_MAX)
        return true;
    char *text = shape_text(shape);
    report(path, "a PNG needs the shape (height, width) or (height, width, 1 to 4 channels), not %s", text);
    free(text);
    return false;
}

static int bit_depth(const struct ndarray *array)
{
    return array->type == KRN_UINT16 || (array->from_16_bit_image && array->type != KRN_UINT8) ? 16 : 8;
}

static void fill_row(const struct ndarray *array, int64_t y, unsigned char *row)
{
    int64_t strides[KRN_MAX_RANK] = {0};
    shape_strides(&array->shape, array->fortran_order, strides);
    bool wide = bit_depth(array) == 16;
    double white = wide ? UINT16_MAX : UINT8_MAX;
    double scale = type_kind(array->type) == NUMBER_INTEGER ? 1 : white;
    for (int64_t x = 0; x < array->shape.extents[1]; x++) {
        for (int64_t channel = 0; channel < channel_count(array); channel++) {
            size_t index = (size_t)(y * strides[0] + x * strides[1] + channel * strides[2]);
            double value = number_load(array->data + index * array->element_size, array->type).real;
            /* fmax turns NaN into 0. */
            unsigned sample = (unsigned)nearbyint(fmin(fmax(value * scale, 0), white));
            if (wide)
                *row++ = (unsigned char)(sample >> 8);
            *row++ = (unsigned char)sample;
        }
    }
}

/* Unlike libpng's own writer, this leaves a failure for the caller to find, with its errno. */
static void write_output(png_structp png, png_bytep data, size_t length)
{
    fwrite(data, 1, length, png_get_io_ptr(png));
}

static void write_samples(png_structp png, png_infop info, const struct ndarray *array, unsigned char *row)
{
    static const int color_types[MAX_CHANNELS] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                                  PNG_COLOR_TYPE_RGB_ALPHA};
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, (png_uint_32)array->shape.extents[1], (png_uint_32)array->shape.extents[0],
                 bit_depth(array), color_types[channel_count(array) - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (int64_t y = 0; y < array->shape.extents[0]; y++) {
        fill_row(array, y, row);
        png_write_row(png, row);
    }
    png_write_end(png, NULL);
}

static bool try_to_write(png_structp png, png_infop info, const struct ndarray *array, unsigned char *row)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    write_samples(png, info, array, row);
    return true;
}

bool image_write(FILE *file, const char *path, const struct ndarray *array)
{
    struct session session = {.path = path, .failure = "cannot write the PNG"};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &session, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    unsigned char *row = malloc((size_t)(array->shape.extents[1] * channel_count(array) * bit_depth(array) / 8));
    png_set_write_fn(png, file, write_output, NULL);
    bool done =
        info && row ? try_to_write(png, info, array, row) : FAIL(path, "there is not enough memory to start libpng");
    png_destroy_write_struct(&png, &info);
    free(row);
    return done;
}
